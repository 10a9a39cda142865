"""From the estimates of a fit of groups to the test of one hypothesis."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ...data.blocks import Scheduler
from ...data.matrix import Matrix
from ...design.groups import Hypothesis
from ...engines.samples.glm import Counts, Glm, on_estimates
from ...engines.samples.group_estimates import GroupEstimates, Precision
from ...stats.bands import critical_values
from ...stats.tails import log_f_tail, log_threshold_tail


@dataclass(frozen=True)
class GroupTest:
    """An entry per gene, on the link's scale. The effect is that of the `strongest` row."""

    effect: np.ndarray
    se: np.ndarray
    margin: np.ndarray
    strongest: np.ndarray
    chi_square: np.ndarray
    log_pvalue: np.ndarray
    df: np.ndarray  # Of the denominator.


@dataclass(frozen=True)
class GroupTester:
    x: np.ndarray
    nulls: list[Hypothesis]  # Those whose likelihood ratios the estimates hold.
    estimates: GroupEstimates
    precision: Precision
    # For quasi-likelihood, each gene's variance over that of a Poisson count.
    excess: np.ndarray | None
    scheduler: Scheduler
    positions: np.ndarray  # Of the genes in the matrix.

    def test(
        self,
        hypothesis: Hypothesis,
        by_wald: bool,
        threshold: float,
        level: float,
        matrix: Matrix | None,
    ) -> GroupTest:
        estimates, rows, size = self.estimates, hypothesis.effect_rows, len(hypothesis.rows)
        effects, ses = rows @ estimates.coefficients, self._standard_errors(estimates, rows)
        strongest, genes = np.abs(effects / ses).argmax(axis=0), np.arange(len(self.positions))
        effect, se = effects[strongest, genes], ses[strongest, genes]
        stat, allowance = (effect / se) ** 2, threshold / se
        if not by_wald:
            stat = self._likelihood_ratio(hypothesis, matrix) / estimates.scale
            if threshold:
                allowance = self._root_to_threshold(hypothesis, effect, threshold)
        elif size > 1:
            work = partial(self.precision.wald_statistic, self._null_model(hypothesis))
            stat = self._run(work, *estimates.for_weights) / estimates.scale

        def verdict(sharpening: np.ndarray | float, df: np.ndarray) -> tuple[np.ndarray, ...]:
            root = np.sqrt(sharpening)
            if threshold:
                log_p = log_threshold_tail(np.sqrt(stat) * root, allowance * root, df)
            else:
                log_p = log_f_tail(stat * sharpening, size, df)
            return log_p, critical_values(level, df) / root

        log_p, critical = verdict(1, estimates.df)
        if self.excess is not None:
            # No count varies less than Poisson's law says, whatever its scale.
            bound, least = verdict(self.excess, np.full(len(stat), np.inf))
            log_p, critical = np.maximum(log_p, bound), np.maximum(critical, least)
        # Wald's SE is the better for large effects, but it can contradict a likelihood ratio, and
        # always does in the end as a group falls to zero. There, the ratio's own SE is used.
        if not by_wald and size == 1:
            disagree = (np.abs(effect) > critical * se) != (stat > critical**2)
            se = np.where(disagree, np.abs(effect) / np.sqrt(np.maximum(stat, 1e-12)), se)
        beyond = np.maximum(np.sqrt(stat) - allowance, 0) ** 2
        return GroupTest(effect, se, critical * se, strongest, beyond, log_p, estimates.df)

    def standard_errors(self, genes: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return self._standard_errors(self.estimates.choose(genes), rows)

    def _standard_errors(self, estimates: GroupEstimates, rows: np.ndarray) -> np.ndarray:
        variances = self._run(partial(self.precision.variances, rows), *estimates.for_weights)
        return np.sqrt(variances * estimates.scale)

    def _run(self, work: Callable[..., np.ndarray], *arrays: np.ndarray) -> np.ndarray:
        return on_estimates(self.scheduler, len(self.x), work, *arrays)

    def _null_model(self, hypothesis: Hypothesis, value: float = 0.0) -> Glm:
        """The model in which the contrast has this value."""
        row = hypothesis.rows[0]
        offset = self.precision.glm.offset + self.x @ row * (value / (row @ row))
        return Glm.of(self.x @ hypothesis.null_basis(), offset)

    def _divergence(self, null: Glm, estimates: GroupEstimates) -> np.ndarray:
        work = partial(self.precision.glm.divergence, null)
        return self._run(work, estimates.plain, estimates.dispersion)

    def _likelihood_ratio(self, hypothesis: Hypothesis, matrix: Matrix | None) -> np.ndarray:
        for kept, ratio in zip(self.nulls, self.estimates.ratios, strict=True):
            if kept.is_same(hypothesis):
                return ratio
        null = self._null_model(hypothesis)
        ratio = self._divergence(null, self.estimates)
        # A gene whose outliers were replaced was not fitted to the counts as given.
        intact = np.flatnonzero(self.estimates.outliers[1] == 0)
        if matrix is not None and len(intact):
            intact = intact[np.argsort(self.positions[intact])]
            counts = Counts(self.scheduler, matrix, self.positions[intact])
            work = partial(self.precision.glm.likelihood_ratio, null)
            ratio[intact] = counts.run(work, self.estimates.dispersion[intact])
        return ratio

    def _root_to_threshold(
        self, hypothesis: Hypothesis, effect: np.ndarray, threshold: float
    ) -> np.ndarray:
        """How far the ratio's signed root falls as the null moves to the nearer threshold."""
        falls = np.zeros(len(effect))
        for sign in (-1, 1):
            genes = np.flatnonzero((effect >= 0) == (sign > 0))
            own = self.estimates.choose(genes)
            size = sign * hypothesis.rows[0] @ own.plain
            for value, direction in ((0, 1), (threshold, -1)):
                ratio = self._divergence(self._null_model(hypothesis, sign * value), own)
                falls[genes] += direction * np.sign(size - value) * np.sqrt(ratio / own.scale)
        return np.maximum(falls, 0)
