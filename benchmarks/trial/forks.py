"""Forks: the test, the curves and their bands, and the intervals of the forks' times."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

import genecurve as gc

from .frame import Case, Draw, Outcome

FORK, SECOND_FORK = 0.4, 0.65
# How far a branch has moved, by the time since its fork.
RISES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "straight": lambda x: x / 0.6,
    "levels off": lambda x: -np.expm1(-x / 0.1),
    "starts gently": lambda x: (x / 0.6) ** 2,
    "a switch": lambda x: -np.expm1(-((x / 0.2) ** 3)),
    "rises and returns": lambda x: np.sin(np.pi * np.minimum(x / 0.3, 1)),
    "crosses": lambda x: np.sin(2.8 * np.pi * x / 0.6),
}


@dataclass(frozen=True)
class Design:
    rise: str
    n_cells: int = 1500
    n_genes: int = 200
    size: float = 1.0
    log_mean: float = 0.5
    most_delay: float = 0  # Three quarters of the diverging genes start up to this much later.
    n_donors: int = 0
    is_soft: bool = False


def counts_of(links: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return rng.poisson(rng.gamma(3, np.exp(links) / 3))


def simulated(design: Design, is_estimated: bool, draw: Draw) -> dict[str, Outcome]:
    """A fifth of the genes diverge, on either branch. All have a curved trend."""
    rng, n_cells, n_genes = draw.rng, design.n_cells, design.n_genes
    time, chance = rng.random(n_cells), rng.beta(0.4, 0.4, n_cells)
    second, depth = rng.random(n_cells) < chance, rng.normal(0, 0.3, n_cells)
    sizes = design.size * rng.uniform(0.5, 1.5, n_genes) * rng.choice([-1, 1], n_genes)
    sizes[n_genes // 5 :] = 0
    starts = FORK + rng.uniform(0, design.most_delay, n_genes) * (np.arange(n_genes) % 4 > 0)
    moves_on, levels = rng.random(n_genes) < 0.5, rng.normal(design.log_mean, 1, n_genes)
    trends = rng.normal(0, 0.4, (2, n_genes))

    def links(times: np.ndarray, on_second: np.ndarray) -> np.ndarray:
        shared = levels + np.cos(np.pi * np.outer(times, [1, 2])) @ trends
        rise = RISES[design.rise](np.maximum(times[:, None] - starts, 0))
        return shared + sizes * rise * (on_second[:, None] == moves_on)

    own, donor = links(time, second) + depth[:, None], None
    if design.n_donors:
        donor = rng.integers(design.n_donors, size=n_cells)
        shifts, slopes = rng.normal(0, 0.3, (2, design.n_donors, n_genes))
        own += shifts[donor] + slopes[donor] * ((time - FORK).clip(0) * (second - 0.5))[:, None]
    branch = np.column_stack([1 - chance, chance]) if design.is_soft else second + 1
    fit_with = partial(gc.fit_branches, counts_of(own, rng), time, branch, offset=depth, n_jobs=1)
    if is_estimated:
        return {"estimated": dated(fit_with("estimate", donor=donor), 1, FORK, sizes != 0)}

    fit = fit_with(FORK, donor=donor)
    table, end = fit.test_divergence(), np.full(2, fit.curves["end"].min())
    truth = np.diff(links(end, np.array([False, True])), axis=0)[0] / np.log(2)
    is_covered = (table["log2_fold_change_lower"] <= truth) & (
        truth <= table["log2_fold_change_upper"]
    )
    curves = fit.predict(genes=np.flatnonzero(sizes), n_points=20)
    places = curves.iloc[:40]
    means = np.exp(links(places["time"].to_numpy(), places["lineage"].to_numpy() == "2"))
    in_band = curves["lower"].le(true := means.T[sizes != 0].ravel()) & curves["upper"].ge(true)
    peers = {"df=1": table["pvalue_linear"].to_numpy()}
    return {
        "test and effect": Outcome(table, sizes != 0, peers, is_covered=is_covered[sizes != 0]),
        "bands": Outcome(table, None, is_covered=in_band),
    }


def dated(fit: gc.BranchFit, fork: int, truth: float, is_changed: np.ndarray) -> Outcome:
    """The fork's test, and whether its interval holds its time."""
    lower, upper = fit.forks.loc[fork, ["lower", "upper"]]
    table = fit.test_divergence(fork)
    table.attrs = {"time": fit.forks.loc[fork, "time"], "width": upper - lower}
    return Outcome(table, is_changed, is_covered=np.array([lower <= truth <= upper]))


