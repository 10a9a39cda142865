"""The one step from a user's data to a model's values, genes, depth, times and replicates."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..messages import listing
from .blocks import Scheduler
from .clock import Clock
from .dataset import Dataset, as_dataset, is_anndata, merge_obs
from .depth import DepthRecipe, is_automatic
from .depth_artefacts import depth_artefact, way_out
from .gene_offsets import LENGTHS_USED, length_offsets, rescaled, split_offsets
from .genes import find_genes, read_symbols
from .layout import Layout
from .matrix import Matrix
from .observations import Observations, refuse
from .per_gene import is_per_gene
from .replicates import check_found, describe_found, find_replicates
from .times import read_times
from .values import Unit, settle_values


@dataclass
class Prepared:
    """
    Attributes
    ----------
    genes
        The positions in `dataset` of the genes to fit.
    on_artefact
        For cells' values that are not counts: "refuse" or "note", if depth follows the design.
    notes
        What was decided for the user. Models add their own.
    """

    dataset: Dataset
    genes: np.ndarray
    family: str
    are_cells: bool
    on_artefact: str | None
    controls: np.ndarray | None
    scheduler: Scheduler
    notes: list[str]

    @property
    def observations(self) -> Observations:
        return self.dataset.observations

    def add_columns(self, columns: dict[str, Any]) -> None:
        self.dataset = replace(self.dataset, observations=self.observations.with_columns(columns))

    def read_time(self, time: Any) -> pd.Series:
        """The model's time as numbers. Its results are then given on the user's own clock."""
        if (
            isinstance(time, str)
            and self.observations.obs.columns.empty
            and time in self.dataset.genes
        ):
            raise ValueError(
                f"{time!r} is among the values to fit. Make it the index: data.set_index({time!r})."
            )
        column = self.observations.time_column(time)
        times, clock = read_times(column, self.notes)
        refuse("time", column, ~np.isfinite(times), "is not a finite number")
        self.dataset = replace(self.dataset, clock=clock)
        return times

    def read_pseudotime(self, time: Any) -> Any:
        """As given, unless it is one column with units, such as embryonic stages."""
        table = self.observations.table("time", time)
        if table.shape[1] > 1 or table.dtypes.iloc[0].kind in "biuf":
            return time
        times, clock = read_times(table.iloc[:, 0], self.notes)
        self.dataset = replace(self.dataset, clock=Clock(clock.unit))
        return times

    def replicates(
        self,
        option: str,
        design: pd.DataFrame,
        tested: pd.DataFrame,
        time: np.ndarray | None = None,
        used: Any = slice(None),
        random: Collection[str] = (),
        can_decline: bool = True,
    ) -> str | None:
        """The column to use where the user left `option` out. See `find_replicates`."""
        name = find_replicates(self.observations, design, tested, time, used, random)
        if name is not None:
            column = self.observations.column(option, name).iloc[used]
            check_found(option, column, time if self.are_cells else None, can_decline)
            self.notes.append(describe_found(option, column, can_decline))
        return name

    def take_out_gene_offsets(self, offset: Any) -> Any:
        """Rescales the values by any offsets per gene. Returns the offset that is left."""
        relative = None
        if is_per_gene(self.dataset, offset):
            offset, relative = split_offsets(self.dataset, offset, self.family)
        elif is_automatic(offset) and not self.are_cells:
            relative = length_offsets(self.dataset, self.family)
            if relative is not None:
                self.notes.append(LENGTHS_USED)
        if relative is not None:
            self.dataset.matrix.release()
            self.dataset = rescaled(self.dataset, relative, self.family)
        return offset

    def depth_recipe(self, offset: Any, automatic: str = "steady") -> DepthRecipe:
        return DepthRecipe.choose(self.dataset, self.family, offset, self.controls, automatic)

    def depth(self, recipe: DepthRecipe, layout: Layout) -> np.ndarray:
        """Each observation's log depth, which is 0 for those that the layout leaves out."""
        if len(empty := self.observations.obs.index[layout.used & ~recipe.has_depth]):
            raise ValueError(f"These samples have no counts: {listing(empty)}. Leave them out.")
        if self.on_artefact and (danger := depth_artefact(self.dataset, layout.bins())):
            if self.on_artefact == "refuse":
                raise ValueError(f"{danger} {way_out(self.dataset)}")
            self.notes.append(danger)
        depth = recipe.measure(layout, self.are_cells, self.notes)
        return depth if layout.used.all() else np.where(layout.used, depth, 0)


