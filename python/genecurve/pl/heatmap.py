"""Many genes at once, with annotations."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import blended_transform_factory
from scipy.optimize import isotonic_regression

from ..aliases import Column, Data, Genes, Levels
from ..fits.curve_fit import CurveFit
from ..fits.outputs import Outputs
from ..messages import check_whole
from ..report import view_of
from ..report.view import View
from ..stats.clusters import cluster_profiles
from . import canvas, heat_tables, margins, style
from .columns import Colouring
from .heat_tables import POINTS, HeatTable

_MOST_GENES, _MOST_LABELS, _ALL_LABELLED, _TOP_LABELLED = 20_000, 200, 60, 25
_MOST_NAMED_SAMPLES, _MOST_BARS = 60, 10
_ROW, _LETTER, _LEADER = 0.125, 0.06, 0.22  # In inches.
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
    given = None if modules is None or np.isscalar(modules) else _given_modules(fit, modules)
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

    ax = style.own_axes(ax, _size(table, names, groups))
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
    _name_genes(ax, rows, names, len(order), fit.row_noun)
    _mark_columns(ax, table, fit._members[0], axis)
    keys = margins.Keys(ax, 0.15 if groups is None else 0.35 + _longest(groups.levels or []))
    if groups is not None:
        _mark_modules(ax, groups.showing(groups.values[order]))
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
        members = modules.reindex(order).dropna()
        turns = members.groupby(members, observed=True).cumcount()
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


def _longest(names: Sequence[str]) -> float:
    return _LETTER * max(map(len, names), default=0)


def _size(table: HeatTable, names: list[str], modules: Colouring | None) -> tuple[float, float]:
    n_genes, n_columns = table.values.shape
    if table.names:
        is_named = n_columns <= _MOST_NAMED_SAMPLES
        width = max(2.2, 0.11 * n_columns) if is_named else 6
        around = _longest(table.names) if is_named else 0.3
    else:
        width, around = _curves_width(table), 0.7
        around += 0.7 * _longest([own.name for own in table.blocks]) * _are_slanted(table)
    keys = np.array([(0.6, 1.2), *map(margins.key_size, table.bars)])
    rows = _ROW * n_genes if len(names) == n_genes else max(_ROW * len(names) * 1.25, 4)
    left = 1.2 * _longest([*names, *(own.name for own in table.bars)]) + 0.5
    right = (
        keys[:, 0].max() + 0.3 + (0 if modules is None else 0.3 + _longest(modules.levels or []))
    )
    above = len(table.bars) * (margins.BAR + margins.GAP)
    return left + width + right, max(rows, keys[:, 1].sum()) + around + above + 0.3


def _curves_width(table: HeatTable) -> float:
    return min(2.2 + 1.2 * len(table.blocks), 14)


def _are_slanted(table: HeatTable) -> bool:
    room = _curves_width(table) / len(table.blocks)
    return 1.2 * _longest([own.name for own in table.blocks]) > room


def _name_genes(ax: Axes, rows: np.ndarray, names: list[str], n_rows: int, noun: str) -> None:
    """Names that would touch move apart as little as they can, and a line leads to their rows."""
    ax.tick_params(axis="y", length=0)
    if len(rows) == n_rows:
        ax.set_yticks(rows, names, fontsize=7)
        return
    ax.set_ylabel(f"{n_rows:,} {noun}s")
    step = n_rows / max(1.1 * len(rows), 30)
    stacked = step * np.arange(len(rows))
    places = isotonic_regression(rows - stacked).x if len(rows) else stacked
    places = np.clip(places, step / 2 - 0.5, n_rows - 0.5 - step * (len(rows) - 0.5)) + stacked
    ax.set_yticks(places, names, fontsize=7)
    ax.tick_params(axis="y", pad=72 * _LEADER + 1)
    beside = blended_transform_factory(margins.from_corner(ax, 0), ax.transData)
    steps = np.array([0, -0.2, -0.8, -1]) * _LEADER
    ax.plot(
        steps,
        np.array([rows, rows, places, places]),
        transform=beside,
        color="0.3",
        linewidth=0.5,
        clip_on=False,
        in_layout=False,
    )


def _mark_columns(ax: Axes, table: HeatTable, fit: Any, axis: str) -> None:
    edges = np.cumsum([0, *(own.size for own in table.blocks)])
    bars = [margins.bar_above(ax, i, own.colours(), own.name) for i, own in enumerate(table.bars)]
    for own in [ax, *bars] if len(edges) <= 40 else []:
        for edge in edges[1:-1]:
            own.axvline(edge, color="white", linewidth=3)
    if table.names:
        ax.tick_params(axis="x", length=0)
        if len(table.names) <= _MOST_NAMED_SAMPLES:
            ax.set_xticks(np.arange(edges[-1]) + 0.5, table.names, rotation=90, fontsize=6.5)
        else:
            ax.set(xticks=[], xlabel=f"{len(table.names):,} {style.observation_noun(fit)}s")
        return
    _time_ticks(ax, table, fit)
    ax.set_xlabel(style.text(axis.partition(" (")[0] if fit.clock.origin else axis))
    if len(table.blocks) > 1 or (isinstance(fit, CurveFit) and len(fit.select_curves()) > 1):
        slanted: dict[str, Any] = {"rotation": 45, "ha": "left", "rotation_mode": "anchor"}
        above = blended_transform_factory(ax.transData, margins.from_corner(ax))
        height = len(bars) * (margins.BAR + margins.GAP) + 0.05
        for middle, block in zip((edges[1:] + edges[:-1]) / 2, table.blocks, strict=True):
            place = slanted if _are_slanted(table) else {"ha": "center"}
            ax.text(
                middle,
                height,
                style.text(block.name),
                transform=above,
                va="bottom",
                size=9,
                **place,
            )


def _time_ticks(ax: Axes, table: HeatTable, fit: Any) -> None:
    """Each curve has its own scale. A tick that would touch the one before it is left out."""
    ticks: list[tuple[float, str]] = []
    locator = MaxNLocator(6 if len(table.blocks) == 1 else 4, steps=[1, 2, 5, 10], min_n_ticks=3)
    locator.set_params(integer=bool(fit.clock.origin))
    for position, block in enumerate(table.blocks):
        assert block.times is not None
        times, start, end = block.times, block.times[0], block.times[-1]
        if len(times) == 2 and end > start:
            times = np.asarray(locator.tick_values(start, end))
            times = times[(start - 1e-9 <= times) & (times <= end + 1e-9)]
        shares = np.interp(times, block.times, np.linspace(0, 1, len(block.times)))
        names = [f"{time + 0:,.6g}" for time in times]
        if fit.clock.origin:
            names = list(pd.DatetimeIndex(fit.clock.shown(times)).astype(str))
        # Each stands at the middle of its column.
        ticks += zip(POINTS * position + 0.5 + (POINTS - 1) * shares, names, strict=True)
    letter = 1.2 * _LETTER * table.values.shape[1] / _curves_width(table)
    kept = [ticks[0]] if ticks else []
    for place, name in ticks[1:]:
        if place - kept[-1][0] > letter * ((len(name) + len(kept[-1][1])) / 2 + 0.6):
            kept.append((place, name))
        elif place // POINTS > kept[-1][0] // POINTS:  # A curve's start goes before another's end.
            kept[-1] = place, name
    ax.set_xticks([place for place, _ in kept], [name for _, name in kept], fontsize=8)


def _mark_modules(ax: Axes, modules: Colouring) -> None:
    bar, codes = margins.bar_beside(ax, modules.colours()), np.nan_to_num(modules.values, nan=-1)
    edges = np.r_[0, np.flatnonzero(np.diff(codes)) + 1, len(codes)]
    for edge in edges[1:-1]:
        for own in (ax, bar):
            own.axhline(edge - 0.5, color="white", linewidth=2)
    names = [*(modules.levels or []), ""]
    bar.yaxis.tick_right()
    bar.set_yticks((edges[1:] + edges[:-1] - 1) / 2, [names[int(own)] for own in codes[edges[:-1]]])
    bar.tick_params(length=0, labelsize=8)
    bar.set_xlabel("module", rotation=90, size=8)
