"""From cells' fates and forks to a branch design: which arms count, and each curve's basis."""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from .._native import core
from ..data.forks import Fates, Fork
from .branches import BranchDesign, Deviation, Hinge, Shape, weights_on_arms
from .cubics import Cubics
from .smooths import orthonormal_spline, place_knots

_FEWEST_CELLS = 5
_SHARED_KNOTS, _LATER_SHARED_DF = 7, 4


def build_branch_design(
    fates: Fates, all_forks: list[Fork], shape: Shape, usable: np.ndarray
) -> BranchDesign:
    usable = usable & np.isfinite(fates.time)
    forks = [_without_thin_arms(fates, fork, usable, shape.df) for fork in all_forks]
    on_arm = np.isin(np.arange(len(fates.names)), forks[0].labels)
    weights = fates.probabilities * on_arm * usable[:, None]
    labelled, on_trunk = weights.sum(axis=1) > 0.5, fates.time <= forks[0].time
    used = usable & (labelled | on_trunk | (shape.kind == "search") | ~on_arm.any())
    # A cell with no label is as likely to be on a branch as the labelled ones are.
    weights = np.where(labelled[:, None], weights, weights.sum(axis=0) + 1e-12)
    probabilities = weights / weights.sum(axis=1, keepdims=True)

    times = fates.time[used]
    bases = _Bases(fates, shape, times, probabilities[used], float(times.std()))
    hinges = [bases.hinge(fork, shape.df) for fork in forks]
    shared, has_hinge = bases.shared_curve(hinges[0][0])
    deviations = [
        deviation
        for position, fork in enumerate(forks)
        for deviation in bases.deviations(position, fork, *hinges[position])
    ]
    return BranchDesign(
        fates=fates,
        shape=shape,
        all_forks=all_forks,
        forks=forks,
        usable=usable,
        used=used,
        probabilities=probabilities,
        unit=bases.unit,
        has_hinge=has_hinge,
        shared=shared,
        deviations=deviations,
    )


def _without_thin_arms(fates: Fates, fork: Fork, usable: np.ndarray, df: int) -> Fork:
    enough = [
        weights.sum() >= _FEWEST_CELLS + df - 1 and len(np.unique(fates.time[weights > 0])) >= df
        for weights in weights_on_arms(fates, fork, usable)
    ]
    return Fork(fork.time, list(compress(fork.arms, enough)))


