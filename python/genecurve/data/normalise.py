"""Size factors for bulk samples, and transforms of counts to roughly Gaussian values."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .._native import core
from ..aliases import Data
from .blocks import Scheduler, slices
from .dataset import as_dataset, like
from .matrix import Matrix
from .quantiles import quantile

MANY_OBSERVATIONS = 2000
_MOST_TRANSFORMED = 50_000  # The result is dense.
_ENTRIES_PER_BLOCK = 2**24


def tmm_correction(matrix: Matrix) -> np.ndarray:
    """What to add to each log library size: the trimmed mean of log ratios to a typical sample
    (Robinson and Oshlack 2010).
    """
    totals, detections = matrix.survey.cell_totals, matrix.survey.gene_detections
    is_sparse = detections.sum() < matrix.n_cells * np.count_nonzero(detections) / 4
    if (matrix.n_cells > MANY_OBSERVATIONS and is_sparse) or not totals.all():
        return _tmm_of_cells(matrix)

    # Most matrices are one run of samples, which is then made dense only once.
    is_one_run = matrix.n_cells * matrix.n_genes <= _ENTRIES_PER_BLOCK
    whole = list(_expressed(matrix, 1)) if is_one_run else None

    def of_each_sample(summary: Callable[[np.ndarray], float]) -> np.ndarray:
        return np.array([summary(own) for run in whole or _expressed(matrix, 1) for own in run])

    quartiles = of_each_sample(lambda own: quantile(own, 0.75)) / totals
    typical = np.argmin(np.abs(quartiles - quartiles.mean()))
    if np.median(quartiles) == 0:
        typical = np.argmax(of_each_sample(lambda own: np.sqrt(own).sum()))
    if not whole:
        return _trimmed_ratios(matrix, int(typical))
    corrections = core.trimmed_log_ratios(whole[0], totals, int(typical))
    return corrections - corrections.mean()


def _tmm_of_cells(matrix: Matrix) -> np.ndarray:
    """With no dense copy. Cells' quartiles are 0, so the reference is the one with most genes."""
    roots = np.zeros(matrix.n_cells)
    for values, cells in matrix.entries():
        np.add.at(roots, cells, np.sqrt(values, dtype=float))
    return _trimmed_ratios(matrix, int(roots.argmax()))


def _trimmed_ratios(matrix: Matrix, typical: int) -> np.ndarray:
    """Only the genes of the `typical` observation count, so only those are made dense."""
    totals = matrix.survey.cell_totals
    reference = matrix.of_cells(np.array([typical])).columns(slice(None))[0]
    shared, corrections = np.flatnonzero(reference), np.zeros(matrix.n_cells)
    for block in slices(matrix.n_cells, _ENTRIES_PER_BLOCK // len(shared)):
        cells = np.arange(block.start, block.stop)[totals[block] > 0]
        if len(cells):
            counts = np.vstack([reference[shared], matrix.of_cells(cells).columns(shared)])
            sizes = np.append(totals[typical], totals[cells])
            corrections[cells] = core.trimmed_log_ratios(np.ascontiguousarray(counts), sizes, 0)[1:]
    return corrections - corrections[totals > 0].mean()


def median_of_ratios(matrix: Matrix, positive: bool) -> np.ndarray:
    """Log size factors: the median ratio to each gene's geometric mean (Anders and Huber 2010).

    It uses the genes with no zero or, if `positive`, every count above zero.
    """
    fewest = 1 if positive else matrix.n_cells

    def logs_of(counts: np.ndarray) -> np.ndarray:
        return np.log(np.where(counts > 0, counts, 1), dtype=float)

    sums = sum(logs_of(counts).sum(axis=0) for counts in _expressed(matrix, fewest))
    factors = np.array(
        [
            quantile(own[row > 0], 0.5)
            for counts in _expressed(matrix, fewest)
            for own, row in zip(logs_of(counts) - sums / matrix.n_cells, counts, strict=True)
        ]
    )
    return factors - factors.mean()


def _expressed(matrix: Matrix, fewest_samples: int) -> Iterator[np.ndarray]:
    """Runs of samples, as the dense counts of the genes that are seen in so many.

    They may be the user's own array.
    """
    wanted = matrix.survey.gene_detections >= fewest_samples
    blocks = slices(matrix.n_cells, _ENTRIES_PER_BLOCK // matrix.n_genes)
    for block in blocks:
        part = matrix if len(blocks) == 1 else matrix.of_cells(np.arange(block.start, block.stop))
        counts = np.ascontiguousarray(part.columns(slice(None)))
        yield counts if wanted.all() else counts.compress(wanted, axis=1)


def log_cpm(data: Data, *, prior_count: float = 2.0, layer: str | None = None) -> Any:
    """log2 counts per million, on TMM library sizes.

    The prior count is scaled by each library's size, so that a zero is the same in every sample.

    Returns
    -------
    The transformed values, as the kind of object given. An AnnData keeps `obs` and `var`.

    Examples
    --------
    >>> logs = gc.log_cpm(gc.simulate.timecourse())
    """
    if not prior_count > 0:
        raise ValueError(f"prior_count must be positive, not {prior_count!r}.")
    counts, sizes, var = _counts_and_sizes(data, layer)
    prior = prior_count * sizes / sizes.mean()
    values = counts + prior
    values *= 1e6 / (sizes + 2 * prior)
    return like(data, np.log2(values, out=values), var)


def vst(data: Data, *, theta: float | None = None, layer: str | None = None) -> Any:
    """Counts with about equal variance at any mean, and near log2 when large (Anscombe 1948).

    `theta` defaults to the median over the better-expressed genes, ignoring any design.

    Returns
    -------
    The transformed values, as the kind of object given. An AnnData keeps `obs` and `var`.

    Examples
    --------
    >>> logs = gc.vst(gc.simulate.timecourse())
    """
    counts, sizes, var = _counts_and_sizes(data, layer)
    scaled = counts / (sizes / np.exp(np.log(sizes).mean()))
    if theta is None:
        means = scaled.mean(axis=0)
        upper = (means >= np.median(means)) & (means > 0)
        theta = 1 / max(
            np.median((scaled.var(axis=0, ddof=1) - means)[upper] / means[upper] ** 2), 1e-4
        )
    if not 0 < theta < np.inf:
        raise ValueError(f"theta must be positive, not {theta!r}.")
    # 2 asinh(sqrt(y / theta)), rescaled, with no further copy of the matrix than it needs.
    values = np.sqrt(scaled + theta)
    values += np.sqrt(scaled, out=scaled)
    np.log2(values, out=values)
    values -= 1
    values *= 2
    return like(data, values, var)


def _counts_and_sizes(data: Any, layer: str | None) -> tuple[np.ndarray, np.ndarray, Any]:
    dataset = as_dataset(data, None, layer, Scheduler.create(None))
    dataset.check_values("nb")
    matrix = dataset.matrix
    if not 2 <= matrix.n_cells <= _MOST_TRANSFORMED or matrix.n_genes < 2:
        raise ValueError(
            f"This transform needs several genes, and 2 to {_MOST_TRANSFORMED:,} samples in rows."
        )
    dataset.refuse_empty_observations()
    sizes = matrix.survey.cell_totals * np.exp(tmm_correction(matrix))
    return matrix.columns(slice(None)), sizes[:, None], dataset.var
