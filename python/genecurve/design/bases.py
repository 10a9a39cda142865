"""The bases that s() offers. Each gives its functions and their penalty in natural units."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import null_space

from .._native import core
from .cubics import Cubics
from .smooths import periodic_spline

# A thin plate spline has a function per distinct value until there are this many.
_MOST_CENTRES = 500
_WAVE_PIECES = 120  # Cubics then follow a sine to within 1e-8.


@dataclass(frozen=True)
class RawBasis:
    functions: Cubics
    penalty: np.ndarray
    n_free: int = 2  # The dimension of the penalty's null space.
    only_at_knots: bool = False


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
    functions = thin_plate_cubics(low, span, centres, weights)
    return RawBasis(functions, np.pad(weights.T @ energy @ weights, (2, 0)) / span**3)


def thin_plate_cubics(low: float, span: float, centres: np.ndarray, weights: np.ndarray) -> Cubics:
    """With p = (x - low) / span, the functions are p, 1 and |p - centres|^3 / 12 @ weights.

    They are expanded about each piece's middle, which is exact however close two centres are.
    """
    knots = np.unique(low + span * centres)
    places = (knots - low) / span
    half = np.diff(places)[:, None] / 2
    middle = places[:-1, None] + half
    gap = middle - centres
    powers = [gap**3, 3 * gap**2 * half, 3 * gap * half**2, half**3]
    bends = np.stack([np.sign(gap) * power / 12 @ weights for power in powers], axis=-1)
    lines = np.zeros((len(half), 2, 4))
    lines[:, 0, :2], lines[:, 1, 0] = np.hstack([middle, half]), 1
    return Cubics(knots, np.concatenate([lines, bends], axis=1))


def cubic_regression(distinct: np.ndarray, k: int) -> RawBasis:
    basis = core.natural_spline(np.quantile(distinct, np.linspace(0, 1, k)))
    return RawBasis(Cubics.of(basis), basis.penalty(2))


def weighted_spline(distinct: np.ndarray, k: int) -> RawBasis:
    """A cubic spline whose curvature is measured with each gap between knots as the unit of time.

    It is as supple in a short gap as in a long one, yet lines in time itself are still unpenalised.
    Its functions are each 1 at one knot and 0 at the others, with the slopes that bend least.
    """
    knots = distinct[np.linspace(0, len(distinct) - 1, k).round().astype(int)]
    gaps, values = np.diff(knots)[:, None], np.eye(k)
    rise, middle = np.diff(values, axis=0), (values[:-1] + values[1:]) / 2
    # Slopes are per length of a knot's own gaps, which keeps doses of any range well scaled.
    unit = np.gradient(knots)
    left, right = gaps * values[:-1] / unit, gaps * values[1:] / unit
    # A cubic's squared curvature is 12 (rise - its mean end slope)^2 + (its change of slope)^2.
    of_values = np.vstack([12**0.5 * rise, 0 * rise])
    of_slopes = np.vstack([-(12**0.5) * (left + right) / 2, right - left])
    slopes = -np.linalg.lstsq(of_slopes, of_values, rcond=None)[0]
    curvature = of_values + of_slopes @ slopes

    change, excess = (right - left) @ slopes / 8, ((left + right) @ slopes - 2 * rise) / 8
    pieces = np.stack([middle - change, rise / 2 - excess, change, excess], axis=-1)
    return RawBasis(Cubics(knots, pieces), curvature.T @ curvature)


def p_spline(distinct: np.ndarray, k: int) -> RawBasis:
    """Evenly spaced cubic B-splines with a penalty on second differences (Eilers and Marx 1996)."""
    margin = 0.001 * np.ptp(distinct)
    spacing = (np.ptp(distinct) + 2 * margin) / (k - 3)
    knots = distinct[0] - margin + spacing * np.arange(-3, k + 1)
    differences = np.diff(np.eye(k), 2, axis=0)
    basis = core.bspline(knots).combined(np.eye(k + 6)[:, 3:-3])
    return RawBasis(Cubics.of(basis), differences.T @ differences)


def cyclic(distinct: np.ndarray, k: int, period: float | None) -> RawBasis:
    """Without a period, the last time is the first again."""
    start = distinct[0]
    if period is None:
        knots = np.quantile(distinct, np.linspace(0, 1, k))
    else:
        knots = np.linspace(start, start + period, k)
    periodic = periodic_spline(knots)
    return RawBasis(Cubics.of(periodic), periodic.penalty(2), 1)


def cosinor(start: float, period: float) -> RawBasis:
    """A constant, a cosine and a sine, none of them penalised."""

    def waves(times: np.ndarray) -> np.ndarray:
        angles = 2 * np.pi * (times - start) / period
        return np.column_stack([np.ones(len(times)), np.cos(angles), np.sin(angles)])

    knots = np.linspace(start, start + period, _WAVE_PIECES + 1)
    return RawBasis(Cubics.through(waves, knots), np.zeros((3, 3)), 3)


def factor(distinct: np.ndarray) -> RawBasis:
    """A free value at each distinct time: each function is 1 at its own, and 0 at the others."""
    size = len(distinct)
    return RawBasis(Cubics.of(core.bspline(distinct, 1)), np.zeros((size, size)), size, True)
