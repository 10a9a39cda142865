"""Where trajectory tools leave their results in an AnnData."""

import re
from typing import Any

import numpy as np
import pandas as pd

from ..messages import listing
from .observations import Observations, labels

_PALANTIR_FATES = "palantir_fate_probabilities"
_CELLRANK_FATES = "lineages_fwd"
_SLINGSHOT_TIME = "slingPseudotime"
_TIME_COLUMNS = ("dpt_pseudotime", "palantir_pseudotime", "monocle3_pseudotime", "pseudotime")


def resolve_sources(
    observations: Observations, time: Any, weights: Any
) -> tuple[Any, Any, list[str]]:
    """Time and weights as columns or tables, with notes on whatever was found rather than given."""
    notes = []
    searched = time is None
    if searched:
        time = _only("time", _time_sources(observations))
        notes.append(f"Time was read from {time!r}.")
    if weights is None and isinstance(time, str):
        found = _own_weights(observations, time, searched)
        if searched and _CELLRANK_FATES in observations.obsm:
            found.append(_CELLRANK_FATES)
        if found:
            weights = _only("weights", found)
            notes.append(f"Lineages were read from {weights!r}. For one curve, pass weights=False.")
    if weights is False:
        weights = None
    elif isinstance(weights, str):
        weights = _named_weights(observations, weights)
    if isinstance(time, str):
        time = _numbered_columns(observations, time) or time
    return time, weights, notes


def _only(option: str, found: list[str]) -> str:
    if not found:
        raise ValueError(f"No pseudotime was found. Name its column or columns with {option}=.")
    if len(found) > 1:
        raise ValueError(
            f"Several tools left their {option}: {listing(found)}. Choose with {option}=."
        )
    return found[0]


def _time_sources(observations: Observations) -> list[str]:
    found = [name for name in _TIME_COLUMNS if name in observations.obs]
    found += [
        name for name in (_SLINGSHOT_TIME, "pseudotime") if _numbered_columns(observations, name)
    ]
    return found + ["t"] * _has_scfates(observations)


def _own_weights(observations: Observations, time: str, searched: bool) -> list[str]:
    if time == "palantir_pseudotime" and _PALANTIR_FATES in observations.obsm:
        return [_PALANTIR_FATES]
    if time == "t" and _has_scfates(observations):
        return ["seg"]
    if searched or _numbered_columns(observations, time):
        names = ("slingCurveWeights", "weight")
        return [name for name in names if _numbered_columns(observations, name)]
    return []


def _numbered_columns(observations: Observations, prefix: str) -> list[str]:
    """prefix_1, prefix_2, ... in numeric order, unless the prefix is a name in its own right."""
    if prefix in observations.obs or prefix in observations.obsm:
        return []
    pattern = re.compile(re.escape(prefix) + r"_(\d+)")
    matches = filter(None, (pattern.fullmatch(str(name)) for name in observations.obs))
    return [match[0] for match in sorted(matches, key=lambda match: int(match[1]))]


def _named_weights(observations: Observations, key: str) -> Any:
    if key == "X_R" and _has_scfates(observations):
        raise ValueError(
            "'X_R' assigns cells to scFates' nodes, not to lineages. Use weights='seg'."
        )
    if key == "seg" and _has_scfates(observations):
        return _scfates_weights(observations)
    if key in observations.obs or key not in observations.obsm:
        return _numbered_columns(observations, key) or key
    table = observations.table("weights", key)
    names = observations.uns.get(f"{key}_columns")
    states = observations.obs.get(key.replace("lineages", "term_states"))
    if names is None and states is not None and isinstance(states.dtype, pd.CategoricalDtype):
        names = states.cat.categories
    if names is not None and len(names) == table.shape[1] and table.columns.dtype.kind == "i":
        return table.set_axis([str(name) for name in names], axis=1)
    return table


def _has_scfates(observations: Observations) -> bool:
    graph = observations.uns.get("graph", {})
    return hasattr(graph, "keys") and "pp_seg" in graph and {"t", "seg"} <= set(observations.obs)


def _scfates_weights(observations: Observations) -> pd.DataFrame:
    """A lineage is the path of segments from the root to a tip."""
    graph = observations.uns["graph"]
    segments = pd.DataFrame(graph["pp_seg"])[["n", "from", "to"]].astype(int).to_numpy()
    if "root" not in graph:
        raise ValueError("The scFates graph has no root. Run scFates' root and pseudotime first.")
    root = int(np.ravel(graph["root"])[0])
    paths: dict[int, list[str]] = {root: []}
    frontier = [root]
    while frontier:
        node = frontier.pop()
        for segment, one, other in segments:
            neighbour = other if one == node else one
            if node in (one, other) and neighbour not in paths:
                paths[neighbour] = [*paths[node], str(segment)]
                frontier.append(neighbour)
    names = {int(node): str(name) for name, node in graph.get("milestones", {}).items()}
    found = labels(observations.obs["seg"])
    tips = [int(tip) for tip in np.ravel(graph["tips"]) if paths.get(int(tip))]
    if not tips:
        raise ValueError("No tip of the scFates graph can be reached from its root.")
    columns = {names.get(tip, str(tip)): found.isin(paths[tip]) for tip in tips}
    return pd.DataFrame(columns, index=observations.obs.index, dtype=float)
