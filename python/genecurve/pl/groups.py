"""Plots of differences between groups of samples."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..aliases import Data, Gene, Genes
from ..data.genes import find_genes
from ..data.observations import labels
from ..messages import check_fraction, check_whole
from ..models.groups.fit import GroupFit
from ..models.groups.split import SplitGroupFit
from ..stats.results import EffectColumns, direction_columns, leading_directions
from . import style
from .names import name_points
from .values_axis import Scale, check_scale, values_axis

_GREY = "0.65"
_MOST_NAMES = 200


def ma(table: pd.DataFrame, *, fdr: float = 0.05, ax: Axes | None = None) -> Axes:
    """Each gene's effect against its mean, from `GroupFit.test` or any `fit.table()`.

    The effect is the shrunken one, if the table has it.

    Returns
    -------
    The axes, coloured as in `volcano`.

    Examples
    --------
    >>> gc.pl.ma(fit.test(shrink=True))
    """
    style.require_columns(table, "mean", "padj")
    effect, ax = _effect(table), style.own_axes(ax)
    effect = f"shrunk_{effect}" if f"shrunk_{effect}" in table else effect
    _scatter_calls(ax, table, table["mean"], table[effect], fdr)
    ax.axhline(0, color="0.3", linewidth=0.8)
    _mean_axis(ax, "log2_fold_change" in table)
    ax.set_ylabel(effect_label(table, effect).replace(", ", "\n", 1))
    return ax


def volcano(
    table: pd.DataFrame,
    *,
    fdr: float = 0.05,
    n_labels: int = 10,
    label: Genes | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Each gene's evidence against its effect, with the strongest genes named.

    Parameters
    ----------
    n_labels, label
        How many of the significant genes to name, or else the ids or symbols of those to name.
        Names never overlap: one for which the axes have no room is left out.

    Returns
    -------
    The axes. Significant genes are coloured by the sign of their effect. A range has no sign, so
    it is coloured by the direction of the curve in `comparison`: down, up or other.

    Examples
    --------
    >>> gc.pl.volcano(fit.test(), n_labels=5)
    """
    style.require_columns(table, "log10_pvalue", "padj")
    check_whole("n_labels", n_labels, 0, _MOST_NAMES)
    effect, evidence = _effect(table), -table["log10_pvalue"]
    points = np.column_stack([table[effect], evidence])
    named = np.argsort(-points[:, 1], kind="stable")
    named = named[np.isfinite(points[named]).all(axis=1)]
    if label is None:
        named = named[table["padj"].to_numpy()[named] < fdr][:n_labels]
    else:
        named = named[np.isin(named, _rows_of_genes(table, label))][:_MOST_NAMES]
    ax = style.own_axes(ax, (5, 4.2))
    _scatter_calls(ax, table, table[effect], evidence, fdr)
    ax.set(xlabel=effect_label(table, effect), ylabel="-log10 p-value")
    ax.margins(0.08)
    ax.set_ylim(bottom=-0.015 * ax.get_ylim()[1])
    ax.plot(*points[named].T, "o", ms=4, mfc="none", mec="0.1", mew=0.6)
    name_points(ax, points[named], style.gene_labels(table.iloc[named]), points)
    return ax


def _rows_of_genes(table: pd.DataFrame, genes: Genes) -> np.ndarray:
    """A gene may have several, as in `fit.table()`."""
    ids = pd.Index(style.row_ids(table))
    first = ~ids.duplicated()
    symbols = pd.Index(table["symbol"][first]) if "symbol" in table else None
    return np.flatnonzero(ids.isin(ids[first][find_genes(ids[first], genes, symbols)]))


