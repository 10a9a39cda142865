"""What the plots share."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import XAxis, YAxis
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from ..aliases import Gene
from ..families import FAMILIES
from ..fits.fit import Fit
from ..messages import listing
from ..report import picture

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
# More points than this only hide each other.
MOST_POINTS = 8000
_LONGEST_LABEL = 40


def text(label: Any) -> str:
    """A user's label, safe from being read as mathematics or hidden from a legend."""
    label = " ".join(str(label).split())
    if len(label) > _LONGEST_LABEL:
        label = f"{label[: _LONGEST_LABEL // 2]}…{label[1 - _LONGEST_LABEL // 2 :]}"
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
        width, height = 3.7 * columns, 2.9 * rows
        figure = plt.figure(figsize=(width, height))
        figure.subplots_adjust(
            0.9 / width, 0.55 / height, 1 - 0.1 / width, 1 - 0.35 / height, 0.37, 0.45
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


def colour(position: int, count: int) -> Any:
    return _COLOURS[position] if count <= len(_COLOURS) else plt.get_cmap("tab20")(position % 20)


def log_axis(axis: XAxis | YAxis) -> None:
    """Plain numbers and no minor ticks: the usual powers of ten would double the time to draw."""
    axis.axes.set(**{f"{axis.axis_name}scale": "log"})
    low, high = axis.get_view_interval()
    steps = (1,) if high > 300 * low else (1, 2, 5)
    axis.set_major_locator(LogLocator(subs=steps) if high > 10 * low else MaxNLocator(5))
    axis.set_major_formatter("{x:,.10g}")
    axis.set_minor_locator(NullLocator())


def count_axis(ax: Axes, highest: float) -> None:
    """Linear near zero and logarithmic above, like log1p, but labelled in counts."""
    ax.set_yscale("function", functions=(np.arcsinh, np.sinh))
    top = np.arcsinh(highest)
    ax.set_ylim(np.sinh(-0.03 * top), np.sinh(1.08 * top))
    if highest < 8:
        ax.yaxis.set_major_locator(MaxNLocator(5))
        return
    ticks = LogLocator(subs=(1, 3) if highest < 2000 else (1,)).tick_values(1, highest)
    ax.set_yticks([0, *(tick for tick in ticks if 1 <= tick <= ax.get_ylim()[1])])
    ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.0f}"))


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
    width, margins = figure.get_figwidth(), figure.subplotpars
    figure.set_figwidth(wider := width + drawn.get_window_extent().width / figure.dpi + 0.1)
    figure.subplots_adjust(left=margins.left * width / wider, right=margins.right * width / wider)


def has_counts(fit: Fit) -> bool:
    return FAMILIES[fit.family].has_counts


def value_name(fit: Fit) -> str:
    return picture.value_name(has_counts(fit), fit.row_noun)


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


def gene_labels(table: pd.DataFrame) -> list[str]:
    """Each row's symbol or, if it has none, its id."""
    ids = row_ids(table)
    pairs = zip(table.get("symbol", ids), ids, strict=True)
    return [text(gene if pd.isna(symbol) else symbol) for symbol, gene in pairs]


def gene_title(fit: Fit, gene: Gene | None) -> str:
    row = fit.genes[one_gene(fit, gene)]
    label, own_id = gene_labels(row)[0], text(row.index[0])
    return label if label == own_id else f"{label} ({own_id})"


def time_axis(ax: Axes, fit: Fit, name: str) -> None:
    """Plots are drawn on the fit's numbers. Dates are only the ticks' labels."""
    clock = fit.clock
    ax.set_xlabel(text(name if clock.origin else clock.label(name)))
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
