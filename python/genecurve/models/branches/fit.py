"""What `fit_branches` returns."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ...aliases import Data, Genes
from ...data.blocks import slices
from ...data.forks import parent_of
from ...engines.cells import methods_used
from ...engines.estimates import Estimates
from ...families import FAMILIES
from ...fits.curve_fit import CurveFit
from ...fits.questions import Question, presented, question
from ...fits.study import Study
from ...messages import NothingToCompareError, check_whole
from ...quality.labelling import Labelling, cell_labelling
from ...saving.counts import Source
from ...stats.posterior import paired_forms
from ...stats.results import long_table, side_by_side
from ...stats.statistic import Statistic
from ...status import Status, labels_of
from .branchpoint import Branchpoint
from .checks import ResidualChecks
from .curve import BranchCurve
from .diagnosis import rival_aics, variants
from .divergence import deviation_test, with_curved_test, with_drawn_effect
from .problem import BranchSolution, Divergence
from .search import Onsets, Search, profile_intervals

_VALUES_PER_BLOCK = 2**21


class BranchFit(CurveFit[BranchCurve]):
    """A trunk and its branches for every gene. Each branch's curve starts with the trunk.

    Attributes
    ----------
    branchpoint, branchpoint_interval
        The first fork's time and, if it was estimated, its 95% interval. `forks` has every fork's.
    """

    def __init__(
        self,
        solution: BranchSolution,
        notes: list[str],
        shown: BranchSolution | None = None,
        searches: Sequence[Branchpoint] = (),
        curved_tests: Sequence[Divergence] = (),
    ) -> None:
        """`shown` gives the curves, if `solution` does not. The last two have an entry per fork,
        if the forks were estimated, and if a curved test joins the linear one.
        """
        self._curved_tests = curved_tests
        self._solution, self._shown, self._searches = solution, shown or solution, searches
        self._problem = problem = solution.problem
        self.design, self.branchpoint = solution.design, problem.forks[0].time
        self.branchpoint_interval = searches[0].interval if searches else None
        self._follows_cells = self._shown.design.shape.kind == "segments"
        self._onsets: dict[int, Onsets] = {}
        study = Study(
            problem.dataset, problem.genes, problem.family, notes, problem.scheduler.local
        )
        tested = self._shown if self._follows_cells else solution
        typical_offset = problem.offset[self.design.used].mean()
        crossover = FAMILIES[problem.family].crossover(tested.arrays["kappa"][:, 0], typical_offset)
        evidence = replace(tested.evidence, crossover=crossover)
        estimates = Estimates(self._shown.smoothed, evidence, self._shown.arrays)
        super().__init__(study, estimates, problem.offset, typical_offset)
        self._evidence_for_bands = self._shown.evidence
        self.genes = self._gene_table(
            {
                **self._likelihood_columns(self._arrays["edf"].sum(axis=1)),
                **self._coefficients(),
                "method": methods_used(self._arrays),
            }
        )

    @property
    def branches(self) -> list[str]:
        """The labels that have a curve."""
        return [self.design.fates.names[label] for label in self.design.forks[0].labels]

    @property
    def forks(self) -> pd.DataFrame:
        """A row per fork: its arms, its time and, if that was estimated, its 95% interval."""
        forks, name = self.design.all_forks, self.design.fates.arm_name
        intervals = [own.interval for own in self._searches] or [(np.nan, np.nan)] * len(forks)
        rows = [
            (" vs ".join(map(name, fork.arms)), fork.time, *interval)
            for fork, interval in zip(forks, intervals, strict=True)
        ]
        numbers = pd.RangeIndex(1, len(forks) + 1, name="fork")
        return pd.DataFrame(rows, numbers, ["arms", "time", "lower", "upper"])

    @property
    def coverage(self) -> pd.DataFrame:
        """A row per fork and arm: its cells after the branchpoint, and whether they are enough."""
        design, rows = self.design, []
        for fork, kept, arms in zip(design.all_forks, design.forks, design.coverage, strict=True):
            for arm, weights in zip(fork.arms, arms, strict=True):
                times = pd.Series(design.fates.time[weights > 0.1 * weights.max()])
                rows.append(
                    {
                        "branchpoint": fork.time,
                        "branch": design.fates.arm_name(arm),
                        "cells": weights.sum(),
                        "first": times.min(),
                        "last": times.max(),
                        "status": (Status.OK if arm in kept.arms else Status.THIN_BRANCH).label,
                    }
                )
        return pd.DataFrame(rows)

    @property
    def model_matrix(self) -> pd.DataFrame:
        """The shared curve's columns and the deviations', for the cells in use."""
        design = self.design
        names = [f"shared_{j}" for j in range(design.n_shared)]
        names += [
            f"{own.name or f'fork_{own.fork + 1}'}_{j}"
            for own in design.deviations
            for j in range(own.size)
        ]
        rows = design.rows(design.time, design.probabilities)
        return pd.DataFrame(rows, self.dataset.observations.obs.index, names)[design.used]

    @question
    def test_divergence(
        self,
        fork: int = 1,
        *,
        min_log2_fold_change: float = 0.0,
        shrink: bool = False,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Do the branches differ after the branchpoint? Forks count from 1, in order of time.

        Returns
        -------
        A row per gene. `stat` over `df` is an F statistic on `residual_df`. The effect is the
        branches' difference where the shorter one ends, from `log2_fold_change_lower` to
        `log2_fold_change_upper`. `slope_difference` is b3, or a curved deviation's mean slope, on
        the link scale; `se`, `t`, `lower` and `upper` are its own. Of several branches,
        `comparison` names that with the largest |t|. With `df="auto"`, the p-value joins
        `pvalue_linear` and `pvalue_curved`, and `stat` is of the one that decided it.

        Examples
        --------
        >>> fit.test_divergence(min_log2_fold_change=0.5).query("padj < 0.05")
        """
        check_whole("fork", fork, 1, len(self.design.forks))
        statistic = self._divergence(fork - 1, level)
        n_candidates = max(len(self.design.tested(fork - 1)), 1)
        beyond = statistic.beyond(self._link_threshold(min_log2_fold_change), n_candidates)
        return self._test_table(beyond, prefixed=True)

    @question
    def divergence_times(
        self, fork: int = 1, *, level: float = 0.95, data: Data | None = None
    ) -> pd.DataFrame:
        """When does each gene's own deviation start? Forks count from 1, in order of time.

        Returns
        -------
        A row per gene. The p-value, for any divergence, accounts for the search. The `time` and its
        profile interval, `lower` to `upper`, mean something only where that is significant.

        Examples
        --------
        >>> fit.divergence_times().query("padj < 0.05").sort_values("time")
        """
        check_whole("fork", fork, 1, len(self.design.forks))
        found = self.with_data(data)._onsets_at(fork - 1)
        times = profile_intervals(found.times, found.gains, level)
        df, columns = (
            np.full(len(found.stat), found.df),
            dict(zip(("time", "lower", "upper"), times, strict=True)),
        )
        return self._test_table(
            Statistic(self._status, found.stat, df, df + np.inf, found.log_pvalue, columns=columns)
        )

    @presented
    def compare_models(self, *, data: Data | None = None) -> pd.DataFrame:
        """Is the gene better fitted by one curve, by branches, or by unrelated curves?

        Unrelated curves need not meet at the fork, nor agree before it where cells have labels.

        Returns
        -------
        A row per gene, with `aic_pooled`, `aic_branching`, `aic_unrelated` and the `best`.

        Examples
        --------
        >>> fit.compare_models()["best"].value_counts()
        """
        table = pd.DataFrame(rival_aics(self.with_data(data)._problem.staged()), self._gene_index)
        lowest = np.where(table.isna().any(axis=1), -1, table.to_numpy().argmin(axis=1))
        best = np.array([*table, None])[lowest]
        return table.add_prefix("aic_").assign(best=best, status=labels_of(self._status))

    @presented
    def sensitivity(
        self,
        genes: Genes | None = None,
        *,
        branchpoints: Sequence[float] | None = None,
        dfs: Sequence[int] = (1, 2, 3, 5),
        data: Data | None = None,
    ) -> pd.DataFrame:
        """The first fork's test under other choices.

        It varies the branchpoint (by default by up to a fifth of the way to either end), df, the
        knots' placement, and the scale: counts against their log, or values against their ranks.

        Returns
        -------
        A row per gene, `choice` and `value`, with `slope_difference`, `se` and the p-values.

        Examples
        --------
        >>> fit.sensitivity("gene_1")
        """
        chosen, start = self.find_genes(genes), self.branchpoint
        problem = self.with_data(data)._problem.staged().at(start)
        problem = replace(problem, genes=problem.genes[chosen])
        if branchpoints is None:
            first = self.design.time[self.design.used].min()
            last = min([self.coverage["last"].min(), *(fork.time for fork in problem.forks[1:])])
            steps = np.interp([-2, -1, 0, 1, 2], [-10, 0, 10], [first, start, last])
            branchpoints = list(np.unique(steps))
        others = variants(problem, branchpoints, dfs, self.typical_offset[0])
        # Donors' priors belong to one design, but that of the dispersion serves them all.
        priors = None if problem.donors else problem.learn_priors()
        tables = [
            BranchFit(own.problem.solve(priors=priors), []).test_divergence() for own in others
        ]
        shown = ["slope_difference", "se", "pvalue", "padj", "status"]
        columns = side_by_side(
            [{name: table[name].to_numpy() for name in shown} for table in tables]
        )
        places = pd.DataFrame([own[:2] for own in others], columns=["choice", "value"])
        return long_table(self._gene_index[chosen], places, columns)

    @presented
    def diagnostics(
        self, genes: Genes | None = None, *, max_cells: int = 20_000, data: Data | None = None
    ) -> pd.DataFrame:
        """Do the Pearson residuals look as the model assumes?

        With `df="auto"` they are the linear model's. With more than `max_cells` cells, all of this
        is from that many, drawn at random.

        Returns
        -------
        A row per gene. `mean_` and `sd_` are by branch after the fork. `spread_pvalue` tests for a
        spread that changes with time or branch, and `curvature_pvalue` for bends that the model
        lacks. `influence` is how many SEs the `influential_cell` moves the first slope difference.

        Examples
        --------
        >>> fit.diagnostics().nlargest(5, "influence")
        """
        check_whole("max_cells", max_cells, 100, 10**12)
        dataset, design, chosen = self.with_data(data).dataset, self.design, self.find_genes(genes)
        if not design.tested(0):
            raise NothingToCompareError("A branch is too thin for diagnostics; see fit.coverage.")
        used = np.flatnonzero(design.used)
        if len(used) > max_cells:
            used = np.sort(np.random.default_rng(0).choice(used, max_cells, replace=False))
        matrix, checks = (
            dataset.matrix.of_cells(used),
            ResidualChecks(design, self._solution.covariates, used),
        )
        model, parts = self._solution if self._follows_cells else self._shown, []
        for block in slices(len(chosen), _VALUES_PER_BLOCK // len(used)):
            means = model.means(chosen[block], used)
            raw = matrix.columns(self._study.positions[chosen[block]]) - means
            residuals = self._pearson(raw, means, chosen[block])
            parts.append(checks.table(residuals, dataset.observations.obs.index[used]))
        table = pd.concat(parts).set_axis(self._gene_index[chosen])
        return table.assign(status=labels_of(self._status[chosen]))

    def _labelling(self) -> Labelling:
        return cell_labelling(self._curves, self.offset).with_donors(self._problem.donors)

    def _standard_questions(self) -> dict[str, Question]:
        questions = {"divergence": Question("test_divergence")}
        for fork in range(2, len(self.design.forks) + 1):
            questions[f"divergence_fork_{fork}"] = Question("test_divergence", {"fork": fork})
        if self._searches:
            questions["divergence_times"] = Question("divergence_times")
        for fork in range(2, len(self._searches) + 1):
            questions[f"divergence_times_fork_{fork}"] = Question(
                "divergence_times", {"fork": fork}
            )
        return questions

    @cached_property
    def _curves(self) -> list[BranchCurve]:
        if not self.branches:
            raise NothingToCompareError("No branch has enough cells for a curve; see fit.coverage.")
        return [BranchCurve.of(self._shown.design, label) for label in self.design.forks[0].labels]

    def _onsets_at(self, fork: int) -> Onsets:
        if fork not in self._onsets:
            parent = parent_of(self._problem.forks, fork)
            earliest = -np.inf if parent is None else self._problem.forks[parent].time
            self._onsets[fork] = Search(self._problem.of_fork(fork), earliest).onsets()
        return self._onsets[fork]

    def _divergence(self, fork: int, level: float) -> Statistic:
        support = None if self._follows_cells else self._support
        statistic = deviation_test(self._solution, fork, support, level)
        if not (tested := self.design.tested(fork)):
            return statistic
        if self._follows_cells:
            curved = self._curved_tests[fork] if self._curved_tests else None
            statistic = with_curved_test(statistic, curved)
            statistic = with_drawn_effect(statistic, self._shown, fork, self._support, level)
        if self._searches:
            df = sum(own.size for own in tested)
            log_pvalue = self._searches[fork].corrected(statistic.log_pvalue, df)
            statistic = replace(statistic, log_pvalue=log_pvalue)
        return statistic

    def _means(self, genes: np.ndarray) -> np.ndarray:
        return self._shown.means(genes)

    def _options_for_scores(self, options: dict[str, Any]) -> dict[str, Any]:
        """The forks stay where the genes put them."""
        names = self.design.fates.names
        forks = [
            (fork.time, [[names[label] for label in arm] for arm in fork.arms])
            for fork in self.design.all_forks
        ]
        return options | {"branchpoint": forks, "branches": None}

    def _adopt(self, source: Source) -> None:
        super()._adopt(source)
        self._problem = replace(self._problem, dataset=self.dataset)

    def _coefficients(self) -> dict[str, np.ndarray]:
        """Those of the linear model, per unit of time, and each branch's final slope."""
        design, evidence = self.design, self._solution.evidence
        if design.shape.df > 1:
            return {}
        beta = evidence.posterior.mean
        unit = np.eye(beta.shape[1]) / design.unit
        rows = {"b0": unit[0] * design.unit, "b1": unit[1]}
        if design.has_hinge:
            rows["b2"] = unit[2]
        tested = [own for own in design.deviations if own.name]
        for own in tested:
            rows["b3" if len(tested) == 1 else f"b3_{own.name}"] = unit[design.columns(own)[0]]
        stacked = np.array(list(rows.values()))
        ses = np.sqrt(paired_forms(evidence.at(slice(None)).covariance, stacked, stacked))
        columns = dict(zip(rows, (beta @ stacked.T).T, strict=True))
        columns |= {f"se_{name}": own for name, own in zip(rows, ses.T, strict=True)}
        for name in self.branches:
            deviations = design.membership[design.fates.names.index(name)] @ unit[design.n_shared :]
            columns[f"slope_{name}"] = beta @ (rows["b1"] + rows.get("b2", 0) + deviations)
        return columns
