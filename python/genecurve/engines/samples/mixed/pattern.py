"""What genes share: how the dispersion follows abundance, and which groups vary more."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from ....design.levels import LevelColumns
from ....design.span import Span, standardised
from ....stats.trends import Trend
from ...pilot import evenly_spaced
from ..glm import POISSON, Counts
from ..group_problem import GroupProblem
from .model import Strata
from .residuals import Residuals

_MOST_LEVELS = 12  # A factor with more is a pairing or a batch.
# Genes above this mean, or else the most abundant fifth, show what genes' variances have in common.
_REFERENCE_MEAN, _REFERENCE_QUANTILE = 10, 0.8
FIRST_DISPERSION = 0.1
_LEAST_DISPERSION = 1e-3
_TREND_GENES, _GENES_PER_BIN, _MOST_BINS, _TREND_ROUNDS = 2000, 150, 10, 2
_TRIMMED = 0.01
_PATTERN_GENES, _PATTERN_VALUES, _PATTERN_ROUNDS = 600, 1_000_000, 12
_FEWEST_PATTERN_GENES = 50
_FEWEST_LEVEL_DF = 1.5  # Three samples of a group have 2, and two have 1.
_MOST_VARIANCE_RATIO = 20
# The p-values at which levels begin to count as unequal, and count in full. At one cut, a single
# odd gene could change every other gene's test.
_DOUBTFUL, _CLEAR = 0.15, 0.015
_SETTLED = 0.01


def are_reference(means: np.ndarray) -> np.ndarray:
    is_abundant = means >= _REFERENCE_MEAN
    if is_abundant.mean() > 1 - _REFERENCE_QUANTILE:
        return is_abundant
    return means >= np.quantile(means, _REFERENCE_QUANTILE)


def dispersion_of(problem: GroupProblem, residuals: Residuals) -> np.ndarray:
    """The variance of each gene's errors beyond counting, before its own scale multiplies it."""
    counts, means = problem.counts, problem.means
    if not problem.family.has_theta:
        return np.full(len(means), POISSON if problem.family.has_counts else 1.0)
    return (_trended_dispersion if problem.shrink else _own_dispersion)(residuals, counts, means)


