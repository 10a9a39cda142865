"""Coefficients and their covariance, stored at a cost that is linear in the subjects."""

from dataclasses import dataclass

import numpy as np

from ..design.subjects import Layout
from .posterior import Posterior


@dataclass(frozen=True)
class SubjectPosterior:
    """A subject's coefficients are linear in the shared ones, plus errors of its own."""

    layout: Layout
    mean: np.ndarray  # Genes by the model's columns.
    packed: np.ndarray  # The shared columns' covariance, as in a Posterior.
    # For each subject's column in turn: its slopes, then its own error's covariances.
    slopes: np.ndarray

    def __getitem__(self, genes: slice | np.ndarray) -> "SubjectPosterior":
        arrays = self.mean[genes], self.packed[genes], self.slopes[genes]
        return SubjectPosterior(self.layout, *arrays)

    def parts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """In the layout's order: the shared covariance, the slopes and the own errors'."""
        size, starts = self.layout.n_shared, self.layout.column_starts
        shape = len(self.mean), starts[-1] - size, size + np.diff(starts).max(initial=0)
        slopes = self.slopes.reshape(shape)
        shared = Posterior(self.mean[:, :size], self.packed).covariance(slice(None))
        return shared, slopes[:, :, :size], slopes[:, :, size:]

    def covariance(self, columns: slice | np.ndarray) -> np.ndarray:
        """Genes by columns by columns."""
        size, starts = self.layout.n_shared, self.layout.column_starts
        places = self.layout.places[columns]
        if places.max() < size:
            return Posterior(self.mean, self.packed).covariance(places)
        shared, slopes, errors = self.parts()
        own = np.flatnonzero(places >= size)
        loadings = np.tile(np.eye(starts[-1], size)[places], (len(shared), 1, 1))
        loadings[:, own] = slopes[:, places[own] - size]
        result = loadings @ shared @ loadings.transpose(0, 2, 1)
        first = starts[np.searchsorted(starts, places[own], side="right") - 1]
        a, b = np.nonzero(first[:, None] == first)
        result[:, own[a], own[b]] += errors[:, places[own[a]] - size, places[own[b]] - first[b]]
        return result
