"""Plots of gene sets."""

import textwrap
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..fits.ranking import ranking
from ..messages import check_fraction, check_whole
from ..stats.results import EffectColumns
from . import style
from .groups import effect_label

_LINE, _MOST_LINES = 40, 2
_MOST_SETS = 200


def gene_sets(
    table: pd.DataFrame, *, n_sets: int = 20, fdr: float = 0.05, ax: Axes | None = None
) -> Axes:
    """A test's top sets, chosen as `table` ranks them, each with its effect and interval.

    Returns
    -------
    The axes. Sets whose `padj` is below `fdr` have filled dots.

    Examples
    --------
    >>> gc.pl.gene_sets(fit.gene_sets("hallmark.gmt").test())
    """
    check_whole("n_sets", n_sets, 1, _MOST_SETS)
    check_fraction("fdr", fdr)
    style.require_columns(table, "log10_pvalue", "padj")
    if (effect := EffectColumns.of(table)) is None:
        raise ValueError("This plot needs a test's table with an effect, such as fit.test().")
    names = style.row_ids(table)
    if names.duplicated().any():
        raise ValueError("This plot needs one row for each set. Choose one level or comparison.")
    known = table.set_axis(names).dropna(subset=effect.value)
    top = known.iloc[ranking(known)[:n_sets]].sort_values(effect.value)
    ax, rows = style.own_axes(ax, (6.5, 1.3 + 0.27 * len(top))), np.arange(len(top))
    colour, is_called = style.colour(0), top["padj"].to_numpy() < fdr
    ax.axvline(0, color="0.7", linewidth=0.8)
    ax.hlines(rows, top[effect.lower], top[effect.upper], color=colour, linewidth=1)
    for own, face, label in ((is_called, colour, f"padj < {fdr:g}"), (~is_called, "w", "other")):
        ax.plot(top[effect.value][own], rows[own], "o", color=colour, mfc=face, label=label)
    _name_rows(ax, top.index)
    ax.set_xlabel(f"set score: {effect_label(table, effect.value)}")
    ax.legend(frameon=False, fontsize="small", loc="lower right", bbox_to_anchor=(1, 1), ncols=2)
    return ax


def over_representation(
    table: pd.DataFrame, *, n_sets: int = 3, fdr: float = 0.05, ax: Axes | None = None
) -> Axes:
    """Clusters against the sets that they are richest in: up to `n_sets` for each cluster.

    Returns
    -------
    The axes. There is a dot where `padj` is below `fdr`, with the overlap beside it and the fold
    enrichment as its colour.

    Examples
    --------
    >>> gc.pl.over_representation(fit.over_representation("hallmark.gmt"))
    """
    check_whole("n_sets", n_sets, 1, _MOST_SETS)
    check_fraction("fdr", fdr)
    style.require_columns(table, "cluster", "set", "overlap", "fold_enrichment", "padj")
    clusters, called = pd.Index(table["cluster"].unique()), table[table["padj"] < fdr]
    names = pd.Index(called.groupby("cluster", sort=False).head(n_sets)["set"].unique()[::-1])
    shown = called[called["set"].isin(names)]
    ax = style.own_axes(ax, (4.8 + 0.45 * len(clusters), 1.8 + 0.27 * len(names)))
    ax.set_xticks(range(len(clusters)), [style.text(own) for own in clusters])
    ax.set(xlabel="cluster", xlim=(-0.5, len(clusters) - 0.3))
    _name_rows(ax, names)
    if shown.empty:
        ax.set_title(f"No set has padj < {fdr:g}")
        return ax
    x, y = clusters.get_indexer(shown["cluster"]), names.get_indexer(shown["set"])
    dots = ax.scatter(x, y, s=70, c=shown["fold_enrichment"], vmin=1, zorder=2)
    for *place, count in zip(x, y, shown["overlap"], strict=True):
        ax.annotate(str(count), tuple(place), (6, -2), textcoords="offset points", size="x-small")
    ax.grid(axis="y", color="0.92")
    ax.figure.colorbar(dots, ax=ax, shrink=0.7, label="fold enrichment")
    return ax


def _name_rows(ax: Axes, names: Iterable[Any]) -> None:
    """Sets have long names, which differ anywhere along them."""
    wrapped = (
        textwrap.wrap(str(name).replace("_", " "), _LINE, max_lines=_MOST_LINES, placeholder="…")
        for name in names
    )
    labels = ["\n".join(map(style.text, lines)) for lines in wrapped]
    ax.set_yticks(range(len(labels)), labels, fontsize=7)
    ax.set_ylim(-0.7, max(len(labels), 1) - 0.3)
