"""The test and the effect of a fork."""

from dataclasses import replace

import numpy as np

from ...design.comparisons import Aligner, Comparison
from ...stats.bands import critical_values
from ...stats.effects import Effect, floored
from ...stats.evidence import Moments
from ...stats.posterior import paired_forms
from ...stats.statistic import Statistic
from ...stats.support import Support
from ...stats.testing import contrast_statistic, side_at
from ...status import Status
from .curve import BranchCurve
from .problem import BranchSolution

_SLOPE_COLUMNS = "slope_difference", "se", "t", "lower", "upper"
# The linear test's share of the level. Most genes diverge steadily, and lose little power by it.
_LINEAR_SHARE = 0.85


def deviation_test(
    solution: BranchSolution, fork: int, support: Support | None, level: float
) -> Statistic:
    """Are the fork's deviations zero?"""
    design, status = solution.design, solution.arrays["status"][:, 0].astype(int)
    if not (tested := design.tested(fork)):
        missing = dict.fromkeys(("residual_df", *_SLOPE_COLUMNS), np.full(len(status), np.nan))
        return replace(Statistic.untested(status, Status.THIN_BRANCH), columns=missing)

    test, start = solution.divergence(fork), design.forks[fork].time
    reference, *arms = design.forks[fork].arms
    critical = critical_values(level, test.residual_df)
    moments = replace(solution.evidence, dispersion=test.dispersion).at(slice(None))
    slopes, effects = [], []
    for deviation, arm in zip(tested, arms, strict=True):
        end = np.array([min(design.span(labels)[1] for labels in (arm, reference))])
        below = design.rows(end, np.eye(len(design.fates.names))[reference[:1]])
        above = below.copy()
        above[:, design.columns(deviation)] += deviation.at(end)
        plain = _difference(above, below, moments, None, critical)
        slopes.append(Effect(*plain.as_array() / (end[0] - start)))
        effects.append(_difference(above, below, moments, support, critical) if support else plain)
    best = _clearest(slopes)
    slope = Effect.choose(slopes, best)
    values = slope.value, slope.se, slope.value / slope.se, slope.lower, slope.upper
    return Statistic(
        status,
        test.stat,
        np.full(len(status), test.df),
        test.residual_df,
        test.log_pvalue,
        Effect.choose(effects, best),
        np.array([own.name for own in tested], dtype=object)[best],
        {
            "residual_df": np.where(np.isnan(slope.value), np.nan, test.residual_df),
            **dict(zip(_SLOPE_COLUMNS, values, strict=True)),
        },
    )


def with_curves(
    linear: Statistic, curved: BranchSolution, fork: int, support: Support | None, level: float
) -> Statistic:
    """Joins the test that the arms' curves are equal, by weighted Bonferroni. It finds differences
    that fade or turn. The effect is then that of the curves as they are drawn.
    """
    design, evidence = curved.design, curved.evidence
    n_columns, own = evidence.posterior.mean.shape[1], design.forks[fork]
    aligner, critical = Aligner(n_columns, broad=True), critical_values(level, linear.residual_df)
    moments = replace(evidence, posterior=curved.smoothed, dispersion=np.ones(len(critical)))
    (reference, *arms), contrasts, effects, names = own.arms, [], [], []
    for arm in arms:
        end = min(design.arm_end(fork, labels) for labels in (arm, reference))
        plus, minus = (BranchCurve.of(design, labels) for labels in (arm, reference))
        names.append(f"{plus.lineage}_vs_{minus.lineage}")
        contrast = aligner.along(
            Comparison(names[-1], {plus: 1}, {minus: 1}), "any", (own.time, end)
        )
        contrasts += [contrast] if contrast else []
        above, below = (curve.rows(np.array([end]), n_columns) for curve in (plus, minus))
        effects.append(_difference(above, below, moments.at(slice(None)), support, critical))
    status = curved.arrays["status"][:, 0].astype(int)
    test = contrast_statistic(contrasts, evidence, status, support, with_effect=False)

    straight = linear.log_pvalue - np.log(_LINEAR_SHARE)
    bent = test.log_pvalue - np.log(1 - _LINEAR_SHARE)
    decides = bent < np.minimum(straight, 0)
    residual_df = np.where(decides, test.residual_df, linear.columns["residual_df"])
    # The slope's columns are of the comparison that the linear test names.
    best = (np.asarray(linear.comparison)[:, None] == np.array(names)).argmax(axis=1)
    return replace(
        linear,
        value=np.where(decides, test.value, linear.value),
        df=np.where(decides, test.df, linear.df),
        residual_df=residual_df,
        log_pvalue=np.minimum(np.where(decides, bent, straight), 0),
        effect=Effect.choose(effects, best),
        columns={
            **linear.columns,
            "residual_df": residual_df,
            "pvalue_linear": np.exp(linear.log_pvalue),
            "pvalue_curved": np.exp(test.log_pvalue),
        },
    )


def _difference(
    above: np.ndarray,
    below: np.ndarray,
    moments: Moments,
    support: Support | None,
    critical: np.ndarray,
) -> Effect:
    """Of two links, each one row."""
    gap = above - below
    se = np.sqrt(paired_forms(moments.covariance, gap, gap)[:, 0])
    effect = Effect.wald(moments.mean @ gap[0], se, critical)
    if support is None:
        return effect
    plus, minus = (side_at(rows, moments, support) for rows in (above, below))
    return floored(effect, plus, minus, np.ones(1), support, critical)


def _clearest(effects: list[Effect]) -> np.ndarray:
    return np.nan_to_num([np.abs(own.value / own.se) for own in effects]).argmax(axis=0)
