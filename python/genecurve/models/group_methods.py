"""The three ways to fit groups. Each learns from all the genes that pass the filter."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import fdtri

from .._native import core
from ..stats import outliers
from ..stats.dispersion import (
    LOG_GRID,
    STENCIL,
    ShrunkDispersions,
    peaks,
    pooled_trend,
    shrink_to_trend,
)
from ..stats.jackknife import jackknife_ratio, jackknife_weights, leverages
from ..stats.robust_prior import robust_prior
from ..stats.shrinkage import VariancePrior, plain_prior
from ..stats.trends import Trend
from .group_engine import POISSON, Counts, Glm
from .group_estimates import GroupEstimates, Precision

# Each keeps the fold change of an all-zero group finite, as edgeR and DESeq2 do.
_PRIOR_COUNT, _LEAST_MEAN = 0.125, 0.5
_PILOT_GENES, _TREND_GENES, _TREND_VALUES = 300, 2000, 300_000
_TYPICAL_DISPERSION, _ABUNDANCE_PRIOR_COUNT = 0.05, 2
_MANY_DF = 40
_VOOM_SPAN = 0.5


@dataclass(frozen=True)
class GroupProblem:
    glm: Glm
    nulls: list[Glm]
    counts: Counts
    means: np.ndarray  # Of each gene, at the typical depth.
    family: str
    shrink: bool

    @property
    def residual_df(self) -> int:
        return len(self.glm.offset) - self.glm.rows.shape[1]


def quasi_likelihood(problem: GroupProblem) -> tuple[GroupEstimates, Precision]:
    """Lund et al. (2012): the deviance at a trended dispersion, over a moderated scale."""
    glm = problem.glm
    constant = Glm.of(np.ones((len(glm.offset), 1)), glm.offset)
    typical = np.full(len(problem.means), _TYPICAL_DISPERSION)
    level = partial(constant.finite_coefficients, prior_count=_ABUNDANCE_PRIOR_COUNT)
    abundance = problem.counts.run(level, typical)[0]
    dispersion = _trended_dispersion(problem, abundance)
    work = partial(_fit_with_nulls, glm, problem.nulls, _PRIOR_COUNT, 0)
    coefficients, plain, converged, deviance, df, ratios = problem.counts.run(
        work, dispersion, label="Fitting"
    )
    own = deviance / np.maximum(df, 1)
    prior = VariancePrior(np.ones(len(df)), 1.0 * (df == 0))
    if problem.shrink and np.count_nonzero(df) > 2:
        prior = robust_prior(own, df, abundance)
    scale, total_df = _moderated(prior, own, df)
    if problem.residual_df >= _MANY_DF:
        # The deviance understates the variance of sparse or heavy-tailed counts. Pearson's
        # statistic does not, but it takes many samples to be steady.
        pearson = problem.counts.run(glm.pearson, plain, dispersion) / np.maximum(df, 1)
        # For skewed counts it too falls short, by the variance of the fitted means.
        shortfall = np.minimum(pearson * dispersion * len(plain) / len(glm.offset), 1)
        scale = np.maximum(scale, pearson * (1 + shortfall))
    elif problem.family == "nb":
        scale = scale * _long_tail_factors(problem, plain, dispersion, own, df)
    estimates = GroupEstimates.of(
        coefficients=coefficients,
        plain=plain,
        dispersion=dispersion,
        scale=scale,
        df=total_df,
        ratios=ratios,
        converged=converged,
        own=own,
        trend=np.asarray(prior.variance),
    )
    return estimates, Precision(glm)


def _long_tail_factors(
    problem: GroupProblem,
    coefficients: np.ndarray,
    dispersion: np.ndarray,
    own: np.ndarray,
    df: np.ndarray,
) -> np.ndarray:
    """The jackknife's scale over the deviance's `own`, where that is above 1."""
    glm, factors, weights = problem.glm, np.ones(len(df)), jackknife_weights(dispersion * own)
    if len(genes := np.flatnonzero((weights > 0) & (df > 0))):
        work = partial(_jackknife_squares, glm, leverages(glm.rows[glm.row_of_sample]))
        squares = problem.counts.choose(genes).run(
            work, coefficients[:, genes], dispersion[genes], own[genes]
        )
        factors[genes] += weights[genes] * np.maximum(squares / (own * df)[genes] - 1, 0)
    return factors


def _jackknife_squares(
    glm: Glm,
    leverage: np.ndarray,
    counts: np.ndarray,
    coefficients: np.ndarray,
    dispersion: np.ndarray,
    own: np.ndarray,
) -> np.ndarray:
    means = glm.means(coefficients) + 1e-8
    ratio = jackknife_ratio(leverage, counts, means, dispersion * np.maximum(own, 1))
    return glm.pearson(counts, coefficients, dispersion) * ratio


def _trended_dispersion(problem: GroupProblem, abundance: np.ndarray) -> np.ndarray:
    n_genes = len(abundance)
    if problem.family == "poisson":
        return np.full(n_genes, POISSON)
    if not problem.shrink:
        profile = problem.counts.run(partial(problem.glm.profile, log_grid=LOG_GRID))
        return np.exp(peaks(profile, LOG_GRID))
    order, span = np.argsort(abundance), min(0.25 + 0.75 * (50 / n_genes) ** 0.5, 1)

    def trend(most: int, grid: np.ndarray) -> Trend:
        size = min(most, n_genes)
        genes = np.sort(order[((np.arange(size) + 0.5) * n_genes / size).astype(int)])
        profile = problem.counts.choose(genes).run(partial(problem.glm.profile, log_grid=grid))
        return pooled_trend(profile, grid, abundance[genes], span)

    # A pilot finds the part of the grid that matters.
    rough, grid = trend(_PILOT_GENES, LOG_GRID), LOG_GRID
    low, high = np.searchsorted(grid, [rough.values.min(), rough.values.max()])
    grid = grid[
        np.clip(low - STENCIL // 2, 0, len(grid) - STENCIL) : max(high + STENCIL // 2, STENCIL)
    ]
    most = max(_TREND_GENES, _TREND_VALUES // len(problem.glm.offset))
    return np.exp((trend(most, grid) if n_genes > _PILOT_GENES else rough).at(abundance))


def _fit_with_nulls(
    glm: Glm,
    nulls: list[Glm],
    prior_count: float,
    floor: float,
    counts: np.ndarray,
    dispersion: np.ndarray,
) -> tuple[np.ndarray, ...]:
    plain, converged, deviance, df = glm.fit_counts(counts, dispersion)
    ratios = np.empty((len(nulls), len(dispersion)))
    for position, null in enumerate(nulls):
        _, null_converged, null_deviance, _ = null.fit_counts(counts, dispersion)
        ratios[position] = np.maximum(null_deviance - deviance, 0)
        converged = converged * null_converged
    coefficients = glm.finite_coefficients(counts, dispersion, prior_count, floor)
    return coefficients, plain, converged, deviance, df, ratios


def _moderated(
    prior: VariancePrior, own: np.ndarray, df: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    scale, total = prior.posterior(own, df)
    # The prior knows no more than all the genes together.
    return scale, np.minimum(total, max(df.sum(), 1))


def wald(problem: GroupProblem, handle_outliers: bool) -> tuple[GroupEstimates, Precision]:
    """Love, Huber and Anders (2014): each gene's dispersion, shrunk toward a trend."""
    glm, run = problem.glm, problem.counts.run
    evidence, weigh = (), partial(_dispersion_evidence, glm)
    if problem.family == "nb":
        evidence = run(weigh, label="Dispersions")
    dispersions = _wald_dispersions(problem, evidence)
    fit = partial(_fit_with_nulls, glm, problem.nulls, 0, _LEAST_MEAN)
    fitted, final = run(fit, dispersions.final, label="Fitting"), dispersions.final
    tally, replicates = np.zeros((2, len(final))), np.bincount(glm.row_of_sample)[glm.row_of_sample]
    if handle_outliers and replicates.max() >= outliers.FEWEST_TO_FLAG:
        found = run(partial(_outlying, glm), fitted[0], final)
        replaced = found & (replicates >= outliers.FEWEST_TO_REPLACE)[:, None]
        tally = np.array([(found & ~replaced).sum(axis=0), replaced.sum(axis=0)], dtype=float)
        if len(genes := np.flatnonzero(tally[1])):
            again, masks = problem.counts.choose(genes).run, replaced[:, genes]
            if evidence:
                _overwrite(evidence, genes, again(partial(_on_replaced, weigh, glm), masks))
                final[genes] = _wald_dispersions(problem, evidence).final[genes]
            _overwrite(fitted, genes, again(partial(_on_replaced, fit, glm), masks, final[genes]))
    coefficients, plain, converged, _, _, ratios = fitted
    estimates = GroupEstimates.of(
        coefficients=coefficients,
        plain=plain,
        dispersion=final,
        ratios=ratios,
        converged=converged,
        outliers=tally,
        own=dispersions.own,
        trend=dispersions.trend,
    )
    return estimates, Precision(glm, _LEAST_MEAN)


