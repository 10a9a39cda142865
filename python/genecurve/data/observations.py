"""What is known about the cells or samples, and options that name or give a column of it."""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from natsort import index_natsorted, natsorted
from scipy import sparse

from ..messages import listing, unknown
from .time_labels import time_order


@dataclass(frozen=True)
class Observations:
    obs: pd.DataFrame
    obsm: Mapping[str, Any] = field(default_factory=dict)
    uns: Mapping[str, Any] = field(default_factory=dict)
    # What the user gave, if a model has added columns or put numbers in place of dates.
    original: "Observations | None" = None

    @property
    def as_given(self) -> "Observations":
        return self if self.original is None else self.original

    def __len__(self) -> int:
        return len(self.obs)

    def table(self, option: str, given: Any) -> pd.DataFrame:
        """Columns from a name, a list of names, an `obsm` key or an array.

        Columns that came without names are numbered from 0.
        """
        if isinstance(given, str):
            if given not in self.obs and given in self.obsm:
                return self.table(option, self.obsm[given])
            given = [given]
        if self._names_columns(given):
            return self.obs[[self.find(option, name) for name in given]].set_axis(
                list(given), axis=1
            )
        if isinstance(given, pd.Series | pd.DataFrame):
            return match_rows(pd.DataFrame(given), self.obs.index, option)
        if isinstance(given, pd.Categorical):
            return self.table(option, pd.Series(given))
        array = given.toarray() if sparse.issparse(given) else np.asarray(given)
        if array.ndim not in (1, 2) or array.size == 0:
            raise ValueError(f"{option} must name columns, or give a value per observation.")
        # CellRank's arrays carry their lineages' names.
        frame = pd.DataFrame(array, columns=getattr(given, "names", None))
        return match_rows(frame, self.obs.index, option)

    def with_columns(self, columns: Mapping[str, Any]) -> "Observations":
        return Observations(self.obs.assign(**columns), self.obsm, self.uns, self.as_given)

    def find(self, option: str, name: str) -> Any:
        """The column of that name or, failing that, the only one that differs from it in case."""
        alike = [own for own in self.obs if str(own).casefold() == name.casefold()]
        if name not in alike and len(alike) != 1:
            raise unknown(f"{option} column", name, [*self.obs, *self.obsm])
        return name if name in alike else alike[0]

    def column(self, option: str, given: Any) -> pd.Series:
        if isinstance(given, str) and given in self.obs and self.obs.columns.is_unique:
            return self.obs[given].copy()
        table = self.table(option, given)
        if table.shape[1] != 1:
            raise ValueError(f"{option} must be one column, not {table.shape[1]}.")
        return table.iloc[:, 0]

    def time_column(self, given: Any) -> pd.Series:
        """As `column`, but times may be the index too."""
        index = self.obs.index
        if isinstance(given, str) and given == index.name and given not in self.obs:
            return index.to_series()
        if isinstance(given, pd.Index) and given.inferred_type != "string":
            given = pd.Series(given)  # An array would lose periods and time zones.
            given = given.set_axis(index) if len(given) == len(index) else given
        return self.column("time", given)

    def finite(self, option: str, given: Any) -> pd.Series:
        """A column of numbers with none missing."""
        column = self.column(option, given)
        values = numbers(option, column.to_frame())[:, 0]
        refuse(option, column, ~np.isfinite(values), "is not a finite number")
        return pd.Series(values, column.index, name=column.name)

    def _names_columns(self, given: Any) -> bool:
        is_list = isinstance(given, list | tuple | pd.Index) and len(given) > 0
        if not (is_list and all(isinstance(name, str) for name in given)):
            return False
        return len(given) != len(self) or all(name in self.obs for name in given)


def has_ids(index: pd.Index) -> bool:
    return not index.equals(pd.RangeIndex(len(index)))


