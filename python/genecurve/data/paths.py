"""Lineages as paths through clusters: the user's own, or those of a branching that scanpy found."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order

from ..messages import listing, unknown
from .observations import Observations, describe, labels

Paths: TypeAlias = Mapping[Any, Iterable[Any]]
_EXAMPLE = "paths={'Erythroid': ['HSC', 'MEP', 'Ery'], ...}"
# A tree with more tips is seldom all real fates, and its trunk would weigh little on each.
_MOST_FOUND = 8
_FEWEST_IN_ARM = 20
_DPT_GROUPS = "dpt_groups"


def path_weights(observations: Observations, clusters: Any, paths: Paths, notes: list[str]) -> Any:
    """Cells by paths: 1 where the cell's cluster is on the path. `clusters` is their column."""
    members = _checked(paths)
    wanted = {label for path in members.values() for label in path}
    if clusters is None:
        clusters = _column_with(observations, wanted)
        notes.append(f"The paths' clusters were read from {clusters!r}.")
    if clusters is False or observations.table("weights", clusters).shape[1] > 1:
        raise ValueError("With paths=, weights= must be the one column that holds the clusters.")
    column = observations.column("weights", clusters)
    found = labels(column)
    for label in sorted(wanted - set(found.categories))[:1]:
        raise unknown(
            f"cluster in the {describe('weights', column)} named", label, found.categories
        )
    if unused := [label for label in found.categories if label not in wanted]:
        notes.append(f"These clusters are on no path: {listing(unused)}.")
    on_path = {name: found.isin(path) for name, path in members.items()}
    return pd.DataFrame(on_path, index=observations.obs.index, dtype=float)


def _checked(paths: Any) -> dict[str, list[str]]:
    if not isinstance(paths, Mapping) or not paths:
        raise ValueError(f"paths must give each lineage its clusters, as in {_EXAMPLE}.")
    members: dict[str, list[str]] = {}
    for name, path in paths.items():
        own = [str(label) for label in ([path] if np.isscalar(path) or path is None else path)]
        if path is None or not own:
            raise ValueError(f"The path {name!r} has no clusters.")
        for other in (other for other in members if set(members[other]) == set(own)):
            raise ValueError(f"The paths {other!r} and {name!r} have the same clusters.")
        members[str(name)] = own
    return members


def _column_with(observations: Observations, wanted: set[str]) -> str:
    found = [
        str(name)
        for name, column in observations.obs.items()
        if column.dtype.kind != "f" and wanted <= set(map(str, column.unique()))
    ]
    if len(found) != 1:
        hint = f" These have them all: {listing(found)}." if found else ""
        raise ValueError(f"Name the column that holds the paths' clusters with weights=.{hint}")
    return found[0]


def found_branching(
    observations: Observations, time: pd.Series, notes: list[str]
) -> pd.DataFrame | None:
    """The weights of the paths that the object shows this one pseudotime to branch into, if any."""
    time = time.where(np.isfinite(time))
    for source, search in (("PAGA's tree", _paga_paths), (repr(_DPT_GROUPS), _dpt_paths)):
        column, paths = search(observations, time, notes)
        if len(paths) > _MOST_FOUND:
            raise _asking(f"{source} has {len(paths)} tips", column)
        if len(paths) > 1:
            notes.append(
                f"The trajectory branches, so lineages were built from {source}: "
                f"weights={column!r}, paths={paths}. For one curve, pass weights=False."
            )
            return path_weights(observations, column, paths, notes)
    return None


def _asking(reason: str, column: str) -> ValueError:
    return ValueError(
        f"The trajectory branches, but its lineages are unclear: {reason}. Name them with paths= "
        f"and a column of clusters, such as weights={column!r}, or pass weights=False for one "
        "curve through all cells."
    )


def _median_times(column: pd.Series, time: pd.Series) -> pd.Series:
    """Of the clusters that have any time, earliest first."""
    medians = time.groupby(labels(column), observed=True).median().dropna()
    return medians.set_axis(medians.index.astype(str)).sort_values(kind="stable")


def _paga_paths(
    observations: Observations, time: pd.Series, notes: list[str]
) -> tuple[str, dict[str, list[str]]]:
    """From the earliest cluster to each tip, by the name of the tip."""
    paga = observations.uns.get("paga")
    if not isinstance(paga, Mapping) or paga.get("groups") not in observations.obs:
        return "", {}
    column, tree = str(paga["groups"]), paga.get("connectivities_tree")
    clusters = observations.obs[column].astype("category")
    names, medians = list(clusters.cat.categories.astype(str)), _median_times(clusters, time)
    if tree is None or np.shape(tree) != (len(names), len(names)) or medians.empty:
        notes.append(f"PAGA's tree does not match {column!r}, so it was not searched for branches.")
        return column, {}
    reached = np.isin(names, medians.index)
    links = sparse.csr_array(sparse.csr_array(tree).multiply(np.outer(reached, reached)) != 0)
    order, parents = breadth_first_order(links, names.index(medians.index[0]), directed=False)
    paths = {order[0]: [names[order[0]]]}
    for node in order[1:]:
        paths[node] = [*paths[parents[node]], names[node]]
    tips = [node for node in order[1:] if node not in parents]
    # A tip that lies no later than its parent is a bulge of that cluster, and not a fate.
    bulges = [tip for tip in tips if medians[names[tip]] <= medians[names[parents[tip]]]]
    forks = {parents[node] for node in order[1:] if node not in bulges}

    def with_bulges(path: list[str]) -> list[str]:
        """In order of time, but the path still ends at its tip."""
        own = [names[bulge] for bulge in bulges if paths[bulge][-2] in path]
        return [*sorted([*path[:-1], *own], key=medians.get), path[-1]] if own else path

    ends = sorted(set(order) - forks - set(bulges))
    return column, {names[node]: with_bulges(paths[node]) for node in ends}


def _dpt_paths(
    observations: Observations, time: pd.Series, notes: list[str]
) -> tuple[str, dict[str, list[str]]]:
    """One branching gives three arms and, often, a fourth group of undecided cells between them."""
    if _DPT_GROUPS not in observations.obs:
        return _DPT_GROUPS, {}
    medians = _median_times(observations.obs[_DPT_GROUPS], time)
    groups = list(medians.index)
    tips = observations.uns.get("dpt_grouptips")
    n_groups = len(groups if tips is None else tips)
    if len(groups) < 3:
        return _DPT_GROUPS, {}
    if n_groups > 4:
        raise _asking(f"dpt does not record how its {n_groups} groups join", _DPT_GROUPS)
    root = labels(observations.obs[_DPT_GROUPS])[np.nanargmin(time)]
    # scanpy numbers the undecided cells first. Without its record, they are the next in time.
    between = next(own for own in groups if own != root) if tips is None else "0"
    trunk = [root, between] if n_groups == 4 and between in groups and between != root else [root]
    arms = sorted(set(groups) - set(trunk))
    # dpt often splits off a few stray cells, and leaves the real fates in one group.
    sizes = labels(observations.obs[_DPT_GROUPS]).value_counts()
    if medians[arms].min() <= medians[trunk].max() or sizes[arms].min() < _FEWEST_IN_ARM:
        raise _asking("some of dpt's groups are tiny, or no later than the root's", _DPT_GROUPS)
    return _DPT_GROUPS, {arm: [*trunk, arm] for arm in arms}
