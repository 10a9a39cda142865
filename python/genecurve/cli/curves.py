"""The tables and figures of the commands that fit curves."""

from collections.abc import Mapping, Sized
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from .. import pl
from ..fits.curve_fit import CurveFit
from ..report import view_of
from ..report.view import Tests
from .results import Results

_CURVE_POINTS, _PANELS = 20, 9
_MOST_PAIRED = 6


def curve_results(
    fit: CurveFit,
    main: list[str],
    options: Mapping[str, Mapping[str, Any]] | None = None,
    more: Tests | None = None,
    threshold: float = 0,
) -> Results:
    """The fit's standard tests, its curves and their shapes.

    Parameters
    ----------
    main
        The tests whose strongest genes are drawn.
    options
        For some of the standard tests, by name.
    more
        Other tests.
    threshold
        The `min_log2_fold_change` of every standard test.
    """
    view, options = view_of(fit), options or {}
    shared = {"min_log2_fold_change": threshold} if threshold else {}
    asked: Tests = {
        name: partial(own, **{**shared, **options.get(name, {})})
        for name, own in view.tests().items()
    }
    tests, notes = view.run_tests(asked | (more or {}))
    if threshold:
        notes.append(f"The standard tests are for a log2 fold change beyond {threshold:g}.")
    tables = {"summary": fit.describe(), "curves": fit.predict(n_points=_CURVE_POINTS)}
    figures: dict[str, Any] = {"curves": partial(_strongest_genes, fit, tests, main)}
    if (fit.genes["status"] == "ok").any():
        figures["heatmap"] = partial(pl.heatmap, fit)
    again = partial(_of_sets, main, options, more or {})
    return Results(fit, tests, tables, figures, notes, fit.table(tests), again)


def _of_sets(
    main: list[str],
    options: Mapping[str, Mapping[str, Any]],
    more: Mapping[str, Any],
    fit: CurveFit,
) -> Results:
    """Each of `more` is a partial of a method of the genes' fit."""

    def plain(own: Mapping[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in own.items() if name != "min_log2_fold_change"}

    rebound: Tests = {
        name: partial(getattr(fit, own.func.__name__), *own.args, **plain(own.keywords))
        for name, own in more.items()
    }
    return curve_results(fit, main, {name: plain(own) for name, own in options.items()}, rebound)


def worth_pairing(names: Sized) -> bool:
    """With two, the overall test is the only pair."""
    return 2 < len(names) <= _MOST_PAIRED


def _strongest_genes(fit: CurveFit, tests: dict[str, pd.DataFrame], main: list[str]) -> Any:
    """The main tests share the panels, so that differences are drawn as well as trends."""
    main = [name for name in main if name in tests] or list(tests)
    test_of_gene: dict[int, str] = {}
    for count, name in enumerate(main, 1):
        ranked = np.argsort(tests[name]["log10_pvalue"].to_numpy())
        room = _PANELS * count // len(main) - len(test_of_gene)
        test_of_gene |= dict.fromkeys(ranked[~np.isin(ranked, list(test_of_gene))][:room], name)
    axes = pl.gene_grid(fit, list(test_of_gene))
    for ax, name in zip(axes, test_of_gene.values(), strict=True):
        ax.title.set_text(f"{ax.get_title()}: {name}" if len(main) > 1 else ax.get_title())
    return axes
