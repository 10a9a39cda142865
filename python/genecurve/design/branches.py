"""A shared curve, and a deviation per arm that starts from zero at its fork."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from ..data.forks import Fates, Fork
from .cubics import Cubics

MOST_DF = 20

Functions = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Shape:
    df: int = 1
    knots: Literal["quantile", "even"] = "quantile"
    curvature: bool = True  # Whether the shared curve may bend beyond what the deviations can.
    # "unrelated" lets the deviations jump at the fork and differ before it.
    # "search" keeps the shared curve the same for every branchpoint.
    # "segments" has a spline for the trunk and for every arm, the reference included.
    kind: Literal["branching", "unrelated", "search", "segments"] = "branching"
    pooled: bool = False  # Drops the deviations; in a search, only the first fork's.


@dataclass(frozen=True)
class Hinge:
    """x+, then any bends, which are zero up to the fork."""

    start: float
    unit: float
    spline: Cubics | None = None

    def __call__(self, times: np.ndarray) -> np.ndarray:
        line = np.maximum(times - self.start, 0)[:, None] / self.unit
        if self.spline is None:
            return line
        knots = self.spline.knots
        bends = self.spline.at(np.clip(times, knots[0], knots[-1])) - self.spline.at(knots[:1])
        return np.hstack([line, bends[:, 2:]])


@dataclass(frozen=True)
class Deviation:
    """Columns that apply to some labels only."""

    fork: int
    name: str | None  # Of the arm; None for what all the arms of a later fork share.
    membership: np.ndarray  # Per label.
    at: Functions
    wiggliness: np.ndarray  # Of all columns but the first.
    size: int


@dataclass(frozen=True, eq=False)
class BranchDesign:
    """The columns are the shared curve's, starting with 1, x and x+, then the deviations'.

    x is the time since the first fork, in units of `unit`.
    """

    fates: Fates
    shape: Shape
    all_forks: list[Fork]
    forks: list[Fork]  # The same, with only the arms that have enough cells.
    usable: np.ndarray  # The cells with a time and, for counts, a library.
    used: np.ndarray  # Those of them that are on the trunk or on such an arm.
    probabilities: np.ndarray  # Cells by labels. Every row sums to 1.
    unit: float
    has_hinge: bool  # Whether the shared curve has the column x+.
    shared: Cubics
    deviations: list[Deviation]
    # Of the shared curve's last columns, if they are smoothed. Only fitting needs it.
    shared_wiggliness: np.ndarray = field(default_factory=lambda: np.empty(0))

    @cached_property
    def time(self) -> np.ndarray:
        """Each cell's. Those that are left out stand at the first fork."""
        return np.where(self.used, self.fates.time, self.forks[0].time)

    @property
    def n_shared(self) -> int:
        return self.shared.size

    @property
    def coverage(self) -> list[list[np.ndarray]]:
        """For each arm of `all_forks`, every cell's weight on it."""
        return [weights_on_arms(self.fates, fork, self.usable) for fork in self.all_forks]

    @property
    def is_mixture(self) -> bool:
        return bool(
            (self.probabilities[self.used & (self.time > self.forks[0].time)].max(axis=1) < 1).any()
        )

    @property
    def membership(self) -> np.ndarray:
        """Labels by deviation columns."""
        columns = [own.membership for own in self.deviations for _ in range(own.size)]
        return np.array(columns).reshape(-1, len(self.fates.names)).T

    def columns(self, deviation: Deviation) -> np.ndarray:
        earlier = self.deviations[: [own is deviation for own in self.deviations].index(True)]
        return self.n_shared + sum(own.size for own in earlier) + np.arange(deviation.size)

    def tested(self, fork: int) -> list[Deviation]:
        return [own for own in self.deviations if own.fork == fork and own.name is not None]

    def deviation_basis(self, times: np.ndarray) -> np.ndarray:
        return np.hstack([np.empty((len(times), 0)), *(own.at(times) for own in self.deviations)])

    def rows(self, times: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        return np.hstack(
            [self.shared.at(times), self.deviation_basis(times) * (probabilities @ self.membership)]
        )

    def span(self, labels: list[int]) -> tuple[float, float]:
        """From the first cell, which is on every branch, to the last that is likely on these."""
        share = (
            self.probabilities[:, labels].sum(axis=1) * self.used * (self.time > self.forks[0].time)
        )
        start, end = self.time[self.used].min(), self.time[share >= 0.1 * share.max()].max()
        return float(start), float(end)

    def arm_end(self, fork: int, arm: list[int]) -> float:
        """Where an arm of this fork forks again, or else where its cells end."""
        later = [own.time for own in self.forks[fork + 1 :] if set(own.labels) & set(arm)]
        return min([*later, self.span(arm)[1]])


def weights_on_arms(fates: Fates, fork: Fork, usable: np.ndarray) -> list[np.ndarray]:
    after = usable & (fates.time > fork.time)
    return [fates.probabilities[:, arm].sum(axis=1) * after for arm in fork.arms]
