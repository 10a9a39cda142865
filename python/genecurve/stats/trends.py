"""Smooth trends across genes."""

from dataclasses import dataclass

import numpy as np

from .._native import core


@dataclass(frozen=True)
class Trend:
    """Straight between increasing knots, and flat beyond them."""

    knots: np.ndarray
    values: np.ndarray

    @classmethod
    def flat(cls, value: float) -> "Trend":
        return cls(np.zeros(1), np.array([float(value)]))

    @classmethod
    def lowess(cls, x: np.ndarray, y: np.ndarray, span: float) -> "Trend":
        order = np.argsort(x)
        return cls(*core.lowess(x[order], y[order], span))

    def at(self, x: np.ndarray) -> np.ndarray:
        return core.broken_line(self.knots, self.values, x.ravel()).reshape(x.shape)


def tricube_weights(x: np.ndarray, places: np.ndarray, span: float) -> np.ndarray:
    """Places by points: weights that fall to zero beyond the nearest share `span` of the points."""
    distances = np.abs(x - places[:, None])
    rank = min(int(span * len(x)), len(x) - 1)
    reach = np.partition(distances, rank, axis=1)[:, [rank]] * (1 + 1e-9) + 1e-12
    scaled = distances / reach
    roots = np.maximum(1 - scaled * scaled * scaled, 0)
    return roots * roots * roots
