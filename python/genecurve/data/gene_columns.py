"""Some genes of a matrix of few samples, made dense a block at a time."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from .matrix import Matrix


@dataclass(frozen=True)
class GeneColumns:
    """Sliced like an array of samples by genes: `columns[..., block]`."""

    values: Any
    genes: np.ndarray

    @classmethod
    def of(cls, matrix: Matrix, genes: np.ndarray) -> "GeneColumns":
        values = matrix.values
        return cls(values.tocsc() if sparse.issparse(values) else values, genes)

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape[0], len(self.genes)

    def choose(self, chosen: np.ndarray) -> "GeneColumns":
        return GeneColumns(self.values, self.genes[chosen])

    def __getitem__(self, key: tuple[Any, Any]) -> np.ndarray:
        """Floats with contiguous rows. They may be the user's own, so they are only to be read."""
        genes = self.genes[key[1]]
        if len(genes) and (np.diff(genes) == 1).all():
            chosen = self.values[:, genes[0] : genes[-1] + 1]
        elif isinstance(self.values, np.ndarray) and self.values.flags.c_contiguous:
            chosen = self.values.take(genes, axis=1)
        else:
            chosen = self.values[:, genes]
        return np.ascontiguousarray(chosen.toarray() if sparse.issparse(chosen) else chosen, float)
