"""Bands, effects, residuals and tables of steps, bends and shapes."""

import anndata
import genecurve as gc
import numpy as np
import pandas as pd
import pytest

MODELS = [gc.changepoints, gc.fit_segmented, gc.compare_shapes]
TIME = np.repeat(np.arange(8.0), 3)
EVEN = np.linspace(0, 1, 60)


def draw(links, family="nb", seed=0):
    rng = np.random.default_rng(seed)
    if family == "gaussian":
        return rng.normal(links, 0.3)
    return rng.poisson(rng.gamma(10, np.exp(links) / 10))


def steps(size=2.0, n_genes=200):
    return 3 + size * (EVEN[:, None] > np.linspace(0.3, 0.7, n_genes))


def covered(fit, links, **options):
    """Genes by times."""
    table = fit.predict(EVEN, **options)
    truth = links.T.ravel() if fit.family == "gaussian" else np.exp(links.T.ravel())
    return ((table["lower"] <= truth) & (truth <= table["upper"])).to_numpy().reshape(-1, len(EVEN))


@pytest.mark.parametrize("family", ["nb", "gaussian"])
@pytest.mark.parametrize("model", [gc.changepoints, gc.compare_shapes])
@pytest.mark.parametrize("size", [0.4, 2])
def test_bands_cover_weak_and_clear_steps(model, family, size):
    links = steps(size)
    fit = model(draw(links, family), EVEN, offset=None, family=family)
    pointwise, whole = covered(fit, links), covered(fit, links, band="simultaneous")
    assert 0.9 < pointwise.mean() < 0.995
    assert whole.mean() > pointwise.mean()
    assert size < 1 or whole.all(axis=1).mean() > 0.9


@pytest.mark.parametrize("curve", [EVEN, np.abs(EVEN - 0.4), np.sin(6 * EVEN)])
def test_bands_cover_the_other_shapes(curve):
    links = np.tile(3 + 2 * curve[:, None], 150)
    fit = gc.compare_shapes(draw(links), EVEN, offset=None)
    assert covered(fit, links).mean() > 0.9
    assert covered(fit, links, band="simultaneous").all(axis=1).mean() > 0.9
    assert fit.predict()["se"].median() < 0.17


@pytest.mark.parametrize("module", [False, True])
@pytest.mark.parametrize("cost", ["l2", "l1", "linear", "normal", "rbf"])
def test_every_cost_knows_each_genes_noise(cost, module, tmp_path):
    sds = np.geomspace(0.1, 1, 4)
    time = np.arange(400)
    values = np.random.default_rng(0).normal(5.0 * (time >= 200)[:, None], sds)
    fit = gc.changepoints(values, cost=cost, module=module, n_changes=1, min_size=20)
    np.testing.assert_allclose(fit.residuals().std(), 1, rtol=0.1)
    expected = sds / np.sqrt(200) * (np.sqrt(np.pi / 2) if cost == "l1" else 1)
    np.testing.assert_allclose(fit.predict([100])["se"], expected, rtol=0.2)
    fit.save(tmp_path / "fit.genecurve")
    pd.testing.assert_frame_equal(gc.load(tmp_path / "fit.genecurve").predict(), fit.predict())


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(("seed", "level"), [(0, 200), (1, 200), (2, 5)])
def test_genes_that_are_off_stay_within_their_counts(model, seed, level):
    counts = draw(np.tile(np.where(TIME < 4, -30, np.log(level))[:, None], 40), seed=seed)
    fit, totals = model(counts, TIME, offset=None), counts.sum(axis=0)
    curves, table = fit.predict(), fit.table().set_index("gene").loc[fit.genes.index]
    assert np.isfinite(curves.drop(columns="gene")).all(axis=None)
    assert (curves["upper"].to_numpy().reshape(40, -1).max(axis=1) < 1.5 * totals).all()
    assert (table["log2_fold_change"].abs() <= np.log2(1 + 2 * totals) + 1e-9).all()
    assert np.isfinite(table[["se", "lower", "upper"]]).all(axis=None)
    if model is not gc.fit_segmented:
        assert table["lower"].median() > np.log2(level) - 2


