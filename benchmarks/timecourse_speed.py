"""Times fit plus summary: beside a loop of mgcv's on 36 samples, and as subjects are added."""

from functools import partial
from typing import Any

from common import gc, row, run_r, cpu_seconds

import numpy as np
import pandas as pd

ONE = "~ s(time, k=6)"
TWO = "~ {0} + s(time, k=6) + s(time, k=6, by={0})"


def fit_and_test(values: pd.DataFrame, formula: str, **options: Any) -> None:
    gc.fit_gam(values, formula, n_jobs=1, **options).summary()


def beside_mgcv() -> None:
    row("model", "mgcv, ms a gene", "20,000 genes, µs a gene", "ratio", "2,000 genes", "ratio")
    for name, family, fitter, formula in (
        ("NB, one smooth", "nb", "gam", ONE),
        ("NB, two conditions", "nb", "gam", TWO),
        ("Gaussian, one smooth", "gaussian", "gam", ONE),
        ("Gaussian, two conditions", "gaussian", "gam", TWO),
        ("Gaussian, AR(1) and subjects; gamm", "gaussian", "gamm", ONE + " + s(subject, bs='re')"),
    ):
        serial = {"rho": 0.6, "subject_sd": 0.2} if fitter == "gamm" else {}
        samples = gc.simulate.timecourse(
            n_genes=20_000, n_conditions=2, dynamic=0.3, responsive=0.1, **serial
        )
        models = pd.DataFrame(
            [
                {
                    "name": name,
                    "family": family,
                    "fitter": fitter,
                    "formula": formula.format("ordered"),
                }
            ]
        )
        peer = run_r(
            "mgcv_gam.R", samples=samples.obs, values=samples[:, :61].to_df(), models=models
        )
        theirs, found = peer["seconds"][1:].mean(), []
        values = samples.to_df() if family == "nb" else np.log(samples.to_df() + 0.5)
        options = {"obs": samples.obs, "subject": "subject" if serial else False}
        for n_genes in (20_000, 2000):
            work = partial(
                fit_and_test,
                values.iloc[:, :n_genes].copy(),
                formula.format("condition"),
                **options,
            )
            ours = cpu_seconds(work, 5) / n_genes
            found += [1e6 * ours, f"{theirs / ours:.0f}x"]
        row(name, 1e3 * theirs, *found)


def own_questions() -> None:
    row("fit_timecourse, 2,000 genes", "µs a gene")
    samples = gc.simulate.timecourse(n_genes=2000, n_conditions=2, dynamic=0.3, responsive=0.1)
    fit = partial(gc.fit_timecourse, samples, "time", subject=False, n_jobs=1)
    for name, work in (
        ("test_time", lambda: fit().test_time()),
        ("test_condition", lambda: fit(condition="condition").test_condition()),
    ):
        row(name, 1e6 * cpu_seconds(work, 5) / samples.n_vars)


def with_subjects() -> None:
    row("subjects", "NB, ms a gene", "Gaussian")
    for n_subjects in (6, 20, 80, 320):
        samples = gc.simulate.timecourse(
            n_replicates=n_subjects // 2, n_genes=2000, n_conditions=2, rho=0.5, subject_sd=0.2
        )
        work = partial(
            fit_and_test, formula=TWO.format("condition"), obs=samples.obs, subject="subject"
        )
        both = samples.to_df(), np.log(samples.to_df() + 0.5)
        row(n_subjects, *(1e3 * cpu_seconds(partial(work, y), 1) / samples.n_vars for y in both))


if __name__ == "__main__":
    beside_mgcv()
    own_questions()
    with_subjects()
