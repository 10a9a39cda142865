"""The one test machinery: contrasts of the stored coefficients to a table of results."""

from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from ..data.blocks import Scheduler, slices
from ..design.contrast import Contrast
from ..status import Status, unless_failed
from .bands import critical_values, crossings, path_length
from .effects import Effect, Side, clipped, floored
from .evidence import Evidence, Moments
from .joint_test import Bundle, bundles_of, joint_test, strongest_contrast
from .posterior import are_independent, column_sets, in_gene_order, paired_forms
from .statistic import Statistic
from .support import Support
from .tails import log_tail

# A chunk of genes should stay in the cache, but each contrast of each chunk has its overhead.
_NUMBERS_PER_CHUNK, _NUMBERS_PER_CONTRAST, _MOST_NUMBERS = 2**19, 2**18, 2**24
_ONE_THREAD = Scheduler(1)


class _Compared(NamedTuple):
    """A contrast, with some genes' coefficients and support on its own columns."""

    contrast: Contrast
    moments: Moments
    support: Support | None


def used_columns(contrasts: Sequence[Contrast]) -> np.ndarray:
    sides = [side for each in contrasts for side in (each.plus, each.minus)]
    return np.flatnonzero(np.any([(side != 0).any(axis=0) for side in sides], axis=0))


