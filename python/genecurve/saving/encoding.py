"""A fit as plain data."""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .counts import without_counts
from .records import RECORDS

NULLABLE = ("string", "boolean", "Int64", "Int32", "Float64", "Float32")
_RECORD_NAMES = {f"genecurve.{record.home}": name for name, record in RECORDS.items()}


class Encoder:
    """Gathers records and arrays, each once. A record comes after all those that it refers to."""

    def __init__(self) -> None:
        self.records: list[dict[str, Any]] = []
        self.arrays: list[np.ndarray] = []
        # Holding each object keeps its id from being given to another.
        self._seen: dict[int, tuple[Any, dict[str, int]]] = {}

    def value(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, list):
            return [self.value(item) for item in value]
        if isinstance(value, tuple):
            return {"tuple": self.value(list(value))}
        if isinstance(value, dict):
            return {"dict": self.value([list(pair) for pair in value.items()])}
        if isinstance(value, slice):
            return {"slice": self.value([value.start, value.stop, value.step])}
        if sparse.issparse(value):
            rows = value.tocsr()
            return {"sparse": self.value([rows.data, rows.indices, rows.indptr, rows.shape])}
        if isinstance(value, np.ndarray) and value.dtype == object:
            return {"objects": [self._labels(value.ravel()), self.value(value.shape)]}
        if isinstance(value, pd.RangeIndex):
            return {"range": self.value([value.start, value.stop, value.step, value.name])}
        if isinstance(value, pd.Index):
            return {"index": [self._column(value), self.value(value.name)]}
        if isinstance(value, pd.Series):
            return {"series": [self._column(value), *self.value([value.index, value.name])]}
        if isinstance(value, pd.DataFrame):
            columns = [self._column(column) for _, column in value.items()]
            return {"table": [columns, *self.value([value.index, value.columns])]}
        if id(value) not in self._seen:
            self._seen[id(value)] = value, self._stored(value)
        return self._seen[id(value)][1]

    def _stored(self, value: Any) -> dict[str, int]:
        if isinstance(value, np.ndarray):
            self.arrays.append(value)
            return {"array": len(self.arrays) - 1}
        value = without_counts(value)
        home = f"{type(value).__module__}.{type(value).__qualname__}"
        if home not in _RECORD_NAMES:
            raise TypeError(f"{home} is not among the records of a saved fit.")
        name = _RECORD_NAMES[home]
        attributes = RECORDS[name].attributes.items()
        fields = {field: self.value(getattr(value, own)) for field, own in attributes}
        self.records.append({"type": name, "fields": fields})
        return {"record": len(self.records) - 1}

    def _column(self, column: pd.Series | pd.Index) -> Any:
        kind = column.dtype
        if isinstance(kind, pd.CategoricalDtype):
            return {"factor": self.value([column.array.codes, kind.categories, kind.ordered])}
        if isinstance(kind, np.dtype) and kind.kind != "O":
            return self.value(column.to_numpy())
        name = str(kind) if str(kind) in ("str", *NULLABLE) else "object"
        return {"labels": [self._labels(column.to_numpy(dtype=object)), name]}

    def _labels(self, labels: np.ndarray) -> list[Any]:
        """Users' labels can be anything; those that are not plain data are saved as text."""
        plain = (int, float, tuple, np.number, np.bool_)
        return [
            label
            if type(label) is str
            else None
            if label is None or label is pd.NA
            else self.value(label if isinstance(label, plain) else str(label))
            for label in labels
        ]
