"""Null rates of every default test, on simulations and on nulls made from public data.

A cell gives the percentages of p-values below 0.05 and below 0.001. Genes are correlated, so a rate
above its limit comes with its standard error over draws, and is bold if it is two of them above.
The "signal" table mixes in real changes, and gives the shares of them found and of false
discoveries. The last table sums up each test over its nulls.
"""

from common import gc, read_set, row

import argparse
import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import anndata
import numpy as np
import pandas as pd

# By level, the highest acceptable percentage of null genes; and the same for false discoveries.
LIMITS, MOST_FALSE = {0.05: 6.5, 0.001: 0.35}, 8.0
GENES_PER_DRAW, SIMULATED_GENES = 250, 1250

Rng = np.random.Generator
Tables = dict[str, pd.DataFrame]
# A name, a number of draws, and what makes one draw's tables.
Nulls = Iterator[tuple[str, int, Callable[[Rng], Tables]]]


# The data of a null.


@cache
def public(name: str) -> Any:
    data = read_set(arguments.data, name)
    if name == "kang":
        data.obs["pseudotime"] = np.linspace(0, 1, len(data))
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


def null(tests: Any, source: Any, *steps: Any, **options: Any) -> Callable[[Rng], Tables]:
    """`source` is a public set's name, or a simulator. Each step takes the data and a generator."""

    def draw(rng: Rng) -> Tables:
        data = public(source) if isinstance(source, str) else source(rng=rng)
        for step in steps:
            data = step(data, rng)
        return ask(tests, data, rng, **options)

    return draw


# The tests of each model.


def lineage_tests(data: Any, flat: bool = True, **options: Any) -> Tables:
    fit = gc.fit_lineages(data, **{"donor": False} | options)
    tables = {"association": fit.test_association(), "start vs end": fit.test_start_vs_end()}
    tables = tables if flat else {}
    if len(fit.lineages) > 1:
        early = np.nanquantile(data.obs.filter(like="pseudotime").iloc[:, 0], [0.2, 0.5])
        tables |= {"end": fit.test_end(), "pattern": fit.test_pattern()}
        tables["early"] = fit.test_early(tuple(early))
    return tables


def kinds(fit: Any) -> Tables:
    return {kind: fit.test_condition(kind) for kind in ("any", "level", "shape")}


def condition_tests(data: Any, **options: Any) -> Tables:
    return kinds(gc.fit_lineages(data, condition="condition", **options))


def timecourse_tests(data: Any, flat: bool = True, **options: Any) -> Tables:
    fit = gc.fit_timecourse(data, "time", **options)
    tables = {"time": fit.test_time(), "non-linearity": fit.test_nonlinearity()} if flat else {}
    return tables | (kinds(fit) if fit.conditions else {})


def lone_gene_tests(data: Any) -> Tables:
    fits = (
        gc.fit_timecourse(data[:, [gene]], "time", offset="log_depth") for gene in data.var_names
    )
    return {"time": pd.concat(fit.test_time() for fit in fits)}


def with_noise_terms(data: Any, rng: Rng) -> Any:
    data, n = labelled(data, rng), len(data)
    data.obs = data.obs.assign(
        x=rng.random(n), z=rng.normal(size=n), plate=rng.permutation(n) % 6
    ).astype({"plate": "category"})
    return data


def additive_tests(data: Any, **options: Any) -> Tables:
    terms = {"factor": "condition", "number": "z", "smooth": "s(x", "random": "s(plate"}
    formula = "~ condition + z + s(time, k=5) + s(x, k=5) + s(plate, bs='re')"
    table = gc.fit_gam(data, formula, **options).summary().set_index("gene")
    return {name: table[table["term"].str.startswith(term)] for name, term in terms.items()}


def fork_tests(data: Any, point: float, **options: Any) -> Tables:
    fit = partial(gc.fit_branches, data, "pseudotime", **options)
    estimated = fit("branch")
    tables = {
        "default": (default := fit("branch", point).test_divergence()),
        "df=1": default.assign(pvalue=default["pvalue_linear"]),
        "df=3": fit("branch", point, df=3).test_divergence(),
        "estimated": estimated.test_divergence(),
        "own time": estimated.divergence_times(),
    }
    if "log_depth" in data.obs:
        tables["robust=False"] = fit("branch", point, robust=False).test_divergence()
    if "probability_1" in data.obs and "donor" not in options:
        tables["probabilities"] = fit(["probability_1", "probability_2"], point).test_divergence()
    return tables


