"""Steps and bends with subjects, covariates, conditions and missing values."""

import anndata
import genecurve as gc
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from genecurve.cli import main

MODELS = [gc.changepoints, gc.fit_segmented, gc.compare_shapes]
TIME = np.repeat(np.arange(12.0), 3)


def noise(n, n_genes, seed=0):
    return np.random.default_rng(seed).normal(size=(n, n_genes))


def curve_for(model, time, place):
    return 5.0 * (time > place) if model is gc.changepoints else -2.5 * np.abs(time - place)


def called(fit):
    return (fit.genes["pvalue"] < 0.05).mean()


@pytest.mark.parametrize("model", MODELS[:2])
def test_subjects_within_times_are_found_and_are_not_changes(model):
    mouse = np.arange(54) // 3
    obs = pd.DataFrame({"time": mouse // 2, "mouse": mouse})
    values = noise(54, 500) + 2 * noise(18, 500, 1)[mouse]
    fit = model(values, "time", obs=obs)
    assert "'mouse'" in fit.notes[0]
    assert 0.01 < called(fit) < 0.075
    assert called(model(values, "time", obs=obs, subject=False)) > 0.2


def test_a_band_allows_for_the_choice_of_subjects():
    obs = pd.DataFrame({"time": TIME, "mouse": np.arange(36) % 3})
    values = noise(36, 300) + 3 * noise(3, 300, 1)[obs["mouse"]] + 4 * (TIME > 5)[:, None]
    fit = gc.changepoints(values, "time", obs=obs)
    assert (fit.changes["time"] == 6).sum() > 290
    assert fit.changes["difference_se"].median() < 0.4
    band = fit.predict([2])
    assert ((band["lower"] < 0) & (band["upper"] > 0)).mean() > 0.9


@pytest.mark.parametrize("time", [TIME, np.arange(36) / 3], ids=["replicated", "single"])
@pytest.mark.parametrize("family", ["gaussian", "nb"])
def test_a_late_batch_is_not_a_step_and_hides_none(time, family):
    is_late = (np.arange(36) >= 26) | (np.arange(36) % 5 == 0)
    obs = pd.DataFrame({"time": time, "batch": np.where(is_late, "b", "a")})
    values = (
        noise(36, 200) + 6 * is_late[:, None] + np.outer(time > 3.9, 4 * (np.arange(200) < 100))
    )
    values = (
        values if family == "gaussian" else np.random.default_rng(1).poisson(np.exp(5 + values / 4))
    )
    fit = gc.changepoints(values, "time", obs=obs, covariates="batch", offset=None)
    assert (fit.changes["time"] == 4).sum() >= 85
    assert fit.genes["n_changes"][100:].sum() <= 6
    assert 0.8 < fit.residuals().std().median() < 1.1


@pytest.mark.parametrize("model", MODELS)
def test_a_gene_is_fitted_on_the_values_that_it_has(model, tmp_path):
    values = noise(36, 4) + curve_for(model, TIME, 5.5)[:, None]
    values[[0, 1, 2, 7, 18, 19, 20], 1], values[2:, 2], values[:, 3] = np.nan, np.nan, np.nan
    fit, kept = model(values, TIME), ~np.isnan(values[:, 1])
    alone = model(values[kept, 1], TIME[kept])
    assert (fit.genes["status"] == "too few samples").tolist() == [False, False, True, True]
    own, theirs = (
        each.genes.iloc[row].drop("padj", errors="ignore") for each, row in ((fit, 1), (alone, 0))
    )
    pd.testing.assert_series_equal(own, theirs, check_names=False)
    columns = ["link", "se", "lower", "upper"]
    np.testing.assert_allclose(
        fit.predict([0, 2, 10], [1])[columns], alone.predict([0, 2, 10])[columns], rtol=0.02
    )
    assert fit.residuals()[1].isna().tolist() == (~kept).tolist()
    assert len(fit.table()) == 4
    fit.save(tmp_path / "fit")
    pd.testing.assert_frame_equal(gc.load(tmp_path / "fit").predict(), fit.predict())
    fit.report(tmp_path / "report.html")
    if model is gc.changepoints:
        assert fit.changes.iloc[1][["lower", "time", "upper"]].tolist() == [6, 7, 7]


def two_diets(model, n_genes):
    delays = 3.0 * (np.arange(n_genes) % 2)
    first, second = (curve_for(model, TIME[:, None], 3.5 + own) for own in (0 * delays, delays))
    obs = pd.DataFrame({"time": np.tile(TIME, 2), "diet": np.repeat(["chow", "fat"], 36)})
    values = np.vstack([first, 1 + 1.3 * second]) + noise(72, n_genes)
    return anndata.AnnData(values, obs.rename(index=str)), delays


@pytest.mark.parametrize("model", MODELS)
def test_a_delay_between_conditions_is_found_and_covered(model):
    data, delays = two_diets(model, 300)
    fit = model(data, "time", condition="diet")
    alone = model(data[36:].copy(), "time")
    pd.testing.assert_frame_equal(fit["fat"].genes, alone.genes)
    timing = fit.test_timing()
    is_tested = (timing["status"] == "ok").to_numpy()
    assert is_tested.mean() > 0.8
    assert (timing["pvalue"][is_tested & (delays == 0)] < 0.05).mean() < 0.08
    assert (timing["pvalue"][is_tested & (delays > 0)] < 0.05).mean() > 0.95
    assert ((timing["lower"] <= delays) & (delays <= timing["upper"]))[is_tested].mean() > 0.92
    assert (timing["upper"] - timing["lower"]).median() <= 2
    assert timing["delay"][delays > 0].median() == pytest.approx(3, abs=0.1)
    assert set(timing["comparison"].dropna()) == {"fat vs chow"}


def test_a_baseline_is_shared_by_the_conditions():
    data, _ = two_diets(gc.changepoints, 4)
    data.obs.loc[data.obs["time"] == 0, "diet"] = "before"
    fit = gc.changepoints(data, "time", condition="diet")
    assert fit.levels == ["chow", "fat"]
    assert len(fit["fat"].series.time) == 39
    assert list(fit.residuals().index) == list(data.obs_names)


@pytest.mark.parametrize(
    ("command", "model"), list(zip(["changepoints", "segmented", "shapes"], MODELS, strict=True))
)
def test_conditions_reach_every_output(command, model, tmp_path):
    data, _ = two_diets(model, 2)
    data.write_h5ad(tmp_path / "x.h5ad")
    options = ["--time", "time", "--condition", "diet", "--out", str(tmp_path / "out")]
    with pytest.raises(SystemExit, match="0"):
        main([command, str(tmp_path / "x.h5ad"), *options])
    fit = gc.load(tmp_path / "out/fit.genecurve", data=data)
    written = pd.read_csv(tmp_path / "out/timing.tsv", sep="\t")
    np.testing.assert_allclose(written["delay"], fit.test_timing()["delay"], rtol=1e-5)
    assert fit.table()["condition"].tolist() == ["chow", "chow", "fat", "fat"]
    assert "padj_timing" in fit.table()
    assert set(fit.predict(conditions="fat")["condition"]) == {"fat"}
    assert "genecurve_status_fat" in fit.to_anndata(data).var
    assert "fat" in repr(fit)
    legend = getattr(gc.pl, command)(fit, 1).get_legend()
    assert [own.get_text().split(":")[0] for own in legend.get_texts()] == ["chow", "fat"]
    plt.close("all")
