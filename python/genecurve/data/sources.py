"""Where trajectory tools leave their results in an AnnData.

Whatever is found is used, with a note, or else named in a note or an error.
"""

import re
from typing import Any

import numpy as np
import pandas as pd

from ..messages import listing
from .lineage_names import are_named, lineage_key, pair_columns
from .observations import Observations
from .paths import Paths, found_branching, path_weights
from .scfates import has_scfates, scfates_weights

_PALANTIR_FATES = "palantir_fate_probabilities"
# CellRank's keys since version 2 and before it, each with the column whose levels name its fates.
_CELLRANK_FATES = {"lineages_fwd": "term_states_fwd", "to_terminal_states": "terminal_states"}
_CELLRANK_ORIGINS = {"lineages_bwd": "term_states_bwd", "from_initial_states": "initial_states"}
_TIME_COLUMNS = ("dpt_pseudotime", "palantir_pseudotime", "monocle3_pseudotime", "pseudotime")
_TIME_PREFIXES = ("slingPseudotime", "pseudotime")
_LIKE_TIME = re.compile(r"pseudo_?time|latent_time", re.IGNORECASE)
_LIKE_PSEUDOTIME = re.compile(r"pseudo|latent|(?<![a-z])d?pt(?![a-z])", re.IGNORECASE)
_WEIGHTS = r"(?:sling)?(?:curve|cell)?_?weights?"
_PROBABILITIES = r"(?:fate_?)?prob(?:s|ability|abilities)?"
# As in pseudotime_2, or in slingCurveWeights.Lineage2, which is how R flattens a matrix.
_NUMBER = r"[_.]?(?:lineage|curve)?_?(\d+)"


def resolve_sources(
    observations: Observations,
    time: Any,
    weights: Any,
    paths: Paths | None = None,
    may_branch: bool = False,
) -> tuple[Any, Any, list[str]]:
    """Time and weights as columns or tables, with notes on whatever was found rather than given.

    With `paths`, the weights are a column of clusters. If one pseudotime `may_branch` and has no
    weights, scanpy's branchings are searched for paths.
    """
    notes: list[str] = []
    searched = time is None
    if searched:
        time = find_time(observations, notes)
    if isinstance(time, str):
        time = _prefixed_columns(observations, time) or time
    times = list(observations.table("time", time).columns)

    if paths is not None:
        weights = path_weights(observations, weights, paths, notes)
    if weights is None:
        weights = _find_weights(observations, times, searched, notes)
    if weights is None and may_branch and _is_one_pseudotime(observations, time):
        weights = found_branching(observations, observations.column("time", time), notes)
    if weights is None or weights is False:
        return time, None, notes
    if isinstance(weights, str):
        weights = _named_weights(observations, weights, notes)
    return time, weights, notes + _notes_on_pairing(observations, times, weights)


def _is_one_pseudotime(observations: Observations, time: Any) -> bool:
    """And not a measured time, such as a column of days."""
    table = observations.table("time", time)
    is_alike = not are_named(table.columns) or _LIKE_PSEUDOTIME.search(str(table.columns[0]))
    return table.shape[1] == 1 and table.dtypes.iloc[0].kind in "iuf" and bool(is_alike)


def _only(option: str, found: list[str]) -> str:
    if len(found) > 1:
        raise ValueError(
            f"Several tools left their {option}: {listing(found)}. Choose with {option}=."
        )
    return found[0]


def find_time(observations: Observations, notes: list[str]) -> str:
    found = [name for name in _TIME_COLUMNS if name in observations.obs]
    found += [name for name in _TIME_PREFIXES if _numbered_columns(observations, name)]
    if has_scfates(observations):
        found.append("t")
    found = found or [name for name in _TIME_PREFIXES if name in observations.obsm]
    names = map(str, (*observations.obs, *observations.obsm))
    alike = [name for name in names if _LIKE_TIME.search(name)]
    if not found:
        hint = f" These may be it: {listing(alike)}." if alike else ""
        raise ValueError(f"No pseudotime was found. Name its column or columns with time=.{hint}")
    time = _only("time", found)
    notes.append(f"Time was read from {time!r}.")
    used = {time, *_numbered_columns(observations, time)}
    if others := [name for name in alike if name not in used]:
        notes.append(f"Other times were not used: {listing(others)}. Choose with time=.")
    return time


def _find_weights(
    observations: Observations, times: list[Any], searched: bool, notes: list[str]
) -> str | list[str] | None:
    """The weights that belong with the time, if any do."""
    found = _own_weights(observations, times, searched)
    # CellRank has no time of its own, so its fates go with any, unless that brings its own.
    if are_named(times) and (searched or not found):
        for key in _CELLRANK_FATES:
            if key in observations.obsm and _suits(observations, key, times):
                found[key] = key
    source = _only("weights", list(found)) if found else None
    if source:
        instead = "For one curve" if len(times) == 1 else "To ignore it"
        notes.append(f"Lineages were read from {source!r}. {instead}, pass weights=False.")
    if others := [name for name in _all_weights(observations) if name != source]:
        notes.append(
            f"The lineage weights in {listing(others)} were not used. To use them, pass "
            f"weights={others[0]!r}."
        )
    return found[source] if source else None


