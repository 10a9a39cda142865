"""Comparisons of curves for genes with few counts.

Where a stretch of a curve has no counts, its log mean is arbitrary, and drowns what the rest shows.
Sums of the means themselves are nearly linear in the counts. They are judged by the variance that
they would have if all curves had the pooled mean, which makes this a score test. Without it,
the trial's "sparse counts" is conservative, and finds half as many changes of level.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from ..design.contrast import Parts

# The say of a comparison is halved at this many counts. With equal say, the trial's
# "worm, cells split" finds a fifth fewer changes of level.
_FEW_COUNTS = 8
# A pooled variance is too small for a spike on the thinner side, so it moves this far toward the
# curves' own. With no move, "worm shuffled" is liberal. A half is conservative.
_TOWARD_OWN = 1 / 4


@dataclass(frozen=True)
class SparseGenes:
    parts: Parts
    mean: np.ndarray  # These three are as in Moments.
    covariance: np.ndarray
    crossover: np.ndarray

    def totals(self) -> np.ndarray:
        """The log ratio of the sides' means, the two logs' variances, and their covariance."""
        parts, level = self.parts, self.parts.weights[None, None]
        sides = [self._means * shares for shares in (parts.plus, parts.minus)]
        first, second = (side.sum(axis=1) @ parts.weights[:, None] for side in sides)
        plus = self._gradient(level, sides[0] / first[:, None])
        minus = self._gradient(level, sides[1] / second[:, None])
        forms = self._form(plus, plus), self._form(minus, minus), self._form(plus, minus)
        return np.array([np.log(first / second), *forms])

    def components(self, patterns: np.ndarray) -> tuple[np.ndarray, ...]:
        """As Moments.components, for these patterns over the points."""
        parts, means, exposures = self.parts, self._means, self.parts.exposures[None]
        if parts.null == "parallel":
            levels = (means @ parts.weights)[:, :, None]
            means, exposures = means / levels, exposures * levels
        pooled = (exposures * means).sum(axis=1) / exposures.sum(axis=1)
        total, patterns = pooled @ parts.weights[:, None], patterns[None]
        if parts.null == "parallel":
            # Each curve's level was divided out, and its noise goes with it.
            patterns = patterns - (pooled @ patterns[0].T / total)[:, :, None] * parts.weights
        elif parts.null == "flat":
            pooled = np.broadcast_to(total, pooled.shape)
        shares = parts.plus - parts.minus
        values = np.vecdot(patterns, (shares * means).sum(axis=1)[:, None])

        # The variance of a mean m is m + m^2 / theta, over the number of cells.
        ratios = pooled[:, None] / means
        overdispersed = expit(self._links - self.crossover[:, None, None])
        slopes = means * np.sqrt(ratios * (1 - overdispersed + ratios * overdispersed))
        plus, minus = (self._of_shape(patterns, slopes * own) for own in (parts.plus, parts.minus))
        gradient, own = plus - minus, self._of_shape(patterns, means * shares)
        excess = np.maximum(self._form(own, own) / self._form(gradient, gradient), 1)
        gradient *= excess[:, :, None] ** (_TOWARD_OWN / 2)

        level = self._gradient(parts.weights[None, None], slopes * shares)
        counts = (4 * total**2 / self._form(level, level))[:, 0]
        unshared = self._form(plus, plus) + self._form(minus, minus)
        return values, gradient, unshared, counts / (counts + _FEW_COUNTS)

    @cached_property
    def _links(self) -> np.ndarray:
        """Genes by curves by points."""
        return np.tensordot(self.mean, self.parts.rows, (1, 2))

    @cached_property
    def _means(self) -> np.ndarray:
        return np.exp(np.maximum(self._links - self._links.max(axis=(1, 2), keepdims=True), -100))

    def _gradient(self, patterns: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """Genes by patterns by coefficients, from each link's slope."""
        return np.tensordot(patterns[:, :, None] * slopes[:, None], self.parts.rows, 2)

    def _of_shape(self, patterns: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """As `_gradient`. Whether a curve is flat does not depend on its level, which an empty
        batch or a few donors can leave very uncertain.
        """
        if self.parts.null == "flat":
            weights = self.parts.weights
            along_level = np.vecdot(patterns, slopes) / (slopes @ weights + 1e-300)
            patterns = patterns - along_level[:, :, None] * weights
        return self._gradient(patterns, slopes)

    def _form(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return np.vecdot(left @ self.covariance, right) + 1e-300
