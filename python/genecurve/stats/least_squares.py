"""Ordinary least squares of many genes on one model matrix, which needs no iteration."""

import numpy as np
from scipy import sparse

from ..data.blocks import Scheduler, slices
from ..data.matrix import Matrix

_VALUES_PER_BLOCK = 2**18


def least_squares(
    x: np.ndarray,
    report: np.ndarray,
    matrix: Matrix,
    genes: np.ndarray,
    cells: np.ndarray,
    offset: np.ndarray,
    robust: bool,
    scheduler: Scheduler,
) -> dict[str, np.ndarray]:
    """Arrays like the core's. `x` and `offset` have a row for each of the `cells`, a mask.

    Coefficients are reported as `report @ beta`. The robust covariance is HC3.
    """
    n, size = x.shape
    basis, triangle = np.linalg.qr(x)
    to_beta = np.linalg.inv(triangle)
    influence, lower = basis @ (report @ to_beta).T, np.tril_indices(len(report))
    pairs = influence[:, lower[0]] * influence[:, lower[1]]
    plain = pairs.sum(axis=0)
    pairs /= np.maximum(1 - (basis**2).sum(axis=1, keepdims=True), 1e-3) ** 2
    stored = matrix.values.tocsc() if sparse.issparse(matrix.values) else matrix.values

    def work(block: slice) -> dict[str, np.ndarray]:
        chosen = genes[block]
        run = (np.diff(chosen) == 1).all()
        y = stored[:, chosen[0] : chosen[-1] + 1] if run else stored[:, chosen]
        y = y.toarray() if sparse.issparse(y) else y
        y = np.array(y if cells.all() else y[cells], dtype=float)
        detected, total = matrix.survey.gene_detections[chosen], matrix.survey.gene_totals[chosen]
        if not cells.all():
            detected, total = np.count_nonzero(y, axis=0), y.sum(axis=0)
        if offset.any():
            y -= offset[:, None]
        turned = basis.T @ y
        y -= basis @ turned
        np.square(y, out=y)
        squares = np.ones(n) @ y
        exact = squares <= 1e-24 * (turned**2).sum(axis=0)
        variance = np.where(exact, np.nan, squares / (n - size))
        beta = np.where(exact, np.nan, to_beta @ turned).T
        return {
            "status": np.select([detected == 0, exact], [1, 3], 0),
            "n_detected": detected,
            "mean": total / n,
            "kappa": -np.log(variance),
            "loglik": -n / 2 * (np.log(2 * np.pi * variance * (n - size) / n) + 1),
            "edf": np.where(exact, np.nan, size),
            "coefficients": beta,
            "smoothed_mean": beta @ report.T,
            "smoothed_covariance": (pairs.T @ y).T + 0 * variance[:, None]
            if robust
            else np.outer(variance, plain),
        }

    blocks = slices(len(genes), max(_VALUES_PER_BLOCK // n, 16))
    parts = [part for _, part in scheduler.map(work, blocks, "Fitting")]
    return {
        name: np.concatenate([part[name] for part in parts]).reshape(len(genes), -1)
        for name in parts[0]
    }


def sandwich_df(x: np.ndarray, columns: np.ndarray) -> float:
    """The degrees of freedom of these coefficients' robust covariance, taken as Wishart. It rests
    on the few observations with the most influence (Pustejovsky and Tipton 2018).
    """
    influence = np.linalg.qr(x @ np.linalg.inv(x.T @ x)[:, columns]).Q
    size = len(columns)
    return max(size * (size + 1) / (2 * ((influence**2).sum(axis=1) ** 2).sum()), size + 1)
