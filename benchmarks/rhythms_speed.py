"""Rhythms in liver_diet, beside edgeR and JTK_CYCLE. Usage: rhythms_speed.py DATA [FOLDER]

FOLDER holds an Rscript that has MetaCycle.
"""

from common import gc, read_set, row, run_r, cpu_seconds

import os
import sys
from pathlib import Path

N_TIMED = 2000

liver = read_set(Path(sys.argv[1]), "liver_diet")
tables = {"counts": liver.to_df().T, "samples": liver.obs.rename(columns={"diet": "condition"})}
row("method", "genes tested", "found", "seconds")
for min_count in (None, 10):

    def ours(min_count=min_count):
        fit = gc.fit_rhythms(liver, "time", condition="diet", min_count=min_count, n_jobs=1)
        return fit.test_rhythm()["padj"].dropna()

    padj = ours()
    row(f"ours, min_count={min_count}", len(padj), (padj < 0.05).sum(), cpu_seconds(ours))
row(
    "edgeR", *run_r("rhythms.R", 0, **tables)[["tested", "found", "seconds"]].astype(object).iloc[0]
)
if len(sys.argv) > 2:
    os.environ["PATH"] = os.pathsep.join([sys.argv[2], os.environ["PATH"]])
    row("JTK_CYCLE", liver.n_vars, "", run_r("rhythms.R", N_TIMED, **tables)["seconds"].iloc[0])
