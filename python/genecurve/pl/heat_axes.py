"""The size of a heatmap, and the names, ticks and bars along its sides."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import blended_transform_factory
from scipy.optimize import isotonic_regression

from ..fits.curve_fit import CurveFit
from . import margins, style
from .columns import Colouring
from .heat_tables import POINTS, HeatTable

_MOST_NAMED_SAMPLES = 60
_ROW, _LETTER, _LEADER = 0.125, 0.06, 0.22  # In inches.


def text_width(names: Sequence[str]) -> float:
    return _LETTER * max(map(len, names), default=0)


def figure_size(
    table: HeatTable, names: list[str], modules: Colouring | None
) -> tuple[float, float]:
    n_genes, n_columns = table.values.shape
    if table.names:
        is_named = n_columns <= _MOST_NAMED_SAMPLES
        width = max(2.2, 0.11 * n_columns) if is_named else 6
        around = text_width(table.names) if is_named else 0.3
    else:
        width, around = _curves_width(table), 0.7
        around += 0.7 * text_width([own.name for own in table.blocks]) * _are_slanted(table)
    keys = np.array([(0.6, 1.2), *map(margins.key_size, table.bars)])
    rows = _ROW * n_genes if len(names) == n_genes else max(_ROW * len(names) * 1.25, 4)
    left = 1.2 * text_width([*names, *(own.name for own in table.bars)]) + 0.5
    right = (
        keys[:, 0].max() + 0.3 + (0 if modules is None else 0.3 + text_width(modules.levels or []))
    )
    above = len(table.bars) * (margins.BAR + margins.GAP)
    return left + width + right, max(rows, keys[:, 1].sum()) + around + above + 0.3


def _curves_width(table: HeatTable) -> float:
    return min(2.2 + 1.2 * len(table.blocks), 14)


def _are_slanted(table: HeatTable) -> bool:
    room = _curves_width(table) / len(table.blocks)
    return 1.2 * text_width([own.name for own in table.blocks]) > room


def name_genes(ax: Axes, rows: np.ndarray, names: list[str], n_rows: int, noun: str) -> None:
    """Names that would touch move apart as little as they can, and a line leads to their rows."""
    ax.tick_params(axis="y", length=0)
    if len(rows) == n_rows:
        ax.set_yticks(rows, names, fontsize=7)
        return
    ax.set_ylabel(f"{n_rows:,} {noun}s")
    step = n_rows / max(1.1 * len(rows), 30)
    stacked = step * np.arange(len(rows))
    places = isotonic_regression(rows - stacked).x if len(rows) else stacked
    places = np.clip(places, step / 2 - 0.5, n_rows - 0.5 - step * (len(rows) - 0.5)) + stacked
    ax.set_yticks(places, names, fontsize=7)
    ax.tick_params(axis="y", pad=72 * _LEADER + 1)
    beside = blended_transform_factory(margins.from_corner(ax, 0), ax.transData)
    steps = np.array([0, -0.2, -0.8, -1]) * _LEADER
    ax.plot(
        steps,
        np.array([rows, rows, places, places]),
        transform=beside,
        color="0.3",
        linewidth=0.5,
        clip_on=False,
        in_layout=False,
    )


def mark_columns(ax: Axes, table: HeatTable, fit: Any, axis: str) -> None:
    edges = np.cumsum([0, *(own.size for own in table.blocks)])
    bars = [margins.bar_above(ax, i, own.colours(), own.name) for i, own in enumerate(table.bars)]
    for own in [ax, *bars] if len(edges) <= 40 else []:
        for edge in edges[1:-1]:
            own.axvline(edge, color="white", linewidth=3)
    if table.names:
        ax.tick_params(axis="x", length=0)
        if len(table.names) <= _MOST_NAMED_SAMPLES:
            ax.set_xticks(np.arange(edges[-1]) + 0.5, table.names, rotation=90, fontsize=6.5)
        else:
            ax.set(xticks=[], xlabel=f"{len(table.names):,} {style.observation_noun(fit)}s")
        return
    _time_ticks(ax, table)
    ax.set_xlabel(style.text(axis))
    if len(table.blocks) > 1 or (isinstance(fit, CurveFit) and len(fit.select_curves()) > 1):
        slanted: dict[str, Any] = {"rotation": 45, "ha": "left", "rotation_mode": "anchor"}
        above = blended_transform_factory(ax.transData, margins.from_corner(ax))
        height = len(bars) * (margins.BAR + margins.GAP) + 0.05
        for middle, block in zip((edges[1:] + edges[:-1]) / 2, table.blocks, strict=True):
            place = slanted if _are_slanted(table) else {"ha": "center"}
            ax.text(
                middle,
                height,
                style.text(block.name),
                transform=above,
                va="bottom",
                size=9,
                **place,
            )


def _time_ticks(ax: Axes, table: HeatTable) -> None:
    """Each curve has its own scale. A tick that would touch the one before it is left out."""
    places: list[float] = []
    names: list[str] = []
    locator = MaxNLocator(6 if len(table.blocks) == 1 else 4, steps=[1, 2, 5, 10], min_n_ticks=3)
    for position, block in enumerate(table.blocks):
        assert block.times is not None
        times, start, end = block.times, block.times[0], block.times[-1]
        if len(times) == 2 and end > start:
            times = np.asarray(locator.tick_values(start, end))
            times = times[(start - 1e-9 <= times) & (times <= end + 1e-9)]
        shares = np.interp(times, block.times, np.linspace(0, 1, len(block.times)))
        names += [f"{time + 0:,.6g}" for time in times]
        # Each stands at the middle of its column.
        places.extend(POINTS * position + 0.5 + (POINTS - 1) * shares)
    letter = 1.2 * _LETTER * table.values.shape[1] / _curves_width(table)
    kept = style.uncrowded(np.divide(places, letter), names, 0.6, np.floor_divide(places, POINTS))
    ax.set_xticks([places[tick] for tick in kept], [names[tick] for tick in kept], fontsize=8)


def mark_modules(ax: Axes, modules: Colouring) -> None:
    bar, codes = margins.bar_beside(ax, modules.colours()), np.nan_to_num(modules.values, nan=-1)
    edges = np.r_[0, np.flatnonzero(np.diff(codes)) + 1, len(codes)]
    for edge in edges[1:-1]:
        for own in (ax, bar):
            own.axhline(edge - 0.5, color="white", linewidth=2)
    names = [*(modules.levels or []), ""]
    bar.yaxis.tick_right()
    bar.set_yticks((edges[1:] + edges[:-1] - 1) / 2, [names[int(own)] for own in codes[edges[:-1]]])
    bar.tick_params(length=0, labelsize=8)
    bar.set_xlabel("module", rotation=90, size=8)
