"""Where the observations lie in a model's design, as far as their depth needs to know."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .composition import indicators, stretches

_CELLS_PER_BIN = 20
# A factor with more names donors or plates, and their bins of cells would cost their cube.
_MOST_LEVELS = 100


@dataclass(frozen=True)
class Layout:
    """
    Attributes
    ----------
    used
        Which observations the model fits.
    times, factors
        Each one's time, and the codes of its lineage, condition and the like.
    terms
        The columns of each of the design's terms, if it has a matrix.
    n_main_effects
        How many of the first terms hold no other.
    samples
        If the last factor is the cells' condition: the code of each one's donor within it.
    """

    used: np.ndarray
    times: np.ndarray
    factors: Sequence[np.ndarray] = ()
    terms: Sequence[np.ndarray] | None = None
    n_main_effects: int = 0
    samples: np.ndarray | None = None

    @classmethod
    def of_frame(cls, frame: pd.DataFrame, terms: Mapping[str, np.ndarray]) -> "Layout":
        """Of a formula's variables and fixed terms. Its first number serves as the time."""
        # By name, so that the order of the formula changes nothing.
        names = sorted(terms, key=lambda name: (name.count(":"), name))
        columns, n_main_effects = (
            [terms[name] for name in names],
            sum(":" not in own for own in names),
        )
        numbers, factors = frame.select_dtypes("number"), frame.select_dtypes("category")
        times = numbers.iloc[:, 0].to_numpy() if numbers.shape[1] else np.zeros(len(frame))
        codes = [column.cat.codes.to_numpy() for _, column in factors.items()]
        codes = [own for own in codes if own.max() < _MOST_LEVELS]
        return cls(np.ones(len(frame), dtype=bool), times, codes, columns, n_main_effects)

    def columns(self) -> Sequence[np.ndarray]:
        """The terms or, without any, stretches of time."""
        if self.terms is not None:
            return self.terms
        return [indicators(stretches(self.times, len(self.times) // 2))]

    def bins(self) -> np.ndarray:
        """A code for each stretch of time within each combination of factors; -1 if not used."""
        used, curve = self.used, np.zeros(self.used.sum(), dtype=int)
        for factor in self.factors:
            curve = pd.factorize(curve * (factor.max() + 1) + factor[used])[0]
        stretch = stretches(self.times[used], len(curve) // (_CELLS_PER_BIN * (curve.max() + 1)))
        bins = np.full(len(used), -1)
        bins[used] = pd.factorize(curve * (stretch.max() + 1) + stretch)[0]
        return bins
