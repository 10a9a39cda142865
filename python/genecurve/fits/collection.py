"""Several fits of the same genes that answer as one."""

import copy
from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, Generic, Self, TypeVar

import numpy as np
import pandas as pd

from ..aliases import Data, Genes
from ..quality.labelling import Labelling
from .fit import Fit, Residual
from .outputs import Outputs
from .set_members import SetMembers

Member = TypeVar("Member", bound=Fit)


class FitCollection(Outputs, Generic[Member]):
    """Its methods are those of `Fit`, with the members' tables joined."""

    # A list, or a dict by name.
    fits: Any

    @property
    def _members(self) -> list[Member]:
        return list(self.fits.values() if isinstance(self.fits, dict) else self.fits)

    @abstractmethod
    def _join_observations(self, tables: list[pd.DataFrame]) -> pd.DataFrame:
        """The members' tables of observations by genes, as one."""

    @abstractmethod
    def _ranked(self, tests: Mapping[str, pd.DataFrame] | None = None) -> pd.DataFrame:
        """As `Fit._ranked`."""

    def table(self, tests: Mapping[str, pd.DataFrame] | None = None) -> pd.DataFrame:
        """As `Fit.table`. Where there is a fit for each level, theirs are stacked."""
        return self._ranked(tests).reset_index(drop=True)

    @property
    def family(self) -> str:
        return self._members[0].family

    @property
    def effect_name(self) -> str:
        return self._members[0].effect_name

    @property
    def has_data(self) -> bool:
        return all(fit.has_data for fit in self._members)

    def find_genes(self, genes: Genes | None) -> np.ndarray:
        return self._members[0].find_genes(genes)

    def observed(
        self, genes: Genes | None = None, *, adjusted: bool = False, data: Data | None = None
    ) -> pd.DataFrame:
        """As `Fit.observed`."""
        return self._of_observations(lambda fit: fit.observed(genes, adjusted=adjusted, data=data))

    def fitted(
        self, genes: Genes | None = None, *, adjusted: bool = False, data: Data | None = None
    ) -> pd.DataFrame:
        """As `Fit.fitted`."""
        return self._of_observations(lambda fit: fit.fitted(genes, adjusted=adjusted, data=data))

    def residuals(
        self, genes: Genes | None = None, kind: Residual = "pearson", *, data: Data | None = None
    ) -> pd.DataFrame:
        """As `Fit.residuals`."""
        return self._of_observations(lambda fit: fit.residuals(genes, kind, data=data))

    def _of_observations(self, ask: Callable[[Member], pd.DataFrame]) -> pd.DataFrame:
        return self._join_observations([ask(fit) for fit in self._members])

    @property
    def set_genes(self) -> pd.DataFrame:
        """As `Fit.set_genes`, of the first fit."""
        return self._members[0].set_genes

    @property
    def _sets(self) -> SetMembers | None:
        return self._members[0]._sets

    @property
    def _gene_index(self) -> pd.Index:
        return self._members[0]._gene_index

    @property
    def _all_genes(self) -> tuple[pd.Index, np.ndarray]:
        return self._members[0]._all_genes

    def _labelling(self) -> Labelling:
        return self._members[0]._labelling()

    def _answer_standard_questions(self) -> None:
        for fit in self._members:
            fit._answer_standard_questions()

    def _with_data(self, data: Data) -> Self:
        return self._with_members([fit.with_data(data) for fit in self._members])

    def _with_members(self, members: list[Member]) -> Self:
        other = copy.copy(self)
        other.fits = (
            dict(zip(self.fits, members, strict=True)) if isinstance(self.fits, dict) else members
        )
        return other
