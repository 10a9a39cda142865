"""The report of a comparison of progression."""

import pandas as pd

from ...report.columns import Column, explain
from ...report.plain import PlainView
from ...report.sections import Chart, Line, Section, dot_chart, line_chart
from ...report.wording import Wording, counted, in_words, lineage_name, sides
from ...stats.results import ALPHA
from .fit import Progression

_QUESTIONS = {
    "progression": Wording(
        "Progression", "Are the cells of one condition further along a lineage than another's?"
    ),
    "fates": Wording(
        "Fates",
        "Does a larger share of the cells take a lineage in one condition? Cells that are still "
        "undecided do not count.",
    ),
}
_COLUMNS = {
    "difference": Column(
        "difference",
        "The effect: how much further along the cells of the condition named first are, in mean "
        "time averaged over its donors. A delay is negative.",
    ),
    "log2_odds_ratio": Column(
        "log2 odds ratio",
        "The effect: the odds of this fate against all others, averaged over donors, in the "
        "condition named first against the second. 1 is twice the odds.",
    ),
    "pvalue_density": Column(
        "pvalue, anywhere", "For any difference in where the cells lie, such as a pile-up midway."
    ),
    "cells": Column("cells", "The donor's cells on the lineage. Shared cells count in part."),
    "mean_time": Column("mean time", "Their mean time."),
    "share": Column("share", "The share of the donor's cells that take this fate."),
    "status": Column("status", "ok, or too few samples for a test."),
}


class ProgressionView(PlainView):
    title = "Progression and fates"
    next_steps = (
        ".test_progression(), .test_fates(), .density(), .difference(), .samples, .report()"
    )

    def design(self) -> list[str]:
        fit, samples = self.fit, self.fit._samples
        lineages = counted(len(fit.lineages), "lineage")
        paired = ", paired across conditions," if len(samples.donor) > len(samples.donors) else ""
        sentences = [
            f"The cells of {in_words(fit.conditions)} are compared along {lineages}.",
            f"The {len(samples.donors)} donors{paired} are the replicates.",
        ]
        if samples.terms:
            sentences.append(f"The model adjusts for {in_words(dict.fromkeys(samples.terms))}.")
        return sentences

    def outcome(self) -> list[str]:
        sentences = []
        for name, table in self.fit.standard_tests().items():
            found = table.index[table["padj"] < ALPHA]
            names = f" ({in_words(found)})" if len(found) else ""
            sentences.append(f"{name}: {counted(len(found), 'lineage')} with padj < {ALPHA}{names}")
        return sentences

    def methods(self) -> list[str]:
        return [
            "Each donor's cells in each condition were summarised by their weighted mean time on "
            "each lineage, and by the log odds of each fate, estimated as mixture proportions.",
            "Conditions were compared by weighted least squares, with standard errors clustered by "
            "donor and Bell and McCaffrey's small-sample correction.",
            "Densities are means of the samples' Gaussian kernel estimates, under the same model.",
            "P-values were adjusted across lineages by the method of Benjamini and Hochberg.",
        ]

    def sections(self) -> list[Section]:
        caption = "Each donor's cells in each condition. One with few cells counts for less."
        table = self.fit.samples
        samples = Section("Samples", caption, table, columns=self.columns(table), is_result=True)
        return [*self.test_sections(), samples]

    def test_sections(self) -> list[Section]:
        """Each test's table, and its charts for every lineage."""
        sections = []
        for name, test in self.fit.standard_tests().items():
            table = test.reset_index()
            table["comparison"] = table["comparison"].map(self._in_words, na_action="ignore")
            drawn = self._densities if name == "progression" else self._shares
            charts = [chart for lineage in self.fit.lineages for chart in drawn(lineage)]
            title, question, *_ = _QUESTIONS[name]
            bands = " Shading is a 95% pointwise band." if name == "progression" else ""
            caption = f"{question} Dots are donors.{bands}"
            sections.append(
                Section(title, caption, table, charts, self.columns(table), is_result=True)
            )
        return sections

    def columns(self, table: pd.DataFrame) -> dict[str, Column]:
        known = dict(_COLUMNS)
        for condition in self.fit.conditions:
            mean = f"The mean over the donors in {condition}."
            known[f"mean_time_{condition}"] = Column(f"mean time, {condition}", mean)
            known[f"share_{condition}"] = Column(f"share, {condition}", mean)
        return {own: known.get(own) or explain(own, Wording(""), "lineage", False) for own in table}

    def _in_words(self, label: str) -> str:
        return " against ".join(sides(label, self.fit.conditions) or [label])

    def _densities(self, lineage: str) -> list[Chart]:
        fit, name = self.fit, lineage_name(lineage)
        difference = fit.difference(lineage)
        difference["comparison"] = difference["comparison"].map(self._in_words)
        compared = difference["comparison"].unique()
        up = f"density, {compared[0]}" if len(compared) == 1 else "difference in density"
        densities = _lines(fit.density(lineage))
        return [
            line_chart(f"Where the cells lie: {name}", fit.time_name, "density", densities),
            line_chart(f"The difference: {name}", fit.time_name, up, _lines(difference)),
            self._donors(f"Each donor: {name}", lineage, "mean_time", f"mean {fit.time_name}"),
        ]

    def _shares(self, lineage: str) -> list[Chart]:
        return [self._donors(f"Cells that take {lineage_name(lineage)}", lineage, "share", "share")]

    def _donors(self, title: str, lineage: str, column: str, up: str) -> Chart:
        samples = self.fit.samples.set_index("donor")
        own = samples[samples["lineage"] == lineage]
        own = pd.concat([own[own["condition"] == name] for name in self.fit.conditions])
        return dot_chart(title, own["condition"], own[column].rename(up), own["condition"])


def _lines(curves: pd.DataFrame) -> list[Line]:
    _, key, time, value, *_ = curves
    return [
        Line(str(name), *own[[time, value, "lower", "upper"]].to_numpy().T)
        for name, own in curves.groupby(key, sort=False)
    ]


VIEWS = {Progression: ProgressionView}
