"""A curve's range, from its lowest point to its highest, with an interval."""

from typing import NamedTuple

import numpy as np

from ..data.blocks import slices
from .effects import Effect, clipped_ends
from .posterior import paired_forms
from .support import VAGUE_SE, Support

_SURE_POINTS = 13
_GENES_AT_ONCE = 1500  # Their arrays over the points, and over pairs of those, stay in cache.


class Points(NamedTuple):
    """Some points of every gene's curve."""

    mean: np.ndarray  # Genes by coefficients.
    covariance: np.ndarray
    rows: np.ndarray  # Points by coefficients.

    def se(self, combination: np.ndarray) -> np.ndarray:
        """Of one combination of the coefficients for each gene."""
        variance = np.vecdot((combination[:, None] @ self.covariance)[:, 0], combination)
        return np.sqrt(np.maximum(variance, 0))


def curve_range(
    smoothed: Points,
    unsmoothed_links: np.ndarray,
    critical: np.ndarray,
    support: Support | None = None,
    leverages: np.ndarray | None = None,
) -> Effect:
    """With a `support`, a mean of zero counts as half a read."""
    numbers = np.empty((4, len(critical)))
    for genes in slices(len(critical), _GENES_AT_ONCE):
        points = Points(smoothed.mean[genes], smoothed.covariance[genes], smoothed.rows)
        known = unsmoothed_links[genes], critical[genes], support and support[genes]
        numbers[:, genes] = _range(points, *known, leverages).as_array()
    return Effect(*numbers)


def _range(
    smoothed: Points,
    unsmoothed_links: np.ndarray,
    critical: np.ndarray,
    support: Support | None,
    leverages: np.ndarray | None,
) -> Effect:
    rows, genes = smoothed.rows, np.arange(len(critical))
    links = raised = smoothed.mean @ rows.T
    if support is not None and leverages is not None:
        links = np.minimum(links, support.ceiling)
        raised = np.maximum(links, support.floor(leverages))

    def between(top: np.ndarray, bottom: np.ndarray) -> Effect:
        """Of these two points of each gene. The lower end may be negative."""
        lowest, se = raised[genes, bottom], smoothed.se(rows[top] - rows[bottom])
        value = np.clip(links[genes, top] - lowest, 0, support.largest_change if support else None)
        # Smoothing overshoots where a curve levels off. The unsmoothed fit shows by how much, but
        # it is noisier, so it is believed only up to the interval's own half-width.
        unsmoothed = unsmoothed_links[genes, top] - unsmoothed_links[genes, bottom]
        overshoot = np.clip(value - unsmoothed, 0, critical * se)
        lower, upper = value - overshoot - critical * se, value + critical * se
        if support is None or leverages is None:
            return Effect(value, se, lower, upper)

        def bounds(at: np.ndarray) -> np.ndarray:
            place = links[genes, at, None], smoothed.se(rows[at])[:, None], critical[:, None]
            return np.array(support.bounds(*place, leverages[at, None]))[:, :, 0]

        # At least this much lies between the top's lower bound and the bottom's upper one.
        top_margin = links[genes, top] - bounds(top)[0]
        from_counts = value - top_margin - np.maximum(bounds(bottom)[1] - lowest, 0)
        lower = np.where(se > VAGUE_SE, np.maximum(lower, from_counts), lower)
        below_floor = lowest - links[genes, bottom]
        is_off = (below_floor > 0) & (se > VAGUE_SE)
        upper = np.where(is_off, np.inf, upper + below_floor)
        return Effect(value, se, np.where(is_off, from_counts, lower), upper)

    widest = between(links.argmax(axis=1), raised.argmin(axis=1))
    # The extremes are often at an end with few observations. Two surer points then show more.
    some = np.unique(np.linspace(0, len(rows) - 1, _SURE_POINTS).round().astype(int))
    tops, bottoms = (some[own] for own in np.triu_indices(len(some), min(len(some) - 1, 1)))
    best = _surest_pairs(smoothed, raised, tops, bottoms, critical)
    pair = np.array([tops[best], bottoms[best]])
    surest = between(*np.where(raised[genes, pair[0]] > raised[genes, pair[1]], pair, pair[::-1]))
    lower = np.fmax(widest.lower, surest.lower)
    effect = Effect(
        widest.value, (widest.value - lower) / critical, np.maximum(lower, 0), widest.upper
    )
    return effect if support is None else clipped_ends(effect, support.largest_change)


def _surest_pairs(
    smoothed: Points, links: np.ndarray, tops: np.ndarray, bottoms: np.ndarray, critical: np.ndarray
) -> np.ndarray:
    """For each gene, the pair of points whose difference has the highest lower bound."""
    gaps = smoothed.rows[tops] - smoothed.rows[bottoms]
    ses = np.sqrt(np.maximum(paired_forms(smoothed.covariance, gaps, gaps), 0))
    sizes = np.abs(links.take(tops, axis=1) - links.take(bottoms, axis=1))
    return (sizes - critical[:, None] * ses).argmax(axis=1)