def as_fork(data: Any, rng: Rng) -> Any:
    """The first lineage, with two branches that are drawn at random and of unequal size."""
    data = data[data.obs["weight_1"] > 0].copy()
    chance = rng.beta(0.6, 0.3, len(data))
    data.obs = data.obs.assign(
        pseudotime=data.obs["pseudotime_1"].rank(pct=True),
        branch=np.where(rng.random(len(data)) < chance, "1", "2"),
        probability_1=chance,
        probability_2=1 - chance,
    )
    return data


def group_tests(data: Any, formula: str = "~ condition", **options: Any) -> Tables:
    fit = partial(gc.fit_groups, data, formula, **options)
    if data.X.dtype.kind == "f" and (data.X % 1).any():
        return {"default": fit().test()}
    return {"default": fit().test(), **{own: fit(method=own).test() for own in ("voom", "wald")}}


def break_tests(data: Any, time: str = "time", flat: bool = True, **options: Any) -> Tables:
    tables = {"any change": gc.changepoints(data, time, **options).genes} if flat else {}
    return tables | {"bend": gc.fit_segmented(data, time, **options).genes}


# The nulls.

CELL_SETS = ("paul2015", "worm", "lps", "bone_marrow", "sclane_sim", "kang")
SCALES = {"": False, ", logs": True}
FAMILIES = ("nb", "gaussian")
# Every gene has a strong trend, which the lineages and conditions share.
TREND = {"n_cells": 3000, "dynamic": 1, "effect": 2.5}
TRENDS: dict[str, dict[str, Any]] = {
    "400 cells": {"n_cells": 400},
    "3,000 cells, hard": {"soft": False},
    "3,000 cells, 4 lineages": {"n_lineages": 4},
    "3,000 cells, sparse": {"mean": (0.01, 0.05)},
    "20,000 cells": {"n_cells": 20_000},
}


def lineages() -> Nulls:
    for name in CELL_SETS:
        for scale, log in SCALES.items():
            yield f"{name} shuffled{scale}", 24, null(lineage_tests, name, shuffled, log=log)
    few = partial(some, n=300)
    yield "paul2015 shuffled, 300 cells", 40, null(lineage_tests, "paul2015", few, shuffled)
    within = partial(shuffled, within="donor")
    draw = null(lineage_tests, "bone_marrow", within, donor="donor")
    yield "bone_marrow shuffled within donors", 40, draw
    for n, size, soft in ((100, 1, False), (100, 5, True), (500, 2, False), (20_000, 2, True)):
        cells = simulated("lineages", n, n_lineages=size, soft=soft, dynamic=0)
        yield (
            f"simulated, {n} cells, {size} {'soft' if soft else 'hard'}",
            4,
            null(lineage_tests, cells),
        )
    for name, design in TRENDS.items():
        cells = simulated("lineages", **{**TREND, **design})
        yield (
            f"simulated trend, {name}",
            4,
            null(lineage_tests, cells, flat=False, offset="log_depth"),
        )


def conditions() -> Nulls:
    for name in ("paul2015", "worm", "lps"):
        for scale, log in SCALES.items():
            draw = null(condition_tests, name, labelled, donor=False, log=log)
            yield f"{name}, cells split{scale}", 24, draw
    for scale, log in SCALES.items():
        draw = null(
            condition_tests, "bone_marrow", partial(labelled, unit="donor"), donor="donor", log=log
        )
        yield f"bone_marrow, donors split{scale}", 40, draw
    draw = null(condition_tests, "bone_marrow", partial(labelled, within="donor"), donor="donor")
    yield "bone_marrow, each donor's cells split", 40, draw
    draw = null(condition_tests, "worm", partial(labelled, unit="batch"), donor="batch")
    yield "worm, batches split", 24, draw
    donors: dict[str, dict[str, Any]] = {
        "8 donors": {"n_donors": 8},
        "6 donors": {"n_donors": 6},
        "4 paired donors": {"n_donors": 4, "paired": True},
    }
    for name, design in (TRENDS | donors).items():
        cells = simulated("lineages", n_conditions=2, **{**TREND, **design})
        donor = name in donors and "donor"
        yield (
            f"simulated trend, {name}",
            4,
            null(condition_tests, cells, donor=donor, offset="log_depth"),
        )


