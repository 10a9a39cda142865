"""Power of the test between groups, beside edgeR and limma. Usage: groups_power.py [SEED]"""

from common import discoveries, run_r

import sys

import genecurve as gc

seed = int(sys.argv[1]) if len(sys.argv) > 1 else 0

for n in (3, 10, 30):
    data = gc.simulate.groups(n, 10_000, rng=seed)
    theirs = run_r("groups.R", "~ condition", "ql", "voom", counts=data.to_df().T, samples=data.obs)
    ours = gc.fit_groups(data, "~ condition").test()
    for peer in ("ql", "voom"):
        table = theirs[[f"{peer}.pvalue"]].set_axis(["pvalue"], axis=1)
        discoveries(f"{n} against {n}, {peer}", data.var["responsive"], ours, table)
