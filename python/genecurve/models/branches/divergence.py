"""The test and the effect of a fork."""

from dataclasses import replace

import numpy as np

from ...stats.bands import critical_values
from ...stats.effects import Effect, floored
from ...stats.evidence import Moments
from ...stats.posterior import paired_forms
from ...stats.statistic import Statistic
from ...stats.support import Support
from ...stats.testing import side_at
from ...status import Status
from .problem import BranchSolution, Divergence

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


def with_curved_test(linear: Statistic, curved: Divergence | None) -> Statistic:
    """Joined by weighted Bonferroni, to find the differences that fade or turn."""
    columns = {**linear.columns, "pvalue_linear": np.exp(linear.log_pvalue)}
    if curved is None:
        return replace(linear, columns=columns | {"pvalue_curved": np.nan * linear.value})
    straight = linear.log_pvalue - np.log(_LINEAR_SHARE)
    bent = curved.log_pvalue - np.log(1 - _LINEAR_SHARE)
    decides = bent < np.minimum(straight, 0)
    columns["residual_df"] = np.where(decides, curved.residual_df, columns["residual_df"])
    return replace(
        linear,
        value=np.where(decides, curved.stat, linear.value),
        df=np.where(decides, curved.df, linear.df),
        log_pvalue=np.minimum(np.where(decides, bent, straight), 0),
        columns=columns | {"pvalue_curved": np.exp(curved.log_pvalue)},
    )


def with_drawn_effect(
    statistic: Statistic, shown: BranchSolution, fork: int, support: Support | None, level: float
) -> Statistic:
    """The effect becomes that of the smoothed curves, where the shorter arm ends or forks again."""
    design, critical = shown.design, critical_values(level, statistic.residual_df)
    moments = Moments(shown.smoothed.mean, shown.smoothed.covariance(slice(None)), None, None)
    (reference, *arms), name = design.forks[fork].arms, design.fates.arm_name
    on_label, effects = np.eye(len(design.fates.names)), []
    for arm in arms:
        end = np.array([min(design.arm_end(fork, labels) for labels in (arm, reference))])
        above, below = (design.rows(end, on_label[labels[:1]]) for labels in (arm, reference))
        effects.append(_difference(above, below, moments, support, critical))
    names = np.array([f"{name(arm)}_vs_{name(reference)}" for arm in arms], dtype=object)
    named = (np.asarray(statistic.comparison)[:, None] == names).argmax(axis=1)
    return replace(statistic, effect=Effect.choose(effects, named))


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
