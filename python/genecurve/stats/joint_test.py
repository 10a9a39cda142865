"""One statistic for several contrasts, and the weights of the chi-squares in its null."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from .._native import core
from ..design.contrast import Contrast
from .evidence import Moments
from .tails import log_tail

_RIDGE = 0.05  # Keeps the whitening of nearly collinear components finite.
_FEW_COMPONENTS = 20
# Covariances between bundles are left out if they add less than this share to the null's variance.
# That changes a p-value of 0.001 by under 3%.
_NEGLIGIBLE = 0.005


class Bundle(NamedTuple):
    """Contrasts that share coefficients, such as those of one lineage, on just those columns."""

    positions: np.ndarray  # Among all the contrasts.
    columns: np.ndarray
    contrasts: list[Contrast]


class _Components(NamedTuple):
    """Of some genes, scaled so that their squares sum to the statistic."""

    values: np.ndarray  # Genes by components.
    gradient: np.ndarray  # Genes by components by coefficients.
    covariances: np.ndarray  # With the coefficients, in the same shape.

    @property
    def covariance(self) -> np.ndarray:
        return self.covariances @ self.gradient.mT

    def times(self, factors: np.ndarray) -> "_Components":
        return _Components(self.values * factors, *(own * factors[..., None] for own in self[1:]))


def bundles_of(contrasts: Sequence[Contrast], used: np.ndarray) -> list[Bundle]:
    """`used` marks the coefficients that may be other than zero."""
    touches = (
        np.array([((own.plus != 0) | (own.minus != 0)).any(axis=0) for own in contrasts]) & used
    )
    labels = np.zeros(1, dtype=int)
    if len(contrasts) > 1:
        labels = connected_components(touches @ touches.T, directed=False)[1]
    bundles = []
    for label in np.unique(labels):
        positions = np.flatnonzero(labels == label)
        columns = np.flatnonzero(touches[positions].any(axis=0))
        bundles.append(
            Bundle(positions, columns, [contrasts[i].on(columns) for i in positions.tolist()])
        )
    return bundles


def joint_test(
    bundles: Sequence[Bundle], moments: Sequence[Moments], whole: np.ndarray | None, df: np.ndarray
) -> list[np.ndarray]:
    """The statistic, its degrees of freedom, log(p), and which contrast adds the most.

    `whole` is the covariance of all the bundles' columns in turn, unless they are independent.
    """
    contrasts = [contrast for bundle in bundles for contrast in bundle.contrasts]
    are_points = all(len(contrast.summary) == 1 for contrast in contrasts)
    found = [
        _standardised(contrast, own)
        for bundle, own in zip(bundles, moments, strict=True)
        for contrast in bundle.contrasts
    ]
    says = np.array([say for _, say in found])
    says /= says.max(axis=0)
    parts = [part for part, _ in found]
    strongest = _most(bundles, says * [np.vecdot(own.values, own.values) for own in parts])
    if contrasts[0].whiten and not are_points:
        parts = [_partly_whitened(*pair) for pair in zip(parts, contrasts, strict=True)]
    if (says < 1).any():
        parts = [own.times(np.sqrt(say)[:, None]) for own, say in zip(parts, says, strict=True)]

    remaining = iter(parts)
    joined = [_joined([next(remaining) for _ in bundle.contrasts]) for bundle in bundles]
    values = np.hstack([own.values for own in joined])
    stat, weights = np.vecdot(values, values), np.zeros(values.shape)
    is_even = (says == 1).all(axis=0) & are_points & (len(contrasts) > 1)
    if is_even.any():
        rank = sum(
            np.linalg.matrix_rank(np.vstack([own.plus - own.minus for own in bundle.contrasts]))
            for bundle in bundles
        )
        covariance = _covariance(joined, whole, is_even)
        stat[is_even], weights[is_even, :rank] = _wald(values[is_even], covariance, rank)
    if not is_even.all():
        weights[~is_even] = _null_weights(joined, whole)[~is_even]
    log_p = np.empty(len(stat))
    for genes, size in ((is_even, rank if is_even.any() else 0), (~is_even, None)):
        if genes.any():
            log_p[genes] = log_tail(stat[genes], weights[genes, :size], df[genes])
    return [stat, weights.sum(axis=1), log_p, strongest]


def strongest_contrast(bundles: Sequence[Bundle], moments: Sequence[Moments]) -> np.ndarray:
    """Which has the largest weighted sum of squared z-scores."""
    if len(bundles) == len(bundles[0].contrasts) == 1:
        return np.zeros(len(moments[0].mean), dtype=int)
    sums = []
    for bundle, own in zip(bundles, moments, strict=True):
        for contrast in bundle.contrasts:
            part, say = _standardised(contrast, own)
            sums.append(say * np.vecdot(part.values, part.values))
    return _most(bundles, np.array(sums))


def _most(bundles: Sequence[Bundle], sums: np.ndarray) -> np.ndarray:
    """The position of each gene's largest, where `sums` follow the bundles."""
    return sums[np.argsort(np.concatenate([own.positions for own in bundles]))].argmax(axis=0)


