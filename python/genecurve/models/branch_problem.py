"""A branch model's checked inputs, and the steps that fit it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..data.blocks import Scheduler
from ..data.dataset import Dataset
from ..data.forks import Fates, Fork
from ..data.per_gene import PerGene
from ..data.recipe import Recipe
from ..design.branches import BranchDesign, Shape
from ..design.conditions import Donors
from ..design.confounding import dependent_columns
from ..design.covariates import Covariates
from ..design.deviations import Tier
from ..design.lineages import SAMPLE_SD
from ..design.rows import Branching, Method, Rows, native_model
from ..messages import listing
from ..stats.evidence import Evidence
from ..stats.least_squares import least_squares, sandwich_df
from ..stats.posterior import Posterior, paired_forms
from ..stats.tails import log_tail
from ..stats.wood import wald_test
from .engine import Arrays, Engine, Priors, cell_evidence

_RIDGE_SD = 10.0


@dataclass(frozen=True)
class BranchProblem:
    dataset: Dataset
    genes: np.ndarray
    fates: Fates
    forks: list[Fork]
    shape: Shape
    usable: np.ndarray  # The cells with a time and, for counts, a library.
    covariates: Covariates
    donors: Donors | None
    offset: np.ndarray
    family: str
    robust: bool
    shrink: bool
    min_cells: int
    method: Method
    scheduler: Scheduler

    def at(self, branchpoint: float, **shape: Any) -> "BranchProblem":
        """The same with the first fork moved, and no progress bar."""
        forks = [Fork(branchpoint, self.forks[0].arms), *self.forks[1:]]
        quiet = replace(self.scheduler, progress=False)
        return replace(self, forks=forks, shape=replace(self.shape, **shape), scheduler=quiet)

    def solve(self, penalised: bool = False) -> "BranchSolution":
        design = BranchDesign(self.fates, self.forks, self.shape, self.usable)
        used, terms = design.used, self.covariates
        own = design.rows(design.time, design.probabilities)
        x = np.hstack(
            [own[:, : design.n_shared], terms.matrix.toarray(), own[:, design.n_shared :]]
        )[used]
        names = (
            ["time"] * design.n_shared + terms.terms + ["branch"] * (own.shape[1] - design.n_shared)
        )
        if len(x) <= x.shape[1] + 1:
            raise ValueError(f"{len(x)} cells are too few for {x.shape[1]} coefficients.")
        if len(dependent := dependent_columns(x.T @ x)):
            raise ValueError(
                f"These are confounded: {listing(dict.fromkeys(np.array(names)[dependent]))}. "
                "Drop a covariate or lower df. Branch probabilities must differ between cells."
            )
        if self.donors:
            terms = terms.with_factor("donor", np.where(used, self.donors.sample_of_cell, -1))
        reported = np.r_[
            : design.n_shared, design.n_shared + len(terms.terms) : own.shape[1] + len(terms.terms)
        ]
        reference = terms.matrix.T @ (used / used.sum())
        reference[: self._n_samples(design)] = 0
        report = np.eye(own.shape[1] + len(terms.terms))[reported]
        report[0, design.n_shared : design.n_shared + len(reference)] = reference

        if self.family == "gaussian" and not (penalised or self.donors):
            after = design.time[used] > self.forks[0].time
            options = self.genes, used, self.offset[used], self.robust, after, self.scheduler
            arrays = least_squares(x, report, self.dataset.matrix, *options)
            posterior = Posterior(arrays["smoothed_mean"], arrays["smoothed_covariance"])
            df = np.full(len(self.genes), float(len(x) - x.shape[1]))
            evidence = Evidence(posterior, np.ones(len(df)), df)
            return BranchSolution(
                self, design, terms, arrays, posterior, evidence, x if self.robust else None
            )
        arrays, priors = self._fit(
            design, terms, own[:, design.n_shared :], reference, reported, penalised
        )
        smoothed, unsmoothed = (
            Posterior(arrays[f"{name}_mean"], arrays[f"{name}_covariance"]).of(reported)
            for name in ("smoothed", "unsmoothed")
        )
        evidence = cell_evidence(unsmoothed, arrays, priors, report)
        return BranchSolution(self, design, terms, arrays, smoothed, evidence)

    def _n_samples(self, design: BranchDesign) -> int:
        """How many of the first covariate columns are donors' levels."""
        return self.donors.sample_of_cell[design.used].max() + 1 if self.donors else 0

    def _fit(
        self,
        design: BranchDesign,
        terms: Covariates,
        deviations: np.ndarray,
        reference: np.ndarray,
        reported: np.ndarray,
        penalised: bool,
    ) -> tuple[Arrays, Priors]:
        """The shared curve is the core's one curve, and the deviations are its last covariates."""
        cells, shift = np.flatnonzero(design.used), len(terms.terms)
        covariates = Covariates(
            terms.terms + ["branch"] * deviations.shape[1],
            terms.indicators,
            np.hstack([terms.continuous, deviations]),
        )
        branching = Branching(
            design.probabilities,
            design.deviation_basis(design.time),
            design.membership,
            np.sum([design.time > fork.time for fork in design.forks], axis=0),
            design.is_mixture and self.family != "gaussian",
        )
        rows = Rows(
            bases=[design.shared_pieces()],
            cell=cells,
            curve=np.zeros(len(cells), int),
            time=design.time[cells],
            weight=np.ones(len(cells)),
            offset=self.offset,
            covariates=covariates,
            donors=self.donors,
            reference=np.pad(reference, (0, deviations.shape[1])),
            method=self.method,
            branching=branching if design.deviations else None,
        )
        samples = slice(design.n_shared, design.n_shared + self._n_samples(design))
        ridge = np.full(len(reported) + shift, _RIDGE_SD**-2)
        ridge[samples] = SAMPLE_SD**-2
        bent = [own for own in design.deviations if penalised and own.name and len(own.wiggliness)]
        forks = [design.tested(fork) for fork in range(len(self.forks))]
        model = Recipe(
            native_model,
            rows,
            smooths=[(design.columns(own)[1:] + shift, own.wiggliness) for own in bent],
            ridge=ridge,
            weak=ridge,
            emphasis=ridge,
            curve_sets=[],
            sample_columns=samples,
            min_cells=self.min_cells,
            hypotheses=[
                np.concatenate([design.columns(own) for own in fork]) + shift
                for fork in forks
                if fork
            ],
        )
        tiers = []
        if self.donors:
            orders = np.r_[
                : design.n_shared, [1 + j for own in design.deviations for j in range(own.size)]
            ]
            maps = np.eye(len(ridge))[:, reported]
            present = range(self._n_samples(design))
            tiers = [Tier([[maps[model.get().donor_columns(donor)]] for donor in present], orders)]
        engine = Engine(model, self.family, self.dataset.matrix, PerGene(), self.scheduler)
        priors = engine.learn_priors(self.shrink, tiers)
        return engine.fit(self.genes, priors), priors


