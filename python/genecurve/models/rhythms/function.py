"""Fitting rhythms."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from ...aliases import Client, Column, Columns, Data, Genes, Offset, Path, Symbols
from ...data.blocks import Scheduler
from ...data.clock import Clock
from ...data.dataset import Dispersion, Family
from ...data.prepare import prepare
from ...design.covariates import covariate_terms
from ...design.formula import SmoothCall, quoted
from ...engines.samples.additive_solution import GamSolution, solve
from ...fits.settings import remembers_settings
from ...messages import check_choice
from ..additive.solving import Rho, factor_name, solve_formula, time_name
from ..timecourse.conditions import course_conditions
from .fit import RhythmFit
from .period import search_period

_BASES = {"harmonic": "cos", "spline": "cc"}
# Beyond this share of a cycle with no sample, a wave cannot be told from a trend.
_WIDEST_GAP = 0.6
_SHORTEST_PERIOD_IN_GAPS = 2.5
_FEWEST_CYCLES = 1.5


@remembers_settings
def fit_rhythms(
    data: Data,
    time: Column,
    *,
    period: float | str = 24,
    period_range: tuple[float | str, float | str] | None = None,
    condition: Columns | None = None,
    subject: Column | Literal[False] | None = None,
    covariates: Columns | None = None,
    basis: Literal["harmonic", "spline"] = "harmonic",
    k: int = 8,
    rho: Rho = "auto",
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
) -> RhythmFit:
    """Fit a rhythm, such as a daily one, to every gene in each condition.

    Parameters
    ----------
    period
        In the unit of `time` or, if the times have units or are dates, as text such as "24h".
        "estimate" finds the one that the genes share.
    period_range
        The shortest and longest period to search. By default, from 2.5 times the usual gap between
        times to the length of the series.
    basis
        "harmonic" is a cosine wave, or cosinor. "spline" is a cyclic spline with up to `k` knots,
        for sharp or double peaks.

    The other options are as in `fit_timecourse`.

    Returns
    -------
    A `RhythmFit`.

    Examples
    --------
    >>> fit = gc.fit_rhythms(gc.simulate.rhythms(n_conditions=2), "time", condition="condition")
    >>> fit.test_rhythm()
    """
    check_choice("basis", basis, _BASES)
    is_searched = isinstance(period, str) and period == "estimate"
    if period_range is not None and not is_searched:
        raise ValueError("period_range= is for period='estimate'.")
    if is_searched and basis != "harmonic":
        raise ValueError("Estimate the period with basis='harmonic', and give it to the spline.")
    scheduler = Scheduler.create(n_jobs, progress, client, memory, checkpoint)
    given = obs, layer, genes, symbols, offset, controls, family
    prepared = prepare(data, scheduler, "auto", *given, takes_missing=True)
    time, find_subject = time_name(prepared, time), subject is None
    subject = factor_name(prepared, "subject", subject)
    conditions = course_conditions(prepared, condition, time)
    observations, terms = covariate_terms(prepared.observations, covariates)
    prepared.dataset = replace(prepared.dataset, observations=observations)

    times, clock = observations.obs[time].to_numpy(), prepared.dataset.clock
    levels = (
        observations.obs[conditions.column]
        if conditions.column
        else pd.Series("", range(len(times)))
    )
    limits = _limits(period_range, times, clock) if is_searched else None
    # An irrational share, so that this first guess is no multiple of the gaps.
    length = limits[0] + np.ptp(limits) / np.pi if limits else _period(period, clock)
    if not limits:
        _check_coverage(times, levels, length)
    call = SmoothCall(quoted(time), k, _BASES[basis], period=float(length))
    options = quoted(time), subject, rho, dispersion, "REML", min_count, find_subject
    tested = [conditions.column] if conditions.column else []
    solution = solve_formula(prepared, conditions.formula(call, terms), offset, *options, tested)
    if limits:
        solution = _at_best_period(solution, time, pd.factorize(levels)[0], limits, prepared.notes)
    scheduler.finish()
    return RhythmFit(solution, time, conditions.column, limits)


def _period(given: Any, clock: Clock) -> float:
    if clock.unit not in ("", "hours") and not isinstance(given, str) and given == 24:
        raise ValueError(f"The times are in {clock.unit}, so give period= its unit, as in '24h'.")
    try:
        (length,) = clock.numbers(given)
    except (TypeError, ValueError):
        length = np.nan
    if not 0 < length < np.inf:
        raise ValueError(
            f"A period is a positive number in the unit of the times, or 'estimate', not {given!r}."
        )
    return float(length)


def _limits(given: Any, times: np.ndarray, clock: Clock) -> tuple[float, float]:
    gaps = np.diff(np.unique(times))
    if len(gaps) < 4:
        raise ValueError("A period can be estimated only from five or more distinct times.")
    gap = float(np.median(gaps))
    if given is None:
        return _SHORTEST_PERIOD_IN_GAPS * gap, float(np.ptp(times)) + gap
    if np.shape(given) != (2,):
        raise ValueError("period_range must be the shortest period and the longest.")
    shortest, longest = (_period(own, clock) for own in given)
    if shortest >= longest:
        raise ValueError("period_range must be the shortest period and the longest.")
    if shortest <= 2 * gaps.min() or longest > np.ptp(times) / (1 - _WIDEST_GAP):
        raise ValueError(
            f"These times can show periods above {2 * gaps.min():g} and up to "
            f"{np.ptp(times) / (1 - _WIDEST_GAP):g}, so narrow period_range."
        )
    return shortest, longest


def _check_coverage(times: np.ndarray, levels: pd.Series, period: float) -> None:
    for level, rows in levels.groupby(levels, observed=True).indices.items():
        phases = np.unique((times[rows] / period).round(9) % 1)
        widest, whose = np.diff(phases, append=phases[0] + 1).max(), f" of {level!r}" * bool(level)
        if len(phases) < 3 or widest > _WIDEST_GAP:
            raise ValueError(
                f"The samples{whose} lie at {len(phases)} times of the cycle, and leave "
                f"{widest:.0%} of it unseen. A rhythm needs three or more, spread over the cycle. "
                f"Is the period, {period:g}, in the unit of the times?"
            )


def _at_best_period(
    first: GamSolution,
    time: str,
    conditions: np.ndarray,
    limits: tuple[float, float],
    notes: list[str],
) -> GamSolution:
    """`notes` are those on the input."""
    found, problem = search_period(first, time, conditions, limits), first.problem
    wave, *others = problem.formula.smooths
    formula = replace(problem.formula, smooths=(replace(wave, period=found.period), *others))
    solution = solve(replace(problem, formula=formula))
    where = "between {:.4g} and {:.4g}".format(*limits)
    note = f"The period was estimated as {found.period:.4g}, {where}. Tests allow for that search."
    if np.isclose(found.period, limits).any():
        note += " It is at an end of that range, so the true one may lie outside it."
    if np.ptp(first.design.frame[time]) < _FEWEST_CYCLES * found.period:
        note += (
            f" The times cover under {_FEWEST_CYCLES} cycles, so it is only rough: a wave's shape "
            "can pass for another period. Give period= if you know it."
        )
    solution.notes[:0] = [*notes, note]
    solution.arrays["own_period"] = found.of_gene[:, None]
    return solution
