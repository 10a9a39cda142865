"""Fitting broken lines."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from .._native import core
from ..data.blocks import Scheduler
from ..data.dataset import as_dataset
from ..design.confounding import dependent_columns
from ..design.covariates import build_covariates
from ..messages import check_fraction, check_whole, listing
from ..stats.searched import longest_paths
from ..stats.shrinkage import DispersionPrior
from .engine import Arrays
from .result import remembers_settings
from .segmented_fit import SegmentedFit
from .series_problem import Series, SeriesProblem, series_problem, stack

_MOST_BREAKS = 10


@remembers_settings
def fit_segmented(
    data: Any,
    time: Any = None,
    *,
    n_breaks: int | Literal["auto"] = "auto",
    max_breaks: int = 3,
    slopes: Sequence[float | None] | None = None,
    covariates: Any = None,
    weights: Any = None,
    alpha: float = 0.05,
    level: float = 0.95,
    obs: pd.DataFrame | None = None,
    layer: str | None = None,
    genes: Any = None,
    offset: Any = "auto",
    family: Literal["auto", "nb", "poisson", "gaussian"] = "auto",
    dispersion: Literal["shrunk", "gene"] = "shrunk",
    n_jobs: int | None = None,
    progress: bool | None = None,
    client: Any = None,
) -> SegmentedFit:
    """Fit a continuous broken line to every gene; for counts, on the natural-log scale.

    Parameters
    ----------
    time
        May be uneven, unsorted or replicated. By default, the order of the observations.
    n_breaks
        A number fits that many, supported or not. "auto" fits the first only if its p-value is
        below `alpha`, adds more by BIC up to `max_breaks`, and keeps none if a smooth curve fits
        clearly better.
    slopes
        One per segment, with None for those to estimate: `[0, None]` is a plateau and then a line.
        It sets the number of breaks.
    weights
        Each observation's precision, as in weighted least squares. Weight 0 leaves it out.
    level
        Of the intervals for the breaks.

    The other options are as in `fit_lineages`.
    """
    check_fraction("alpha", alpha)
    check_fraction("level", level)
    check_whole("max_breaks", max_breaks, 1, _MOST_BREAKS)
    fixed = _fixed_slopes(slopes)
    choose = isinstance(n_breaks, str) and n_breaks == "auto"
    if not choose:
        check_whole("n_breaks, unless 'auto',", n_breaks, 0, _MOST_BREAKS)
    if len(fixed) and not choose and n_breaks != len(fixed) - 1:
        raise ValueError(f"{len(fixed)} slopes mean {len(fixed) - 1} breaks, not {n_breaks}.")
    scheduler = Scheduler.create(n_jobs, progress)
    dataset = as_dataset(data, obs, layer, scheduler)
    problem = series_problem(dataset, time, genes, offset, family, dispersion, scheduler, weights)
    problem = _with_covariates(problem, covariates)
    most = len(fixed) - 1 if len(fixed) else max_breaks if choose else int(n_breaks)
    choose = choose and not len(fixed)
    room = room_for_breaks(problem.series, 1 if choose else max(most, 1))
    model = BendModel(problem.series, min(most, room), choose, fixed, alpha, level)
    prior = problem.learn_prior(
        lambda pilot: BendModel(problem.series).run(problem, pilot, DispersionPrior())
    )
    return model.fit(problem, prior)


@dataclass(frozen=True)
class BendModel:
    """What a worker needs besides a block's values."""

    series: Series
    most_breaks: int = 1
    choose: bool = False
    slopes: tuple[float, ...] = ()
    alpha: float = 0.05
    level: float = 0.95

    def fit(self, problem: SeriesProblem, prior: DispersionPrior) -> SegmentedFit:
        arrays = self.run(problem, problem.genes, prior, "Fitting")
        count = self.series.noise_count(prior)
        return SegmentedFit(problem, arrays, count, self._residual_dfs(count))

    def run(
        self,
        problem: SeriesProblem,
        genes: np.ndarray,
        prior: DispersionPrior,
        label: str | None = None,
    ) -> Arrays:
        count, priors = self.series.noise_count(prior), problem.priors(prior, genes)
        dfs = self._residual_dfs(count)
        longest, step = longest_paths(
            self.alpha, count, count - self.series.covariates.shape[1] - 3
        )
        options = {
            "most_breaks": self.most_breaks,
            "choose": self.choose,
            "slopes": np.multiply(self.slopes, np.ptp(self.series.time)),
            "critical": stdtrit(dfs, (1 + self.level) / 2) ** 2,
            "longest": longest,
            "gain_step": step,
        }
        effort = 4 * max(self.most_breaks, 1) ** 3 * (1 if self.series.family == "gaussian" else 10)
        parts = problem.run(self._block, genes, lambda at: (priors[at], options), effort, label)
        return stack([part for _, part in parts])

    def _residual_dfs(self, count: float) -> np.ndarray:
        """By the number of breaks."""
        fixed = np.count_nonzero(~np.isnan(self.slopes))
        used = self.series.covariates.shape[1] + 2 + 2 * np.arange(self.most_breaks + 1) - fixed
        return count - used

    def _block(self, values: np.ndarray, priors: np.ndarray, options: dict[str, Any]) -> Any:
        series, native = self.series, core.SegmentedOptions(**options)
        return core.fit_segmented(series.native(), native, values, series.order, priors)


def room_for_breaks(series: Series, needed: int) -> int:
    """The most breaks that leave each segment two times, and the noise a degree of freedom."""
    n, n_times, n_covariates = len(series.time), len(series.firsts) - 1, series.covariates.shape[1]
    room = min(n_times - 2, (n - n_covariates - 3) // 2)
    if room < needed:
        raise ValueError(
            f"Fitting {needed} break{'s' * (needed > 1)} needs {needed + 2} distinct times and "
            f"{2 * needed + n_covariates + 3} observations, but there are {n_times} and {n}."
        )
    return room


def _fixed_slopes(slopes: Any) -> tuple[float, ...]:
    if slopes is None:
        return ()
    problem = f"slopes must be 2 to {_MOST_BREAKS + 1} numbers or None, not {slopes!r}."
    try:
        fixed = np.array(slopes, dtype=float)
    except (TypeError, ValueError):
        raise ValueError(problem) from None
    if fixed.ndim != 1 or not 2 <= len(fixed) <= _MOST_BREAKS + 1 or np.isinf(fixed).any():
        raise ValueError(problem)
    if (np.diff(fixed) == 0).any():
        raise ValueError(f"Neighbouring slopes must differ to make a break, but are {slopes!r}.")
    return tuple(fixed)


def _with_covariates(problem: SeriesProblem, covariates: Any) -> SeriesProblem:
    if covariates is None:
        return problem
    series, observations = problem.series, problem.dataset.observations
    built = build_covariates(
        observations, covariates, np.isin(np.arange(len(observations)), series.order)
    )
    columns = np.column_stack([built.matrix[series.order].toarray(), series.time])
    columns -= columns.mean(axis=0)
    if len(involved := dependent_columns(columns.T @ columns)):
        names = listing(dict.fromkeys(np.array([*built.terms, "time"])[involved]))
        raise ValueError(f"These terms are constant or confounded: {names}. Drop a covariate.")
    return replace(problem, series=replace(series, covariates=columns[:, :-1]))
