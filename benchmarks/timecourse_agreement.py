"""Agreement with mgcv, model by model. Optional argument: a folder that holds fission/."""

import sys
from pathlib import Path
from typing import Any

from common import gc, read_set, row, run_r

import numpy as np
import pandas as pd

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from gam_agreement import MODELS, agreement, fit_model


def compare(counts: pd.DataFrame, samples: pd.DataFrame) -> None:
    samples = samples.assign(
        treated=(samples["condition"] == max(samples["condition"])).astype(int)
    )
    fits = {name: fit_model(name, counts, samples) for name in MODELS.index}
    lambdas = []
    for name, fit in fits.items():
        # mgcv states a Gaussian model's smoothing relative to its variance.
        table = fit.genes.filter(like="lambda").mul(fit.genes.get("sigma", 1) ** 2, axis=0)
        lambdas.append(table.stack().rename("lambda").reset_index().assign(model=name))
    theirs = run_r(
        "mgcv_gam.R", samples=samples, values=counts, models=MODELS, lambdas=pd.concat(lambdas)
    )
    row("model", "fitted", "edf", "p", "k-index", "concurvity", "differ: ours better, tied, worse")
    for name, own in theirs.groupby("model", sort=False):
        close = agreement(fits[name], samples, own)
        gaps = own["score_gap"][~(close["fitted"] & close["edf"]).to_numpy()]
        gaps = gaps if "gcv" not in name else gaps * 1e3
        verdicts = f"{(gaps < -0.01).sum()}, {(gaps.abs() <= 0.01).sum()}, {(gaps > 0.01).sum()}"
        shares = close.mean().reindex(["fitted", "edf", "p", "k_index", "concurvity"])
        row(
            name,
            *("" if np.isnan(x) else f"{100 * x:.0f}%" for x in shares),
            verdicts * bool(own["score_gap"].count()),
        )


def fission(folder: Path) -> Any:
    cells = read_set(folder, "fission")
    cells.obs["log_depth"] = np.log(cells.X.sum(axis=1) / 1e7)
    cells.obs["subject"] = cells.obs["condition"] + cells.obs["replicate"]
    cells = cells[cells.obs.sort_values(["subject", "time"]).index, cells.X.mean(axis=0) >= 10]
    cells = cells[:, :: cells.n_vars // 100][:, :100].copy()
    cells.var_names = [f"gene_{i}" for i in range(100)]
    return cells


if __name__ == "__main__":
    simulated = gc.simulate.timecourse(
        range(8),
        3,
        100,
        n_conditions=2,
        dynamic=0.6,
        responsive=0.4,
        rho=0.3,
        subject_sd=0.1,
        rng=201,
    )
    data = fission(Path(sys.argv[1])) if len(sys.argv) > 1 else simulated
    compare(data.to_df(), data.obs)
