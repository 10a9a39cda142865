"""The core's linear models of few samples, run over blocks of genes.

Every array has genes on its last axis, because the core works on several genes at once.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._native import core
from ...data.blocks import Scheduler, slices
from ...data.dataset import Dataset
from ...data.gather import Arrays, gather_blocks
from ...data.matrix import Matrix
from ...data.tiles import GeneBlock
from ...stats.trends import Trend

# A block's arrays stay in cache. A power of two would map their rows to the same cache lines.
_VALUES_PER_BLOCK = 30_000
POISSON = 1e-12  # The dispersion that stands for none.


class CountFit(NamedTuple):
    coefficients: np.ndarray  # Coefficients by genes. The rest have an entry per gene.
    converged: np.ndarray
    deviance: np.ndarray
    df: np.ndarray  # Of the deviance.


@dataclass(frozen=True)
class Glm:
    """A model matrix, as its distinct rows, with its offset. Methods take one block of genes."""

    rows: np.ndarray
    row_of_sample: np.ndarray
    offset: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray, offset: np.ndarray) -> "Glm":
        numbers: dict[bytes, int] = {}
        which = np.array([numbers.setdefault(row.tobytes(), len(numbers)) for row in x + 0.0])
        return cls(x[np.unique(which, return_index=True)[1]], which, offset)

    @property
    def x(self) -> np.ndarray:
        return self.rows[self.row_of_sample]

    @property
    def shares(self) -> np.ndarray:
        """The shallowest sample's depth over each one's own."""
        return np.exp(self.offset.min() - self.offset)

    def columns(self, basis: np.ndarray) -> np.ndarray:
        """x @ basis, in which equal rows stay equal to the last digit."""
        return (self.rows @ basis)[self.row_of_sample]

    def links(self, coefficients: np.ndarray) -> np.ndarray:
        links = self.columns(coefficients)
        links += self.offset[:, None]
        return links

    def means(self, coefficients: np.ndarray) -> np.ndarray:
        means = np.exp(np.minimum(self.rows @ coefficients, 200))[self.row_of_sample]
        means *= np.exp(self.offset)[:, None]
        return means

    def count_weights(
        self, coefficients: np.ndarray, dispersion: np.ndarray, floor: float
    ) -> np.ndarray:
        means = np.maximum(self.means(coefficients), max(floor, 1e-8))
        return means / (1 + dispersion * means)

    def voom_weights(self, coefficients: np.ndarray, root_sd: Trend) -> np.ndarray:
        weights = np.reciprocal(root_sd.at(self.links(coefficients)))
        return np.square(np.square(weights, out=weights), out=weights)

    def fit_counts(self, counts: np.ndarray, dispersion: np.ndarray, floor: float = 0) -> CountFit:
        beta, *rest = core.fit_counts(self._native(), counts, dispersion[None], 0, floor, True)
        return CountFit(beta, *(each[0] for each in rest))

    def likelihood_ratio(
        self, null: "Glm", counts: np.ndarray, dispersion: np.ndarray
    ) -> np.ndarray:
        without, full = (model.fit_counts(counts, dispersion).deviance for model in (null, self))
        return np.maximum(without - full, 0)

    def divergence(
        self, null: "Glm", coefficients: np.ndarray, dispersion: np.ndarray
    ) -> np.ndarray:
        """The likelihood ratio with the fitted means in place of the counts. The two are equal for
        Poisson counts, and otherwise differ as the expected information does from the observed.
        """
        return null.fit_counts(self.means(coefficients), dispersion).deviance

    def finite_coefficients(
        self, counts: np.ndarray, dispersion: np.ndarray, prior_count: float = 0, floor: float = 0
    ) -> np.ndarray:
        options = prior_count, floor, False
        return core.fit_counts(self._native(), counts, dispersion[None], *options)[0]

    def fit_soft_logs(
        self,
        counts: np.ndarray,
        dispersion: np.ndarray,
        sds: np.ndarray,
        start: np.ndarray,
        least_share: float = 0,
    ) -> tuple[np.ndarray, ...]:
        """The coefficients, and each sample's residual, counting variance and sensitivity.

        That variance is infinite for a mean below `least_share` of the gene's, and of one count.
        """
        return core.fit_soft_logs(self._native(), sds, counts, dispersion[None], start, least_share)

    def profile(
        self, counts: np.ndarray, log_grid: np.ndarray, coefficients: Any = None, floor: float = 0
    ) -> np.ndarray:
        fixed = np.empty((0, 0)) if coefficients is None else coefficients
        return core.profile_dispersion(self._native(), counts, np.exp(log_grid), fixed, floor)

    def fit_weighted(
        self, values: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The coefficients and the residual sum of squares. `values` have had the offset taken."""
        beta, squares = core.fit_weighted(self._native(), values, weights)
        return beta, squares[0]

    def variances(self, weights: np.ndarray, contrasts: np.ndarray) -> np.ndarray:
        return core.contrast_variances(self._native(), weights, contrasts)

    def _native(self) -> Any:
        return core.GlmSamples(self.rows, self.row_of_sample, self.offset)


