"""Each sample's depth and expression. Cells are summed into samples first."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ..data.dataset import Dataset
from ..data.matrix import Matrix
from ..data.single_cells import looks_like_cells
from .labelling import Labelling

# Beyond this, a table of distances would take over 200 MB, so observations are summed like cells.
MOST_SAMPLES = 5000
_MOST_VALUES = 10**7
_MOST_STRETCHES, _FEWEST_CELLS_PER_STRETCH, _MOST_POOLS = 8, 30, 500
# Added before taking logs, so that the noise of small counts does not lead.
_PRIOR_COUNT = 5
_VARIABLE_GENES, _ABUNDANT_GENES = 500, 1000


@dataclass(frozen=True)
class Profiles:
    """
    Attributes
    ----------
    labelling
        Of the samples. The index of its labels has their names.
    measures
        Each one's `depth` and `detected` genes, and for sums the number of `cells`.
    values
        Samples by genes: log2 counts at the typical depth, or other values as they were fitted.
    sizes
        For counts, each one's depth over the typical depth.
    are_replicates
        False for stretches of a trajectory, which are expected to differ.
    """

    labelling: Labelling
    measures: pd.DataFrame
    values: np.ndarray
    sizes: np.ndarray | None
    are_replicates: bool
    sample_of_observation: np.ndarray

    @cached_property
    def by_variance(self) -> np.ndarray:
        """The genes that vary, from the most variable."""
        variances = self.values.var(axis=0)
        order = np.argsort(-variances, kind="stable")
        return order[variances[order] > 0]

    @property
    def variable_genes(self) -> np.ndarray:
        """Those that tell samples apart. They are chosen without the labels."""
        return self.by_variance[:_VARIABLE_GENES]

    @cached_property
    def abundant_genes(self) -> np.ndarray:
        """Of the upper half. Variable genes would include those that one sample alone has."""
        order = np.argsort(-self.values.mean(axis=0), kind="stable")
        upper = order[: max(len(order) // 2, _VARIABLE_GENES)]
        return upper[:: max(len(upper) // _ABUNDANT_GENES, 1)]

    @property
    def counting_noise(self) -> np.ndarray:
        """Per sample, the mean variance of an abundant gene's value from counting alone."""
        if self.sizes is None:
            return np.zeros(len(self.values))
        padded = np.exp2(self.values[:, self.abundant_genes]).mean(axis=0)
        return np.mean((padded - _PRIOR_COUNT) / (np.log(2) * padded) ** 2) / self.sizes


def sample_profiles(dataset: Dataset, labelling: Labelling, has_counts: bool) -> Profiles:
    matrix, rows, are_cells = dataset.matrix, labelling.rows, labelling.are_cells
    totals = matrix.survey.cell_totals[rows]
    if are_cells is None:
        are_cells = looks_like_cells(dataset)
    if are_cells or len(rows) > MOST_SAMPLES:
        return _of_cells(matrix, labelling, totals, has_counts)
    genes = _highest_genes(matrix, len(rows))
    values = dataset.columns(genes)[rows]
    names = dataset.observations.obs.index[rows]
    labelling = replace(labelling, labels=labelling.labels.set_axis(names))
    sample = np.full(matrix.n_cells, -1)
    sample[rows] = np.arange(len(rows))
    if has_counts:
        measures = pd.DataFrame({"depth": totals, "detected": _detections(matrix)[rows]}, names)
        return Profiles(labelling, measures, *_logs(values, np.exp(labelling.offset)), True, sample)
    gaps = 0 if dataset.missing is None else dataset.missing[rows].sum(axis=1)
    measures = pd.DataFrame({"depth": np.nan, "detected": _detections(matrix)[rows] - gaps}, names)
    # The matrix has each gene's mean in its gaps.
    values = np.where(np.isnan(values), matrix.gene_means[genes], values)
    return Profiles(labelling, measures, values - labelling.offset[:, None], None, True, sample)


