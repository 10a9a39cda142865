"""Pseudotime that the user's function infers from folds of the genes (cross-fitting).

An ordering follows the noise of the genes that it was made from, so each gene is tested on the one
that did not see it. The orderings are put on one clock, so that all genes' curves share an axis.
"""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..messages import listing
from .dataset import Dataset, is_anndata
from .matrix import Matrix
from .observations import Observations
from .sources import find_time
from .trajectory import Trajectory

# From observations, and the time and weights in them, to a trajectory.
Reader = Callable[[Observations, Any, Any], Trajectory]
_OF_ALL_GENES = ("pca", "neighbors", "diffmap_evals", "umap")  # Keys of `uns`.


class Folds(NamedTuple):
    of_gene: np.ndarray  # For every gene of the data.
    trajectories: list[Trajectory]  # Each from the genes of all the other folds.
    consensus: Trajectory


def cross_fit(
    infer: Callable[[Any], Any],
    data: Any,
    dataset: Dataset,
    n_folds: int,
    read: Reader,
    period: float | None,
    notes: list[str],
) -> Folds:
    survey = dataset.matrix.survey
    if len(dataset.genes) < 2 * n_folds:
        raise ValueError(
            f"{len(dataset.genes)} genes are too few to infer time in {n_folds} folds."
        )
    # Dealt by abundance, so that the folds are alike and the order of the genes does not matter.
    of_gene = np.argsort(np.lexsort((survey.gene_detections, survey.gene_totals))) % n_folds
    found = []
    for fold in range(n_folds):
        seen = _without_genes(data, dataset, of_gene == fold)
        found.append(read(*_interpreted(infer(seen), seen, dataset.observations)))

    used = np.all([own.used for own in found], axis=0)
    if not used.any():
        raise ValueError("No cell has a time in every fold of the genes.")
    found = [_like(own.keep_cells(used), found[0].keep_cells(used)) for own in found]
    weight = np.mean([own.weight for own in found], axis=0)
    found, time = _on_one_clock(found) if period is None else _on_one_cycle(found, period)
    agreement = np.mean([_agreement(own, found[0], period) for own in found[1:]])
    notes.append(
        f"Time was inferred from {n_folds} folds of the genes, and each gene was fitted on the "
        f"ordering that did not see it. The orderings have a correlation of {agreement:.2f}, and "
        "cells are shown at their mean."
    )
    return Folds(of_gene, found, Trajectory(found[0].names, time, weight))


def _without_genes(data: Any, dataset: Dataset, is_held_out: np.ndarray) -> Any:
    """A new AnnData. Embeddings, graphs and `.raw` stay behind, because they saw every gene."""
    from anndata import AnnData

    def kept(values: Any, mask: np.ndarray) -> Any:
        return None if values is None else Matrix(values, scheduler).of_cells(cells).values[:, mask]

    observations, scheduler = dataset.observations, dataset.matrix.scheduler
    cells, var, layers = np.arange(len(observations)), dataset.var, {}
    if is_anndata(data) and data.X is not None:
        var = data.var
        is_whole = var.index.equals(dataset.genes)  # Counts from `.raw` may have more genes.
        mask = ~(is_held_out if is_whole else var.index.isin(dataset.genes[is_held_out]))
        values = kept(data.X, mask)
        layers = {name: kept(own, mask) for name, own in data.layers.items() if name is not None}
    else:
        mask = ~is_held_out
        values = kept(dataset.matrix.values, mask)
    obs, var = observations.obs.copy(), var[mask].copy()
    uns = {k: copy.deepcopy(own) for k, own in observations.uns.items() if k not in _OF_ALL_GENES}
    obs.index, var.index = obs.index.astype(str), var.index.astype(str)
    return AnnData(values, obs, var, uns, layers=layers)


def _interpreted(result: Any, seen: Any, given: Observations) -> tuple[Observations, Any, Any]:
    """The observations, time and weights that the function's result stands for."""
    holder = result if is_anndata(result) else seen
    if len(holder.obs) != len(given):
        raise ValueError(
            f"The function for time kept {len(holder.obs)} of the {len(given)} cells. Filter cells "
            "before the fit, or give them a time of NaN."
        )
    names = given.obs.index.astype(str)
    if not holder.obs.index.equals(names):
        raise ValueError("The function for time must leave the cells' names and order as they are.")
    observations = Observations(holder.obs, holder.obsm, holder.uns)
    if result is None or is_anndata(result):
        # What it left as it was is not its answer.
        new = [k for k, own in holder.obs.items() if not _is_unchanged(own, given.obs.get(k))]
        return observations, find_time(replace(observations, obs=holder.obs[new]), []), None
    if isinstance(result, tuple):
        if len(result) != 2:
            raise ValueError("The function for time must return a time, or a time and weights.")
        return observations, *result
    return observations, result, None


