"""Comparisons of curves for genes with few counts.

Where a stretch of a curve has no counts, its log mean is arbitrary, and drowns what the rest shows.
Sums of the means themselves are nearly linear in the counts. They are judged by the variance that
they would have if all curves had the pooled mean, which makes this a score test. Without it,
the trial's "sparse counts" is conservative, and finds half as many changes of level.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..design.contrast import Parts

# The say of a comparison is halved at this many counts. With equal say, the trial's
# "worm, cells split" finds a fifth fewer changes of level.
_FEW_COUNTS = 8
# A pooled variance is too small for a spike on the thinner side, so it moves this far toward the
# curves' own. With no move, "worm shuffled" is liberal. A half is conservative.
_TOWARD_OWN = 1 / 4
_TINY = 1e-300  # Keeps zero out of denominators.


@dataclass(frozen=True)
class SparseGenes:
    parts: Parts
    mean: np.ndarray  # These three are as in Moments.
    covariance: np.ndarray
    crossover: np.ndarray

    def totals(self) -> np.ndarray:
        """The log ratio of the sides' means, the two logs' variances, and their covariance."""
        parts, level = self.parts, self.parts.weights[None]
        first, second = (
            self._weighted(self._means, shares) for shares in (parts.plus, parts.minus)
        )
        plus = self._gradient(level, self._means, parts.plus) / first[:, None]
        minus = self._gradient(level, self._means, parts.minus) / second[:, None]
        forms = self._form(plus, plus), self._form(minus, minus), self._form(plus, minus)
        return np.array([np.log(first / second), *forms])

    def components(self, patterns: np.ndarray) -> tuple[np.ndarray, ...]:
        """As Moments.components, for these patterns over the points."""
        parts, means, exposures = self.parts, self._means, self.parts.exposures[None]
        if parts.null == "parallel":
            levels = (means @ parts.weights)[:, :, None]
            means, exposures = means / levels, exposures * levels
        pooled = np.einsum("gct,gct->gt", exposures, means) / exposures.sum(axis=1)
        total, shares = pooled @ parts.weights[:, None], parts.plus - parts.minus
        differences = np.einsum("ct,gct->gt", shares, means)
        values, of_level = differences @ patterns.T, None
        if parts.null == "parallel":
            # Each curve's level was divided out, and its noise goes with it.
            of_level = pooled @ patterns.T / total
            values -= of_level * (differences @ parts.weights[:, None])
        elif parts.null == "flat":
            pooled = np.broadcast_to(total, pooled.shape)

        # The variance of a mean m is m + m^2 / theta, over the number of cells.
        ratios = pooled[:, None] / means
        with np.errstate(over="ignore"):
            overdispersed = 1 / (1 + np.exp(self.crossover[:, None, None] - self._links))
        slopes = means * np.sqrt(ratios * (1 - overdispersed + ratios * overdispersed))
        plus, minus, own = (
            self._of_shape(patterns, of_level, *pair)
            for pair in ((slopes, parts.plus), (slopes, parts.minus), (means, shares))
        )
        gradient = plus - minus
        spreads = plus @ self.covariance, minus @ self.covariance
        unshared = np.vecdot(spreads[0], plus) + np.vecdot(spreads[1], minus) + 2 * _TINY
        variances = np.vecdot(spreads[0] - spreads[1], gradient) + _TINY
        excess = np.maximum(self._form(own, own) / variances, 1)
        gradient *= excess[:, :, None] ** (_TOWARD_OWN / 2)

        level = self._gradient(parts.weights[None], slopes, shares)
        counts = (4 * total**2 / self._form(level, level))[:, 0]
        return values, gradient, unshared, counts / (counts + _FEW_COUNTS)

    @cached_property
    def _links(self) -> np.ndarray:
        """Genes by curves by points."""
        return np.tensordot(self.mean, self.parts.rows, (1, 2))

    @cached_property
    def _means(self) -> np.ndarray:
        return np.exp(np.maximum(self._links - self._links.max(axis=(1, 2), keepdims=True), -100))

    def _weighted(self, values: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """Genes by 1: the sum over a side's curves and points."""
        return np.tensordot(values, shares * self.parts.weights, 2)[:, None]

    def _gradient(self, patterns: np.ndarray, slopes: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """Genes by patterns by coefficients, from each link's slope and its share of a side.

        Each curve has few of the coefficients, and takes one product for all the genes.
        """
        gradient = np.zeros((len(slopes), len(patterns), self.mean.shape[1]))
        for curve, rows in enumerate(self.parts.rows * shares[:, :, None]):
            if len(used := np.flatnonzero(rows.any(axis=0))):
                columns = slice(used[0], used[-1] + 1)
                products = patterns.T[:, :, None] * rows[:, None, columns]
                found = slopes[:, curve] @ products.reshape(len(rows), -1)
                gradient[:, :, columns] += found.reshape(len(slopes), *products.shape[1:])
        return gradient

    def _of_shape(
        self,
        patterns: np.ndarray,
        of_level: np.ndarray | None,
        slopes: np.ndarray,
        shares: np.ndarray,
    ) -> np.ndarray:
        """As `_gradient`, less `of_level` (genes by patterns) times that of the level.

        Whether a curve is flat does not depend on its level, which an empty batch or a few donors
        can leave very uncertain.
        """
        gradient, weights = self._gradient(patterns, slopes, shares), self.parts.weights
        if self.parts.null == "flat":
            own = slopes[:, 0] * shares[0]
            of_level = own @ patterns.T / (own @ weights[:, None] + _TINY)
        if of_level is not None:
            gradient -= of_level[:, :, None] * self._gradient(weights[None], slopes, shares)
        return gradient

    def _form(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return np.vecdot(left @ self.covariance, right) + _TINY
