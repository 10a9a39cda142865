"""Missing values, as in qPCR and proteomics."""

from dataclasses import replace

import numpy as np

from .dataset import Dataset
from .matrix import Matrix


def with_gaps_marked(dataset: Dataset) -> Dataset:
    """Moves any NaN to `missing`. The gene's mean takes its place, so totals and checks work."""
    matrix = dataset.matrix
    matrix.stage()
    if not np.isnan(matrix.survey.gene_totals).any():
        return dataset
    values = matrix.columns(slice(None))
    missing = np.isnan(values)
    with np.errstate(invalid="ignore"):
        means = np.nansum(values, axis=0) / np.maximum((~missing).sum(axis=0), 1)
    # An infinite value stays alone, so that its error names its own place.
    filled = np.ascontiguousarray(np.where(missing, np.where(np.isfinite(means), means, 0), values))
    return replace(dataset, matrix=Matrix(filled, matrix.scheduler), missing=missing)


def describe_gaps(missing: np.ndarray) -> str:
    return (
        f"{missing.sum():,} values ({missing.mean():.1%}) are missing, in "
        f"{missing.any(axis=0).sum():,} genes. Each gene was fitted on the values that it has."
    )
