"""What `fit_rhythms` returns."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import combinations
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from ...aliases import Genes, Levels
from ...data.blocks import slices
from ...design.contrast import Contrast
from ...engines.samples.additive_solution import GamSolution
from ...fits.comparing import between, grouped, pairs
from ...fits.questions import Question, presented, question
from ...messages import check_choice, check_fraction
from ...stats.bands import critical_values
from ...stats.cycles import log_searched_tail, peak
from ...stats.effects import clipped
from ...stats.posterior import paired_forms
from ...stats.results import ALPHA, long_table, side_by_side, with_parts
from ...stats.statistic import Statistic
from ...stats.tails import log_f_tails
from ...status import Status, labels_of
from ..additive.curve import sample_curves
from ..additive.fit import GamFit
from .curve import Cycle, differing, shared_wave
from .harmonics import as_shift, harmonic_difference

Kind = Literal["rhythm", "amplitude", "phase", "level", "any"]
Cycles = Sequence[Any]
# A rhythm is gained or lost only if it is under this share of the other.
_FAINT_SHARE = 0.5
_GENES_AT_ONCE = 1000  # Their arrays around the cycle stay in cache.


class RhythmFit(GamFit):
    """A rhythm for every gene and condition. Curves and times of day run from 0 to the period.

    Attributes
    ----------
    period
        As given or estimated, in the unit of the times.
    period_range
        What was searched, or None.
    """

    _ranks_by_tests = True
    _is_cyclic = True

    def __init__(
        self,
        solution: GamSolution,
        time: str,
        condition: str | None,
        period_range: tuple[float, float] | None,
    ) -> None:
        self.time, self.condition, self.period_range = time, condition, period_range
        self.period = float(solution.design.smooths[0].call.period or 0)
        super().__init__(solution)

    @question
    def test_rhythm(
        self,
        *,
        conditions: Levels | None = None,
        per_condition: bool = False,
        min_log2_fold_change: float = 0.0,
        shrink: bool = False,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Does the gene have a rhythm, in any of the conditions?

        Returns
        -------
        A row per gene, with the numbers of the curve in `comparison`, which is the strongest. The
        effect is its range from trough to peak, and `amplitude` is half of that. The interval of
        `peak_time` runs forward from `peak_time_lower` to `peak_time_upper`, perhaps through the
        end of the cycle. An estimated period adds the gene's own best `period`.

        Examples
        --------
        >>> fit.test_rhythm(per_condition=True).query("padj < 0.05")
        """
        curves = self.select_curves(None, conditions)
        groups = grouped("condition", curves) if per_condition and self.condition else {}
        parts = {
            name: self._rhythm(own, min_log2_fold_change, level) for name, own in groups.items()
        }
        return with_parts(self._rhythm(curves, min_log2_fold_change, level), parts)

    @question
    def test_condition(
        self,
        kind: Kind = "rhythm",
        *,
        conditions: Levels | None = None,
        pairwise: bool = False,
        min_log2_fold_change: float = 0.0,
        shrink: bool = False,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Do the conditions differ in their rhythm, its amplitude or phase, or their mean level?

        Returns
        -------
        A row per gene. For "rhythm", the effect is the range of the difference between two curves.
        For "amplitude" and "level" it is the difference in those. For "phase" it is `phase_shift`,
        how much later the peak comes, in the unit of the times.

        Examples
        --------
        >>> fit.test_condition("phase").query("padj < 0.05")
        """
        check_choice("kind", kind, get_args(Kind))
        curves = self.select_curves(None, conditions)
        if len(curves) < 2:
            raise ValueError("This test needs two or more conditions. Fit with condition=.")
        if kind == "phase" and (shrink or min_log2_fold_change):
            raise ValueError("A shift in phase is no fold change; drop shrink= and the threshold.")

        def tested(own: Cycles) -> pd.DataFrame:
            return self._test_table(self._difference(own, kind, min_log2_fold_change, level))

        groups = pairs("condition", curves) if pairwise else {}
        return with_parts(tested(curves), {name: tested(own) for name, own in groups.items()})

    @presented
    def describe(self, genes: Genes | None = None, *, alpha: float = 0.05) -> pd.DataFrame:
        """What becomes of each gene's rhythm, against that in the first condition.

        Returns
        -------
        A row per gene and further condition, with both one's `amplitude` and `peak_time`. The
        `label` is "changed" if the test of a difference in rhythm has `padj` below `alpha`. It is
        then "gained" or "lost" if one side has no rhythm of its own, and under half of the other's
        amplitude. Otherwise it is "same", or "arrhythmic" if neither has a rhythm. With no
        conditions, it is "rhythmic" or "arrhythmic".

        Examples
        --------
        >>> fit.describe()["label"].value_counts()
        """
        check_fraction("alpha", alpha)
        chosen, (first, *others) = self.find_genes(genes), self.select_curves()
        tables = {own: self._rhythm([own], 0, 0.95) for own in (first, *others)}
        shown, parts = ["amplitude", "peak_time"], []
        for curve in others or [first]:
            part = {name: tables[curve][name].to_numpy() for name in shown}
            if others:
                part |= {f"reference_{name}": tables[first][name].to_numpy() for name in shown}
            part |= {"label": self._labels(first, curve, tables, alpha)}
            part["status"] = labels_of(self._status)
            parts.append({name: own[chosen] for name, own in part.items()})
        names = (
            {"comparison": [f"{own.label}_vs_{first.label}" for own in others]} if others else {}
        )
        places = pd.DataFrame(names, index=range(len(parts)))
        return long_table(self._gene_index[chosen], places, side_by_side(parts))

    def _labels(self, first: Any, other: Any, tables: dict[Any, Any], alpha: float) -> np.ndarray:
        curves = list(dict.fromkeys([first, other]))
        is_rhythmic = self._changes(curves, alpha)
        labels = np.where(is_rhythmic, "rhythmic", "arrhythmic").astype(object)
        if other is not first:
            differs = self._test_table(self._unlike(curves))["padj"].to_numpy() < alpha
            before, after = tables[first], tables[other]

            def fades(own: pd.DataFrame, strong: pd.DataFrame) -> pd.Series:
                is_faint = own["amplitude"] < _FAINT_SHARE * strong["amplitude"]
                return differs & is_faint & ~(own["padj"] < alpha)

            kinds = fades(before, after), fades(after, before), differs, is_rhythmic
            labels[:] = np.select(kinds, ["gained", "lost", "changed", "same"], "arrhythmic")
        labels[self._status != Status.OK] = None
        return labels

    # Tests.

    def _standard_questions(self) -> dict[str, Question]:
        questions = {"rhythm": Question("test_rhythm")}
        if self.condition:
            questions["condition"] = Question("test_condition")
            for kind in ("amplitude", "phase", "level"):
                questions[f"condition_{kind}"] = Question("test_condition", {"kind": kind})
        return questions

    def _test_change(self, curves: Cycles) -> Statistic:
        shared = [shared_wave(curves)] if len(curves) > 1 else []
        return self._test_waves([*(curve.against_flat() for curve in curves), *shared])

    def _unlike(self, curves: Cycles) -> Statistic:
        return self._test_waves([differing(own, "rhythm") for own in between("condition", curves)])

    def _test_waves(self, contrasts: Sequence[Contrast]) -> Statistic:
        found = self._test_contrasts(contrasts, with_effect=False)
        if self.period_range is None:
            return found
        width = 2 * np.pi * np.ptp(1 / np.array(self.period_range))
        length = width * self.design.frame[self.time].std(ddof=0)
        strongest = found.value, found.df.round(), found.residual_df
        allowance = log_searched_tail(*strongest, length) - log_f_tails(*strongest)
        return replace(found, log_pvalue=np.minimum(found.log_pvalue + allowance.clip(min=0), 0))

    def _rhythm(self, curves: Cycles, min_log2_fold_change: float, level: float) -> pd.DataFrame:
        statistic = self._change_statistic(curves, min_log2_fold_change, level)
        assert statistic.effect
        half = statistic.effect.as_array() * self._family.effect_factor / 2
        peaks = np.zeros((3, len(self._status)))
        for curve in curves:
            genes = np.flatnonzero(statistic.comparison == curve.label)
            for block in slices(len(genes), _GENES_AT_ONCE):
                peaks[:, genes[block]] = self._peak(curve, genes[block], level)
        columns = dict(zip(_with_ends("amplitude"), half[[0, 2, 3]], strict=True))
        columns |= zip(_with_ends("peak_time"), peaks, strict=True)
        if self.period_range:
            columns["period"] = np.where(
                np.isnan(half[0]), np.nan, self._arrays["own_period"][:, 0]
            )
        return self._test_table(replace(statistic, columns=columns))

    def _peak(self, curve: Any, genes: np.ndarray, level: float) -> np.ndarray:
        smoothed, evidence = self._smoothed[genes], self._evidence[genes]
        columns = np.flatnonzero(np.ptp(curve.around, axis=0) > 0)
        rows = curve.around[:, columns]
        rises = np.roll(rows, -1, axis=0) - rows
        ses = np.sqrt(paired_forms(smoothed.covariance(columns), rises, rises).clip(min=0))
        critical = critical_values(level, evidence.df(curve.first_harmonic))
        return self.period * np.array(peak(smoothed.mean[:, columns] @ rows.T, ses, critical))

    def _difference(
        self, curves: Cycles, kind: Kind, min_log2_fold_change: float, level: float
    ) -> Statistic:
        if kind in ("level", "any"):
            contrasts = [differing(own, kind) for own in between("condition", curves)]
            return self._test_contrasts(contrasts, min_log2_fold_change, level)
        threshold = self._link_threshold(min_log2_fold_change)
        named = {f"{b.label}_vs_{a.label}": (a, b) for a, b in combinations(curves, 2)}
        if kind == "rhythm":
            rows = {name: second.around - first.around for name, (first, second) in named.items()}
            smoothed = self._smoothed_of()
            return smoothed.with_largest_range(self._unlike(curves), rows, threshold, level, False)
        known = self._estimates, curves, self._unlike(curves)
        found = harmonic_difference(*known, kind == "phase", list(named), level)
        if kind == "phase":
            return as_shift(found, self.period)
        assert found.effect
        found = replace(found, effect=clipped(found.effect, self._support, reach=2))
        return found.beyond(threshold, len(named))

    # Curves.

    @cached_property
    def _curves(self) -> list[Any]:
        plain = sample_curves(self.design, self._solution.unpenalised, self._table_names)
        return [Cycle.of(curve, self.period) for curve in plain]

    @property
    def _table_names(self) -> dict[str, str]:
        return {self.time: "time", **({self.condition: "condition"} if self.condition else {})}

    @cached_property
    def _time_columns(self) -> tuple[str, ...]:  # type: ignore[override]
        return ()  # A time of the cycle is no date.

    def _path(self, along: str) -> np.ndarray:
        return self._curves[0].grid(len(self._curves[0].range_times) + 1)

    def _table_rows(self) -> pd.DataFrame:
        table = super()._table_rows().drop(columns=["direction", "peak_time"])
        rhythms = {curve: self._rhythm([curve], 0, 0.95) for curve in self._curves}
        table["shape"] = np.where(table["padj"] < ALPHA, "rhythmic", "arrhythmic")
        table["shape"] = table["shape"].where(table["padj"].notna())
        for name in (*_with_ends("amplitude"), *_with_ends("peak_time")):
            values = np.column_stack([own[name] for own in rhythms.values()]).ravel()
            table.insert(table.columns.get_loc("peak_count"), name, values)
        if self.condition:
            first, *others = rhythms
            labels = [self._labels(first, other, rhythms, ALPHA) for other in others]
            changes = np.column_stack([np.full(len(self._status), None), *labels]).ravel()
            table.insert(table.columns.get_loc("shape") + 1, "change", changes)
        return table


def _with_ends(name: str) -> tuple[str, str, str]:
    return name, f"{name}_lower", f"{name}_upper"