def timecourses() -> Nulls:
    for scale, log in SCALES.items():
        own = partial(null, timecourse_tests, log=log)
        yield f"fission shuffled{scale}", 60, own("fission", shuffled, condition="condition")
        twelve = partial(some, n=2, per="time")
        yield f"fission shuffled, 12 samples{scale}", 60, own("fission", twelve, shuffled)
        draw = own("fission", partial(labelled, within="time"), condition="condition", flat=False)
        yield f"fission, each time's samples split{scale}", 60, draw
        yield f"cll shuffled{scale}", 60, own("cll", shuffled, condition="condition")
        draw = own("cll", partial(shuffled, within="donor"), subject="donor")
        yield f"cll shuffled within patients{scale}", 60, draw
        split = partial(labelled, unit="donor")
        draw = own("cll", split, condition="condition", subject="donor", flat=False)
        yield f"cll, patients split{scale}", 40, draw
    yield "lps shuffled", 24, null(timecourse_tests, "lps", shuffled)
    steps = simulated("timecourse", dynamic=0), log_normal
    yield "log-normal, 6 times x 3", 6, null(timecourse_tests, *steps)
    series = {"times": range(12), "rho": 0.6, "subject_sd": 0.3}
    designs: dict[str, dict[str, Any]] = {
        "6 times x 2": {"n_replicates": 2},
        "12 times": {"times": range(12), "n_replicates": 1},
        "6 times x 3 x 2 conditions": {"n_conditions": 2},
        "4 subjects, rho 0.6": {**series, "n_replicates": 4},
        "2 against 2 subjects, rho 0.6": {**series, "n_replicates": 2, "n_conditions": 2},
        "one series of 48, rho 0.6": {"times": range(48), "n_replicates": 1, "rho": 0.6},
    }
    for family in FAMILIES:
        for name, design in designs.items():
            samples = simulated("timecourse", dynamic=0, family=family, **design)
            options = {
                "condition": "condition" if "n_conditions" in design else None,
                "subject": "subject" if "subject_sd" in design else None,
            }
            yield f"simulated {family}, {name}", 6, null(timecourse_tests, samples, **options)
        lone = partial(gc.simulate.timecourse, range(48), 1, 100, dynamic=0, rho=0.6, family=family)
        yield f"simulated {family}, that series a gene at a time", 5, null(lone_gene_tests, lone)


def additive() -> Nulls:
    for name in ("fission", "cll"):
        for scale, log in SCALES.items():
            draw = null(additive_tests, name, with_noise_terms, log=log)
            yield f"{name}, random terms{scale}", 60, draw
    for family in FAMILIES:
        samples = simulated("timecourse", range(12), dynamic=0.5, family=family)
        yield f"simulated {family}", 6, null(additive_tests, samples, with_noise_terms)


def uneven(cells: Any, rng: Rng) -> Any:
    """The second branch becomes thinner, and ends sooner. That would falsify the probabilities."""
    late = (cells.obs["pseudotime"] > 0.85) | (rng.random(len(cells)) < 0.5)
    cells = cells[~((cells.obs["branch"] == "2") & late)].copy()
    del cells.obs["probability_1"]
    return cells


