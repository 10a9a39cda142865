"""A branch model's checked inputs, and the steps that fit it."""

from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from ...data.blocks import Scheduler
from ...data.dataset import Dataset
from ...data.forks import Fates, Fork
from ...data.per_gene import PerGene
from ...design.branch_building import build_branch_design
from ...design.branch_columns import BranchColumns
from ...design.branch_segments import build_segment_design
from ...design.branches import BranchDesign, Shape, weights_on_arms
from ...design.conditions import Donors
from ...design.covariates import Covariates
from ...design.deviations import Tier
from ...design.rows import Method
from ...engines.cells import Arrays, Engine, Priors, cell_evidence
from ...engines.least_squares import least_squares, sandwich_df
from ...families import FAMILIES
from ...stats.evidence import Evidence
from ...stats.peers.wood import wald_test
from ...stats.posterior import Posterior, paired_forms
from ...stats.tails import log_tail
from ...status import Status

_LEAST_SHARE_SD = 0.01
_CURVED_DF, _CELLS_PER_DF = 4, 10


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

    def of_fork(self, position: int, with_later: bool = True) -> "BranchProblem":
        """The part of the tree that starts with this fork, on the cells of its arms."""
        fork = self.forks[position]
        later = [own for own in self.forks[position + 1 :] if set(own.labels) <= set(fork.labels)]
        part = replace(self, forks=[fork, *later] if with_later else [fork])
        if position == 0:
            return part
        share = self.fates.probabilities[:, fork.labels].sum(axis=1)
        usable = self.usable & (share > 0.5)
        if not usable.any():
            arms = " and ".join(map(self.fates.arm_name, fork.arms))
            raise ValueError(f"No cell is likelier on {arms} than elsewhere, so they have no time.")
        covariates = _within(self.covariates, usable)
        if share[usable].std() > _LEAST_SHARE_SD:
            # A gene of an earlier fork follows a cell's chance of being on none of these arms.
            times = self.fates.time[usable]
            leak = (1 - share[usable]) * (times - times.min())
            column = np.zeros(len(usable))
            column[usable] = (leak - leak.mean()) / leak.std()
            continuous = np.column_stack([covariates.continuous, column])
            covariates = Covariates(
                [*covariates.terms, "branch"], covariates.indicators, continuous
            )
        method: Method = "auto" if self.method == "nodes" else self.method
        return replace(part, usable=usable, covariates=covariates, method=method)

    def staged(self) -> "BranchProblem":
        """The same, ready for several fits in a row."""
        return replace(self, dataset=replace(self.dataset, matrix=self.dataset.matrix.staged()))

    def design(self) -> BranchDesign:
        design = build_branch_design(self.fates, self.forks, self.shape, self.usable)
        return build_segment_design(design) if self.shape.kind == "segments" else design

    def learn_priors(self) -> Priors:
        engine, tiers = self._engine(self._columns(), False, True)
        return engine.learn_priors(self.shrink, tiers)

    def solve(
        self, penalised: bool = False, priors: Priors | None = None, tested: bool = True
    ) -> "BranchSolution":
        """Unless `tested`, it leaves out the null fits and the sandwich, which only tests need."""
        columns = self._columns()
        design, terms = columns.design, columns.covariates
        # Only penalties identify a tree of splines, or a fork that a search moves up to the next.
        kind, is_tree = self.shape.kind, len(self.forks) > 1
        needs_penalty = kind == "segments" or (kind == "search" and is_tree)
        x = None if needs_penalty else columns.identifiable_matrix(self.covariates)
        if x is not None and not (FAMILIES[self.family].has_counts or penalised or self.donors):
            used, robust = design.used, self.robust and tested
            after = design.time[used] > self.forks[0].time
            options = self.genes, used, self.offset[used], robust, after, self.scheduler
            arrays = least_squares(x, columns.report, self.dataset.matrix, *options)
            posterior = Posterior(arrays["smoothed_mean"], arrays["smoothed_covariance"])
            df = np.full(len(self.genes), float(len(x) - x.shape[1]))
            evidence = Evidence(posterior, np.ones(len(df)), df)
            return BranchSolution(
                self, design, terms, arrays, posterior, evidence, x if robust else None
            )
        engine, tiers = self._engine(columns, penalised, tested)
        engine.check_room(len(self.genes))
        priors = priors or engine.learn_priors(self.shrink, tiers)
        arrays = engine.fit(self.genes, priors)
        smoothed, unsmoothed = (
            Posterior(arrays[f"{name}_mean"], arrays[f"{name}_covariance"])
            for name in ("smoothed", "unsmoothed")
        )
        evidence = cell_evidence(unsmoothed, arrays, priors, columns.report)
        return BranchSolution(self, design, terms, arrays, smoothed, evidence)

    def curved_tests(self) -> list["Divergence"]:
        """Each fork's, with the bends that every arm supports. Empty if they support none."""
        straight = self.design()
        if not all(map(straight.tested, range(len(self.forks)))):
            return []
        n_cells = min(
            weights.sum()
            for fork in straight.forks
            for weights in weights_on_arms(self.fates, fork, self.usable)
        )
        for df in range(min(_CURVED_DF, int(n_cells) // _CELLS_PER_DF), 1, -1):
            curved = replace(self, shape=replace(self.shape, df=df))
            columns = curved._columns()
            if columns.design.forks == straight.forks and columns.is_identifiable(self.covariates):
                solution = curved.solve()
                return [solution.divergence(fork) for fork in range(len(self.forks))]
        return []

    def _columns(self) -> BranchColumns:
        return BranchColumns(self.design(), self.covariates, self.donors)

    def _engine(
        self, columns: BranchColumns, penalised: bool, tested: bool
    ) -> tuple[Engine, list[Tier]]:
        mixes_means = FAMILIES[self.family].has_counts
        model = columns.model(
            self.offset, self.method, self.min_cells, mixes_means, penalised, tested
        )
        engine = Engine(model, self.family, self.dataset.matrix, PerGene(), self.scheduler)
        return engine, columns.donor_tiers(model.get()) if self.donors else []


def _within(covariates: Covariates, cells: np.ndarray) -> Covariates:
    """Without the columns that, on these cells, the level and the earlier columns explain."""
    x = np.column_stack([np.ones(cells.sum()), covariates.matrix[cells].toarray()])
    is_kept = np.zeros(x.shape[1], dtype=bool)
    gram = x.T @ x
    for column in range(x.shape[1]):
        is_kept[column] = True
        is_kept[column] = np.linalg.matrix_rank(gram[np.ix_(is_kept, is_kept)]) == is_kept.sum()
    binary, continuous = np.split(is_kept[1:], [covariates.indicators.shape[1]])
    return Covariates(
        list(compress(covariates.terms, is_kept[1:])),
        covariates.indicators[:, binary],
        covariates.continuous[:, continuous],
    )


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

    def means(self, genes: np.ndarray, cells: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Cells by genes. Each cell's is the mixture of its branches'."""
        design, terms, beta = self.design, self.covariates, self.arrays["coefficients"][genes].T
        covariates = slice(design.n_shared, design.n_shared + len(terms.terms))
        shift = terms.matrix[cells] @ beta[covariates] + self.problem.offset[cells, None]
        beta, total = np.delete(beta, covariates, axis=0), np.zeros_like(shift)
        branches = np.eye(len(design.fates.names))
        for on_branch, share in zip(branches, design.probabilities[cells].T, strict=True):
            link = design.rows(design.time[cells], on_branch[None]) @ beta + shift
            total += share[:, None] * FAMILIES[self.problem.family].mean(link)
        total[~design.used[cells]] = np.nan
        return total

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
                # On nodes, whose weights have both signs, that of a few counts can be negative.
                own = self.arrays["robust_scales"][:, position].clip(min=0)
                dispersion = np.maximum(own, (3 * dispersion + np.minimum(own, dispersion)) / 4)
            stat = self.arrays["ratios"][:, position] / dispersion / self._bartlett(fork, columns)
        else:
            ok, stat = self.arrays["status"][:, 0] == Status.OK, np.full(len(df), np.nan)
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
