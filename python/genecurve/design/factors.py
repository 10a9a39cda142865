"""Factors in formulas: TRUE/FALSE columns, R's factor() and relevel(), and finding a level."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..data.observations import as_label, labels
from ..messages import listing, unknown

_TRUTHS = {"false": False, "true": True}


def truth(value: Any) -> bool | None:
    """What a boolean or its text, in any case, stands for."""
    return _TRUTHS.get(str(value).strip().casefold())


def is_factor(values: Any) -> bool:
    return isinstance(values, pd.Series) and isinstance(values.dtype, pd.CategoricalDtype)


def is_boolean_factor(values: Any) -> bool:
    """Whether it came as booleans. Its levels are then False and True themselves, not text."""
    return is_factor(values) and values.cat.categories.dtype == bool


def read_factor(column: pd.Series) -> pd.Categorical:
    """Text keeps its spelling, unless it spells TRUE or FALSE in more than one way."""
    if column.dtype.kind == "b":
        return pd.Categorical(column.to_numpy(dtype=bool))
    spellings = list(column.unique())
    if not _are_truths(spellings):
        return labels(column)
    if len(set(map(truth, spellings))) < len(spellings):
        return labels(column.astype(object).map(truth))
    found = labels(column)
    if is_factor(column):
        return found
    return found.reorder_categories(sorted(found.categories, key=lambda text: bool(truth(text))))


def as_numbers(values: Any) -> Any:
    """In arithmetic TRUE is 1 and FALSE is 0. No other factor has numbers."""
    if not is_factor(values):
        return values
    if not _are_truths(values.cat.categories):
        raise ValueError(f"{values.name!r} holds labels, not numbers.")
    numbers = np.array([truth(level) for level in values.cat.categories], dtype=float)
    return pd.Series(numbers[values.cat.codes], values.index, name=values.name)


def as_number(value: Any) -> Any:
    """1 or 0 for TRUE or FALSE, and any other value as it is."""
    meant = truth(value)
    return value if meant is None else float(meant)


def label_of(value: Any) -> str:
    return value if isinstance(value, str) else str(labels(pd.Series([value]))[0])


def find_level(levels: Sequence[Any], given: Any) -> Any:
    """The level that is meant, or None. 2.0 finds "2"; True, "true" and 1 all find TRUE."""
    label = label_of(given)
    for level in levels:
        if str(level) == label:
            return level
    meant = {"0": False, "1": True}.get(label, truth(label))
    if meant is not None and _are_truths(levels):
        return next((level for level in levels if truth(level) == meant), None)
    return None


def with_levels(values: pd.Series, levels: Sequence[Any]) -> pd.Categorical:
    """New values as a factor that has already been seen."""
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    places = {str(level): place for place, level in enumerate(levels)}
    positions = np.array([places.get(as_label(value), -1) for value in distinct], dtype=int)
    for other in np.flatnonzero(positions < 0):
        if (level := find_level(levels, distinct[other])) is None:
            raise unknown(f"level of {values.name}", distinct[other], levels)
        positions[other] = list(levels).index(level)
    return pd.Categorical.from_codes(positions[codes], levels)


def factor(x: Any, levels: Any = None, labels: Any = None, *, _state: dict[str, Any]) -> pd.Series:
    """As in R's models, a listed level that no observation has is dropped."""
    values = pd.Series(x)
    if not _state:
        _state.update(_named_levels(values, levels, labels))
    found = pd.Series(with_levels(values, list(_state)), name=values.name)
    names = list(dict.fromkeys(_state.values()))
    return found.map(_state).astype(object).astype(pd.CategoricalDtype(names))


def relevel(x: Any, ref: Any, *, _state: dict[str, Any]) -> pd.Series:
    """`ref` is always a level, where R would take a number to be a position."""
    values = pd.Series(x)
    if not _state:
        levels = list(labels(values).categories)
        if (first := find_level(levels, ref)) is None:
            raise unknown(f"level of {values.name}", ref, levels)
        _state["levels"] = [first, *(level for level in levels if level != first)]
    return pd.Series(with_levels(values, _state["levels"]), name=values.name)


def _named_levels(values: pd.Series, listed: Any, names: Any) -> dict[str, str]:
    """The levels that occur, in order, each with the name that it is to have."""
    present = list(labels(values).categories)
    wanted = present if listed is None else [find_level(present, each) for each in _list(listed)]
    if left_out := sorted(set(present) - set(wanted)):
        raise ValueError(f"{values.name!r} also has {listing(left_out)}. Add that to levels=.")
    names = wanted if names is None else [label_of(name) for name in _list(names)]
    if len(names) != len(wanted):
        raise ValueError(f"labels= needs a name for each of the {len(wanted)} levels.")
    return {level: name for level, name in zip(wanted, names, strict=True) if level is not None}


def _list(given: Any) -> list[Any]:
    return given if isinstance(given, list) else [given]


def _are_truths(values: Sequence[Any]) -> bool:
    return all(truth(value) is not None for value in values)
