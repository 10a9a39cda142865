"""Which columns of an additive model belong to one subject each, for the core to eliminate."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import qr

from .._native import core
from .gam import GamDesign
from .series import Series


@dataclass(frozen=True)
class Layout:
    """A model matrix's samples subject by subject, and its columns likewise, after the shared."""

    samples: np.ndarray
    columns: np.ndarray
    row_starts: np.ndarray
    column_starts: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray, samples: np.ndarray, subject: np.ndarray, own: Any) -> "Layout":
        """`samples` must keep each `subject` together. The `own` columns are indicators."""
        starts = np.flatnonzero(np.diff(subject[samples], prepend=-1)) if len(own) else np.arange(0)
        owner = np.full(x.shape[1], -1)
        owner[own] = np.searchsorted(starts, x[samples][:, own].argmax(axis=0), side="right") - 1
        ends = np.bincount(owner + 1).cumsum()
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
        return core.SampleDesign(arranged, self.row_starts, self.column_starts)


class Subjects:
    """Here a subject is a level of whichever random term leaves the narrowest model."""

    def __init__(self, design: GamDesign, series: Series) -> None:
        columns = [design.columns(term.name) for term in design.terms if term.is_random]
        levels = [design.x[:, own].argmax(axis=1) for own in columns]
        # Serial correlation ties together the samples of a series.
        whole = [i for i, each in enumerate(levels) if _is_nested(series.of_sample, each)]
        nested = {i: [j for j, b in enumerate(levels) if _is_nested(b, levels[i])] for i in whole}
        subject, own, self._finest = np.zeros(len(design.x), dtype=int), [], None
        order = series.order
        if whole:
            sizes = {i: sum(len(columns[j]) for j in nested[i]) for i in whole}
            best = max(whole, key=lambda i: sizes[i] * (1 - 1 / len(columns[i])))
            subject, own = levels[best], [column for j in nested[best] for column in columns[j]]
            self._finest = max((levels[j] for j in nested[best] if j in whole), key=np.max)
            order = order[np.lexsort((self._finest[order], subject[order]))]
        self.layout = Layout.of(design.x, order, subject, own)
        self.gaps = series.gaps[np.argsort(series.order)[order]]

    def with_free_levels(self, x: np.ndarray) -> tuple[np.ndarray, Layout]:
        """The same model as the unpenalised `x`, with a column per level of the finest subjects."""
        samples = self.layout.samples
        if self._finest is None:
            return x, Layout.of(x, samples, samples, [])
        levels = np.eye(self._finest.max() + 1)[self._finest]
        within = x - (levels.T @ x / levels.sum(axis=0)[:, None])[self._finest]
        kept = np.sort(qr(within, mode="r", pivoting=True)[1][: x.shape[1] - levels.shape[1]])
        basis = np.hstack([x[:, kept], levels])
        return basis, Layout.of(basis, samples, self._finest, range(len(kept), x.shape[1]))


def _is_nested(fine: np.ndarray, coarse: np.ndarray) -> bool:
    return len(np.unique(fine * (coarse.max() + 1) + coarse)) == len(np.unique(fine))
