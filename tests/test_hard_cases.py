"""Inputs that break other tools."""

import signal
import subprocess
import sys
import tracemalloc

import genecurve as gc
import numpy as np
import pandas as pd
import pytest
from helpers import draw, fit_means, layout
from scipy import sparse


def test_degenerate_genes_get_a_status_and_bounded_work():
    obs = layout(40_000, 7)
    counts = pd.DataFrame(
        {"usual": draw(np.full(40_000, 0.5)), "zero": 0, "one": 0, "three": 0, "five": 0}
    )
    counts.loc[17, "one"] = 52
    counts.loc[[5, 900, 20_000], "three"] = [2, 4, 1]
    counts.loc[:4, "five"] = [1, 1, 1, 1, 100_000]
    counts["constant"] = 3
    counts["underdispersed"] = np.random.default_rng(0).binomial(4, 0.8, 40_000)
    fit = gc.fit_lineages(counts, "t", "lineage", obs=obs, offset=None)
    expected = ["ok", "all zero", "too few cells", "too few cells", "ok", "constant", "ok"]
    assert fit.genes["status"].tolist() == expected
    passes = fit._arrays["passes"][:, 0]
    assert passes.max() <= 20 * passes[0]
    for table in (fit.test_association(), fit.test_pattern(), fit.test_end(min_log2_fold_change=1)):
        assert table["status"].replace("partly off", "ok").tolist() == expected
        assert table["pvalue"].notna().tolist() == [status == "ok" for status in expected]


