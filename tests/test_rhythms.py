"""Rhythms: their amplitudes and peaks, and how conditions change them."""

from functools import cache

import genecurve as gc
import numpy as np
import pandas as pd
import pytest
from genecurve.cli import main
from helpers import assert_calibrated
from pandas.testing import assert_frame_equal
from scipy import stats

HOURS = np.arange(0, 48, 4.0).repeat(2)


def wave(times, peak, period=24):
    return np.cos(2 * np.pi * (times - peak) / period)


@cache
def two_conditions():
    data = gc.simulate.rhythms(n_genes=6000, n_conditions=2, amplitude=1.2, mean=(50, 2000))
    return data.var, gc.fit_rhythms(data, "time", condition="condition")


def test_one_gaussian_gene_gets_the_classical_cosinor():
    values = 5 + 2 * wave(HOURS, 0.3) + np.random.default_rng(0).normal(size=24)
    row = gc.fit_rhythms(values, HOURS).test_rhythm().iloc[0]
    x = np.c_[np.ones(24), wave(HOURS, 0), wave(HOURS, 6)]
    (_, cosine, sine), (squares,) = np.linalg.lstsq(x, values, rcond=None)[:2]
    ratio = (24 * values.var() - squares) / 2 / (squares / 21)
    assert row["pvalue"] == pytest.approx(stats.f.sf(ratio, 2, 21), rel=1e-4)
    amplitude, peak = np.hypot(cosine, sine), np.arctan2(sine, cosine) * 12 / np.pi % 24
    assert row["amplitude"] == pytest.approx(amplitude, rel=0.005)
    assert row["peak_time"] == pytest.approx(peak, abs=0.01)
    half = np.arcsin(stats.t.isf(0.025, 21) * np.sqrt(squares / 21 / 12) / amplitude) * 12 / np.pi
    ends = row[["peak_time_lower", "peak_time_upper"]].astype(float)
    np.testing.assert_allclose(ends, np.array([peak - half, peak + half]) % 24, atol=0.02)
    assert row["peak_time_lower"] > row["peak_time_upper"]


def test_level_and_intervals():
    truth, fit = two_conditions()
    assert_calibrated(fit.test_rhythm()[~truth["rhythmic"]])
    assert_calibrated(fit.test_condition()[truth["change"].isin(["same", "arrhythmic"])])
    assert_calibrated(fit.test_condition("level"))
    own, real = fit.test_rhythm(conditions="C1"), truth["amplitude"] > 0
    assert truth["amplitude"].between(own["amplitude_lower"], own["amplitude_upper"]).mean() > 0.93
    start, end = own["peak_time_lower"], own["peak_time_upper"]
    assert ((truth["peak_time"] - start) % 24 <= (end - start) % 24)[real].mean() > 0.9
    assert (own["amplitude"] / truth["amplitude"])[real].median() == pytest.approx(1, abs=0.03)


def test_amplitude_and_phase_are_told_apart():
    truth, fit = two_conditions()
    amplitude, phase = (fit.test_condition(kind) for kind in ("amplitude", "phase"))
    called = pd.DataFrame({"amplitude": amplitude["pvalue"], "phase": phase["pvalue"]}) < 0.05
    rates = called.groupby(truth["change"]).mean()
    assert (rates.loc[["same", "shifted", "arrhythmic"], "amplitude"] < 0.09).all()
    assert (rates.loc[["same", "damped", "lost", "gained", "arrhythmic"], "phase"] < 0.09).all()
    assert min(rates.loc["lost", "amplitude"], rates.loc["shifted", "phase"]) > 0.9
    shifted = phase[truth["change"] == "shifted"]
    assert shifted["phase_shift"].median() == pytest.approx(6, abs=0.3)
    assert ((shifted["phase_shift_lower"] < 6) & (shifted["phase_shift_upper"] > 6)).mean() > 0.9


def test_labels_follow_the_test_of_a_difference():
    truth, fit = two_conditions()
    labels = fit.describe().set_index("gene")["label"]
    differs = labels.isin(["gained", "lost", "changed"])
    assert (differs == (fit.test_condition()["padj"] < 0.05)).all()
    shares = pd.crosstab(truth["change"], labels, normalize="index")
    for change in ("gained", "lost", "same", "arrhythmic"):
        assert shares.loc[change, change] > 0.8
    assert shares.loc["shifted", "changed"] > 0.8


@pytest.mark.parametrize("basis", ["harmonic", "spline"])
def test_curves_cover_the_cycle_whichever_day_it_is(basis):
    data = gc.simulate.rhythms(n_genes=40, n_conditions=2, rhythmic=1)
    fit = gc.fit_rhythms(data, "time", condition="condition", basis=basis)
    curve = fit.predict(genes=[0], conditions="C1", band="simultaneous")
    assert list(curve["time"].iloc[[0, -1]]) == [0, 24]
    assert curve["count"].iloc[0] == pytest.approx(curve["count"].iloc[-1])
    data.obs["time"] += 72
    later = gc.fit_rhythms(data, "time", condition="condition", basis=basis)
    assert_frame_equal(later.test_rhythm(), fit.test_rhythm(), rtol=1e-4)