@pytest.mark.parametrize("n_breaks", [2, 3])
def test_a_loose_break_has_a_band_near_the_values(n_breaks):
    fit = gc.fit_segmented(np.random.default_rng(0).normal(size=(12, 200)), n_breaks=n_breaks)
    assert np.isinf(fit.breaks["se"]).any()
    assert fit.predict()["se"].between(0.01, 4).all()


def test_a_steps_effect_is_that_of_its_levels_and_is_covered():
    depth = np.random.default_rng(1).normal(1, 0.3, len(EVEN))
    fit = gc.changepoints(draw(steps() + depth[:, None]), EVEN, offset=depth, n_changes=1)
    changes, segments = fit.changes, fit.segments
    before, after = fit.predict([0, 1])["count"].to_numpy().reshape(-1, 2).T
    np.testing.assert_allclose(changes[["count_before", "count_after"]].T, [before, after])
    np.testing.assert_allclose(segments["first_count"][::2], before)
    np.testing.assert_allclose(changes["log2_fold_change"], np.log2(after / before))
    errors = np.abs(changes["log2_fold_change"] - 2 / np.log(2))
    margins = changes["log2_fold_change_upper"] - changes["log2_fold_change"]
    assert 0.9 < (errors < margins).mean() < 0.995


def test_a_bends_effect_is_its_height_above_the_straight_line():
    heights = np.repeat([0.8, -2], 100)
    counts = draw(5 + (1 - 2 * np.abs(EVEN - 0.5))[:, None] * heights)
    fit = gc.fit_segmented(counts, EVEN, offset=None, n_breaks=1)
    test, truth, place = fit.test_break(), heights / np.log(2), fit.genes["breakpoint"].iloc[0]
    start, bend, end = np.log2(fit.predict([0, place, 1], [0])["count"])
    assert test["log2_fold_change"].iloc[0] == pytest.approx(bend - start - place * (end - start))
    assert ((test["lower"] < truth) & (truth < test["upper"])).mean() > 0.9
    assert (fit.test_break(level=0.5)["lower"] > test["lower"]).all()
    called = fit.test_break(min_log2_fold_change=0.8 / np.log(2))["pvalue"] < 0.05
    assert called[:100].mean() < 0.06
    assert called[100:].mean() > 0.9


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_residuals_allow_for_covariates_and_weights(family):
    rng = np.random.default_rng(0)
    obs = pd.DataFrame({"time": EVEN, "x": rng.normal(size=60), "w": rng.integers(0, 4, 60)})
    links = 3 + np.abs(EVEN - 0.5)[:, None] + obs[["x"]].to_numpy() * [0.5, -1]
    values = draw(links, family)
    options = {"covariates": "~ x", "weights": "w", "offset": None, "family": family}
    fit = gc.fit_segmented(values, "time", obs=obs, n_breaks=1, **options)
    used, raw = obs[obs["w"] > 0], fit.residuals(kind="response").to_numpy()
    # The likelihood's equations for the intercept and the covariate.
    scores = np.array([used["w"], used["w"] * used["x"]]) @ raw
    np.testing.assert_allclose(scores / (used["w"] @ np.abs(raw)), 0, atol=2e-3)
    if family == "gaussian":
        np.testing.assert_allclose(used["w"] @ raw**2, fit.genes["rss"])
        for kind in ("pearson", "deviance", "whitened"):
            np.testing.assert_allclose((fit.residuals(kind=kind) ** 2).sum(), len(used) - 5)


