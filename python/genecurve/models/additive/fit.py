"""What `fit_gam` returns."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from ..._native import core
from ...aliases import Band, Data, Genes, Seed
from ...data.blocks import slices
from ...data.matrix import NoCountsError
from ...design.contrast import Contrast
from ...design.formula import MOST_COLUMNS, evaluate
from ...design.permutation import permuter
from ...design.series import find_series
from ...design.smooths import MOST_KNOTS
from ...design.terms import Term
from ...engines.estimates import Estimates
from ...engines.samples.additive_problem import GamProblem
from ...engines.samples.additive_solution import GamSolution, solve
from ...engines.samples.basis_size import best_sizes
from ...fits.curve_fit import PATH_POINTS, CurveFit
from ...fits.fit import Links, Residual, Where
from ...fits.questions import Question, presented, question
from ...fits.ranking import row_columns
from ...fits.smoothed import Block, Smoothed
from ...fits.study import Study
from ...messages import NothingToCompareError, check_choice, check_whole
from ...quality.labelling import Labelling, with_factors
from ...saving.counts import Source
from ...stats.bands import KNOWN_DF, critical_values
from ...stats.effects import Effect, clipped
from ...stats.results import empirical_log_pvalues, long_table, side_by_side
from ...stats.statistic import Statistic
from ...stats.support import inverse_gram
from ...status import Status, labels_of
from . import checks
from .curve import SampleCurve, curve_axis, ordinary_variables, sample_curves
from .terms import (
    at_extreme_levels,
    coefficient_name,
    find_term,
    mean_rows,
    shuffled_variable,
    term_contrasts,
    term_rows,
    wood_statistic,
)
from .testing import are_unknown, mixed_statistic, random_statistic

# Enough permuted p-values, over all genes, to resolve a BH threshold.
_NULL_PVALUES = 50_000
# A curve with no penalty rings between a few sampled times, and its band covers 97% at 95%.
_BAND_SMOOTHING = 0.1
# Places may each name another subject, and a gene's covariance holds the square of their number.
_PLACES_AT_A_TIME = 50


class GamFit(CurveFit[SampleCurve]):
    """An additive model for every gene.

    Its curves run along the first smooth's variable, one for each level of the factors that the
    smooths are `by`. Those levels are its `conditions`. With no smooth, they run along the first
    numeric variable, one for each level of the factors.
    """

    _ranks_by_tests = False
    _has_broad_contrasts = True

    def __init__(self, solution: GamSolution) -> None:
        problem, arrays = solution.problem, solution.arrays
        study = Study(
            problem.dataset, problem.genes, problem.family, solution.notes, problem.scheduler.local
        )
        estimates = Estimates(solution.shown, solution.evidence, arrays)
        super().__init__(study, estimates, problem.offset, problem.offset.mean())
        self._solution, self.design, self.serial = solution, solution.design, solution.serial
        self.genes = self._gene_table(self._gene_columns())

    @cached_property
    def time_name(self) -> str:  # type: ignore[override]
        return self._table_names.get(self.axis[0], self.axis[0]) if self._has_curves else "time"

    @cached_property
    def _time_columns(self) -> tuple[str, ...]:  # type: ignore[override]
        return self.time_name, "peak_time", "onset", "start", "end"

    @property
    def axis(self) -> tuple[str, list[str]]:
        """The variable that curves run along, and the factors that give each its own."""
        return curve_axis(self.design)

    @question
    def summary(
        self,
        test: Literal["calibrated", "wood", "permutation"] = "calibrated",
        *,
        min_log2_fold_change: float = 0.0,
        shrink: bool = False,
        level: float = 0.95,
        n_permutations: int | None = None,
        rng: Seed = None,
        data: Data | None = None,
    ) -> pd.DataFrame:
        """Does each term matter, given the others?

        Parameters
        ----------
        test
            "wood" is mgcv's test, which is liberal with few samples. "permutation" refers the
            calibrated p-values to those of all genes after shuffling within subjects and
            conditions.

        The options for thresholds, shrinkage and intervals are those of every test.

        Returns
        -------
        A row per gene and `term`, with its `edf`. `stat` over `df` is an F statistic, on
        `residual_df`. The effect is the coefficient of a term with one column, and otherwise the
        term's range over the samples.

        Examples
        --------
        >>> fit.summary().query("term == 's(time)' and padj < 0.05")
        """
        check_choice("test", test, ("calibrated", "wood", "permutation"))
        fit, names, parts = self.with_data(data), self._term_names, []
        if not names:
            raise ValueError("The model has no terms to test.")
        for name in names:
            statistic = fit._term_statistic(name, test == "wood", min_log2_fold_change, level)
            if test == "permutation" and (variable := shuffled_variable(self.design, name)):
                statistic = fit._permuted(
                    statistic,
                    variable,
                    lambda other, name=name: other._term_test(name),  # type: ignore[misc]
                    min_log2_fold_change,
                    n_permutations,
                    rng,
                )
            if self._is_coefficient(name):
                statistic = replace(statistic, comparison=coefficient_name(self.design, name))
            columns = statistic.table_columns(self._family)
            leading = {
                "edf": self._arrays["edf"][:, self.design.columns(name)].sum(axis=1),
                "stat": columns["stat"],
                "df": columns["df"],
                "residual_df": np.where(np.isnan(statistic.value), np.nan, statistic.residual_df),
            }
            parts.append(leading | columns)
        return long_table(self._gene_index, pd.DataFrame({"term": names}), side_by_side(parts))

    @presented
    def check(self, genes: Genes | None = None, *, data: Data | None = None) -> pd.DataFrame:
        """Is each smooth's basis large enough?

        Returns
        -------
        A row per gene and smooth. A `k_index` well below 1 means that neighbouring residuals are
        alike. If a refit at double the k then uses more edf and removes that, the `verdict` is
        "k too small". If not, it is "autocorrelation", or "pattern" if the samples are no series.
        The first smooth's k is also too small if a larger one explains the gene clearly better than
        serial correlation does.

        Examples
        --------
        >>> fit.check()["verdict"].value_counts()
        """
        fit, smooths, chosen = self.with_data(data), self._smooths(), self.find_genes(genes)
        problem = fit._solution.problem
        calls = [replace(call, k=min(2 * call.k, MOST_KNOTS)) for call in problem.formula.smooths]
        formula = replace(problem.formula, smooths=tuple(calls))
        doubled = fit._refit(replace(problem, formula=formula, genes=problem.genes[chosen]))
        kind: Residual = "whitened" if self.serial.rho or problem.rho == "gene" else "deviance"
        before, after = (
            fit.residuals(genes, kind).to_numpy(),
            doubled.residuals(None, kind).to_numpy(),
        )
        is_series = self._solution.series.repeats or self.design.frame[self.axis[0]].is_unique
        parts = []
        for term in smooths:
            order = np.argsort(evaluate(term.call.expression, self.design.frame), kind="stable")
            edf = f"edf_{term.name}"
            edfs = self.genes[edf].to_numpy()[chosen], doubled.genes[edf].to_numpy()
            otherwise = "autocorrelation" if is_series else "pattern"
            part = checks.basis_check(
                (before[order], after[order]), edfs, len(term.orders), otherwise
            )
            if term.call == smooths[0].call and not term.is_difference:
                # A fast rhythm needs more than double the k, and rho may have absorbed it.
                is_small = fit._best_sizes(chosen) > term.call.k
                part["verdict"] = np.where(is_small, "k too small", part["verdict"])
            failed = np.isnan(part["k_index"])
            parts.append(
                part
                | {"verdict": np.where(failed, labels_of(self._status[chosen]), part["verdict"])}
            )
        return self._by_term(smooths, chosen, parts)

    @presented
    def concurvity(self, genes: Genes | None = None) -> pd.DataFrame:
        """How much of each smooth the other terms could mimic.

        Returns
        -------
        A row per gene and smooth, with shares from 0 to 1. `worst` is for any shape that the smooth
        can take, and `observed` for the gene's fitted shape.

        Examples
        --------
        >>> fit.concurvity().groupby("term")["worst"].max()
        """
        smooths, chosen = self._smooths(), self.find_genes(genes)
        parts = [
            checks.concurvity(self.design, columns, self._smoothed.mean[chosen][:, columns])
            for columns in (self.design.columns(term.name) for term in smooths)
        ]
        return self._by_term(smooths, chosen, parts)

    @presented
    def acf(
        self, genes: Genes | None = None, *, max_lag: int = 10, data: Data | None = None
    ) -> pd.DataFrame:
        """The residuals' autocorrelation within series.

        Samples that form no series are taken in the order of the first smooth's variable.

        Returns
        -------
        A row per gene and `lag`, in samples, with the `raw` and the `whitened` correlation.

        Examples
        --------
        >>> fit.acf().groupby("lag")[["raw", "whitened"]].mean()
        """
        check_whole("max_lag", max_lag, 1, 10_000)
        fit, series = self.with_data(data), self._solution.series
        order, groups = series.order, series.of_sample[series.order]
        if not series.repeats:
            order, groups = np.argsort(self.design.frame[self.axis[0]], kind="stable"), 0 * groups
        lags = np.arange(1, min(max_lag + 1, np.bincount(groups).max()))
        kinds: dict[str, Residual] = {"raw": "pearson", "whitened": "whitened"}
        columns = {
            name: checks.autocorrelations(
                fit.residuals(genes, kind).to_numpy()[order], groups, lags
            )
            for name, kind in kinds.items()
        }
        chosen = self._gene_index[self.find_genes(genes)]
        return long_table(chosen, pd.DataFrame({"lag": lags}), columns)

    def _labelling(self) -> Labelling:
        problem = self._solution.problem
        time, groups = self.axis if self._has_curves else (None, ordinary_variables(self.design)[1])
        factors = [name for name, own in problem.frame.items() if own.dtype.kind not in "iuf"]
        labels = with_factors(problem.frame, [*factors, *groups, *filter(None, [problem.subject])])
        groups = [name for name in groups if name != problem.subject]
        rows = np.arange(len(labels))
        return Labelling(rows, labels, self.offset, tuple(groups), time, problem.subject)

    # Tests.

    @property
    def _term_names(self) -> list[str]:
        return [*self.design.ordinary_terms, *(term.name for term in self.design.terms)]

    def _standard_questions(self) -> dict[str, Question]:
        return {name: Question("summary", term=name) for name in self._term_names}

    def _own_test(self, contrasts: Sequence[Contrast]) -> Statistic | None:
        return mixed_statistic(self._solution, contrasts) if self._solution.tested else None

    def _term_test(
        self, name: str, min_log2_fold_change: float = 0, level: float = 0.95
    ) -> Statistic:
        """Only a term of one ordinary column gets its effect here."""
        term = find_term(self.design, name)
        if term is not None and term.is_random:
            return random_statistic(self._solution, name)
        if not (contrasts := term_contrasts(self._solution, name)):
            return Statistic.untested(self._status, Status.TOO_FEW_SAMPLES)
        return self._test_contrasts(
            contrasts, min_log2_fold_change, level, self._is_coefficient(name)
        )

    def _is_coefficient(self, name: str) -> bool:
        return find_term(self.design, name) is None and len(self.design.columns(name)) == 1

    def _term_statistic(
        self, name: str, by_wood: bool, min_log2_fold_change: float, level: float
    ) -> Statistic:
        if self._is_coefficient(name) and not by_wood:
            return self._term_test(name, min_log2_fold_change, level)
        test = (
            wood_statistic(self._solution, self._estimates, name)
            if by_wood
            else self._term_test(name)
        )
        threshold = self._link_threshold(min_log2_fold_change)
        if not self._is_coefficient(name):
            smoothed, rows = self._along_term(name)
            return smoothed.with_largest_range(test, {name: rows}, threshold, level)
        column = self.design.columns(name)
        spread = self.design.spreads[column[0] - 1]
        se = np.sqrt(self._smoothed.covariance(column)[:, 0, 0]) / spread
        critical = critical_values(level, np.minimum(test.residual_df, KNOWN_DF))
        effect = Effect.wald(self._smoothed.mean[:, column[0]] / spread, se, critical)
        effect = clipped(effect, self._support, np.ptp(self.design.values(column)) * spread)
        return replace(test, effect=effect, comparison=name).beyond(threshold)

    def _along_term(self, name: str) -> tuple[Smoothed, np.ndarray]:
        """The fit, and its rows at the values that the term takes."""
        design, smoothed = self.design, self._smoothed_of()
        if name not in design.random or design.n_columns <= MOST_COLUMNS:
            return smoothed, term_rows(design, name)
        links = at_extreme_levels(design, name, self._solution.shown)
        size = links.mean.shape[1]
        tested = self._as_tested(design.differences.to_separate(mean_rows(design, size)))
        return replace(smoothed, posterior=links, as_tested=lambda _: tested), np.eye(size)

    def _permuted(
        self,
        statistic: Statistic,
        variable: str,
        test: Callable[[Self], Statistic],
        min_log2_fold_change: float,
        n_permutations: int | None,
        seed: Seed,
    ) -> Statistic:
        """With its p-values referred to those that `test` gives after shuffling the variable."""
        if min_log2_fold_change:
            raise ValueError("A permutation test has no threshold; drop min_log2_fold_change=.")
        problem, rng = self._solution.problem, np.random.default_rng(seed)
        if n_permutations is None:
            n_permutations = int(np.clip(_NULL_PVALUES // len(self._status), 20, 499))
        check_whole("n_permutations", n_permutations, 1, 100_000)
        along, nulls = self.axis[0] if self.design.smooths else None, []
        series, shuffle = self._solution.series, permuter(self.design)
        for _ in range(n_permutations):
            frame = shuffle(problem.frame, variable, along, problem.subject, series, rng)
            try:
                nulls.append(test(self._refit(replace(problem, frame=frame))).log_pvalue)
            except NoCountsError:
                raise
            except ValueError:
                continue  # This shuffle happened to confound two terms.
        if not nulls:
            raise ValueError(f"No shuffle of {variable!r} gives a model that can be fitted.")
        log_p = empirical_log_pvalues(statistic.log_pvalue, np.concatenate(nulls))
        return replace(statistic, log_pvalue=log_p)

    def _refit(self, problem: GamProblem) -> Self:
        quiet = replace(problem, scheduler=replace(problem.scheduler, progress=False))
        other = copy(self)
        for remembered in ("_curves", "_support"):
            vars(other).pop(remembered, None)
        GamFit.__init__(other, solve(quiet))
        return other

    # Curves.

    @property
    def _has_curves(self) -> bool:
        numbers, _ = ordinary_variables(self.design)
        return bool(self.design.smooths or numbers)

    @property
    def _table_names(self) -> dict[str, str]:
        """What tables call the model's variables, where that is not their own name."""
        return {}

    @cached_property
    def _curves(self) -> list[SampleCurve]:
        return sample_curves(self.design, self._solution.unpenalised, self._table_names)

    def _as_tested(self, rows: np.ndarray) -> np.ndarray:
        return self._solution.unpenalised.rows(rows)

    def _smoothed_of(self, genes: slice | np.ndarray = slice(None)) -> Smoothed:
        return replace(super()._smoothed_of(genes), band_smoothing=_BAND_SMOOTHING)

    def _inverse_gram(self) -> np.ndarray:
        rows = self._solution.unpenalised.fixed
        return inverse_gram(rows.T @ rows)

    def _surplus(self, totals: np.ndarray) -> np.ndarray:
        return super()._surplus(totals) if self.design.smooths else np.zeros(len(totals))

    def _predict(
        self, genes: np.ndarray, where: Where, level: float, band: Band
    ) -> tuple[pd.DataFrame, Links]:
        """Unlike other models' curves, these can be set at any value of any variable."""
        places, smoothed = self._places(where), self._smoothed_of(genes)
        has_many_subjects = where.newdata is not None and self.design.n_columns > MOST_COLUMNS
        runs = slices(len(places), _PLACES_AT_A_TIME) if has_many_subjects else []
        parts = [
            self._links_at(smoothed, places[run], level, band) for run in runs or [slice(None)]
        ]
        fields = zip(*parts, strict=True)
        links = Links._make(None if own[0] is None else np.hstack(own) for own in fields)
        names = self._table_names
        shadowed = [name for name in names.values() if name in places and name not in names]
        shown = places.drop(columns=shadowed).rename(columns=names)
        link = links.link + self._redrawing(genes, places)
        link[are_unknown(self._solution, genes, links.se**2)] = np.nan
        if self.dataset.missing is not None and self._has_curves and where.newdata is None:
            seen = [self._are_seen(*own, genes) for own in self._times_by_curve(where)]
            link[~np.hstack(seen)] = np.nan
        return shown, links._replace(link=link)

    def _links_at(
        self, smoothed: Smoothed, places: pd.DataFrame, level: float, band: Band
    ) -> Links:
        rows = self.design.rows(places)
        blocks = [
            Block(members, rows[members], whole, whole if self._is_band_unsmoothed(whole) else None)
            for members, whole in self._whole_curves(places.reset_index(drop=True), rows, band)
        ]
        return smoothed.evaluate(blocks, len(places), level, band)

    def _redrawing(self, genes: np.ndarray, places: pd.DataFrame) -> np.ndarray | float:
        """Genes by places: what is added to the links that the rows give. See `Curve`."""
        return 0.0

    def _is_band_unsmoothed(self, whole: np.ndarray) -> bool:
        """The unsmoothed fit has no curve for one subject."""
        random = [self.design.columns(term.name) for term in self.design.terms if term.is_random]
        is_of_subject = any(whole[:, columns].any() for columns in random)
        return not (is_of_subject or self._solution.tested is None)

    def _places(self, where: Where) -> pd.DataFrame:
        frame = self.design.frame
        if where.newdata is None:
            chooses = any(
                own is not None for own in (where.times, where.lineages, where.conditions)
            )
            if not (self._has_curves or chooses):
                _, factors = ordinary_variables(self.design)
                groups = frame[factors].drop_duplicates().sort_values(factors)
                return groups.reset_index(drop=True) if factors else pd.DataFrame(index=[0])
            parts = [curve.places(times) for curve, times in self._times_by_curve(where)]
            return pd.concat(parts, ignore_index=True)
        if where.lineages is not None or where.conditions is not None:
            raise ValueError(
                "newdata says which curves are meant, so drop lineages= and conditions=."
            )
        own_names = {
            shown: own
            for own, shown in self._table_names.items()
            if own not in where.newdata and shown not in frame
        }
        newdata = where.newdata.rename(columns=own_names)
        places = newdata[frame.columns.intersection(newdata.columns)].reset_index(drop=True)
        if places.columns.empty:
            raise ValueError(f"newdata replaces times=, and needs some of {list(frame)}.")
        for name in places.select_dtypes(exclude=["number", "bool"]):
            if self.clock.unit and self._table_names.get(name, name) == self.time_name:
                places[name] = self.clock.numbers(places[name])
        return places

    def _whole_curves(
        self, places: pd.DataFrame, rows: np.ndarray, band: Band
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """Which places are on one curve, and the rows along all of it."""
        along = self.axis[0] if self.design.smooths else None
        if band == "pointwise" or along not in places:
            known = _known(rows)
            return [(np.arange(len(places)), known[:: 1 + len(known) // 50])] if len(known) else []
        others, grid = [name for name in places if name != along], self._path(str(along))
        groups = (
            places.groupby(others, observed=True).indices.values() if others else [places.index]
        )
        curves = []
        for members in groups:
            path = places.iloc[[members[0]] * len(grid)].assign(**{str(along): grid})
            if len(known := _known(self.design.rows(path))):
                curves.append((np.asarray(members), known))
        return curves

    def _path(self, along: str) -> np.ndarray:
        """The times that a simultaneous band covers."""
        times = self.design.frame[along]
        grid = np.linspace(times.min(), times.max(), PATH_POINTS)
        return np.union1d(grid, times.unique()[:PATH_POINTS])

    def _table_rows(self) -> pd.DataFrame:
        if self.design.smooths:
            return super()._table_rows()
        tests, mean, parts = self.summary(shrink=True), self._mean_at_typical_depth(slice(None)), []
        for name, test in tests.groupby("term", sort=False):
            comparison = coefficient_name(self.design, name) if self._is_coefficient(name) else name
            parts.append(row_columns(test, comparison, mean))
        places = pd.DataFrame(index=range(len(parts)))
        return long_table(self._gene_index, places, side_by_side(parts))

    def _design_summary(self) -> dict[str, Any]:
        return super()._design_summary() if self._has_curves else {}

    # Observations.

    def _relative_sds(self) -> np.ndarray | None:
        return self._solution.sds

    def _means(self, genes: np.ndarray) -> np.ndarray:
        links = self.design.links(self._smoothed.mean[genes].T)
        return self._family.mean(links + self.offset[:, None])

    def _whitened(self, raw: np.ndarray, means: np.ndarray, genes: np.ndarray) -> np.ndarray:
        series, result = self._solution.series, np.empty_like(raw)
        working, counting = (raw / means, 1 / means) if self._family.has_counts else (raw, 0 * raw)
        is_missing = np.isnan(raw)
        working, counting = np.where(is_missing, 0, working), np.where(is_missing, np.inf, counting)
        ordered = working[series.order].T, counting[series.order].T
        other, rho = self._family.dispersion(self._kappa[genes]), self._arrays["rho"][genes, 0]
        result[series.order] = core.whiten(
            series.gaps, *ordered, other, rho, self.serial.native()
        ).T
        return np.where(is_missing, np.nan, result)

    def _adopt(self, source: Source) -> None:
        super()._adopt(source)
        problem = replace(self._solution.problem, dataset=self.dataset)
        self._solution = replace(self._solution, problem=problem)

    def _best_sizes(self, genes: np.ndarray) -> np.ndarray:
        """Samples that could be one series may have slow noise, even if the fit allowed none."""
        problem, noise = self._solution.problem, self._solution.series
        if not noise.repeats:
            times = evaluate(self.design.smooths[0].call.expression, self.design.frame).to_numpy()
            noise = find_series(times, None, pd.DataFrame()) or noise
        return best_sizes(problem, self.design, noise, problem.genes[genes])

    def _smooths(self) -> list[Term]:
        if not self.design.smooths:
            raise NothingToCompareError("This model has no smooth terms.")
        return self.design.smooths

    def _by_term(
        self, terms: list[Term], genes: np.ndarray, parts: list[dict[str, np.ndarray]]
    ) -> pd.DataFrame:
        places = pd.DataFrame({"term": [term.name for term in terms]})
        return long_table(self._gene_index[genes], places, side_by_side(parts))

    def _gene_columns(self) -> dict[str, np.ndarray]:
        arrays, edf, design = self._arrays, self._arrays["edf"], self.design
        penalised = [term for term in design.terms if len(term.wiggliness)]
        lambdas = zip(penalised, np.exp(arrays["log_lambda"].T), strict=True)
        return {
            **self._likelihood_columns(edf.sum(axis=1)),
            "scale": arrays["test_scale"][:, 0],
            **{
                f"edf_{own.name}": edf[:, design.columns(own.name)].sum(axis=1)
                for own in design.terms
            },
            **{f"lambda_{term.name}": own for term, own in lambdas},
            **({"rho": arrays["rho"][:, 0]} if self._solution.series.repeats else {}),
        }


def _known(rows: np.ndarray) -> np.ndarray:
    return rows[~np.isnan(rows).any(axis=1)]
