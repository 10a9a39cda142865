"""The bases that s() offers. Each gives its functions and their penalty in natural units."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import null_space

from .._native import core

# A thin plate spline has a function per distinct value until there are this many.
_MOST_CENTRES = 500


@dataclass(frozen=True)
class ThinPlate:
    low: float
    span: float
    centres: np.ndarray
    weights: np.ndarray

    def __call__(self, x: np.ndarray) -> np.ndarray:
        place = (x - self.low) / self.span
        bends = np.abs(np.subtract.outer(place, self.centres)) ** 3 / 12 @ self.weights
        return np.column_stack([np.vander(place, 2), bends])


@dataclass(frozen=True)
class NaturalSplines:
    knots: np.ndarray

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return core.natural_spline(self.knots).evaluate(x)


@dataclass(frozen=True)
class BSplines:
    knots: np.ndarray
    mixture: np.ndarray
    period: float | None = None

    def __call__(self, x: np.ndarray) -> np.ndarray:
        if self.period:
            x = self.knots[0] + (x - self.knots[0]) % self.period
        return core.bspline(self.knots).evaluate(x) @ self.mixture


@dataclass(frozen=True)
class Indicators:
    """A free value at each distinct time, and NaN between them."""

    distinct: np.ndarray

    def __call__(self, x: np.ndarray) -> np.ndarray:
        matches = np.abs(np.subtract.outer(x, self.distinct)) <= 1e-9 * np.ptp(self.distinct)
        return np.where(matches.any(axis=1, keepdims=True), matches, np.nan)


# Data and not closures, so that a fit can be saved.
Functions = ThinPlate | NaturalSplines | BSplines | Indicators


@dataclass(frozen=True)
class RawBasis:
    at: Functions
    penalty: np.ndarray
    n_free: int = 2  # The dimension of the penalty's null space.


def thin_plate(distinct: np.ndarray, k: int) -> RawBasis:
    """The rank-k truncation of the smoothing spline (Wood 2003)."""
    low, span = distinct[0], np.ptp(distinct)
    centres = (
        np.quantile(distinct - low, np.linspace(0, 1, min(len(distinct), _MOST_CENTRES))) / span
    )
    energy = np.abs(np.subtract.outer(centres, centres)) ** 3 / 12
    sizes, directions = np.linalg.eigh(energy)
    directions = directions[:, np.argsort(-np.abs(sizes))[:k]]
    weights = directions @ null_space(np.vander(centres, 2).T @ directions)
    at = ThinPlate(low, span, centres, weights)
    return RawBasis(at, np.pad(weights.T @ energy @ weights, (2, 0)) / span**3)


def cubic_regression(distinct: np.ndarray, k: int) -> RawBasis:
    knots = np.quantile(distinct, np.linspace(0, 1, k))
    return RawBasis(NaturalSplines(knots), core.natural_spline(knots).penalty(2))


def p_spline(distinct: np.ndarray, k: int) -> RawBasis:
    """Evenly spaced cubic B-splines with a penalty on second differences (Eilers and Marx 1996)."""
    margin = 0.001 * np.ptp(distinct)
    spacing = (np.ptp(distinct) + 2 * margin) / (k - 3)
    knots = distinct[0] - margin + spacing * np.arange(-3, k + 1)
    differences = np.diff(np.eye(k), 2, axis=0)
    return RawBasis(BSplines(knots, np.eye(k + 6)[:, 3:-3]), differences.T @ differences)


def cyclic(distinct: np.ndarray, k: int, period: float | None) -> RawBasis:
    """Without a period, the last time is the first again."""
    start = distinct[0]
    if period is None:
        period, knots = np.ptp(distinct), np.quantile(distinct, np.linspace(0, 1, k))
    else:
        knots = np.linspace(start, start + period, k)
    basis = core.bspline(knots)
    jumps = [
        np.diff(basis.evaluate(knots[[0, -1]], order), axis=0)[0] * period**order
        for order in range(3)
    ]
    mixture = null_space(np.array(jumps))
    return RawBasis(BSplines(knots, mixture, period), basis.combined(mixture).penalty(2), 1)


def factor(distinct: np.ndarray) -> RawBasis:
    return RawBasis(Indicators(distinct), np.zeros((len(distinct), len(distinct))), len(distinct))
