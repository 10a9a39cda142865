"""Fitting curves over measured time."""

from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from ...aliases import Client, Column, Columns, Data, Genes, Offset, Path, Symbols
from ...data.blocks import Scheduler
from ...data.dataset import Dispersion, Family
from ...data.prepare import Prepared, prepare
from ...design.covariates import covariate_terms
from ...design.formula import (
    USUAL_K,
    SmoothCall,
    quoted,
)
from ...design.spacing import is_uneven
from ...fits.settings import remembers_settings
from ...messages import check_choice
from ..additive.solving import Rho, factor_name, solve_formula, time_name
from .conditions import course_conditions
from .fit import TimecourseFit


@remembers_settings
def fit_timecourse(
    data: Data,
    time: Column,
    *,
    condition: Columns | None = None,
    subject: Column | Literal[False] | None = None,
    covariates: Columns | None = None,
    k: int | Literal["auto"] = "auto",
    bs: Literal["tp", "cr", "ps", "cc"] = "tp",
    period: float | str | None = None,
    axis: Literal["auto", "linear", "rank"] = "auto",
    rho: Rho = "auto",
    method: Literal["REML", "GCV"] = "REML",
    min_count: float | None = None,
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
) -> TimecourseFit:
    """Fit a smooth curve over measured time to every gene.

    Each condition has its own level and smooth. Errors are AR(1) when subjects repeat or the data
    are one series.

    Parameters
    ----------
    condition
        One factor or two. A level that has the first time to itself, and no other time, is a
        baseline from which every curve starts.
    k
        The most basis functions in a curve. "auto" is 10, or up to 50 if the genes need more.
    axis
        "rank" lets a curve change as much between close times as between distant ones, and draws
        no peak between them; its spline replaces `bs`. "auto" takes it for uneven times or doses,
        unless they are a cycle. Results are always in the time as given.

    The other options are as in `fit_gam`.

    Returns
    -------
    A `TimecourseFit`, whose `genes` is as for `fit_gam`.

    Examples
    --------
    >>> samples = gc.simulate.timecourse(n_conditions=2)
    >>> fit = gc.fit_timecourse(samples, "time", condition="condition", subject="subject")
    >>> fit.test_condition()
    """
    check_choice("bs", bs, ("tp", "cr", "ps", "cc"))
    check_choice("axis", axis, ("auto", "linear", "rank"))
    scheduler = Scheduler.create(n_jobs, progress, client, memory, checkpoint)
    prepared = prepare(
        data,
        scheduler,
        "auto",
        obs,
        layer,
        genes,
        symbols,
        offset,
        controls,
        family,
        takes_missing=True,
    )
    time = time_name(prepared, time)
    find_subject = subject is None
    subject = factor_name(prepared, "subject", subject)
    conditions = course_conditions(prepared, condition, time)
    observations, terms = covariate_terms(prepared.observations, covariates)
    prepared.dataset = replace(prepared.dataset, observations=observations)
    if period is not None:
        period = float(prepared.dataset.clock.numbers(period)[0])
    by_rank = _is_by_rank(prepared, time, axis, bs)
    call = SmoothCall(quoted(time), USUAL_K if k == "auto" else k, bs, None, period, by_rank)
    formula = conditions.formula(call, terms)
    solution = solve_formula(
        prepared,
        formula,
        offset,
        quoted(time),
        subject,
        rho,
        dispersion,
        method,
        min_count,
        find_subject,
        tested=[conditions.column] if conditions.column else [],
        grows=k == "auto",
    )
    scheduler.finish()
    return TimecourseFit(solution, time, conditions.column, conditions.factors)


def _is_by_rank(prepared: Prepared, time: str, axis: str, bs: str) -> bool:
    if axis == "rank" and bs == "cc":
        raise ValueError("A cycle runs on time itself, so drop axis='rank'.")
    if axis != "auto":
        return axis == "rank"
    times = prepared.observations.obs[time].to_numpy()
    # With fewer than four times, time is a factor.
    if bs == "cc" or len(np.unique(times)) < 4 or not is_uneven(times):
        return False
    prepared.notes.append(
        f"The values of {time} are unevenly spaced, so curves are smoothed over their ranks, and "
        "drawn between them without new peaks. axis='linear' turns this off."
    )
    return True
