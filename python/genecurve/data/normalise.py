"""Size factors for bulk samples, and transforms of counts to roughly Gaussian values."""

from typing import Any

import numpy as np

from .blocks import Scheduler
from .dataset import as_dataset, like
from .matrix import Matrix

MOST_TMM_SAMPLES = 2000
_TRIM_RATIOS, _TRIM_ABUNDANCE = 0.3, 0.05


def tmm_correction(matrix: Matrix) -> np.ndarray:
    """What to add to each log library size: the trimmed mean of log ratios to a typical sample
    (Robinson and Oshlack 2010).
    """
    totals = matrix.survey.cell_totals
    counts = np.ascontiguousarray(matrix.columns(np.flatnonzero(matrix.survey.gene_totals > 0)))
    quartiles = np.quantile(counts, 0.75, axis=1) / totals
    typical = np.argmin(np.abs(quartiles - quartiles.mean()))
    if np.median(quartiles) == 0:
        typical = np.argmax(np.sqrt(counts).sum(axis=1))
    counts = counts[:, counts[typical] > 0]
    corrections = np.zeros(len(totals))
    for sample, own in enumerate(counts):
        own, reference = own[own > 0], counts[typical][own > 0]
        ratios = own / reference
        kept = _middle(ratios, _TRIM_RATIOS) & _middle(own * reference, _TRIM_ABUNDANCE)
        variances = 1 / own[kept] - 1 / totals[sample] + 1 / reference[kept] - 1 / totals[typical]
        if kept.any() and (variances > 0).all():
            mean = np.average(np.log(ratios[kept]), weights=1 / variances)
            corrections[sample] = mean - np.log(totals[sample] / totals[typical])
    return corrections - corrections.mean()


def _middle(values: np.ndarray, trim: float) -> np.ndarray:
    """Those not trimmed from either end. Ties stay or go together, by their mean rank."""
    cut = int(len(values) * trim)
    if len(values) == 0:
        return np.zeros(0, dtype=bool)
    low, high = np.partition(values, [cut, len(values) - 1 - cut])[[cut, -1 - cut]]
    keeps_low = np.count_nonzero(values < low) + np.count_nonzero(values <= low) > 2 * cut
    keeps_high = np.count_nonzero(values > high) + np.count_nonzero(values >= high) > 2 * cut
    return (values >= low if keeps_low else values > low) & (
        values <= high if keeps_high else values < high
    )


def log_cpm(data: Any, *, prior_count: float = 2.0, layer: str | None = None) -> Any:
    """log2 counts per million, on TMM library sizes, as the kind of object given.

    The prior count is scaled by each library's size, so that a zero is the same in every sample.
    """
    if not prior_count > 0:
        raise ValueError(f"prior_count must be positive, not {prior_count!r}.")
    counts, sizes = _counts_and_sizes(data, layer)
    prior = prior_count * sizes / sizes.mean()
    return like(data, np.log2((counts + prior) / (sizes + 2 * prior) * 1e6))


def vst(data: Any, *, theta: float | None = None, layer: str | None = None) -> Any:
    """Counts with about equal variance at any mean, and near log2 when large (Anscombe 1948).

    `theta` defaults to the median over the better-expressed genes, ignoring any design.
    """
    counts, sizes = _counts_and_sizes(data, layer)
    scaled = counts / (sizes / np.exp(np.log(sizes).mean()))
    if theta is None:
        means = scaled.mean(axis=0)
        upper = (means >= np.median(means)) & (means > 0)
        theta = 1 / max(
            np.median((scaled.var(axis=0, ddof=1) - means)[upper] / means[upper] ** 2), 1e-4
        )
    if not 0 < theta < np.inf:
        raise ValueError(f"theta must be positive, not {theta!r}.")
    return like(data, 2 * np.arcsinh(np.sqrt(scaled / theta)) / np.log(2) + np.log2(theta / 4))


def _counts_and_sizes(data: Any, layer: str | None) -> tuple[np.ndarray, np.ndarray]:
    dataset = as_dataset(data, None, layer, Scheduler.create(None))
    dataset.choose_family("nb")
    matrix = dataset.matrix
    if not 2 <= matrix.n_cells <= MOST_TMM_SAMPLES or matrix.n_genes < 2:
        raise ValueError(
            f"This transform needs several genes, and 2 to {MOST_TMM_SAMPLES} samples in rows."
        )
    dataset.refuse_empty_observations()
    sizes = matrix.survey.cell_totals * np.exp(tmm_correction(matrix))
    return matrix.columns(slice(None)), sizes[:, None]
