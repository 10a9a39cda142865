"""The default changepoints, and the choice between shapes."""

import genecurve as gc
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from genecurve.cli import main
from helpers import assert_calibrated, draw
from scipy import sparse

MODELS = [gc.changepoints, gc.fit_segmented, gc.compare_shapes]


def noise(n, n_genes=4000, seed=0):
    return np.random.default_rng(seed).normal(size=(n, n_genes))


def called(found):
    return (found.genes["n_changes"] > 0).mean()


@pytest.mark.parametrize("n", [12, 24, 200])
def test_noise_and_ramps_rarely_get_a_change(n):
    found = gc.changepoints(noise(n))
    assert_calibrated(found.genes)
    assert called(found) <= 0.03
    for rise in (0.7, 2, 3, 5, 30, 1e4):
        ramps = noise(n, 1000, 1) + np.linspace(-rise, 0, n)[:, None]
        assert called(gc.changepoints(ramps)) <= 0.1


@pytest.mark.parametrize(
    "options",
    [{"cost": name} for name in ("normal", "linear")]
    + [{"search": "binseg"}, {"min_size": 5}, {"time": np.repeat([0, 1, 2, 4, 8, 24], 4)}],
)
def test_every_option_is_calibrated(options):
    assert_calibrated(gc.changepoints(noise(24, 6000), **options).genes)


@pytest.mark.parametrize("cost", ["l2", "linear"])
def test_neighbouring_outliers_are_not_a_sure_change(cost):
    values = np.random.default_rng(5).standard_t(3, (60, 10_000))
    assert_calibrated(gc.changepoints(values, cost=cost).genes)


def test_a_ramp_is_marked_smooth_and_a_step_is_not():
    time = np.arange(40)
    genes = gc.changepoints(noise(40, 3) + np.c_[time, 9 * (time > 20), 0 * time]).genes
    assert genes["smooth"].tolist() == [True, False, False]
    assert genes["n_changes"].tolist() == [0, 1, 0]


def test_a_table_of_series_brings_its_own_times(tmp_path):
    time = np.random.default_rng(0).permutation(30)
    table = pd.DataFrame({"x": time, "y": noise(30, 1)[:, 0] + 9 * (time >= 12)})
    table.to_csv(tmp_path / "series.csv", index=False)
    found = gc.changepoints(gc.read(tmp_path / "series.csv"))
    assert found.changes["time"].tolist() == [12]
    assert found.notes == ["Time was read from 'x'."]


@pytest.mark.parametrize("n", [12, 60])
def test_counts_are_calibrated(n):
    data = gc.simulate.breaks(n, 4000, shapes=["flat"], family="nb")
    assert_calibrated(gc.changepoints(data, "time").genes)


def test_cells_with_very_unequal_depths_are_calibrated():
    rng = np.random.default_rng(5)
    offset = rng.normal(0, 1, 400)
    y = draw(np.exp(offset[:, None] + rng.uniform(-1, 2, 4000)), theta=0.5)
    assert_calibrated(gc.changepoints(y, offset=offset, dispersion="gene").genes)


def test_poisson_counts_heavy_tails_and_sparse_logs_are_calibrated():
    rng = np.random.default_rng(2)
    assert_calibrated(gc.changepoints(rng.poisson(20, (30, 4000)), family="poisson").genes)
    assert_calibrated(gc.changepoints(rng.standard_t(3, (200, 4000))).genes)
    assert_calibrated(gc.changepoints(np.log1p(rng.poisson(0.2, (200, 4000)))).genes)


def test_modules_with_correlated_noise_are_not_liberal():
    rng = np.random.default_rng(3)
    modules = rng.normal(size=(300, 30, 5)) + rng.normal(size=(300, 30, 1))
    pvalues = [gc.changepoints(each, module=True).genes["pvalue"].iloc[0] for each in modules]
    assert 0.01 <= np.mean(np.less(pvalues, 0.05)) <= 0.08


def test_a_module_finds_what_its_genes_are_too_weak_to_show():
    y = noise(40, 30, 1) + np.outer(np.arange(40) >= 15, np.resize([0.9, -0.9], 30))
    changes = gc.changepoints(y, module=True).changes
    assert changes["index"].tolist() == [15] * 30
    np.testing.assert_allclose(changes["after"], y[15:].mean(axis=0))
    assert called(gc.changepoints(y)) < 0.5


