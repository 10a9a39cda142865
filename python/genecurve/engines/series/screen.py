"""Each gene's best steps with the noise unknown, and the test of whether it has any."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..._native import core
from ...data.gather import Arrays
from ...stats.dispersion_prior import DispersionPrior
from ...status import Status
from .adjust import covariate_effects, first_stretches, has_replicates, without_effects
from .series import Series, priors_of


@dataclass(frozen=True)
class StepScreen:
    """Values are genes by observations in time order."""

    series: Series
    min_size: int = 2
    lines: bool = False  # Segments are lines rather than levels.
    binseg: bool = False
    prior: DispersionPrior = DispersionPrior()  # noqa: RUF009

    @property
    def per_segment(self) -> int:
        return 2 if self.lines else 1

    @property
    def effort(self) -> int:
        return 16 + self.series.covariates.shape[1]

    def on(self, series: Series) -> Self:
        return replace(self, series=series)

    def widened(self, arrays: Arrays, part: Series) -> Arrays:
        return arrays

    @cached_property
    def places(self) -> np.ndarray:
        return self.series.places(self.min_size)

    def adjusted(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The values at average covariates, and the covariates' effects."""
        series = self.series
        if series.covariates.size == 0:
            return values, np.empty((len(values), 0))
        effects = covariate_effects(series, values, first_stretches(series))
        if not (has_replicates(series) or self.lines):
            # Short stretches give a noisy estimate, which is good enough to find the long ones.
            staircase = self.run(without_effects(series, values, effects))["staircase"]
            effects = covariate_effects(series, values, np.diff(staircase, prepend=0) ** 2 > 0)
        return without_effects(series, values, effects), effects

    def run(
        self, values: np.ndarray, inflation: np.ndarray | None = None, thorough: bool = False
    ) -> Arrays:
        """Of adjusted values. If `thorough`, theta allows for a curve even where no steps gain.

        A gene without a fit has zeros for its values and its steps.
        """
        series = self.series
        options = core.ScreenOptions(lines=self.lines, binseg=self.binseg, thorough=thorough)
        inflation = np.ones(len(values)) if inflation is None else inflation
        arrays, changes = core.screen_changes(
            self.timeline(),
            series.plain().native(),
            options,
            values.T,
            series.positions,
            priors_of(self.prior, values),
            inflation,
        )
        named = dict(arrays)
        has_no_fit = np.flatnonzero(named["status"][:, 0] != Status.OK)
        for name in ("working", "single", "staircase"):
            named[name][has_no_fit] = 0
        return named | {"change_rows": changes}

    def find(self, values: np.ndarray) -> Arrays:
        """Each gene's theta, for the pilot and for searches that are not tested."""
        arrays = self.run(self.adjusted(values)[0], thorough=True)
        own = {name: arrays[name] for name in ("status", "kappa", "kappa_information")}
        own["kappa"] += np.log(self.series.share_left_by_covariates)
        return own

    def log_pvalues(self, arrays: Arrays) -> np.ndarray:
        """If the noise is independent and there are no covariates."""
        series = self.series
        before = series.firsts[self.places] / len(series.time)
        # Minus the log correlations of the steps at neighbouring places.
        gaps = np.diff(np.log(before / (1 - before))) / 2
        single, gain, n_steps = (
            arrays[name][:, 0] for name in ("single_gain", "gain", "n_gaining")
        )
        count = series.noise_count(self.prior)
        return core.log_step_tail(single, gain, n_steps, count, gaps, self.per_segment)

    def timeline(self) -> Any:
        return core.Timeline(self.series.time, self.min_size)
