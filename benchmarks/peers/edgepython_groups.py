"""Times edgepython on counts.csv (genes by samples) and samples.csv, with its JIT warm."""

import time

import edgepython as ep
import numpy as np
import pandas as pd
from scipy.special import stdtr
from scipy.stats import false_discovery_control

counts = np.ascontiguousarray(pd.read_csv("counts.csv").to_numpy())
design = np.column_stack(
    [np.ones(counts.shape[1]), pd.read_csv("samples.csv")["condition"] == "C2"]
)


def normalised(values):
    return ep.calc_norm_factors(ep.make_dgelist(counts=values))


def ql(values):
    fit = ep.glm_ql_fit(normalised(values), design, robust=True)
    return ep.glm_ql_ftest(fit, coef=1)["table"]["PValue"]


def ql_legacy(values):
    dispersed = ep.estimate_disp(normalised(values), design, tagwise=False)
    fit = ep.glm_ql_fit(dispersed, design, robust=True, legacy=True)
    return ep.glm_ql_ftest(fit, coef=1)["table"]["PValue"]


def voom(values):
    fit = ep.voom_lmfit(normalised(values), design)
    prior = ep.squeeze_var(fit["sigma"] ** 2, fit["df_residual"])
    t = fit["coefficients"][:, 1] / fit["stdev_unscaled"][:, 1] / np.sqrt(prior["var_post"])
    return 2 * stdtr(fit["df_residual"] + prior["df_prior"], -np.abs(t))


seconds = {}
for pipeline in (ql, ql_legacy, voom):
    pipeline(counts[:1000].copy())
    times = []
    while len(times) < 3 and sum(times) < 3:
        start = time.process_time()
        false_discovery_control(pipeline(counts))
        times.append(time.process_time() - start)
    seconds[pipeline.__name__] = min(times)
pd.DataFrame([seconds]).to_csv("result.csv", index=False)
