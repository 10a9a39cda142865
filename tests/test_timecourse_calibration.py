import genecurve as gc
import numpy as np
import pandas as pd
import pytest
from helpers import assert_calibrated


def null_samples(times, n_replicates, **options):
    return gc.simulate.timecourse(times, n_replicates, 6000, **{"dynamic": 0, "rng": 7, **options})


@pytest.mark.parametrize("family", ["nb", "gaussian"])
@pytest.mark.parametrize(("n_times", "n_replicates"), [(3, 4), (6, 2), (12, 1), (6, 3)])
def test_few_samples(family, n_times, n_replicates):
    fit = gc.fit_timecourse(
        null_samples(range(n_times), n_replicates, family=family), "time", subject=False
    )
    for table in (fit.test_time(), fit.test_nonlinearity(), fit.summary()):
        assert_calibrated(table)


def test_sparse_genes_hold_their_level_and_keep_their_power():
    samples = null_samples(range(6), 3, dynamic=0.2, effect=2.5, mean=(0.8, 3))
    fit = gc.fit_timecourse(samples, "time", offset="log_depth", subject=False)
    dynamic = samples.var["dynamic"].to_numpy()
    for table in (fit.test_time(), fit.summary()):
        pvalues = table["pvalue"].to_numpy()
        assert 0.01 < (pvalues[~dynamic] < 0.05).mean() <= 0.065
        assert (pvalues[~dynamic] < 0.001).mean() <= 0.0035
        assert (pvalues[dynamic] < 0.05).mean() > 0.6


def test_a_steep_line_through_sparse_counts_is_still_a_line():
    rng, time = np.random.default_rng(5), np.repeat(np.arange(8.0), 4)
    means = np.exp(time[:, None] - 7) * rng.uniform(10, 100, 3000)
    counts = rng.poisson(means * rng.gamma(8, 1 / 8, means.shape))
    table = gc.fit_timecourse(counts, time, offset=0 * time).test_nonlinearity()
    assert (table["pvalue"] < 0.05).mean() < 0.065


def test_mgcvs_own_test_is_liberal_with_12_samples():
    fit = gc.fit_timecourse(null_samples(range(6), 2), "time", dispersion="gene", subject=False)
    assert (fit.summary("wood")["pvalue"] < 0.05).mean() > 0.09
    assert_calibrated(fit.summary())


def test_conditions_that_share_a_strong_trend_at_uneven_times():
    samples = null_samples((0, 0.5, 1, 2, 8, 24), 3, n_conditions=2, dynamic=1, effect=2)
    fit = gc.fit_timecourse(samples, "time", condition="condition", subject=False)
    for kind in ("any", "level", "shape"):
        assert_calibrated(fit.test_condition(kind))
    for term, table in fit.summary().groupby("term"):
        if "condition" in term:
            assert_calibrated(table)


@pytest.mark.parametrize("family", ["nb", "gaussian"])
@pytest.mark.parametrize("times", [range(12), np.arange(12) ** 1.5])
def test_subjects_with_serial_correlation(family, times):
    samples = null_samples(times, 2, n_conditions=2, rho=0.6, subject_sd=0.3, family=family)
    fit = gc.fit_timecourse(samples, "time", condition="condition", subject="subject")
    assert fit.serial.rho == pytest.approx(0.6, abs=0.06)
    assert_calibrated(fit.test_time())
    for kind in ("any", "level", "shape"):
        assert_calibrated(fit.test_condition(kind))
    ignored = gc.fit_timecourse(samples, "time", condition="condition", subject=False)
    assert (ignored.test_condition()["pvalue"] < 0.05).mean() > 0.3


def test_paired_subjects_and_the_test_of_a_random_effect():
    samples = null_samples(range(5), 4, n_conditions=2, family="gaussian")
    samples.obs["donor"] = donor = samples.obs["subject"].cat.codes % 4
    samples.X = samples.X + np.random.default_rng(0).normal(0, 0.5, (4, 6000))[donor]
    fit = gc.fit_timecourse(samples, "time", condition="condition", subject="donor")
    assert_calibrated(fit.test_condition("level"))
    by_term = dict(iter(fit.summary().groupby("term")))
    assert_calibrated(by_term["s(donor series)"])
    assert (by_term["s(donor)"]["pvalue"] < 0.05).mean() > 0.9


@pytest.mark.parametrize("family", ["nb", "gaussian"])
def test_one_series(family):
    samples = null_samples(range(48), 1, rho=0.6, family=family)
    assert_calibrated(gc.fit_timecourse(samples, "time", subject=False).test_time())
    lone = [
        gc.fit_timecourse(y, samples.obs["time"].to_numpy()).test_time() for y in samples.X.T[:200]
    ]
    assert pd.concat(lone)["pvalue"].notna().all()
    assert (pd.concat(lone)["pvalue"] < 0.05).mean() <= 0.065


def test_sparse_genes_are_not_liberal():
    samples = null_samples(range(6), 2, mean=(0.1, 200))
    pvalues = (
        gc.fit_timecourse(samples, "time", subject=False)
        .test_time()["pvalue"][samples.var["mean"] < 5]
        .dropna()
    )
    assert (pvalues < 0.05).mean() <= 0.065
    assert (pvalues < 0.001).mean() <= 0.0035


