"""Named data as a zip: a JSON manifest, and a member for each array or list of labels."""

import hashlib
import io
import json
import math
import re
import zipfile
import zlib
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from .named import MANIFEST, NULLABLE, TAG, Array, Named

# Estimates shrink by a twentieth, at many times the cost of writing them. So a member is deflated
# only if a sample from its middle shrinks to this share.
_WORTH_DEFLATING = 0.85
_SAMPLE_BYTES = 2**14


def write_archive(file: BinaryIO, data: Named, deflates: bool = True) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        manifest = _Writer(archive, deflates).value(data, "")
        _add_member(archive, MANIFEST, json.dumps(manifest, allow_nan=False, indent=1).encode())


class _Writer:
    """Each method returns JSON. `place` is the path to a value, after which members are named."""

    def __init__(self, archive: zipfile.ZipFile, deflates: bool) -> None:
        self._archive, self._deflates = archive, deflates
        self._name_of_content: dict[bytes, str] = {}

    def value(self, value: Any, place: str) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        match value:
            case float() if not math.isfinite(value):
                return {TAG: "float", "value": str(value)}
            case None | str() | int() | float():
                return value
            case list():
                return [self.value(item, f"{place}{i}/") for i, item in enumerate(value)]
            case tuple():
                return {TAG: "tuple", "items": self.value(list(value), place)}
            case dict() if all(isinstance(key, str) and key != TAG for key in value):
                return {key: self.value(own, place + _step(key)) for key, own in value.items()}
            case dict():
                pairs = [list(pair) for pair in value.items()]
                return {TAG: "dict", "items": self.value(pairs, place)}
            case Array():
                return self._array(value.values, value.axes, place)
            case pd.Index():
                return self._index(value, place)
            case pd.DataFrame():
                return self._table(value, place)
        raise TypeError(f"A saved fit cannot hold the {type(value).__name__} at {place}.")

    def _array(self, values: np.ndarray, axes: tuple[str, ...], place: str) -> Named:
        np.save(content := io.BytesIO(), values, allow_pickle=False)
        member = self._member(content.getvalue(), place, ".npy")
        return {TAG: "array", "member": member, "axes": list(axes)}

    def _index(self, index: pd.Index, place: str) -> Named:
        name = self.value(index.name, place)
        if isinstance(index, pd.RangeIndex):
            return {TAG: "range", "limits": [index.start, index.stop, index.step], "name": name}
        return {TAG: "index", "values": self._column(index, place), "name": name}

    def _table(self, table: pd.DataFrame, place: str) -> Named:
        return {
            TAG: "table",
            "index": self._index(table.index, place + "index/"),
            "names": self.value(list(table.columns), place),
            "columns": [self._column(own, place + _step(name)) for name, own in table.items()],
            "attributes": self.value(table.attrs, place),
        }

    def _column(self, column: pd.Series | pd.Index, place: str) -> Named:
        kind = column.dtype
        if isinstance(kind, pd.CategoricalDtype):
            codes = self._array(column.array.codes, ("row",), place)
            levels = self._index(kind.categories, place + "levels/")
            return {TAG: "factor", "codes": codes, "levels": levels, "ordered": kind.ordered}
        if isinstance(kind, pd.DatetimeTZDtype):
            utc = self._array(column.array.tz_convert(None).to_numpy(), ("row",), place)
            return {TAG: "dates", "utc": utc, "zone": str(kind.tz)}
        if isinstance(kind, np.dtype) and kind.kind != "O":
            return self._array(column.to_numpy(), ("row",), place)
        labels = [own if type(own) is str else self._label(own) for own in column.tolist()]
        member = self._member(json.dumps(labels, allow_nan=False).encode(), place, ".json")
        name = str(kind) if str(kind) in ("str", *NULLABLE) else "object"
        return {TAG: "labels", "member": member, "type": name}

    def _label(self, label: Any) -> Any:
        """Users' labels can be anything. Those that are not plain data are saved as text."""
        if label is None or label is pd.NA:
            return None
        if isinstance(label, tuple):
            return {TAG: "tuple", "items": [self._label(part) for part in label]}
        if isinstance(label, list):
            return [self._label(part) for part in label]
        is_number = isinstance(label, int | float | np.number | np.bool_)
        return self.value(label, "") if is_number else str(label)

    def _member(self, content: bytes, place: str, suffix: str) -> str:
        """Its name. What several places hold, such as the genes' ids, is written once."""
        digest = hashlib.sha256(content).digest()
        if digest not in self._name_of_content:
            stem = place.removesuffix("/")
            while stem + suffix in self._name_of_content.values():
                stem += "_"
            self._name_of_content[digest] = stem + suffix
            _add_member(self._archive, stem + suffix, content, self._deflates)
        return self._name_of_content[digest]


def _step(key: Any) -> str:
    """A part of a path that any file system takes, for those who unzip the file."""
    return (re.sub(r"[^a-z0-9]+", "_", str(key).lower()).strip("_")[:50] or "_") + "/"


def _add_member(archive: zipfile.ZipFile, name: str, content: bytes, deflates: bool = True) -> None:
    start = max(len(content) - _SAMPLE_BYTES, 0) // 2
    sample = content[start : start + _SAMPLE_BYTES]
    shrinks = deflates and len(zlib.compress(sample, 1)) < _WORTH_DEFLATING * len(sample)
    method = zipfile.ZIP_DEFLATED if shrinks else zipfile.ZIP_STORED
    # A ZipInfo has a fixed date, so the same fit always gives the same bytes.
    archive.writestr(zipfile.ZipInfo(name), content, method, compresslevel=1)
