"""Every fit has the same methods, with one signature and one meaning."""

import inspect

import anndata
import genecurve as gc
import numpy as np
import pandas as pd
import pytest
from genecurve.fits.curve_fit import CurveFit
from genecurve.fits.fit import Fit
from genecurve.stats.results import EffectColumns
from saved_models import MODELS, N_GENES, data, fitted

SHARED = ["predict", "fitted", "residuals", "observed", "table", "to_anndata", "save", "report"]
OF_CURVES = ["describe", "cluster", "derivative", "difference"]
CURVES = ["lineages", "donors", "timecourse", "gam", "cycle", "tree", "estimated"]
# What these tests need besides their defaults.
ARGUMENTS = {
    "test_early": [(0.3, 0.7)],
    "test_contrast": [{"lineage": "1", "condition": "C1", "time": [0.2, 0.7], "weight": [-1, 1]}],
}


@pytest.fixture(params=MODELS)
def name(request):
    return request.param


def all_tests(fit):
    for method in dir(fit):
        is_test = method == "summary" or method.split("_")[0] == "test"
        needs_conditions = method in ("test_condition", "test_contrast")
        first = fit.fits[0] if isinstance(fit, gc.PooledFit) else fit
        if is_test and not (needs_conditions and not first.conditions):
            yield lambda method=method, **options: getattr(fit, method)(
                *ARGUMENTS.get(method, []), **options
            )


def test_signatures_are_the_same(name):
    fit = fitted(name)
    for owner, methods in ((Fit, SHARED), (CurveFit, OF_CURVES if name in CURVES else [])):
        for method in methods:
            own = inspect.signature(getattr(fit, method)).parameters
            _, *shared = inspect.signature(getattr(owner, method)).parameters.values()
            assert [each for each in own.values() if each.name != "shape"] == shared, method


def test_predictions_have_bands_and_counts(name):
    fit = fitted(name)
    table = fit.predict(n_points=5).dropna(subset="link")
    assert table["gene"].nunique() >= N_GENES - 2
    for columns in (["lower", "mean", "upper"], ["count_lower", "count", "count_upper"]):
        assert np.isfinite(table[columns]).all(axis=None)
        assert (np.diff(table[columns], axis=1) >= 0).all()
    # Counts are in the unit of the adjusted observations.
    observed = fit.observed(adjusted=True).mean()
    ratios = table.groupby("gene")["count"].mean() / observed
    assert ratios[observed > 0].median() == pytest.approx(1, abs=0.3)


def test_residuals_are_observed_minus_fitted(name):
    fit = fitted(name)
    observed, means, raw = fit.observed(), fit.fitted(), fit.residuals(kind="response")
    assert list(observed.columns) == list(data(MODELS[name][0]).var_names)
    if name != "pooled":  # Its fits differ in their cells.
        pd.testing.assert_frame_equal(raw, observed - means)
    pd.testing.assert_frame_equal(fit.residuals(), fit.residuals(kind="pearson"))
    for kind in ("pearson", "deviance", "whitened"):
        assert 0.5 < fit.residuals(kind=kind).std().median() < 1.4, kind
    pd.testing.assert_frame_equal(fit.fitted([5, 1]), means.iloc[:, [5, 1]])


def test_every_effect_is_named_and_has_an_interval(name):
    for test in all_tests(fitted(name)):
        table = test(shrink=True)
        names, tested = EffectColumns.of(table), table[table["pvalue"].notna()]
        assert (table["status"][table["pvalue"].isna()] != "ok").all()
        tested = tested.dropna(subset=names.value)
        assert len(tested) >= N_GENES / 3
        assert tested["comparison"].notna().all()
        ends = tested[[names.lower, names.value, names.upper]]
        assert np.isfinite(ends).all(axis=None)
        assert (np.diff(ends, axis=1) >= 0).all()
        assert (tested[f"shrunk_{names.value}"].abs() <= tested[names.value].abs() + 1e-12).all()
        beyond = test(min_log2_fold_change=0.5)["pvalue"]
        assert ((beyond >= table["pvalue"] * (1 - 1e-9)) | beyond.isna()).all()
        assert (beyond > table["pvalue"]).any()


