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
        edge = _TABULATED + 0.5
        self._constants = self._table[:, -1] - np.log(edge) - _small_exp1(self._rates * edge)

    def __call__(self, counts: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """The sum over k = 1..count of (1 - (1 - share)^k) / k."""
        logs = np.empty(counts.shape, np.float32)
        cells, is_large = np.broadcast_to(cells, counts.shape), counts > _TABULATED
        logs[is_large] = self._of_large(counts[is_large], cells[is_large])
        logs[~is_large] = self._of_small(counts[~is_large], cells[~is_large])
        return logs

    def _of_small(self, counts: np.ndarray, cells: np.ndarray) -> np.ndarray:
        whole, table = counts.astype(np.intp), self._table.ravel()
        places = whole + (_TABULATED + 1) * cells.astype(np.intp, copy=False)
        logs = table[places]
        if (is_between := counts != whole).any():
            rises = table[places[is_between] + 1] - logs[is_between]
            logs[is_between] += (counts - whole)[is_between] * rises
        return logs

    def _of_large(self, counts: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """Beyond the table, the sum is its integral to within 2e-4."""
        ends = counts + 0.5
        return self._constants[cells] + np.log(ends) + _small_exp1(self._rates[cells] * ends)


def mean_log(means: np.ndarray) -> np.ndarray:
    """Ein, the entire exponential integral."""
    means = np.maximum(means, 1e-9)
    return _small_exp1(means) + np.log(means) + np.euler_gamma


def _small_exp1(values: np.ndarray) -> np.ndarray:
    result, is_near = np.zeros(values.shape), values < _REACH
    result[is_near] = exp1(values[is_near])
    return result
