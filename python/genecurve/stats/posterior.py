"""Every gene's curve coefficients and their covariance."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Posterior:
    mean: np.ndarray  # Genes by coefficients.
    packed: np.ndarray  # The lower triangle of each gene's covariance, row by row.

    def __getitem__(self, genes: slice | np.ndarray) -> "Posterior":
        return Posterior(self.mean[genes], self.packed[genes])

    def covariance(self, columns: slice | np.ndarray) -> np.ndarray:
        """Genes by columns by columns."""
        return self.packed.take(_in_triangle(np.arange(self.mean.shape[1])[columns]), axis=1)

    def mapped(self, mapping: np.ndarray) -> np.ndarray:
        """The packed covariance of `mapping @ coefficients`."""
        rows, columns = np.tril_indices(len(mapping))
        return (mapping @ self.covariance(slice(None)) @ mapping.T)[:, rows, columns]


@dataclass(frozen=True)
class RaggedPosterior(Posterior):
    """Each gene uses one of a few sets of the coefficients, and the others are exactly zero.

    `packed` is flat: it holds each gene's triangle over its own set, from its `starts` on.
    """

    starts: np.ndarray
    set_of_gene: np.ndarray
    sets: np.ndarray  # Sets by coefficients: whether it has each.

    @classmethod
    def of(
        cls,
        mean: np.ndarray,
        triangles: Sequence[tuple[np.ndarray, np.ndarray]],
        set_of_gene: np.ndarray,
        sets: np.ndarray,
    ) -> Posterior:
        """From some genes and their packed rows at a time. Rows of another set are passed over."""
        if len(triangles) == 1:
            return Posterior(mean, triangles[0][1])
        lengths = _triangle_lengths(sets)[set_of_gene]
        packed, starts = np.empty(lengths.sum()), np.cumsum(lengths) - lengths
        for genes, rows in triangles:
            for gene, row in zip(genes, rows, strict=True):
                if len(row) == lengths[gene]:
                    packed[starts[gene] : starts[gene] + len(row)] = row
        if len(sets) == 1:
            return Posterior(mean, packed.reshape(len(mean), -1))
        return cls(mean, packed, starts, set_of_gene, sets)

    def __getitem__(self, genes: slice | np.ndarray) -> "RaggedPosterior":
        starts, set_of_gene = self.starts[genes], self.set_of_gene[genes]
        return replace(self, mean=self.mean[genes], starts=starts, set_of_gene=set_of_gene)

    def covariance(self, columns: slice | np.ndarray) -> np.ndarray:
        chosen = np.arange(self.mean.shape[1])[columns]
        result = np.zeros((len(self.mean), len(chosen), len(chosen)))
        for genes, used in column_sets(self):
            kept = np.flatnonzero(used[chosen])
            places = _in_triangle(np.cumsum(used)[chosen[kept]] - 1)
            values = self.packed.take(self.starts[genes, None, None] + places)
            if values.shape == result.shape:
                return values
            result[np.ix_(genes, kept, kept)] = values
        return result


def column_sets(posterior: Any) -> list[tuple[np.ndarray, np.ndarray]]:
    """Genes that use the same coefficients, with a mask of those. Work can skip the others."""
    n_genes, n_columns = posterior.mean.shape
    if not isinstance(posterior, RaggedPosterior) or n_genes == 0:
        return [(np.arange(n_genes), np.ones(n_columns, dtype=bool))]
    return [
        (np.flatnonzero(posterior.set_of_gene == own), posterior.sets[own])
        for own in np.unique(posterior.set_of_gene)
    ]


def in_gene_order(parts: Sequence[np.ndarray], genes: Sequence[np.ndarray]) -> np.ndarray:
    """Arrays with a row per gene of each of the `column_sets`, as one."""
    if len(parts) == 1:
        return parts[0]
    return np.concatenate(parts)[np.argsort(np.concatenate(genes))]


def _triangle_lengths(sets: np.ndarray) -> np.ndarray:
    return sets.sum(axis=1) * (sets.sum(axis=1) + 1) // 2


def _in_triangle(columns: np.ndarray) -> np.ndarray:
    """Where each pair of these columns lies in a packed lower triangle."""
    row, column = np.maximum.outer(columns, columns), np.minimum.outer(columns, columns)
    return row * (row + 1) // 2 + column


def paired_forms(covariance: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Genes by points: the covariance of each row of `left` with the same row of `right`."""
    if left.shape[1] > 24:
        return np.einsum("gpi,pi->gp", left @ covariance, right)
    # For few coefficients, one product over all genes is faster than one for each.
    products = (left[:, :, None] * right[:, None, :]).reshape(len(left), left.shape[1] ** 2)
    return covariance.reshape(len(covariance), products.shape[1]) @ products.T