def forks() -> Nulls:
    for name in ("paul2015", "worm", "lps"):
        for scale, log in SCALES.items():
            draw = null(fork_tests, name, as_fork, point=0.4, log=log)
            yield f"{name}, random branches{scale}", 20, draw
    draw = null(fork_tests, "bone_marrow", as_fork, point=0.4, donor="donor")
    yield "bone_marrow, random branches in donors", 30, draw
    for name, family, log in (
        ("nb", "nb", False),
        ("logs", "nb", True),
        ("gaussian", "gaussian", False),
    ):
        design = {"dynamic": 1, "diverging": 0.1, "effect": 2, "certainty": 1, "family": family}
        options = {"point": 0.4, "log": log, "offset": None if log else "log_depth"}
        own = partial(null, fork_tests, simulated("branches", 1000, **design), **options)
        yield f"simulated trend, {name}", 5, own()
        yield f"simulated trend, {name}, uneven", 5, own(uneven)


def summed(data: Any, rng: Rng, by: list[str]) -> Any:
    return gc.pseudobulk(data, by)


def groups() -> Nulls:
    own = partial(null, group_tests)
    for name in ("fission", "cll"):
        yield f"{name} split", 100, own(name, labelled)
        yield f"{name}, one time split", 100, own(name, one_time, labelled)
        yield f"{name}, one time split, logs", 100, own(name, one_time, labelled, log=True)
    draw = own("fission", partial(labelled, within="time"), formula="~ C(time) + condition")
    yield "fission, each time's samples split", 100, draw
    pairs = partial(some, n=2, per="donor"), partial(labelled, within="donor")
    yield "cll, 6 pairs", 100, own("cll", *pairs, formula="~ donor + condition")
    yield "pasilla split", 100, own("pasilla", labelled)
    yield (
        "bone_marrow, donors split",
        100,
        own("bone_marrow", partial(summed, by=["donor"]), labelled),
    )
    steps = partial(labelled, within="sample"), partial(summed, by=["sample", "condition"])
    yield "kang, each sample's cells split", 60, own("kang", *steps, formula="~ sample + condition")
    yield "kang, cells split", 20, own("kang", labelled, unit="cell")
    for n in (2, 3, 10, 50):
        yield f"simulated, {n} against {n}", 8, own(simulated("groups", n, responsive=0))
    for n in (3, 10):
        samples = simulated("groups", n, responsive=0)
        yield f"log-normal, {n} against {n}", 8, own(samples, log_normal)
    for n in (2, 70):
        pairs = simulated("groups", n, responsive=0, paired=True)
        yield f"simulated, {n} pairs", 8, own(pairs, formula="~ donor + condition")
    yield "simulated, 4 groups of 3", 8, own(simulated("groups", responsive=0, n_conditions=4))
    samples = simulated("groups", 6, responsive=0)
    yield "simulated, a number", 8, own(samples, with_noise_terms, formula="~ condition + z")


def breaks() -> Nulls:
    for scale, log in SCALES.items():
        own = partial(null, break_tests, log=log)
        for name in ("fission", "cll"):
            yield f"{name} shuffled{scale}", 60, own(name, shuffled)
            yield (
                f"{name} shuffled, 12 samples{scale}",
                60,
                own(name, partial(some, n=12), shuffled),
            )
        for name in ("lps", "paul2015", "sclane_sim"):
            steps = partial(some, n=300), shuffled
            yield f"{name} shuffled, 300 cells{scale}", 20, own(name, *steps, time="pseudotime_1")
    for family in FAMILIES:
        for n in (12, 24, 200):
            series = simulated("breaks", n, shapes=["flat"], family=family)
            yield (
                f"simulated {family}, {n} points",
                6,
                null(break_tests, series, offset="log_depth"),
            )
        lines = simulated("breaks", 12, shapes=["linear"], family=family)
        yield (
            f"simulated {family}, 12 points on a line",
            6,
            null(break_tests, lines, flat=False, offset="log_depth"),
        )


