"""Steps and bends against drift, smooth curves and each other."""

import genecurve as gc
import numpy as np
import pytest

TIME = np.repeat(np.linspace(0, 1, 8), 3)
PLACES = np.linspace(0.3, 0.7, 200)


def drifting(n, n_genes, rho, seed=0):
    noise = np.random.default_rng(seed).normal(size=(n, n_genes))
    for step in range(1, n):
        noise[step] = rho * noise[step - 1] + np.sqrt(1 - rho**2) * noise[step]
    return noise


def counts_of(links, seed=0):
    rng = np.random.default_rng(seed)
    return rng.poisson(np.exp(5 + links) * rng.gamma(33, 0.03, links.shape))


@pytest.mark.parametrize("model", [gc.changepoints, gc.fit_segmented])
def test_drift_is_not_a_change(model):
    values = drifting(40, 1200, 0.5)
    values[20:, :200] += 4
    fit = model(values)
    assert 0.01 < (fit.genes["pvalue"][200:] < 0.05).mean() < 0.07
    assert "correlation of about 0.5" in fit.notes[0] or "about 0.4" in fit.notes[0]
    if model is gc.changepoints:
        assert fit.changes.query("index == 20")["gene"].nunique() >= 180
        band = fit.predict([5], np.arange(200))
        assert ((band["lower"] < 0) & (band["upper"] > 0)).mean() > 0.9


