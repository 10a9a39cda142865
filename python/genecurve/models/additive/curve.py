"""An additive model's curves: its first smooth, at each level of the factors that it is by.

With no smooth, they run along the first numeric variable, at each level of the factors.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ...design.curve import Curve
from ...design.factors import label_of
from ...design.formula import factors_of, variables_of
from ...design.gam import GamDesign
from ...design.spacing import shape_preserving, spread_points
from ...design.unpenalised import UnpenalisedDesign
from ...messages import NothingToCompareError

# With no more distinct times than this, a curve says little about what lies between them.
_FEW_TIMES = 50


@dataclass(frozen=True, eq=False)
class SampleCurve(Curve):
    """
    Attributes
    ----------
    along, levels
        The variable that it runs along, and the values of those that set it apart.
    names
        What tables call these variables, where that is not their own name.
    """

    design: GamDesign
    unpenalised: UnpenalisedDesign
    along: str
    levels: dict[str, Any]
    names: dict[str, str]
    cells: np.ndarray
    times: np.ndarray
    weights: np.ndarray
    condition: str | None
    lineage: None = None

    @cached_property
    def size(self) -> int:
        if not self.design.smooths:
            return int(np.linalg.matrix_rank(self._sampled_rows))
        smooth = self.design.columns(self.design.smooths[0].name)
        return 1 + int(np.isin(smooth, self.unpenalised.kept).sum())

    @property
    def keys(self) -> dict[str, Any]:
        return {self.names.get(name, name): level for name, level in self.levels.items()}

    @property
    def range_times(self) -> np.ndarray:
        distinct = np.unique(self.times)
        return distinct if len(distinct) <= _FEW_TIMES or self._is_stepwise else super().range_times

    def grid(self, n_points: int) -> np.ndarray:
        return np.unique(self.times) if self._is_stepwise else super().grid(n_points)

    def grid_over(self, stretch: tuple[float, float], n_points: int) -> np.ndarray:
        if not self.is_by_rank or stretch[0] == stretch[1]:
            return super().grid_over(stretch, n_points)
        return spread_points(np.unique(self.times.clip(*stretch)), n_points)

    def redrawing(self, mean: np.ndarray, times: np.ndarray, slopes: bool = False) -> np.ndarray:
        """Any spline overshoots beside a steep change, and a long gap has no sample to stop it."""
        if not self.is_by_rank:
            return super().redrawing(mean, times, slopes)
        distinct, n_columns = np.unique(self.times), mean.shape[1]
        fitted = mean[:, self.design.fixed_columns] @ self._sampled_rows.T
        rows = (self.slope_rows if slopes else self.shown_rows)(times, n_columns)
        return shape_preserving(distinct, fitted, times, int(slopes)) - mean @ rows.T

    @cached_property
    def _sampled_rows(self) -> np.ndarray:
        return self.design.fixed_rows(self.places(np.unique(self.times)))

    @property
    def is_by_rank(self) -> bool:
        return any(term.call.by_rank for term in self.design.smooths) and not self._is_stepwise

    def places(self, times: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame({**self.levels, self.along: times})

    def shown_rows(self, times: np.ndarray, n_columns: int) -> np.ndarray:
        distinct = np.unique(self.times)
        if not self.design.random and len(distinct) <= _FEW_TIMES and set(times) <= set(distinct):
            return self._sampled_rows[np.searchsorted(distinct, times)]
        return self.design.rows(self.places(times))

    def rows(self, times: np.ndarray, n_columns: int) -> np.ndarray:
        return self.unpenalised.rows(self.shown_rows(times, n_columns))

    def _time_scale(self, times: np.ndarray) -> np.ndarray:
        if not self.is_by_rank:
            return super()._time_scale(times)
        distinct = np.unique(self.times)
        return np.diff(distinct)[np.searchsorted(distinct[1:-1], times, "right")]

    @property
    def _is_stepwise(self) -> bool:
        """With only a few distinct values, the smooth has a level for each and none between."""
        if not self.design.smooths:
            return False
        smooth = self.design.smooths[0]
        return len(smooth.wiggliness) == 0 and smooth.call.k > 2 and smooth.call.bs != "cos"


def ordinary_variables(design: GamDesign) -> tuple[list[str], list[str]]:
    """The numbers and the factors that the ordinary terms read, in the order of the formula."""
    terms, frame = design.formula.ordinary, design.frame
    names = dict.fromkeys(name for term in terms for name in variables_of([term], frame))
    # A number with two values, such as 0 and 1, marks two groups.
    factors = factors_of(terms, frame) | {name for name in names if frame[name].nunique() <= 2}
    return [own for own in names if own not in factors], [own for own in names if own in factors]


def curve_axis(design: GamDesign) -> tuple[str, list[str]]:
    """The variable that curves run along, and the factors that give each its own."""
    smooths, frame = design.smooths, design.frame
    if not smooths:
        numbers, levelled = ordinary_variables(design)
        if not numbers:
            raise NothingToCompareError(
                "This model has no smooth or numeric variable, so it has no curves. predict() "
                "gives each group's mean, and summary() compares them."
            )
        return numbers[0], levelled
    factors = {*frame.select_dtypes("category"), *design.by_factors}
    along = next(name for name in smooths[0].variables if name in smooths[0].call.expression)
    by = [name for term in smooths if along in term.variables for name in term.variables]
    return along, [
        name
        for name in dict.fromkeys(by)
        if name != along and (name in factors or frame[name].nunique() == 2)
    ]


def sample_curves(
    design: GamDesign, unpenalised: UnpenalisedDesign, names: dict[str, str]
) -> list[SampleCurve]:
    (along, by), curves = curve_axis(design), []
    frame = design.frame.reset_index(drop=True)
    later, baseline = frame[~design.baseline], frame[design.baseline]
    for levels, rows in later.groupby(by, observed=True) if by else [((), frame)]:
        shared = baseline
        if len(baseline) and (start_by := design.smooths[0].call.start_by):
            shared = baseline[baseline[start_by] == rows[start_by].iloc[0]]
        cells = np.union1d(shared.index, rows.index)
        condition = "_".join(map(label_of, levels)) or None
        observations = cells, frame[along].to_numpy()[cells], np.ones(len(cells))
        own = dict(zip(by, levels, strict=True))
        curves.append(SampleCurve(design, unpenalised, along, own, names, *observations, condition))
    return curves
