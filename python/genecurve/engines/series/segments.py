"""The stretches of a series between its changes."""

from typing import NamedTuple

import numpy as np

from .series import Series


class Segments(NamedTuple):
    """Arrays with an entry per segment, gene after gene. Positions are in order of time."""

    gene: np.ndarray
    start: np.ndarray  # The position of its first observation.
    stop: np.ndarray  # One past its last.
    first_level: np.ndarray  # At offset 0. The two differ only if segments are lines.
    last_level: np.ndarray
    earliest_stop: np.ndarray  # The 95% interval of `stop`.
    latest_stop: np.ndarray

    @classmethod
    def of(cls, series: Series, rows: np.ndarray) -> "Segments":
        """From the core's rows, which count distinct times."""
        stop, earliest, latest = series.firsts[rows[:, [1, 4, 5]].T.astype(int)].astype(int)
        start = np.roll(stop, 1) % len(series.time)
        return cls(rows[:, 0].astype(int), start, stop, rows[:, 2], rows[:, 3], earliest, latest)

    def levels(self, time: np.ndarray, rows: np.ndarray, at: np.ndarray) -> np.ndarray:
        """Of the segments in `rows`, at the times `at`. `time` is each observation's."""
        first, rise = self.first_level[rows], self.last_level[rows] - self.first_level[rows]
        if not rise.any():
            return first
        begins, ends = time[self.start[rows]], time[self.stop[rows] - 1]
        return first + rise * (at - begins) / np.where(ends > begins, ends - begins, 1)

    def squares(self, time: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Each segment's sum of squared residuals. `values` is observations by genes."""
        sizes = self.stop - self.start
        if (self.first_level == self.last_level).all():
            fitted = self.first_level.repeat(sizes)
        else:
            rows = np.arange(len(sizes)).repeat(sizes).reshape(-1, len(time))
            fitted = self.levels(time, rows, time).ravel()
        return np.add.reduceat((values.T.ravel() - fitted) ** 2, sizes.cumsum() - sizes)
