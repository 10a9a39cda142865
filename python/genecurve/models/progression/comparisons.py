"""From the samples' summaries on one lineage to differences between conditions."""

from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from ...stats.bands import critical_values
from ...stats.clustered import ClusteredModel, Estimate
from ...stats.results import benjamini_hochberg
from .summaries import N_BINS, Summaries

# Of the sampling variance. Samples that agree exactly, as when none has a fate, prove no more.
_LEAST_VARIANCE = 0.01
_N_WAVES = 4
_BANDWIDTHS = 0.03, 0.15  # As shares of the span.


@dataclass(frozen=True)
class Samples:
    """A sample is one donor's cells in one condition. Arrays have a row for each."""

    donors: list[str]
    conditions: list[str]
    terms: list[str]  # Of each covariate.
    donor: np.ndarray
    condition: np.ndarray
    covariates: np.ndarray  # Centred.

    @property
    def matrix(self) -> np.ndarray:
        return np.column_stack([np.eye(len(self.conditions))[self.condition], self.covariates])

    def contrast(self, plus: int, minus: int | None = None) -> np.ndarray:
        """A condition's mean at average covariates, or its difference from another's."""
        unit = np.eye(len(self.conditions) + len(self.terms))
        return unit[plus] - (0 if minus is None else unit[minus])

    def name(self, plus: int, minus: int) -> str:
        return f"{self.conditions[plus]}_vs_{self.conditions[minus]}"


def pairs_of(conditions: list[int]) -> list[tuple[int, int]]:
    """Each later one against each earlier one."""
    return [(second, first) for first, second in combinations(conditions, 2)]


class Response:
    """One number for each of the samples that have one."""

    def __init__(self, samples: Samples, values: np.ndarray, variances: np.ndarray) -> None:
        self.samples, self.kept = samples, np.isfinite(values) & (variances > 0)
        self._values, self._variances = values[self.kept], variances[self.kept]
        self._model = None
        if self.kept.any():
            x, donors = samples.matrix[self.kept], samples.donor[self.kept]
            self._model = ClusteredModel(
                x, donors, samples.condition[self.kept], self._values, self._variances
            )

    def estimate(self, plus: int, minus: int | None = None) -> Estimate:
        least = _LEAST_VARIANCE * self._variances[:, None]
        return self.estimate_of(self._values[:, None], least, plus, minus)

    def estimate_of(
        self, values: np.ndarray, least_variances: np.ndarray, plus: int, minus: int | None
    ) -> Estimate:
        """Of other responses of the kept samples, under this one's weights."""
        if self._model is None:
            missing = np.full(values.shape[1], np.nan)
            return Estimate(missing, missing, np.nan, np.empty(0))
        found = self._model.estimate(self.samples.contrast(plus, minus), values)
        return found._replace(se=np.maximum(found.se, np.sqrt(found.weights**2 @ least_variances)))


class Difference(NamedTuple):
    """Of the pair of conditions that differ most clearly, with allowance for that choice."""

    comparison: str | None = None
    value: float = np.nan
    se: float = np.nan
    lower: float = np.nan
    upper: float = np.nan
    df: float = np.nan
    pvalue: float = np.nan


def clearest_difference(response: Response, conditions: list[int], level: float) -> Difference:
    found = {pair: response.estimate(*pair) for pair in pairs_of(conditions)}
    found = {pair: own for pair, own in found.items() if np.isfinite(own.df)}
    if not found:
        return Difference()
    pvalues = {pair: 2 * stdtr(own.df, -abs(own.value / own.se))[0] for pair, own in found.items()}
    best = min(pvalues, key=pvalues.__getitem__)
    (value,), (se,), df, _ = found[best]
    reach = se * critical_values(1 - (1 - level) / len(found), np.array([df]))[0]
    pvalue = min(pvalues[best] * len(found), 1.0)
    return Difference(
        response.samples.name(*best), value, se, value - reach, value + reach, df, pvalue
    )


