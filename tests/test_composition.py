"""The automatic depth: when many genes move one way, samples are shallow, or genes were cut."""

import genecurve as gc
import numpy as np
import pandas as pd
import pytest
from genecurve.data.blocks import Scheduler
from genecurve.data.composition import (
    depth_of_cells,
    depth_of_samples,
    indicators,
)
from genecurve.data.matrix import Matrix
from genecurve.data.normalise import tmm_correction
from scipy import sparse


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
    return (
        data,
        "tmm",
        lambda **own: gc.fit_timecourse(data, "time", **{"subject": False} | own).test_time(),
    )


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


def test_thousands_of_genes_with_one_total_are_all_used():
    counts = np.tile([[50], [51], [60], [62]], 3000)
    depth = of_samples(counts, np.array([0, 0, 1, 1])).log
    assert np.ptp(depth - np.log(counts.sum(axis=1))) < 0.02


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
    matrix, library = Matrix(counts, Scheduler.create(1)), counts.sum(axis=1)
    terms = [indicators(times), indicators(groups)]
    for_cells = of_cells(counts, times, groups).log - np.log(library)
    for_samples = depth_of_samples(matrix, library, terms).log - np.log(library)
    assert np.abs([for_cells, for_samples]).max() < 3


def one_way(rng, n_genes, share):
    """Natural logs of 1.4 to 4-fold changes, which fall if the share is negative."""
    sizes = np.sign(share) * rng.uniform(0.35, 1.39, n_genes)
    return sizes * (rng.random(n_genes) < abs(share))


def draw(rng, effects, level, dispersion):
    """Counts with these effects, observations by genes, and their true log depths."""
    depth = rng.normal(0, 0.2, len(effects))
    means = np.exp(rng.normal(level, 1.2, effects.shape[1]) + depth[:, None] + effects)
    return rng.poisson(means * rng.gamma(1 / dispersion, dispersion, means.shape)), depth


def of_samples(counts, group, library=None):
    library = counts.sum(axis=1) if library is None else library
    return depth_of_samples(Matrix(counts, Scheduler.create(1)), library, [indicators(group)])


def of_cells(counts, times, *factors, library=None):
    library = np.asarray(counts.sum(axis=1) if library is None else library, dtype=float)
    used = np.ones(len(times), bool)
    return depth_of_cells(Matrix(counts, Scheduler.create(1)), library, used, times, *factors)


def drift(errors, group):
    """The largest difference between groups in the mean error of the log depth."""
    return np.ptp(pd.Series(errors).groupby(group).mean())


@pytest.mark.parametrize("share", [0.2, 0.6, -0.6])
@pytest.mark.parametrize(("n", "dispersion"), [(3, 0.1), (4, 0.04), (30, 0.01)])
def test_samples_follow_a_steady_minority(share, n, dispersion):
    rng, group = np.random.default_rng(n), np.repeat([0, 1], n)
    counts, depth = draw(rng, np.outer(group, one_way(rng, 2000, share)), 5, dispersion)
    result = of_samples(counts, group)
    standard_error = np.sqrt(2 * (dispersion + 0.007) / n)
    assert result.found
    assert drift(result.log - depth, group) < 0.3 * standard_error


def test_each_of_many_groups_may_move_its_own_genes():
    rng, group = np.random.default_rng(0), np.repeat(np.arange(7), 3)
    moved = group[:, None] == rng.integers(1, 7, 2000)
    counts, depth = draw(rng, moved * one_way(rng, 2000, 0.6), 5, 0.04)
    assert drift(of_samples(counts, group).log - depth, group) < 0.05


@pytest.mark.parametrize("share", [0.6, -0.6])
@pytest.mark.parametrize("along", ["time", "lineage", "condition"])
def test_cells_follow_a_steady_minority(share, along):
    rng = np.random.default_rng(0)
    times, side, none = rng.random(1000), rng.integers(2, size=1000), np.zeros(1000, int)
    course = {"time": times, "lineage": times * side, "condition": side}[along]
    counts, depth = draw(rng, np.outer(course, one_way(rng, 600, share)), 0, 0.3)
    result = of_cells(counts, times, *((none, side) if along == "condition" else (side, none)))
    assert result.found
    assert abs(np.polyfit(course, result.log - depth, 1)[0]) < 0.05


def test_donors_do_not_hide_the_steady_genes_between_conditions():
    rng, donor = np.random.default_rng(0), np.arange(800) % 20
    effects = rng.normal(0, 0.3, (20, 1000))[donor] + np.outer(donor % 2, one_way(rng, 1000, 0.5))
    counts, depth = draw(rng, effects, 0, 0.1)
    result = of_cells(counts, rng.random(800), 0 * donor, donor % 2)
    assert drift(result.log - depth, donor % 2) < 0.06


