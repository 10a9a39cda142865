"""The judge's kernels in NumPy. Arrays have a row per gene."""

import numpy as np
from genecurve.stats.marginal import LEAST_SHARE, STRENGTHS
from scipy.special import logsumexp, softmax


def noise_covariance(series, drift):
    lags = np.abs(np.subtract.outer(series.ranks, series.ranks))
    drifting = (series.subject_codes[:, None] == series.subject_codes) * drift.rho**lags
    correlations = drift.share * drifting + (1 - drift.share) * np.eye(len(lags))
    return correlations / np.sqrt(np.outer(series.weights, series.weights))


def by_strength(left, n_columns, df):
    columns = np.maximum(n_columns, 1)[..., None]
    g = STRENGTHS / columns
    return (df - columns) / 2 * np.log1p(g) - df / 2 * np.log1p(g * left[..., None])


def over_strengths(left, n_columns, df):
    return logsumexp(by_strength(left, n_columns, df), axis=-1) - np.log(len(STRENGTHS))


def over_places(left, n_columns, df):
    """`left` is genes by places."""
    left = np.maximum(left, LEAST_SHARE)
    least = left.min(axis=1)
    places = ((least[:, None] / left) ** (df / 2)).mean(axis=1)
    return over_strengths(least, n_columns, df) + np.log(places)


class RandomCurves:
    def __init__(self, shares, directions, log_priors, df):
        signals = shares[:, :, None] * STRENGTHS
        self.directions, self.kept, self.df = directions, signals / (1 + signals), df
        self.log_priors = log_priors[:, None] - np.log1p(signals).sum(axis=1) / 2

    def explained(self, a, b):
        """Genes by processes by strengths."""
        a, b = (np.einsum("gc,pdc->gpd", own, self.directions) for own in (a, b))
        return np.einsum("gpd,pds->gps", a * b, self.kept)

    def by_strength(self, coordinates):
        left = np.maximum(1 - self.explained(coordinates, coordinates), LEAST_SHARE)
        return self.log_priors - self.df / 2 * np.log(left)

    def weigh(self, coordinates):
        logs = self.by_strength(coordinates)
        weights = softmax(2 * logsumexp(logs, axis=2), axis=1)
        typical = np.exp(softmax(logs, axis=2) @ np.log(STRENGTHS))
        return logsumexp(logs, axis=(1, 2)), weights * typical

    def with_jump(self, coordinates, jumps, products):
        yy, xx = (
            np.maximum(1 - self.explained(own, own), LEAST_SHARE) for own in (coordinates, jumps)
        )
        xy = products[:, None, None] - self.explained(coordinates, jumps)
        strength = self.df * (xy / xx) ** 2 / np.maximum(yy - xy**2 / xx, LEAST_SHARE)
        strength = np.maximum(strength, STRENGTHS[0])
        left = np.maximum(yy - xy**2 / (xx + 1 / strength), LEAST_SHARE)
        logs = self.log_priors - (np.log1p(strength * xx) + self.df * np.log(left)) / 2
        return logsumexp(logs, axis=(1, 2))


def krige(covariances, responses, noises):
    inverse = np.linalg.inv(covariances + noises[:, None] * np.eye(noises.shape[1]))
    totals = inverse.sum(axis=2)
    inverse -= totals[:, :, None] * (totals / totals.sum(axis=1, keepdims=True))[:, None]
    curves = responses - noises * np.vecdot(inverse, responses[:, None])
    return curves, noises - noises**2 * np.diagonal(inverse, axis1=1, axis2=2)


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
