"""limma's two ways to learn a `VariancePrior`."""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.optimize import brentq
from scipy.special import betaln, fdtr, fdtrc, fdtri, zeta

from ...data.quantiles import quantile, quantiles
from ..trends import Trend
from ..variance_prior import VariancePrior, log_bias, trigamma

_WINSORISED = np.array([0.05, 0.9])
_SPAN = 0.4
_LEAST_DF, _MOST_DF = 1e-2, 1e5
_INFINITE_DF = 1e8


def plain_prior(variances: np.ndarray, dfs: np.ndarray) -> VariancePrior:
    """One prior for all genes, from the moments of their log variances (Smyth 2004)."""
    logs = np.log(np.maximum(variances, 1e-5 * quantile(variances, 0.5))) - log_bias(dfs / 2)
    spread = logs.var(ddof=1) - trigamma(dfs / 2).mean()
    if spread <= 0:
        return VariancePrior(variances.mean(), _INFINITE_DF)
    return VariancePrior.of_logs(logs.mean(), spread)


def robust_prior(
    variances: np.ndarray, dfs: np.ndarray, abundance: np.ndarray, capped: bool = True
) -> VariancePrior:
    """A trend in abundance that is robust to hypervariable genes (Phipson et al. 2016). Genes with
    no degrees of freedom just receive it.

    `capped` limits its weight by what so many genes can show, which limma does not.
    """
    known = dfs > 0
    df, places = dfs.max(), abundance[known]
    own = np.maximum(variances[known], 1e-12 * quantile(variances[known], 0.5) + 1e-300)
    logs = np.log(_at_one_df(own, dfs[known], places))
    trend = Trend.lowess(places, logs, _SPAN).at(abundance)
    residuals = logs - trend[known]
    order = np.argsort(residuals)
    winsorised = np.clip(residuals, *quantiles(residuals, _WINSORISED))
    observed = winsorised.var(ddof=1)

    def excess(log_df: float) -> float:
        return np.log(_winsorised_moments(df, np.exp(log_df))[1] / max(observed, 1e-300))

    # Few genes with few degrees of freedom cannot show that they are all alike.
    most = VariancePrior.of_logs(0, zeta(2, df / 2) / len(logs) ** 0.5).df if capped else _MOST_DF
    # Outliers can only lower the plain estimate, which otherwise uses more of the data.
    least = plain_prior(np.exp(residuals), np.full(len(logs), df)).df
    prior_df = _root(excess, float(min(least, most)), float(most))
    level = winsorised.mean() - _winsorised_moments(df, prior_df)[0]
    prior_dfs = np.full(len(dfs), prior_df)
    descending = order[::-1]
    ratios = np.exp(residuals[descending] - level)
    prior_dfs[np.flatnonzero(known)[descending]] = _outlier_dfs(ratios, df, prior_df)
    return VariancePrior(np.exp(trend + level), prior_dfs)


def _at_one_df(variances: np.ndarray, dfs: np.ndarray, abundance: np.ndarray) -> np.ndarray:
    """The variances that would be as extreme with the most degrees of freedom of any gene."""
    fewer = dfs < dfs.max()
    if not fewer.any():
        return variances
    trend = Trend.lowess(abundance, np.log(variances) - log_bias(dfs / 2), _SPAN)
    typical = np.exp(trend.at(abundance))
    prior = plain_prior(variances / typical, dfs)
    scale, prior_df = typical[fewer] * prior.variance, min(float(prior.df), _MOST_DF)
    shares = np.clip(fdtr(dfs[fewer], prior_df, variances[fewer] / scale), 1e-12, 1 - 1e-15)
    result = variances.copy()
    result[fewer] = scale * fdtri(dfs.max(), prior_df, shares)
    return result


@cache
def _quadrature() -> tuple[np.ndarray, np.ndarray]:
    return np.polynomial.legendre.leggauss(32)


def _winsorised_moments(df: float, prior_df: float) -> tuple[float, float]:
    """The mean and variance of a Winsorised log F."""
    ends, (nodes, weights) = np.log(fdtri(df, prior_df, _WINSORISED)), _quadrature()
    half = (ends[1] - ends[0]) / 2
    logs = ends.mean() + half * nodes
    odds = logs + np.log(df / prior_df)
    density = df / 2 * odds - (df + prior_df) / 2 * np.logaddexp(0, odds)
    inner = half * weights * np.exp(density - betaln(df / 2, prior_df / 2))
    points = np.concatenate([logs, ends])
    masses = np.concatenate([inner, [_WINSORISED[0], 1 - _WINSORISED[1]]])
    mean = masses @ points
    return mean, masses @ (points - mean) ** 2


def _outlier_dfs(ratios: np.ndarray, df: float, prior_df: float) -> np.ndarray:
    """For decreasing ratios to the prior: less weight on it, as far as a gene is an outlier."""
    # The tail is smooth in the log ratio, and slow to compute for every gene.
    logs = np.log(ratios)
    knots = np.unique(np.append(logs[:: len(logs) // 500 + 1], logs[:500]))
    log_tails = np.log(np.maximum(fdtrc(df, prior_df, np.exp(knots)), 1e-300))
    expected = (np.arange(len(ratios)) + 0.5) / len(ratios)
    ordinary = np.minimum(np.exp(np.interp(logs, knots, log_tails)) / expected, 1)
    # The most extreme gene would be typical under this.
    least = _root(lambda log_df: fdtrc(df, np.exp(log_df), ratios[0]) - 0.5, _LEAST_DF, prior_df)
    dfs = ordinary * prior_df + (1 - ordinary) * least
    means = np.cumsum(dfs) / np.arange(1, len(dfs) + 1)
    dfs[: means.argmin() + 1] = means.min()
    return np.maximum.accumulate(dfs)


def _root(decreasing: Callable[[float], float], low: float, high: float) -> float:
    """Where a function of the log is zero, or the nearer limit."""
    if decreasing(np.log(high)) >= 0:
        return high
    if decreasing(np.log(low)) <= 0:
        return low
    return np.exp(brentq(decreasing, np.log(low), np.log(high), xtol=1e-6))
