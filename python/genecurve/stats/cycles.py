"""Peaks, amplitudes and phases of cycles. Times are shares of a period; rows are genes."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import betaln, gammaln

from .tails import log_f_tails

# Common phases to try, in radians: all around, and then ever nearer to the best.
_TRIALS = np.arange(18) * np.pi / 9, *(np.linspace(-1, 1, 13) * np.pi / 9 / 6**i for i in range(4))


class Peak(NamedTuple):
    """The interval runs forward from `lower` to `upper`, perhaps through the end of the cycle."""

    time: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


def peak(links: np.ndarray, slope_ses: np.ndarray, critical: np.ndarray) -> Peak:
    """From a curve at even times, and the SEs of its rise from each to the next.

    The interval is the stretch about the peak in which the slope could be zero, which for a cosine
    is Fieller's. If that is the whole cycle, it is from 0 to 1.
    """
    size = links.shape[1]
    places = (links.argmax(axis=1)[:, None] + np.arange(size)) % size
    rises = np.take_along_axis(np.roll(links, -1, axis=1) - links, places, axis=1)
    scores, top = rises / (np.take_along_axis(slope_ses, places, axis=1) + 1e-300), places[:, 0]
    # A rise belongs halfway between two times.
    time = top - 0.5 + rises[:, -1] / (rises[:, -1] - rises[:, 0] + 1e-300)
    after = _steps_to(-np.c_[scores[:, -1], scores], critical)
    before = _steps_to(np.c_[scores[:, 0], scores[:, ::-1]], critical)
    is_whole = ~(before + after - 1 < size)
    lower = np.where(is_whole, 0, (top + 0.5 - before) / size % 1)
    upper = np.where(is_whole, 1, (top - 0.5 + after) / size % 1)
    return Peak(*np.where(np.isnan(time), np.nan, [time / size % 1, lower, upper]))


def _steps_to(scores: np.ndarray, critical: np.ndarray) -> np.ndarray:
    """How far from the first of these they pass the critical value, or NaN if they never do."""
    is_past, genes = scores[:, 1:] > critical[:, None], np.arange(len(scores))
    last = is_past.argmax(axis=1)
    below, above = scores[genes, last], scores[genes, last + 1]
    share = (critical - below) / np.where(above > below, above - below, 1)
    return np.where(is_past.any(axis=1), last + share, np.nan)


class Harmonics(NamedTuple):
    """Each condition's coefficients of the cosine and the sine."""

    values: np.ndarray  # Genes by conditions by 2.
    covariance: np.ndarray  # Genes by conditions by 2 by conditions by 2.

    @property
    def amplitudes(self) -> np.ndarray:
        return np.linalg.norm(self.values, axis=2)

    @property
    def phases(self) -> np.ndarray:
        return np.arctan2(self.values[..., 1], self.values[..., 0]) / (2 * np.pi)

    def amplitude_covariance(self) -> np.ndarray:
        return self._along(self._outward)

    def phase_covariance(self) -> np.ndarray:
        across = self._outward[..., ::-1] * [-1, 1]
        return self._along(across / (2 * np.pi * self.amplitudes[..., None] + 1e-100))

    def unequal_amplitudes(self) -> np.ndarray:
        """Wald's chi-square, on one degree of freedom fewer than the conditions."""
        rows = np.diff(np.eye(self.values.shape[1]), axis=0)
        gaps, covariance = self.amplitudes @ rows.T, rows @ self.amplitude_covariance() @ rows.T
        return np.vecdot(gaps, np.linalg.solve(covariance, gaps[..., None])[..., 0])

    def unequal_phases(self) -> tuple[np.ndarray, np.ndarray]:
        """The likelihood ratio against one phase for all, and its degrees of freedom.

        Wald's test would find a shift wherever a condition has no rhythm, and so no phase. Here the
        null then gives that one no amplitude, which counts as a further constraint.
        """
        precisions = np.linalg.inv(np.einsum("gcicj->gcij", self.covariance))
        weighted = (precisions @ self.values[..., None])[..., 0]

        def fit(at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            rays = np.stack([np.cos(at), np.sin(at)], axis=-2)[:, None]
            scores = (weighted[..., None] * rays).sum(axis=2)
            information = (precisions @ rays * rays).sum(axis=2)
            return (scores.clip(min=0) ** 2 / information).sum(axis=1), (scores <= 0).sum(axis=1)

        best, genes = np.zeros((len(weighted), 1)), np.arange(len(weighted))
        for offsets in _TRIALS:
            explained, n_flat = fit(best + offsets)
            chosen = explained.argmax(axis=1)
            best = best + offsets[chosen, None]
        left = np.vecdot(weighted, self.values).sum(axis=1) - explained[genes, chosen]
        return np.maximum(left, 0), self.values.shape[1] - 1 + n_flat[genes, chosen]

    @property
    def _outward(self) -> np.ndarray:
        angles = 2 * np.pi * self.phases
        return np.stack([np.cos(angles), np.sin(angles)], axis=-1)

    def _along(self, gradients: np.ndarray) -> np.ndarray:
        return np.einsum("gci,gcidj,gdj->gcd", gradients, self.covariance, gradients)


def clearest_pair(
    values: np.ndarray, covariance: np.ndarray, is_circular: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Of the differences between two conditions, the most significant: its place among all pairs,
    its value and its SE.
    """
    first, second = np.array(list(combinations(range(values.shape[1]), 2))).T
    gaps = values[:, second] - values[:, first]
    gaps = (gaps + 0.5) % 1 - 0.5 if is_circular else gaps
    variances = covariance[:, first, first] + covariance[:, second, second]
    ses = np.sqrt(variances - 2 * covariance[:, first, second])
    pair, genes = np.nan_to_num(np.abs(gaps) / ses).argmax(axis=1), np.arange(len(values))
    return pair, gaps[genes, pair], ses[genes, pair]


def log_searched_tail(
    stat: np.ndarray, size: np.ndarray, df: np.ndarray, length: float
) -> np.ndarray:
    """log(p) of an F statistic times `size` at its best frequency (Davies 2002).

    `length` is the range of frequencies, in radians, times the SD of the times.
    """
    df = np.minimum(df, 1e7)
    share = np.clip(stat / (stat + df), 1e-300, 1 - 1e-16)
    constant = gammaln((size + df - 1) / 2) - gammaln((size + df) / 2) - betaln(size / 2, df / 2)
    shape = (size - 1) / 2 * np.log(share) + (df - 1) / 2 * np.log1p(-share)
    crossings = np.log(length / np.sqrt(np.pi)) + constant + shape
    with np.errstate(invalid="ignore"):
        bound = np.logaddexp(log_f_tails(stat, size, df), crossings)
    # Crossings of a low level come nearly at random, and their bound would pass 1.
    return np.where(bound > -20, np.log(-np.expm1(-np.exp(bound.clip(-20, 5)))), bound)
