"""Rhythms, beside a cosinor in edgeR and limma."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import genecurve as gc

from .frame import Case, Draw, Outcome, beyond_counts
from .peers import linear_peers

WAVES = "(cos(pi * time / 12) + sin(pi * time / 12))"


def are_covered(table: pd.DataFrame, truth: pd.DataFrame, period: float) -> np.ndarray:
    """The amplitudes of all genes, and the peaks of those with a rhythm."""
    sizes = truth["amplitude"].between(table["amplitude_lower"], table["amplitude_upper"])
    start, end = table["peak_time_lower"], table["peak_time_upper"]
    peaks = ((truth["peak_time"] - start) % period <= (end - start) % period) | (end == period)
    return np.r_[sizes, peaks[truth["amplitude"] > 0]]


def simulated(design: dict[str, Any], options: dict[str, Any], draw: Draw) -> dict[str, Outcome]:
    data = gc.simulate.rhythms(n_genes=4000, rng=draw.rng, **design)
    counts, obs, truth, n_conditions = data.X, data.obs, data.var, design.get("n_conditions", 1)
    condition = "condition" if n_conditions > 1 else None
    fit = gc.fit_rhythms(data, "time", condition=condition, n_jobs=1, **options)
    table, level = fit.test_rhythm(), "condition" if condition else "1"
    model = f"~ {level} * {WAVES}" if condition else f"~ {WAVES}"
    peers = {} if options else linear_peers(draw, table, counts, obs, model, f"~ {level}")
    own = fit.test_rhythm(conditions=fit.conditions[:1] or None)
    covered = are_covered(own, truth, fit.period)
    outcomes = {
        "rhythm": Outcome(
            table, truth["rhythmic"], peers, None, beyond_counts(table, counts), covered
        )
    }
    if condition:
        table, change = fit.test_condition(), truth["change"]
        peers = (
            {}
            if options
            else linear_peers(draw, table, counts, obs, model, f"~ condition + {WAVES}")
        )
        outcomes["rhythms differ"] = Outcome(table, ~change.isin(["same", "arrhythmic"]), peers)
        for kind, changed in (("amplitude", ["gained", "lost", "damped"]), ("phase", ["shifted"])):
            # A gene with no rhythm has neither, and its tests are conservative.
            rhythmic = truth["rhythmic"]
            outcomes[kind] = Outcome(
                fit.test_condition(kind)[rhythmic], change[rhythmic].isin(changed)
            )
    return outcomes


def lone_gene(draw: Draw) -> dict[str, Outcome]:
    values, times = draw.rng.normal(size=(48, 1)), np.arange(0, 48, 2).repeat(2)
    return {"rhythm": Outcome(gc.fit_rhythms(values, times, period="estimate").test_rhythm())}


def liver(draw: Draw) -> dict[str, Outcome]:
    data = draw.public("liver_diet")
    fit, counts = gc.fit_rhythms(data, "time", condition="diet", n_jobs=1), data.X
    tests = {
        "rhythm": (fit.test_rhythm(), "~ diet"),
        "rhythms differ": (fit.test_condition(), f"~ diet + {WAVES}"),
    }
    return {
        name: Outcome(
            table,
            None,
            linear_peers(draw, table, counts, data.obs, f"~ diet * {WAVES}", null),
            is_absurd=beyond_counts(table, counts),
        )
        for name, (table, null) in tests.items()
    }


def liver_shuffled(draw: Draw) -> dict[str, Outcome]:
    """Times are shuffled within diets, and diets within times."""
    data, rng = draw.public("liver_diet"), draw.rng
    counts, outcomes = data.X[:, rng.integers(20) :: 20], {}
    for name, moved, within in (("rhythm", "time", "diet"), ("rhythms differ", "diet", "time")):
        obs = data.obs.astype({"diet": str})
        obs[moved] = obs.groupby(within)[moved].transform(rng.permutation)
        fit = gc.fit_rhythms(counts, "time", condition="diet", obs=obs, n_jobs=1)
        outcomes[name] = Outcome(fit.test_rhythm() if moved == "time" else fit.test_condition())
    return outcomes


TWO_DAYS = {"times": range(0, 48, 2), "n_replicates": 1}
CASES = [
    Case("6 times x 3", partial(simulated, {"amplitude": 0.5}, {}), is_quick=True),
    Case("6 times x 3 x 2", partial(simulated, {"n_conditions": 2}, {}), is_quick=True),
    Case(
        "4 times x 2 x 3",
        partial(simulated, {"times": range(0, 24, 6), "n_replicates": 2, "n_conditions": 3}, {}),
    ),
    Case("one series of two days", partial(simulated, {**TWO_DAYS, "amplitude": 0.5}, {})),
    Case("spline", partial(simulated, {"n_conditions": 2}, {"basis": "spline"})),
    Case(
        "period of 21 estimated",
        partial(simulated, {**TWO_DAYS, "period": 21}, {"period": "estimate"}),
        may_be_conservative=True,
    ),
    Case("period estimated from one gene", lone_gene, 400, may_be_conservative=True),
    Case("liver_diet", liver, is_real=True),
    Case("liver_diet shuffled", liver_shuffled, 60, is_real=True),
]
