"""What genes teach each other about their variances (Smyth 2004).

Every model of samples moderates through `VariancePrior`. Those of genes are learnt in
`peers/limma.py`.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import digamma, zeta

from ..data.quantiles import quantiles

FEWEST_GENES = 10  # With fewer, a gene would be judged by a prior made mostly of itself.
# A log variance this far from the median, a factor of 3,000, is not news about the other genes.
_FARTHEST_LOG = 8
# Sets vary together, so their prior errs with each one's own variance, and is worth little. With 4
# degrees of freedom, or with no allowance, the trial's "sets: tb, random 1 v 2" is liberal.
_SET_PRIOR_DF, _SET_ALLOWANCE = 2.0, 2.0


class Moderated(NamedTuple):
    variances: np.ndarray
    dfs: np.ndarray


@dataclass(frozen=True)
class VariancePrior:
    """A scaled inverse chi-square. Each number is shared, or has an entry per gene.

    With no degrees of freedom, it leaves every gene its own variance.
    """

    variance: np.ndarray | float = 1.0
    df: np.ndarray | float = 0.0

    @classmethod
    def of_logs(cls, mean: np.ndarray | float, spread: float) -> "VariancePrior":
        """The one whose logs have this mean and variance."""
        half = brentq(lambda value: zeta(2, value) - max(spread, 1e-8), 1e-3, 1e9)
        return cls(np.exp(mean + log_bias(half)), 2 * half)

    def moderate(self, variances: np.ndarray, dfs: np.ndarray) -> Moderated:
        total = dfs + self.df
        # The prior knows no more than all the genes together.
        capped = np.minimum(total, max(np.nansum(dfs), 1))
        return Moderated((dfs * variances + self.df * self.variance) / total, capped)


def are_ordinary(sizes: np.ndarray) -> np.ndarray:
    """Of genes' variances or means: false for a gene that failed, or that is so far above the rest
    that it would set every gene's prior.
    """
    finite = np.isfinite(sizes)
    logs = np.log(sizes[finite & (sizes > 0)])
    if len(logs) == 0:
        return finite
    # Values that were never logged come in every size, and then the limit must be farther out.
    lower, median, upper = quantiles(logs, [0.25, 0.5, 0.75])
    with np.errstate(over="ignore"):
        return sizes < np.exp(median + max(_FARTHEST_LOG, 4 * (upper - lower)))


def set_prior(variances: np.ndarray, dfs: np.ndarray, extremes: np.ndarray) -> VariancePrior:
    """For gene sets: the variance that each would have at the sets' mean correlation of genes.

    `extremes` has each set's at a correlation of 0 and of 1. Few samples miss most of what genes
    share, so the sets' mean excess over independence is raised.
    """
    independent, shared = extremes[0], np.maximum(extremes[1] - extremes[0], 0)
    known = (dfs > 0) & (independent > 0)
    excess = (variances[known] / independent[known]).mean() - 1 + _SET_ALLOWANCE / dfs[known].mean()
    at_most = (shared[known] / independent[known]).mean()
    correlation = np.clip(excess / max(at_most, 1e-12), 0, 1)
    return VariancePrior(independent + correlation * shared, _SET_PRIOR_DF)


def log_bias(half_df: Any) -> Any:
    """The mean of the log of a chi-square over its degrees of freedom."""
    return digamma(half_df) - np.log(half_df)


def trigamma(values: np.ndarray) -> np.ndarray:
    """It is slow, and genes mostly share their degrees of freedom."""
    distinct, which = np.unique(values, return_inverse=True)
    return zeta(2, distinct)[which]
