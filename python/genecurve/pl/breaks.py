"""Plots of steps, bends and the shapes that they compete with."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from ..aliases import Data, Gene
from ..fits.series_fit import SeriesFit
from ..models.changepoints.conditions import ConditionFits
from ..models.changepoints.fit import Changepoints
from ..models.segmented.fit import SegmentedFit
from ..models.shapes.fit import SHAPES, Shapes
from .style import (
    colour,
    dots,
    gene_title,
    one_gene,
    own_axes,
    require,
    text,
    thinned,
    time_axis,
)
from .values_axis import Scale, check_scale, values_axis

_POINTS = 400


class _Colours(NamedTuple):
    line: Any
    dots: Any
    marks: Any
    label: str | None  # The condition's name.


def changepoints(
    found: Changepoints | ConditionFits,
    gene: Gene | None = None,
    *,
    scale: Scale = "auto",
    data: Data | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A gene's levels with their band, and the interval for each change shaded.

    A gene that changes without a step is drawn as a smooth curve.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> gc.pl.changepoints(gc.changepoints(samples, "time"), "gene_1")
    """
    return _each_condition(found, Changepoints, _steps, gene, scale, data, ax)


def _steps(ax: Axes, found: Changepoints, mask: np.ndarray, colours: _Colours) -> None:
    times, counts = found.series.time, found.genes["n_changes"].to_numpy()
    segments = found.clock.without_dates(found.segments)[np.repeat(mask, counts + 1)]
    # A level runs to halfway between its last time and the next one's first.
    middles = (segments["last_time"][:-1].to_numpy() + segments["first_time"][1:].to_numpy()) / 2
    _line_and_band(ax, found, mask, [*np.nextafter(middles, -np.inf), *middles], colours)
    for change in found.clock.without_dates(found.changes)[np.repeat(mask, counts)].itertuples():
        before = times[np.searchsorted(times, change.lower) - 1]
        ax.axvspan(before, change.upper, color=colours.marks, alpha=0.12, lw=0)


