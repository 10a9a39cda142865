"""Delimited text, as people and their programs save it."""

import csv
import gzip
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

_SEPARATORS = "\t;,| "
_SAMPLE_LINES = 60
MISSING = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"]


@dataclass(frozen=True)
class _Layout:
    separator: str
    decimal: str
    names: list[str]  # Of the columns after the ids.
    body_starts: int
    id_name: str | None
    id_column: int  # Empty columns may come before it.


def read_table(path: Path) -> pd.DataFrame:
    """A table with a header row and ids, which stay text, in its first column."""
    try:
        with _open(path) as text:
            sample = list(islice(text, _SAMPLE_LINES))
            layout = _layout(sample, path)
            widest = max(line.count(layout.separator) for line in sample) + 1
            text.seek(0)
            for _ in range(layout.body_starts):
                text.readline()
            table = pd.read_csv(
                text,
                sep=layout.separator,
                decimal=layout.decimal,
                header=None,
                converters={layout.id_column: str.strip},
                keep_default_na=False,
                na_values=dict.fromkeys(range(layout.id_column + 1, widest), MISSING),
                skipinitialspace=True,
                low_memory=False,
            )
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text. Save it as CSV or TSV in UTF-8.") from error
    except (OSError, EOFError, csv.Error, pd.errors.ParserError) as error:
        raise ValueError(f"{path} cannot be read: {str(error).strip()}") from error
    table = _tidy(table.iloc[:, layout.id_column :], layout.names, path)
    table.index.name = layout.id_name or None
    table.attrs["semicolons"] = layout.separator == ";"
    return table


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

    margin = min(next(i for i, field in enumerate(row) if field) for row in rows.values())
    rows, width = {number: row[margin:] for number, row in rows.items()}, width - margin
    header = _header(rows, width)
    names = rows[header] if len(rows[header]) == width - 1 else rows[header][1:]
    id_name = rows[header][0] if len(rows[header]) > len(names) else None
    body = [number for number in rows if number > header]
    if not body:
        raise ValueError(f"{path} is not a table: it has no rows below its header.")
    fields = (field for number in body for field in rows[number][1:])
    commas = separator != "," and any(re.fullmatch(r"-?\d+,\d+([eE][-+]?\d+)?", x) for x in fields)
    if commas and separator != ";":
        raise ValueError(
            f"{path} has commas in its numbers, which may mark decimals or thousands. "
            "Save it with plain numbers and decimal points."
        )
    return _Layout(separator, "," if commas else ".", names, body[0], id_name, margin)


def _header(rows: dict[int, list[str]], width: int) -> int:
    """The first line that names every column, except perhaps the ids (R's write.table)."""
    numbers = list(rows)
    for number, below in pairwise([*numbers, numbers[-1]]):
        if sum(map(bool, rows[number])) < width - 1:
            continue
        # A title can have as many fields as such a header, but then names follow, not values.
        names_follow = len(rows[below]) == width and not any(map(_is_number, rows[below][1:]))
        later = (field for other in numbers if other > below for field in rows[other][1:])
        values_follow = any(map(_is_number, later))
        if len(rows[number]) == width or not (names_follow and values_follow):
            return number
    return numbers[0]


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
    ids, table = table.iloc[:, 0].fillna("").to_numpy(), table.iloc[:, 1:]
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
