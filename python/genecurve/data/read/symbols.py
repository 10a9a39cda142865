"""A user's table of genes' ids and symbols."""

from pathlib import Path

import pandas as pd

from ...messages import listing
from ..genes import without_versions
from .fields import read_fields
from .id_lists import SYMBOL_HEADING
from .tables import MISSING, tidy_all


def read_symbol_table(path: Path, genes: pd.Index) -> pd.Series:
    """Symbols by id. The ids are the column that has most of these genes."""
    fields = read_fields(path).apply(tidy_all)
    if fields.shape[1] < 2:
        raise ValueError(f"{path} needs a column of ids and a column of symbols.")
    wanted = without_versions(genes)
    matches = fields.apply(lambda column: wanted.isin(without_versions(pd.Index(column))).sum())
    if not matches.any():
        raise ValueError(f"{path} has none of the data's genes, which are {listing(genes, 3)}.")
    ids = int(matches.argmax())
    others = [*fields.columns[ids + 1 :], *fields.columns[:ids]]
    named = [own for own in others if SYMBOL_HEADING.fullmatch(fields[own].iloc[0])]
    # A header can stay among the rows, since it is no gene's id.
    symbols = fields[(named or others)[0]].set_axis(fields[ids])
    return symbols.mask(symbols.isin(MISSING))
