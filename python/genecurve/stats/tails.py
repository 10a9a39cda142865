"""The null distribution of every test statistic."""

import numpy as np
from scipy.special import log_ndtr

from .._native import core


def log_tail(stat: np.ndarray, weights: np.ndarray, residual_df: np.ndarray) -> np.ndarray:
    """log P(sum of weights * chi-square(1) > stat * chi-square(df) / df), a row per gene.

    With equal weights this is the F distribution.
    """
    # NumPy reduces far faster across rows than along short ones.
    weights = np.ascontiguousarray(weights.T)
    top, size = weights.max(axis=0, initial=0), len(weights)
    result = np.where(np.isnan(stat + top + residual_df), np.nan, 0.0)
    live = (result == 0) & (top > 1e-10) & (stat > 1e-12 * top)
    weights = np.maximum(weights.compress(live, axis=1), 0) / top[live]
    stat, df = np.minimum(stat[live] / top[live], 1e14), np.minimum(residual_df[live], 1e8)
    equal = weights.min(axis=0, initial=1) > 1 - 1e-9
    log_p = np.empty(len(stat))
    log_p[equal] = log_f_tail(stat[equal], size, df[equal])
    log_p[~equal] = _saddlepoint(stat[~equal], weights.compress(~equal, axis=1), df[~equal])
    result[live] = log_p
    return result


def log_f_tail(stat: np.ndarray, size: int, residual_df: np.ndarray) -> np.ndarray:
    """log_tail for `size` weights of 1, without the array of them."""
    stats, dfs = (np.ascontiguousarray(each, float)[None] for each in (stat, residual_df))
    return core.log_f_tail(stats, size, dfs)[0]


def log_f_tails(stat: np.ndarray, sizes: np.ndarray, residual_df: np.ndarray) -> np.ndarray:
    """The same with a whole size for each gene. One with none has NaN."""
    result = np.full(len(stat), np.nan)
    for size in np.unique(sizes[sizes > 0]):
        own = sizes == size
        result[own] = log_f_tail(stat[own], int(size), residual_df[own])
    return result


def log_threshold_tail(root: np.ndarray, allowance: np.ndarray, df: np.ndarray) -> np.ndarray:
    """log P(|t + allowance| > root): the truth is on the threshold (McCarthy and Smyth 2009)."""
    near, far = (log_f_tail((root + sign * allowance) ** 2, 1, df) - np.log(2) for sign in (-1, 1))
    near = np.where(root > allowance, near, np.log1p(-np.exp(near)))
    return np.minimum(np.logaddexp(near, far), 0)


def _saddlepoint(stat: np.ndarray, weights: np.ndarray, df: np.ndarray) -> np.ndarray:
    """Kuonen (1999). It keeps a small relative error far into the tail, where matching moments is
    liberal. `weights` has a column per gene, whose largest must be 1.
    """
    # Solve for gap = 1 - 2s. The equation is concave and nearly linear in it, and the start, from
    # the top weight alone, is on the side from which Newton's method cannot overshoot.
    gap = (1 / stat + 1 / df) / (1 + 1 / df)
    for _ in range(50):
        terms = weights / (1 - weights + gap * weights)
        total, squares = terms.sum(axis=0), np.einsum("ij,ij->j", terms, terms)
        step = (1 / stat + (1 - gap) / df - 1 / total) / (squares / total**2 + 1 / df)
        gap += step
        if (np.abs(step) <= 1e-12 * gap).all():
            break

    s = (1 - gap) / 2
    factors = 1 - weights + gap * weights
    terms = weights / factors
    total = terms.sum(axis=0)
    exponent = np.log(factors).sum(axis=0) + df * np.log1p(2 * s * stat / df)
    variance = 2 * (terms**2).sum(axis=0) + 2 * total**2 / df
    root = np.sign(s) * np.sqrt(np.maximum(exponent, 0))
    central = np.abs(root) < 1e-3
    skewness = 8 * ((terms**2 * terms).sum(axis=0) - total**2 * total / df**2) / variance**1.5
    safe = np.where(central, 1, root)
    correction = np.log(np.where(central, 1, s * np.sqrt(variance) / safe)) / safe
    return log_ndtr(-root - np.where(central, skewness / 6, correction))
