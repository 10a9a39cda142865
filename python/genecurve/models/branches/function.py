"""Fitting a shared trunk and a deviation per branch."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from ...aliases import Client, Column, Columns, Data, Genes, Levels, Offset, Path, Symbols
from ...data.blocks import Scheduler
from ...data.dataset import Dispersion, Family
from ...data.forks import read_fates, read_forks
from ...data.layout import Layout
from ...data.prepare import prepare
from ...data.sources import resolve_sources
from ...design.branches import MOST_DF, Shape
from ...design.conditions import read_conditions
from ...design.covariates import build_covariates
from ...design.donors import settle_donors
from ...design.rows import METHODS, Method
from ...design.smooths import refuse_stray_times
from ...fits.settings import remembers_settings
from ...messages import check_choice, check_whole
from .branchpoint import Branchpoint, estimate_forks
from .fit import BranchFit
from .problem import BranchProblem

# An arm is a label, or the arms that it parts into, perhaps under a label of its own. A tree is its
# first fork's arms, or every fork's by its time.
Arms = Sequence["str | Arms | Mapping[str, Arms]"]
Tree = Arms | Mapping[float, Arms]


@remembers_settings
def fit_branches(
    data: Data,
    time: Columns,
    branch: Columns,
    branchpoint: float | Literal["estimate"] | Tree = "estimate",
    *,
    df: int | Literal["auto"] = "auto",
    penalized: bool = False,
    robust: bool = True,
    branches: Levels | None = None,
    knots: Literal["quantile", "even"] = "quantile",
    covariates: Columns | None = None,
    donor: Column | Literal[False] | None = None,
    obs: pd.DataFrame | None = None,
    layer: str | None = None,
    genes: Genes | None = None,
    symbols: Symbols | None = None,
    offset: Offset = "auto",
    controls: Genes | None = None,
    family: Family = "auto",
    dispersion: Dispersion = "shrunk",
    min_cells: int = 5,
    method: Method = "auto",
    n_jobs: int | None = None,
    progress: bool | None = None,
    client: Client | None = None,
    memory: int | str | None = None,
    checkpoint: Path | None = None,
) -> BranchFit:
    """Fit one curve up to a branchpoint, and a deviation per branch after it.

    With x the time since the branchpoint and x+ = max(x, 0), the linear model is
    b0 + b1 x + b2 x+ + b3 x+ [second branch].

    Parameters
    ----------
    branch
        A column of labels, or each cell's probability of each branch. Cells before the branchpoint
        may have any label or none; later cells with none are left out.
    branchpoint
        A time, "estimate", or a tree. The forks of ["A", ["B", "C"]] are estimated, and those of
        {0.3: ["A", ["B", "C"]], 0.6: ["B", "C"]} are given.
    df
        The number of functions in each deviation. 1 is the linear model. "auto" fits that, joins
        a test of curved deviations to its test, and draws a smooth curve for each arm.
    penalized
        For a `df` above 1, whether REML smooths the deviations that `predict` gives. Tests do not
        depend on it.
    robust
        Whether to allow for a spread that changes, and for curvature that the branches share.
        False is the textbook model, which is linear unless `df` is raised. For Gaussian values it
        is exactly ordinary least squares.
    branches
        The labels that are branches, with the reference first. By default, all but the trunk's.
    knots
        Where a curved deviation's knots go.

    The other options are as in `fit_lineages`.

    Returns
    -------
    A `BranchFit`. Its `genes` has each gene's `status` and, for the linear model, `b0` to `b3` with
    their SEs, and each branch's slope after the fork.

    Examples
    --------
    >>> fit = gc.fit_branches(gc.simulate.branches(), "pseudotime", "branch", 0.4)
    >>> fit.test_divergence()
    """
    follows_cells = df == "auto" and robust
    df = 1 if df == "auto" else df
    check_whole("df", df, 1, MOST_DF)
    check_whole("min_cells", min_cells, 1, 10**9)
    check_choice("knots", knots, ("quantile", "even"))
    check_choice("dispersion", dispersion, ("shrunk", "gene"))
    check_choice("method", method, METHODS)
    if penalized and df == 1 and not follows_cells:
        raise ValueError("A straight deviation has nothing to smooth. Raise df, to 5 or so.")
    scheduler = Scheduler.create(n_jobs, progress, client, memory, checkpoint)
    prepared = prepare(
        data, scheduler, "cell", obs, layer, genes, symbols, offset, controls, family
    )
    observations = prepared.observations
    time, branch, found = resolve_sources(observations, time, branch)
    prepared.notes += found
    fates = read_fates(observations, prepared.read_pseudotime(time), branch)
    refuse_stray_times(fates.time[np.isfinite(fates.time)])
    forks = read_forks(fates, branchpoint, branches)
    dataset, recipe = prepared.dataset, prepared.depth_recipe(offset)
    usable = np.isfinite(fates.time) & recipe.has_depth
    terms = build_covariates(observations, covariates, usable)
    conditions = read_conditions(observations, None, usable)
    likeliest = fates.probabilities.argmax(axis=1)
    donors = settle_donors(prepared, donor, conditions, covariates, fates.time, likeliest)
    depth = prepared.depth(recipe, Layout(usable, fates.time, [likeliest]))

    problem = BranchProblem(
        dataset=dataset,
        genes=prepared.genes,
        fates=fates,
        forks=forks,
        shape=Shape(df, knots, curvature=robust),
        usable=usable,
        covariates=terms,
        donors=donors,
        offset=depth,
        family=prepared.family,
        robust=robust,
        shrink=dispersion == "shrunk",
        min_cells=min_cells,
        method=method,
        scheduler=scheduler,
    )
    notes = prepared.notes
    searches: list[Branchpoint] = []
    if np.isnan(forks[0].time):
        forks, searches = estimate_forks(problem)
        problem = replace(problem, forks=forks)
        notes += [search.note for search in searches]
    solution, shown, curved_tests = problem.solve(), None, []
    if follows_cells and solution.design.tested(0):
        curved_tests = problem.curved_tests()
        shown = replace(problem, shape=Shape(kind="segments")).solve(penalised=True, tested=False)
    elif penalized:
        shown = problem.solve(penalised=True)
    if left_out := (~solution.design.used).sum():
        notes.append(f"{left_out} cells with no time, no counts or no usable branch were left out.")
    fit = BranchFit(solution, notes, shown, searches, curved_tests)
    dataset.matrix.release()
    scheduler.finish()
    return fit
