"""Marginal likelihoods of curves, as log Bayes factors against a constant.

Values are whitened, and free of their level and covariates, which leaves `df` dimensions. The noise
has Jeffreys' prior. Every curve has the same prior on its strength, so none wins by its prior size.
Arrays have a row per gene, and a gene's digits never depend on the other rows.
"""

from typing import Any

import numpy as np

from .._native import core

# A curve's expected sum of squares, in noise variances. The last few are for all but exact values.
STRENGTHS = np.concatenate([4.0 ** np.arange(1, 13), [1e9, 1e11, 1e13]])
# The share of the values' sum of squares below which a fit is exact but for rounding.
LEAST_SHARE = 1e-13
# Below odds of 3, evidence is "not worth more than a bare mention" (Kass and Raftery 1995).
LOG_CLEARLY = np.log(3)
# An eigenvalue with a smaller share of the sum than this is rounding.
_ROUNDING = 1e-15


def each_times(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """`rows @ matrix` a row at a time, because a product of matrices rounds by position."""
    return core.each_times(rows, matrix)


def unit_rows(rows: np.ndarray) -> np.ndarray:
    """Of length 1, unless they are zero."""
    lengths = np.sqrt(np.vecdot(rows, rows))[..., None]
    return rows / np.where(lengths > 0, lengths, np.inf)


def left_by(products: np.ndarray) -> np.ndarray:
    """The share of the values that a curve leaves, from their product at length 1."""
    return np.maximum(1 - products**2, LEAST_SHARE)


def unexplained(values: np.ndarray, curves: np.ndarray) -> np.ndarray:
    """The share of each row of values that a multiple of its curve leaves. Both have length 1."""
    return left_by(np.vecdot(values, curves))


def marginal(df: float) -> Any:
    """The core's evidence for fixed columns, under Zellner's g prior."""
    return core.Marginal(df, STRENGTHS, LEAST_SHARE)


class RandomCurves:
    """Gaussian processes, each given by the shares of its variance along orthonormal directions.

    `shares` is processes by directions, and `directions` has a row of coordinates for each.
    """

    def __init__(
        self, shares: np.ndarray, directions: np.ndarray, log_priors: np.ndarray, df: float
    ) -> None:
        is_real = shares > _ROUNDING
        signals = (shares * is_real)[:, :, None] * STRENGTHS
        self._df = df
        self._starts = np.append(0, is_real.sum(axis=1).cumsum()).astype(np.int32)
        self._directions = np.ascontiguousarray(directions[is_real])
        self._kept_shares = (signals / (1 + signals))[is_real]
        self._log_priors = log_priors[:, None] - np.log1p(signals).sum(axis=1) / 2

    def native(self, count: int | None = None) -> Any:
        """The core's evidence for the first `count` of them."""
        tables = self._starts, self._directions, self._kept_shares, self._log_priors[:count]
        return core.RandomCurves(marginal(self._df), *tables)


def log_count_prior(n_changes: np.ndarray | int) -> np.ndarray:
    """Against one change, two are a third as likely, three a sixth, and so on."""
    count = np.maximum(n_changes, 1)
    return -np.log(count * (count + 1.0) / 2)
