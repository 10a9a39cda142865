"""The report of a trunk and its branches."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ...aliases import Band, Levels
from ...report.columns import Column
from ...report.curves import CurveView
from ...report.picture import TRUNK, Dots, Picture, Track, bands_in
from ...report.wording import Wording, asked, counted, in_words
from .fit import BranchFit

_ONSET = {
    "time": Column("time", "When the branches most likely start to differ."),
    "lower": Column("from", "The earliest start that is compatible with the data."),
    "upper": Column("to", "The latest."),
}


class BranchView(CurveView):
    lineage_noun, lineage_plural = "branch", "branches"
    title = "Divergence at a fork"
    effects = (*CurveView.effects, "time")
    questions: ClassVar = {
        "divergence": Wording(
            "Branches differ",
            "Do the branches differ after the branchpoint?",
            "their difference where the shorter one ends",
        ),
        "divergence_times": Wording(
            "When they part",
            "Does the {gene} diverge at a time of its own? That time means something only where "
            "the test is significant.",
        ),
    }
    also_ranked = ("padj_divergence",)

    def design(self) -> list[str]:
        fit, problem = self.fit, self.fit._problem
        size = f"{counted(len(fit.genes), 'gene')} in {counted(fit.design.used.sum(), 'cell')}"
        is_straight = fit.design.shape.df == 1 and not fit._follows_cells
        shape = "in a straight line" if is_straight else "along a curve"
        sentences = [
            f"{size}, each fitted with one curve up to pseudotime {fit.branchpoint:.4g}.",
            f"After that, the branches ({in_words(fit.branches) or 'none with enough cells'}) may "
            f"part {shape}.",
        ]
        if later := [f"{fork.time:.4g}" for fork in fit.design.forks[1:]]:
            sentences.append(f"They fork again at {in_words(later)}.")
        if problem.donors:
            sentences.append(f"The {len(problem.donors.names)} donors are the replicates.")
        return sentences + self.adjusted_for(problem.covariates.terms)

    def table(self) -> pd.DataFrame:
        return self.fit.coverage.round({"cells": 0})

    def methods(self) -> list[str]:
        fit, problem, df = self.fit, self.fit._problem, self.fit.design.shape.df
        deviation = "a linear deviation" if df == 1 else f"a spline deviation with {df} df"
        source = (
            "estimated from the genes that diverged most"
            if fit.branchpoint_interval
            else "as given"
        )
        sentences = [
            f"Each gene was fitted with a curve shared by all cells, plus {deviation} per branch "
            f"that starts from zero at the branchpoint ({fit.branchpoint:.4g}, {source}).",
            *self.adjusted_for(problem.covariates.terms),
            self.values(),
            self.on_nodes(),
        ]
        if fit._follows_cells:
            sentences.append(
                "Curves and effects came from another fit, with a penalised spline for the trunk "
                "and for each arm, joined at the forks."
            )
        if fit.design.is_mixture and self.has_counts:
            sentences.append("A cell whose branch was uncertain was a mixture of the branches.")
        if problem.donors:
            test = "a Wald test that allowed for a random level and curve per donor"
        elif not self.has_counts:
            test = "an F test with HC3 standard errors" if problem.robust else "an F test"
        else:
            test = "the likelihood ratio"
        if fit._curved_tests:
            test += ", of linear and of curved deviations, joined by weighted Bonferroni"
        search = ", with allowance for the search" if fit.branchpoint_interval else ""
        replicates = "" if problem.donors else "Cells were taken as independent."
        return [*sentences, replicates, f"Divergence was tested by {test}{search}."]

    def wording(self, test: str, table: pd.DataFrame) -> Wording:
        wording = super().wording(test, table)
        if (fork := asked(table).get("fork")) is None:
            return wording
        arms = self.fit.forks.loc[fork, "arms"].replace(" vs ", " and ")
        question = f"This is about fork {fork}, between {arms}. {wording.question}"
        return wording._replace(title=f"{wording.title}, fork {fork}", question=question)

    def columns(self, table: pd.DataFrame) -> dict[str, pd.Series]:
        columns = super().columns(table)
        return columns | dict(table[["lower", "upper"]].items()) if "time" in table else columns

    def column(self, name: str, wording: Wording, table: pd.DataFrame) -> Column:
        if "time" in table and name in _ONSET:
            return _ONSET[name]
        return super().column(name, wording, table)

    def comparison(self, label: str, table: pd.DataFrame) -> str:
        return super().comparison(label, table) if self.fit.branches else label

    def rules(self) -> list[float]:
        return [fork.time for fork in self.fit.design.forks]

    def shaded(self) -> tuple[float, float] | None:
        return self.fit.branchpoint_interval

    def picture(self, key: Any) -> Picture:
        if not self.fit.branches:
            return Picture.empty(self.fit, "No branch has enough cells for a curve.")
        return self.curve_picture(self.n_points(len(self.fit.branches) + 1))

    def curve_picture(
        self,
        n_points: int,
        lineages: Levels | None = None,
        conditions: Levels | None = None,
        band: Band = "pointwise",
    ) -> Picture:
        """Before the fork all curves are the same, and are drawn once, as the trunk."""
        fit, design, start = self.fit, self.fit.design, self.fit.branchpoint
        curves = fit.select_curves(lineages, conditions)
        before = np.linspace(min(curves[0].span[0], start), start, n_points)
        tracks = [Track("trunk", before, TRUNK, curve=curves[0])]
        for curve in curves:
            forks = [time for time in self.rules() if time < curve.span[1]]
            after = np.union1d(np.linspace(start, curve.span[1], n_points), forks)
            tracks.append(self.track(curve, after))

        def bands(genes: np.ndarray) -> np.ndarray:
            tables = (
                fit.predict(track.times, genes, lineages=curve.lineage, band=band)
                for track, curve in zip(tracks, [curves[0], *curves], strict=True)
            )
            return np.concatenate([bands_in(table, genes) for table in tables], axis=2)

        # After the fork, a cell is drawn on its likeliest branch, if that is shown.
        labels = np.array(design.forks[0].labels)
        likeliest = labels[design.probabilities[:, labels].argmax(axis=1)]
        track = np.where(design.time > start, -1, 0)
        for position, curve in enumerate(curves, start=1):
            track[(design.time > start) & (likeliest == curve.position)] = position
        track[~design.used] = -1
        dots = Dots(track, design.time, fit.offset - fit.typical_offset[0], self.noun)
        return Picture(fit, fit.clock.label(self.time_name), tracks, bands, dots, self.rules())


VIEWS = {BranchFit: BranchView}
