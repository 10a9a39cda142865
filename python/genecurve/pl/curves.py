"""One gene's curves, their slopes and their differences, for any fit of curves."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ..aliases import Band, Column, Data, Gene, Genes, Levels
from ..fits.comparing import Respect
from ..fits.curve_fit import Align, CurveFit
from ..report.picture import TRUNK
from . import canvas, style
from .curve_plot import CurvePlot
from .values_axis import Scale

_LONGEST_COMPARISON = 60
_MOST_PANELS, _MOST_OVERLAID = 100, 20


def curves(
    fit: CurveFit,
    gene: Genes,
    *,
    color: Column | None = None,
    donors: bool | Column = False,
    scale: Scale = "auto",
    lineages: Levels | None = None,
    conditions: Levels | None = None,
    points: bool = True,
    band: Band | None = "pointwise",
    data: Data | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A gene's cells or samples, curves and 95% bands, as counts at the typical depth.

    Parameters
    ----------
    gene
        Several are overlaid, each in its own colour. Their cells are then not drawn.
    color
        A column of `obs` by which to colour the cells or samples.
    donors
        Add a thin line for each of the fit's donors or subjects, or for each level of this column.
        It joins a subject's samples, and smooths a donor's cells without the model.
    scale
        "log" turns linear near zero, at a value that keeps a sparse gene's curve readable. On a
        "linear" axis, cells far above the curves become ticks on its upper edge. "auto" is "log"
        for cells and for overlaid genes.
    lineages, conditions
        Only these curves. A fork's branches are its lineages.
    band
        As in `predict`, or None to draw none.
    data
        The counts, without which a loaded fit has no points.

    Returns
    -------
    The axes. Its lines are `count` in `fit.predict`, between `count_lower` and `count_upper`.

    Examples
    --------
    >>> gc.pl.curves(fit, "gene_1", color="cell_type", donors=True)
    >>> gc.pl.curves(fit, ["gene_1", "gene_2"], lineages="1")
    """
    view = canvas.curve_view(fit, data)
    genes = [gene] if gene is None or np.isscalar(gene) else list(fit.find_genes(gene))
    if not 1 <= len(genes) <= _MOST_OVERLAID:
        raise ValueError(f"curves overlays 1 to {_MOST_OVERLAID} genes. Try gene_grid or heatmap.")
    masks = [style.one_gene(fit, own) for own in genes]  # type: ignore[arg-type]
    picture = canvas.picture_of(view, lineages, conditions, band or "pointwise")
    plot = CurvePlot.of(view, picture, color, donors, scale, points, band is not None)
    if len(masks) > 1 and (plot.colouring or plot.donors):
        raise ValueError("color= and donors= are for one gene. gene_grid draws several with them.")
    ax = style.own_axes(ax, plot.size(len(masks)))
    if len(masks) > 1:
        plot.overlay(ax, masks)
        return ax
    plot.draw(ax, masks[0])
    if plot.colouring:
        plot.add_keys(ax)
    elif len(picture.tracks) > 1:
        style.legend(ax)
    return ax


def gene_grid(
    fit: CurveFit,
    genes: Sequence[Gene],
    *,
    color: Column | None = None,
    donors: bool | Column = False,
    scale: Scale = "auto",
    lineages: Levels | None = None,
    conditions: Levels | None = None,
    points: bool = True,
    band: Band | None = "pointwise",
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
    picture = canvas.picture_of(view, lineages, conditions, band or "pointwise")
    plot = CurvePlot.of(view, picture, color, donors, scale, points, band is not None)
    masks = [style.one_gene(fit, gene) for gene in genes]
    drawn = style.panels(axes, len(genes))
    for ax, mask in zip(drawn, masks, strict=True):
        plot.draw(ax, mask)
    if axes is None and plot.colouring:
        style.widen(drawn[0], plot.key_width)
        last: Any = drawn[0].get_gridspec()
        plot.add_keys(drawn[last.ncols - 1])
    elif axes is None and len(picture.tracks) > 1:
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
    tracks = canvas.picture_of(view, lineages, conditions).tracks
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
        canvas.band(ax, times, *slopes, canvas.line(track))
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
            "color": style.colour(position),
            "label": style.text(view.comparison(str(name), table), _LONGEST_COMPARISON),
        }
        effects = rows[fit.effect_name], rows["lower"], rows["upper"]
        canvas.band(ax, rows[fit.time_name], *effects, line, len(comparisons) > 2)
    ax.set_ylabel(fit.effect_name.replace("_", " "))
    canvas.title(ax, fit, mask)
    if align != "relative":
        canvas.time_axis(ax, view)
    else:
        ax.set_xlabel("fraction of the curve's span")
    style.legend(ax)
    return ax
