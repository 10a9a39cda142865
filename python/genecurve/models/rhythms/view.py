"""The report of rhythms."""

from collections.abc import Mapping
from typing import ClassVar

import pandas as pd

from ...report.columns import Column
from ...report.wording import Wording, asked, in_words
from ..additive.view import CourseView
from .fit import RhythmFit

_AMPLITUDE_EFFECT = "the difference in amplitude"
_ON_THE_FIRST_HARMONIC = {
    "amplitude": "Amplitudes were compared by Wald's test on the first harmonic.",
    "phase": "Phases were compared by a likelihood ratio on the first harmonic.",
}


class RhythmView(CourseView):
    title = "Rhythms"
    is_cyclic = True
    questions: ClassVar = {
        "rhythm": Wording(
            "Rhythmic",
            "Does the {gene} have a rhythm? Its numbers are those of its strongest curve.",
            "that curve's range, from trough to peak",
            is_range=True,
            is_of_curves=True,
        ),
        "condition": Wording(
            "Rhythms differ",
            "Do the conditions differ in their rhythm, whatever their mean levels?",
            "the range of the difference between their curves",
            is_range=True,
        ),
        "condition_amplitude": Wording(
            "Amplitudes differ",
            "Is the rhythm stronger in one condition?",
            _AMPLITUDE_EFFECT,
        ),
        "condition_phase": Wording("Peaks shift", "Do the conditions peak at different times?"),
        "condition_level": Wording(
            "Levels differ",
            "Is the {gene} higher in one condition?",
            "the difference, averaged over the whole cycle",
        ),
        "condition_any": Wording(
            "Conditions differ",
            "Do the conditions differ in level or in rhythm?",
            "the difference, averaged over the whole cycle",
        ),
    }

    def ranked_wording(self) -> Wording:
        question = (
            "Each row describes one curve of a {gene}, and its padj is for a rhythm in that curve "
            "alone. A {gene} is ranked by the best of its tests."
        )
        effect = "the curve's range from trough to peak, which is twice its amplitude"
        return super().ranked_wording()._replace(question=question, effect=effect)

    def column(self, name: str, wording: Wording, table: pd.DataFrame) -> Column:
        if name == "shape":
            return Column("shape", "Rhythmic if this curve's own padj is below 0.05.")
        column = super().column(name, wording, table)
        if name == "peak_time":
            cycle = f"in the cycle, from 0 to {self.fit.period:.4g}"
            meaning = f"When the curve peaks {cycle}. It means nothing without a rhythm."
            return column._replace(meaning=meaning)
        if wording.effect == _AMPLITUDE_EFFECT and name.endswith(self.effect_name):
            heading = "log2 amplitude difference" if self.has_counts else "amplitude difference"
            return column._replace(heading=f"shrunk {heading}" if "shrunk" in name else heading)
        return column

    @property
    def _period(self) -> str:
        return f"{self.fit.period:.4g} {self.fit.clock.unit}".strip()

    def design(self) -> list[str]:
        fit = self.fit
        period = self._period
        sentences = [f"{self._size()}, each tested for a rhythm in {fit.time} of period {period}."]
        if fit.conditions:
            sentences.append(
                f"Each {fit.condition} ({in_words(fit.conditions)}) has its own curve."
            )
        return sentences + self._subjects() + self.adjusted_for(self._covariates())

    def methods(self) -> list[str]:
        sentences = [*super().methods(), f"The period was {self._period}."]
        if limits := self.fit.period_range:
            sentences.append(
                "It was estimated from all genes, between {:.4g} and {:.4g}, and p-values "
                "allow for that search by Davies' bound.".format(*limits)
            )
        return sentences

    def methods_of_tests(self, tests: Mapping[str, pd.DataFrame]) -> list[str]:
        kinds = {asked(table).get("kind") for table in tests.values()}
        return [sentence for kind, sentence in _ON_THE_FIRST_HARMONIC.items() if kind in kinds]

    def columns(self, table: pd.DataFrame) -> dict[str, pd.Series]:
        shown = {
            own: table[own] for own in ("amplitude", "peak_time", "phase_shift") if own in table
        }
        if shown and self.fit.conditions:
            shown["comparison"] = table["comparison"]
        return shown or super().columns(table)


VIEWS = {RhythmFit: RhythmView}
