"""What a model says should be drawn for each gene."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ..design.curve import Curve

# The bytes that all genes' curves may take, before curves get fewer points.
BUDGET = 4_000_000
# The share of the data's range that a linear axis adds for a band. Where counts are few, a band can
# be 25 times as high as any of them.
BAND_ROOM = 0.5
# In place of a colour's number, for the grey stretch that curves share.
TRUNK = -1


@dataclass(frozen=True)
class Track:
    """One curve, or one group, whose place on the axis is its only time."""

    name: str
    times: np.ndarray
    colour: int
    dash: int = 0
    curve: Curve | None = None  # That it is all or part of.


@dataclass(frozen=True)
class Dots:
    """Where each observation is drawn."""

    track: np.ndarray  # -1 for those that are left out.
    time: np.ndarray
    offset: np.ndarray  # Relative to the offset at which curves are drawn.
    noun: str


@dataclass(frozen=True)
class Marks:
    """Times that are marked for single genes."""

    counts: pd.Series  # Per gene.
    places: pd.DataFrame  # Each one's time, lower bound and upper bound, gene after gene.


@dataclass(frozen=True)
class Picture:
    """
    Attributes
    ----------
    bands
        From a mask of genes to their mean, lower and upper bound at the typical depth: 3 by genes
        by the tracks' times.
    rules
        Times that are marked for all genes.
    grouped
        Whether the tracks are groups, side by side.
    stepped
        Whether a value holds until the next time.
    """

    fit: Any
    axis: str
    tracks: list[Track]
    bands: Callable[[np.ndarray], np.ndarray]
    dots: Dots | None = None
    rules: list[float] = field(default_factory=list)
    marks: Marks | None = None
    grouped: bool = False
    stepped: bool = False
    caption: str = "Lines are fitted means, with 95% pointwise bands."

    def by_track(self, values: np.ndarray) -> list[np.ndarray]:
        """Splits the last axis of what `bands` gives."""
        ends = np.cumsum([len(track.times) for track in self.tracks])
        return np.split(values, ends[:-1], axis=-1)

    @classmethod
    def empty(cls, fit: Any, reason: str) -> "Picture":
        return cls(fit, "", [], lambda genes: np.empty((3, genes.sum(), 0)), caption=reason)


def value_name(has_counts: bool, noun: str) -> str:
    if noun == "set":
        return "set score"
    return "count at typical depth" if has_counts else "value"


def bands_in(predicted: pd.DataFrame, genes: np.ndarray) -> np.ndarray:
    """From the long table that `predict` gives for a mask of genes."""
    counts = predicted[["count", "count_lower", "count_upper"]].to_numpy()
    return counts.T.reshape(3, genes.sum(), -1)