def segmented(
    fit: SegmentedFit | ConditionFits,
    gene: Gene | None = None,
    *,
    scale: Scale = "auto",
    data: Data | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A gene's broken line with its band, and the interval for each break shaded.

    A gene that is curved but does not bend is drawn smooth. Dots mark an undecided break.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> gc.pl.segmented(gc.fit_segmented(samples, "time"), "gene_1")
    """
    return _each_condition(fit, SegmentedFit, _bends, gene, scale, data, ax)


def _bends(ax: Axes, fit: SegmentedFit, mask: np.ndarray, colours: _Colours) -> None:
    counts = fit.genes["n_breaks"].to_numpy()
    breaks = fit.clock.without_dates(fit.breaks)[np.repeat(mask, counts)]
    _line_and_band(ax, fit, mask, breaks["breakpoint"], colours)
    for own in breaks.itertuples():
        ax.axvspan(own.lower, own.upper, color=colours.marks, alpha=0.12, lw=0)
        ax.axvline(own.breakpoint, color=colours.marks, lw=1)
    for own in fit.clock.without_dates(fit.genes[mask]).query("status == 'undecided'").itertuples():
        ax.axvline(own.breakpoint, color=colours.marks, lw=1, ls=":")


def shapes(
    compared: Shapes | ConditionFits,
    gene: Gene | None = None,
    *,
    scale: Scale = "auto",
    data: Data | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A gene's five fits. The legend says how far each one's criterion is above the best.

    With conditions, it draws each one's best shape.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> gc.pl.shapes(gc.compare_shapes(samples, "time"), "gene_1")
    """
    draw = _best_shape if isinstance(compared, ConditionFits) else _all_shapes
    return _each_condition(compared, Shapes, draw, gene, scale, data, ax)


def _best_shape(ax: Axes, compared: Shapes, mask: np.ndarray, colours: _Colours) -> None:
    label = f"{colours.label}: {compared.shape[mask].iloc[0]}"
    _line_and_band(ax, compared, mask, [], colours._replace(label=label))


def _all_shapes(ax: Axes, compared: Shapes, mask: np.ndarray, _colours: _Colours) -> None:
    row = compared.genes[mask].iloc[0]
    for position, name in enumerate(SHAPES):
        if np.isfinite(row[name]):
            curve, wins = (
                compared.predict(None, mask, shape=name, n_points=_POINTS),
                name == row["shape"],
            )
            label = f"{name} (best)" if wins else f"{name} (+{row[name]:.1f})"
            style = {"lw": 2.5, "zorder": 3} if wins else {"lw": 1, "ls": "--"}
            ax.plot(
                compared.clock.numbers(curve["time"]),
                curve["count"],
                color=colour(position),
                label=label,
                **style,
            )
    if row["status"] == "ok":
        title = "undecided" if row["shape"] == "undecided" else None
        ax.legend(frameon=False, fontsize="small", title=title, title_fontsize="small")


def change_times(
    fit: Changepoints | SegmentedFit | ConditionFits, *, ax: Axes | None = None
) -> Axes:
    """How many genes step or bend at each time, upward and downward.

    Conditions are drawn as outlines, one over the other.

    Returns
    -------
    The axes, with rises above the line and falls below it.

    Examples
    --------
    >>> gc.pl.change_times(gc.changepoints(samples, "time"))
    """
    members = _members(fit, Changepoints, SegmentedFit)
    ax, first = own_axes(ax), next(iter(members.values()))
    distinct = np.unique(np.concatenate([own.series.time for own in members.values()]))
    edges = np.concatenate([distinct[:1], (distinct[1:] + distinct[:-1]) / 2, distinct[-1:]])
    if len(distinct) > 50:
        edges = np.linspace(distinct[0], distinct[-1], 51)
    for position, (name, own) in enumerate(members.items()):
        if isinstance(own, Changepoints):
            times, rises = own.changes["time"], own.changes["after"] > own.changes["before"]
        else:
            times = own.breaks["breakpoint"]
            rises = own.breaks["slope_after"] > own.breaks["slope_before"]
        for label, chosen, sign in (("up", rises, 1), ("down", ~rises, -1)):
            heights = sign * np.histogram(own.clock.numbers(times[chosen]), edges)[0]
            if name is None:
                ax.stairs(heights, edges, fill=True, color=colour(int(sign > 0)), label=label)
            else:
                shown = text(name) if sign > 0 else None
                ax.stairs(heights, edges, color=colour(position), lw=1.5, label=shown)
    ax.locator_params("y", integer=True)
    ax.yaxis.set_major_formatter(lambda value, _: f"{abs(value):g}")
    ax.set_ylabel(f"{first.row_noun}s that fall (below) or rise (above)")
    time_axis(ax, first, first.series.time_name, first.series.time)
    ax.legend(frameon=False, fontsize="small")
    return ax


def _line_and_band(
    ax: Axes, fit: SeriesFit, mask: np.ndarray, corners: ArrayLike, colours: _Colours
) -> None:
    times = np.union1d(np.linspace(fit.series.time[0], fit.series.time[-1], _POINTS), corners)
    curve = fit.predict(times, mask)
    ax.plot(times, curve["count"], color=colours.line, lw=2, label=colours.label)
    lower, upper = curve["count_lower"], curve["count_upper"]
    ax.fill_between(times, lower, upper, color=colours.line, alpha=0.2, lw=0)


def _members(fit: Any, *kinds: type) -> dict[str | None, Any]:
    members: dict[str | None, Any] = (
        {name: fit[name] for name in fit} if isinstance(fit, ConditionFits) else {None: fit}
    )
    require(next(iter(members.values())), *kinds)
    return members


def _each_condition(
    fit: Any,
    kind: type,
    draw: Callable[[Axes, Any, np.ndarray, _Colours], None],
    gene: Gene | None,
    scale: Scale,
    data: Data | None,
    ax: Axes | None,
) -> Axes:
    """The observations, under what `draw` adds."""
    members = _members(fit, kind)
    first = next(iter(members.values()))
    check_scale(scale, first)
    mask, ax, seen = one_gene(first, gene), own_axes(ax), [np.empty(0)]
    for position, (name, own) in enumerate(members.items()):
        line = colour(position)
        colours = (
            _Colours(line, "0.3", colour(1), None)
            if name is None
            else _Colours(line, line, line, text(name))
        )
        if (own := own.with_data(data)).has_data:
            seen.append(values := own.observed(mask, adjusted=True).to_numpy()[:, 0])
            shown = thinned(len(values))
            ax.scatter(
                own.series.time[shown], values[shown], color=colours.dots, **dots(len(shown))
            )
        ax.update_datalim([(time, 0) for time in own.series.time[[0, -1]]], updatey=False)
        draw(ax, own, mask, colours)
    lines = [line.get_ydata() for line in ax.lines if line.get_transform() == ax.transData]
    means = np.hstack([np.empty(0), *lines])
    values_axis(ax, first, scale, np.concatenate(seen), means, np.array([ax.dataLim.ymax]))
    ax.set_title(gene_title(first, gene))
    ax.autoscale_view(scaley=False)
    time_axis(ax, first, first.series.time_name, first.series.time)
    if None not in members:
        ax.legend(frameon=False, fontsize="small")
    return ax
