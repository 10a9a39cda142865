"""The report of curves along pseudotime."""

from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ..design.placement import colour_and_dash, place_cells
from .picture import Dots, Picture, Track, bands_in
from .view import Tests, View, counted, in_words, worth_pairing

RANGE = "The effect is the largest range, negative if the peak comes before the trough."
MEAN_DIFFERENCE = "The effect is the mean difference."


class LineageView(View):
    title = "Expression along pseudotime"
    questions: ClassVar = {
        "association": f"Does the gene change along any lineage? {RANGE}",
        "start_vs_end": "Does it differ between the start and the end of a lineage?",
        "end": "Do the lineages end at different levels?",
        "pattern": f"Do the lineages differ anywhere? {MEAN_DIFFERENCE}",
        "early": f"Do the lineages differ within the chosen window? {MEAN_DIFFERENCE}",
        "condition": f"Do the conditions differ along any lineage? {MEAN_DIFFERENCE}",
    }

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
        smoothing = (
            "shared by the curves" if self.settings["smoothing"] == "shared" else "per curve"
        )
        sentences = [
            f"Each gene was fitted with a generalised additive model that had a natural cubic "
            f"spline of pseudotime per {curves}, on {len(design.curves[0].spline.knots)} knots, "
            f"with smoothing chosen by REML, {smoothing}.",
            self.values(),
            on_nodes(self.fit),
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

    def tests(self, window: Any = None, align: str = "absolute", threshold: float = 0) -> Tests:
        return _tests(self.fit, self.fit, window, align, threshold)

    def picture(self, key: Any) -> Picture:
        fit, design = self.fit, self.fit.design
        size = self.n_points(len(design.curves))

        def bands(genes: np.ndarray) -> np.ndarray:
            found = bands_in(fit.predict(genes=genes, n_points=size), genes)
            return fit.shifted(found, -fit.typical_offset[genes, None])

        cells, curves, times = place_cells(design.curves)
        track, time = np.full(len(design.used), -1), np.zeros(len(design.used))
        track[cells], time[cells] = curves, times
        dots = Dots(track, time, design.offset - design.offset[design.used].mean(), "cells")
        # Offsets per gene do not sum over cells in one pass.
        own_offsets = fit._per_gene.offsets
        tracks = _tracks(fit, [curve.grid(size) for curve in design.curves])
        return Picture(fit, "pseudotime", tracks, bands, None if own_offsets else dots)


class PooledView(View):
    title, questions = LineageView.title, LineageView.questions

    def __init__(self, fit: Any) -> None:
        super().__init__(fit, fit.fits[0].settings)
        self._first = LineageView(fit.fits[0])

    @property
    def family(self) -> str:
        return self._first.family

    def design(self) -> list[str]:
        pooled = f"{len(self.fit.fits)} fits are pooled, each to another estimate of pseudotime."
        first, *others = self._first.design()
        return [pooled, f"The first has {first}", *others]

    def notes(self) -> list[str]:
        return list(dict.fromkeys(note for fit in self.fit.fits for note in fit.notes))

    def methods(self) -> list[str]:
        pooled = (
            f"This was done for {len(self.fit.fits)} estimates of pseudotime, and the results "
            "were pooled with allowance for the spread between them."
        )
        return [*self._first.methods(), pooled]

    def tests(self) -> Tests:
        return _tests(self.fit, self._first.fit, None, "absolute", 0)

    def picture(self, key: Any) -> Picture:
        first = self._first.fit
        size = self.n_points(len(first.design.curves))
        grids = [[curve.grid(size) for curve in fit.design.curves] for fit in self.fit.fits]

        def bands(genes: np.ndarray) -> np.ndarray:
            found = bands_in(self.fit.predict(genes=genes, n_points=size), genes)
            return first.shifted(found, -first.typical_offset[genes, None])

        tracks = _tracks(first, list(np.mean(grids, axis=0)))
        return Picture(first, "pseudotime", tracks, bands)


def on_nodes(fit: Any) -> str:
    if not (count := (fit.genes["method"] == "nodes").sum()):
        return ""
    return (
        f"For {counted(count, 'gene')}, the cells' likelihood was interpolated on Chebyshev nodes."
    )


def _tests(fit: Any, layout: Any, window: Any, align: str, threshold: float) -> Tests:
    several = len(layout.lineages) > 1
    common: dict[str, Any] = {"min_log2_fold_change": threshold}
    pairs: dict[str, Any] = common | {"pairwise": worth_pairing(layout.lineages)}
    tests: Tests = {
        "association": partial(fit.test_association, per_lineage=several),
        "start_vs_end": partial(fit.test_start_vs_end, per_lineage=several, **common),
    }
    if several:
        tests["end"] = partial(fit.test_end, **pairs)
        tests["pattern"] = partial(fit.test_pattern, align=align, **pairs)
    if window:
        tests["early"] = partial(fit.test_early, window, align=align, **pairs)
    if layout.conditions:
        pairwise = worth_pairing(layout.conditions)
        tests["condition"] = partial(
            fit.test_condition, per_lineage=several, pairwise=pairwise, **common
        )
    return tests


def _tracks(fit: Any, grids: list[np.ndarray]) -> list[Track]:
    tracks = []
    for curve, grid in zip(fit.design.curves, grids, strict=True):
        name = ", ".join(filter(None, [f"lineage {curve.lineage}", curve.condition]))
        tracks.append(Track(name, grid, *colour_and_dash(curve, fit.lineages, fit.conditions)))
    return tracks
