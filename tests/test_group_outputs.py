"""Plots of groups, and their command."""

import genecurve as gc
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from test_cli import run


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture
def samples():
    data = gc.simulate.groups(4, 200, paired=True, responsive=0.3, effect=2, rng=1)
    data.obs["age"] = np.random.default_rng(0).normal(50, 10, 8)
    data.var_names = [rf"$\bad{i}{{$" for i in range(200)]
    return data


@pytest.mark.parametrize("method", ["ql", "wald", "voom", "logs"])
def test_plots_show_the_fit(samples, method):
    data, method = (gc.log_cpm(samples), "ql") if method == "logs" else (samples, method)
    fit = gc.fit_groups(data, "~ donor + condition", method=method)
    table = fit.test()
    for plot in (gc.pl.ma, gc.pl.volcano):
        ax = plot(table)
        grey, down, up = (len(dots.get_offsets()) for dots in ax.collections)
        assert (grey, down + up) == ((~(table["padj"] < 0.05)).sum(), (table["padj"] < 0.05).sum())
    ax.figure.canvas.draw()
    assert len(gc.pl.dispersion_trend(fit).collections[0].get_offsets()) == 200
    ax = gc.pl.mean_variance(fit)
    variances, trend = ax.collections[0].get_offsets()[:, 1].data, ax.lines[0].get_ydata()
    assert abs(np.log(variances).mean() - np.log(trend).mean()) < 0.7
    first, second = (dots.get_offsets()[:, 0] for dots in gc.pl.pca(fit).collections)
    assert first.max() < second.min() or second.max() < first.min()


@pytest.mark.parametrize("formula", ["~ condition", "~ age", "~ condition * age", "~ 1"])
def test_a_genes_plot_has_every_sample(samples, formula):
    fit = gc.fit_groups(samples, formula)
    dots = [own for own in gc.pl.group_means(fit, 0).collections if "Path" in type(own).__name__]
    shown = np.concatenate([own.get_offsets()[:, 1] for own in dots])
    np.testing.assert_allclose(np.sort(shown), np.sort(fit.observed(0, adjusted=True).iloc[:, 0]))
    assert gc.pl.pca(fit).collections


def test_the_command_writes_what_python_gives(samples, tmp_path, capsys):
    samples.to_df().T.to_csv(tmp_path / "counts.csv")
    samples.obs.to_csv(tmp_path / "obs.csv")
    command = ["groups", tmp_path / "counts.csv", "--obs", tmp_path / "obs.csv"]
    command += ["--out", tmp_path / "out", "--formula", "~ donor + condition", "--method", "wald"]
    assert run(*command, "--contrast", "condition", "C1") == 2
    assert "--contrast takes" in capsys.readouterr().err
    assert run(*command, "--contrast", "condition", "C1", "C2", "--term", "donor") == 0
    fit = gc.fit_groups(samples, "~ donor + condition", method="wald")
    expected = {
        "condition_C1_vs_C2": fit.test(("condition", "C1", "C2")),
        "donor": fit.test(term="donor"),
    }
    for name, own in expected.items():
        table = pd.read_csv(tmp_path / "out" / f"{name}.tsv", sep="\t")
        np.testing.assert_allclose(table["log2_fold_change"], own["log2_fold_change"], rtol=1e-6)
    assert (tmp_path / "out" / "pca.png").exists()
    ranked = pd.read_table(tmp_path / "out" / "results.tsv")
    asked = ranked.query("comparison == 'C1_vs_C2'").set_index("gene")
    effects = expected["condition_C1_vs_C2"]["log2_fold_change"]
    np.testing.assert_allclose(asked["log2_fold_change"], effects[asked.index], rtol=1e-6)
    assert (len(ranked), len(asked)) == (400, 200)
    assert ranked["padj"].iloc[0] < 0.05


def test_a_group_with_no_counts_does_not_stretch_the_plot(samples):
    samples.X[:, 0] = np.where(samples.obs["condition"] == "C1", 0, 40)
    ax = gc.pl.group_means(gc.fit_groups(samples, "~ condition"), 0)
    assert 40 < ax.get_ylim()[1] < 150


def test_the_command_sums_cells(tmp_path, capsys):
    cells = gc.simulate.groups(3, 100, n_cell_types=2, n_cells=20)[15:]
    cells.copy().write_h5ad(tmp_path / "cells.h5ad")
    command = [
        "groups",
        tmp_path / "cells.h5ad",
        "--out",
        tmp_path / "out",
        "--formula",
        "condition",
    ]
    assert run(*command) == 2
    assert "pseudobulk" in capsys.readouterr().err
    assert run(*command, "--pseudobulk", "donor", "--split-by", "cell_type", "--min-cells", 10) == 0
    assert "1 samples with under 10 cells" in capsys.readouterr().out
    table = pd.read_csv(tmp_path / "out" / "condition.tsv", sep="\t")
    assert set(pd.read_table(tmp_path / "out" / "results.tsv")["cell_type"]) == {"T1", "T2"}
    alone = gc.fit_groups(gc.pseudobulk(cells[-120:], "donor"), "~ condition").test()
    np.testing.assert_allclose(
        table.query("cell_type == 'T2'")["pvalue"], alone["pvalue"], rtol=1e-6
    )


def test_a_lone_test_is_not_repeated_beside_its_own_rows(samples):
    alone = gc.fit_groups(samples, "~ condition")
    assert alone.table().columns[-1] == alone.table({"mine": alone.test()}).columns[-1] == "status"
    with_age = gc.fit_groups(samples, "~ age + condition").table()
    assert {"padj_age", "padj_condition"} <= set(with_age)
    three = gc.fit_groups(samples, "~ level", obs=samples.obs.assign(level=list("abcabcab")))
    assert "padj_level" in three.table()
