"""One gene's curves, their slopes and their differences, for any fit of curves."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ..aliases import Band, Data, Gene, Levels
from ..fits.comparing import Respect
from ..fits.curve_fit import Align, CurveFit
from ..report.curves import CurveView
from ..report.picture import BAND_ROOM, TRUNK, Picture
from . import canvas, style

_POINTS = 100
_MOST_PANELS = 100


def curves(
    fit: CurveFit,
    gene: Gene,
    *,
    lineages: Levels | None = None,
    conditions: Levels | None = None,
    points: bool = True,
    band: Band = "pointwise",
    data: Data | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A gene's cells or samples, curves and 95% bands, as counts at the typical depth.

    Parameters
    ----------
    lineages, conditions
        Only these curves. A fork's branches are its lineages.
    data
        The counts, without which a loaded fit has no points.

    Returns
    -------
    The axes. Its lines are `count` in `fit.predict`, between `count_lower` and `count_upper`.

    Examples
    --------
    >>> gc.pl.curves(fit, "gene_1", band="simultaneous")
    """
    view = canvas.curve_view(fit, data)
    mask, picture = (
        style.one_gene(fit, gene),
        view.curve_picture(_POINTS, lineages, conditions, band),
    )
    ax = style.own_axes(ax)
    _draw(ax, view, picture, mask, points)
    if len(picture.tracks) > 1:
        style.legend(ax)
    return ax


def gene_grid(
    fit: CurveFit,
    genes: Sequence[Gene],
    *,
    lineages: Levels | None = None,
    conditions: Levels | None = None,
    data: Data | None = None,
    axes: Sequence[Axes] | None = None,
) -> list[Axes]:
    """`curves` for each of a few genes, with one legend.

    Returns
    -------
    The axes of each gene. One that was not fitted has its status in the title, and no curve.

    Examples
    --------
    >>> gc.pl.gene_grid(fit, fit.table()["gene"].unique()[:6])
    """
    if not 1 <= len(genes) <= _MOST_PANELS:
        raise ValueError(
            f"gene_grid draws 1 to {_MOST_PANELS} genes, not {len(genes)}. Try heatmap."
        )
    view = canvas.curve_view(fit, data)
    picture, drawn = (
        view.curve_picture(_POINTS, lineages, conditions),
        style.panels(axes, len(genes)),
    )
    for ax, gene in zip(drawn, genes, strict=True):
        _draw(ax, view, picture, style.one_gene(fit, gene), points=True)
    if axes is None and len(picture.tracks) > 1:
        style.figure_legend(drawn[0])
    return drawn


def derivative(
    fit: CurveFit,
    gene: Gene,
    *,
    lineages: Levels | None = None,
    conditions: Levels | None = None,
    band: Band = "pointwise",
    ax: Axes | None = None,
) -> Axes:
    """How fast a gene changes along each curve, with 95% bands.

    Returns
    -------
    The axes, with the lines of `fit.derivative`. The gene rises where a band is above zero.

    Examples
    --------
    >>> gc.pl.derivative(fit, "gene_1", band="simultaneous")
    """
    style.require(fit, CurveFit)
    view, mask = canvas.curve_view(fit), style.one_gene(fit, gene)
    tracks = view.curve_picture(_POINTS, lineages, conditions).tracks
    ax = style.own_axes(ax)
    ax.axhline(0, color="0.4", linewidth=0.8)
    for track in tracks:
        assert track.curve is not None
        # At a fork the slope is the one that follows, which is not the trunk's.
        times = track.times[:-1] if track.colour == TRUNK else track.times
        table = fit.derivative(
            times, mask, lineages=track.curve.lineage, conditions=track.curve.condition, band=band
        )
        if table["derivative"].isna().all() and fit.genes["status"][mask].iloc[0] == "ok":
            raise ValueError("There are too few times for a slope between them. Try pl.curves.")
        slopes = table["derivative"], table["lower"], table["upper"]
        canvas.band(ax, times, *slopes, canvas.line(view, track))
    change = "log2 fold change" if view.has_counts else "change"
    ax.set_ylabel(f"{change} per {fit.clock.unit.removesuffix('s') or 'unit of time'}")
    canvas.title(ax, fit, mask)
    canvas.time_axis(ax, view)
    if len(tracks) > 1:
        style.legend(ax)
    return ax


def difference(
    fit: CurveFit,
    gene: Gene,
    *,
    between: Respect | None = None,
    align: Align | None = None,
    lineages: Levels | None = None,
    conditions: Levels | None = None,
    band: Band = "pointwise",
    ax: Axes | None = None,
) -> Axes:
    """The differences between conditions or lineages that the tests see, with 95% bands.

    Returns
    -------
    The axes, with a line for each comparison of `fit.difference`, which explains the options.

    Examples
    --------
    >>> gc.pl.difference(fit, "gene_1")
    """
    style.require(fit, CurveFit)
    view, mask = canvas.curve_view(fit), style.one_gene(fit, gene)
    table = fit.difference(
        mask, between=between, align=align, lineages=lineages, conditions=conditions, band=band
    )
    comparisons = fit.clock.without_dates(table).groupby("comparison", sort=False)
    ax = style.own_axes(ax)
    ax.axhline(0, color="0.4", linewidth=0.8)
    for position, (name, rows) in enumerate(comparisons):
        line: dict[str, Any] = {
            "color": style.colour(position, len(comparisons)),
            "label": style.text(name).replace("_vs_", " vs "),
        }
        effects = rows[fit.effect_name], rows["lower"], rows["upper"]
        canvas.band(ax, rows[fit.time_name], *effects, line)
    ax.set_ylabel(fit.effect_name.replace("_", " "))
    canvas.title(ax, fit, mask)
    if align != "relative":
        canvas.time_axis(ax, view)
    else:
        ax.set_xlabel("fraction of the curve's span")
    style.legend(ax)
    return ax


def _draw(ax: Axes, view: CurveView, picture: Picture, mask: np.ndarray, points: bool) -> None:
    fit, highest = view.fit, 0.0
    if points and picture.dots and fit.has_data:
        values = fit.observed(mask, adjusted=True).to_numpy()[:, 0]
        highest = np.quantile(canvas.scatter(ax, view, picture, values), 0.999)
    bands = picture.bands(mask)[:, 0]
    for track, (mean, lower, upper) in zip(picture.tracks, picture.by_track(bands), strict=True):
        canvas.band(ax, track.times, mean, lower, upper, canvas.line(view, track))
    if view.has_counts:
        highest = np.fmax.reduce([highest, 0.01, *bands[0]])
        top = np.fmax.reduce([highest, *bands[2]])
        if view.noun == "cells":
            style.count_axis(ax, top)
        else:
            top = min(top, highest * (1 + BAND_ROOM))
            ax.set_ylim(-0.02 * top, 1.08 * top)
    ax.set_ylabel(style.value_name(fit))
    canvas.title(ax, fit, mask)
    canvas.time_axis(ax, view)
