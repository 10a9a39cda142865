"""Parts of a page that do not depend on the chosen gene: small tables and charts."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .columns import Column

# What sections.js draws: its `kind`, its `title`, and the numbers of that kind.
Chart = dict[str, Any]


class Line(NamedTuple):
    name: str
    times: np.ndarray
    values: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


class Section(NamedTuple):
    heading: str
    caption: str
    table: pd.DataFrame | None = None
    charts: Sequence[Chart] = ()
    columns: Mapping[str, Column] = {}  # By the table's own names.
    warnings: Sequence[str] = ()  # They stand at the top of the page.
    methods: Sequence[str] = ()  # For a page whose own methods do not cover this section.
    is_result: bool = False  # Whether its table can be downloaded.

    def data(self) -> dict[str, Any]:
        rows = None
        if self.is_result and self.table is not None:
            texts = self.table.astype(str).mask(self.table.isna(), "")
            rows = [list(map(str, texts)), *texts.to_numpy().tolist()]
        return {"heading": self.heading, "charts": list(self.charts), "rows": rows}


def line_chart(title: str, across: str, up: str, lines: Sequence[Line]) -> Chart:
    drawn = [
        {"name": line.name} | {name: _numbers(getattr(line, name)) for name in Line._fields[1:]}
        for line in lines
    ]
    return {"kind": "lines", "title": title, "across": across, "up": up, "lines": drawn}


def dot_chart(
    title: str, across: pd.Series, up: pd.Series, groups: pd.Series, marked: pd.Series | None = None
) -> Chart:
    """The series' names label the axes, and their index the dots. `across` may be of labels."""
    chart = {"kind": "dots", "title": title, "across": str(across.name), **_values(up, groups)}
    if pd.api.types.is_numeric_dtype(across):
        chart["places"] = _numbers(across)
    else:
        codes, levels = pd.factorize(across)
        chart |= {"places": codes.tolist(), "levels": list(map(str, levels))}
    return chart | {"marked": [] if marked is None else np.flatnonzero(marked).tolist()}


def bar_chart(title: str, across: str, up: pd.Series, groups: pd.Series) -> Chart:
    return {"kind": "bars", "title": title, "across": across, **_values(up, groups)}


def matrix_chart(title: str, distances: pd.DataFrame, groups: pd.Series) -> Chart:
    rows = [_numbers(row, 3) for row in distances.to_numpy()]
    return {"kind": "matrix", "title": title, "rows": rows, **_groups(groups)}


def cells(table: pd.DataFrame | None, columns: Mapping[str, Column] = {}) -> list[list[str]]:
    """The header, then the rows."""
    if table is None:
        return []

    def shown(value: Any) -> str:
        if pd.isna(value):
            return ""
        if isinstance(value, float):
            return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
        return f"{value:,}" if type(value) is int else str(value)

    rows = [[shown(value) for value in row] for row in table.itertuples(index=False)]
    headings = {name: column.heading for name, column in columns.items()}
    return [[headings.get(own, str(own).replace("_", " ")) for own in table], *rows]


def _values(up: pd.Series, groups: pd.Series) -> Chart:
    return {"up": str(up.name), "values": _numbers(up), **_groups(groups)}


def _groups(groups: pd.Series) -> Chart:
    codes, levels = pd.factorize(groups, use_na_sentinel=False)
    names = list(map(str, groups.index))
    return {"names": names, "groups": codes.tolist(), "legend": list(map(str, levels))}


def _numbers(values: Any, digits: int = 7) -> list[float | None]:
    """JSON has no NaN."""
    numbers = np.asarray(values, dtype=float)
    return [float(f"{own:.{digits}g}") if np.isfinite(own) else None for own in numbers]
