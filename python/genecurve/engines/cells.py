"""Runs a model over blocks of genes and gathers the core's arrays."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .._native import core
from ..data.blocks import Scheduler
from ..data.gather import Arrays, gather_blocks, map_genes
from ..data.matrix import Matrix
from ..data.per_gene import PerGene
from ..data.recipe import Recipe
from ..data.tiles import GeneBlock
from ..design.deviations import Tier
from ..families import FAMILIES
from ..memory import check_room
from ..stats.curve_check import CurveCheck, Stretches
from ..stats.dispersion_prior import DispersionPrior
from ..stats.donor_variance import DonorPrior, learn_donor_prior
from ..stats.evidence import DonorVariances, Evidence
from ..stats.posterior import Posterior
from .failures import mark_failures
from .pilot import dispersion_prior, representative_genes

_CELLS_RUNG = 3  # The core climbs through three ever finer sets of nodes, and then takes the cells.
# The pilot keeps a few kB for each donor and gene. With many donors, few genes say enough.
_PILOT_DONOR_GENES, _FEWEST_PILOT_GENES = 250_000, 50


@dataclass(frozen=True)
class Priors:
    """What the genes have in common, learnt from a pilot sample of them."""

    dispersion: DispersionPrior = DispersionPrior()  # noqa: RUF009
    donors: DonorPrior | None = None


@dataclass(frozen=True)
class Engine:
    model: Recipe
    family: str
    matrix: Matrix
    per_gene: PerGene
    scheduler: Scheduler
    kept_pairs: np.ndarray | None = None  # Marks the covariances' entries that are not always zero.

    def check_room(self, n_genes: int) -> None:
        """A gene keeps two covariances of the reported columns, and two numbers for every one."""
        size = len(self.model.call.keywords["reported"])
        pairs = size * (size + 1) // 2 if self.kept_pairs is None else int(self.kept_pairs.sum())
        check_room(n_genes, 2 * pairs + 4 * size + 2 * len(self.model.call.keywords["ridge"]))

    def learn_priors(self, shrink_dispersion: bool, tiers: list[Tier]) -> Priors:
        shrink_dispersion &= FAMILIES[self.family].has_theta
        if not (shrink_dispersion or tiers):
            return Priors()
        size = np.clip(self.matrix.n_genes // 10, 200 if tiers else 48, 500)
        if tiers:
            size = min(size, max(_PILOT_DONOR_GENES // len(tiers[0].maps), _FEWEST_PILOT_GENES))
        genes = np.sort(representative_genes(self.matrix, int(size)))
        work = self._work(Priors(), pilot=True)
        blocks = map_genes(self.scheduler, self.matrix, genes, self._cost, work, self._others)
        parts = [part for _, part in blocks]
        dispersion, donors = DispersionPrior(), None
        if shrink_dispersion and parts:
            pilot = {name: np.vstack([own[name] for own, _ in parts]) for name in parts[0][0]}
            dispersion = dispersion_prior(self.matrix, genes, pilot)
        if tiers:
            evidence = [gene for _, own in parts for gene in own]
            donors = learn_donor_prior(tiers, evidence, self.scheduler)
        return Priors(dispersion, donors)

    def fit(self, genes: np.ndarray, priors: Priors, check: CurveCheck | None = None) -> Arrays:
        """Arrays with a row per gene, in the order given. A `check` adds its own."""
        self.check_room(len(genes))
        fit = self._work(priors, pilot=False, stretches=check.stretches if check else None)
        work = partial(_fit_arrays, fit, check, self.kept_pairs)
        return gather_blocks(
            self.scheduler, self.matrix, genes, self._cost, work, "Fitting", self._others
        )

    def _work(
        self, priors: Priors, pilot: bool, stretches: Stretches | None = None
    ) -> Callable[..., Any]:
        donors = Recipe(DonorPrior.native, priors.donors) if priors.donors else None
        kappa_priors = priors.dispersion.at(self.matrix.gene_means)
        return partial(_fit_block, self.model, self.family, kappa_priors, donors, pilot, stretches)

    @property
    def _cost(self) -> int:
        """About how many rows' worth of work a gene is."""
        non_zeros = self.matrix.survey.gene_detections.mean()
        return self.model.get().cost + int(non_zeros) // 4

    @property
    def _others(self) -> list[Matrix | None]:
        return [self.per_gene.weights, self.per_gene.offsets]


def _fit_block(
    model: Recipe,
    family: str,
    kappa_priors: np.ndarray,
    donors: Recipe | None,
    pilot: bool,
    stretches: Stretches | None,
    block: GeneBlock,
    *per_gene: GeneBlock | None,
) -> tuple[Arrays, list[Any]]:
    """The arrays and, from a pilot with donors, each gene's evidence about them."""
    weights, offsets = (np.empty((0, 0)) if each is None else each.dense().T for each in per_gene)
    arrays, evidence = core.fit_block(
        model.get(),
        FAMILIES[family].native,
        block.storage,
        block.columns,
        kappa_priors[block.genes],
        weights,
        offsets,
        pilot,
        donors.get() if donors else None,
        stretches.of_cell if stretches else np.empty(0, np.int32),
        len(stretches.n_cells) if stretches else 0,
    )
    return dict(arrays), evidence


def _fit_arrays(
    fit: Callable[..., Any], check: CurveCheck | None, kept_pairs: np.ndarray | None, *blocks: Any
) -> Arrays:
    arrays, _ = fit(*blocks)
    if check:
        totals = arrays.pop("stretch_totals")
        arrays |= check.run(arrays, totals, *blocks)
    if kept_pairs is not None and not kept_pairs.all():
        for name in ("smoothed_covariance", "unsmoothed_covariance"):
            arrays[name] = arrays[name][:, kept_pairs]
    needed = "smoothed_mean", "smoothed_covariance", "unsmoothed_mean", "unsmoothed_covariance"
    return mark_failures(arrays, arrays["scale"], *(arrays[name] for name in needed))


def methods_used(arrays: Arrays) -> np.ndarray:
    """What each gene was fitted on. Least squares, which has no rungs, is on the cells."""
    rungs = arrays.get("rung", np.full_like(arrays["kappa"], _CELLS_RUNG))[:, 0]
    return np.where(
        np.isnan(rungs), "none", np.where(rungs < _CELLS_RUNG, "nodes", "cells")
    ).astype(object)


def cell_evidence(
    posterior: Posterior, arrays: Arrays, priors: Priors, report: np.ndarray
) -> Evidence:
    """`report` maps the model's coefficients, less the samples' levels, to the posterior's."""
    df = np.maximum(arrays["effective_cells"] - arrays["parameters"], 1)[:, 0]
    if priors.donors is None:
        return Evidence(posterior, arrays["scale"][:, 0], df)
    donors = None
    if priors.donors.spreads is not None:
        variances = (arrays[f"variance_{name}"] for name in ("scales", "dfs", "shares"))
        donors = DonorVariances(report @ priors.donors.spreads @ report.T, *variances)
    # The core has already scaled the cells' part of the covariance.
    return Evidence(posterior, np.ones(len(df)), df, donors)
