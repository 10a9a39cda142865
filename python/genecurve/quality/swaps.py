"""Pairs of samples whose difference is the reverse of what all the others predict for it.

Exchanging two samples lowers the residual sum of squares just when their observed and predicted
differences point apart. The prediction and the others' residuals are independent of the observed
difference. So its length along the prediction, over the residuals' spread along the same line,
follows Student's t however the genes are correlated.

`values` are samples by genes, and `basis` has orthonormal columns that span the design.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from .expectation import basis_of

# The chance of naming a swap, in each kind of pair, where the labels are right and explain nothing.
# It is far lower where they explain something.
_ALPHA = 0.05
# A swap that removes this share of all unexplained variation needs no test, which with three pairs
# has one degree of freedom. Random labels on real samples reached 0.7.
_PLAIN_SHARE = 0.8
# In samples' worth of noise. Replicates of neighbouring late times trade places for about 1.
_LEAST_GAIN = 1.5
_MOST_SUSPECTS, _MOST_PAIRS_TESTED, _MOST_SWAPS = 100, 30, 20
_SAMPLES_PER_TRY = 10  # With more tries, chance alone could remove that share.
_MARKERS = 20
_ROUNDING = 1e-8

Swap = tuple[int, int]


class Candidates(NamedTuple):
    """An entry for each sample."""

    blocks: np.ndarray  # Such as subjects. The few pairs within them are a kind of their own.
    may_be_judged: np.ndarray


class _Reversed(NamedTuple):
    swap: Swap
    is_within: bool
    pvalue: float  # Bonferroni's, over the pairs of its kind.
    share: float  # Of the residual sum of squares, that an exchange removes.


def broad_swaps(values: np.ndarray, basis: np.ndarray, candidates: Candidates) -> list[Swap]:
    """The clearest first. Each is put right before the next is sought.

    Swaps hide each other, so a few unclear ones are tried too, and kept if together they are plain.
    """
    swaps: list[Swap] = []
    n_sure, share_left = 0, 1.0
    while len(swaps) < _MOST_SWAPS and len(swaps) - n_sure <= len(values) // _SAMPLES_PER_TRY:
        pairs = list(_reversed_pairs(unswapped(values, swaps), basis, candidates, swaps))
        if not pairs:
            break
        # After a guess, a p-value would be too small.
        clear = [own for own in pairs if own.pvalue < _ALPHA and len(swaps) == n_sure]
        found = (clear or pairs)[0]
        swaps = _within_blocks([*swaps, found.swap], values, basis, candidates.blocks)
        share_left *= 1 - found.share
        if clear or 1 - share_left > _PLAIN_SHARE:
            n_sure, share_left = len(swaps), 1.0
    return swaps[:n_sure]


def _within_blocks(
    swaps: list[Swap], values: np.ndarray, basis: np.ndarray, blocks: np.ndarray
) -> list[Swap]:
    """Exchanging two swapped subjects' samples crosswise fits just as well as mending each.

    The last swap changes partners with an earlier one, if that keeps to blocks and fits no worse.
    """

    def explained(tried: list[Swap]) -> float:
        return float(((basis.T @ unswapped(values, tried)) ** 2).sum())

    least = (1 - _ROUNDING) * explained(swaps)
    for position, earlier in enumerate(swaps[:-1]):
        a, b, c, d = sorted([*earlier, *swaps[-1]], key=lambda sample: (blocks[sample], sample))
        other = [*swaps[:position], (a, b), *swaps[position + 1 : -1], (c, d)]
        if blocks[a] == blocks[b] != blocks[c] == blocks[d] and explained(other) >= least:
            return other
    return swaps


def narrow_swap(
    values: np.ndarray,
    basis: np.ndarray,
    without: np.ndarray,
    candidates: Candidates,
    known: list[Swap],
) -> Swap | None:
    """One within a block, of a factor that changes only a few genes. `without` lacks the factor."""

    def likeliest(bases: list[np.ndarray]) -> _Reversed | None:
        pairs = _reversed_pairs(_markers(values, *bases), basis, candidates, known)
        return next((own for own in pairs if own.is_within), None)

    if (suspect := likeliest([basis, without])) is None:
        return None
    # The genes are chosen again without it, since some were chosen for fitting its given labels.
    left_out = np.arange(len(values))[:, None] == suspect.swap
    found = likeliest([basis_of(np.hstack([own, left_out])) for own in (basis, without)])
    return suspect.swap if found and found.swap == suspect.swap and found.pvalue < _ALPHA else None


def unswapped(rows: np.ndarray, swaps: list[Swap]) -> np.ndarray:
    order = np.arange(len(rows))
    for first, second in swaps:
        order[first], order[second] = second, first
    return rows[order] if swaps else rows


def _markers(values: np.ndarray, basis: np.ndarray, without: np.ndarray) -> np.ndarray:
    """The genes that `basis` explains best beyond `without`, weighted by how well."""
    centred = values - values.mean(axis=0)
    total, explained = (centred**2).sum(axis=0), ((basis.T @ centred) ** 2).sum(axis=0)
    unexplained = np.maximum(total - explained, 0)
    unexplained += np.median(unexplained) + _ROUNDING  # No gene is trusted for a tiny variance.
    evidence = (explained - ((without.T @ centred) ** 2).sum(axis=0)) / unexplained
    best = np.argsort(-evidence, kind="stable")[:_MARKERS]
    return values[:, best] * np.sqrt(np.maximum(evidence[best], 0) / unexplained[best])


def _reversed_pairs(
    values: np.ndarray, basis: np.ndarray, candidates: Candidates, known: list[Swap]
) -> Iterator[_Reversed]:
    """In the order of what an exchange takes off the residual sum of squares."""
    df = len(values) - basis.shape[1] - 1
    if df < 1:
        return
    residuals = values - basis @ (basis.T @ values)
    squares = (residuals**2).sum(axis=1)
    worst = np.argsort(-squares, kind="stable")
    worst = worst[candidates.may_be_judged[worst] & ~np.isin(worst, known)]
    suspects = worst[:_MOST_SUSPECTS]
    own = values[suspects] - values.mean(axis=0)
    # How much of each pair's difference is left to the residuals: all of it if the two have the
    # same labels, and none if no other samples predict it.
    freedom = _of_differences(np.eye(len(own)) - basis[suspects] @ basis[suspects].T)
    is_pair = np.triu((freedom > _ROUNDING) & (freedom < 2 - _ROUNDING), 1)
    is_within = candidates.blocks[suspects, None] == candidates.blocks[suspects]
    gains = 2 * _of_differences(residuals[suspects] @ own.T)
    gains = np.where(is_pair, gains - freedom * _of_differences(own @ own.T), 0)
    for place in np.argsort(-gains, axis=None)[:_MOST_PAIRS_TESTED]:
        pair = np.unravel_index(place, gains.shape)
        if gains[pair] <= max(_LEAST_GAIN * (squares.sum() - gains[pair]) / (df + 1), _ROUNDING):
            return
        first, second = sorted(suspects[list(pair)].tolist())
        observed = values[first] - values[second]
        misfit = (residuals[first] - residuals[second]) / freedom[pair]
        predicted = observed - 2 * misfit
        along = ((residuals @ predicted) ** 2).sum() - freedom[pair] * (misfit @ predicted) ** 2
        t = observed @ predicted / np.sqrt(2 * max(along, _ROUNDING) / df)
        n_tried = (is_pair & (is_within == is_within[pair])).sum() * (len(worst) / len(own)) ** 2
        share = gains[pair] / squares.sum()
        yield _Reversed((first, second), is_within[pair], stdtr(df, t) * n_tried, share)


def _of_differences(products: np.ndarray) -> np.ndarray:
    """From the products of two sets of rows, those of the differences between their rows."""
    diagonal = products.diagonal()
    return diagonal[:, None] + diagonal - products - products.T
