"""Genes as series in time: what the models of steps and bends share."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._native import core
from ..data.blocks import Scheduler
from ..data.dataset import Dataset, find_genes
from ..data.normalise import MOST_TMM_SAMPLES
from ..data.observations import numbers, refuse
from ..data.offsets import bulk_offset, composition_correction, is_automatic, plain_offset
from ..messages import check_choice
from ..stats.shrinkage import DispersionPrior, fit_dispersion_prior
from .engine import Arrays, representative_genes

MOST_OBSERVATIONS = 2_000_000
# About a tenth of a second's work on Gaussian values, so that progress moves and Ctrl-C is heard.
_ENTRIES_PER_BLOCK = 2**19
_PILOT_GENES = 200


@dataclass(frozen=True)
class Series:
    """What the genes share. Arrays follow `order`: the observations that are used, by time."""

    family: str
    order: np.ndarray
    time: np.ndarray
    offset: np.ndarray
    weights: np.ndarray
    covariates: np.ndarray

    @cached_property
    def firsts(self) -> np.ndarray:
        """Where each distinct time starts, and then the number of observations."""
        return np.flatnonzero(np.concatenate([[True], self.time[1:] > self.time[:-1], [True]]))

    def native(self) -> Any:
        family = getattr(core.Family, self.family)
        return core.Series(family, self.time, self.weights, self.offset, self.covariates)

    def noise_count(self, prior: DispersionPrior) -> float:
        """As the core counts it: a prior on theta is worth some observations more."""
        return 1e6 if self.family == "poisson" else len(self.time) + 2 * prior.precision


@dataclass(frozen=True)
class SeriesProblem:
    dataset: Dataset
    genes: np.ndarray
    series: Series
    shrink: bool
    scheduler: Scheduler

    def values(self, genes: np.ndarray) -> np.ndarray:
        """Observations, in the data's order, by genes. Gaussian values lose their offset."""
        # A slice of a dense matrix needs no copy.
        is_run = (np.diff(genes) == 1).all()
        values = self.dataset.matrix.columns(slice(genes[0], genes[-1] + 1) if is_run else genes)
        if self.series.family == "gaussian" and self.series.offset.any():
            values = values.copy()
            values[self.series.order] -= self.series.offset[:, None]
        return values

    def run(
        self,
        work: Callable[..., Any],
        genes: np.ndarray,
        extra: Callable[[slice], tuple[Any, ...]],
        effort: int,
        label: str | None = None,
    ) -> Iterator[tuple[slice, Any]]:
        """`work(values, *extra(block))` on blocks of the genes. Effort 0 makes them one block."""
        size = _ENTRIES_PER_BLOCK // (effort * len(self.series.time)) if effort else 0
        blocks = self.scheduler.split(len(genes), size) if effort else [slice(0, len(genes))]
        return self.scheduler.map(
            lambda block: work(self.values(genes[block]), *extra(block)), blocks, label
        )

    def priors(self, prior: DispersionPrior, genes: np.ndarray) -> np.ndarray:
        if not prior.precision:
            return np.zeros((len(genes), 2))
        return prior.at(self._means(genes))

    def learn_prior(self, pilot: Callable[[np.ndarray], Arrays]) -> DispersionPrior:
        """From some genes' own estimates, whichever genes were asked for."""
        if not (self.shrink and self.series.family == "nb"):
            return DispersionPrior()
        genes = np.sort(representative_genes(self.dataset.matrix, _PILOT_GENES))
        if len(genes) < 2:
            return DispersionPrior()
        arrays = pilot(genes)
        estimates = arrays["kappa"][:, 0], arrays["kappa_information"][:, 0]
        return fit_dispersion_prior(self._means(genes), *estimates)

    def _means(self, genes: np.ndarray) -> np.ndarray:
        return self.dataset.matrix.survey.gene_totals[genes] / self.dataset.matrix.n_cells


def stack(parts: list[list[tuple[str, np.ndarray]]]) -> Arrays:
    """The core's named arrays, from block after block."""
    return {
        name: np.concatenate([part[i][1] for part in parts]) for i, (name, _) in enumerate(parts[0])
    }


def series_problem(
    dataset: Dataset,
    time: Any,
    genes: Any,
    offset: Any,
    family: str,
    dispersion: str,
    scheduler: Scheduler,
    weights: Any = None,
) -> SeriesProblem:
    check_choice("dispersion", dispersion, ("shrunk", "gene"))
    n = dataset.matrix.n_cells
    if n > MOST_OBSERVATIONS:
        raise ValueError(f"A series may have {MOST_OBSERVATIONS:,} observations, not {n:,}.")
    chosen, family = find_genes(dataset.genes, genes), dataset.choose_family(family)
    order, own = np.arange(n, dtype=np.int32), np.ones(n)
    times = order.astype(float) if time is None else _finite(dataset, "time", time)[1]
    if weights is not None:
        column, own = _finite(dataset, "weights", weights)
        refuse("weights", column, own < 0, "is negative")
        order = order[own > 0]
        if len(order) == 0:
            raise ValueError("The weights are all zero.")
    if time is not None:
        order = order[np.argsort(times[order], kind="stable")]
    depth = _depth(dataset, offset, family, order)
    is_whole = time is None and weights is None
    arrays = (each if is_whole else each[order] for each in (times, depth, own))
    series = Series(family, order, *arrays, covariates=np.empty((len(order), 0)))
    return SeriesProblem(dataset, chosen, series, dispersion == "shrunk", scheduler)


def _finite(dataset: Dataset, option: str, given: Any) -> tuple[pd.Series, np.ndarray]:
    column = dataset.observations.column(option, given)
    values = numbers(option, column.to_frame())[:, 0]
    refuse(option, column, ~np.isfinite(values), "is not a finite number")
    return column, values


def _depth(dataset: Dataset, offset: Any, family: str, order: np.ndarray) -> np.ndarray:
    """TMM for samples. For cells, which are many or mostly zeros, the steady genes' depth."""
    matrix = dataset.matrix
    are_cells = matrix.n_cells > MOST_TMM_SAMPLES or (
        matrix.n_cells > 100 and matrix.survey.gene_detections.mean() < matrix.n_cells / 2
    )
    if not (are_cells and is_automatic(offset) and family != "gaussian" and matrix.n_genes > 1):
        return bulk_offset(dataset, offset, family)
    dataset.refuse_empty_observations()
    bins = np.full(matrix.n_cells, -1)
    bins[order] = np.arange(len(order)) * min(10, len(order)) // len(order)
    return plain_offset(dataset, offset, family, bins >= 0) + composition_correction(matrix, bins)
