"""Delimited text, as people and their programs save it."""

import csv
import gzip
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

_SEPARATORS = "\t;,| "
_SAMPLE_LINES = 60
_MISSING = ["", "NA", "N/A", "#N/A", "NaN", "nan", "NULL", "null"]


@dataclass(frozen=True)
class _Layout:
    separator: str
    decimal: str
    names: list[str]  # Of the columns after the ids.
    body_starts: int


def read_table(path: Path) -> pd.DataFrame:
    """A table with a header row and ids, which stay text, in its first column."""
    try:
        with _open(path) as text:
            layout = _layout(list(islice(text, _SAMPLE_LINES)), path)
            text.seek(0)
            for _ in range(layout.body_starts):
                text.readline()
            table = pd.read_csv(
                text,
                sep=layout.separator,
                decimal=layout.decimal,
                header=None,
                converters={0: str.strip},
                keep_default_na=False,
                na_values=_MISSING,
                skipinitialspace=True,
                float_precision="round_trip",
                low_memory=False,
            )
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text. Save it as CSV or TSV in UTF-8.") from error
    except (OSError, EOFError, csv.Error, pd.errors.ParserError) as error:
        raise ValueError(f"{path} cannot be read: {str(error).strip()}") from error
    return _tidy(table, layout.names, path)


def _open(path: Path) -> TextIO:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, "rt", encoding="utf-8-sig")


def _layout(lines: list[str], path: Path) -> _Layout:
    best: tuple[float, str, int, dict[int, list[str]]] | None = None
    for separator in _SEPARATORS:
        rows = {number: _fields(line, separator) for number, line in enumerate(lines)}
        rows = {number: fields for number, fields in rows.items() if fields}
        # Titles come first, so the later lines show the table's width.
        later = [len(fields) for fields in list(rows.values())[len(rows) // 2 :]]
        width, count = Counter(later).most_common(1)[0] if later else (0, 0)
        if width > 1 and len(rows) > 1 and (best is None or count / len(later) > best[0] + 0.5):
            best = (count / len(later), separator, width, rows)
    if best is None:
        raise ValueError(f"{path} is not a table: it needs a header row, ids and some values.")
    _, separator, width, rows = best

    # The header names every column, except perhaps the ids (R's write.table).
    header = next(
        (number for number, fields in rows.items() if sum(map(bool, fields)) >= max(width - 1, 2)),
        next(iter(rows)),
    )
    if width == 2 and len(rows[header]) == 2 and _is_number(rows[header][1]):
        header = max((number for number in rows if number < header), default=header)
    names = rows[header] if len(rows[header]) == width - 1 else rows[header][1:]
    body = [field for number in rows if number > header for field in rows[number][1:]]
    commas = any(re.fullmatch(r"-?\d+,\d+([eE][-+]?\d+)?", field) for field in body)
    return _Layout(separator, "," if separator == ";" and commas else ".", names, header + 1)


def _fields(line: str, separator: str) -> list[str]:
    """A line's fields, without the empty ones that trail it."""
    row = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    fields = [field.strip() for field in row]
    while fields and not fields[-1]:
        fields.pop()
    return fields


def _is_number(field: str) -> bool:
    return bool(re.fullmatch(r"[-+]?[\d.,]+([eE][-+]?\d+)?", field))


def _tidy(table: pd.DataFrame, names: list[str], path: Path) -> pd.DataFrame:
    ids = table.pop(0).fillna("").to_numpy()
    filled = table.notna().to_numpy()
    if filled[:, len(names) :].any() or table.shape[1] < len(names):
        raise ValueError(
            f"{path} has {len(names)} column names for {table.shape[1]} columns after the ids."
        )
    kept = (ids != "") | filled.any(axis=1)
    if (ids[kept] == "").any():
        row = (ids[kept] == "").argmax() + 1
        raise ValueError(f"Row {row} below the header of {path} has no id in its first column.")
    table = table.iloc[:, : len(names)].set_axis(names, axis=1).set_axis(pd.Index(ids))
    return table if kept.all() else table[kept]
