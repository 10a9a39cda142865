"""The shapes of clusters of genes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from ..aliases import Levels
from ..fits.curve_fit import CurveFit
from . import canvas, style

_POINTS = 60


def clusters(
    fit: CurveFit,
    table: pd.DataFrame,
    *,
    lineages: Levels | None = None,
    conditions: Levels | None = None,
    axes: Sequence[Axes] | None = None,
) -> list[Axes]:
    """A panel per cluster of `fit.cluster()`: its mean curves over some of its members'.

    Returns
    -------
    The axes of each cluster.

    Examples
    --------
    >>> gc.pl.clusters(fit, fit.cluster(4))
    """
    style.require(fit, CurveFit)
    view, groups = canvas.curve_view(fit), table.groupby("cluster")
    curves = fit.select_curves(lineages, conditions)
    drawn = style.panels(axes, len(groups), sharey=True)
    for ax, (number, members) in zip(drawn, groups, strict=True):
        chosen = fit.find_genes(members.index)
        profiles = fit.profiles(
            curves, chosen[fit.genes["status"].to_numpy()[chosen] == "ok"], _POINTS
        )
        for curve, own in zip(curves, profiles.transpose(1, 0, 2), strict=True):
            times = np.linspace(curve.span[0], curve.span[1], _POINTS)
            line = canvas.line(view.track(curve, times))
            faint = [np.column_stack([times, row]) for row in own[style.thinned(len(own), 40)]]
            ax.add_collection(LineCollection(faint, color=line["color"], alpha=0.12, linewidth=0.7))
            ax.plot(times, own.mean(axis=0), linewidth=2.2, **line)
        ax.set(title=f"cluster {number}: {len(members)} {fit.row_noun}s", ylabel="z-score")
        canvas.time_axis(ax, view)
    if axes is None and len(curves) > 1:
        style.figure_legend(drawn[0])
    return drawn
