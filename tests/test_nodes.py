"""Fits on nodes against fits on the cells."""

import genecurve as gc
import numpy as np
import pandas as pd
import pytest

N_CELLS = 12_000


@pytest.fixture(scope="module")
def obs():
    rng = np.random.default_rng(0)
    time, fate = rng.beta(1.5, 1.2, N_CELLS), rng.integers(2, size=N_CELLS)
    depth = rng.normal(0, 0.5, N_CELLS)
    depth[:6] = [-7, -5, -4, 4, 5, 7]
    sure = np.clip((time - 0.3) / 0.3, 0, 1)
    first = sure * (fate == 0) * 0.98 + (1 - sure) / 2 + 0.01 * sure
    factors = {"batch": 3, "donor": 4, "condition": 2}
    return pd.DataFrame(
        {
            "time": time,
            "own_time": time + rng.normal(0, 0.03, N_CELLS),
            "day": np.round(time * 4),
            "fate": np.array(["A", "B"])[fate],
            "A": first,
            "B": 1 - first,
            "depth": depth,
            "score": rng.normal(size=N_CELLS),
            "mito": rng.gamma(3, 1, N_CELLS),
            **{name: rng.integers(n, size=N_CELLS).astype(str) for name, n in factors.items()},
        }
    )


@pytest.fixture(scope="module")
def counts(obs):
    """Flat genes, waves and sharp switches, from a few counts in all to thousands in a cell."""
    rng, time = np.random.default_rng(1), obs["time"].to_numpy()
    shapes = [0 * time, np.sin(5 * time + (obs["fate"] == "A")), 2.5 * np.tanh(50 * (time - 0.6))]
    columns = []
    for mean in (0.002, 0.1, 3, 2000):
        for shape in shapes:
            link = shape + obs["depth"] + 0.2 * obs["score"] + 0.3 * (obs["batch"] == "1")
            theta = rng.choice([0.5, 3, 20])
            columns.append(rng.poisson(rng.gamma(theta, mean * np.exp(link) / theta)))
    return np.column_stack(columns)


def both(fit, values, obs, **options):
    options = {"obs": obs, "offset": "depth", "dispersion": "gene", "donor": False, **options}
    return [fit(values, method=method, **options) for method in ("nodes", "cells")]


def assert_agree(nodes, cells, *tests, share_on_nodes=0.25):
    assert (nodes.genes["method"] == "nodes").mean() >= share_on_nodes
    assert (cells.genes["method"] != "nodes").all()
    for column in ("status", "n_detected"):
        pd.testing.assert_series_equal(nodes.genes[column], cells.genes[column])
    ours, theirs = nodes.predict(n_points=30), cells.predict(n_points=30)
    assert ((ours["link"] - theirs["link"]).abs() / theirs["se"]).max() < 0.02
    np.testing.assert_allclose(ours["se"], theirs["se"], rtol=0.01)
    for column in {"theta", "sigma"} & set(cells.genes):
        np.testing.assert_allclose(nodes.genes[column], cells.genes[column], rtol=0.005)
    for test in tests:
        ours, theirs = (getattr(fit, f"test_{test}")()["stat"] for fit in (nodes, cells))
        assert ((ours - theirs).abs() / np.maximum(theirs, 5)).max() < 0.01, test


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"weights": ["A", "B"]},
        {"weights": ["A", "B"], "time": ["time", "own_time"], "covariates": "batch"},
        {"time": "day"},
        {"covariates": "score"},
        {"covariates": "~ score + mito", "k": 4},
        {"condition": "condition", "donor": False},
        {"donor": "donor", "weights": ["A", "B"], "k": 5},
        {"family": "poisson", "k": 8},
    ],
    ids=str,
)
def test_lineages(counts, obs, options):
    fits = both(gc.fit_lineages, counts, obs, **{"time": "time", "weights": "fate", **options})
    assert_agree(*fits, "association", "pattern", "end")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"df": 3, "penalized": True},
        {"branch": ["A", "B"]},
        {"covariates": "batch"},
        {"donor": "donor"},
    ],
    ids=str,
)
def test_branches(counts, obs, options):
    options = {"time": "time", "branch": "fate", "branchpoint": 0.3, **options}
    assert_agree(*both(gc.fit_branches, counts, obs, **options), "divergence")


def test_models_that_jump_at_the_fork(counts, obs):
    options = {"time": "day", "branch": "fate", "branchpoint": 1.0, "robust": False}
    nodes, cells = both(gc.fit_branches, counts[:, 3:9], obs, **options)
    ours, theirs = (fit.compare_models().filter(like="aic") for fit in (nodes, cells))
    np.testing.assert_allclose(ours, theirs, atol=0.5, rtol=0)


