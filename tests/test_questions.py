"""Answers about genes whose curves are known."""

import anndata
import genecurve as gc
import numpy as np
import pandas as pd
import pytest
from helpers import fit_means, layout
from pandas.testing import assert_frame_equal
from scipy.special import expit


@pytest.fixture(scope="module")
def known():
    obs = layout(6000, 3)
    t, third = obs["t"], obs["lineage"] == "3"
    means = {
        "flat": 10,
        "up": 5 * 4**t,
        "early_down": 2 + 20 * expit((0.18 - t) / 0.05),
        "late_up": 2 + 20 * expit((t - 0.8) / 0.05),
        "transient": 2 + 20 * np.exp(-((t - 0.5) ** 2) / 0.02),
        "fork": 10 * 8 ** (third * np.maximum(t - 0.5, 0) * 2),
        "detour": 10 * 2 ** (third * np.exp(-((t - 0.3) ** 2) / 0.02)),
        "silent": 0,
    }
    return fit_means(obs, means, theta=20, k=12)


def called(table, column="pvalue"):
    return set(table.index[table[column] < 1e-4])


def test_each_question_finds_its_genes(known):
    assert called(known.test_association()) == set(known.genes.index) - {"flat", "silent"}
    assert called(known.test_start_vs_end()) == {"up", "early_down", "late_up", "fork"}
    assert called(known.test_end()) == {"fork"}
    assert called(known.test_pattern()) == {"fork", "detour"}
    assert called(known.test_early((0.2, 0.4))) == {"detour"}
    pairs = known.test_pattern(pairwise=True)
    assert called(pairs, "pvalue_2_vs_1") == set()
    assert called(pairs, "pvalue_3_vs_2") == {"fork", "detour"}


def test_effects_are_signed_log2_changes(known):
    def effect(table, gene, suffix=""):
        return pytest.approx(table.loc[gene, f"log2_fold_change{suffix}"], abs=0.2)

    assert effect(known.test_association(), "up") == 2
    falling = known.test_association().loc["early_down"]
    assert falling["log2_fold_change"] > 3
    assert falling[f"direction_{falling['comparison']}"] == "down"
    assert effect(known.test_start_vs_end(per_lineage=True), "up", "_2") == 2
    assert effect(known.test_start_vs_end((0.75, 0.25)), "up") == -1
    assert effect(known.test_end(), "fork") == 3
    assert known.test_end().loc["fork", "comparison"] == "3_vs_rest"
    assert effect(known.test_end(lineages=[3, 1]), "fork") == -3
    assert effect(known.test_pattern(lineages=[1, 3]), "fork") == 0.75
    slopes = known.derivative([0.3, 0.6], "up")
    np.testing.assert_allclose(slopes["derivative"], 2, atol=0.3)


def test_every_table_has_the_standard_columns_in_input_order(known):
    for table in (known.test_association(), known.test_end(), known.test_early((0, 0.5))):
        assert table.index.equals(known.genes.index)
        assert list(table)[:5] == ["stat", "df", "pvalue", "log10_pvalue", "padj"]
        assert table.isna().any(axis=1).equals(table["status"] != "ok")
        np.testing.assert_allclose(10 ** table["log10_pvalue"], table["pvalue"])


def test_no_pvalue_falls_as_the_threshold_rises(donor_fit):
    for test in (
        donor_fit.test_start_vs_end,
        donor_fit.test_end,
        donor_fit.test_pattern,
        donor_fit.test_condition,
    ):
        pvalues = np.array(
            [test(min_log2_fold_change=x)["pvalue"] for x in (0, 1e-6, 0.1, 0.3, 1, 2, 8)]
        )
        assert (np.diff(pvalues, axis=0) >= -1e-12).all()
        assert pvalues[0].min() < 1e-3 < 0.5 < pvalues[-1].min()


def test_a_difference_and_its_band_agree(fit):
    band = fit.difference(times=[0.7], level=0.8).set_index("gene")
    table = fit.test_contrast({"lineage": [2, 1], "time": 0.7, "weight": [1, -1]}, level=0.8)
    columns = ["log2_fold_change", "se", "lower", "upper"]
    assert_frame_equal(band[columns], table[columns])
    assert ((band["lower"] > 0) | (band["upper"] < 0)).equals(table["pvalue"] < 0.2)
    wide = fit.difference(times=[0.7], level=0.8, band="simultaneous")
    assert (wide["upper"].to_numpy() > band["upper"]).all()


def test_a_general_contrast_reproduces_a_named_test(fit):
    ends = fit.curves.melt("lineage", ["start", "end"], "end_point", "time")
    ends = ends.assign(weight=np.where(ends["end_point"] == "end", 1, -1), contrast=ends["lineage"])
    assert_frame_equal(fit.test_contrast(ends), fit.test_start_vs_end())


