"""Samples that are far from what the others predict for them.

`values` are samples by genes, and `basis` has orthonormal columns that span the design.
"""

from typing import NamedTuple

import numpy as np

# An outlier's unexplained variance, over a typical sample's. Good real samples reached 4.7.
_OUTLYING = 5.0
_MOST_OUTLIERS = 20
_ROUNDING = 1e-8


class Outlier(NamedTuple):
    sample: int
    distance: float  # From its expected values, over that of a typical sample.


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
    while len(outliers) < _MOST_OUTLIERS and design.df > 1:
        variances = design.variances()
        allowed = np.divide(shared, design.freedom, out=0 * shared, where=design.is_free)
        ratios = np.where(may_be_judged & design.is_free, variances, 0)
        ratios /= np.median(variances[design.is_free]) + allowed + _ROUNDING
        # A subject's two samples have one residual. The odd one is the less like its group.
        tied = np.flatnonzero(ratios >= (1 - 1e-6) * ratios.max())
        worst = int(tied[groups.variances()[tied].argmax()])
        if ratios[worst] == 0:
            break
        distance, in_design = design.judge(worst, allowed[worst])
        _, in_group = groups.judge(worst, excess[worst])
        # A subject's level absorbs up to half of the misfit, which its group then has to confirm.
        if in_design < (0.5 if in_group > 1 else 1):
            break
        outliers.append(Outlier(worst, distance))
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

    def judge(self, sample: int, allowed: float) -> tuple[float, float]:
        """Leaves it out. Returns its distance, and its variance as a multiple of the limit."""
        own = self.variances()[sample]
        self.leave_out(sample)
        typical = np.median(self.variances()[self.is_free]) if self.df > 0 else 0
        if typical < _ROUNDING:
            return 0, 0
        # What is typical is itself uncertain, when few samples are left to show it.
        limit = _OUTLYING * (1 + 2 / self.df) * (typical + allowed)
        return float(np.sqrt(own / typical)), own / limit

    def leave_out(self, sample: int) -> None:
        """As if it had a coefficient of its own."""
        if not self.is_free[sample]:
            return
        column = -self._basis @ self._basis[sample]
        column[sample] += 1
        column /= np.linalg.norm(column)
        self._basis = np.column_stack([self._basis, column])
        self._values = self._values - np.outer(column, column @ self._values)
