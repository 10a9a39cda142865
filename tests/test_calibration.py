"""Every test statistic under its own null."""

import genecurve as gc
import numpy as np
import pandas as pd
import pytest
from helpers import assert_calibrated, draw, well_seen


def null_cells(n_cells, n_lineages, **options):
    options = {"dynamic": 0, "mean": (0.3, 10), "rng": n_cells + n_lineages, **options}
    return gc.simulate.lineages(n_cells, 4500, n_lineages, **options)


def redraw(cells, link, seed=0):
    mean = np.exp(link + cells.obs[["log_depth"]].to_numpy()) * cells.var["mean"].to_numpy()
    cells.X = draw(mean, cells.var["theta"].to_numpy(), seed)


@pytest.mark.parametrize(
    ("n_cells", "n_lineages", "soft"),
    [(100, 5, False), (100, 2, True), (600, 1, False), (1500, 5, True)],
)
def test_association(n_cells, n_lineages, soft):
    fit = gc.fit_lineages(null_cells(n_cells, n_lineages, soft=soft), "pseudotime", "weight")
    assert_calibrated(well_seen(fit, fit.test_association()))
    assert_calibrated(well_seen(fit, fit.test_association(lineage=1)))


@pytest.mark.parametrize("k", [3, 5, 8, 12])
def test_association_with_100_cells_at_any_k(k):
    fit = gc.fit_lineages(null_cells(100, 1), "pseudotime", k=k)
    assert_calibrated(well_seen(fit, fit.test_association()))


def test_sparse_genes_are_not_liberal():
    fit = gc.fit_lineages(
        null_cells(1000, 2, mean=(0.006, 0.02)), "pseudotime", "weight", offset="log_depth"
    )
    for table in (
        fit.test_association(),
        fit.test_start_vs_end(),
        fit.test_end(),
        fit.test_pattern(),
    ):
        assert (table["pvalue"].dropna() < 0.05).mean() <= 0.065
        assert (table["pvalue"].dropna() < 0.001).mean() <= 0.0035


def test_flat_lineage_beside_a_moving_one_with_a_batch_that_follows_time():
    cells, rng = null_cells(800, 2, soft=False), np.random.default_rng(0)
    time = cells.obs[["pseudotime"]].to_numpy()
    cells.obs["batch"] = batch = np.clip(3 * time[:, 0] + rng.normal(0, 0.6, 800), 0, 2).astype(int)
    redraw(
        cells,
        rng.normal(0, 0.5, (3, cells.n_vars))[batch]
        + 2 * time * cells.obs[["weight_2"]].to_numpy(),
    )
    fit = gc.fit_lineages(
        cells, "pseudotime", "lineage", covariates="~ C(batch)", offset="log_depth"
    )
    assert_calibrated(fit.test_association(lineage="1"))
    assert (fit.test_association(lineage="2")["padj"] < 0.05).mean() > 0.95


def test_flat_genes_when_a_tenth_of_the_abundant_genes_rise_tenfold():
    cells = null_cells(1000, 1, mean=(0.1, 50))
    rising = (cells.var["mean"] > 5).to_numpy() & (np.arange(cells.n_vars) % 10 == 0)
    redraw(cells, np.log(10) * cells.obs[["pseudotime"]].to_numpy() * rising)
    assert_calibrated(gc.fit_lineages(cells, "pseudotime").test_association()[~rising])
    by_library = gc.fit_lineages(cells, "pseudotime", offset="library").test_association()
    assert (by_library["pvalue"][~rising] < 0.05).mean() > 0.5


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_other_families(family):
    cells = null_cells(500, 2, theta=(5, 1000))
    values = (
        np.log1p(cells.X / np.exp(cells.obs[["log_depth"]].to_numpy()))
        if family == "gaussian"
        else cells.X
    )
    fit = gc.fit_lineages(values, "pseudotime", "weight", obs=cells.obs, family=family)
    for table in (fit.test_association(), fit.test_start_vs_end(), fit.test_pattern()):
        assert_calibrated(table)


def test_zero_inflation_weights():
    cells, rng = null_cells(600, 1, mean=(3, 30)), np.random.default_rng(0)
    dropped = rng.random(cells.shape) < 0.6 * cells.obs[["pseudotime"]].to_numpy()
    cells.X = cells.X * ~dropped
    fit = gc.fit_lineages(
        cells, "pseudotime", offset="log_depth", observation_weights=1.0 - dropped
    )
    assert_calibrated(fit.test_association())


