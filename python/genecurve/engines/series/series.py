"""The times, depths and design that the genes of a series share."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import qr
from scipy.special import ndtri, stdtrit

from ..._native import core
from ...data.tiles import GeneBlock
from ...families import FAMILIES
from ...stats.dispersion_prior import DispersionPrior

# Fitted levels cost each gene the cube of their number, so more subjects than this are random.
_MOST_FITTED_LEVELS = 100
_MOST_KNOTS = 40


@dataclass(frozen=True)
class Series:
    """What the genes share. Arrays follow `order`: the observations that are used, by time."""

    family: str
    order: np.ndarray
    time: np.ndarray
    offset: np.ndarray
    weights: np.ndarray
    covariates: np.ndarray
    time_name: str
    # A code for each observation's subject. Unless their levels are random, those are covariates.
    subjects: np.ndarray | None = None
    has_random_levels: bool = False
    # The log depth at which counts are shown, if these observations are a part of a study.
    shared_offset: float | None = None

    @cached_property
    def firsts(self) -> np.ndarray:
        """Where each distinct time starts, and then the number of observations."""
        rises = self.time[1:] > self.time[:-1]
        if rises.all():
            return np.arange(len(self.time) + 1, dtype=np.int32)
        return np.flatnonzero(np.concatenate([[True], rises, [True]])).astype(np.int32)

    @property
    def n_times(self) -> int:
        return len(self.firsts) - 1

    @cached_property
    def ranks(self) -> np.ndarray:
        """Of each observation's time among the distinct times."""
        return np.repeat(np.arange(self.n_times), np.diff(self.firsts))

    @cached_property
    def unit_time(self) -> np.ndarray:
        return (self.time - self.time[0]) / np.ptp(self.time)

    @property
    def subject_codes(self) -> np.ndarray:
        return np.zeros(len(self.time), int) if self.subjects is None else self.subjects

    @cached_property
    def knots(self) -> np.ndarray:
        """A smooth curve is known at these observations' times, and is straight between them."""
        if self.n_times <= _MOST_KNOTS:
            return self.firsts[:-1]
        return self.firsts[np.linspace(0, self.n_times - 1, _MOST_KNOTS).round().astype(int)]

    def places(self, min_size: int) -> np.ndarray:
        """The ranks of the times that may be the first after a step."""
        return np.flatnonzero(
            (self.firsts >= min_size) & (self.firsts <= len(self.time) - min_size)
        )

    @cached_property
    def positions(self) -> np.ndarray:
        """The core's `order`, for values that are already in it."""
        return np.arange(len(self.time), dtype=np.int32)

    @property
    def typical_offset(self) -> float:
        return float(self.offset.mean()) if self.shared_offset is None else self.shared_offset

    @property
    def is_cohort(self) -> bool:
        return self.subjects is not None and self.subjects.max() >= _MOST_FITTED_LEVELS

    @property
    def has_fitted_levels(self) -> bool:
        return self.subjects is not None and not self.has_random_levels and self.covariates.size > 0

    @property
    def share_left_by_covariates(self) -> float:
        """Of the noise, once their effects have been taken out of the values."""
        return 1 - self.covariates.shape[1] / len(self.time)

    @property
    def is_confounded(self) -> bool:
        """Whether the covariates hold time itself."""
        if self.covariates.size == 0:
            return False
        time = self.time - self.time.mean()
        return ((time @ np.linalg.qr(self.covariates).Q) ** 2).sum() >= (1 - 1e-9) * (time @ time)

    def with_covariates(self, columns: np.ndarray) -> "Series":
        """Centred, and without those that the others hold."""
        centred = columns - columns.mean(axis=0)
        if centred.size == 0:
            return replace(self, covariates=centred)
        triangle, pivots = qr(centred, mode="r", pivoting=True)
        rank = np.count_nonzero(np.abs(np.diag(triangle)) > 1e-7)
        return replace(self, covariates=centred[:, np.sort(pivots[:rank])])

    def subset(self, kept: np.ndarray) -> "Series":
        """Of a mask of the observations."""
        subjects = (
            None
            if self.subjects is None
            else np.unique(self.subjects[kept], return_inverse=True)[1]
        )
        own = {name: getattr(self, name)[kept] for name in ("order", "time", "offset", "weights")}
        part = replace(self, **own, subjects=subjects, shared_offset=self.typical_offset)
        return part.with_covariates(self.covariates[kept])

    def levels(self, values: np.ndarray) -> np.ndarray:
        """A column with the link of each gene's mean, at offset 0."""
        family = FAMILIES[self.family]
        shifts = self.offset if self.has_counts else 0.0
        return family.link(family.shifted(values, shifts).mean(axis=1, keepdims=True))

    def level_variances(self, effects: np.ndarray) -> np.ndarray:
        """A column with the variance that the choice of subjects adds to each gene's whole curve.

        It is raised as Student's t is above the normal, because there may be few of them.
        """
        sizes = np.bincount(self.subject_codes)
        if len(sizes) < 2:
            return np.zeros((len(effects), 1))
        means = np.column_stack(
            [np.bincount(self.subject_codes, own) / sizes for own in self.covariates.T]
        )
        variances = core.each_times(effects, means.T).var(axis=1, ddof=1, keepdims=True)
        return variances / len(sizes) * (stdtrit(len(sizes) - 1, 0.975) / ndtri(0.975)) ** 2

    def plain(self) -> "Series":
        """Without the weights and covariates, which the search for steps does not take."""
        n = len(self.time)
        return replace(self, weights=np.broadcast_to(1.0, n), covariates=np.empty((n, 0)))

    @property
    def has_counts(self) -> bool:
        return FAMILIES[self.family].has_counts

    def native(self) -> Any:
        family = FAMILIES[self.family].native
        return core.Series(family, self.time, self.weights, self.offset, self.covariates)

    def noise_count(self, prior: DispersionPrior) -> float:
        return core.noise_count(FAMILIES[self.family].native, len(self.time), prior.precision)

    def values(self, block: GeneBlock) -> np.ndarray:
        """Genes by observations in time order. Gaussian values lose their offset."""
        values = block.dense().T
        if not np.array_equal(self.order, np.arange(values.shape[1])):
            values = values.take(self.order, axis=1)
        if not self.has_counts and self.offset.any():
            values = values - self.offset
        return np.ascontiguousarray(values)


def priors_of(prior: DispersionPrior, values: np.ndarray) -> np.ndarray:
    if not prior.precision:
        return np.zeros((len(values), 2))
    return prior.at(values.mean(axis=1))
