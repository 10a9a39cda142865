"""Plots of where each condition's cells lie."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..aliases import Band, Levels
from ..models.progression.fit import Progression
from ..report.wording import lineage_name
from . import canvas, style


def progression(
    moved: Progression,
    lineages: Levels | None = None,
    *,
    band: Band = "pointwise",
    axes: Sequence[Axes] | None = None,
) -> list[Axes]:
    """Two panels per lineage: each condition's density of cells, and their difference.

    Examples
    --------
    >>> gc.pl.progression(moved)
    """
    style.require(moved, Progression)
    densities, differences = (
        moved.density(lineages, band=band),
        moved.difference(lineages, band=band),
    )
    names = densities["lineage"].unique()
    panels = style.panels(axes, 2 * len(names), columns=2 * int(np.ceil(np.sqrt(len(names) / 2))))
    for name, left, right in zip(names, panels[::2], panels[1::2], strict=True):
        _curves(left, densities[densities["lineage"] == name], "condition", "density", 0)
        own = differences[differences["lineage"] == name]
        _curves(right, own, "comparison", "difference", len(moved.conditions))
        right.axhline(0, color="0.5", linewidth=1)
        for ax, label in ((left, "density of cells"), (right, "difference in density")):
            ax.set(
                title=style.text(lineage_name(name)),
                xlabel=style.text(moved.time_name),
                ylabel=label,
            )
    for ax in panels[:2]:
        ax.legend(frameon=False, fontsize="small")
    return panels


def fates(moved: Progression, *, ax: Axes | None = None) -> Axes:
    """The share of each sample's cells that take each fate, with each condition's mean.

    Examples
    --------
    >>> gc.pl.fates(moved)
    """
    style.require(moved, Progression)
    means, samples, n_conditions = moved.test_fates(), moved.samples, len(moved.conditions)
    ax, width = style.own_axes(ax), 0.8 / n_conditions
    for position, condition in enumerate(moved.conditions):
        places = np.arange(len(means)) + (position - (n_conditions - 1) / 2) * width
        colour, label = style.colour(position), style.text(condition)
        ax.bar(places, means[f"share_{condition}"], 0.9 * width, color=colour, alpha=0.25)
        shares = samples["share"][samples["condition"] == condition].to_numpy()
        shares = shares.reshape(len(means), -1)
        spread = np.linspace(-0.3, 0.3, shares.shape[1] + 2)[1:-1] * width
        ax.scatter(places[:, None] + spread, shares, s=16, color=colour, label=label, clip_on=False)
    ax.set_xticks(range(len(means)), [style.text(name) for name in moved.lineages])
    ax.set(xlabel="lineage", ylabel="share of cells")
    style.legend(ax)
    return ax


def _curves(ax: Axes, curves: pd.DataFrame, key: str, value: str, first_colour: int) -> None:
    groups = curves.groupby(key, sort=False)
    for position, (name, own) in enumerate(groups, start=first_colour):
        colour = style.colour(position)
        line = {"color": colour, "label": style.comparison(name)}
        canvas.band(ax, own["time"], own[value], own["lower"], own["upper"], line)
