"""The smooth rival of every step and bend: a Gaussian process, averaged over its scales."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..._native import core
from ...data.blocks import slices
from ...families import FAMILIES
from ...stats.marginal import STRENGTHS, RandomCurves, each_times, left_by, marginal, unit_rows
from .noise import ENTRIES_AT_ONCE, Whitener
from .series import Series

_MOST_KNOTS, _MOST_DIRECTIONS, _HINGES = 40, 24, 96
# Length scales, as shares of the stretched span.
_SCALES = (0.07, 0.14, 0.28, 0.56, 1.12)
# Time is stretched around an end or an inner point, and is logarithmic beyond these distances.
_END_WIDTHS, _INNER_WIDTH, _INNER_POINTS = (0.02, 0.08, 0.3), 0.06, 9
_SCORING_ROUNDS = 6
# For one column, the mean over `STRENGTHS` is about this share of the evidence at the best one.
_LOG_CHOSEN_STRENGTH = np.log(3 / len(STRENGTHS))


class Knots:
    """A smooth curve is known at a few of the times, and is straight between them."""

    def __init__(self, series: Series) -> None:
        ranks = np.unique(np.linspace(0, series.n_times - 1, _MOST_KNOTS).round().astype(int))
        self.times, self.unit = (
            own[series.firsts[ranks]] for own in (series.time, series.unit_time)
        )
        place = np.interp(series.time, self.times, np.arange(len(ranks)))
        left, rows = np.minimum(place.astype(int), len(ranks) - 2), np.arange(len(place))
        entries = np.r_[left + 1 - place, place - left], (np.r_[left, left + 1], np.r_[rows, rows])
        # Knots by observations.
        self.shares = sparse.csr_array(entries, shape=(len(ranks), len(place)))
        self.shares.eliminate_zeros()

    def sums(self, rows: np.ndarray) -> np.ndarray:
        """Of rows with an entry per observation, each shared between its two knots."""
        return np.ascontiguousarray((self.shares @ rows.T).T)

    @cached_property
    def kernels(self) -> tuple[np.ndarray, np.ndarray]:
        """Squared-exponential covariances at the knots, and the log of the prior of each.

        Responses are fast just after a stimulus and switches in their middle, so one length scale
        for the whole span would be too weak a rival.
        """
        unit, even = self.unit, np.linspace(0, 1, len(self.unit))
        ends = [np.arcsinh(own / width) for own in (unit, 1 - unit) for width in _END_WIDTHS]
        # A change that is over between two times is a step.
        width = max(_INNER_WIDTH, even[1])
        points = np.linspace(0, 1, _INNER_POINTS + 2)[1:-1]
        groups = [[unit, even], ends, [np.arcsinh((even - point) / width) for point in points]]
        kernels, priors = [], []
        for group, scales in zip(groups, (_SCALES, _SCALES[1:], _SCALES[1:4]), strict=True):
            for axis in group:
                distances = np.subtract.outer(axis, axis) / np.ptp(axis)
                kernels += [np.exp(-((distances / scale) ** 2) / 2) for scale in scales]
                priors += [1 / (len(groups) * len(group) * len(scales))] * len(scales)
        return np.array(kernels), np.log(priors)


class Evidence(NamedTuple):
    """Per gene, log Bayes factors against a constant."""

    smooth: np.ndarray
    # These two are summed over a grid of places, so that they need no search.
    one_bend: np.ndarray
    plateau: np.ndarray  # One bend, with a level on one side of it.
    kernel_weights: np.ndarray  # Their shares in the smooth curve's covariance, given how it fits.


class Rivals:
    """The curves that need no search, under one kind of noise. The genes share their algebra."""

    def __init__(self, knots: Knots, whitener: Whitener) -> None:
        self._knots, self.whitener = knots, whitener
        size, n = knots.shares.shape
        gram = np.vstack(
            [
                knots.sums(whitener.back(whitener(knots.shares[rows].toarray())))
                for rows in slices(size, max(ENTRIES_AT_ONCE // n, 1))
            ]
        )
        sizes, axes = np.linalg.eigh(gram)
        kept = sizes > 1e-10 * sizes[-1]
        # In these coordinates, lengths and angles are those of the whitened curves.
        self._from_sums = axes[:, kept] / np.sqrt(sizes[kept])
        from_knots = axes[:, kept] * np.sqrt(sizes[kept])

        kernels, log_priors = knots.kernels
        variances, directions = np.linalg.eigh(from_knots.T @ kernels @ from_knots)
        totals = variances.sum(axis=1, keepdims=True)
        # Lower triangles, a row each, scaled to a strength of 1.
        rows, columns = np.tril_indices(size)
        self._kernels = np.ascontiguousarray(kernels[:, rows, columns] / totals)
        self._curves = RandomCurves(
            variances[:, -_MOST_DIRECTIONS:] / totals,
            directions.mT[:, -_MOST_DIRECTIONS:],
            log_priors - np.log(len(STRENGTHS)),
            whitener.df,
        )

        self._line = unit_rows(knots.unit @ from_knots)
        positions = (np.arange(_HINGES) + 0.5) / _HINGES * (size - 1)
        places = np.interp(positions, np.arange(size), knots.unit)
        late, early = (
            np.maximum(side * (knots.unit - places[:, None]), 0) @ from_knots for side in (1, -1)
        )
        self._hinges = unit_rows(late - np.outer(late @ self._line, self._line)).T
        self._plateaus = unit_rows(np.vstack([late, early])).T

    def coordinates(self, whitened: np.ndarray) -> np.ndarray:
        """Of the part of each row that curves through the knots can fit."""
        return each_times(self._knots.sums(self.whitener.back(whitened)), self._from_sums)

    def weigh(self, coordinates: np.ndarray) -> Evidence:
        """Of rows of length 1."""
        over_places = marginal(self.whitener.df).over_places
        after_line = left_by(np.vecdot(coordinates, self._line))
        one_bend = over_places(coordinates, self._hinges, after_line, 2)
        plateau = over_places(coordinates, self._plateaus, np.ones(len(coordinates)), 1)
        smooth, kernel_weights = self._curves.native().weigh(coordinates)
        return Evidence(smooth, one_bend, plateau, kernel_weights)

    def with_jump(
        self, coordinates: np.ndarray, jumps: np.ndarray, products: np.ndarray
    ) -> np.ndarray:
        """The evidence for a curve in plain time plus each gene's own jump.

        `jumps` are coordinates too, and `products` those of the whole rows, both at length 1.
        """
        plain = self._curves.native(len(_SCALES))
        return plain.with_jump(coordinates, jumps, products) + _LOG_CHOSEN_STRENGTH

    def smooth_curves(
        self,
        values: np.ndarray,
        kernel_weights: np.ndarray,
        kappa: np.ndarray,
        inflation: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each gene's link at the knots, and its SE. `values` is genes by observations."""
        series, knots = self.whitener.series, self._knots
        family = FAMILIES[series.family]
        dispersion = family.dispersion(kappa)[:, None]
        depths = np.exp(series.offset) if family.has_counts else np.ones(len(series.time))
        sizes, exposures, squares = (
            knots.shares @ (series.weights * depths**power) for power in range(3)
        )
        rates = knots.sums(values * series.weights) / exposures

        def solve(response: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            # The kernels are in units of the noise of one observation.
            typical = sizes.sum() / (1 / noise).sum(axis=1, keepdims=True)
            link, variances = core.krige(
                typical * kernel_weights, self._kernels, response, noise * inflation[:, None]
            )
            return link, np.sqrt(np.maximum(variances, 0))

        if not family.has_counts:
            return solve(rates, np.maximum(dispersion, 1e-150) / sizes)
        link = np.log(rates + 0.5 / exposures)
        for _ in range(_SCORING_ROUNDS):
            # A mean far below one read has no weight, and would fall without end.
            link = np.maximum(link, np.log(0.01 / exposures))
            mean = np.exp(link)
            noise = 1 / (mean * exposures) + dispersion * squares / exposures**2
            fitted, se = solve(link + rates / mean - 1, noise)
            link = link + np.clip(fitted - link, -2, 2)
        return link, se
