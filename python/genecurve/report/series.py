"""What the reports of steps and bends share."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd

from .picture import Dots, Picture, Track, bands_in
from .view import Findings, Tests, View
from .wording import Wording, counted

_MOST_POINTS = 500


class SeriesView(View):
    """The gene table is the one result, and it need not hold p-values."""

    has_curves = True
    finding: ClassVar[str]
    # What a row of the ranked table is about, and its effect.
    headline: ClassVar[Wording]

    def tests(self) -> Tests:
        return {next(iter(self.questions)): self._genes}

    def ranked_wording(self) -> Wording:
        return self.headline

    def ranked_findings(self, table: pd.DataFrame) -> Findings:
        if "padj" in table:
            return super().ranked_findings(table)
        found = table["shape"].notna() & (table["shape"] != "flat")
        return Findings("a shape other than flat", found.to_numpy(), np.arange(len(table)))

    def outcome(self) -> list[str]:
        return [
            f"Found {counted(self._found(self.fit.genes)[0].sum(), 'gene')} with {self.finding}."
        ]

    def is_result(self, table: pd.DataFrame) -> bool:
        return self.effects[0] in table or super().is_result(table)

    def findings(self, table: pd.DataFrame) -> Findings:
        if self.effects[0] not in table:
            return super().findings(table)
        found, rank = self._found(table)
        if "pvalue" in table:
            # A smooth gene can have the least p-value, but it is not what was asked for.
            rank = np.argsort(np.lexsort((super().findings(table).rank, ~found)))
        return Findings(self.finding, found.to_numpy(), np.asarray(rank, dtype=float))

    def picture(self, key: Any) -> Picture:
        fit, series = self.fit, self.fit.series
        times = self._grid(self.n_points(1, _MOST_POINTS))
        typical = series.typical_offset

        def bands(genes: np.ndarray) -> np.ndarray:
            return bands_in(fit.predict(times, genes), genes)

        size = len(fit.dataset.observations)
        track, time, offset = np.full(size, -1), np.zeros(size), np.zeros(size)
        track[series.order], time[series.order] = 0, series.time
        offset[series.order] = series.offset - typical
        dots = Dots(track, time, offset, "observations")
        return Picture(fit, fit.clock.label(series.time_name), [Track("", times, 0)], bands, dots)

    def _noise_methods(self) -> list[str]:
        """Sentences on the covariates, the subjects and drift."""
        sentences = []
        if self.fit.series.covariates.size:
            given = self.settings.get("covariates")
            what = f"{given} and any subjects' levels" if given else "subjects' levels"
            sentences.append(f"The model adjusted for {what}.")
        if (self.fit._inflation > 1).any():
            sentences.append(
                "Correlated noise was allowed for by generalised least squares, with its kind and "
                "strength chosen by marginal likelihood."
            )
        return sentences

    def _genes(self) -> pd.DataFrame:
        return self.fit.genes

    def _found(self, table: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
        """The genes with a finding, and their order in the absence of p-values."""
        return table[self.effects[0]] > 0, -table[self.effects[0]]

    def _grid(self, size: int) -> np.ndarray:
        return np.linspace(self.fit.series.time[0], self.fit.series.time[-1], size)

    def _size(self) -> str:
        time, name = self.fit.series.time, self.fit.series.time_name
        return (
            f"{counted(len(self.fit.genes), 'gene')} in {counted(len(time), 'observation')}, at "
            f"{len(np.unique(time)):,} values of {name} from {self.fit.clock.span(*time[[0, -1]])}."
        )
