"""What a heatmap shows: standardised curves or samples, and the order of its genes."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..design.spacing import is_uneven
from ..fits.outputs import Outputs
from ..quality.expectation import codes_of
from ..report.picture import Picture, Track
from . import style
from .columns import Colouring, column_of

POINTS = 60
_MOST_OBSERVATIONS, _MOST_CLUSTERED = 1000, 3000
_NEIGHBOURS, _MOST_SAMPLED_TIMES = 25, 12


class Block(NamedTuple):
    """Columns that belong together: one curve, or one group's samples."""

    name: str
    size: int
    times: np.ndarray | None = None  # That stand evenly from its start to its end.

    def grid(self) -> np.ndarray:
        """The time of each column."""
        assert self.times is not None
        places = np.linspace(0, 1, len(self.times))
        return np.interp(np.linspace(0, 1, self.size), places, self.times)


@dataclass(frozen=True)
class HeatTable:
    """
    Attributes
    ----------
    values
        Genes by columns, as z-scores.
    order
        Of the genes, from the top.
    bars
        The annotations, each with a value per column.
    """

    values: np.ndarray
    order: np.ndarray
    blocks: list[Block]
    bars: list[Colouring]
    names: list[str]  # Of the columns, if they are observations.


def of_curves(
    fit: Outputs, picture: Picture, genes: np.ndarray, annotate: list[Any], is_cyclic: bool
) -> HeatTable:
    """Genes go by their peaks. Cycles lose their levels, and go by their phases."""
    means = picture.bands(np.isin(np.arange(len(picture.fit.genes)), genes))[0]
    blocks = [
        Block(own.name, POINTS, _even_times(picture, own, is_cyclic)) for own in picture.tracks
    ]
    grids = [block.grid() for block in blocks]
    values = np.stack(
        [
            [np.interp(grid, track.times, own) for own in part]
            for grid, track, part in zip(
                grids, picture.tracks, picture.by_track(means), strict=True
            )
        ],
        axis=1,
    )
    if style.has_counts(fit):
        # How far below 2% of its peak a gene falls is noise.
        peaks = np.fmax.reduce(values, axis=(1, 2), keepdims=True)
        values = np.log(values + 0.02 * peaks + 1e-12)
    if is_cyclic:
        values -= values.mean(axis=2, keepdims=True)
    rows = _standardised(values.reshape(len(genes), -1))
    profiles = np.nan_to_num(rows).reshape(values.shape)
    if is_cyclic:
        wave = profiles.sum(axis=1)[:, :-1] @ np.exp(2j * np.pi * np.linspace(0, 1, POINTS)[:-1])
        order = np.argsort(np.angle(wave) % (2 * np.pi))
    else:
        # Genes that peak at the same end are ordered by where their high stretch lies.
        highs = np.maximum(profiles, 0).sum(axis=1)
        centres = highs @ np.arange(POINTS) / (highs.sum(axis=1) + 1e-12)
        peaks = np.nan_to_num(rows).argmax(axis=1)
        # Conditions share their times, so it is when a gene peaks that counts, and not where.
        has_lineages = len({own.curve.lineage for own in picture.tracks if own.curve}) > 1
        order = np.lexsort((centres, peaks if has_lineages else peaks % POINTS))
    columns = [column_of(fit, "annotate", own) for own in annotate]
    bars = [_along_curves(own, picture, grids) for own in Colouring.of_each(columns, fit)]
    return HeatTable(rows, order, blocks, bars, [])


def _even_times(picture: Picture, track: Track, is_cyclic: bool) -> np.ndarray:
    """The ends or, if a course has a few uneven times, each one, so that the early ones show."""
    ends = track.times[[0, -1]]
    if picture.dots is None or is_cyclic:
        return ends
    sampled = np.unique(picture.dots.time[picture.dots.track >= 0])
    sampled = np.union1d(ends, sampled[(ends[0] < sampled) & (sampled < ends[1])])
    return sampled if 2 < len(sampled) <= _MOST_SAMPLED_TIMES and is_uneven(sampled) else ends


