"""Colours for any column of the cells or samples."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, is_color_like, to_rgba_array
from matplotlib.lines import Line2D

from ..aliases import Column
from ..data.observations import labels
from ..fits.outputs import Outputs
from ..messages import unknown
from . import style

MOST_LEVELS = 20
_MISSING = "0.85"
_MOST_STEPS = 12  # A number with no more values, such as a course's times, gets a legend.


@dataclass(frozen=True)
class Colouring:
    """A factor's codes, or numbers, with NaN for what is missing."""

    name: str
    values: np.ndarray
    levels: list[str] | None
    is_ordered: bool = False
    chosen: list[Any] = field(default_factory=list)  # A colour for each level, if not ordered.

    @classmethod
    def of(cls, column: pd.Series, fit: Outputs | None = None, first: int = 0) -> "Colouring":
        """Levels have scanpy's colours if the data hold them, or else ours from `first` on."""
        name = style.text(column.name) if isinstance(column.name, str) else ""
        if column.dtype.kind in "iuf":
            if column.nunique() > _MOST_STEPS:
                return cls(name, column.to_numpy(float, na_value=np.nan), None)
            codes, numbers = pd.factorize(column, sort=True)
            levels = [f"{number:.4g}" if number % 1 else f"{number:.0f}" for number in numbers]
            return cls(name, np.where(codes < 0, np.nan, codes), levels, is_ordered=True)
        factor, stored = labels(column), _stored_colours(fit, column.name)
        chosen = [
            stored.get(own, style.colour(first + i)) for i, own in enumerate(factor.categories)
        ]
        levels = [style.text(level) for level in factor.categories]
        return cls(name, np.where(factor.codes < 0, np.nan, factor.codes), levels, chosen=chosen)

    @classmethod
    def of_each(cls, columns: list[pd.Series], fit: Outputs) -> list["Colouring"]:
        """For one figure, in which no two factors share a colour while there are others."""
        found: list[Colouring] = []
        for column in columns:
            found.append(cls.of(column, fit, sum(own.n_colours for own in found)))
        return found

    @property
    def n_colours(self) -> int:
        return len(self.chosen)

    def showing(self, values: np.ndarray) -> "Colouring":
        """The same colours for other values of the column. Levels that they lack leave the key."""
        return replace(self, values=values)

    @cached_property
    def scale(self) -> ScalarMappable:
        """For numbers. A few extremes do not set its ends."""
        known = self.values[np.isfinite(self.values)]
        ends = np.quantile(known, [0.005, 0.995], method="nearest") if len(known) else (0, 1)
        return ScalarMappable(Normalize(*ends), colormaps["viridis"].with_extremes(bad=_MISSING))

    @cached_property
    def palette(self) -> np.ndarray:
        """For levels."""
        if self.is_ordered:
            return colormaps["viridis"](np.linspace(0, 0.92, len(self.levels or [])))
        return to_rgba_array(self.chosen)

    def colours(self, values: np.ndarray | None = None) -> np.ndarray:
        values = self.values if values is None else values
        if self.levels is None:
            return self.scale.to_rgba(values)
        palette = np.vstack([self.palette, to_rgba_array(_MISSING)])
        return palette[np.nan_to_num(values, nan=-1).astype(int)]

    def handles(self, marker: str = "o") -> list[Line2D]:
        """For a legend. None for numbers, or for more levels than colours."""
        codes = np.unique(self.values[~np.isnan(self.values)]).astype(int)
        if self.levels is None or len(codes) > MOST_LEVELS:
            return []
        dot: dict[str, Any] = {"marker": marker, "ls": "", "ms": 6, "mew": 0}
        return [
            Line2D([], [], color=tuple(self.palette[code]), label=self.levels[code], **dot)
            for code in codes
        ]

    def typical(self, rows: Any, groups: np.ndarray, n_groups: int) -> np.ndarray:
        """In each group of these rows, the commonest level or the mean number."""
        values = pd.DataFrame({"group": groups, "value": self.values[rows]}).dropna()
        if self.levels is None:
            found = values.groupby("group")["value"].mean()
        else:
            counts = values.value_counts().reset_index().drop_duplicates("group")
            found = counts.set_index("group")["value"]
        return found.reindex(range(n_groups)).to_numpy()


def _stored_colours(fit: Outputs | None, name: Any) -> dict[str, Any]:
    if fit is None:
        return {}
    observations = fit._members[0].dataset.observations.as_given
    colours = observations.uns.get(f"{name}_colors", [])
    if name not in observations.obs or observations.obs[name].dtype != "category":
        return {}
    pairs = zip(observations.obs[name].cat.categories, colours, strict=False)
    return {str(level): colour for level, colour in pairs if is_color_like(colour)}


def column_of(fit: Outputs, option: str, given: Column) -> pd.Series:
    """For each observation of the data: a column of `obs` or of the design, or the values given."""
    observations, labelling = fit._members[0].dataset.observations, fit._labelling()
    if not isinstance(given, str):
        return observations.column(option, given)
    if given in labelling.labels and given not in observations.as_given.obs:
        own = labelling.labels[given].set_axis(labelling.rows)
        return own.reindex(range(len(observations))).set_axis(observations.obs.index)
    if observations.obs.columns.empty:
        advice = " A loaded fit has the other columns once it is given data=."
        raise ValueError(f"{unknown(f'{option} column', given, labelling.labels)}{advice}")
    column = observations.as_given.column(option, given)
    is_factor = given in labelling.labels and labelling.labels[given].dtype == "category"
    return column.astype("category") if is_factor else column
