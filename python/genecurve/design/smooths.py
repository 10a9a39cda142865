"""Knots, and spline bases turned so that their penalty is diagonal."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import null_space

from .._native import core
from .cubics import Cubics

MOST_KNOTS = 50
_FURTHEST_TIME = 200  # In spans of the middle 80% of distinct times.


@dataclass(frozen=True, eq=False)
class Spline(Cubics):
    """A natural cubic spline as a constant, a line, then bends of growing wiggliness.

    A periodic one has no line, and joins smoothly from its last knot to its first.

    Over the cells that it was made for, the functions are orthonormal (Demmler and Reinsch).
    """

    # Each bend's integrated squared second derivative, with the knots' range as the unit of time.
    wiggliness: np.ndarray

    @property
    def is_periodic(self) -> bool:
        return self.size - len(self.wiggliness) == 1

    @property
    def orders(self) -> np.ndarray:
        """Of each function, for `emphasis_by_order`. A cycle's first wave takes a slope's place."""
        orders = np.arange(self.size)
        return np.maximum(1.5 * ((orders + 1) // 2) - 0.5, 0) if self.is_periodic else orders


def emphasis_by_order(order: np.ndarray, broad: bool = False) -> np.ndarray:
    """How much a test counts each shape: 0 is the level, 1 the slope, 2 the first bend, and so on.

    Equal weights would spend most of a test's power on wiggles that genes rarely have. Responses
    to a condition, or over measured time, often rise and fall, and take the `broad` weights.
    """
    half, steepness = (3.3, 6) if broad else (2.25, 3.5)
    return 1 / (1 + (order / half) ** steepness)


def weighted_quantiles(values: np.ndarray, weights: np.ndarray, shares: Any) -> np.ndarray:
    order = np.argsort(values)
    cumulative = np.cumsum(weights[order])
    # The margin keeps rounding, and so the order of the cells, from choosing between neighbours.
    targets = np.asarray(shares) * cumulative[-1] * (1 - 1e-9)
    return values[order[np.searchsorted(cumulative, targets)]]


def refuse_stray_times(times: np.ndarray) -> None:
    """A code for "missing", such as 99999, would squeeze every real time into one point."""
    distinct = np.unique(times)
    low, high = np.quantile(distinct, [0.1, 0.9])
    stray = distinct[np.argmax(np.abs(distinct - (low + high) / 2))]
    if abs(stray - (low + high) / 2) > _FURTHEST_TIME * (high - low):
        raise ValueError(
            f"The time {stray:g} is far from most times, which lie from {low:g} to {high:g}. "
            "If it marks a missing time, set it to NaN."
        )


def place_knots(times: np.ndarray, weights: np.ndarray, k: int) -> np.ndarray:
    """At most k knots, halfway between even spacing and the quantiles of the distinct times.

    Quantiles alone leave a thinly sampled stretch without knots, and even spacing wastes them.
    """
    distinct, which = np.unique(times, return_inverse=True)
    if len(distinct) <= k:
        return distinct
    mass = np.minimum(np.bincount(which, weights), 1)
    by_cells = (np.cumsum(mass) - mass / 2) / mass.sum()
    # A few far-off cells should not stretch the even part.
    low, high = np.interp([0.002, 0.998], by_cells, distinct)
    blend = by_cells + np.clip((distinct - low) / (high - low), 0, 1)
    knots = np.interp(np.linspace(blend[0], blend[-1], k), blend, distinct)
    knots[[0, -1]] = distinct[[0, -1]]
    return np.unique(knots)


def even_knots(times: np.ndarray, k: int) -> np.ndarray:
    return np.linspace(times.min(), times.max(), min(k, len(np.unique(times))))


def given_knots(knots: Any, times: np.ndarray) -> np.ndarray:
    """The user's knots, with the ends of the data added if they lie outside."""
    values = np.sort(np.asarray(knots, dtype=float).ravel())
    if np.ndim(knots) == 0:
        raise ValueError("knots takes the knots' times. To set their number, use k.")
    if not 0 < len(values) <= MOST_KNOTS or not np.isfinite(values).all():
        raise ValueError(f"knots must be 1 to {MOST_KNOTS} finite times.")
    if (np.diff(values) == 0).any():
        raise ValueError(f"knots repeats the time {values[np.argmin(np.diff(values))]:g}.")
    low, high = times.min(), times.max()
    if values[0] >= high or values[-1] <= low:
        raise ValueError(f"The knots lie outside the cells' times, {low:g} to {high:g}.")
    rounding = 1e-6 * (high - low)
    ends = [low] * bool(low < values[0] - rounding) + [high] * bool(high > values[-1] + rounding)
    return np.union1d(values, ends)


def periodic_spline(knots: np.ndarray) -> Any:
    """The core's basis of the cubic splines whose first two derivatives join up too."""
    basis = core.bspline(knots)
    jumps = [
        np.diff(basis.evaluate(knots[[0, -1]], order), axis=0)[0] * np.ptp(knots) ** order
        for order in range(3)
    ]
    return basis.combined(null_space(np.array(jumps)))


def orthonormal_spline(
    knots: np.ndarray, times: np.ndarray, weights: np.ndarray, is_periodic: bool = False
) -> Spline:
    basis = periodic_spline(knots) if is_periodic else core.natural_spline(knots)
    penalty, n_free = basis.penalty(2) * np.ptp(knots) ** 3, 1 if is_periodic else 2
    mixture, wiggliness = diagonalise(basis.evaluate(times), times, weights, penalty, n_free)
    return Spline(knots, np.array(basis.combined(mixture).pieces), wiggliness)


def diagonalise(
    values: np.ndarray, times: np.ndarray, weights: np.ndarray, penalty: np.ndarray, n_free: int
) -> tuple[np.ndarray, np.ndarray]:
    """The mixture of a basis that is orthonormal over these times and has a diagonal penalty.

    Its `n_free` unpenalised functions come first, as polynomials. Also returns the others'
    penalties.
    """
    shares = weights / weights.sum()
    gram, roots = (values.T * shares) @ values, np.sqrt(shares)[:, None]
    roughness, directions = np.linalg.eigh(penalty)
    powers = np.vander((times - shares @ times) / np.ptp(times), n_free, increasing=True)
    polynomials, triangle = np.linalg.qr(powers * roots)
    free = directions[:, :n_free]
    free = free @ np.linalg.solve(
        polynomials.T @ (values @ free * roots), np.diag(np.sign(np.diag(triangle)))
    )

    bends = directions[:, n_free:] / np.sqrt(roughness[n_free:])
    bends -= free @ (free.T @ gram @ bends)
    _, sizes, turns = np.linalg.svd(_root(gram) @ bends, full_matrices=False)
    # A bend that no observation can see would be zero under any penalty.
    seen = sizes > 1e-6 * np.sqrt(np.diag(gram) @ bends**2).max(initial=0)
    bends = bends @ turns[seen].T / sizes[seen]
    bends *= np.where(values[np.argmax(times)] @ bends < 0, -1, 1)
    return np.column_stack([free, bends]), sizes[seen] ** -2


def _root(gram: np.ndarray) -> np.ndarray:
    variances, directions = np.linalg.eigh(gram)
    return (directions * np.sqrt(np.maximum(variances, 0))).T
