"""Fits every gene on the coarsest basis that follows its cells, and joins the results."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from ...data.blocks import Scheduler
from ...data.gather import Arrays
from ...data.matrix import Matrix
from ...data.per_gene import PerGene
from ...data.recipe import Recipe
from ...design.deviations import donor_tiers
from ...design.lineages import LineageDesign
from ...design.refinement import Nest, Places, finer_knots, with_splines
from ...design.rows import Method
from ...engines.cells import Engine, Priors
from ...stats.misfit import MisfitTest, Stretches
from ...status import Status

# A gene moves to finer knots below this p-value. Moving by chance costs only time and a little
# power, and staying can turn its misfit into a false call.
_MISFIT = 0.01


class Batch(NamedTuple):
    """Genes that were fitted at one level."""

    members: np.ndarray  # Their places among the fit's genes.
    level: int
    arrays: Arrays


class Bases:
    """The levels of a design's splines. A finer one is built only when a gene needs it."""

    def __init__(self, design: LineageDesign, can_grow: bool) -> None:
        self.design, self._can_grow = design, can_grow

    @cached_property
    def places(self) -> dict[str, Places]:
        return {name: Places.of(self.design.curves_of(name)) for name in self.design.lineages}

    @cached_property
    def finer_knots(self) -> list[dict[str, np.ndarray]]:
        return finer_knots(self.design, self.places) if self._can_grow else []

    def nests(self, level: int) -> dict[str, Nest]:
        """Each lineage's splines up to this level."""
        return {
            name: Nest.of(
                self.design.curves_of(name)[0].spline,
                [knots[name] for knots in self.finer_knots[:level]],
                places,
            )
            for name, places in self.places.items()
        }


@dataclass(frozen=True)
class Fitter:
    """All that a fit needs besides its design."""

    family: str
    matrix: Matrix
    per_gene: PerGene
    scheduler: Scheduler
    shared_smoothing: bool
    shrink_dispersion: bool
    min_cells: int
    method: Method

    def fit(
        self, design: LineageDesign, bases: Bases, genes: np.ndarray
    ) -> tuple[list[Batch], Priors]:
        """A gene's last batch is the one that counts. Priors are learnt on the coarsest basis."""
        first = engine = self._engine(design)
        tiers = donor_tiers(design, engine.model.get()) if design.donors else []
        priors = own_priors = engine.learn_priors(self.shrink_dispersion, tiers)
        stretches = Stretches.of(design, bases.finer_knots) if bases.finer_knots else None
        batches, members, own_design = [], np.arange(len(genes)), design
        for level in range(len(bases.finer_knots) + 1):
            if level > 0:
                nests = bases.nests(level)
                own_design = with_splines(design, {k: own.splines[-1] for k, own in nests.items()})
                engine = self._engine(own_design)
                own_priors = _carried_over(priors, design, nests, first.model, engine.model)
            test = None
            if stretches and level < len(bases.finer_knots):
                test = MisfitTest.of(stretches, own_design, level, self.family)
            arrays = engine.fit(genes[members], own_priors, test)
            if level > 0:  # A gene that fails on finer knots keeps its last fit.
                is_ok = arrays["status"][:, 0] == Status.OK
                members, arrays = members[is_ok], {k: own[is_ok] for k, own in arrays.items()}
            misfit = arrays.pop("misfit")[:, 0] if test else np.ones(len(members))
            batches.append(Batch(members, level, arrays))
            if len(members := members[misfit < _MISFIT]) == 0:
                break
        return batches, priors

    def _engine(self, design: LineageDesign) -> Engine:
        model = design.model(self.shared_smoothing, self.min_cells, self.method)
        return Engine(model, self.family, self.matrix, self.per_gene, self.scheduler)


def _carried_over(
    priors: Priors, design: LineageDesign, nests: dict[str, Nest], coarse: Recipe, fine: Recipe
) -> Priors:
    """Donors deviate in the same smooth ways, whatever the basis of the curves."""
    if priors.donors is None:
        return priors
    maps = {name: own.mapping(own.splines[0], own.splines[-1]) for name, own in nests.items()}
    whole = block_diag(
        *(maps[curve.lineage] for curve in design.curves), np.eye(len(design.covariates.terms))
    )
    loadings = [
        whole[np.ix_(fine.get().donor_columns(donor), coarse.get().donor_columns(donor))] @ own
        for donor, own in enumerate(priors.donors.loadings)
    ]
    return replace(priors, donors=replace(priors.donors, loadings=loadings))