def dispersion_trend(fit: GroupFit, *, ax: Axes | None = None) -> Axes:
    """Each gene's own dispersion or scale, their trend, and the moderated value that tests use.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> gc.pl.dispersion_trend(fit)
    """
    genes, ax = (
        _single(fit).genes.drop(columns="symbol", errors="ignore").dropna().sort_values("mean"),
        style.own_axes(ax),
    )
    name = "dispersion" if fit.method == "wald" else "scale"
    layers = {"gene's own": (f"{name}_own", _GREY), "moderated": (name, style.colour(0))}
    for label, (column, colour) in layers.items():
        ax.scatter(genes["mean"], genes[column], color=colour, **style.dots(len(genes)))
        ax.plot([], [], ".", color=colour, label=label)
    ax.plot(genes["mean"], genes[f"{name}_trend"], color=style.colour(1), label="trend")
    shown = "dispersion" if name == "dispersion" else "scale (variance over the expected)"
    _label_spreads(ax, fit, shown, genes[name].median() / 1e3)
    return ax


def mean_variance(fit: GroupFit, *, data: Data | None = None, ax: Axes | None = None) -> Axes:
    """Each gene's variance around the design, beside what the method expects at its mean.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> gc.pl.mean_variance(fit)
    """
    expected = _single(fit).trend_variance().to_numpy()
    genes = np.flatnonzero(np.isfinite(expected))
    mask = np.isin(np.arange(len(expected)), genes[style.thinned(len(genes))])
    values, x = fit.observed(mask, adjusted=True, data=data).to_numpy(), fit.design.x
    residuals = values - x @ np.linalg.lstsq(x, values, rcond=None)[0]
    variances, means = (residuals**2).sum(axis=0) / (len(x) - x.shape[1]), fit.genes["mean"][mask]
    ax, order = style.own_axes(ax), np.argsort(means.to_numpy())
    ax.scatter(means, variances, color=_GREY, **style.dots(len(means)))
    ax.plot(means.iloc[order], expected[mask][order], color=style.colour(1), label="trend")
    if style.has_counts(fit):
        ax.plot(*[[means.min(), means.max()]] * 2, "--", color="0.2", linewidth=1, label="Poisson")
    _label_spreads(ax, fit, "residual variance", expected[mask].min() / 100)
    return ax


