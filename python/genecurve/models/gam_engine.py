"""Learns an additive model's priors, and runs it over blocks of genes."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from .._native import core
from ..data.gather import Arrays, gather_blocks
from ..data.recipe import Recipe
from ..data.tiles import GeneBlock
from ..design.gam import GamDesign
from ..design.series import Series
from ..design.unpenalised import UnpenalisedDesign
from ..stats.serial import Serial, WorkingData, pool_serial
from ..stats.shrinkage import DispersionPrior, fit_dispersion_prior
from .engine import representative_genes

if TYPE_CHECKING:
    from .gam_problem import GamProblem

_RIDGE_SD, _TEST_SD = 30.0, 10.0
_PILOT_GENES, _SERIAL_GENES = 300, 6000
# The dispersions of genes with fewer counts a sample are mostly artefacts of small numbers.
_WELL_COUNTED = 5


class GamEngine:
    """The core's view: samples in the order of their series."""

    def __init__(
        self,
        problem: "GamProblem",
        design: GamDesign,
        unpenalised: UnpenalisedDesign,
        series: Series,
    ) -> None:
        self._problem, self._series, self._matrix = problem, series, problem.dataset.matrix
        order = series.order
        self._test_x, self._offset = unpenalised.x[order], problem.offset[order]
        self._orders = unpenalised.orders
        counts = problem.family != "gaussian"
        self._means = problem.dataset.matrix.survey.gene_totals / len(order)
        self._model = Recipe(
            _native_model,
            x=design.x[order],
            offset=self._offset,
            smooths=[
                (design.columns(term.name)[term.n_free :], term.wiggliness)
                for term in design.terms
                if len(term.wiggliness)
            ],
            ridge=np.full(design.x.shape[1], _RIDGE_SD**-2 if counts else 1e-8),
            test_x=self._test_x,
            test_prior=np.full(self._test_x.shape[1], _TEST_SD**-2 * counts),
            gaps=series.gaps,
            gcv=problem.gcv,
        )
        self._cost = len(order) * design.x.shape[1] ** 2 // 20 + 100

    def reference_genes(self, most: int) -> np.ndarray:
        counted = self._means >= _WELL_COUNTED
        among = counted if self._problem.family != "gaussian" and counted.sum() >= 50 else None
        return representative_genes(self._problem.dataset.matrix, most, among)

    def learn(self) -> tuple[DispersionPrior, Serial]:
        problem, prior = self._problem, DispersionPrior()
        serial = Serial(0.0 if isinstance(problem.rho, str) else problem.rho)
        few, many = self.reference_genes(_PILOT_GENES), self.reference_genes(_SERIAL_GENES)
        if len(few) == 0:
            return prior, serial
        pooled = problem.rho == "auto" and self._series.repeats
        if problem.shrink and problem.family == "nb":
            pilot = self.run(few, prior, Serial())
            estimates = pilot["kappa"][:, 0], pilot["kappa_information"][:, 0]
            prior = fit_dispersion_prior(self._means[few], *estimates)
        if pooled and prior.precision:
            prior = self._rescaled(prior, few, self._pool(few, prior))
        return prior, self._pool(many, prior) if pooled else serial

    def _rescaled(
        self, prior: DispersionPrior, genes: np.ndarray, serial: Serial
    ) -> DispersionPrior:
        """A fit that ignores correlation absorbs some of the noise, so its theta errs high."""
        abundant = genes[self._means[genes] >= np.median(self._means[genes])]
        squares = self.run(abundant, prior, serial)["residual_squares"]
        scale = np.nanmedian(squares) / (self._test_x.shape[0] - self._test_x.shape[1] - 2 / 3)
        return replace(prior, intercept=prior.intercept - np.log(scale))

    def _pool(self, genes: np.ndarray, prior: DispersionPrior) -> Serial:
        values, family = self._matrix.columns(genes)[self._series.order].T, self._problem.family
        if family == "gaussian":
            data = WorkingData(values - self._offset, np.zeros_like(values), np.ones(len(genes)))
        else:
            # Logs need no fit, and a fit would bend the working response toward itself.
            kappa = prior.at(self._means[genes])[:, 0]
            if not prior.precision:
                kappa = np.nan_to_num(self.run(genes, prior, Serial())["kappa"][:, 0])
            logs = np.log(values + 0.5) - self._offset
            means = np.exp(logs @ np.linalg.pinv(self._test_x).T @ self._test_x.T + self._offset)
            data = WorkingData(logs, 1 / means, np.exp(-kappa) * (family == "nb"))
        # Replicate series show their slow noise whatever the model; a lone one does not.
        replicated = self._series.of_sample.max() + 1 > (self._orders == 1).sum()
        coarse, flat = (
            self._test_x[:, self._orders <= top] for top in (np.inf if replicated else 3, 0)
        )
        return pool_serial(data, self._test_x, coarse, flat, self._series.gaps)

    def run(
        self,
        genes: np.ndarray,
        prior: DispersionPrior,
        serial: Serial,
        own_rho: bool = False,
        label: str | None = None,
    ) -> Arrays:
        problem, cost = self._problem, self._cost * (1 + 20 * own_rho)
        settings = self._model, problem.family, serial, own_rho
        work = partial(_fit_block, *settings, prior.at(self._means), self._series.order)
        return gather_blocks(problem.scheduler, self._matrix, genes, cost, work, label)


def _native_model(smooths: list[tuple[np.ndarray, np.ndarray]], **arrays: Any) -> Any:
    return core.Gam(smooths=[core.Smooth(*smooth) for smooth in smooths], **arrays)


def _fit_block(
    model: Recipe,
    family: str,
    serial: Serial,
    own_rho: bool,
    kappa_priors: np.ndarray,
    order: np.ndarray,
    block: GeneBlock,
) -> Any:
    storage, columns = block.storage, block.columns
    if (np.diff(order) != 1).any():
        storage, columns = core.dense_storage(block.dense()[order]), np.arange(len(columns))
    settings = model.get(), getattr(core.Family, family), serial.native(), own_rho
    return core.fit_gam_block(*settings, storage, columns, kappa_priors[block.genes])
