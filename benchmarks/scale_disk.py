"""Fits 20,000 genes from an h5ad file (Linux). Arguments: the numbers of cells, "gzip" and "k=8".

A million cells need 8 GB of room in the temporary folder for the file, and 2 GB for the fit.
"""

import multiprocessing
import sys
import tempfile
from pathlib import Path

from common import gc, row, seconds

import h5py
from atlas import simulate, write_repeated


def read_once(path: Path) -> None:
    with h5py.File(path) as file:
        for array in (file["X/data"], file["X/indices"]):
            for start in range(0, len(array), 2**23):
                array[start : start + 2**23]


def measure(path: Path) -> None:
    k = 8 if "k=8" in sys.argv else "auto"

    def work() -> None:
        cells = gc.read(path, on_disk=True)
        gc.fit_lineages(cells, "time", "lineage", donor=False, k=k).test_association()

    reading, fitting = seconds(lambda: read_once(path), 1), seconds(work, 1)
    peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1e6
    with h5py.File(path) as file:
        n_cells, entries = len(file["X/indptr"]) - 1, len(file["X/data"])
    row(n_cells, entries / 1e6, path.stat().st_size / 1e9, reading, fitting, peak)


def main() -> None:
    sizes = [int(each) for each in sys.argv[1:] if each.isdigit()] or [10**4, 10**5, 10**6]
    options = {"compression": "gzip"} if "gzip" in sys.argv else {}
    base = simulate(min(max(sizes), 100_000), 2000, 0.05)
    row(
        "cells",
        "non-zeros, millions",
        "file, GB",
        "reading it, s",
        "read, fit and test, s",
        "peak, GB",
    )
    for n_cells in sizes:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "cells.h5ad")
            write_repeated(base, n_cells, 20_000, path, **options)
            # A process of its own, so that its peak memory is the fit's.
            process = multiprocessing.get_context("spawn").Process(target=measure, args=(path,))
            process.start()
            process.join()


if __name__ == "__main__":
    main()