def _own_weights(
    observations: Observations, times: list[Any], searched: bool
) -> dict[str, str | list[str]]:
    """By their key or prefix, the weights that the tool that made the time left beside it."""
    if times == ["palantir_pseudotime"] and _PALANTIR_FATES in observations.obsm:
        return {_PALANTIR_FATES: _PALANTIR_FATES}
    if times == ["t"] and has_scfates(observations):
        return {"seg": "seg"}
    found: dict[str, str | list[str]] = {}
    for prefix, columns in _families(observations, _WEIGHTS).items():
        if matching := _matching_columns(columns, times):
            found[prefix] = matching
        elif (searched or len(times) > 1) and (numbered := _numbered_columns(observations, prefix)):
            if len(times) not in (1, len(numbered)):
                raise ValueError(
                    f"The weights {listing(numbered)} do not match the times {listing(times)}. "
                    "Give a column for each time as weights=, or pass weights=False."
                )
            found[prefix] = numbered
    for key in _keys_like(observations, _WEIGHTS):
        if len(times) > 1 and observations.table("weights", key).shape[1] == len(times):
            found[key] = key
    return found


def _matching_columns(columns: list[str], times: list[Any]) -> list[str]:
    """For each time, the column that names the same lineage; or none, unless all have one."""
    by_key = {lineage_key(column): column for column in columns}
    keys = [lineage_key(time) for time in times] if are_named(times) else []
    return [by_key[key] for key in keys] if all(key and key in by_key for key in keys) else []


def _suits(observations: Observations, key: str, times: list[str]) -> bool:
    """Another tool's lineages cannot be taken to be in the order of the times."""
    if len(times) == 1:
        return True
    fates = list(_table_with_names(observations, key).columns)
    return (
        len(fates) == len(times)
        and are_named(fates)
        and len(_matching_columns(fates, times)) == len(times)
    )


def _all_weights(observations: Observations) -> list[str]:
    """Everything that looks like lineage weights, by the name that weights= would take."""
    either = f"{_WEIGHTS}|{_PROBABILITIES}"
    keys = (_PALANTIR_FATES, *_CELLRANK_FATES, *_CELLRANK_ORIGINS)
    found = [key for key in keys if key in observations.obsm] + _keys_like(observations, either)
    for prefix in _families(observations, either):
        if len(_prefixed_columns(observations, prefix)) > 1:
            found.append(prefix)
    return [*found, "seg"] if has_scfates(observations) else found


def _keys_like(observations: Observations, pattern: str) -> list[str]:
    return [key for key in observations.obsm if re.fullmatch(pattern, key, re.IGNORECASE)]


def _families(observations: Observations, pattern: str) -> dict[str, list[str]]:
    """Columns such as weight_1 and weight_Ery, by their prefix."""
    families: dict[str, list[str]] = {}
    for name, kind in observations.obs.dtypes.items():
        match = re.fullmatch(rf"({pattern})(?:[_.].+|\d+)", str(name), re.IGNORECASE)
        if match and kind.kind in "biuf":
            families.setdefault(match[1], []).append(match[0])
    return families


def _numbered_columns(observations: Observations, prefix: str) -> list[str]:
    """prefix_1, prefix_2, ... in numeric order, unless the prefix is a name in its own right."""
    if prefix in observations.obs or prefix in observations.obsm:
        return []
    pattern = re.compile(f"{re.escape(prefix)}(?i:{_NUMBER})")
    matches = filter(None, (pattern.fullmatch(str(name)) for name in observations.obs))
    return [match[0] for match in sorted(matches, key=lambda match: int(match[1]))]


def _prefixed_columns(observations: Observations, prefix: str) -> list[str]:
    """Numbered columns or, failing those, two or more such as prefix_Ery and prefix_Mono."""
    if numbered := _numbered_columns(observations, prefix):
        return numbered
    names = [str(name) for name in observations.obs]
    if prefix in observations.obsm or prefix.casefold() in map(str.casefold, names):
        return []
    named = [name for name in names if name.startswith((f"{prefix}_", f"{prefix}."))]
    return named if len(named) > 1 else []


def _named_weights(observations: Observations, key: str, notes: list[str]) -> Any:
    if key == "X_R" and has_scfates(observations):
        raise ValueError(
            "'X_R' assigns cells to scFates' nodes, not to lineages. Use weights='seg'."
        )
    if key == "seg" and has_scfates(observations):
        return scfates_weights(observations, notes)
    if key in observations.obs or key not in observations.obsm:
        return _prefixed_columns(observations, key) or key
    table = _table_with_names(observations, key)
    if not are_named(table.columns) and (names := _recorded_names(observations, key)):
        notes.append(
            f"The lineages are numbered, because {key!r} has {table.shape[1]} columns for the "
            f"{len(names)} names {listing(names)}."
        )
    return table


def _table_with_names(observations: Observations, key: str) -> pd.DataFrame:
    table, names = observations.table("weights", key), _recorded_names(observations, key)
    if len(names) == table.shape[1] and not are_named(table.columns):
        return table.set_axis(names, axis=1)
    return table


def _recorded_names(observations: Observations, key: str) -> list[str]:
    """An array loses its columns' names in a file, so the tools record them elsewhere."""
    for place in (f"{key}_columns", f"{key}_names"):
        if place in observations.uns:
            return [str(name) for name in np.ravel(observations.uns[place])]
    states = observations.obs.get((_CELLRANK_FATES | _CELLRANK_ORIGINS).get(key))
    if states is not None and isinstance(states.dtype, pd.CategoricalDtype):
        return [str(name) for name in states.cat.categories]
    return []


def _notes_on_pairing(observations: Observations, times: list[Any], weights: Any) -> list[str]:
    if len(times) == 1 or not are_named(times):
        return []
    columns = list(observations.table("weights", weights).columns)
    if len(columns) != len(times) or not are_named(columns) or pair_columns(times, columns).by_name:
        return []
    pairs = ", ".join(f"{time!r} with {own!r}" for time, own in zip(times, columns, strict=True))
    return [f"Times and weights name their lineages differently, so they pair in order: {pairs}."]
