"""Quantiles of one array with no NaN.

NumPy vectorises a sort, and a partition at one place, but not the partition at several places that
np.quantile and np.median use. They are several times slower than these.
"""

import numpy as np
from numpy.typing import ArrayLike


def quantile(values: np.ndarray, share: float) -> float:
    place, fraction = divmod((len(values) - 1) * share, 1)
    parted = np.partition(values, int(place))
    low = float(parted[int(place)])
    return low + fraction * (float(parted[int(place) + 1 :].min()) - low) if fraction else low


def quantiles(values: np.ndarray, shares: ArrayLike) -> np.ndarray:
    ranks = np.arange(len(values))
    return np.interp(np.multiply(shares, ranks[-1]), ranks, np.sort(values))
