"""Takes the covariates and subjects' levels out of the values, for the search for steps."""

import numpy as np

from ..._native import core
from ...families import FAMILIES
from .series import Series

# Without replicates, a stretch of this many observations stands for one time.
_RUN = 4
# Covariates that explain this much of a step, as a batch that starts there does, are given it.
_ALIASED = 0.9
_MOST_ROUNDS, _TOLERANCE = 12, 1e-3
_MOST_EXACT_ROUNDS, _EXACT_TOLERANCE = 100, 1e-9
# Keeps the level of a subject without counts finite: a prior SD of 3 on the log scale.
_COUNT_RIDGE = 1 / 9
# Only the weights depend on this, and the estimates hardly do.
_DISPERSION = 0.2


def has_replicates(series: Series) -> bool:
    return 2 * series.n_times <= len(series.time) - series.covariates.shape[1] // 2


def first_stretches(series: Series) -> np.ndarray:
    """Marks the observations that start a stretch, before any steps are known."""
    size = 1 if has_replicates(series) else max(_RUN, len(series.time) // 50)
    starts = np.zeros(len(series.time), bool)
    starts[series.firsts[:-1:size]] = True
    return starts


def covariate_effects(series: Series, values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Genes by covariates, fitted beside a level for each stretch.

    `values` is genes by observations, and `starts` marks the first of each stretch.
    """
    x, (n_genes, n) = series.covariates, values.shape
    starts = np.broadcast_to(starts & ~_is_aliased(x), values.shape).copy()
    starts[:, 0] = True
    firsts, stretch = np.flatnonzero(starts), starts.cumsum() - 1

    def within(terms: np.ndarray) -> np.ndarray:
        """Each observation gets the sum over its stretch."""
        flat = terms.reshape(n_genes * n, -1)
        return np.add.reduceat(flat, firsts)[stretch].reshape(terms.shape)

    def newton_step(weights: np.ndarray, residuals: np.ndarray, ridge: float) -> np.ndarray:
        centred = x - within(weights[..., None] * x) / within(weights)[..., None]
        weighted = (centred * weights[..., None]).mT
        information = weighted @ centred + ridge * np.eye(x.shape[1])
        score = np.vecdot(weighted, residuals[:, None]) - ridge * effects
        return np.linalg.solve(information, score[..., None])[..., 0]

    effects = np.zeros((n_genes, x.shape[1]))
    if not FAMILIES[series.family].has_counts:
        weights = np.broadcast_to(series.weights, values.shape)
        return newton_step(weights, values - values[:, :1], 1e-9)
    is_moving = np.ones((n_genes, 1), bool)
    for _ in range(_MOST_ROUNDS):
        depths = np.exp(series.offset + core.each_times(effects, x.T))
        means = depths * np.maximum(
            within(values / depths) / within(np.ones_like(depths)),
            1e-9 / depths.mean(axis=1, keepdims=True),
        )
        weights = series.weights * means / (1 + _DISPERSION * means)
        step = newton_step(weights, values / means - 1, _COUNT_RIDGE) * is_moving
        moves = np.abs(core.each_times(step, x.T)).max(axis=1, keepdims=True)
        # Far from the estimate, a full step on the log scale overshoots.
        effects += step / np.maximum(moves, 1)
        if not (is_moving := moves > _TOLERANCE).any():
            break
    return effects


def without_effects(series: Series, values: np.ndarray, effects: np.ndarray) -> np.ndarray:
    return FAMILIES[series.family].shifted(values, core.each_times(effects, series.covariates.T))


def covariate_shifts(
    series: Series, values: np.ndarray, link: np.ndarray, kappa: np.ndarray
) -> np.ndarray:
    """What the covariates add to each link. Arrays are observations by genes.

    The curve is held at its estimate, so Fisher scoring finds the coefficients of the joint fit.
    """
    family = FAMILIES[series.family]
    x, shifts = series.covariates, np.zeros_like(link)
    if np.isnan(values).any():
        # A gene's curve is at the average covariates of the observations that it has.
        x = np.column_stack([x, np.ones(len(x))])
    is_fitted = ~np.isnan(link[0] + kappa)
    values, link, kappa = values[:, is_fitted], link[:, is_fitted], kappa[is_fitted]
    seen, values = ~np.isnan(values), np.nan_to_num(values)
    for _ in range(_MOST_EXACT_ROUNDS):
        mean = family.mean(link + shifts[:, is_fitted])
        slope = mean if family.has_counts else np.ones_like(mean)  # Of the mean in the link.
        variance = np.maximum(family.variance(mean, kappa), np.finfo(float).tiny)
        precision = seen * series.weights[:, None] * slope / variance
        information = np.einsum("ng,ni,nj->gij", precision * slope, x, x, optimize=True)
        score = (precision * (values - mean)).T @ x
        # Columns in the user's units can differ by many orders of magnitude.
        sizes = np.linalg.norm(x, axis=0)
        inverse = np.linalg.pinv(information / np.outer(sizes, sizes), hermitian=True)
        step = x / sizes @ np.einsum("gij,gj->ig", inverse, score / sizes)
        if not family.has_counts:
            shifts[:, is_fitted] = step
            break
        # Far from the estimate, a full step on the log scale overshoots.
        shifts[:, is_fitted] += step / np.maximum(np.abs(step).max(axis=0), 1)
        if not (np.abs(step) > _EXACT_TOLERANCE).any():
            break
    return shifts


def _is_aliased(covariates: np.ndarray) -> np.ndarray:
    """For each observation, whether the covariates all but hold a step that starts there."""
    n, basis = len(covariates), np.linalg.qr(covariates).Q
    before = np.arange(1, n)
    explained = (basis.cumsum(axis=0)[:-1] ** 2).sum(axis=1) / (before * (n - before) / n)
    return np.append(False, explained > _ALIASED)