def test_clear_steps_are_found_with_their_levels_and_intervals():
    data = gc.simulate.breaks(24, 4000, shapes=["step"], size=4)
    changes = gc.changepoints(data, "time").changes
    true = np.ceil(data.var["change_time"][changes["gene"]].to_numpy())
    assert changes["gene"][np.abs(changes["index"] - true) <= 1].nunique() >= 0.9 * 4000
    assert ((changes["lower"] <= true) & (true <= changes["upper"])).mean() >= 0.95
    own = changes.drop_duplicates("gene", keep=False).iloc[0]
    y = data.to_df()[own["gene"]].to_numpy()
    expected = y[: own["index"]].mean(), y[own["index"] :].mean()
    np.testing.assert_allclose(own[["before", "after"]].astype(float), expected)


@pytest.mark.parametrize("family", ["gaussian", "nb"])
def test_sigmoids_and_bumps_are_not_steps_but_pulses_are(family):
    data = gc.simulate.breaks(24, 900, shapes=["sigmoid", "bump", "pulse"], size=10, family=family)
    counts = gc.changepoints(data, "time", offset="log_depth").genes["n_changes"]
    assert (counts[data.var["shape"] != "pulse"] > 0).mean() <= 0.1
    assert (counts[data.var["shape"] == "pulse"] == 2).mean() >= 0.93


def test_a_step_on_a_ramp_is_the_only_change():
    time = np.arange(200)
    found = gc.changepoints(noise(200, 50) + (time / 25 + 10 * (time >= 80))[:, None] - 20)
    assert (found.changes["index"] == 80).sum() >= 48
    assert found.genes["n_changes"].mean() < 1.5


@pytest.mark.parametrize("cost", ["normal", "rbf"])
def test_a_change_in_spread_is_found(cost):
    y = noise(400, 20) * np.repeat([1, 4], 200)[:, None]
    changes = gc.changepoints(y, cost=cost).changes
    assert changes["gene"][(changes["index"] - 200).abs() <= 15].nunique() >= 18


def test_an_outlier_neither_makes_nor_hides_a_step():
    y = noise(40, 100) + 5 * (np.arange(40) >= 20)[:, None]
    y[7] -= 80
    changes = gc.changepoints(y, cost="l1").changes
    assert changes["gene"][changes["index"] == 20].nunique() >= 90
    assert len(changes) <= 110


@pytest.mark.parametrize("family", ["gaussian", "nb"])
def test_each_shape_is_recognised(family):
    names = {"flat": "flat", "linear": "linear", "bump": "smooth", "bend": "bend", "step": "step"}
    data = gc.simulate.breaks(60, 750, shapes=list(names), size=20, family=family)
    compared = gc.compare_shapes(data, "time", offset="log_depth")
    right = compared.shape == data.var["shape"].map(names).astype(str)
    assert right.groupby(data.var["shape"]).mean().min() >= 0.8
    link = compared.predict(data.obs["time"])["link"].to_numpy().reshape(750, 60).T
    values = (
        data.X if family == "gaussian" else np.log(data.X + 0.5) - data.obs[["log_depth"]].values
    )
    assert np.median((values - np.maximum(link, values - 5)).std(axis=0)) < (
        1 if family == "gaussian" else 0.4
    )


@pytest.mark.parametrize("model", MODELS)
def test_order_storage_threads_and_the_choice_of_genes_change_nothing(model):
    data = gc.simulate.breaks(np.repeat([0, 1, 2, 4, 6, 8, 12, 24], 3), 140, family="nb")
    expected = model(data, "time", n_jobs=1)
    shuffled = data[np.random.default_rng(4).permutation(24)].copy()
    shuffled.X = sparse.csr_matrix(shuffled.X)
    chosen = list(data.var_names[::-3])
    found = model(shuffled, "time", genes=chosen, n_jobs=2)
    columns = expected.genes.columns.drop("padj", errors="ignore")
    pd.testing.assert_frame_equal(
        found.genes[columns], expected.genes.loc[chosen, columns], atol=1e-6
    )
    pd.testing.assert_frame_equal(found.predict(), expected.predict(genes=chosen), atol=1e-6)


