"""Costs and searches, written the obvious way."""

from functools import cache
from itertools import combinations, pairwise, product

import numpy as np
from scipy.optimize import brentq, minimize
from scipy.spatial.distance import pdist, squareform
from scipy.special import xlogy
from scipy.stats import nbinom

COSTS = ["l2", "l1", "normal", "linear", "rbf", "poisson", "nb"]
THETA = 4.0


def segment_cost(name, y, time, offset):
    """A function of a start and a stop. `y` is observations, in time order, by genes."""
    if name in ("l2", "l1", "normal", "linear", "rbf"):
        y = y - y[0]
    distances = pdist(y, "sqeuclidean")
    gram = np.exp(-squareform(distances) / (np.median(distances) or 1))
    variance = y.var(axis=0)
    floor = np.where(variance > 0, np.clip(1e-6, 1e-12 * variance, 1e-6 * variance), 1)

    @cache
    def cost(start, stop):
        own, size = y[start:stop], np.exp(offset[start:stop])
        if name == "l2":
            return ((own - own.mean(axis=0)) ** 2).sum()
        if name == "l1":
            return np.abs(own - np.median(own, axis=0)).sum()
        if name == "normal":
            covariance = np.atleast_2d(np.cov(own.T, ddof=0)) + np.diag(floor)
            return len(own) * np.linalg.slogdet(covariance)[1]
        if name == "linear":
            x = np.column_stack([np.ones(len(own)), time[start:stop] - time[start]])
            return ((own - x @ np.linalg.lstsq(x, own, rcond=None)[0]) ** 2).sum()
        if name == "rbf":
            return len(own) - gram[start:stop, start:stop].sum() / len(own)
        return sum(_deviance(name, counts, size) for counts in own.T if counts.any())

    return cost


def _deviance(name, y, size):
    if name == "poisson":
        return 2 * xlogy(y, y / (size * y.sum() / size.sum())).sum()

    def score(level):
        return ((y - size * np.exp(level)) / (THETA + size * np.exp(level))).sum()

    mean = size * np.exp(brentq(score, -30, 30))
    return 2 * (xlogy(y, y / mean) - (y + THETA) * np.log((y + THETA) / (mean + THETA))).sum()


def total(cost, changes, n):
    return sum(cost(start, stop) for start, stop in pairwise([0, *changes, n]))


def least_by_count(cost, time, min_size):
    """The least cost for each number of changes, over every segmentation."""
    n, places, least = len(time), np.flatnonzero(np.diff(time) > 0) + 1, {}
    for count in range(len(places) + 1):
        for changes in combinations(places, count):
            if np.diff([0, *changes, n]).min() >= min_size:
                least[count] = min(least.get(count, np.inf), total(cost, changes, n))
    return least


def least_penalised(cost, time, min_size, penalty):
    """Optimal partitioning, with no pruning."""
    best = {0: -penalty}
    for stop in [*(np.flatnonzero(np.diff(time) > 0) + 1), len(time)]:
        values = [
            own + cost(start, stop) for start, own in best.items() if stop - start >= min_size
        ]
        if values:
            best[stop] = min(values) + penalty
    return best[len(time)]


def greedy(cost, n, min_size, penalty):
    changes = []
    while True:
        gains = [
            (cost(start, stop) - cost(start, place) - cost(place, stop), place)
            for start, stop in pairwise([0, *changes, n])
            for place in range(start + min_size, stop - min_size + 1)
        ]
        if not gains or max(gains)[0] <= penalty:
            return changes
        changes = sorted([*changes, max(gains)[1]])


def broken_line_design(time, breaks, slopes=None, covariates=None):
    """The columns to fit, and the part that fixed slopes give."""
    edges = [time.min(), *breaks, time.max()]
    rises = [np.clip(time, low, high) - low for low, high in pairwise(edges)]
    slopes = slopes or [None] * len(rises)
    free = [rise for rise, slope in zip(rises, slopes, strict=True) if slope is None]
    known = sum(rise * (slope or 0) for rise, slope in zip(rises, slopes, strict=True))
    extra = [] if covariates is None else [covariates]
    return np.column_stack([np.ones(len(time)), *free, *extra]), known


def broken_line_rss(y, time, breaks, slopes=None, covariates=None, weights=None):
    x, known = broken_line_design(time, breaks, slopes, covariates)
    root = np.ones(len(y)) if weights is None else np.sqrt(weights)
    x, y = x * root[:, None], (y - known) * root
    return ((y - x @ np.linalg.lstsq(x, y, rcond=None)[0]) ** 2).sum()


def least_rss(y, time, count):
    """Hudson's enumeration: each break is on a time, or where two separate lines cross."""
    times, least = np.unique(time), np.inf
    for cells in combinations(range(1, len(times) - 1), count):
        for loose in product([False, True], repeat=count):
            starts, inside = times[list(cells)], np.flatnonzero(loose)
            x = np.column_stack(
                [np.ones(len(y)), time, np.maximum(time[:, None] - starts, 0)]
                + [time > starts[j] for j in inside]
            )
            beta, breaks = np.linalg.lstsq(x, y, rcond=None)[0], starts.copy()
            breaks[inside] -= beta[2 + count :] / beta[2 + inside]
            edges = pairwise([times[0], *breaks, times[-1]])
            if all(((low <= times) & (times <= high)).sum() >= 2 for low, high in edges):
                least = min(least, broken_line_rss(y, time, breaks))
    return least


def nb_deviance(y, x, offset):
    """-2 log-likelihood, maximised over the coefficients and theta."""

    def objective(parameters):
        theta, mean = np.exp(min(parameters[-1], 13.8)), np.exp(x @ parameters[:-1] + offset)
        return -2 * nbinom.logpmf(y, theta, theta / (theta + mean)).sum()

    start = np.linalg.lstsq(x, np.log(y + 0.5) - offset, rcond=None)[0]
    return minimize(objective, [*start, 2.0]).fun
