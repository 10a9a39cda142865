"""Null rates of the time-course tests, and power beside edgeR."""

from typing import Any

from common import discoveries, gc, rates, row, run_r

import pandas as pd

DESIGNS: dict[str, dict[str, Any]] = {
    "12 samples: 6 times x 2": {"n_replicates": 2},
    "12 samples: 12 times": {"times": range(12), "n_replicates": 1},
    "18 samples: 6 times x 3": {},
    "36 samples: 6 times x 3 x 2 conditions": {"n_conditions": 2},
    "4 subjects x 12 times, rho 0.6": {
        "times": range(12),
        "n_replicates": 4,
        "rho": 0.6,
        "subject_sd": 0.3,
    },
    "2 against 2 subjects x 12 times, rho 0.6": {
        "times": range(12),
        "n_replicates": 2,
        "n_conditions": 2,
        "rho": 0.6,
        "subject_sd": 0.3,
    },
    "one series of 48, rho 0.6": {"times": range(48), "n_replicates": 1, "rho": 0.6},
}


def nulls(family: str) -> None:
    row(f"design, {family}", "time", "non-linearity", "condition", "level", "shape")
    for name, design in DESIGNS.items():
        samples = gc.simulate.timecourse(n_genes=8000, dynamic=0, family=family, rng=202, **design)
        condition = "condition" if "n_conditions" in design else None
        subject = "subject" if "subject_sd" in design else None
        fit = gc.fit_timecourse(samples, "time", condition=condition, subject=subject)
        tables = [fit.test_time(), fit.test_nonlinearity()]
        tables += [fit.test_condition(kind) for kind in ("any", "level", "shape") if condition]
        row(name, *map(rates, tables))
    lone = gc.simulate.timecourse(range(48), 1, 1000, dynamic=0, rho=0.6, family=family, rng=203)
    tables = [
        gc.fit_timecourse(values, "time", obs=lone.obs, offset="log_depth").test_time()
        for values in lone.X.T
    ]
    row("a lone gene, one series of 48, rho 0.6", rates(pd.concat(tables)))


def power() -> None:
    row("design", "true genes", "we find", "false", "edgeR finds", "false")
    for name, times, n_replicates in (
        ("4 times x 3", range(4), 3),
        ("6 times x 2", range(6), 2),
        ("12 times", range(12), 1),
        ("6 times x 3", range(6), 3),
        ("6 uneven times x 6", (0, 15, 30, 60, 120, 180), 6),
    ):
        samples = gc.simulate.timecourse(times, n_replicates, 8000, dynamic=0.3, rng=204)
        theirs = run_r("edger_spline.R", samples=samples.obs, counts=samples.to_df())
        discoveries(
            name, samples.var["dynamic"], gc.fit_timecourse(samples, "time").test_time(), theirs
        )


if __name__ == "__main__":
    nulls("nb")
    nulls("gaussian")
    power()
