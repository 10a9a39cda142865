"""Named data as a zip: a JSON manifest, and a member for each array or list of labels."""

import io
import json
import math
import re
import zipfile
import zlib
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pandas as pd

from .named import MANIFEST, NULLABLE, TAG, Array, Named

# Estimates shrink by a twentieth, at many times the cost of writing them. So a member is deflated
# only if a sample from its middle shrinks to this share.
_WORTH_DEFLATING = 0.85
_SAMPLE_BYTES = 2**14
_MOST_PLAIN_BYTES = 2 * 10**9  # A plain zip's member holds 2 GiB.


class _Content(NamedTuple):
    """A member's bytes. An array's body is a view, since copies would cost most of the time."""

    header: bytes
    body: np.ndarray

    @classmethod
    def of_text(cls, text: str) -> "_Content":
        return cls(b"", np.frombuffer(text.encode(), np.uint8))

    @classmethod
    def of_array(cls, values: np.ndarray) -> "_Content":
        """As `np.save` would write it."""
        npy, header = np.lib.format, io.BytesIO()
        npy.write_array_header_1_0(header, npy.header_data_from_array_1_0(values))
        return cls(header.getvalue(), values.ravel(order="A").view(np.uint8))

    @property
    def sample(self) -> bytes:
        start = max(len(self.body) - _SAMPLE_BYTES, 0) // 2
        return self.body[start : start + _SAMPLE_BYTES].tobytes()


def write_archive(file: BinaryIO, data: Named, deflates: bool = True) -> None:
    with zipfile.ZipFile(file, "w", compresslevel=1) as archive:
        manifest = _Writer(archive, deflates).value(data, "")
        text = json.dumps(manifest, allow_nan=False, indent=1)
        _add_member(archive, MANIFEST, _Content.of_text(text))


class _Writer:
    """Each method returns JSON. `place` is the path to a value, after which members are named."""

    def __init__(self, archive: zipfile.ZipFile, deflates: bool) -> None:
        self._archive, self._deflates = archive, deflates
        # By the start and the middle of their content: the bodies that are written, by name.
        self._written: dict[tuple[bytes, bytes], dict[str, np.ndarray]] = {}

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
        member = self._member(_Content.of_array(np.asarray(values)), place, ".npy")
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
        member = self._member(_Content.of_text(json.dumps(labels, allow_nan=False)), place, ".json")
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

    def _member(self, content: _Content, place: str, suffix: str) -> str:
        """Its name. What several places hold, such as the genes' ids, is written once."""
        alike = self._written.setdefault((content.header, content.sample), {})
        for name, body in alike.items():
            if np.array_equal(body, content.body):
                return name
        stem, taken = place.removesuffix("/"), self._archive.namelist()
        while stem + suffix in taken:
            stem += "_"
        alike[stem + suffix] = content.body
        _add_member(self._archive, stem + suffix, content, self._deflates)
        return stem + suffix


def _step(key: Any) -> str:
    """A part of a path that any file system takes, for those who unzip the file."""
    return (re.sub(r"[^a-z0-9]+", "_", str(key).lower()).strip("_")[:50] or "_") + "/"


def _add_member(
    archive: zipfile.ZipFile, name: str, content: _Content, deflates: bool = True
) -> None:
    sample = content.header + content.sample
    shrinks = deflates and len(zlib.compress(sample, 1)) < _WORTH_DEFLATING * len(sample)
    archive.compression = zipfile.ZIP_DEFLATED if shrinks else zipfile.ZIP_STORED
    # A member that is opened has a fixed date, so the same fit always gives the same bytes.
    with archive.open(name, "w", force_zip64=len(content.body) > _MOST_PLAIN_BYTES) as member:
        member.write(content.header)
        member.write(content.body.data)
