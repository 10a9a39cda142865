"""What `fit_timecourse` returns."""

from collections.abc import Sequence
from typing import Literal, get_args

import numpy as np
import pandas as pd

from ...aliases import Data, Levels, Seed, Times
from ...data.observations import labels
from ...design.comparisons import Window
from ...design.conditions import Conditions
from ...design.contrast import Contrast
from ...design.factorial import term_comparisons
from ...engines.samples.additive_solution import GamSolution
from ...fits.comparing import along, between, grouped, pairs
from ...fits.fit import Where
from ...fits.questions import Question, question
from ...messages import NothingToCompareError, check_choice, check_window, listing
from ...stats.results import with_parts
from ...stats.statistic import Statistic
from ...status import Status
from ..additive.curve import SampleCurve
from ..additive.fit import GamFit

Test = Literal["calibrated", "permutation"]
Curves = Sequence[SampleCurve]


class TimecourseFit(GamFit):
    """Curves over measured time for every gene.

    Its tests have the columns and options that `LineageFit` describes. `test="permutation"` refers
    their p-values to those of all genes after `n_permutations` shuffles, which needs the counts.
    """

    _ranks_by_tests = True

    def __init__(
        self, solution: GamSolution, time: str, condition: str | None, factors: Conditions | None
    ) -> None:
        self.time, self.condition, self._factors = time, condition, factors
        super().__init__(solution)

    @question
    def test_time(
        self,
        *,
        conditions: Levels | None = None,
        per_condition: bool = False,
        min_log2_fold_change: float = 0.0,
        shrink: bool = False,
        level: float = 0.95,
        test: Test = "calibrated",
        n_permutations: int | None = None,
        rng: Seed = None,
        data: Data | None = None,
    ) -> pd.DataFrame:
        """Does the gene change over time, in any of the conditions?

        Returns
        -------
        A row per gene. The effect is the log2 ratio of a curve's highest point to its lowest, for
        the curve in `comparison`, which has the largest. It has no sign: `direction`, or with
        conditions `direction_<condition>`, says how each one moves, as in `describe`.

        Examples
        --------
        >>> fit.test_time(min_log2_fold_change=1).query("padj < 0.05")
        """
        check_choice("test", test, get_args(Test))
        fit, curves = self.with_data(data), self.select_curves(None, conditions)

        def tested(curves: Curves) -> Statistic:
            statistic = self._change_statistic(curves, min_log2_fold_change, level)
            if test == "calibrated":
                return statistic
            return fit._permuted(
                statistic,
                self.time,
                lambda other: other._change(other._like(curves)),
                min_log2_fold_change,
                n_permutations,
                rng,
            )

        groups = grouped("condition", curves) if per_condition and self.condition else {}
        parts = {name: self._test_table(tested(own)) for name, own in groups.items()}
        return with_parts(self._test_table(self._with_directions(tested(curves), curves)), parts)

    @question
    def test_condition(
        self,
        kind: Literal["any", "level", "shape"] = "any",
        *,
        term: str | None = None,
        window: Times | None = None,
        conditions: Levels | None = None,
        pairwise: bool = False,
        min_log2_fold_change: float = 0.0,
        shrink: bool = False,
        level: float = 0.95,
        test: Test = "calibrated",
        n_permutations: int | None = None,
        rng: Seed = None,
        data: Data | None = None,
    ) -> pd.DataFrame:
        """Do the conditions differ: in any way, in mean level, or in shape?

        With two factors, `term` is one of them, averaged over the other, or "interaction". Curves
        that share a baseline are compared at the times after it.

        Returns
        -------
        A row per gene. The effect is the mean difference or, for "shape", the late difference minus
        the early one. `difference` shows when they differ.

        Examples
        --------
        >>> fit.test_condition("shape", window=(0, 6))
        """
        check_choice("kind", kind, ("any", "level", "shape"))
        check_choice("test", test, get_args(Test))
        fit, curves = self.with_data(data), self.select_curves(None, conditions)
        if self.condition is None or len(curves) < 2:
            raise ValueError("This test needs two or more conditions. Fit with condition=.")
        if kind == "shape" and curves[0].size == 1:
            return self._test_table(Statistic.untested(self._status, Status.TOO_FEW_SAMPLES))
        if term is not None and (pairwise or conditions is not None):
            raise ValueError("term= uses all the conditions, so drop conditions= and pairwise=.")
        span = self._compared_span(window)

        def contrasts(fit: TimecourseFit, curves: Curves) -> list[Contrast]:
            if term is None:
                comparisons = between("condition", fit._like(curves))
            else:
                comparisons = term_comparisons(self._factors, list(fit._like(curves)), term)
            return along(fit._aligner(), comparisons, kind, span)

        def tested(curves: Curves) -> pd.DataFrame:
            statistic = self._test_contrasts(contrasts(self, curves), min_log2_fold_change, level)
            statistic = self._where_seen(statistic, curves, span)
            if test == "permutation":
                statistic = fit._permuted(
                    statistic,
                    str(self.condition),
                    lambda other: other._test_contrasts(
                        contrasts(other, curves), with_effect=False
                    ),
                    min_log2_fold_change,
                    n_permutations,
                    rng,
                )
            return self._test_table(statistic)

        if not contrasts(self, curves):
            raise NothingToCompareError(
                "The conditions share too few times in the window to be compared."
            )
        groups = pairs("condition", curves) if pairwise else {}
        parts = {name: tested(own) for name, own in groups.items()}
        return with_parts(tested(curves), parts)

    @question
    def test_nonlinearity(
        self, *, min_log2_fold_change: float = 0.0, shrink: bool = False, level: float = 0.95
    ) -> pd.DataFrame:
        """Does any condition's curve depart from a straight line, on the link scale?

        Returns
        -------
        A row per gene. The effect is the range of the departure from the nearest line, for the
        curve in `comparison`.

        Examples
        --------
        >>> fit.test_nonlinearity().query("padj < 0.05")
        """
        aligner, contrasts, departures = self._aligner(), [], {}
        for curve in self._curves:
            if contrast := aligner.against_line(curve):
                contrasts.append(contrast)
                times = curve.range_times
                rows, line = (
                    curve.shown_rows(times, self.design.n_columns),
                    np.vander(times - times.mean(), 2),
                )
                departures[curve.label] = rows - line @ np.linalg.lstsq(line, rows, rcond=None)[0]
        if not contrasts:
            raise ValueError("There are too few times or samples to tell a curve from a line.")
        statistic = self._test_contrasts(contrasts, with_effect=False)
        threshold = self._link_threshold(min_log2_fold_change)
        return self._test_table(
            self._smoothed_of().with_largest_range(
                statistic, departures, threshold, level, are_means=False
            )
        )

    def _standard_questions(self) -> dict[str, Question]:
        questions = {"time": Question("test_time")}
        if self.condition:
            questions["condition"] = Question("test_condition")
            for kind in ("level", "shape"):
                questions[f"condition_{kind}"] = Question("test_condition", {"kind": kind})
        for term in self._factor_terms:
            questions[f"condition_{term}"] = Question("test_condition", {"term": term})
        return questions | {"terms": Question("summary", is_listed=False)}

    @property
    def _factor_terms(self) -> list[str]:
        """What `term=` can test. It needs every combination."""
        if self._factors is None:
            return []
        sizes = [len(levels) for levels in self._factors.levels]
        is_crossed = min(sizes) > 1 and len(self._factors.combinations) == sizes[0] * sizes[1]
        return [*self._factors.factors, "interaction"] if is_crossed else []

    def _where_seen(self, statistic: Statistic, curves: Curves, span: Window) -> Statistic:
        """Missing values can leave a gene no time in the window at which two curves have any."""
        if self.dataset.missing is None:
            return statistic
        times = np.unique(self.design.frame[self.time])
        times = times if span is None else np.union1d(times.clip(*span), span)
        n_seen = np.sum([self._are_seen(curve, times, slice(None)) for curve in curves], axis=0)
        return statistic.without(n_seen.max(axis=1) < 2, Status.NO_OVERLAP)

    def _compared_span(self, window: Times | None) -> Window:
        """At a shared baseline the curves are equal whatever the data say."""
        span = None if window is None else tuple(self.clock.numbers(window))
        check_window(span)
        if not self.design.baseline.any():
            return span
        times = np.unique(self.design.frame[self.time])
        start, end = span or (times[0], times[-1])
        if end < times[1]:
            raise NothingToCompareError("The window holds no time after the shared baseline.")
        return max(start, times[:2].mean()), end

    def _places(self, where: Where) -> pd.DataFrame:
        """In `newdata`, two factors together name a condition."""
        if where.newdata is None or self._factors is None:
            return super()._places(where)
        newdata, names = where.newdata, self._factors.factors
        if set(names) <= set(newdata):
            levels = zip(*(labels(newdata[name]) for name in names), strict=True)
            newdata = newdata.assign(**{str(self.condition): list(map("_".join, levels))})
        elif set(names) & set(newdata) and not {"condition", self.condition} & set(newdata):
            raise ValueError(f"newdata needs both of {listing(names)}, or neither.")
        return super()._places(where._replace(newdata=newdata))

    def _redrawing(self, genes: np.ndarray, places: pd.DataFrame) -> np.ndarray | float:
        if self.time not in places or not self._curves[0].is_by_rank:
            return 0.0
        mean, times = self._smoothed.mean[genes], places[self.time].to_numpy(dtype=float)
        result, is_later = np.zeros((len(mean), len(places))), ~self.design.baseline
        for curve in self._curves:
            if self.condition in places:
                own, share = np.asarray(labels(places[self.condition]) == curve.condition), 1.0
            else:  # The conditions are averaged, as their rows are.
                own, share = (
                    np.ones(len(places), dtype=bool),
                    is_later[curve.cells].sum() / is_later.sum(),
                )
            if own.any():
                result[:, own] += share * curve.redrawing(mean, times[own])
        return result

    @property
    def _table_names(self) -> dict[str, str]:
        return {self.time: "time", **({self.condition: "condition"} if self.condition else {})}

    def _like(self, curves: Curves) -> list[SampleCurve]:
        """This fit's curves of the same conditions as those of another."""
        return self.select_curves(None, [own.label for own in curves] if self.condition else None)
