"""A random term's columns, in room that does not grow with their number."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..messages import listing

MOST_LEVELS = 50_000
# Levels that cannot be taken one subject at a time cost the cube of their number for each gene.
MOST_CROSSED = 1000


@dataclass(frozen=True, eq=False)
class LevelColumns:
    """A column for each level. A sample has its value in that of its own level, and else zero."""

    codes: np.ndarray
    values: np.ndarray
    size: int
    is_fixed: bool = False  # Whether tests take the levels as fixed effects.

    def dense(self) -> np.ndarray:
        """A code of -1 has no column."""
        return (self.codes[:, None] == np.arange(self.size)) * self.values[:, None]

    def sparse(self) -> sparse.csr_array:
        n = len(self.codes)
        return sparse.csr_array((self.values, self.codes, np.arange(n + 1)), shape=(n, self.size))

    def of_each_level(self, codes: np.ndarray) -> np.ndarray:
        """For samples' codes of a factor in which the levels are nested."""
        found = np.zeros(self.size, dtype=int)
        found[self.codes] = codes
        return found


def is_nested(fine: np.ndarray, coarse: np.ndarray) -> bool:
    """Whether samples with one code of `fine` also have one of `coarse`."""
    example = np.zeros(fine.max() + 1, dtype=coarse.dtype)
    example[fine] = coarse
    return bool((example[fine] == coarse).all())


class Nesting(NamedTuple):
    """Terms, split by whether their levels lie within those of one of them: the subjects."""

    inner: list[LevelColumns]
    subject_of_level: np.ndarray  # Of the inner terms' levels, in turn.
    outer: list[LevelColumns]

    @classmethod
    def narrowest(cls, terms: Sequence[LevelColumns]) -> "Nesting":
        found = []
        for subjects in terms:
            inner = [term for term in terms if is_nested(term.codes, subjects.codes)]
            owners = np.concatenate([term.of_each_level(subjects.codes) for term in inner])
            found.append(cls(inner, owners, [term for term in terms if term not in inner]))
        return min(found, key=lambda own: own.width, default=cls([], np.arange(0), []))

    @property
    def width(self) -> int:
        """The most levels that have to be taken together."""
        of_a_subject = np.bincount(self.subject_of_level).max(initial=0)
        return int(of_a_subject + sum(term.size for term in self.outer))


def check_levels(terms: Mapping[str, LevelColumns]) -> None:
    for name, term in terms.items():
        if term.size > MOST_LEVELS:
            raise ValueError(
                f"genecurve fits up to {MOST_LEVELS:,} levels of a random term, and {name} has "
                f"{term.size:,}. Sum each level's samples with pseudobulk, or fit a part of them."
            )
    if (width := Nesting.narrowest(list(terms.values())).width) > MOST_CROSSED:
        raise too_many_crossed(list(terms), width)


def too_many_crossed(names: Sequence[str], width: int) -> ValueError:
    return ValueError(
        f"genecurve fits up to {MOST_CROSSED:,} levels that cross the subjects or series, and "
        f"{listing(names)} have {width:,}. Drop a term, or merge its levels into fewer."
    )
