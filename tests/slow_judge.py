"""The judge in dense algebra, a gene at a time."""

import numpy as np
from scipy import stats
from scipy.linalg import null_space, orth
from scipy.special import betaln, comb, logsumexp, softmax

STRENGTHS = np.concatenate([4.0 ** np.arange(1, 13), [1e9, 1e11, 1e13]])


def noise_covariance(series, drift):
    lags = np.abs(np.subtract.outer(series.ranks, series.ranks))
    drifting = (series.subject_codes[:, None] == series.subject_codes) * drift.rho**lags
    correlations = drift.share * drifting + (1 - drift.share) * np.eye(len(lags))
    return correlations / np.sqrt(np.outer(series.weights, series.weights))


class Noise:
    """Evidence is against a constant, for values and curves with an entry per observation."""

    def __init__(self, series, drift):
        contrasts = null_space(np.column_stack([np.ones(len(series.time)), series.covariates]).T)
        root = np.linalg.cholesky(contrasts.T @ noise_covariance(series, drift) @ contrasts)
        self.whiten, self.df = np.linalg.solve(root, contrasts.T), len(root)
        self._log_volume = -np.log(np.diag(root)).sum()

    def unit(self, curve):
        whitened = self.whiten @ curve
        return whitened / np.linalg.norm(whitened, axis=0)

    def log_likelihood(self, y):
        return self._log_volume - self.df * np.log(np.linalg.norm(self.whiten @ y))

    def left(self, y, *curves):
        basis = orth(self.whiten @ np.column_stack(curves), 1e-10)
        return 1 - ((self.unit(y) @ basis) ** 2).sum()

    def by_strength(self, left, n_columns):
        g = STRENGTHS / n_columns
        return (self.df - n_columns) / 2 * np.log1p(g) - self.df / 2 * np.log1p(g * left)

    def evidence(self, left, n_columns):
        return logsumexp(self.by_strength(left, n_columns)) - np.log(len(STRENGTHS))

    def over_places(self, left, n_columns):
        shares = (min(left) / np.array(left)) ** (self.df / 2)
        return self.evidence(min(left), n_columns) + np.log(shares.mean())

    def process(self, covariance):
        """Its axes, and by strength the variance along each, with the noise's."""
        variances, axes = np.linalg.eigh(self.whiten @ covariance @ self.whiten.T)
        shares = variances / variances.sum()
        return axes, 1 + np.outer(STRENGTHS, np.where(shares > 1e-15, shares, 0))

    def of_process(self, y, covariance):
        axes, variances = self.process(covariance)
        misfits = ((self.unit(y) @ axes) ** 2 / variances).sum(axis=1)
        return -(np.log(variances).sum(axis=1) + self.df * np.log(misfits)) / 2

    def of_process_with_jump(self, y, covariance, jump):
        """At the jump's best strength."""
        axes, variances = self.process(covariance)
        y, x = self.unit(y) @ axes, self.unit(jump) @ axes
        yy, xy, xx = ((a * b / variances).sum(axis=1) for a, b in ((y, y), (x, y), (x, x)))
        strength = np.maximum(self.df * (xy / xx) ** 2 / (yy - xy**2 / xx), STRENGTHS[0])
        log_determinant = np.log(variances).sum(axis=1) + np.log1p(strength * xx)
        return -(log_determinant + self.df * np.log(yy - xy**2 / (xx + 1 / strength))) / 2


def tents(series):
    """Observations by knots."""
    knots = series.time[series.knots]
    return np.column_stack([np.interp(series.time, knots, own) for own in np.eye(len(knots))])


def kernels(series):
    """At the knots, with the log prior of each. The first five are in plain time."""
    unit = series.unit_time[series.knots]
    even, scales = np.linspace(0, 1, len(unit)), (0.07, 0.14, 0.28, 0.56, 1.12)
    ends = [np.arcsinh(own / width) for own in (unit, 1 - unit) for width in (0.02, 0.08, 0.3)]
    inner = [np.arcsinh((even - point / 10) / max(0.06, even[1])) for point in range(1, 10)]
    return [
        (
            np.exp(-((np.subtract.outer(axis, axis) / np.ptp(axis) / scale) ** 2) / 2),
            -np.log(3 * len(axes) * len(own) * len(STRENGTHS)),
        )
        for axes, own in (([unit, even], scales), (ends, scales[1:]), (inner, scales[1:4]))
        for axis in axes
        for scale in own
    ]


def smooth_logs(series, noise, y):
    """Kernels by strengths."""
    tent = tents(series)
    return np.array(
        [prior + noise.of_process(y, tent @ own @ tent.T) for own, prior in kernels(series)]
    )


