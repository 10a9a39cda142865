"""A linear model of one number per sample, with donors as the replicates.

Samples are weighted under a working covariance: their own sampling variance, a variance between
samples, and one between donors. Standard errors do not rely on it. They are cluster-robust, with
Bell and McCaffrey's (2002) correction and degrees of freedom. For equal samples, this is close to
Student's or the paired t test.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import sparse

_N_STEPS = 12
_PRIOR_DF = (
    4  # Draws the groups' variances together, so that three against three lose little power.
)


class Estimate(NamedTuple):
    value: np.ndarray  # An entry per response, as has the next.
    se: np.ndarray
    df: float  # NaN if the samples cannot give this estimate, or its error.
    weights: np.ndarray  # Of each sample in the value.


class ClusteredModel:
    def __init__(
        self,
        x: np.ndarray,
        donors: np.ndarray,
        groups: np.ndarray,
        y: np.ndarray,
        sampling_variances: np.ndarray,
    ) -> None:
        """`y` and its `sampling_variances` set the weights, which then serve any response.

        Where one of the `groups` is noisier, the degrees of freedom fall as Welch's do.
        """
        donors = np.unique(donors, return_inverse=True)[1]
        self._members = sparse.csr_array((np.ones(len(y)), (donors, np.arange(len(y)))))
        left, sizes, right = np.linalg.svd(x, full_matrices=False)
        seen = sizes > 1e-8 * sizes[0]
        basis, self._directions = left[:, seen], right[seen]
        self._to_basis = right[seen] / sizes[seen, None]
        of_samples, of_donors = _random_variances(basis, self._members, y, sampling_variances)

        blocks, own_variances = _by_size(donors), sampling_variances + of_samples
        covariances = (own_variances[own, None] * _identity(own) + of_donors for own in blocks)
        self._whitener = _block_diagonal(blocks, map(_inverse_root, covariances))
        white = self._whitener @ basis
        self._solver, self._fitted = np.linalg.pinv(white), np.linalg.qr(white).Q
        # Each donor's block of the matrix that makes residuals.
        makers = [_identity(own) - self._fitted[own] @ self._fitted[own].mT for own in blocks]
        roots = [_inverse_root(own, 1e-8) for own in makers]
        self._inflation = _block_diagonal(blocks, roots)
        kept = (root @ maker @ root for root, maker in zip(roots, makers, strict=True))
        self._unseen = sparse.eye_array(len(y)) - _block_diagonal(blocks, kept)
        self._variances = self._group_variances(self._residuals(y), groups)

    def _residuals(self, responses: np.ndarray) -> np.ndarray:
        """Whitened."""
        white = self._whitener @ responses
        return white - self._fitted @ (self._fitted.T @ white)

    def _group_variances(self, residuals: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """Each sample's, relative to the working covariance. Only degrees of freedom use them."""
        squares = np.bincount(groups, residuals**2)
        dfs = np.bincount(groups, 1 - (self._fitted**2).sum(axis=1))
        if squares.sum() <= 0 or dfs.sum() < 0.5:
            return np.ones(len(groups))
        return ((squares * dfs.sum() / squares.sum() + _PRIOR_DF) / (dfs + _PRIOR_DF))[groups]

    def estimate(self, contrast: np.ndarray, responses: np.ndarray) -> Estimate:
        """`responses` is samples by any number of them."""
        influence = (self._to_basis @ contrast) @ self._solver
        weights, residuals = influence @ self._whitener, self._residuals(responses)
        values, n_left = weights @ responses, len(influence) - self._fitted.shape[1]
        missing = np.full(len(values), np.nan)
        if not np.allclose(self._directions.T @ (self._directions @ contrast), contrast):
            return Estimate(missing, missing, np.nan, weights)
        if np.abs(self._unseen @ influence).max() < 1e-4 * np.abs(influence).max():
            inflated = self._inflation @ influence
            se = np.linalg.norm(self._members @ (inflated[:, None] * residuals), axis=0)
            return Estimate(values, se, self._df(inflated), weights)
        if n_left < 0.5:
            return Estimate(values, missing, np.nan, weights)
        # A condition's only donor leaves no residual, so it is taken to vary as the others do.
        se = np.linalg.norm(residuals, axis=0) * np.linalg.norm(influence) / np.sqrt(n_left)
        return Estimate(values, se, min(n_left, self._members.shape[0] - 1), weights)

    def _df(self, inflated: np.ndarray) -> float:
        """From the covariance of the donors' parts of the error, which is never formed: it is
        diag(own) + sides @ middle @ sides.T.
        """
        fitted, scaled = self._fitted, self._fitted * self._variances[:, None]
        own = self._members @ (inflated**2 * self._variances)
        sides = self._members @ (inflated[:, None] * np.hstack([fitted, scaled]))
        identity = np.eye(fitted.shape[1])
        middle = np.block([[fitted.T @ scaled, -identity], [-identity, 0 * identity]])
        diagonal, product = np.vecdot(sides @ middle, sides), middle @ (sides.T @ sides)
        squares = own @ (own + 2 * diagonal) + (product * product.T).sum()
        return float((own + diagonal).sum() ** 2 / squares)


