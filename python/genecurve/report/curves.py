"""The picture of any fit of curves, which the report and the plots both draw."""

import re
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ..aliases import Band, Levels
from ..design.curve import Curve
from ..design.placement import colour_and_dash, place_cells
from ..stats.results import direction_columns, leading_directions
from .columns import Column
from .picture import Dots, Picture, Track, bands_in
from .view import View
from .wording import Wording, asked, counted, lineage_name, sides

MEAN_DIFFERENCE = "the difference between the curves, averaged over the times that are compared"
_LATE_DIFFERENCE = "the difference between the curves late in the course, minus that early in it"
CONDITIONS = {
    "condition": Wording(
        "Conditions differ", "Do the conditions differ in any way?", MEAN_DIFFERENCE
    ),
    "condition_level": Wording(
        "Differ in level", "Is the {gene} higher in one condition, on average?", MEAN_DIFFERENCE
    ),
    "condition_shape": Wording(
        "Differ in shape",
        "Do the conditions' curves differ in shape, whatever their levels?",
        _LATE_DIFFERENCE,
    ),
}
# More would not fit in the gene table.
_MOST_DIRECTIONS = 3


def change_wording(title: str, question: str) -> Wording:
    """Of a test of any change along a curve."""
    effect = "the range of the curve that moves most, from its lowest point to its highest"
    return Wording(title, question, effect, is_range=True, is_of_curves=True)


class CurveView(View):
    has_curves = True
    noun: ClassVar[str] = "cells"
    lineage_noun: ClassVar[str] = "lineage"
    lineage_plural: ClassVar[str] = "lineages"

    @property
    def time_name(self) -> str:
        """What axes call the time."""
        return "pseudotime"

    @property
    def period(self) -> float | None:
        fit = self.curve_fit
        is_cycle = fit._is_cyclic and fit.clock.origin is None
        return float(np.ptp(fit.select_curves()[0].span)) if is_cycle else None

    @property
    def curve_fit(self) -> Any:
        """The fit that has the curves and the observations."""
        return self.fit

    def picture(self, key: Any) -> Picture:
        return self.curve_picture(self.n_points(len(self.curve_fit.select_curves())))

    def curve_picture(
        self,
        n_points: int,
        lineages: Levels | None = None,
        conditions: Levels | None = None,
        band: Band = "pointwise",
    ) -> Picture:
        fit = self.curve_fit
        curves = fit.select_curves(lineages, conditions)
        tracks = [self.track(curve, curve.grid(n_points)) for curve in curves]
        where = {"lineages": lineages, "conditions": conditions, "n_points": n_points}

        def bands(genes: np.ndarray) -> np.ndarray:
            return bands_in(self.fit.predict(genes=genes, band=band, **where), genes)

        cells, which, times = place_cells(curves)
        track, time = np.full(len(fit.offset), -1), np.zeros(len(fit.offset))
        track[cells], time[cells] = which, times
        dots = Dots(track, time, fit.offset - fit.typical_offset[0], self.noun)
        return Picture(fit, fit.clock.label(self.time_name), tracks, bands, dots, self.rules())

    def track(self, curve: Curve, times: np.ndarray) -> Track:
        """A curve has the same name, colour and dashes in every plot."""
        fit = self.curve_fit
        lineage = curve.lineage and f"{self.lineage_noun} {curve.lineage}"
        name = ", ".join(filter(None, [lineage, curve.condition])) or f"all {self.noun}"
        return Track(name, times, *colour_and_dash(curve, fit.lineages, fit.conditions), curve)

    def shaded(self) -> tuple[float, float] | None:
        """A stretch of time that plots shade for all genes."""
        return None

    def rules(self) -> list[float]:
        """Times that plots mark for all genes."""
        return []

    def ranked_wording(self) -> Wording:
        return Wording(
            "Ranked table",
            "Each row describes one curve of a {gene}, and its padj is for any change along that "
            "curve. A {gene} is ranked by the best of its tests.",
            "the curve's range, from its lowest point to its highest",
            is_range=True,
            is_of_curves=True,
        )

    def wording(self, test: str, table: pd.DataFrame) -> Wording:
        wording = super().wording(test, table)
        if (term := asked(table).get("term")) is None:
            return wording
        first, second = self.factors
        respect = {"level": " in level", "shape": " in shape"}.get(asked(table).get("kind", ""), "")
        if term in (first, second):
            other = second if term == first else first
            question = f"Do the levels of {term} differ{respect}, averaged over {other}?"
            return wording._replace(title=f"Effect of {term}", question=question)
        question = f"Does the effect of {first}{respect} depend on {second}?"
        return wording._replace(title="Interaction", question=question)

    @property
    def factors(self) -> dict[str, list[str]]:
        """If two factors make the conditions, the levels of each."""
        return {}

    def comparison(self, label: str, table: pd.DataFrame) -> str:
        fit, options = self.curve_fit, asked(table)
        curves = {curve.label: curve for curve in fit.select_curves()}
        if label in curves:
            return self.curve_name(curves[label])
        lineages = {name: lineage_name(name, self.lineage_noun) for name in fit.lineages}
        conditions = {name: name for name in fit.conditions}
        on_lineages = {f" in {name}": f", on {words}" for name, words in lineages.items()}
        in_conditions = {f" in {name}": f", in {name}" for name in conditions}
        readings = [
            (lineages | {"rest": f"the other {self.lineage_plural}"}, in_conditions),
            (conditions | {"rest": "the other conditions"}, on_lineages),
        ]
        if options.get("method") == "test_condition":
            readings.reverse()
        for names, places in readings:
            for ending, place in (places | {"": ""}).items():
                if not label.endswith(ending):
                    continue
                core = label.removesuffix(ending)
                if "term" in options and (words := self._term_in_words(core, options["term"])):
                    return words + place
                if pair := sides(core, names):
                    return f"{names[pair[0]]} against {names[pair[1]]}{place}"
        return re.sub("[_ ]vs[_ ]", " against ", label)

    def _term_in_words(self, label: str, term: str) -> str | None:
        if term in self.factors:
            pair, (other,) = sides(label, self.factors[term]), self.factors.keys() - {term}
            return pair and f"{pair[0]} against {pair[1]}, averaged over {other}"
        (first, *others), (reference, *places) = self.factors.values()
        words = {
            f"{level}_vs_{first}:{place}_vs_{reference}": (
                f"{level} against {first}, in {place} minus that in {reference}"
            )
            for level in others
            for place in places
        }
        return words.get(label)

    def curve_name(self, curve: Curve) -> str:
        lineage = curve.lineage and lineage_name(curve.lineage, self.lineage_noun)
        return ", ".join(filter(None, [lineage, curve.condition])) or f"all {self.noun}"

    def columns(self, table: pd.DataFrame) -> dict[str, pd.Series]:
        columns = super().columns(table)
        if len(directions := direction_columns(table)) > _MOST_DIRECTIONS:
            return columns | {"direction": leading_directions(table)}
        return columns | {name: table[name] for name in directions}

    def column(self, name: str, wording: Wording, table: pd.DataFrame) -> Column:
        column = super().column(name, wording, table)
        if name.startswith("direction_"):
            return column._replace(heading=self.comparison(name.partition("_")[2], table))
        return column

    def on_nodes(self) -> str:
        """The methods' sentence on genes whose many cells were summarised."""
        if not (count := (self.fit.genes["method"] == "nodes").sum()):
            return ""
        genes = counted(count, "gene")
        return f"For {genes}, the cells' likelihood was interpolated on Chebyshev nodes."
