"""Tables as text that a spreadsheet will not run."""

import re
from pathlib import Path
from typing import Any

import pandas as pd


def write_table(table: pd.DataFrame, path: Path) -> None:
    table = table.reset_index() if table.index.name else table.copy(deep=False)
    for name in table.select_dtypes(exclude="number"):
        unsafe = {
            value: safe for value in table[name].unique() if (safe := _as_text(value)) is not value
        }
        if unsafe:
            table[name] = table[name].replace(unsafe)
    header = [_as_text(str(name)) for name in table.columns]
    table.to_csv(path, sep="\t", header=header, index=False, float_format="%.8g", na_rep="NA")


def _as_text(value: Any) -> Any:
    """An apostrophe stops a spreadsheet from running a name as a formula."""
    is_formula = isinstance(value, str) and re.match(r"\s*[=+@-]|[\t\r]", value)
    return f"'{value}" if is_formula and not re.fullmatch(r"[-+]?[\d.]+", value) else value
