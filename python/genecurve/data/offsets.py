"""Each observation's depth, on the natural-log scale."""

from typing import Any

import numpy as np

from .composition import FEWEST_REFERENCE_GENES
from .dataset import Dataset
from .normalise import MOST_TMM_SAMPLES, median_of_ratios, tmm_correction
from .observations import describe, numbers, refuse

NORMALISATIONS = ("tmm", "ratio", "poscounts")
_FEWEST_COMPLETE_GENES = 50
LARGEST_LOG_OFFSET = 50


def is_automatic(offset: Any) -> bool:
    return isinstance(offset, str) and offset == "auto"


def follows_steady_genes(offset: Any, family: str) -> bool:
    return is_automatic(offset) and family != "gaussian"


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
        return np.broadcast_to(0.0, matrix.n_cells)
    if np.isscalar(offset) and not isinstance(offset, str):
        offset = np.full(matrix.n_cells, offset)
    column = dataset.observations.column("offset", offset)
    values = numbers("offset", column.to_frame())[:, 0]
    refuse("offset", column, used & ~np.isfinite(values), "is not finite")
    if family != "gaussian":
        too_large = used & (np.abs(values) > LARGEST_LOG_OFFSET)
        refuse("offset", column, too_large, "is too large for a natural log; pass its log")
        if _are_size_factors(values[used], matrix.survey.cell_totals[used]):
            raise ValueError(
                f"The {describe('offset', column)} holds size factors, whose logs follow the log "
                "library sizes. An offset is a natural log, so pass their logs."
            )
    return values


def _are_size_factors(values: np.ndarray, totals: np.ndarray) -> bool:
    if len(values) < 6 or min(values.min(), totals.min()) <= 0:
        return False
    depths = np.log(totals)
    return 2 * np.std(np.log(values) - depths) < min(np.std(values - depths), np.std(depths))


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
    used = np.broadcast_to(True, matrix.n_cells)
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
