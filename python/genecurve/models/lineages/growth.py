"""Fits every gene on the coarsest basis that follows its cells, and joins the results."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from ...data.blocks import Scheduler
from ...data.folds import Folds
from ...data.gather import Arrays
from ...data.matrix import Matrix
from ...data.per_gene import PerGene
from ...data.recipe import Recipe
from ...design.deviations import donor_tiers
from ...design.lineages import LineageDesign
from ...design.refinement import Nest, with_splines
from ...design.rows import Method
from ...engines.cells import Engine, Priors
from ...stats.curve_check import CurveCheck, Stretches
from ...stats.posterior import linked_pairs
from ...status import Status


class Batch(NamedTuple):
    """Genes that were fitted at one level."""

    members: np.ndarray  # Their places among the fit's genes.
    level: int
    arrays: Arrays


@dataclass(frozen=True)
class Fitter:
    """All that a fit needs besides its design."""

    family: str
    matrix: Matrix
    per_gene: PerGene
    scheduler: Scheduler
    is_automatic: bool  # Whether k is.
    shared_smoothing: bool
    shrink_dispersion: bool
    min_cells: int
    method: Method
    islands: np.ndarray  # Of each curve.

    def fit(
        self, design: LineageDesign, nests: dict[str, Nest], genes: np.ndarray
    ) -> tuple[list[Batch], Priors]:
        """A gene's last batch is the one that counts. Priors are learnt on the coarsest basis."""
        first = engine = self._engine(design)
        engine.check_room(len(genes))
        tiers = donor_tiers(design, engine.model.get()) if design.donors else []
        priors = own_priors = engine.learn_priors(self.shrink_dispersion, tiers)
        finest = len(nests[design.lineages[0]].splines) - 1
        stretches = Stretches.of(design, nests) if self.is_automatic else None
        batches, members, own_design = [], np.arange(len(genes)), design
        for level in range(finest + 1):
            if level > 0:
                splines = {name: nest.splines[level] for name, nest in nests.items()}
                own_design = with_splines(design, splines)
                engine = self._engine(own_design)
                own_priors = _carried_over(priors, design, nests, level, first.model, engine.model)
            check = CurveCheck.of(stretches, own_design, level, self.family) if stretches else None
            arrays = engine.fit(genes[members], own_priors, check)
            is_ok = arrays["status"][:, 0] == Status.OK
            if (
                level > 0 and not is_ok.all()
            ):  # A gene that fails on finer knots keeps its last fit.
                members, arrays = members[is_ok], {name: own[is_ok] for name, own in arrays.items()}
            moves_on = arrays.pop("needs_more", np.zeros((len(members), 1), dtype=bool))[:, 0]
            batches.append(Batch(members, level, arrays))
            if len(members := members[moves_on]) == 0:
                break
        return batches, priors

    def fit_in_folds(
        self, design: LineageDesign, nests: dict[str, Nest], genes: np.ndarray, folds: Folds
    ) -> tuple[list[Batch], Priors]:
        """Each fold's genes on its own ordering. Their priors are alike; the last are kept."""
        batches = []
        for fold in np.unique(folds.of_gene[genes]):
            members = np.flatnonzero(folds.of_gene[genes] == fold)
            own, priors = self.fit(design.along(folds.trajectories[fold]), nests, genes[members])
            batches += [batch._replace(members=members[batch.members]) for batch in own]
        return batches, priors

    def _engine(self, design: LineageDesign) -> Engine:
        model = design.model(self.shared_smoothing, self.min_cells, self.method)
        kept = linked_pairs(design.by_column(self.islands))
        return Engine(model, self.family, self.matrix, self.per_gene, self.scheduler, kept)


def _carried_over(
    priors: Priors,
    design: LineageDesign,
    nests: dict[str, Nest],
    level: int,
    coarse: Recipe,
    fine: Recipe,
) -> Priors:
    """Donors deviate in the same smooth ways, whatever the basis of the curves."""
    if priors.donors is None:
        return priors
    maps = {name: own.mapping(own.splines[0], own.splines[level]) for name, own in nests.items()}
    of_curves = block_diag(*(maps[curve.lineage] for curve in design.curves))
    n_fine, n_coarse = of_curves.shape

    def carried(donor: int, loadings: np.ndarray) -> np.ndarray:
        """The curves' columns come first, and the covariates' stay as they are."""
        rows, columns = fine.get().donor_columns(donor), coarse.get().donor_columns(donor)
        own = of_curves[np.ix_(rows[rows < n_fine], columns[columns < n_coarse])]
        return np.vstack([own @ loadings[: own.shape[1]], loadings[own.shape[1] :]])

    loadings = [carried(*own) for own in enumerate(priors.donors.loadings)]
    return replace(priors, donors=replace(priors.donors, loadings=loadings))
