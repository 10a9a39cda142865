"""Does the model fit?"""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..aliases import Data, Gene, Levels
from ..fits.curve_fit import CurveFit
from ..report.picture import TRUNK
from . import canvas, style

_OBSERVATIONS_PER_BIN, _MOST_BINS = 30, 15


def residuals(
    fit: CurveFit,
    gene: Gene,
    *,
    lineages: Levels | None = None,
    conditions: Levels | None = None,
    data: Data | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Pearson residuals along time. Each curve's binned means, with 2 SE, should stay near 0.

    Returns
    -------
    The axes. Where times are few, each is a bin.

    Examples
    --------
    >>> gc.pl.residuals(fit, "gene_1")
    """
    style.require(fit, CurveFit)
    view, mask = canvas.curve_view(fit), style.one_gene(fit, gene)
    picture = canvas.picture_of(view, lineages, conditions, n_points=2)
    values = fit.residuals(mask, data=data).to_numpy()[:, 0]
    ax = style.own_axes(ax)
    canvas.scatter(ax, picture, values)
    ax.axhline(0, color="0.3", linewidth=0.8)
    for track in picture.tracks:
        if (curve := track.curve) and track.colour != TRUNK:
            own = curve.times >= track.times[0]  # A branch starts at its fork.
            means = _binned(curve.times[own], values[curve.cells[own]], curve.weights[own])
            ax.errorbar(*means, **canvas.line(track))
    if view.noun == "cells" and np.isfinite(values).any():
        # Among many cells, a few residuals are far larger than the rest.
        ax.set_ylim(*np.nanquantile(values, [0.001, 0.995]) + np.array([-0.3, 0.3]))
    ax.set_ylabel("Pearson residual")
    canvas.title(ax, fit, mask)
    canvas.time_axis(ax, view)
    if len(picture.tracks) > 1:
        style.legend(ax)
    return ax


def branch_residuals(
    fit: CurveFit, gene: Gene, *, data: Data | None = None, ax: Axes | None = None
) -> Axes:
    """Another name for `residuals`.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> gc.pl.branch_residuals(fit, "gene_1")
    """
    return residuals(fit, gene, data=data, ax=ax)


def _binned(times: np.ndarray, residuals: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each bin's time, mean and 2 SE, for residuals of unit variance."""
    distinct = np.unique(times)
    if len(distinct) <= _MOST_BINS:
        bins = [np.flatnonzero(times == time) for time in distinct]
    else:
        n_bins = np.clip(len(times) // _OBSERVATIONS_PER_BIN, 1, _MOST_BINS)
        bins = np.array_split(np.argsort(times), n_bins)
    points = []
    for own in bins:
        shares = weights[own] / weights[own].sum()
        points.append((shares @ times[own], shares @ residuals[own], 2 * np.sqrt(shares @ shares)))
    return np.transpose(points)


def aic(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """The result of `evaluate_k`: how far genes' AIC is above their best, at each k.

    Returns
    -------
    The axes. Choose the k at which the lines level off.

    Examples
    --------
    >>> gc.pl.aic(gc.evaluate_k(cells))
    """
    if not isinstance(table, pd.DataFrame) or table.columns.dtype.kind not in "iu":
        raise ValueError("This plot is for the table of evaluate_k, with a column for each k.")
    excess = table.dropna().sub(table.dropna().min(axis=1), axis=0)
    if excess.empty:
        raise ValueError("No gene in the table has an AIC at every k.")
    ax = style.own_axes(ax)
    ax.fill_between(
        excess.columns,
        *excess.quantile([0.1, 0.9]).to_numpy(),
        alpha=0.2,
        linewidth=0,
        label="10% to 90% of genes",
    )
    ax.plot(excess.mean(), "o-", label="mean")
    ax.plot(excess.median(), "s--", label="median")
    ax.set(xticks=excess.columns, xlabel="k", ylabel="AIC above the gene's best")
    style.legend(ax)
    return ax


def pvalues(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """A test's p-values, which should be flat but for a spike near 0.

    Returns
    -------
    The axes, with a histogram of 20 bins.

    Examples
    --------
    >>> gc.pl.pvalues(fit.test_association())
    """
    style.require_columns(table, "pvalue")
    ax = style.own_axes(ax)
    ax.hist(
        table["pvalue"].dropna(), bins=20, range=(0, 1), color=style.colour(0), edgecolor="white"
    )
    ax.set(xlabel="p-value", ylabel="genes")
    return ax
