"""A table's rows as a worksheet's XML (ECMA-376, part 1, section 18.3), a column at a time."""

import re
from html import escape

import numpy as np
import pandas as pd
from xlsxwriter.utility import xl_col_to_name

_LONGEST_TEXT = 2**15 - 1  # Excel's limit.
# XML cannot hold these characters, so they are written as _xHHHH_. So is what starts such a code.
_CODED = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9a-fA-F]{4}_)")


def rows_as_xml(table: pd.DataFrame, first_row: int, text_style: int) -> bytes:
    """Rows count from 1. A missing value has no cell."""
    rows = [str(number) for number in range(first_row, first_row + len(table))]
    columns = [[f'<row r="{row}">' for row in rows]]
    for position, (_, column) in enumerate(table.items()):
        start = f'<c r="{xl_col_to_name(position)}'
        contents = _numbers(column) if holds_numbers(column) else _texts(column, text_style)
        cells = zip(rows, contents, strict=True)
        columns.append([f'{start}{row}"{own}</c>' if own else "" for row, own in cells])
    columns.append(["</row>"] * len(rows))
    return "".join(map("".join, zip(*columns, strict=True))).encode(errors="backslashreplace")


def holds_numbers(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf"


def _numbers(column: pd.Series) -> list[str]:
    values = column.to_numpy(dtype=float, na_value=np.nan)
    contents = [f"><v>{value:.16G}</v>" for value in values.tolist()]
    for row in np.flatnonzero(~np.isfinite(values)):
        contents[row] = "" if np.isnan(values[row]) else _inline(str(values[row]))
    return contents


def _texts(column: pd.Series, style: int) -> list[str]:
    codes, levels = pd.factorize(column)
    contents = [f' s="{style}"{_inline(str(level))}' for level in levels]
    return np.array([*contents, ""], dtype=object)[codes].tolist()


def _inline(text: str) -> str:
    text = _CODED.sub(lambda found: f"_x{ord(found[0]):04X}_", text[:_LONGEST_TEXT])
    spaces = ' xml:space="preserve"' if text != text.strip() else ""
    return f' t="inlineStr"><is><t{spaces}>{escape(text, quote=False)}</t></is>'
