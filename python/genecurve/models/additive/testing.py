"""An additive model's tests, by the mixed model that groups use."""

from collections.abc import Sequence

import numpy as np

from ...design.contrast import Contrast
from ...design.groups import Hypothesis
from ...engines.samples.additive_solution import GamSolution
from ...stats.curve_test import Directions, cauchy_combination
from ...stats.statistic import Statistic
from ...stats.tails import log_tail
from ...status import Status, unless_failed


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
    is_unseen = np.isin(np.arange(len(status)), genes[~scores.is_tested.any(axis=0)])
    numbers[:, is_unseen] = np.nan
    return Statistic(unless_failed(status, Status.TOO_FEW_SAMPLES, is_unseen), *numbers)


def random_statistic(solution: GamSolution, name: str) -> Statistic:
    """Do the levels differ by more than the noise, and the finer terms, explain?"""
    arrays, parts = solution.arrays, solution.unpenalised.random
    place = [part.name for part in parts].index(name)
    numbers = arrays["random_tests"][:, 4 * place : 4 * place + 4].T
    return Statistic(arrays["status"][:, 0].astype(int), *numbers)
