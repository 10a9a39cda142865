"""Contrasts of cells where the normal approximation is strained: few, sparse or wild counts."""

from typing import Any

import numpy as np
from anndata import AnnData

import genecurve as gc

from .frame import Draw, Outcome
from .lineages import case, fit_of, real

KINDS = ("any", "level", "shape")


def simulated(draw: Draw, design: dict[str, Any], tail: float = 0) -> dict[str, Outcome]:
    """All genes have a trend. Some differ by lineage, and some by condition.

    A `tail` is the SD of log-normal noise, which the negative binomial does not describe.
    """
    shares = {"dynamic": 1, "diverging": 0.1, "responsive": 0.1, "n_conditions": 2}
    cells = gc.simulate.lineages(n_genes=1000, **shares | design, rng=draw.rng)
    if tail:
        cells.X = draw.rng.poisson(cells.X * draw.rng.lognormal(0, tail, cells.shape))
    seen = (cells.X > 0).sum(axis=0) >= 20
    options = {"condition": "condition", "donor": "donor" in cells.obs and "donor", "genes": seen}
    fit, truth = fit_of(cells, None, "weight", offset="log_depth", **options), cells.var[seen]
    diverging, responsive = truth["diverging"].to_numpy(), truth["responsive"].to_numpy()
    outcomes = {"pattern": Outcome(fit.test_pattern(), diverging)}
    outcomes["end"] = Outcome(fit.test_end(), diverging)
    return outcomes | {kind: Outcome(fit.test_condition(kind), responsive) for kind in KINDS}


def switched_off(draw: Draw, mean: float) -> dict[str, Outcome]:
    """A tenth of the genes have no counts late in one lineage."""
    rng, is_changed = draw.rng, np.arange(1000) < 100
    time, lineage = rng.random(1000), rng.integers(2, size=1000)
    is_off = np.outer((lineage == 1) & (time > 0.6), is_changed)
    fit = fit_of(rng.poisson(~is_off * rng.gamma(3, mean / 3, is_off.shape)), time, lineage + 1)
    tables = fit.standard_tests()
    return {name: Outcome(tables[name], is_changed) for name in ("start_vs_end", "end", "pattern")}


def stray_counts(draw: Draw, n_cells: int, size: int) -> dict[str, Outcome]:
    """Flat genes, each with one cell that has this many more counts."""
    rng = draw.rng
    counts = rng.poisson(rng.gamma(2, rng.lognormal(-2, 1, 1500) / 2, (n_cells, 1500)))
    counts[rng.integers(n_cells, size=1500), np.arange(1500)] += size
    fit = fit_of(
        counts[:, (counts > 0).sum(axis=0) >= 5], rng.random(n_cells), np.arange(n_cells) % 2
    )
    return {name: Outcome(table) for name, table in fit.standard_tests().items()}


def thin_side(draw: Draw, share: float) -> dict[str, Outcome]:
    """Flat, sparse genes, where one lineage has only this share of the cells."""
    rng = draw.rng
    time, lineage = rng.beta(1, 1.5, 2000), (rng.random(2000) < share) + 1
    means = np.exp(rng.uniform(np.log(0.015), np.log(0.3), 1500))
    fit = fit_of(rng.poisson(rng.gamma(1, means, (2000, 1500))), time, lineage)
    return {name: Outcome(table) for name, table in fit.standard_tests().items()}


def just_after_a_fork(draw: Draw) -> dict[str, Outcome]:
    """Windows in which the lineages still share most of their cells, and a strong trend."""
    cells = gc.simulate.lineages(4000, 1000, dynamic=1, effect=2.5, rng=draw.rng)
    fit = fit_of(cells, None, "weight", offset="log_depth")
    return {f"to {end}": Outcome(fit.test_early((0, end))) for end in (0.2, 0.45)}


