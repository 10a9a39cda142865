"""Which columns of an additive model belong to one subject each, for the core to eliminate."""

from dataclasses import dataclass

import numpy as np

from .formula import MOST_COLUMNS, evaluate
from .gam import GamDesign
from .levels import MOST_CROSSED, is_nested, too_many_crossed
from .series import Series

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
    def of(cls, samples: np.ndarray, subject: np.ndarray, owners: np.ndarray) -> "Layout":
        """`samples` must keep each `subject` together, in order. `owners` has each column's
        subject, or -1.
        """
        starts = np.arange(1)
        if owners.max() >= 0:
            starts = np.r_[0, np.bincount(subject).cumsum()]
        ends = np.bincount(owners + 1, minlength=len(starts)).cumsum()
        return cls(samples, np.argsort(owners, kind="stable"), starts, ends)

    @property
    def n_own(self) -> int:
        """The most columns that a subject has."""
        return int(np.diff(self.column_starts).max(initial=0))

    @property
    def n_shared(self) -> int:
        return int(self.column_starts[0])

    @property
    def places(self) -> np.ndarray:
        """Where each of the matrix's columns is in this layout."""
        return np.argsort(self.columns)

    def arranged(self, design: GamDesign) -> tuple[np.ndarray, ...]:
        """What the core's `SampleDesign` is made of."""
        size, places, rows = self.n_shared, self.places, np.arange(len(self.samples))
        # A sample's own columns follow the shared ones, whichever subject's they are.
        first = np.repeat(self.column_starts[:-1], np.diff(self.column_starts))
        slots = np.r_[:size, size + np.arange(size, len(places)) - first][places]
        x = np.zeros((len(rows), size + self.n_own))
        for column, values in zip(design.fixed_columns, design.fixed.T, strict=True):
            x[:, slots[column]] += values
        for name, term in design.random.items():
            x[rows, slots[design.columns(name)][term.codes]] += term.values
        return *np.hsplit(x[self.samples], [size]), self.row_starts, self.column_starts


class Subjects:
    """Here a subject is a level of whichever factor leaves the narrowest model: a random term, or
    one that gives many curves.
    """

    def __init__(self, design: GamDesign, series: Series, many_curves: int | None = None) -> None:
        parts = [
            _Part(term.codes, design.columns(name), np.arange(term.size), True)
            for name, term in design.random.items()
        ] + _curves_by_factor(design, many_curves or _MANY_CURVES)
        # Serial correlation ties together the samples of a series.
        whole = [part for part in parts if is_nested(series.of_sample, part.levels)]

        def nested(coarse: _Part) -> list[_Part]:
            return [part for part in parts if is_nested(part.levels, coarse.levels)]

        def saving(coarse: _Part) -> float:
            return sum(len(part.columns) for part in nested(coarse)) * (1 - 1 / coarse.n_levels)

        subject, owners = np.zeros(len(design.frame), dtype=int), np.full(design.n_columns, -1)
        order = series.order
        if whole:
            best = max(whole, key=saving)
            subject = best.levels
            for part in nested(best):
                examples = np.unique(part.levels, return_index=True)[1]
                owners[part.columns] = subject[examples][part.level_of_column]
            random = [part.levels for part in nested(best) if part.is_random and part in whole]
            within = max(random, key=np.max, default=subject)
            order = order[np.lexsort((within[order], subject[order]))]
        self.layout = Layout.of(order, subject, owners)
        if (width := self.layout.n_shared + self.layout.n_own) > MOST_COLUMNS + MOST_CROSSED:
            raise too_many_crossed(list(design.random), width - design.fixed.shape[1])
        self.gaps = series.gaps[np.argsort(series.order)[order]]


@dataclass(frozen=True, eq=False)
class _Part:
    """Columns that each belong to one level of a factor."""

    levels: np.ndarray  # Of each sample.
    columns: np.ndarray
    level_of_column: np.ndarray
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
            columns = np.concatenate(own)
            codes = factor.cat.remove_unused_categories().cat.codes.to_numpy(dtype=int)
            levels = codes[(design.values(columns) != 0).argmax(axis=0)]
            parts.append(_Part(codes, columns, levels, False))
    return parts
