"""Tests of a difference in amplitude or in phase, on the curves' first harmonics."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import stdtrit

from ...engines.estimates import Estimates
from ...stats.bands import critical_values
from ...stats.cycles import Harmonics, clearest_pair
from ...stats.effects import Effect
from ...stats.statistic import Statistic
from ...stats.tails import log_f_tails
from ...status import Status
from .curve import Cycle


def harmonic_difference(
    estimates: Estimates,
    curves: Sequence[Cycle],
    unlike: Statistic,
    is_phase: bool,
    pairs: list[str],
    level: float,
) -> Statistic:
    """The test is of the soft fit, as all others are, and the effect is of the mean counts. That of
    phase is a share of the period. `unlike` is the test that the rhythms differ in any way.
    """
    status, rows = estimates.status, np.vstack([own.first_harmonic for own in curves])
    genes = np.flatnonzero(status == Status.OK)
    evidence, shape = estimates.tested[genes], (len(genes), len(curves), 2)
    covariance = (rows @ evidence.at(slice(None)).covariance @ rows.T).reshape(*shape, *shape[1:])
    soft, shown = (
        Harmonics((mean @ rows.T).reshape(shape), covariance)
        for mean in (estimates.arrays["soft_mean"][genes], evidence.posterior.mean)
    )
    if is_phase:
        value, size = soft.unequal_phases()
        pair, gap, se = clearest_pair(shown.phases, shown.phase_covariance(), True)
    else:
        value, size = soft.unequal_amplitudes(), np.full(len(genes), len(curves) - 1)
        pair, gap, se = clearest_pair(shown.amplitudes, shown.amplitude_covariance(), False)
    # Equal rhythms have equal amplitudes and phases, so neither can fit worse. Wald's statistic
    # does not know that where a gene has a few stray reads.
    value, df = np.minimum(value, unlike.value[genes]), evidence.df(rows)
    log_p, critical = log_f_tails(value, size, df), critical_values(level, df)
    effect = Effect.wald(gap, se, critical)
    if len(curves) == 2:
        effect = effect.agreeing(-stdtrit(df, np.exp(log_p).clip(min=1e-100) / 2), critical)
    numbers = np.full((9, len(status)), np.nan)
    numbers[:, genes] = value, size, df, log_p, pair, *effect.as_array()
    names = np.array([*pairs, None], dtype=object)[np.nan_to_num(numbers[4], nan=-1).astype(int)]
    return replace(Statistic(status, *numbers[:4]), effect=Effect(*numbers[5:]), comparison=names)


def as_shift(statistic: Statistic, period: float) -> Statistic:
    """A difference in phase is no fold change, so it has columns of its own."""
    assert statistic.effect
    shift, _, lower, upper = statistic.effect.as_array() * period
    columns = {
        "phase_shift": shift,
        # No shift is farther from another than half a cycle.
        "phase_shift_lower": np.maximum(lower, shift - period / 2),
        "phase_shift_upper": np.minimum(upper, shift + period / 2),
        "comparison": np.asarray(statistic.comparison),
    }
    return replace(statistic, effect=None, columns=columns)
