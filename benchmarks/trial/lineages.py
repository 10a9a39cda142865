"""Cells along lineages."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.special import expit

import genecurve as gc

from .frame import Case, Draw, Outcome

N_GENES = 300
Shape = Callable[[np.ndarray, np.ndarray], np.ndarray]  # Of times, and each gene's centre.


def peak(width: float) -> Shape:
    return lambda times, centres: 2.5 * np.exp(-(((times[:, None] - centres) / width) ** 2) / 2)


def switch(width: float) -> Shape:
    return lambda times, centres: 2.5 * expit((times[:, None] - centres) / width) - 1


def counts(rng: np.random.Generator, links: np.ndarray, theta: float = 2.5) -> np.ndarray:
    return rng.poisson(np.exp(links) * rng.gamma(theta, 1 / theta, links.shape))


def genes(rng: np.random.Generator, size: int = N_GENES) -> tuple[np.ndarray, np.ndarray]:
    """Their levels, and the centres of their changes."""
    return rng.normal(0, 1, size), rng.uniform(0.35, 0.65, size)


def fit_of(values: Any, *trajectory: Any, **options: Any) -> Any:
    return gc.fit_lineages(values, *trajectory, **{"offset": None, "n_jobs": 1} | options)


def is_covered(fit: Any, times: np.ndarray, links: np.ndarray) -> np.ndarray:
    """Whether each gene's simultaneous band holds its links, which are times by genes."""
    band = fit.predict(times, band="simultaneous")
    lower, upper = (band[end].to_numpy().reshape(-1, len(times)).T for end in ("lower", "upper"))
    return ((lower <= np.exp(links)) & (np.exp(links) <= upper)).all(axis=0)


def even(rng: np.random.Generator, n_cells: int) -> np.ndarray:
    return rng.random(n_cells)


def crowded(rng: np.random.Generator, n_cells: int) -> np.ndarray:
    """Three quarters of the cells lie in the last quarter."""
    return np.where(rng.random(n_cells) < 0.7, rng.uniform(0.75, 1, n_cells), rng.random(n_cells))


def thin_end(rng: np.random.Generator, n_cells: int) -> np.ndarray:
    return np.r_[1, rng.beta(1, 3, n_cells - 1)]


def transients(
    draw: Draw, n_cells: int, width: float, times: Any = even, share: float = 1
) -> dict[str, Outcome]:
    """They start and end at one level. Only this `share` of the genes has the peak."""
    time, (levels, centres) = times(draw.rng, n_cells), genes(draw.rng)
    if times is thin_end:  # The end moves in, and must still lie beyond the peaks.
        centres = 0.7 * centres + 0.03
    has_peak, grid = np.arange(N_GENES) < share * N_GENES, np.linspace(0.02, 0.98, 50)
    fit = fit_of(counts(draw.rng, levels + has_peak * peak(width)(time, centres)), time)
    covered = is_covered(fit, grid, levels + has_peak * peak(width)(grid, centres))
    outcomes = {"start vs end": Outcome(fit.test_start_vs_end(), is_covered=covered[has_peak])}
    if share < 1:
        outcomes["association"] = Outcome(fit.test_association(), has_peak)
    return outcomes


def shared_switches(draw: Draw, n_cells: int, respect: str) -> dict[str, Outcome]:
    """The same in two groups of cells, which pile up at different states."""
    rng, (levels, centres) = draw.rng, genes(draw.rng)
    donor = rng.integers(8, size=n_cells)
    piled = (
        rng.choice([0.15, 0.5, 0.8], n_cells) + 0.13 * (donor % 2) + rng.normal(0, 0.04, n_cells)
    )
    time = np.where(rng.random(n_cells) < 0.3, rng.random(n_cells), piled).clip(0, 1)
    links, group = levels + switch(0.025)(time, centres), np.array(["a", "b"])[donor % 2]
    if respect == "lineage":
        return {"pattern": Outcome(fit_of(counts(rng, links), time, group).test_pattern())}
    links += rng.normal(0, 0.15, (8, N_GENES))[donor]
    fit = fit_of(counts(rng, links), time, condition=group, donor=donor.astype(str))
    return {kind: Outcome(fit.test_condition(kind)) for kind in ("any", "shape")}


def late_markers(draw: Draw, ends: list[float], level: float = 0) -> dict[str, Outcome]:
    """A tenth of the genes switch on in the first lineage's last fifth. The rest settle early."""
    rng, (levels, centres) = draw.rng, genes(draw.rng, 1000)
    lineage = rng.integers(len(ends), size=2000)
    time, is_marker = rng.random(2000) * np.array(ends)[lineage], np.arange(1000) < 100
    links = levels + level + switch(0.03)(time, centres / 2) / 3
    links += np.outer((lineage == 0) * 10 * np.maximum(time - 0.82, 0), is_marker)
    table = fit_of(counts(rng, links), time, lineage.astype(str)).test_pattern()
    overlap = pd.DataFrame({"pvalue": table["pvalue_overlap"]})
    return {"pattern": Outcome(table, is_marker), "overlap": Outcome(overlap)}


