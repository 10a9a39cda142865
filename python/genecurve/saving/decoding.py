"""Plain data as a fit. No constructor runs on a record, and none but the listed is built."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..data.blocks import Scheduler
from .counts import MissingDataset, MissingMatrix, Source
from .encoding import NULLABLE
from .records import RECORDS


class Decoder:
    def __init__(self, arrays: Sequence[np.ndarray], source: Source | None = None) -> None:
        self._source = source
        self._built: list[Any] = []
        self._scalars: dict[str, Callable[[Any], Any]] = {
            "float": float,
            "tuple": tuple,
            "dict": dict,
            "array": arrays.__getitem__,
            "record": self._built.__getitem__,
        }

    def build(self, records: list[dict[str, Any]]) -> Any:
        """The last record, which is the fit."""
        for record in records:
            self._built.append(self._record(record["type"], record["fields"]))
        return self._built[-1]

    def _record(self, name: str, fields: dict[str, Any]) -> Any:
        if name not in RECORDS:
            raise ValueError(f"{name!r} is not a type of record")
        attributes, kind = RECORDS[name].attributes, RECORDS[name].find_class()
        if odd := sorted(set(fields) ^ set(attributes)):
            raise ValueError(f"a {name} record lacks or adds the fields {odd}")
        if kind is Scheduler:
            return Scheduler.create(None)  # It belongs to the machine, not to the fit.
        built: Any = object.__new__(kind)
        vars(built).update({own: self._value(fields[field]) for field, own in attributes.items()})
        if isinstance(built, MissingDataset):
            return self._source.dataset(built) if self._source else built.dataset()
        if isinstance(built, MissingMatrix) and self._source:
            return self._source.layer(built)
        return built

    def _value(self, value: Any) -> Any:
        if isinstance(value, list):
            return [item if type(item) is str else self._value(item) for item in value]
        if not isinstance(value, dict):
            return value
        [(tag, content)] = value.items()
        content = self._value(content)
        return self._scalars[tag](content) if tag in self._scalars else _COMPOUNDS[tag](*content)


def _sparse(values: np.ndarray, columns: np.ndarray, starts: np.ndarray, shape: Any) -> Any:
    matrix = sparse.csr_array((values, columns, starts), shape=shape)
    matrix.check_format(full_check=True)
    return matrix


def _objects(values: list[Any], shape: Any) -> np.ndarray:
    return np.fromiter(values, object, len(values)).reshape(shape)


def _labels(values: list[Any], kind: str) -> pd.Series:
    if kind not in ("str", "object", *NULLABLE):
        raise ValueError(f"{kind!r} is not a type of column")
    # "str" is what pandas 3 infers for text; pandas 2 would take it to mean str(None).
    return pd.Series(_objects(values, -1), dtype=None if kind == "str" else kind)


def _series(column: Any, index: pd.Index, name: Any) -> pd.Series:
    return pd.Series(column).set_axis(index).rename(name)


def _table(columns: list[Any], index: pd.Index, names: pd.Index) -> pd.DataFrame:
    table = pd.DataFrame(dict(enumerate(columns)), index=range(len(index)))
    return table.set_axis(index).set_axis(names, axis=1)


_COMPOUNDS: dict[str, Callable[..., Any]] = {
    "slice": slice,
    "sparse": _sparse,
    "objects": _objects,
    "labels": _labels,
    "factor": pd.Categorical.from_codes,
    "range": lambda start, stop, step, name: pd.RangeIndex(start, stop, step, name=name),
    "index": lambda column, name: pd.Index(column, dtype=column.dtype, name=name),
    "series": _series,
    "table": _table,
}
