"""Null rates and power of the tests between groups. Usage: groups_calibration.py [SEED]"""

from common import discoveries, rates, row, run_r

import sys

import numpy as np

import genecurve as gc

METHODS = ("ql", "voom", "wald")
seed = int(sys.argv[1]) if len(sys.argv) > 1 else 0


def null(name, formula="~ condition", question=None, **layout):
    data = gc.simulate.groups(n_genes=20_000, responsive=0, rng=seed, **layout)
    data.obs["age"] = np.random.default_rng(seed).normal(50, 10, len(data))
    fits = [gc.fit_groups(data, formula, method=method) for method in METHODS]
    tested = [fit.test(**question or {})[fit.genes["status"] == "ok"] for fit in fits]
    row(name, *map(rates, tested))


row("null", *METHODS)
for n in (2, 3, 10, 50):
    null(f"{n} against {n}", n_replicates=n)
null("3 against 3, means 0.3 to 10", mean=(0.3, 10))
null("10 against 10, means 0.3 to 10", n_replicates=10, mean=(0.3, 10))
null("2 pairs", "~ donor + condition", n_replicates=2, paired=True)
null("3 pairs", "~ donor + condition", paired=True)
null("70 pairs", "~ donor + condition", n_replicates=70, paired=True)
null("4 groups of 3, the term", n_conditions=4)
contrast = {"contrast": ("condition", "C3", "C2")}
null(
    "4 groups on 3 donors, a contrast", "~ donor + condition", contrast, n_conditions=4, paired=True
)
null("a number, 12 samples", "~ condition + age", n_replicates=6)

for n in (3, 10, 30):
    data = gc.simulate.groups(n, 10_000, rng=seed)
    theirs = run_r("groups.R", "~ condition", "ql", "voom", counts=data.to_df().T, samples=data.obs)
    ours = gc.fit_groups(data, "~ condition").test()
    for peer in ("ql", "voom"):
        table = theirs[[f"{peer}.pvalue"]].set_axis(["pvalue"], axis=1)
        discoveries(f"{n} against {n}, {peer}", data.var["responsive"], ours, table)
