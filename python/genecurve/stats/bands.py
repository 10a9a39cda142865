"""Critical values for one point, and for a whole curve at once."""

import numpy as np
from scipy.special import stdtr, stdtrit

from .posterior import paired_forms


def path_length(covariance: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Per gene, how far the standardised curve turns from its first point to its last."""
    basis = basis[~np.isnan(basis).any(axis=1)]
    if len(basis) < 2:
        return np.zeros(len(covariance))
    sds = np.sqrt(np.maximum(paired_forms(covariance, basis, basis), 1e-300))
    neighbours = paired_forms(covariance, basis[:-1], basis[1:]) / sds[:, :-1] / sds[:, 1:]
    return np.arccos(np.clip(neighbours, -1, 1)).sum(axis=1)


def crossings(z: np.ndarray, length: np.ndarray, df: np.ndarray) -> np.ndarray:
    """What a path adds to the chance that |t| passes z somewhere (the tube formula; Sun 1993)."""
    return length / np.pi * np.exp(-df / 2 * np.log1p(np.maximum(z, 0) ** 2 / df))


def critical_values(level: float, df: np.ndarray, length: np.ndarray | None = None) -> np.ndarray:
    """Per gene, the multiple of the SE that covers one point, or a path of this length."""
    distinct, which = np.unique(df, return_inverse=True)
    low = stdtrit(distinct, (1 + level) / 2)[which]
    if length is None:
        return low
    high = low * (2 + length)
    for _ in range(25):
        middle = (low + high) / 2
        short = 2 * stdtr(df, -middle) + crossings(middle, length, df) > 1 - level
        low, high = np.where(short, middle, low), np.where(short, high, middle)
    return high