@dataclass(frozen=True)
class Counts:
    """Some increasing genes of a matrix, which may be on disk or on a cluster."""

    scheduler: Scheduler
    matrix: Matrix
    genes: np.ndarray
    missing: np.ndarray | None = None  # As in a `Dataset`.

    @classmethod
    def of(cls, dataset: Dataset, scheduler: Scheduler) -> "Counts":
        return cls(scheduler, dataset.matrix, np.arange(len(dataset.genes)), dataset.missing)

    def choose(self, chosen: np.ndarray) -> "Counts":
        return replace(self, genes=self.genes[chosen])

    def run(self, work: Callable[..., Any], *arrays: np.ndarray, label: str | None = None) -> Any:
        """`work` takes a block's values, samples by genes, and its part of each array. It returns
        an array or a tuple of them. A missing value is NaN.
        """
        if self.missing is not None:
            work, arrays = partial(_with_gaps, work), (self.missing[:, self.genes], *arrays)
        places = np.zeros(self.matrix.n_genes, dtype=np.intp)
        places[self.genes] = np.arange(len(self.genes))
        on_block, size = partial(_on_block, work, places, arrays), _size(self.matrix.n_cells)
        joined = gather_blocks(
            self.scheduler, self.matrix, self.genes, 1, on_block, label, size=size
        )
        results = [np.ascontiguousarray(joined[f"result_{i}"].T) for i in range(len(joined))]
        return results[0] if len(results) == 1 else tuple(results)


def on_estimates(
    scheduler: Scheduler, n_samples: int, work: Callable[..., Any], *arrays: np.ndarray
) -> Any:
    """The same for work that needs no counts."""
    blocks = slices(arrays[0].shape[-1], _size(n_samples)) or [slice(0, 0)]
    parts = scheduler.map(lambda block: work(*(each[..., block] for each in arrays)), blocks)
    results = [part for _, part in parts]
    if isinstance(results[0], tuple):
        return tuple(np.concatenate(each, axis=-1) for each in zip(*results, strict=True))
    return np.concatenate(results, axis=-1)


def _size(n_samples: int) -> int:
    return max(_VALUES_PER_BLOCK // n_samples, 24)


def _with_gaps(
    work: Callable[..., Any], values: np.ndarray, missing: np.ndarray, *arrays: np.ndarray
) -> Any:
    return work(np.where(missing, np.nan, values), *arrays)


def _on_block(
    work: Callable[..., Any], places: np.ndarray, arrays: tuple[np.ndarray, ...], block: GeneBlock
) -> Arrays:
    values = block.tiles[0].values
    # Indexing would turn the rows into columns, and the core wants them as they are.
    by_sample = isinstance(values, np.ndarray) and values.flags.c_contiguous
    values = values.take(block.columns, axis=1) if by_sample else block.dense()
    parts = [each.take(places[block.genes], axis=-1) for each in arrays]
    results = work(np.ascontiguousarray(values, float), *parts)
    results = results if isinstance(results, tuple) else (results,)
    return {f"result_{position}": each.T for position, each in enumerate(results)}
