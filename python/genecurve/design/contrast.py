"""A null hypothesis about the coefficients."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from scipy.linalg import block_diag


@dataclass(frozen=True)
class Parts:
    """The curves behind a contrast's sides, for comparing their means instead of their links."""

    rows: np.ndarray  # Curves by points by coefficients.
    # Curves by points: each one's share of each side, and its number of observations.
    plus: np.ndarray
    minus: np.ndarray
    exposures: np.ndarray
    weights: np.ndarray  # Of the points.
    null: Literal["equal", "parallel", "flat"] = "equal"  # A flat curve is the only one.

    @classmethod
    def against_flat(cls, rows: np.ndarray, weights: np.ndarray) -> "Parts":
        whole = np.ones((1, len(weights)))
        return cls(rows[None], whole, 0 * whole, whole, weights, "flat")


@dataclass(frozen=True)
class Contrast:
    """The null that two linear predictors are equal at every point."""

    name: str
    plus: np.ndarray  # Points by coefficients.
    minus: np.ndarray
    components: np.ndarray  # The patterns over the points that are tested, one per row.
    emphasis: np.ndarray  # Of each component.
    summary: np.ndarray  # The weights over the points that give the reported effect.
    of_means: bool = True  # Whether each side is the link of a mean, and not already a difference.
    # Whether to partly whiten the components. That gains power when donors or subjects correlate
    # them, but makes curves on shared cells look more alike than chance would. Without it, the
    # trial's "paul2015, cells split, logs" finds an eighth fewer genes.
    whiten: bool = False
    averaged: "Contrast | None" = None  # The one whose points this one's single point summarises.
    parts: Parts | None = None
    # Unless it is of means: how far one unit of the effect moves the observations' links.
    reach: float = 1.0
    # How many of its first components are also tested alone, such as the mean difference.
    n_leading: int = 0
    # The two curves themselves, if their mean difference was taken out of `plus` and `minus`.
    unshifted: tuple[np.ndarray, np.ndarray] | None = None

    @classmethod
    def of_point(cls, name: str, plus: np.ndarray, minus: np.ndarray) -> "Contrast":
        return cls(name, plus[None], minus[None], np.ones((1, 1)), np.ones(1), np.ones(1))

    def followed_by(self, other: "Contrast", share: float) -> "Contrast":
        """Both nulls at once, for the same curves at later points. They have this `share` of the
        effect.
        """
        summary, parts = np.r_[(1 - share) * self.summary, share * other.summary], None
        if self.parts and other.parts:
            joined: dict[str, Any] = {
                name: np.hstack([getattr(own, name) for own in (self.parts, other.parts)])
                for name in ("rows", "plus", "minus", "exposures")
            }
            parts = replace(self.parts, **joined, weights=summary)
        return replace(
            self,
            plus=np.vstack([self.plus, other.plus]),
            minus=np.vstack([self.minus, other.minus]),
            components=block_diag(self.components, other.components),
            emphasis=np.r_[self.emphasis, other.emphasis],
            summary=summary,
            parts=parts,
        )

    def summarised(self) -> "Contrast":
        point = Contrast.of_point(self.name, self.summary @ self.plus, self.summary @ self.minus)
        of_means = self.of_means and bool(np.isclose(self.summary.sum(), 1))
        parts = self.parts if self.parts and self.parts.null == "equal" else None
        return replace(point, of_means=of_means, averaged=self.averaged or self, parts=parts)

    def on(self, columns: np.ndarray) -> "Contrast":
        plus, minus = self.plus[:, columns], self.minus[:, columns]
        parts = self.parts and replace(self.parts, rows=self.parts.rows[:, :, columns])
        averaged = self.averaged and self.averaged.on(columns)
        unshifted = self.unshifted and (
            self.unshifted[0][:, columns],
            self.unshifted[1][:, columns],
        )
        return replace(
            self, plus=plus, minus=minus, averaged=averaged, parts=parts, unshifted=unshifted
        )
