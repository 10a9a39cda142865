"""Each sample's cells in a few numbers. Nothing later needs the cells."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...data.trajectory import Trajectory

N_BINS = 200
_ROOT_SHARE = 0.05  # The earliest cells, whose weights are those of a cell with no fate yet.
_WEIGHT_STEPS, _MOST_KINDS = 20, 30_000
_LINEAGES_PER_KEY = 7  # As many as a 64-bit key holds, beside the number of a cell.
_MOST_STEPS, _TOLERANCE = 500, 1e-5


@dataclass(frozen=True)
class Summaries:
    """Arrays are lineages by samples, unless they say otherwise."""

    cells: np.ndarray  # The sum of the weights.
    mean_times: np.ndarray  # NaN without cells.
    time_variances: np.ndarray  # Per lineage: of a cell's time within its sample.
    spans: np.ndarray  # Lineages by first and last time.
    histograms: np.ndarray  # Lineages by samples by `N_BINS` even steps of the span.
    shares: np.ndarray  # Of the sample's cells that take this fate.
    decided: np.ndarray  # How many cells with a sure fate would say as much about that share.


def summarise(trajectory: Trajectory, sample_of_cell: np.ndarray, n_samples: int) -> Summaries:
    """Shared cells are divided between lineages as their own sample's fates are.

    With the weights as given, a delay would look like a change of fate, and the reverse.
    """
    used = slice(None) if trajectory.used.all() else np.flatnonzero(trajectory.used)
    samples, weights = sample_of_cell[used], np.ascontiguousarray(trajectory.weight[used].T)
    all_times = trajectory.time[used].T
    likelihoods = weights / _root_weights(all_times[0], weights)[:, None]
    shares, decided = _fates(likelihoods, samples, n_samples)
    # The floor keeps every lineage's span, and a sample with no decided cell divides evenly.
    likelihoods *= np.nan_to_num(shares, nan=1).clip(min=1e-12)[:, samples]
    likelihoods *= weights.sum(axis=0) / likelihoods.sum(axis=0)
    parts = []
    for times, own in zip(all_times, likelihoods, strict=True):
        on = slice(None) if own.all() else np.flatnonzero(own)
        parts.append(_along(times[on], own[on], samples[on], n_samples))
    cells, means, variances, spans, histograms = map(np.array, zip(*parts, strict=True))
    return Summaries(cells, means, variances, spans, histograms, shares, decided)


def _along(
    times: np.ndarray, weights: np.ndarray, samples: np.ndarray, n_samples: int
) -> tuple[np.ndarray, np.ndarray, float, tuple[float, float], np.ndarray]:
    cells = np.bincount(samples, weights, n_samples)
    means = np.bincount(samples, weights * times, n_samples) / np.where(cells > 0, cells, np.nan)
    variance = float(np.average((times - means[samples]) ** 2, weights=weights))
    first, last = times.min(), times.max()
    bins = np.minimum(((times - first) / (last - first or 1) * N_BINS).astype(int), N_BINS - 1)
    histograms = np.bincount(samples * N_BINS + bins, weights, n_samples * N_BINS)
    return cells, means, variance, (first, last), histograms.reshape(n_samples, N_BINS)


def _fates(
    of_cells: np.ndarray, sample_of_cell: np.ndarray, n_samples: int
) -> tuple[np.ndarray, np.ndarray]:
    """The shares as mixture proportions, by EM (Saerens et al. 2002), and their worth in cells.

    A cell that several lineages share then says nothing about which of them it will take.
    """
    samples, counts, likelihoods = _kinds_of_cell(of_cells, sample_of_cell)

    def totals(values: np.ndarray) -> np.ndarray:
        return np.array([np.bincount(samples, counts * own, n_samples) for own in values])

    sizes = totals(np.ones((1, len(samples))))
    shares = np.full((len(likelihoods), n_samples), 1 / len(likelihoods))
    for _ in range(_MOST_STEPS):
        chances = likelihoods * shares[:, samples]
        chances /= chances.sum(axis=0)
        shares, previous = totals(chances) / np.maximum(sizes, 1e-300), shares
        if np.abs(shares - previous).max() < _TOLERANCE:
            break
    # Louis (1982): the information is that of sure fates, less what is not known of them.
    decided = sizes - totals(chances * (1 - chances)) / np.maximum(shares * (1 - shares), 1e-12)
    return np.where(sizes > 0, shares, np.nan), np.maximum(decided, sizes > 0)


def _kinds_of_cell(
    likelihoods: np.ndarray, samples: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cells of one sample with about the same weights are one kind.

    Returns each kind's sample and number of cells, and its likelihoods as lineages by kinds.
    """
    scales = _WEIGHT_STEPS / likelihoods.max(axis=0)
    steps, kinds = np.array([(own * scales + 0.5).astype(np.uint8) for own in likelihoods]), samples
    for first in range(0, len(steps), _LINEAGES_PER_KEY):
        for own in steps[first : first + _LINEAGES_PER_KEY]:
            kinds = kinds * (_WEIGHT_STEPS + 1) + own
        kinds = pd.factorize(kinds)[0]
    counts, examples = np.bincount(kinds).astype(float), np.empty(kinds.max() + 1, int)
    examples[kinds] = np.arange(len(kinds))
    counts[steps[:, examples].min(axis=0) == _WEIGHT_STEPS] = 0
    if len(counts) > _MOST_KINDS:
        # Soft weights on many lineages make most cells unique, so a draw of the rare kinds is kept.
        chances = np.minimum(counts * _MOST_KINDS / counts.sum(), 1)
        is_kept = np.random.default_rng(0).random(len(counts)) < chances
        counts = np.where(is_kept, counts / np.maximum(chances, 1e-300), 0)
    examples = examples[counts > 0]
    return samples[examples], counts[counts > 0], steps[:, examples] / _WEIGHT_STEPS


def _root_weights(times: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Even, unless the earliest cells of the first lineage are on all with other weights."""
    on_first = weights[0] > 0
    early = weights[:, on_first & (times <= np.quantile(times[on_first], _ROOT_SHARE))]
    early = early[:, early.all(axis=0)]
    return early.mean(axis=1) if early.size else np.ones(len(weights))
