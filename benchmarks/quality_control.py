"""How often quality control flags clean studies, and finds labels that were swapped on purpose.

Usage: quality_control.py DATA, a folder with the count sets.
"""

from common import gc, read_set, row, seconds

import sys
from pathlib import Path

import numpy as np

DATA, REPEATS = Path(sys.argv[1]), 30
rng = np.random.default_rng(0)
tb, tcell = read_set(DATA, "tb"), read_set(DATA, "tcell")
is_good = tb.obs.groupby("donor", observed=True)["kept_by_authors"].transform("all")


def quality(samples, formula):
    """The check reads every gene, so one is enough to fit, by the quickest method."""
    gene = [int(np.asarray(samples.X.sum(axis=0)).argmax())]
    options = {"method": "voom", "unit": "sample", "donor": False, "n_jobs": 1}
    return gc.fit_groups(samples, formula, genes=gene, **options).quality()


def swap_is_named(samples, formula, column, shared, n_swaps):
    """Each swap is of two samples that differ in `column`, and not in the `shared` columns."""
    samples, obs, partners = samples.copy(), samples.obs, {}
    blocks = [own for _, own in obs.groupby(shared, observed=True)] if shared else [obs]
    blocks = [own for own in blocks if own[column].nunique() > 1]
    for block in rng.choice(len(blocks), n_swaps, replace=False):
        a, b = (rng.choice(own.index) for _, own in blocks[block].groupby(column, observed=True))
        rows = obs.index.get_indexer([a, b])
        samples.X[rows] = samples.X[rows[::-1]]
        partners |= {a: b, b: a}
    return quality(samples, formula).samples["likely_swap"].dropna().to_dict() == partners


def outlier_is_named(samples, formula):
    """One sample's genes are each multiplied by a random factor, with an SD of 2 in log2."""
    samples, odd = samples.copy(), rng.integers(samples.n_obs)
    samples.X[odd] = np.rint(samples.X[odd] * 2 ** rng.normal(0, 2, samples.n_vars))
    return quality(samples, formula).samples["outlier"].iloc[odd]


def measure(name, draw, formula, column=None, shared=(), n_swaps=1, is_fixed=False):
    studies = [draw() for _ in range(1 if is_fixed else REPEATS)]
    clean = [quality(own, formula).samples for own in studies]
    named, tries = "-", studies * REPEATS if is_fixed else studies
    if column:
        named = sum(swap_is_named(own, formula, column, list(shared), n_swaps) for own in tries)
    outliers = sum(outlier_is_named(own, formula) for own in tries[:10])
    swaps = sum(own["likely_swap"].notna().any() for own in clean)
    row(name, len(studies), swaps, sum(own["outlier"].any() for own in clean), named, outliers)


def tb_pairs(count):
    donors = rng.choice(tb.obs["donor"][is_good].unique(), count, replace=False)
    return tb[tb.obs["donor"].isin(donors)].copy()


def random_labels(count):
    alike = np.flatnonzero(is_good & (tb.obs["treatment"] == rng.choice(["noninf", "infect"])))
    samples = tb[rng.choice(alike, 2 * count, replace=False)].copy()
    samples.obs["treatment"] = list("ab") * count
    samples.obs["donor"] = [f"d{i // 2}" for i in range(2 * count)]
    return samples


def tcell_pairs():
    obs = tcell.obs
    is_kept = (obs["time"] == rng.choice([6, 12, 24, 48, 72])) & (
        obs["donor"] != f"D{rng.integers(1, 5)}"
    )
    return tcell[is_kept].copy()


row(
    "study",
    "clean studies",
    "with a swap",
    "with an outlier",
    f"swaps named, of {REPEATS}",
    "outliers named, of 10",
)
by_time = "~ factor(time) * "
for name, samples, formula, column, shared in (
    ("tb", tb, "~ donor + treatment", "treatment", ["donor"]),
    (
        "tcell",
        tcell[tcell.obs["time"] > 0].copy(),
        f"~ donor + {by_time[2:]}condition",
        "condition",
        ["donor", "time"],
    ),
    ("cll", read_set(DATA, "cll"), by_time + "condition", "condition", ["time"]),
    ("pasilla", read_set(DATA, "pasilla"), "~ type + condition", "condition", ["type"]),
    ("fission", read_set(DATA, "fission"), by_time + "condition", "condition", ["time"]),
    ("liver_diet", read_set(DATA, "liver_diet"), by_time + "diet", "diet", ["time"]),
):
    measure(name, lambda own=samples: own, formula, column, shared, is_fixed=True)
paired = "~ donor + treatment", "treatment", ["donor"]
for count in (3, 4, 6):
    measure(f"tb, {count} pairs", lambda n=count: tb_pairs(n), *paired)
measure("tb, 6 pairs, two swaps", lambda: tb_pairs(6), *paired, n_swaps=2)
measure("tcell, 3 pairs", tcell_pairs, "~ donor + condition", "condition", ["donor"])
for count in (3, 4, 6):
    measure(
        f"simulated, {count} pairs",
        lambda n=count: gc.simulate.groups(n, paired=True, rng=rng),
        *("~ donor + condition", "condition", ["donor"]),
    )
measure(
    "simulated, 3 against 3", lambda: gc.simulate.groups(3, rng=rng), "~ condition", "condition"
)
for count in (3, 6):
    measure(f"tb, random labels, {count} pairs", lambda n=count: random_labels(n), paired[0])
    measure(
        f"tb, random labels, {count} against {count}",
        lambda n=count: random_labels(n),
        "~ treatment",
    )

row("data", "seconds")
for n_samples, n_genes in ((12, 20_000), (2000, 5000)):
    samples = gc.simulate.groups(n_samples // 2, n_genes)
    fit = gc.fit_groups(samples, "~ condition", method="voom", unit="sample", donor=False, n_jobs=1)
    row(f"{n_samples:,} samples by {n_genes:,} genes", seconds(fit.quality))
cells = gc.simulate.lineages(10**6, 20, n_conditions=2, n_donors=20)
fit = gc.fit_lineages(
    cells, "pseudotime", "weight", condition="condition", donor="donor", genes=[0], n_jobs=1
)
row("1,000,000 cells of 20 donors by 20 genes", seconds(fit.quality, 1))