def _trended_dispersion(residuals: Residuals, counts: Counts, means: np.ndarray) -> np.ndarray:
    """At which the residual mean square of genes like each is 1, on average."""
    genes = np.sort(evenly_spaced(np.argsort(means), _TREND_GENES))
    abundance, is_reference = np.log(means), are_reference(means)[genes]
    counts, means = counts.choose(genes), means[genes]
    n_bins = np.clip(len(genes) // _GENES_PER_BIN, 1, _MOST_BINS)
    bins = np.array_split(np.argsort(means, kind="stable"), n_bins)
    knots = np.array([abundance[genes[each]].mean() for each in bins])
    dispersion = np.full(len(abundance), FIRST_DISPERSION)
    for _ in range(_TREND_ROUNDS):
        own, dfs = _matching(residuals, counts, means, dispersion[genes])
        values = np.array([_trimmed_mean(own[each], dfs[each]) for each in bins])
        # Counting noise hides the dispersion of sparse genes, which is seldom below that of others.
        least = _trimmed_mean(own, dfs * is_reference)
        values = np.maximum(values, np.minimum(least, values[-1]))
        dispersion = Trend(knots, np.maximum(values, _LEAST_DISPERSION)).at(abundance)
    return dispersion


def _own_dispersion(residuals: Residuals, counts: Counts, means: np.ndarray) -> np.ndarray:
    dispersion = np.full(len(means), FIRST_DISPERSION)
    for _ in range(_TREND_ROUNDS):
        own = _matching(residuals, counts, means, dispersion)[0]
        dispersion = np.maximum(own, _LEAST_DISPERSION)
    return dispersion


def _matching(
    residuals: Residuals, counts: Counts, means: np.ndarray, start: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The dispersion that would make each gene's residual mean square 1, and its df."""
    strata = Strata(*counts.run(residuals.strata, start))
    return start + (strata.mean_squares[0] - 1) * (start + 1 / means), strata.dfs[0]


def _trimmed_mean(values: np.ndarray, dfs: np.ndarray) -> float:
    known = np.sort(values[(dfs > 0) & np.isfinite(values)])
    cut = int(np.ceil(_TRIMMED * len(known))) * (len(known) > 2)
    return known[cut : len(known) - cut].mean() if len(known) else FIRST_DISPERSION


def relative_sds(
    residuals: Residuals, counts: Counts, dispersion: np.ndarray, variables: Mapping[str, pd.Series]
) -> np.ndarray:
    """Each sample's biological SD, as a product over its levels of these variables.

    It maximises the restricted likelihood of these genes together, each with its own scale.
    """
    n_samples = len(residuals.glm.offset)
    most = min(_PATTERN_GENES, max(_PATTERN_VALUES // n_samples, _FEWEST_PATTERN_GENES))
    variances = np.ones(n_samples)
    codes = (pd.factorize(variables[name])[0] for name in sorted(variables))
    factors = [own for own in codes if own.max() < _MOST_LEVELS]
    if not factors or len(dispersion) < _FEWEST_PATTERN_GENES:
        return variances
    genes = evenly_spaced(np.arange(len(dispersion)), 2 * most)
    found = counts.choose(genes).run(residuals.for_pattern, dispersion[genes])
    values, counting, sensitivities, changes = found
    chosen = np.flatnonzero(np.isfinite(values + counting).all(axis=0))
    if len(chosen) < _FEWEST_PATTERN_GENES:
        return variances
    # The level of a test rests on the null genes. One that responds is noisier where it moves.
    steadiest = np.argsort(changes[chosen] / (values[:, chosen].var(axis=0) + 1e-300))
    chosen = chosen[steadiest[: max(len(chosen) // 2, _FEWEST_PATTERN_GENES)]]
    # Soft logs compress a noisy sample more than a quiet one.
    values = values[:, chosen] / sensitivities[:, chosen].mean(axis=1, keepdims=True)
    noise = np.median(counting[:, chosen] / dispersion[genes][chosen], axis=1)
    columns = standardised(residuals.glm.x), residuals.covariance.random
    observed, expected = _squares(*columns, values, variances + noise)
    beliefs = np.array([_belief_in_unequal_noise(own, observed, expected) for own in factors])
    logs = np.zeros((len(factors), n_samples))
    for _ in range(_PATTERN_ROUNDS):
        last = variances
        for position in np.flatnonzero(beliefs):
            levels, before = factors[position], variances
            observed, expected = _squares(*columns, values, variances + noise)
            found, due = np.bincount(levels, observed), np.bincount(levels, expected)
            is_known = due > _FEWEST_LEVEL_DF
            variances = before * np.divide(found, due, np.ones(len(due)), where=is_known)[levels]
            variances = np.maximum(variances, variances.max() / _MOST_VARIANCE_RATIO)
            variances /= variances.mean()
            logs[position] += np.log(variances / before)
        if np.abs(np.log(variances / last)).max() < _SETTLED:
            break
    variances = np.exp(beliefs @ logs)
    # Genes vary together, so a few samples can look quiet in all of them by chance.
    variances = np.maximum(variances, np.median(variances))
    return np.sqrt(variances / variances.mean())


def _belief_in_unequal_noise(
    levels: np.ndarray, observed: np.ndarray, expected: np.ndarray
) -> float:
    """From 0 to 1, by an F test on the samples. Genes vary together, and are no replicates."""
    is_known = (expected > 0.1) & (observed > 0)
    logs, codes = np.log(observed[is_known] / expected[is_known]), pd.factorize(levels[is_known])[0]
    between = codes.max(initial=0)
    if (within := len(logs) - 1 - between) < 1 or between < 1:
        return 0
    means = (np.bincount(codes, logs) / np.bincount(codes))[codes]
    ratio = means.var() / between / ((logs - means).var() / within + 1e-300)
    pvalue = np.clip(fdtrc(between, within, ratio), _CLEAR, _DOUBTFUL)
    return float(np.log(_DOUBTFUL / pvalue) / np.log(_DOUBTFUL / _CLEAR))


def _squares(
    x: np.ndarray, random: list[LevelColumns], values: np.ndarray, variances: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's mean share of the genes' squared residuals, and the share that is due."""
    roots = variances**-0.5
    span, weighted = Span(x, random, roots), values * roots[:, None]
    squares, expected = span.residuals(weighted) ** 2, 1 - span.leverages
    totals = squares.sum(axis=0)
    if not (varies := totals > 1e-20 * (weighted**2).sum(axis=0)).any():
        return expected, expected
    shares = squares[:, varies] / totals[varies]
    # One wild value would otherwise make its whole sample look noisy.
    rank = int((shares.shape[1] - 1) * (1 - _TRIMMED))
    highest = np.partition(shares, rank, axis=1)[:, [rank]]
    observed = np.minimum(shares, highest).sum(axis=1)
    return observed * expected.sum() / observed.sum(), expected
