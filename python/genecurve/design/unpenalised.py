"""The model that an additive model's tests use: no smooth is penalised, so nothing is tuned."""

from dataclasses import dataclass

import numpy as np

from .differences import Differences
from .gam import GamDesign

# Shapes up to this order are kept for as long as two residual degrees of freedom remain. Wigglier
# ones are kept only while half of all degrees of freedom do.
_ESSENTIAL_ORDER = 3


@dataclass(frozen=True)
class RandomPart:
    """A random effect. Some of it hides in the fixed coefficients, such as a condition's level:
    `spread` is the covariance that it adds to them, per unit of variance.
    """

    name: str
    spread: np.ndarray


@dataclass(frozen=True)
class UnpenalisedDesign:
    x: np.ndarray  # The fixed columns, and then the random effects' estimable contrasts.
    kept: np.ndarray  # The design's columns that come first in x.
    orders: np.ndarray  # Of each column of x, as in a Term; 0 for those of no smooth.
    random: list[RandomPart]  # From the finest to the coarsest.
    differences: Differences

    @property
    def fixed(self) -> np.ndarray:
        return self.x[:, : len(self.kept)]

    @property
    def residual_df(self) -> int:
        return self.x.shape[0] - self.x.shape[1]

    def rows(self, design_rows: np.ndarray) -> np.ndarray:
        return self.differences.from_separate(design_rows)[:, self.kept]


def unpenalised_design(design: GamDesign, kept: np.ndarray | None = None) -> UnpenalisedDesign:
    """By default it keeps as many of the smooths' shapes as the samples allow."""
    random = sorted(
        (term for term in design.terms if term.is_random), key=lambda term: len(term.orders)
    )
    if kept is None:
        kept = _choose_columns(design, [j for term in random for j in design.columns(term.name)])
    x, parts = design.differences.from_separate(design.x)[:, kept], []
    for term in random:
        indicators = design.x[:, design.columns(term.name)]
        explained = np.linalg.lstsq(x, indicators, rcond=None)[0]
        _, sizes, directions = np.linalg.svd(indicators - x @ explained, full_matrices=False)
        free = sizes > 1e-7 * np.sqrt(len(x))
        if not free.any():
            raise ValueError(
                f"{term.name} has no replicates: the other terms already tell its levels apart. "
                "With one subject per condition, leave out subject=."
            )
        hidden = explained[: len(kept)] @ directions[~free].T
        parts.append(RandomPart(term.name, hidden @ hidden.T))
        x = np.hstack([x, indicators @ directions[free].T])
    if x.shape[1] >= len(x):
        raise ValueError(
            f"{len(x)} samples leave no replication for {x.shape[1]} coefficients, so noise "
            "cannot be measured. Simplify the model, or lower k to 2 for straight lines."
        )
    orders = np.concatenate(
        [np.zeros(1 + len(design.spreads)), *(term.orders for term in design.terms)]
    )
    orders = np.pad(orders[kept], (0, x.shape[1] - len(kept)))
    return UnpenalisedDesign(x, kept, orders, parts[::-1], design.differences)


def _choose_columns(design: GamDesign, random: list[int]) -> np.ndarray:
    x = design.differences.from_separate(design.x)
    gram, n = x.T @ x, len(x)

    def rank(columns: list[int]) -> int:
        return int((np.linalg.eigvalsh(gram[np.ix_(columns, columns)]) > 1e-8 * n).sum())

    bends: dict[int, list[int]] = {}
    for term in design.smooths:
        pairs = zip(term.orders, design.columns(term.name), strict=True)
        for order, column in list(pairs)[term.n_free :]:
            bends.setdefault(order, []).append(column)
    kept = list(design.free_columns)
    between = min(2, rank(kept + random) - len(kept))
    for order in sorted(bends):
        wider = kept.copy()
        for column in bends[order]:
            wider += [column] * (rank([*wider, column]) > len(wider))
        total = rank(wider + random)
        if n - total < (2 if order <= _ESSENTIAL_ORDER else n / 2) or total - len(wider) < between:
            break
        kept = wider
    return np.sort(kept)
