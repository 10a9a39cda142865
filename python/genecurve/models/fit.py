"""What every fit has."""

from typing import Any, Literal

import numpy as np
import pandas as pd

from ..data.dataset import Dataset, find_genes
from ..data.matrix import Matrix
from ..stats.results import LINEAR, LOG2
from .engine import STATUSES, Arrays
from .result import Result

Band = Literal["pointwise", "simultaneous"]
BANDS = ("pointwise", "simultaneous")
MOST_POINTS = 10**6


class Fit(Result):
    """
    Attributes
    ----------
    genes
        A row per gene. A missing number has its reason in `status`.
    notes
        What was decided or left out on the user's behalf.
    """

    def __init__(
        self, family: str, dataset: Dataset, positions: np.ndarray, arrays: Arrays, notes: list[str]
    ) -> None:
        self.family, self.dataset, self.notes = family, dataset, notes
        self.scale = LINEAR if family == "gaussian" else LOG2
        self._positions, self._arrays = positions, arrays
        statuses = STATUSES[arrays["status"][:, 0].astype(int)]
        self._status = pd.Series(statuses, dataset.genes[positions], name="status")

    @property
    def has_data(self) -> bool:
        """False for a loaded fit, until `with_data` gives it its counts."""
        return isinstance(self.dataset.matrix, Matrix)

    def observed(
        self, genes: Any = None, *, adjusted: bool = False, data: Any = None
    ) -> pd.DataFrame:
        """The data. If `adjusted`, at a typical depth and, for lineages, average covariates."""
        fit, chosen = self.with_data(data), find_genes(self.genes.index, genes)
        values = fit.dataset.matrix.columns(self._positions[chosen])
        return fit._cell_table(fit._adjusted(values, chosen) if adjusted else values, chosen)

    def _adjusted(self, values: np.ndarray, genes: np.ndarray) -> np.ndarray:
        """Observations by these genes, with what differs between observations taken out."""
        raise NotImplementedError

    def inverse_link(self, link: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return link if self.family == "gaussian" else np.exp(link)

    def _basic_gene_table(self, parameters: np.ndarray) -> pd.DataFrame:
        arrays, kappa = self._arrays, self._arrays["kappa"][:, 0]
        spreads = {"nb": {"theta": np.exp(kappa)}, "gaussian": {"sigma": np.exp(-kappa / 2)}}
        spread, loglik = spreads.get(self.family, {}), arrays["loglik"][:, 0]
        columns = {
            "status": self._status.to_numpy(),
            "n_detected": arrays["n_detected"][:, 0].astype(int),
            "mean": arrays["mean"][:, 0],
            **spread,
            "edf": arrays["edf"].sum(axis=1),
            "loglik": loglik,
            "aic": 2 * (parameters + len(spread) - loglik),
        }
        return pd.DataFrame(columns, index=self._status.index)

    def _band_columns(
        self, link: np.ndarray, se: np.ndarray, margin: np.ndarray
    ) -> dict[str, np.ndarray]:
        mean, lower, upper = self.inverse_link(link), link - margin, link + margin
        if self.family != "gaussian":
            with np.errstate(over="ignore"):
                np.exp(lower, out=lower)
                np.exp(upper, out=upper)
        return {"link": link, "se": se, "mean": mean, "lower": lower, "upper": upper}

    def _variance(self, mean: np.ndarray, genes: np.ndarray) -> np.ndarray:
        spread = np.exp(-self._arrays["kappa"][genes, 0])
        if self.family == "gaussian":
            return spread
        return mean + spread * mean**2 * (self.family == "nb")

    def shifted(self, values: np.ndarray, shifts: np.ndarray) -> np.ndarray:
        """The values as they would be with these shifts taken off their links."""
        with np.errstate(over="ignore"):  # The upper bound of a gene that is off.
            return values - shifts if self.family == "gaussian" else values * np.exp(-shifts)

    def _cell_table(self, values: np.ndarray, genes: np.ndarray) -> pd.DataFrame:
        cells = self.dataset.observations.obs.index
        return pd.DataFrame(values, cells, self.genes.index[genes], copy=False)


def as_times(times: Any) -> np.ndarray:
    values = np.atleast_1d(np.asarray(times, dtype=float))
    if values.ndim != 1 or not 0 < len(values) <= MOST_POINTS:
        raise ValueError(f"times must be a list of 1 to {MOST_POINTS} numbers.")
    return values
