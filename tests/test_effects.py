"""Effects and bands stay within what the counts can support, and cover."""

import genecurve as gc
import numpy as np
import pandas as pd
import pytest
from genecurve.stats import testing


def negative_binomial(means, theta, seed):
    rng = np.random.default_rng(seed)
    return rng.poisson(means * rng.gamma(theta, 1 / theta, means.shape))


def layout(n_times, n_replicates):
    time = np.repeat(np.linspace(0, 1, n_times), n_replicates)
    side = np.resize(["a", "b"], len(time))
    return pd.DataFrame({"t": time, "side": side, "late": np.where(time > 0.5, "yes", "no")})


MODELS = {
    "lineages": (
        layout(100, 2),
        lambda y, obs: gc.fit_lineages(y, "t", "side", obs=obs, offset=None),
    ),
    "branches": (
        layout(100, 2),
        lambda y, obs: gc.fit_branches(y, "t", "side", 0.5, df=2, obs=obs, offset=None),
    ),
    "timecourse": (
        layout(8, 4),
        lambda y, obs: gc.fit_timecourse(y, "t", condition="side", obs=obs, offset=None),
    ),
    "gam": (layout(8, 4), lambda y, obs: gc.fit_gam(y, "~ side + s(t)", obs=obs, offset=None)),
    "groups": (
        layout(4, 4),
        lambda y, obs: gc.fit_groups(y, "~ late * side", obs=obs, offset=None, min_count=0),
    ),
}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("height", [2, 200])
def test_genes_that_are_off_have_finite_effects_and_bands(name, height):
    obs, model = MODELS[name]
    is_on = ((obs["t"] > 0.5) & (obs["side"] == "b")).to_numpy()
    counts = negative_binomial(np.outer(is_on, np.full(30, height)), 10, 0)
    fit = model(counts, obs)
    largest = pd.Series(np.log2(1 + 2 * counts.sum(axis=0)))
    tables = [own.reset_index() for own in fit.standard_tests().values()]
    if name not in ("gam", "groups"):
        tables.append(fit.difference(n_points=9))
    for table in (own.dropna(subset="log2_fold_change") for own in [*tables, fit.table()]):
        assert (table["log2_fold_change"].abs() <= largest[table["gene"]].to_numpy() + 0.1).all()
        assert np.isfinite(table[["se", "lower", "upper"]]).all(axis=None)
    bands = fit.predict(band="simultaneous")
    assert bands["count_upper"].max() < 40 * max(counts.max(), 5)
    assert fit.table()["log2_fold_change"].abs().max() > np.log2(height)


@pytest.mark.parametrize("name", ["lineages", "timecourse"])
def test_a_range_is_covered_and_its_threshold_holds_the_level(name):
    obs, model = MODELS[name]
    shapes = [obs["t"], np.sin(np.pi * obs["t"]), np.tanh(6 * obs["t"] - 3), 0 * obs["t"]]
    logs = np.repeat([own / (np.ptp(own) or 1) for own in map(np.array, shapes)], 200, axis=0).T
    fit = model(negative_binomial(30 * 2**logs, 10, 1), obs)
    test = fit.test_association if name == "lineages" else fit.test_time
    table, truth = test(), np.ptp(logs, axis=0)
    covered = (table["lower"] <= truth) & (truth <= table["upper"])
    assert covered.to_numpy().reshape(4, -1).mean(axis=1).min() > 0.88
    assert (test(min_log2_fold_change=1)["pvalue"] < 0.05).mean() < 0.05
    assert (test(min_log2_fold_change=0.25)["pvalue"][truth > 0] < 0.05).mean() > 0.35


def test_each_curve_has_its_own_direction():
    obs, model = MODELS["lineages"]
    slopes = np.where(obs["side"] == "a", 1, -3)
    table = model(
        negative_binomial(np.outer(20 * np.exp(slopes * obs["t"]), np.ones(5)), 10, 2), obs
    ).test_association()
    assert table["log2_fold_change"].mean() == pytest.approx(3 / np.log(2), abs=0.3)
    assert table[
        ["comparison", "direction_a", "direction_b"]
    ].drop_duplicates().to_numpy().tolist() == [["b", "up", "down"]]


def test_clear_large_changes_rank_above_tiny_certain_and_barely_detected_ones():
    obs, model = layout(500, 2), MODELS["lineages"][1]
    time = obs["t"].to_numpy()[:, None]
    kinds = {
        "clear": 3 * 30**time,
        "tiny": 500 * 1.3**time,
        "rare": 0.06 * (time > 0.75),
        "flat": 5 + 0 * time,
    }
    counts = negative_binomial(np.repeat(np.hstack(list(kinds.values())), 20, axis=1), 50, 3)
    order = model(counts, obs).table()["gene"].unique()
    assert set(order[:20]) == set(range(20))


def test_a_gene_that_breaks_the_algebra_gets_a_status(monkeypatch):
    obs, model = MODELS["timecourse"]
    fit = model(negative_binomial(np.full((len(obs), 20), 30), 10, 4), obs)
    expected, plain = fit.test_condition(window=(0, 1)), testing.strongest_contrast
    marked = fit._evidence.posterior.mean[7, 0]

    def failing(contrasts, moments):
        if (moments[0].mean[:, 0] == marked).any():
            raise np.linalg.LinAlgError
        return plain(contrasts, moments)

    monkeypatch.setattr(testing, "strongest_contrast", failing)
    table = fit.test_condition(window=(0, 1))
    assert list(table.index[table["status"] == "not converged"]) == [7]
    np.testing.assert_allclose(table["pvalue"].drop(7), expected["pvalue"].drop(7))