def _is_unchanged(column: pd.Series, before: pd.Series | None) -> bool:
    return before is not None and column.set_axis(before.index).equals(before)


def _like(own: Trajectory, first: Trajectory) -> Trajectory:
    """With the first one's lineages. Tools number theirs freely, so they are matched by cells."""
    from scipy.optimize import linear_sum_assignment

    if len(own.names) != len(first.names):
        raise ValueError(
            f"One fold of the genes gave the lineages {listing(first.names)}, and another "
            f"{listing(own.names)}. Fix the lineages with weights= and paths=, or with "
            "weights=False, and infer only the time."
        )
    is_namesake = np.equal.outer(np.array(first.names), np.array(own.names))
    shared = first.weight.T @ own.weight + 1e-6 * is_namesake
    order = linear_sum_assignment(shared, maximize=True)[1]
    return Trajectory(first.names, own.time[:, order], own.weight[:, order])


def _agreement(own: Trajectory, first: Trajectory, period: float | None = None) -> float:
    """Spearman's correlation of the cells' times or, on a cycle, the mean cosine of their gaps."""
    one, other = (each.likeliest()[0][first.used] for each in (own, first))
    if period is not None:
        return float(np.cos(2 * np.pi / period * (one - other)).mean())
    with np.errstate(invalid="ignore"):  # A constant time is refused later, by name.
        return float(pd.Series(one).rank().corr(pd.Series(other).rank()))


def _on_one_clock(found: list[Trajectory]) -> tuple[list[Trajectory], np.ndarray]:
    """Each keeps its order, and takes the mean of their quantiles. Also gives their consensus.

    Each lineage is mapped alone: one that a fold made shorter would leave its curves without cells.
    """
    # A principal component, say, has no direction of its own.
    found = [_reversed(own) if _agreement(own, found[0]) < 0 else own for own in found]
    # Lineages by folds by cells.
    times = np.array([own.time for own in found]).transpose(2, 0, 1)
    weights = np.array([own.weight for own in found]).transpose(2, 0, 1)
    for name, time, weight in zip(found[0].names, times, weights, strict=True):
        if any(len(np.unique(own[on])) < 2 for own, on in zip(time, weight > 0, strict=True)):
            raise ValueError(f"The function for time gave all of lineage {name!r} the same time.")
    mapped = np.array([_on_mean_quantiles(*own) for own in zip(times, weights, strict=True)])
    *by_fold, consensus = mapped.transpose(1, 2, 0)
    return [replace(own, time=time) for own, time in zip(found, by_fold, strict=True)], consensus


def _on_mean_quantiles(times: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """One lineage's folds by cells, with one more row for their consensus."""

    def distribution(time: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The share of the cells up to each distinct time, from 0 to 1, and those times."""
        distinct, which = np.unique(time[weight > 0], return_inverse=True)
        mass = np.bincount(which, weight[weight > 0])
        below = np.cumsum(mass) - mass / 2
        return (below - below[0]) / max(np.ptp(below), 1e-300), distinct

    def on_clock(time: np.ndarray, weight: np.ndarray) -> np.ndarray:
        shares = np.interp(time, *distribution(time, weight)[::-1])
        mean = np.mean([np.interp(shares, *own) for own in distributions], axis=0)
        return np.where(weight > 0, mean, np.nan)

    distributions = list(map(distribution, times, weights))
    mapped = np.array(list(map(on_clock, times, weights)))
    mean = np.nansum(mapped, axis=0) / np.maximum((weights > 0).sum(axis=0), 1)
    return np.vstack([mapped, on_clock(mean, weights.mean(axis=0))])


def _reversed(own: Trajectory) -> Trajectory:
    times = own.time[own.weight > 0]
    return replace(own, time=times.min() + times.max() - own.time)


def _on_one_cycle(found: list[Trajectory], period: float) -> tuple[list[Trajectory], np.ndarray]:
    """Each is turned, and mirrored if need be, to lie on the first."""
    points = [np.where(own.weight > 0, np.exp(2j * np.pi / period * own.time), 0) for own in found]
    aligned = []
    for own in points:
        facing = max(own, own.conj(), key=lambda each: abs(np.vdot(each, points[0])))
        aligned.append(facing * np.exp(1j * np.angle(np.vdot(facing, points[0]))))

    def phases(points: np.ndarray) -> np.ndarray:
        return np.angle(points) * period / (2 * np.pi) % period

    found = [replace(own, time=phases(each)) for own, each in zip(found, aligned, strict=True)]
    return found, phases(np.sum(aligned, axis=0))
