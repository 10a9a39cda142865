"""Tables as one Excel workbook, in which no name becomes a date, a number or a formula."""

import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path
from typing import IO, Any

import pandas as pd
import xlsxwriter
from xlsxwriter.utility import xl_rowcol_to_cell

from ..data.blocks import slices
from .tables import with_its_index
from .worksheet import holds_numbers, rows_as_xml

_MOST_ROWS, _MOST_COLUMNS, _LONGEST_NAME = 2**20 - 1, 2**14, 31  # Excel's limits.
_VALUES_AT_A_TIME, _MEASURED_ROWS = 2**17, 10_000
_NARROWEST, _WIDEST = 11, 110
_MOST_PLAIN_VALUES = 10**7  # More may pass the 2 GiB of a plain zip's member.


def write_workbook(tables: Iterable[tuple[str, pd.DataFrame]], path: Path) -> None:
    """A sheet for each table, or several for one that is too long. The names are file names.

    XlsxWriter makes all but the rows, which it would take several times as long to write.
    """
    sheets = []
    for name, table in tables:
        table = with_its_index(table).iloc[:, :_MOST_COLUMNS]
        sheets += [(name, table.iloc[rows]) for rows in slices(max(len(table), 1), _MOST_ROWS)]
    bodies = {f"xl/worksheets/sheet{n}.xml": table for n, (_, table) in enumerate(sheets, 1)}
    with (
        zipfile.ZipFile(_without_rows(sheets)) as empty,
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book,
    ):
        for name in empty.namelist():
            is_large = name in bodies and bodies[name].size > _MOST_PLAIN_VALUES
            with book.open(name, "w", force_zip64=is_large) as member:
                if name in bodies:
                    _fill(member, empty.read(name), bodies[name])
                else:
                    member.write(empty.read(name))


def _without_rows(sheets: list[tuple[str, pd.DataFrame]]) -> io.BytesIO:
    with xlsxwriter.Workbook(file := io.BytesIO(), {"in_memory": True}) as book:
        text = book.add_format({"num_format": "@"})
        heading = book.add_format({"num_format": "@", "bold": True, "bottom": 1})
        for name, table in sheets:
            taken = {sheet.name.casefold() for sheet in book.worksheets()}
            free = next(own for own in _names(name) if own.casefold() not in taken)
            _head(book.add_worksheet(free), table, text, heading)
    return file


def _names(name: str) -> Iterator[str]:
    yield name[:_LONGEST_NAME]
    for number in count(2):
        yield name[: _LONGEST_NAME - len(f" {number}")] + f" {number}"


def _head(sheet: Any, table: pd.DataFrame, text: Any, heading: Any) -> None:
    for position, (name, column) in enumerate(table.items()):
        is_number = holds_numbers(column)
        samples = [name, *([] if is_number else column.iloc[:_MEASURED_ROWS].unique())]
        width = min(max(_NARROWEST, *(len(str(own)) + 3 for own in samples)), _WIDEST)
        sheet.set_column(position, position, width, None if is_number else text)
        sheet.write_string(0, position, str(name), heading)
    sheet.freeze_panes(1, 1)
    sheet.autofilter(0, 0, len(table), table.shape[1] - 1)


def _fill(member: IO[bytes], headed: bytes, table: pd.DataFrame) -> None:
    """Writes a sheet that has only its headings, with the table's rows below them."""
    start, closing, end = headed.partition(b"</sheetData>")
    corner = xl_rowcol_to_cell(len(table), table.shape[1] - 1)
    member.write(re.sub(rb'<dimension ref="[^"]*', f'<dimension ref="A1:{corner}'.encode(), start))
    of_text = re.search(rb'<col [^>]*style="(\d+)"', start)
    for rows in slices(len(table), _VALUES_AT_A_TIME // table.shape[1]):
        member.write(
            rows_as_xml(table.iloc[rows], rows.start + 2, int(of_text[1]) if of_text else 0)
        )
    member.write(closing + end)
