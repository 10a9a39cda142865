"""An expression matrix, in memory or on disk, and the single passes over it."""

import copy
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from operator import itemgetter
from typing import Any

import numpy as np
from scipy import sparse

from .._native import core
from .blocks import Scheduler, slices
from .cluster import Cluster, WorkLostError
from .mapped import EntryMap, MappedStore, entries_of, map_entries
from .stores import (
    ENTRIES_PER_READ,
    Rectangle,
    Store,
    compressed_rectangles,
    dense_rectangles,
    is_stored,
)
from .tiles import GeneBlock, Scratch, Survey, Tile, as_storage, compact, ranges, readable

DEFAULT_MEMORY = 2 * 10**9
_ENTRIES_PER_PASS = 2**21
_VALUES_PER_PART, _MOST_CELLS_PER_PART = 2**20, 2**12
_FEW_GROUPS = 32
_ENTRIES_PER_GLANCE = 2**14
_SAMPLED_RUNS, _CELLS_PER_RUN = 4, 32
_BYTES_PER_READER = 20 * ENTRIES_PER_READ


class NoCountsError(ValueError):
    """A fit was asked for something that needs the counts, which it no longer has."""


class ChangedCountsError(NoCountsError):
    def __str__(self) -> str:
        return (
            "The data were changed in place after the fit, as normalising does. Pass the values "
            "that were fitted, in X or in a layer, as data= or to fit.with_data."
        )


