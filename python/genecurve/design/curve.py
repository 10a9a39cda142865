"""A curve of any model: where its observations lie, and its rows in the model's coefficients."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np

_PLACES, _FEW_PLACES = 400, 30
_RANGE_POINTS = 101
_STEP = 1e-5  # Of the time scale, for a slope by differences.


class Curve(ABC):
    """
    Attributes
    ----------
    lineage, condition
        Its name in either respect, or None if the model has no such thing.
    cells, times, weights
        The positions of its observations, their times, and their shares in it.
    """

    lineage: str | None
    condition: str | None
    cells: np.ndarray
    times: np.ndarray
    weights: np.ndarray
    coarse_size: int | None = None  # If only some genes use all of its shapes, how many all do.

    @property
    @abstractmethod
    def size(self) -> int:
        """How many shapes it can take in a test, the level included."""

    @abstractmethod
    def rows(self, times: np.ndarray, n_columns: int) -> np.ndarray:
        """Its link as rows over the coefficients that tests use; NaN where it has no data."""

    def shown_rows(self, times: np.ndarray, n_columns: int) -> np.ndarray:
        """The same over the coefficients of the smoothed fit."""
        return self.rows(times, n_columns)

    def coarse_rows(self, times: np.ndarray, n_columns: int) -> np.ndarray:
        """Its `rows` in the basis that all genes have, where some have a finer one."""
        return self.rows(times, n_columns)

    def slope_rows(self, times: np.ndarray, n_columns: int) -> np.ndarray:
        """Its slope. At a kink, it is the slope that follows."""
        step = _STEP * self._time_scale(times)
        step *= np.where(times > self.span[1] - 2 * step, -1, 1)
        here, near, far = (self.shown_rows(times + i * step, n_columns) for i in range(3))
        with np.errstate(invalid="ignore"):  # A curve at one time has no slope.
            return (4 * near - 3 * here - far) / (2 * step[:, None])

    def redrawing(self, mean: np.ndarray, times: np.ndarray, slopes: bool = False) -> np.ndarray:
        """Genes by times: what is added to the links or slopes that its rows give, to draw it."""
        return np.zeros((len(mean), len(times)))

    def _time_scale(self, times: np.ndarray) -> np.ndarray:
        """About each time, the stretch over which it can take any shape."""
        return np.full(len(times), np.ptp(self.span))

    @cached_property
    def span(self) -> tuple[float, float]:
        return float(self.times.min()), float(self.times.max())

    @property
    def keys(self) -> dict[str, Any]:
        """The columns that identify the curve in a table."""
        names = {"lineage": self.lineage, "condition": self.condition}
        return {key: name for key, name in names.items() if name is not None}

    @property
    def label(self) -> str:
        return "_".join(filter(None, [self.lineage, self.condition])) or "all"

    @property
    def effective_cells(self) -> float:
        return float(self.weights.sum() ** 2 / (self.weights**2).sum())

    @property
    def range_times(self) -> np.ndarray:
        """Where to look for its highest and lowest points."""
        return self.grid(_RANGE_POINTS)

    def grid(self, n_points: int) -> np.ndarray:
        return self.grid_over(self.span, n_points)

    def grid_over(self, stretch: tuple[float, float], n_points: int) -> np.ndarray:
        return np.linspace(*stretch, n_points)

    def binned(self) -> tuple[np.ndarray, np.ndarray]:
        """Evenly spaced times, and the weight of the observations at each."""
        mass = np.histogram(self.times, _PLACES, self.span, weights=self.weights)[0]
        return np.linspace(*self.span, _PLACES), mass

    def summarised(self) -> tuple[np.ndarray, np.ndarray]:
        """A few times that stand for its observations, with their weights."""
        bins = np.searchsorted(np.linspace(*self.span, _FEW_PLACES)[1:-1], self.times)
        mass = np.bincount(bins, self.weights)
        sums = np.bincount(bins, self.weights * self.times)
        return np.clip(sums[mass > 0] / mass[mass > 0], *self.span), mass[mass > 0]
