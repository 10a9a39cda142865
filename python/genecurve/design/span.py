"""All that fixed columns and random terms can fit together, at a cost linear in the subjects."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from .levels import LevelColumns, Nesting

_NEGLIGIBLE = 1e-10  # A direction's sum of squares, beside the largest.


class Span:
    """An orthonormal basis: each subject's own directions, and then those that all share."""

    def __init__(
        self,
        fixed: np.ndarray,
        random: Sequence[LevelColumns] = (),
        roots: np.ndarray | None = None,
    ) -> None:
        """The `fixed` columns must be of like sizes. `roots` multiply the rows."""
        if roots is not None:
            fixed = fixed * roots[:, None]
            random = [replace(term, values=term.values * roots) for term in random]
        nesting = Nesting.narrowest(random)
        self._own: sparse.csr_array | None = None
        of_subjects = 0.0
        if random:
            self._own, of_subjects = _basis_by_subject(nesting)
        shared = np.hstack([fixed, *(term.dense() for term in nesting.outer)])
        left = self.without_subjects(shared)
        squares, directions = np.linalg.eigh(left.T @ left)
        is_kept = squares > _NEGLIGIBLE * (shared**2).sum(axis=0).max(initial=0)
        self._shared = np.linalg.qr(left @ directions[:, is_kept]).Q
        self.rank = int(is_kept.sum()) + (0 if self._own is None else self._own.shape[1])
        # Of the columns' products, over the directions that are not zero.
        self.log_determinant = of_subjects + float(np.log(squares[is_kept]).sum())

    def without_subjects(self, values: np.ndarray) -> np.ndarray:
        return values if self._own is None else values - self._own @ (self._own.T @ values)

    def residuals(self, values: np.ndarray) -> np.ndarray:
        """Of samples by any number of columns."""
        values = self.without_subjects(values)
        return values - self._shared @ (self._shared.T @ values)

    @property
    def leverages(self) -> np.ndarray:
        own = 0 if self._own is None else self._own.power(2).sum(axis=1)
        return own + (self._shared**2).sum(axis=1)


def standardised(x: np.ndarray) -> np.ndarray:
    """Each column at a mean square of 1."""
    return x / np.sqrt((x**2).mean(axis=0))


def _basis_by_subject(nesting: Nesting) -> tuple[sparse.csr_array, float]:
    """And the log determinant. Subjects with equally many levels are taken together."""
    columns = sparse.hstack([term.sparse() for term in nesting.inner], format="csr")
    products, owners = (columns.T @ columns).tocsr(), nesting.subject_of_level
    by_subject, sizes = np.argsort(owners, kind="stable"), np.bincount(owners)[owners]
    turns, log_determinant = [], 0.0
    for size in np.unique(sizes):
        levels = by_subject[sizes[by_subject] == size].reshape(-1, size)
        pairs = np.repeat(levels, size, axis=1).ravel(), np.tile(levels, size).ravel()
        squares, directions = np.linalg.eigh(products[pairs].reshape(-1, size, size))
        subject, kept = np.nonzero(squares > _NEGLIGIBLE * squares[:, -1:])
        entries = directions[subject, :, kept] / np.sqrt(squares[subject, kept, None])
        parts = entries.ravel(), levels[subject].ravel(), size * np.arange(len(kept) + 1)
        turns.append(sparse.csr_array(parts, shape=(len(kept), len(owners))))
        log_determinant += float(np.log(squares[subject, kept]).sum())
    return columns @ sparse.vstack(turns).T, log_determinant
