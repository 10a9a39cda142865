"""Rectangles of a matrix in memory, and their compact copies that run gene by gene.

Fits need a gene's cells together, and most files hold a cell's genes together. Turning the matrix
one tile at a time reads the source once, and takes 3 bytes for a typical count.
"""

import tempfile
import weakref
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._native import core


class Survey(NamedTuple):
    cell_totals: np.ndarray
    gene_totals: np.ndarray
    gene_detections: np.ndarray
    smallest: float
    largest: float
    whole: bool


@dataclass(frozen=True)
class Compressed:
    """The parts of a CSC matrix, in types that SciPy would widen."""

    data: Any
    indices: Any
    starts: np.ndarray

    @property
    def nbytes(self) -> int:
        return self.data.nbytes + self.indices.nbytes

    def take(self, columns: np.ndarray) -> "Compressed":
        breaks = np.flatnonzero(np.diff(columns) != 1) + 1
        firsts, ends = columns[np.r_[0, breaks]], columns[np.r_[breaks - 1, -1]] + 1
        runs = list(map(slice, self.starts[firsts].tolist(), self.starts[ends].tolist()))
        data, indices = (
            each[runs[0]] if len(runs) == 1 else np.concatenate([each[run] for run in runs])
            for each in (self.data, self.indices)
        )
        sizes = self.starts[columns + 1] - self.starts[columns]
        return Compressed(data, indices, np.concatenate([[0], sizes.cumsum()]))


@dataclass(frozen=True)
class Tile:
    cells: slice
    genes: slice
    values: Any

    def native(self) -> Any:
        return core.Tile(as_storage(self.values), *ranges(self.cells, self.genes))

    def loaded(self) -> "Tile":
        if not isinstance(self.values, Compressed):
            return self
        return replace(self, values=self.values.take(np.arange(len(self.values.starts) - 1)))

    def take(self, genes: np.ndarray) -> "Tile":
        """Its share of some increasing genes, placed by their positions among those."""
        first, end = np.searchsorted(genes, [self.genes.start, self.genes.stop]).tolist()
        values = self.values.take(genes[first:end] - self.genes.start)
        return Tile(self.cells, slice(first, end), values)


@dataclass(frozen=True)
class GeneBlock:
    """Some genes' values, which are these `columns` of `storage`."""

    genes: np.ndarray  # Their positions in the whole matrix, increasing.
    columns: np.ndarray
    tiles: Sequence[Tile]

    @cached_property
    def storage(self) -> Any:
        if len(self.tiles) == 1:
            return as_storage(self.tiles[0].values)
        return core.mosaic([tile.native() for tile in self.tiles])

    def dense(self) -> np.ndarray:
        """With a row per cell. It may be a view of the data, and is then read-only."""
        values, (first, last) = self.tiles[0].values, self.columns[[0, -1]]
        if isinstance(values, np.ndarray):
            is_run = last - first < len(self.columns)
            chosen = values[:, first : last + 1] if is_run else values[:, self.columns]
            chosen.flags.writeable &= not is_run
            # Dask delivers arrays at odd addresses, where NumPy rounds its sums differently.
            return chosen.astype(float, copy=not chosen.flags.aligned)
        return core.read_dense(self.storage, self.tiles[-1].cells.stop, self.columns)


def ranges(cells: slice, genes: slice) -> tuple[core.Range, core.Range]:
    return core.Range(cells.start, cells.stop), core.Range(genes.start, genes.stop)


def as_storage(values: Any) -> Any:
    if isinstance(values, Compressed):
        return core.compressed_storage(values.data, values.indices, values.starts, False)
    if not sparse.issparse(values):
        return core.dense_storage(values)
    data, indices = np.ascontiguousarray(values.data), np.ascontiguousarray(values.indices)
    starts = np.ascontiguousarray(values.indptr, np.int64)
    return core.compressed_storage(data, indices, starts, values.format == "csr")


def readable(values: Any) -> Any:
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


def compact(storage: Any, cells: slice, genes: slice, dtype: np.dtype) -> tuple[Tile, Survey]:
    """A rectangle gene by gene, in the narrowest types that lose nothing."""
    survey = Survey(*core.survey(storage, *ranges(cells, genes)))
    kind: Any = np.float32 if np.can_cast(dtype, np.float32) else np.float64
    counts = survey.whole and survey.smallest >= 0 and np.isfinite(survey.gene_totals).all()
    if counts and survey.largest < 2**24:
        kind = np.min_scalar_type(int(survey.largest)) if survey.largest < 2**16 else np.float32
    starts = np.concatenate([[0], survey.gene_detections.cumsum(dtype=np.int64)])
    data = np.empty(starts[-1], kind)
    indices = np.empty(starts[-1], np.uint16 if cells.stop - cells.start <= 2**16 else np.int32)
    core.fill_by_gene(storage, *ranges(cells, genes), starts, data, indices)
    return Tile(cells, genes, Compressed(data, indices, starts)), survey


class Scratch:
    """Holds tiles in memory up to a budget, and then in a file that goes when the process does."""

    def __init__(self, budget: float) -> None:
        self._left, self._lock = budget, Lock()

    def keep(self, tile: Tile) -> Tile:
        self._left -= tile.values.nbytes
        if self._left >= 0:
            return tile
        data, indices = (self._write(each) for each in (tile.values.data, tile.values.indices))
        return replace(tile, values=replace(tile.values, data=data, indices=indices))

    def read(self, place: int, dtype: np.dtype, size: int) -> np.ndarray:
        values = np.empty(size, dtype)
        with self._lock:
            self._file.seek(place)
            self._file.readinto(values)
        return values

    @cached_property
    def _file(self) -> Any:
        file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def _write(self, values: np.ndarray) -> "_Spilled":
        try:
            place = self._file.tell()
            self._file.write(values)
            self._file.flush()
        except OSError as error:
            raise ValueError(
                f"The counts do not fit in memory=, and {tempfile.gettempdir()} cannot take the "
                f"rest ({error}). Raise memory=, or set TMPDIR to a folder with more room."
            ) from error
        return _Spilled(self, place, values.dtype)


@dataclass(frozen=True)
class _Spilled:
    scratch: Scratch
    place: int
    dtype: np.dtype

    def __getitem__(self, run: slice) -> np.ndarray:
        place = self.place + run.start * self.dtype.itemsize
        return self.scratch.read(place, self.dtype, run.stop - run.start)
