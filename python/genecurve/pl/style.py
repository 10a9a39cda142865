"""What the plots share."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import XAxis, YAxis
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from ..aliases import Gene
from ..families import FAMILIES
from ..fits.fit import Fit
from ..messages import listing
from ..report import picture, view_of

# Okabe and Ito's colours and then Tol's, which colour-blind readers can tell apart, and then some
# that merely differ from those.
_COLOURS = [
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
    "#332288",
    "#999933",
    "#882255",
    "#44AA99",
    "#F0E442",
    "#AA4499",
    "#8C564B",
    "#117733",
    "#FF9896",
    "#7F7F7F",
    "#C5B0D5",
    "#98DF8A",
    "#DDCC77",
    "#000000",
]
DASHES = ["-", "--", ":", "-."]
# More points than this only hide each other.
MOST_POINTS = 8000
_MOST_SAMPLES, _MOST_SAMPLED_TIMES = 1000, 12
_CROWDED_SHARE = 0.12
_DIGITS_ACROSS = 28  # The narrowest panel.
_LONGEST_LABEL, _LONGEST_NAME = 40, 200


def text(label: Any, longest: int = _LONGEST_LABEL) -> str:
    """A user's label, safe from being read as mathematics or hidden from a legend."""
    label = " ".join(str(label).split())
    if len(label) > longest:
        label = f"{label[: longest // 2]}…{label[1 - longest // 2 :]}"
    label = label.replace("$", r"\$")
    return f" {label}" if label.startswith("_") else label


