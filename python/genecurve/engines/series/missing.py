"""Genes with missing values, each fitted on the observations that it has."""

from collections import defaultdict
from typing import Protocol, Self

import numpy as np

from ...data.gather import Arrays
from ...status import Status
from .series import Series


class SeriesModel(Protocol):
    """Its arrays have a row per gene, unless their name ends in "_rows": then their first column
    says whose each row is.
    """

    @property
    def series(self) -> Series: ...

    @property
    def effort(self) -> int:
        """The work per value, against that of a search by squared error."""

    def find(self, values: np.ndarray) -> Arrays:
        """`values` is genes by observations in time order."""

    def on(self, series: Series) -> Self | None:
        """The same model for some of the observations, unless they are too few for it."""

    def widened(self, arrays: Arrays, part: Series) -> Arrays:
        """Arrays that were found on that part, in terms of the whole series."""


def find_with_gaps(model: SeriesModel, values: np.ndarray, seen: np.ndarray) -> Arrays:
    """Genes that lack the same observations are fitted together."""
    # np.unique would make a field of every observation, which takes seconds on a long series.
    by_pattern = defaultdict(list)
    for gene, pattern in enumerate(seen):
        by_pattern[pattern.tobytes()].append(gene)
    parts = []
    for genes in map(np.array, by_pattern.values()):
        pattern = seen[genes[0]]
        own = np.ascontiguousarray(values[genes][:, pattern])
        parts.append((genes, model.find(own) if pattern.all() else _find_on(model, own, pattern)))
    return joined(parts)


def _find_on(model: SeriesModel, values: np.ndarray, seen: np.ndarray) -> Arrays:
    part = model.series.subset(seen) if seen.any() else None
    if part and part.n_times > 1 and not part.is_confounded and (own := model.on(part)):
        return model.widened(own.find(values), part)
    # A constant has every array that a fit has, with nothing in it.
    levels = values.sum(axis=1, keepdims=True) / max(seen.sum(), 1)
    arrays = model.find(np.repeat(levels, len(seen), axis=1))
    statuses = [name for name in arrays if name.endswith("status")]
    return arrays | dict.fromkeys(statuses, np.full(levels.shape, float(Status.TOO_FEW_SAMPLES)))


def joined(parts: list[tuple[np.ndarray, Arrays]]) -> Arrays:
    """Joins arrays that each come with their genes' positions, in the order of the genes."""
    whole = {}
    for name in parts[0][1]:
        values = np.concatenate([part[name] for _, part in parts])
        ragged = name.endswith("_rows")
        owners = np.concatenate(
            [own[part[name][:, 0].astype(int)] if ragged else own for own, part in parts]
        )
        if ragged:
            values[:, 0] = owners
        in_order = (owners[1:] >= owners[:-1]).all()
        whole[name] = values if in_order else values[np.argsort(owners, kind="stable")]
    return whole


def curves_widened(arrays: Arrays, part: Series, whole: Series) -> Arrays:
    """With the smooth curves, which were found at the knots of a part, at those of the whole."""
    own, wanted = part.time[part.knots], whole.time[whole.knots]
    curves = [name for name in arrays if name.endswith(("_link", "_se"))]
    return arrays | {name: _at_times(arrays[name], own, wanted) for name in curves}


def _at_times(rows: np.ndarray, times: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Rows with an entry per time, straight between those and level beyond them."""
    return np.array([np.interp(wanted, times, row) for row in rows])