@pytest.mark.parametrize("model", MODELS)
def test_odd_genes_do_not_stop_a_run(model):
    on = draw(np.full(30, 200.0)) * (np.arange(30) >= 12)
    y = pd.DataFrame({"zero": 0, "same": 4, "lone": 52 * (np.arange(30) == 9), "on": on})
    genes = model(y.assign(huge=on * 10**9 + 1), offset=None).genes
    assert genes["status"].tolist()[:2] == ["all zero", "constant"]
    assert genes[genes["status"] == "ok"].notna().all(axis=None)
    if model is gc.changepoints:
        assert genes["n_changes"].tolist() == [0, 0, 0, 1, 1]


def test_auto_follows_the_family_and_a_named_cost_takes_the_values_as_they_are():
    data = gc.simulate.breaks(24, 40, family="nb")
    assert gc.changepoints(data).cost == "nb"
    raw = gc.changepoints(data, cost="l2", n_changes=0)
    np.testing.assert_allclose(raw.segments["first_level"], data.X.mean(axis=0))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"data": np.r_[1, 2, np.inf, 4, 5.5]}, "inf in observation '2'"),
        ({"time": np.r_[np.nan, np.arange(9)]}, "observation '0'.*not a finite"),
        ({"data": np.r_[1e200, np.zeros(9) + 0.5]}, "beyond the limit"),
        ({"cost": "l3"}, "cost must be one of"),
        ({"cost": "l2", "family": "nb"}, "does not go with"),
        ({"cost": "nb"}, "cannot be negative"),
        ({"penalty": -1}, "penalty must be"),
        ({"penalty": 3, "n_changes": 1}, "not both"),
        ({"penalty_range": (5, 1)}, "penalty_range"),
        ({"min_size": 6}, "room for 0 changes"),
        ({"min_size": 11, "penalty": 1}, "min_size"),
        ({"theta": 3}, "theta= needs"),
        ({"data": np.zeros(100_001), "cost": "rbf"}, "up to 100,000"),
    ],
)
def test_bad_input_names_its_cause(options, message):
    with pytest.raises(ValueError, match=message):
        gc.changepoints(**{"data": noise(10, 2), **options})


def test_plots_draw_the_fit():
    data = gc.simulate.breaks(30, 2, shapes=["step", "bend"], size=20)
    data.var_names = ["$a$", "b"]
    found, fit = gc.changepoints(data, "time"), gc.fit_segmented(data, "time", n_breaks=1)
    levels = np.unique(gc.pl.changepoints(found, "$a$").lines[0].get_ydata())
    np.testing.assert_allclose(levels, np.sort(found.changes[["before", "after"]].iloc[0]))
    assert gc.pl.segmented(fit, "b").lines[1].get_xdata()[0] == fit.genes["breakpoint"]["b"]
    legend = gc.pl.shapes(gc.compare_shapes(data, "time"), "$a$").get_legend()
    assert "step (best)" in [each.get_text() for each in legend.get_texts()]
    assert sum(abs(own.get_data().values).sum() for own in gc.pl.change_times(fit).patches) == 2
    plt.close("all")


@pytest.mark.parametrize(
    ("command", "model", "options", "table"),
    [
        ("changepoints --penalty 9 --penalty-range 5 50", gc.changepoints, {"penalty": 9}, "path"),
        ("segmented --slopes 0 none", gc.fit_segmented, {"slopes": [0, None]}, "breaks"),
        ("shapes", gc.compare_shapes, {}, "genes"),
    ],
)
def test_commands_give_what_python_gives(tmp_path, command, model, options, table):
    data = gc.simulate.breaks(20, 3, shapes=["flat", "bend", "step"])
    data.write_h5ad(tmp_path / "x.h5ad")
    with pytest.raises(SystemExit, match="0"):
        main(
            [
                *command.split(),
                "--time",
                "time",
                "--out",
                str(tmp_path / "out"),
                str(tmp_path / "x.h5ad"),
            ]
        )
    written = pd.read_csv(tmp_path / "out/genes.tsv", sep="\t", index_col=0).select_dtypes("number")
    np.testing.assert_allclose(
        written, model(data, "time", **options).genes[written.columns], rtol=1e-6
    )
    assert {f"{table}.tsv", "report.html", "curves.png"} <= {
        own.name for own in tmp_path.glob("out/*")
    }