def mean_times(samples: Samples, summaries: Summaries, lineage: int) -> Response:
    """A sample needs a whole cell's weight on the lineage."""
    cells = summaries.cells[lineage]
    values = np.where(cells >= 1 - 1e-9, summaries.mean_times[lineage], np.nan)
    # Where each sample is all at one time, the spread between them must stand in.
    variance = max(summaries.time_variances[lineage], (np.ptp(summaries.spans[lineage]) / 100) ** 2)
    return Response(samples, values, variance / np.maximum(cells, 1))


def log2_odds(samples: Samples, summaries: Summaries, lineage: int) -> Response:
    """Of a fate, with a share of zero counted as half a cell of the shallowest condition.

    The log of a noisy share is too low. That is corrected, or else small samples would seem to lack
    their rarer fates.
    """
    shares, sizes = summaries.shares[lineage], summaries.decided[lineage]
    if not (known := sizes > 0).any():
        return Response(samples, shares, sizes)
    sizes, conditions = np.where(known, sizes, np.nan), np.unique(samples.condition[known])
    floor = 0.5 / min(np.nanmedian(sizes[samples.condition == own]) for own in conditions)
    taken, left = shares + floor, 1 - shares + floor
    bias = shares * (1 - shares) / (2 * sizes) * (left**-2 - taken**-2)
    pooled = np.average(shares[known], weights=sizes[known])
    variances = 1 / (sizes * (pooled + floor) * (1 - pooled + floor))
    return Response(samples, (np.log(taken / left) - bias) / np.log(2), variances / np.log(2) ** 2)


class Densities:
    """Each sample's cells along one lineage, smoothed by a Gaussian kernel to an area of 1."""

    def __init__(self, response: Response, summaries: Summaries, lineage: int) -> None:
        """`response` is the lineage's mean times, so that the curves agree with their test."""
        from scipy.ndimage import gaussian_filter1d  # It is slow to import.

        self._response, (first, last) = response, summaries.spans[lineage]
        span, cells = last - first or 1, summaries.cells[lineage, response.kept, None]
        self.times = first + (np.arange(N_BINS) + 0.5) / N_BINS * (last - first)
        # Silverman's rule, for the cells of one condition.
        n_cells = max(cells.sum() / len(response.samples.conditions), 1)
        width = 0.9 * np.sqrt(summaries.time_variances[lineage]) / span * n_cells**-0.2
        width = np.clip(width, *_BANDWIDTHS)
        histograms = summaries.histograms[lineage, response.kept] / cells * N_BINS / span
        self._values = gaussian_filter1d(histograms, width * N_BINS, axis=1, mode="reflect")
        # Where cells are few, samples can agree by chance, so their counting noise is a floor.
        pooled = (self._values * cells).sum(axis=0) / max(cells.sum(), 1)
        squared_kernel = 1 / (2 * np.sqrt(np.pi) * width * span)
        self._variances = (pooled * (squared_kernel - pooled)).clip(0) / cells
        self._variances += (_LEAST_VARIANCE / span) ** 2 / cells
        ranks = np.cumsum(pooled) - pooled / 2
        waves = np.cos(np.pi * np.outer(ranks / (pooled.sum() or 1), range(1, _N_WAVES + 1)))
        self._waves, self._cells = histograms @ waves * span / N_BINS, cells
        # That of smoothed white noise. What donors differ by is smoother.
        self.path_length = 1 / (np.sqrt(2) * width)

    def estimate(self, plus: int, minus: int | None = None) -> Estimate:
        return self._response.estimate_of(self._values, self._variances, plus, minus)

    def pvalue(self, conditions: list[int]) -> float:
        """For a difference in any of a few waves along the lineage, by Simes' (1986) rule."""
        # Of several waves in a few donors, one may agree by chance. A cell's variance is about 1/2.
        least = np.full_like(self._waves, 1 / 4) / self._cells
        pvalues: list[float] = []
        for pair in pairs_of(conditions):
            found = self._response.estimate_of(self._waves, least, *pair)
            if np.isfinite(found.df):
                pvalues.extend(2 * stdtr(found.df, -np.abs(found.value / found.se)))
        return benjamini_hochberg(np.array(pvalues)).min() if pvalues else np.nan
