"""A linear model of one number per sample, with donors as the replicates.

Samples are weighted under a working covariance: their own sampling variance, a variance between
samples, and one between donors. Standard errors do not rely on it. They are cluster-robust, with
Bell and McCaffrey's (2002) correction and degrees of freedom. For equal samples, this is close to
Student's or the paired t test.
"""

from typing import NamedTuple

import numpy as np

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
        self._members = np.eye(donors.max() + 1)[donors]
        left, sizes, right = np.linalg.svd(x, full_matrices=False)
        seen = sizes > 1e-8 * sizes[0]
        basis, self._directions = left[:, seen], right[seen]
        self._to_basis = right[seen] / sizes[seen, None]
        of_samples, of_donors = _random_variances(basis, self._members, y, sampling_variances)

        self._whitener = np.zeros((len(y), len(y)))
        blocks = [np.ix_(own, own) for own in self._members.T.astype(bool)]
        own_variances = np.diag(sampling_variances + of_samples)
        for block in blocks:
            self._whitener[block] = _inverse_root(own_variances[block] + of_donors)
        white = self._whitener @ basis
        self._solver = np.linalg.pinv(white)
        self._residual_maker = np.eye(len(y)) - white @ self._solver
        self._inflation, self._unseen = np.zeros((2, len(y), len(y)))
        for block in blocks:
            root = self._inflation[block] = _inverse_root(self._residual_maker[block], 1e-8)
            self._unseen[block] = np.eye(len(root)) - root @ self._residual_maker[block] @ root

        self._variances = self._group_variances(self._residual_maker @ self._whitener @ y, groups)

    def _group_variances(self, residuals: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """Each sample's, relative to the working covariance. Only degrees of freedom use them."""
        squares = np.bincount(groups, residuals**2)
        dfs = np.bincount(groups, np.diag(self._residual_maker))
        if squares.sum() <= 0 or dfs.sum() < 0.5:
            return np.ones(len(groups))
        return ((squares * dfs.sum() / squares.sum() + _PRIOR_DF) / (dfs + _PRIOR_DF))[groups]

    def estimate(self, contrast: np.ndarray, responses: np.ndarray) -> Estimate:
        """`responses` is samples by any number of them."""
        influence = (self._to_basis @ contrast) @ self._solver
        # Donors by samples: from the whitened responses to each donor's part of the error.
        parts = (self._members.T * (self._inflation @ influence)) @ self._residual_maker
        gram, weights = parts * self._variances @ parts.T, influence @ self._whitener
        values, n_left = weights @ responses, np.trace(self._residual_maker)
        missing = np.full(len(values), np.nan)
        if not np.allclose(self._directions.T @ (self._directions @ contrast), contrast):
            return Estimate(missing, missing, np.nan, weights)
        if np.abs(self._unseen @ influence).max() < 1e-4 * np.abs(influence).max():
            se = np.linalg.norm(parts @ self._whitener @ responses, axis=0)
            return Estimate(values, se, np.trace(gram) ** 2 / (gram**2).sum(), weights)
        if n_left < 0.5:
            return Estimate(values, missing, np.nan, weights)
        # A condition's only donor leaves no residual, so it is taken to vary as the others do.
        spreads = np.linalg.norm(self._residual_maker @ self._whitener @ responses, axis=0)
        se = spreads * np.linalg.norm(influence) / np.sqrt(n_left)
        return Estimate(values, se, min(n_left, len(parts) - 1), weights)


def _random_variances(
    x: np.ndarray, members: np.ndarray, y: np.ndarray, sampling: np.ndarray
) -> tuple[float, float]:
    """Between samples and between donors, from the posterior means of their SDs.

    With few donors the best-fitting SD is often zero, and a large sample would get all the weight.
    """
    y = y - x @ (x.T @ y)
    sds = (np.arange(_N_STEPS) + 0.5) / _N_STEPS * 2 * np.sqrt(y @ y / max(len(y) - x.shape[1], 1))
    is_paired = members.shape[1] < len(y)
    grid = np.array([(own, shared) for own in sds for shared in (sds if is_paired else [0])])
    both, scores = np.column_stack([x, y]), []
    for own, shared in grid**2:
        precisions = 1 / (sampling + own)
        sums, spreads = (
            members.T @ (both * precisions[:, None]),
            1 + shared * (precisions @ members),
        )
        gram = both.T * precisions @ both - shared * (sums.T / spreads) @ sums
        residual = gram[-1, -1] - gram[-1, :-1] @ np.linalg.solve(gram[:-1, :-1], gram[-1, :-1])
        log_determinant = np.log(spreads).sum() - np.log(precisions).sum()
        scores.append(residual + log_determinant + np.linalg.slogdet(gram[:-1, :-1])[1])
    own, shared = np.average(grid, axis=0, weights=np.exp((min(scores) - np.array(scores)) / 2))
    return own**2, shared**2


def _inverse_root(matrix: np.ndarray, least: float = 0) -> np.ndarray:
    """Directions with a variance of at most `least` get zero."""
    variances, directions = np.linalg.eigh(matrix)
    kept = variances > least
    return directions[:, kept] / np.sqrt(variances[kept]) @ directions[:, kept].T
