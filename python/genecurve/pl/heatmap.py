"""Many genes at once, with annotations."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes

from ..aliases import Column, Data, Genes, Levels
from ..fits.outputs import Outputs
from ..messages import check_whole
from ..report import view_of
from ..report.view import View
from ..stats.clusters import cluster_profiles
from . import canvas, heat_axes, heat_tables, margins, style
from .columns import Colouring
from .heat_tables import POINTS, HeatTable

_MOST_GENES, _MOST_LABELS, _ALL_LABELLED, _TOP_LABELLED = 20_000, 200, 60, 25
_MOST_BARS = 10
_DRAWN = ("ok", "no break", "smooth", "undecided")


def heatmap(
    fit: Outputs,
    genes: Genes | None = None,
    *,
    n_genes: int = 50,
    annotate: Column | Sequence[str] | None = None,
    modules: int | pd.DataFrame | pd.Series | None = None,
    label: Genes | None = None,
    n_labels: int | None = None,
    observed: bool = False,
    lineages: Levels | None = None,
    conditions: Levels | None = None,
    data: Data | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Genes in rows, each as z-scores of its logs: along each curve or, for groups, by sample.

    Parameters
    ----------
    genes, n_genes
        By default, the `n_genes` that lead the model's first test. With `modules` as a table, each
        module gives an equal share of them.
    annotate
        One or more columns of `obs`, drawn as bars on top. Along a curve, a bar shows the commonest
        level or the mean number among the cells there.
    modules
        A result of `fit.cluster()`, labels by gene, or a number of modules to find among the drawn
        genes. Each module's genes stay together.
    label, n_labels
        The genes to name, which are added if they would not be drawn, or else how many of the
        strongest. By default up to 60 genes are all named, and of more, the 25 strongest.
    observed
        Draw the samples, or up to 1,000 of the cells, in place of the curves.
    lineages, conditions
        Only these curves.
    data
        The counts and `obs`, which a loaded fit needs for samples and for most annotations.

    Returns
    -------
    The axes, with a row for each of the genes that was fitted. Curves go in the order of their
    peaks, and samples' genes are clustered.

    Examples
    --------
    >>> gc.pl.heatmap(fit, n_genes=200, annotate="cell_type", modules=4, label=["Mpo", "Klf1"])
    """
    if not isinstance(fit, Outputs):
        raise ValueError(f"This plot is for a fit of genes, not for a {type(fit).__name__}.")
    check_whole("n_genes", n_genes, 1, _MOST_GENES)
    if n_labels is not None:
        check_whole("n_labels", n_labels, 0, _MOST_LABELS)
    fit = fit.with_data(data)
    view, named = (
        view_of(fit),
        None if label is None else np.unique(fit._members[0].find_genes(label)),
    )
    is_count = isinstance(modules, int | np.integer) and not isinstance(modules, bool)
    given = None if modules is None or is_count else _given_modules(fit, modules)
    ranked = _ranked_genes(view, genes, n_genes, named, given)
    chosen = np.sort(ranked)
    table, axis = _table(view, chosen, _listed(annotate), observed, lineages, conditions)
    groups = None if modules is None else _modules(table, chosen, modules, given)
    order = table.order
    if groups is not None:
        order = order[np.argsort(groups.values[order], kind="stable")]
    if named is None:
        default = len(ranked) if len(ranked) <= _ALL_LABELLED else _TOP_LABELLED
        named = ranked[: default if n_labels is None else n_labels]
    rows = np.flatnonzero(np.isin(chosen[order], named[:_MOST_LABELS]))
    names = style.gene_labels(fit._members[0].genes.iloc[chosen[order][rows]], whole=True)

    ax = style.own_axes(ax, heat_axes.figure_size(table, names, groups))
    image = ax.imshow(
        table.values[order],
        aspect="auto",
        cmap=colormaps["RdBu_r"].with_extremes(bad="0.75"),
        vmin=-2.5,
        vmax=2.5,
        extent=(0, table.values.shape[1], len(order) - 0.5, -0.5),
        # Rows that are thinner than a pixel are averaged, not dropped.
        interpolation="none" if len(order) <= 400 else "antialiased",
    )
    ax.set_autoscale_on(False)
    ax.spines[:].set_visible(False)
    heat_axes.name_genes(ax, rows, names, len(order), fit.row_noun)
    heat_axes.mark_columns(ax, table, fit._members[0], axis)
    keys = margins.Keys(
        ax, 0.15 if groups is None else 0.35 + heat_axes.text_width(groups.levels or [])
    )
    if groups is not None:
        heat_axes.mark_modules(ax, groups.showing(groups.values[order]))
    keys.scale(image, "z-score")
    for bar in table.bars[::-1]:
        keys.colouring(bar)
    return ax


