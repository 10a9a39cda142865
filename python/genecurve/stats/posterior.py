"""Every gene's curve coefficients and their covariance."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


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

    `packed` is flat: it holds each gene's triangle over its own set, from its `starts` on. The
    triangles leave out pairs from two islands, which are independent.
    """

    starts: np.ndarray
    set_of_gene: np.ndarray
    sets: np.ndarray  # Sets by coefficients: whether it has each.
    islands: np.ndarray  # That of each coefficient.

    @classmethod
    def of(
        cls,
        mean: np.ndarray,
        triangles: Sequence[tuple[np.ndarray, np.ndarray]],
        set_of_gene: np.ndarray,
        sets: np.ndarray,
        islands: np.ndarray,
    ) -> Posterior:
        """From some genes and their packed rows at a time. Rows of another set are passed over."""
        lengths = np.array([linked_pairs(islands[used]).sum() for used in sets])[set_of_gene]
        starts, packed = np.cumsum(lengths) - lengths, triangles[0][1].ravel()
        if len(triangles) > 1:
            packed = np.empty(lengths.sum())
            for genes, rows in triangles:
                if (is_own := lengths[genes] == rows.shape[1]).any():
                    windows = sliding_window_view(packed, rows.shape[1], writeable=True)
                    windows[starts[genes[is_own]]] = rows if is_own.all() else rows[is_own]
        if len(sets) == 1 and not islands.any():
            return Posterior(mean, packed.reshape(len(mean), -1))
        return cls(mean, packed, starts, set_of_gene, sets, islands)

    def __getitem__(self, genes: slice | np.ndarray) -> "RaggedPosterior":
        starts, set_of_gene = self.starts[genes], self.set_of_gene[genes]
        return replace(self, mean=self.mean[genes], starts=starts, set_of_gene=set_of_gene)

    def covariance(self, columns: slice | np.ndarray) -> np.ndarray:
        chosen = np.arange(self.mean.shape[1])[columns]
        result = np.zeros((len(self.mean), len(chosen) ** 2))
        for genes, used in column_sets(self):
            pairs, places = self._places(chosen, used)
            values = self.packed.take(self.starts[genes, None] + places)
            if values.shape == result.shape:
                result = values
            elif len(pairs) == result.shape[1]:
                result[genes] = values
            else:
                result[genes[:, None], pairs] = values
        return result.reshape(len(result), len(chosen), len(chosen))

    def _places(self, chosen: np.ndarray, used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of the chosen columns' pairs in turn, those that a set stores, and where."""
        on_island = (self.islands == np.arange(self.islands.max() + 1)[:, None]) & used
        # A row of the triangle holds its island's coefficients up to its own.
        lengths = on_island.cumsum(axis=1)[self.islands, np.arange(len(used))] * used
        firsts, islands = np.cumsum(lengths) - lengths, np.where(used, self.islands, np.nan)[chosen]
        pairs = np.flatnonzero(np.equal.outer(islands, islands))
        ends = chosen[np.array(np.divmod(pairs, len(chosen)))]
        return pairs, firsts[ends.max(axis=0)] + lengths[ends.min(axis=0)] - 1


def linked_pairs(islands: np.ndarray) -> np.ndarray:
    """For each entry of a packed triangle, whether its two coefficients are on one island."""
    return np.equal.outer(islands, islands)[np.tril_indices(len(islands))]


def are_independent(posterior: Any, column_groups: Sequence[np.ndarray]) -> bool:
    """Whether no coefficient of one group varies with one of another."""
    if not isinstance(posterior, RaggedPosterior):
        return len(column_groups) == 1
    islands = np.concatenate([np.unique(posterior.islands[own]) for own in column_groups])
    return len(np.unique(islands)) == len(islands)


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
