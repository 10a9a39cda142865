"""Plots of `fit.quality()`."""

import textwrap
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from ..aliases import Column, Data
from ..fits.outputs import Outputs
from ..messages import unknown
from ..quality.assessment import Quality
from . import margins, style
from .columns import Colouring, column_of
from .names import name_points

_FLAGGED = "#C00000"
_MARKERS = "o^sDvPX"
_MOST_TICKS, _MOST_NAMES, _MOST_SHORT_NAMES, _FURTHEST = 60, 20, 60, 5
_MOST_NOTES, _MOST_PARTS, _MOST_DRAWN = 6, 12, 500


class _Shown(NamedTuple):
    quality: Quality
    colouring: Colouring  # Of the samples.


def quality(
    fit: Outputs | Quality,
    color: Column | None = None,
    *,
    data: Data | None = None,
    axes: Sequence[Axes] | None = None,
) -> list[Axes]:
    """`pca`, `distances`, `depth` and `detected` together, over the notes on flagged samples.

    Returns
    -------
    The four axes or, for a fit that is split by cell type, four for each type.

    Examples
    --------
    >>> gc.pl.quality(fit)
    """
    parts = _parts(fit, color, data)
    if len(parts) > _MOST_PARTS:
        raise ValueError(
            f"Draw one of the {len(parts)} levels, such as fit[{next(iter(parts))!r}]."
        )
    if axes is None:
        axes = _page([own.quality for own in parts.values()], list(parts))
    drawn = style.panels(axes, 4 * len(parts))
    for position, (name, shown) in enumerate(parts.items()):
        first, second, third, fourth = drawn[4 * position : 4 * position + 4]
        _pca(first, shown, None)
        _distances(second, shown)
        _bars(third, shown, "depth")
        _bars(fourth, shown, "detected")
        if name:
            first.set_title(style.text(name), loc="left", weight="bold")
    return drawn


