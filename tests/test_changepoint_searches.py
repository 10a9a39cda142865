"""The pure searches against brute force."""

import genecurve as gc
import numpy as np
import pytest
from slow_breaks import COSTS, THETA, greedy, least_by_count, least_penalised, segment_cost, total


def series(cost, rng, n, kind, n_genes=1):
    time = np.sort(rng.integers(0, n, n) if kind == "replicated" else rng.random(n)).astype(float)
    levels = rng.normal(0, 1.2, (4, n_genes))[np.sort(rng.integers(0, 4, n))]
    counts = cost in ("poisson", "nb")
    offset = rng.normal(0, 0.8, n) * (counts and kind not in ("ties", "constant"))
    if kind == "ties":
        y = rng.integers(0, 2, (n, n_genes)) * 1.0
    elif kind == "constant":
        y = np.full((n, n_genes), 3.0)
    elif counts:
        y = rng.poisson(np.exp(1 + levels + offset[:, None])) * 1.0
    else:
        y = levels + rng.normal(size=(n, n_genes)) + 1e9 * (kind == "far")
    options = {"cost": cost, "offset": offset, "theta": THETA if cost == "nb" else None}
    return y, time, options | {"module": n_genes > 1}, segment_cost(cost, y, time, offset)


def changes_of(found):
    return found.changes.query("gene == 0")["index"].tolist()


@pytest.mark.parametrize("kind", ["plain", "ties", "constant", "far", "replicated", "module"])
@pytest.mark.parametrize("cost", COSTS)
def test_every_search_finds_the_best_of_all_segmentations(cost, kind):
    rng, n = np.random.default_rng(1), 9
    for min_size in (1, 2, 3, 4):
        y, time, options, slow = series(cost, rng, n, kind, 2 if kind == "module" else 1)
        least = least_by_count(slow, time, min_size)
        for count, best in least.items():
            found = gc.changepoints(y, time, n_changes=count, min_size=min_size, **options)
            changes = changes_of(found)
            assert len(changes) == count
            assert np.diff([0, *changes, n]).min() >= min_size
            assert all(time[i] > time[i - 1] for i in changes)
            assert total(slow, changes, n) == pytest.approx(best, abs=1e-6)
            assert found.genes["cost"].iloc[0] == pytest.approx(best, abs=1e-5)
        for penalty in (0, 0.1, 1, 5):
            changes = changes_of(
                gc.changepoints(y, time, penalty=penalty, min_size=min_size, **options)
            )
            best = min(own + penalty * count for count, own in least.items())
            assert total(slow, changes, n) + penalty * len(changes) == pytest.approx(best, abs=1e-6)
            assert not (kind == "constant" and changes)
        with pytest.raises(ValueError, match=f"room for {max(least)} changes"):
            gc.changepoints(y, time, n_changes=max(least) + 1, min_size=min_size, **options)


@pytest.mark.parametrize("kind", ["plain", "ties", "replicated"])
@pytest.mark.parametrize("cost", COSTS)
def test_pruning_keeps_the_optimum(cost, kind):
    rng, n = np.random.default_rng(2), 130 if cost in ("l2", "poisson") else 70
    y, time, options, slow = series(cost, rng, n, kind)
    for min_size in (1, 2, 7):
        for penalty in (0.3, 2, 9):
            changes = changes_of(
                gc.changepoints(y, time, penalty=penalty, min_size=min_size, **options)
            )
            assert total(slow, changes, n) + penalty * len(changes) == pytest.approx(
                least_penalised(slow, time, min_size, penalty), abs=1e-6
            )


@pytest.mark.parametrize("cost", ["l2", "poisson"])
def test_dual_pruning_agrees_with_the_tree_on_long_series(cost):
    # A module of two copies doubles every cost, and goes through the other frontier.
    rng = np.random.default_rng(3)
    for n_levels, spread in [(1, 0), (3, 0.3), (60, 1)]:
        levels = rng.normal(0, spread, n_levels)[np.sort(rng.integers(0, n_levels, 4000))]
        y = rng.poisson(np.exp(levels - 1)) + rng.normal(size=4000) * (cost == "l2")
        options = {"cost": cost, "offset": rng.normal(0, 0.2, 4000) * (cost == "poisson")}
        for one, two in [({"penalty": 5}, {"penalty": 10}), ({"n_changes": 4},) * 2]:
            for min_size in (1, 30):
                alone = gc.changepoints(y, min_size=min_size, **one, **options)
                both = gc.changepoints(
                    np.c_[y, y], min_size=min_size, module=True, **two, **options
                )
                assert len(changes_of(alone)) == len(changes_of(both))
                assert 2 * alone.genes["cost"][0] == pytest.approx(both.genes["cost"][0], rel=1e-10)


@pytest.mark.parametrize("cost", COSTS)
def test_binseg_splits_greedily(cost):
    y, time, options, slow = series(cost, np.random.default_rng(4), 40, "plain")
    for penalty in (0.7, 3):
        expected = greedy(slow, 40, 3, penalty)
        for rule in ({"penalty": penalty}, {"n_changes": len(expected)}):
            found = gc.changepoints(y, time, search="binseg", min_size=3, **rule, **options)
            assert changes_of(found) == expected


@pytest.mark.parametrize("cost", COSTS)
def test_the_path_has_the_optimum_at_every_penalty(cost):
    y, time, options, slow = series(cost, np.random.default_rng(5), 50, "plain")
    path = gc.changepoints(y, time, penalty=1, penalty_range=(0.2, 30), **options).path
    assert len(path) > 3
    assert (path["highest"].iloc[0], path["lowest"].iloc[-1]) == (30, 0.2)
    np.testing.assert_array_equal(path["lowest"][:-1], path["highest"][1:])
    for piece in path.itertuples():
        for share in (0.01, 0.99):
            penalty = piece.lowest + share * (piece.highest - piece.lowest)
            changes = changes_of(gc.changepoints(y, time, penalty=penalty, **options))
            assert len(changes) == len(piece.indices) == piece.n_changes
            for each in (changes, piece.indices):
                assert total(slow, each, 50) == pytest.approx(piece.cost)


def test_pruning_waits_for_the_minimum_size():
    assert gc.changepoints(np.array([0, 1, 0, 0, 1]), cost="l2", penalty=0.1).changes.empty


def test_bic_takes_the_noise_from_first_differences():
    y = np.random.default_rng(6).normal(size=60) + np.repeat([0, 30, 33], 20)
    found = gc.changepoints(y, penalty="bic")
    assert found.genes["penalty"].iloc[0] == pytest.approx(np.log(60) * np.diff(y).var() / 2)
    assert changes_of(found) == [20, 40]


def test_a_constant_stretch_has_a_finite_variance_cost():
    y = np.r_[np.zeros(30), np.random.default_rng(8).normal(size=30)]
    for penalty in (30, "auto"):
        found = gc.changepoints(y, cost="normal", penalty=penalty)
        assert changes_of(found)[0] == 30
        assert np.isfinite(found.genes["cost"]).all()


def test_long_count_series_split_where_the_exact_search_does():
    """A scan of single splits uses Taylor's series; the penalised search never does."""
    data = gc.simulate.breaks(600, 30, shapes=["step"], family="nb", size=2)
    options = {"time": "time", "offset": "log_depth", "theta": 8}
    scanned = gc.changepoints(data, n_changes=1, **options)
    exact = gc.changepoints(data, penalty=25, **options)
    single = exact.genes["n_changes"] == 1
    assert single.sum() > 25
    np.testing.assert_allclose(scanned.genes["cost"][single], exact.genes["cost"][single], 1e-12)
