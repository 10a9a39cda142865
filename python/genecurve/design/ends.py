"""Where a curve starts and ends, for the tests that compare those points."""

import numpy as np

from .curves import Curve

# In units of the mean leverage. Evenly spread cells give each end about 3.3.
_STRAY, _SETTLED = 6.0, 1.5
_ENOUGH_CELLS = 50
_PLACES = 400


def measured_span(curve: Curve) -> tuple[float, float]:
    """The span, but an end that rests on a few stray cells moves in to where cells are dense.

    Nothing can be shown at such an end without assuming the curve's shape there.
    """
    start, end = curve.span
    places = np.linspace(start, end, _PLACES)
    mass = np.histogram(curve.times, _PLACES, (start, end), weights=curve.weights)[0]
    rows = curve.basis(places)
    leverage = np.einsum("ij,ij->i", rows @ np.linalg.pinv(rows.T * mass @ rows, 1e-10), rows)
    typical = np.average(leverage, weights=mass)
    stray = leverage[[0, -1]] > max(_STRAY * typical, 1 / _ENOUGH_CELLS)
    settled = places[(mass > 0) & (leverage <= max(_SETTLED * typical, 1 / _ENOUGH_CELLS))]
    if len(settled) < 2:
        return start, end
    return float(settled[0]) if stray[0] else start, float(settled[-1]) if stray[1] else end
