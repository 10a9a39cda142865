"""Plots of additive models, which have few samples."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.special import ndtri

from ..aliases import Gene, Genes
from ..families import FAMILIES
from ..models.additive.fit import GamFit
from ..models.timecourse.compare_models import ModelComparison
from . import canvas, style

_POINTS = 100
_MODEL_LINES = {"lm": ":", "glm": "--", "gam": "-"}


def check(fit: GamFit, gene: Gene, *, axes: Sequence[Axes] | None = None) -> list[Axes]:
    """The four residual plots: quantiles, against the predictor, a histogram, and the fit.

    Returns
    -------
    The four axes.

    Examples
    --------
    >>> gc.pl.check(fit, "gene_1")
    """
    style.require(fit, GamFit)
    mask, drawn = style.one_gene(fit, gene), style.panels(axes, 4, columns=2)
    tables = fit.residuals(mask, "deviance"), fit.fitted(mask), fit.observed(mask)
    residuals, fitted, observed = (table.to_numpy()[:, 0] for table in tables)
    if np.isnan(fitted).any():
        raise ValueError(f"Gene {gene!r} has no fit: {fit.genes['status'].to_numpy()[mask][0]}.")
    dots: dict[str, Any] = {"color": style.colour(0), "s": 16, "linewidths": 0}
    guide: dict[str, Any] = {"color": "0.5", "linewidth": 0.8}
    drawn[0].scatter(
        ndtri((np.arange(len(fitted)) + 0.5) / len(fitted)), np.sort(residuals), **dots
    )
    drawn[0].axline((0, 0), slope=1, **guide)
    drawn[0].set(
        xlabel="normal quantile", ylabel="deviance residual", title=style.gene_title(fit, gene)
    )
    drawn[1].scatter(FAMILIES[fit.family].link(fitted), residuals, **dots)
    drawn[1].axhline(0, **guide)
    drawn[1].set(xlabel="linear predictor", ylabel="deviance residual")
    drawn[2].hist(residuals, bins="sqrt", color=dots["color"], edgecolor="white")
    drawn[2].set(xlabel="deviance residual", ylabel="samples")
    drawn[3].scatter(fitted, observed, **dots)
    drawn[3].axline((fitted.mean(), fitted.mean()), slope=1, **guide)
    drawn[3].set(xlabel="fitted", ylabel="observed")
    return drawn


def acf(
    fit: GamFit, genes: Genes | None = None, *, max_lag: int = 10, ax: Axes | None = None
) -> Axes:
    """The residuals' autocorrelation before and after whitening, averaged over the genes.

    Returns
    -------
    The axes. Whitened bars near zero mean that the serial correlation is accounted for.

    Examples
    --------
    >>> gc.pl.acf(fit, max_lag=5)
    """
    style.require(fit, GamFit)
    means, ax = (
        fit.acf(genes, max_lag=max_lag).groupby("lag")[["raw", "whitened"]].mean(),
        style.own_axes(ax),
    )
    for position, name in enumerate(means):
        ax.bar(
            means.index + 0.4 * position - 0.2,
            means[name],
            0.4,
            color=style.colour(position),
            label=name,
        )
    ax.axhline(0, color="0.3", linewidth=0.8)
    ax.set(xticks=means.index, xlabel="lag, in samples", ylabel="autocorrelation")
    style.legend(ax)
    return ax


def model_comparison(comparison: ModelComparison, gene: Gene, *, ax: Axes | None = None) -> Axes:
    """A gene's samples with the line, the log-linear curve and the smooth.

    Returns
    -------
    The axes. The legend has each model's R².

    Examples
    --------
    >>> gc.pl.model_comparison(gc.compare_models(samples, "time"), "gene_1")
    """
    style.require(comparison, ModelComparison)
    gam, ax = comparison.fits["gam"], style.own_axes(ax)
    mask = style.one_gene(gam, gene)
    values, row = gam.observed(mask, adjusted=True).to_numpy()[:, 0], comparison.genes[mask].iloc[0]
    view = canvas.curve_view(gam)
    picture = view.curve_picture(_POINTS)
    canvas.scatter(ax, picture, values)
    if len(picture.tracks) > 1:
        for track in picture.tracks:
            ax.plot([], [], **canvas.line(track), marker="o", linewidth=0, markersize=4)
    for name, fit in comparison.fits.items():
        picture = canvas.curve_view(fit).curve_picture(_POINTS)
        means = picture.by_track(picture.bands(mask)[0, 0])
        for track, mean in zip(picture.tracks, means, strict=True):
            ax.plot(track.times, mean, _MODEL_LINES[name], color=canvas.line(track)["color"])
        ax.plot(
            [],
            [],
            _MODEL_LINES[name],
            color="0.2",
            label=f"{name.upper()}, R² {row[f'r2_{name}']:.2f}",
        )
    title = f"{style.gene_title(gam, gene)}: non-linearity p = {row['pvalue']:.2g}"
    ax.set(title=title, ylabel=style.value_name(gam))
    style.time_axis(ax, gam, gam.time)
    style.legend(ax)
    return ax
