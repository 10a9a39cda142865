"""A series' family, covariates, subjects and conditions."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ...data.observations import refuse
from ...data.prepare import Prepared
from ...design.conditions import read_conditions
from ...design.confounding import dependent_columns
from ...design.covariates import build_covariates, covariate_terms
from ...design.formula import read_variables, variables_of
from ...messages import listing
from .problem import SeriesProblem
from .series import Series

# Subjects that explain more of the order of times than this would take the signal with them if
# their levels were fitted, so those are random.
_MOST_TIME_EXPLAINED = 0.25


def designed(
    problem: SeriesProblem, prepared: Prepared, covariates: Any, subject: Any, condition: Any
) -> dict[str | None, SeriesProblem]:
    """A problem for each condition, or one named None.

    `subject` is a column, None to look for one, or False.
    """
    series, observations = problem.series, prepared.observations
    if (
        covariates is None
        and condition is None
        and (subject is False or (subject is None and observations.obs.columns.empty))
    ):
        return {None: problem}
    used = np.zeros(len(observations), bool)
    used[series.order] = True
    conditions = read_conditions(observations, condition, used)
    if covariates is not None:
        built = build_covariates(observations, covariates, used)
        columns = built.matrix[series.order].toarray()
        series = replace(series, covariates=columns - columns.mean(axis=0))
        _refuse_confounding(series, built.terms)
    if subject is None:
        subject = (
            _found_subject(series, prepared, covariates, conditions.of_cell[used], used) or False
        )
    if subject is not False:
        column = observations.column("subject", subject).iloc[series.order]
        refuse("subject", column, column.isna(), "is missing")
        series = replace(series, subjects=pd.factorize(column)[0])
    if condition is None:
        return {None: replace(problem, series=_with_subject_levels(series))}
    parts = _parts(series, conditions.names, conditions.of_cell[series.order], problem.notes)
    return {
        name: replace(problem, series=_with_subject_levels(own), notes=[])
        for name, own in parts.items()
    }


def _parts(
    series: Series, names: list[Any], codes: np.ndarray, notes: list[str]
) -> dict[str, Series]:
    """A condition that is the first time and nothing else is every other's baseline."""
    is_first = series.ranks == 0
    baseline = np.zeros(len(codes), bool)
    if len(names) > 2 and np.array_equal(codes == codes[0], is_first):
        baseline = is_first
        notes.append(f"The observations of {names[codes[0]]!r} were every condition's baseline.")
    return {
        name: series.subset((codes == code) | baseline)
        for code, name in enumerate(names)
        if not baseline[codes == code].all()
    }


def _found_subject(
    series: Series, prepared: Prepared, covariates: Any, conditions: np.ndarray, used: np.ndarray
) -> str | None:
    observations, formula = covariate_terms(prepared.observations, covariates)
    design = read_variables(observations, variables_of(formula.ordinary), used)
    tested = pd.DataFrame({"condition": pd.Categorical(conditions)})
    return prepared.replicates(
        "subject", design, tested, series.time[np.argsort(series.order)], used
    )


def _with_subject_levels(series: Series) -> Series:
    if series.is_confounded:
        raise ValueError("Within a condition, the covariates are confounded with time. Drop one.")
    codes = series.subjects
    if codes is None or codes.max() == 0:
        return series
    if codes.max() + 1 == len(codes):  # Nothing was sampled twice.
        return series
    if series.is_cohort or _time_explained(series) > _MOST_TIME_EXPLAINED:
        return replace(series, has_random_levels=True)
    levels = 1.0 * (codes[:, None] == np.arange(1, codes.max() + 1))
    return series.with_covariates(np.hstack([series.covariates, levels]))


def _time_explained(series: Series) -> float:
    """The adjusted R squared of the ranks of time."""
    codes, ranks = series.subject_codes, series.ranks
    sizes = np.bincount(codes)
    within = ranks - (np.bincount(codes, ranks) / sizes)[codes]
    return float(1 - (within**2).sum() / (len(codes) - len(sizes)) / max(ranks.var(ddof=1), 1e-9))


def _refuse_confounding(series: Series, terms: list[str]) -> None:
    columns = np.column_stack([series.covariates, series.time - series.time.mean()])
    if len(involved := dependent_columns(columns.T @ columns)):
        names = listing(dict.fromkeys(np.array([*terms, "time"])[involved]))
        raise ValueError(f"These terms are constant or confounded: {names}. Drop a covariate.")
