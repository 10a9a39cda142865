"""A small fit of each model, which between them fill every part of a file, and what to ask them."""

from functools import cache

import genecurve as gc
import numpy as np
import pandas as pd

N_GENES = 12


def _with_an_empty_gene(adata):
    values = np.array(adata.to_df())
    values[:, 3] = 0
    adata.X = values
    adata.obs["age"] = np.cos(np.arange(adata.n_obs)) + 2
    adata.obs["batch"] = np.array(["a", "b", "c"])[np.arange(adata.n_obs) // 2 % 3]
    return adata


@cache
def data(kind):
    if kind == "cells":
        cells = gc.simulate.lineages(160, N_GENES, n_conditions=2, n_donors=6, mean=(3, 20))
        cells.layers["shift"] = np.cos(np.arange(160 * N_GENES)).reshape(160, -1) / 5
        return _with_an_empty_gene(cells)
    if kind == "bulk":
        return _with_an_empty_gene(gc.simulate.groups(4, N_GENES, n_cell_types=2, responsive=0.4))
    if kind == "fork":
        return _with_an_empty_gene(gc.simulate.branches(150, N_GENES, 3, diverging=0.5))
    return _with_an_empty_gene(
        gc.simulate.timecourse(range(6), 3, N_GENES, n_conditions=2, rho=0.4)
    )


def _lineages(cells, **options):
    return gc.fit_lineages(cells, "pseudotime", "weight", k=4, **{"donor": False} | options)


def _fork(cells, branchpoint, **options):
    return gc.fit_branches(cells, "pseudotime", "branch", branchpoint, **options)


MODELS = {
    "lineages": ("cells", lambda d: _lineages(d, covariates="~ batch + age", offset="shift")),
    "donors": ("cells", lambda d: _lineages(d, condition="condition", donor="donor")),
    "pooled": ("cells", lambda d: gc.pool_fits([_lineages(d), _lineages(d[10:].copy())])),
    "timecourse": (
        "samples",
        lambda d: gc.fit_timecourse(d, "time", condition="condition", subject="subject", k=4),
    ),
    "gam": (
        "samples",
        lambda d: gc.fit_gam(
            d, "~ C(batch) + s(np.sqrt(time), k=4, bs='cr') + s(age, k=4, bs='ps')", subject=False
        ),
    ),
    "cycle": (
        "samples",
        lambda d: gc.fit_gam(
            d, "~ scale(age) + s(time, bs='cc', k=4, period=6) + s(I(time > 2))", subject=False
        ),
    ),
    "rhythms": (
        "samples",
        lambda d: gc.fit_rhythms(d, "time", period=6, condition="condition", subject=False),
    ),
    "tree": (
        "fork",
        lambda d: _fork(d, {0.4: ["1", ["2", "3"]], 0.6: ["2", "3"]}, df=2, penalized=True),
    ),
    "estimated": ("fork", lambda d: _fork(d, "estimate", family="gaussian")),
    "steps": ("samples", lambda d: gc.changepoints(d, "time", penalty=3, penalty_range=(1, 9))),
    "bends": ("samples", lambda d: gc.fit_segmented(d, "time", n_breaks=1, covariates="~ age")),
    "shapes": ("samples", lambda d: gc.compare_shapes(d, "time")),
    "groups": ("bulk", lambda d: gc.fit_groups(d, "~ age + condition * cell_type", unit="sample")),
    "split": (
        "bulk",
        lambda d: gc.fit_groups(d, "~ condition", method="voom", split_by="cell_type"),
    ),
}
_ALONE = {"unit": "sample", "donor": False}
# Only the tests of saving need these.
VARIANTS = {
    "many_curves": ("samples", lambda d: gc.fit_gam(d, "~ s(time, by=subject, k=3)")),
    "three_times": (
        "samples",
        lambda d: gc.fit_timecourse(
            d[d.obs["time"] < 3].copy(), "time", family="poisson", subject=False
        ),
    ),
    "period": ("samples", lambda d: gc.fit_rhythms(d, "time", period="estimate")),
    "fork_donors": ("fork", lambda d: _fork(d, 0.4, donor="batch", covariates="~ age")),
    "wald": ("bulk", lambda d: gc.fit_groups(d, "~ 0 + condition", method="wald", **_ALONE)),
    "ql": ("bulk", lambda d: gc.fit_groups(d, "~ age + condition", method="ql", **_ALONE)),
    "random": ("bulk", lambda d: gc.fit_groups(d, "~ condition + (1 | donor)", unit="sample")),
    "timing": ("samples", lambda d: gc.fit_segmented(d, "time", condition="condition")),
    "tested_steps": ("samples", lambda d: gc.changepoints(d, "time", genes=[5, 0, 3, 8])),
}
EVERY_MODEL = MODELS | VARIANTS


@cache
def fitted(name):
    kind, fit = EVERY_MODEL[name]
    return fit(data(kind))


def answers(fit):
    """Everything that a fit must give without its counts."""
    if isinstance(fit, gc.ConditionFits):
        return {"genes": fit.genes, "predict": fit.predict(n_points=3), "timing": fit.test_timing()}
    if isinstance(fit, gc.GroupFit) or hasattr(fit, "split_by"):
        contrast = ("condition", "C2", "C1")
        one = fit if isinstance(fit, gc.GroupFit) else next(iter(fit.fits.values()))
        return {
            "genes": fit.genes,
            "predict": one.predict(),
            "test": fit.test(),
            "threshold": fit.test(contrast, min_log2_fold_change=0.2, shrink=True),
        }
    found = {"genes": fit.genes, "predict": fit.predict(n_points=3)}
    if isinstance(fit, gc.LineageFit | gc.PooledFit):
        found["association"] = fit.test_association(per_lineage=True)
        found["start_vs_end"] = fit.test_start_vs_end(min_log2_fold_change=0.2)
        found["end"], found["pattern"] = fit.test_end(), fit.test_pattern()
    if isinstance(fit, gc.LineageFit):
        found["describe"] = fit.describe()
        found["difference"] = fit.difference(n_points=2, band="simultaneous")
    if isinstance(fit, gc.LineageFit | gc.TimecourseFit) and fit.conditions:
        found["condition"] = fit.test_condition("shape")
    if isinstance(fit, gc.GamFit):
        found["summary"], found["wood"] = fit.summary(), fit.summary("wood")
        found["newdata"] = fit.predict(newdata=pd.DataFrame({"time": [1, 4.5], "age": [1.7, 2.2]}))
    if isinstance(fit, gc.TimecourseFit):
        found["time"] = fit.test_time(per_condition=True)
    if isinstance(fit, gc.RhythmFit):
        found["rhythm"], found["describe"] = fit.test_rhythm(per_condition=True), fit.describe()
    if isinstance(fit, gc.BranchFit):
        found["divergence"] = fit.test_divergence(len(fit.design.forks))
        found["coverage"] = fit.coverage
    if isinstance(fit, gc.Changepoints):
        found |= {"changes": fit.changes, "segments": fit.segments}
        found |= {"path": fit.path} if fit.settings["penalty_range"] else {}
    if isinstance(fit, gc.SegmentedFit):
        found |= {"breaks": fit.breaks, "break": fit.test_break()}
    return found