def random_lineages(draw: Draw, name: str, share: float) -> dict[str, Outcome]:
    """A real lineage's cells, with their real trends, are dealt to two. One gets this share."""
    data = draw.public(name)
    data = data[data.obs["weight_1"] > 0]
    seen = np.flatnonzero((data.X > 0).sum(axis=0) >= 20)
    lineage = np.where(draw.rng.random(len(data)) < share, "a", "b")
    chosen = np.sort(draw.rng.permutation(seen)[:120])
    fit = fit_of(data, "pseudotime_1", lineage, genes=chosen, offset="library", donor=False)
    return {"pattern": Outcome(fit.test_pattern()), "end": Outcome(fit.test_end())}


def real_curves(draw: Draw, name: str) -> dict[str, Outcome]:
    """No curve may rise above all of its gene's cells."""
    fit = fit_of(draw.public(name), offset="auto", donor=False)
    is_fitted = (fit.genes["status"] == "ok").to_numpy()
    peaks = fit.describe().groupby("gene", sort=False)["peak_count"].max()
    is_absurd = (peaks > fit.observed(adjusted=True).max()).to_numpy()
    table = fit.test_association()[is_fitted]
    return {"association": Outcome(table, None, is_absurd=is_absurd[is_fitted])}


def inferred(draw: Draw, effect: float, n_lineages: int) -> dict[str, Outcome]:
    """Time is the first principal component of the same counts. A fifth of the genes follow it."""
    rng, is_changed = draw.rng, np.arange(500) < 100 * (effect > 0)
    time, lineage = rng.random(400), rng.integers(n_lineages, size=400).astype(str)
    slopes = effect * is_changed * rng.choice([-1, 1], 500)
    values = counts(rng, rng.normal(0.5, 1, 500) + np.outer(time - 0.5, slopes))

    def component(cells: Any) -> np.ndarray:
        logs = np.log1p(cells.X)
        return np.linalg.svd(logs - logs.mean(axis=0), full_matrices=False)[0][:, 0]

    fit = fit_of(values, component, lineage)
    if n_lineages > 1:
        return {"pattern": Outcome(fit.test_pattern()), "end": Outcome(fit.test_end())}
    train, test = gc.split_counts(AnnData(values), rng=rng)
    others = {"split_counts": fit_of(test, component(train))}
    others["the same counts"] = fit_of(values, component(AnnData(values)))
    peers = {name: own.test_association()["pvalue"] for name, own in others.items()}
    return {"association": Outcome(fit.test_association(), is_changed, peers)}


def cycles(draw: Draw, n_cells: int) -> dict[str, Outcome]:
    """A third of the genes have a broad or a sharp peak, at any phase."""
    rng, (levels, _) = draw.rng, genes(draw.rng, 600)
    peaks, sharpness = rng.random(600), rng.choice([1, 15], 600)
    is_changed, phase = np.arange(600) < 200, rng.beta(0.8, 1.2, n_cells)

    def links(phase: np.ndarray) -> np.ndarray:
        wave = np.cos(2 * np.pi * (phase[:, None] - peaks))
        return levels + is_changed * np.exp(sharpness * (wave - 1))

    fit, grid = fit_of(counts(rng, links(phase)), phase, period=1), np.linspace(0, 1, 50)
    covered = is_covered(fit, grid, links(grid))
    return {"association": Outcome(fit.test_association(), is_changed, is_covered=covered)}


def forked_clusters(draw: Draw) -> dict[str, Outcome]:
    """One pseudotime, and the tree that PAGA leaves. The fates share a trend in every gene."""
    cells = gc.simulate.lineages(soft=False, dynamic=1, diverging=0.1, rng=draw.rng)
    obs = cells.obs[["pseudotime", "log_depth"]].copy()
    obs["cluster"] = pd.Categorical(np.where(obs["pseudotime"] < 0.3, "0", cells.obs["lineage"]))
    tree = {"groups": "cluster", "connectivities_tree": np.outer([1, 0, 0], [0, 1, 1])}
    fit = fit_of(AnnData(cells.X, obs, uns={"paga": tree}), offset="log_depth")
    is_changed, is_found = cells.var["diverging"].to_numpy(), fit.lineages == ["1", "2"]
    return {"pattern": Outcome(fit.test_pattern(), is_changed, design_found=is_found)}


