"""Conditions among 1,000 donors, 1,000,000 cells and 20,000 genes in an h5ad file (Linux).

The file takes 8 GB, and is written unless it exists. A fit needs 2 GB in the temporary folder.
"""

import argparse
import multiprocessing
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from common import gc, rates, row

import pandas as pd
from atlas import simulate, write_repeated
from cohort_scale import megabytes

N_DONORS, N_CELLS, N_GENES, N_DISTINCT_GENES = 1000, 1_000_000, 20_000, 400


def write(path: Path) -> None:
    base = simulate(N_CELLS, N_DISTINCT_GENES, 0.05, n_donors=N_DONORS)
    write_repeated(base, N_CELLS, N_GENES, path)


def of_sums(path: Path, **options: Any) -> pd.DataFrame:
    bulk = gc.pseudobulk(gc.read(path, on_disk=True), "donor", n_jobs=1, **options)
    return gc.fit_groups(bulk, "~ condition", n_jobs=1).test()


def of_curves(path: Path, **options: Any) -> pd.DataFrame:
    cells, design = gc.read(path, on_disk=True), {"condition": "condition", "donor": "donor"}
    return gc.fit_lineages(cells, "time", **design, n_jobs=1, **options).test_condition()


def measure(name: str, test: Callable[..., pd.DataFrame], path: Path, **options: Any) -> Any:
    start, cpu_start = time.perf_counter(), time.process_time()
    table = test(path, **options)
    times = time.process_time() - cpu_start, time.perf_counter() - start
    row(name, len(table), *times, megabytes("VmHWM") / 1e3, rates(table[:N_DISTINCT_GENES]))
    return table


def on_dask(test: Callable[..., pd.DataFrame], path: Path, **options: Any) -> pd.DataFrame:
    from dask.distributed import Client

    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
        return test(path, client=client, **options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--genes", type=int, default=N_GENES, help="how many to fit curves to")
    parser.add_argument("--k", type=int, help="a fixed number of knots")
    parser.add_argument("--dask", action="store_true", help="do both again on two workers")
    options = parser.parse_args()
    path, knots = options.file, {"k": options.k or "auto"}

    def apart(work: Callable[..., Any], *arguments: Any, **more: Any) -> Any:
        """In a process of its own, so that its peak memory is its own."""
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            return pool.apply(work, arguments, more)

    if not path.exists():
        apart(write, path)
    row("test", "genes", "CPU s", "elapsed s", "peak GB", "null rate")
    sums = apart(measure, "pseudobulk and groups", of_sums, path)
    curves = apart(measure, "curves", of_curves, path, genes=range(options.genes), **knots)
    if options.dask:
        pd.testing.assert_frame_equal(on_dask(of_sums, path), sums, check_exact=True)
        remote = on_dask(of_curves, path, genes=range(options.genes), **knots)
        pd.testing.assert_frame_equal(remote, curves, check_exact=True)
        print("Dask gives the same numbers.")


if __name__ == "__main__":
    main()
