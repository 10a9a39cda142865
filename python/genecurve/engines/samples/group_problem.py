"""What the methods for groups share. Each learns from all the genes that pass the filter."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...families import Family
from .glm import Counts, Glm

PRIOR_COUNT = 0.125  # It keeps the fold change of an all-zero group finite, as edgeR's does.


@dataclass(frozen=True)
class GroupProblem:
    glm: Glm
    nulls: list[Glm]
    counts: Counts
    means: np.ndarray  # Of each gene, at the typical depth.
    family: Family
    shrink: bool
    set_variances: np.ndarray | None = None  # If the genes are sets: see `set_prior`.

    @property
    def residual_df(self) -> int:
        return len(self.glm.offset) - self.glm.rows.shape[1]


class FitWithNulls(NamedTuple):
    """Arrays have genes on their last axis. Those named as in `GroupEstimates` are as there."""

    coefficients: np.ndarray
    plain: np.ndarray
    converged: np.ndarray
    deviance: np.ndarray
    residual_df: np.ndarray
    ratios: np.ndarray


def fit_with_nulls(
    glm: Glm,
    nulls: list[Glm],
    prior_count: float,
    floor: float,
    counts: np.ndarray,
    dispersion: np.ndarray,
) -> FitWithNulls:
    full = glm.fit_counts(counts, dispersion)
    converged, ratios = full.converged, np.empty((len(nulls), len(dispersion)))
    for position, null in enumerate(nulls):
        reduced = null.fit_counts(counts, dispersion)
        ratios[position] = np.maximum(reduced.deviance - full.deviance, 0)
        converged = converged * reduced.converged
    finite = glm.finite_coefficients(counts, dispersion, prior_count, floor)
    return FitWithNulls(finite, full.coefficients, converged, full.deviance, full.df, ratios)
