"""Reading count files, beside pandas: python benchmarks/reading.py"""

import gzip
import tempfile
from functools import partial
from pathlib import Path

from common import seconds

import genecurve as gc
import numpy as np
import pandas as pd

CASES = {
    "bulk.csv": (60_000, 200, 300.0),
    "cells.csv": (10_000, 10_000, 0.1),
    "cells.csv.gz": (10_000, 10_000, 0.1),
    "logs.csv": (10_000, 2_000, 0.3),
}


def write(path: Path, n_genes: int, n_cells: int, mean: float) -> None:
    rng = np.random.default_rng(0)
    # Rows repeat only at a distance that gzip cannot see.
    values = rng.poisson(mean * rng.gamma(2, 0.5, (200, 1)), (200, n_cells))
    values = np.log1p(values * rng.random(n_cells)) if path.stem == "logs" else values
    rows = [",".join(map(str, row)) for row in values.tolist()]
    header = ",".join(["gene", *(f"cell{i}" for i in range(n_cells))])
    text = "\n".join([header, *(f"gene{i},{rows[i % 200]}" for i in range(n_genes))]).encode()
    path.write_bytes(gzip.compress(text, 4) if path.suffix == ".gz" else text)


print("| File | Genes x observations | genecurve | pandas.read_csv |\n|---|---|---|---|")
with tempfile.TemporaryDirectory() as folder:
    for name, (n_genes, n_cells, mean) in CASES.items():
        write(path := Path(folder, name), n_genes, n_cells, mean)
        ours = seconds(partial(gc.read, path))
        theirs = seconds(partial(pd.read_csv, path, index_col=0), 1)
        size = f"{path.stat().st_size / 1e6:.0f} MB"
        print(f"| `{name}`, {size} | {n_genes:,} x {n_cells:,} | {ours:.2f} s | {theirs:.1f} s |")