def _listed(annotate: Any) -> list[Any]:
    is_names = isinstance(annotate, list | tuple) and len(annotate) <= _MOST_BARS
    return [] if annotate is None else list(annotate) if is_names else [annotate]


def _table(
    view: View,
    genes: np.ndarray,
    annotate: list[Any],
    observed: bool,
    lineages: Levels | None,
    conditions: Levels | None,
) -> tuple[HeatTable, str]:
    """With the name of its time, if it has curves."""
    view.n_drawn, are_all = len(genes), lineages is None and conditions is None
    if view.has_curves and not observed:
        if are_all:
            picture = view.picture(None)
        else:
            picture = canvas.curve_view(view.fit).curve_picture(POINTS, lineages, conditions)
        if picture.tracks and not picture.grouped:
            table = heat_tables.of_curves(view.fit, picture, genes, annotate, view.is_cyclic)
            return table, picture.axis
    if not are_all:
        raise ValueError("lineages= and conditions= choose among curves, and this draws samples.")
    return heat_tables.of_observations(view.fit, genes, annotate), ""


def _given_modules(fit: Outputs, modules: Any) -> pd.Series:
    """By the position of the gene."""
    if isinstance(modules, pd.DataFrame):
        style.require_columns(modules, "cluster")
        modules = modules["cluster"].set_axis(style.row_ids(modules))
    if not isinstance(modules, pd.Series):
        raise ValueError("modules must be a number, a result of fit.cluster(), or labels by gene.")
    modules = modules.dropna()
    modules = modules[~modules.index.duplicated()]
    first = fit._members[0]
    ids = first.genes.index
    positions = pd.Series(range(len(ids)), ids)[~ids.duplicated()].reindex(modules.index)
    # Symbols take a search each.
    found = [first.find_genes(gene)[0] if pd.isna(own) else own for gene, own in positions.items()]
    modules = modules.set_axis(np.array(found, int))
    return modules[~modules.index.duplicated()]


def _ranked_genes(
    view: View,
    genes: Genes | None,
    n_genes: int,
    named: np.ndarray | None,
    modules: pd.Series | None,
) -> np.ndarray:
    """The positions of those to draw, from the strongest."""
    members = view.fit._members
    is_fitted = np.any([own.genes["status"].isin(_DRAWN) for own in members], axis=0)
    if genes is not None and len(chosen := np.unique(view.fit.find_genes(genes))) <= _ALL_LABELLED:
        order = np.r_[chosen, np.setdiff1d(range(len(is_fitted)), chosen)]
    else:
        order = _by_evidence(view)
    order = order[is_fitted[order]]
    if genes is None and modules is None:
        chosen = order[:n_genes]
    elif genes is None and modules is not None:
        labelled = modules.reindex(order).dropna()
        turns = labelled.groupby(labelled, observed=True).cumcount()
        chosen = turns.sort_values(kind="stable").index[:n_genes].to_numpy()
    order = order[np.isin(order, chosen) | np.isin(order, [] if named is None else named)]
    if len(order) == 0:
        raise ValueError("None of these genes was fitted; see fit.genes['status'].")
    if len(order) > _MOST_GENES:
        raise ValueError(f"A heatmap has at most {_MOST_GENES:,} genes, not {len(order):,}.")
    return order


def _by_evidence(view: View) -> np.ndarray:
    """In the first test. Where each level has a fit, they take turns."""
    fit = view.fit
    views = [view_of(fit[level]) for level in fit] if hasattr(fit, "split_by") else [view]
    places = []
    for own in views:
        leading, _ = own.run_tests(dict(list(own.tests().items())[:1]))
        ranks = [own.findings(table).rank for table in leading.values()]
        rank = ranks[0] if ranks else np.zeros(len(own.genes))
        places.append(np.argsort(np.argsort(rank, kind="stable")))
    return np.argsort(np.min(places, axis=0), kind="stable")


def _modules(
    table: HeatTable, genes: np.ndarray, modules: Any, given: pd.Series | None
) -> Colouring:
    if given is None:
        check_whole("modules", modules, 1, len(genes))
        profiles = np.nan_to_num(table.values)
        n_curves = len(table.blocks) if table.blocks[0].times is not None else 1
        found = pd.Series(cluster_profiles(profiles.reshape(len(genes), n_curves, -1), modules))
    else:
        found = given.reindex(genes)
    return Colouring.of(found.astype("category"), None, sum(bar.n_colours for bar in table.bars))
