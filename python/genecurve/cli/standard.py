"""The tables and figures of the commands that fit curves."""

from typing import Any

import numpy as np
import pandas as pd

from .. import pl
from ..models.branch_fit import BranchFit
from ..models.lineage_fit import LineageFit
from ..models.timecourse_fit import TimecourseFit
from ..report import view_of
from .results import Results

_CURVE_POINTS = 20


def lineage_results(
    fit: LineageFit, window: Any = None, align: str = "absolute", threshold: float = 0
) -> Results:
    options = {"window": window, "align": align, "threshold": threshold}
    results = _results(fit, {"summary": fit.describe()}, **options)
    if len(fit.lineages) > 1:
        results.notes.append(f"Lineages were compared in {align} time.")
    if window:
        results.notes.append(f"The early test's window is {window[0]:g} to {window[1]:g}.")
    if (fit.genes["status"] == "ok").any():
        results.figures["heatmap"] = lambda: pl.heatmap(fit)
    return results


def timecourse_results(fit: TimecourseFit, threshold: float) -> Results:
    return _results(fit, {"terms": fit.summary()}, threshold=threshold)


def branch_results(fit: BranchFit) -> Results:
    if not fit.design.tested(0):
        coverage = fit.coverage.to_string(index=False)
        raise ValueError(f"A branch has too few cells after the branchpoint to test.\n{coverage}")
    return _results(fit, {"coverage": fit.coverage})


def _results(fit: Any, tables: dict[str, pd.DataFrame], **options: Any) -> Results:
    """The first test picks the genes to draw."""
    tests, notes = view_of(fit).run_tests(**options)
    if threshold := options.get("threshold"):
        notes.append(f"Comparisons test for a log2 fold change beyond {threshold:g}.")
    top = np.argsort(next(iter(tests.values()))["log10_pvalue"].to_numpy())[:9]
    tables = tables | {"curves": fit.predict(n_points=_CURVE_POINTS)}
    figures = {"curves": lambda: pl.gene_grid(fit, list(top))}
    return Results(fit, tests, tables, figures, notes)
