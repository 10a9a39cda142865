"""Finds the genes of sets among those of a fit."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ...messages import listing
from .reading import SetList

# Ids of another species or kind still match a few names by chance, such as MARCH1 or 7SK.
_LEAST_OVERLAP = 0.05
_VERSIONED = re.compile(r"ens[a-z]*\d+\.\d+")


@dataclass(frozen=True)
class Matched:
    """
    Attributes
    ----------
    sizes
        The distinct genes that each set lists.
    weights
        Sets by the genes that they were matched to.
    """

    names: pd.Index
    sizes: np.ndarray
    weights: sparse.csr_array

    def counts(self, is_usable: np.ndarray) -> np.ndarray:
        """How many of each set's genes are among these."""
        return (self.weights != 0) @ is_usable.astype(int)

    def choose(self, sets: np.ndarray) -> "Matched":
        return Matched(self.names[sets], self.sizes[sets], self.weights[sets])


def match_sets(sets: SetList, ids: pd.Index, symbols: pd.Index | None) -> Matched:
    """By id or else by symbol, in any letter case. A symbol matches every gene that has it."""
    codes, spellings = pd.factorize(sets.genes)
    key_of_spelling, keys = pd.factorize(_keys(spellings))
    key_of_member = np.append(key_of_spelling, -1)[codes]
    counted = np.flatnonzero((key_of_member >= 0) & (sets.weights != 0))
    places = sets.set_of_member[counted] * len(keys) + key_of_member[counted]
    counted = counted[~pd.Index(places).duplicated()]
    listed = sparse.csr_array(
        (sets.weights[counted], (sets.set_of_member[counted], key_of_member[counted])),
        shape=(len(sets.names), len(keys)),
    )

    known = pd.Index(keys)
    by_id = known.get_indexer(_keys(ids))
    by_symbol = np.full(len(ids), -1) if symbols is None else known.get_indexer(_keys(symbols))
    by_symbol[np.isin(by_symbol, by_id)] = -1
    weights = sparse.csr_array((len(sets.names), len(ids)))
    for key_of_gene in (by_symbol, by_id):
        genes = np.flatnonzero(key_of_gene >= 0)
        entries = np.ones(len(genes)), (key_of_gene[genes], genes)
        found = listed @ sparse.csr_array(entries, shape=(len(keys), len(ids)))
        # A set may list one gene under both its names.
        weights = weights - weights.multiply(found != 0) + found
    n_found = len(np.setdiff1d(np.r_[by_id, by_symbol], [-1]))
    if n_found < max(_LEAST_OVERLAP * min(len(keys), len(ids)), 1):
        raise ValueError(
            f"Only {n_found:,} of the sets' {len(keys):,} genes are among the {len(ids):,} of the "
            f"fit. {examples(sets, ids, symbols)}"
        )
    weights.sort_indices()
    return Matched(sets.names, np.diff(listed.indptr), weights)


def examples(sets: SetList, ids: pd.Index, symbols: pd.Index | None) -> str:
    theirs = listing(pd.unique(sets.genes[:100])[:3])
    if symbols is None:
        return (
            f"The sets have genes such as {theirs}, and the fit {listing(ids[:3])}. To match by "
            "symbol, give the fit symbols=."
        )
    return (
        f"The sets have genes such as {theirs}, and the fit {listing(ids[:3])}, with symbols such "
        f"as {listing(symbols.dropna()[:3])}."
    )


def _keys(names: Iterable[Any]) -> np.ndarray:
    """In lower case and without Ensembl's versions. A blank is None."""
    texts = [own if type(own) is str else _text(own) for own in np.asarray(names, dtype=object)]
    keys = [own.strip().casefold() for own in texts]
    keys = [
        own.partition(".")[0] if "." in own and _VERSIONED.fullmatch(own) else own for own in keys
    ]
    return np.array([own or None for own in keys], dtype=object)


def _text(name: Any) -> str:
    if isinstance(name, float) and name.is_integer():
        name = int(name)  # A column of Entrez ids turns to floats as soon as one is missing.
    return "" if name is None else str(name)
