import genecurve as gc
import numpy as np
import pandas as pd
import pytest
from helpers import assert_calibrated, draw
from scipy.stats import f
from slow_breaks import broken_line_design, broken_line_rss, least_rss, nb_deviance


def wavy(n, n_genes, seed):
    rng = np.random.default_rng(seed)
    time = np.sort(rng.random(n))
    return rng.normal(size=(n, n_genes)) + np.outer(
        np.sin(9 * time), rng.uniform(0, 3, n_genes)
    ), time


@pytest.mark.parametrize(("count", "n", "n_genes"), [(1, 15, 40), (2, 12, 40), (3, 10, 12)])
def test_the_search_finds_the_global_optimum(count, n, n_genes):
    y, time = wavy(n, n_genes, count)
    fit = gc.fit_segmented(y, time, n_breaks=count)
    np.testing.assert_allclose(fit.genes["rss"], [least_rss(each, time, count) for each in y.T])
    breaks = fit.breaks["breakpoint"].to_numpy().reshape(n_genes, count)
    refitted = [broken_line_rss(*pair) for pair in zip(y.T, [time] * n_genes, breaks, strict=True)]
    np.testing.assert_allclose(fit.genes["rss"], refitted)


@pytest.mark.parametrize("slopes", [None, [0, None], [None, -2], [1, -4]])
def test_fixed_slopes_covariates_and_weights_against_a_grid(slopes):
    y, time = wavy(20, 6, 4)
    rng = np.random.default_rng(5)
    z, weights = rng.normal(size=20), rng.uniform(0.2, 3, 20)
    fit = gc.fit_segmented(y, time, n_breaks=1, slopes=slopes, covariates=z, weights=weights).genes
    grid = np.union1d(np.linspace(time[1], time[-2], 200), time[1:-1])
    for values, own in zip(y.T, fit.itertuples(), strict=True):
        rss = [
            broken_line_rss(values, time, [at], slopes, z, weights)
            for at in [own.breakpoint, *grid]
        ]
        assert own.rss == pytest.approx(rss[0])
        assert own.rss <= min(rss) * (1 + 1e-9)
        for given, found in zip(slopes or [], (own.slope_before, own.slope_after), strict=False):
            assert given is None or found == pytest.approx(given)


def test_the_weighted_score_test_is_that_of_the_mean_hinge():
    y, time = wavy(20, 5, 13)
    root = np.random.default_rng(14).uniform(0.5, 2, (20, 1))
    line = root * np.column_stack([np.ones(20), time])
    hinge = np.maximum(time[:, None] - np.linspace(time[0], time[-1], 10), 0).mean(axis=1)
    residuals = (np.eye(20) - line @ np.linalg.pinv(line)) @ (root * np.column_stack([hinge, y]))
    residuals /= np.linalg.norm(residuals, axis=0)
    expected = f.sf(18 * (residuals[:, 0] @ residuals[:, 1:]) ** 2, 1, 18)
    fit = gc.fit_segmented(y, time, weights=root[:, 0] ** 2)
    np.testing.assert_allclose(fit.genes["pscore_pvalue"], expected)


def test_the_interval_is_the_profile_likelihood_s():
    rng = np.random.default_rng(6)
    time = np.sort(rng.random(30))
    y = rng.normal(size=30) + 60 * np.maximum(time - 0.5, 0)
    own = gc.fit_segmented(y, time, n_breaks=1).genes.iloc[0]
    rises = [
        (broken_line_rss(y, time, [own[end]]) / own["rss"] - 1) * 26 for end in ("lower", "upper")
    ]
    assert rises[0] == pytest.approx(rises[1], rel=1e-4)
    assert 1 < rises[0] / f.ppf(0.95, 1, 26) < 1.1


def test_counts_reach_the_best_likelihood_on_a_grid():
    rng = np.random.default_rng(7)
    time, offset = np.sort(rng.random(14)), rng.normal(0, 0.3, 14)
    y = draw(np.exp(3 + np.outer(np.sin(6 * time), [0, 0.5, 1, 2]) + offset[:, None]), seed=1)
    fit = gc.fit_segmented(y, time, n_breaks=1, offset=offset, dispersion="gene")
    for values, at, gain in zip(
        y.T, fit.genes["breakpoint"], fit.test_break()["stat"], strict=True
    ):
        line, own, *others = (
            nb_deviance(values, broken_line_design(time, breaks)[0], offset)
            for breaks in [[], [at], *time[1:-1, None]]
        )
        # The gain is discounted for a long tail, which a line through a wave seems to have.
        assert 0.7 * (line - own) < gain < line - own + 2e-3
        assert own <= min(others) + 2e-3


@pytest.mark.parametrize(
    ("n", "family"), [(12, "gaussian"), (200, "gaussian"), (12, "nb"), (36, "nb")]
)
def test_lines_get_no_more_breaks_than_the_level(n, family):
    data = gc.simulate.breaks(n, 4000, shapes=["flat", "linear"], family=family, size=4, rng=n)
    genes = gc.fit_segmented(data, "time", offset="log_depth").genes
    assert_calibrated(genes)
    assert (genes["pvalue"][genes["n_breaks"] > 0] < 0.05).all()
    assert set(genes["status"][genes["n_breaks"] == 0]) <= {
        "no break",
        "smooth",
        "step",
        "undecided",
    }
    for name in ("davies_pvalue", "pscore_pvalue"):
        assert 0.005 < (genes[name] < 0.05).mean() < 0.06