@pytest.mark.parametrize(("n_lineages", "soft"), [(2, False), (3, True)])
def test_lineages_and_conditions_that_share_a_strong_trend(n_lineages, soft):
    cells = null_cells(1800, n_lineages, soft=soft, dynamic=1, effect=2.5, n_conditions=2)
    fit = gc.fit_lineages(
        cells, "pseudotime", "weight", condition="condition", donor=False, offset="log_depth"
    )
    points = [
        {"lineage": lineage, "condition": "C1", "time": time, "weight": sign * side}
        for lineage, sign in ((1, 1), (2, -1))
        for time, side in ((0.4, -1), (0.8, 1))
    ]
    for table in (
        fit.test_end(),
        fit.test_pattern(),
        fit.test_pattern(align="relative"),
        fit.test_pattern(lineages=[1, 2]),
        fit.test_early((0.2, 0.5)),
        fit.test_condition(),
        fit.test_condition("level"),
        fit.test_condition("shape"),
        fit.test_condition(window=(0.5, 0.8), lineages=2),
        fit.test_contrast(points),
    ):
        assert_calibrated(table)


@pytest.mark.parametrize("soft", [False, True])
def test_early_window_before_the_lineages_part(soft):
    cells = null_cells(1500, 2, soft=soft, dynamic=0.5, diverging=1)
    fit = gc.fit_lineages(cells, "pseudotime", "weight", offset="log_depth")
    assert (fit.test_early((0, 0.25))["pvalue"] < 0.05).mean() <= 0.065
    assert (fit.test_early((0.7, 1))["padj"] < 0.05).mean() > 0.9


def test_ends_that_rest_on_stray_cells():
    cells = null_cells(800, 2, soft=False)
    times = cells.obs["pseudotime"] = np.random.default_rng(0).normal(0.5, 0.15, cells.n_obs)
    redraw(cells, 1.5 * times[:, None])
    fit = gc.fit_lineages(cells, "pseudotime", "lineage", offset="log_depth")
    moved = fit.test_start_vs_end(lineages=1)
    outermost = fit.test_start_vs_end(fit.design.curves[0].span, lineages=1)
    assert (moved["pvalue"] < 0.05).mean() > 2 * (outermost["pvalue"] < 0.05).mean()
    assert moved.attrs["times"]["1"] == pytest.approx([0.25, 0.75], abs=0.06)
    assert_calibrated(fit.test_end())


def test_start_vs_end_for_a_wave_that_returns_to_its_start():
    cells = null_cells(600, 2)
    redraw(cells, np.sin(2 * np.pi * cells.obs[["pseudotime"]].to_numpy()))
    fit = gc.fit_lineages(cells, "pseudotime", "weight", offset="log_depth")
    assert_calibrated(fit.test_start_vs_end())
    assert (fit.test_start_vs_end(test="tradeseq")["pvalue"] < 0.05).mean() > 0.08


def test_shape_and_interaction_ignore_the_main_effects():
    cells, rng = null_cells(1200, 1), np.random.default_rng(0)
    sex, disease = rng.integers(2, size=(2, 1200, 1))
    cells.obs["sex"], cells.obs["disease"] = sex, disease
    redraw(cells, 0.7 * sex + disease * cells.obs[["pseudotime"]].to_numpy())
    fit = gc.fit_lineages(
        cells, "pseudotime", condition=["sex", "disease"], donor=False, offset="log_depth"
    )
    assert_calibrated(fit.test_condition(term="interaction"))
    assert_calibrated(fit.test_condition("shape", term="sex"))
    assert (fit.test_condition("shape", term="disease")["padj"] < 0.05).mean() > 0.8


def test_thresholds_at_their_boundary():
    cells = null_cells(1000, 2, soft=False)
    redraw(cells, np.log(2) * cells.obs[["weight_2"]].to_numpy())
    fit = gc.fit_lineages(cells, "pseudotime", "lineage", offset="log_depth")
    end = fit.test_end(min_log2_fold_change=1)
    assert_calibrated(end)
    assert 0.93 < ((end["lower"] < 1) & (end["upper"] > 1)).mean() < 0.97
    assert (fit.test_pattern(min_log2_fold_change=1)["pvalue"] < 0.05).mean() <= 0.065
    assert (fit.test_pattern(min_log2_fold_change=0.2)["pvalue"] < 0.05).mean() > 0.8