def tree(rise: str, is_soft: bool, draw: Draw) -> dict[str, Outcome]:
    """A parts from B and C, and then C from B. B ends early, and the first fork's genes bend."""
    rng, n_genes = draw.rng, 200
    time, chances = rng.random(3000), rng.dirichlet([0.3, 0.3, 0.3], 3000)
    chances[time > 0.85, 1] = 0
    chances /= chances.sum(axis=1, keepdims=True)
    fate = (rng.random((3000, 1)) > chances.cumsum(axis=1)[:, :2]).sum(axis=1)
    first, second = np.arange(n_genes) < 80, np.arange(n_genes) >= 160
    signs, links = rng.choice([-1, 1], n_genes), rng.normal(0.5, 1, n_genes)
    moved = RISES[rise]((time - 0.25).clip(0)) + np.sin(np.pi * (time - 0.6).clip(0) / 0.4)
    links = links + np.outer(moved * (fate > 0), first * signs)
    links += np.outer(RISES[rise]((time - SECOND_FORK).clip(0)) * (fate == 2), 2 * second * signs)
    branch = pd.DataFrame(chances, columns=[*"ABC"]) if is_soft else np.array([*"ABC"])[fate]
    fit = gc.fit_branches(
        counts_of(links, rng), time, branch, ["A", ["B", "C"]], offset=None, n_jobs=1
    )
    return {
        "first fork": dated(fit, 1, 0.25, first),
        "second fork": dated(fit, 2, SECOND_FORK, second),
        "own times at the second": Outcome(fit.divergence_times(2), second),
    }


def thinned(name: str, rise: str, draw: Draw) -> dict[str, Outcome]:
    """One real lineage with mock branches. A fifth of the genes are thinned on one of them."""
    rng, cells = draw.rng, draw.public(name)
    cells = cells[cells.obs["weight_1"] > 0.5]
    counts = np.asarray(cells.to_df(), dtype=int)
    counts = counts[:, (counts > 0).sum(axis=0) >= 100][:, :250]
    time, n_genes = cells.obs["pseudotime_1"].rank(pct=True).to_numpy(), counts.shape[1]
    second = rng.random(len(time)) < 0.4
    sizes = (rng.random(n_genes) < 0.2) * rng.uniform(1, 2, n_genes)
    on_branch = second[:, None] == (rng.random(n_genes) < 0.5)
    kept = np.exp(-sizes * on_branch * RISES[rise]((time - FORK).clip(0))[:, None])
    fit = gc.fit_branches(rng.binomial(counts, kept), time, second + 1, n_jobs=1)
    return {"estimated": dated(fit, 1, FORK, sizes > 0)}


def switched_on(name: str, draw: Draw) -> dict[str, Outcome]:
    """Real counts at random times and on random branches. A tenth of the genes start only late."""
    rng, cells = draw.rng, draw.public(name)
    seen = np.flatnonzero((cells.X > 0).sum(axis=0) >= 20)
    counts = cells.X[:, rng.permutation(seen)[:240]].astype(int)
    time, branch = rng.random(len(cells)), rng.integers(2, size=len(cells)) + 1
    is_changed, offset = np.arange(counts.shape[1]) < 24, np.log(cells.X.sum(axis=1))
    counts[np.ix_(time < 0.6, is_changed)] = 0
    outcomes = {}
    for df in ("auto", 1):
        fit = gc.fit_branches(counts, time, branch, FORK, df=df, offset=offset, n_jobs=1)
        table = fit.table().query("lineage == '1'").set_index("gene").loc[fit.genes.index]
        is_obvious = is_changed & ((counts[branch == 1] > 0).sum(axis=0) >= 25)
        outcomes[f"change, df={df}"] = Outcome(table, is_changed, is_obvious=is_obvious)
    return outcomes


DESIGNS = {
    **{rise: Design(rise) for rise in RISES},
    "weak": Design("straight", size=0.4),
    "sparse": Design("levels off", log_mean=-2, size=1.5),
    "200 cells": Design("levels off", 200, size=1.5),
    "20,000 cells, levels off": Design("levels off", 20_000, 60),
    "20,000 cells, a switch": Design("a switch", 20_000, 60),
    "most genes start late": Design("levels off", 3000, most_delay=0.4),
    "6 donors": Design("levels off", n_donors=6),
    "probabilities": Design("levels off", is_soft=True),
}
CASES = [
    *(
        Case(name, partial(simulated, design, False), 6, is_quick=name == "levels off")
        for name, design in DESIGNS.items()
    ),
    *(
        Case(f"dating, {name}", partial(simulated, design, True), 20, may_be_conservative=True)
        for name, design in DESIGNS.items()
    ),
    *(
        Case(f"dating a tree, {name}", partial(tree, rise, is_soft), 10, may_be_conservative=True)
        for name, rise, is_soft in (
            ("straight", "straight", False),
            ("levels off", "levels off", False),
            ("probabilities", "levels off", True),
        )
    ),
    *(
        Case(
            f"dating, {name}, {rise}",
            partial(thinned, name, rise),
            20,
            is_real=True,
            may_be_conservative=True,
        )
        for name in ("paul2015", "worm", "lps")
        for rise in ("straight", "levels off", "starts gently")
    ),
    *(
        Case(
            f"{name}, off in the trunk",
            partial(switched_on, name),
            20,
            is_real=True,
            may_be_conservative=True,
        )
        for name in ("paul2015", "worm", "lps")
    ),
]
