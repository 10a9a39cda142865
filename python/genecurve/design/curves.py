"""One curve per lineage and condition."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..data.trajectory import Trajectory
from .conditions import Conditions
from .curve import Curve
from .smooths import (
    Spline,
    even_knots,
    given_knots,
    orthonormal_spline,
    place_knots,
    refuse_stray_times,
)

MOST_CURVE_COLUMNS = 1000
# A cell with less than this share of a curve's top weight does not set where the curve ends.
_MATERIAL_WEIGHT = 0.1


@dataclass(frozen=True, eq=False)
class LineageCurve(Curve):
    lineage: str
    condition: str | None
    spline: Spline
    columns: slice
    cells: np.ndarray
    times: np.ndarray
    weights: np.ndarray
    coarse_size: int | None = None

    @property
    def period(self) -> float | None:
        return float(self.spline.knots[-1]) if self.spline.is_periodic else None

    @cached_property
    def span(self) -> tuple[float, float]:
        """From the first to the last cell that is materially on the curve, or a whole cycle."""
        if self.period:
            return 0.0, self.period
        times = self.times[self.weights >= _MATERIAL_WEIGHT * self.weights.max()]
        times = times if np.ptp(times) > 0 else self.times
        return float(times.min()), float(times.max())

    @cached_property
    def observed(self) -> tuple[float, float]:
        """The range of all its cells, widened by what a time loses when it is written as text."""
        rounding = 1e-6 * np.ptp(self.times)
        return self.times.min() - rounding, self.times.max() + rounding

    @property
    def size(self) -> int:
        return self.spline.size

    def rows(self, times: np.ndarray, n_columns: int, derivative: int = 0) -> np.ndarray:
        rows = np.zeros((len(times), n_columns))
        rows[:, self.columns] = self.basis(times, derivative)
        return rows

    def coarse_rows(self, times: np.ndarray, n_columns: int) -> np.ndarray:
        rows = self.rows(times, n_columns)
        rows[:, self.columns.start + (self.coarse_size or self.size) : self.columns.stop] = 0
        return rows

    def slope_rows(self, times: np.ndarray, n_columns: int) -> np.ndarray:
        return self.rows(times, n_columns, 1)

    def basis(self, times: np.ndarray, derivative: int = 0) -> np.ndarray:
        """A row per time; NaN outside the observed range, so that nothing is extrapolated."""
        if self.period:
            return self.spline.at(np.asarray(times) % self.period, derivative)
        low, high = self.observed
        inside = (times >= low) & (times <= high)
        values = self.spline.at(np.where(inside, times, low), derivative)
        return np.where(inside[:, None], values, np.nan)


def build_curves(
    trajectory: Trajectory, conditions: Conditions, k: int, knots: Any, period: float | None = None
) -> list[LineageCurve]:
    """Ordered by lineage, then condition. A lineage's curves share one basis."""
    on_any = trajectory.weight > 0
    for name, times, on in zip(trajectory.names, trajectory.time.T, on_any.T, strict=True):
        if not on.any() or np.ptp(times[on]) == 0:
            raise ValueError(
                f"Lineage {name!r} has {on.sum()} cells and no spread in time, so it has no curve. "
                "Check its time and weights, or leave it out with lineages=."
            )
        if period is not None:
            _check_cycle(name, times[on], period)
    # With the same knots on every lineage, a trend that they share is approximated alike, and its
    # approximation error is not taken for a difference.
    knots = _knots(trajectory.time[on_any], trajectory.weight[on_any], k, knots, period)

    curves: list[LineageCurve] = []
    start = 0
    for name, times, weights in zip(
        trajectory.names, trajectory.time.T, trajectory.weight.T, strict=True
    ):
        on = weights > 0
        spline = orthonormal_spline(knots, times[on], weights[on], period is not None)
        for level, condition in enumerate(conditions.names):
            cells = np.flatnonzero(on & (conditions.of_cell == level))
            if len(cells):
                columns = slice(start, start + spline.size)
                curves.append(
                    LineageCurve(
                        name, condition, spline, columns, cells, times[cells], weights[cells]
                    )
                )
                start = columns.stop
    if start > MOST_CURVE_COLUMNS:
        raise ValueError(
            f"{len(curves)} curves with k={len(knots)} need {start} coefficients; the limit is "
            f"{MOST_CURVE_COLUMNS}. Lower k, or choose fewer lineages with lineages=."
        )
    return curves


def _check_cycle(lineage: str, times: np.ndarray, period: float) -> None:
    distinct = np.unique(times)
    if len(distinct) < 3 or np.diff(distinct, append=distinct[0] + period).max() > period / 2:
        raise ValueError(
            f"The cells of lineage {lineage!r} do not go round a cycle of period={period:g}: their "
            f"{len(distinct)} times leave half of it empty. Give the period in the unit of time."
        )


def _knots(
    times: np.ndarray, weights: np.ndarray, k: int, knots: Any, period: float | None
) -> np.ndarray:
    if period is None:
        refuse_stray_times(times)
    else:
        times, weights = np.r_[0, times, period], np.r_[1, weights, 1]
    if knots is None:
        knots = place_knots(times, weights, k)
    else:
        knots = even_knots(times, k) if isinstance(knots, str) else given_knots(knots, times)
    if period is None:
        return knots
    if len(knots) < 4 or not np.allclose(knots[[0, -1]], [0, period], atol=2e-6 * period):
        raise ValueError("A cycle needs four or more knots, from 0 to the period.")
    return np.r_[0, knots[1:-1], period]