@pytest.mark.parametrize("seed", range(6))
def test_wild_genes_converge(seed):
    rng = np.random.default_rng(seed)
    n_cells, n_lineages = rng.choice([30, 100, 600]), rng.integers(1, 5)
    cells = gc.simulate.lineages(
        n_cells,
        1500,
        n_lineages,
        soft=seed % 2,
        dynamic=0.7,
        diverging=0.3,
        effect=rng.choice([1, 6]),
        mean=(0.02, 1e4),
        theta=(0.03, 1e3),
        rng=seed,
    )
    fit = gc.fit_lineages(cells, offset="log_depth", dispersion=["gene", "shrunk"][seed // 3])
    assert (fit.genes["status"] == "not converged").sum() == 0
    assert fit.test_association()["pvalue"][fit.genes["status"] == "ok"].between(0, 1).all()


def test_an_on_off_gene_is_the_clearest_signal():
    obs = layout(1000, 2)
    t, second = obs["t"], obs["lineage"] == "2"
    means = {
        "on_off": 5.0 * (t > 0.5),
        "tripling": 2 + 4 * t,
        "one_lineage": 5.0 * second,
        "flat": 5,
    }
    fit = fit_means(obs, means)
    association = fit.test_association()["log10_pvalue"]
    assert association.idxmin() == "on_off"
    assert association["on_off"] < -100
    assert fit.test_start_vs_end()["pvalue"]["on_off"] < 1e-3
    assert fit.test_pattern()["pvalue"]["one_lineage"] < 1e-10
    assert fit.test_end()["pvalue"]["one_lineage"] < 1e-3


def test_a_gene_that_is_off_is_significant_or_flagged():
    obs = layout(1000).assign(group=np.arange(1000) % 2)
    means = {"switch": 5.0 * ((obs["t"] < 0.5) | (obs["group"] == 0)), "flat": 5}
    fit = fit_means(obs, means, condition="group", donor=False)
    assert fit.test_condition("shape")["pvalue"]["switch"] < 1e-6
    assert fit.test_start_vs_end(min_log2_fold_change=4)["status"].tolist() == ["partly off", "ok"]


def test_one_huge_count_is_not_a_trend():
    obs = layout(400)
    counts = draw(np.full((400, 100), 20.0), theta=0.3)
    counts[np.arange(100), np.arange(100)] = 200_000
    table = gc.fit_lineages(counts, "t", obs=obs, offset=None).test_association()
    assert (table["padj"] < 0.05).sum() == 0


def test_a_gene_that_moves_on_one_of_six_lineages_and_is_off_on_another():
    obs = layout(3000, 6)
    mean = np.select([obs["lineage"] == "2", obs["lineage"] == "5"], [1 + 6 * obs["t"], 0], 2)
    fit = fit_means(obs, {"gene": mean})
    table = fit.test_association(per_lineage=True).iloc[0]
    assert [table[f"pvalue_{name}"] < 0.005 for name in fit.lineages] == [0, 1, 0, 0, 0, 0]
    assert table.notna().all()
    assert fit.predict().notna().all(axis=None)


def test_many_curves_and_batches_keep_their_labels():
    obs, rng = layout(12_000, 11), np.random.default_rng(1)
    obs["condition"], obs["batch"] = rng.choice(["wt", "ko"], 12_000), rng.integers(70, size=12_000)
    batch = rng.normal(0, 0.4, 70)[obs["batch"]]
    mean = (
        obs["lineage"].astype(int)
        * np.where(obs["condition"] == "ko", 20, 2)
        * np.exp(batch - batch.mean())
    )
    fit = fit_means(
        obs, {"gene": mean}, theta=20, condition="condition", donor=False, covariates="~ C(batch)"
    )
    table = fit.predict([0.5])
    assert fit.lineages == [str(i) for i in range(1, 12)]
    expected = table["lineage"].astype(int) * np.where(table["condition"] == "ko", 20, 2)
    np.testing.assert_allclose(table["mean"], expected, rtol=0.12)


def test_skewed_and_tied_times_need_no_tuning():
    rng = np.random.default_rng(0)
    t = np.r_[np.zeros(400), rng.uniform(0, 0.6, 350), rng.uniform(0.6, 1, 2250).round(2)]

    def truth(t):
        return 1 + 1.5 * np.exp(-((t - 0.25) ** 2) / 0.03) + np.tanh((t - 0.8) / 0.12)

    table = fit_means(pd.DataFrame({"t": t, "lineage": "a"}), {"gene": np.exp(truth(t))}).predict()
    assert (table["link"] - truth(table["time"])).abs().max() < 0.25


def test_cells_on_no_chosen_lineage_are_left_out_and_counted():
    fit = fit_means(layout(300, 3), {"gene": 4}, lineages=["3", "1"])
    assert (fit.lineages, fit.n_left_out) == (["3", "1"], 100)
    assert "100 cells with no weight" in repr(fit)
    assert fit.fitted()["gene"].isna().sum() == 100


def test_four_unsure_fates_report_effective_cells():
    weights = np.random.default_rng(0).dirichlet([200] * 4, 500)
    obs = layout(500)
    fit = fit_means(obs, {"rising": 1 + 5 * obs["t"]}, weights=weights)
    assert weights.max() < 0.4
    np.testing.assert_allclose(
        fit.curves["effective_cells"], weights.sum(0) ** 2 / (weights**2).sum(0)
    )
    assert fit.test_association()["pvalue"].iloc[0] < 1e-20
    assert fit.test_pattern()["pvalue"].iloc[0] > 0.01


def test_identical_lineages_count_each_cell_once():
    obs = layout(500)
    single = fit_means(obs, {"gene": 3}, k=2)
    double = fit_means(obs, {"gene": 3}, k=2, weights=np.ones((500, 2)))
    np.testing.assert_allclose(double.predict(lineages=1)["se"], single.predict()["se"], rtol=0.01)
    assert double.test_association()["pvalue"].iloc[0] == pytest.approx(
        single.test_association()["pvalue"].iloc[0], rel=0.05
    )
    assert double.test_end()["pvalue"].iloc[0] > 0.5


@pytest.mark.parametrize("n_times", [2, 3])
def test_few_distinct_times_cap_k(n_times):
    obs = layout(300, 2).assign(t=np.arange(300) // 2 % n_times)
    fit = fit_means(obs, {"gene": 2.0 + 8 * (obs["t"] == 1)})
    assert f"k is capped at {n_times}" in repr(fit)
    np.testing.assert_allclose(fit.predict([0, 1], lineages=1)["mean"], [2, 10], rtol=0.3)
    assert fit.test_association()["pvalue"].iloc[0] < 1e-10
    assert fit.test_pattern()["pvalue"].iloc[0] > 0.001


def test_a_cell_with_no_counts_is_left_out(cells):
    cells.X[5] = 0
    fit = gc.fit_lineages(cells, donor=False)
    assert fit.n_left_out == 1
    assert (fit.genes["status"] == "ok").all()


def test_sparse_input_is_not_densified():
    matrix = sparse.random(20_000, 1000, 0.02, "csr", np.float32, 0, lambda size: np.ones(size))
    time = np.random.default_rng(0).random(20_000)
    tracemalloc.start()
    gc.fit_lineages(matrix, time, genes=range(100))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000 * 1000


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_a_fit_midway(n_jobs):
    script = (
        "import signal, numpy as np, genecurve as gc;"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"
        "cells = gc.simulate.lineages(4000, 1); wide = np.broadcast_to(cells.X, (4000, 50_000));"
        f"gc.fit_lineages(wide, obs=cells.obs, offset=None, progress=True, n_jobs={n_jobs})"
    )
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.PIPE) as process:
        shown = b""
        while b"Fitting" not in shown and process.poll() is None:
            shown += process.stderr.read1()
        process.send_signal(signal.SIGINT)
        shown += process.stderr.read()
    assert b"KeyboardInterrupt" in shown
    assert b"100%" not in shown
