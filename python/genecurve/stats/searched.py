"""P-values for a bend whose place was searched for, beside the core's `log_bend_tail`.

`count` is the number of observations that the noise is in effect estimated from, and `left` its
degrees of freedom.
"""

from functools import lru_cache

import numpy as np
from scipy.special import betainc, betaln

from .._native import core


@lru_cache(maxsize=256)
def longest_paths(alpha: float, count: float, left: float) -> tuple[np.ndarray, float]:
    """The greatest length at which a bend has p < alpha, at gains this far apart."""
    gains, step = np.linspace(0, 2 * count / (left - 1) * np.log(100 / alpha), 1000, retstep=True)
    ends = np.exp(core.log_bend_tail(gains, np.zeros_like(gains), count, left))
    return np.pi * (alpha - ends) * np.exp((left - 1) / 2 * gains / count), float(step)


def davies_pvalue(correlations: np.ndarray, left: np.ndarray) -> np.ndarray:
    """Davies' (2002) bound, from the correlations of the residuals with a row of hinges."""
    correlations = np.minimum(np.abs(correlations), 1)
    rest = 1 - (correlations**2).max(axis=1)
    variation = np.abs(np.diff(np.arcsin(correlations), axis=1)).sum(axis=1)
    crossings = variation * rest ** ((left - 1) / 2) * np.exp(-betaln(left / 2, 0.5))
    return np.minimum(betainc(left / 2, 0.5, rest) + crossings, 1)
