"""Which samples follow one another in time."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

# Fewer unreplicated times than this say nothing about serial correlation.
_SHORTEST_LONE_SERIES = 8


@dataclass(frozen=True)
class Series:
    order: np.ndarray  # The samples, series after series and in time order within each.
    # In that order, the time since the sample before, over the median such gap; inf at a start.
    gaps: np.ndarray
    of_sample: np.ndarray

    @classmethod
    def independent(cls, n_samples: int) -> "Series":
        return cls(np.arange(n_samples), np.full(n_samples, np.inf), np.arange(n_samples))

    @property
    def repeats(self) -> bool:
        return bool(np.isfinite(self.gaps).any())


def find_series(
    time: np.ndarray, subject: pd.Series | None, factors: pd.DataFrame
) -> Series | None:
    """A subject's samples or, with no subjects, all of them; split by the factors, in turn, for as
    long as times repeat. None if times repeat even so.
    """
    of_sample = np.zeros(len(time), dtype=np.int64)
    for key in [subject, *(factors[name] for name in factors)]:
        if key is not None:
            codes, levels = pd.factorize(key, sort=True)
            of_sample = np.unique(of_sample * len(levels) + codes, return_inverse=True)[1]
        order = np.lexsort((time, of_sample))
        gaps = np.where(np.diff(of_sample[order]) == 0, np.diff(time[order]), np.inf)
        if (gaps > 0).all():
            break
    else:
        return None
    within = gaps[np.isfinite(gaps)]
    if len(within) == 0 or (
        subject is None and np.bincount(of_sample).max() < _SHORTEST_LONE_SERIES
    ):
        return Series.independent(len(time))
    return Series(order, np.r_[np.inf, gaps / np.median(within)], of_sample)