def _of_cells(
    matrix: Matrix, labelling: Labelling, totals: np.ndarray, has_counts: bool
) -> Profiles:
    """A sample is one donor's cells in one condition or, without donors, a stretch of time."""
    keys = _pooling_keys(labelling)
    sample = keys.groupby(list(keys), observed=True).ngroup().to_numpy()
    _, first, n_cells = np.unique(sample, return_index=True, return_counts=True)
    labels = keys.iloc[first]
    words = labels.astype(str)
    if "lineage" in words:
        words["lineage"] = "lineage " + words["lineage"]
    names = pd.Index([", ".join(own) for own in words.to_numpy()], name="sample")
    labels = labels.drop(columns="(stretch)", errors="ignore").set_axis(names)
    if labelling.time:
        labels[labelling.time] = np.bincount(sample, labelling.labels[labelling.time]) / n_cells

    sample_of_cell = np.full(matrix.n_cells, -1)
    sample_of_cell[labelling.rows] = sample
    sums = matrix.sum_cells(sample_of_cell, len(names)).T
    depth = np.bincount(sample, totals) if has_counts else np.nan
    measures = pd.DataFrame(
        {"cells": n_cells, "depth": depth, "detected": np.count_nonzero(sums, axis=1)}, names
    )
    sums = sums[:, _highest_genes(matrix, len(names))]
    if has_counts:
        values, sizes = _logs(sums, np.bincount(sample, np.exp(labelling.offset)))
    else:
        values = (sums - np.bincount(sample, labelling.offset)[:, None]) / n_cells[:, None]
        sizes = None
    has_donors = labelling.subject in labels
    pooled = Labelling(
        first,
        labels,
        np.zeros(len(names)),
        tuple(name for name in labelling.groups if name in labels),
        time=None if has_donors else labelling.time,
        subject=labelling.subject if has_donors else None,
        are_cells=True,
    )
    return Profiles(pooled, measures, values, sizes, has_donors, sample_of_cell)


def _pooling_keys(labelling: Labelling) -> pd.DataFrame:
    labels, groups = labelling.labels, list(labelling.groups)
    if labelling.subject:
        # A donor's lineages are one library.
        keys = labels[[labelling.subject, *(name for name in groups if name != "lineage")]]
        if len(keys.drop_duplicates()) <= _MOST_POOLS:
            return keys
    if groups and len(labels[groups].drop_duplicates()) > _MOST_POOLS:
        groups = []
    order = labels[labelling.time] if labelling.time else pd.Series(range(len(labels)))
    by_group = order.groupby([labels[name] for name in groups] or 0 * order, observed=True)
    most = max(min(_MOST_STRETCHES, _MOST_POOLS // by_group.ngroups), 1)
    n_stretches = (by_group.transform("size") // _FEWEST_CELLS_PER_STRETCH).clip(1, most)
    stretch = np.ceil(by_group.rank(pct=True) * n_stretches).astype(int)
    names = [f"part {number + 1}" for number in range(most)]
    return labels[groups].assign(**{"(stretch)": pd.Categorical.from_codes(stretch - 1, names)})


def _highest_genes(matrix: Matrix, n_samples: int) -> np.ndarray:
    """All that were seen, unless the samples are very many."""
    survey = matrix.survey
    seen = np.flatnonzero(survey.gene_detections > 0)
    highest = np.argsort(-survey.gene_totals[seen], kind="stable")[: _MOST_VALUES // n_samples]
    return seen[np.sort(highest)]


def _detections(matrix: Matrix) -> np.ndarray:
    counts = np.zeros(matrix.n_cells, int)
    for cells, part in matrix.map_parts(lambda _: lambda values: (values != 0).sum(axis=1)):
        counts[cells] += np.ravel(part)
    return counts


def _logs(counts: np.ndarray, depths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The values, and the sizes that they were divided by."""
    sizes = depths / np.median(depths)
    return np.log2(counts / sizes[:, None] + _PRIOR_COUNT), sizes
