"""Nulls made from public or simulated data, by shuffling, splitting and thinning."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import anndata
import numpy as np
import pandas as pd

import genecurve as gc

from .frame import Draw, Outcome

GENES_PER_DRAW, SIMULATED_GENES = 250, 1250

Rng = np.random.Generator
Tables = dict[str, pd.DataFrame]


class Null(NamedTuple):
    run: Callable[[Draw], dict[str, Outcome]]
    is_real: bool


def public(draw: Draw, name: str) -> Any:
    data = draw.public(name)
    if name == "kang":
        data = anndata.AnnData(
            data.X, data.obs.assign(pseudotime=np.linspace(0, 1, len(data))), data.var
        )
    return data


def simulated(kind: str, *design: Any, **options: Any) -> Callable[..., Any]:
    return partial(getattr(gc.simulate, kind), *design, n_genes=SIMULATED_GENES, **options)


def shuffled(data: Any, rng: Rng, within: str | None = None) -> Any:
    """The annotations move together among the rows that share `within`. Depth stays with counts."""
    order = np.arange(len(data))
    for rows in data.obs.groupby(within or 0 * order, observed=True).indices.values():
        order[rows] = rng.permutation(rows)
    return anndata.AnnData(data.X, obs=data.obs.iloc[order].set_axis(data.obs_names), var=data.var)


def labelled(data: Any, rng: Rng, unit: str | None = None, within: str | None = None) -> Any:
    """`condition` becomes a random half of the units, by default rows, that share `within`.

    With few units a draw can be the real condition, which is no null, so that one is drawn again.
    """
    obs = data.obs.copy()
    units = pd.factorize(obs[unit] if unit else obs.index)[0]
    blocks = obs[within].to_numpy() if within else np.zeros(units.max() + 1)
    while True:
        ranks = pd.Series(rng.random(len(blocks))).groupby(blocks).rank().to_numpy()
        obs["condition"] = np.where(ranks[units] % 2, "A", "B")
        real = data.obs.get("condition", pd.Series(0, obs.index))
        if real.nunique() != 2 or len(set(zip(real, obs["condition"], strict=True))) > 2:
            return anndata.AnnData(data.X, obs=obs, var=data.var)


def one_time(data: Any, rng: Rng) -> Any:
    return data[data.obs["time"] == rng.choice(data.obs["time"])].copy()


def some(data: Any, rng: Rng, n: int, per: str | None = None) -> Any:
    obs = data.obs.groupby(per, observed=True) if per else data.obs
    return data[obs.sample(n, random_state=rng).index].copy()


def log_normal(data: Any, rng: Rng) -> Any:
    """Flat counts around the simulated means, with a longer tail than the negative binomial's."""
    means = np.outer(np.exp(data.obs["log_depth"]), data.var["mean"])
    noise = rng.lognormal(0, 0.8 * rng.lognormal(0, 0.2, data.n_vars), data.shape)
    return anndata.AnnData(rng.poisson(means * noise), data.obs, data.var)


def thinned(data: Any, rng: Rng, share: float, along: str, branch: str | None = None) -> Any:
    """A fifth of the genes fall by this share as `along` rises, which also moves the library size.

    Counts are dropped at random. The change is a step for the condition, and otherwise starts
    halfway, on the branch if given.
    """
    rank = data.obs[along].rank(pct=True).fillna(0).to_numpy()
    loss = share * (rank > 0.5 if along == "condition" else np.maximum(2 * rank - 1, 0))
    loss *= data.obs["branch"].to_numpy() == branch if branch else 1
    chosen, counts = rng.random(data.n_vars) < 0.2, data.X.astype(int)
    counts[:, chosen] = rng.binomial(counts[:, chosen], 1 - loss[:, None])
    return anndata.AnnData(counts, obs=data.obs, var=data.var.assign(thinned=chosen))


def ask(tests: Any, data: Any, rng: Rng, log: bool = False, **options: Any) -> Tables:
    """Tests the null genes that are well seen: all if simulated, and otherwise a fresh sample."""
    counts, is_simulated = data.X, "log_depth" in data.obs
    seen = (counts != 0).sum(axis=0) >= 20 if len(data) >= 100 else counts.mean(axis=0) >= 10
    if not is_simulated:
        options["genes"] = genes = np.sort(rng.permutation(np.flatnonzero(seen))[:GENES_PER_DRAW])
    else:
        diverging = data.var.get("diverging", False)
        genes = np.flatnonzero((seen | (counts % 1).any()) & np.logical_not(diverging))
    if log:
        depth = np.exp(data.obs["log_depth"].to_numpy()) if is_simulated else counts.sum(axis=1)
        data = anndata.AnnData(np.log1p(counts.T * (depth.mean() / depth)).T, data.obs, data.var)
    marks = data.var.iloc[genes].filter(["thinned"])
    return {name: marks.join(table) for name, table in tests(data, **options).items()}


def null(tests: Any, source: Any, *steps: Any, **options: Any) -> Null:
    """`source` is a public set's name, or a simulator. Each step takes the data and a generator."""

    def run(draw: Draw) -> dict[str, Outcome]:
        data = public(draw, source) if isinstance(source, str) else source(rng=draw.rng)
        for step in steps:
            data = step(data, draw.rng)
        tables = ask(tests, data, draw.rng, **options)
        return {
            name: Outcome(own, np.asarray(own.get("thinned", False)))
            for name, own in tables.items()
        }

    return Null(run, isinstance(source, str))
