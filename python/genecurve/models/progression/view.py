"""The report of a comparison of progression."""

import pandas as pd

from ...report.plain import Chart, Line, PlainView, Section
from ...report.view import counted, in_words
from ...stats.results import ALPHA
from .fit import Progression

_QUESTIONS = {
    "progression": "Are the cells of one condition further along a lineage? The difference is in "
    "their mean time, and is negative for a delay. The density's p-value is for a difference "
    "anywhere along the lineage.",
    "fates": "Does a larger share of the cells take a lineage in one condition? Cells that are "
    "still undecided do not count.",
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
        fit = self.fit
        sections = [
            Section(name.capitalize(), _QUESTIONS[name], table.reset_index())
            for name, table in fit.standard_tests().items()
        ]
        caption = "Each condition's density, and their difference, with 95% pointwise bands."
        for lineage in fit.lineages:
            charts = [
                Chart(fit.time_name, "density", _lines(fit.density(lineage))),
                Chart(fit.time_name, "difference in density", _lines(fit.difference(lineage))),
            ]
            sections.append(Section(f"Lineage {lineage}", caption, charts=charts))
        return [*sections, Section("Samples", "Each donor's cells in each condition.", fit.samples)]


def _lines(curves: pd.DataFrame) -> list[Line]:
    _, key, time, value, *_ = curves
    return [
        Line(str(name), *own[[time, value, "lower", "upper"]].to_numpy().T)
        for name, own in curves.groupby(key, sort=False)
    ]


VIEWS = {Progression: ProgressionView}