def _overwrite(arrays: Sequence[np.ndarray], genes: np.ndarray, new: Sequence[np.ndarray]) -> None:
    for whole, part in zip(arrays, new, strict=True):
        whole[..., genes] = part


def _wald_dispersions(problem: GroupProblem, evidence: Sequence[np.ndarray]) -> ShrunkDispersions:
    if problem.family == "poisson":
        return ShrunkDispersions(*np.full((3, len(problem.means)), POISSON))
    profile, moments = evidence
    if problem.shrink:
        return shrink_to_trend(profile, moments, problem.means, problem.residual_df)
    return ShrunkDispersions(*np.tile(np.exp(peaks(profile, LOG_GRID)), (3, 1)))


def _dispersion_evidence(glm: Glm, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The profile, and the estimate by moments at whose fit the means are held."""
    normalised = counts * np.exp(glm.offset.mean() - glm.offset)[:, None]
    beta, _ = glm.fit_weighted(normalised, np.ones_like(counts))
    means = np.maximum((glm.rows @ beta)[glm.row_of_sample], 1)
    excess = (((normalised - means) ** 2 - means) / means**2).sum(axis=0)
    # No design can leave more variation than there is without one.
    mean, poisson = normalised.mean(axis=0), np.exp(glm.offset.mean() - glm.offset).mean()
    total = (normalised.var(axis=0, ddof=1) - poisson * mean) / mean**2
    moments = np.minimum(excess / (len(counts) - len(beta)), total)
    if len(glm.rows) == len(beta):
        # With a coefficient for every group, the groups' means need no iteration.
        rates = np.maximum(glm.rows @ beta, 1e-8) * np.exp(-glm.offset.mean())
        beta = np.ascontiguousarray(np.linalg.inv(glm.rows) @ np.log(rates))
    else:
        beta = glm.finite_coefficients(counts, np.clip(moments, POISSON, 10), floor=_LEAST_MEAN)
    return glm.profile(counts, LOG_GRID, beta, _LEAST_MEAN), moments


def _outlying(glm: Glm, counts: np.ndarray, beta: np.ndarray, dispersion: np.ndarray) -> np.ndarray:
    """A mask of the counts whose Cook's distance is past the 99th percentile of an F."""
    width, rows = len(beta), glm.row_of_sample
    cutoff = fdtri(width, len(counts) - width, 0.99)
    means = np.maximum(glm.means(beta), _LEAST_MEAN)
    weights = means / (1 + dispersion * means)
    leverages = weights * glm.variances(weights, glm.rows)[rows]
    leverages[np.bincount(rows)[rows] < outliers.FEWEST_TO_FLAG] = 0
    found = (
        outliers.cooks_distances(counts, means, leverages, outliers.LEAST_DISPERSION, width)
        > cutoff
    )
    # Only these few genes need the sorting that a robust dispersion takes.
    genes = np.flatnonzero(found.any(axis=0))
    counts = counts[:, genes]
    robust = outliers.robust_dispersion(
        counts * np.exp(glm.offset.mean() - glm.offset)[:, None], rows
    )
    distances = outliers.cooks_distances(
        counts, means[:, genes], leverages[:, genes], robust, width
    )
    found[:, genes] = distances > cutoff
    return found


def _on_replaced(
    work: Callable[..., Any], glm: Glm, counts: np.ndarray, outlying: np.ndarray, *rest: np.ndarray
) -> Any:
    """Outliers become the trimmed mean over all samples, which favours the null."""
    sizes = np.exp(glm.offset)[:, None]
    typical = np.floor(outliers.trimmed_mean(counts / sizes, 0.2) * sizes)
    return work(np.where(outlying, typical, counts), *rest)


def linear(problem: GroupProblem, robust: bool) -> tuple[GroupEstimates, Precision]:
    """The moderated linear model (Smyth 2004). Counts are logged, and weighted by the trend of
    their variance (Law et al. 2014).
    """
    glm, counts, df = problem.glm, problem.family != "gaussian", problem.residual_df
    plain, squares, level = problem.counts.run(partial(_unweighted, glm, counts))
    coefficients, root_sd = plain, Trend.flat(1)
    if counts and len(level) > 2:
        root_sd = Trend.lowess(level, (squares / df) ** 0.25, _VOOM_SPAN)
        root_sd = replace(root_sd, values=np.maximum(root_sd.values, 1e-2))
        work = partial(_weighted, glm, root_sd)
        coefficients, squares = problem.counts.run(work, plain, label="Fitting")
    own, dfs = squares / df, np.full(len(squares), float(df))
    prior = VariancePrior(own, 0.0)
    if problem.shrink and np.median(own) > 0:
        prior = robust_prior(own, dfs, level) if robust else plain_prior(own, dfs)
    scale, total_df = _moderated(prior, own, dfs)
    estimates = GroupEstimates.of(
        coefficients=coefficients,
        plain=plain,
        scale=scale,
        df=total_df,
        own=own,
        trend=prior.variance * np.ones(len(own)),
    )
    return estimates, Precision(glm, root_sd=root_sd)


def _response(glm: Glm, counts: bool, values: np.ndarray) -> np.ndarray:
    return core.log_rates(values, glm.offset, 0.5) if counts else values - glm.offset[:, None]


def _unweighted(glm: Glm, counts: bool, values: np.ndarray) -> tuple[np.ndarray, ...]:
    response = _response(glm, counts, values)
    level = response.mean(axis=0) + glm.offset.mean()
    return *glm.fit_weighted(response, np.ones_like(response)), level


def _weighted(
    glm: Glm, root_sd: Trend, counts: np.ndarray, plain: np.ndarray
) -> tuple[np.ndarray, ...]:
    return glm.fit_weighted(_response(glm, True, counts), glm.voom_weights(plain, root_sd))
