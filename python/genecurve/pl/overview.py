"""Many genes at once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from ..aliases import Genes, Levels
from ..fits.curve_fit import CurveFit
from ..fits.outputs import Outputs
from ..report import view_of
from ..report.picture import Picture
from ..report.view import View
from . import canvas, style

_POINTS = 60
_MOST_LABELS = 60
_DRAWN = ("ok", "no break", "smooth")


def heatmap(
    fit: Outputs,
    genes: Genes | None = None,
    *,
    n_genes: int = 50,
    lineages: Levels | None = None,
    conditions: Levels | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Standardised curves side by side, with genes in the order of their peaks.

    By default, the `n_genes` genes that lead the model's first test, as in its report.

    Returns
    -------
    The axes, with a row for each of the genes that has a curve.

    Examples
    --------
    >>> gc.pl.heatmap(fit, n_genes=30)
    """
    if not (view := view_of(fit)).has_curves:
        raise ValueError(
            f"This plot is for curves, steps or bends, not for a {type(fit).__name__}."
        )
    chosen = _drawn_genes(view, genes, n_genes)
    view.n_drawn = len(chosen)
    if lineages is None and conditions is None:
        picture = view.picture(None)
    else:
        picture = canvas.curve_view(fit).curve_picture(_POINTS, lineages, conditions)
    if not (curves := picture.tracks):
        raise ValueError(picture.caption)
    profiles = _profiles(picture, chosen, view.has_counts, view.is_cyclic)
    rows = profiles.reshape(len(chosen), -1)
    # Genes that peak at the same end are ordered by where their high stretch lies.
    centre = (
        np.maximum(profiles, 0).sum(axis=1)
        @ np.arange(_POINTS)
        / (np.maximum(rows, 0).sum(axis=1) + 1e-12)
    )
    order = np.lexsort((centre, rows.argmax(axis=1)))
    if view.is_cyclic:
        wave = profiles.sum(axis=1)[:, :-1] @ np.exp(2j * np.pi * np.linspace(0, 1, _POINTS)[:-1])
        order = np.argsort(np.angle(wave) % (2 * np.pi))

    ax = style.own_axes(
        ax, (3 + 1.4 * min(len(curves), 8), 2 + 0.12 * min(len(chosen), _MOST_LABELS))
    )
    extent = (0, len(curves), len(chosen) - 0.5, -0.5)
    image = ax.imshow(
        rows[order],
        aspect="auto",
        cmap="RdBu_r",
        vmin=-2.5,
        vmax=2.5,
        extent=extent,
        interpolation="nearest",
    )
    for edge in range(1, len(curves)):
        ax.axvline(edge, color="white", linewidth=3)
    names = [style.text(curve.name) for curve in curves]
    slanted: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    crowded = len(curves) > 6 or (len(curves) > 1 and max(map(len, names)) > 16)
    ax.set_xticks(np.arange(len(curves)) + 0.5, names, **(slanted if crowded else {}))
    if len(chosen) <= _MOST_LABELS:
        ax.set_yticks(
            range(len(chosen)), style.gene_labels(fit.genes.iloc[chosen[order]]), fontsize=7
        )
    else:
        ax.set(yticks=[], ylabel=f"{len(chosen)} {fit.row_noun}s")
    ax.set_xlabel(f"{style.text(picture.axis)}, from each curve's start to its end")
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    ax.figure.colorbar(image, ax=ax, shrink=0.5, label="z-score")
    return ax


def _drawn_genes(view: View, genes: Genes | None, n_genes: int) -> np.ndarray:
    """The positions of those that have a curve, in order."""
    has_curve = view.genes["status"].isin(_DRAWN).to_numpy()
    if genes is not None:
        chosen = np.intersect1d(view.fit.find_genes(genes), np.flatnonzero(has_curve))
    else:
        leading, _ = view.run_tests(dict(list(view.tests().items())[:1]))
        ranks = [view.findings(table).rank for table in leading.values()]
        order = np.argsort(ranks[0], kind="stable") if ranks else np.arange(len(has_curve))
        chosen = np.sort(order[has_curve[order]][:n_genes])
    if not len(chosen):
        raise ValueError("None of these genes has a curve; see fit.genes['status'].")
    return chosen


def _profiles(picture: Picture, genes: np.ndarray, counts: bool, is_cyclic: bool) -> np.ndarray:
    """Genes by tracks by evenly spaced times, standardised together. Cycles lose their levels."""
    means = picture.bands(np.isin(np.arange(len(picture.fit.genes)), genes))[0]
    even = []
    for track, part in zip(picture.tracks, picture.by_track(means), strict=True):
        places = np.linspace(track.times[0], track.times[-1], _POINTS)
        even.append([np.interp(places, track.times, own) for own in part])
    values = np.stack(even, axis=1)
    if counts:
        # How far below 2% of its peak a gene falls is noise.
        values = np.log(values + 0.02 * np.nanmax(values, axis=(1, 2), keepdims=True))
    values -= np.nanmean(values, axis=2 if is_cyclic else (1, 2), keepdims=True)
    return np.nan_to_num(values / (np.nanstd(values, axis=(1, 2), keepdims=True) + 1e-12))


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
            line = canvas.line(view, view.track(curve, times))
            faint = [np.column_stack([times, row]) for row in own[style.thinned(len(own), 40)]]
            ax.add_collection(LineCollection(faint, color=line["color"], alpha=0.12, linewidth=0.7))
            ax.plot(times, own.mean(axis=0), linewidth=2.2, **line)
        ax.set(title=f"cluster {number}: {len(members)} {fit.row_noun}s", ylabel="z-score")
        canvas.time_axis(ax, view)
    if axes is None and len(curves) > 1:
        style.figure_legend(drawn[0])
    return drawn
