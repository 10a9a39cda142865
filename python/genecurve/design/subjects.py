"""Which columns of an additive model belong to one subject each, for the core to eliminate."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._native import core
from .formula import evaluate
from .gam import GamDesign
from .series import Series
from .terms import RandomColumns

# Fewer are quicker to invert together.
_MANY_CURVES = 4


@dataclass(frozen=True)
class Layout:
    """A model matrix's samples subject by subject, and its columns likewise, after the shared."""

    samples: np.ndarray
    columns: np.ndarray
    row_starts: np.ndarray
    column_starts: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray, samples: np.ndarray, subject: np.ndarray, own: Any) -> "Layout":
        """`samples` must keep each `subject` together. An `own` column is 0 for all but one."""
        starts = np.flatnonzero(np.diff(subject[samples], prepend=-1)) if len(own) else np.arange(0)
        owner = np.full(x.shape[1], -1)
        owner[own] = np.searchsorted(starts, (x[samples][:, own] != 0).argmax(axis=0), "right") - 1
        ends = np.bincount(owner + 1, minlength=len(starts) + 1).cumsum()
        return cls(
            samples, np.argsort(owner, kind="stable"), np.r_[starts, len(x) * bool(len(own))], ends
        )

    @property
    def n_shared(self) -> int:
        return int(self.column_starts[0])

    @property
    def places(self) -> np.ndarray:
        """Where each of the matrix's columns is in this layout."""
        return np.argsort(self.columns)

    def native(self, x: np.ndarray) -> Any:
        arranged = x[self.samples][:, self.columns]
        own = np.zeros((len(x), np.diff(self.column_starts).max(initial=0)))
        for i in range(len(self.row_starts) - 1):
            rows, (first, last) = slice(*self.row_starts[i : i + 2]), self.column_starts[i : i + 2]
            own[rows, : last - first] = arranged[rows, first:last]
        return core.SampleDesign(arranged[:, : self.n_shared], own, self.row_starts, self.column_starts)


class Subjects:
    """Here a subject is a level of whichever factor leaves the narrowest model: a random term, or
    one that gives many curves.
    """

    def __init__(self, design: GamDesign, series: Series, many_curves: int | None = None) -> None:
        parts = [
            _Part(term.columns.codes(term.call, design.frame), design.columns(term.name), True)
            for term in design.terms
            if isinstance(term.columns, RandomColumns)
        ] + _curves_by_factor(design, many_curves or _MANY_CURVES)
        # Serial correlation ties together the samples of a series.
        whole = [part for part in parts if _is_nested(series.of_sample, part.levels)]

        def nested(coarse: _Part) -> list[_Part]:
            return [part for part in parts if _is_nested(part.levels, coarse.levels)]

        def saving(coarse: _Part) -> float:
            return sum(len(part.columns) for part in nested(coarse)) * (1 - 1 / coarse.n_levels)

        subject, own = np.zeros(len(design.x), dtype=int), []
        order = series.order
        if whole:
            best = max(whole, key=saving)
            subject, own = best.levels, [column for part in nested(best) for column in part.columns]
            random = [part.levels for part in nested(best) if part.is_random and part in whole]
            within = max(random, key=np.max, default=subject)
            order = order[np.lexsort((within[order], subject[order]))]
        self.layout = Layout.of(design.x, order, subject, own)
        self.gaps = series.gaps[np.argsort(series.order)[order]]


@dataclass(frozen=True, eq=False)
class _Part:
    """Columns that each belong to one level of a factor."""

    levels: np.ndarray  # Of each sample.
    columns: np.ndarray
    is_random: bool

    @property
    def n_levels(self) -> int:
        return int(self.levels.max()) + 1


def _curves_by_factor(design: GamDesign, many_curves: int) -> list[_Part]:
    parts = []
    for by in dict.fromkeys(term.call.by for term in design.smooths if term.call.by):
        factor = evaluate(by, design.frame)
        if factor.dtype == "category" and factor.nunique() >= many_curves:
            own = [design.columns(term.name) for term in design.smooths if term.call.by == by]
            parts.append(_Part(factor.cat.codes.to_numpy(dtype=int), np.concatenate(own), False))
    return parts


def _is_nested(fine: np.ndarray, coarse: np.ndarray) -> bool:
    return len(np.unique(fine * (coarse.max() + 1) + coarse)) == len(np.unique(fine))
