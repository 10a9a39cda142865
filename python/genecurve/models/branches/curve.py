"""A branch's curve, from the start of the trunk."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...design.branches import BranchDesign
from ...design.curve import Curve


@dataclass(frozen=True, eq=False)
class BranchCurve(Curve):
    design: BranchDesign
    position: int  # Of its label among the design's.
    lineage: str
    cells: np.ndarray
    times: np.ndarray
    weights: np.ndarray
    condition: None = None

    @classmethod
    def of(cls, design: BranchDesign, position: int) -> "BranchCurve":
        weights = design.probabilities[:, position] * design.used
        cells, name = np.flatnonzero(weights), design.fates.names[position]
        return cls(design, position, name, cells, design.time[cells], weights[cells])

    @cached_property
    def span(self) -> tuple[float, float]:
        return self.design.span([self.position])

    @property
    def size(self) -> int:
        return self.design.n_shared

    def rows(self, times: np.ndarray, n_columns: int) -> np.ndarray:
        (start, end), on_branch = self.span, np.eye(len(self.design.fates.names))[[self.position]]
        rounding = 1e-6 * (end - start)
        inside = (times >= start - rounding) & (times <= end + rounding)
        rows = self.design.rows(np.where(inside, times, start), on_branch)
        return np.where(inside[:, None], rows, np.nan)
