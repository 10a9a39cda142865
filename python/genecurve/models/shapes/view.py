"""The report of each gene's best shape."""

from dataclasses import replace
from typing import Any, ClassVar

import pandas as pd

from ...report.picture import Picture
from ...report.series import SeriesView
from .fit import Shapes


class ShapeView(SeriesView):
    title, finding = "The shape of each gene's change", "a shape other than flat"
    table_title = "Shapes"
    effects = ("shape", "margin")
    questions: ClassVar = {
        "shapes": "Is the gene flat, linear, smooth, a bend or a step? A margin over the next best "
        "shape is a close call below 2, and clear above 6. A gene is undecided if the data cannot "
        "tell whether it changes sharply."
    }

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
