"""Whole pipelines on one thread, in CPU seconds.

Usage: groups_speed.py PYTHON [12|200|designs|pseudobulk|DATA ...]

PYTHON is an interpreter that has edgepython. DATA is the folder of public sets, for tb.
"""

from common import read_set, row, run_r, cpu_seconds

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from scipy import sparse

import genecurve as gc

METHODS = ("mixed", "ql", "voom", "wald")


def ours(data, formula="~ condition"):
    fit = partial(gc.fit_groups, data, formula, donor=False, n_jobs=1)
    return {method: cpu_seconds(lambda m=method: fit(method=m).test(), 5) for method in METHODS}


def edgepython(**tables):
    script = Path(__file__).resolve().parent / "peers" / "edgepython_groups.py"
    with tempfile.TemporaryDirectory() as folder:
        for name, table in tables.items():
            table.to_csv(Path(folder, f"{name}.csv"), index=False)
        one_thread = os.environ | {"NUMBA_NUM_THREADS": "1"}
        subprocess.run([sys.argv[1], script], cwd=folder, check=True, env=one_thread)
        return pd.read_csv(Path(folder, "result.csv")).iloc[0]


def pipelines(n_samples):
    data = gc.simulate.groups(n_samples // 2, 20_000, mean=(5, 5000), rng=11)
    tables = {"counts": data.to_df().T, "samples": data.obs}
    own, python = ours(data), edgepython(**tables)
    deseq = run_r("groups.R", "~ condition", "wald", **tables)["wald.seconds"][0]
    for method, peer, theirs in (
        ("mixed", "edgepython, default QL", python["ql"]),
        ("mixed", "DESeq2", deseq),
        ("ql", "edgepython, default QL", python["ql"]),
        ("ql", "edgepython, legacy QL", python["ql_legacy"]),
        ("voom", "edgepython", python["voom"]),
        ("wald", "DESeq2", deseq),
    ):
        row(n_samples, method, own[method], peer, theirs, f"{theirs / own[method]:.1f}x")


def designs():
    data = gc.simulate.groups(70, 20_000, paired=True, mean=(5, 5000))
    covariates = [f"x{i}" for i in range(10)]
    data.obs[covariates] = np.random.default_rng(0).normal(size=(140, 10))
    for name, terms in (("none", []), ("70 donors", ["donor"]), ("10 numbers", covariates)):
        row(name, *ours(data, " + ".join([*terms, "condition"])).values())
    fit = partial(gc.fit_groups, data, "condition", n_jobs=1)
    row("70 random donors", cpu_seconds(lambda: fit().test(), 1))


def random_donors(folder):
    tb, fixed = read_set(folder, "tb"), "~ status * treatment"
    own = cpu_seconds(lambda: gc.fit_groups(tb, f"{fixed} + (1 | donor)", n_jobs=1).test(), 5)
    limma = run_r("voom_blocks.R", fixed, counts=tb.to_df().T, samples=tb.obs).iloc[0]
    for rounds, theirs in limma.items():
        row("tb", own, f"limma, rounds: {rounds}", theirs, f"{theirs / own:.0f}x")


def pseudobulk():
    rng, n_cells, n_genes, per_cell = np.random.default_rng(0), 50_000, 20_000, 1000
    places = np.arange(per_cell) * 20 + rng.integers(20, size=(n_cells, per_cell), dtype=np.int8)
    entries = np.ones(places.size, np.float32), places.ravel(), np.arange(n_cells + 1) * per_cell
    counts = sparse.csr_matrix(entries, shape=(n_cells, n_genes))
    for layout in ("csr", "csc"):
        cells = anndata.AnnData(counts.asformat(layout))
        for n_samples in (24, 1000):
            codes = rng.integers(n_samples, size=n_cells)
            cells.obs["sample"] = pd.Categorical(codes)
            ones = np.ones(n_cells, np.float32), (codes, np.arange(n_cells))
            indicator = sparse.csr_matrix(ones).asformat(layout)
            own = cpu_seconds(lambda c=cells: gc.pseudobulk(c, "sample", n_jobs=1))
            product = cpu_seconds(lambda c=cells, i=indicator: i @ c.X)
            row(layout, n_samples, own, product, f"{product / own:.1f}x")


OTHERS = {"designs": designs, "pseudobulk": pseudobulk}
for part in sys.argv[2:] or ["12", "200", *OTHERS]:
    if part.isdigit():
        pipelines(int(part))
    elif part in OTHERS:
        OTHERS[part]()
    else:
        random_donors(Path(part))