def test_cells_get_the_same_depth_in_any_order_or_storage():
    rng = np.random.default_rng(0)
    times, side = rng.random(600), rng.integers(2, size=600)
    counts, _ = draw(rng, np.outer(times + side, one_way(rng, 300, 0.5)), 0, 0.3)
    first = of_cells(counts, times, side).log
    assert np.ptp(first - np.log(counts.sum(axis=1))) > 0.3
    second = of_cells(sparse.csr_array(counts[::-1, ::-1]), times[::-1], 1 - side[::-1]).log
    np.testing.assert_allclose(second[::-1], first, atol=1e-8)


@pytest.mark.parametrize("gap", [5, 30])
def test_shallow_samples_are_not_taken_for_deeper(gap):
    rng, group = np.random.default_rng(0), np.repeat([0, 1], [3, 8])
    depth = np.where(group == 0, -np.log(gap), 0)
    counts = rng.poisson(np.exp(rng.normal(0, 1.5, 5000) + depth[:, None]))
    tmm = np.log(counts.sum(axis=1)) + tmm_correction(Matrix(counts, Scheduler.create(1)))
    assert drift(tmm - depth, group) > 0.3
    assert drift(of_samples(counts, group).log - depth, group) < 0.05


@pytest.mark.parametrize("two_way", [False, True])
def test_genes_kept_for_changing_alike_do_not_undo_the_full_depth(two_way):
    rng, group = np.random.default_rng(0), np.arange(400) % 2
    sizes = np.where(np.arange(3000) < 300, rng.normal(1, 0.05, 3000), 0)
    sizes[:100] *= -1 if two_way else 1
    counts, _ = draw(rng, np.outer(group, sizes), 2, 0.1)
    library = counts.sum(axis=1)
    cells = of_cells(counts[:, :300], rng.random(400), group, library=library).log
    samples = of_samples(counts[:8, :300], group[:8], library[:8]).log
    assert drift(cells - np.log(library), group) < 0.01
    assert drift(samples - np.log(library[:8]), group[:8]) < 0.01


def test_a_cut_matrix_with_steady_genes_is_still_corrected():
    rng, group = np.random.default_rng(0), np.arange(400) % 2
    counts, depth = draw(rng, np.outer(group, one_way(rng, 3000, 0.4)), 2, 0.1)
    library = counts.sum(axis=1)
    cells = of_cells(counts[:, :1000], rng.random(400), group, library=library).log
    samples = of_samples(counts[:12, :1000], group[:12], library[:12]).log
    assert drift(np.log(library) - depth, group) > 0.3
    assert drift(cells - depth, group) < 0.05
    assert drift(samples - depth[:12], group[:12]) < 0.05


@pytest.mark.parametrize("n_genes", [200, 2000])
def test_no_steady_set_is_found_if_every_gene_moves(n_genes):
    rng, group = np.random.default_rng(0), np.arange(200) % 2
    sizes = one_way(rng, n_genes, 1) * rng.choice([-1, 1], n_genes)
    for effects, found in ((sizes, False), (0 * sizes, True)):
        counts, _ = draw(rng, np.outer(group, effects), 4, 0.04)
        assert of_samples(counts[:10], group[:10]).found == found
        assert of_cells(counts, group).found == found


def test_many_small_changes_anchor_a_transcriptome_but_not_a_panel():
    rng, group = np.random.default_rng(0), np.arange(40) % 2
    counts, _ = draw(rng, np.outer(group, rng.laplace(0, 0.7, 3000)), 5, 0.02)
    assert of_samples(counts, group).found
    assert not of_samples(counts[:, :500], group).found


def test_donors_show_the_steady_genes_of_a_panel_that_a_few_genes_rule():
    """Most genes vary along time and between donors, and the most abundant ones are halved."""
    errors = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        time, donor = rng.random(1600), rng.integers(8, size=1600)
        is_treated, links = donor % 2 == 1, rng.normal(-2.5, 0.7, 120) + 5 * (np.arange(120) < 3)
        links = links + np.outer(time - 0.5, rng.uniform(-3, 3, 120))
        links += (rng.normal(size=(8, 120)) * np.resize([0.1, 0.3, 0.6], 120))[donor]
        links[np.ix_(is_treated, np.arange(120) < 24)] -= np.log(2)
        counts = rng.poisson(np.exp(links))
        fit = gc.fit_lineages(counts, time, condition=is_treated, donor=donor, k=3, genes=[0])
        errors.append(fit.offset[is_treated].mean() - fit.offset[~is_treated].mean())
    assert np.abs(errors).mean() < 0.1, errors