def test_the_table_has_every_gene_once_for_each_comparison(name):
    table = fitted(name).table()
    assert {"gene", "comparison", "status"} <= set(table)
    assert f"shrunk_{fitted(name).effect_name}" in table
    assert table["gene"].value_counts().nunique() == 1
    assert table["gene"].nunique() == N_GENES
    assert table["gene"].iloc[-1] == "gene_4"  # It has no counts.


def test_results_go_into_an_anndata(name, tmp_path):
    fit, adata = fitted(name), data(MODELS[name][0]).copy()
    fit.to_anndata(adata, n_points=4).write_h5ad(tmp_path / "results.h5ad")
    back = anndata.read_h5ad(tmp_path / "results.h5ad")
    assert any(column.startswith("genecurve_status") for column in back.var)
    assert back.varm["genecurve_curves"].shape[1] == len(back.uns["genecurve"]["points"])
    expected = fit.predict(genes=[0], n_points=4)["mean"]
    np.testing.assert_allclose(back.varm["genecurve_curves"][0], expected)


@pytest.mark.parametrize("name", CURVES)
def test_summaries_of_curves_agree_with_the_predictions(name):
    fit = fitted(name)
    curves, gene = fit.predict(genes=[0], n_points=4001), fit.describe([0], alpha=0.999)
    times, links = (
        curves[own].to_numpy().reshape(len(gene), -1) for own in (fit.time_name, "link")
    )
    factor = 1 if fit.family == "gaussian" else 1 / np.log(2)
    np.testing.assert_allclose(gene["dynamic_range"], np.ptp(links, axis=1) * factor, rtol=0.15)
    slopes = fit.derivative(genes=[0], n_points=4001)["derivative"].to_numpy().reshape(links.shape)
    if name not in ("cycle", "gam"):  # One has a step, and one an infinite slope at time 0.
        rises = np.trapezoid(slopes, times)
        np.testing.assert_allclose(rises, (links[:, -1] - links[:, 0]) * factor, atol=0.03)
    assert fit.cluster(2, alpha=0.999)["cluster"].nunique() == 2
    if len(gene) > 1:
        assert fit.difference([0], n_points=3)["comparison"].notna().all()


def test_a_standard_answer_is_a_copy():
    fit = fitted("lineages")
    answer = fit.test_association()
    answer["pvalue"] = 7
    assert (fit.test_association()["pvalue"].dropna() <= 1).all()


def test_a_model_without_a_smooth_can_be_printed():
    fit = gc.fit_gam(gc.simulate.timecourse(n_genes=20, n_conditions=2), "~ time + condition")
    assert ".summary()" in repr(fit)
    assert ".summary()" in fit._repr_html_()


def test_mistaken_questions_about_curves_are_explained():
    fit = gc.fit_gam(gc.simulate.timecourse(n_genes=20, n_conditions=2), "~ condition + s(time)")
    with pytest.raises(ValueError, match="genes='gene_1'"):
        fit.derivative("gene_1")
    with pytest.raises(ValueError, match="one curve"):
        fit.difference("gene_1")


def test_the_mean_of_every_table_is_at_the_typical_depth():
    rng = np.random.default_rng(0)
    obs = pd.DataFrame({"time": np.linspace(0, 1, 200), "depth": rng.normal(0, 1, 200)})
    obs["depth"] -= obs["depth"].mean()
    counts = rng.poisson(50 * np.exp(obs[["depth"]].to_numpy()), (200, 12))
    options = {"obs": obs, "offset": "depth", "n_jobs": 1}
    for fit in (
        gc.fit_lineages(counts, "time", **options),
        gc.fit_timecourse(counts, "time", **options),
        gc.fit_segmented(counts, "time", **options),
        gc.fit_groups(counts, "~ time", **options),
    ):
        np.testing.assert_allclose(fit.table()["mean"], 50, rtol=0.06)
        if isinstance(fit, CurveFit):
            np.testing.assert_allclose(fit.genes["mean"], counts.mean(axis=0))


