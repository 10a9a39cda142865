"""What genes teach each other about their dispersions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import digamma, zeta

from .._native import core

# Genes always differ somewhat, whatever a sample of them suggests.
_LEAST_VARIANCE = 0.25
FEWEST_GENES = 10
MOST_PRIOR_DF = 1e8


@dataclass(frozen=True)
class DispersionPrior:
    """log(theta) is normal around a line in the log mean, which is flat beyond the genes seen."""

    intercept: float = 0.0
    slope: float = 0.0
    limits: tuple[float, float] = (0.0, 0.0)
    precision: float = 0.0

    def at(self, means: np.ndarray) -> np.ndarray:
        """A row per gene: the prior's mean and precision."""
        log_means = np.clip(np.log(np.maximum(means, 1e-300)), *self.limits)
        centres = self.intercept + self.slope * log_means
        return np.column_stack([centres, np.full(len(means), self.precision)])


def fit_dispersion_prior(
    means: np.ndarray, log_theta: np.ndarray, information: np.ndarray
) -> DispersionPrior:
    """A random-effects regression on genes' own estimates (Paule and Mandel 1982)."""
    # A gene that cannot tell its theta from infinity has no estimate to offer.
    usable = information > 0.1
    if usable.sum() < FEWEST_GENES:
        return DispersionPrior()
    log_means, log_theta = np.log(means[usable]), log_theta[usable]
    predictors = np.column_stack([np.ones(len(log_means)), log_means])

    def regress(variance: float) -> tuple[np.ndarray, float]:
        roots = (1 / information[usable] + variance) ** -0.5
        line = np.linalg.lstsq(predictors * roots[:, None], log_theta * roots, rcond=None)[0]
        return line, ((roots * (log_theta - predictors @ line)) ** 2).sum() - (len(roots) - 2)

    variance = _LEAST_VARIANCE
    if regress(variance)[1] > 0:
        variance = brentq(lambda value: regress(value)[1], variance, 1e3)
    intercept, slope = regress(variance)[0]
    return DispersionPrior(intercept, slope, (log_means.min(), log_means.max()), 1 / variance)


def moderate(
    variances: np.ndarray, dfs: np.ndarray, abundance: np.ndarray, reference: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Variances shrunk toward a trend in abundance, and their new degrees of freedom (Smyth 2004).

    The prior is learnt from the `reference` genes, and is flat beyond their abundances.
    """
    reference = reference & (variances > 0) & (dfs > 0.5)
    if reference.sum() < FEWEST_GENES:
        return variances, dfs
    half = dfs[reference] / 2
    logs = np.log(variances[reference]) - log_bias(half)
    # A variance of nearly zero is a tie among counts, not news about the other genes.
    logs = np.maximum(logs, np.median(logs) - 8)
    n_knots = int(np.clip(reference.sum() // 50, 1, 4))
    knots = np.unique(np.quantile(abundance[reference], np.linspace(0.02, 0.98, n_knots)))
    basis = np.ones((len(variances), 1))
    if len(knots) > 1:
        basis = core.natural_spline(knots).evaluate(np.clip(abundance, knots[0], knots[-1]))
    trend = basis @ np.linalg.lstsq(basis[reference], logs, rcond=None)[0]
    noise = trigamma(half).mean()
    spread = ((logs - trend[reference]) ** 2).sum() / (len(logs) - len(knots)) - noise
    # A sample of genes cannot show that they are all alike, only that they are nearly so.
    prior = VariancePrior.of_logs(trend, max(spread, 0) + noise / len(logs) ** 0.5)
    return prior.posterior(variances, dfs)


@dataclass(frozen=True)
class VariancePrior:
    """A scaled inverse chi-square. Each number is shared, or has an entry per gene."""

    variance: np.ndarray | float
    df: np.ndarray | float

    @classmethod
    def of_logs(cls, mean: np.ndarray | float, spread: float) -> "VariancePrior":
        """The one whose logs have this mean and variance."""
        half = brentq(lambda value: zeta(2, value) - max(spread, 1e-8), 1e-3, 1e9)
        return cls(np.exp(mean + log_bias(half)), 2 * half)

    def posterior(self, variances: np.ndarray, dfs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        total = dfs + self.df
        return (dfs * variances + self.df * self.variance) / total, total


def plain_prior(variances: np.ndarray, dfs: np.ndarray) -> VariancePrior:
    """One prior for all genes, from the moments of their log variances (Smyth 2004)."""
    logs = np.log(np.maximum(variances, 1e-5 * np.median(variances))) - log_bias(dfs / 2)
    spread = logs.var(ddof=1) - trigamma(dfs / 2).mean()
    if spread <= 0:
        return VariancePrior(variances.mean(), MOST_PRIOR_DF)
    return VariancePrior.of_logs(logs.mean(), spread)


def log_bias(half_df: Any) -> Any:
    """The mean of the log of a chi-square over its degrees of freedom."""
    return digamma(half_df) - np.log(half_df)


def trigamma(values: np.ndarray) -> np.ndarray:
    """It is slow, and genes mostly share their degrees of freedom."""
    distinct, which = np.unique(values, return_inverse=True)
    return zeta(2, distinct)[which]