def match_rows(table: pd.DataFrame, ids: pd.Index, what: str) -> pd.DataFrame:
    """`table` in the order of `ids`: by id, or by position if either side has no ids."""
    if table.index.equals(ids):
        return table
    theirs, ours = table.index.astype(str), ids.astype(str)
    if theirs.equals(ours):
        return table.set_axis(ids)
    missing = ours[~ours.isin(theirs)]
    if len(missing) and not (has_ids(table.index) and has_ids(ids)):
        if len(table) != len(ids):
            raise ValueError(f"{what} has {len(table)} rows, for {len(ids)} observations.")
        return table.set_axis(ids)
    if len(missing):
        raise ValueError(
            f"{what} has no row for {len(missing)} of the {len(ids)} observations: "
            f"{listing(missing, 3)}. Its own ids are {listing(theirs, 3)}. Rows are matched by id."
        )
    for side, where in ((theirs, what), (ours, "the expression data")):
        if side.has_duplicates:
            repeated = listing(side[side.duplicated()].unique(), 3)
            raise ValueError(f"Rows cannot be matched by id, because {where} repeats {repeated}.")
    return table.iloc[theirs.get_indexer(ours)].set_axis(ids)


def describe(option: str, column: pd.Series) -> str:
    return f"{option} column {column.name!r}" if isinstance(column.name, str) else option


def numbers(option: str, table: pd.DataFrame) -> np.ndarray:
    """Floats with NaN for what is missing, or an error that names the first other value."""
    result = np.empty(table.shape)
    for position, (_, column) in enumerate(table.items()):
        if column.dtype.kind in "mM":
            raise ValueError(f"The {describe(option, column)} holds dates; give it as numbers.")
        parsed = column
        if column.dtype.kind not in "biuf":
            parsed = pd.to_numeric(column.astype(object), errors="coerce")
            refuse(option, column, parsed.isna() & column.notna(), "is not a number")
        result[:, position] = parsed.to_numpy(dtype=float, na_value=np.nan)
    return result


def refuse(option: str, column: pd.Series, bad: Any, problem: str) -> None:
    """Raise an error about the first of the `bad` values, if there are any."""
    places = np.flatnonzero(bad)
    if len(places):
        others = f" (and {len(places) - 1} more)" if len(places) > 1 else ""
        raise ValueError(
            f"The {describe(option, column)} has {str(column.iloc[places[0]])!r} for observation "
            f"{str(column.index[places[0]])!r}{others}, which {problem}."
        )


def _refuse_two_spellings(name: Any, levels: pd.Index) -> None:
    seen: dict[str, str] = {}
    for level in (each for each in levels if isinstance(each, str)):
        key = unicodedata.normalize("NFKC", level).casefold().strip().rstrip(".")
        if seen.setdefault(key, level) != level:
            raise ValueError(
                f"The column {name!r} has the labels {seen[key]!r} and {level!r}, which may be one "
                "label typed in two ways. Spell them alike or, if they differ, rename one or make "
                "the column categorical."
            )


def labels(column: pd.Series) -> pd.Categorical:
    """The values as text. Levels sort naturally, and by time if they are times.

    A categorical keeps an order that the user gave it. Its default order is no such choice.
    """
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, levels = column.array.codes, column.dtype.categories
        order = np.flatnonzero(np.bincount(codes[codes >= 0], minlength=len(levels)))
        used, is_ordered = levels.take(order), bool(column.dtype.ordered)
        was_chosen = is_ordered or not (
            used.is_monotonic_increasing or list(used) == natsorted(used)
        )
    else:
        codes, levels = pd.factorize(column)
        order = np.array(index_natsorted(levels), dtype=int)
        used, is_ordered, was_chosen = levels.take(order), False, False
        _refuse_two_spellings(column.name, used)
    if not was_chosen:
        order = order[time_order(used)]
    places = np.full(len(levels) + 1, -1)  # The last is for a missing value.
    places[order] = np.arange(len(order))
    names = [as_label(level) for level in levels.take(order)]
    return pd.Categorical.from_codes(places[codes], names, is_ordered, validate=False)


def as_label(level: Any) -> str:
    """A column of whole numbers turns to floats as soon as one is missing."""
    return str(int(level) if isinstance(level, float) and level % 1 == 0 else level)
