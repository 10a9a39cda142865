"""Estimates on the scale of the counts, and on that of their soft logs, with their variances."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from ....stats.trends import Trend
from ..group_estimates import GroupEstimates, Precision
from ..group_problem import GroupProblem
from .components import Teacher
from .model import Covariance, Strata
from .pattern import are_reference, dispersion_of, relative_sds
from .residuals import Residuals


def mixed(
    problem: GroupProblem,
    covariance: Covariance,
    variables: Mapping[str, pd.Series],
    rho: np.ndarray | None = None,
    label: str | None = "Fitting",
) -> tuple[GroupEstimates, Precision]:
    """`variables` are those whose levels may differ in variance. `rho` is each gene's
    own, if it is not the covariance's.
    """
    counts, means, has_counts = problem.counts, problem.means, problem.family.has_counts
    residuals = Residuals(problem.glm, has_counts, covariance)
    dispersion = dispersion_of(problem, residuals)
    if has_counts:
        teacher = Teacher(np.log(means), are_reference(means), problem.shrink)
        # No count varies less than Poisson's law says, whatever ties its samples have.
        least_scale = 1 / (1 + dispersion * means)
    else:
        teacher = Teacher(means, dispersion > 0, problem.shrink, problem.set_variances)
        least_scale = 0 * dispersion
    if problem.shrink and (problem.family.has_theta or not has_counts):
        genes = np.flatnonzero(teacher.is_reference)
        sds = relative_sds(residuals, counts.choose(genes), dispersion[genes], variables)
        residuals = Residuals(problem.glm, has_counts, replace(covariance, sds=sds))

    noise = covariance.noise(dispersion) if rho is None else np.array([dispersion, rho])
    coefficients, soft, sensitivity, *rest = counts.run(residuals.analyse, noise, label=label)
    strata = Strata(*rest)
    components, trend = teacher.components(strata, least_scale)
    # The sandwich variance of an M-estimate (Huber 1967).
    inflation = sensitivity**-2
    parts, variances = components.parts * inflation, components.variances * inflation
    if has_counts and np.ptp(residuals.covariance.sds) > 0:
        own = np.maximum(variances[0] * (dispersion + 1 / means) - 1 / means, 0)
        soft = counts.run(residuals.refit, own, soft)
    if covariance.random or covariance.series:
        step = counts.run(residuals.step, noise, soft, np.where(variances[0] > 0, variances, 1))
        coefficients, soft = coefficients + step, soft + step
    estimates = GroupEstimates.of(
        coefficients=coefficients,
        plain=soft,
        dispersion=dispersion,
        scale=variances[0],
        df=components.dfs[0],
        own=strata.mean_squares[0] * inflation,
        trend=trend,
        parts=parts,
        part_dfs=components.dfs,
        random_tests=components.tests,
    )
    root_sd = None if has_counts else Trend.flat(1)
    return estimates, Precision(problem.glm, root_sd=root_sd, sds=residuals.covariance.sds)
