"""An additive model's checked inputs, and the steps that fit it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .._native import core
from ..data.blocks import Scheduler
from ..data.dataset import Dataset
from ..data.matrix import Matrix
from ..design.formula import ParsedFormula, SmoothCall, evaluate, quoted
from ..design.gam import GamDesign
from ..design.series import Series, find_series
from ..design.unpenalised import UnpenalisedDesign, unpenalised_design
from ..stats.evidence import Evidence
from ..stats.gam_evidence import moderated_evidence
from ..stats.posterior import Posterior
from ..stats.serial import Serial, WorkingData, pool_serial
from ..stats.shrinkage import DispersionPrior, fit_dispersion_prior
from .engine import Arrays, gather_blocks, representative_genes

_RIDGE_SD, _TEST_SD = 30.0, 10.0
_PILOT_GENES, _REFERENCE_GENES, _SERIAL_GENES = 300, 2000, 6000
# The dispersions of genes with fewer counts a sample are mostly artefacts of small numbers.
_WELL_COUNTED = 5


@dataclass(frozen=True)
class GamProblem:
    dataset: Dataset
    genes: np.ndarray
    formula: ParsedFormula
    frame: pd.DataFrame  # The variables.
    offset: np.ndarray
    family: str
    time: str | None
    subject: str | None
    rho: float | str
    shrink: bool
    gcv: bool
    scheduler: Scheduler

    def solve(self) -> "GamSolution":
        notes: list[str] = []
        series = self._series(notes)
        design = GamDesign(*self._with_subjects(series), notes)
        unpenalised = unpenalised_design(design)
        fitter = _Fitter(self, design, unpenalised, series)
        prior, serial = fitter.learn()
        if series.repeats and self.rho == "auto":
            notes.append(serial.describe())

        reference = fitter.reference_genes(_REFERENCE_GENES if self.shrink else 0)
        fitted = np.union1d(self.genes, reference)
        arrays = fitter.run(fitted, prior, serial, self.rho == "gene", "Fitting")
        single = {name: values[:, 0] for name, values in arrays.items() if values.shape[1]}
        crossovers = {
            "nb": single["test_kappa"] - self.offset.mean(),
            "poisson": single["test_kappa"] + np.inf,
        }
        squares = single["residual_squares"]
        if self.family == "nb":
            # Pearson's statistic for skewed counts falls short by the variance of the fitted means.
            n, size = unpenalised.x.shape
            dispersion = np.exp(-single["test_kappa"]) * np.minimum(squares / (n - size), 4)
            squares = squares * (1 + np.minimum(dispersion, 1) * size / n)
        evidence, scale = moderated_evidence(
            unpenalised,
            Posterior(arrays["unsmoothed_mean"], arrays["unsmoothed_covariance"]),
            squares,
            single["informative_share"],
            single["mean"] if self.family == "gaussian" else np.log(single["mean"] + 1e-9),
            np.isin(fitted, reference),
            crossovers.get(self.family),
        )
        arrays["test_scale"] = scale[:, None]
        rows: Any = (
            slice(None)
            if np.array_equal(fitted, self.genes)
            else np.searchsorted(fitted, self.genes)
        )
        arrays = {name: values[rows] for name, values in arrays.items()}
        return GamSolution(self, design, unpenalised, series, serial, arrays, evidence[rows], notes)

    def _series(self, notes: list[str]) -> Series:
        series = None
        if self.time is not None:
            factors = self.frame.select_dtypes("category").drop(
                columns=self.subject or [], errors="ignore"
            )
            # A factor that gives curves is a likelier reason for a time to repeat than a batch is.
            first = [call.by.strip("`") for call in self.formula.smooths if call.by]
            factors = factors[
                sorted(factors, key=lambda name: name not in first)[
                    : None if self.subject else len(set(first))
                ]
            ]
            subject = self.frame[self.subject] if self.subject else None
            series = find_series(evaluate(self.time, self.frame).to_numpy(), subject, factors)
        if series is None and self.subject and self.rho != 0:
            raise ValueError(
                f"A subject in {self.subject!r} has two samples at the same time. Sum technical "
                "replicates, or pass rho=0 to keep only a random level per subject."
            )
        series = series or Series.independent(len(self.frame))
        if not series.repeats and self.rho not in ("auto", 0):
            raise ValueError("rho= needs series: name the subject= that was sampled repeatedly.")
        return series

    def _with_subjects(self, series: Series) -> tuple[ParsedFormula, pd.DataFrame]:
        """Adds a random level per subject and, if a subject has several series, per series."""
        if self.subject is None:
            return self.formula, self.frame
        n_subjects, n_series = self.frame[self.subject].nunique(), series.of_sample.max() + 1
        names, frame = [self.subject] * (1 < n_subjects < len(self.frame)), self.frame
        if series.repeats and n_series > n_subjects > 1:
            names.append(f"{self.subject} series")
            frame = frame.assign(**{names[-1]: pd.Categorical(series.of_sample.astype(str))})
        known = {call.expression for call in self.formula.smooths} | set(self.formula.ordinary)
        added = [SmoothCall(quoted(name), bs="re") for name in names if quoted(name) not in known]
        return replace(self.formula, smooths=(*self.formula.smooths, *added)), frame


@dataclass(frozen=True)
class GamSolution:
    problem: GamProblem
    design: GamDesign
    unpenalised: UnpenalisedDesign
    series: Series
    serial: Serial
    arrays: Arrays
    evidence: Evidence
    notes: list[str]


class _Fitter:
    """The core's view: samples in the order of their series."""

    def __init__(
        self, problem: GamProblem, design: GamDesign, unpenalised: UnpenalisedDesign, series: Series
    ) -> None:
        self._problem, self._series, self._matrix = problem, series, problem.dataset.matrix
        order = series.order
        if (np.diff(order) != 1).any():
            self._matrix = Matrix(self._matrix.values[order], problem.scheduler)
        self._test_x, self._offset = unpenalised.x[order], problem.offset[order]
        self._orders = unpenalised.orders
        counts = problem.family != "gaussian"
        self._means = problem.dataset.matrix.survey.gene_totals / len(order)
        self._model = core.Gam(
            x=design.x[order],
            offset=self._offset,
            smooths=[
                core.Smooth(design.columns(term.name)[term.n_free :], term.wiggliness)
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
        values, family = self._matrix.columns(genes).T, self._problem.family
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
        settings = self._model, getattr(core.Family, self._problem.family), serial.native(), own_rho

        def work(chosen: np.ndarray) -> Any:
            return core.fit_gam_block(
                *settings, self._matrix.storage, chosen, prior.at(self._means[chosen])
            )

        return gather_blocks(
            self._problem.scheduler, genes, self._cost * (1 + 20 * own_rho), work, label
        )
