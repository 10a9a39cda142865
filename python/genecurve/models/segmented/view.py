"""The report of broken lines."""

from dataclasses import replace
from typing import Any, ClassVar

from ...report.picture import Marks, Picture
from ...report.series import SeriesView
from .fit import SegmentedFit


class SegmentedView(SeriesView):
    title, finding = "Bends in expression", "a break"
    effects = ("n_breaks", "breakpoint", "slope_before", "slope_after")
    questions: ClassVar = {
        "breaks": "Does the gene's slope change at some time? The table gives the first break, "
        "or the best one of a gene that is undecided. "
        "Slopes of counts are in natural logs per unit of time."
    }

    def design(self) -> list[str]:
        return [self._size(), "Each is fitted with a broken line."]

    def methods(self) -> list[str]:
        settings = self.settings
        rule = "The number of breaks was set by the user."
        if settings["n_breaks"] == "auto" and settings["slopes"] is None:
            rule = (
                f"A first break was kept where it had p < {settings['alpha']:g}, and up to "
                f"{settings['max_breaks']} in all by BIC, if they were at least 3 times as "
                "probable as a smooth curve (a Gaussian process) and as steps."
            )
        return [
            "Each gene was fitted with a continuous broken line, by a global search for breaks.",
            self.values(),
            "The best single break was tested against a straight line, allowing for its search.",
            rule,
            *self._noise_methods(),
        ]

    def picture(self, key: Any) -> Picture:
        breaks = self.fit.clock.without_dates(self.fit.breaks)[["breakpoint", "lower", "upper"]]
        return replace(
            super().picture(key),
            marks=Marks(self.fit.genes["n_breaks"], breaks),
            caption="The line is the fitted mean, with its 95% band. Dashes mark a break, and "
            f"shading its {self.settings['level']:.0%} interval.",
        )


VIEWS = {SegmentedFit: SegmentedView}
