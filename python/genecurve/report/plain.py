"""A page with no script, for results that have a few rows and not one per gene."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from ..atomic import replacing
from .page import asset, cells, closing, settings_in_words, template

# The corners of a chart's plotting area, in a picture of 560 by 300.
_LEFT, _RIGHT, _TOP, _BOTTOM = 64, 546, 10, 258


class Line(NamedTuple):
    name: str
    times: np.ndarray
    values: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


class Chart(NamedTuple):
    across: str
    up: str
    lines: list[Line]


class Section(NamedTuple):
    heading: str
    caption: str
    table: pd.DataFrame | None = None
    charts: Sequence[Chart] = ()


class PlainView(ABC):
    title: ClassVar[str]
    next_steps: ClassVar[str]

    def __init__(self, fit: Any) -> None:
        self.fit = fit

    @abstractmethod
    def design(self) -> list[str]:
        """Sentences for a reader who did not run the fit."""

    @abstractmethod
    def outcome(self) -> list[str]:
        """A line for each test."""

    @abstractmethod
    def methods(self) -> list[str]:
        """Sentences for a paper."""

    @abstractmethod
    def sections(self) -> list[Section]: ...


def write_plain_report(view: Any, path: str | os.PathLike[str]) -> None:
    sections = [
        own._asdict() | {"table": cells(own.table), "charts": list(map(_placed, own.charts))}
        for own in view.sections()
    ]
    page = template("plain.html").render(
        view=view,
        sections=sections,
        methods=" ".join([*view.methods(), closing(has_pvalues=False)]),
        settings=settings_in_words(view.fit.settings),
        style=asset("page.css"),
    )
    with replacing(path) as file:
        file.write(page.encode(errors="backslashreplace"))


def as_text(view: Any) -> str:
    design = f"{type(view.fit).__name__}: {' '.join(view.design())}"
    return "\n".join([design, *view.outcome(), *view.fit.notes, f"Next: {view.next_steps}"])


def as_html(view: Any) -> str:
    return template("plain_summary.html").render(lines=as_text(view).splitlines())


def _placed(chart: Chart) -> dict[str, Any]:
    """The chart in the picture's own coordinates."""
    times = np.concatenate([line.times for line in chart.lines])
    heights = np.concatenate([[0], *(own for line in chart.lines for own in line[2:])])
    across, up = ([np.nanmin(own), np.nanmax(own)] for own in (times, heights))

    def points(times: np.ndarray, values: np.ndarray) -> str:
        places = np.interp(times, across, [_LEFT, _RIGHT]), np.interp(values, up, [_BOTTOM, _TOP])
        return " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(*places, strict=True) if not np.isnan(y))

    return {
        "across": chart.across,
        "up": chart.up,
        "across_ticks": _ticks(across, [_LEFT, _RIGHT]),
        "up_ticks": _ticks(up, [_BOTTOM, _TOP]),
        "lines": [
            {
                "name": line.name,
                "curve": points(line.times, line.values),
                "band": points(
                    np.r_[line.times, line.times[::-1]], np.r_[line.lower, line.upper[::-1]]
                ),
            }
            for line in chart.lines
        ],
    }


def _ticks(limits: list[float], ends: list[int]) -> list[tuple[float, str]]:
    """About five round numbers: each one's place and label."""
    rough = (limits[1] - limits[0]) / 6 or 1
    steps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(rough))
    step = steps[steps >= rough][0]
    values = step * np.arange(np.ceil(limits[0] / step), limits[1] // step + 1) + 0.0
    return [(round(float(np.interp(own, limits, ends)), 1), f"{own:.6g}") for own in values]
