"""k-means from a start that involves no chance, and does not depend on the genes' order."""

import numpy as np


def cluster_profiles(profiles: np.ndarray, n_clusters: int) -> np.ndarray:
    """`profiles` is genes by curves by points. Clusters count from 1, in order of peak."""
    points = profiles.reshape(len(profiles), -1)
    labels = _split_repeatedly(points, n_clusters)
    for _ in range(100):
        centres = np.array([points[labels == label].mean(axis=0) for label in np.unique(labels)])
        nearest = ((centres**2).sum(axis=1) - 2 * points @ centres.T).argmin(axis=1)
        if (nearest == labels).all() or len(np.unique(nearest)) < len(centres):
            break
        labels = nearest
    curve, peak = np.divmod(centres.argmax(axis=1), profiles.shape[2])
    order = np.lexsort((centres.max(axis=1), curve, peak))
    return np.argsort(order)[labels] + 1


def _split_repeatedly(points: np.ndarray, n_clusters: int) -> np.ndarray:
    """Cuts the most scattered cluster across its first principal component (Boley 1998)."""
    labels = np.zeros(len(points), dtype=int)
    for new in range(1, n_clusters):
        scatter = [
            points[labels == old].var(axis=0).sum() * (labels == old).sum() for old in range(new)
        ]
        members = np.flatnonzero(labels == np.argmax(scatter))
        centred = points[members] - points[members].mean(axis=0)
        side = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1] > 0
        if side.all() or not side.any():
            break
        labels[members[side]] = new
    return labels
