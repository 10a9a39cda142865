"""Runs a model over blocks of genes and gathers the core's arrays."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._native import core
from ..data.blocks import Scheduler
from ..data.matrix import Matrix
from ..data.per_gene import PerGene
from ..design.deviations import Tier
from ..stats.donor_variance import DonorPrior, learn_donor_prior
from ..stats.evidence import DonorVariances, Evidence
from ..stats.posterior import Posterior
from ..stats.shrinkage import DispersionPrior, fit_dispersion_prior

STATUSES = np.array(["ok", "all zero", "too few cells", "constant", "not converged"], dtype=object)
# About a tenth of a second's work, so that progress moves and Ctrl-C is heard.
_ROWS_PER_BLOCK = 1_000_000
_MOST_GENES_PER_BLOCK = 512

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Priors:
    """What the genes have in common, learnt from a pilot sample of them."""

    dispersion: DispersionPrior = DispersionPrior()  # noqa: RUF009
    donors: DonorPrior | None = None


@dataclass(frozen=True)
class Engine:
    model: Any
    family: str
    matrix: Matrix
    per_gene: PerGene
    scheduler: Scheduler
    cost: int  # Of one gene, in rows.

    def learn_priors(self, shrink_dispersion: bool, tiers: list[Tier]) -> Priors:
        shrink_dispersion &= self.family == "nb"
        if not (shrink_dispersion or tiers):
            return Priors()
        size = np.clip(self.matrix.n_genes // 10, 200 if tiers else 48, 500)
        genes = representative_genes(self.matrix, int(size))
        pilot, evidence = self._run(genes, Priors(), pilot=True)
        dispersion = DispersionPrior()
        if shrink_dispersion and len(genes):
            estimates = pilot["kappa"][:, 0], pilot["kappa_information"][:, 0]
            dispersion = fit_dispersion_prior(self._means(genes), *estimates)
        return Priors(
            dispersion, learn_donor_prior(tiers, evidence, self.scheduler) if tiers else None
        )

    def fit(self, genes: np.ndarray, priors: Priors) -> Arrays:
        """Arrays with a row per gene, in the order given."""
        return self._run(genes, priors, pilot=False)[0]

    def _run(self, genes: np.ndarray, priors: Priors, pilot: bool) -> tuple[Arrays, list[Any]]:
        evidence = {}

        def work(chosen: np.ndarray) -> Any:
            arrays, evidence[chosen[0]] = core.fit_block(
                self.model,
                getattr(core.Family, self.family),
                self.matrix.storage,
                chosen,
                priors.dispersion.at(self._means(chosen)),
                *self.per_gene.block(chosen),
                pilot,
                priors.donors and priors.donors.native,
            )
            return arrays

        arrays = gather_blocks(self.scheduler, genes, self.cost, work, None if pilot else "Fitting")
        return arrays, [gene for first in sorted(evidence) for gene in evidence[first]]

    def _means(self, genes: np.ndarray) -> np.ndarray:
        return self.matrix.survey.gene_totals[genes] / self.matrix.n_cells


def gather_blocks(
    scheduler: Scheduler,
    genes: np.ndarray,
    cost: int,
    work: Callable[[np.ndarray], Any],
    label: str | None,
) -> Arrays:
    """Runs `work` on blocks of increasing genes; its named arrays come back in the order given."""
    order = np.argsort(genes)
    blocks = scheduler.split(len(genes), min(_ROWS_PER_BLOCK // cost, _MOST_GENES_PER_BLOCK))
    arrays: Arrays = {}
    for block, part in scheduler.map(lambda block: work(genes[order[block]]), blocks, label):
        for name, values in part:
            if name not in arrays:
                arrays[name] = np.empty((len(genes), values.shape[1]))
            arrays[name][order[block]] = values
    return arrays


def representative_genes(matrix: Matrix, most: int, among: np.ndarray | None = None) -> np.ndarray:
    """Genes spread evenly over abundance, whatever their order and whichever are asked for."""
    survey = matrix.survey
    seen = survey.gene_detections >= min(20, matrix.n_cells // 2)
    candidates = np.flatnonzero(seen if among is None else seen & among)
    order = np.lexsort((survey.gene_detections[candidates], survey.gene_totals[candidates]))
    size = min(most, len(order))
    return candidates[order[((np.arange(size) + 0.5) * len(order) / max(size, 1)).astype(int)]]


def cell_evidence(
    posterior: Posterior, arrays: Arrays, priors: Priors, report: np.ndarray
) -> Evidence:
    """`report` maps all of the model's coefficients to those of the posterior."""
    df = np.maximum(arrays["effective_cells"] - arrays["parameters"], 1)[:, 0]
    if priors.donors is None:
        return Evidence(posterior, arrays["scale"][:, 0], df)
    donors = None
    if priors.donors.spreads is not None:
        variances = (arrays[f"variance_{name}"] for name in ("scales", "dfs", "shares"))
        donors = DonorVariances(report @ priors.donors.spreads @ report.T, *variances)
    # The core has already scaled the cells' part of the covariance.
    return Evidence(posterior, np.ones(len(df)), df, donors)