class Matrix:
    """Observations by genes: dense in either order, CSR or CSC.

    `sweep`, `columns` and `gather_blocks` stream a matrix that is on disk. `values` and `storage`
    load all of it.
    """

    def __init__(self, values: Any, scheduler: Scheduler) -> None:
        self._store: Any = Store(values) if is_stored(values) else None
        if isinstance(values, MappedStore):
            self._store = values
        if self._store is None:
            self.values = values = readable(values)
        self.shape = self.n_cells, self.n_genes = tuple(map(int, values.shape))
        self.scheduler = scheduler
        self._tiles: list[Any] = []  # One for each rectangle once staged: a Tile, or its future.
        self._holder: Cluster | None = None  # The cluster whose workers have the tiles.
        self._survey: Survey | None = None
        self._watched = False

    def watch(self) -> None:
        """Checks every later read, because the values are the user's own and may be changed."""
        self._watched = self._store is None

    def check_totals(self, totals: np.ndarray, genes: Any = slice(None)) -> None:
        """Refuses these genes' totals unless they are as they were."""
        survey = self.survey
        rounding = 1e-7 * max(survey.largest, -survey.smallest)
        if not np.allclose(totals, survey.gene_totals[genes], rtol=1e-9, atol=rounding):
            raise ChangedCountsError

    @cached_property
    def values(self) -> Any:
        assert self._store
        return readable(self._store.read(slice(0, self.n_cells), slice(0, self.n_genes)))

    @cached_property
    def storage(self) -> Any:
        return as_storage(self.values)

    @property
    def survey(self) -> Survey:
        """A file is staged in the same pass, because whatever surveys it goes on to its genes."""
        if self._survey is None and self._store:
            self.stage()
        self._survey = self._survey or self._combine(self.sweep("survey"))
        return self._survey

    @property
    def gene_totals(self) -> np.ndarray:
        """A saved fit keeps these too."""
        return self.survey.gene_totals

    @property
    def gene_means(self) -> np.ndarray:
        return self.survey.gene_totals / self.n_cells

    @property
    def is_on_disk(self) -> bool:
        return self._store is not None

    @property
    def sample(self) -> "Matrix":
        """Some cells to judge the values by."""
        is_small = self.n_cells <= _SAMPLED_RUNS * _CELLS_PER_RUN
        return self if is_small else self._runs_of_cells

    @cached_property
    def _runs_of_cells(self) -> "Matrix":
        """A file gives a few runs more quickly than as many scattered cells."""
        starts = np.linspace(0, self.n_cells - _CELLS_PER_RUN, _SAMPLED_RUNS).astype(int)
        return self.of_cells(np.add.outer(starts, np.arange(_CELLS_PER_RUN)).ravel())

    @cached_property
    def looks_whole(self) -> bool:
        """From a glance at a corner, so that counts are not read a second time."""
        cells, genes = self._rectangles[0]
        if self._store is None and sparse.issparse(self.values):
            corner = self.values.data[:_ENTRIES_PER_GLANCE]
        else:
            by_cell = genes.stop == self.n_genes and getattr(self._store, "format", "") != "csc"
            n_lines = _ENTRIES_PER_GLANCE // (genes.stop if by_cell else cells.stop) + 1
            lines = slice(0, min(n_lines, cells.stop if by_cell else genes.stop))
            corner = entries_of(self._read(*((lines, genes) if by_cell else (cells, lines))))[0]
        corner = corner[np.isfinite(corner)]
        return bool((corner % 1 == 0).all()) if corner.any() else self.sample.survey.whole

    def entries(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The values that are not zero, each with its cell, a rectangle at a time."""
        for cells, _, (values, rows) in self._each(
            lambda *sides: entries_of(self._read(*sides)), self._rectangles
        ):
            yield values, rows + cells.start

    def mapped(self, function: EntryMap) -> "Matrix":
        """With `function(values, their cells)` for the values that are not zero.

        A matrix on disk stays there.
        """
        if self._store:
            return Matrix(MappedStore(self._store, function), self.scheduler)
        return Matrix(map_entries(self.values, function), self.scheduler)

    def map_parts(
        self, work_for: Callable[[slice], Callable[[Any], Any]], function: EntryMap | None = None
    ) -> Iterator[tuple[slice, Any]]:
        """Yields short runs of cells with `work_for(genes)(values)`, over all of the matrix.

        The values are as they are stored, sparse or dense, after any `function` as in `mapped`.
        """

        def read(cells: slice, genes: slice) -> Any:
            values = self._read(cells, genes)
            values = map_entries(values, function, cells.start) if function else values
            return values.tocsr() if sparse.issparse(values) else values

        self._check_unchanged()
        for cells, genes, values in self._each(read, self._rectangles):
            size = min(_VALUES_PER_PART // values.shape[1], _MOST_CELLS_PER_PART)
            runs, work = slices(values.shape[0], size), partial(_on_rows, work_for(genes), values)
            for run, part in self.scheduler.map(work, runs):
                yield slice(cells.start + run.start, cells.start + run.stop), part

    @cached_property
    def checksum(self) -> int:
        return sum(part for _, _, part in self.sweep("checksum")) % 2**64

    def sum_cells(self, group_of_cell: np.ndarray, n_groups: int) -> np.ndarray:
        """Genes by groups. Cells in group -1 are left out."""
        sums, groups = np.zeros((self.n_genes, n_groups), order="F"), group_of_cell.astype(np.int32)
        if n_groups <= _FEW_GROUPS or (self._store and self._is_staged):
            for _, genes, part in self.sweep("sum_cells", groups, n_groups):
                sums[genes] += part
            return sums
        # A table for each rectangle would cost more than its entries, so they share one, in turn.
        read: Any = self._store.read if self._store else lambda *_: self.values
        for cells, genes, values in self._each(read, self._rectangles):
            storage = (
                self.storage
                if self._store is None
                else _placed(Tile(cells, genes, readable(values)))
            )
            core.add_cells(storage, *ranges(cells, genes), groups, sums)
        return sums

    def sum_genes(self, weight_of_gene: np.ndarray) -> np.ndarray:
        sums = np.zeros(self.n_cells)
        for cells, _, part in self.sweep("sum_genes", weight_of_gene.astype(float)):
            sums[cells] += part
        return sums

    def columns(self, genes: Any) -> np.ndarray:
        """A dense copy of a few genes, with a row per cell."""
        values = self._columns(genes)
        if self._watched:
            self.check_totals(values.sum(axis=0), genes)
        return values

    def _columns(self, genes: Any) -> np.ndarray:
        if self._store is None and not sparse.issparse(self.values):
            return np.asarray(self.values[:, genes], dtype=float)
        distinct, order = np.unique(np.arange(self.n_genes)[genes], return_inverse=True)
        if len(distinct) == 0:
            return np.empty((self.n_cells, 0))
        if self._store is None and not self._tiles:
            return core.read_dense(self.storage, self.n_cells, distinct)[:, order]
        self.stage()
        if self._holder is None:
            return self.block(distinct).dense()[:, order]
        [(_, block)] = self.scheduler.spread(
            copy.copy, lambda _: [self.block(distinct)], [slice(0, 1)], stage=self.stage
        )
        return block.dense()[:, order]

    def of_cells(self, cells: np.ndarray) -> "Matrix":
        """Some increasing cells, in memory, and ready to give their genes quickly."""
        self._check_unchanged()
        if self._store is None:
            values = self.values[cells]
        else:
            rows: dict[int, list[Any]] = {}

            def pick(own: slice, genes: slice) -> Any:
                wanted = cells[(cells >= own.start) & (cells < own.stop)] - own.start
                if len(wanted) == 0:
                    return sparse.csr_array((0, genes.stop - genes.start), dtype=np.float32)
                return sparse.csr_array(self._read(own, genes)[wanted])

            for own, _, part in self._each(pick, self._rectangles):
                rows.setdefault(own.start, []).append(part)
            values = sparse.block_array(list(rows.values()))
        return Matrix(values.tocsc() if sparse.issparse(values) else values, self.scheduler)

    def find(self, is_bad: Callable[[np.ndarray], np.ndarray]) -> tuple[int, int, float]:
        """The cell, gene and value of the first non-zero entry that is bad."""
        for cells, genes in self._rectangles:
            entries = sparse.coo_array(self._read(cells, genes))
            for at in np.flatnonzero(is_bad(entries.data))[:1]:
                cell, gene = cells.start + entries.row[at], genes.start + entries.col[at]
                return cell, gene, float(entries.data[at])
        raise ValueError("The values are too large to add up.")

    def sweep(self, kernel: str, *extra: Any) -> Iterator[tuple[slice, slice, Any]]:
        """Yields each rectangle with the core's `kernel(storage, cells, genes, *extra)` for it.

        The rectangles depend on neither threads nor workers, so neither does the rounding.
        """
        if self._store is None:
            storage = self.storage
            return self._each(lambda *sides: _run(kernel, extra, storage, *sides), self._rectangles)
        work = partial(_run_on_tile, kernel, extra)
        if self._is_staged:
            return self._on_tiles(work)
        sources = [(self._store, *sides) for sides in self._rectangles]
        return self._each(partial(_on_read, work), sources, True, "Reading")

    def stage(self) -> None:
        """Makes the compact copy that gives a gene's cells together, if the matrix needs one.

        That pass is also the survey.
        """
        self._check_unchanged()
        needs_copy = self._store or getattr(self.values, "format", "") == "csr"
        while needs_copy and not self._is_staged:
            with suppress(WorkLostError):
                self._make_tiles()

    def _make_tiles(self) -> None:
        cluster = self.scheduler.remote if self._store else None
        tiles = []

        def surveys() -> Iterator[tuple[slice, slice, Survey]]:
            copies = self._copies_on_workers(cluster) if cluster else self._copies_here()
            for sides, (tile, survey) in zip(self._rectangles, copies, strict=True):
                tiles.append(tile)
                yield *sides, survey

        self._survey = self._combine(surveys())
        self._tiles, self._holder = tiles, cluster

    def staged(self) -> "Matrix":
        """This matrix for some passes over its genes: checked once, and staged while it is held."""
        own = self if self._store else copy.copy(self)
        own.stage()
        own._watched = False
        return own

    def release(self) -> None:
        """Frees the copy of a matrix in memory. That of a file stays, to make plots quick."""
        if self._store is None:
            self._tiles = []

    def block(self, genes: np.ndarray) -> Any:
        """Some increasing genes of a staged matrix, as a GeneBlock or the future of one."""
        if self._holder:
            return self._holder.submit(_block, genes, self._take(genes))
        if self._tiles:
            return _block(genes, self._take(genes))
        everything = slice(0, self.n_cells)
        if self.scheduler.remote:
            return _block(genes, [Tile(everything, slice(0, len(genes)), self.values[:, genes])])
        return GeneBlock(genes, genes, [Tile(everything, slice(0, self.n_genes), self.values)])

    def _read(self, cells: slice, genes: slice) -> Any:
        if self._store:
            return readable(self._store.read(cells, genes))
        return self.values[cells, genes]

    def _check_unchanged(self) -> None:
        if self._watched:
            self.check_totals(Matrix(self.values, self.scheduler).survey.gene_totals)

    @property
    def _is_staged(self) -> bool:
        if self._holder:
            return self._holder.holds(self._tiles)
        return len(self._tiles) == len(self._rectangles)

    @property
    def _budget(self) -> float:
        return self.scheduler.memory or DEFAULT_MEMORY

    @cached_property
    def _rectangles(self) -> list[Rectangle]:
        if self._store:
            return self._store.rectangles()
        values, shape = self.values, (self.n_cells, self.n_genes)
        if sparse.issparse(values):
            by_cell = values.format == "csr"
            return compressed_rectangles(values.indptr, shape, by_cell, _ENTRIES_PER_PASS)
        by_cell = abs(values.strides[1]) <= abs(values.strides[0])
        line = (1, self.n_genes) if by_cell else (self.n_cells, 1)
        return dense_rectangles(shape, line, _ENTRIES_PER_PASS)

    def _copies_here(self) -> Iterator[tuple[Tile, Survey]]:
        work: Any
        if self._store:
            work, budget, label = partial(_on_read, _compact, self._store), self._budget, "Reading"
        else:
            work = partial(compact, self.storage, dtype=self.values.dtype)
            budget, label = self.scheduler.memory or np.inf, None
        scratch = Scratch(budget / 2)
        for _, _, (tile, survey) in self._each(work, self._rectangles, False, label):
            yield scratch.keep(tile), survey

    def _copies_on_workers(self, cluster: Cluster) -> Iterator[tuple[Any, Survey]]:
        made = (cluster.submit(_on_read, _compact, self._store, *own) for own in self._rectangles)
        halves = deque([cluster.submit(itemgetter(half), own) for half in (0, 1)] for own in made)
        while halves:
            tile, survey = halves.popleft()
            yield tile, cluster.result(survey)

    def _take(self, genes: np.ndarray) -> list[Any]:
        tiles = [
            tile
            for tile, (_, own) in zip(self._tiles, self._rectangles, strict=True)
            if genes.searchsorted(own.start) < genes.searchsorted(own.stop)
        ]
        if self._holder:
            return self._holder.submit_each(Tile.take, tiles, genes=genes)
        return [tile.take(genes) for tile in tiles]

    def _each(
        self, work: Any, inputs: list[Any], remote: bool = False, label: str | None = None
    ) -> Iterator[tuple[slice, slice, Any]]:
        """`work(*inputs[i])` for each rectangle i."""
        blocks = slices(len(inputs), 1)
        parts = self._readers(remote).spread(work, lambda at: inputs[at.start], blocks, label)
        return ((*self._rectangles[block.start], part) for block, part in parts)

    def _on_tiles(self, work: Callable[[Tile], Any]) -> Iterator[tuple[slice, slice, Any]]:
        """The same for each staged tile, wherever it is when its turn comes."""
        readers, blocks = self._readers(self._holder is not None), slices(len(self._tiles), 1)
        parts = readers.spread(work, lambda at: self._tiles[at], blocks, stage=self.stage)
        return ((*self._rectangles[block.start], part) for block, part in parts)

    def _readers(self, remote: bool) -> Scheduler:
        """The scheduler, with no more threads on a file than the memory allows."""
        scheduler = self.scheduler if remote else replace(self.scheduler, cluster=None)
        if self._store is None:
            return scheduler
        n_jobs = np.clip(self._budget / 2 // _BYTES_PER_READER, 1, scheduler.n_jobs)
        return replace(scheduler, n_jobs=int(n_jobs))

    def _combine(self, parts: Iterable[tuple[slice, slice, Any]]) -> Survey:
        cell_totals, gene_totals = np.zeros(self.n_cells), np.zeros(self.n_genes)
        detections = np.zeros(self.n_genes, dtype=np.int64)
        smallest, largest, whole = 0.0, 0.0, True
        for cells, genes, own in parts:
            part = Survey(*own)
            with np.errstate(invalid="ignore"):
                cell_totals[cells] += part.cell_totals
                gene_totals[genes] += part.gene_totals
            detections[genes] += part.gene_detections
            smallest, largest = min(smallest, part.smallest), max(largest, part.largest)
            whole &= part.whole
        return Survey(cell_totals, gene_totals, detections, smallest, largest, whole)


def _block(genes: np.ndarray, tiles: list[Tile]) -> GeneBlock:
    return GeneBlock(genes, np.arange(len(genes)), tiles)


def _on_rows(work: Callable[[Any], Any], values: Any, rows: slice) -> Any:
    return work(values[rows])


def _placed(tile: Tile) -> Any:
    return core.mosaic([tile.native()])


def _run(kernel: str, extra: tuple[Any, ...], storage: Any, cells: slice, genes: slice) -> Any:
    return getattr(core, kernel)(storage, *ranges(cells, genes), *extra)


def _run_on_tile(kernel: str, extra: tuple[Any, ...], tile: Tile) -> Any:
    tile = tile.loaded()
    return _run(kernel, extra, _placed(tile), tile.cells, tile.genes)


def _on_read(work: Callable[[Tile], Any], store: Store, cells: slice, genes: slice) -> Any:
    return work(Tile(cells, genes, readable(store.read(cells, genes))))


def _compact(tile: Tile) -> tuple[Tile, Survey]:
    return compact(_placed(tile), tile.cells, tile.genes, tile.values.dtype)
