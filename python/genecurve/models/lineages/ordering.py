"""The trajectory that the user's options stand for."""

import numbers
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...data.folds import Folds, cross_fit
from ...data.observations import Observations
from ...data.paths import Paths
from ...data.prepare import Prepared
from ...data.sources import resolve_sources
from ...data.trajectory import Trajectory, read_trajectory
from ...messages import check_whole


@dataclass(frozen=True)
class Ordering:
    """The options of `fit_lineages` that place the cells."""

    time: Any
    weights: Any
    paths: Paths | None
    lineages: Any
    period: float | None
    n_folds: int

    def __post_init__(self) -> None:
        check_whole("n_folds", self.n_folds, 2, 100)
        is_number = isinstance(self.period, numbers.Real)
        if self.period is not None and not (is_number and 0 < self.period < np.inf):
            raise ValueError(f"period must be a positive number, not {self.period!r}.")

    def read(self, data: Any, prepared: Prepared) -> tuple[Trajectory, Folds | None]:
        """If time is a function, the trajectory is the consensus of its folds."""
        if not callable(self.time):
            time, weights = self._sources(prepared.observations, self.time, None, prepared.notes)
            time = prepared.read_pseudotime(time)
            return self._trajectory(prepared.observations, time, weights), None
        notes_by_fold: list[list[str]] = []

        def read_fold(observations: Observations, time: Any, weights: Any) -> Trajectory:
            notes: list[str] = []
            notes_by_fold.append(notes)
            return self._trajectory(
                observations, *self._sources(observations, time, weights, notes)
            )

        options = self.n_folds, read_fold, self.period, prepared.notes
        folds = cross_fit(self.time, data, prepared.dataset, *options)
        prepared.notes += notes_by_fold[0]
        return folds.consensus, folds

    def _sources(
        self, observations: Observations, time: Any, inferred_weights: Any, notes: list[str]
    ) -> tuple[Any, Any]:
        weights = self.weights if inferred_weights is None else inferred_weights
        may_branch = self.period is None
        time, weights, found = resolve_sources(observations, time, weights, self.paths, may_branch)
        notes += found
        return time, weights

    def _trajectory(self, observations: Observations, time: Any, weights: Any) -> Trajectory:
        trajectory = read_trajectory(observations, time, weights)
        if self.paths is not None and observations.table("time", time).shape[1] == 1:
            trajectory = replace(trajectory, names=[str(name) for name in self.paths])
        trajectory = trajectory.select(self.lineages)
        if self.period is None:
            return trajectory
        finite = np.where(np.isfinite(trajectory.time), trajectory.time, np.nan)
        return replace(trajectory, time=finite % self.period)