@pytest.mark.parametrize("shape", [(12, 20_000), (24, 10_000), (150, 4000)])
def test_outliers_are_not_bends(shape):
    rng = np.random.default_rng(8)
    for noise in (rng.standard_t(3, shape), rng.lognormal(size=shape)):
        assert_calibrated(gc.fit_segmented(noise, family="gaussian").genes)


@pytest.mark.parametrize(("family", "size"), [("gaussian", 5), ("gaussian", 20), ("nb", 10)])
def test_intervals_cover_the_break(family, size):
    data = gc.simulate.breaks(36, 1500, shapes=["bend"], family=family, size=size)
    genes = gc.fit_segmented(data, "time", n_breaks=1, offset="log_depth").genes
    assert 0.93 <= data.var["change_time"].between(genes["lower"], genes["upper"]).mean() <= 0.98


def test_the_number_of_clear_breaks_is_found():
    time = np.linspace(0, 10, 50)
    noise = np.random.default_rng(9).normal(0, 0.1, (50, 100))
    for heights in ([0, 0, 4], [0, 0, 3, 0], [0, 3, 0, 0, 3]):
        knots = np.linspace(0, 10, len(heights))
        fit = gc.fit_segmented(noise + np.interp(time, knots, heights)[:, None], time)
        right = fit.genes["n_breaks"] == len(knots) - 2
        assert right.mean() >= 0.9
        found = fit.breaks[fit.breaks["gene"].map(right)]
        np.testing.assert_allclose(found["breakpoint"], knots[found["number"]], atol=0.3)


def test_a_smooth_decay_is_not_a_break():
    time = np.array([0, 0.25, 0.5, 1, 1.5, 2, 3, 4, 6, 8, 12, 16, 24, 36, 48])
    y = 5 * np.exp(-time / 8)[:, None] + np.random.default_rng(10).normal(0, 0.05, (15, 200))
    assert (gc.fit_segmented(y, time).genes["status"] == "smooth").mean() >= 0.97
    assert gc.changepoints(y, time).changes.empty
    assert (gc.compare_shapes(y, time).shape == "smooth").mean() >= 0.98


def test_an_exact_broken_line_is_recovered_far_from_the_origin():
    time = 2000 + np.arange(20.0)
    y = 1e9 + 0.5 + 3 * np.maximum(time - 2007.3, 0) - (time - 2000)
    fit = gc.fit_segmented(y, time)
    own = fit.genes.iloc[0]
    found = own[["n_breaks", "breakpoint", "slope_before", "slope_after"]].astype(float)
    np.testing.assert_allclose(found, [1, 2007.3, -1, 2], atol=1e-5)
    np.testing.assert_allclose(fit.predict(time)["link"], y, rtol=0, atol=1e-5)


def test_predictions_have_the_least_squares_error_and_stay_in_range():
    y, time = wavy(25, 1, 11)
    fit = gc.fit_segmented(y + 30 * np.abs(time[:, None] - 0.52), time, n_breaks=1)
    own = fit.genes.iloc[0]
    x = np.column_stack(
        [broken_line_design(time, [own["breakpoint"]])[0], time > own["breakpoint"]]
    )
    se = np.sqrt(np.diag(x @ np.linalg.pinv(x)) * own["rss"] / 21)
    np.testing.assert_allclose(fit.predict(time)["se"], se)
    pd.testing.assert_frame_equal(
        fit.predict(newdata=pd.DataFrame({"time": time})), fit.predict(time)
    )
    assert fit.predict([-1, 2])[["link", "se"]].isna().all(axis=None)


def test_weight_zero_leaves_an_observation_out():
    y, time = wavy(20, 3, 12)
    kept = np.arange(20) % 4 > 0
    pd.testing.assert_frame_equal(
        gc.fit_segmented(y, time, n_breaks=1, weights=kept * 1.0).genes,
        gc.fit_segmented(y[kept], time[kept], n_breaks=1).genes,
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_breaks": 5}, "needs 7 distinct times and 13 observations, but there are 10 and 10"),
        ({"n_breaks": "many"}, "n_breaks"),
        ({"slopes": [0]}, "slopes must be 2 to"),
        ({"slopes": [1, 1]}, "must differ"),
        ({"slopes": [0, None], "n_breaks": 2}, "2 slopes mean 1 breaks"),
        ({"weights": np.r_[-1, np.ones(9)]}, "is negative"),
        ({"covariates": np.arange(10.0)}, "confounded.*time"),
        ({"time": np.repeat([0, 1], 5)}, "needs 3 distinct times"),
    ],
)
def test_bad_options_name_their_cause(options, message):
    with pytest.raises(ValueError, match=message):
        gc.fit_segmented(wavy(10, 2, 0)[0], **options)