def mock_conditions(draw: Draw, name: str, n_donors: int) -> dict[str, Outcome]:
    """Some real donors are split in two at random.

    autism has no trajectory, so one cell type's cells are ordered by their depth.
    """
    data, rng, time = draw.public(name), draw.rng, None
    if name == "autism":
        data = data[data.obs["cell_type"] == rng.choice(data.obs["cell_type"].unique())]
    donors = rng.permutation(data.obs["donor"].unique())[:n_donors]
    data = data[data.obs["donor"].isin(donors)]
    if name == "autism":
        time = data.obs["log_depth"].rank(pct=True)
    condition = np.where(data.obs["donor"].isin(donors[::2]), "a", "b")
    seen = np.flatnonzero((data.X > 0).sum(axis=0) >= 20)
    options = {"genes": np.sort(rng.permutation(seen)[:250]), "offset": "auto", "donor": "donor"}
    fit = fit_of(data, time, condition=condition, **options)
    return {kind: Outcome(fit.test_condition(kind)) for kind in ("any", "level", "shape")}


def thinned_donors(draw: Draw, as_logs: bool) -> dict[str, Outcome]:
    """A fifth of the genes are halved in half of the donors. Three genes hold most counts."""
    data, rng = draw.public("bone_marrow"), draw.rng
    is_treated = data.obs["donor"].isin(rng.permutation(data.obs["donor"].unique())[::2])
    is_changed = rng.random(data.n_vars) < 0.2
    counts = rng.binomial(data.X.astype(int), np.where(np.outer(is_treated, is_changed), 0.5, 1))
    depth = data.X.sum(axis=1, keepdims=True)
    values = np.log1p(counts * (depth.mean() / depth)) if as_logs else counts
    options = {"offset": "auto", "family": "gaussian" if as_logs else "nb", "donor": "donor"}
    fit = fit_of(AnnData(values, data.obs), condition=is_treated, **options)
    return {kind: Outcome(fit.test_condition(kind), is_changed) for kind in ("any", "level")}


def case(name: str, run: Any, n_draws: int, *design: Any, **marks: bool) -> Case:
    return Case(name, lambda draw: run(draw, *design), n_draws, **marks)


real = partial(case, is_real=True)
CASES = [
    case("sharp peaks, 500 cells", transients, 8, 500, 0.06),
    case("sharp peaks, 2,000 cells", transients, 2, 2000, 0.06, is_quick=True),
    case("sharp peaks, 20,000 cells", transients, 3, 20_000, 0.06),
    case("very sharp peaks, 10,000 cells", transients, 3, 10_000, 0.025),
    case("gentle peaks, 10,000 cells", transients, 3, 10_000, 0.1),
    case("rare sharp genes", transients, 10, 3000, 0.03, even, 0.02),
    case("sharp genes, crowded cells", transients, 4, 3000, 0.07, crowded),
    case("sharp genes, thin end", transients, 8, 2000, 0.06, thin_end),
    case("shared switches, lineages", shared_switches, 3, 10_000, "lineage"),
    case("shared switches, 8 donors", shared_switches, 3, 10_000, "condition"),
    case("late markers", late_markers, 1, [1, 0.8], is_quick=True),
    case("late markers, 4 lineages", late_markers, 2, [1, 0.8, 0.7, 0.5]),
    case("late markers, sparse", late_markers, 3, [1, 0.8], -2.5, may_be_conservative=True),
    case("a fork in clusters", forked_clusters, 4),
    case("a cycle, 500 cells", cycles, 4, 500),
    case("a cycle, 5,000 cells", cycles, 3, 5000),
    case("inferred time, no trajectory", inferred, 6, 0, 1),
    case("inferred time, weak", inferred, 8, 0.55, 1),
    case("inferred time, strong", inferred, 4, 1.5, 1),
    case("inferred time, equal lineages", inferred, 8, 2, 2),
    real("autism, 23 donors split", mock_conditions, 24, "autism", 23),
    real("autism, 8 donors split", mock_conditions, 40, "autism", 8),
    real("bone_marrow, 8 donors split", mock_conditions, 40, "bone_marrow", 8),
    real("bone_marrow, 4 donors thinned", thinned_donors, 40, False),
    real("bone_marrow, 4 donors thinned, logs", thinned_donors, 20, True),
    real("paul2015, lineages at random", random_lineages, 30, "paul2015", 0.5),
    real("paul2015, a small lineage at random", random_lineages, 30, "paul2015", 0.1),
    real("lps, lineages at random", random_lineages, 30, "lps", 0.5),
    real("worm's curves", real_curves, 1, "worm"),
]
