"""A fit for each level of a column, whose tables are stacked."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..aliases import Band, Genes, Levels, Times
from .collection import FitCollection, Member


class StackedFits(FitCollection[Member]):
    split_by: str
    fits: dict[str, Member]

    @property
    def levels(self) -> list[str]:
        return list(self.fits)

    def __getitem__(self, level: Any) -> Any:
        raise NotImplementedError

    def __iter__(self) -> Iterator[str]:
        return iter(self.fits)

    def __len__(self) -> int:
        return len(self.fits)

    @property
    def genes(self) -> pd.DataFrame:
        return self._of_each(lambda fit: fit.genes)

    def predict(
        self,
        times: Times | None = None,
        genes: Genes | None = None,
        newdata: pd.DataFrame | None = None,
        *,
        lineages: Levels | None = None,
        conditions: Levels | None = None,
        n_points: int = 100,
        level: float = 0.95,
        band: Band = "pointwise",
    ) -> pd.DataFrame:
        """Every level's `Fit.predict`, stacked, with the level as the first column."""
        levels, conditions = self._levels_and_conditions(conditions)
        where = {"lineages": lineages, "conditions": conditions, "n_points": n_points}
        tables = {
            name: self[name].predict(times, genes, newdata, level=level, band=band, **where)
            for name in levels
        }
        return self._stacked(tables).reset_index(drop=True)

    def _levels_and_conditions(self, conditions: Levels | None) -> tuple[list[str], Levels | None]:
        """The levels that `conditions` asks for, and the conditions to ask each one for."""
        return self.levels, conditions

    def _one_row_per_gene(self, table: pd.DataFrame) -> pd.DataFrame:
        """Each level's columns, with the level as a suffix."""
        if self.split_by not in table:
            return table
        parts = table.groupby(self.split_by, sort=False)
        named = [own.drop(columns=self.split_by).add_suffix(f"_{level}") for level, own in parts]
        return pd.concat(named, axis=1)

    def _of_each(self, ask: Callable[[Any], pd.DataFrame]) -> pd.DataFrame:
        return self._stacked({level: ask(self[level]) for level in self})

    def _stacked(self, tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
        # An empty table has no say in the types of the columns.
        parts = [own for own in tables.values() if len(own)] or list(tables.values())[:1]
        table, fullest = pd.concat(parts), max((own.columns for own in parts), key=len)
        if not table.columns.equals(fullest):
            table = table[fullest.union(table.columns, sort=False)]
        levels = np.repeat(list(tables), [len(own) for own in tables.values()])
        table.insert(0, self.split_by, levels, allow_duplicates=True)
        return table
