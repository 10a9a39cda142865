"""The report of broken lines."""

from dataclasses import replace
from typing import Any, ClassVar

from ...report.picture import Marks, Picture
from ...report.series import SeriesView
from ...report.wording import Wording
from .fit import SegmentedFit

_BEND = "how far the bend lies above the straight line between the two ends, or 0 with no bend"


class SegmentedView(SeriesView):
    title, finding = "Bends in expression", "a bend"
    effects = ("n_breaks", "breakpoint", "slope_before", "slope_after")
    questions: ClassVar = {
        "breaks": Wording("Bends", "Does the {gene}'s slope change at some time?"),
        "break": Wording(
            "Bends", "Does a broken line fit better than a straight one?", _BEND, is_of_curves=True
        ),
    }
    headline = Wording(
        "Ranked table", "Each row has a {gene}'s clearest bend.", _BEND, is_of_curves=True
    )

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