def own_axes(ax: Axes | None, size: tuple[float, float] = (5, 3.6)) -> Axes:
    ax = ax or plt.figure(figsize=size, layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def panels(
    axes: Sequence[Axes] | None, count: int, sharey: bool = False, columns: int = 3
) -> list[Axes]:
    if axes is None:
        columns = min(count, max(columns, int(np.ceil(np.sqrt(count)))))
        rows = -(-count // columns)
        # Fitting the margins to the labels would take a third of the time to draw.
        width, height = 3.9 * columns, 2.9 * rows
        figure = plt.figure(figsize=(width, height))
        figure.subplots_adjust(
            1.1 / width, 0.55 / height, 1 - 0.1 / width, 1 - 0.35 / height, 0.44, 0.45
        )
        first = figure.add_subplot(rows, columns, 1)
        shared = first if sharey else None
        axes = [first] + [
            figure.add_subplot(rows, columns, i + 1, sharey=shared) for i in range(1, count)
        ]
    given = np.array(axes, dtype=object).ravel()
    if len(given) < count:
        raise ValueError(f"This plot needs {count} axes, not {len(given)}.")
    return [own_axes(ax) for ax in given[:count]]


def colour(position: int) -> str:
    return _COLOURS[position % len(_COLOURS)]


def log_axis(axis: XAxis | YAxis) -> None:
    """Plain numbers and no minor ticks: the usual powers of ten would double the time to draw."""
    axis.axes.set(**{f"{axis.axis_name}scale": "log"})
    low, high = axis.get_view_interval()
    steps = (1,) if high > 300 * low else (1, 2, 5)
    axis.set_major_locator(LogLocator(subs=steps) if high > 10 * low else MaxNLocator(5))
    if low > 1e-5 and high < 1e7:
        axis.set_major_formatter("{x:,.10g}")
    axis.set_minor_locator(NullLocator())


def legend(ax: Axes) -> None:
    crowded = len(ax.get_legend_handles_labels()[1]) > 4
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if crowded else {}
    ax.legend(frameon=False, fontsize="small", **place)


def legend_above(ax: Axes, **options: Any) -> None:
    """For many points, among which a free corner is slow to find and may not exist."""
    place: dict[str, Any] = {"loc": "lower right", "bbox_to_anchor": (1, 1), "ncols": 3}
    ax.legend(frameon=False, fontsize="small", markerscale=2, **place, **options)


def figure_legend(ax: Axes) -> None:
    """To the right of all `panels`, in a figure that widens to hold it."""
    figure: Any = ax.figure
    drawn = figure.legend(*ax.get_legend_handles_labels(), loc="upper right", frameon=False)
    widen(ax, drawn.get_window_extent().width / figure.dpi + 0.1)


def widen(ax: Axes, inches: float) -> None:
    """Adds room on the right of a figure of `panels`."""
    figure: Any = ax.figure
    width, margins = figure.get_figwidth(), figure.subplotpars
    figure.set_figwidth(wider := width + inches)
    figure.subplots_adjust(left=margins.left * width / wider, right=margins.right * width / wider)


def has_counts(fit: Any) -> bool:
    return FAMILIES[fit.family].has_counts


def observation_noun(fit: Any) -> str:
    """Cell or sample. Models that take either have cells if there are very many."""
    first = fit._members[0]
    is_of_cells = (
        getattr(view_of(first), "noun", "") == "cells" or fit.settings.get("unit") == "cell"
    )
    return "cell" if is_of_cells or len(first.offset) > _MOST_SAMPLES else "sample"


def value_name(fit: Any, scale: str = "") -> str:
    """With the unit."""
    name = picture.value_name(has_counts(fit), fit.row_noun)
    if not has_counts(fit):
        return name if fit.row_noun == "set" else f"{name}, as given"
    return f"{name}\n({', '.join(filter(None, [f'per {observation_noun(fit)}', scale]))})"


def require(fit: Any, *kinds: type) -> None:
    if not isinstance(fit, kinds):
        names = " or ".join(kind.__name__ for kind in kinds)
        raise ValueError(f"This plot is for a {names}, not for a {type(fit).__name__}.")


def require_columns(table: Any, *names: str) -> None:
    if not isinstance(table, pd.DataFrame) or not set(names) <= set(table):
        raise ValueError(f"This plot is for a test's table, with the columns {listing(names)}.")


def one_gene(fit: Fit, gene: Gene | None) -> np.ndarray:
    """A mask of the gene, or of the first if several have its name. A lone gene needs no name."""
    if np.ndim(np.asarray(gene)) or (gene is None and len(fit.genes) > 1):
        raise ValueError("Name one gene to draw. gene_grid and heatmap take several.")
    return np.arange(len(fit.genes)) == fit.find_genes(gene)[0]


def gene_labels(table: pd.DataFrame, whole: bool = False) -> list[str]:
    """Each row's symbol or, if it has none, its id."""
    ids = row_ids(table)
    pairs = zip(table.get("symbol", ids), ids, strict=True)
    longest = _LONGEST_NAME if whole else _LONGEST_LABEL
    return [text(gene if pd.isna(symbol) else symbol, longest) for symbol, gene in pairs]


def gene_title(fit: Fit, gene: Gene | None) -> str:
    row = fit.genes[one_gene(fit, gene)]
    label, own_id = gene_labels(row)[0], text(row.index[0])
    return label if label == own_id else f"{label} ({own_id})"


def comparison(label: Any) -> str:
    return text(str(label).replace("_vs_", " vs "))


def uncrowded(
    places: np.ndarray, names: list[str], gap: float, curves: np.ndarray | None = None
) -> list[int]:
    """The ticks whose names leave a `gap` after the one before. It and `places` are in letters.

    If the ticks are of several `curves`, one's start goes before another's end.
    """
    kept = [0] if names else []
    for tick in range(1, len(names)):
        last = kept[-1]
        if places[tick] - places[last] > (len(names[tick]) + len(names[last])) / 2 + gap:
            kept.append(tick)
        elif curves is not None and curves[tick] > curves[last]:
            kept[-1] = tick
    return kept


def time_axis(ax: Axes, fit: Fit, name: str, sampled: np.ndarray | None = None) -> None:
    """Plots are drawn on the fit's numbers. Dates are only the ticks' labels.

    If most of a few `sampled` times would crowd into the start, the axis is logarithmic.
    """
    clock, times = fit.clock, np.unique([] if sampled is None else sampled)
    ax.set_xlabel(text(name if clock.origin else clock.label(name)))
    is_few = 4 <= len(times) <= _MOST_SAMPLED_TIMES and times[0] >= 0 and not clock.origin
    if is_few and np.median(times) < _CROWDED_SHARE * times[-1]:
        ax.set_xscale("asinh", linear_width=times[times > 0][0])
        ax.autoscale(axis="x")
        places, names = ax.xaxis.get_transform().transform(times), [f"{t:,.4g}" for t in times]
        kept = uncrowded(places / np.ptp(places) * _DIGITS_ACROSS, names, gap=1)
        ax.set_xticks(times, [name if tick in kept else "" for tick, name in enumerate(names)])
        ax.set_xticks([], minor=True)
        ax.set_xlabel(f"{ax.get_xlabel()}, log scale")
    if clock.origin:
        first, last = clock.shown(ax.get_xlim())
        locator = AutoDateLocator(tz=first.tz, minticks=3, maxticks=7)
        ticks = [
            tick
            for tick in locator.tick_values(first, last)
            if date2num(first) <= tick <= date2num(last)
        ]
        labels = ConciseDateFormatter(locator, tz=first.tz, show_offset=True)
        origin = date2num(clock.shown([0])[0])
        ax.set_xticks(np.subtract(ticks, origin), labels.format_ticks(ticks))
        ax.set_xlabel(text(f"{name} ({offset})" if (offset := labels.get_offset()) else name))


def thinned(count: int, most: int = MOST_POINTS) -> np.ndarray:
    """Some positions, the same on every call, in an order that favours no group."""
    return np.random.default_rng(0).choice(count, min(count, most), replace=False)


def dots(count: int) -> dict[str, Any]:
    size = float(np.clip(300 / np.sqrt(count), 3, 16))
    return {"s": size, "alpha": 0.2 + size / 40, "linewidths": 0, "rasterized": True}


def row_ids(table: pd.DataFrame) -> Any:
    """The gene or set that each row is of."""
    return table.get("gene", table.get("set", table.index))
