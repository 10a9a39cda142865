"""Where along a curve a gene with missing values has any."""

from collections.abc import Sequence

import numpy as np


def seen_span(times: np.ndarray, is_missing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each gene's first and last time. The mask is samples by genes. With none, they cross."""
    first = np.where(is_missing, np.inf, times[:, None]).min(axis=0)
    return first, np.where(is_missing, -np.inf, times[:, None]).max(axis=0)


def with_ends_held(values: np.ndarray, curves: Sequence[Sequence[np.ndarray]]) -> np.ndarray:
    """Beyond a gene's first or last time, one sample a time takes the mean of the nearest.

    A spline would go on along its last slope, for however long. `curves` has the samples at each
    time of each curve, in order.
    """
    held = values.copy()
    for cells in curves:
        counts = np.array([(~np.isnan(values[own])).sum(axis=0) for own in cells])
        means = np.array([np.nansum(values[own], axis=0) for own in cells]) / np.maximum(counts, 1)
        first, last = (
            (counts > 0).argmax(axis=0),
            len(cells) - 1 - (counts[::-1] > 0).argmax(axis=0),
        )
        for place, own in enumerate(cells):
            genes = np.flatnonzero(counts.any(axis=0) & ((place < first) | (place > last)))
            held[own[0], genes] = means[np.clip(place, first, last)[genes], genes]
    return held