def _along_curves(colouring: Colouring, picture: Picture, grids: list[np.ndarray]) -> Colouring:
    """At each point of each curve, what is typical of the observations there."""
    parts = []
    for position, (track, grid) in enumerate(zip(picture.tracks, grids, strict=True)):
        if track.curve:  # With those that it shares.
            rows, times = track.curve.cells, track.curve.times
            is_own = track.curve.weights >= 0.25 * track.curve.weights.max()
        else:
            assert picture.dots is not None
            rows, times = np.arange(len(picture.dots.time)), picture.dots.time
            is_own = picture.dots.track == position
        is_own = is_own & (grid[0] <= times) & (times <= grid[-1])
        rows, times = rows[is_own], times[is_own]
        distinct, bins = np.unique(times, return_inverse=True)
        if (n_bins := len(distinct)) > _NEIGHBOURS:
            # A few cells alone would make the bar flicker.
            n_bins = min(len(rows) // _NEIGHBOURS, POINTS)
            bins = np.searchsorted(np.linspace(grid[0], grid[-1], n_bins + 1)[1:-1], times)
        centres = pd.Series(times).groupby(bins).mean()
        typical = colouring.typical(rows, bins, n_bins)[centres.index]
        if len(typical) == 0:
            parts.append(np.full(POINTS, np.nan))
        else:
            parts.append(typical[np.abs(grid[:, None] - centres.to_numpy()).argmin(axis=1)])
    return colouring.showing(np.concatenate(parts))


def of_observations(fit: Outputs, genes: np.ndarray, annotate: list[Any]) -> HeatTable:
    """In the order of the design, which has the first bars. Alike genes are neighbours."""
    split_by = getattr(fit, "split_by", None)
    members = {level: fit[level] for level in fit} if split_by else {"": fit}  # type: ignore[attr-defined,index]
    tables, values, names, blocks = [], [], [], []
    for level, member in members.items():
        labels, rows, keys = _design_of(member)
        obs = member._members[0].dataset.observations.obs
        given = [column_of(member, "annotate", own).iloc[rows] for own in annotate]
        extra = {own.name or f"annotation {i + 1}": own.array for i, own in enumerate(given)}
        tables.append(labels.assign(**({split_by: level} if split_by else {}), **extra))
        values.append(_observed(member, genes, rows))
        names += [style.text(own) for own in obs.index[rows]]
        sizes = [len(rows)] if split_by else np.bincount(codes_of(labels[keys]))
        blocks += [Block("", int(size)) for size in sizes]
    table, joined = pd.concat(tables, ignore_index=True), np.vstack(values).T
    if style.has_counts(fit):
        joined = np.log2(joined + 1)
    standardised = _standardised(joined)
    bars = Colouring.of_each([own for _, own in table.items()], fit)
    return HeatTable(standardised, _alike_first(np.nan_to_num(standardised)), blocks, bars, names)


def _design_of(fit: Any) -> tuple[pd.DataFrame, np.ndarray, list[str]]:
    """The compared labels of the drawn observations, their positions, and the groups' names."""
    labelling = fit._labelling()
    groups = list(labelling.groups)
    shown = [*groups, *filter(None, [labelling.time])]
    labels = labelling.labels.reset_index(drop=True)
    labels = labels.iloc[np.sort(style.thinned(len(labels), _MOST_OBSERVATIONS))]
    labels = labels.sort_values([*shown, *filter(None, [labelling.subject])], kind="stable")
    return labels[shown].reset_index(drop=True), labelling.rows[labels.index], groups


def _observed(fit: Any, genes: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """These observations by genes. A few genes at a time, since all their cells are read."""
    first = fit._members[0]
    count = len(first.dataset.observations)
    places = np.zeros(count, int)
    shown = np.arange(count)[first._shown_observations]
    places[shown] = np.arange(len(shown))
    blocks = np.array_split(genes, min(len(genes), len(genes) * count // 2**22 + 1))
    return np.hstack(
        [first.observed(own, adjusted=True).to_numpy()[places[rows]] for own in blocks]
    )


def _standardised(rows: np.ndarray) -> np.ndarray:
    """What is missing stays so."""
    table = pd.DataFrame(rows.T)
    return ((table - table.mean()) / (table.std(ddof=0) + 1e-9)).to_numpy().T


def _alike_first(rows: np.ndarray) -> np.ndarray:
    centres = np.maximum(rows, 0) @ np.arange(rows.shape[1]) / (np.maximum(rows, 0).sum(1) + 1e-12)
    if not 2 < len(rows) <= _MOST_CLUSTERED:
        return np.argsort(centres, kind="stable")
    from scipy.cluster.hierarchy import leaves_list, linkage  # It is slow to import.

    order = leaves_list(linkage(rows, "ward", optimal_ordering=len(rows) <= 300))
    half = len(order) // 2
    return order if centres[order[:half]].mean() <= centres[order[half:]].mean() else order[::-1]
