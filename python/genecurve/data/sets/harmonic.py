"""A log of counts that keeps zeros as zeros, and whose mean does not follow the depth.

It is the expected harmonic number of a count that is thinned to a common depth. For a Poisson count
whose mean at that depth is m, its mean is Ein(m): about m when m is small, and log m when large.
"""

import numpy as np
from scipy.special import exp1

_TABULATED = 16
# The exponential integral is below 5e-7 from here on.
_REACH = 12


class ThinnedLog:
    """For `Matrix.mapped`. `shares` is the common depth over each observation's own, up to 1."""

    def __init__(self, shares: np.ndarray) -> None:
        with np.errstate(divide="ignore"):
            self._rates = -np.log1p(-shares)
        steps = np.arange(1, _TABULATED + 1)
        self._table = np.zeros((len(shares), _TABULATED + 1), np.float32)
        for step in steps:
            self._table[:, step] = self._table[:, step - 1] - np.expm1(-self._rates * step) / step
        self._edges = _small_exp1(self._rates * (_TABULATED + 0.5))

    def __call__(self, counts: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """The sum over k = 1..count of (1 - (1 - share)^k) / k."""
        capped = np.minimum(counts, _TABULATED)
        whole, table = capped.astype(np.intp), self._table.ravel()
        places = whole + (_TABULATED + 1) * cells.astype(np.intp, copy=False)
        logs = table[places]
        if (is_between := capped != whole).any():
            rises = table[places[is_between] + 1] - logs[is_between]
            logs[is_between] += (capped - whole)[is_between] * rises
        # The rest of the sum is its integral, to 2e-4.
        is_large = counts > _TABULATED
        ends, owners = counts[is_large] + 0.5, np.broadcast_to(cells, counts.shape)[is_large]
        tails = _small_exp1(self._rates[owners] * ends) - self._edges[owners]
        logs[is_large] += np.log(ends / (_TABULATED + 0.5)) + tails
        return logs


def mean_log(means: np.ndarray) -> np.ndarray:
    """Ein, the entire exponential integral."""
    means = np.maximum(means, 1e-9)
    return _small_exp1(means) + np.log(means) + np.euler_gamma


def _small_exp1(values: np.ndarray) -> np.ndarray:
    result, is_near = np.zeros(values.shape), values < _REACH
    result[is_near] = exp1(values[is_near])
    return result
