"""Fitting curves along pseudotime."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...aliases import Client, Column, Columns, Data, Genes, Levels, Offset, Path, Symbols
from ...data.blocks import Scheduler
from ...data.dataset import Dispersion, Family
from ...data.layout import Layout
from ...data.paths import Paths
from ...data.per_gene import is_per_gene, read_per_gene
from ...data.prepare import prepare
from ...design.conditions import read_conditions
from ...design.confounding import check_identifiable
from ...design.covariates import build_covariates
from ...design.curves import LineageCurve, build_curves
from ...design.donors import settle_donors
from ...design.lineages import LineageDesign
from ...design.refinement import FIRST_K, nests_of
from ...design.rows import METHODS, Method
from ...design.smooths import MOST_KNOTS
from ...families import FAMILIES
from ...fits.comparing import between, n_not_compared
from ...fits.settings import remembers_settings
from ...fits.study import Study
from ...messages import check_choice, check_whole
from .fit import LineageFit
from .growth import Fitter
from .joining import join
from .ordering import Ordering

_NOTABLE_SHARE = 0.02  # By chance alone, a few cells of one condition lie beyond the others'.


@remembers_settings
def fit_lineages(
    data: Data,
    time: Columns | Callable[[Any], Any] | None = None,
    weights: Columns | Literal[False] | None = None,
    *,
    paths: Paths | None = None,
    period: float | None = None,
    n_folds: int = 5,
    covariates: Columns | None = None,
    condition: Columns | None = None,
    donor: Column | Literal[False] | None = None,
    lineages: Levels | None = None,
    k: int | Literal["auto"] = "auto",
    knots: ArrayLike | Literal["even"] | None = None,
    smoothing: Literal["separate", "shared"] = "separate",
    obs: pd.DataFrame | None = None,
    layer: str | None = None,
    genes: Genes | None = None,
    symbols: Symbols | None = None,
    offset: Offset = "auto",
    controls: Genes | None = None,
    observation_weights: str | Data | None = None,
    family: Family = "auto",
    dispersion: Dispersion = "shrunk",
    min_cells: int = 5,
    method: Method = "auto",
    n_jobs: int | None = None,
    progress: bool | None = None,
    client: Client | None = None,
    memory: int | str | None = None,
    checkpoint: Path | None = None,
) -> LineageFit:
    """Fit a smooth curve per gene, lineage and condition.

    Wherever a column of `obs` can be named, an array can be given.

    Parameters
    ----------
    data
        An AnnData, or a DataFrame, array or sparse matrix with cells in rows.
    time
        One pseudotime, or one per lineage: columns, their common prefix, or an `obsm` key. A cell
        with no finite time is off that lineage. By default, the one that a trajectory tool left.
        Or a function that infers it from an AnnData, and returns the time, the time and weights,
        or the AnnData with them in it. It is called on folds of the genes, and each gene is fitted
        on the ordering that did not see it.
    weights
        Each cell's weight on each lineage, or a column of lineage labels. Weights that sum above 1
        are scaled to 1. By default, those of the tool that made `time`; False for none. With
        `paths`, the column of clusters.
    paths
        Each lineage's clusters, as in `{"Erythroid": ["HSC", "MEP", "Ery"]}`. A cluster may be on
        several. By default, those of a branching that scanpy's PAGA or dpt has left.
    period
        For a cycle, its length in the unit of time. Curves then cover 0 to the period, and join up.
    n_folds
        How often a function for `time` is called, each time without one fold of the genes.
    covariates
        A formula such as "~ batch", or columns.
    condition
        One or two factors. Each combination gets its own curves. Needs donors.
    donor
        The unit of replication, which gets its own random level and curve. By default, a column
        with a name such as `donor`, `patient` or `sample`. False takes cells as the replicates.
    lineages
        The lineages to fit, by name. Cells on none of them are left out.
    k
        The number of knots, which caps the wiggliness. "auto" starts every gene on 8, and gives
        up to 57 to those whose cells show a sharper curve.
    knots
        Their times, which then hold for every gene, or "even" to space them equally. By default
        they are closer where the cells are.
    smoothing
        Whether each curve has its own smoothing parameter.
    layer
        The layer to fit, or "raw" for `.raw`. By default it is X or, if X is normalised, the
        counts behind it.
    genes
        The genes to fit: ids, symbols, positions or a mask. Offsets and priors still use all genes.
    symbols
        A column of `var`, or a mapping from ids to symbols. By default, a column with a name such
        as `symbol` or `gene_name`; False for none.
    offset
        "auto" (the depth of the steady genes), "library", "tmm", None, or natural logs: a column,
        or a layer or matrix with one per cell and gene.
    controls
        Genes that set the depth, such as spikes or housekeeping genes.
    observation_weights
        A layer or matrix with a weight per cell and gene, such as for zero inflation.
    family
        "auto" is negative binomial for counts. "gaussian" takes the values as they are.
    dispersion
        Theta shrunk toward a trend across genes, or each gene's own.
    min_cells
        A gene with counts in fewer cells gets a status and no curve.
    method
        Whether to fit on the cells, or on a few nodes that stand for them; by default, whichever
        is faster. Either way, a gene that nodes cannot fit accurately is fitted on the cells.
    n_jobs
        Threads; by default, the cores that the process may use. Results do not depend on it.
    progress
        Whether to show a bar; by default, for slow fits in a terminal or notebook.
    client
        A `dask.distributed.Client`, whose workers then read the file and fit the genes.
    memory
        What the fit may hold of the counts, such as "2GB". The rest goes to a temporary file.
    checkpoint
        A folder that keeps finished genes, so that the same call resumes an interrupted run.

    Returns
    -------
    A `LineageFit`. Its `genes` has each gene's `status`, `n_detected` (the cells with a count),
    `mean` count, `theta`, its number of knots `k`, and `edf`: how wiggly its curves are, in all and
    for each.

    Examples
    --------
    >>> cells = gc.simulate.lineages()
    >>> fit = gc.fit_lineages(cells, "pseudotime", ["weight_1", "weight_2"])
    >>> fit.table().head()
    """
    can_grow = _is_automatic(k, knots)
    k = FIRST_K if isinstance(k, str) else k
    check_whole("min_cells", min_cells, 1, 10**9)
    check_choice("smoothing", smoothing, ("separate", "shared"))
    check_choice("dispersion", dispersion, ("shrunk", "gene"))
    check_choice("method", method, METHODS)
    ordering = Ordering(time, weights, paths, lineages, period, n_folds)
    scheduler = Scheduler.create(n_jobs, progress, client, memory, checkpoint)
    prepared = prepare(
        data, scheduler, "cell", obs, layer, genes, symbols, offset, controls, family
    )
    observations, notes, resolved = prepared.observations, prepared.notes, prepared.family
    trajectory, folds = ordering.read(data, prepared)
    dataset, chosen = prepared.dataset, prepared.genes
    gene_offsets, offset = (offset, None) if is_per_gene(dataset, offset) else (None, offset)
    per_gene = read_per_gene(dataset, observation_weights, gene_offsets, resolved, scheduler)
    if per_gene.weights or per_gene.offsets:
        if method == "nodes":
            raise ValueError("Weights or offsets that differ by gene need method='cells'.")
        method = "cells"

    recipe = prepared.depth_recipe(offset)
    notes += _notes_on_cells(trajectory.used, recipe.has_depth)
    trajectory = trajectory.keep_cells(recipe.has_depth)
    used = trajectory.used
    conditions = read_conditions(observations, condition, used)
    times, likeliest = trajectory.likeliest()
    donors = settle_donors(prepared, donor, conditions, covariates, times, likeliest)
    curves = build_curves(trajectory, conditions, k, knots, period)
    terms = build_covariates(observations, covariates, used)
    check_identifiable(curves, terms)
    if donors:
        terms = terms.with_factor("donor", donors.sample_of_cell)
    samples = donors.sample_of_cell if donors and conditions.factors else None
    layout = Layout(used, times, [likeliest, conditions.of_cell], samples=samples)
    depth = prepared.depth(recipe, layout)
    if (knots is None or isinstance(knots, str)) and len(curves[0].spline.knots) < k:
        notes.append(f"k is capped at {curves[0].size}, the number of distinct times.")

    notes += _notes_on_conditions(curves, used.sum()) if conditions.factors else []
    design = LineageDesign(curves, conditions, donors, terms, depth)
    options = can_grow, smoothing == "shared", dispersion == "shrunk", min_cells, method
    # Another fold's weights may share other cells.
    islands = design.islands() * (folds is None)
    fitter = Fitter(resolved, dataset.matrix, per_gene, scheduler, *options, islands)
    nests = nests_of(design, can_grow)
    if folds is None:
        batches, priors = fitter.fit(design, nests, chosen)
    else:
        batches, priors = fitter.fit_in_folds(design, nests, chosen, folds)
    dataset.matrix.release()
    design, estimates = join(design, nests, batches, priors, islands, len(chosen))
    typical_offset = np.full(len(chosen), depth[used].mean())
    if per_gene.offsets:
        typical_offset += per_gene.offsets.gene_totals[chosen] / len(used)
    crossover = FAMILIES[resolved].crossover(estimates.kappa, typical_offset)
    estimates = replace(estimates, tested=replace(estimates.tested, crossover=crossover))
    study = Study(dataset, chosen, resolved, notes, scheduler.local)
    return LineageFit(study, design, estimates, typical_offset, per_gene)


def _is_automatic(k: Any, knots: Any) -> bool:
    """Whether genes may move to finer knots."""
    if isinstance(knots, str) and knots != "even":
        raise ValueError(f"knots must be 'even' or the knots' times, not {knots!r}.")
    if not isinstance(k, str):
        check_whole("k", k, 2, MOST_KNOTS)
        return False
    if k != "auto":
        raise ValueError(f"k must be 'auto' or a whole number from 2 to {MOST_KNOTS}, not {k!r}.")
    return knots is None or isinstance(knots, str)


def _notes_on_conditions(curves: list[LineageCurve], n_cells: int) -> list[str]:
    count = n_not_compared(curves, between("condition", curves, strict=False))
    if count < _NOTABLE_SHARE * n_cells:
        return []
    return [
        f"{count} cells ({count / n_cells:.0%}) lie at times that no other condition reaches, so "
        "tests between conditions leave them out."
    ]


def _notes_on_cells(on_lineage: np.ndarray, has_counts: np.ndarray) -> list[str]:
    reasons = {"no weight on any lineage": ~on_lineage, "no counts": on_lineage & ~has_counts}
    return [
        f"{cells.sum()} cells with {reason} were left out."
        for reason, cells in reasons.items()
        if cells.any()
    ]
