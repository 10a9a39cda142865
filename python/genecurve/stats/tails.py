"""The null distribution of every test statistic."""

import numpy as np
from scipy.special import chdtrc, fdtrc, log_ndtr, ndtr, stdtr


def log_tail(stat: np.ndarray, weights: np.ndarray, residual_df: np.ndarray) -> np.ndarray:
    """log P(sum of weights * chi-square(1) > stat * chi-square(df) / df), a row per gene.

    With equal weights this is the F distribution.
    """
    result = np.where(np.isnan(stat + weights.sum(axis=1) + residual_df), np.nan, 0.0)
    top = weights.max(axis=1, initial=0)
    live = (result == 0) & (top > 1e-10) & (stat > 1e-12 * top)
    weights = np.maximum(weights[live], 0) / top[live, None]
    stat, df = np.minimum(stat[live] / top[live], 1e14), np.minimum(residual_df[live], 1e8)
    size = weights.shape[1]
    equal = weights.min(axis=1, initial=1) > 1 - 1e-9
    exact = np.zeros(len(stat))
    exact[equal] = fdtrc(size, df[equal], stat[equal] / size)
    rest = exact < 1e-300
    log_p = np.log(np.maximum(exact, 1e-300))
    log_p[rest] = _saddlepoint(stat[rest], weights[rest], df[rest])
    result[live] = log_p
    return result


def log_f_tail(stat: np.ndarray, size: int, residual_df: np.ndarray) -> np.ndarray:
    """log_tail for `size` weights of 1, without the array of them."""
    df = np.minimum(residual_df, 1e14)
    if size == 1:
        root = np.sqrt(stat)
        pvalue = 2 * (ndtr(-root) if np.isinf(residual_df).all() else stdtr(df, -root))
    else:
        pvalue = chdtrc(size, stat) if np.isinf(residual_df).all() else fdtrc(size, df, stat / size)
    far = pvalue < 1e-300
    result = np.log(np.maximum(pvalue, 1e-300))
    result[far] = log_tail(stat[far], np.ones((far.sum(), size)), df[far])
    return result


def log_threshold_tail(root: np.ndarray, allowance: np.ndarray, df: np.ndarray) -> np.ndarray:
    """log P(|t + allowance| > root): the truth is on the threshold (McCarthy and Smyth 2009)."""
    near, far = (log_f_tail((root + sign * allowance) ** 2, 1, df) - np.log(2) for sign in (-1, 1))
    near = np.where(root > allowance, near, np.log1p(-np.exp(near)))
    return np.minimum(np.logaddexp(near, far), 0)


def _saddlepoint(stat: np.ndarray, weights: np.ndarray, df: np.ndarray) -> np.ndarray:
    """Kuonen (1999). It keeps a small relative error far into the tail, where matching moments is
    liberal. The largest weight must be 1.
    """
    # Solve for gap = 1 - 2s. The equation is concave and nearly linear in it, and the start, from
    # the top weight alone, is on the side from which Newton's method cannot overshoot.
    gap = (1 / stat + 1 / df) / (1 + 1 / df)
    for _ in range(50):
        terms = weights / (1 - weights + gap[:, None] * weights)
        total, squares = terms.sum(axis=1), np.einsum("ij,ij->i", terms, terms)
        step = (1 / stat + (1 - gap) / df - 1 / total) / (squares / total**2 + 1 / df)
        gap += step
        if (np.abs(step) <= 1e-12 * gap).all():
            break

    s = (1 - gap) / 2
    factors = 1 - weights + gap[:, None] * weights
    terms = weights / factors
    total = terms.sum(axis=1)
    exponent = np.log(factors).sum(axis=1) + df * np.log1p(2 * s * stat / df)
    variance = 2 * (terms**2).sum(axis=1) + 2 * total**2 / df
    root = np.sign(s) * np.sqrt(np.maximum(exponent, 0))
    central = np.abs(root) < 1e-3
    skewness = 8 * ((terms**3).sum(axis=1) - total**3 / df**2) / variance**1.5
    safe = np.where(central, 1, root)
    correction = np.log(np.where(central, 1, s * np.sqrt(variance) / safe)) / safe
    return log_ndtr(-root - np.where(central, skewness / 6, correction))
