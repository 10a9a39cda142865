"""Where a cell that is shared between curves is drawn."""

import numpy as np

from .curves import Curve


def place_cells(curves: list[Curve]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each cell on one curve, drawn by its weights the same way on every call.

    Returns the cells, the positions of their curves, and their times.
    """
    cells, weights, times = (
        np.concatenate([getattr(curve, name) for curve in curves])
        for name in ("cells", "weights", "times")
    )
    order = np.argsort(np.random.default_rng(0).exponential(size=len(cells)) / weights)
    rows = order[np.unique(cells[order], return_index=True)[1]]
    which = np.repeat(np.arange(len(curves)), [len(curve.cells) for curve in curves])
    return cells[rows], which[rows], times[rows]
