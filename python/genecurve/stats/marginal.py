"""Marginal likelihoods of curves, as log Bayes factors against a constant.

Values are whitened, and free of their level and covariates, which leaves `df` dimensions. The noise
has Jeffreys' prior. Every curve has the same prior on its strength, so none wins by its prior size.
Arrays have a row per gene, and a gene's digits never depend on the other rows.
"""

import numpy as np

# A curve's expected sum of squares, in noise variances. The last few are for all but exact values.
STRENGTHS = np.concatenate([4.0 ** np.arange(1, 13), [1e9, 1e11, 1e13]])
# The share of the values' sum of squares below which a fit is exact but for rounding.
LEAST_SHARE = 1e-13
# Below odds of 3, evidence is "not worth more than a bare mention" (Kass and Raftery 1995).
LOG_CLEARLY = np.log(3)


def each_times(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """`rows @ matrix` a row at a time, because a product of matrices rounds by position."""
    return (np.ascontiguousarray(rows)[..., None, :] @ matrix)[..., 0, :]


def log_sum_exp(logs: np.ndarray) -> np.ndarray:
    """Over the last axis. SciPy's takes several times as long."""
    top = logs.max(axis=-1, keepdims=True)
    top = np.where(np.isfinite(top), top, 0)
    with np.errstate(divide="ignore"):
        return top[..., 0] + np.log(np.exp(logs - top).sum(axis=-1))


def shares_of(logs: np.ndarray) -> np.ndarray:
    """Probabilities along the last axis, from their logs up to a constant."""
    return np.exp(logs - log_sum_exp(logs)[..., None])


def unit_rows(rows: np.ndarray) -> np.ndarray:
    """Of length 1, unless they are zero."""
    lengths = np.sqrt(np.vecdot(rows, rows))[..., None]
    return rows / np.where(lengths > 0, lengths, np.inf)


def unexplained(values: np.ndarray, curves: np.ndarray) -> np.ndarray:
    """The share of each row of values that a multiple of its curve leaves. Both have length 1."""
    return np.maximum(1 - np.vecdot(values, curves) ** 2, LEAST_SHARE)


def log_evidence_by_strength(
    left: np.ndarray, n_columns: np.ndarray | int, df: float
) -> np.ndarray:
    """Of columns whose fit leaves this share of the values, under Zellner's g prior."""
    columns = np.maximum(n_columns, 1)[..., None]
    g = STRENGTHS / columns
    return (df - columns) / 2 * np.log1p(g) - df / 2 * np.log1p(g * left[..., None])


def over_strengths(logs: np.ndarray) -> np.ndarray:
    return log_sum_exp(logs) - np.log(len(STRENGTHS))


def log_count_prior(n_changes: np.ndarray | int) -> np.ndarray:
    """Against one change, two are a third as likely, three a sixth, and so on."""
    count = np.maximum(n_changes, 1)
    return -np.log(count * (count + 1.0) / 2)
