"""Batches of genes on different bases, as the estimates of one design."""

from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag

from ...data.blocks import slices
from ...data.gather import Arrays
from ...design.lineages import LineageDesign
from ...design.refinement import Nest, with_splines
from ...engines.cells import Priors, cell_evidence
from ...engines.estimates import Estimates
from ...stats.posterior import RaggedPosterior, linked_pairs
from .growth import Batch

_FITS = ("smoothed", "unsmoothed")
_NUMBERS_PER_CHUNK = 2**21


def join(
    coarse: LineageDesign,
    nests: dict[str, Nest],
    batches: list[Batch],
    priors: Priors,
    islands: np.ndarray,
    n_genes: int,
) -> tuple[LineageDesign, Estimates]:
    """The design's basis is the coarsest one, followed by what each finer one in use adds.

    A gene's coefficients are zero beyond its own level, and its covariance is not stored there.
    """
    level_of_gene = np.zeros(n_genes, dtype=int)
    for batch in batches:
        level_of_gene[batch.members] = batch.level
    design, top = coarse, level_of_gene.max()
    nests = {name: nest.up_to(top) for name, nest in nests.items()}
    if top > 0:
        design = with_splines(coarse, {name: own.stacked for name, own in nests.items()})
        curves = zip(design.curves, coarse.curves, strict=True)
        design = replace(design, curves=[replace(a, coarse_size=b.size) for a, b in curves])
    uses = np.array([_columns_in_use(design, nests, level) for level in range(top + 1)])

    islands = design.by_column(islands)
    arrays: Arrays = {}
    triangles: dict[str, list[tuple[np.ndarray, np.ndarray]]] = {name: [] for name in _FITS}
    for members, level, own in (batch for batch in batches if len(batch.members)):
        own = _on_stacked(own, design, nests, level, uses[level], islands) if top else dict(own)
        n_knots = max(len(nest.splines[level].knots) for nest in nests.values())
        own["k"] = np.full((len(members), 1), n_knots)
        for name in _FITS:
            triangles[name].append((members, own.pop(f"{name}_covariance")))
        arrays = own if len(batches) == 1 else _written(arrays, own, members, n_genes)
    shown, unsmoothed = (
        RaggedPosterior.of(arrays[f"{name}_mean"], triangles[name], level_of_gene, uses, islands)
        for name in _FITS
    )
    report = np.eye(design.n_curve_columns)[:, uses[0]] @ coarse.report
    return design, Estimates(shown, cell_evidence(unsmoothed, arrays, priors, report), arrays)


def _columns_in_use(design: LineageDesign, nests: dict[str, Nest], level: int) -> np.ndarray:
    sizes = {name: nest.splines[level].size for name, nest in nests.items()}
    return np.hstack([np.arange(own.size) < sizes[own.lineage] for own in design.curves])


def _on_stacked(
    arrays: Arrays,
    design: LineageDesign,
    nests: dict[str, Nest],
    level: int,
    used: np.ndarray,
    islands: np.ndarray,
) -> Arrays:
    """A level's arrays over the design's columns; but covariances over those that it uses."""
    arrays, size = dict(arrays), used.sum()
    if level > 0:
        maps = {
            name: nest.mapping(nest.splines[level], nest.stacked, nest.splines[level].size)
            for name, nest in nests.items()
        }
        turn = block_diag(*(maps[curve.lineage] for curve in design.curves))
        beta = arrays["coefficients"]
        arrays["coefficients"] = np.hstack([beta[:, :size] @ turn.T, beta[:, size:]])
        one_set = np.zeros(len(beta), dtype=int), np.ones((1, size), dtype=bool)
        kept = linked_pairs(islands[used])
        for name in _FITS:
            triangles = [(np.arange(len(beta)), arrays[f"{name}_covariance"])]
            own = RaggedPosterior.of(arrays[f"{name}_mean"], triangles, *one_set, islands[used])
            # In place, since the covariances are most of a fit's memory.
            for chunk in slices(len(beta), _NUMBERS_PER_CHUNK // size**2):
                arrays[f"{name}_covariance"][chunk] = own[chunk].mapped(turn)[:, kept]
            arrays[f"{name}_mean"] = own.mean @ turn.T

    with_covariates = np.r_[used, np.ones(len(design.covariates.terms), dtype=bool)]
    # The test of flatness has a weight for each column but the levels.
    bends = np.delete(used, [curve.columns.start for curve in design.curves])
    places = {"coefficients": with_covariates, "edf": with_covariates}
    places |= {f"{name}_mean": used for name in _FITS}
    places |= {"overall_weights": bends, "set_weights": bends}
    for name in places.keys() & arrays.keys():
        padded = np.zeros((len(arrays[name]), len(places[name])))
        padded[:, places[name]] = arrays[name]
        arrays[name] = padded
    # A straight line has no smoothing parameter, and finer knots may give it one.
    missing = len(design.curves) - arrays["log_lambda"].shape[1]
    arrays["log_lambda"] = np.pad(
        arrays["log_lambda"], [(0, 0), (0, missing)], constant_values=np.nan
    )
    return arrays


def _written(arrays: Arrays, part: Arrays, members: np.ndarray, n_genes: int) -> Arrays:
    for name, values in part.items():
        if name not in arrays:
            arrays[name] = np.empty((n_genes, values.shape[1]), values.dtype)
        arrays[name][members] = values
    return arrays
