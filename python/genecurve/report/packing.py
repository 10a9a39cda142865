"""Every gene's plot, as one byte per drawn value."""

from typing import Any

import numpy as np

from ..data.blocks import slices
from ..data.matrix import ChangedCountsError, NoCountsError
from .picture import BAND_ROOM, BUDGET, Picture, value_name

MISSING = 255
_VALUES_PER_BLOCK = 2**20
# Samples are drawn one by one for as long as the budget allows, within these limits.
_MOST_SINGLE_DOTS = 120, 1000
_BINS = 12
_FEWEST_IN_A_BIN = 10


def draw(picture: Picture, counts: bool) -> tuple[dict[str, Any], np.ndarray, np.ndarray]:
    """What the genes' plots share, each one's limits, and its values as shares of those.

    A gene's values are its means, its lower bounds, its upper bounds, and then its dots.
    """
    dots, observed = _observed(picture, counts)
    n_genes, size = len(picture.fit.genes), sum(len(track.times) for track in picture.tracks)
    limits = np.empty((n_genes, 2))
    shares = np.empty((n_genes, 3 * size + observed.shape[1]), np.uint8)
    for block in slices(n_genes, _VALUES_PER_BLOCK // max(shares.shape[1], 1)):
        mask = np.zeros(n_genes, dtype=bool)
        mask[block] = True
        bands = picture.bands(mask)
        limits[block] = _limits(bands, observed[block], counts)
        low, high = limits[block].T[:, :, None]
        values = np.hstack([*bands, observed[block]])
        scaled = np.rint(((values.clip(low, high) - low) / (high - low)) * (MISSING - 1))
        shares[block] = np.nan_to_num(scaled, nan=MISSING)
    shared = {
        "axis": picture.axis,
        "value": value_name(counts, picture.fit.row_noun),
        "counts": counts,
        "grouped": picture.grouped,
        "stepped": picture.stepped,
        "rules": picture.rules,
        "caption": f"{picture.caption} {dots.pop('caption')}",
        "tracks": [
            {"name": own.name, "times": own.times.tolist(), "colour": own.colour, "dash": own.dash}
            for own in picture.tracks
        ],
        "dots": dots,
    }
    return shared, limits, shares


def _limits(bands: np.ndarray, dots: np.ndarray, counts: bool) -> np.ndarray:
    """Each gene's lowest and highest value, with some room for its bands."""

    def extremes(*values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        joined = np.hstack(values)
        joined = np.where(np.isfinite(joined), joined, np.nan)
        return np.fmin.reduce(joined, 1, initial=np.nan), np.fmax.reduce(joined, 1, initial=np.nan)

    low, high = np.nan_to_num(extremes(bands[0], dots))
    low = 0 * low if counts else low
    reach = np.where(high > low, high - low, np.maximum(np.abs(high), 1)) * BAND_ROOM
    lowest, highest = extremes(*bands[1:])
    low = np.fmin(low, lowest).clip(min=low - reach)
    high = np.fmax(high, highest).clip(max=high + reach)
    high = np.where(high > low, high, low + reach)
    return np.column_stack([low.clip(0) if counts else low, high])


def _observed(picture: Picture, counts: bool) -> tuple[dict[str, Any], np.ndarray]:
    """One pass over the data gives every gene's dots: single observations, or means of bins."""
    fit = picture.fit

    def nothing(reason: str = "") -> tuple[dict[str, Any], np.ndarray]:
        return {"tracks": [], "times": [], "caption": reason}, np.empty((len(fit.genes), 0))

    if (dots := picture.dots) is None:
        return nothing()
    used = dots.track >= 0
    bins = np.full(len(used), -1)
    fewest, most = _MOST_SINGLE_DOTS
    room = fewest if dots.noun == "cells" else int(np.clip(BUDGET // len(fit.genes), fewest, most))
    if used.sum() <= room:
        bins[used] = np.arange(used.sum())
    else:
        each = _BINS if dots.noun == "cells" else max(room // (2 * len(picture.tracks)), _BINS)
        bins[used] = _bins(dots.track[used], dots.time[used], each)
    sizes, matrix = np.bincount(bins[used]), fit.dataset.matrix
    try:
        sums = matrix.sum_cells(np.where(used, bins, len(sizes)), len(sizes) + 1)
        matrix.check_totals(sums.sum(axis=1))
    except ChangedCountsError:
        return nothing("There are no dots, because the data have changed since the fit.")
    except NoCountsError:
        return nothing()
    sums = sums[fit.positions, :-1]

    def means(values: np.ndarray) -> np.ndarray:
        return np.bincount(bins[used], values[used]) / sizes

    values = sums / sizes
    values = values / means(np.exp(dots.offset * used)) if counts else values - means(dots.offset)
    what = (
        f"single {dots.noun}"
        if sizes.max() == 1
        else f"means of about {np.median(sizes):,.0f} {dots.noun}"
    )
    return {
        "tracks": means(dots.track).round().astype(int).tolist(),
        "times": means(dots.time).tolist(),
        "names": _names(fit, used) if sizes.max() == 1 else None,
        "caption": f"Dots are {what}{', adjusted for depth alone' if counts else ''}.",
    }, values


def _names(fit: Any, used: np.ndarray) -> list[str]:
    return [str(name) for name in fit.dataset.observations.obs.index[used]]


def _bins(track: np.ndarray, time: np.ndarray, most: int) -> np.ndarray:
    """Stretches of each track. Observations at one time stay together."""
    stretch = np.zeros(len(track), dtype=int)
    for own in np.unique(track):
        times = time[track == own]
        edges = np.unique(times)[1:]
        if len(edges) >= most:
            n_bins = int(np.clip(len(times) // _FEWEST_IN_A_BIN, 1, most))
            # Halfway between even and quantile spacing, so that thin stretches show too.
            shares = np.arange(1, n_bins) / n_bins
            edges = (np.quantile(times, shares) + times.min() + shares * np.ptp(times)) / 2
        stretch[track == own] = np.searchsorted(edges, times, side="right")
    return np.unique(track * most + stretch, return_inverse=True)[1]
