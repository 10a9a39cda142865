"""The parts of a plot of any fit's curves."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb

from ..aliases import Band, Data, Levels
from ..report import view_of
from ..report.curves import CurveView
from ..report.picture import TRUNK, Picture, Track
from . import style
from .columns import Colouring

_TRUNK_GREY = "0.3"


def curve_view(fit: Any, data: Data | None = None) -> CurveView:
    view = view_of(fit if data is None else fit.with_data(data))
    if not isinstance(view, CurveView):
        raise ValueError(f"This plot is for a fit of curves, not for a {type(fit).__name__}.")
    return view


def picture_of(
    view: CurveView,
    lineages: Levels | None,
    conditions: Levels | None,
    band: Band = "pointwise",
    n_points: int = 100,
) -> Picture:
    """Where one lineage is chosen, colour is free to tell its conditions apart."""
    whole = view.curve_picture(n_points, lineages, conditions, band)
    if len(whole.tracks) == 1 or len({track.colour for track in whole.tracks}) > 1:
        return whole
    return replace(whole, tracks=[replace(own, colour=own.dash, dash=0) for own in whole.tracks])


def line(track: Track) -> dict[str, Any]:
    """A track's colour, dashes and label."""
    colour = _TRUNK_GREY if track.colour == TRUNK else style.colour(track.colour)
    dashes = style.DASHES[track.dash % len(style.DASHES)]
    return {"color": colour, "linestyle": dashes, "label": style.text(track.name)}


def band(
    ax: Axes,
    times: Any,
    middle: Any,
    lower: Any,
    upper: Any,
    line: dict[str, Any],
    is_faint: bool = False,
) -> None:
    ax.fill_between(
        times, lower, upper, color=line["color"], alpha=0.14 if is_faint else 0.25, linewidth=0
    )
    ax.plot(times, middle, linewidth=2, **line)


def scatter(
    ax: Axes,
    picture: Picture,
    values: np.ndarray,
    colours: Colouring | str | None = None,
    is_faint: bool = False,
) -> np.ndarray:
    """Some observations, by default each in the colour of its track. Returns their values."""
    assert picture.dots is not None
    placed = np.flatnonzero(picture.dots.track >= 0)
    shown = placed[style.thinned(len(placed))]
    # A sparse gene's few counts need larger dots. Its zeros merge into a line anyway.
    dots = style.dots(max(int(np.count_nonzero(values[shown])), min(len(shown), 300)))
    if isinstance(colours, Colouring):
        dots |= {"c": colours.colours(colours.values[shown]), "alpha": min(dots["alpha"] + 0.3, 1)}
    else:
        palette = np.array([to_rgb(colours or line(track)["color"]) for track in picture.tracks])
        dots["c"] = palette[picture.dots.track[shown]]
    if is_faint:
        dots["alpha"] /= 2
    ax.scatter(picture.dots.time[shown], values[shown], **dots)
    return values[shown]


def time_axis(ax: Axes, view: CurveView) -> None:
    """With the times that the model marks, such as its forks."""
    # A gene with no curve has the same axis as the rest.
    ends = [(time, 0) for curve in view.curve_fit.select_curves() for time in curve.span]
    if not np.isfinite(ax.dataLim.intervalx).all():
        ax.update_datalim(ends, updatey=False)
        ax.autoscale_view(scaley=False)
    for time in view.rules():
        ax.axvline(time, color="0.5", linestyle=":", linewidth=1)
    if stretch := view.shaded():
        ax.axvspan(*stretch, color="0.5", alpha=0.15, linewidth=0)
    curves = view.curve_fit.select_curves()
    sampled = np.hstack([curve.times for curve in curves]) if view.noun == "samples" else None
    style.time_axis(ax, view.curve_fit, view.time_name, None if view.is_cyclic else sampled)
    if view.is_cyclic and not view.curve_fit.clock.origin:
        ticks = np.linspace(curves[0].span[0], curves[0].span[1], 7)
        ax.set_xticks(ticks, [f"{tick:.3g}" for tick in ticks])


def title(ax: Axes, fit: Any, mask: np.ndarray) -> None:
    """The gene, and why it has no curve if it has none."""
    gene = int(mask.argmax())
    name, status = style.gene_title(fit, gene), fit.genes["status"].iloc[gene]
    # Left to itself, a title measures all the ticks to find its place.
    ax.set_title(name if status == "ok" else f"{name} ({status})", y=1)
