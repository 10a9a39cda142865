"""Tables as tab-separated text that a spreadsheet will not run."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._native._text import write_rows
from ..data.blocks import slices

_VALUES_AT_A_TIME, _FEWEST_ROWS = 2**18, 1000
_SPECIAL = re.compile(r'^\s*[=+@-]|["\t\r\n]')


def with_its_index(table: pd.DataFrame) -> pd.DataFrame:
    """An index with a name is data, and any other only numbers the rows."""
    return table.reset_index(allow_duplicates=True) if table.index.name else table


def write_table(table: pd.DataFrame, path: Path) -> None:
    table = with_its_index(table)
    with path.open("wb") as file:
        file.write(b"\t".join(_cells(table.columns)) + b"\n")
        for rows in slices(len(table), max(_VALUES_AT_A_TIME // table.shape[1], _FEWEST_ROWS)):
            block = table.iloc[rows]
            file.write(write_rows([_prepared(own) for _, own in block.items()], len(block)).data)


def _prepared(column: pd.Series) -> tuple[np.ndarray, list[bytes] | None]:
    """Its numbers, or its codes and their labels."""
    if column.dtype.kind == "f":
        return np.ascontiguousarray(column.to_numpy(dtype=float, na_value=np.nan)), None
    codes, levels = pd.factorize(column)
    return codes, _cells(levels.tolist())


def _cells(values: Iterable[Any]) -> list[bytes]:
    texts = (_defused(text) if _SPECIAL.search(text) else text for text in map(str, values))
    return [text.encode("utf-8", "backslashreplace") for text in texts]


def _defused(text: str) -> str:
    # An apostrophe stops a spreadsheet from running a name as a formula.
    if re.match(r"\s*[=+@-]|[\t\r]", text) and not re.fullmatch(r"[-+]?[\d.]+", text):
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if re.search(r'["\t\r\n]', text) else text
