"""P-values for a step or a bend whose place was searched for.

Each starts from a gain in deviance. `count` is the number of observations that the noise is in
effect estimated from, so that exp(-gain / count) is a ratio of residual sums of squares.
"""

import numpy as np
from scipy.special import betainc, betaln, gammaln, ndtr

# The share of the level that goes to single changes; the rest goes to pulses and staircases.
_SINGLE_SHARE = 0.9
_MOST_BINS = 64
# Of the gains at which the tail for a single step is tabulated, as far as the genes need it.
_ROOTS = np.concatenate([np.linspace(1e-3, 8, 160, endpoint=False), np.geomspace(8, 3e4, 100)])


def log_fixed_tail(
    gain: np.ndarray, count: float, added: np.ndarray, left: np.ndarray
) -> np.ndarray:
    """The F test for `added` parameters at a known place, with `left` degrees of freedom."""
    log_ratio, a, b = -np.maximum(gain, 0) / count, left / 2, added / 2
    tail = betainc(a, b, np.exp(log_ratio))
    with np.errstate(divide="ignore", invalid="ignore"):
        leading = a * log_ratio + (b - 1) * np.log(-np.expm1(log_ratio)) - np.log(a) - betaln(a, b)
        return np.where(tail > 1e-290, np.log(tail), leading)


def log_any_of(log_p: np.ndarray, tries: float) -> np.ndarray:
    """Sidak's correction for the best of several tries."""
    with np.errstate(divide="ignore"):
        exact = np.log(-np.expm1(tries * np.log1p(-np.exp(np.minimum(log_p, 0)))))
    return np.where(log_p < -30, log_p + np.log(tries), exact)


def independent_gaps(shares: np.ndarray) -> np.ndarray:
    """For `log_step_tail`, from the shares of the observations before each allowed place."""
    return np.diff(np.log(shares / (1 - shares))) / 2


def log_step_tail(
    single_gain: np.ndarray,
    gain: np.ndarray,
    n_steps: np.ndarray,
    count: float,
    gaps: np.ndarray,
    per_segment: int,
) -> np.ndarray:
    """For any change. `gaps` are minus the log correlations of the steps at neighbouring places."""
    log_p = _log_single_tail(single_gain, count, gaps, per_segment)
    several = np.flatnonzero(n_steps > 1)
    k, places = n_steps[several], len(gaps) + 1
    # Boole's inequality over every staircase of k steps holds however this one was found.
    log_ways = gammaln(places + 1) - gammaln(k + 1) - gammaln(places - k + 1) + np.log(k * (k - 1))
    fixed = log_fixed_tail(gain[several], count, k * per_segment, count - (k + 1) * per_segment)
    bound = fixed + log_ways + np.log(_SINGLE_SHARE / (1 - _SINGLE_SHARE))
    log_p[several] = np.minimum(log_p[several], bound)
    return log_any_of(log_p, 1 / _SINGLE_SHARE)


def _log_single_tail(gain: np.ndarray, count: float, gaps: np.ndarray, added: int) -> np.ndarray:
    """The rate at which the statistic first passes its level, from one place to the next, with
    Siegmund's correction for overshoot. It is tabulated, since it is the same for every gene.
    """
    left = count - 2 * added
    gaps = added * gaps
    numbers: np.ndarray = np.ones(len(gaps))
    if len(gaps) > _MOST_BINS:
        logs = np.log(gaps)
        bins = ((logs - logs.min()) * (_MOST_BINS / (np.ptp(logs) + 1e-9))).astype(int)
        numbers, sums = np.bincount(bins), np.bincount(bins, gaps)
        numbers, gaps = numbers[numbers > 0], sums[numbers > 0] / numbers[numbers > 0]
    roots = _ROOTS[: np.searchsorted(_ROOTS, np.sqrt(np.fmax.reduce(gain, initial=0))) + 2]
    log_ratio = -np.minimum(roots**2 / count, 500)
    half = np.sqrt(np.outer(left * np.expm1(-log_ratio), gaps) / 2)
    below = ndtr(half)
    overshoot = (below - 0.5) / half / (half * below + np.exp(-(half**2) / 2) / np.sqrt(2 * np.pi))
    with np.errstate(divide="ignore"):
        log_rate = np.log(2 * np.vecdot(overshoot, gaps * numbers)) - betaln(left / 2, added / 2)
        log_rate += added / 2 * np.log(-np.expm1(log_ratio)) + (left / 2 - 1) * log_ratio
        first = log_fixed_tail(-count * log_ratio, count, np.array(added), np.array(left))
        log_p = np.logaddexp(first, log_rate)
        clumped = np.log(-np.expm1(np.log1p(-np.exp(first)) - np.exp(log_rate)))
    log_p = np.minimum.accumulate(np.where(log_p < -30, log_p, clumped))
    # What is left after the leading term changes slowly enough to interpolate.
    rest = np.interp(np.sqrt(gain), roots, log_p - left / 2 * log_ratio)
    return np.minimum(rest - left / 2 * gain / count, 0)


def log_bend_tail(gain: np.ndarray, length: np.ndarray, count: float, left: float) -> np.ndarray:
    """For the best of all hinges, whose path has this length: Hotelling's (1939) tube."""
    ends = log_fixed_tail(gain, count, np.array(1), np.array(left))
    with np.errstate(divide="ignore", invalid="ignore"):
        tube = np.log(length / np.pi) - (left - 1) / 2 * gain / count
        return np.minimum(np.logaddexp(ends, tube), 0)


def longest_paths(alpha: float, count: float, left: float) -> tuple[np.ndarray, float]:
    """The greatest length at which a bend has p < alpha, at gains this far apart."""
    gains, step = np.linspace(0, 2 * count / (left - 1) * np.log(100 / alpha), 1000, retstep=True)
    ends = np.exp(log_fixed_tail(gains, count, np.array(1), np.array(left)))
    return np.pi * (alpha - ends) * np.exp((left - 1) / 2 * gains / count), float(step)


def davies_pvalue(correlations: np.ndarray, left: np.ndarray) -> np.ndarray:
    """Davies' (2002) bound, from the correlations of the residuals with a row of hinges."""
    correlations = np.minimum(np.abs(correlations), 1)
    rest = 1 - (correlations**2).max(axis=1)
    variation = np.abs(np.diff(np.arcsin(correlations), axis=1)).sum(axis=1)
    crossings = variation * rest ** ((left - 1) / 2) * np.exp(-betaln(left / 2, 0.5))
    return np.minimum(betainc(left / 2, 0.5, rest) + crossings, 1)