def pca(
    fit: Outputs | Quality,
    color: Column | None = None,
    *,
    n_genes: int = 500,
    label: bool | None = None,
    data: Data | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Samples on the first two components of the `n_genes` most variable genes' logs.

    Parameters
    ----------
    color
        A column of `obs`. By default it is the groups or, in a course, the time, with the groups
        as shapes and a line through each one's means.
    label
        Whether to name every sample, or only those that are flagged. By default, up to 20 samples
        get their names, and up to 60 those of their subjects or the ends of their own.

    Returns
    -------
    The axes. Flagged samples are ringed and named in red.

    Examples
    --------
    >>> gc.pl.pca(fit, "condition")
    """
    shown, ax = _single(fit, color, data, n_genes), style.own_axes(ax, (6, 4.2))
    _pca(ax, shown, label)
    return ax


def distances(fit: Outputs | Quality, *, data: Data | None = None, ax: Axes | None = None) -> Axes:
    """How far each sample is from each other, in the order of the design.

    Returns
    -------
    The axes. Replicates form dark blocks, and a sample that does not belong makes a pale cross.

    Examples
    --------
    >>> gc.pl.distances(fit)
    """
    shown = _single(fit, None, data)
    side = _width(shown.quality) + _name_room(shown.quality)
    ax = style.own_axes(ax, (side + 0.9, side))
    _distances(ax, shown)
    return ax


def depth(
    fit: Outputs | Quality,
    color: Column | None = None,
    *,
    data: Data | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Each sample's total count or, for sums of cells, its mean count per cell.

    Returns
    -------
    The axes, with a bar per sample in the order of the design, and a line at the median.

    Examples
    --------
    >>> gc.pl.depth(fit)
    """
    return _bar_plot(_single(fit, color, data), "depth", ax)


def detected(
    fit: Outputs | Quality,
    color: Column | None = None,
    *,
    data: Data | None = None,
    ax: Axes | None = None,
) -> Axes:
    """How many genes have any count in each sample.

    Returns
    -------
    The axes, as for `depth`.

    Examples
    --------
    >>> gc.pl.detected(fit)
    """
    return _bar_plot(_single(fit, color, data), "detected", ax)


def _parts(
    fit: Any, color: Column | None, data: Data | None, n_genes: int = 500
) -> dict[str, _Shown]:
    """By level of a split fit. Any other has one, named ""."""
    if isinstance(fit, Quality):
        found, fits = fit, dict[str, Outputs]()
    elif isinstance(fit, Outputs):
        fit = fit.with_data(data)
        found = fit.quality(n_genes=n_genes)
        fits = dict(zip(found.parts, fit._members, strict=True)) if found.parts else {"": fit}
    else:
        raise ValueError(f"This plot is for a fit of genes, not for a {type(fit).__name__}.")
    parts = found.parts or {"": found}
    return {
        name: _Shown(own, _colouring(own, fits.get(name), color)) for name, own in parts.items()
    }


def _single(fit: Any, color: Column | None, data: Data | None, n_genes: int = 500) -> _Shown:
    (name, shown), *others = _parts(fit, color, data, n_genes).items()
    if others:
        raise ValueError(f"Plot one level at a time, such as fit[{name!r}], or use pl.quality.")
    return shown


def _colouring(found: Quality, fit: Outputs | None, color: Column | None) -> Colouring:
    samples = found.samples
    if color is None and (found.time or not found.groups):
        return Colouring.of(samples[found.time] if found.time else pd.Series("", samples.index))
    if color is None:
        return Colouring.of(_groups(found))
    if isinstance(color, str) and color in samples:
        return Colouring.of(samples[color])
    if fit is None:
        raise unknown("color column", color, samples)
    whole, sample = Colouring.of(column_of(fit, "color", color), fit), found.sample_of_observation
    return replace(whole, values=whole.typical(sample >= 0, sample[sample >= 0], len(samples)))


def _groups(found: Quality) -> pd.Series:
    """Each sample's combination of the compared factors."""
    if not found.groups:
        return pd.Series("", found.samples.index, "category")
    keys = found.samples[list(found.groups)].reset_index(drop=True)
    names = keys.astype(str).agg(", ".join, axis=1)
    order = names[keys.sort_values(list(keys)).index].unique()
    return pd.Series(pd.Categorical(names, order, ordered=True), name=", ".join(found.groups))


def _design_order(found: Quality) -> np.ndarray:
    time = found.time if found.subject is None or "cells" not in found.samples else None
    keys = [*found.groups, *filter(None, [time, found.subject])]
    return found.samples.reset_index(drop=True).sort_values(keys, kind="stable").index.to_numpy()


def _page(parts: list[Quality], levels: list[str]) -> list[Axes]:
    notes = [
        f"{level}: {note}" if level else note
        for level, own in zip(levels, parts, strict=True)
        for note in own.notes
    ]
    if len(notes) > _MOST_NOTES:
        notes = [
            *notes[:_MOST_NOTES],
            f"See fit.quality().notes for {len(notes) - _MOST_NOTES} more.",
        ]
    side, room = max(map(_width, parts)), max(map(_name_room, parts))
    lines = [line for note in notes for line in textwrap.wrap(note, int(27 * (side + 1)))]
    if len(parts) > 1:
        size, shape, ratios = (
            (4 * side + room + 4, len(parts) * (side + room)),
            (len(parts), 4),
            None,
        )
    else:
        size, shape, ratios = (2 * side + room + 3, side + 2 * room + 2.4), (2, 2), [side, 1.7]
    # A tight layout takes half the time, but it leaves the same gap between all panels.
    layout = "constrained" if len(parts) > 1 else "tight"
    figure = plt.figure(figsize=(size[0], size[1] + 0.16 * len(lines)), layout=layout)
    if lines:
        note = "\n".join(lines).replace("$", r"\$")
        figure.supxlabel(note, x=0.01, ha="left", size=9, color=_FLAGGED)
    return list(figure.subplots(*shape, height_ratios=ratios).ravel())


def _width(found: Quality) -> float:
    """In inches, to hold a name for each sample."""
    count = len(found.samples)
    return max(3.2, 0.1 * count) if count <= _MOST_TICKS else 4.5


def _name_room(found: Quality) -> float:
    named = found.samples if len(found.samples) <= _MOST_TICKS else found.flagged
    return 0.2 + 0.05 * max(map(len, map(style.text, named.index)), default=0)


def _pca(ax: Axes, shown: _Shown, label: bool | None) -> None:
    found, colouring = shown
    samples, groups = found.samples, _groups(found)
    (x, y), colours = samples[["PC1", "PC2"]].to_numpy().T, colouring.colours()
    size = float(np.clip(250 / np.sqrt(len(x)), 6, 42))
    has_shapes = groups.name != colouring.name and 1 < groups.nunique() <= len(_MARKERS)
    handles = colouring.handles() if len(colouring.levels or []) > 1 else []
    shapes = []
    for code, name in enumerate(groups.cat.categories):
        own, marker = groups.cat.codes.to_numpy() == code, _MARKERS[code if has_shapes else 0]
        ax.scatter(x[own], y[own], size, colours[own], marker=marker, linewidths=0, zorder=2)
        dashes = style.DASHES[code % len(style.DASHES)]
        line: dict[str, Any] = {"color": "0.6", "lw": 0.8, "ls": ""}
        if found.time and samples[found.time][own].nunique() <= _MOST_NAMES:
            line["ls"] = dashes
            ax.plot(
                *samples[own].groupby(found.time)[["PC1", "PC2"]].mean().to_numpy().T,
                **line,
                zorder=1,
            )
        shapes.append(Line2D([], [], marker=marker, ms=5, label=style.text(name), **line))
    is_flagged = found.is_flagged
    if is_flagged.any():
        ax.scatter(x[is_flagged], y[is_flagged], 3.5 * size, fc="none", ec=_FLAGGED, lw=1, zorder=2)
    ax.margins(0.14)
    _name_samples(ax, found, label)
    keys = margins.Keys(ax)
    if colouring.levels is None:
        keys.scale(colouring.scale, colouring.name)
    keys.legend(handles, colouring.name)
    keys.legend(shapes if has_shapes else [], style.text(groups.name))
    first, second = found.explained.iloc[:2]
    ax.set(xlabel=f"PC1, {first:.0%} of variance", ylabel=f"PC2, {second:.0%} of variance")


def _name_samples(ax: Axes, found: Quality, label: bool | None) -> None:
    samples, is_flagged = found.samples, found.is_flagged
    scores, names = samples[["PC1", "PC2"]].to_numpy(), samples.index.to_numpy(object)
    others = np.argsort(-np.hypot(*scores.T), kind="stable")
    others = others[~is_flagged[others]]
    are_stretches = "cells" in samples and found.subject is None
    if label is False or (label is None and are_stretches):
        others = others[:0]
    elif label is None and len(samples) > _MOST_SHORT_NAMES:
        others = others[:_FURTHEST]
    elif label is None and len(samples) > _MOST_NAMES:
        short = samples[found.subject] if found.subject else _without_prefix(samples.index)
        names = np.where(is_flagged, names, np.asarray(short, object))
    named = np.r_[np.flatnonzero(is_flagged), others][:_MOST_DRAWN]
    colours = [_FLAGGED if own else "0.25" for own in is_flagged[named]]
    name_points(ax, scores[named], [style.text(own) for own in names[named]], scores, colours)


def _without_prefix(names: pd.Index) -> list[str]:
    whole = [str(name) for name in names]
    shared = next((i for i, own in enumerate(zip(*whole, strict=False)) if len(set(own)) > 1), 0)
    return whole if shared < 4 else [f"…{name[shared:]}" for name in whole]


def _distances(ax: Axes, shown: _Shown) -> None:
    found = shown.quality
    order = _design_order(found)
    # More would be finer than the picture.
    is_drawn = np.isin(order, style.thinned(len(order), _MOST_DRAWN)) | found.is_flagged[order]
    order = order[is_drawn]
    table = found.distances.to_numpy()[np.ix_(order, order)]
    # One outlier should not take up the whole scale.
    low, high = table[table > 1e-6].min(initial=table.max()), np.quantile(table, 0.98)
    image = ax.imshow(
        table,
        cmap="Blues_r",
        vmin=0.9 * low,
        vmax=max(low, high),
        aspect="auto",
        interpolation="none",
    )
    for axis in (ax.xaxis, ax.yaxis):
        _name_axis(axis, found, order)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    keys = margins.Keys(ax)
    has_logs = found.samples["depth"].notna().all()
    keys.scale(image, "distance\n(RMS log2)" if has_logs else "distance\n(RMS)")
    bars = [Colouring.of(_groups(found))] if found.groups else []
    bars += [Colouring.of(found.samples[found.time])] if found.time else []
    for position, bar in enumerate(bars):
        margins.bar_above(ax, position, bar.colours()[order], "")
        if bar.name != shown.colouring.name or ax.figure.axes == [ax]:
            keys.colouring(bar)


def _bar_plot(shown: _Shown, measure: str, ax: Axes | None) -> Axes:
    found = shown.quality
    if found.samples[measure].isna().all():
        raise ValueError("The values are not counts, so the samples have no depth.")
    ax = style.own_axes(ax, (_width(found) + 2, 2.6 + _name_room(found)))
    _bars(ax, shown, measure)
    margins.Keys(ax).colouring(shown.colouring)
    return ax


def _bars(ax: Axes, shown: _Shown, measure: str) -> None:
    found, colouring = shown
    samples, order = found.samples, _design_order(found)
    heights = samples[measure].to_numpy(float)
    if np.isnan(heights).all():
        ax.text(0.5, 0.5, "The values are not counts,\nso there is no depth.", ha="center")
        ax.set_axis_off()
        return
    name = "genes detected" if measure == "detected" else "depth (total count)"
    if measure == "depth" and "cells" in samples:
        heights, name = heights / samples["cells"].to_numpy(), "depth (count per cell)"
    places, colours = np.arange(len(order)), colouring.colours()[order]
    if len(order) <= _MOST_DRAWN:
        ax.bar(places, heights[order], 0.8 if len(order) <= _MOST_TICKS else 1, color=colours)
    else:
        ax.scatter(places, heights[order], c=colours, **style.dots(len(order)))
    ax.axhline(np.median(heights), color="0.2", linestyle=":", linewidth=1)
    ax.yaxis.set_major_formatter(EngFormatter(sep=""))
    ax.set(ylabel=name, xlim=(-0.7, len(order) - 0.3), ylim=(0, 1.06 * heights.max() or 1))
    _name_axis(ax.xaxis, found, order)


def _name_axis(axis: Axis, found: Quality, order: np.ndarray) -> None:
    """Of very many samples, only flagged ones that are far enough apart are named."""
    is_flagged, places = found.is_flagged[order], np.arange(len(order))
    if len(order) > _MOST_TICKS:
        places = places[is_flagged]
        places = places[np.diff(places, prepend=-len(order)) > len(order) / _MOST_TICKS]
        axis.set_label_text(f"{len(found.samples):,} samples")
    names = [style.text(name) for name in found.samples.index[order[places]]]
    axis.set_ticks(places, names, size=6.5, rotation=90 * (axis.axis_name == "x"))  # type: ignore[attr-defined]
    for text, own in zip(axis.get_ticklabels(), is_flagged[places], strict=True):
        if own:
            text.set(color=_FLAGGED, weight="bold")
