"""An expression matrix, read in place by the core, and the single passes over it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from .._native import core
from .blocks import Scheduler, slices

_ENTRIES_PER_PASS = 2**21


@dataclass(frozen=True)
class Survey:
    cell_totals: np.ndarray
    gene_totals: np.ndarray
    gene_detections: np.ndarray
    smallest: float
    largest: float
    whole: bool


class Matrix:
    """Observations by genes: dense in either order, CSR or CSC."""

    def __init__(self, values: Any, scheduler: Scheduler) -> None:
        self.values = values = _readable(values)
        self.n_cells, self.n_genes = values.shape
        self._scheduler = scheduler
        if sparse.issparse(values):
            self._by_cell = values.format == "csr"
            self._entries = values.nnz
            self.storage = core.compressed_storage(
                np.ascontiguousarray(values.data),
                np.ascontiguousarray(values.indices),
                values.indptr.astype(np.int64),
                self._by_cell,
            )
        else:
            self._by_cell = abs(values.strides[1]) <= abs(values.strides[0])
            self._entries = values.size
            self.storage = core.dense_storage(values)

    @cached_property
    def survey(self) -> Survey:
        cell_totals, gene_totals = np.zeros(self.n_cells), np.zeros(self.n_genes)
        detections = np.zeros(self.n_genes, dtype=np.int64)
        smallest, largest, whole = 0.0, 0.0, True
        for cells, genes, part in self._sweep(core.survey):
            with np.errstate(invalid="ignore"):
                cell_totals[cells] += part.cell_totals
                gene_totals[genes] += part.gene_totals
            detections[genes] += part.gene_detections
            smallest, largest = min(smallest, part.smallest), max(largest, part.largest)
            whole &= part.whole
        return Survey(cell_totals, gene_totals, detections, smallest, largest, whole)

    def sum_cells(self, group_of_cell: np.ndarray, n_groups: int) -> np.ndarray:
        """Genes by groups. Cells in group -1 are left out."""
        sums = np.zeros((self.n_genes, n_groups))
        for _, genes, part in self._sweep(core.sum_cells, group_of_cell.astype(np.int32), n_groups):
            sums[genes] += part
        return sums

    def sum_genes(self, weight_of_gene: np.ndarray) -> np.ndarray:
        sums = np.zeros(self.n_cells)
        for cells, _, part in self._sweep(core.sum_genes, weight_of_gene.astype(float)):
            sums[cells] += part
        return sums

    def columns(self, genes: Any) -> np.ndarray:
        """A dense copy of a few genes, with a row per cell."""
        chosen = self.values[:, genes]
        return np.asarray(chosen.toarray() if sparse.issparse(chosen) else chosen, dtype=float)

    def _sweep(self, kernel: Callable[..., Any], *extra: Any) -> Iterator[tuple[slice, slice, Any]]:
        def rectangle(lines: slice) -> tuple[slice, slice]:
            if self._by_cell:
                return lines, slice(0, self.n_genes)
            return slice(0, self.n_cells), lines

        def work(lines: slice) -> Any:
            ranges = [core.Range(side.start, side.stop) for side in rectangle(lines)]
            return kernel(self.storage, *ranges, *extra)

        # The pieces do not depend on the number of threads, so neither does the rounding.
        n_lines = self.n_cells if self._by_cell else self.n_genes
        pieces = slices(n_lines, _ENTRIES_PER_PASS * n_lines // max(self._entries, 1))
        for lines, part in self._scheduler.map(work, pieces):
            yield *rectangle(lines), part


def _readable(values: Any) -> Any:
    """The same numbers in a form that the core reads, copied only if they must be."""
    if sparse.issparse(values):
        if values.format not in ("csr", "csc"):
            values = values.tocsc()
        if not values.has_canonical_format:
            values = values.copy()
            values.sum_duplicates()
    elif np.ma.is_masked(values):
        values = values.astype(float).filled(np.nan)
    else:
        values = np.require(values, requirements=["ALIGNED", "ENSUREARRAY"])
    if values.dtype.kind not in "biuf":
        raise ValueError(f"Expression values must be numbers, but their type is {values.dtype}.")
    if not values.dtype.isnative or values.dtype in (np.float16, np.longdouble):
        values = values.astype(float)
    return values
