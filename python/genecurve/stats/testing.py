"""The one test machinery: contrasts of the stored coefficients to a table of results."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.special import logsumexp, stdtr

from .._native import core
from ..data.blocks import slices
from ..design.contrast import Contrast
from ..status import Status, unless_failed
from .bands import critical_values, crossings, path_length
from .effects import Effect, Side, clipped, floored
from .evidence import Evidence, Moments
from .posterior import column_sets, in_gene_order, paired_forms
from .statistic import Statistic
from .support import Support
from .tails import log_tail

_RIDGE = 0.05  # Keeps the whitening of nearly collinear components finite.
_NUMBERS_PER_CHUNK = 2**19
_FEW_COMPONENTS = 20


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
) -> Statistic:
    """One test of all the contrasts together. The effect is that of the strongest.

    `threshold` is on the link scale. If the test is `given`, this adds its effect and threshold.
    """
    if not contrasts:
        return Statistic.untested(status, Status.NO_OVERLAP)
    numbers, wanted = np.full((10, len(status)), np.nan), used_columns(contrasts)
    status = given.status if given else status
    n_components = sum(len(each.emphasis) for each in contrasts)
    for genes, used in column_sets(evidence.posterior):
        columns, fitted = wanted[used[wanted]], genes[status[genes] == Status.OK]
        test = _tester(contrasts, columns, evidence, support, threshold, level, with_effect, given)
        size = _NUMBERS_PER_CHUNK // (len(columns) + n_components + 1) ** 2
        for chunk in slices(len(fitted), size):
            fill_by_gene(numbers, fitted[chunk], test)
    stat, df, residual_df, log_p, strongest, off = numbers[:6]
    names = np.array([contrast.name for contrast in contrasts], dtype=object)
    status = unless_failed(status, Status.PARTLY_OFF, off == 1)
    comparison = names[np.nan_to_num(strongest).astype(int)]
    return Statistic(status, stat, df, residual_df, log_p, Effect(*numbers[6:]), comparison)


def _tester(
    contrasts: Sequence[Contrast],
    columns: np.ndarray,
    evidence: Evidence,
    support: Support | None,
    threshold: float,
    level: float,
    with_effect: bool,
    given: Statistic | None,
) -> Callable[[np.ndarray], list[np.ndarray]]:
    """The test of some genes, whose coefficients in the contrasts are these columns."""
    contrasts = [contrast.on(columns) for contrast in contrasts]
    emphasis = np.concatenate([each.emphasis for each in contrasts])
    rows = np.zeros((len(emphasis), evidence.posterior.mean.shape[1]))
    rows[:, columns] = np.vstack([each.components @ (each.plus - each.minus) for each in contrasts])
    support = support and support.on(columns)

    def test(genes: np.ndarray) -> list[np.ndarray]:
        own = evidence[genes]
        df, moments = own.df(rows, emphasis), own.at(columns)
        if given is None:
            stat, size, log_p, strongest = _joint_test(contrasts, moments, df)
        else:
            stat, size, log_p = given.value[genes], given.df[genes], given.log_pvalue[genes]
            df, strongest = given.residual_df[genes], _strongest(contrasts, moments)
        if threshold > 0:
            beyond, log_beyond = _beyond_threshold(contrasts, moments, df, threshold)
            # No threshold can make the evidence for a difference stronger.
            stat, log_p = beyond, np.maximum(log_p, log_beyond)
        off = (log_p > np.log(1e-6)) & (given is None or threshold > 0)
        if off.any():
            off &= _partly_off(contrasts, moments, threshold > 0)
        effect = Effect.missing(len(genes))
        if with_effect:
            critical = critical_values(level, df)
            effect = _effects(contrasts, moments, strongest, critical, support and support[genes])
            if given is not None and len(rows) == 1:
                effect = effect.agreeing(np.sqrt(given.value[genes]), critical)
        return [stat, size, df, log_p, strongest, off, *effect.as_array()]

    return test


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
    # Two curves on the very same cells do not differ, and rounding must not say otherwise.
    floor = 1e-8 * unshared + 1e-300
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


def _strongest(contrasts: Sequence[Contrast], moments: Moments) -> np.ndarray:
    """Which contrast has the largest weighted sum of squared z-scores."""
    if len(contrasts) == 1:
        return np.zeros(len(moments.mean), dtype=int)
    sums = []
    for contrast in contrasts:
        values, gradient, _, say = moments.components(contrast)
        variances = np.vecdot(gradient @ moments.covariance, gradient) + 1e-300
        sums.append(say * (values**2 / variances @ contrast.emphasis))
    return np.argmax(sums, axis=0)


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
    ridged = covariance * np.equal.outer(owner, owner) + np.diag(1 + _RIDGE - emphasis)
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
    contrasts: Sequence[Contrast],
    moments: Moments,
    chosen: np.ndarray,
    critical: np.ndarray,
    support: Support | None,
) -> Effect:
    """That of each gene's chosen contrast."""
    result = np.full((4, len(chosen)), np.nan)
    for position, contrast in enumerate(contrasts):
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
                logsumexp(side.link[sparse], axis=1, b=points.summary, keepdims=True),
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
