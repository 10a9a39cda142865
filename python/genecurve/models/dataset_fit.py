"""What a fit has by having been fitted to one dataset."""

from typing import Any

import numpy as np
import pandas as pd

from ..data.dataset import Dataset, find_genes
from ..data.matrix import Matrix
from ..stats.results import LINEAR, LOG2
from .result import Result


class DatasetFit(Result):
    """
    Attributes
    ----------
    genes
        A row per gene. A missing number has its reason in `status`.
    notes
        What was decided or left out on the user's behalf.
    """

    def __init__(
        self, family: str, dataset: Dataset, positions: np.ndarray, notes: list[str]
    ) -> None:
        self.family, self.dataset, self.notes = family, dataset, notes
        self.scale = LINEAR if family == "gaussian" else LOG2
        self._positions = positions

    @property
    def has_data(self) -> bool:
        """False for a loaded fit, until `with_data` gives it its counts."""
        return isinstance(self.dataset.matrix, Matrix)

    def observed(
        self, genes: Any = None, *, adjusted: bool = False, data: Any = None
    ) -> pd.DataFrame:
        """Observations by genes; for steps and bends, those that were used, by time.

        If `adjusted`, they are at a typical depth and, for lineages, average covariates.
        """
        fit, chosen = self.with_data(data), find_genes(self.genes.index, genes)
        values = fit.dataset.matrix.columns(self._positions[chosen])[self._used]
        values = fit._adjusted(values, chosen) if adjusted else values
        return fit._cell_table(values, chosen)

    def inverse_link(self, link: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return link if self.family == "gaussian" else np.exp(link)

    def shifted(self, values: np.ndarray, shifts: np.ndarray) -> np.ndarray:
        """The values as they would be with these shifts taken off their links."""
        with np.errstate(over="ignore"):  # The upper bound of a gene that is off.
            return values - shifts if self.family == "gaussian" else values * np.exp(-shifts)

    @property
    def _used(self) -> np.ndarray | slice:
        """The observations that tables show."""
        return slice(None)

    @property
    def _depth(self) -> np.ndarray:
        """Their offsets."""
        raise NotImplementedError

    def _adjusted(self, values: np.ndarray, genes: np.ndarray) -> np.ndarray:
        """Observations by these genes, with what differs between observations taken out."""
        return self.shifted(values, (self._depth - self._depth.mean())[:, None])

    def _band_columns(
        self, link: np.ndarray, se: np.ndarray, margin: np.ndarray
    ) -> dict[str, np.ndarray]:
        mean, lower, upper = self.inverse_link(link), link - margin, link + margin
        if self.family != "gaussian":
            with np.errstate(over="ignore"):
                np.exp(lower, out=lower)
                np.exp(upper, out=upper)
        return {"link": link, "se": se, "mean": mean, "lower": lower, "upper": upper}

    def _cell_table(self, values: np.ndarray, genes: np.ndarray) -> pd.DataFrame:
        cells = self.dataset.observations.obs.index[self._used]
        return pd.DataFrame(values, cells, self.genes.index[genes], copy=False)