def test_false_discoveries_and_bands():
    samples = null_samples(range(8), 3, n_conditions=2, dynamic=0.2, responsive=0.2)
    fit = gc.fit_timecourse(samples, "time", condition="condition", subject=False)
    for table, true in (
        (fit.test_time(conditions="C1"), "dynamic"),
        (fit.test_condition(), "responsive"),
    ):
        called = table["padj"] < 0.05
        assert (called & ~samples.var[true]).sum() <= 0.08 * called.sum()
        assert (called & samples.var[true]).sum() > 0.7 * samples.var[true].sum()
    flat = samples.var.query("not dynamic and not responsive")
    table = gc.fit_timecourse(samples, "time", offset="log_depth", subject=False).predict(
        genes=flat.index, n_points=20, band="simultaneous"
    )
    truth = flat["mean"][table["gene"]].to_numpy()
    assert (
        0.92
        < ((table["lower"] < truth) & (truth < table["upper"])).groupby(table["gene"]).all().mean()
        < 0.98
    )


def test_permutations_keep_subjects_whole():
    samples = gc.simulate.timecourse(
        range(5), 5, 4400, n_conditions=2, dynamic=0.05, rho=0.5, subject_sd=0.4, family="gaussian"
    )
    fit = gc.fit_timecourse(samples, "time", condition="condition", subject="subject")
    options = {"test": "permutation", "n_permutations": 5, "rng": 0}
    assert_calibrated(fit.test_condition(**options))
    table = fit.test_time(**options)
    assert_calibrated(table[~samples.var["dynamic"]])
    assert (table["padj"][samples.var["dynamic"]] < 0.05).mean() > 0.7
    assert table["pvalue"].min() == pytest.approx(1 / (1 + 5 * 4400), rel=1e-12)


def drifting(rng, n_times, n_genes, rho):
    noise = rng.normal(size=(n_times, n_genes))
    for step in range(1, n_times):
        noise[step] = rho * noise[step - 1] + (1 - rho**2) ** 0.5 * noise[step]
    return noise


def test_oscillating_genes_are_not_taken_for_serial_noise():
    rng, time = np.random.default_rng(1), np.linspace(0, 1, 24)
    waves = np.sin(4 * np.pi * time[:, None] + rng.uniform(0, 7, 600)) * (np.arange(600) < 300)
    counts = rng.poisson(np.exp(5 + 0.5 * waves + rng.normal(0, 0.17, waves.shape)))
    called = gc.fit_timecourse(counts, time).test_time()["padj"] < 0.05
    assert called[:300].mean() > 0.9
    assert called[300:].mean() < 0.06


def test_slow_drift_under_white_noise_is_not_called_in_a_small_panel():
    rng, tables = np.random.default_rng(2), []
    for _ in range(8):
        logs = 0.2 * (drifting(rng, 60, 40, 0.95) + rng.normal(size=(60, 40)))
        tables.append(gc.fit_timecourse(rng.poisson(200 * np.exp(logs)), range(60)).test_time())
    assert (pd.concat(tables)["pvalue"] < 0.05).mean() < 0.09


def test_a_fast_rhythm_and_a_plain_step_are_found_in_one_gene():
    rng = np.random.default_rng(3)
    days = np.linspace(0, 8, 300)
    rhythm = np.sin(2 * np.pi * days) + rng.normal(0, 0.5, 300)
    assert gc.fit_timecourse(rhythm, days).test_time()["pvalue"].iloc[0] < 1e-6
    step = 5 * np.tanh(np.arange(24) / 3 - 3) + rng.normal(size=24)
    assert gc.fit_timecourse(step, range(24)).test_time()["pvalue"].iloc[0] < 0.01


def test_subjects_own_slopes_neither_fake_a_shape_nor_erase_a_level():
    rng, index = np.random.default_rng(4), pd.MultiIndex.from_product([range(10), range(8)])
    obs = index.to_frame(False, ["subject", "time"]).eval("arm = subject % 2")
    levels, slopes = rng.normal(0, 0.2, (2, 10, 4000))[:, obs["subject"]]
    logs = (
        5 + levels + slopes * (obs[["time"]].to_numpy() / 3 - 1.2) + rng.normal(0, 0.17, (80, 4000))
    )
    logs[:, :200] += np.outer(obs["arm"], np.resize([0.7, -0.7], 200))
    fit = gc.fit_timecourse(rng.poisson(np.exp(logs)), "time", condition="arm", obs=obs)
    assert any("random slope" in note for note in fit.notes)
    assert_calibrated(fit.test_condition("shape"))
    assert (fit.test_condition("level")["padj"][:200] < 0.05).mean() > 0.85


def test_a_gene_that_is_off_in_one_condition_is_found_with_subjects():
    rng, index = (
        np.random.default_rng(5),
        pd.MultiIndex.from_product([range(4), ["a", "b"], range(5)]),
    )
    obs = index.to_frame(False, ["donor", "arm", "time"])
    levels, slopes = rng.normal(0, 0.15, (2, 4, 500))[:, obs["donor"]]
    logs = 4 + levels + slopes * (obs[["time"]].to_numpy() - 2) + rng.normal(0, 0.15, (40, 500))
    logs[:, :20] += np.where((obs["arm"] == "b") & (obs["time"] > 2), 0, -6)[:, None]
    fit = gc.fit_timecourse(rng.poisson(np.exp(logs)), "time", condition="arm", obs=obs)
    assert (fit.test_condition()["padj"][:20] < 0.01).all()
