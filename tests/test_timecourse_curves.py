"""A time course's curves: uneven times, the reference level, bands, and the size of the basis."""

import genecurve as gc
import numpy as np
import pandas as pd
import pytest
from helpers import assert_calibrated
from pandas.testing import assert_frame_equal

DOSES = np.repeat([0, 0.01, 0.1, 1, 10, 100], 3)


def counts_of(links, n_genes, seed=0):
    links = np.broadcast_to(np.reshape(links, (len(links), -1)), (len(links), n_genes))
    rng = np.random.default_rng(seed)
    return rng.poisson(np.exp(links) * rng.gamma(25, 1 / 25, links.shape))


def fitted(counts, time, **options):
    return gc.fit_timecourse(counts, time, offset=None, **options)


def by_gene(table, column):
    return table[column].to_numpy().reshape(table["gene"].nunique(), -1)


@pytest.mark.parametrize(
    "times",
    [
        DOSES,
        np.repeat(np.r_[0, 10.0 ** np.arange(-9, 1)], 2),
        np.repeat([0, 6, 12, 24], 3),
        np.repeat([0, 1, *range(4, 41, 4)], 3),
        np.repeat([0, 90, 99, 99.9, 100], 3),
        np.repeat([*range(20), 365], 2),
    ],
)
def test_curves_stay_near_the_data_between_uneven_times(times):
    ranks = np.unique(times, return_inverse=True)[1]
    steps = ranks[:, None] > np.arange(ranks.max())
    counts = counts_of(np.tile(np.hstack([2 + 6 * steps, 8 - 6 * steps]), 3), 6 * ranks.max())
    fit = fitted(counts, times)
    at_samples, between = (by_gene(fit.predict(own), "mean") for own in (times, None))
    assert (between.max(axis=1) <= at_samples.max(axis=1) * 1.0001).all()
    assert (between.min(axis=1) >= at_samples.min(axis=1) * 0.9999).all()
    assert np.median(between.max(axis=1) / counts.max(axis=0)) < 1.5
    assert (fit.describe()["peak_count"] <= at_samples.max(axis=1) * 1.0001).all()


def test_a_dose_response_is_followed_in_any_unit_and_from_any_origin():
    def truth(dose):
        return 5 + 2 * dose / (dose + 0.1)

    counts, doses = counts_of(truth(DOSES), 50), np.geomspace(0.01, 100, 30)
    fit, other = fitted(counts, DOSES), fitted(counts, 1000 + 60 * DOSES)
    links = by_gene(fit.predict(doses), "link")
    assert np.abs(links.mean(axis=0) - truth(doses)).max() < 0.2
    np.testing.assert_allclose(by_gene(other.predict(1000 + 60 * doses), "link"), links, atol=1e-3)
    assert "unevenly spaced" in fit.notes[0]
    assert (fit.predict(genes=0)["time"] < 0.1).sum() > 10


def test_the_axis_is_left_alone_for_even_times_cycles_and_formulas():
    counts, obs = counts_of(5 + (DOSES > 0.05), 20), pd.DataFrame({"time": DOSES})
    written = gc.fit_gam(counts, "~ s(time)", obs=obs, offset=None).predict()
    assert_frame_equal(fitted(counts, DOSES, axis="linear").predict(), written)
    assert np.ptp(written["link"]) > 3
    for time, options in ((np.repeat(range(6), 3), {}), (DOSES, {"bs": "cc"})):
        chosen, linear = (fitted(counts, time, axis=own, **options) for own in ("auto", "linear"))
        assert_frame_equal(chosen.predict(), linear.predict())
    with pytest.raises(ValueError, match="cycle"):
        fitted(counts, DOSES, axis="rank", bs="cc")