def bend_evidence(series, noise, y):
    time, knots = series.unit_time, series.unit_time[series.knots]
    places = np.interp((np.arange(96) + 0.5) / 96, np.linspace(0, 1, len(knots)), knots)
    late, early = (
        [tents(series) @ np.maximum(side * (knots - place), 0) for place in places]
        for side in (1, -1)
    )
    free = noise.over_places([noise.left(y, time, own) for own in late], 2)
    plateau = noise.over_places([noise.left(y, own) for own in late + early], 1)
    return np.logaddexp(free + np.log(1 / 2), plateau + np.log(1 / 3))


def jump_evidence(series, noise, y, place):
    tent, jump = tents(series), 1.0 * (series.ranks >= place)
    logs = [
        prior + noise.of_process_with_jump(y, tent @ own @ tent.T, jump)
        for own, prior in kernels(series)[:5]
    ]
    on_line = noise.evidence(noise.left(y, series.time, jump), 2)
    either = np.logaddexp(logsumexp(logs) + np.log(3 / len(STRENGTHS)), on_line)
    return either + np.log(0.1 / len(series.places(2)))


def smooth_curve(series, noise, y, variance):
    """Of Gaussian values: the level at each knot and its SE, by kriging."""
    logs, tent = smooth_logs(series, noise, y), tents(series)
    weights = softmax(2 * logsumexp(logs, axis=1)) * np.exp(
        softmax(logs, axis=1) @ np.log(STRENGTHS)
    )
    whitened, sizes = noise.whiten @ tent, series.weights @ tent
    covariance = variance * sum(
        weight * own / np.trace(whitened @ own @ whitened.T)
        for weight, (own, _) in zip(weights, kernels(series), strict=True)
    )
    means, noises = (series.weights * y) @ tent / sizes, variance / sizes
    inverse = np.linalg.inv(covariance + np.diag(noises))
    totals = inverse.sum(axis=1)
    inverse -= np.outer(totals, totals) / totals.sum()
    return means - noises * (inverse @ means), np.sqrt(noises - noises**2 * np.diag(inverse))


def polynomial_logs(series, noise, y):
    """Decays by strengths."""
    degree = min(series.n_times - 1, len(y) // 2, 12)
    terms = np.linalg.qr(np.vander(series.ranks - series.ranks.mean(), degree + 1, True)).Q[:, 1:]
    return [
        noise.of_process(y, terms * decay ** np.arange(degree) @ terms.T)
        for decay in (0.25, 0.55, 0.85)
    ]


def step_tails(gains, count, gaps, added):
    """The p-value of the best single change, at each of these increasing gains."""
    left, ratio = count - 2 * added, np.exp(-gains / count)
    first = stats.beta.cdf(ratio, left / 2, added / 2)
    half = np.sqrt(np.outer(left * (1 / ratio - 1), added * gaps) / 2)
    below = stats.norm.cdf(half)
    overshoot = (below - 0.5) / half / (half * below + stats.norm.pdf(half))
    density = (1 - ratio) ** (added / 2) * ratio ** (left / 2 - 1)
    rate = 2 * overshoot @ (added * gaps) * density / np.exp(betaln(left / 2, added / 2))
    return np.minimum.accumulate(-np.expm1(np.log1p(-first) - rate))


def staircase_bound(gain, n_steps, count, n_places):
    fixed = stats.beta.cdf(np.exp(-gain / count), (count - n_steps - 1) / 2, n_steps / 2)
    return 9 * n_steps * (n_steps - 1) * comb(n_places, n_steps) * fixed


def _is_step(series, staircases):
    return np.diff(staircases[:, series.firsts[:-1]], axis=1) != 0


def has_clean_step(series, staircases):
    steps = _is_step(series, staircases)
    beside = np.pad(steps, [(0, 0), (1, 1)])
    return (steps & ~beside[:, :-2] & ~beside[:, 2:]).any(axis=1)


def largest_jumps(series, values, staircases):
    def mean(first, stop):
        return values[:, (first <= series.ranks) & (series.ranks < stop)].mean(axis=1)

    places = np.arange(1, series.n_times)
    sizes = np.column_stack([mean(own, own + 2) - mean(own - 2, own) for own in places])
    return places[np.where(_is_step(series, staircases), np.abs(sizes), -1).argmax(axis=1)]


def likelihood_alone(logs, shares, rounds):
    """Of one drift, whose `logs` are genes by curves."""
    curves = shares
    for _ in range(rounds):
        joint = logs + np.log(curves)
        curves = (softmax(joint, axis=1).sum(axis=0) + shares) / (len(logs) + 1)
    return logsumexp(joint, axis=1).mean()