def signal() -> Nulls:
    """Real nulls with a change mixed in."""

    def main_test(tests: Any, name: str, data: Any, **options: Any) -> Tables:
        return {"found / false, %": tests(data, **options)[name]}

    def case(tests: Any, name: str, *steps: Any, **options: Any) -> Callable[[Rng], Tables]:
        return null(partial(main_test, tests, name), *steps, **options)

    late = partial(thinned, share=0.5, along="pseudotime_1")
    by_time = partial(thinned, share=0.9, along="time")
    halved = partial(thinned, share=0.5, along="condition")
    slightly = partial(thinned, share=0.2, along="condition")
    for test in ("association", "pattern"):
        yield f"{test}, paul2015", 20, case(lineage_tests, test, "paul2015", shuffled, late)
    draw = case(condition_tests, "any", "paul2015", labelled, slightly, donor=False)
    yield "condition, paul2015", 20, draw
    steps = "bone_marrow", partial(labelled, unit="donor"), halved
    yield "condition, bone_marrow's donors", 30, case(condition_tests, "any", *steps, donor="donor")
    steps = "paul2015", as_fork, partial(late, share=0.7, branch="2")
    yield "fork, paul2015", 10, case(fork_tests, "df=1", *steps, point=0.5)
    for name in ("fission", "cll"):
        yield f"time, {name}", 40, case(timecourse_tests, "time", name, shuffled, by_time)
        yield f"groups, {name}", 40, case(group_tests, "default", name, labelled, halved)
        for test in ("any change", "bend"):
            yield f"{test}, {name}", 40, case(break_tests, test, name, shuffled, by_time)


MODELS = (lineages, conditions, timecourses, additive, forks, groups, breaks)


# The tables.


class Rate(NamedTuple):
    """A percentage pooled over draws. Its standard error treats each draw as one cluster."""

    value: float
    error: float
    limit: float

    @classmethod
    def of(cls, hits: list[pd.Series], limit: float = 100) -> "Rate":
        sums, sizes = np.array([(100 * own.sum(), len(own)) for own in hits]).T
        total = max(sizes.sum(), 1)
        rate = sums.sum() / total
        return cls(rate, (sums - rate * sizes).std(ddof=1) * np.sqrt(len(hits)) / total, limit)

    def __str__(self) -> str:
        digits = 1 + (self.limit < 1)
        if self.value <= self.limit:
            return f"{self.value:.{digits}f}"
        text = f"{self.value:.{digits}f} ± {self.error:.{digits}f}"
        return f"**{text}**" if self.value - 2 * self.error > self.limit else text


def rates(tables: list[pd.DataFrame]) -> list[Rate]:
    if "thinned" in tables[0]:
        found = [own["padj"][own["thinned"]] < 0.05 for own in tables]
        false = [~own["thinned"][own["padj"] < 0.05] for own in tables]
        return [Rate.of(found), Rate.of(false, MOST_FALSE)]
    return [Rate.of([own["pvalue"] < at for own in tables], most) for at, most in LIMITS.items()]


def head(*names: str) -> None:
    print()
    row(*names)
    print("|---" * len(names) + "|")


def study(model: Callable[[], Nulls]) -> dict[str, list[list[Rate]]]:
    """Prints a row per null, and returns each test's rates."""
    cells, by_test = {}, defaultdict(list)
    for name, n_draws, draw in model():
        if re.search(arguments.only, f"{model.__name__}: {name}"):
            rng = np.random.default_rng([arguments.seed, zlib.crc32(name.encode())])
            draws = [draw(rng) for _ in range(max(4, round(n_draws * arguments.effort)))]
            cells[name] = {}
            for test in draws[0]:
                tables = [own[test] for own in draws]
                by_test[test].append(found := rates(tables))
                missing = sum(own["pvalue"].isna().sum() for own in tables)
                cells[name][test] = " / ".join(map(str, found)) + f" ({missing} missing)" * bool(
                    missing
                )
    if cells:
        head(model.__name__, *by_test)
        for name, own in cells.items():
            row(name, *(own.get(test, "") for test in by_test))
    return by_test


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public sets")
    parser.add_argument("--only", default="", help="a pattern for 'model: null'")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--effort", type=float, default=1, help="scales the number of draws")
    arguments = parser.parse_args()
    results = {model.__name__: study(model) for model in MODELS}
    study(signal)
    head("model", "test", "nulls", "median", "highest")
    for name, by_test in results.items():
        for test, found in by_test.items():
            levels = [sorted(level) for level in zip(*found, strict=True)]
            picks = (" / ".join(str(own[at]) for own in levels) for at in (len(found) // 2, -1))
            row(name, test, len(found), *picks)
