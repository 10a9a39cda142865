"""The smooth rival of every step and bend: a Gaussian process, averaged over its scales."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...data.blocks import slices
from ...families import FAMILIES
from ...stats.marginal import (
    LEAST_SHARE,
    STRENGTHS,
    each_times,
    log_evidence_by_strength,
    log_sum_exp,
    over_strengths,
    shares_of,
    unit_rows,
)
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
    covariance: np.ndarray | None  # Of the smooth curve at the knots, given how it fits.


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
        totals = variances.sum(axis=1)
        self._kernels = (kernels / totals[:, None, None]).reshape(len(kernels), -1)
        variances = (variances / totals[:, None])[:, -_MOST_DIRECTIONS:].clip(min=0)
        self._directions = np.hstack(list(directions[:, :, -_MOST_DIRECTIONS:]))
        signals = variances[:, :, None] * STRENGTHS
        self._kept_shares = signals / (1 + signals)
        self._log_priors = log_priors[:, None] - np.log(len(STRENGTHS))
        self._log_priors = self._log_priors - np.log1p(signals).sum(axis=1) / 2

        self._line = unit_rows(knots.unit @ from_knots)
        positions = (np.arange(_HINGES) + 0.5) / _HINGES * (size - 1)
        places = np.interp(positions, np.arange(size), knots.unit)
        late, early = (
            np.maximum(side * (knots.unit - places[:, None]), 0) @ from_knots for side in (1, -1)
        )
        self._hinges = unit_rows(late - np.outer(late @ self._line, self._line)).T
        self._plateaus = unit_rows(np.vstack([late, early])).T

    def weigh(self, whitened: np.ndarray, with_covariance: bool) -> Evidence:
        """The rows have length 1."""
        coordinates = self._coordinates(whitened)
        size = max(ENTRIES_AT_ONCE // self._log_priors.size, 1)
        parts = [
            self._weigh(coordinates[rows], with_covariance) for rows in slices(len(whitened), size)
        ]
        *logs, covariances = zip(*parts, strict=True)
        smooth, one_bend, plateau = map(np.concatenate, logs)
        return Evidence(
            smooth, one_bend, plateau, np.concatenate(covariances) if with_covariance else None
        )

    def with_jump(self, whitened: np.ndarray, jumps: np.ndarray) -> np.ndarray:
        """The evidence for a curve in plain time plus each gene's own jump. Both have length 1."""
        df, plain = self.whitener.df, slice(len(_SCALES))
        y, x = (self._by_kernel(self._coordinates(own), len(_SCALES)) for own in (whitened, jumps))
        # Products in the metric of the noise plus each smooth curve.
        yy, xx = (
            np.maximum(1 - each_times(own**2, self._kept_shares[plain]), LEAST_SHARE)
            for own in (y, x)
        )
        xy = np.vecdot(whitened, jumps)[:, None, None] - each_times(x * y, self._kept_shares[plain])
        strength = np.maximum(
            df * (xy / xx) ** 2 / np.maximum(yy - xy**2 / xx, LEAST_SHARE), STRENGTHS[0]
        )
        left = np.maximum(yy - xy**2 / (xx + 1 / strength), LEAST_SHARE)
        logs = self._log_priors[plain] - (np.log1p(strength * xx) + df * np.log(left)) / 2
        return log_sum_exp(logs.reshape(len(logs), -1)) + _LOG_CHOSEN_STRENGTH

    def _coordinates(self, whitened: np.ndarray) -> np.ndarray:
        return each_times(self._knots.sums(self.whitener.back(whitened)), self._from_sums)

    def _by_kernel(self, coordinates: np.ndarray, count: int) -> np.ndarray:
        """Genes by the first kernels by their directions."""
        size = self._kept_shares.shape[1]
        products = each_times(coordinates, self._directions[:, : count * size])
        return products.reshape(len(coordinates), count, size)

    def _weigh(self, coordinates: np.ndarray, with_covariance: bool) -> Evidence:
        df, n_genes = self.whitener.df, len(coordinates)
        after_line = np.maximum(1 - np.vecdot(coordinates, self._line) ** 2, LEAST_SHARE)
        after_hinges = after_line[:, None] - each_times(coordinates, self._hinges) ** 2
        free = _over_places(after_hinges, 2, df)
        plateau = _over_places(1 - each_times(coordinates, self._plateaus) ** 2, 1, df)

        explained = each_times(
            self._by_kernel(coordinates, len(self._kernels)) ** 2, self._kept_shares
        )
        left = np.maximum(1 - explained, LEAST_SHARE)
        logs = (self._log_priors - df / 2 * np.log(left)).reshape(n_genes, -1)
        covariance = None
        if with_covariance:
            shares = shares_of(logs).reshape(left.shape) + 1e-300
            totals = shares.sum(axis=2)
            # Plain means would be ruled by the unlikely rough and strong curves.
            weights = totals**2 / (totals**2).sum(axis=1, keepdims=True)
            strengths = weights * np.exp(np.vecdot(shares, np.log(STRENGTHS)) / totals)
            size = len(self._knots.times)
            covariance = each_times(strengths, self._kernels).reshape(n_genes, size, size)
        return Evidence(log_sum_exp(logs), free, plateau, covariance)


def _over_places(left: np.ndarray, n_columns: int, df: float) -> np.ndarray:
    """The mean evidence of fits that leave these shares, which are genes by places."""
    left = np.maximum(left, LEAST_SHARE)
    least = left.min(axis=1)
    places = ((least[:, None] / left) ** (df / 2)).mean(axis=1)
    return over_strengths(log_evidence_by_strength(least, n_columns, df)) + np.log(places)


def smooth_curves(
    series: Series,
    knots: Knots,
    values: np.ndarray,
    covariance: np.ndarray,
    kappa: np.ndarray,
    inflation: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each gene's link at the knots, and its SE. `values` is genes by observations.

    `covariance` is the prior's, in units of the noise of one observation.
    """
    family, identity = FAMILIES[series.family], np.eye(len(knots.times))
    dispersion = family.dispersion(kappa)[:, None]
    depths = np.exp(series.offset) if family.has_counts else np.ones(len(series.time))
    sizes, exposures, squares = (
        knots.shares @ (series.weights * depths**power) for power in range(3)
    )
    rates = knots.sums(values * series.weights) / exposures

    def solve(response: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Kriging, with a flat prior on the level."""
        typical = sizes.sum() / (1 / noise).sum(axis=1)
        noise = noise * inflation[:, None]
        inverse = np.linalg.inv(typical[:, None, None] * covariance + noise[:, None] * identity)
        totals = inverse.sum(axis=2)
        inverse -= totals[:, :, None] * (totals / totals.sum(axis=1, keepdims=True))[:, None]
        link = response - noise * np.vecdot(inverse, (response - response[:, :1])[:, None])
        variances = noise - noise**2 * np.diagonal(inverse, axis1=1, axis2=2)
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
