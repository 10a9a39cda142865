"""Piecewise cubics: the one form of every basis, once it is built."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._native import core


@dataclass(frozen=True, eq=False)
class Cubics:
    """Functions that are each one cubic between neighbouring knots. The outer pieces go on."""

    knots: np.ndarray
    # Pieces by functions by the coefficients of 1, u, u^2 and u^3. On a piece, u runs from -1 to 1.
    pieces: np.ndarray

    def __post_init__(self) -> None:
        # The core trusts these sizes, and they may come from a file.
        if len(self.knots) < 2 or self.pieces.shape[::2] != (len(self.knots) - 1, 4):
            raise ValueError("A basis needs one cubic between each two knots.")

    @staticmethod
    def of(native: Any) -> "Cubics":
        return Cubics(np.array(native.knots), np.array(native.pieces))

    @staticmethod
    def through(functions: Callable[[np.ndarray], np.ndarray], knots: np.ndarray) -> "Cubics":
        """For functions that are cubic between these knots: each piece from four of its values."""
        u = np.array([-0.9, -0.3, 0.3, 0.9])
        inverse = np.linalg.inv(np.vander(u, increasing=True))
        a, b = knots[:-1, None], knots[1:, None]
        values = functions(np.ravel(a + b + u * (b - a)) / 2).reshape(len(a), len(u), -1)
        return Cubics(knots, np.ascontiguousarray((inverse @ values).mT))

    @property
    def size(self) -> int:
        return self.pieces.shape[1]

    @property
    def native(self) -> Any:
        return core.Basis(self.knots, list(self.pieces))

    def at(self, times: np.ndarray, derivative: int = 0) -> np.ndarray:
        """Times by functions."""
        return self.native.evaluate(np.ascontiguousarray(times, dtype=float), derivative)

    def combined(self, mixture: np.ndarray) -> "Cubics":
        """New functions, one for each column of `mixture`."""
        if len(mixture) != self.size:
            raise ValueError("A mixture needs a row for each function of its basis.")
        return Cubics.of(self.native.combined(mixture))
