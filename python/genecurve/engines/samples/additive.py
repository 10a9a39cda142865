"""Runs an additive model's smoothed fit over blocks of genes."""

from functools import partial
from typing import Any

import numpy as np

from ..._native import core
from ...data.gather import Arrays, gather_blocks
from ...data.recipe import Recipe
from ...data.tiles import GeneBlock
from ...design.formula import evaluate
from ...design.gam import GamDesign
from ...design.seen import with_ends_held
from ...design.series import Series
from ...design.subjects import Layout, Subjects
from ...families import FAMILIES
from ...memory import check_room
from ...stats.dispersion_prior import DispersionPrior
from ...stats.serial import Serial
from ..failures import mark_failures
from ..pilot import dispersion_prior, representative_genes
from .additive_problem import GamProblem

# A vague prior on the log scale, which keeps the coefficients finite where counts are all zero.
_RIDGE_SD = 30.0
_PILOT_GENES = 300
# The dispersions of genes with fewer counts a sample are mostly artefacts of small numbers.
_WELL_COUNTED = 5


class GamEngine:
    """The core's view: samples subject by subject, and series by series."""

    def __init__(self, problem: GamProblem, design: GamDesign, series: Series) -> None:
        subjects, self._family = Subjects(design, series), FAMILIES[problem.family]
        self._problem, self._matrix = problem, problem.dataset.matrix
        self.layout = layout = subjects.layout
        check_room_for(problem, layout)
        self._model = Recipe(
            _native_model,
            layout.arranged(design),
            offset=problem.offset[layout.samples],
            smooths=[
                (layout.places[design.columns(term.name)[term.n_free :]], term.wiggliness)
                for term in design.terms
                if len(term.wiggliness)
            ],
            ridge=np.full(design.n_columns, _RIDGE_SD**-2 if self._family.has_counts else 1e-8),
            gaps=subjects.gaps,
            gcv=problem.gcv,
        )
        self._curves = [] if problem.dataset.missing is None else _samples_by_time(design)
        self._cost = len(design.frame) * layout.n_shared**2 // 20 + 100

    def dispersion_prior(self) -> DispersionPrior:
        if not (self._problem.shrink and self._family.has_theta):
            return DispersionPrior()
        counted = self._matrix.gene_means >= _WELL_COUNTED
        genes = representative_genes(
            self._matrix, _PILOT_GENES, counted if counted.sum() >= 50 else None
        )
        if len(genes) == 0:
            return DispersionPrior()
        return dispersion_prior(self._matrix, genes, self.run(genes, DispersionPrior(), Serial()))

    def run(
        self,
        genes: np.ndarray,
        prior: DispersionPrior,
        serial: Serial,
        own_rho: bool = False,
        label: str | None = None,
    ) -> Arrays:
        problem, cost = self._problem, 21 * self._cost if own_rho else self._cost
        settings = self._model, problem.family, serial, own_rho
        by_gene = prior.at(self._matrix.gene_means), problem.dataset.missing, self._curves
        work = partial(_fit_block, *settings, *by_gene, self.layout)
        return gather_blocks(problem.scheduler, self._matrix, genes, cost, work, label)


def check_room_for(problem: GamProblem, layout: Layout) -> None:
    """A gene keeps two covariances of the shared columns, and a row for each of the others."""
    size, n_columns = layout.n_shared, len(layout.columns)
    of_subjects = (n_columns - size) * (size + layout.n_own)
    check_room(len(problem.genes), size * (size + 1) + 2 * n_columns + of_subjects)


def _samples_by_time(design: GamDesign) -> list[list[np.ndarray]]:
    """For each curve of the first smooth, unless that is a cycle."""
    if not design.smooths or (call := design.smooths[0].call).is_cyclic:
        return []
    times = evaluate(call.expression, design.frame)
    by = [own for term in design.smooths for own in term.variables if own in design.by_factors]
    curves = design.frame.groupby(by[0], observed=True).indices.values() if by else [times.index]
    return [
        [
            np.asarray(own)[cell]
            for cell in times.iloc[own].groupby(times.iloc[own]).indices.values()
        ]
        for own in curves
    ]


def _native_model(
    arranged: tuple[np.ndarray, ...], smooths: list[tuple[np.ndarray, np.ndarray]], **arrays: Any
) -> Any:
    natives = [core.Smooth(*smooth) for smooth in smooths]
    return core.Gam(design=core.SampleDesign(*arranged), smooths=natives, **arrays)


def _fit_block(
    model: Recipe,
    family: str,
    serial: Serial,
    own_rho: bool,
    kappa_priors: np.ndarray,
    missing: np.ndarray | None,
    curves: list[list[np.ndarray]],
    layout: Layout,
    block: GeneBlock,
) -> Arrays:
    settings, values = (
        (model.get(), FAMILIES[family].native, serial.native(), own_rho),
        block.dense(),
    )
    if missing is not None:
        values = with_ends_held(np.where(missing[:, block.genes], np.nan, values), curves)
    arrays = dict(
        core.fit_gam_block(*settings, values[layout.samples].T, kappa_priors[block.genes])
    )
    arrays = mark_failures(arrays, arrays["smoothed_mean"], arrays["smoothed_covariance"])
    if layout.n_shared < len(layout.columns):
        arrays |= {name: arrays[name][:, layout.places] for name in ("smoothed_mean", "edf")}
    return arrays
