"""Each donor's own curve, from that donor's values alone."""

from collections.abc import Iterator

import numpy as np

from ..report.picture import Track

_POINTS, _BINS = 50, 200
_FEWEST_CELLS, _MOST_JOINED_TIMES = 20, 25
_NEIGHBOURS, _WINDOWS_PER_SPAN = 15, 10


def own_curves(
    track: Track, values: np.ndarray, depths: np.ndarray, donors: np.ndarray, are_cells: bool
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Each donor's code, times and means on this track. The arrays cover all observations.

    A subject's samples are joined. A donor's cells are smoothed, if it has enough on the track.
    """
    assert track.curve is not None
    cells, times = track.curve.cells, track.curve.times
    weights = track.curve.weights * depths[cells]
    is_shown = (track.times[0] <= times) & (times <= track.times[-1]) & ~np.isnan(values[cells])
    for donor in np.unique(donors[cells][is_shown & ~np.isnan(donors[cells])]):
        own = is_shown & (donors[cells] == donor)
        distinct, places = np.unique(times[own], return_inverse=True)
        sums = weights[own] * values[cells[own]]
        if len(distinct) < 2 or (are_cells and track.curve.weights[own].sum() < _FEWEST_CELLS):
            continue
        if len(distinct) <= _MOST_JOINED_TIMES and not are_cells:
            yield (
                int(donor),
                distinct,
                np.bincount(places, sums) / np.bincount(places, weights[own]),
            )
        else:
            window = np.ptp(track.times) / _WINDOWS_PER_SPAN
            yield int(donor), *_local_lines(times[own], sums, weights[own], window)


def _local_lines(
    times: np.ndarray, sums: np.ndarray, weights: np.ndarray, window: float
) -> tuple[np.ndarray, np.ndarray]:
    """Local linear regression with a Gaussian kernel, which widens where the cells are few."""
    first, last = np.quantile(times, [0.01, 0.99])
    grid = np.linspace(first, last, _POINTS)
    bins = np.searchsorted(np.linspace(first, last, _BINS), times)
    counts = np.bincount(bins)
    is_filled = counts > 0
    centres = np.bincount(bins, times)[is_filled] / counts[is_filled]
    gaps = centres - grid[:, None]
    nearest = np.argsort(np.abs(gaps), axis=1)
    enough = (counts[is_filled][nearest].cumsum(axis=1) >= min(_NEIGHBOURS, len(times))).argmax(1)
    reach = np.sort(np.abs(gaps), axis=1)[range(_POINTS), enough]
    gaps /= np.maximum(reach, window)[:, None]
    kernel = np.exp(-(gaps**2) / 2)
    mass, total = (kernel * np.bincount(bins, own)[is_filled] for own in (weights, sums))
    centre = (mass * gaps).sum(axis=1) / mass.sum(axis=1)
    gaps -= centre[:, None]
    # The ridge keeps a lone clump of cells from giving a steep line.
    slope = (total * gaps).sum(axis=1) / (mass * (gaps**2 + 0.02)).sum(axis=1)
    return grid, total.sum(axis=1) / mass.sum(axis=1) - slope * centre
