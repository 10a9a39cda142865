"""Which curves are compared with which."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Literal, TypeVar

import numpy as np

from ..design.comparisons import Aligner, Comparison, Window, each_against_the_rest
from ..design.contrast import Contrast
from ..design.curve import Curve
from ..messages import NothingToCompareError, check_window, listing

Respect = Literal["lineage", "condition"]
Own = TypeVar("Own", bound=Curve)


def between(respect: Respect, curves: Sequence[Curve], strict: bool = True) -> list[Comparison]:
    """Comparisons of the lineages within each condition, or the reverse."""
    groups = grouped("condition" if respect == "lineage" else "lineage", curves)
    comparisons = [
        comparison
        for name, group in groups.items()
        for comparison in each_against_the_rest(
            {str(getattr(curve, respect)): curve for curve in group},
            f" in {name}" if len(groups) > 1 else "",
        )
    ]
    if strict and not comparisons:
        names = listing([curve.label for curve in curves])
        raise NothingToCompareError(
            f"This test needs two or more {respect}s, but has only {names}."
        )
    return comparisons


def grouped(respect: Respect, curves: Sequence[Own]) -> dict[str, list[Own]]:
    """The curves of each lineage, or of each condition."""
    groups: dict[str, list[Own]] = {}
    for curve in curves:
        groups.setdefault(getattr(curve, respect), []).append(curve)
    return groups


def pairs(respect: Respect, curves: Sequence[Own]) -> dict[str, list[Own]]:
    """The curves of each two lineages, or of each two conditions."""
    return {
        f"{second}_vs_{first}": [own for own in curves if getattr(own, respect) in (first, second)]
        for first, second in combinations(grouped(respect, curves), 2)
    }


def along(
    aligner: Aligner, comparisons: list[Comparison], kind: str, window: Window
) -> list[Contrast]:
    """The contrasts of those comparisons whose curves meet in the window."""
    check_window(window)
    window = None if window is None else (window[0], window[1])
    return [found for each in comparisons if (found := aligner.along(each, kind, window))]


def n_not_compared(
    curves: Sequence[Curve], comparisons: list[Comparison], kind: str = "any", window: Window = None
) -> int:
    """How many of the curves' observations in the window lie at times that no comparison covers."""
    is_wanted, is_compared = np.zeros((2, max(own.cells.max() for own in curves) + 1), dtype=bool)

    def mark(marks: np.ndarray, curve: Curve, stretch: tuple[float, float]) -> None:
        marks[curve.cells[(curve.times >= stretch[0]) & (curve.times <= stretch[1])]] = True

    for curve in curves:
        mark(is_wanted, curve, window or (-np.inf, np.inf))
    for comparison in comparisons:
        own = replace(comparison, partial=comparison.partial and kind != "shape")
        if overlap := Aligner(0).overlap(own, window):
            for curve in (*own.plus, *own.minus):
                mark(is_compared, curve, overlap)
    return int((is_wanted & ~is_compared).sum())
