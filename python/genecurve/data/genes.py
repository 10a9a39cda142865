"""Genes' symbols, and finding genes by id, symbol, position or mask."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..messages import listing, unknown

# Without case or punctuation, the likeliest first.
_SYMBOL_COLUMNS = (
    *("symbol", "symbols", "genesymbol", "genesymbols", "featuresymbol"),
    *("hgncsymbol", "mgisymbol", "genename", "genenames", "featurename"),
    *("externalgenename", "geneshortname"),
)


def read_symbols(var: pd.DataFrame, given: Any, notes: list[str]) -> pd.Index | None:
    """A symbol per gene, None where it has none. There are none if they only repeat the ids."""
    if given is False:
        return None
    if given is None:
        columns = {re.sub(r"[\W_]", "", str(name).casefold()): name for name in var}
        for name in (columns[plain] for plain in _SYMBOL_COLUMNS if plain in columns):
            if (symbols := _as_symbols(var[name], var.index)) is not None:
                notes.append(f"Gene symbols were read from {name!r}.")
                return symbols
        return None
    if isinstance(given, str):
        if given not in var:
            raise unknown("symbols column", given, var.columns)
        return _as_symbols(var[given], var.index)
    if isinstance(given, Mapping | pd.Series):
        by_id = pd.Series(given)
        for spelt in (lambda ids: ids, without_versions):
            known, wanted = spelt(by_id.index), spelt(var.index)
            if wanted.isin(known).any():
                symbols = by_id.set_axis(known)[~known.duplicated()].reindex(wanted)
                return _as_symbols(symbols, var.index)
        if not isinstance(by_id.index, pd.RangeIndex):
            raise ValueError(
                f"symbols= is for the genes {listing(by_id.index, 3)}, but the data have "
                f"{listing(var.index, 3)}."
            )
    if np.shape(given) != (len(var),):
        raise ValueError(
            f"symbols= must name a column of var, map ids to symbols, or give {len(var)} symbols."
        )
    return _as_symbols(pd.Series(given), var.index)


def without_versions(ids: pd.Index) -> pd.Index:
    return ids.astype(str).str.replace(r"^(ENS[A-Z]*\d+)\.\d+$", r"\1", regex=True)


def _as_symbols(column: pd.Series, ids: pd.Index) -> pd.Index | None:
    text = np.char.strip(column.to_numpy(dtype=str)).astype(object)
    missing = column.isna().to_numpy() | (text == "")
    if (missing | (text == ids.to_numpy(dtype=str))).all():
        return None
    text[missing] = None
    return pd.Index(text, dtype=object)


def find_genes(known: pd.Index, genes: Any, symbols: pd.Index | None = None) -> np.ndarray:
    """The positions of genes given by id, symbol, position or mask, in the order given."""
    if genes is None:
        return np.arange(len(known))
    if not (isinstance(genes, np.ndarray) and genes.dtype.kind in "bi"):
        genes = [genes] if np.isscalar(genes) else list(genes)
    wanted = pd.Index(genes)
    if wanted.dtype == bool:
        if len(wanted) != len(known):
            raise ValueError(
                f"The mask in genes= has {len(wanted)} entries for {len(known)} genes."
            )
        positions = np.flatnonzero(wanted)
    elif wanted.dtype.kind in "iu" and known.dtype.kind not in "iu":
        positions = wanted.unique().to_numpy()
        if ((positions < 0) | (positions >= len(known))).any():
            raise ValueError(f"Positions in genes= must be from 0 to {len(known) - 1}.")
    else:
        positions = _find_names(known, wanted.unique(), symbols)
    if len(positions) == 0:
        raise ValueError("genes= selects no gene.")
    return positions


def _find_names(ids: pd.Index, wanted: pd.Index, symbols: pd.Index | None) -> np.ndarray:
    """A symbol selects every gene that has it, unless it is also some gene's id."""
    names, owners = ids, np.arange(len(ids))
    if symbols is not None and not wanted.isin(ids).all():
        usable = np.flatnonzero(symbols.notna() & ~symbols.isin(ids))
        names, owners = ids.append(symbols[usable]), np.concatenate([owners, usable])
    missing = wanted[~wanted.isin(names)]
    if len(missing) == 1:
        raise unknown("gene", missing[0], names)
    if len(missing):
        raise ValueError(f"{len(missing)} genes are not in the data: {listing(missing)}.")
    return pd.unique(owners[names.get_indexer_for(wanted)])
