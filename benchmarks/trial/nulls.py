"""The level of every default test, on simulations and on nulls made from public data.

The "signal" rows thin a change into a fifth of the genes, and also judge false discoveries.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import genecurve as gc

from ._shuffling import (
    Null,
    Rng,
    Tables,
    labelled,
    log_normal,
    null,
    one_time,
    shuffled,
    simulated,
    some,
    thinned,
)
from .frame import Case

# A name, a number of draws, and what makes one draw's tables.
Nulls = Iterator[tuple[str, int, Null]]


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
    return {"default": gc.fit_groups(data, formula, **options).test()}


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
        return {name: tests(data, **options)[name]}

    def case(tests: Any, name: str, *steps: Any, **options: Any) -> Null:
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


def is_cautious(model: str, name: str, own: Null) -> bool:
    """Searches may be conservative, and so may sparse genes, which most real cells' are."""
    of_cells = own.is_real and model in ("lineages", "conditions", "forks")
    return of_cells or model in ("breaks", "signal") or "sparse" in name


CASES = [
    Case(
        f"{model.__name__}, {name}",
        own.run,
        n_draws,
        own.is_real,
        may_be_conservative=is_cautious(model.__name__, name, own),
    )
    for model in (lineages, conditions, timecourses, additive, forks, groups, breaks, signal)
    for name, n_draws, own in model()
]
