"""The curves that were fitted to each gene, with what their search costs them as evidence.

They are on the working scale of the search for steps, where the noise is about equal.
"""

from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from scipy.special import gammaln

from ...data.gather import Arrays
from ...families import FAMILIES
from ...stats.marginal import RandomCurves, each_times, log_count_prior, marginal, unexplained
from .bends import BendModel
from .noise import Whitener
from .screen import StepScreen
from .series import Series

# How the variance of a random polynomial's terms falls from one degree to the next.
DECAYS = (0.25, 0.55, 0.85)
# A normal density's height is that of a flat one over this share of its 95% interval.
_EFFECTIVE_WIDTH = 0.64
_HIGHEST_LOG_MEAN = 300


class Candidate(NamedTuple):
    """Arrays with a row per gene."""

    curve: np.ndarray
    n_columns: np.ndarray
    log_prior: np.ndarray  # Of its number of changes, and of places that fit as well as its own.

    def by_strength(self, whitener: Whitener, whitened: np.ndarray) -> np.ndarray:
        """Genes by strengths: log Bayes factors against a constant, for rows of length 1."""
        left = whitener.unexplained(whitened, self.curve)
        return marginal(whitener.df).by_strength(left, self.n_columns) + self.log_prior[:, None]

    def evidence(self, whitener: Whitener, whitened: np.ndarray) -> np.ndarray:
        left = whitener.unexplained(whitened, self.curve)
        return marginal(whitener.df).over_strengths(left, self.n_columns) + self.log_prior


def straight_line(series: Series, screened: Arrays) -> Candidate:
    start, rise = np.nan_to_num(screened["line"]).T[..., None]
    curve = _on_working_scale(series, start + rise * series.unit_time, screened)
    return Candidate(curve, np.ones(len(curve)), np.zeros(len(curve)))


def one_step(screen: StepScreen, screened: Arrays) -> Candidate:
    count = np.minimum(screened["n_steps"], 1)
    return _steps(screen, screened["single"], count, screened["single_log_places"])


def staircase(screen: StepScreen, screened: Arrays) -> Candidate:
    return _steps(screen, screened["staircase"], screened["n_steps"], screened["log_places"])


def jump_on_line(whitener: Whitener, whitened: np.ndarray, jumps: np.ndarray) -> np.ndarray:
    """The evidence for a line plus each gene's own jump, which is given without its trend."""
    left = unexplained(whitened, whitener.line) - np.vecdot(whitened, jumps) ** 2
    return marginal(whitener.df).over_strengths(left, np.full(len(left), 2.0))


def broken_line(model: BendModel, bends: Arrays, screened: Arrays) -> Candidate:
    series, count = model.series, np.nan_to_num(bends["n_breaks"][:, 0])
    # A break is as likely in any gap between times as in any other.
    times = series.unit_time[series.firsts[:-1]]
    lower, upper = (
        np.interp(bends[end], times, np.linspace(0, 1, len(times))) for end in ("lower", "upper")
    )
    places = np.nansum(np.log(_EFFECTIVE_WIDTH * np.maximum(upper - lower, 1e-7)), axis=1)
    log_prior = log_count_prior(count) + gammaln(count + 1) + places
    curve = _on_working_scale(series, model.links(bends), screened)
    return Candidate(curve, count + 1, np.where(count > 0, log_prior, -np.inf))


def polynomial_basis(series: Series, highest: int) -> np.ndarray:
    """Orthonormal, in the ranks of the times, without the constant."""
    degree = max(min(series.n_times - 1, len(series.time) // 2, highest), 1)
    return np.linalg.qr(chebvander(2 * series.ranks / (series.n_times - 1) - 1, degree)).Q[:, 1:]


def polynomial_evidence(whitener: Whitener, basis: np.ndarray, whitened: np.ndarray) -> np.ndarray:
    """Of random polynomials, as genes by each of `DECAYS` at each strength."""
    terms = whitener(basis.T)
    sds = np.power.outer(DECAYS, np.arange(len(terms)) / 2)
    variances, axes = np.linalg.eigh(sds[:, :, None] * (terms @ terms.T) * sds[:, None])
    variances = np.maximum(variances, 1e-12 * variances[:, -1:])
    # A term's products with the gene are not orthonormal coordinates, so the directions undo that.
    directions = (sds[:, :, None] * axes / np.sqrt(variances[:, None])).mT
    shares = variances / variances.sum(axis=1, keepdims=True)
    curves = RandomCurves(shares, directions, np.zeros(len(DECAYS)), whitener.df)
    return curves.native().by_strength(each_times(whitened, terms.T))


def _steps(
    screen: StepScreen, curve: np.ndarray, count: np.ndarray, log_places: np.ndarray
) -> Candidate:
    count, places = np.nan_to_num(count[:, 0]), len(screen.places)
    log_ways = gammaln(places + 1) - gammaln(count + 1) - gammaln(places - count + 1)
    log_prior = log_count_prior(count) + np.minimum(np.nan_to_num(log_places[:, 0]) - log_ways, 0)
    n_columns = (count + 1) * screen.per_segment - 1
    return Candidate(curve, n_columns, np.where(count > 0, log_prior, -np.inf))


def _on_working_scale(series: Series, links: np.ndarray, screened: Arrays) -> np.ndarray:
    if not series.has_counts:
        return links
    means = np.exp(np.minimum(links + series.offset.mean(), _HIGHEST_LOG_MEAN))
    return FAMILIES[series.family].stabilised(means, np.nan_to_num(screened["kappa"]))