@pytest.mark.parametrize("n_replicates", [1, 3])
def test_lines_and_slopes_are_in_the_users_time(n_replicates):
    times = np.repeat([0, 1, 2, 4, 8, 16, 32, 64], n_replicates)
    line = fitted(counts_of(4 + times / 32, 4400), times, rho=0)
    assert_calibrated(line.test_nonlinearity())
    slopes = by_gene(line.derivative([0.5, 6, 50]), "derivative")
    np.testing.assert_allclose(np.median(slopes, axis=0), 1 / 32 / np.log(2), rtol=0.1)

    bent = fitted(counts_of(3 + np.log1p(times), 100), times, rho=0)
    assert (bent.test_nonlinearity()["padj"] < 0.05).mean() > 0.9
    places = np.array([0.3, 5, 40])
    ahead, behind = (by_gene(bent.predict(places + step), "link") for step in (1e-4, -1e-4))
    slopes = by_gene(bent.derivative(places), "derivative")
    np.testing.assert_allclose(slopes, (ahead - behind) / 2e-4 / np.log(2), atol=1e-5)


@pytest.mark.parametrize("times", [np.arange(0, 24, 3), 2.0 ** np.arange(8)])
@pytest.mark.parametrize("levels", [["wt", "ko"], ["wt", "ko", "het", "rescue"]])
def test_a_curve_depends_on_no_other_condition(times, levels):
    obs = pd.MultiIndex.from_product([levels, range(3), range(8)]).to_frame(False, ["c", "r", "i"])
    rhythm = 0.4 * np.sin(np.pi * obs["i"] / 4) * (obs["c"] != "ko")
    counts, curves = counts_of(5 + rhythm.to_numpy(), 100), []
    for order in (levels, levels[::-1]):
        fit = fitted(counts, times[obs["i"]], condition=pd.Categorical(obs["c"], order))
        curves.append(by_gene(fit.predict(times, conditions=levels), "link"))
    np.testing.assert_allclose(*curves, atol=0.01)
    wild, knocked_out = curves[0].mean(axis=0).reshape(-1, 8)[:2]
    assert np.ptp(wild) > 0.6
    assert np.ptp(knocked_out) < 0.06


def test_terms_are_still_differences_from_the_first_condition():
    samples = gc.simulate.timecourse(n_genes=60, n_conditions=3, dynamic=1, effect=2)
    formula = "~ condition + s(time) + s(time, by=condition)"
    fit = gc.fit_timecourse(samples, "time", condition="condition", offset="log_depth")
    written = gc.fit_gam(samples, formula, offset="log_depth").summary()
    assert fit.summary()["term"].equals(written["term"])
    np.testing.assert_allclose(fit.summary()["pvalue"], written["pvalue"], atol=0.03)
    for table in (fit.summary(), fit.summary("wood")):
        medians = table.groupby("term")[["pvalue", "log2_fold_change"]].median()
        assert (medians.loc["s(time)"] > [0, 1]).all()
        assert medians.loc["s(time):conditionC2", "pvalue"] > 0.1
        assert medians.loc["s(time):conditionC2", "log2_fold_change"] < 1


@pytest.mark.parametrize("mean", [4, 150])
@pytest.mark.parametrize("model", ["timecourse", "gam"])
def test_simultaneous_bands_cover_a_gentle_bump(model, mean):
    def bump(time):
        return (0.3 if mean > 10 else 0.6) * np.exp(-(((time - 3.5) / 1.1) ** 2) / 2)

    obs = pd.DataFrame({"time": np.repeat(np.arange(8.0), 3)})
    counts = counts_of(np.log(mean) + bump(obs["time"].to_numpy()), 500)
    if model == "gam":
        fit = gc.fit_gam(counts, "~ s(time)", obs=obs, offset=None)
    else:
        fit = fitted(counts, "time", obs=obs)
    table = fit.predict(n_points=30, band="simultaneous")
    slopes = fit.derivative(n_points=30, band="simultaneous")
    slope = -bump(slopes["time"]) * (slopes["time"] - 3.5) / 1.1**2 / np.log(2)
    for own, truth in ((table, mean * np.exp(bump(table["time"]))), (slopes, slope)):
        assert truth.between(own["lower"], own["upper"]).groupby(own["gene"]).all().mean() > 0.91
    assert table["mean"].between(table["lower"], table["upper"]).all()
    assert np.log(table["upper"] / table["lower"]).median() < (0.75 if mean > 10 else 2)


