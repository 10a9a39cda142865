"""Every gene's curve coefficients and their covariance."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Posterior:
    mean: np.ndarray  # Genes by coefficients.
    packed: np.ndarray  # The lower triangle of each gene's covariance, row by row.

    def __getitem__(self, genes: slice | np.ndarray) -> "Posterior":
        return Posterior(self.mean[genes], self.packed[genes])

    def covariance(self, columns: slice | np.ndarray) -> np.ndarray:
        """Genes by columns by columns."""
        chosen = np.arange(self.mean.shape[1])[columns]
        row, column = np.maximum.outer(chosen, chosen), np.minimum.outer(chosen, chosen)
        return self.packed.take(row * (row + 1) // 2 + column, axis=1)


def paired_forms(covariance: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Genes by points: the covariance of each row of `left` with the same row of `right`."""
    if left.shape[1] > 24:
        return np.einsum("gpi,pi->gp", left @ covariance, right)
    # For few coefficients, one product over all genes is faster than one for each.
    products = (left[:, :, None] * right[:, None, :]).reshape(len(left), left.shape[1] ** 2)
    return covariance.reshape(len(covariance), products.shape[1]) @ products.T
