"""What `fit_lineages` returns."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from ...aliases import Levels
from ...data.blocks import slices
from ...data.per_gene import PerGene
from ...design.comparisons import Comparison, Window
from ...design.contrast import Contrast
from ...design.curves import LineageCurve
from ...design.factorial import term_comparisons
from ...design.lineages import LineageDesign
from ...design.support import like_ends, measured_span
from ...engines.cells import methods_used
from ...engines.estimates import Estimates
from ...fits.comparing import along, between, grouped, n_not_compared, pairs
from ...fits.curve_fit import Align, CurveFit
from ...fits.questions import Question, question
from ...fits.study import Study
from ...messages import NothingToCompareError, check_choice
from ...quality.labelling import Labelling, cell_labelling
from ...saving.counts import Source
from ...stats.bands import KNOWN_DF
from ...stats.evidence import Evidence
from ...stats.results import pvalue_columns, with_parts
from ...stats.statistic import Statistic
from ...stats.support import Support
from ...stats.tails import log_tail
from ...stats.testing import contrast_statistic
from .points import point_contrasts, rows_at

Test = Literal["calibrated", "tradeseq"]
Curves = Sequence[LineageCurve]
_VALUES_IN_CACHE = 2**15


class LineageFit(CurveFit[LineageCurve]):
    """Smooth curves along pseudotime for every gene, and the questions that they answer.

    Every test returns a row per gene, with `stat`, `df`, `pvalue`, `log10_pvalue`, `padj`, the
    effect with its `se`, `lower` and `upper`, the `comparison` that the effect is of, and `status`.
    They share these options:

    lineages, conditions
        Narrow the test to these curves.
    per_lineage, pairwise
        Append the same columns for each part, with its name as a suffix.
    min_log2_fold_change
        Test for a change beyond this, and not for any.
    shrink
        Add the effect's posterior mean, for ranking genes, as `shrunk_log2_fold_change`.
    level
        Of the effect's interval.
    """

    _lineage_alignment = "extended"

    def __init__(
        self,
        study: Study,
        design: LineageDesign,
        estimates: Estimates,
        typical_offset: np.ndarray,
        per_gene: PerGene,
    ) -> None:
        super().__init__(study, estimates, design.offset, typical_offset)
        self.design, self._per_gene = design, per_gene
        edf, n_knots = self._arrays["edf"], len(design.curves[0].spline.knots)
        self.genes = self._gene_table(
            {
                **self._likelihood_columns(self._arrays["parameters"][:, 0]),
                "scale": self._arrays["scale"][:, 0],
                **{f"edf_{own.label}": edf[:, own.columns].sum(axis=1) for own in design.curves},
                "method": methods_used(self._arrays),
                "k": self._arrays["k"][:, 0] if "k" in self._arrays else n_knots,
            }
        )

    @property
    def conditions(self) -> list[str]:
        return [name for name in self.design.conditions.names if name is not None]

    @property
    def n_left_out(self) -> int:
        """The number of cells with no weight on any lineage, or no counts."""
        return int((~self.design.used).sum())

    @question
    def test_association(
        self,
        *,
        lineage: str | int | None = None,
        per_lineage: bool = False,
        min_log2_fold_change: float = 0.0,
        shrink: bool = False,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Does the gene change along any lineage, or along the one named?

        Returns
        -------
        A row per gene. The effect is the log2 ratio of a curve's highest point to its lowest, for
        the curve in `comparison`, which has the largest. It has no sign: `direction`, or with
        several curves `direction_<curve>`, says how each one moves, as in `describe`.

        Examples
        --------
        >>> table = fit.test_association(min_log2_fold_change=1, shrink=True)
        >>> table.query("padj < 0.05").nlargest(10, "shrunk_log2_fold_change")
        """
        curves = self.select_curves(None if lineage is None else [str(lineage)])
        overall = self._change_statistic(curves, min_log2_fold_change, level)
        parts = {
            name: self._test_table(self._change_statistic(own, min_log2_fold_change, level))
            for name, own in grouped("lineage", self._curves if per_lineage else []).items()
        }
        return with_parts(self._test_table(self._with_directions(overall, curves)), parts)

    @question
    def test_start_vs_end(
        self,
        times: tuple[float, float] | None = None,
        *,
        lineages: Levels | None = None,
        conditions: Levels | None = None,
        per_lineage: bool = False,
        min_log2_fold_change: float = 0.0,
        shrink: bool = False,
        level: float = 0.95,
        test: Test = "calibrated",
    ) -> pd.DataFrame:
        """Does the gene differ between a curve's end and its start, or between two `times`?

        An end that rests on a few stray cells is moved in. `test="tradeseq"` is tradeSeq's Wald
        test on the smoothed curves' very ends.

        Returns
        -------
        A row per gene. The effect is the end minus the start, on the curve with the most evidence.
        `attrs["times"]` has the times that were compared.

        Examples
        --------
        >>> fit.test_start_vs_end(per_lineage=True)
        """
        if times is not None and (np.shape(times) != (2,) or times[0] == times[1]):
            raise ValueError(f"times must be two different times, not {times!r}.")
        curves = self.select_curves(lineages, conditions)
        if times is None:
            self._refuse_a_cycle("Name two times to compare.")
            spans = {own: own.span if test == "tradeseq" else measured_span(own) for own in curves}
        else:
            spans = dict.fromkeys(curves, tuple(self._as_times(times)))

        def contrasts(curves: Curves) -> list[Contrast]:
            ends = [rows_at(curve, spans[curve], self.design.n_curve_columns) for curve in curves]
            return [
                Contrast.of_point(curve.label, end, start)
                for curve, (start, end) in zip(curves, ends, strict=True)
            ]

        parts = grouped("lineage", curves) if per_lineage else {}
        table = self._tables(contrasts, curves, parts, min_log2_fold_change, level, test)
        table.attrs["times"] = {curve.label: list(map(float, own)) for curve, own in spans.items()}
        return table

    @question
    def test_end(
        self,
        *,
        lineages: Levels | None = None,
        conditions: Levels | None = None,
        pairwise: bool = False,
        min_log2_fold_change: float = 0.0,
        shrink: bool = False,
        level: float = 0.95,
        test: Test = "calibrated",
    ) -> pd.DataFrame:
        """Do the lineages end at different levels? See `test_start_vs_end` for ends and `test`.

        Returns
        -------
        A row per gene. The effect is the second lineage's end minus the first's or, of several,
        that of one against the rest.

        Examples
        --------
        >>> fit.test_end(pairwise=True)
        """
        self._refuse_a_cycle("Use test_pattern.")
        aligner, curves = self._aligner(), self.select_curves(lineages, conditions)
        ends = {own: own.span[1] for own in curves} if test == "tradeseq" else like_ends(curves)

        def contrasts(curves: Curves) -> list[Contrast]:
            return [aligner.at(each, ends) for each in between("lineage", curves)]

        parts = pairs("lineage", curves) if pairwise else {}
        table = self._tables(contrasts, curves, parts, min_log2_fold_change, level, test)
        table.attrs["times"] = {curve.label: end for curve, end in ends.items()}
        return table

    @question
    def test_pattern(
        self,
        *,
        align: Align = "extended",
        window: Window = None,
        lineages: Levels | None = None,
        conditions: Levels | None = None,
        pairwise: bool = False,
        min_log2_fold_change: float = 0.0,
        shrink: bool = False,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Do the lineages differ anywhere?

        "extended" compares them at equal times where they overlap, and beyond that with the end
        state of the shorter one. "absolute" stops at the overlap. "relative" compares them at equal
        fractions of their spans, and then `window` is in fractions too.

        Returns
        -------
        A row per gene. The effect is the mean difference over the compared times. "extended" adds
        `pvalue_overlap` and `padj_overlap`, from the overlap alone: a lineage that looks shorter
        may only lack its last cells.

        Examples
        --------
        >>> fit.test_pattern().sort_values("log10_pvalue").head()
        """

        def contrasts(curves: Curves, align: Align = align) -> list[Contrast]:
            return along(self._aligner(align), between("lineage", curves), "any", window)

        curves = self.select_curves(lineages, conditions)
        parts = pairs("lineage", curves) if pairwise else {}
        overlap = partial(contrasts, align="absolute") if align == "extended" else None
        table = self._tables(contrasts, curves, parts, min_log2_fold_change, level, overlap=overlap)
        table.attrs["align"] = align
        return table

    def test_early(
        self,
        window: tuple[float, float],
        *,
        align: Align = "extended",
        lineages: Levels | None = None,
        conditions: Levels | None = None,
        pairwise: bool = False,
        min_log2_fold_change: float = 0.0,
        shrink: bool = False,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Do the lineages differ within a window of time, such as just after they part?

        Returns
        -------
        The table of `test_pattern` for that window.

        Examples
        --------
        >>> fit.test_early((0.4, 0.6))
        """
        return self.test_pattern(
            align=align,
            window=window,
            lineages=lineages,
            conditions=conditions,
            pairwise=pairwise,
            min_log2_fold_change=min_log2_fold_change,
            shrink=shrink,
            level=level,
        )

    @question
    def test_condition(
        self,
        kind: Literal["any", "level", "shape"] = "any",
        *,
        term: str | None = None,
        window: Window = None,
        lineages: Levels | None = None,
        conditions: Levels | None = None,
        per_lineage: bool = False,
        pairwise: bool = False,
        min_log2_fold_change: float = 0.0,
        shrink: bool = False,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Do the conditions differ along any lineage: in any way, in mean level, or in shape?

        With two factors, `term` is one of them, averaged over the other, or "interaction".

        Returns
        -------
        A row per gene. The effect is the mean difference or, for "shape", the late difference minus
        the early one. Conditions are compared only at times that they share, and
        `attrs["n_left_out"]` counts the cells at other times.

        Examples
        --------
        >>> fit.test_condition("level", min_log2_fold_change=0.5)
        """
        check_choice("kind", kind, ("any", "level", "shape"))
        if not self.conditions:
            raise ValueError("This fit has no conditions. Fit again with condition= and donor=.")
        if term is not None and (pairwise or conditions is not None):
            raise ValueError("term= uses all the conditions, so drop conditions= and pairwise=.")

        def comparisons(curves: Curves) -> list[Comparison]:
            if term is None:
                return between("condition", curves)
            return term_comparisons(self.design.conditions, list(curves), term)

        def contrasts(curves: Curves) -> list[Contrast]:
            return along(self._aligner(broad=True), comparisons(curves), kind, window)

        curves = self.select_curves(lineages, conditions)
        parts = grouped("lineage", curves) if per_lineage else {}
        parts |= pairs("condition", curves) if pairwise else {}
        table = self._tables(contrasts, curves, parts, min_log2_fold_change, level)
        table.attrs["n_left_out"] = n_not_compared(curves, comparisons(curves), kind, window)
        return table

    @question
    def test_contrast(
        self,
        points: pd.DataFrame | Iterable[Mapping[str, Any]],
        *,
        min_log2_fold_change: float = 0.0,
        shrink: bool = False,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Is a weighted sum of points on the curves zero?

        `points` is a table, or a list of dicts, with `time`, `weight`, and `lineage` and
        `condition` where there are several. A column `contrast` names sums to be tested together.

        Returns
        -------
        A row per gene. The effect is the sum with the most evidence.

        Examples
        --------
        >>> fit.test_contrast({"lineage": "1", "time": [0.2, 0.8], "weight": [-1, 1]})
        """
        contrasts = point_contrasts(points, self.select_curves, self.design.n_curve_columns)
        return self._test_table(self._test_contrasts(contrasts, min_log2_fold_change, level))

    def _standard_questions(self) -> dict[str, Question]:
        names = ["association", "start_vs_end"]
        if len(self.lineages) > 1:
            names += ["end", "pattern"]
        if self.conditions:
            names.append("condition")
        if self._curves[0].period:
            names = [name for name in names if "end" not in name]
        return {name: Question(f"test_{name}") for name in names}

    def _labelling(self) -> Labelling:
        return cell_labelling(self._curves, self.offset).with_donors(self.design.donors)

    def _refuse_a_cycle(self, advice: str) -> None:
        if self._curves[0].period:
            raise NothingToCompareError(f"A cycle has no start or end. {advice}")

    @property
    def _curves(self) -> list[LineageCurve]:
        return self.design.curves

    def _is_band_unsmoothed(self, whole: np.ndarray) -> bool:
        return not self._is_from_format_1

    def _shape_rests_on(self, curve: LineageCurve) -> list[LineageCurve]:
        return self._tested_together(curve) if self._is_from_format_1 else [curve]

    @property
    def _is_from_format_1(self) -> bool:
        """Such a fit keeps the bands and descriptions that it gave."""
        return "k" not in self._arrays

    @cached_property
    def _support(self) -> Support | None:
        support, highest = super()._support, self._arrays.get("highest")
        return support if highest is None else support and replace(support, highest=highest[:, 0])

    def _end_state(self, curve: LineageCurve) -> float:
        return measured_span(curve)[1]

    def _tested_together(self, curve: LineageCurve) -> list[LineageCurve]:
        return self.design.curves_of(curve.lineage)

    def _test_change(self, curves: Curves) -> Statistic:
        """Without donors, the core has the likelihood ratio of each lineage and of all of them."""
        is_part_of_a_lineage = len(curves) < len(self.design.curves_of(curves[0].lineage))
        if self.design.donors or is_part_of_a_lineage:
            return super()._test_change(curves)
        first = self._curves.index(curves[0])
        last, df = first + len(curves), self._evidence.residual_df
        stat = self._arrays["flatness"][:, first:last].sum(axis=1) / self._evidence.dispersion
        is_overall = len(curves) == len(self._curves)
        weights = self._arrays["overall_weights" if is_overall else "set_weights"]
        # Each curve has one weight fewer than columns, since its level is not tested.
        weights = weights[:, curves[0].columns.start - first : curves[-1].columns.stop - last]
        return Statistic(self._status, stat, weights.sum(axis=1), df, log_tail(stat, weights, df))

    def _tables(
        self,
        contrasts: Callable[[Curves], list[Contrast]],
        curves: Curves,
        parts: Mapping[str, Curves],
        min_log2_fold_change: float,
        level: float,
        test: Test = "calibrated",
        overlap: Callable[[Curves], list[Contrast]] | None = None,
    ) -> pd.DataFrame:
        """`overlap` gives the same contrasts as far as the curves overlap, for a second p-value."""
        check_choice("test", test, get_args(Test))
        evidence, ones = self._evidence, np.ones(len(self._status))
        if test == "tradeseq":  # It takes the variance as known.
            evidence = Evidence(self._smoothed, ones, KNOWN_DF * ones)  # type: ignore[arg-type]
        threshold, scheduler = self._link_threshold(min_log2_fold_change), self._study.scheduler

        def table(found: list[Contrast], curves: Curves) -> pd.DataFrame:
            known = evidence, self._status, self._support, threshold, level
            statistic = within = contrast_statistic(found, *known, scheduler=scheduler)
            if overlap is None:
                return self._test_table(statistic)
            shared = overlap(curves) if found else []
            if [len(own.plus) for own in shared] != [len(own.plus) for own in found]:
                within = contrast_statistic(shared, *known, with_effect=False, scheduler=scheduler)
            columns = {f"{k}_overlap": own for k, own in pvalue_columns(within.log_pvalue).items()}
            return self._test_table(replace(statistic, columns=columns))

        if not (found := contrasts(curves)):
            spans = "; ".join(f"{c.label}: {c.span[0]:g} to {c.span[1]:g}" for c in curves[:8])
            raise NothingToCompareError(
                f"The curves do not overlap in the time compared ({spans}). Widen the window, or "
                "compare lineages with align='relative'."
            )
        overall, tables = table(found, curves), {}
        for name, own in parts.items():
            try:
                tables[name] = overall if own == curves else table(contrasts(own), own)
            except NothingToCompareError:
                tables[name] = table([], own)
        return with_parts(overall, tables)

    def _means(self, genes: np.ndarray) -> np.ndarray:
        shifts = self._covariate_shifts(genes, with_donors=True)
        return self._family.shifted(self._typical_means(genes), np.negative(shifts, out=shifts))

    def _typical_means(self, genes: np.ndarray) -> np.ndarray:
        """Each cell's weighted mean over its curves."""
        design, beta = self.design, self._arrays["coefficients"][genes].T
        typical = self.typical_offset[genes]
        level = typical + design.reference @ beta[design.n_curve_columns :]
        highest = self._support.highest if self._support else None
        weight = np.zeros(len(self.offset))
        for curve in design.curves:
            weight[curve.cells] += curve.weights
        means = np.zeros((len(weight), len(genes)))
        for curve in design.curves:
            basis, shares = curve.basis(curve.times), curve.weights / weight[curve.cells]
            for run in slices(len(basis), _VALUES_IN_CACHE // max(len(genes), 1)):
                link = basis[run] @ beta[curve.columns] + level
                if highest is not None:
                    link = np.minimum(link, highest[genes] + typical)
                means[curve.cells[run]] += shares[run, None] * self._family.mean(link)
        means[~design.used] = np.nan
        return means

    def _shifts(self, genes: np.ndarray) -> np.ndarray:
        shifts = self._covariate_shifts(genes, with_donors=False)
        return np.where(self.design.used[:, None], shifts, np.nan)

    def _covariate_shifts(self, genes: np.ndarray, with_donors: bool) -> np.ndarray:
        """Cells by genes: how far offsets and covariates put each link from the typical one."""
        design = self.design
        effects = np.nan_to_num(self._arrays["coefficients"][genes, design.n_curve_columns :].T)
        if not with_donors:
            effects[: design.n_samples] = 0
        shifts = design.covariates.matrix @ effects - design.reference @ effects
        shifts += super()._shifts(genes)
        if self._per_gene.offsets:
            shifts += self._per_gene.offsets.columns(self._study.positions[genes])
        return shifts

    def _options_for_scores(self, options: dict[str, Any]) -> dict[str, Any]:
        if self._per_gene.offsets:
            raise ValueError("Gene sets need one offset for each cell, not one for each gene too.")
        return options

    def _adopt(self, source: Source) -> None:
        super()._adopt(source)
        per_gene = self._per_gene
        found = (own and source.layer(own) for own in (per_gene.weights, per_gene.offsets))
        self._per_gene = replace(per_gene, **dict(zip(("weights", "offsets"), found, strict=True)))

    def _design_summary(self) -> dict[str, Any]:
        knots = np.unique(np.hstack([curve.spline.knots for curve in self._curves]))
        return {"knots": knots, **super()._design_summary()}
