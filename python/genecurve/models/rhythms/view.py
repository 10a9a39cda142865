"""The report of rhythms."""

from typing import ClassVar

import pandas as pd

from ...report.view import in_words
from ..additive.view import GamView
from .fit import RhythmFit


class RhythmView(GamView):
    title = "Rhythms"
    is_cyclic = True
    questions: ClassVar = {
        "rhythm": "Does the gene have a rhythm, in any condition? The amplitude is half of the "
        "range from trough to peak.",
        "condition": "Do the conditions differ in their rhythm? The effect is the range of the "
        "difference between their curves.",
        "condition_amplitude": "Do the conditions differ in amplitude?",
        "condition_phase": "Do the conditions peak at different times? A positive shift is later.",
        "condition_level": "Do the conditions differ in their mean level?",
    }

    def design(self) -> list[str]:
        fit = self.fit
        period = f"{fit.period:.4g} {fit.clock.unit}".strip()
        sentences = [f"{self._size()}, each with a rhythm in {fit.time} whose period is {period}."]
        if fit.conditions:
            sentences.append(f"Each {fit.condition} ({in_words(fit.conditions)}) has its own.")
        others = [term for term in fit.design.ordinary_terms if term != fit.condition]
        return sentences + self._subjects() + self.adjusted_for(others)

    def methods(self) -> list[str]:
        sentences = super().methods()
        if limits := self.fit.period_range:
            sentences.append(
                "The period was estimated from all genes, between {:.4g} and {:.4g}, and p-values "
                "allow for that search by Davies' bound.".format(*limits)
            )
        return sentences

    def columns(self, table: pd.DataFrame) -> dict[str, pd.Series]:
        shown = {
            own: table[own] for own in ("amplitude", "peak_time", "phase_shift") if own in table
        }
        if shown and self.fit.conditions:
            shown["comparison"] = table["comparison"]
        return shown or super().columns(table)


VIEWS = {RhythmFit: RhythmView}
