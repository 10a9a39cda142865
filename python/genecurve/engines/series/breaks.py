"""Broken lines, and all five shapes, in one block of genes."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...data.gather import Arrays
from ...status import Status
from .bends import BendModel, room_for_breaks
from .examiner import Examined, taken
from .judge import Judge, Verdict
from .missing import curves_widened, joined
from .series import Series
from .steps import ChangeModel

# Among broken lines, these genes are drawn as a smooth curve.
_BENDLESS = (Verdict.SMOOTH, Verdict.STEP, Verdict.UNDECIDED)


@dataclass(frozen=True)
class BreakModel:
    """Values are genes by observations in time order."""

    judge: Judge
    given: BendModel | None = None  # If the user set the breaks, which are then not judged.
    cells: np.ndarray | None = None  # Times at which each break's profile is wanted.

    @property
    def series(self) -> Series:
        return self.judge.series

    @property
    def bends(self) -> BendModel:
        model = self.given or self.judge.bends
        assert model
        return model

    @property
    def effort(self) -> int:
        return max(self.judge.effort, self.bends.effort)

    def on(self, series: Series) -> Self | None:
        if room_for_breaks(series) < max(self.given.most_breaks if self.given else 1, 1):
            return None
        return replace(
            self,
            judge=self.judge.on(series),
            given=self.given and replace(self.given, series=series),
        )

    def widened(self, arrays: Arrays, part: Series) -> Arrays:
        """The parameters stay on the gene's own span of times."""
        return curves_widened(arrays, part, self.series)

    def find(self, values: np.ndarray) -> Arrays:
        judge, model, size = self.judge, self.bends, len(values)
        arrays, found, examined = model.fit(values), None, np.arange(size)
        log_p, inflation = model.log_pvalues(arrays), np.ones(size)
        if not judge.is_independent:
            found = judge.examine(values, True, None if self.given else arrays)
            log_p, inflation = found.bend_log_p, found.inflation
            arrays = model.fit(values, inflation) if self.given or not found.bends else found.bends
        noted = {"log_pvalue": log_p[:, None], "inflation": inflation[:, None]}
        if self.series.has_fitted_levels:
            noted["level_variance"] = self.series.level_variances(judge.screen.adjusted(values)[1])
        if not self.given:
            rows = np.flatnonzero(log_p < np.log(judge.alpha))
            if found is None:  # Only the genes that may bend need their steps.
                examined = rows if len(rows) else examined[:1]
                found = judge.examine(values[examined], True, taken(arrays, examined))
            ruling = judge.rule(found, np.searchsorted(examined, rows), _BENDLESS)
            noted |= ruling.arrays(rows, size)
            arrays = self.as_ruled(values, arrays, noted["verdict"][:, 0], inflation)
        if self.cells is not None:
            noted["profile_rows"] = model.profiles(values, arrays, inflation, self.cells)
        return arrays | noted

    def as_ruled(
        self, values: np.ndarray, arrays: Arrays, verdict: np.ndarray, inflation: np.ndarray
    ) -> Arrays:
        """An undecided gene keeps its best single break, and one that does not bend has none."""
        most, count = self.bends.most_breaks, arrays["n_breaks"][:, 0]
        allowed = np.select([verdict == Verdict.BEND, verdict == Verdict.UNDECIDED], [most, 1], 0)
        is_wrong = (count > allowed) | ((count == 0) & (allowed > 0))
        parts = [(np.flatnonzero(~is_wrong), taken(arrays, ~is_wrong))]
        for limit in np.unique(allowed[is_wrong]):
            rows = np.flatnonzero(is_wrong & (allowed == limit))
            model = replace(self.bends, most_chosen=int(limit), alpha=1)
            parts.append((rows, model.fit(values[rows], inflation[rows])))
        return joined(parts)


@dataclass(frozen=True)
class ShapeModel:
    """Its arrays are named "own.", "steps." and "bends.", for the comparison and for two fits."""

    steps: ChangeModel
    breaks: BreakModel

    @property
    def series(self) -> Series:
        return self.breaks.series

    @property
    def effort(self) -> int:
        return self.breaks.effort

    def on(self, series: Series) -> Self | None:
        steps, breaks = self.steps.on(series), self.breaks.on(series)
        return replace(self, steps=steps, breaks=breaks) if steps and breaks else None

    def widened(self, arrays: Arrays, part: Series) -> Arrays:
        own, steps, bends = self.parts(arrays)
        return self._named(
            curves_widened(own, part, self.series), self.steps.widened(steps, part), bends
        )

    def find(self, values: np.ndarray) -> Arrays:
        judge = self.breaks.judge
        # Every gene gets a break, whether or not its test supports one.
        always = replace(self.breaks.bends, alpha=1)
        found = (
            replace(judge, bends=always).examine(values, True)
            if judge.is_independent
            else judge.examine(values, True)
        )
        bends = (
            found.bends
            if judge.is_independent and found.bends
            else always.fit(values, found.inflation)
        )
        # Either search can fail alone.
        status = np.maximum(found.screened["status"], bends["status"])
        rows = np.flatnonzero(status[:, 0] == Status.OK)
        ruling = judge.rule(found, rows, drawn=tuple(Verdict))
        noise = self.steps.noise_of(found) | {"status": status}
        own = noise | ruling.arrays(rows, len(values)) | {"inflation": found.inflation[:, None]}
        own["evidence"] = np.full((len(values), Verdict.UNDECIDED), np.nan)
        own["evidence"][rows] = ruling.evidence
        own |= self._trends(found)
        inflation = noise["inflation"][:, 0]
        steps = noise | self.steps.search(found.adjusted, noise, inflation, ruling.changes(found))
        bends = bends | {"log_pvalue": found.bend_log_p[:, None], "inflation": own["inflation"]}
        if "level_variance" in noise:
            bends["level_variance"] = noise["level_variance"]
        if (cells := self.breaks.cells) is not None:
            bends["profile_rows"] = always.profiles(values, bends, found.inflation, cells)
        return self._named(own, steps, bends)

    @staticmethod
    def parts(arrays: Arrays) -> list[Arrays]:
        shared = {name: own for name, own in arrays.items() if "." not in name}
        return [
            shared
            | {
                name.removeprefix(part): own
                for name, own in arrays.items()
                if name.startswith(part)
            }
            for part in ("own.", "steps.", "bends.")
        ]

    @staticmethod
    def _named(*parts: Arrays) -> Arrays:
        pairs = zip(("own.", "steps.", "bends."), parts, strict=True)
        return {part + name: own for part, arrays in pairs for name, own in arrays.items()}

    def _trends(self, found: Examined) -> Arrays:
        """The constant and the line, at the knots."""
        series, line = self.series, found.screened["line"]
        level, knots = series.levels(found.adjusted), series.unit_time[series.knots]
        return {
            "flat_link": level + 0 * line[:, :1] * knots,
            "linear_link": line[:, :1] + line[:, 1:2] * knots,
        }