def split_cells(draw: Draw, name: str, share: float, as_logs: bool = False) -> dict[str, Outcome]:
    """Real cells get a condition at random. In this `share` of them, some genes are thinned."""
    data, rng = draw.public(name), draw.rng
    seen = np.flatnonzero((data.X > 0).sum(axis=0) >= 20)
    counts = data.X[:, np.sort(rng.permutation(seen)[:240])].astype(int)
    is_treated, is_changed = rng.random(len(data)) < share, rng.random(counts.shape[1]) < 0.15
    kept = 0.8 if name == "paul2015" else 0.4
    counts = rng.binomial(counts, np.where(np.outer(is_treated, is_changed), kept, 1))
    depth = data.X.sum(axis=1) / data.X.sum(axis=1).mean()
    values, offset = (np.log1p(counts.T / depth).T, None) if as_logs else (counts, np.log(depth))
    options = {"family": "gaussian" if as_logs else "nb", "offset": offset, "donor": False}
    fit = fit_of(AnnData(values, data.obs), condition=is_treated, **options)
    outcomes = {kind: Outcome(fit.test_condition(kind), is_changed) for kind in KINDS[:2]}
    # A change of level is no change of shape, except on logs with a pseudocount.
    return outcomes | {"shape": Outcome(fit.test_condition("shape")[~is_changed])}


def shuffled(draw: Draw, name: str) -> dict[str, Outcome]:
    """Real counts, at other cells' times."""
    data, rng = draw.public(name), draw.rng
    obs = data.obs.iloc[rng.permutation(len(data))].set_axis(data.obs_names)
    seen = np.flatnonzero((data.X > 0).sum(axis=0) >= 20)
    options = {"genes": np.sort(rng.permutation(seen)[:240]), "offset": "library", "donor": False}
    tables = fit_of(AnnData(data.X, obs), **options).standard_tests()
    return {test: Outcome(table) for test, table in tables.items()}


timid = {"may_be_conservative": True}
NOISY = {"n_cells": 400, "mean": (5, 100), "theta": (0.2, 1), "effect": 3}
BENT = {"n_donors": 8, "donor_sd": (0.3, 0.4), "mean": (3, 50), "theta": (5, 30), "effect": 1}
UNLIKE = {"n_donors": 6, "donor_sd": (1.2, 0.1), "mean": (0.03, 0.2), "effect": 2.5}
CASES = [
    case("400 cells", simulated, 3, {"n_cells": 400}),
    case("150 cells, 4 lineages", simulated, 3, {"n_cells": 150, "n_lineages": 4}, **timid),
    case("low counts", simulated, 3, {"n_cells": 1000, "mean": (0.05, 0.5), "effect": 2}, **timid),
    case("sparse counts", simulated, 3, {"mean": (0.01, 0.05), "effect": 2.5}, **timid),
    case("noisy counts", simulated, 3, NOISY),
    case("long tails", simulated, 3, {"n_cells": 600, "mean": (2, 30)}, 1.0),
    case("8 donors", simulated, 3, {"n_donors": 8, "effect": 1}),
    case("4 paired donors", simulated, 2, {"n_donors": 4, "paired": True, "effect": 1}),
    case("4 donors", simulated, 3, {"n_donors": 4, "donor_sd": (0.15, 0.1), "effect": 1}),
    case("sparse counts, unlike donors", simulated, 3, UNLIKE, **timid),
    case("switched off from 0.5", switched_off, 2, 0.5),
    case("switched off from 5", switched_off, 2, 5),
    case("sparse counts, a small lineage", thin_side, 4, 0.1, **timid),
    case("a huge count in every gene", stray_counts, 2, 300, 200, **timid),
    case("60 cells", stray_counts, 4, 60, 0, **timid),
    case("8 donors with large bends", simulated, 2, BENT),
    case("just after a fork", just_after_a_fork, 3, **timid),
    real("paul2015, cells split", split_cells, 12, "paul2015", 0.5),
    real("paul2015, cells split, logs", split_cells, 12, "paul2015", 0.2, True),
    real("worm, cells split", split_cells, 10, "worm", 0.2, **timid),
    real("lps, cells split", split_cells, 24, "lps", 0.3),
    real("lps shuffled", shuffled, 20, "lps"),
    real("worm shuffled", shuffled, 8, "worm", **timid),
]