def group_means(
    fit: GroupFit,
    gene: Gene,
    *,
    donors: bool = False,
    scale: Scale = "auto",
    data: Data | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A gene's samples at the typical depth, with the fitted means of the formula's last term.

    `donors=True` joins each donor's samples across the groups. `scale` is as in `curves`.

    Returns
    -------
    The axes. Bars and bands run from `count_lower` to `count_upper` in `fit.predict`.

    Examples
    --------
    >>> gc.pl.group_means(fit, "gene_1")
    """
    mask = style.one_gene(_single(fit), gene)
    check_scale(scale, fit)
    values, places = fit.observed(mask, adjusted=True, data=data).iloc[:, 0], fit.default_places()
    predicted = fit.predict(genes=mask)
    mean, lower, upper = predicted[["count", "count_lower", "count_upper"]].to_numpy().T
    ax, names, colour = style.own_axes(ax), list(places), style.colour(0)
    numeric = [name for name in names if name not in fit.design.factors][:1]
    factors = [name for name in names if name not in numeric]
    groups = places.groupby(factors, sort=False, observed=True) if factors else [((), places)]
    ticks, across = [], np.full(len(values), np.nan)
    for position, (levels, rows) in enumerate(groups):
        own = (fit.design.frame[factors] == list(levels)).all(axis=1).to_numpy()
        ticks.append(style.text(", ".join(labels(pd.Series([level]))[0] for level in levels)))
        if numeric:
            along, colour = rows[numeric[0]], style.colour(position)
            across[own] = fit.design.frame[numeric[0]][own]
            ax.scatter(across[own], values[own], s=16, color=colour)
            ax.plot(along, mean[rows.index], color=colour, label=ticks[-1] or None)
            ax.fill_between(
                along, lower[rows.index], upper[rows.index], color=colour, alpha=0.2, lw=0
            )
        else:
            across[own] = position + np.linspace(-0.2, 0.2, own.sum() + 2)[1:-1]
            ax.scatter(across[own], values[own], s=16, color=_GREY)
            ax.vlines(position, lower[rows.index], upper[rows.index], color=colour)
            ax.hlines(mean[rows.index], position - 0.25, position + 0.25, color=colour)
    if donors:
        _join_donors(ax, fit, across, values.to_numpy())
    if not numeric:
        ax.set_xticks(range(len(ticks)), ticks, rotation=90 * (len(ticks) > 5))
    elif factors:
        style.legend(ax)
    ax.set(title=style.gene_title(fit, gene), xlabel=style.text(", ".join(numeric or factors)))
    values_axis(ax, fit, scale, values.to_numpy(), mean, upper)
    return ax


def _join_donors(ax: Axes, fit: GroupFit, across: np.ndarray, values: np.ndarray) -> None:
    labelling = fit._labelling()
    if labelling.subject is None:
        raise ValueError("The formula has no donors to join.")
    for rows in labelling.labels.groupby(labelling.subject, observed=True).indices.values():
        own = rows[np.argsort(across[rows])]
        ax.plot(across[own], values[own], color="0.8", linewidth=0.6, zorder=0)


def _single(fit: GroupFit) -> GroupFit:
    if isinstance(fit, SplitGroupFit):
        raise ValueError(f"Plot one {fit.split_by} at a time, such as fit[{next(iter(fit))!r}].")
    style.require(fit, GroupFit)
    return fit


def _effect(table: pd.DataFrame) -> str:
    if names := EffectColumns.of(table):
        return names.value
    raise ValueError("This plot needs a test's table with an effect, such as fit.test().")


def effect_label(table: pd.DataFrame, effect: str) -> str:
    """With the comparison, if all genes share it."""
    label = effect.replace("_", " ")
    if direction_columns(table):
        return label.replace("fold change", "range").replace("difference", "range")
    shared = table["comparison"].dropna().unique() if "comparison" in table else []
    if len(shared) == 1 and "_vs_" in shared[0]:
        return f"{label}, {style.comparison(shared[0])}"
    return label


def _directions(table: pd.DataFrame) -> dict[str, np.ndarray]:
    """The genes that move in each way."""
    if direction_columns(table):
        leading = leading_directions(table)
        ways = {"down": leading == "down", "up": leading == "up"}
        ways["other"] = ~leading.isin(list(ways))
        return {name: own.to_numpy(bool, na_value=False) for name, own in ways.items()}
    effect = table[_effect(table)].to_numpy()
    if (effect < 0).any():
        return {"down": ~(effect > 0), "up": effect > 0}
    # These may be ranges, such as a term's or a departure's from a line, which have no sign.
    return {"significant": np.ones(len(table), dtype=bool)}


def _scatter_calls(ax: Axes, table: pd.DataFrame, x: pd.Series, y: pd.Series, fdr: float) -> None:
    check_fraction("fdr", fdr)
    called = table["padj"].to_numpy() < fdr
    dots = style.dots(len(table))
    ax.scatter(x[~called], y[~called], color=_GREY, **dots)
    dots["alpha"] = 0.8
    for position, (name, moves) in enumerate(_directions(table).items()):
        own = called & moves
        ax.scatter(
            x[own], y[own], color=style.colour(position), label=f"{own.sum()} {name}", **dots
        )
    style.legend_above(ax, title=f"padj < {fdr:g}")


def _mean_axis(ax: Axes, counts: bool) -> None:
    ax.set_xlabel("mean count at typical depth" if counts else "mean")
    if counts:
        style.log_axis(ax.xaxis)


def _label_spreads(ax: Axes, fit: GroupFit, name: str, lowest: float) -> None:
    """Genes below `lowest` fit almost exactly, and would squeeze the rest."""
    _mean_axis(ax, style.has_counts(fit))
    ax.set(yscale="log", ylabel=name)
    ax.set_ylim(bottom=max(ax.get_ylim()[0], lowest))
    style.log_axis(ax.yaxis)
    style.legend_above(ax)
