"""Agreement with limma, edgeR and DESeq2 on public data. Usage: groups_agreement.py DATA"""

from common import read_set, row, run_r

import sys
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

import genecurve as gc


def compare(name, data, formula):
    # R sorts levels as text.
    data.obs = data.obs.astype(str).apply(lambda column: ("_" + column).astype("category"))
    data = data[:, gc.fit_groups(data, formula, min_count=10).genes["status"] == "ok"].copy()
    methods = ("voom", "wald", "ql")
    theirs = run_r("groups.R", formula, *methods, counts=data.to_df().T, samples=data.obs)
    ours = {method: gc.fit_groups(data, formula, method=method).test() for method in methods}
    t_error = np.abs(ours["voom"]["t"].to_numpy() / theirs["voom.t"] - 1).max()
    errors = np.abs(ours["wald"]["log2_fold_change"] - theirs["wald.effect"].to_numpy())
    cells = [f"{t_error:.0e}", f"{(errors[ours['wald']['mean'] >= 10] < 0.01).mean():.1%}"]
    for method in ("wald", "ql"):
        rho = spearmanr(ours[method]["pvalue"], theirs[f"{method}.pvalue"], nan_policy="omit")[0]
        own, peer = ours[method]["padj"].to_numpy() < 0.05, theirs[f"{method}.padj"] < 0.05
        cells.append(f"{rho:.4f} / {(own & peer).sum() / (own | peer).sum():.3f} ({peer.sum()})")
    row(name, f"`{formula}`", data.n_vars, *cells)


folder = Path(sys.argv[1])
compare("pasilla", read_set(folder, "pasilla"), "~ type + condition")
compare("fission", read_set(folder, "fission"), "~ time + condition")
kang = gc.pseudobulk(read_set(folder, "kang"), ["donor", "condition", "cell_type"])
compare("kang", kang.copy(), "~ donor + cell_type + condition")
compare("kang, types summed", gc.pseudobulk(kang, ["donor", "condition"]), "~ donor + condition")
for cell_type in kang.obs["cell_type"].unique():
    compare(
        f"kang, {cell_type}", kang[kang.obs["cell_type"] == cell_type].copy(), "~ donor + condition"
    )
