"""Tells single cells from samples."""

import numpy as np
import pandas as pd

from .dataset import Dataset
from .libraries import depth_columns
from .normalise import MANY_OBSERVATIONS
from .recovery import recover_counts
from .replicates import DONOR

CELL_COUNT = "n_cells"
_MANY, _MANY_ALIKE = 20, 10
# Bulk samples can be half zeros too, but they have far more counts than this.
_SHALLOW = 50_000
_ABUNDANT = 10
_MOST_SURELY_SAMPLES = 100
# Between these shares of zeros lie both whole bulk transcriptomes and panels of cells.
_FEW_ZEROS, _MOSTLY_ZEROS = 0.2, 0.6


def looks_like_cells(dataset: Dataset) -> bool:
    """For the models that take either: many observations, which are mostly zeros or shallow."""
    matrix, observations = dataset.matrix, dataset.observations
    if matrix.n_cells <= _MOST_SURELY_SAMPLES or CELL_COUNT in observations.obs:
        return False
    if dataset.looks_whole:
        matrix.stage()
        is_crowd = matrix.n_cells > MANY_OBSERVATIONS and not _is_like_bulk(dataset)
        return is_crowd or _mostly_zeros(dataset) is not None
    if any(np.median(totals) < _SHALLOW for totals in depth_columns(observations).values()):
        return True
    if matrix.n_genes < _MANY:
        return False
    # Scaling moves each gene's zeros to its lowest value.
    values = matrix.sample.columns(slice(None))
    at_lowest = (values == values.min(axis=0))[:, np.ptp(values, axis=0) > 0]
    zeros = at_lowest.sum() / max(at_lowest.size, 1)
    if zeros >= _MOSTLY_ZEROS:
        return True
    if (found := recover_counts(matrix.sample)) is None:
        return False
    if zeros > _FEW_ZEROS:
        return np.median(found.counts.survey.cell_totals) < _SHALLOW
    # Abundant genes alone have few zeros, so only exact totals over all genes tell cells apart.
    totals = found.library
    return totals is not None and bool((totals % 1 == 0).all() and np.median(totals) < _SHALLOW)


def _is_like_bulk(dataset: Dataset) -> bool:
    """Deep, and mostly not zeros, as a cohort or a compendium is."""
    survey = dataset.matrix.survey
    seen = survey.gene_detections[survey.gene_detections > 0] / dataset.matrix.n_cells
    return bool(np.median(survey.cell_totals) >= _SHALLOW and 1 - seen.mean() < _MOSTLY_ZEROS)


def refuse_single_cells(dataset: Dataset, factors: list[pd.Series]) -> None:
    """`factors` are those that tell a donor's samples apart."""
    if CELL_COUNT in dataset.observations.obs or dataset.matrix.n_cells < _MANY:
        return
    if sign := _many_per_donor(dataset.observations.obs, factors) or _mostly_zeros(dataset):
        raise ValueError(
            f"These look like single cells: {sign}. Cells of one donor are not replicates, and "
            "testing them calls most genes. Sum them first, as in pseudobulk(data, by=['donor', "
            "'condition', 'cell_type']). If cells are the intended unit, pass unit='cell'; if "
            "these are samples after all, pass unit='sample'."
        )


def _many_per_donor(obs: pd.DataFrame, factors: list[pd.Series]) -> str | None:
    keys = [factor.array for factor in factors]
    for name, column in obs.items():
        if DONOR.fullmatch(str(name)) and column.nunique() > 1:
            size = column.groupby(column, observed=True).size().median()
            if (
                size >= _MANY
                and column.groupby([column, *keys], observed=True).size().median() >= _MANY_ALIKE
            ):
                return f"a typical {name!r} has {size:.0f} observations"
    return None


def _mostly_zeros(dataset: Dataset) -> str | None:
    survey, n_cells = dataset.matrix.survey, dataset.matrix.n_cells
    zeros = 1 - survey.gene_detections / n_cells
    seen, abundant = zeros[zeros < 1], zeros[survey.gene_totals >= _ABUNDANT * n_cells]
    shallow = np.median(survey.cell_totals) < _SHALLOW
    if len(seen) >= _MANY and seen.mean() > (0.5 if shallow else 0.75):
        return f"{seen.mean():.0%} of the values are zero"
    if len(abundant) >= _MANY and abundant.mean() > 0.5:
        return f"even abundant genes are zero in {abundant.mean():.0%} of the observations"
    return None
