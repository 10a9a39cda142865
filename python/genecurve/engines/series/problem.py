"""Genes as series in time: what the models of steps and bends share."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ...data.blocks import Scheduler
from ...data.dataset import Dataset
from ...data.gather import Arrays, kept_blocks
from ...data.layout import Layout
from ...data.matrix import Matrix
from ...data.observations import has_ids, refuse
from ...data.prepare import Prepared
from ...data.tiles import GeneBlock
from ...data.times import find_time
from ...data.values import Unit
from ...families import FAMILIES
from ...messages import check_choice
from ...stats.dispersion_prior import DispersionPrior
from ..failures import LARGEST_VALUE
from ..pilot import dispersion_prior, representative_genes
from .missing import SeriesModel, find_with_gaps, joined
from .screen import StepScreen
from .series import Series

MOST_OBSERVATIONS = 2_000_000
# About a tenth of a second's work on Gaussian values, so that progress moves and Ctrl-C is heard.
_ENTRIES_PER_BLOCK = 2**19
# Each block has a fixed cost in Python, which threads cannot share.
_FEWEST_GENES_PER_BLOCK = 64
_PILOT_GENES = 200


@dataclass(frozen=True)
class SeriesProblem:
    dataset: Dataset
    genes: np.ndarray
    series: Series
    shrink: bool
    scheduler: Scheduler
    notes: list[str]
    are_cells: bool

    def run(self, model: SeriesModel, label: str, together: bool = False) -> Arrays:
        """The model's arrays. Genes that are fitted `together` use what all of them have."""
        return self._run(model, self.genes, label, together)

    def pilot(self, model: SeriesModel) -> Arrays:
        """The arrays of some genes, whichever were asked for. Empty if none is seen often."""
        genes = representative_genes(self.dataset.matrix, _PILOT_GENES)
        return self._run(model, genes) | {"gene": genes} if len(genes) else {}

    def learn_prior(self, screen: StepScreen) -> DispersionPrior:
        """From the pilot's own estimates."""
        if self.shrink and FAMILIES[self.series.family].has_theta and (pilot := self.pilot(screen)):
            return dispersion_prior(self.dataset.matrix, pilot["gene"], pilot)
        return DispersionPrior()

    def _run(
        self,
        model: SeriesModel,
        genes: np.ndarray,
        label: str | None = None,
        together: bool = False,
    ) -> Arrays:
        matrix, missing, size = self.dataset.matrix, self.dataset.missing, len(genes)
        if not together:
            most = _ENTRIES_PER_BLOCK // (model.effort * matrix.n_cells)
            size = max(self.scheduler.split(size, most)[0].stop, min(most, _FEWEST_GENES_PER_BLOCK))
        gaps = [] if missing is None else [Matrix(missing.astype(np.float32), self.scheduler)]
        work = partial(_find, model, together)
        return joined(list(kept_blocks(self.scheduler, matrix, genes, 0, work, label, gaps, size)))


def _find(
    model: SeriesModel, together: bool, block: GeneBlock, gaps: GeneBlock | None = None
) -> Arrays:
    series = model.series
    values = series.values(block)
    if gaps is None:
        arrays = model.find(values)
    else:
        seen = gaps.dense()[series.order].T == 0
        arrays = find_with_gaps(model, values, seen & seen.all(axis=0) if together else seen)
    if series.has_counts and series.shared_offset is not None:
        arrays["total"] = values.sum(axis=1, keepdims=True)
    return arrays


def unit_of(time: Any) -> Unit:
    return "series" if time is None else "auto"


def series_problem(
    prepared: Prepared, time: Any, offset: Any, dispersion: str, weights: Any = None
) -> SeriesProblem:
    """Without its covariates, subjects and conditions, which `designed` adds."""
    check_choice("dispersion", dispersion, ("shrunk", "gene"))
    dataset, family, notes = prepared.dataset, prepared.family, prepared.notes
    n = dataset.matrix.n_cells
    if n > MOST_OBSERVATIONS:
        raise ValueError(f"A series may have {MOST_OBSERVATIONS:,} observations, not {n:,}.")
    survey = dataset.matrix.survey
    if max(survey.largest, -survey.smallest) > LARGEST_VALUE:
        place = dataset.locate(lambda values: np.abs(values.astype(float)) > LARGEST_VALUE)
        raise ValueError(f"{place}, beyond the limit of {LARGEST_VALUE:g}.")
    order, own = np.arange(n, dtype=np.int32), np.broadcast_to(1.0, n)
    times, name, observations = order.astype(float), "position", dataset.observations
    if time is None:
        time = find_time(observations, notes)
    if time is not None:
        column = prepared.read_time(time)
        times, name = column.to_numpy(), column.name if isinstance(column.name, str) else "time"
    if weights is not None:
        column = observations.finite("weights", weights)
        own = column.to_numpy()
        refuse("weights", column, own < 0, "is negative")
        order = order[own > 0]
        if len(order) == 0:
            raise ValueError("The weights are all zero.")
    if time is not None:
        order = _by_time(order, times, observations.obs.index)
    places = np.full(n, -1)
    places[order] = np.arange(len(order))
    depth = prepared.depth(prepared.depth_recipe(offset), Layout(places >= 0, places))
    rows: Any = slice(None) if time is None and weights is None else order
    series = Series(
        family, order, times[rows], depth[rows], own[rows], np.empty((len(order), 0)), name
    )
    return SeriesProblem(
        prepared.dataset,
        prepared.genes,
        series,
        dispersion == "shrunk",
        prepared.scheduler,
        notes,
        prepared.are_cells,
    )


def _by_time(used: np.ndarray, times: np.ndarray, ids: pd.Index) -> np.ndarray:
    """Replicates go by id, so that the order of the rows does not matter."""
    order = used[np.argsort(times[used], kind="stable")]
    if has_ids(ids) and (np.diff(times[order]) == 0).any():
        return order[np.lexsort((ids[order].to_numpy(dtype=str), times[order]))]
    return order