def contrast_statistic(
    contrasts: Sequence[Contrast],
    evidence: Evidence,
    status: np.ndarray,
    support: Support | None,
    threshold: float = 0.0,
    level: float = 0.95,
    with_effect: bool = True,
    given: Statistic | None = None,
    scheduler: Scheduler = _ONE_THREAD,
) -> Statistic:
    """One test of all the contrasts together. The effect is that of the strongest.

    `threshold` is on the link scale. If the test is `given`, this adds its effect and threshold.
    """
    if not contrasts:
        return Statistic.untested(status, Status.NO_OVERLAP)
    numbers, status = np.full((10, len(status)), np.nan), given.status if given else status
    room = np.clip(_NUMBERS_PER_CONTRAST * len(contrasts), _NUMBERS_PER_CHUNK, _MOST_NUMBERS)
    for genes, used in column_sets(evidence.posterior):
        bundles, fitted = bundles_of(contrasts, used), genes[status[genes] == Status.OK]
        is_whole = not (
            given or are_independent(evidence.posterior, [own.columns for own in bundles])
        )
        test = _tester(bundles, is_whole, evidence, support, threshold, level, with_effect, given)
        sizes = np.array(
            [
                len(own.columns) + sum(len(each.emphasis) for each in own.contrasts)
                for own in bundles
            ]
        )
        chunks = slices(len(fitted), room // (sizes.sum() ** 2 if is_whole else sizes @ sizes))
        work = partial(_fill_chunk, numbers, fitted, test)
        deque(scheduler.map(work, chunks, "Testing"), maxlen=0)
    stat, df, residual_df, log_p, strongest, off = numbers[:6]
    names = np.array([contrast.name for contrast in contrasts], dtype=object)
    status = unless_failed(status, Status.PARTLY_OFF, off == 1)
    comparison = names[np.nan_to_num(strongest).astype(int)]
    return Statistic(status, stat, df, residual_df, log_p, Effect(*numbers[6:]), comparison)


def _tester(
    bundles: list[Bundle],
    is_whole: bool,
    evidence: Evidence,
    support: Support | None,
    threshold: float,
    level: float,
    with_effect: bool,
    given: Statistic | None,
) -> Callable[[np.ndarray], list[np.ndarray]]:
    """The test of some genes. It `is_whole` if it needs the covariances between the bundles."""
    emphases = [np.concatenate([own.emphasis for own in each.contrasts]) for each in bundles]
    rows = [
        np.vstack([own.components @ (own.plus - own.minus) for own in each.contrasts])
        for each in bundles
    ]
    supports = [support and support.on(own.columns) for own in bundles]
    all_columns = np.concatenate([own.columns for own in bundles])
    order = np.argsort(np.concatenate([own.positions for own in bundles]))

    def test(genes: np.ndarray) -> list[np.ndarray]:
        own = evidence[genes]
        moments = [own.at(each.columns) for each in bundles]
        if given is None:
            parts = [each.inverse_dfs(at) for each, at in zip(moments, rows, strict=True)]
            df = own.pooled_df(np.hstack(parts), np.concatenate(emphases))
            whole = own.at(all_columns).covariance if is_whole else None
            stat, size, log_p, strongest = joint_test(bundles, moments, whole, df)
        else:
            stat, size, log_p = given.value[genes], given.df[genes], given.log_pvalue[genes]
            df, strongest = given.residual_df[genes], strongest_contrast(bundles, moments)
        compared = [
            _Compared(contrast, at, known and known[genes])
            for bundle, at, known in zip(bundles, moments, supports, strict=True)
            for contrast in bundle.contrasts
        ]
        compared = [compared[position] for position in order]
        if threshold > 0:
            beyond, log_beyond = _beyond_threshold(compared, df, threshold)
            # No threshold can make the evidence for a difference stronger.
            stat, log_p = beyond, np.maximum(log_p, log_beyond)
        off = (log_p > np.log(1e-6)) & (given is None or threshold > 0)
        if off.any():
            off &= _partly_off(compared, threshold > 0)
        effect = Effect.missing(len(genes))
        if with_effect:
            critical = critical_values(level, df)
            effect = _effects(compared, strongest, critical)
            if given is not None and sum(map(len, rows)) == 1:
                effect = effect.agreeing(np.sqrt(given.value[genes]), critical)
        return [stat, size, df, log_p, strongest, off, *effect.as_array()]

    return test


def _fill_chunk(
    numbers: np.ndarray,
    genes: np.ndarray,
    work: Callable[[np.ndarray], Sequence[np.ndarray]],
    chunk: slice,
) -> None:
    fill_by_gene(numbers, genes[chunk], work)


def fill_by_gene(
    numbers: np.ndarray, genes: np.ndarray, work: Callable[[np.ndarray], Sequence[np.ndarray]]
) -> None:
    """Sets `numbers[:, genes] = work(genes)`. A gene that breaks the algebra is left as it is."""
    try:
        with np.errstate(all="ignore"):
            numbers[:, genes] = work(genes)
    except np.linalg.LinAlgError:
        for half in np.array_split(genes, 2) if len(genes) > 1 else []:
            fill_by_gene(numbers, half, work)


def pointwise_effects(
    contrast: Contrast,
    whole: np.ndarray,
    evidence: Evidence,
    support: Support | None,
    level: float,
    band: str,
) -> Effect:
    """Genes by the contrast's points. `whole` is its rows along the path that a band covers."""
    genes, masks = zip(*column_sets(evidence.posterior), strict=True)
    parts = []
    for own, used in zip(genes, masks, strict=True):
        known = evidence[own], support and support[own]
        found = _pointwise_effects(contrast, np.where(used, whole, 0), used, *known, level, band)
        parts.append(found.as_array().swapaxes(0, 1))
    return Effect(*in_gene_order(parts, genes).swapaxes(0, 1))


def _pointwise_effects(
    contrast: Contrast,
    whole: np.ndarray,
    used: np.ndarray,
    evidence: Evidence,
    support: Support | None,
    level: float,
    band: str,
) -> Effect:
    columns = np.union1d(used_columns([contrast]), np.flatnonzero((whole != 0).any(axis=0)))
    columns = columns[used[columns]]
    moments, df = evidence.at(columns), evidence.df(whole)
    length = path_length(moments.covariance, whole[:, columns]) if band == "simultaneous" else None
    critical, contrast = critical_values(level, df, length), contrast.on(columns)
    found = moments.difference(contrast)
    effect = Effect(found.value, found.se, *found.interval(critical[:, None]))
    if support is None:
        return effect
    support = support.on(columns)
    plus, minus = (side_at(rows, moments, support) for rows in (contrast.plus, contrast.minus))
    return floored(effect, plus, minus, None, support, critical)


def side_at(rows: np.ndarray, moments: Moments, support: Support) -> Side:
    variances = paired_forms(moments.covariance, rows, rows)
    return Side(moments.mean @ rows.T, np.sqrt(np.maximum(variances, 0)), support.leverages(rows))


def _beyond_threshold(
    compared: list[_Compared], df: np.ndarray, threshold: float
) -> tuple[np.ndarray, np.ndarray]:
    """Tests that no difference at any point exceeds the threshold (McCarthy and Smyth 2009)."""
    differences = [moments.difference(contrast) for contrast, moments, _ in compared]
    above = np.hstack([each.z(threshold) for each in differences])
    below = np.hstack([-each.z(-threshold) for each in differences])
    z = np.maximum(above, below).max(axis=1)
    # If the truth is on one boundary, passing the other takes at least this much more.
    gap = -(above + below).max(axis=1)
    pvalue = len(compared) * (stdtr(df, -z) + stdtr(df, -z - gap))
    for contrast, moments, _ in compared:
        pvalue += crossings(z, path_length(moments.covariance, contrast.plus - contrast.minus), df)
    with np.errstate(divide="ignore"):
        log_p = np.log(np.minimum(pvalue, 1))
    ones = np.ones((len(z), 1))
    far = log_tail(z**2, ones, df) + np.log(sum(len(each.contrast.summary) for each in compared))
    return np.maximum(z, 0) ** 2, np.where(pvalue > 0, log_p, far)


def _effects(compared: list[_Compared], chosen: np.ndarray, critical: np.ndarray) -> Effect:
    """That of each gene's chosen contrast."""
    result = np.full((4, len(chosen)), np.nan)
    for position, (contrast, moments, support) in enumerate(compared):
        if len(genes := np.flatnonzero(chosen == position)):
            own = moments[genes], critical[genes], support and support[genes]
            result[:, genes] = _summary_effect(contrast, *own).as_array()
    return Effect(*result)


def _summary_effect(
    contrast: Contrast, moments: Moments, critical: np.ndarray, support: Support | None
) -> Effect:
    summary = contrast.summarised()
    found = moments.difference(summary)
    numbers = np.array([found.value, found.se, *found.interval(critical[:, None])])
    effect = Effect(*numbers[:, :, 0])
    if support is None or not contrast.of_means:
        return clipped(effect, support, contrast.reach)
    points = contrast.averaged or contrast
    rows = points.unshifted or (points.plus, points.minus)
    plus, minus = (side_at(own, moments, support) for own in rows)
    result = floored(effect, plus, minus, points.summary, support, critical).as_array()
    if (sparse := moments.are_sparse(summary)).any():
        # Their effect is the log ratio of the curves' summed means, which rest on all their cells.
        plus, minus = (
            Side(
                _log_of_mean(side.link[sparse], points.summary),
                np.sqrt(variance[sparse]),
                support.leverages(averaged),
            )
            for side, variance, averaged in (
                (plus, found.plus, summary.plus),
                (minus, found.minus, summary.minus),
            )
        )
        own = Effect(*effect.as_array()[:, sparse])
        result[:, sparse] = floored(
            own, plus, minus, np.ones(1), support[sparse], critical[sparse]
        ).as_array()
    return Effect(*result)


def _log_of_mean(links: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Genes by 1. SciPy's logsumexp takes several times as long."""
    links, weights = links[:, weights != 0], weights[weights != 0]
    highest = links.max(axis=1, keepdims=True)
    return highest + np.log(np.exp(links - highest) @ weights[:, None])


def _partly_off(compared: list[_Compared], by_links: bool) -> np.ndarray:
    """Whether a gene is so near zero somewhere that a contrast may understate its evidence."""
    off = np.zeros(len(compared[0].moments.mean), dtype=bool)
    for contrast, moments, _ in compared:
        if moments.crossover is not None:
            difference = contrast.plus - contrast.minus
            large = np.abs(moments.mean @ difference.T) > 4
            if len(genes := np.flatnonzero(large.any(axis=1) & ~off)) == 0:
                continue
            genes = genes if by_links else genes[~moments[genes].are_sparse(contrast)]
            vague = paired_forms(moments.covariance[genes], difference, difference) > 2
            off[genes] |= (large[genes] & vague).any(axis=1)
    return off
