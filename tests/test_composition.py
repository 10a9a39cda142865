"""The automatic offset, when a quarter of the genes all fall together."""

import genecurve as gc
import numpy as np
import pandas as pd
import pytest
from genecurve.data.blocks import Scheduler
from genecurve.data.composition import cell_correction, indicators, sample_correction
from genecurve.data.matrix import Matrix


def thinned(data, kept):
    falling = np.arange(data.n_vars) % 4 == 0
    rng = np.random.default_rng(1)
    data.X[:, falling] = rng.binomial(data.X[:, falling], np.asarray(kept)[:, None])
    data.var["falling"] = falling
    return data


def group_test():
    data = gc.simulate.groups(20, responsive=0, paired=True)
    thinned(data, np.where(data.obs["condition"] == "C2", 0.65, 1))
    return data, "tmm", lambda **own: gc.fit_groups(data, "~ donor + condition", **own).test()


def time_test():
    data = gc.simulate.timecourse(n_replicates=10, dynamic=0)
    thinned(data, 1 - data.obs["time"] / 10)
    return data, "tmm", lambda **own: gc.fit_timecourse(data, "time", **own).test_time()


def step_test():
    data = gc.simulate.timecourse(n_replicates=6, dynamic=0)
    thinned(data, np.where(data.obs["time"] > 2, 0.55, 1))
    return data, "tmm", lambda **own: gc.changepoints(data, "time", **own).genes


def condition_test():
    """Strong trends in time, in every gene, must not hide the condition's weak effect."""
    data = gc.simulate.lineages(2000, 600, 1, n_conditions=2, dynamic=1, mean=(1, 10))
    thinned(data, np.where(data.obs["condition"] == "C2", 0.75, 1))
    options = {"condition": "condition", "donor": False}
    return data, "library", lambda **own: gc.fit_lineages(data, **options, **own).test_condition()


def fork_test():
    data = gc.simulate.branches(2000, 600, dynamic=1, diverging=0, mean=(1, 10))
    late = (data.obs["branch"] == "2") * np.maximum(data.obs["pseudotime"] - 0.4, 0)
    thinned(data, 1 - late)
    fork = data, "pseudotime", "branch", 0.4
    return data, "library", lambda **own: gc.fit_branches(*fork, **own).test_divergence()


@pytest.mark.parametrize("case", [group_test, time_test, step_test, condition_test, fork_test])
def test_steady_genes_are_not_called(case):
    data, plain, test = case()
    called, uncorrected = test()["padj"] < 0.05, test(offset=plain)["padj"] < 0.05
    assert called[data.var["falling"]].mean() > 0.7
    assert (~data.var["falling"][called]).mean() <= 0.08
    assert (~data.var["falling"][uncorrected]).mean() > 0.15


def test_balanced_changes_leave_tmm_as_it_is():
    data = gc.simulate.groups(5, responsive=0.2)
    offsets = [gc.fit_groups(data, "~ condition", offset=own).offset for own in ("auto", "tmm")]
    np.testing.assert_array_equal(*offsets)


def test_groups_keep_tmm_if_no_gene_is_steady():
    data, rng = gc.simulate.groups(20, responsive=0), np.random.default_rng(0)
    kept = np.exp(-rng.gamma(2, 0.4, data.n_vars))
    treated = (data.obs["condition"] == "C2").to_numpy()
    data.X[treated] = rng.binomial(data.X[treated], kept)
    offsets = [gc.fit_groups(data, "~ condition", offset=own).offset for own in ("auto", "tmm")]
    np.testing.assert_array_equal(*offsets)


def test_the_order_of_samples_genes_levels_and_terms_changes_nothing():
    data = group_test()[0][3:].copy()
    first = gc.fit_groups(data, "~ donor + condition").offset
    assert np.ptp(first - gc.fit_groups(data, "~ donor + condition", offset="tmm").offset) > 0.02
    other = data[::-1, ::-1].copy()
    other.obs["condition"] = other.obs["condition"].cat.reorder_categories(["C2", "C1"])
    second = gc.fit_groups(other, "~ condition + donor").offset
    np.testing.assert_allclose(second[::-1], first, atol=1e-8)


@pytest.mark.parametrize("n", [6, 400])
def test_identical_genes_get_the_library_size(n):
    counts = np.tile(np.random.default_rng(0).poisson(50, (n, 1)), 30)
    obs = pd.DataFrame({"t": np.arange(n) / n})
    for offset in (
        gc.fit_timecourse(counts, "t", obs=obs).offset,
        gc.fit_lineages(counts, "t", obs=obs, k=3, min_cells=2).design.offset,
    ):
        assert np.ptp(offset - np.log(counts.sum(axis=1))) < 0.02


def test_size_factors_are_not_taken_for_logs():
    cells = gc.simulate.lineages(300, 200)
    cells.obs["size"] = np.exp(3 * cells.obs["log_depth"])
    cells.X = np.random.default_rng(0).poisson(cells.obs[["size"]].to_numpy(), cells.shape)
    with pytest.raises(ValueError, match="column 'size' holds size factors"):
        gc.fit_lineages(cells, offset="size")
    assert gc.fit_lineages(cells, offset=np.log(cells.obs["size"]) + 9).genes["theta"].notna().any()


@pytest.mark.parametrize("seed", range(40))
def test_any_counts_give_a_finite_and_moderate_correction(seed):
    rng = np.random.default_rng(seed)
    n, n_genes, depth = (
        rng.choice([4, 9, 60, 900]),
        rng.choice([10, 14, 80]),
        10 ** rng.uniform(0, 6),
    )
    times, groups = rng.integers(rng.choice([2, 50]), size=n), rng.integers(seed % 3 + 1, size=n)
    changes = rng.normal(size=(50, n_genes))[times] * (rng.random(n_genes) < rng.random())
    counts = rng.poisson(depth * np.exp(changes + rng.normal(size=n_genes))) + 1
    matrix, depths = Matrix(counts, Scheduler.create(1)), np.log(counts.sum(axis=1))
    of_cells = cell_correction(matrix, np.ones(n, bool), times, groups)
    of_samples = sample_correction(matrix, depths, [indicators(times), indicators(groups)])
    assert np.abs([of_cells, of_samples]).max() < 3
