import genecurve as gc
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from genecurve.design.placement import place_cells
from helpers import fit_means, layout
from saved_models import MODELS, data, fitted


@pytest.fixture(autouse=True)
def _render_and_close():
    yield
    for number in plt.get_fignums():
        plt.figure(number).canvas.draw()
    plt.close("all")


def test_curves_are_drawn_under_their_own_labels(donor_fit):
    ax = gc.pl.curves(donor_fit, "gene_3")
    lines = {line.get_label(): line.get_ydata() for line in ax.lines}
    expected = donor_fit.predict(genes="gene_3", lineages=2, conditions="C1")["mean"]
    np.testing.assert_allclose(
        lines["lineage 2, C1"], expected * np.exp(donor_fit.typical_offset[2])
    )
    assert len(lines) == 4


def test_difference_draws_the_tested_contrast(donor_fit):
    ax = gc.pl.difference(donor_fit, "gene_3", lineages=1)
    expected = donor_fit.difference("gene_3", lineages=1)["log2_fold_change"]
    np.testing.assert_allclose(ax.lines[-1].get_ydata(), expected)
    assert ax.lines[-1].get_label() == "C2 against C1"


def test_heatmap_is_ordered_by_peak(fit):
    image = gc.pl.heatmap(fit, n_genes=30).images[0].get_array()
    assert len(image) == 30
    assert (np.diff(image.argmax(axis=1)) >= 0).all()


@pytest.mark.parametrize("name", ["timecourse", "tree", "pooled", "bends"])
def test_any_fit_with_curves_has_a_heatmap(name):
    image = gc.pl.heatmap(fitted(name), n_genes=5).images[0].get_array()
    np.testing.assert_allclose(image.std(axis=1), np.ones(5), rtol=0.05)


def test_heatmap_rows_are_their_genes_curves(donor_fit):
    ax = gc.pl.heatmap(donor_fit, ["gene_9", "gene_2", "gene_5"], lineages=2, conditions="C2")
    for label, row in zip(ax.get_yticklabels(), ax.images[0].get_array(), strict=True):
        curve = donor_fit.predict(genes=label.get_text(), lineages=2, conditions="C2", n_points=60)
        assert np.corrcoef(row, curve["link"])[0, 1] > 0.98


def test_a_plot_of_the_wrong_thing_says_what_it_needs(fit):
    for plot in (gc.pl.dispersion_trend, gc.pl.acf, gc.pl.change_times, gc.pl.changepoints):
        with pytest.raises(ValueError, match="not for a LineageFit"):
            plot(fit)
    for given in (fit, fit.test_end()):
        with pytest.raises(ValueError, match="a test's table, with the columns 'mean'"):
            gc.pl.ma(given)
    with pytest.raises(ValueError, match="gene_grid"):
        gc.pl.derivative(fit, ["gene_1", "gene_2"])


def test_panels(fit, cells):
    table = fit.cluster(4)
    titles = [ax.get_title() for ax in gc.pl.clusters(fit, table)]
    assert titles[2] == f"cluster 3: {(table['cluster'] == 3).sum()} genes"
    assert [ax.get_title() for ax in gc.pl.gene_grid(fit, ["gene_5", "gene_1"])] == [
        "gene_5",
        "gene_1",
    ]
    assert gc.pl.aic(gc.evaluate_k(cells, k=[3, 6], n_genes=20)).lines[0].get_xdata().tolist() == [
        3,
        6,
    ]
    assert sum(bar.get_height() for bar in gc.pl.pvalues(fit.test_end()).patches) == 120


def test_many_cells_odd_names_and_failed_genes():
    obs = layout(100_000, 2)
    fit = fit_means(obs, {r"$\oops{$": 1 + obs["t"], "silent": 0})
    places = np.random.default_rng(0).normal(size=(100_000, 2))
    for gene in fit.genes.index:
        assert len(gc.pl.curves(fit, gene).collections[0].get_offsets()) == 8000
        assert len(gc.pl.residuals(fit, gene).containers) == 2
        assert len(gc.pl.difference(fit, gene).lines) == 2
        drawn = gc.pl.embedding(fit, gene, basis=places).collections
        assert sum(len(points.get_offsets()) for points in drawn) == 30_000
    assert gc.pl.curves(fit, "silent").get_title() == "silent (all zero)"


@pytest.mark.parametrize("name", ["lineages", "timecourse", "tree"])
def test_a_loaded_fit_draws_points_only_with_data(name, tmp_path):
    fitted(name).save(tmp_path / "fit")
    loaded = gc.load(tmp_path / "fit")
    bare, full = (gc.pl.curves(loaded, "gene_1", data=own) for own in (None, data(MODELS[name][0])))
    assert len(bare.lines) == len(full.lines)
    assert len(bare.collections) < len(full.collections)


