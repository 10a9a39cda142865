"""What a fit was fitted to."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd

from ..data.blocks import Scheduler
from ..data.dataset import Dataset


@dataclass(frozen=True)
class Study:
    """
    Attributes
    ----------
    positions
        Of the fit's genes in `dataset`.
    notes
        What was decided or left out on the user's behalf.
    scheduler
        For tests of contrasts. It is not saved.
    """

    dataset: Dataset
    positions: np.ndarray
    family: str
    notes: list[str]
    scheduler: Scheduler = field(default_factory=partial(Scheduler.create, None, None))

    @property
    def ids(self) -> pd.Index:
        return self.dataset.genes[self.positions]

    @property
    def symbols(self) -> pd.Index | None:
        symbols = self.dataset.symbols
        return None if symbols is None else symbols[self.positions]

    def with_symbols(self, table: pd.DataFrame) -> pd.DataFrame:
        """The table with a column of symbols beside its index or its column of genes."""
        if (symbols := self.symbols) is None or "symbol" in table:
            return table
        is_long, known = table.index.name != "gene", self.ids
        ids = pd.Index(table["gene"]) if is_long else table.index
        if not ids.equals(known):
            first = ~known.duplicated()
            symbols = symbols[first][known[first].get_indexer(ids)]
        table = table.copy(deep=False)
        table.insert(int(is_long), "symbol", symbols.to_numpy())
        return table