def strains():
    adata = gc.simulate.timecourse(n_genes=40, n_conditions=2)
    is_first = adata.obs["condition"] == adata.obs["condition"].iloc[0]
    adata.obs["condition"] = np.where(is_first, "wt", "mut")
    return adata


@pytest.mark.parametrize("formula", ["~ time + condition", "~ time * condition", "~ condition"])
def test_a_model_without_a_smooth_keeps_the_contract(formula, tmp_path):
    adata = strains()
    gc.fit_gam(adata, formula, subject=False).save(tmp_path / "fit.genecurve")
    fit = gc.load(tmp_path / "fit.genecurve").with_data(adata)
    fit.to_anndata(adata, n_points=4).write_h5ad(tmp_path / "results.h5ad")
    predicted = fit.predict(genes=[0], n_points=4)
    assert len(predicted) == (8 if "time" in formula else 2)
    np.testing.assert_allclose(adata.varm["genecurve_curves"][0], predicted["mean"])
    pd.testing.assert_frame_equal(fit.residuals(kind="response"), fit.observed() - fit.fitted())
    fit.report(tmp_path / "report.html")

    rows = fit.table().query("comparison == 'wt_vs_mut'").set_index("gene").loc[adata.var_names]
    np.testing.assert_allclose(rows["mean"], fit.observed(adjusted=True).mean(), rtol=0.15)
    links = fit.predict(newdata={"time": [0, 0], "condition": ["mut", "wt"]})["link"].to_numpy()
    expected = (links[1::2] - links[::2]) / np.log(2)
    np.testing.assert_allclose(rows["log2_fold_change"], expected, atol=0.05)


def test_straight_lines_are_curves_and_groups_are_not():
    fit = gc.fit_gam(strains(), "~ time + condition")
    links = fit.predict([0, 1], conditions="wt")["link"].to_numpy()
    slopes = (links[1::2] - links[::2]) / np.log(2)
    np.testing.assert_allclose(fit.derivative(n_points=2)["derivative"][::4], slopes, atol=1e-6)
    directions = fit.describe()["direction"].to_numpy()[::2]
    assert set(directions[slopes > 0]) == {"up", "flat"}
    has_slope = fit.summary().query("term == 'time'")["padj"] < 0.05
    np.testing.assert_array_equal(directions != "flat", has_slope)
    assert fit.cluster(2, alpha=0.999)["cluster"].nunique() == 2
    assert set(fit.difference([0], n_points=3)["comparison"]) == {"wt_vs_mut"}

    groups = gc.fit_gam(strains(), "~ condition")
    for method in OF_CURVES:
        with pytest.raises(ValueError, match="has no curves"):
            getattr(groups, method)()


@pytest.mark.parametrize("donor", ["donor", False])
@pytest.mark.filterwarnings("ignore:.*donor")
def test_a_flat_condition_does_not_borrow_the_evidence_of_another(donor):
    rng = np.random.default_rng(0)
    donors = np.arange(1600) % 8
    condition = np.where(donors < 4, "falls", "stays")
    obs = pd.DataFrame({"time": rng.random(1600), "donor": donors, "condition": condition})
    link = 2 - 2 * obs["time"].to_numpy() * (condition == "falls")
    counts = rng.poisson(np.exp(link)[:, None], (1600, 20))
    design = {"condition": "condition", "donor": donor, "offset": np.zeros(1600)}
    table = gc.fit_lineages(counts, "time", obs=obs, n_jobs=1, **design).table()
    falls, stays = (rows for _, rows in table.groupby("condition"))
    assert (falls["direction"] == "down").all()
    assert (stays["shape"] == "flat").mean() >= 0.9
    assert ((table["shape"] == "flat") == (table["padj"] >= 0.05)).all()