@pytest.mark.parametrize("weights", ["fate", ["A", "B"]])
def test_gaussian_values_are_exact(counts, obs, weights):
    options = {"time": "time", "weights": weights, "offset": None, "covariates": "score"}
    nodes, cells = both(gc.fit_lineages, np.log1p(counts), obs, family="gaussian", **options)
    assert (nodes.genes["method"] == "nodes").all()
    numbers = ["sigma", "edf", "loglik", "scale"]
    np.testing.assert_allclose(nodes.genes[numbers], cells.genes[numbers], rtol=1e-4)


def test_genes_that_nodes_cannot_fit_go_to_the_cells(obs):
    rng = np.random.default_rng(2)
    values = np.zeros((N_CELLS, 5))
    values[:, 0] = 1e9 + rng.normal(size=N_CELLS)
    values[:, 1] = 0.3
    values[:, 2] = rng.normal(size=N_CELLS)
    nodes, cells = both(gc.fit_lineages, values, obs, time="time", offset=None)
    assert nodes.genes["status"].tolist() == ["ok", "constant", "ok", "all zero", "all zero"]
    assert nodes.genes["method"].tolist()[:3] == ["cells", "none", "nodes"]
    np.testing.assert_allclose(nodes.genes["sigma"], cells.genes["sigma"], rtol=1e-6)

    steep = rng.poisson(rng.gamma(30, np.exp(3 + 4 * np.tanh(obs["score"]) * 1.5) / 30))
    options = {"time": "time", "offset": None, "covariates": "score"}
    assert_agree(*both(gc.fit_lineages, steep, obs, **options), "association", share_on_nodes=0)


def test_sparse_genes_that_are_off_in_part_reach_the_same_smoothing():
    rng, n = np.random.default_rng(2), 100_000
    obs = pd.DataFrame({"time": rng.random(n), "depth": rng.normal(0, 0.6, n)})
    is_on = obs[["time"]].to_numpy() > np.linspace(0.5, 0.8, 16)
    counts = rng.poisson(0.01 * is_on * np.exp(obs[["depth"]].to_numpy()))
    assert_agree(*both(gc.fit_lineages, counts, obs, time="time", k=8))


def test_lone_counts_and_a_silent_lineage(obs):
    values = np.zeros((N_CELLS, 4), dtype=int)
    values[100, 0], values[[10, 20, 30], 1] = 52, [2, 4, 1]
    values[np.arange(50, 1000, 100), 2], values[77, 2] = 1, 52
    moving = np.exp(2 * obs["time"] + obs["depth"]) * (obs["fate"] == "A")
    values[:, 3] = np.random.default_rng(3).poisson(np.random.default_rng(4).gamma(2, moving / 2))
    nodes, cells = both(gc.fit_lineages, values, obs, time="time", weights="fate")
    assert nodes.genes["status"].tolist() == ["too few cells"] * 2 + ["ok"] * 2
    assert_agree(nodes, cells, "association", share_on_nodes=0.25)
    np.testing.assert_allclose(nodes.genes["scale"], cells.genes["scale"], rtol=0.01)


def test_the_choice_is_automatic_and_can_be_forced(counts, obs):
    def methods(n, **options):
        fit = gc.fit_lineages(
            counts[:n, 3:6], "time", obs=obs[:n], offset="depth", donor=False, **options
        )
        return set(fit.genes["method"])

    assert methods(N_CELLS) == {"nodes"}
    assert "nodes" in methods(900, method="nodes")
    three = {"covariates": "~ score + mito + own_time"}
    own_weights = {"observation_weights": np.ones((N_CELLS, 3))}
    assert methods(900) == methods(N_CELLS, **three) == methods(N_CELLS, **own_weights) == {"cells"}
    with pytest.raises(ValueError, match="up to two continuous covariates"):
        methods(N_CELLS, method="nodes", **three)
    with pytest.raises(ValueError, match="need method='cells'"):
        methods(N_CELLS, method="nodes", **own_weights)
    with pytest.raises(ValueError, match="method must be one of"):
        methods(100, method="fast")


def test_the_order_of_cells_and_threads_do_not_matter(counts, obs):
    options = {"time": "time", "weights": ["A", "B"], "offset": "depth", "dispersion": "gene"}
    one, two = (gc.fit_lineages(counts, obs=obs, n_jobs=n, donor=False, **options) for n in (1, 2))
    pd.testing.assert_frame_equal(one.genes, two.genes, check_exact=True)
    turned = gc.fit_lineages(
        counts[::-1], obs=obs[::-1].reset_index(drop=True), donor=False, **options
    )
    pd.testing.assert_frame_equal(turned.genes, one.genes, rtol=1e-4)


def test_diagnostics_from_a_sample_of_cells(counts, obs):
    fit = gc.fit_branches(counts[:, 3:9], "time", "fate", 0.3, obs=obs, offset="depth", donor=False)
    whole, sample = fit.diagnostics(), fit.diagnostics(max_cells=6000)
    assert (sample["sd_A"] / whole["sd_A"]).median() == pytest.approx(1, abs=0.05)
    assert (sample["sd_A"] != whole["sd_A"]).all()
    assert (sample["influence"] < 1.1 * whole["influence"]).all()
