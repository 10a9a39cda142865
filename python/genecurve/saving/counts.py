"""The counts that a saved fit leaves out, and finding them again in the user's data."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd

from ..data.blocks import Scheduler
from ..data.counts import recovered
from ..data.dataset import Dataset, as_dataset, is_anndata
from ..data.gene_offsets import rescaled
from ..data.matrix import Matrix, NoCountsError
from ..data.missing import with_gaps_marked
from ..data.read.anndata_files import allowing_repeats
from .named import Array, Named


@dataclass(frozen=True)
class MissingMatrix:
    """Stands in for a Matrix, and knows it again by its totals."""

    cell_totals: np.ndarray
    gene_totals: np.ndarray

    @classmethod
    def of(cls, matrix: "Matrix | MissingMatrix") -> "MissingMatrix":
        totals = matrix.survey if isinstance(matrix, Matrix) else matrix
        return cls(totals.cell_totals, totals.gene_totals)

    @property
    def n_cells(self) -> int:
        return len(self.cell_totals)

    @property
    def n_genes(self) -> int:
        return len(self.gene_totals)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        raise NoCountsError(
            "This needs the counts, which a saved fit does not hold. Pass them as data=, here or "
            "to gc.load, with any offsets or weights per gene as layers."
        )

    def matches(self, matrix: Matrix) -> bool:
        if (matrix.n_cells, matrix.n_genes) != (self.n_cells, self.n_genes):
            return False
        survey = matrix.survey
        pairs = (survey.cell_totals, self.cell_totals), (survey.gene_totals, self.gene_totals)
        # Values may have been through a text file or single precision since.
        rounding = 0 if survey.whole else 1e-5 * max(survey.largest, -survey.smallest)
        return all(
            np.allclose(new, old, rtol=1e-6 * bool(rounding), atol=rounding * np.sqrt(summed))
            for (new, old), summed in zip(pairs, (self.n_genes, self.n_cells), strict=True)
        )


def write_totals(matrix: Matrix | MissingMatrix) -> Named:
    totals = MissingMatrix.of(matrix)
    return {
        "of_observations": Array(totals.cell_totals, "observation"),
        "of_genes": Array(totals.gene_totals, "gene in the data"),
    }


def read_totals(data: Named) -> Any:
    """What takes the place of the Matrix."""
    return MissingMatrix(data["of_observations"], data["of_genes"])


class Source:
    """The data that the user gives a loaded fit. It may be reordered, or hold more."""

    def __init__(self, data: Any) -> None:
        self._data, self._aligned = data, None

    def dataset(self, saved: Dataset, family: str) -> Dataset:
        self._aligned = _aligned(self._data, saved)
        wanted = MissingMatrix.of(saved.matrix)
        for found in self._with_traced(saved):
            found = found if saved.missing is None else with_gaps_marked(found)
            relative = saved.relative_offsets
            if relative is not None and relative.shape == found.matrix.shape:
                found = rescaled(found, relative, family)
            if wanted.matches(found.matrix):
                found.matrix.watch()
                obs = found.observations.obs.set_axis(saved.observations.obs.index)
                observations = replace(found.observations, obs=obs)
                return replace(
                    found,
                    genes=saved.genes,
                    observations=observations,
                    symbols=saved.symbols,
                    clock=saved.clock,
                )
        raise ValueError(
            f"data is not what was fitted: {wanted.n_cells} observations by {wanted.n_genes} "
            "genes, with the same ids and values, in X, a layer or .raw."
        )

    def layer(self, fitted: Any) -> Any:
        """Offsets or weights per gene. If they are absent, only what uses them fails."""
        saved = MissingMatrix.of(fitted)
        matrices = (found.matrix for found in self._candidates())
        return next(filter(saved.matches, matrices), saved)

    def _with_traced(self, saved: Dataset) -> Iterator[Dataset]:
        """The matrices as they are, and then the counts that can be recovered from them."""
        raw = []
        if getattr(self._data, "raw", None) is not None:
            with allowing_repeats():
                whole = type(self._data)(self._data.raw.X, self._data.obs, self._data.raw.var)
            raw = [as_dataset(_aligned(whole, saved), None, None, Scheduler.create(None))]
        yield from chain(self._candidates(), raw)
        for own in chain(islice(self._candidates(), 1), raw):
            if found := recovered(own, "", []):
                yield found

    def _candidates(self) -> Iterator[Dataset]:
        data: Any = self._aligned
        layers = [] if data is None else [None]
        if is_anndata(data):
            layers = [None] * (data.X is not None) + [name for name in data.layers if name]
        return (as_dataset(data, None, layer, Scheduler.create(None)) for layer in layers)


def _aligned(data: Any, saved: Dataset) -> Any:
    observations = saved.observations.obs.index
    if is_anndata(data):
        rows = _find(observations, data.obs.index)
        columns = _find(saved.genes, data.var.index)
        in_order = isinstance(rows, slice) and isinstance(columns, slice)
        return data if in_order else data[rows, columns]
    if isinstance(data, pd.DataFrame):
        return data.iloc[_find(observations, data.index), _find(saved.genes, data.columns)]
    return data


def _find(wanted: pd.Index, given: pd.Index) -> Any:
    """Positions by id. Where ids cannot tell, the order is kept and the totals decide."""
    wanted, given = wanted.astype(str), given.astype(str)
    if given.equals(wanted) or given.has_duplicates or not wanted.isin(given).all():
        return slice(None)
    return given.get_indexer(wanted)
