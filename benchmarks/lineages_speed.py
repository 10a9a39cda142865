"""Times fit_lineages beside mgcv, gamrs and mgcv-rust.

Optional argument: a folder that holds paul2015/.
"""

import os
import signal
import sys
import threading
import time
import warnings
from functools import partial
from pathlib import Path
from typing import Any

from common import gc, read_set, row, run_r, seconds

import gamrs
import mgcv_rust
import numpy as np
import pandas as pd
from scipy import sparse


def per_gene(cells: Any, repeats: int = 3, **options: Any) -> float:
    """Milliseconds for fit plus association test."""
    options = {"n_jobs": 1, **options}
    work = seconds(lambda: gc.fit_lineages(cells, **options).test_association(), repeats)
    return 1e3 * work / cells.n_vars


def beside_mgcv(name: str, cells: Any, k: int, smoothing: str, n_peer: int, **options: Any) -> None:
    options |= {"time": "time", "weights": "lineage", "smoothing": smoothing}
    ours, default = (per_gene(cells, k=each, **options) for each in (k, "auto"))
    table = cells.obs[["time", "lineage"]].assign(o=np.log(cells.X.sum(axis=1)))
    counts = cells[:, :: cells.n_vars // n_peer].to_df()
    theirs = (
        1e3 * run_r("mgcv_lineages.R", k, smoothing, cells=table, counts=counts)["seconds"].mean()
    )
    rust, which = fastest_in_rust(table, counts.iloc[:, ::3], k)
    row(name, ours, theirs, f"{theirs / ours:.0f}x", which, rust, f"{rust / ours:.0f}x", default)


def fastest_in_rust(cells: pd.DataFrame, counts: pd.DataFrame, k: int) -> tuple[float, str]:
    """Milliseconds a gene for a fit per lineage. These peers take no offsets, and test nothing."""
    parts = [
        (own[["time"]].to_numpy(), counts.loc[own.index].to_numpy(dtype=float).T)
        for _, own in cells.groupby("lineage", observed=True)
    ]

    def fit_all(library: Any) -> None:
        for times, genes in parts:
            for values in genes:
                with warnings.catch_warnings(action="ignore"):
                    library.Gam(family="nb", k_default=k).fit(times, np.ascontiguousarray(values))

    taken = [(seconds(partial(fit_all, each), 1), each.__name__) for each in (gamrs, mgcv_rust)]
    return 1e3 * min(taken)[0] / counts.shape[1], min(taken)[1]


def every_test(fit: Any) -> None:
    fit.test_association(), fit.test_start_vs_end(), fit.test_end(), fit.test_pattern()
    fit.test_early((0.2, 0.5))
    for kind in ("any", "level", "shape") if fit.conditions else ():
        fit.test_condition(kind)


def memory_and_interrupt() -> None:
    """Runs first, so that the process's peak memory is the fit's (Linux)."""
    rng, n_cells, n_genes, per_cell = np.random.default_rng(0), 20_000, 5000, 500
    indices = (
        (np.arange(per_cell) * 10 + rng.integers(10, size=(n_cells, 1))).astype(np.int32).ravel()
    )
    values = rng.integers(1, 4, len(indices), np.int8).astype(np.float32)
    matrix = sparse.csr_matrix(
        (values, indices, np.arange(n_cells + 1) * per_cell), (n_cells, n_genes)
    )
    cells = {"time": rng.random(n_cells), "weights": np.arange(n_cells) % 2}
    gc.fit_lineages(matrix[:, :20], **cells)

    def megabytes(field: str) -> float:
        return int(Path("/proc/self/status").read_text().split(field)[1].split()[0]) / 1e3

    Path("/proc/self/clear_refs").write_text("5")
    before = megabytes("VmRSS:")
    results = sum(each.nbytes for each in gc.fit_lineages(matrix, **cells)._arrays.values()) / 1e6
    size = (values.nbytes + indices.nbytes) / 1e6
    row(
        f"input {size:.0f} MB, results {results:.0f} MB",
        f"extra peak {megabytes('VmHWM:') - before:.0f} MB",
    )
    signal.signal(signal.SIGINT, signal.default_int_handler)
    start = time.perf_counter()
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
    try:
        gc.fit_lineages(matrix, **cells)
    except KeyboardInterrupt:
        row("Ctrl-C took, s", time.perf_counter() - start - 0.1)


def main() -> None:
    memory_and_interrupt()
    row("data", "ms a gene", "mgcv", "ratio", "fastest in Rust", "its ms", "ratio", "k=auto, ms")
    if len(sys.argv) > 1:
        paul = read_set(Path(sys.argv[1]), "paul2015")
        paul.obs["time"] = paul.obs["pseudotime_1"].where(
            paul.obs["lineage"] == 1, paul.obs["pseudotime_2"]
        )
        beside_mgcv(
            "paul2015, tradeSeq's model", paul, 6, "shared", 60, offset="library", dispersion="gene"
        )
        beside_mgcv("paul2015, k=8", paul, 8, "separate", 60)
    small = gc.simulate.lineages(2660, 2000, soft=False, diverging=0.1)
    small.obs["time"] = small.obs["pseudotime"]
    beside_mgcv("2,660 simulated cells, 2,000 genes, k=8", small, 8, "separate", 40)
    large = gc.simulate.lineages(20_000, 1000, soft=False, diverging=0.1)
    large.obs["time"] = large.obs["pseudotime"]
    beside_mgcv("20,000 simulated cells, k=8", large, 8, "separate", 20)

    row("20,000 cells, 1,000 genes", "ms a gene")
    rng, options = np.random.default_rng(0), {"time": "time", "weights": "lineage"}
    large.obs["batch"] = pd.Categorical(rng.integers(70, size=large.n_obs))
    one, two = (per_gene(large, 5, n_jobs=n_jobs, **options) for n_jobs in (1, 2))
    row("dense, one thread", one)
    row(f"dense, two threads ({one / two:.2f}x)", two)
    for kind in (sparse.csr_matrix, sparse.csc_matrix):
        row(kind.__name__, per_gene(type(large)(kind(large.X), obs=large.obs), **options))
    row("a continuous covariate", per_gene(large, 1, covariates="log_depth", **options))
    for n_batches in (18, 70, 280):
        batch = pd.Categorical(rng.integers(n_batches, size=large.n_obs))
        row(f"{n_batches} batches", per_gene(large[:, :300].copy(), 1, covariates=batch, **options))
    for n_lineages in (2, 5, 10):
        cells = gc.simulate.lineages(20_000, 200, n_lineages, n_conditions=2)
        cells.obs["batch"] = large.obs["batch"]
        row(f"{n_lineages} lineages, soft weights", per_gene(cells, 1))
    many = {"weights": "lineage", "condition": "condition", "donor": False, "covariates": "batch"}
    row("10 lineages x 2 conditions, 70 batches", per_gene(cells, 1, **many))

    row("4,000 cells, 2,000 genes, 2 lineages x 2 conditions", "fit, s", "all 8 tests, s")
    for name, n_donors, paired, donor in (
        ("no donors", 8, False, False),
        ("8 donors", 8, False, "donor"),
        ("8 paired donors", 8, True, "donor"),
        ("80 donors", 80, False, "donor"),
    ):
        cells = gc.simulate.lineages(4000, 2000, n_conditions=2, n_donors=n_donors, paired=paired)

        def fit(cells: Any = cells, donor: Any = donor) -> Any:
            return gc.fit_lineages(cells, condition="condition", donor=donor, n_jobs=1)

        start, result = time.perf_counter(), fit()
        row(name, time.perf_counter() - start, seconds(partial(every_test, result), 1))


if __name__ == "__main__":
    main()
