"""Times 100,000 cells beside mgcv's bam. Arguments: any of bam, many, designs and models."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from common import gc, row, run_r, seconds

import numpy as np
import pandas as pd
from atlas import simulate, soft_weights
from genecurve._native import core
from genecurve.data import gather


def per_gene(cells: Any, n_genes: int, repeats: int, **options: Any) -> float:
    """Milliseconds for fit plus association test, on one thread."""
    own = cells if n_genes == cells.n_vars else cells[:, :n_genes].copy()
    options = {"time": "time", "weights": "lineage", "donor": False, "n_jobs": 1, **options}
    return (
        1e3 * seconds(lambda: gc.fit_lineages(own, **options).test_association(), repeats) / n_genes
    )


def beside_bam(name: str, cells: Any, ours: float, n_peer: int, **columns: pd.Series) -> None:
    table = pd.DataFrame(
        {"time": cells.obs["time"], "o": np.log(cells.X.sum(axis=1)).A1, **columns}
    )
    spread = (np.arange(n_peer) + 0.5) * cells.n_vars // n_peer
    genes = np.argsort(cells.X.getnnz(axis=0))[spread.astype(int)]
    theirs = (
        1e3 * run_r("mgcv_bam.R", cells=table, counts=cells[:, genes].to_df())["seconds"].mean()
    )
    row(name, ours, theirs, f"{theirs / ours:.0f}x")


def models(cells: Any) -> None:
    row("model", "automatic, ms a gene", "cells, ms a gene")
    for name, options in {
        "2 lineages": {},
        "soft weights": {"weights": soft_weights(cells.obs)},
        "2 conditions, 8 paired donors": {"condition": "condition", "donor": "donor"},
        "a continuous covariate": {"covariates": "score"},
        "70 batches": {"covariates": "batch"},
    }.items():
        on_cells = per_gene(
            cells, 100, 1, method="cells", offset="log_depth", dispersion="gene", **options
        )
        row(name, per_gene(cells, 2000, 1, **options), on_cells)

    def fork(n_genes: int, **options: Any) -> float:
        def work() -> None:
            gc.fit_branches(
                cells,
                "time",
                "lineage",
                0.3,
                genes=range(n_genes),
                donor=False,
                n_jobs=1,
                **options,
            )

        return 1e3 * seconds(work, 1) / n_genes

    row("a fork", fork(2000), fork(200, method="cells", dispersion="gene"))


def designs(cells: Any) -> None:
    """What covariates and many conditions cost."""
    half, rng = cells[:50_000, :1000].copy(), np.random.default_rng(0)
    half.obs = half.obs.assign(x=rng.normal(size=len(half)), z=rng.random(len(half)))
    plain, full = (
        per_gene(half, 1000, 2, covariates=own) for own in (None, "~ batch + score + x + z")
    )
    row("50,000 cells, ms a gene", "with 70 batches and 3 numbers", "ratio")
    row(plain, full, full / plain)

    cells = gc.simulate.lineages(15_000, 1000, 3, n_conditions=10, soft=False)
    options = {"condition": "condition", "donor": False, "n_jobs": 1}
    fits = []
    fitting = seconds(
        lambda: fits.append(gc.fit_lineages(cells, "pseudotime", "lineage", **options)), 1
    )
    testing = seconds(fits[0].standard_tests, 1)
    with TemporaryDirectory() as folder:
        fits[0].save(path := Path(folder, "fit.genecurve"))
        row("3 lineages x 10 conditions: fit, ms a gene", "standard tests", "saved, kB a gene")
        row(fitting, testing, path.stat().st_size / 1e6)


def slowest_gene(cells: Any) -> None:
    """Seven lineages on 40,000 cells, with two genes that have next to no counts."""
    values = cells.X[:40_000, :400].tolil()
    values[:, :2] = 0
    values[5, 0], values[[10, 20, 30], 1] = 52, [[2], [4], [1]]
    times, fit_block = [], core.fit_block

    def timed(*arguments: Any) -> Any:
        times.append(seconds(lambda: fit_block(*arguments), 2))
        return fit_block(*arguments)

    options = {"obs": cells.obs[:40_000], "offset": "log_depth", "dispersion": "gene", "n_jobs": 1}
    with patch.object(core, "fit_block", timed), patch.object(gather, "_MOST_GENES_PER_BLOCK", 1):
        gc.fit_lineages(values.tocsc(), "time", np.arange(40_000) % 7, **options)
    row("median gene, ms", "slowest, in medians", "the two near-empty genes, in medians")
    row(1e3 * np.median(times), max(times) / np.median(times), max(times[:2]) / np.median(times))


def main(cells: Any, parts: list[str]) -> None:
    obs = cells.obs
    row(
        f"{cells.X.nnz / np.prod(cells.shape):.1%} non-zero", "genecurve, ms a gene", "bam", "ratio"
    )
    if "bam" in parts:
        beside_bam("2 lineages", cells, per_gene(cells, 2000, 5), 8, curve=obs["lineage"])
    if "many" in parts:
        options = {
            "weights": "fate",
            "condition": "condition",
            "donor": False,
            "covariates": "batch",
        }
        curve = obs["fate"].astype(str) + "_" + obs["condition"].astype(str)
        ours = per_gene(cells, 500, 1, **options)
        beside_bam(
            "10 lineages x 2 conditions, 70 batches",
            cells,
            ours,
            2,
            curve=curve,
            batch=obs["batch"],
        )
    if "designs" in parts:
        designs(cells)
    if "models" in parts:
        models(cells)
        slowest_gene(cells)


if __name__ == "__main__":
    main(simulate(100_000, 2000, 0.1), sys.argv[1:] or ["bam", "many", "designs", "models"])
