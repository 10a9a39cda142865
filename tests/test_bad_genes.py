"""One pathological gene stops no fit, changes no other gene much, and has a true status."""

import re
from functools import partial
from pathlib import Path

import genecurve as gc
import numpy as np
import pandas as pd
import pytest
from genecurve.engines.failures import mark_failures
from genecurve.stats.peers import wood
from genecurve.status import Status

N_GENES = 60
SAMPLES = pd.DataFrame(
    [(time, f"s{subject}", "ab"[subject % 2]) for subject in range(6) for time in range(7)],
    columns=["time", "subject", "group"],
)
CELLS = pd.DataFrame({"time": np.linspace(0, 1, 300), "group": ["a", "b"] * 150})
COURSE = partial(gc.fit_timecourse, time="time", condition="group", subject="subject")
FORK = partial(gc.fit_branches, time="time", branch="group")
GROUPS = partial(gc.fit_groups, formula="~ group", donor=False)
MODELS = {
    "lineages": (CELLS, partial(gc.fit_lineages, time="time"), "test_association"),
    "branches": (CELLS, partial(FORK, branchpoint=0.4), "test_divergence"),
    "timecourse": (SAMPLES, COURSE, "test_time"),
    "mixed": (SAMPLES, GROUPS, "test"),
    "random": (SAMPLES, partial(GROUPS, formula="~ group + (1 | subject)"), "test"),
    "ql": (SAMPLES, partial(GROUPS, method="ql"), "test"),
    "voom": (SAMPLES, partial(GROUPS, method="voom"), "test"),
    "segmented": (SAMPLES, partial(gc.fit_segmented, time="time"), "test_break"),
}


def ordinary_counts(obs):
    rng = np.random.default_rng(2)
    since_fork = (obs["time"] / obs["time"].max() - 0.4).clip(0) * (obs["group"] == "a")
    slopes = rng.normal(0, 2, N_GENES) * (np.arange(N_GENES) < 15)
    means = np.exp(rng.normal(3, 0.7, N_GENES) + np.outer(since_fork, slopes))
    return rng.negative_binomial(8, 8 / (8 + means)).astype(float)


def with_spike(values, spike):
    spiked = values.copy()
    spiked[len(values) // 4, -1] = spike
    return spiked


def table_of(model, values, family):
    obs, fit, test = MODELS[model]
    return getattr(fit(values, obs=obs, family=family, offset=None), test)()


@pytest.mark.parametrize("family", ["nb", "gaussian"])
@pytest.mark.parametrize("model", MODELS)
def test_a_huge_value_leaves_the_other_genes_alone(model, family):
    values = ordinary_counts(MODELS[model][0])
    values = values if family == "nb" else np.log1p(values)
    before, after = (table_of(model, own, family) for own in (values, with_spike(values, 1e12)))
    ratios = after["log10_pvalue"].iloc[:-1] / before["log10_pvalue"].iloc[:-1]
    # On the log scale a huge count is a mild outlier, and the variances' prior takes it in.
    limits = {"voom": 0.15, "mixed": 0.1, "random": 0.1} if family == "nb" else {}
    limits["timecourse"] = 0.09  # One gene of 60 also moves the variances of its seven times.
    limit = limits.get(model, 0.06)
    assert np.abs(ratios - 1).quantile(0.9) < limit
    assert after["pvalue"].iloc[:-1].notna().all()


@pytest.mark.parametrize("model", ["lineages", "branches", "timecourse", "mixed", "ql", "voom"])
def test_a_gene_that_overflows_gets_a_status(model):
    values = with_spike(np.log1p(ordinary_counts(MODELS[model][0])), 1e200)
    table = table_of(model, values, "gaussian")
    assert table["status"].iloc[-1] == "not converged"
    assert table["pvalue"].iloc[:-1].notna().all()


@pytest.mark.parametrize("model", [gc.changepoints, gc.fit_segmented, gc.compare_shapes])
def test_a_series_that_underflows_gets_a_status(model):
    values = np.log1p(ordinary_counts(SAMPLES))
    values[:, -1] *= 1e-200
    status = model(values, "time", obs=SAMPLES).genes["status"]
    assert list(status == "not converged") == [False] * (N_GENES - 1) + [True]


def test_a_huge_count_does_not_tilt_the_dispersion_prior():
    counts = ordinary_counts(SAMPLES)
    fits = (COURSE(own, obs=SAMPLES, offset=None) for own in (counts, with_spike(counts, 1e12)))
    before, after = (fit.genes["theta"].to_numpy()[:-1] for fit in fits)
    np.testing.assert_allclose(after, before, rtol=0.05)


def test_a_huge_count_does_not_move_the_branchpoint():
    counts = ordinary_counts(CELLS)
    before, after = (FORK(own, obs=CELLS, offset=None) for own in (counts, with_spike(counts, 1e4)))
    assert after.branchpoint == pytest.approx(before.branchpoint, abs=0.005)


def test_a_huge_poisson_count_does_not_stop_the_prior_on_donors():
    counts, donors = with_spike(ordinary_counts(CELLS), 1e12), np.arange(len(CELLS)) // 2 % 6
    options = {"donor": donors.astype(str), "family": "poisson"}
    table = FORK(counts, branchpoint=0.4, obs=CELLS, **options).test_divergence()
    assert table["pvalue"].iloc[:-1].notna().all()
    assert table["pvalue"][table["status"] == "ok"].notna().all()


def test_a_lone_count_that_is_replaced_as_an_outlier():
    counts = ordinary_counts(SAMPLES)
    counts[:, -1] = 0
    table = GROUPS(with_spike(counts, 1e12), obs=SAMPLES, method="wald", offset=None).test()
    assert table["pvalue"][table["status"] == "ok"].notna().all()


def test_a_failed_gene_keeps_only_what_was_counted():
    arrays = {
        "status": np.array([[0.0], [0], [1]]),
        "mean": np.ones((3, 1)),
        "estimate": np.array([[1, 2], [1, np.inf], [np.nan, np.nan]]),
    }
    marked = mark_failures(arrays, arrays["estimate"])
    assert list(marked["status"][:, 0]) == [Status.OK, Status.NOT_CONVERGED, Status.ALL_ZERO]
    assert list(np.isnan(marked["estimate"]).all(axis=1)) == [False, True, True]
    assert (marked["mean"] == 1).all()


def test_the_first_statuses_are_those_of_the_core():
    header = Path(__file__).parents[1] / "cpp/include/genecurve/fit/outcome.hpp"
    names = re.search(r"enum class Status : int \{(.*?)\}", header.read_text(), re.DOTALL)[1]
    codes = [Status[name.strip().upper()] for name in names.split(",")]
    assert codes == list(range(5))


def test_a_singular_covariance_does_not_stop_woods_tests():
    covariance, beta, df = np.array([np.eye(2), np.ones((2, 2))]), np.ones((2, 2)), np.full(2, 50.0)
    np.testing.assert_allclose(wood.wald_test(beta, covariance, df)[0], [2, 1])
    np.testing.assert_allclose(wood.penalised_test(beta, covariance, covariance / 2, df)[0], [2, 1])