def test_absolute_and_relative_alignment_ask_different_questions():
    obs = layout(3000, 2)
    fraction = obs["t"].copy()
    obs["t"] *= obs["lineage"].astype(int)
    fit = fit_means(obs, {"by_clock": 3 * 3 ** obs["t"], "by_progress": 3 * 3**fraction})
    assert called(fit.test_pattern(align="absolute")) == {"by_progress"}
    assert called(fit.test_pattern(align="relative")) == {"by_clock"}
    table = fit.predict([-0.1, 0.5, 1.5], "by_clock")
    assert table["link"].notna().tolist() == [False, True, False, False, True, True]


def test_a_pair_that_never_overlaps_gets_a_status():
    obs = layout(900, 3)
    obs["t"] += obs["lineage"].astype(int) * 0.6
    table = fit_means(obs, {"gene": 5}).test_pattern(align="absolute", pairwise=True).iloc[0]
    assert [table[f"status{part}"] for part in ("", "_2_vs_1", "_3_vs_1")] == [
        "ok",
        "ok",
        "no overlap",
    ]


def test_conditions_differ_in_level_shape_or_interaction():
    obs, rng = layout(6000, 2), np.random.default_rng(5)
    obs["sex"], obs["state"] = rng.choice(["f", "m"], 6000), rng.choice(["a", "b"], 6000)
    male, ill, t = obs["sex"] == "m", obs["state"] == "b", obs["t"]
    means = {
        "level": 5 * 2.0**ill,
        "shape": 5 * 4 ** (ill * (t - 0.5)),
        "second": 5 * 2.0 ** (ill & (obs["lineage"] == "2")),
        "both": 5 * 2.0 ** (ill & male),
        "sex": 5 * 2.0**male,
    }
    fit = fit_means(obs, means, theta=20, condition=["sex", "state"], donor=False)
    assert fit.conditions == ["f_a", "f_b", "m_a", "m_b"]
    assert called(fit.test_condition()) == set(means)
    assert called(fit.test_condition("level", term="state")) == {"level", "second", "both"}
    assert called(fit.test_condition("shape")) == {"shape"}
    interaction = fit.test_condition(term="sex:state")
    assert called(interaction) == {"both"}
    assert interaction.loc["both", "log2_fold_change"] == pytest.approx(1, abs=0.15)
    parts = fit.test_condition(conditions=["f_a", "f_b"], per_lineage=True, pairwise=True)
    assert called(parts, "pvalue_1") == {"level", "shape"}
    assert called(parts, "pvalue_f_b_vs_f_a") == {"level", "shape", "second"}
    late = fit.test_condition("level", term="state", window=(0.7, 1))
    assert late.loc["shape", "log2_fold_change"] == pytest.approx(0.7, abs=0.1)


def test_donors_count_equally_however_many_cells_they_have():
    obs = layout(4000).assign(donor=np.repeat(np.arange(5), [3200, 200, 200, 200, 200]))
    levels = np.random.default_rng(0).normal(0, 0.6, (5, 40))
    fit = fit_means(
        obs, dict(enumerate(30 * np.exp(levels[obs["donor"]].T))), theta=20, donor="donor"
    )
    np.testing.assert_allclose(
        fit.predict([0.5])["link"], np.log(30) + levels.mean(axis=0), atol=0.08
    )
    by_donor = fit.fitted().groupby(obs["donor"]).mean()
    np.testing.assert_allclose(by_donor, 30 * np.exp(levels), rtol=0.1)


def test_descriptions(known):
    table = known.describe().query("lineage == '1'").set_index("gene")
    labels = table.loc[["flat", "early_down", "late_up", "transient"], "label"]
    assert labels.tolist() == ["flat", "early down", "late up", "mid transient"]
    assert table.loc["transient", "peak_time"] == pytest.approx(0.5, abs=0.02)
    assert table.loc["late_up", "onset"] == pytest.approx(0.73, abs=0.03)
    assert table.loc["up", "dynamic_range"] == pytest.approx(2, abs=0.15)
    assert table.loc["silent"].drop(["lineage", "status"]).isna().all()


def test_clusters_are_deterministic_and_set_flat_and_failed_genes_aside():
    obs = layout(600)
    means = {
        f"{place}_{i}": 1 + 9 * np.exp(-((obs["t"] - place) ** 2) / 0.03)
        for i in range(8)
        for place in (0.9, 0.1, 0.5)
    }
    fit = fit_means(obs, means | {"flat": 4, "silent": 0})
    table = fit.cluster(3, alpha=0.001)
    assert table["cluster"].iloc[:24].tolist() == [3, 1, 2] * 8
    assert table["cluster"].iloc[24:].isna().all()
    assert table["status"].iloc[24:].tolist() == ["flat", "all zero"]
    assert_frame_equal(fit.cluster(3, fit.genes.index[::-1], alpha=0.001).iloc[::-1], table)


