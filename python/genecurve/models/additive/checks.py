"""What an additive model's residuals and columns say about it."""

import numpy as np
from scipy.linalg import orth
from scipy.special import ndtr

from ...design.gam import GamDesign

_SUSPECT_PVALUE = 0.05


def basis_check(
    residuals: tuple[np.ndarray, np.ndarray],
    edfs: tuple[np.ndarray, np.ndarray],
    k: int,
    otherwise: str,
) -> dict[str, np.ndarray]:
    """From the ordered residuals and the edf of a smooth, as fitted and with k doubled."""
    (index, pvalue), (new_index, new_pvalue) = map(_k_index, residuals)
    edf, new_edf = edfs
    mended = (new_edf > edf + 1) & (new_pvalue >= _SUSPECT_PVALUE) & (edf > 0.7 * k)
    return {
        "k": np.full(len(edf), k),
        "edf": edf,
        "k_index": index,
        "pvalue": pvalue,
        "edf_doubled": new_edf,
        "k_index_doubled": new_index,
        "verdict": np.where(
            pvalue < _SUSPECT_PVALUE, np.where(mended, "k too small", otherwise), "ok"
        ),
    }


def _k_index(ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The variance from neighbours' differences over the whole variance, and the chance of one so
    low in a random order (von Neumann 1941).
    """
    n = len(ordered)
    local = (np.diff(ordered, axis=0) ** 2).mean(axis=0) / 2
    with np.errstate(invalid="ignore"):
        z = (local / ordered.var(axis=0, ddof=1) - 1) / np.sqrt((n - 2) / (n**2 - 1))
        return local / (ordered**2).mean(axis=0), ndtr(z)


def concurvity(design: GamDesign, columns: np.ndarray, beta: np.ndarray) -> dict[str, np.ndarray]:
    """The share of these columns' fit, or of the worst fit, that the other columns can mimic."""
    own, others = design.values(columns), design.span_without(columns)

    def mimicked(values: np.ndarray) -> np.ndarray:
        return np.linalg.qr(values - others.residuals(values)).R

    shared, whole = mimicked(own), np.linalg.qr(own).R
    observed = ((beta @ shared.T) ** 2).sum(axis=1) / ((beta @ whole.T) ** 2).sum(axis=1)
    worst = min(np.linalg.norm(mimicked(orth(own)), 2) ** 2, 1)
    return {"worst": np.full(len(beta), worst), "observed": observed}


def autocorrelations(ordered: np.ndarray, series: np.ndarray, lags: np.ndarray) -> np.ndarray:
    """Genes by lags, from pairs of residuals within one series."""
    values = ordered - ordered.mean(axis=0)
    products = [(values[lag:] * values[:-lag])[series[lag:] == series[:-lag]] for lag in lags]
    return np.transpose([each.sum(axis=0) / (values**2).sum(axis=0) for each in products])
