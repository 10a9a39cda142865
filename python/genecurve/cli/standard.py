"""The tables and figures of the commands that fit curves."""

from collections.abc import Callable, Sized
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from .. import pl
from ..messages import NothingToCompareError
from ..models.branch_fit import BranchFit
from ..models.lineage_fit import LineageFit
from ..models.timecourse_fit import TimecourseFit
from .results import Results

_MOST_PAIRED = 6
_CURVE_POINTS = 20

Tests = dict[str, Callable[[], pd.DataFrame]]


def lineage_results(
    fit: LineageFit, window: Any = None, align: Any = "absolute", threshold: float = 0
) -> Results:
    several = len(fit.lineages) > 1
    common: dict[str, Any] = {"min_log2_fold_change": threshold}
    pairs: dict[str, Any] = common | {"pairwise": _worth_pairing(fit.lineages)}
    tests: Tests = {
        "association": lambda: fit.test_association(per_lineage=several),
        "start_vs_end": lambda: fit.test_start_vs_end(per_lineage=several, **common),
    }
    if several:
        tests["end"] = lambda: fit.test_end(**pairs)
        tests["pattern"] = lambda: fit.test_pattern(align=align, **pairs)
    if window:
        tests["early"] = lambda: fit.test_early(window, align=align, **pairs)
    if fit.conditions:
        pairwise = _worth_pairing(fit.conditions)
        tests["condition"] = lambda: fit.test_condition(
            per_lineage=several, pairwise=pairwise, **common
        )

    notes = [f"Lineages were compared in {align} time."] * several
    results = _results(fit, tests, {"summary": fit.describe()}, notes)
    if (fit.genes["status"] == "ok").any():
        results.figures["heatmap"] = lambda: pl.heatmap(fit)
    return results


def timecourse_results(fit: TimecourseFit, threshold: float) -> Results:
    tests: Tests = {"time": partial(fit.test_time, per_condition=True)}
    if fit.conditions:
        pairwise = _worth_pairing(fit.conditions)
        test = partial(fit.test_condition, pairwise=pairwise, min_log2_fold_change=threshold)
        tests |= {
            "condition": test,
            "condition_level": partial(test, "level"),
            "condition_shape": partial(test, "shape"),
        }
    return _results(fit, tests, {"terms": fit.summary()}, [])


def branch_results(fit: BranchFit) -> Results:
    if not fit.design.tested(0):
        raise ValueError(f"A branch has too few cells after the branchpoint to test.\n{fit!r}")
    tests: Tests = {"divergence": fit.test_divergence}
    for fork in range(2, len(fit.design.forks) + 1):
        tests[f"divergence_fork_{fork}"] = partial(fit.test_divergence, fork)
    if fit.branchpoint_interval:
        tests["divergence_times"] = fit.divergence_times
    return _results(fit, tests, {"coverage": fit.coverage}, [])


def _worth_pairing(names: Sized) -> bool:
    """With two, the overall test is the only pair."""
    return 2 < len(names) <= _MOST_PAIRED


def _results(fit: Any, tests: Tests, tables: dict[str, pd.DataFrame], notes: list[str]) -> Results:
    """The first test picks the genes to draw."""
    done = {}
    for name, test in tests.items():
        try:
            done[name] = test()
        except NothingToCompareError as reason:
            notes = [*notes, f"{name}: not tested. {reason}"]
    top = np.argsort(next(iter(done.values()))["log10_pvalue"].to_numpy())[:9]
    tables = tables | {"curves": fit.predict(n_points=_CURVE_POINTS)}
    figures = {"curves": lambda: pl.gene_grid(fit, list(fit.genes.index[top]))}
    return Results(fit, done, tables, figures, notes)
