"""Gene sets, on real samples and cells whose labels are shuffled or whose counts are thinned."""

from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

import genecurve as gc
from common import run_r

from .frame import Case, Draw, Outcome

N_THINNED = 4


@cache
def hallmark(folder: Path) -> dict[str, list[str]]:
    """By the ids of tb."""
    symbols = pd.read_csv(folder / "tb" / "symbols.csv", index_col=0).iloc[:, 0]
    lines = (folder / "genesets" / "h.all.v7.0.symbols.gmt").read_text().splitlines()
    fields = [line.split("\t") for line in lines]
    return {name: list(symbols.index[symbols.isin(genes)]) for name, _, *genes in fields}


def peers(draw: Draw, counts: pd.DataFrame, obs: pd.DataFrame, pathways: gc.GroupFit) -> dict:
    if not draw.with_peers:
        return {}
    matched = pathways.set_genes
    genes = counts.columns.get_indexer(matched["gene"]) + 1
    members = pd.DataFrame({"set": matched["set"].cat.codes + 1, "gene": genes})
    found = run_r("gene_sets.R", counts=counts.T, samples=obs, members=members)
    return {name: own.to_numpy() for name, own in found.items()}


def tb_split(size: float, share: float, log2_change: float, draw: Draw) -> dict[str, Outcome]:
    """In one of two random groups, this `share` of the genes of a few sets is thinned."""
    tb, sets, rng = draw.public("tb"), hallmark(draw.folder), draw.rng
    alike = np.flatnonzero(tb.obs["treatment"] == tb.obs["treatment"].iloc[0])
    counts = tb.to_df().iloc[rng.choice(alike, n := int(2 * size), replace=False)].astype(int)
    obs = pd.DataFrame({"group": np.repeat(["a", "b"], [n // 2, n - n // 2])}, counts.index)
    is_changed, values = np.zeros(len(sets), dtype=bool), counts.to_numpy(copy=True)
    is_thinned = np.zeros(counts.shape[1], dtype=bool)
    for chosen in rng.choice(len(sets), N_THINNED if share else 0, replace=False):
        genes = counts.columns.isin(list(sets.values())[chosen])
        genes &= rng.random(len(genes)) < share
        part = np.ix_(obs["group"] == rng.choice(["a", "b"]), genes)
        values[part] = rng.binomial(values[part], 2**-log2_change)
        is_changed[chosen], is_thinned = True, is_thinned | genes
    counts = pd.DataFrame(values, counts.index, counts.columns)
    pathways = gc.fit_groups(counts, "~ group", obs=obs, n_jobs=1).gene_sets(sets)
    # A set that only shares some thinned genes is neither changed nor null.
    is_touched = np.array([counts.columns[is_thinned].isin(own).any() for own in sets.values()])
    judged = is_changed | ~is_touched
    others = {name: own[judged] for name, own in peers(draw, counts, obs, pathways).items()}
    return {"group": Outcome(pathways.test()[judged], is_changed[judged], others)}


def tb_donors(draw: Draw) -> dict[str, Outcome]:
    tb, sets = draw.public("tb"), hallmark(draw.folder)
    donors, names = pd.factorize(tb.obs["donor"])
    obs = tb.obs.assign(group=draw.rng.permutation(np.resize(["a", "b"], len(names)))[donors])
    counts = tb.to_df().iloc[:, draw.rng.integers(3) :: 3]
    fit = gc.fit_groups(counts, "~ treatment + group", obs=obs, n_jobs=1)
    return {"group": Outcome(fit.gene_sets(sets).test())}


def random_sets(genes: pd.Index, rng: np.random.Generator) -> dict[str, np.ndarray]:
    sizes = np.geomspace(5, 150, 100).astype(int)
    return {str(i): rng.choice(genes, size, replace=False) for i, size in enumerate(sizes)}


def worm_depth(fold: float, draw: Draw) -> dict[str, Outcome]:
    """Real cells at random times, along which their depth falls by this `fold`."""
    worm, rng = draw.public("worm"), draw.rng
    counts = worm[:, rng.integers(5) :: 5].to_df().astype(int)
    time = rng.random(len(counts))
    counts[:] = rng.binomial(counts, fold ** -time[:, None])
    fit = gc.fit_lineages(counts, time, n_jobs=1)
    return {
        "association": Outcome(fit.gene_sets(random_sets(counts.columns, rng)).test_association())
    }


def autism_donors(draw: Draw) -> dict[str, Outcome]:
    """Real donors in random groups, with their cells at random times."""
    autism, rng = draw.public("autism"), draw.rng
    cells = autism[rng.integers(3) :: 3, rng.integers(5) :: 5].copy()
    donors, names = pd.factorize(cells.obs["donor"])
    group = rng.permutation(np.resize(["a", "b"], len(names)))[donors]
    time = rng.random(len(cells))
    fit = gc.fit_lineages(cells, time, condition=group, donor="donor", k=4, n_jobs=1)
    return {"condition": Outcome(fit.gene_sets(random_sets(cells.var_names, rng)).test_condition())}


CASES = [
    *(
        Case(f"tb, random {int(n)} v {round(n)}", partial(tb_split, n, 0, 0), 200, is_real=True)
        for n in (1.5, 2, 3, 6, 12)
    ),
    Case("tb, between random donors", tb_donors, 200, is_real=True),
    *(
        Case(
            f"tb, {n} v {n}, {share:.0%} of a set thinned by {change} log2",
            partial(tb_split, n, share, change),
            50,
            is_real=True,
        )
        for n, share, change in (
            (2, 0.6, 1),
            (3, 0.6, 0.6),
            (6, 0.6, 0.35),
            (12, 0.6, 0.25),
            (6, 0.15, 2),
        )
    ),
    Case("worm, depth falls fivefold", partial(worm_depth, 5), 20, is_real=True),
    Case("autism, between random donors", autism_donors, 40, is_real=True),
]
