"""Whether a gene changes at different times in two conditions, by its profile likelihoods.

Time is cut into cells. A profile is a row: its gene, its kind, its time, the deviance that the
change gains, and then the least deviance that it loses if it moves into each cell.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc, stdtrit

from .series import Series

_MOST_CELLS = 160
_GENE, _KIND, _TIME, _GAIN, _LOSSES = range(5)
# Steps come first. Within each, a fall and then a rise, of the level or of the slope.
KINDS = ("step down", "step up", "bend down", "bend up")


def cells_of(series: Series, for_bends: bool) -> np.ndarray:
    """Their edges. A step lies between two times, but a bend can be placed more finely."""
    times = series.time[series.firsts[:-1]]
    per_gap = max(_MOST_CELLS // (len(times) - 1), 1) if for_bends else 1
    size = min(per_gap * (len(times) - 1), _MOST_CELLS)
    return np.interp(np.linspace(0, len(times) - 1, size + 1), np.arange(len(times)), times)


def step_losses(losses: np.ndarray, times: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """From the loss in each gap between these distinct times, to the least in each cell."""
    first = np.searchsorted(times, cells[:-1], "right") - 1
    stop = np.searchsorted(times, cells[1:], "left")
    by_cell = [
        losses[:, max(a, 0) : b].min(axis=1, initial=np.inf)
        for a, b in zip(first, stop, strict=True)
    ]
    return np.column_stack(by_cell)


def bend_losses(losses: np.ndarray, places: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """From the loss at each edge, to the least in each cell."""
    by_cell = np.minimum(losses[:, 1:], losses[:, :-1])
    by_cell[(cells[:-1] <= places[:, None]) & (places[:, None] <= cells[1:])] = 0
    return by_cell


class Delays(NamedTuple):
    """Per gene, how much later its change is in one condition. NaN if the two share none."""

    kind: np.ndarray
    time: np.ndarray  # In the reference.
    delay: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    stat: np.ndarray
    log_pvalue: np.ndarray


def compare_timing(
    reference: np.ndarray,
    other: np.ndarray,
    cells: np.ndarray,
    n_genes: int,
    df: float,
    level: float,
) -> Delays:
    """Of two conditions' profiles. `df` is that of the noise."""
    found = np.full((len(Delays._fields), n_genes), np.nan)
    bend_cut = stdtrit(df, (1 + level) / 2) ** 2
    step_cut = -2 * np.log(1 - np.sqrt(level))
    ours, theirs = (
        np.searchsorted(own[:, _GENE], np.arange(n_genes + 1)) for own in (reference, other)
    )
    for gene in np.flatnonzero((np.diff(ours) > 0) & (np.diff(theirs) > 0)):
        pair = _clearest_pair(
            reference[ours[gene] : ours[gene + 1]], other[theirs[gene] : theirs[gene + 1]]
        )
        if pair is None:
            continue
        first, second = pair
        is_step, delay = first[_KIND] < 2, second[_TIME] - first[_TIME]
        losses = np.maximum(first[_LOSSES:, None], 0) + np.maximum(second[_LOSSES:], 0)
        before, after = np.nonzero(losses <= (step_cut if is_step else bend_cut))
        lower = (cells[after] - cells[before + 1]).min(initial=delay)
        upper = (cells[after + 1] - cells[before]).max(initial=delay)
        # Where neither can reach the other's time, one of them would have to vanish.
        stat = min(losses.diagonal().min(), max(min(first[_GAIN], second[_GAIN]), 0))
        found[:-1, gene] = first[_KIND], first[_TIME], delay, lower, upper, stat
    kind, stat = found[0], found[-2]
    with np.errstate(divide="ignore"):
        # A step's likelihood ratio is the larger of two exponentials (Siegmund 1988).
        of_steps = np.log(2 - np.exp(-stat / 2)) - stat / 2
        found[-1] = np.where(kind < 2, of_steps, np.log(np.maximum(fdtrc(1, df, stat), 1e-300)))
    return Delays(*found)


def _clearest_pair(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Changes of one kind pair off in order or, if their numbers differ, with the nearest."""
    pairs: list[tuple[np.ndarray, np.ndarray]] = []
    for kind in np.intersect1d(first[:, _KIND], second[:, _KIND]):
        ours, theirs = first[first[:, _KIND] == kind], second[second[:, _KIND] == kind]
        distances = np.abs(ours[:, None, _TIME] - theirs[:, _TIME])
        if len(ours) > len(theirs):
            ours = ours[distances.argmin(axis=0)]
        elif len(ours) < len(theirs):
            theirs = theirs[distances.argmin(axis=1)]
        pairs += zip(ours, theirs, strict=True)
    return max(pairs, key=lambda pair: min(pair[0][_GAIN], pair[1][_GAIN]), default=None)
