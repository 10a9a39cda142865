"""From the estimates of a mixed model of groups to the test of one hypothesis."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ...design.groups import Hypothesis
from ...engines.samples.mixed.model import Scores
from ...engines.samples.mixed.scorer import Scorer
from ...stats.bands import critical_values
from ...stats.support import VAGUE_SE
from ...stats.tails import log_tail, log_threshold_tail
from .tester import GroupTest


@dataclass(frozen=True)
class MixedTester:
    scorer: Scorer

    def test(
        self, hypothesis: Hypothesis, by_wald: bool, threshold: float, level: float, matrix: object
    ) -> GroupTest:
        scorer, rows = self.scorer, hypothesis.rows
        bases = hypothesis.null_basis(), hypothesis.tested_basis()
        effects = hypothesis.effect_rows @ scorer.coefficients
        # Each effect is zero under the null, so it is a combination of the tested rows.
        ses = scorer.precision(*bases, partial(_standard_errors, hypothesis.effect_rows @ bases[1]))
        strongest, genes = np.abs(effects / ses).argmax(axis=0), np.arange(effects.shape[1])
        effect, se = effects[strongest, genes], ses[strongest, genes]
        is_unknown = np.isinf(se)
        se[is_unknown] = 1
        if by_wald:
            scores = Scores(*scorer.precision(*bases, tuple))
            scores = scores._replace(z=(scores.roots * (rows @ scorer.coefficients)).sum(axis=1))
        else:
            scores = scorer.test(*bases)
        df, root = scorer.components.satterthwaite(scores), np.linalg.norm(scores.z, axis=0)
        critical, allowance = critical_values(level, df), np.zeros(len(root))
        if len(rows) == 1:
            # A few large counts can pull the means one way while most samples go the other.
            # Then neither direction has more evidence than one standard error.
            root = np.where(scores.z[0] * effect > 0, root, np.minimum(root, 1))
            size, is_off = np.abs(effect), (se > VAGUE_SE) & (root > 1)
            # Wald's SE is too large where a group is all zero. The score interval of a Poisson
            # count says how many reads it could have had: z errors reach 2 asinh(z se / 2).
            half = np.clip(size - threshold, 1e-6, 100) / 2
            shares = 2 * np.arcsinh(critical * se / 2) / (critical * se), half / np.sinh(half)
            se, at_threshold = (
                _agreeing_se(size, se * np.where(is_off, own, 1), root, critical) for own in shares
            )
            if threshold:
                root, allowance = np.minimum(root, size / at_threshold), threshold / at_threshold
        if threshold:
            log_p = log_threshold_tail(root, allowance, df)
        else:
            log_p = log_tail(root**2, scores.is_tested.T, df)
        beyond, is_unseen = np.maximum(root - allowance, 0) ** 2, ~scores.is_tested.any(axis=0)
        beyond[is_unseen] = log_p[is_unseen] = np.nan
        effect, se = (np.where(is_unknown, np.nan, own) for own in (effect, se))
        return GroupTest(effect, se, critical * se, strongest, beyond, log_p, df)

    def standard_errors(self, genes: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """A mean over fixed levels is as certain as one over random levels of the same spread."""
        basis, scorer = np.eye(rows.shape[1]), self.scorer.choose(genes)
        scorer = replace(scorer, covariance=scorer.covariance.all_random())
        return scorer.precision(basis[:, :0], basis, partial(_standard_errors, rows))


def _standard_errors(rows: np.ndarray, scores: Scores) -> np.ndarray:
    """They are infinite for what a gene's missing values leave unknown."""
    squares = np.einsum("ri,ijg->rjg", rows, scores.inverse_roots()) ** 2
    known, unknown = (
        (squares * own).sum(axis=1) for own in (scores.is_tested, 1 - scores.is_tested)
    )
    return np.where(unknown <= known, np.sqrt(known), np.inf)


def _agreeing_se(
    size: np.ndarray, se: np.ndarray, root: np.ndarray, critical: np.ndarray
) -> np.ndarray:
    """An effect is never more certain than its test, and its interval leaves out zero if that does.

    Wald's SE is too small where one count makes the mean.
    """
    of_test = size / np.maximum(root, 1)
    is_missed = (root > critical) & (size <= critical * se)
    return np.where(is_missed, of_test, np.maximum(se, of_test))
