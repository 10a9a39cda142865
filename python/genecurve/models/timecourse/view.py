"""The report of curves over measured time."""

from typing import ClassVar

import pandas as pd

from ...report.curves import CONDITIONS, change_wording
from ...report.wording import Wording, in_words
from ..additive.view import CourseView
from .fit import TimecourseFit


class TimecourseView(CourseView):
    title = "Expression over time"
    questions: ClassVar = {
        "time": change_wording("Changes over time", "Does the {gene} change over time?"),
        "nonlinearity": Wording(
            "Not a line",
            "Does the {gene}'s curve depart from a straight line?",
            "the range of its departure from the nearest line",
            is_range=True,
            is_of_curves=True,
        ),
        **CONDITIONS,
    }

    @property
    def factors(self) -> dict[str, list[str]]:
        both = self.fit._factors
        return dict(zip(both.factors, both.levels, strict=True)) if both else {}

    def design(self) -> list[str]:
        fit, times = self.fit, self.fit.design.frame[self.fit.time]
        is_factor = fit.design.smooths[0].columns.only_at_knots
        what = "a mean at each of" if is_factor else "a smooth curve over"
        sentences = [
            f"{self._size()}, each fitted with {what} {times.nunique():,} values of "
            f"{fit.time}, from {fit.clock.span(times.min(), times.max())}."
        ]
        if fit.conditions:
            sentences.append(f"Each {fit.condition} ({in_words(fit.conditions)}) has its own.")
        return sentences + self._subjects() + self.adjusted_for(self._covariates())

    def table(self) -> pd.DataFrame | None:
        fit = self.fit
        if not fit.condition:
            return None
        times = fit.design.frame.groupby(fit.condition, observed=True)[fit.time]
        table = times.agg(samples="size", times="nunique", first="min", last="max")
        return table.reset_index(allow_duplicates=True)


VIEWS = {TimecourseFit: TimecourseView}
