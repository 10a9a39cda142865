"""The search for bends in one block of genes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import stdtrit

from ..._native import core
from ...data.gather import Arrays
from ...stats.dispersion_prior import DispersionPrior
from ...stats.searched import longest_paths
from ..failures import mark_failures
from .series import Series, priors_of
from .timing import bend_losses


@dataclass(frozen=True)
class BendModel:
    series: Series
    most_breaks: int = 1
    most_chosen: int | None = None  # The data choose up to this many. None fits `most_breaks`.
    slopes: tuple[float, ...] = ()  # NaN where estimated.
    alpha: float = 0.05  # The p-value below which a first break is chosen. At 1, it always is.
    level: float = 0.95
    prior: DispersionPrior = DispersionPrior()  # noqa: RUF009
    probes: tuple[float, ...] = ()  # From 0 to 1: where each break's profile is wanted.

    @property
    def effort(self) -> int:
        searches = max(self.most_breaks, 1) ** 4 if self.most_chosen is None else 2
        return 4 * searches * (10 if self.series.has_counts else 1)

    @property
    def noise_count(self) -> float:
        return self.series.noise_count(self.prior)

    @property
    def residual_dfs(self) -> np.ndarray:
        """By the number of breaks."""
        free = 2 + 2 * np.arange(self.most_breaks + 1) - np.count_nonzero(~np.isnan(self.slopes))
        return self.noise_count - self.series.covariates.shape[1] - free

    @property
    def test_df(self) -> float:
        return self.noise_count - self.series.covariates.shape[1] - 3

    def fit(self, values: np.ndarray, inflation: np.ndarray | None = None) -> Arrays:
        """`values` is genes by observations in time order."""
        series, options = self.series, core.SegmentedOptions(**self._options)
        inflation = np.ones(len(values)) if inflation is None else inflation
        priors = priors_of(self.prior, values)
        arrays = core.fit_segmented(
            series.native(), options, values.T, series.positions, priors, inflation
        )
        named = dict(arrays)
        return mark_failures(named, named["gain"], named["rss"])

    def log_pvalues(self, arrays: Arrays) -> np.ndarray:
        """If the noise is independent."""
        gain, length = arrays["gain"][:, 0], arrays["length"][:, 0]
        return core.log_bend_tail(gain, length, self.noise_count, self.test_df)

    def corners(self, arrays: Arrays) -> tuple[np.ndarray, np.ndarray]:
        """Per gene, each break on times from 0 to 1, and how much the slope changes there."""
        most, parameters = self.most_breaks, arrays["parameters"]
        turns = np.diff(parameters[:, 1 : most + 2], axis=1)
        return np.nan_to_num(parameters[:, most + 2 :]), np.nan_to_num(turns)

    def links(self, arrays: Arrays) -> np.ndarray:
        """Genes by observations, at offset 0 and average covariates."""
        time, parameters = self.series.unit_time, np.nan_to_num(arrays["parameters"])
        links = parameters[:, :1] + parameters[:, 1:2] * time
        for place, turn in zip(*(own.T[..., None] for own in self.corners(arrays)), strict=True):
            links += turn * np.maximum(time - place, 0)
        return links

    def profiles(
        self, values: np.ndarray, arrays: Arrays, inflation: np.ndarray, cells: np.ndarray
    ) -> np.ndarray:
        """Of the breaks in `arrays`, as `timing` takes them."""
        start, span = self.series.time[0], np.ptp(self.series.time)
        probed = replace(self, probes=tuple((cells - start) / span), alpha=1)
        counts, rows = (
            np.nan_to_num(arrays["n_breaks"][:, 0]).astype(int),
            [np.empty((0, 3 + len(cells)))],
        )
        for count in np.unique(counts[counts > 0]):
            genes = np.flatnonzero(counts == count)
            model = probed if self.most_chosen is None else replace(probed, most_chosen=count)
            again = model.fit(values[genes], inflation[genes])
            gene, which = np.nonzero(np.arange(self.most_breaks) < again["n_breaks"])
            places, turns = (own[gene, which] for own in self.corners(again))
            own, times = (
                again["profiles"].reshape(len(genes), self.most_breaks, -1)[gene, which],
                start + span * places,
            )
            rows.append(
                np.column_stack(
                    [
                        genes[gene],
                        2 + (turns > 0),
                        times,
                        own[:, 0],
                        bend_losses(own[:, 1:], times, cells),
                    ]
                )
            )
        table = np.vstack(rows)
        return table[np.argsort(table[:, 0], kind="stable")]

    @cached_property
    def _options(self) -> dict[str, Any]:
        longest, step = longest_paths(self.alpha, self.noise_count, self.test_df)
        return {
            "most_breaks": self.most_breaks,
            "most_chosen": -1 if self.most_chosen is None else self.most_chosen,
            "slopes": np.multiply(self.slopes, np.ptp(self.series.time)),
            "critical": stdtrit(self.residual_dfs, (1 + self.level) / 2) ** 2,
            "longest": longest if self.alpha < 1 else longest[:0],
            "gain_step": step,
            "probes": np.array(self.probes),
        }


def room_for_breaks(series: Series, needed: int = 0) -> int:
    """The most breaks that leave each segment two times, and the noise a degree of freedom."""
    n, n_times, n_covariates = len(series.time), len(series.firsts) - 1, series.covariates.shape[1]
    room = min(n_times - 2, (n - n_covariates - 3) // 2)
    if needed and room < needed:
        breaks = "breaks" if needed > 1 else "break"
        raise ValueError(
            f"Fitting {needed} {breaks} needs {needed + 2} distinct times and "
            f"{2 * needed + n_covariates + 3} observations, but there are {n_times} and {n}."
        )
    return room
