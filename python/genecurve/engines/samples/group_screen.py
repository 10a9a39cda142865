"""Which genes a fit of samples takes on."""

from dataclasses import replace
from functools import partial

import numpy as np

from ...families import Family
from ...status import Status
from ..failures import LARGEST_VALUE
from .glm import Counts

# edgeR's filter (Chen, Lun and Smyth 2016): past this size, a group's samples count for less.
_LARGE_GROUP, _SHARE_BEYOND = 10, 0.7
_LEAST_TOTAL = 10
_FEWEST_VALUES = 3


def least_count(min_count: float | None, method: str) -> float:
    """The option or its default. DESeq2 tests every gene that has a count, and filters after."""
    if min_count is None:
        return 0.0 if method == "wald" else 1.0
    if not 0 <= min_count < np.inf:
        raise ValueError(f"min_count must be 0 or more, not {min_count!r}.")
    return min_count


def samples_needed(x: np.ndarray) -> float:
    """In how many samples a gene must be expressed, given the model matrix."""
    smallest_group = 1 / (np.linalg.qr(x).Q ** 2).sum(axis=1).max()
    return min(smallest_group, _LARGE_GROUP + _SHARE_BEYOND * (smallest_group - _LARGE_GROUP))


def screen(
    values: Counts, family: Family, depth: np.ndarray, min_count: float, min_samples: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each gene's status before fitting, and its mean at the typical depth."""
    survey = values.matrix.survey
    status = np.full(values.matrix.n_genes, Status.OK)
    if family.has_counts:
        means, n_expressed = values.run(partial(_expression, depth, min_count))
        # A gene that is high in a few samples is odd, but it is not lowly expressed.
        is_high = survey.gene_totals >= 10 * min_count * len(depth)
        status[(n_expressed < min_samples - 1e-9) & ~is_high] = Status.LOW_COUNTS
        if min_count > 0:
            status[survey.gene_totals < _LEAST_TOTAL] = Status.LOW_COUNTS
    else:
        means = values.matrix.gene_means
        ranges = replace(values, missing=None).run(partial(np.ptp, axis=0))
        status[ranges > LARGEST_VALUE] = Status.NOT_CONVERGED
        status[ranges <= 1e-13 * np.abs(means)] = Status.CONSTANT
    status[survey.gene_detections == 0] = Status.ALL_ZERO
    if values.missing is not None:
        status[(~values.missing).sum(axis=0) < _FEWEST_VALUES] = Status.TOO_FEW_SAMPLES
    return status, means


def _expression(depth: np.ndarray, min_count: float, counts: np.ndarray) -> tuple[np.ndarray, ...]:
    sizes = np.exp(depth - depth.mean())
    enough = min_count * sizes / np.median(sizes) * (1 - 1e-12)
    return 1 / sizes @ counts / len(sizes), (counts >= enough[:, None]).sum(axis=0, dtype=np.int32)
