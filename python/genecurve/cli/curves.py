"""The tables and figures of the commands that fit curves."""

import inspect
from collections.abc import Mapping, Sized
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from .. import pl
from ..fits.curve_fit import CurveFit
from ..fits.questions import Question
from ..messages import check_fraction, check_threshold
from ..report import view_of
from ..report.view import Tests
from .results import Results

_CURVE_POINTS, _PANELS = 20, 9
_MOST_PAIRED = 6
_THRESHOLD = "min_log2_fold_change"


def check_shared(min_log2_fold_change: float, level: float) -> None:
    check_threshold(min_log2_fold_change)
    check_fraction("level", level)


def standard_questions(fit: CurveFit, **shared: Any) -> dict[str, Question]:
    """The fit's standard tests, each with those of these options that it takes."""
    listed = {name: own for name, own in fit._standard_questions().items() if own.is_listed}
    return {name: with_options(fit, own, **shared) for name, own in listed.items()}


def with_options(fit: CurveFit, question: Question, /, **options: Any) -> Question:
    takes = set(inspect.signature(getattr(fit, question.method)).parameters)
    if (question.options.get("term") or options.get("term")) and "term" in takes:
        takes -= {"pairwise", "conditions"}  # A term is of all the conditions.
    if question.options.get("kind") == "phase":
        takes -= {"shrink", _THRESHOLD}  # A shift is no fold change.
    taken = {name: own for name, own in options.items() if name in takes and own is not None}
    return replace(question, options={**taken, **question.options})


def curve_results(fit: CurveFit, main: list[str], questions: Mapping[str, Question]) -> Results:
    asked: Tests = {name: partial(own.ask, fit) for name, own in questions.items()}
    tests, notes = view_of(fit).run_tests(asked)
    if threshold := max(own.options.get(_THRESHOLD, 0) for own in questions.values()):
        notes.append(f"The tests are for a log2 fold change beyond {threshold:g}.")
    again = partial(curve_results, main=main, questions=_without_threshold(questions))
    return replace(described(fit, tests, main), notes=notes, ask_again=again)


def described(fit: CurveFit, tests: dict[str, pd.DataFrame], main: list[str]) -> Results:
    """With the curves and their shapes. The strongest genes of the `main` tests are drawn."""
    tables = {"summary": fit.describe(), "curves": fit.predict(n_points=_CURVE_POINTS)}
    figures: dict[str, Any] = {"curves": partial(_strongest_genes, fit, tests, main)}
    if (fit.genes["status"] == "ok").any():
        figures["heatmap"] = partial(pl.heatmap, fit)
    return Results(fit, tests, tables, figures)


def _without_threshold(questions: Mapping[str, Question]) -> dict[str, Question]:
    """One that suits genes does not suit the means of many."""
    return {
        name: replace(own, options={k: v for k, v in own.options.items() if k != _THRESHOLD})
        for name, own in questions.items()
    }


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
