"""How well its cells support a curve at each time, and so where it can be said to end."""

import numpy as np

from .curves import LineageCurve

# In units of the mean leverage. Evenly spread cells give each end about 3.3.
_STRAY, _SETTLED = 6.0, 1.5
_ENOUGH_CELLS = 50
_NEAR = 0.15  # Of a span.


def _leverages(curve: LineageCurve, times: np.ndarray) -> np.ndarray:
    """One over the number of cells that an unsmoothed fit rests on at each time."""
    places, mass = curve.binned()
    basis, rows = (curve.basis(own)[:, : curve.coarse_size] for own in (places, times))
    return np.vecdot(rows @ np.linalg.pinv(basis.T * mass @ basis, 1e-10), rows)


def measured_span(curve: LineageCurve) -> tuple[float, float]:
    """The span, but an end that rests on a few stray cells moves in to where cells are dense.

    Nothing can be shown at such an end without assuming the curve's shape there.
    """
    start, end = curve.span
    if curve.period:
        return start, end
    places, mass = curve.binned()
    leverage = _leverages(curve, places)
    typical = np.average(leverage, weights=mass)
    stray = leverage[[0, -1]] > max(_STRAY * typical, 1 / _ENOUGH_CELLS)
    settled = places[(mass > 0) & (leverage <= max(_SETTLED * typical, 1 / _ENOUGH_CELLS))]
    if len(settled) < 2:
        return start, end
    return float(settled[0]) if stray[0] else start, float(settled[-1]) if stray[1] else end


def like_ends(curves: list[LineageCurve]) -> dict[LineageCurve, float]:
    """Ends near one that moved in go with it, or a trend that they share would set them apart."""
    ends = {curve: measured_span(curve)[1] for curve in curves}
    moved = np.array([end for curve, end in ends.items() if end < curve.span[1]])
    return {
        curve: float(moved[moved >= end - _NEAR * (end - curve.span[0])].min(initial=end))
        for curve, end in ends.items()
    }
