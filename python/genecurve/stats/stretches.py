"""How precisely a level or a line is known from a stretch of consecutive observations."""

import numpy as np


class Stretches:
    """Running sums over a series. A stretch is the positions from `start` up to `stop`.

    `weights` may have a row for each gene, and then so have `start` and `stop`.
    """

    def __init__(self, time: np.ndarray, weights: np.ndarray, depths: np.ndarray) -> None:
        self._origin, self._span = time[0], np.ptp(time) or 1.0
        self._time, self._weights, self._depths = time, weights, depths
        # A stretch of missing values knows no more than one observation would.
        self._least = weights.max(initial=1) if weights.ndim > 1 else 0
        self._is_unweighted = weights.ndim == 1 and (weights == 1).all()
        self._running: dict[tuple[int, int], np.ndarray] = {}

    def leverages(
        self, start: np.ndarray, stop: np.ndarray, at: np.ndarray | None = None
    ) -> np.ndarray:
        """Of each stretch's mean or, with `at`, of its own line at those times."""
        size = np.maximum(self._sum(start, stop), self._least)
        if at is None:
            return 1 / size
        centre = self._sum(start, stop, time_power=1) / size
        spread = self._sum(start, stop, time_power=2) - size * centre**2
        has_slope = (self._time[stop - 1] > self._time[start]) & (spread > 0)
        distance = (at - self._origin) / self._span - centre
        return 1 / size + distance**2 / np.where(has_slope, spread, np.inf)

    def log_variances(
        self, start: np.ndarray, stop: np.ndarray, mean: np.ndarray, dispersion: np.ndarray
    ) -> np.ndarray:
        """Of the log of each stretch's counts over its depths, whose expectation is `mean`."""
        depth, squares = (self._sum(start, stop, depth_power=own) for own in (1, 2))
        return 1 / (mean * depth) + dispersion * squares / depth**2

    def _sum(
        self, start: np.ndarray, stop: np.ndarray, time_power: int = 0, depth_power: int = 0
    ) -> np.ndarray:
        if self._is_unweighted and time_power == depth_power == 0:
            return np.subtract(stop, start, dtype=float)
        if (key := (time_power, depth_power)) not in self._running:
            unit = (self._time - self._origin) / self._span
            terms = self._weights * unit**time_power * self._depths**depth_power
            self._running[key] = _running_sums(terms)
        sums = self._running[key]
        if sums.ndim == 2:
            return (sums[:, stop] - sums[:, start]).sum(axis=0)
        rows = np.arange(sums.shape[1])[:, None]
        return (sums[:, rows, stop] - sums[:, rows, start]).sum(axis=0)


def _running_sums(terms: np.ndarray) -> np.ndarray:
    """The sums before each position, stacked on what rounding took from them (Knuth's two-sum).

    A short stretch of a long series is a small difference of large sums.
    """
    sums = np.zeros((2, *terms.shape[:-1], terms.shape[-1] + 1))
    before, after = sums[0, ..., :-1], np.cumsum(terms, axis=-1, out=sums[0, ..., 1:])
    added = after - before
    np.cumsum((before - (after - added)) + (terms - added), axis=-1, out=sums[1, ..., 1:])
    return sums
