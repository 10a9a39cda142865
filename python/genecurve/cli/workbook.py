"""Tables as one Excel workbook, in which no name becomes a date, a number or a formula."""

from collections.abc import Callable, Iterable, Iterator
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xlsxwriter

from ..data.blocks import slices
from .tables import with_its_index

_MOST_ROWS, _MOST_COLUMNS, _LONGEST_NAME = 2**20 - 1, 2**14, 31  # Excel's limits.
_ROWS_AT_A_TIME = 10_000
_NARROWEST, _WIDEST = 11, 110


def write_workbook(tables: Iterable[tuple[str, pd.DataFrame]], path: Path) -> None:
    """A sheet for each table, or several for one that is too long. The names are file names."""
    with xlsxwriter.Workbook(path, {"constant_memory": True, "use_zip64": True}) as book:
        text = book.add_format({"num_format": "@"})
        heading = book.add_format({"num_format": "@", "bold": True, "bottom": 1})
        for name, table in tables:
            table = with_its_index(table).iloc[:, :_MOST_COLUMNS]
            for rows in slices(max(len(table), 1), _MOST_ROWS):
                taken = {sheet.name.casefold() for sheet in book.worksheets()}
                free = next(own for own in _names(name) if own.casefold() not in taken)
                _fill(book.add_worksheet(free), table.iloc[rows], text, heading)


def _names(name: str) -> Iterator[str]:
    yield name[:_LONGEST_NAME]
    for number in count(2):
        yield name[: _LONGEST_NAME - len(f" {number}")] + f" {number}"


def _fill(sheet: Any, table: pd.DataFrame, text: Any, heading: Any) -> None:
    def write_text(row: int, column: int, value: Any) -> None:
        sheet.write_string(row, column, str(value), text)

    def write_number(row: int, column: int, value: float) -> None:
        (write_text if abs(value) == np.inf else sheet.write_number)(row, column, value)

    writers: list[Callable[[int, int, Any], None]] = []
    for position, (name, column) in enumerate(table.items()):
        is_number = column.dtype.kind in "iuf"
        writers.append(write_number if is_number else write_text)
        samples = [name, *([] if is_number else column.iloc[:_ROWS_AT_A_TIME].unique())]
        width = min(max(_NARROWEST, *(len(str(own)) + 3 for own in samples)), _WIDEST)
        sheet.set_column(position, position, width, None if is_number else text)
        sheet.write_string(0, position, str(name), heading)
    sheet.freeze_panes(1, 1)
    sheet.autofilter(0, 0, len(table), table.shape[1] - 1)
    for rows in slices(len(table), _ROWS_AT_A_TIME):
        block = table.iloc[rows].astype(object)
        for row, values in enumerate(block.where(block.notna(), None).to_numpy(), rows.start + 1):
            for position, value in enumerate(values):
                if value is not None:
                    writers[position](row, position, value)
