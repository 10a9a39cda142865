"""The report of each gene's best shape."""

from dataclasses import replace
from typing import Any, ClassVar

import pandas as pd

from ...report.columns import Column
from ...report.picture import Picture
from ...report.series import SeriesView
from ...report.wording import Wording
from .fit import Shapes

_SHAPE = Column(
    "shape",
    "The best of flat, linear, smooth, a bend and a step; undecided if the data cannot tell "
    "whether the change is sharp.",
)


class ShapeView(SeriesView):
    title, finding = "The shape of each gene's change", "a shape other than flat"
    table_title = "Shapes"
    effects = ("shape", "margin")
    questions: ClassVar = {
        "shapes": Wording("Shapes", "Is the {gene} flat, linear, smooth, a bend or a step?")
    }
    headline = Wording(
        "Ranked table",
        "Each row has a {gene}'s best shape.",
        "the range of that shape, from its lowest point to its highest",
        is_range=True,
        is_of_curves=True,
    )

    def column(self, name: str, wording: Wording, table: pd.DataFrame) -> Column:
        return _SHAPE if name == "shape" else super().column(name, wording, table)

    def design(self) -> list[str]:
        return [self._size(), "Each is given the best of five shapes."]

    def table(self) -> pd.DataFrame:
        return self.fit.shape.value_counts(sort=False).rename("genes").reset_index()

    def methods(self) -> list[str]:
        return [
            "Each gene was fitted as a constant, a line, a smooth curve, a broken line and steps, "
            "and these were compared by their marginal likelihoods. The smooth curve was a "
            "Gaussian process. A gene was undecided if a bend or steps came within a factor of 3 "
            "of the best, but did not win.",
            *self._noise_methods(),
            self.values(),
        ]

    def picture(self, key: Any) -> Picture:
        return replace(
            super().picture(key), caption="The line is the best shape, with its 95% band."
        )

    def _found(self, table: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
        return table["shape"] != "flat", -table["flat"]


VIEWS = {Shapes: ShapeView}