def prepare(
    data: Any,
    scheduler: Scheduler,
    unit: Unit,
    obs: pd.DataFrame | None = None,
    layer: str | None = None,
    genes: Any = None,
    symbols: Any = None,
    offset: Any = "auto",
    controls: Any = None,
    family: str = "auto",
    takes_missing: bool = False,
) -> Prepared:
    """`unit` says what the rows are, where the model knows, and `takes_missing` whether it heeds
    `Dataset.missing`. The rest are the user's options.
    """
    notes: list[str] = []
    given = as_dataset(data, obs, layer, scheduler)
    notes.extend(given.observations.uns.get("pseudobulk", {}).get("notes", []))
    given = replace(given, symbols=read_symbols(given.var, symbols, notes))
    genes = list(genes) if isinstance(genes, Iterator) else genes
    if given.raw is None:
        # Nothing else can add genes, so a misspelt one is reported before the matrix is read.
        find_genes(given.genes, genes, given.symbols)
    dataset, family, are_cells, on_artefact = settle_values(
        given, layer, family, offset, unit, notes, takes_missing
    )
    dataset = with_symbols_of(dataset, given, symbols)
    chosen = find_among(dataset, given, genes)
    steady = None if controls is None else find_among(dataset, given, controls)
    return Prepared(dataset, chosen, family, are_cells, on_artefact, steady, scheduler, notes)


def prepare_annotation(data: Any, obs: pd.DataFrame | None) -> Prepared:
    """For a model of cells that reads no values. A lone DataFrame is the cells' annotation."""
    scheduler = Scheduler.create(1)
    if is_anndata(data):
        own = data.obs if obs is None else merge_obs(data.obs, obs)
        observations = Observations(own, data.obsm, data.uns)
    elif isinstance(data, pd.DataFrame) and obs is None:
        observations = Observations(data)
    else:
        observations = as_dataset(data, obs, None, scheduler).observations
    if len(observations) == 0:
        raise ValueError("The data have no cells.")
    nothing = Matrix(np.empty((len(observations), 0)), scheduler)
    dataset = Dataset(nothing, pd.Index([], name="gene"), observations)
    return Prepared(dataset, np.arange(0), "gaussian", True, None, None, scheduler, [])


def with_symbols_of(dataset: Dataset, given: Dataset, option: Any) -> Dataset:
    """`.raw` may have more genes than the user's own matrix, and its own `var`."""
    if dataset.genes.equals(given.genes) or given.symbols is None:
        return replace(dataset, symbols=given.symbols)
    own = read_symbols(dataset.var, option if str(option) in dataset.var else None, [])
    symbols = np.full(len(dataset.genes), None) if own is None else own.to_numpy(copy=True)
    symbols[dataset.positions_of(given.genes)] = given.symbols
    return replace(dataset, symbols=pd.Index(symbols, dtype=object))


def find_among(dataset: Dataset, given: Dataset, genes: Any) -> np.ndarray:
    """Positions in `dataset`. Masks and positions are of the user's matrix; names, of any gene."""
    by_name = np.iterable(genes) and isinstance(next(iter(genes), None), str)
    if by_name or dataset.genes.equals(given.genes):
        return find_genes(dataset.genes, genes, dataset.symbols)
    return np.asarray(dataset.positions_of(given.genes))[find_genes(given.genes, genes)]
