"""Fitting broken lines."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from ...aliases import Client, Column, Columns, Data, Genes, Offset, Path, Symbols
from ...data.blocks import Scheduler
from ...data.dataset import Dispersion, Family
from ...data.prepare import prepare
from ...engines.series.bends import BendModel, room_for_breaks
from ...engines.series.breaks import BreakModel
from ...engines.series.design import designed
from ...engines.series.family import with_fitting_family
from ...engines.series.judge import DEFAULT_MOST_BREAKS, Judge
from ...engines.series.problem import SeriesProblem, series_problem, unit_of
from ...engines.series.screen import StepScreen
from ...fits.series_fit import study_of
from ...fits.settings import remembers_settings
from ...messages import check_fraction, check_whole
from ..changepoints.conditions import ConditionFits, Fitted, fit_each
from .fit import SegmentedFit

_MOST_BREAKS = 10


@remembers_settings
def fit_segmented(
    data: Data,
    time: Column | None = None,
    *,
    condition: Columns | None = None,
    subject: Column | Literal[False] | None = None,
    covariates: Columns | None = None,
    n_breaks: int | Literal["auto"] = "auto",
    max_breaks: int = DEFAULT_MOST_BREAKS,
    slopes: Sequence[float | None] | None = None,
    weights: Column | None = None,
    alpha: float = 0.05,
    level: float = 0.95,
    obs: pd.DataFrame | None = None,
    layer: str | None = None,
    genes: Genes | None = None,
    symbols: Symbols | None = None,
    offset: Offset = "auto",
    controls: Genes | None = None,
    family: Family = "auto",
    dispersion: Dispersion = "shrunk",
    n_jobs: int | None = None,
    progress: bool | None = None,
    client: Client | None = None,
    memory: int | str | None = None,
    checkpoint: Path | None = None,
) -> SegmentedFit | ConditionFits:
    """Fit a continuous broken line to every gene; for counts, on the natural-log scale.

    Parameters
    ----------
    time
        Numbers, dates, durations or text with units; perhaps uneven, unsorted or replicated. By
        default, an index of times or else the order of the observations.
    condition
        One or two factors. Each condition gets its own fit, and `test_timing` compares them.
    subject
        What was sampled repeatedly. By default, a column such as `donor` or `mouse` whose levels
        repeat. False takes the observations as independent.
    covariates
        A formula or columns, whose effects are the same at all times.
    n_breaks
        A number fits that many, supported or not. "auto" fits the first only if its p-value is
        below `alpha`, adds more by BIC up to `max_breaks`, and keeps them only if they fit
        clearly better than a smooth curve and than steps.
    slopes
        One per segment, with None for those to estimate: `[0, None]` is a plateau and then a line.
        It sets the number of breaks.
    weights
        Each observation's precision, as in weighted least squares. Weight 0 leaves it out.
    level
        Of the intervals for the breaks.

    The other options are as in `fit_lineages`.

    Returns
    -------
    `breaks` has a row per break, with its time and interval, the slopes on either side and the size
    of the bend. `genes` has each gene's `n_breaks`, first break and p-value. `table()` ranks the
    genes by their clearest bend. `SegmentedFit` explains each column.

    Examples
    --------
    >>> samples = gc.simulate.breaks(36, 70, family="nb")
    >>> gc.fit_segmented(samples, "time").breaks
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
    scheduler = Scheduler.create(n_jobs, progress, client, memory, checkpoint)
    prepared = prepare(
        data, scheduler, unit_of(time), obs, layer, genes, symbols, offset, controls, family, True
    )
    whole = with_fitting_family(series_problem(prepared, time, offset, dispersion, weights), family)
    given = len(fixed) - 1 if len(fixed) else None if choose else int(n_breaks)

    def fit(problem: SeriesProblem, cells: np.ndarray | None) -> Fitted:
        series = problem.series
        room_for_breaks(series, max(given or 1, 1))
        judge = Judge.learn(problem, StepScreen(series), alpha, max_breaks, level)
        bends = (
            None
            if given is None
            else BendModel(series, given, None, fixed, alpha, level, judge.screen.prior)
        )
        model = BreakModel(judge, bends, cells)
        arrays = problem.run(model, "Fitting")
        profiles = arrays.pop("profile_rows", None)
        return SegmentedFit(
            study_of(problem), series, arrays, model.bends.noise_count, model.bends.residual_dfs
        ), profiles

    return fit_each(fit, whole, designed(whole, prepared, covariates, subject, condition), True)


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
