"""Samples that their labels do not explain, each judged by a fit that leaves it out.

`values` are samples by genes, and `basis` has orthonormal columns that span the design.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

# The chance of naming a swap where the labels are right and explain nothing, for swaps within
# subjects and for the rest. It is far lower where they explain something.
_SWAP_ALPHA = 0.05
# A swap that removes this share of all unexplained variation needs no test, which with three pairs
# has one degree of freedom. Random labels on real samples reached 0.7.
_PLAIN_SHARE = 0.8
# An outlier's unexplained variance, over a typical sample's. Good real samples reached 4.7.
_OUTLYING = 5.0
_MOST_SUSPECTS, _MOST_PAIRS_TESTED, _MOST_FINDINGS = 100, 30, 20
_MARKERS = 10
_ROUNDING = 1e-8

Swap = tuple[int, int]


class Outlier(NamedTuple):
    sample: int
    distance: float  # From its expected values, over that of a typical sample.


class Candidates(NamedTuple):
    """An entry for each sample."""

    blocks: np.ndarray  # Such as subjects. The few pairs within them are counted on their own.
    may_be_judged: np.ndarray


def find_swaps(
    values: np.ndarray, basis: np.ndarray, candidates: Candidates, known: list[Swap]
) -> list[Swap]:
    """The `known` ones, and then the clearest. Each is put right before the next is sought."""
    swaps = list(known)
    while len(swaps) < _MOST_FINDINGS:
        if (swap := _clearest_swap(unswapped(values, swaps), basis, candidates, swaps)) is None:
            break
        swaps.append(swap)
    return swaps


def markers(values: np.ndarray, basis: np.ndarray, without: np.ndarray) -> np.ndarray:
    """The few genes that the design explains best beyond the basis `without`, in their own SDs.

    They are chosen with the labels as given, which can only make those labels look right.
    """
    centred = values - values.mean(axis=0)
    total, explained = (centred**2).sum(axis=0), ((basis.T @ centred) ** 2).sum(axis=0)
    unexplained = np.maximum(total - explained, 0)
    unexplained += np.median(unexplained) + _ROUNDING  # No gene is trusted for a tiny variance.
    evidence = (explained - ((without.T @ centred) ** 2).sum(axis=0)) / unexplained
    best = np.argsort(-evidence, kind="stable")[:_MARKERS]
    return values[:, best] * np.sqrt(np.maximum(evidence[best], 0) / unexplained[best])


def unswapped(rows: np.ndarray, swaps: list[Swap]) -> np.ndarray:
    order = np.arange(len(rows))
    for first, second in swaps:
        order[first], order[second] = second, first
    return rows[order]


def _clearest_swap(
    values: np.ndarray, basis: np.ndarray, candidates: Candidates, found: list[Swap]
) -> Swap | None:
    """Two samples whose difference is the reverse of what all the others predict for it.

    Exchanging them lowers the residual sum of squares just when the observed and predicted
    differences point apart. The prediction and the others' residuals are independent of the
    observed difference, so its length along the prediction, over the residuals' spread along the
    same line, follows Student's t however the genes are correlated.
    """
    df = len(values) - basis.shape[1] - 1
    if df < 1:
        return None
    residuals = values - basis @ (basis.T @ values)
    squares = (residuals**2).sum(axis=1)
    worst = np.argsort(-squares, kind="stable")
    worst = worst[candidates.may_be_judged[worst] & ~np.isin(worst, found)]
    suspects = worst[:_MOST_SUSPECTS]
    own = values[suspects] - values.mean(axis=0)
    # For each pair: how much of its difference is left to the residuals, and what an exchange
    # takes off their sum of squares.
    freedom = _of_differences(np.eye(len(own)) - basis[suspects] @ basis[suspects].T)
    gains = 2 * _of_differences(residuals[suspects] @ own.T)
    gains -= freedom * _of_differences(own @ own.T)
    # All of it is left if the two have the same labels, and none if nothing else predicts it.
    is_pair = np.triu((freedom > _ROUNDING) & (freedom < 2 - _ROUNDING), 1)
    is_within = candidates.blocks[suspects, None] == candidates.blocks[suspects]
    gains = np.where(is_pair, gains, 0)
    for place in np.argsort(-gains, axis=None)[:_MOST_PAIRS_TESTED]:
        pair = np.unravel_index(place, gains.shape)
        first, second = sorted(suspects[list(pair)].tolist())
        # Less than one sample's worth of noise would change no result.
        if gains[pair] <= max((squares.sum() - gains[pair]) / (df + 1), _ROUNDING):
            break
        observed = values[first] - values[second]
        misfit = (residuals[first] - residuals[second]) / freedom[pair]
        predicted = observed - 2 * misfit
        along = ((residuals @ predicted) ** 2).sum() - freedom[pair] * (misfit @ predicted) ** 2
        t = observed @ predicted / np.sqrt(2 * max(along, _ROUNDING) / df)
        n_tried = (is_pair & (is_within == is_within[pair])).sum() * (len(worst) / len(own)) ** 2
        if stdtr(df, t) * n_tried < _SWAP_ALPHA or gains[pair] > _PLAIN_SHARE * squares.sum():
            return first, second
    return None


def _of_differences(products: np.ndarray) -> np.ndarray:
    """From the products of two sets of rows, those of the differences between their rows."""
    diagonal = products.diagonal()
    return diagonal[:, None] + diagonal - products - products.T


def find_outliers(
    values: np.ndarray,
    basis: np.ndarray,
    group_basis: np.ndarray,
    counting_noise: np.ndarray,
    may_be_judged: np.ndarray,
) -> list[Outlier]:
    """The furthest first. Each is left out before the next is sought.

    `counting_noise` is the mean variance that each sample has from its depth alone. A shallow
    sample is allowed its excess of that.
    """
    design, groups = _Residuals(values, basis), _Residuals(values, group_basis)
    excess = np.maximum(counting_noise - np.median(counting_noise), 0)
    outliers: list[Outlier] = []
    # The diagonal of (I - H) diag(excess) (I - H): samples that predict each other share it.
    shared = excess * (1 - 2 * (1 - design.freedom))
    shared += ((basis @ (basis.T * excess @ basis)) * basis).sum(axis=1)
    while len(outliers) < _MOST_FINDINGS and design.df > 1:
        variances = design.variances()
        allowed = np.divide(shared, design.freedom, out=0 * shared, where=design.is_free)
        ratios = np.where(may_be_judged & design.is_free, variances, 0)
        ratios /= np.median(variances[design.is_free]) + allowed + _ROUNDING
        # A subject's two samples have one residual. The odd one is the less like its group.
        tied = np.flatnonzero(ratios >= (1 - 1e-6) * ratios.max())
        worst = int(tied[groups.variances()[tied].argmax()])
        if ratios[worst] == 0:
            break
        design.leave_out(worst)
        groups.leave_out(worst)
        typical = np.median(design.variances()[design.is_free])
        # What is typical is itself uncertain, when few samples are left to show it.
        limit = _OUTLYING * (1 + 2 / design.df) * (typical + allowed[worst])
        if typical < _ROUNDING or variances[worst] < limit:
            break
        outliers.append(Outlier(worst, float(np.sqrt(variances[worst] / typical))))
    return outliers


class _Residuals:
    """Of a least-squares fit from which samples are dropped one by one."""

    def __init__(self, values: np.ndarray, basis: np.ndarray) -> None:
        self._basis, self._values = basis, values - basis @ (basis.T @ values)

    @property
    def df(self) -> int:
        return len(self._basis) - self._basis.shape[1]

    @property
    def freedom(self) -> np.ndarray:
        """One minus each sample's leverage."""
        return 1 - (self._basis**2).sum(axis=1)

    @property
    def is_free(self) -> np.ndarray:
        return self.freedom > _ROUNDING

    def variances(self) -> np.ndarray:
        """Each sample's own estimate of the noise, from how well the others predict it."""
        squares = (self._values**2).mean(axis=1)
        return np.divide(squares, self.freedom, out=0 * squares, where=self.is_free)

    def leave_out(self, sample: int) -> None:
        """As if it had a coefficient of its own."""
        if not self.is_free[sample]:
            return
        column = -self._basis @ self._basis[sample]
        column[sample] += 1
        column /= np.linalg.norm(column)
        self._basis = np.column_stack([self._basis, column])
        self._values = self._values - np.outer(column, column @ self._values)
