"""What a model knows about each of its observations."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..design.conditions import Donors
from ..design.placement import place_cells


@dataclass(frozen=True)
class Labelling:
    """
    Attributes
    ----------
    rows
        The positions in the data of the observations that were used. The rest follow them.
    labels
        The design's variables. Factors are categorical.
    groups, time, subject
        The columns of `labels` that are compared, that curves run along, and that repeat.
    offset
        Each one's depth, on the natural-log scale.
    columns
        A model matrix, if the model has one with few enough columns to leave residuals.
    are_cells
        None if the model takes either cells or samples.
    """

    rows: np.ndarray
    labels: pd.DataFrame
    offset: np.ndarray
    groups: tuple[str, ...] = ()
    time: str | None = None
    subject: str | None = None
    columns: np.ndarray | None = None
    are_cells: bool | None = None

    def with_donors(self, donors: Donors | None) -> "Labelling":
        if donors is None:
            return self
        codes = donors.donor_of_sample[donors.sample_of_cell[self.rows]]
        return self.with_subject("donor", pd.Categorical.from_codes(codes, pd.Index(donors.names)))

    def with_subject(self, name: str, subjects: Any) -> "Labelling":
        labels = self.labels.assign(**{name: pd.Categorical(subjects)})
        return replace(self, labels=labels, subject=name)


def cell_labelling(curves: list[Any], offset: np.ndarray) -> Labelling:
    """Each cell on the curve on which plots draw it."""
    cells, which, times = place_cells(curves)
    keys = pd.DataFrame([curve.keys for curve in curves])
    labels = {
        name: pd.Categorical(own, own.unique()).take(which)
        for name, own in keys.items()
        if own.nunique() > 1
    }
    table = pd.DataFrame({**labels, "pseudotime": times})
    return Labelling(
        cells, table, offset[cells], tuple(map(str, labels)), "pseudotime", are_cells=True
    )


def with_factors(frame: pd.DataFrame, factors: Any) -> pd.DataFrame:
    """A design's variables, in which these are categorical even if they hold numbers."""
    return frame.reset_index(drop=True).astype(dict.fromkeys(factors, "category"))


def joined(parts: dict[str, Labelling], name: str) -> Labelling:
    """Those of several fits of the same data, with a column that tells them apart.

    An observation that they share, such as a baseline, goes with the first.
    """
    sizes = [len(own.rows) for own in parts.values()]
    part = pd.Categorical.from_codes(np.repeat(range(len(parts)), sizes), pd.Index(list(parts)))
    first = next(iter(parts.values()))
    labels = pd.concat([own.labels for own in parts.values()], ignore_index=True)
    labels = with_factors(labels, first.labels.select_dtypes("category")).assign(**{name: part})
    rows, kept = np.unique(np.hstack([own.rows for own in parts.values()]), return_index=True)
    offset = np.hstack([own.offset for own in parts.values()])[kept]
    labels = labels.iloc[kept].reset_index(drop=True)
    return replace(first, rows=rows, labels=labels, offset=offset, groups=(name,), columns=None)
