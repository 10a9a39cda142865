"""A shared curve, and a deviation per arm that starts from zero at its fork."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import compress, pairwise
from typing import Literal

import numpy as np

from .._native import core
from ..data.forks import Fates, Fork
from .smooths import Pieces, Spline, orthonormal_spline, place_knots

MOST_DF = 20
_FEWEST_CELLS = 5
_SHARED_KNOTS = 7

Functions = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Shape:
    df: int = 1
    knots: Literal["quantile", "even"] = "quantile"
    curvature: bool = True  # Whether the shared curve may bend beyond what the deviations can.
    # "unrelated" lets the deviations jump at the fork and differ before it.
    # "search" keeps the shared curve the same for every branchpoint.
    kind: Literal["branching", "unrelated", "search"] = "branching"
    pooled: bool = False  # Drops the deviations, whatever the kind.


@dataclass(frozen=True)
class Hinge:
    """x+, then any bends, which are zero up to the fork."""

    start: float
    unit: float
    spline: Spline | None = None

    def __call__(self, times: np.ndarray) -> np.ndarray:
        line = np.maximum(times - self.start, 0)[:, None] / self.unit
        if self.spline is None:
            return line
        knots = self.spline.knots
        bends = self.spline.at(np.clip(times, knots[0], knots[-1])) - self.spline.at(knots[:1])
        return np.hstack([line, bends[:, 2:]])


@dataclass(frozen=True)
class SharedCurve:
    hinge: Hinge
    has_hinge: bool
    knots: np.ndarray
    explained: np.ndarray  # The lines' part in each bend.
    mixture: np.ndarray

    def __call__(self, times: np.ndarray) -> np.ndarray:
        plain, bends = self.parts(times)
        return np.hstack([plain, (bends - plain @ self.explained) @ self.mixture])

    def parts(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        after, x = self.hinge(times), (times - self.hinge.start) / self.hinge.unit
        plain = np.column_stack([np.ones(len(times)), x, after[:, : int(self.has_hinge)]])
        return plain, np.hstack([core.natural_spline(self.knots).evaluate(times), after[:, 1:]])


@dataclass(frozen=True)
class Deviation:
    """Columns that apply to some labels only."""

    fork: int
    name: str | None  # Of the arm; None for what all the arms of a later fork share.
    membership: np.ndarray  # Per label.
    at: Functions
    wiggliness: np.ndarray  # Of all columns but the first.
    size: int


class BranchDesign:
    """The columns are the shared curve's, starting with 1, x and x+, then the deviations'.

    x is the time since the first fork, in units of `unit`.
    """

    def __init__(self, fates: Fates, forks: list[Fork], shape: Shape, usable: np.ndarray) -> None:
        self.fates, self.shape = fates, shape
        time, first = fates.time, forks[0]
        usable = usable & np.isfinite(time)
        self.coverage = [
            [
                (fates.probabilities[:, arm].sum(axis=1) * (usable & (time > fork.time)))
                for arm in fork.arms
            ]
            for fork in forks
        ]
        self.all_forks, self.forks = forks, []
        for fork, coverage in zip(forks, self.coverage, strict=True):
            enough = [_suffices(cells, time, shape.df) for cells in coverage]
            self.forks.append(Fork(fork.time, list(compress(fork.arms, enough))))
        on_arm = np.isin(np.arange(len(fates.names)), self.forks[0].labels)
        weights = fates.probabilities * on_arm * usable[:, None]
        labelled = weights.sum(axis=1) > 0.5
        self.used = usable & (
            labelled | (time <= first.time) | (shape.kind == "search") | ~on_arm.any()
        )
        # A cell with no label is as likely to be on a branch as the labelled ones are.
        shares = weights.sum(axis=0) + 1e-12
        weights = np.where(labelled[:, None], weights, shares)
        self.probabilities = weights / weights.sum(axis=1, keepdims=True)
        self.time = np.where(self.used, time, first.time)
        self.unit = float(self.time[self.used].std())

        self._breaks = [self.time[self.used].min(), self.time[self.used].max(), first.time]
        bases = [self._deviation_basis(fork) for fork in self.forks]
        self._shared = self._shared_curve(bases[0][0])
        self.n_shared = self._shared(self.time[:1]).shape[1]
        self.deviations = [
            deviation
            for position, basis in enumerate(bases)
            for deviation in self._deviations(position, *basis)
        ]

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
            [self._shared(times), self.deviation_basis(times) * (probabilities @ self.membership)]
        )

    def span(self, labels: list[int]) -> tuple[float, float]:
        """From the first cell, which is on every branch, to the last that is likely on these."""
        share = (
            self.probabilities[:, labels].sum(axis=1) * self.used * (self.time > self.forks[0].time)
        )
        return self._breaks[0], float(self.time[share >= 0.1 * share.max()].max())

    def shared_pieces(self) -> Pieces:
        """The shared curve as cubic pieces, each from four of its values."""
        knots, places = np.unique(self._breaks), np.array([-0.9, -0.3, 0.3, 0.9])
        inverse = np.linalg.inv(np.vander(places, increasing=True))
        pieces = [
            (inverse @ self._shared((a + b + places * (b - a)) / 2)).T for a, b in pairwise(knots)
        ]
        return knots, pieces

    def _deviation_basis(self, fork: Fork) -> tuple[Hinge, np.ndarray]:
        after = self.time[
            self.used
            & (self.time > fork.time)
            & (self.probabilities[:, fork.labels].sum(axis=1) > 0)
        ]
        if self.shape.df == 1 or len(fork.arms) < 2:
            return Hinge(fork.time, self.unit), np.empty(0)
        times = np.r_[fork.time, after]
        knots = np.quantile(np.unique(times), np.linspace(0, 1, self.shape.df + 1))
        if self.shape.knots == "even":
            knots = np.linspace(knots[0], knots[-1], len(knots))
        spline = orthonormal_spline(knots, times, np.ones(len(times)))
        self._breaks += list(knots)
        return Hinge(fork.time, self.unit, spline), spline.wiggliness

    def _shared_curve(self, after_fork: Hinge) -> SharedCurve:
        times, start, shape = self.time[self.used], self.forks[0].time, self.shape
        knots = place_knots(
            times, np.ones(len(times)), _SHARED_KNOTS if shape.curvature else 2 + (shape.df > 1)
        )
        self._breaks += list(knots)
        if shape.kind == "search":
            after_fork = replace(after_fork, spline=None)
        # With next to nothing before the fork, x and x+ are the same column.
        before = float(np.sqrt(np.mean(np.minimum(times - start, 0) ** 2))) / self.unit
        self.has_hinge = shape.kind != "search" and before > 2e-4 and len(np.unique(times)) > 2
        curve = SharedCurve(after_fork, self.has_hinge, knots, np.empty(0), np.empty(0))
        # Bends are made orthogonal to the lines, whose coefficients then keep their meaning.
        plain, bends = curve.parts(times)
        explained = np.linalg.lstsq(plain, bends, rcond=None)[0]
        _, sizes, turns = np.linalg.svd(
            (bends - plain @ explained) / np.sqrt(len(times)), full_matrices=False
        )
        mixture = turns[sizes > 1e-5].T / sizes[sizes > 1e-5]
        return replace(curve, explained=explained, mixture=mixture)

    def _deviations(
        self, position: int, basis: Functions, wiggliness: np.ndarray
    ) -> list[Deviation]:
        fork, labels = self.forks[position], np.arange(len(self.fates.names))
        if len(fork.arms) < 2 or self.shape.pooled:
            return []
        size, clade = 1 + len(wiggliness), np.isin(labels, fork.labels)
        found = [Deviation(position, None, 1.0 * clade, basis, wiggliness, size)] * bool(position)
        for arm in fork.arms[1:]:
            membership = 1.0 * np.isin(labels, arm)
            if self.shape.kind == "search":
                after = self.probabilities[self.used & (self.time > fork.time)]
                membership -= after[:, arm].sum(axis=1).mean()
            name = f"{self.fates.arm_name(arm)}_vs_{self.fates.arm_name(fork.arms[0])}"
            found.append(Deviation(position, name, membership, basis, wiggliness, size))
            if self.shape.kind == "unrelated":
                found.append(self._break_at(position, membership))
        return found

    def _break_at(self, position: int, membership: np.ndarray) -> Deviation:
        """A jump at the fork and, if earlier cells have labels, the arm's own line before it."""
        start = self.forks[position].time
        earlier = (self.probabilities @ membership)[self.used & (self.time < start)]
        size = 3 if len(earlier) > 4 * _FEWEST_CELLS and earlier.std() > 0.1 else 1

        def at(times: np.ndarray) -> np.ndarray:
            columns = [times > start, times <= start, np.minimum(times - start, 0) / self.unit]
            return np.column_stack(columns[:size]).astype(float)

        return Deviation(position, None, membership, at, np.empty(0), size)


def _suffices(weights: np.ndarray, time: np.ndarray, df: int) -> bool:
    return weights.sum() >= _FEWEST_CELLS + df - 1 and len(np.unique(time[weights > 0])) >= df
