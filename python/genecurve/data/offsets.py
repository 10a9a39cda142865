"""Each observation's depth, on the natural-log scale."""

from typing import Any

import numpy as np

from .dataset import Dataset
from .matrix import Matrix
from .normalise import MOST_TMM_SAMPLES, median_of_ratios, tmm_correction
from .observations import numbers, refuse

NORMALISATIONS = ("tmm", "ratio", "poscounts")
FEWEST_REFERENCE_GENES = 10
_FEWEST_COMPLETE_GENES = 50
# A cell's own share of steady genes is weighed against its neighbours' as if these were counts.
_NEIGHBOUR_COUNTS = 20
LARGEST_LOG_OFFSET = 50


def is_automatic(offset: Any) -> bool:
    return isinstance(offset, str) and offset == "auto"


def plain_offset(dataset: Dataset, offset: Any, family: str, used: np.ndarray) -> np.ndarray:
    """The offset before any correction for composition; -inf for an empty library."""
    matrix = dataset.matrix
    if isinstance(offset, str) and offset in ("auto", "library"):
        if family != "gaussian" and matrix.n_genes > 1:
            with np.errstate(divide="ignore"):
                return np.log(matrix.survey.cell_totals)
        if offset == "library":
            raise ValueError("offset='library' needs the counts of several genes.")
    if offset is None or is_automatic(offset):
        return np.zeros(matrix.n_cells)
    if np.isscalar(offset) and not isinstance(offset, str):
        offset = np.full(matrix.n_cells, offset)
    column = dataset.observations.column("offset", offset)
    values = numbers("offset", column.to_frame())[:, 0]
    refuse("offset", column, used & ~np.isfinite(values), "is not finite")
    if family != "gaussian":
        too_large = used & (np.abs(values) > LARGEST_LOG_OFFSET)
        refuse("offset", column, too_large, "is too large for a natural log; pass its log")
    return values


def formula_offset(terms: list[Any], offset: Any) -> Any:
    """The sum of a formula's offset() terms or, if it has none, the option."""
    if terms and not is_automatic(offset):
        raise ValueError("Give the offset in the formula or as offset=, not both.")
    return np.sum(terms, axis=0, dtype=float) if terms else offset


def bulk_offset(
    dataset: Dataset, offset: Any, family: str, notes: list[str] | None = None, auto: str = "tmm"
) -> np.ndarray:
    """For samples, an offset may also name one of NORMALISATIONS; `auto` is that of "auto"."""
    matrix = dataset.matrix
    method = offset if isinstance(offset, str) and offset in NORMALISATIONS else None
    enough = family != "gaussian" and matrix.n_genes >= FEWEST_REFERENCE_GENES
    if method and not enough:
        raise ValueError(
            f"offset={method!r} needs the counts of {FEWEST_REFERENCE_GENES} or more genes."
        )
    used = np.ones(matrix.n_cells, dtype=bool)
    depth = plain_offset(dataset, "library" if method else offset, family, used)
    if np.isinf(depth).any():
        dataset.refuse_empty_observations()
    method = auto if enough and is_automatic(offset) else method
    if method not in NORMALISATIONS:
        return depth
    if matrix.n_cells > MOST_TMM_SAMPLES:
        raise ValueError(
            f"TMM and size factors are for up to {MOST_TMM_SAMPLES} bulk samples, not "
            f"{matrix.n_cells}. For cells use pseudobulk or fit_lineages, or pass offset='library'."
        )
    if method == "tmm":
        return depth + tmm_correction(matrix)
    complete = int((matrix.survey.gene_detections == matrix.n_cells).sum())
    too_few = complete < min(_FEWEST_COMPLETE_GENES, matrix.n_genes / 2)
    if too_few and method == "ratio" and notes is not None:
        notes.append(f"Only {complete} genes have no zero, so size factors use positive counts.")
    return depth.mean() + median_of_ratios(matrix, too_few or method == "poscounts")


def composition_correction(matrix: Matrix, bins: np.ndarray) -> np.ndarray:
    """What to add to the log library size so that it follows the steady genes.

    A strong change in abundant genes moves the library size, which makes every flat gene appear to
    move the other way. `bins` puts similar cells together, with -1 for cells that are left out.
    """
    used = bins >= 0
    sums = matrix.sum_cells(bins, bins.max() + 1)
    steady = _steady_genes(sums, np.bincount(bins[used]))
    correction = np.zeros(matrix.n_cells)
    if steady.all():
        return correction
    share = (sums[steady].sum(axis=0) + 0.5) / (sums.sum(axis=0) + 0.5)
    own = matrix.sum_genes(steady)[used] + _NEIGHBOUR_COUNTS
    total = matrix.survey.cell_totals[used] + _NEIGHBOUR_COUNTS / share[bins[used]]
    correction[used] = np.log(own / total)
    correction[used] -= correction[used].mean()
    return correction


def _steady_genes(sums: np.ndarray, bin_sizes: np.ndarray) -> np.ndarray:
    """All genes but those, at most half of the well-measured ones, that move against the rest."""
    steady = np.ones(len(sums), dtype=bool)
    measured = sums.mean(axis=1) >= 5
    if measured.sum() < FEWEST_REFERENCE_GENES or sums.shape[1] < 2:
        return steady
    counts = sums[measured] + 0.5
    totals = counts.sum(axis=1, keepdims=True)
    # The median gene is the first reference, because the totals are what is in doubt.
    depth = np.exp(np.median(np.log(counts / totals), axis=0))
    kept = np.ones(len(counts), dtype=bool)
    for _ in range(5):
        expected = totals * (depth / depth.sum())
        # Counting noise plus a typical cell-to-cell dispersion.
        precision = 1 / (1 / expected + 0.5 / bin_sizes)
        ratios = np.log(counts / (expected + 0.5))
        ratios -= np.average(ratios, weights=precision, axis=1, keepdims=True)
        movement = (precision * ratios**2).sum(axis=1)
        kept = movement <= max(2.5 * np.median(movement[kept]), np.median(movement))
        depth = depth * np.exp(np.average(ratios[kept], weights=precision[kept], axis=0))
    steady[measured] = kept
    return steady
