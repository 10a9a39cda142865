"""An additive model's checked inputs, and the steps that fit it."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..data.blocks import Scheduler
from ..data.dataset import Dataset
from ..data.gather import gather_blocks
from ..data.tiles import GeneBlock
from ..design.formula import ParsedFormula, SmoothCall, evaluate, quoted
from ..design.gam import GamDesign
from ..design.series import Series, find_series
from ..design.unpenalised import UnpenalisedDesign, unpenalised_design
from ..stats.evidence import Evidence
from ..stats.gam_evidence import moderated_evidence
from ..stats.jackknife import jackknife_ratio, jackknife_weights, leverages
from ..stats.posterior import Posterior
from ..stats.serial import Serial
from .engine import Arrays
from .gam_engine import GamEngine

_REFERENCE_GENES = 2000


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
        engine = GamEngine(self, design, unpenalised, series)
        prior, serial = engine.learn()
        if series.repeats and self.rho == "auto":
            notes.append(serial.describe())

        reference = engine.reference_genes(_REFERENCE_GENES if self.shrink else 0)
        fitted = np.union1d(self.genes, reference)
        arrays = engine.run(fitted, prior, serial, self.rho == "gene", "Fitting")
        single = {name: values[:, 0] for name, values in arrays.items() if values.shape[1]}
        crossovers = {
            "nb": single["test_kappa"] - self.offset.mean(),
            "poisson": single["test_kappa"] + np.inf,
        }
        squares = single["residual_squares"]
        if self.family == "nb":
            squares = squares * self._shortfall(unpenalised, fitted, arrays)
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

    def _shortfall(
        self, design: UnpenalisedDesign, genes: np.ndarray, arrays: Arrays
    ) -> np.ndarray:
        """The factor by which Pearson's statistic understates the variance of skewed counts."""
        n, size = design.x.shape
        trend = np.exp(-arrays["test_kappa"][:, 0])
        scale = arrays["residual_squares"][:, 0] / design.residual_df
        # For the negative binomial, it is by the variance of the fitted means.
        factors = 1 + np.minimum(trend * np.minimum(scale, 4), 1) * size / n
        weights = jackknife_weights(trend * scale)
        if len(rows := np.flatnonzero(weights > 0)):
            own = genes[rows], arrays["unsmoothed_mean"][rows], (trend * np.maximum(scale, 1))[rows]
            work = partial(_jackknife_block, design.x, leverages(design.x), self.offset, *own)
            ratios = gather_blocks(self.scheduler, self.dataset.matrix, own[0], n, work)["ratio"]
            factors[rows] = np.maximum(factors[rows], 1 + weights[rows] * (ratios - 1))
        return factors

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


def _jackknife_block(
    x: np.ndarray,
    leverage: np.ndarray,
    offset: np.ndarray,
    genes: np.ndarray,
    coefficients: np.ndarray,
    dispersions: np.ndarray,
    block: GeneBlock,
) -> Arrays:
    rows = np.searchsorted(genes, block.genes)
    means = np.exp(x @ coefficients[rows].T + offset[:, None])
    return {"ratio": jackknife_ratio(leverage, block.dense(), means, dispersions[rows])}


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
