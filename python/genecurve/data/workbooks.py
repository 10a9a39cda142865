"""A spreadsheet's cells as tab-separated text, so that one reader serves every table."""

import csv
import io
from pathlib import Path
from typing import Any

from ..messages import listing, unknown

_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
_LARGEST_FILE = 2**28


def split_sheet(path: Path) -> tuple[Path, str | None]:
    """The file and the sheet of `book.xlsx#Sheet`; any other path is all file."""
    name, _, sheet = path.name.rpartition("#")
    if name.lower().endswith(_SUFFIXES):
        return path.with_name(name), sheet
    return path, None


def is_workbook(path: Path) -> bool:
    return split_sheet(path)[0].suffix.lower() in _SUFFIXES


def sheet_as_text(path: Path) -> str:
    from python_calamine import CalamineError, CalamineWorkbook

    file, name = split_sheet(path)
    if file.stat().st_size > _LARGEST_FILE:
        raise ValueError(f"{file} is above the limit of 256 MiB for a workbook. Save it as CSV.")
    try:
        with file.open("rb") as content:
            book = CalamineWorkbook.from_filelike(content)
        if name is not None and name not in book.sheet_names:
            raise unknown("sheet", name, book.sheet_names)
        names = [name] if name else book.sheet_names
        sheets = [book.get_sheet_by_name(each, load_merged_cells=False) for each in names]
        filled = [sheet for sheet in sheets if sheet.height]
    except (CalamineError, OSError) as error:
        raise ValueError(f"{file} cannot be read as a workbook: {error}") from error
    if len(filled) > 1:
        raise ValueError(
            f"{file} has the sheets {listing([sheet.name for sheet in filled])}. "
            f"Choose one, as in '{file.name}#{filled[0].name}'."
        )
    text = io.StringIO()
    rows = filled[0].to_python(skip_empty_area=False, preserve_errors=True) if filled else []
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(
        map(_field, row) for row in rows
    )
    return text.getvalue()


def _field(cell: Any) -> Any:
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() else cell
    if isinstance(cell, str):
        return " ".join(cell.splitlines())
    return getattr(cell, "value", cell)  # An error, such as #DIV/0!, has its text there.