def test_fitted_values_and_residuals(cells):
    fit = gc.fit_lineages(cells, "pseudotime", "lineage", covariates="donor")
    weights = 1 / (1 + fit.fitted() / fit.genes["theta"])
    np.testing.assert_allclose((weights * fit.fitted()).sum(), (weights * cells.X).sum(), rtol=1e-3)
    assert fit.residuals().std().median() == pytest.approx(1, abs=0.03)
    cell = cells.obs.iloc[[10]].rename(columns={"pseudotime": "time"})[["time", "lineage"]]
    expected = np.exp(fit.predict(newdata=cell)["link"] + fit.typical_offset)
    np.testing.assert_allclose(fit.fitted(adjusted=True).iloc[10], expected)


def test_aic_shows_where_k_is_enough():
    obs = layout(1500)
    counts = np.random.default_rng(0).poisson(np.tile(np.exp(2 + np.sin(12 * obs[["t"]])), 6))
    aic = gc.evaluate_k(counts, "t", k=[3, 5, 12, 16], obs=obs, offset=None, n_genes=4)
    assert aic.shape == (4, 4)
    assert (aic[5] - aic[12] > 100).all()
    assert ((aic[16] - aic[12]).abs() < 10).all()


@pytest.mark.parametrize("n_empty", [0, 3])
def test_evaluate_k_gives_the_aic_of_each_fit(n_empty):
    cells = gc.simulate.lineages(300, 60, mean=(2, 20))
    cells.X[:n_empty] = 0
    expected = gc.fit_lineages(cells, k=5).genes["aic"]
    np.testing.assert_array_equal(gc.evaluate_k(cells, k=[3, 5])[5], expected)


def test_results_survive_h5ad(cells, tmp_path):
    cells.obs["fate"] = cells.obs["lineage"].cat.rename_categories(["B/plasma", "T"])
    fit = gc.fit_lineages(cells, "pseudotime", "fate", genes=["gene_9", "gene_2"], donor=False)
    fit.to_anndata(cells, tables={"end": fit.test_end(pairwise=True)}).write_h5ad(
        tmp_path / "a.h5ad"
    )
    back = anndata.read_h5ad(tmp_path / "a.h5ad")
    assert back.var.loc["gene_9", "genecurve_pvalue"] == fit.test_association()["pvalue"].iloc[0]
    assert back.var.loc["gene_1", "genecurve_status"] == "not fitted"
    assert back.varm["genecurve_end"].loc["gene_2", "stat"] == fit.test_end()["stat"].iloc[1]
    expected = fit.predict(genes="gene_2", n_points=50)
    np.testing.assert_allclose(back.varm["genecurve_curves"][1], expected["mean"])
    assert back.uns["genecurve"]["points"]["lineage"].tolist() == expected["lineage"].tolist()


def test_pooling_copies_changes_nothing_and_disagreement_widens(cells, fit):
    same = gc.pool_fits([fit, fit]).test_end(pairwise=True)
    columns = ["log10_pvalue", "log2_fold_change", "se", "log10_pvalue_2_vs_1"]
    assert_frame_equal(same[columns], fit.test_end(pairwise=True)[columns])
    other = gc.fit_lineages(cells, cells.obs["pseudotime"] ** 2, "weight", donor=False)
    ses = [each.predict([0.3])["se"] for each in (gc.pool_fits([fit, other]), fit, other)]
    assert (ses[0] ** 2 > (ses[1] ** 2 + ses[2] ** 2) / 2).all()
    with pytest.raises(ValueError, match="Fit 2 has the curves"):
        gc.pool_fits([fit, gc.fit_lineages(cells, weights=False, donor=False)])


@pytest.mark.parametrize(
    ("theta", "independent"), [("estimate", True), (2.0, True), (np.inf, False)]
)
def test_split_counts(theta, independent):
    counts = pd.DataFrame(np.random.default_rng(0).negative_binomial(2, 0.2, (3000, 200)))
    first, second = gc.split_counts(counts, 0.3, theta=theta, rng=1)
    assert_frame_equal(first + second, counts)
    assert first.to_numpy().mean() == pytest.approx(0.3 * 8, rel=0.01)
    assert (abs(first.corrwith(second).mean()) < 0.02) == independent


def test_the_range_of_a_gene_that_is_off_stops_at_half_a_count():
    obs = layout(1000)
    fit = fit_means(obs, {"late": 3.0 * (obs["t"] > 0.9), "deep": 2 * 1000 ** obs["t"]})
    late, deep = fit.test_association()["log2_fold_change"]
    assert late == pytest.approx(np.log2(2 * fit.observed()["late"].sum()), abs=0.01)
    assert deep == pytest.approx(np.log2(1000), abs=0.3)


def test_a_small_first_rise_does_not_make_a_late_fall_early():
    time = np.linspace(0, 1, 600)
    means = np.interp(time, [0, 0.25, 0.8, 1], [60, 100, 100, 5])
    counts = np.random.default_rng(0).poisson(np.outer(means, np.ones(5)))
    labels = gc.fit_lineages(counts, time, offset=None).describe()["label"]
    assert set(labels) == {"late down"}
