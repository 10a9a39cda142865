"""An additive model's tests, by the mixed model that groups use."""

from collections.abc import Sequence

import numpy as np

from ...design.contrast import Contrast
from ...design.groups import Hypothesis
from ...engines.samples.additive_solution import GamSolution
from ...stats.curve_test import Directions, cauchy_combination
from ...stats.statistic import Statistic
from ...stats.tails import log_f_tail, log_tail
from ...status import Status, unless_failed

# Over the residual variance: that of a level with no values, which only its vague prior holds.
_UNKNOWN = 1e5


def are_unknown(solution: GamSolution, genes: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Of estimates with a row per gene: whether the gene lacks every value that would fix them."""
    if solution.problem.dataset.missing is None:
        return np.zeros(variances.shape, dtype=bool)
    return variances > _UNKNOWN * solution.arrays["test_scale"][genes]


def mixed_statistic(solution: GamSolution, contrasts: Sequence[Contrast]) -> Statistic:
    """Of all the contrasts together. The statistic is that of the strongest of its tests."""
    assert solution.tested
    status = solution.arrays["status"][:, 0].astype(int)
    genes = np.flatnonzero(status == Status.OK)
    scorer = solution.tested.scorer(solution.arrays, solution.evidence.posterior.mean, genes)
    directions = Directions.of(contrasts, solution.unpenalised.fixed)
    scores = scorer.test(Hypothesis("", directions.rows).null_basis(), directions.basis)
    tests = []
    for emphasis in directions.weightings():
        weights = (emphasis[:, None] * scores.is_tested)[emphasis > 0]
        value = (weights * scores.z[emphasis > 0] ** 2).sum(axis=0)
        df = scorer.components.satterthwaite(scores, emphasis[:, None])
        tests.append([value, weights.sum(axis=0), df, log_tail(value, weights.T, df)])
    found, numbers = np.array(tests), np.full((4, len(status)), np.nan)
    strongest = np.nan_to_num(found[:, 3]).argmin(axis=0)
    numbers[:, genes] = found[strongest, :, np.arange(len(genes))].T
    numbers[3, genes] = cauchy_combination(found[:, 3])
    if len(gappy := genes[~scores.is_tested.any(axis=0)]):
        numbers[:, gappy] = _across_gaps(solution, directions.rows, gappy)
    return Statistic(unless_failed(status, Status.TOO_FEW_SAMPLES, np.isnan(numbers[3])), *numbers)


def _across_gaps(solution: GamSolution, rows: np.ndarray, genes: np.ndarray) -> np.ndarray:
    """Wald's test on the smoothed curves, which stand in where a gene's values fix no estimate."""
    evidence = solution.evidence[genes]
    values = evidence.posterior.mean @ rows.T
    covariance = rows @ evidence.posterior.covariance(slice(None)) @ rows.T
    value = np.vecdot(
        values, (np.linalg.pinv(covariance, hermitian=True) @ values[..., None])[..., 0]
    )
    df = evidence.df(rows)
    numbers = np.array(
        [value, np.full(len(genes), len(rows)), df, log_f_tail(value, len(rows), df)]
    )
    is_unknown = are_unknown(solution, genes, np.einsum("gii->gi", covariance)).any(axis=1)
    return np.where(is_unknown, np.nan, numbers)


def random_statistic(solution: GamSolution, name: str) -> Statistic:
    """Do the levels differ by more than the noise, and the finer terms, explain?"""
    arrays, parts = solution.arrays, solution.unpenalised.random
    place = [part.name for part in parts].index(name)
    numbers = arrays["random_tests"][:, 4 * place : 4 * place + 4].T
    return Statistic(arrays["status"][:, 0].astype(int), *numbers)
