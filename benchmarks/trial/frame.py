"""What a case of the trial is, and what one draw of it gives."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from common import read_set


@dataclass
class Outcome:
    """One test on one draw. Arrays have an entry per row of `table`, unless they say otherwise.

    Attributes
    ----------
    table
        With `pvalue` and `padj`. Where it has an effect, that must be finite.
    is_changed
        False for all if the draw is a null, and None if the truth is not known.
    peers
        Each peer's p-values.
    is_obvious
        Genes whose groups of samples differ fivefold, with no overlap.
    is_absurd
        Genes whose effect or curve goes beyond what their counts can show.
    is_covered
        For each of any number of 95% intervals or bands, whether it holds the truth.
    design_found
        Whether replicates that the call did not name were found.
    """

    table: pd.DataFrame
    is_changed: np.ndarray | bool | None = False
    peers: dict[str, np.ndarray] = field(default_factory=dict)
    is_obvious: np.ndarray | None = None
    is_absurd: np.ndarray | None = None
    is_covered: np.ndarray | None = None
    design_found: bool | None = None


@dataclass(frozen=True)
class Draw:
    rng: np.random.Generator
    folder: Path | None
    with_peers: bool

    def public(self, name: str) -> Any:
        """Shared between draws, so copy it before changing it."""
        return _read(self.folder, name)


@dataclass(frozen=True)
class Case:
    """
    Attributes
    ----------
    run
        Gives each test's outcome, by name.
    is_real
        Whether it needs the folder of public data.
    is_quick
        Whether CI runs it, without peers. It should take about a second.
    may_be_conservative
        As tests of sparse genes, thresholds and searches may.
    """

    name: str
    run: Callable[[Draw], dict[str, Outcome]]
    n_draws: int = 1
    is_real: bool = False
    is_quick: bool = False
    may_be_conservative: bool = False


_read = cache(read_set)


def obvious(counts: np.ndarray, one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Whether each gene differs fivefold, with no overlap, between two sets of samples."""
    totals = counts.sum(axis=1)
    scaled = counts * (totals.mean() / totals)[:, None]
    first, second = scaled[one], scaled[other]
    return (first.min(0) > 5 * (second.max(0) + 1)) | (second.min(0) > 5 * (first.max(0) + 1))


def beyond_counts(table: pd.DataFrame, counts: np.ndarray) -> np.ndarray:
    """Whether each effect exceeds the gene's largest count against one count in all samples."""
    totals = counts.sum(axis=1)
    largest = (counts * (totals.mean() / totals)[:, None]).max(axis=0)
    return table["log2_fold_change"].abs().to_numpy() > np.log2((largest + 1) * len(counts)) + 1
