"""Gene sets from a GMT file, a dict or a long table."""

import gzip
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from io import StringIO
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...messages import listing

# As decoupler, msigdbr, clusterProfiler and OmniPath name them, the likeliest first.
_SET_COLUMNS = "source", "geneset", "gene_set", "set", "gs_name", "term", "pathway", "tf"
_GENE_COLUMNS = "target", "genesymbol", "gene_symbol", "gene", "symbol", "gene_id"
_WEIGHT_COLUMNS = "weight", "mor"
_FORMS = "a GMT file, a dict from names to genes, or a table with the columns source and target"


@dataclass(frozen=True)
class SetList:
    """The sets as given. Arrays have an entry for each member of each set."""

    names: pd.Index
    set_of_member: np.ndarray
    genes: np.ndarray
    weights: np.ndarray


def read_sets(sets: Any) -> SetList:
    if isinstance(sets, SetList):
        return sets
    if isinstance(sets, str | os.PathLike):
        found = _of_file(Path(sets).expanduser())
    elif isinstance(sets, pd.DataFrame):
        found = _of_table(sets)
    elif isinstance(sets, Mapping):
        found = _of_mapping(sets)
    else:
        raise ValueError(f"The gene sets must be {_FORMS}; not a {type(sets).__name__}.")
    if len(found.genes) == 0:
        raise ValueError("The gene sets have no genes.")
    if found.names.has_duplicates:
        repeated = found.names[found.names.duplicated()].unique()
        raise ValueError(f"Several gene sets have the same name: {listing(repeated, 3)}.")
    if len(bad := np.flatnonzero(~np.isfinite(found.weights))):
        raise ValueError(
            f"The weight of {str(found.genes[bad[0]])!r} in the set "
            f"{found.names[found.set_of_member[bad[0]]]!r} is not a finite number."
        )
    return found


def _of_file(path: Path) -> SetList:
    if not path.is_file():
        raise ValueError(f"There is no file {str(path)!r}. The gene sets must be {_FORMS}.")
    content = path.read_bytes()
    try:
        text = (gzip.decompress(content) if path.suffix == ".gz" else content).decode("utf-8-sig")
    except (OSError, EOFError, UnicodeDecodeError) as error:
        raise ValueError(f"{path} is not UTF-8 text, or is damaged ({error}).") from error
    kind = Path(path.name.lower().removesuffix(".gz")).suffix
    header = text.partition("\n")[0].casefold().strip().split("\t")
    if kind in (".csv", ".tsv") or (kind != ".gmt" and header[0] in _SET_COLUMNS):
        separator = "," if kind == ".csv" else "\t"
        table = pd.read_csv(StringIO(text), sep=separator, dtype=str, keep_default_na=False)
        return _of_table(table)
    names, members = [], []
    for number, line in enumerate(text.splitlines(), 1):
        if not line.strip():
            continue
        fields = line.split("\t")
        if len(fields) < 2:
            raise ValueError(
                f"Line {number} of {path} has no tabs. A line of a GMT file has a set's name, a "
                "description and the genes, with tabs between them."
            )
        names.append(fields[0].strip())
        members.append(fields[2:])
    return _of_lists(names, members)


def _of_mapping(sets: Mapping[Any, Any]) -> SetList:
    members: list[list[Any]] = []
    weights: list[Any] = []
    for name, genes in sets.items():
        if isinstance(genes, str) or not isinstance(genes, Iterable):
            raise ValueError(
                f"The set {name!r} must be a list of genes, or a dict from genes to weights; "
                f"not {genes!r}."
            )
        is_weighted = isinstance(genes, Mapping) or (
            isinstance(genes, pd.Series)
            and genes.dtype.kind in "iuf"
            and genes.index.inferred_type == "string"
        )
        pairs = dict(genes) if is_weighted else dict.fromkeys(genes, 1)
        members.append(list(pairs))
        weights += pairs.values()
    return _of_lists([str(name) for name in sets], members, _as_weights(weights))


def _of_lists(
    names: list[str], members: list[list[Any]], weights: np.ndarray | None = None
) -> SetList:
    owners = np.repeat(np.arange(len(names)), [len(own) for own in members])
    genes = np.fromiter(chain.from_iterable(members), object, len(owners))
    weights = np.ones(len(genes)) if weights is None else weights
    return SetList(pd.Index(names, dtype=object), owners, genes, weights)


def _of_table(table: pd.DataFrame) -> SetList:
    columns = {str(name).casefold(): own for name, own in table.items()}
    sets, genes, weights = (
        next((columns[name] for name in names if name in columns), None)
        for names in (_SET_COLUMNS, _GENE_COLUMNS, _WEIGHT_COLUMNS)
    )
    if sets is None or genes is None:
        raise ValueError(
            "A table of gene sets needs the columns source (the set), target (the gene) and "
            f"perhaps weight, but has {listing(table.columns)}."
        )
    if sets.isna().any():
        raise ValueError(f"The column {sets.name!r} has no set for {sets.isna().sum()} rows.")
    owners, names = pd.factorize(sets.astype(str))
    numbers = np.ones(len(table)) if weights is None else _as_weights(weights)
    return SetList(pd.Index(names, dtype=object), owners, genes.to_numpy(dtype=object), numbers)


def _as_weights(values: Any) -> np.ndarray:
    numbers = pd.to_numeric(pd.Series(values, dtype=object), errors="coerce")
    return numbers.to_numpy(dtype=float, na_value=np.nan)
