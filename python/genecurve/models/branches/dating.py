"""When a difference between arms starts, from the residuals of genes that show it.

Each cell gets one score of how much it looks like its own arm. The score's mean is zero before the
fork and rises after it, and its variance is measured, so correlated genes are allowed for.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.special import chdtri

_MOST_BINS, _FEWEST_PER_BIN = 150, 8
_WINDOW, _STRIDE = 0.2, 0.05  # As shares of the cells.
# Genes are weighted by the first window in which the score reaches this z. Later ones would favour
# genes that start late.
_CLEAR_Z = 10.0
# The rise is 1 - exp(-(x / scale) ** power). A large scale makes it a line, a parabola or a cubic.
_POWERS, _SCALES = (1, 2, 3), np.geomspace(0.015, 3, 50)


class Onset(NamedTuple):
    time: float
    lower: float
    upper: float


@dataclass(frozen=True)
class Cells:
    """In order of time."""

    times: np.ndarray
    bins: np.ndarray
    contrasts: np.ndarray  # Cells by arms: its share in each, less that of cells like it.
    residuals: np.ndarray  # Cells by genes, from one curve for all arms.

    @classmethod
    def of(
        cls, times: np.ndarray, shares: np.ndarray, donors: np.ndarray, residuals: np.ndarray
    ) -> "Cells":
        bins = _bins(times, int(np.clip(len(times) // _FEWEST_PER_BIN, 1, _MOST_BINS)))
        # What the one curve misses, at some time or in some donor, then cancels between the arms.
        contrasts = _centred(shares, donors * _MOST_BINS + _bins(times, 10))
        return cls(times, bins, _centred(contrasts, bins), residuals)

    def scores(self, window: slice, scored: slice) -> tuple[np.ndarray, np.ndarray]:
        """The genes are weighted by their differences in the window, less the cell's own part.

        Returns each cell's score, and its expected value where the window's differences hold.
        """
        residuals, inside = self.residuals[scored], np.zeros((len(self.times), 1))
        inside[window] = 1
        expected = np.zeros_like(residuals)
        for contrast in self.contrasts.T:
            terms = contrast[window, None] * self.residuals[window]
            own = inside[scored] * contrast[scored, None] * residuals
            z = (terms.sum(axis=0) - own) / np.sqrt(((terms**2).sum(axis=0) - own**2).clip(1e-12))
            # Genes that do not differ there yet would only add noise.
            expected += contrast[scored, None] * z**3 / (z**2 + 4)
        return (expected * residuals).sum(axis=1), (expected**2).sum(axis=1)


def date_onset(cells: Cells, candidates: np.ndarray, level: float) -> Onset | None:
    """None if no cell's score shows a difference.

    How gently the rise starts can hardly be told, so the interval is the union of each power's.
    """
    windows = _windows(cells.times)
    strengths = np.array([_z(cells.scores(own, own)[0]) for own in windows])
    if strengths.max() <= 0:
        return None
    first = int(np.argmax(strengths >= min(strengths.max(), _CLEAR_Z)))
    scores, sizes = cells.scores(windows[first], slice(None))
    # What a difference does later, as it fades or turns or other genes join in, is left out.
    following = windows[first : first + 1 + round(_WINDOW / _STRIDE)]
    heights = [scores[own].sum() / max(sizes[own].sum(), 1e-12) for own in following]
    kept = slice(following[int(np.argmax(heights))].stop)
    rising = cells.times[kept], cells.bins[kept], scores[kept], sizes[kept]
    deviances = _deviances(*rising, candidates)

    cutoff, best = chdtri(1, 1 - level), deviances.min(axis=1)
    inside = candidates[(deviances <= best[:, None] + cutoff).any(axis=0)]
    # The estimate is of the sharpest start that fits.
    power = np.argmax(best <= best.min() + cutoff)
    return Onset(float(candidates[deviances[power].argmin()]), inside[0], inside[-1])


def _deviances(
    times: np.ndarray, bins: np.ndarray, scores: np.ndarray, sizes: np.ndarray, starts: np.ndarray
) -> np.ndarray:
    """Powers by starts, at the best scale and height, by weighted least squares on the bins."""
    counts = np.bincount(bins)
    totals, masses = np.bincount(bins, scores), np.bincount(bins, sizes) + 1e-12
    means, centres = totals / masses, np.bincount(bins, times) / counts
    squares = np.bincount(bins, (scores - sizes * means[bins]) ** 2)
    squares = squares * counts / np.maximum(counts - 1, 1)
    # A bin's own few cells would give it a noisy weight.
    nearby = uniform_filter1d(np.array([squares, masses]), 1 + len(counts) // 8, mode="constant")
    weights = masses * nearby[1] / np.maximum(nearby[0], 1e-6 * squares.mean() + 1e-300)

    since = np.maximum(centres - starts[:, None], 0) / max(np.ptp(times), 1e-300)
    deviances = []
    for power in _POWERS:
        rises = -np.expm1(-((since / _SCALES[:, None, None]) ** power))
        gains = (rises @ (weights * means)).clip(0) ** 2 / (rises**2 @ weights + 1e-300)
        deviances.append(-gains.max(axis=0))
    return np.array(deviances)


def _windows(times: np.ndarray) -> list[slice]:
    """They never part cells of one time."""
    starts = np.arange(0, 1 - _WINDOW + _STRIDE / 2, _STRIDE)
    firsts, lasts = np.quantile(times, np.clip([starts, starts + _WINDOW], 0, 1), method="nearest")
    ends = zip(np.searchsorted(times, firsts), np.searchsorted(times, lasts, "right"), strict=True)
    return [slice(*own) for own in dict.fromkeys(ends)]


def _bins(times: np.ndarray, n_bins: int) -> np.ndarray:
    """Of about equal numbers of cells, counted from 0 with no gaps."""
    ranks = np.searchsorted(times, times)
    return np.unique(ranks * n_bins // len(times), return_inverse=True)[1]


def _centred(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    sums = np.array([np.bincount(groups, column) for column in values.T]).T
    return values - sums[groups] / np.bincount(groups)[groups, None]


def _z(scores: np.ndarray) -> float:
    return float(scores.sum() / (np.sqrt(len(scores)) * scores.std() + 1e-12))
