"""Each cell's branch, and the forks at which branches part."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from ..messages import listing
from .observations import Observations
from .trajectory import find_levels, read_trajectory

MOST_BRANCHES = 20
_TREE = (
    "A tree is nested labels, such as ['A', ['B', 'C']], or the arms at each time, such as "
    "{0.3: ['A', ['B', 'C']], 0.6: ['B', 'C']}."
)


@dataclass(frozen=True)
class Fork:
    time: float
    arms: list[list[int]]  # The labels on each arm. The first arm is the reference.

    @property
    def labels(self) -> list[int]:
        return [label for arm in self.arms for label in arm]


@dataclass(frozen=True)
class Fates:
    names: list[str]
    time: np.ndarray
    probabilities: np.ndarray  # Cells by labels. A row sums to 1, or to 0 for no label.

    def arm_name(self, arm: list[int]) -> str:
        return "+".join(self.names[label] for label in arm)


def read_fates(observations: Observations, time: Any, branch: Any) -> Fates:
    """With a time per branch, a cell's time is their mean, weighted by its probabilities."""
    times = observations.table("time", time)
    table = observations.table("branch", branch)
    # One column is always labels, even if they are 0 and 1.
    branch = table.iloc[:, 0].astype("category") if table.shape[1] == 1 else table.fillna(0)
    found = read_trajectory(observations, times, branch)
    if len(found.names) > MOST_BRANCHES:
        raise ValueError(f"branch has {len(found.names)} labels; the limit is {MOST_BRANCHES}.")
    totals = found.weight.sum(axis=1, keepdims=True)
    probabilities, time = found.weight / np.where(totals > 0, totals, 1), found.time[:, 0]
    if times.shape[1] > 1:
        known = np.isfinite(found.time)
        shares = np.where(totals > 0, probabilities, known)
        with np.errstate(invalid="ignore"):
            time = (shares * np.where(known, found.time, 0)).sum(axis=1) / shares.sum(axis=1)
    return Fates(found.names, time, probabilities)


def read_forks(fates: Fates, branchpoint: Any, branches: Any) -> list[Fork]:
    """In order of time. Those to be estimated have the time NaN, and their parents come first."""
    if isinstance(branchpoint, Mapping | list | tuple):
        if branches is not None:
            raise ValueError(f"{_TREE} It takes no branches=.")
        forks = _tree(fates, branchpoint)
    else:
        time = np.nan if branchpoint == "estimate" else _time(fates, branchpoint)
        chosen = (
            _leaves(fates, time)
            if branches is None
            else find_levels("branch", fates.names, branches)
        )
        forks = [Fork(time, [[label] for label in chosen])]
    for position, fork in enumerate(forks):
        labels = fork.labels
        if len(fork.arms) < 2 or len(set(labels)) < len(labels):
            names = listing([fates.arm_name(arm) for arm in fork.arms]) or "none"
            raise ValueError(f"A fork needs two or more distinct arms, but has {names}.")
        if position and parent_of(forks, position) is None:
            raise ValueError(
                f"The fork at {fork.time:g} must lie within one arm of an earlier fork."
            )
    return forks


def parent_of(forks: list[Fork], position: int) -> int | None:
    """The last earlier fork with an arm that holds all of this one."""
    labels = set(forks[position].labels)
    holders = [i for i in range(position) if any(labels <= set(arm) for arm in forks[i].arms)]
    return holders[-1] if holders else None


def _tree(fates: Fates, given: Any) -> list[Fork]:
    items = list(given.items() if isinstance(given, Mapping) else given)
    if isinstance(given, Mapping) or (items and all(map(_is_timed_fork, items))):
        forks = [
            Fork(_time(fates, time), [find_levels("branch", fates.names, arm) for arm in arms])
            for time, arms in items
        ]
        if forks:
            return sorted(forks, key=lambda fork: fork.time)
    leaves = _flattened(items)
    if not leaves or any(isinstance(own, float) and str(own) not in fates.names for own in leaves):
        raise ValueError(_TREE)
    return _untimed_forks(fates, items)


def _is_timed_fork(item: Any) -> bool:
    is_pair = isinstance(item, list | tuple) and len(item) == 2
    return is_pair and isinstance(item[0], Real) and isinstance(item[1], list | tuple)


def _untimed_forks(fates: Fates, arms: Any) -> list[Fork]:
    forks = [Fork(np.nan, [find_levels("branch", fates.names, _flattened(arm)) for arm in arms])]
    for arm in arms:
        for later in arm.values() if isinstance(arm, Mapping) else [arm]:
            if len(_flattened(later)) > 1:
                forks += _untimed_forks(fates, later)
    return forks


def _flattened(arm: Any) -> list[Any]:
    """An arm is a label, the arms that it parts into, or {its own label: those arms}."""
    if isinstance(arm, Mapping):
        return _flattened([*arm.values(), *arm])
    if not isinstance(arm, list | tuple):
        return [arm]
    return [label for part in arm for label in _flattened(part)]


def _time(fates: Fates, given: Any) -> float:
    finite = fates.time[np.isfinite(fates.time)]
    if not isinstance(given, int | float | np.number) or not finite.min() <= given < finite.max():
        raise ValueError(
            f"branchpoint must be 'estimate' or a time from {finite.min():g} to below "
            f"{finite.max():g}, not {given!r}."
        )
    return float(given)


def _leaves(fates: Fates, time: float) -> list[int]:
    """All labels but those of the trunk, whose cells nearly all come before the others'."""
    known = np.isfinite(fates.time)
    times, weights = fates.time[known], fates.probabilities[known]
    late = np.zeros(len(fates.names))
    for label, own in enumerate(weights.T):
        others = weights.sum(axis=1) - own
        edge = time if np.isfinite(time) else np.average(times, weights=others + 1e-12)
        late[label] = own[times > edge].sum() / max(own.sum(), 1e-12)
    # The two latest always count, so that a thin branch gets a status rather than vanishing.
    return [
        label
        for label in range(len(late))
        if late[label] > 0.1 or label in np.argsort(-late, kind="stable")[:2]
    ]
