"""The one test machinery: contrasts of the stored coefficients to a table of results."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr

from .._native import core
from ..data.blocks import slices
from ..design.contrast import Contrast
from .bands import critical_values, crossings, path_length
from .evidence import Evidence, Moments
from .posterior import paired_forms
from .results import Scale, result_table
from .tails import log_tail

PARTLY_OFF, NO_OVERLAP = "partly off", "no overlap"
# A component that curves on the same cells nearly fix is all approximation error. Its variance is
# floored at this share of what it would be for separate cells.
_VARIANCE_FLOOR = 0.05
_NUMBERS_PER_CHUNK = 2**19
_FEW_COMPONENTS = 20


def used_columns(contrasts: Sequence[Contrast]) -> np.ndarray:
    sides = [side for each in contrasts for side in (each.plus, each.minus)]
    return np.flatnonzero(np.any([(side != 0).any(axis=0) for side in sides], axis=0))


def contrast_table(
    contrasts: Sequence[Contrast],
    evidence: Evidence,
    status: pd.Series,
    scale: Scale,
    threshold: float = 0.0,
    level: float = 0.95,
) -> pd.DataFrame:
    """One test of all the contrasts together. The effect is that of the strongest."""
    if not contrasts:
        status = status.mask(status == "ok", NO_OVERLAP)
    columns = used_columns(contrasts)
    rows = np.array(
        [row for each in contrasts for row in each.components @ (each.plus - each.minus)]
    )
    emphasis = np.array([weight for each in contrasts for weight in each.emphasis])
    contrasts = [contrast.on(columns) for contrast in contrasts]
    fitted = np.flatnonzero(status.to_numpy() == "ok")
    numbers = np.full((9, len(status)), np.nan)
    for chunk in slices(len(fitted), _NUMBERS_PER_CHUNK // (len(columns) + len(rows) + 1) ** 2):
        own = evidence[fitted[chunk]]
        df, moments = own.df(rows, emphasis), own.at(columns)
        stat, size, log_p, strongest = _joint_test(contrasts, moments, df)
        if threshold > 0:
            beyond, log_beyond = _beyond_threshold(contrasts, moments, df, threshold / scale.factor)
            # No threshold can make the evidence for a difference stronger.
            stat, log_p = beyond, np.maximum(log_p, log_beyond)
        effects = _effects(contrasts, moments, strongest, critical_values(level, df))
        off = _partly_off(contrasts, moments, threshold > 0) & (log_p > np.log(1e-6))
        numbers[:, fitted[chunk]] = [stat, size, log_p, strongest, off, *effects]

    stat, df, log_p, strongest, off = numbers[:5]
    names = np.array([contrast.name for contrast in contrasts] + [None], dtype=object)
    effect_columns = dict(
        zip((scale.name, "se", "lower", "upper"), numbers[5:] * scale.factor, strict=True)
    )
    effect_columns["comparison"] = names[np.nan_to_num(strongest, nan=-1).astype(int)]
    return result_table(status.mask(off == 1, PARTLY_OFF), stat, df, log_p, effect_columns)


def _joint_test(
    contrasts: Sequence[Contrast], moments: Moments, df: np.ndarray
) -> list[np.ndarray]:
    """The statistic, its degrees of freedom, log(p), and which contrast adds the most."""
    *parts, says = zip(*(moments.components(contrast) for contrast in contrasts), strict=True)
    values, gradient, unshared = (np.concatenate(part, axis=1) for part in parts)
    covariance = gradient @ moments.covariance @ gradient.transpose(0, 2, 1)
    emphasis = np.concatenate([contrast.emphasis for contrast in contrasts])
    owner = np.repeat(range(len(contrasts)), [len(each.emphasis) for each in contrasts])
    say = (says / np.max(says, axis=0))[owner].T
    single_points = all(len(contrast.summary) == 1 for contrast in contrasts)
    floor = (1e-8 if single_points else _VARIANCE_FLOOR) * unshared + 1e-300
    scales = np.sqrt(emphasis / np.maximum(np.einsum("gii->gi", covariance), floor))
    values *= scales
    covariance *= scales[:, :, None] * scales[:, None, :]
    strongest = ((say * values**2) @ np.eye(len(contrasts))[owner]).argmax(axis=1)

    def tail(genes: Any, stat: np.ndarray, weights: np.ndarray) -> None:
        found[:, genes] = stat, weights.sum(axis=1), log_tail(stat, weights, df[genes])

    found, everyone = np.empty((3, len(values))), slice(None)
    if len(emphasis) == 1:
        tail(everyone, values[:, 0] ** 2, covariance[:, 0])
    elif single_points:
        even = (say == 1).all(axis=1)
        tail(even, *_wald(contrasts, values[even], covariance[even]))
        tail(~even, *_weighted_squares(values[~even], covariance[~even], say[~even]))
    else:
        # Gaussian genes on one design differ only in scale, so one decomposition serves them all.
        if np.abs(covariance - covariance[0]).max() < 1e-12:
            covariance = covariance[:1]
        if contrasts[0].whiten:
            values, covariance = _partly_whitened(values, covariance, emphasis, owner)
        tail(everyone, *_weighted_squares(values, covariance, say))
    return [*found, strongest]


def _wald(
    contrasts: Sequence[Contrast], values: np.ndarray, covariance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Comparing each curve with the rest leaves one direction redundant."""
    rank = np.linalg.matrix_rank(np.vstack([each.plus - each.minus for each in contrasts]))
    variances, directions = np.linalg.eigh(covariance)
    variances, directions = variances[:, -rank:], directions[:, :, -rank:]
    guarded = np.maximum(variances, 1e-6)
    turned = np.einsum("gi,gij->gj", values, directions)
    return (turned**2 / guarded).sum(axis=1), np.maximum(variances, 0) / guarded


