"""What a reader returns, and the keys under which it tells models about the file."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

# Keys of `uns`: what was decided, the column of times, and whether fractions are estimated counts.
NOTES, TIME, COUNTS = "genecurve_read", "genecurve_time", "genecurve_counts"
# Layers: a quantifier's effective lengths, and its TPM, which is kept only until it weights them.
LENGTHS, ABUNDANCES = "effective_length", "genecurve_abundance"
# The column of `obs` that says which matrix each cell came from.
SAMPLE = "sample"


@dataclass(slots=True)  # Slots put `layers` on the class, where `is_anndata` looks.
class Annotated:
    """As much of an AnnData as models use. Loading anndata would be a fifth of a short command."""

    X: Any  # Observations by genes.
    obs: pd.DataFrame
    var: pd.DataFrame
    uns: dict[str, Any] = field(default_factory=dict)
    obsm: dict[str, Any] = field(default_factory=dict)
    layers: dict[str, Any] = field(default_factory=dict)
    raw = None

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.obs), len(self.var)

    def __getitem__(self, kept: tuple[Any, Any]) -> "Annotated":
        return self.take_observations(kept[0]).take_genes(kept[1])

    def take_observations(self, kept: np.ndarray | slice) -> "Annotated":
        obsm = {name: values[kept] for name, values in self.obsm.items()}
        layers = {name: values[kept] for name, values in self.layers.items()}
        return Annotated(self.X[kept], self.obs.iloc[kept], self.var, self.uns, obsm, layers)

    def take_genes(self, kept: np.ndarray | slice) -> "Annotated":
        layers = {name: values[:, kept] for name, values in self.layers.items()}
        return Annotated(
            self.X[:, kept], self.obs, self.var.iloc[kept], self.uns, self.obsm, layers
        )


def stack(parts: list[Annotated]) -> Annotated:
    """The observations of parts that have the same genes, with the arrays that all of them have."""

    def joined(matrices: list[Any]) -> Any:
        if any(map(sparse.issparse, matrices)):
            return sparse.vstack([sparse.csr_matrix(each) for each in matrices], "csr")
        return np.concatenate(matrices)

    def shared(tables: list[dict[str, Any]]) -> dict[str, Any]:
        names = [name for name in tables[0] if all(name in table for table in tables)]
        return {name: joined([table[name] for table in tables]) for name in names}

    return Annotated(
        joined([part.X for part in parts]),
        pd.concat([part.obs for part in parts]),
        parts[0].var,
        {key: value for part in parts for key, value in part.uns.items()},
        shared([part.obsm for part in parts]),
        shared([part.layers for part in parts]),
    )
