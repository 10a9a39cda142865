"""Runs a model over blocks of genes and gathers the core's arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._native import core
from ..data.blocks import Scheduler
from ..data.matrix import Matrix
from ..data.per_gene import PerGene
from ..design.deviations import Tier
from ..stats.donor_variance import DonorPrior, learn_donor_prior
from ..stats.shrinkage import DispersionPrior, fit_dispersion_prior

STATUSES = np.array(["ok", "all zero", "too few cells", "constant", "not converged"], dtype=object)
# About a tenth of a second's work, so that progress moves and Ctrl-C is heard.
_ROWS_PER_BLOCK = 1_500_000
_MOST_GENES_PER_BLOCK = 64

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
        order = np.argsort(genes)

        def work(block: slice) -> tuple[Arrays, list[Any]]:
            chosen = genes[order[block]]
            return core.fit_block(
                self.model,
                getattr(core.Family, self.family),
                self.matrix.storage,
                chosen,
                priors.dispersion.at(self._means(chosen)),
                *self.per_gene.block(chosen),
                pilot,
                priors.donors and priors.donors.native,
            )

        most = min(_ROWS_PER_BLOCK // self.cost, _MOST_GENES_PER_BLOCK)
        blocks = self.scheduler.split(len(genes), most)
        arrays: Arrays = {}
        evidence = []
        for block, (part, own) in self.scheduler.map(work, blocks, None if pilot else "Fitting"):
            evidence += own
            for name, values in part.items():
                if name not in arrays:
                    arrays[name] = np.empty((len(genes), values.shape[1]))
                arrays[name][order[block]] = values
        return arrays, evidence

    def _means(self, genes: np.ndarray) -> np.ndarray:
        return self.matrix.survey.gene_totals[genes] / self.matrix.n_cells


def representative_genes(matrix: Matrix, most: int) -> np.ndarray:
    """Genes spread evenly over abundance, whatever their order and whichever are asked for."""
    survey = matrix.survey
    candidates = np.flatnonzero(survey.gene_detections >= min(20, matrix.n_cells // 2))
    order = np.lexsort((survey.gene_detections[candidates], survey.gene_totals[candidates]))
    size = min(most, len(order))
    return candidates[order[((np.arange(size) + 0.5) * len(order) / max(size, 1)).astype(int)]]