def _standardised(contrast: Contrast, moments: Moments) -> tuple[_Components, np.ndarray]:
    """Each component has its emphasis as its variance. Also the contrast's say among others."""
    values, gradient, unshared, say = moments.components(contrast)
    part = _Components(values, gradient, gradient @ moments.covariance)
    # Two curves on the very same cells do not differ, and rounding must not say otherwise.
    variances = np.maximum(np.vecdot(part.covariances, gradient), 1e-8 * unshared + 1e-300)
    return part.times(np.sqrt(contrast.emphasis / variances)), say


def _partly_whitened(part: _Components, contrast: Contrast) -> _Components:
    """Uncorrelated components just keep their emphasis."""
    ridged = _once_if_equal(part.covariance) + np.diag(1 + _RIDGE - contrast.emphasis)
    whitener = np.linalg.inv(np.linalg.cholesky(ridged))
    return _Components(
        np.vecdot(whitener, part.values[:, None]), *(whitener @ own for own in part[1:])
    )


def _joined(parts: list[_Components]) -> _Components:
    if len(parts) == 1:
        return parts[0]
    return _Components(*(np.concatenate(own, axis=1) for own in zip(*parts, strict=True)))


def _covariance(
    bundles: list[_Components], whole: np.ndarray | None, genes: np.ndarray
) -> np.ndarray:
    """Of all the components of these genes."""
    gradients = [own.gradient[genes] for own in bundles]
    rows, columns = (_in_turn([own.shape[axis] for own in gradients]) for axis in (1, 2))
    result = np.zeros((len(gradients[0]), rows[-1].stop, rows[-1].stop))
    if whole is None:
        for own, place in zip(bundles, rows, strict=True):
            result[:, place, place] = own.covariance[genes]
        return result
    whole = whole if genes.all() else whole[genes]
    left = np.concatenate(
        [own @ whole[:, at] for own, at in zip(gradients, columns, strict=True)], 1
    )
    for own, place, at in zip(gradients, rows, columns, strict=True):
        result[:, place] = own @ left[:, :, at].mT
    return result


def _in_turn(sizes: list[int]) -> list[slice]:
    return [slice(end - size, end) for size, end in zip(sizes, np.cumsum(sizes), strict=True)]


def _null_weights(bundles: list[_Components], whole: np.ndarray | None) -> np.ndarray:
    """Bundles are decomposed apart, unless the traces show that they vary together."""
    blocks, n_genes = [own.covariance for own in bundles], len(bundles[0].values)
    weights = np.zeros((n_genes, sum(own.shape[1] for own in blocks)))
    is_linked = np.zeros(n_genes, dtype=bool)
    if whole is not None:
        covariance = _covariance(bundles, whole, ~is_linked)
        within = sum(np.einsum("gij,gij->g", own, own) for own in blocks)
        is_linked = np.einsum("gij,gij->g", covariance, covariance) > (1 + _NEGLIGIBLE) * within
        if is_linked.any():
            weights[is_linked] = _eigenvalues(covariance[is_linked])
    if not is_linked.all():
        weights[~is_linked] = np.hstack([_eigenvalues(own[~is_linked]) for own in blocks])
    return weights


def _wald(values: np.ndarray, covariance: np.ndarray, rank: int) -> tuple[np.ndarray, np.ndarray]:
    """Comparing each curve with the rest leaves one direction redundant."""
    variances, directions = np.linalg.eigh(covariance)
    variances, directions = variances[:, -rank:], directions[:, :, -rank:]
    guarded = np.maximum(variances, 1e-6)
    turned = np.einsum("gi,gij->gj", values, directions)
    return (turned**2 / guarded).sum(axis=1), np.maximum(variances, 0) / guarded


def _once_if_equal(matrices: np.ndarray) -> np.ndarray:
    """Gaussian genes on one design differ only in scale, so one decomposition serves them all."""
    are_equal = all(np.abs(own - matrices[0]).max() < 1e-12 for own in (matrices[-1], matrices))
    return matrices[:1] if are_equal else matrices


def _eigenvalues(matrices: np.ndarray) -> np.ndarray:
    """In any order. LAPACK's cost per call outweighs the work on a small matrix."""
    distinct, size = _once_if_equal(matrices), matrices.shape[1]
    if size > _FEW_COMPONENTS:
        found = np.linalg.eigvalsh(distinct)
    else:
        found = core.eigenvalues(distinct.reshape(-1, size**2).T, size).T
    return np.broadcast_to(found, matrices.shape[:2])
