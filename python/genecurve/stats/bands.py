"""Critical values for one point, and for a whole curve at once."""

import numpy as np
from scipy.special import stdtr, stdtrit

from .posterior import paired_forms

KNOWN_DF = 1e12  # The degrees of freedom of a variance that is taken as known.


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


def critical_values(
    level: float, df: np.ndarray, length: np.ndarray | None = None, n_steps: int = 12
) -> np.ndarray:
    """Per gene, the multiple of the SE that covers one point, or a path of this length.

    Each of the `n_steps` gains nearly a digit for a path.
    """
    distinct, which = np.unique(df, return_inverse=True)
    z = stdtrit(distinct, (1 + level) / 2)[which]
    if length is None:
        return z
    df = np.minimum(df, KNOWN_DF)
    for step in range(n_steps):
        at_one_point = 2 * stdtr(df, -z) if step else 1 - level
        # The chance of passing z is nearly proportional to this, which can be solved for z.
        log_kernel = -df / 2 * np.log1p(z**2 / df)
        factor = at_one_point / np.exp(log_kernel) + length / np.pi
        z = np.sqrt(df * np.expm1(2 / df * np.log(factor / (1 - level))))
    return z