def test_a_spline_finds_a_double_peak():
    times = np.arange(0, 24, 2.0).repeat(2)
    values = 2 * wave(times, 3, 12) + np.random.default_rng(1).normal(0, 0.5, 24)
    found = (gc.fit_rhythms(values, times, basis=own) for own in ("harmonic", "spline"))
    plain, spline = (fit.test_rhythm()["pvalue"].iloc[0] for fit in found)
    assert spline < 1e-4 < 0.1 < plain


def test_an_estimated_period_is_near_the_truth_and_costs_a_null_its_gain():
    data = gc.simulate.rhythms(range(0, 60, 3), 1, 400, period=21)
    fit = gc.fit_rhythms(data, "time", period="estimate", period_range=(18, 30))
    assert fit.period == pytest.approx(21, abs=0.3)
    table = fit.test_rhythm()
    assert table["period"][data.var["rhythmic"]].median() == pytest.approx(21, abs=0.3)
    assert (table["padj"][data.var["rhythmic"]] < 0.05).mean() > 0.7
    noise = np.random.default_rng(2).normal(size=(40, 24))
    searched = [gc.fit_rhythms(own, HOURS, period="estimate") for own in noise]
    assert sum(own.test_rhythm()["pvalue"].iloc[0] < 0.05 for own in searched) <= 4


def test_subjects_own_levels_do_not_hide_a_rhythm():
    rng, obs = np.random.default_rng(3), pd.DataFrame({"hour": np.tile(np.arange(0, 24, 4), 5)})
    obs["subject"] = np.arange(30) // 6
    values = rng.normal(0, 3, (5, 200))[obs["subject"]] + rng.normal(0, 0.3, (30, 200))
    values[:, :50] += 0.5 * wave(obs[["hour"]].to_numpy(), 8)
    called = gc.fit_rhythms(values, "hour", obs=obs).test_rhythm()["padj"] < 0.05
    assert called[:50].all()
    assert called[50:].sum() < 8


def test_dates_take_a_period_with_its_unit():
    dates = pd.Timestamp("2026-03-01") + pd.to_timedelta(HOURS, "h")
    values = 3 * wave(HOURS, 6) + np.random.default_rng(4).normal(0, 0.2, 24)
    with pytest.raises(ValueError, match="'24h'"):
        gc.fit_rhythms(values, dates)
    row = gc.fit_rhythms(values, dates, period="24h").test_rhythm().iloc[0]
    assert row["peak_time"] == pytest.approx(0.25, abs=0.01)


@pytest.mark.parametrize(
    ("times", "options", "message"),
    [
        (HOURS / 24, {}, "in the unit of the times"),
        (HOURS * 3, {}, "2 times of the cycle"),
        (HOURS, {"period": -1}, "positive number"),
        (HOURS, {"period": "daily"}, "positive number"),
        (HOURS, {"period_range": (20, 28)}, "is for period='estimate'"),
        (HOURS, {"period": "estimate", "period_range": (4, 28)}, "above 8"),
        (HOURS, {"period": "estimate", "basis": "spline"}, "basis='harmonic'"),
    ],
)
def test_times_that_cannot_show_the_period_are_explained(times, options, message):
    with pytest.raises(ValueError, match=message):
        gc.fit_rhythms(np.random.default_rng(5).normal(size=24), times, **options)


def test_plots_count_and_order_genes_by_their_peaks():
    _, fit = two_conditions()
    called = fit.test_rhythm(conditions="C2").query("padj < 0.05")
    assert sum(bar.get_height() for bar in gc.pl.phases(fit, conditions="C2").patches) == len(
        called
    )
    same = fit.describe().query("label == 'same'").set_index("gene")[:30]
    drawn = [own.get_text() for own in gc.pl.heatmap(fit, same.index).get_yticklabels()]
    peaks = same.loc[drawn, ["peak_time", "reference_peak_time"]].query("3 < peak_time < 21")
    assert stats.spearmanr(peaks.mean(axis=1), range(len(peaks))).statistic > 0.95


def test_the_command(tmp_path):
    data = gc.simulate.rhythms(n_genes=60, n_conditions=3)
    data.write_h5ad(path := tmp_path / "samples.h5ad")
    options = f"--time time --condition condition --period 24 --out {tmp_path / 'out'}"
    with pytest.raises(SystemExit, match="0"):
        main(["rhythms", str(path), *options.split()])
    expected = gc.fit_rhythms(data, "time", condition="condition").test_rhythm()
    table = pd.read_csv(tmp_path / "out" / "rhythm.tsv", sep="\t")
    np.testing.assert_allclose(table["peak_time"], expected["peak_time"], rtol=1e-4)
    assert {"results.tsv", "phases.png", "condition_phase.tsv"} <= {
        own.name for own in (tmp_path / "out").iterdir()
    }


def test_a_few_stray_reads_are_no_difference_in_amplitude():
    rng, hours = np.random.default_rng(0), np.tile(np.repeat(np.arange(0, 24, 4), 3), 2)
    counts = rng.poisson(50, (36, 3000))
    counts[:, 500:] = (rng.random((36, 2500)) < 0.1) * rng.poisson(3, (36, 2500))
    obs = pd.DataFrame({"hour": hours, "diet": np.repeat(["a", "b"], 18)})
    fit = gc.fit_rhythms(counts, "hour", obs=obs, condition="diet", offset=None)
    assert (fit.test_condition("amplitude")["pvalue"] < 1e-3).mean() < 0.003
