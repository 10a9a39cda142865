"""The rows of docs/peers.md, run beside the peers. Usage: manual_rows.py DATA

Prints the median, 99th percentile and largest absolute difference over genes. P-values are
compared as log10, floored at -10.
"""

from common import read_set, row, run_r

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import ruptures

import genecurve as gc


def log_p(table, column="pvalue"):
    return np.log10(table[column].clip(lower=1e-10))


def compare(ours, theirs):
    for name, values in ours.items():
        errors = np.abs(np.asarray(values, dtype=float) - theirs[name].to_numpy())
        row(name, *np.nanquantile(errors, [0.5, 0.99, 1]), f"{np.nanmean(errors > 0.1):.1%}")


def groups(folder):
    data = read_set(folder, "pasilla")
    data = data[:, np.asarray(data.X.sum(axis=0)).ravel() >= 30][:, ::2].copy()
    formula = "~ type + condition"

    def fit(method, values=data, **options):
        return gc.fit_groups(values, formula, method=method, **{"min_count": 0, **options})

    wald, ql, voom, logs = fit("wald"), fit("ql"), fit("voom"), gc.log_cpm(data)
    ours = {
        "results": log_p(wald.test(("condition", "untreated", "treated"))),
        "LRT": log_p(wald.test(reduced="~ type")),
        "lfcThreshold": log_p(wald.test(min_log2_fold_change=1)),
        "lfcShrink": wald.test(shrink=True)["shrunk_log2_fold_change"],
        "poscounts": fit("wald", offset="poscounts").test()["log2_fold_change"],
        "vst": gc.vst(data).X[0],
        "filterByExpr": fit("ql", min_count=10).genes["status"] == "ok",
        "glmQLFTest": log_p(ql.test(term="condition")),
        "glmTreat": log_p(ql.test(min_log2_fold_change=1)),
        "glmTreat, worst case": log_p(ql.test(min_log2_fold_change=1)),
        "cpm": logs.X[0],
        "voom": log_p(voom.test()),
        "treat": log_p(voom.test(min_log2_fold_change=1)),
        "lmFit on logs": log_p(fit("voom", logs, family="gaussian").test()),
    }
    compare(ours, run_r("manual_rows.R", "groups", counts=data.to_df().T, samples=data.obs))


def series():
    data = gc.simulate.breaks(36, 30, family="nb", shapes=["bend"], size=10)
    obs = pd.DataFrame({"time": np.linspace(0, 10, 36)}, data.obs_names)
    obs["depth"] = np.random.default_rng(0).normal(0, 0.05, 36)
    obs["number_id"] = np.arange(36) % 4
    obs["factor_id"] = "id" + obs["number_id"].astype(str)
    counts = data.to_df()
    logs = np.log(counts + 0.5)

    def smooth(term=""):
        formula = f"~ s(time, k=5) {term} + offset(depth)"
        return gc.fit_gam(counts, formula, obs=obs, dispersion="gene", subject=False)

    def at_offset(depth):
        return model.predict(newdata=pd.DataFrame({"time": [5], "depth": depth}))["link"]

    def broken(**options):
        return gc.fit_segmented(logs, "time", obs=obs, family="gaussian", **options).genes

    model, line = smooth(), broken(n_breaks=1)
    by_gcv = gc.fit_gam(logs, "~ s(time, k=5)", obs=obs, family="gaussian", method="GCV")
    ours = {
        "gam": np.log(model.fitted().iloc[0]),
        "predict": at_offset(0),
        "predict at an offset": at_offset(1),
        "re on a factor": np.log(smooth("+ s(factor_id, bs='re')").fitted().iloc[0]),
        "re on a number": np.log(smooth("+ s(number_id, bs='re')").fitted().iloc[0]),
        "GCV": by_gcv.fitted().iloc[0],
        "segmented": line["breakpoint"],
        "flat first segment": broken(slopes=[0, None])["breakpoint"],
        "davies.test": log_p(line, "davies_pvalue"),
        "pscore.test": log_p(line, "pscore_pvalue"),
    }
    compare(ours, run_r("manual_rows.R", "series", counts=counts.T, samples=obs))


def steps(n_series=20):
    """How many series get exactly the changes that ruptures gives."""
    rng, time = np.random.default_rng(0), np.arange(60.0)
    same = {}
    for _ in range(n_series):
        y = np.repeat(rng.normal(0, 2, 4), 15) + rng.normal(size=60)
        pair, line = np.c_[y, rng.normal(size=60)], np.c_[y, np.ones(60), time]

        def pelt(model, values=y):
            return ruptures.Pelt(model=model, min_size=3, jump=1).fit(values).predict(pen=5)

        def find(cost, values=y, **options):
            options = options or {"penalty": 5}
            return gc.changepoints(values, time, cost=cost, min_size=3, **options)

        dynp, binseg = (each(min_size=3, jump=1) for each in (ruptures.Dynp, ruptures.Binseg))
        kernel = ruptures.KernelCPD(kernel="rbf", min_size=3)
        calls = {f"Pelt, {cost}": (pelt(cost), find(cost)) for cost in ("l2", "l1", "normal")}
        calls |= {
            "Pelt, linear": (pelt("linear", line), find("linear")),
            "Pelt, two columns": (pelt("l2", pair), find("l2", pair, penalty=5, module=True)),
            "Dynp": (dynp.fit(y).predict(n_bkps=3), find("l2", n_changes=3)),
            "Binseg": (binseg.fit(y).predict(pen=5), find("l2", search="binseg", penalty=5)),
            "KernelCPD": (kernel.fit(y).predict(pen=5), find("rbf")),
        }
        for name, (theirs, ours) in calls.items():
            same[name] = same.get(name, 0) + (theirs[:-1] == sorted(set(ours.changes["index"])))
    for name, count in same.items():
        row(name, f"{count} of {n_series}")


warnings.filterwarnings("ignore", module="ruptures")
row("call", "median", "99th percentile", "largest", "above 0.1")
groups(Path(sys.argv[1]))
series()
steps()
