"""The report of curves along pseudotime."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ...design.curve import Curve
from ...report.curves import CONDITIONS, MEAN_DIFFERENCE, CurveView, change_wording
from ...report.picture import Picture, Track
from ...report.wording import Wording, asked, counted, in_words
from ...stats.variance_prior import FEWEST_GENES
from .fit import LineageFit
from .pooled import PooledFit

ALIGNMENTS = {
    "extended": "at equal times, and beyond the end of the shorter one with its end state",
    "absolute": "at equal times, as far as they overlap",
    "relative": "at equal fractions of their lengths",
}


class _CellView(CurveView):
    """What a fit and a pool of fits share."""

    title = "Expression along pseudotime"
    questions: ClassVar = {
        "association": change_wording("Changes", "Does the {gene} change along any lineage?"),
        "start_vs_end": Wording(
            "End against start",
            "Does the {gene} differ between the start and the end of a lineage?",
            "the end against the start, on the curve with the most evidence",
            is_of_curves=True,
        ),
        "end": Wording(
            "Lineages end apart",
            "Do the lineages end at different levels?",
            "the difference between their ends",
        ),
        "pattern": Wording("Lineages differ", "Do the lineages differ anywhere?", MEAN_DIFFERENCE),
        "early": Wording("Differ in a window", "Do the lineages differ?", MEAN_DIFFERENCE),
        "contrast": Wording(
            "Chosen points", "Do the chosen points on the curves differ?", "their weighted sum"
        ),
        **CONDITIONS,
    }

    @property
    def factors(self) -> dict[str, list[str]]:
        conditions = self.curve_fit.design.conditions
        return dict(zip(conditions.factors, conditions.levels, strict=True))

    def kind_of(self, test: str, table: pd.DataFrame) -> str:
        kind = super().kind_of(test, table)
        return "early" if kind == "pattern" and "window" in asked(table) else kind

    def wording(self, test: str, table: pd.DataFrame) -> Wording:
        wording = super().wording(test, table)
        if align := table.attrs.get("align"):
            compared = f"They are compared {ALIGNMENTS[align]}."
            return wording._replace(question=f"{wording.question} {compared}")
        if isinstance(times := asked(table).get("times"), list):
            start, end = times
            return wording._replace(
                title=f"Time {end} against {start}",
                question=f"Does the {{gene}} differ between the times {start} and {end}?",
                effect=f"time {end} against time {start}, on the curve with the most evidence",
            )
        return wording

    def methods_of_tests(self, tests: Mapping[str, pd.DataFrame]) -> list[str]:
        used = dict.fromkeys(own.attrs["align"] for own in tests.values() if "align" in own.attrs)
        ways = ", and also ".join(ALIGNMENTS[align] for align in used)
        return [f"Lineages were compared {ways}."] if ways else []


class LineageView(_CellView):
    @property
    def time_name(self) -> str:
        return "phase" if self.fit.design.curves[0].period else "pseudotime"

    def design(self) -> list[str]:
        fit, design = self.fit, self.fit.design
        lineages = counted(len(fit.lineages), "lineage")
        if len(fit.lineages) > 1:
            lineages += f" ({in_words(fit.lineages)})"
        sentences = [
            f"{counted(len(fit.genes), 'gene')} in {counted(design.used.sum(), 'cell')}, each "
            f"fitted with a smooth curve along {lineages}."
        ]
        if fit.conditions:
            sentences.append(f"Each condition ({in_words(fit.conditions)}) has its own curves.")
        if design.donors:
            sentences.append(
                f"The {len(design.donors.names)} donors are the replicates, so the tests are about "
                "donors in general."
            )
        else:
            sentences.append("Cells are the replicates, so the tests are about these cells alone.")
        return sentences + self.adjusted_for(design.covariates.terms[design.n_samples :])

    def table(self) -> pd.DataFrame:
        return self.fit.curves.round({"effective_cells": 0}).rename(columns={"n_cells": "cells"})

    def methods(self) -> list[str]:
        design = self.fit.design
        curves = "lineage and condition" if self.fit.conditions else "lineage"
        kind = "cyclic" if design.curves[0].period else "natural"
        smoothing = (
            "shared by the curves" if self.settings["smoothing"] == "shared" else "per curve"
        )
        sentences = [
            f"Each gene was fitted with a generalised additive model that had a {kind} cubic "
            f"spline of {self.time_name} per {curves}, on {self._knots()}, "
            f"with smoothing chosen by REML, {smoothing}.",
            *self.adjusted_for(design.covariates.terms[design.n_samples :]),
            *(note for note in self.notes() if note.startswith("Time was inferred")),
            self.values(),
            *self._per_gene(),
            self.on_nodes(),
        ]
        if (self.fit.genes["status"] == "too few cells").any():
            least = self.settings["min_cells"]
            sentences.append(f"Genes that were seen in fewer than {least} cells were set aside.")
        if design.donors:
            pooled = len(self.fit.dataset.genes) >= FEWEST_GENES
            return [
                *sentences,
                f"Each of the {len(design.donors.names)} donors had a random level and curve. "
                "Tests were contrasts of a nearly unpenalised fit, against donors' variance"
                + (f", which was moderated across {self.row_noun}s." if pooled else "."),
            ]
        return [
            *sentences,
            f"Cells were taken as independent. A change along {self.time_name} was tested by the "
            "likelihood ratio against flat curves under a fixed penalty, and other questions by "
            "contrasts of a nearly unpenalised fit.",
        ]

    def _per_gene(self) -> list[str]:
        given = self.fit._per_gene.weights
        return ["Each cell had a given weight for each gene."] if given else []

    def _knots(self) -> str:
        sizes = np.unique(self.fit.genes.get("k", len(self.fit.design.curves[0].spline.knots)))
        if len(sizes) == 1:
            return f"{sizes[0]} knots"
        return f"{sizes[0]} knots, or up to {sizes[-1]} where a test of its fit called for more"

    def picture(self, key: Any) -> Picture:
        picture = super().picture(key)
        # Offsets per gene do not sum over cells in one pass.
        return replace(picture, dots=None) if self.fit._per_gene.offsets else picture


class PooledView(_CellView):
    def __init__(self, fit: Any) -> None:
        super().__init__(fit, fit.fits[0].settings)
        self._first = LineageView(fit.fits[0])

    @property
    def curve_fit(self) -> LineageFit:
        return self._first.fit

    @property
    def time_name(self) -> str:
        return self._first.time_name

    def design(self) -> list[str]:
        pooled = f"{len(self.fit.fits)} fits are pooled, each to another estimate of pseudotime."
        first, *others = self._first.design()
        return [pooled, f"The first has {first}", *others]

    def methods(self) -> list[str]:
        pooled = (
            f"This was done for {len(self.fit.fits)} estimates of pseudotime, and the results "
            "were pooled with allowance for the spread between them."
        )
        return [*self._first.methods(), pooled]

    def curve_picture(self, *arguments: Any, **options: Any) -> Picture:
        """A cell has another time in each fit, so there are no dots."""
        return replace(super().curve_picture(*arguments, **options), dots=None)

    def track(self, curve: Curve, times: np.ndarray) -> Track:
        """At the mean of the fits' times, as `predict` gives it."""
        alike = [fit.select_curves(curve.lineage, curve.condition)[0] for fit in self.fit.fits]
        return super().track(curve, np.mean([own.grid(len(times)) for own in alike], axis=0))


VIEWS = {LineageFit: LineageView, PooledFit: PooledView}
