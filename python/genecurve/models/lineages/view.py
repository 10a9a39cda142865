"""The report of curves along pseudotime."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ...design.curve import Curve
from ...report.curves import MEAN_DIFFERENCE, RANGE, CurveView
from ...report.picture import Picture, Track
from ...report.view import counted, in_words
from .fit import LineageFit
from .pooled import PooledFit


class LineageView(CurveView):
    title = "Expression along pseudotime"
    questions: ClassVar = {
        "association": f"Does the gene change along any lineage? {RANGE}",
        "start_vs_end": "Does it differ between the start and the end of a lineage?",
        "end": "Do the lineages end at different levels?",
        "pattern": f"Do the lineages differ anywhere? {MEAN_DIFFERENCE}",
        "early": f"Do the lineages differ within the chosen window? {MEAN_DIFFERENCE}",
        "condition": f"Do the conditions differ along any lineage? {MEAN_DIFFERENCE}",
    }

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
            f"with a smooth curve along {lineages}."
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
            self.values(),
            self.on_nodes(),
        ]
        if design.donors:
            return [
                *sentences,
                "Each donor had a random level and curve. All tests were contrasts of a nearly "
                "unpenalised fit, with the variance between donors moderated across genes.",
            ]
        return [
            *sentences,
            "Association with pseudotime was tested by the likelihood ratio against flat curves "
            "under a fixed penalty, and other questions by contrasts of a nearly unpenalised fit.",
        ]

    def _knots(self) -> str:
        sizes = np.unique(self.fit.genes.get("k", len(self.fit.design.curves[0].spline.knots)))
        if len(sizes) == 1:
            return f"{sizes[0]} knots"
        return f"{sizes[0]} knots, or up to {sizes[-1]} where a test of its fit called for more"

    def picture(self, key: Any) -> Picture:
        picture = super().picture(key)
        # Offsets per gene do not sum over cells in one pass.
        return replace(picture, dots=None) if self.fit._per_gene.offsets else picture


class PooledView(CurveView):
    title, questions = LineageView.title, LineageView.questions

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
