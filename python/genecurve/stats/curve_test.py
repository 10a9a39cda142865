"""The test of contrasts between curves of samples, from the scores of a mixed model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import null_space, orth, solve_triangular
from scipy.special import logsumexp

from ..design.contrast import Contrast

# A pattern that the compared points show this faintly is read mostly from beyond them.
_FAINT = 0.05
# Each condition against the rest is one comparison too many, or nearly so if their times differ.
_REDUNDANT = 0.3
_LEAST_EMPHASIS, _EVEN_EMPHASIS = 0.01, 0.5
# A test with a p-value nearer 1 would otherwise outvote any other.
_HIGHEST_PVALUE = 0.99


@dataclass(frozen=True)
class Directions:
    """What some contrasts test, from the smoothest pattern to the wiggliest."""

    rows: np.ndarray  # The null is that these, times the coefficients, are zero.
    basis: np.ndarray  # Coefficients by directions. In the samples they are orthonormal.
    emphasis: np.ndarray
    n_leading: int  # How many of the first are also tested alone.

    @classmethod
    def of(cls, contrasts: Sequence[Contrast], x: np.ndarray) -> "Directions":
        """`x` is the model matrix."""
        triangle = np.linalg.qr(x, mode="r")
        sides = [solve_triangular(triangle, (own.plus - own.minus).T, "T") for own in contrasts]
        faint = _FAINT if all(own.of_means for own in contrasts) else 1e-7
        span = orth(np.hstack([side / np.linalg.norm(side, 2) for side in sides]), faint)
        patterns = [
            span.T @ side @ own.components.T for side, own in zip(sides, contrasts, strict=True)
        ]
        patterns = [own / (np.linalg.norm(own, axis=0) + 1e-300) for own in patterns]
        first = np.hstack(
            [own[:, : each.n_leading] for own, each in zip(patterns, contrasts, strict=True)]
        )
        leading = orth(first, _REDUNDANT) if first.size else first
        others = null_space(leading.T) if first.size else np.eye(span.shape[1])
        weighted = np.hstack(patterns) * np.sqrt(np.concatenate([o.emphasis for o in contrasts]))
        turn, roots, _ = np.linalg.svd(others.T @ weighted)
        of_leading = ((leading.T @ weighted) ** 2).sum() / max(leading.shape[1], 1)
        emphasis = np.r_[
            [of_leading] * leading.shape[1], roots**2, np.zeros(len(turn) - len(roots))
        ]
        if all(len(own.summary) == 1 for own in contrasts):
            emphasis = np.ones(len(emphasis))
        directions = span @ np.hstack([leading, others @ turn])
        basis, rows = solve_triangular(triangle, directions), directions.T @ triangle
        rows[np.abs(rows) < 1e-10 * np.abs(rows).max()] = 0
        return cls(rows, basis, emphasis / emphasis.max(), leading.shape[1])

    def weightings(self) -> list[np.ndarray]:
        """Of the directions, for each test: one that favours smooth shapes, one of all alike, which
        finds fast waves, and one of the leading ones alone, such as a difference in level.
        """
        size = len(self.emphasis)
        found = [self.emphasis * (self.emphasis > _LEAST_EMPHASIS)]
        found += [np.ones(size)] * bool(self.emphasis.min() < _EVEN_EMPHASIS)
        return found + [1.0 * (np.arange(size) < self.n_leading)] * (0 < self.n_leading < size)


def cauchy_combination(log_pvalues: np.ndarray) -> np.ndarray:
    """Of dependent tests, which are on the first axis (Liu and Xie 2020). It returns log(p)."""
    if len(log_pvalues) == 1:
        return log_pvalues[0]
    pvalues = np.exp(log_pvalues).clip(1e-300, _HIGHEST_PVALUE)
    near = np.log(np.arctan2(1, (1 / np.tan(np.pi * pvalues)).mean(axis=0)) / np.pi)
    far = np.log(len(log_pvalues)) - logsumexp(-log_pvalues, axis=0)
    return np.where(log_pvalues.min(axis=0) < -30, far, near)