@pytest.mark.parametrize(
    ("n_donors", "paired", "n_lineages"), [(8, False, 2), (6, False, 1), (4, True, 1)]
)
def test_donors_are_the_replicates(n_donors, paired, n_lineages):
    cells = null_cells(2000, n_lineages, n_conditions=2, n_donors=n_donors, paired=paired)
    options = {"time": "pseudotime", "weights": "weight", "condition": "condition"}
    fit = gc.fit_lineages(cells, donor="donor", **options)
    for kind in ("any", "level", "shape"):
        assert_calibrated(fit.test_condition(kind))
    assert_calibrated(fit.test_association())
    assert_calibrated(fit.test_start_vs_end())
    if n_lineages > 1:
        assert_calibrated(fit.test_pattern())
    by_cells = gc.fit_lineages(cells, donor=False, genes=range(300), **options)
    assert (by_cells.test_condition()["pvalue"] < 0.05).mean() > 0.4


def test_donors_whose_variances_differ_between_genes_and_a_donor_level_covariate():
    cells, rng = null_cells(2000, 1, n_conditions=2, n_donors=10), np.random.default_rng(0)
    donor, time = cells.obs["donor"].cat.codes.to_numpy(), cells.obs[["pseudotime"]].to_numpy()
    level, bend = rng.normal(size=(2, 10, 4500)) * np.exp(rng.normal(0, 0.5, (2, 1, 4500)))
    cells.obs["age"] = (rng.normal(size=10) + np.arange(10) % 2)[donor]
    age = cells.obs[["age"]].to_numpy() * rng.normal(0, 0.3, 4500)
    redraw(cells, 0.3 * level[donor] + 0.3 * bend[donor] * np.sin(np.pi * time) + age)
    fit = gc.fit_lineages(
        cells,
        "pseudotime",
        condition="condition",
        donor="donor",
        covariates="~ age",
        offset="log_depth",
    )
    for kind in ("any", "level", "shape"):
        assert_calibrated(fit.test_condition(kind))


def test_false_discoveries_with_signal_mixed_in():
    cells = null_cells(
        1500, 2, dynamic=0.2, diverging=0.1, responsive=0.2, n_conditions=2, n_donors=8
    )
    fit, truth = (
        gc.fit_lineages(cells, "pseudotime", "weight", condition="condition", donor="donor"),
        cells.var,
    )
    for table, true in (
        (
            fit.test_association(),
            truth["dynamic"] | truth["diverging"] | (truth["response"] == "shape"),
        ),
        (fit.test_pattern(), truth["diverging"]),
        (fit.test_condition(), truth["responsive"]),
    ):
        called = table["padj"] < 0.05
        assert (called & ~true).sum() <= 0.08 * called.sum()
        assert (called & true).sum() > 0.6 * true.sum()


def test_bands_cover_the_true_curve():
    cells = null_cells(1000, 2)[:, :1500].copy()
    redraw(cells, np.sin(5 * cells.obs[["pseudotime"]].to_numpy()))
    fit = gc.fit_lineages(cells, "pseudotime", "weight", offset="log_depth")
    for band, by in (
        ("pointwise", ["gene", "lineage", "time"]),
        ("simultaneous", ["gene", "lineage"]),
    ):
        table = fit.predict(band=band, n_points=30)
        truth = cells.var["mean"][table["gene"]].to_numpy() * np.exp(np.sin(5 * table["time"]))
        covered = (table["lower"] < truth) & (truth < table["upper"])
        assert 0.93 < covered.groupby([table[name] for name in by]).all().mean() < 0.99


def test_pooling_over_noisy_pseudotimes():
    cells, rng = null_cells(400, 1, dynamic=0.1), np.random.default_rng(0)
    times = cells.obs["pseudotime"].to_numpy() + rng.normal(0, 0.02, (4, 400))
    table = gc.pool_fits([gc.fit_lineages(cells, time) for time in times]).test_association()
    assert_calibrated(table[~cells.var["dynamic"]])
    assert (table["padj"][cells.var["dynamic"]] < 0.05).mean() > 0.8


def test_splitting_counts_undoes_the_double_use_of_the_data():
    def first_component(cells):
        logs = np.log1p(cells.X / cells.X.sum(axis=1, keepdims=True) * cells.X.sum(axis=1).mean())
        logs -= logs.mean(axis=0)
        return logs @ np.linalg.eigh(logs.T @ logs)[1][:, -1]

    same, split = [], []
    for seed in range(40):
        cells = gc.simulate.lineages(400, 100, 1, dynamic=0, mean=(1, 10), rng=seed)
        train, test = gc.split_counts(cells, rng=seed)
        same.append(gc.fit_lineages(cells, first_component(cells)).test_association())
        split.append(gc.fit_lineages(test, first_component(train)).test_association())
    assert (pd.concat(same)["pvalue"] < 0.05).mean() > 0.2
    assert_calibrated(pd.concat(split))
