"""The axis of a gene's values: its scale, its limits and its unit."""

from typing import Any, Literal, get_args

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.ticker import LogLocator, MaxNLocator

from ..messages import check_choice
from ..report.picture import BAND_ROOM
from . import style

Scale = Literal["auto", "log", "linear"]
_MOST_SAMPLES = 120  # More are likely to be cells, whose counts span orders of magnitude.
# On a linear axis, cells may reach this many times the highest curve before they are cut off.
_CELL_ROOM = 4


def check_scale(scale: Scale, fit: Any) -> None:
    check_choice("scale", scale, get_args(Scale))
    if scale == "log" and not style.has_counts(fit):
        raise ValueError("scale='log' is for counts. These values are drawn as they were given.")


def values_axis(
    ax: Axes,
    fit: Any,
    scale: Scale,
    dots: np.ndarray,
    means: np.ndarray,
    uppers: np.ndarray,
    weakest: float = np.inf,
) -> None:
    """`dots` are the drawn observations, `means` the lines, and `uppers` the tops of the bands.

    Of several genes, `weakest` is the lowest peak.
    """
    if not style.has_counts(fit):
        ax.set_ylabel(style.value_name(fit))
        return
    dots, peak = dots[np.isfinite(dots)], np.fmax.reduce([1e-3, *means])
    are_many = len(dots) > _MOST_SAMPLES
    highest = max(peak, np.quantile(dots, 0.999 if are_many else 1) if len(dots) else 0)
    top = np.fmax.reduce([highest, *uppers])
    if scale == "log" or (scale == "auto" and (are_many or style.observation_noun(fit) == "cell")):
        lowest = np.fmin.reduce([peak, *dots, *means])
        _log_axis(ax, lowest, max(np.fmin(peak, weakest), 1e-3), min(top, 3 * highest))
        ax.set_ylabel(style.value_name(fit, "log scale"))
        return
    top = min(top, highest * (1 + BAND_ROOM), _CELL_ROOM * peak if are_many else np.inf)
    ax.set_ylim(-0.02 * top, 1.08 * top)
    ax.set_ylabel(style.value_name(fit))
    if are_many:
        _mark_cut_off(ax, 1.08 * top)


def _log_axis(ax: Axes, lowest: float, peak: float, top: float) -> None:
    """Linear only near zero, and for a sparse gene so near that its curve still fills the plot."""
    linear = min(1.0, 10.0 ** np.floor(np.log10(peak / 3)))
    ax.set_yscale("asinh", linear_width=linear)
    start, end = np.arcsinh(np.array([lowest if lowest > 3 * linear else 0, top]) / linear)
    room = max(end - start, 0.2)
    ax.set_ylim(*linear * np.sinh([start - (0.1 if start else 0.03) * room, end + 0.08 * room]))
    low, high = max(ax.get_ylim()[0], linear), ax.get_ylim()[1]
    ax.minorticks_off()
    if high < 10 * low and start:
        ax.yaxis.set_major_locator(MaxNLocator(5))
    else:
        ticks = LogLocator(subs=(1, 3) if high < 1000 * low else (1,), numticks=20)
        kept = [tick for tick in ticks.tick_values(low, high) if 0.999 * low <= tick <= high]
        ax.set_yticks(kept if start else [0, *kept])
    ax.yaxis.set_major_formatter("{x:,.10g}")


def _mark_cut_off(ax: Axes, top: float) -> None:
    """A tick on the upper edge for each dot above it."""
    for dots in [own for own in ax.collections if isinstance(own, PathCollection)]:
        times, values = np.asarray(dots.get_offsets()).T
        colours = np.broadcast_to(dots.get_facecolor(), (len(times), 4))
        if (above := values > top).any():
            edge = np.full(above.sum(), top)
            ax.scatter(times[above], edge, 14, colours[above], marker="|", clip_on=False, lw=0.6)