def shared_columns(
    times: np.ndarray, hinge: Hinge, has_hinge: bool, knots: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """What the shared curve is mixed from: the lines 1, x and perhaps x+; and the bends."""
    after, x = hinge(times), (times - hinge.start) / hinge.unit
    lines = np.column_stack([np.ones(len(times)), x, after[:, : int(has_hinge)]])
    return lines, np.hstack([core.natural_spline(knots).evaluate(times), after[:, 1:]])


def shared_cubics(
    hinge: Hinge, has_hinge: bool, knots: np.ndarray, explained: np.ndarray, mixture: np.ndarray
) -> Cubics:
    """The lines, then a `mixture` of the bends, less their parts that the lines `explained`."""

    def curve(times: np.ndarray) -> np.ndarray:
        lines, bends = shared_columns(times, hinge, has_hinge, knots)
        return np.hstack([lines, (bends - lines @ explained) @ mixture])

    of_hinge = hinge.spline.knots if hinge.spline else [hinge.start]
    return Cubics.through(curve, np.union1d(knots, of_hinge))


@dataclass(frozen=True)
class _Bases:
    """Makes them for the cells in use."""

    fates: Fates
    shape: Shape
    times: np.ndarray
    probabilities: np.ndarray
    unit: float

    def hinge(self, fork: Fork, df: int) -> tuple[Hinge, np.ndarray]:
        """The basis of a fork's deviations, and the wiggliness of its bends."""
        if df <= 1 or len(fork.arms) < 2:
            return Hinge(fork.time, self.unit), np.empty(0)
        times = np.r_[fork.time, self._times_after(fork)]
        knots = np.quantile(np.unique(times), np.linspace(0, 1, df + 1))
        if self.shape.knots == "even":
            knots = np.linspace(knots[0], knots[-1], len(knots))
        spline = orthonormal_spline(knots, times, np.ones(len(times)))
        return Hinge(fork.time, self.unit, spline), spline.wiggliness

    def shared_curve(self, hinge: Hinge) -> tuple[Cubics, bool]:
        """Also returns whether it has the column x+."""
        times, shape = self.times, self.shape
        n_knots = _SHARED_KNOTS if shape.curvature else 2 + (shape.df > 1)
        knots = place_knots(times, np.ones(len(times)), n_knots)
        if shape.kind == "search":
            hinge = replace(hinge, spline=None)
        # With next to nothing before the fork, x and x+ are the same column.
        before = float(np.sqrt(np.mean(np.minimum(times - hinge.start, 0) ** 2))) / self.unit
        has_hinge = shape.kind != "search" and before > 2e-4 and len(np.unique(times)) > 2
        # Bends are made orthogonal to the lines, whose coefficients then keep their meaning.
        lines, bends = shared_columns(times, hinge, has_hinge, knots)
        explained = np.linalg.lstsq(lines, bends, rcond=None)[0]
        _, sizes, turns = np.linalg.svd(
            (bends - lines @ explained) / np.sqrt(len(times)), full_matrices=False
        )
        mixture = turns[sizes > 1e-5].T / sizes[sizes > 1e-5]
        return shared_cubics(hinge, has_hinge, knots, explained, mixture), has_hinge

    def deviations(
        self, position: int, fork: Fork, hinge: Hinge, wiggliness: np.ndarray
    ) -> list[Deviation]:
        is_pooled = self.shape.pooled and (position == 0 or self.shape.kind != "search")
        if len(fork.arms) < 2 or is_pooled:
            return []
        labels, size, found = np.arange(len(self.fates.names)), 1 + len(wiggliness), []
        if position > 0:
            found.append(self._shared_by_arms(position, fork))
        for arm in fork.arms[1:]:
            membership = 1.0 * np.isin(labels, arm)
            if self.shape.kind == "search":
                membership -= self.probabilities[self.times > fork.time][:, arm].sum(axis=1).mean()
            name = f"{self.fates.arm_name(arm)}_vs_{self.fates.arm_name(fork.arms[0])}"
            found.append(Deviation(position, name, membership, hinge, wiggliness, size))
            if self.shape.kind == "unrelated":
                found.append(self._break_at(position, fork.time, membership))
        return found

    def _times_after(self, fork: Fork) -> np.ndarray:
        on_arms = self.probabilities[:, fork.labels].sum(axis=1) > 0
        return self.times[on_arms & (self.times > fork.time)]

    def _shared_by_arms(self, position: int, fork: Fork) -> Deviation:
        """A bend that a later fork's arms share must not pass for a difference between them."""
        df = self.shape.df
        if self.shape.curvature:
            df = max(df, min(_LATER_SHARED_DF, len(np.unique(self._times_after(fork))) // 3))
        hinge, wiggliness = self.hinge(fork, df)
        clade = 1.0 * np.isin(np.arange(len(self.fates.names)), fork.labels)
        return Deviation(position, None, clade, hinge, wiggliness, 1 + len(wiggliness))

    def _break_at(self, position: int, start: float, membership: np.ndarray) -> Deviation:
        """A jump at the fork and, if earlier cells have labels, the arm's own line before it."""
        earlier = (self.probabilities @ membership)[self.times < start]
        size = 3 if len(earlier) > 4 * _FEWEST_CELLS and earlier.std() > 0.1 else 1

        def at(times: np.ndarray) -> np.ndarray:
            columns = [times > start, times <= start, np.minimum(times - start, 0) / self.unit]
            return np.column_stack(columns[:size]).astype(float)

        return Deviation(position, None, membership, at, np.empty(0), size)
