"""The bases that s() offers. Each gives its functions and their penalty in natural units."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import null_space

from .._native import core

# A thin plate spline has a function per distinct value until there are this many.
_MOST_CENTRES = 500


@dataclass(frozen=True)
class RawBasis:
    at: Callable[[np.ndarray], np.ndarray]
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

    def at(x: np.ndarray) -> np.ndarray:
        place = (x - low) / span
        bends = np.abs(np.subtract.outer(place, centres)) ** 3 / 12 @ weights
        return np.column_stack([np.vander(place, 2), bends])

    return RawBasis(at, np.pad(weights.T @ energy @ weights, (2, 0)) / span**3)


def cubic_regression(distinct: np.ndarray, k: int) -> RawBasis:
    basis = core.natural_spline(np.quantile(distinct, np.linspace(0, 1, k)))
    return RawBasis(basis.evaluate, basis.penalty(2))


def p_spline(distinct: np.ndarray, k: int) -> RawBasis:
    """Evenly spaced cubic B-splines with a penalty on second differences (Eilers and Marx 1996)."""
    margin = 0.001 * np.ptp(distinct)
    spacing = (np.ptp(distinct) + 2 * margin) / (k - 3)
    basis = core.bspline(distinct[0] - margin + spacing * np.arange(-3, k + 1))
    differences = np.diff(np.eye(k), 2, axis=0)
    return RawBasis(lambda x: basis.evaluate(x)[:, 3:-3], differences.T @ differences)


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
    basis = basis.combined(null_space(np.array(jumps)))
    return RawBasis(lambda x: basis.evaluate(start + (x - start) % period), basis.penalty(2), 1)


def factor(distinct: np.ndarray) -> RawBasis:
    """A free value at each distinct time, and NaN between them."""

    def at(x: np.ndarray) -> np.ndarray:
        matches = np.abs(np.subtract.outer(x, distinct)) <= 1e-9 * np.ptp(distinct)
        return np.where(matches.any(axis=1, keepdims=True), matches, np.nan)

    return RawBasis(at, np.zeros((len(distinct), len(distinct))), len(distinct))