def test_a_subjects_band_is_about_its_own_curve():
    samples = gc.simulate.timecourse(n_genes=20, n_replicates=6, subject_sd=1, mean=(200, 400))
    fit = gc.fit_timecourse(samples, "time", subject="subject", offset="log_depth")
    table = fit.predict(newdata=samples.obs[["time", "subject"]], band="simultaneous")
    np.testing.assert_allclose(np.log(table["lower"] * table["upper"]) / 2, table["link"])


@pytest.mark.parametrize(("n_genes", "n_rhythmic"), [(1, 1), (200, 10), (200, 200)])
def test_the_basis_grows_for_eight_days_of_a_rhythm(n_genes, n_rhythmic):
    days = np.arange(300) * 8 / 300
    waves = 0.6 * np.sin(2 * np.pi * days[:, None] + np.arange(n_genes))
    links = 5 + waves * (np.arange(n_genes) < n_rhythmic)
    counts = counts_of(links, n_genes)
    fit = fitted(counts, days)
    assert "k was raised" in " ".join(fit.notes)
    assert fit.serial.rho < 0.3
    assert (by_gene(fit.predict(days), "link") - links.T).std(axis=1).max() < 0.11
    fixed = fitted(counts, days, k=10, genes=[0])
    assert fixed.curves["k"].item() == 10
    assert fixed.check()["verdict"].item() == "k too small"


@pytest.mark.parametrize("rho", [0, 0.75, 0.95])
def test_the_basis_does_not_grow_for_slow_noise(rho):
    samples = gc.simulate.timecourse(range(200), 1, 200, dynamic=0, rho=rho)
    assert gc.fit_timecourse(samples, "time").curves["k"].item() == 10


def test_the_depth_does_not_follow_a_fast_rhythm():
    days = np.arange(300) * 8 / 300
    waves = np.outer(0.5 * np.sin(2 * np.pi * days), np.arange(600) < 180)
    fit = gc.fit_timecourse(counts_of(5 + waves, 600), days)
    assert fit.offset.std() < 0.03
    assert fit.serial.rho < 0.1


def test_a_band_on_a_difference_covers_the_low_doses_too():
    doses = np.tile(DOSES, 2)
    fit = fitted(counts_of(5 + 0 * doses, 1500), doses, condition=np.repeat(["a", "b"], 18))
    table = fit.difference(band="simultaneous")
    assert table["time"].between(0.001, 0.1).mean() > 0.1
    misses = ((table["lower"] > 0) | (table["upper"] < 0)).groupby(table["gene"]).any()
    assert misses.mean() < 0.07


HOURS = [0, 6, 12, 24, 48, 72]


@pytest.fixture(scope="module")
def stimulated():
    index = pd.MultiIndex.from_product([["act", "ctr"], range(4), HOURS])
    obs = index.to_frame(index=False, name=["condition", "donor", "time"])
    is_active, step = (obs["condition"] == "act").to_numpy(), np.tile(np.arange(6), 8)
    counts = counts_of(np.full(48, 5.0), 300)
    peak = np.array([4.7, 12.8, 12.1, 11.4, 9.9, 9.1])
    counts[:, :1] = counts_of(np.where(is_active, peak[step], 3.8), 1)
    counts[32, 0] = 3500
    late = np.where(is_active & (step > 3), step - 1, -30)[:, None] + np.linspace(-1, 1, 150)
    counts[:, 1:151] = counts_of(late, 150, seed=1)
    return counts, fitted(counts, "time", obs=obs, condition="condition", rho=0.3)


def test_a_stray_count_in_one_condition_leaves_the_other_curve_sharp(stimulated):
    counts, fit = stimulated
    curve = fit.predict(HOURS, genes=[0], conditions=["act"])["mean"]
    np.testing.assert_allclose(curve, counts[:24, 0].reshape(4, 6).mean(axis=0), rtol=0.2)


def test_genes_that_are_off_but_for_a_late_rise_are_found(stimulated):
    assert (stimulated[1].test_condition()["padj"].iloc[1:151] < 0.01).all()