def test_no_plot_draws_counts_that_changed_after_the_fit():
    cells = gc.simulate.lineages(200, 3)
    fit, counts = gc.fit_lineages(cells), cells.copy()
    before = gc.pl.curves(fit, "gene_1").collections[0].get_offsets()
    cells.X *= 2
    with pytest.raises(ValueError, match="changed in place"):
        gc.pl.curves(fit, "gene_1")
    gc.pl.curves(fit, "gene_1", points=False)
    after = gc.pl.curves(fit, "gene_1", data=counts).collections[0].get_offsets()
    np.testing.assert_array_equal(after, before)


def test_a_shared_cell_is_placed_on_a_curve_as_often_as_its_weight_says():
    cells = gc.simulate.lineages(4000, 1)
    fit = gc.fit_lineages(cells, "pseudotime", np.tile([0.8, 0.2], (4000, 1)))
    placed, which, times = place_cells(fit.design.curves)
    np.testing.assert_array_equal(placed, np.arange(4000))
    np.testing.assert_array_equal(times, cells.obs["pseudotime"])
    assert which.mean() == pytest.approx(0.2, abs=0.02)


CURVE_FITS = ["lineages", "donors", "timecourse", "gam", "tree", "estimated"]


@pytest.mark.parametrize("name", CURVE_FITS)
def test_every_fit_of_curves_has_every_plot_even_of_a_failed_gene(name):
    fit = fitted(name)
    titles = [ax.get_title() for ax in gc.pl.gene_grid(fit, [0, 3])]
    assert titles == ["gene_1", f"gene_4 ({fit.genes['status'].iloc[3]})"]
    plots = [gc.pl.residuals, gc.pl.derivative]
    if len(fit.curves) > 1:
        plots.append(gc.pl.difference)
    _, axes = plt.subplots(2, 3)
    for column, plot in enumerate(plots):
        for row, gene in enumerate([0, 3]):
            assert plot(fit, gene, ax=axes[row, column]).get_title() == titles[row]
    assert len(gc.pl.heatmap(fit, [0, 1, 3]).images[0].get_array()) == 2
    [ax] = gc.pl.clusters(fit, fit.cluster(1, alpha=0.999))
    assert np.isfinite(ax.lines[len(fit.curves) - 1].get_ydata()).all()


@pytest.mark.parametrize(
    ("name", "choice", "label"),
    [
        ("donors", {"lineages": "2", "conditions": "C2"}, "lineage 2, C2"),
        ("timecourse", {"conditions": "C2"}, "C2"),
        ("tree", {"lineages": "3"}, "branch 3"),
    ],
)
def test_a_chosen_curve_and_its_slope_are_those_of_the_tables(name, choice, label):
    fit = fitted(name)
    for plot, ask, column in (
        (gc.pl.curves, fit.predict, "count"),
        (gc.pl.derivative, fit.derivative, "derivative"),
    ):
        lines = {own.get_label(): own for own in plot(fit, 1, **choice).lines}
        assert [own for own in lines if own[0] != "_" and own != "trunk"] == [label]
        times, values = lines[label].get_data()
        np.testing.assert_allclose(values, ask(times, 1, **choice)[column])
    assert gc.pl.curves(fit, 1).get_ylabel().startswith("count at typical depth\n(per ")


def test_plots_of_dates_lie_on_the_fits_own_numbers():
    samples = gc.simulate.timecourse([0, 1, 2, 4, 6, 9], 3, 12, n_conditions=2, dynamic=1, effect=3)
    samples.obs["day"] = pd.Timestamp("2024-03-01") + pd.to_timedelta(samples.obs["time"], "D")
    fit = gc.fit_timecourse(samples, "day", condition="condition")
    plots = gc.pl.curves, gc.pl.derivative, gc.pl.difference, gc.pl.residuals
    for ax in [*(plot(fit, 0) for plot in plots), *gc.pl.clusters(fit, fit.cluster(1))]:
        assert ax.get_xlim() == pytest.approx((0, 9), abs=0.6)
        assert "2024" in ax.get_xlabel()


def test_a_range_is_not_called_up(fit):
    def legend(table):
        return [text.get_text() for text in gc.pl.volcano(table).get_legend().get_texts()]

    table = fit.test_association()
    called = table[table["padj"] < 0.05]
    ways = [row[f"direction_{row['comparison']}"] for _, row in called.iterrows()]
    down, up = ways.count("down"), ways.count("up")
    assert down > 0
    assert legend(table) == [f"{down} down", f"{up} up", f"{len(ways) - down - up} other"]
    [departures] = legend(fitted("timecourse").test_nonlinearity())
    assert departures.endswith("significant")


def test_a_course_of_three_times_has_clusters_but_no_slope():
    samples = gc.simulate.timecourse([0, 4, 9], 3, 12, n_conditions=2, dynamic=1, effect=3)
    fit = gc.fit_timecourse(samples, "time", condition="condition")
    assert len(gc.pl.clusters(fit, fit.cluster(2))) == 2
    assert len(gc.pl.heatmap(fit).images[0].get_array()) == 12
    with pytest.raises(ValueError, match="too few times"):
        gc.pl.derivative(fit, 0)