def _random_variances(
    x: np.ndarray, members: sparse.csr_array, y: np.ndarray, sampling: np.ndarray
) -> tuple[float, float]:
    """Between samples and between donors, from the posterior means of their SDs.

    With few donors the best-fitting SD is often zero, and a large sample would get all the weight.
    `members` is donors by samples.
    """
    y = y - x @ (x.T @ y)
    sds = (np.arange(_N_STEPS) + 0.5) / _N_STEPS * 2 * np.sqrt(y @ y / max(len(y) - x.shape[1], 1))
    is_paired = members.shape[0] < len(y)
    grid = np.array([(own, shared) for own in sds for shared in (sds if is_paired else [0])])
    both, scores = np.column_stack([x, y]), []
    for own, shared in grid**2:
        precisions = 1 / (sampling + own)
        sums, spreads = (
            members @ (both * precisions[:, None]),
            1 + shared * (members @ precisions),
        )
        gram = both.T * precisions @ both - shared * (sums.T / spreads) @ sums
        residual = gram[-1, -1] - gram[-1, :-1] @ np.linalg.solve(gram[:-1, :-1], gram[-1, :-1])
        log_determinant = np.log(spreads).sum() - np.log(precisions).sum()
        scores.append(residual + log_determinant + np.linalg.slogdet(gram[:-1, :-1])[1])
    own, shared = np.average(grid, axis=0, weights=np.exp((min(scores) - np.array(scores)) / 2))
    return own**2, shared**2


def _by_size(donors: np.ndarray) -> list[np.ndarray]:
    """For each number of samples: the donors that have so many, by their samples."""
    order, sizes = np.argsort(donors, kind="stable"), np.bincount(donors)[donors]
    return [order[sizes[order] == size].reshape(-1, size) for size in np.unique(sizes)]


def _identity(samples: np.ndarray) -> np.ndarray:
    return np.eye(samples.shape[1])


def _block_diagonal(blocks: list[np.ndarray], matrices: Iterable[np.ndarray]) -> sparse.csr_array:
    """Samples by samples, from a stack of matrices for each of `_by_size`."""
    rows = np.concatenate([np.repeat(own, own.shape[1]) for own in blocks])
    columns = np.concatenate([np.tile(own, own.shape[1]).ravel() for own in blocks])
    return sparse.csr_array((np.concatenate([own.ravel() for own in matrices]), (rows, columns)))


def _inverse_root(matrices: np.ndarray, least: float = 0) -> np.ndarray:
    """Directions with a variance of at most `least` get zero."""
    variances, directions = np.linalg.eigh(matrices)
    sds = np.sqrt(np.where(variances > least, variances, np.inf))
    return directions / sds[:, None] @ directions.mT
