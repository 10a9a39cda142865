"""Tables as tab-separated text that a spreadsheet will not run."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..data.blocks import slices

_ROWS_AT_A_TIME = 20_000
_NUMBER, _MISSING = "%.8g", "NA"


def write_table(table: pd.DataFrame, path: Path) -> None:
    """One format call for a block of rows takes a quarter of the time that `to_csv` does."""
    if table.index.name:
        table = table.reset_index(allow_duplicates=True)
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        file.write("\t".join(map(_cell, table.columns)) + "\n")
        for rows in slices(len(table), _ROWS_AT_A_TIME):
            block = table.iloc[rows]
            values, formats = np.empty(block.shape, dtype=object), []
            for position, (_, column) in enumerate(block.items()):
                own, values[:, position] = _prepared(column)
                formats.append(own)
            file.write(("\t".join(formats) + "\n") * len(block) % tuple(values.ravel().tolist()))


def _prepared(column: pd.Series) -> tuple[str, Any]:
    """A format, and the values that go into it."""
    if column.dtype.kind != "f":
        codes, levels = pd.factorize(column)
        return "%s", np.array([*map(_cell, levels), _MISSING], dtype=object)[codes]
    numbers = column.to_numpy(dtype=float, na_value=np.nan)
    if not np.isnan(numbers).any():
        return _NUMBER, numbers
    text = f"{_NUMBER} " * len(numbers) % tuple(numbers.tolist())
    return "%s", text.replace("nan", _MISSING).split()


def _cell(value: Any) -> str:
    text = str(value)
    # An apostrophe stops a spreadsheet from running a name as a formula.
    if re.match(r"\s*[=+@-]|[\t\r]", text) and not re.fullmatch(r"[-+]?[\d.]+", text):
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if re.search(r'["\t\r\n]', text) else text
