"""The model that an additive model's tests use: no smooth is penalised, so nothing is tuned."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .differences import Differences
from .gam import GamDesign
from .levels import LevelColumns
from .span import Span

# Shapes up to this order are kept for as long as two residual degrees of freedom remain. Wigglier
# ones are kept only while half of all degrees of freedom do.
_ESSENTIAL_ORDER = 3
# The noise over the coarsest random term's variance, and over the finest's.
_NOISE_SHARES = 1e-9, 1e-4


@dataclass(frozen=True)
class RandomPart:
    """A random effect. Some of it hides in the fixed coefficients, such as a condition's level:
    `spread` is the covariance that it adds to them, per unit of variance.
    """

    name: str
    spread: np.ndarray


@dataclass(frozen=True)
class UnpenalisedDesign:
    fixed: np.ndarray
    kept: np.ndarray  # The design's columns that those of `fixed` are.
    orders: np.ndarray  # Of each, as in a Term; 0 for those of no smooth.
    random: list[RandomPart]  # From the finest to the coarsest.
    differences: Differences

    def level_columns(self, design: GamDesign) -> list[LevelColumns]:
        """From the coarsest to the finest."""
        return [design.random[part.name] for part in self.random[::-1]]

    def rows(self, design_rows: np.ndarray) -> np.ndarray:
        return self.differences.from_separate(design_rows)[:, self.kept]


def unpenalised_design(design: GamDesign, kept: np.ndarray | None = None) -> UnpenalisedDesign:
    """By default it keeps as many of the smooths' shapes as the samples allow."""
    names = sorted(design.random, key=lambda name: design.random[name].size)
    random, x = [design.random[name] for name in names], tested_rows(design)
    if kept is None:
        kept = _choose_columns(design, x, random)
    x, rank = x[:, np.searchsorted(design.fixed_columns, kept)], len(kept)
    for count, name in enumerate(names, 1):
        earlier, rank = rank, Span(x, random[:count]).rank
        if rank <= earlier:
            raise ValueError(
                f"{name} has no replicates: the other terms already tell its levels apart. "
                "With one subject per condition, leave out subject=."
            )
    if rank >= len(x):
        raise ValueError(
            f"{len(x)} samples leave no replication for {rank} coefficients, so noise "
            "cannot be measured. Simplify the model, or lower k to 2 for straight lines."
        )
    orders = np.concatenate(
        [np.zeros(1 + len(design.spreads)), *(term.orders for term in design.terms)]
    )
    parts = list(map(RandomPart, names, _spreads(x, random)))
    return UnpenalisedDesign(x, kept, orders[kept], parts[::-1], design.differences)


def tested_rows(design: GamDesign) -> np.ndarray:
    """`design.fixed` with a common curve. Separate curves come before any random term."""
    return design.differences.from_separate(design.fixed)


def _spreads(x: np.ndarray, random: list[LevelColumns]) -> list[np.ndarray]:
    """By generalised least squares, where each term dwarfs the finer ones and the noise."""
    if not random:
        return []
    from scipy.sparse.linalg import splu

    z = sparse.hstack([term.sparse() for term in random], format="csc")
    sizes = [term.size for term in random]
    ridges = np.repeat(np.geomspace(*_NOISE_SHARES, len(sizes)) * len(x) / sizes, sizes)
    products = (z.T @ z + sparse.diags_array(ridges)).tocsc()
    # Each column of x as the random effects mimic it, and what they cannot.
    mimicked = splu(products, diag_pivot_thresh=0).solve(z.T @ x)
    left, scores = x - z @ mimicked, mimicked.T * ridges
    hidden = np.linalg.solve(left.T @ left + scores @ mimicked, scores)
    return [own @ own.T for own in np.hsplit(hidden, np.cumsum(sizes)[:-1])]


def _choose_columns(design: GamDesign, x: np.ndarray, random: list[LevelColumns]) -> np.ndarray:
    n, levels = len(x), Span(x[:, :0], random)
    within = levels.residuals(x)
    gram, gram_within = x.T @ x, within.T @ within

    def rank(columns: list[int], products: np.ndarray) -> int:
        places = np.searchsorted(design.fixed_columns, columns)
        return int((np.linalg.eigvalsh(products[np.ix_(places, places)]) > 1e-8 * n).sum())

    bends: dict[int, list[int]] = {}
    for term in design.smooths:
        pairs = zip(term.orders, design.columns(term.name), strict=True)
        for order, column in list(pairs)[term.n_free :]:
            bends.setdefault(order, []).append(column)
    kept = list(design.free_columns)
    between = min(2, levels.rank + rank(kept, gram_within) - len(kept))
    for order in sorted(bends):
        wider = kept.copy()
        for column in bends[order]:
            wider += [column] * (rank([*wider, column], gram) > len(wider))
        total = levels.rank + rank(wider, gram_within)
        if n - total < (2 if order <= _ESSENTIAL_ORDER else n / 2) or total - len(wider) < between:
            break
        kept = wider
    return np.sort(kept)
