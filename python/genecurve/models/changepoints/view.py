"""The report of steps."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ...fits.series_fit import RANGE_COMPARISON
from ...report import view_of
from ...report.columns import Column
from ...report.picture import Dots, Marks, Picture, Track
from ...report.series import SeriesView
from ...report.view import Findings, Tests, View
from ...report.wording import Wording, counted
from .conditions import ConditionFits
from .fit import Changepoints

_COSTS = {
    "l2": "squared error",
    "l1": "absolute error",
    "normal": "a normal likelihood with its own mean and variance",
    "linear": "squared error around a line",
    "rbf": "scatter under a Gaussian kernel",
    "poisson": "the Poisson deviance",
    "nb": "the negative binomial deviance",
}
_ANY_DEPARTURE = (
    "Any p-value is for a departure from a constant, so a {gene} that moves smoothly can have a "
    "small one and no step."
)
_TIMING = {
    "lower": Column("from", "The least delay that is compatible with the data, at 95%."),
    "upper": Column("to", "The greatest."),
    "change": Column("change", "The kind of change whose times are compared."),
}


class ChangepointView(SeriesView):
    title, finding = "Steps in expression", "a change"
    effects = ("n_changes", "time", "log2_fold_change", "difference")
    questions: ClassVar = {
        "changes": Wording(
            "Steps",
            f"Does the {{gene}} jump from one level to another? {_ANY_DEPARTURE}",
            "the level after its largest step against that before",
        )
    }
    headline = Wording(
        "Ranked table",
        f"Each row has a {{gene}}'s clearest step. {_ANY_DEPARTURE}",
        "the level after that step against that before or, for a smooth change, the whole range",
        is_of_curves=True,
    )

    def comparison(self, label: str, table: pd.DataFrame) -> str:
        return "whole range" if label == RANGE_COMPARISON else "step"

    def column(self, name: str, wording: Wording, table: pd.DataFrame) -> Column:
        if name == "comparison":
            return Column("effect of", "The clearest step, or the whole range of a smooth change.")
        if name == "time":
            return Column("time", "The first time after the largest step.")
        return super().column(name, wording, table)

    def design(self) -> list[str]:
        shared = (
            "The genes share their changes." if self.fit.module else "Each is searched for steps."
        )
        return [self._size(), shared]

    def choices(self) -> list[str]:
        return [f"cost {self.fit.cost}"]

    def methods(self) -> list[str]:
        settings = self.settings
        search = "binary segmentation" if settings["search"] == "binseg" else "an exact search"
        if settings["n_changes"] is not None:
            rule = f"The number of changes was set to {settings['n_changes']}."
        elif settings["penalty"] == "auto":
            rule = (
                f"Changes were reported where a test of any change had p < {settings['alpha']:g}, "
                "and the steps had a higher marginal likelihood than a line, a bend and a smooth "
                "curve (a Gaussian process)."
            )
        else:
            rule = f"The penalty per change was {str(settings['penalty']).upper()}."
        first = (
            f"Changepoints were found by {search}, with {_COSTS[self.fit.cost]} as the cost and at "
            f"least {counted(settings['min_size'], 'observation')} in a segment."
        )
        together = "All genes were made to change at the same times." if self.fit.module else ""
        return [first, rule, together, *self._noise_methods(), self.offset_sentence()]

    def picture(self, key: Any) -> Picture:
        changes = self.fit.clock.without_dates(self.fit.changes)
        return replace(
            super().picture(key),
            stepped=self.fit.cost != "linear",
            marks=Marks(self.fit.genes["n_changes"], changes[["time", "lower", "upper"]]),
            caption="The line is the fitted level, with its 95% band. Dashes mark the first time "
            "after a change, and shading its 95% interval. A gene that changes without a step "
            "follows its smooth curve.",
        )

    def _genes(self) -> pd.DataFrame:
        fit = self.fit
        changes = fit.changes[["time", fit.effect_name]]
        owners = np.repeat(np.arange(len(fit.genes)), fit.genes["n_changes"])
        order = np.lexsort((-changes[fit.effect_name].abs(), owners))
        changed, first = np.unique(owners[order], return_index=True)
        largest = changes.iloc[order[first]].set_axis(changed).reindex(range(len(fit.genes)))
        genes = fit.genes.assign(**{name: own.to_numpy() for name, own in largest.items()})
        if "smooth" in genes:
            for status in genes.filter(["smooth", "undecided"]):
                genes["status"] = genes["status"].mask(genes[status].to_numpy(), status)
        return genes

    def _grid(self, size: int) -> np.ndarray:
        distinct = np.unique(self.fit.series.time)
        return distinct[np.unique(np.linspace(0, len(distinct) - 1, size).round().astype(int))]


class ConditionView(View):
    """Each condition has its own table, and the test of timing draws them all."""

    has_curves = True
    effects = ("delay", "lower", "upper", "change", "comparison")
    questions: ClassVar = {
        "timing": Wording(
            "Timing differs",
            "Does the {gene} change at another time than it does in the first condition?",
        )
    }

    def __init__(self, fit: ConditionFits) -> None:
        super().__init__(fit)
        self._views: dict[str, Any] = {name: view_of(fit[name]) for name in fit}
        self._first = next(iter(self._views.values()))
        self._own_tests = {
            f"{name}: {test}": (view, test)
            for name, view in self._views.items()
            for test in view.tests()
        }

    @property
    def title(self) -> str:  # type: ignore[override]
        return f"{self._first.title}, by condition"

    @property
    def genes(self) -> pd.DataFrame:
        return self._first.genes.filter(["symbol"])

    def choices(self) -> list[str]:
        return self._first.choices()

    def design(self) -> list[str]:
        sizes = [f"{name}: {view.design()[0]}" for name, view in self._views.items()]
        return [*sizes, "Statuses count a gene once for each condition."]

    def outcome(self) -> list[str]:
        return [f"{name}: {line}" for name, view in self._views.items() for line in view.outcome()]

    def methods(self) -> list[str]:
        return [
            *self._first.methods(),
            "Each condition was fitted separately. The time of each gene's clearest change was "
            f"compared with that in {self.fit.levels[0]} by a profile likelihood ratio.",
        ]

    def tests(self) -> Tests:
        return super().tests() | {
            name: view.tests()[test] for name, (view, test) in self._own_tests.items()
        }

    def wording(self, test: str, table: pd.DataFrame) -> Wording:
        if "delay" in table or test == "timing":
            return self.questions["timing"]
        if test not in self._own_tests:
            return self._first.wording(test, table)
        view, own = self._own_tests[test]
        wording = view.wording(own, table)
        return wording._replace(title=f"{test.removesuffix(own)}{wording.title}")

    def title_of(self, test: str, table: pd.DataFrame) -> str:
        is_known = test in self._own_tests or test in self._first.questions
        return self.wording(test, table).title if is_known else super().title_of(test, table)

    def level_of_test(self, test: str, table: pd.DataFrame) -> str | None:
        if test in self._own_tests:
            return test.removesuffix(f": {self._own_tests[test][1]}")
        return self.level_of(table)

    def comparison(self, label: str, table: pd.DataFrame) -> str:
        if "delay" in table:
            return super().comparison(label, table)
        return self._first.comparison(label, table)

    def ranked_wording(self) -> Wording:
        return self._first.ranked_wording()

    def ranked_findings(self, table: pd.DataFrame) -> Findings:
        return self._first.ranked_findings(table)

    def column(self, name: str, wording: Wording, table: pd.DataFrame) -> Column:
        if "delay" in table and name in _TIMING:
            return _TIMING[name]
        if name == self.split_by or "delay" in table:
            return super().column(name, wording, table)
        return self._first.column(name, wording, table)

    def is_result(self, table: pd.DataFrame) -> bool:
        return self._first.is_result(table)

    def findings(self, table: pd.DataFrame) -> Findings:
        return self._first.findings(table)

    def columns(self, table: pd.DataFrame) -> dict[str, pd.Series]:
        return super().columns(table) if "delay" in table else self._first.columns(table)

    def picture_key(self, test: str, table: pd.DataFrame) -> Hashable:
        return test if test in self._own_tests else None

    def picture(self, key: Any) -> Picture:
        if key is not None:
            return self._own_tests[key][0].picture(None)
        parts = {name: view.picture(None) for name, view in self._views.items()}
        first, tracks = next(iter(parts.values())), []
        track, time, offset = (
            np.full(len(first.dots.track), -1),
            first.dots.time.copy(),
            first.dots.offset.copy(),
        )
        for position, (name, part) in enumerate(parts.items()):
            own = (part.dots.track >= 0) & (track < 0)
            track[own], time[own], offset[own] = (
                position,
                part.dots.time[own],
                part.dots.offset[own],
            )
            tracks.append(Track(name, part.tracks[0].times, position))
        return Picture(
            first.fit,
            first.axis,
            tracks,
            lambda genes: np.concatenate([part.bands(genes) for part in parts.values()], axis=-1),
            Dots(track, time, offset, first.dots.noun),
            stepped=first.stepped,
        )


VIEWS = {Changepoints: ChangepointView, ConditionFits: ConditionView}
