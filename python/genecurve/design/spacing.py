"""Times that are spaced unevenly, as by powers: when they are, and curves between them."""

import numpy as np

# Of the span. Doubling times pass this from 0, 1, 2, 4 on (0.17), while an even course that lacks
# one of eight times (0.07) does not.
_MOST_DRIFT = 0.1
# One missing time doubles a gap. Beside a gap a quarter of the rest, a spline overshot 2.7-fold.
_MOST_GAP_RATIO = 2.0
# More times than this, unless they are replicated, may have fallen close together by chance.
_FEW_TIMES = 20
# This keeps rounding, and so the unit, from deciding a tie.
_MARGIN = 1 + 1e-6


def is_uneven(times: np.ndarray) -> bool:
    """Whether they drift from even spacing, or were planned with gaps of very different lengths."""
    distinct = np.unique(times)
    gaps, even = np.diff(distinct), np.linspace(distinct[0], distinct[-1], len(distinct))
    drifts = np.abs(distinct - even).max() > _MARGIN * _MOST_DRIFT * np.ptp(distinct)
    are_planned = len(distinct) <= max(_FEW_TIMES, len(times) / 2)
    return bool(drifts or (are_planned and gaps.max() > _MARGIN * _MOST_GAP_RATIO * gaps.min()))


def spread_points(distinct: np.ndarray, n_points: int) -> np.ndarray:
    """Half of the points are shared out by the gaps' lengths, and half equally among the gaps."""
    place = (distinct - distinct[0]) / np.ptp(distinct) + np.linspace(0, 1, len(distinct))
    points = np.interp(np.linspace(0, 2, n_points), place, distinct)
    if n_points > 2 * len(
        distinct
    ):  # Peaks lie at sampled times, so the nearest points move there.
        points[np.round(place * (n_points - 1) / 2).astype(int)] = distinct
    return points


def shape_preserving(
    distinct: np.ndarray, values: np.ndarray, times: np.ndarray, derivative: int = 0
) -> np.ndarray:
    """Genes by times: cubics through each gene's values that stay between each two (PCHIP)."""
    from scipy.interpolate import PchipInterpolator  # It is slow to import.

    if len(values) == 0:
        return np.empty((0, len(times)))
    with np.errstate(over="ignore"):  # Slopes of nearly zero have a harmonic mean of zero.
        cubics = PchipInterpolator(distinct, np.nan_to_num(values), axis=1)
    return cubics(np.clip(times, distinct[0], distinct[-1]), derivative)
