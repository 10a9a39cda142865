"""Writing results without losing earlier ones or leaving half of the new."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

TABLES = (
    "genes",
    "association",
    "start_vs_end",
    "end",
    "pattern",
    "early",
    "condition",
    "summary",
    "curves",
    "time",
    "condition_level",
    "condition_shape",
    "terms",
    "divergence",
    "divergence_times",
    "coverage",
)
FILES = (*(f"{name}.tsv" for name in TABLES), "curves.png", "heatmap.png", "fit.txt")


@contextmanager
def staging(out: Path, force: bool) -> Iterator[Path]:
    """A folder whose files move to `out` once all are written."""
    earlier = [out / name for name in FILES if (out / name).exists()]
    earlier += sorted(out.glob("divergence_fork_[0-9]*.tsv"))
    if earlier and not force:
        raise ValueError(f"{earlier[0]} already exists. Choose another --out, or pass --force.")
    if out.exists() and not out.is_dir():
        raise ValueError(f"--out must be a folder, but {out} is a file.")
    nearest = next(
        folder for folder in (out.absolute(), *out.absolute().parents) if folder.exists()
    )
    with tempfile.TemporaryDirectory(dir=nearest, prefix=".genecurve-") as folder:
        yield Path(folder)
        out.mkdir(parents=True, exist_ok=True)
        # A table from an earlier run must not pass for one of this run.
        for path in earlier:
            path.unlink()
        for path in Path(folder).iterdir():
            path.replace(out / path.name)


def write_table(table: pd.DataFrame, path: Path) -> None:
    table = table.reset_index() if table.index.name else table.copy(deep=False)
    for name in table.select_dtypes(exclude="number"):
        unsafe = {
            value: safe for value in table[name].unique() if (safe := _as_text(value)) is not value
        }
        if unsafe:
            table[name] = table[name].replace(unsafe)
    table.to_csv(path, sep="\t", index=False, float_format="%.8g", na_rep="NA")


def _as_text(value: Any) -> Any:
    """An apostrophe stops a spreadsheet from running a name as a formula."""
    is_formula = isinstance(value, str) and re.match(r"\s*[=+@-]|[\t\r]", value)
    return f"'{value}" if is_formula and not re.fullmatch(r"[-+]?[\d.]+", value) else value
