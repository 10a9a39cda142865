"""A tree of splines: one for the trunk, and one for each arm that starts where its parent ends.

No arm is the reference, and each has its own knots, so that the curves follow the cells.
"""

from dataclasses import replace

import numpy as np

from .branches import BranchDesign, Deviation, Hinge
from .cubics import Cubics
from .smooths import Spline, orthonormal_spline, place_knots

_CELLS_PER_KNOT, _MOST_KNOTS = 10, 12


def build_segment_design(straight: BranchDesign) -> BranchDesign:
    """For the cells and forks of a design with straight deviations."""
    labels, arms = np.arange(len(straight.fates.names)), []
    for position, fork in enumerate(straight.forks):
        for arm in fork.arms:
            spline = _arm_spline(straight, position, arm)
            wiggliness = _wiggliness(spline, straight.unit)
            hinge = Hinge(fork.time, straight.unit, spline)
            name, membership = straight.fates.arm_name(arm), 1.0 * np.isin(labels, arm)
            arms.append(
                Deviation(position, name, membership, hinge, wiggliness, 1 + len(wiggliness))
            )
    trunk, wiggliness = _trunk(straight, arms)
    return replace(
        straight,
        shape=replace(straight.shape, kind="segments"),
        has_hinge=False,
        shared=trunk,
        shared_wiggliness=wiggliness,
        deviations=arms,
    )


def _trunk(design: BranchDesign, arms: list[Deviation]) -> tuple[Cubics, np.ndarray]:
    """It stays level after its last cell. Also returns the wiggliness of its bends."""
    times = design.time[design.used]
    own = times[times <= design.forks[0].time]
    spline = _spline(own, np.ones(len(own)))
    knots = np.union1d(spline.knots if spline else [], [times.min(), times.max()])
    # Nodes are laid along the trunk's pieces, so these must be about as short as the arms'.
    splines = [arm.at.spline for arm in arms if isinstance(arm.at, Hinge) and arm.at.spline]
    for other in sorted(splines, key=lambda each: np.diff(each.knots).mean()):
        distances = np.abs(other.knots[:, None] - knots).min(axis=1)
        knots = np.union1d(knots, other.knots[distances > 0.6 * np.diff(other.knots).mean()])
    if spline is None:
        return Cubics.through(lambda at: np.ones((len(at), 1)), knots), np.empty(0)
    trunk = Cubics.through(lambda at: spline.at(at.clip(max=own.max())), knots)
    return trunk, _wiggliness(spline, design.unit)


def _arm_spline(design: BranchDesign, fork: int, arm: list[int]) -> Spline | None:
    start, end = design.forks[fork].time, design.arm_end(fork, arm)
    weights = design.probabilities[:, arm].sum(axis=1) * design.used
    inside = (weights > 0) & (design.time > start) & (design.time <= end)
    return _spline(np.r_[start, design.time[inside]], np.r_[1.0, weights[inside]])


def _wiggliness(spline: Spline | None, unit: float) -> np.ndarray:
    """In one unit of time for all the segments, which share a smoothing parameter."""
    return spline.wiggliness * (unit / np.ptp(spline.knots)) ** 3 if spline else np.empty(0)


def _spline(times: np.ndarray, weights: np.ndarray) -> Spline | None:
    """None if the cells allow only a level. More cells show finer detail, and get more knots."""
    n_cells = weights.sum()
    k = int(min(1.5 * n_cells**0.25, n_cells / _CELLS_PER_KNOT, _MOST_KNOTS))
    if k < 2 or np.ptp(times) == 0:
        return None
    return orthonormal_spline(place_knots(times, weights, k), times, weights)