@pytest.mark.parametrize("model", MODELS)
def test_tables_lead_with_clear_large_changes(model):
    pulse = np.isin(TIME, [3, 4])[:, None]
    if model is gc.fit_segmented:  # A square pulse steps, and does not bend.
        pulse = 2 - np.abs(TIME - 3.5)[:, None] / 1.5
    counts = draw(np.hstack([4 + 3 * pulse, 6 + 2 * pulse, np.full((24, 30), 4)]))
    faint, zero = np.isin(np.arange(24), [9, 10, 12, 13]), np.zeros(24)
    counts = np.column_stack([counts, faint, zero]).astype(int)
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(TIME, "D")
    symbols = [f"S{i}" for i in range(34)]
    table = model(counts, dates, offset=None, symbols=symbols).table()
    first, last = table.iloc[0], table.iloc[-1]
    assert (first["symbol"], first["direction"], first["status"]) == ("S0", "transient", "ok")
    assert dates[6] < first["peak_time"] < dates[15]
    assert dates[3] < first["change_time"] < dates[18]
    assert table["symbol"][1] == "S1"
    assert (last["symbol"], last["status"]) == ("S33", "all zero")
    assert table["shrunk_log2_fold_change"][:-1].notna().all()


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("family", ["nb", "poisson", "gaussian"])
def test_genes_without_a_fit_stop_nothing(model, family):
    values = np.column_stack([np.zeros(24), np.full(24, 3), TIME > 3])
    for genes in ([0, 1], [0, 1, 2]):
        fit = model(values, TIME, offset=None, family=family, genes=genes)
        assert list(fit.genes["status"][:2]) == ["all zero", "constant"]
        assert len(fit.table()) == len(genes)
        assert not np.isinf(fit.predict(band="simultaneous")["upper"]).any()
        for kind in ("pearson", "deviance"):
            assert not np.isinf(fit.residuals(kind=kind)).any(axis=None)


@pytest.mark.parametrize("model", MODELS)
def test_there_are_no_curves_to_choose(model):
    fit = model(draw(steps(n_genes=2)), EVEN, offset=None)
    for option in ("lineages", "conditions"):
        with pytest.raises(ValueError, match="one curve for each gene"):
            fit.predict(**{option: "a"})


def test_a_named_shape_is_that_fit_for_every_gene():
    data = anndata.AnnData(draw(steps(n_genes=3), "gaussian"))
    fit = gc.compare_shapes(data, EVEN)
    pd.testing.assert_frame_equal(fit.predict(shape="bend"), fit.bends.predict())
    flat = fit.predict([0.5], shape="flat")
    np.testing.assert_allclose(flat["link"], data.X.mean(axis=0))
    np.testing.assert_allclose(flat["se"], 0.3 / np.sqrt(60), rtol=0.3)


@pytest.mark.parametrize(("order", "direction", "sign"), [(1, "down", -1), (-1, "up", 1)])
def test_the_main_step_goes_the_way_of_the_gene(order, direction, sign):
    counts = np.repeat([2000, 300, 0, 600], [20, 15, 5, 20])[::order, None]
    row = gc.changepoints(counts, EVEN, n_changes=3, offset=None).table().iloc[0]
    assert row["direction"] == direction
    assert np.sign(row["log2_fold_change"]) == sign


@pytest.mark.parametrize("family", ["nb", "gaussian"])
def test_a_gene_that_changes_without_a_step_is_drawn_and_described_by_its_curve(family, tmp_path):
    links = np.tile(3 + 3 * EVEN[:, None], 24)
    links[:, 20:] = 4 + 2 * (EVEN[:, None] > 0.5)
    values = draw(links, family)
    found = gc.changepoints(values, EVEN, offset=None, family=family)
    is_smooth = found.genes["smooth"].to_numpy()
    assert is_smooth.sum() > 10
    curves = found.predict(EVEN, is_smooth)
    truth = (np.exp(links) if family == "nb" else links)[:, is_smooth].T.ravel()
    assert np.abs(curves["link"] - links[:, is_smooth].T.ravel()).mean() < 0.2
    assert ((curves["lower"] < truth) & (truth < curves["upper"])).mean() > 0.85

    table = found.table()
    smooth, size = table.query("status == 'smooth'"), 3 / np.log(2) if family == "nb" else 3
    assert smooth[found.effect_name].mean() == pytest.approx(size, rel=0.15)
    assert set(smooth["comparison"] + ": " + smooth["direction"]) == {"highest vs lowest: up"}
    assert table["change_time"][:4].notna().all()
    found.save(tmp_path / "steps.gc")
    pd.testing.assert_frame_equal(gc.load(tmp_path / "steps.gc").predict(EVEN, is_smooth), curves)
