"""Fitting additive models to samples at measured times."""

from dataclasses import replace
from os import PathLike
from typing import Any, Literal

import pandas as pd

from ..data.blocks import Scheduler
from ..data.dataset import Dataset, Dispersion, Family, as_dataset, find_genes
from ..data.observations import labels, refuse
from ..data.offsets import bulk_offset, follows_steady_genes, formula_offset
from ..design.covariates import covariate_terms
from ..design.formula import (
    ParsedFormula,
    SmoothCall,
    as_term,
    evaluate,
    parse_formula,
    quoted,
    read_variables,
    variables_of,
)
from ..messages import check_choice
from .gam_fit import GamFit
from .gam_problem import GamProblem
from .gam_solution import GamSolution, solve
from .result import remembers_settings
from .timecourse_fit import TimecourseFit

Rho = float | Literal["auto", "gene"]


@remembers_settings
def fit_gam(
    data: Any,
    formula: str,
    *,
    subject: Any = None,
    time: Any = None,
    rho: Rho = "auto",
    method: Literal["REML", "GCV"] = "REML",
    obs: pd.DataFrame | None = None,
    layer: str | None = None,
    genes: Any = None,
    offset: Any = "auto",
    family: Family = "auto",
    dispersion: Dispersion = "shrunk",
    n_jobs: int | None = None,
    progress: bool | None = None,
    client: Any = None,
    memory: int | str | None = None,
    checkpoint: str | PathLike[str] | None = None,
) -> GamFit:
    """Fit one additive model to every gene.

    Parameters
    ----------
    formula
        Ordinary terms, `offset(x)` and smooths `s(x, k=10, bs="tp", by=None)`. The bases are "tp",
        "cr", "ps", "cc" (cyclic, with an optional `period=`) and "re" (a random effect). Smooths
        `by` a factor are differences from `s(x)` if that is in the formula, and else separate.
    subject
        What was sampled repeatedly. Each gets a random level, and AR(1) errors along `time`.
    time
        What orders the samples; with `subject`, the first smooth's variable by default. Without
        `subject`, naming it gives AR(1) errors to data that are one series.
    rho
        The correlation across the median gap between times: pooled over genes ("auto"), each
        gene's own ("gene", whose tests are liberal), or a number. 0 turns AR(1) off.
    method
        What chooses the smoothing. The default tests do not depend on it.
    offset
        "auto" is TMM, centred on the steady genes, unless the formula has an offset.

    The other options are as in `fit_lineages`.
    """
    scheduler = Scheduler.create(n_jobs, progress, client, memory, checkpoint)
    dataset, parsed = as_dataset(data, obs, layer, scheduler), parse_formula(formula)
    dataset, subject = _named(dataset, "subject", subject)
    dataset, time = _named(dataset, "time", time)
    time = time and quoted(time)
    if subject and not time:
        time = next((call.expression for call in parsed.smooths if call.bs != "re"), None)
    options = genes, offset, family, time, subject, rho, dispersion, method, scheduler
    solution = _solve(dataset, parsed, *options)
    scheduler.finish()
    return GamFit(solution)


@remembers_settings
def fit_timecourse(
    data: Any,
    time: Any,
    *,
    condition: Any = None,
    subject: Any = None,
    covariates: Any = None,
    k: int = 10,
    bs: Literal["tp", "cr", "ps", "cc"] = "tp",
    period: float | None = None,
    rho: Rho = "auto",
    method: Literal["REML", "GCV"] = "REML",
    obs: pd.DataFrame | None = None,
    layer: str | None = None,
    genes: Any = None,
    offset: Any = "auto",
    family: Family = "auto",
    dispersion: Dispersion = "shrunk",
    n_jobs: int | None = None,
    progress: bool | None = None,
    client: Any = None,
    memory: int | str | None = None,
    checkpoint: str | PathLike[str] | None = None,
) -> TimecourseFit:
    """Fit a smooth curve over measured time to every gene.

    The model is `s(time)`, plus a level and a difference smooth for each condition after the
    first. Errors are AR(1) when subjects repeat or the data are one series. `k` is a ceiling.
    The options are as in `fit_gam`.
    """
    check_choice("bs", bs, ("tp", "cr", "ps", "cc"))
    scheduler = Scheduler.create(n_jobs, progress, client, memory, checkpoint)
    dataset = as_dataset(data, obs, layer, scheduler)
    dataset, time = _named(dataset, "time", time)
    dataset, subject = _named(dataset, "subject", subject)
    dataset, condition = _named(dataset, "condition", condition)
    observations, terms = covariate_terms(dataset.observations, covariates)
    call = SmoothCall(quoted(time), k, bs, None, period)
    formula = replace(terms, smooths=(call, *terms.smooths))
    if condition:
        if observations.obs[condition].nunique() < 2:
            raise ValueError(f"The condition {condition!r} needs two or more levels.")
        smooths = (call, replace(call, by=quoted(condition)), *terms.smooths)
        formula = replace(terms, ordinary=(quoted(condition), *terms.ordinary), smooths=smooths)
    options = genes, offset, family, quoted(time), subject, rho, dispersion, method, scheduler
    solution = _solve(replace(dataset, observations=observations), formula, *options)
    scheduler.finish()
    return TimecourseFit(solution, time, condition)


def _named(dataset: Dataset, option: str, given: Any) -> tuple[Dataset, Any]:
    """Makes a column of whatever was given, and returns its name. All but time are factors."""
    if given is None:
        return dataset, None
    observations = dataset.observations
    column = (observations.finite if option == "time" else observations.column)(option, given)
    refuse(option, column, column.isna(), "is missing")
    name = column.name if isinstance(column.name, str) else option
    values = column.to_numpy() if option == "time" else labels(column)
    return replace(dataset, observations=observations.with_columns({name: values})), name


def _solve(
    dataset: Dataset,
    formula: ParsedFormula,
    genes: Any,
    offset: Any,
    family: str,
    time: str | None,
    subject: str | None,
    rho: Rho,
    dispersion: str,
    method: str,
    scheduler: Scheduler,
) -> GamSolution:
    check_choice("dispersion", dispersion, ("shrunk", "gene"))
    check_choice("method", method, ("REML", "GCV"))
    if rho not in ("auto", "gene") and not (isinstance(rho, int | float) and -1 < rho < 1):
        raise ValueError(f"rho must be 'auto', 'gene' or a number between -1 and 1, not {rho!r}.")
    if rho == "gene" and method == "GCV":
        raise ValueError("rho='gene' is estimated by REML, so it needs method='REML'.")
    chosen, family = find_genes(dataset.genes, genes), dataset.choose_family(family)
    extra = filter(None, (time and as_term(time), subject and quoted(subject)))
    frame = read_variables(
        dataset.observations, variables_of([*formula.expressions, *extra]), slice(None)
    )
    offset = formula_offset([evaluate(text, frame) for text in formula.offsets], offset)
    depth = bulk_offset(dataset, offset, family)
    shrink, gcv = dispersion == "shrunk", method == "GCV"
    problem = GamProblem(
        dataset, chosen, formula, frame, depth, family, time, subject, rho, shrink, gcv, scheduler
    )
    return solve(problem, follows_steady_genes(offset, family))