def _partly_whitened(
    values: np.ndarray, covariance: np.ndarray, emphasis: np.ndarray, owner: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Within each contrast. Uncorrelated components just keep their emphasis."""
    ridged = covariance * np.equal.outer(owner, owner) + np.diag(1 + _VARIANCE_FLOOR - emphasis)
    whitener = np.linalg.inv(np.linalg.cholesky(ridged))
    return (whitener @ values[:, :, None])[:, :, 0], whitener @ covariance @ whitener.mT


def _weighted_squares(
    values: np.ndarray, covariance: np.ndarray, say: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The statistic, and the weights of its null's chi-squares."""
    if (say < 1).any():
        covariance = covariance * np.sqrt(say[:, :, None] * say[:, None, :])
    return np.vecdot(say, values**2), np.broadcast_to(_eigenvalues(covariance), values.shape)


def _eigenvalues(matrices: np.ndarray) -> np.ndarray:
    """In any order. LAPACK's cost per call outweighs the work on a small matrix."""
    size = matrices.shape[1]
    if size > _FEW_COMPONENTS:
        return np.linalg.eigvalsh(matrices)
    return core.eigenvalues(matrices.reshape(-1, size**2).T, size).T


def _beyond_threshold(
    contrasts: Sequence[Contrast], moments: Moments, df: np.ndarray, threshold: float
) -> tuple[np.ndarray, np.ndarray]:
    """Tests that no difference at any point exceeds the threshold (McCarthy and Smyth 2009)."""
    differences = [moments.difference(contrast) for contrast in contrasts]
    above = np.hstack([each.z(threshold) for each in differences])
    below = np.hstack([-each.z(-threshold) for each in differences])
    z = np.maximum(above, below).max(axis=1)
    # If the truth is on one boundary, passing the other takes at least this much more.
    gap = -(above + below).max(axis=1)
    pvalue = len(contrasts) * (stdtr(df, -z) + stdtr(df, -z - gap))
    for contrast in contrasts:
        pvalue += crossings(z, path_length(moments.covariance, contrast.plus - contrast.minus), df)
    with np.errstate(divide="ignore"):
        log_p = np.log(np.minimum(pvalue, 1))
    ones = np.ones((len(z), 1))
    far = log_tail(z**2, ones, df) + np.log(sum(len(each.summary) for each in contrasts))
    return np.maximum(z, 0) ** 2, np.where(pvalue > 0, log_p, far)


def _effects(
    contrasts: Sequence[Contrast], moments: Moments, chosen: np.ndarray, critical: np.ndarray
) -> np.ndarray:
    """The effect, its SE and its interval, for each gene's chosen contrast."""
    result = np.empty((4, len(chosen)))
    for position, contrast in enumerate(contrasts):
        difference = moments.difference(contrast.summarised())
        numbers = np.array(
            [difference.value, difference.se, *difference.interval(critical[:, None])]
        )
        result[:, chosen == position] = numbers[:, chosen == position, 0]
    return result


def _partly_off(contrasts: Sequence[Contrast], moments: Moments, by_links: bool) -> np.ndarray:
    """Whether a gene is so near zero somewhere that a contrast may understate its evidence."""
    off = np.zeros(len(moments.mean), dtype=bool)
    for contrast in contrasts:
        if moments.crossover is not None:
            difference = contrast.plus - contrast.minus
            large = np.abs(moments.mean @ difference.T) > 4
            genes = np.flatnonzero(large.any(axis=1))
            genes = genes if by_links else genes[~moments[genes].are_sparse(contrast)]
            vague = paired_forms(moments.covariance[genes], difference, difference) > 2
            off[genes] |= (large[genes] & vague).any(axis=1)
    return off