def test_a_few_series_each_find_their_own_drift():
    flat = [gc.changepoints(own).genes for own in np.split(drifting(60, 90, 0.6), 10, axis=1)]
    assert np.mean([own["pvalue"] < 0.05 for own in flat]) < 0.12
    square_wave = 4 * (np.arange(200) // 40 % 2)[:, None]
    found = gc.changepoints(drifting(200, 9, 0.5) + square_wave)
    assert (found.genes["n_changes"] == 4).sum() >= 8


def test_the_three_models_agree_on_what_bends():
    t, x = TIME[:, None], TIME[:, None] / (0.6 * PLACES - 0.03)
    curves = [
        2 * x * np.exp(1 - x),
        -4 * np.abs(t - PLACES),
        2 * np.minimum(t / PLACES, 1),
        1.0 * (t > PLACES),
    ]
    counts = counts_of(np.hstack(curves))
    steps, bends, shapes = (
        model(counts, TIME, offset=None)
        for model in (gc.changepoints, gc.fit_segmented, gc.compare_shapes)
    )
    impulses, peaks, plateaus, jumps = (
        (shapes.shape == "bend").to_numpy().reshape(4, -1).mean(axis=1)
    )
    assert impulses <= 0.25
    assert jumps <= 0.02
    assert min(peaks, plateaus) >= 0.6
    assert (shapes.shape[600:] == "step").mean() > 0.9
    assert (shapes.shape == "bend").equals(bends.genes["n_breaks"] > 0)
    assert (shapes.shape == "step").equals(steps.genes["n_changes"] > 0)

    undecided = bends.genes.query("status == 'undecided'")
    assert len(undecided) > 50
    assert (shapes.shape[undecided.index] == "undecided").all()
    assert not bends.breaks["gene"].isin(undecided.index).any()
    best = gc.fit_segmented(counts, TIME, offset=None, n_breaks=1, genes=undecided.index).genes
    np.testing.assert_allclose(undecided["breakpoint"], best["breakpoint"])


def test_a_pulse_seen_at_one_time_is_not_called_steps():
    counts = counts_of(np.tile(2.0 * (np.abs(TIME - 3 / 7) < 0.01)[:, None], 30))
    assert set(gc.compare_shapes(counts, TIME, offset=None).shape) <= {
        "smooth",
        "undecided",
        "bend",
    }


def test_a_jump_on_a_smooth_curve_is_found():
    time = np.arange(150)
    curve = 4 * np.sin(time / 25) + 6 * (time >= 70)
    changes = gc.changepoints(drifting(150, 20, 0) + curve[:, None]).changes
    assert (changes["index"] == 70).sum() >= 18
    assert len(changes) <= 25


def test_a_weak_jump_on_a_long_trend_is_found():
    time = np.linspace(0, 1, 300)[:, None]
    found = gc.changepoints(drifting(300, 60, 0) + 3 * time + 2 * (time > PLACES[70:130]))
    assert (found.genes["n_changes"] == 1).mean() > 0.8


def test_runs_of_dropouts_are_not_segments():
    rng = np.random.default_rng(0)
    late = np.arange(300)[:, None] >= 200
    counts = rng.poisson(rng.gamma(2, np.where(late, 150, 750), (300, 30)))
    counts *= rng.random(counts.shape) > np.where(late, 0.55, 0)
    assert gc.changepoints(counts, offset=None, dispersion="gene").genes["n_changes"].mean() < 1.2


def test_a_break_that_the_times_cannot_locate_gets_its_whole_gap():
    time = np.repeat([0, 15, 30, 60, 120, 180.0], 3)
    values = np.interp(time, [0, 8, 180], [0, 3, 0])[:, None] + 0.1 * drifting(18, 50, 0)
    genes = gc.fit_segmented(values, time, n_breaks=1).genes
    assert (genes["lower"] == 0).mean() > 0.9
    assert genes["upper"].between(15, 30).all()


def test_a_corner_that_rests_on_two_times_is_not_drawn_above_the_data():
    time = np.repeat([0, 15, 30, 60, 120, 180.0], 3)
    values = np.repeat([0, 5, 8, 6, 2, -2], 3) + 0.05 * drifting(18, 1, 0)[:, 0]
    values[3:6] -= 0.5
    curve = gc.fit_segmented(values, time, n_breaks=1).predict(n_points=500)
    assert curve["mean"].max() < values.max() < curve["upper"].max()


@pytest.mark.parametrize("model", [gc.fit_segmented, gc.compare_shapes])
def test_bands_cover_a_weak_bend(model):
    time = np.linspace(0, 1, 36)
    truth = 3 * np.maximum(time[:, None] - PLACES, 0) / (1 - PLACES)
    fit = model(truth + drifting(36, 200, 0), time)
    for band in ("pointwise", "simultaneous"):
        own = fit.predict(time, band=band)
        covered = ((own["lower"] < truth.T.ravel()) & (truth.T.ravel() < own["upper"])).to_numpy()
        assert (
            covered if band == "pointwise" else covered.reshape(200, -1).all(axis=1)
        ).mean() > 0.9


def test_bands_cover_a_weak_step_that_is_drawn_as_a_line():
    time = np.linspace(0, 1, 36)
    truth = 2.0 * (time[:, None] > PLACES)
    fit = gc.changepoints(truth + drifting(36, 200, 0), time)
    band = fit.predict(time, band="simultaneous")
    covered = ((band["lower"] < truth.T.ravel()) & (truth.T.ravel() < band["upper"])).to_numpy()
    is_smooth = fit.genes["smooth"].to_numpy()
    assert is_smooth.sum() > 10
    assert covered.reshape(200, -1).all(axis=1)[is_smooth].mean() > 0.6


def test_a_curve_through_few_values_has_a_band_on_their_scale():
    time = np.linspace(0, 1, 12)
    fit = gc.changepoints(5 * time[:, None] + drifting(12, 100, 0), time)
    band = fit.predict(time, band="simultaneous")
    assert (band["upper"] - band["lower"]).max() < 50


def test_a_lone_series_of_whole_numbers_takes_the_family_that_fits():
    time, rng = np.arange(40.0), np.random.default_rng(0)
    measured = np.interp(time, [0, 12, 28, 39], [20, 40, 400, 380]) + rng.normal(0, 5, 40)
    fit = gc.fit_segmented(measured.round().astype(int), time)
    assert fit.family == "gaussian"
    assert "family='nb'" in fit.notes[0]
    np.testing.assert_allclose(fit.breaks["breakpoint"], [12, 28], atol=0.7)
    counted = gc.fit_segmented(
        rng.negative_binomial(20, 20 / (20 + np.exp(6 - np.abs(time - 20) / 4))), time
    )
    assert counted.family == "nb"
    assert "family='gaussian'" in counted.notes[0]