@dataclass(frozen=True)
class Divergence:
    """One fork's test. `stat` is on the chi-square scale."""

    stat: np.ndarray
    df: int
    residual_df: np.ndarray
    log_pvalue: np.ndarray
    dispersion: np.ndarray  # What the stored covariance is to be multiplied by.


@dataclass(frozen=True)
class BranchSolution:
    problem: BranchProblem
    design: BranchDesign
    covariates: Covariates
    arrays: Arrays
    smoothed: Posterior
    evidence: Evidence
    sandwiched: np.ndarray | None = None  # The model matrix, if the covariance is a sandwich.

    def _bartlett(self, fork: int, columns: np.ndarray) -> np.ndarray:
        """A likelihood ratio that rests on N counts is too large by about 1 / N, and a deviation's
        typical variance is about 4 / N.
        """
        design = self.design
        after = design.time[design.used & (design.time > design.forks[fork].time)]
        rows = design.deviation_basis(np.quantile(after, np.linspace(0, 1, 25)))[
            :, columns - design.n_shared
        ]
        variance = paired_forms(self.evidence.posterior.covariance(columns), rows, rows).mean(
            axis=1
        )
        return 1 + np.minimum(variance / (4 * len(columns)), 0.6)

    def divergence(self, fork: int) -> Divergence:
        design, evidence = self.design, self.evidence
        columns = np.concatenate([design.columns(own) for own in design.tested(fork)])
        df, dispersion = (
            evidence.df(np.eye(evidence.posterior.mean.shape[1])[columns]),
            evidence.dispersion,
        )
        if "ratios" in self.arrays:
            position = sum(bool(design.tested(earlier)) for earlier in range(fork))
            if self.problem.robust:
                # The sandwich is noisy for skewed counts, so it is trusted to raise the variance
                # further than to lower it.
                own = self.arrays["robust_scales"][:, position]
                dispersion = np.maximum(own, (3 * dispersion + np.minimum(own, dispersion)) / 4)
            stat = self.arrays["ratios"][:, position] / dispersion / self._bartlett(fork, columns)
        else:
            ok, stat = self.arrays["status"][:, 0] == 0, np.full(len(df), np.nan)
            moments = evidence[ok].at(columns)
            stat[ok] = wald_test(moments.mean, moments.covariance, df[ok])[0]
        shrinkage = np.ones(len(df))
        if self.sandwiched is not None:
            # Hotelling's T-squared.
            tested, skewness = columns + len(self.covariates.terms), self.arrays["skewness"][:, 0]
            wishart = np.minimum(sandwich_df(self.sandwiched, tested, skewness), df)
            df = np.maximum(wishart - len(columns) + 1, 1)
            shrinkage = df / np.maximum(wishart, df)
        log_p = log_tail(stat * shrinkage, np.ones((len(stat), len(columns))), df)
        return Divergence(stat, len(columns), df, log_p, dispersion)
