"""A fit of groups, and the questions that it answers."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from ...aliases import Band, Data
from ...data.blocks import Scheduler
from ...design.groups import GroupDesign, Hypothesis
from ...engines.samples.group_estimates import GroupEstimates, Precision
from ...engines.samples.mixed.components import Components
from ...engines.samples.mixed.model import Covariance
from ...engines.samples.mixed.scorer import Scorer
from ...fits.fit import Fit, Links, Where
from ...fits.questions import Question, question
from ...fits.ranking import row_columns
from ...fits.study import Study
from ...messages import check_choice, check_fraction
from ...quality.labelling import Labelling, with_factors
from ...stats.bands import critical_values
from ...stats.effects import Effect, clipped
from ...stats.peers.independent_filter import worth_testing
from ...stats.results import benjamini_hochberg, long_table, side_by_side, with_shrunk_effect
from ...stats.statistic import Statistic
from ...stats.support import inverse_gram
from ...status import Status, unless_failed
from .mixed_tester import MixedTester
from .tester import GroupTest, GroupTester

# (column, level, reference), a coefficient's name, names with weights, or rows of weights.
GroupContrast: TypeAlias = str | Sequence[Any] | Mapping[str, float] | pd.Series | np.ndarray
_MOST_PLACES = 20
_MOST_TERMS = 4
# A factor with more levels is a pairing or a batch, not a question.
_MOST_LEVELS = 12
_LEAST_DISPERSION = 1e-8


class GroupFit(Fit):
    """A linear model of every gene, and its tests."""

    _ranks_by_tests = False
    _time_columns = ()

    def __init__(
        self,
        study: Study,
        method: str,
        design: GroupDesign,
        nulls: list[Hypothesis],
        status: np.ndarray,
        screened: Mapping[str, np.ndarray],
        estimates: GroupEstimates,
        precision: Precision,
        scheduler: Scheduler,
    ) -> None:
        """`screened` is `n_detected` and `mean`. Genes that are ok or outliers have `estimates`."""
        self.method, self.design, self._nulls, self._scheduler = method, design, nulls, scheduler
        self._estimates, self._precision, self._screened = estimates, precision, screened
        self._fitted = np.flatnonzero(np.isin(status, [Status.OK, Status.OUTLIER]))
        offset = precision.glm.offset
        super().__init__(study, status, np.full(len(status), np.nan), offset, offset.mean())
        self._kappa[self._fitted] = -np.log(self._total_dispersion())
        own = {"scale_own": estimates.own, "scale_trend": estimates.trend, "scale": estimates.scale}
        own["scale_df"] = estimates.df
        if method == "wald":
            own = {"dispersion_own": estimates.own, "dispersion_trend": estimates.trend}
            own["n_replaced"] = estimates.outliers[1]
        if self._models_counts:
            own = {"theta": 1 / estimates.dispersion, "dispersion": estimates.dispersion, **own}
        spread = {name: self._spread(values) for name, values in own.items()}
        self.genes = self._gene_table({**screened, **spread})

    @property
    def coefficients(self) -> pd.DataFrame:
        """Genes by the design's columns: log2 for counts, and as given for other values."""
        values = self._spread(self._estimates.coefficients * self._family.effect_factor)
        return pd.DataFrame(values.T, self.genes.index, self.design.names)

    @question
    def test(
        self,
        contrast: GroupContrast | None = None,
        *,
        term: str | None = None,
        reduced: str | None = None,
        at: Mapping[str, Any] | None = None,
        min_log2_fold_change: float = 0.0,
        shrink: bool = False,
        statistic: Literal["auto", "wald", "lr"] = "auto",
        independent_filtering: float | None = 0.05,
        level: float = 0.95,
        data: Data | None = None,
    ) -> pd.DataFrame:
        """Test a contrast, a term or a reduced formula; by default, the formula's last term.

        Parameters
        ----------
        contrast
            `("condition", "stim", "ctrl")`, a coefficient's name, a dict of names and weights,
            or a vector or matrix with a column per coefficient.
        term
            It is tested with every interaction that holds it.
        at
            For levels of a factor in an interaction, where to compare them: `{"sex": "F"}`. Other
            variables are averaged over the samples.
        min_log2_fold_change
            Test for a change beyond this, rather than for any.
        shrink
            Add the effect's posterior mean, for ranking genes, as `shrunk_log2_fold_change`.
        statistic
            "auto" is the score test for "mixed". It is the likelihood ratio for "ql", and for a
            term or reduced formula under "wald".
        independent_filtering
            For "wald", the FDR at which to choose a lowest mean for `padj`, or None.
        data
            For "ql" and "wald": the counts, to refit a null that the fit did not keep. Without
            them, its statistic comes from the fitted means. "mixed" never needs them.

        Returns
        -------
        A row per gene, with the columns that `LineageFit` describes, and `mean`, the count at the
        typical depth. `stat` over `df` is an F statistic, and a single contrast
        has `t`. With several degrees of freedom, the effect is the most significant one. That of
        a term in an interaction is averaged over the samples' other variables.

        Examples
        --------
        >>> fit.test(("condition", "treated", "control"), shrink=True).query("padj < 0.05")
        """
        has_likelihood = self._models_counts and self.method != "mixed"
        if statistic == "lr" and not has_likelihood:
            raise ValueError("statistic='lr' needs counts, fitted with method='ql' or 'wald'.")
        check_choice("statistic", statistic, ("auto", "wald", "lr"))
        if independent_filtering:
            check_fraction("independent_filtering", independent_filtering)
        hypothesis = self._hypothesis(contrast, term, reduced, at or {})
        size = len(hypothesis.rows)
        by_wald = statistic == "wald" or not self._models_counts
        if statistic == "auto" and self.method == "wald":
            by_wald = contrast is not None or not (term or reduced or size > 1)
        matrix = None if data is None else self.with_data(data).dataset.matrix
        threshold = self._link_threshold(min_log2_fold_change)
        # One contrast has an exact test against the threshold. Of several, the strongest is tested.
        test = self._tester.test(hypothesis, by_wald, threshold if size == 1 else 0, level, matrix)
        found = self._statistic(hypothesis, test)
        n_effects = len(hypothesis.effect_rows)
        table = self._test_table(found if size == 1 else found.beyond(threshold, n_effects))
        involved = np.array(self.design.term_of_column)[(abs(hypothesis.rows) > 1e-9).any(axis=0)]
        table.attrs["terms"] = list(dict.fromkeys(involved.tolist()))  # For the report to draw.
        if self.method == "wald" and independent_filtering:
            pvalues, means = table["pvalue"].to_numpy(), table["mean"].to_numpy()
            low = ~worth_testing(pvalues, means, independent_filtering) & ~np.isnan(pvalues)
            table["padj"] = benjamini_hochberg(np.where(low, np.nan, pvalues))
            table["status"] = table["status"].mask(low, Status.LOW_MEAN.label)
        return table

    def default_places(self, times: np.ndarray | None = None) -> pd.DataFrame:
        """The sampled levels of the last term, each along its first number, or at `times`."""
        design = self.design
        names = design.variables[design.terms[-1]] if design.terms else []
        factors = [name for name in names if name in design.factors]
        numbers = [name for name in names if name not in factors][:1]
        if times is not None and not numbers:
            raise ValueError("The formula's last term has no number for times= to set.")
        if not numbers:
            places = design.frame[factors].drop_duplicates().sort_values(factors)
            return places.reset_index(drop=True) if factors else pd.DataFrame(index=[0])
        parts = []
        for _, own in (
            design.frame.groupby(factors, observed=True) if factors else [((), design.frame)]
        ):
            values = np.unique(own[numbers[0]])
            if len(values) > _MOST_PLACES:
                values = np.linspace(values[0], values[-1], _MOST_PLACES)
            values = values if times is None else times
            parts.append(own[factors].iloc[[0] * len(values)].assign(**{numbers[0]: values}))
        return pd.concat(parts, ignore_index=True)

    def trend_variance(self) -> pd.Series:
        """The variance that genes of the same mean have, at the typical depth."""
        estimates = self._estimates
        if self.method == "wald":
            variance = self._family.variance(self._typical_counts, -np.log(estimates.trend))
        else:
            variance = estimates.trend * self._unit_variance()
        return pd.Series(self._spread(variance), self._gene_index)

    def _unit_variance(self) -> np.ndarray:
        """Of each fitted gene at the typical depth, before its scale multiplies it."""
        mean, root_sd = self._typical_counts, self._precision.root_sd
        if root_sd is None:
            return mean + self._estimates.dispersion * mean**2
        if self._family.has_counts:
            return root_sd.at(np.log(mean + 0.5)) ** 4 * (mean + 0.5) ** 2
        return np.ones_like(mean)

    def _total_dispersion(self) -> np.ndarray:
        """With the scale folded in, so that residuals of every method have a variance of 1."""
        variance, mean = self._estimates.scale * self._unit_variance(), self._typical_counts
        random = self._estimates.parts[1:].sum(axis=(0, 1))  # Fitted values leave these out.
        if not self._family.has_counts:
            return variance + random
        return np.maximum((variance - mean) / mean**2 + random, _LEAST_DISPERSION)

    @property
    def _typical_counts(self) -> np.ndarray:
        return self._screened["mean"][self._fitted]

    def _as_times(self, times: Any) -> np.ndarray:
        if np.asarray(times).dtype.kind not in "iuf":
            raise ValueError(
                "predict takes times first, as every fit does. Name genes with genes=."
            )
        return super()._as_times(times)

    def _predict(
        self, genes: np.ndarray, where: Where, level: float, band: Band
    ) -> tuple[pd.DataFrame, Links]:
        """A number outside the sampled range gives NaN."""
        if where.lineages is not None or where.conditions is not None:
            raise ValueError("Groups have no lineages= or conditions=. Choose them with newdata=.")
        places = self.default_places(where.times) if where.newdata is None else where.newdata
        rows = np.array(
            [self.design.mean_row(dict(place)) for _, place in places.astype(object).iterrows()]
        )
        known = np.isin(genes, self._fitted)
        chosen = np.searchsorted(self._fitted, genes[known])
        estimates = self._estimates.choose(chosen)
        link, se, critical = np.full((3, len(genes), len(rows)), np.nan)
        link[known] = (rows @ estimates.coefficients).T
        se[known] = self._tester.standard_errors(chosen, rows).T
        link[np.isinf(se)] = np.nan
        n_covered = len(rows) if band == "simultaneous" else 1  # Bonferroni.
        critical[known] = critical_values(1 - (1 - level) / n_covered, estimates.df)[:, None]
        for name in set(places) - set(self.design.factors):
            sampled = self.design.frame[name]
            outside = ~places[name].astype(float).between(sampled.min(), sampled.max()).to_numpy()
            link[:, outside] = np.nan
        return places, Links(link, se, critical, self._leverages(rows))

    def _labelling(self) -> Labelling:
        design, factors = self.design, self.design.factors
        compared = design.variables[design.terms[-1]] if design.terms else []
        labels = with_factors(design.frame, factors)
        random = [name for term in design.formula.random for name in term.groups]
        blocks = [name for name in factors if name not in compared and labels[name].nunique() > 2]
        subjects = [name for name in random if name in labels] or blocks
        subject = max(subjects, key=lambda name: labels[name].nunique(), default=None)
        levels = [own.dense() for term, own in design.random.items() if term.slope is None]
        return Labelling(
            np.arange(len(labels)),
            with_factors(labels, filter(None, [subject])),
            self.offset,
            tuple(name for name in compared if name in factors and name != subject),
            time=next((name for name in compared if name not in factors), None),
            subject=subject,
            columns=np.hstack([design.x, *levels]),
            are_cells=self.settings.get("unit") == "cell",
        )

    def _relative_sds(self) -> np.ndarray | None:
        return self._precision.sds

    def _options_for_scores(self, options: dict[str, Any]) -> dict[str, Any]:
        """DESeq2's test is of counts alone."""
        return options | {"method": "voom"} if self.method == "wald" else options

    def _means(self, genes: np.ndarray) -> np.ndarray:
        coefficients = self._spread(self._estimates.coefficients)[:, genes]
        return self._family.mean(self.design.x @ coefficients + self.offset[:, None])

    def _inverse_gram(self) -> np.ndarray:
        # Columns in the user's units can differ by many orders of magnitude.
        sizes = np.linalg.norm(self.design.x, axis=0)
        scaled = self.design.x / sizes
        return inverse_gram(scaled.T @ scaled) / np.outer(sizes, sizes)

    def _standard_questions(self) -> dict[str, Question]:
        return self._questions

    @cached_property
    def _questions(self) -> dict[str, Question]:
        design = self.design
        if not design.terms:
            return {"Intercept": Question("test", {"contrast": "Intercept"})}
        *others, last = design.terms[-_MOST_TERMS:]
        questions = {last: Question("test")}
        for term in (own for own in others[::-1] if len(design.columns([own])) < _MOST_LEVELS):
            questions[term] = Question("test", {"term": term})
        for contrast in self._level_contrasts:
            questions[" ".join(contrast)] = Question(
                "test", {"contrast": contrast}, is_listed=False
            )
        return questions

    @property
    def _level_contrasts(self) -> list[tuple[str, str, str]]:
        """If the last term is a factor, each of its levels against the first."""
        design = self.design
        levels = list(design.levels(design.terms[-1])) if design.terms else []
        if not 2 <= len(levels) <= _MOST_LEVELS:
            return []
        (name,) = design.variables[design.terms[-1]]
        return [(name, level, levels[0]) for level in levels[1:]]

    def _ranked(self, tests: Mapping[str, pd.DataFrame] | None = None) -> pd.DataFrame:
        return self._without_repeats(self._ranked_beside_tests(tests), tests)

    _ranked_beside_tests = Fit._ranked

    def _without_repeats(
        self, ranked: pd.DataFrame, tests: Mapping[str, pd.DataFrame] | None
    ) -> pd.DataFrame:
        """If the rows are those of a lone test, its columns beside them say nothing more."""
        name, *others = tests or [key for key, own in self._questions.items() if own.is_listed]
        if others or (not tests and len(self._level_contrasts) > 1):
            return ranked
        repeats = [f"{own}_{name}" for own in (self.effect_name, "comparison", "pvalue", "padj")]
        return ranked.drop(columns=repeats, errors="ignore")

    def _table_rows(self) -> pd.DataFrame:
        tests = {" ".join(own): self.test(own) for own in self._level_contrasts}
        name, main = next(iter(self._questions.items()))
        return self._rows_of_tests(tests or {name: main.ask(self)})

    def _rows_of_tests(self, tests: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
        parts = []
        for test in tests.values():
            shrunk = test if f"shrunk_{self.effect_name}" in test else with_shrunk_effect(test)
            # A gene that was not tested still has its place in each contrast.
            names = test["comparison"].dropna().unique()
            comparison = names[0] if len(names) == 1 else test["comparison"]
            parts.append(row_columns(shrunk, comparison, self._screened["mean"]))
        places = pd.DataFrame(index=range(len(parts)))
        return long_table(self._gene_index, places, side_by_side(parts))

    @property
    def _models_counts(self) -> bool:
        return self._precision.root_sd is None

    @property
    def _tester(self) -> GroupTester | MixedTester:
        estimates, precision, means = self._estimates, self._precision, self._typical_counts
        positions, missing = self._study.positions[self._fitted], self.dataset.missing
        if precision.sds is not None:
            covariance = Covariance(precision.sds, list(self.design.random.values()))
            return MixedTester(
                Scorer(
                    precision.glm,
                    self._models_counts,
                    covariance,
                    estimates.coefficients,
                    estimates.plain,
                    covariance.noise(estimates.dispersion),
                    Components(estimates.parts, estimates.part_dfs),
                    None if missing is None else missing[:, positions],
                    self._scheduler,
                )
            )
        model = self.design.x, self._nulls, estimates, precision
        excess = None
        if self.method == "ql" and self._models_counts:
            excess = estimates.scale * (1 + estimates.dispersion * means)
        return GroupTester(*model, excess, self._scheduler, positions)

    def _statistic(self, hypothesis: Hypothesis, test: GroupTest) -> Statistic:
        size, withheld = len(hypothesis.rows), np.where(self._status == Status.OUTLIER, np.nan, 0)
        value, margin = self._spread(test.effect), self._spread(test.margin)
        effect = Effect(value, self._spread(test.se), value - margin, value + margin)
        row, df = hypothesis.rows[0], self._spread(test.df)
        # How far a unit of the effect moves the links: 1 between levels, more along a wide slope.
        reach = np.ptp(self.design.x @ row) / (row @ row) if size == 1 else 1.0
        comparison = np.empty(len(value), object)
        comparison[self._fitted] = self._row_names(hypothesis)[test.strongest]
        chi_square = self._spread(test.chi_square)
        is_unseen = np.isnan(chi_square) & (self.dataset.missing is not None)
        columns = {"t": np.sign(value) * np.sqrt(chi_square)} if size == 1 else {}
        return Statistic(
            unless_failed(self._status, Status.TOO_FEW_SAMPLES, is_unseen),
            chi_square + withheld,
            np.full(len(value), size),
            df,
            self._spread(test.log_pvalue) + withheld,
            clipped(effect, self._support, reach) if reach > 0 else effect,
            comparison,
            {**columns, "mean": self._screened["mean"]},
        )

    def _spread(self, values: np.ndarray) -> np.ndarray:
        """With NaN for the genes that were not fitted."""
        result = np.full((*values.shape[:-1], len(self._status)), np.nan)
        result[..., self._fitted] = values
        return result

    def _hypothesis(
        self, contrast: Any, term: str | None, reduced: str | None, at: Mapping[str, Any]
    ) -> Hypothesis:
        if sum(given is not None for given in (contrast, term, reduced)) > 1:
            raise ValueError("Give only one of contrast=, term= and reduced=.")
        if contrast is not None or at:
            return self.design.contrast(contrast, at)
        if reduced is not None:
            return self.design.reduced(reduced)
        if term is None and not self.design.terms:
            raise ValueError("The formula has no term to test. Give a contrast=.")
        return self.design.term(self.design.terms[-1] if term is None else term)

    def _row_names(self, hypothesis: Hypothesis) -> np.ndarray:
        if hypothesis.effects:
            return np.array(list(hypothesis.effects), dtype=object)
        if len(hypothesis.rows) == 1:
            return np.array([hypothesis.name], dtype=object)
        names = [
            self.design.names[np.abs(row).argmax()]
            if np.count_nonzero(row) == 1
            else f"row {i + 1}"
            for i, row in enumerate(hypothesis.rows)
        ]
        return np.array(names, dtype=object)
