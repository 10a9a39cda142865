"""Heatmaps, annotated curves and named points."""

from itertools import combinations, pairwise

import genecurve as gc
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from helpers import fit_means, layout
from matplotlib.colors import to_rgb
from saved_models import fitted


@pytest.fixture(autouse=True)
def _close():
    yield
    plt.close("all")


def assert_apart_and_whole(texts):
    figure = texts[0].figure
    figure.canvas.draw()
    assert all(text.get_visible() for text in texts)
    boxes = [text.get_window_extent() for text in texts]
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())


def names(ax):
    return [text.get_text() for text in ax.get_yticklabels()]


def key_colours(ax, title):
    legends = [own for own in ax.get_children() if hasattr(own, "legend_handles")]
    [legend] = [own for own in legends if own.get_title().get_text() == title]
    return {own.get_label(): to_rgb(own.get_color()) for own in legend.legend_handles}


def test_a_heatmap_of_groups_has_each_samples_value_and_label():
    samples = gc.simulate.groups(4, 100)[[5, 0, 6, 1, 7, 2, 4, 3]].copy()
    samples.obs["batch"] = list("aabbccab")
    fit = gc.fit_groups(samples, "~ condition")
    ax = gc.pl.heatmap(fit, n_genes=8, annotate="batch")
    columns = [text.get_text() for text in ax.get_xticklabels()]
    assert samples.obs["condition"][columns].is_monotonic_increasing
    assert set(names(ax)) == set(fit.test().nsmallest(8, "log10_pvalue").index)
    logs = np.log2(fit.observed(names(ax), adjusted=True).loc[columns] + 1)
    np.testing.assert_allclose(
        ax.images[0].get_array().T, (logs - logs.mean()) / logs.std(ddof=0), atol=1e-6
    )
    for name in ("condition", "batch"):
        [bar] = [own for own in ax.child_axes if own.get_ylabel() == name]
        expected = [key_colours(ax, name)[level] for level in samples.obs[name][columns]]
        np.testing.assert_allclose(bar.images[0].get_array()[0, :, :3], expected)


def test_a_bar_of_cell_types_changes_at_the_right_time():
    obs = layout(3000).assign(t=lambda own: 10 + 40 * own["t"])
    obs["kind"] = np.where(obs["t"] < 20, "stem", "mature")
    ax = gc.pl.heatmap(fit_means(obs, {"a": obs["t"], "b": 60 - obs["t"]}), annotate="kind")
    [bar] = [own for own in ax.child_axes if own.get_ylabel() == "kind"]
    is_stem = np.isclose(bar.images[0].get_array()[0, :, :3], key_colours(ax, "kind")["stem"]).all(
        1
    )
    ticks = {text.get_text(): text.get_position()[0] for text in ax.get_xticklabels()}
    assert is_stem.sum() == is_stem.argmin() == pytest.approx(ticks["20"], abs=1)
    assert names(ax) == ["b", "a"]


def test_modules_stay_together_and_chosen_names_lead_to_their_rows(fit):
    modules = fit.cluster(3)["cluster"].dropna()
    every = names(gc.pl.heatmap(fit, modules.index, modules=modules, n_labels=200))
    assert modules[every].is_monotonic_increasing
    assert set(every) == set(modules.index)
    chosen = every[:6] + every[-2:]
    ax = gc.pl.heatmap(fit, modules.index, modules=fit.cluster(3), label=chosen)
    assert names(ax) == chosen
    leaders = [line.get_ydata() for line in ax.lines if len(line.get_ydata()) == 4]
    assert [every[int(own[0])] for own in leaders] == chosen
    np.testing.assert_array_equal([own[-1] for own in leaders], ax.get_yticks())
    assert_apart_and_whole(ax.get_yticklabels())


def test_long_names_are_not_cut():
    samples = gc.simulate.groups(3, 30, responsive=1)
    samples.var_names = [f"REACTOME_{'SIGNALLING_' * 7}{i}" for i in range(30)]
    ax = gc.pl.heatmap(
        gc.fit_groups(samples, "~ condition"), n_genes=5, label=samples.var_names[:9]
    )
    assert set(names(ax)) == set(samples.var_names[:9])
    assert_apart_and_whole(ax.get_yticklabels())


@pytest.mark.parametrize("name", ["pooled", "rhythms", "steps", "timing", "split"])
@pytest.mark.parametrize("observed", [False, True])
def test_every_fit_has_an_annotated_heatmap(name, observed):
    ax = gc.pl.heatmap(
        fitted(name), n_genes=6, annotate=["batch", "age"], modules=2, observed=observed
    )
    assert np.isfinite(ax.images[0].get_array().filled(np.nan)).all()
    assert {"batch", "age"} <= {own.get_ylabel() for own in ax.child_axes}


def test_cells_take_scanpys_colours(cells):
    cells.obs["stage"] = pd.Categorical(
        np.where(cells.obs["pseudotime"] < 0.5, "b", "a"), ["b", "a"]
    )
    cells.uns["stage_colors"] = ["#ff0000", "#0000ff"]
    fit = gc.fit_lineages(cells, "pseudotime", "weight", donor=False, genes=[0])
    dots = gc.pl.curves(fit, 0, color="stage").collections[0]
    np.testing.assert_array_equal(dots.get_facecolors()[:, 0], dots.get_offsets()[:, 0] < 0.5)
    with pytest.raises(ValueError, match="Did you mean 'stage'"):
        gc.pl.curves(fit, 0, color="stag")
    with pytest.raises(ValueError, match="no donors or subjects"):
        gc.pl.curves(fit, 0, donors=True)


def test_each_donor_has_its_own_shape():
    obs = layout(16_000).assign(donor=np.tile(list("abcd"), 4000))
    means = np.where(obs["donor"] == "a", 30 - 20 * obs["t"], 10 + 20 * obs["t"])
    ax = gc.pl.curves(fit_means(obs, {"gene": means}, 50, donor="donor"), "gene", donors=True)
    lines = {line.get_label(): line.get_data() for line in ax.lines}
    np.testing.assert_allclose(lines["_a"][1], 30 - 20 * lines["_a"][0], rtol=0.1)
    np.testing.assert_allclose(lines["_c"][1], 10 + 20 * lines["_c"][0], rtol=0.1)


def test_a_subjects_line_joins_its_samples():
    fit = fitted("timecourse")
    obs, values = fit.dataset.observations.obs, fit.observed(0, adjusted=True).iloc[:, 0]
    lines = {line.get_label(): line.get_ydata() for line in gc.pl.curves(fit, 0, donors=True).lines}
    for subject, own in obs.sort_values("time").groupby("subject", observed=True):
        np.testing.assert_allclose(lines[f"_{subject}"], values[own.index])


def test_overlaid_genes_keep_their_own_curves(fit):
    lines = {own.get_label(): own for own in gc.pl.curves(fit, ["gene_7", "gene_2"]).lines}
    for gene in ("gene_7", "gene_2"):
        expected = fit.predict(genes=gene, lineages=2)["count"]
        np.testing.assert_allclose(lines[f"{gene}, lineage 2"].get_ydata(), expected)
    assert len({(own.get_color(), own.get_linestyle()) for own in lines.values()}) == 4


@pytest.mark.parametrize("scale", ["log", "linear"])
def test_a_sparse_genes_curve_is_not_flattened(scale):
    obs = layout(8000)
    ax = gc.pl.curves(fit_means(obs, {"rare": 0.002 + 0.04 * obs["t"] ** 2}, 0.1), 0, scale=scale)
    heights = (ax.transData - ax.transAxes).transform(ax.lines[0].get_xydata())[:, 1]
    assert np.ptp(heights) > 0.15
    assert ax.get_ylim()[0] < 0
    assert ("log scale" in ax.get_ylabel()) == (scale == "log")


def test_a_volcano_names_every_top_gene_at_any_size():
    rng = np.random.default_rng(0)
    effect, evidence = rng.normal(size=(2, 500))
    effect[:15], evidence[:15] = rng.normal(2, 0.05, 15), rng.normal(30, 0.2, 15)
    table = pd.DataFrame(
        {"log2_fold_change": effect, "log10_pvalue": -abs(evidence), "padj": 10 ** -abs(evidence)},
        pd.Index([f"GENE{i}" for i in range(500)], name="gene"),
    ).assign(se=1, lower=effect - 2, upper=effect + 2)
    ax = gc.pl.volcano(table, n_labels=15)
    assert {text.get_text() for text in ax.texts} == set(table.index[:15])
    assert_apart_and_whole(ax.texts)
    ax.figure.set_size_inches(3.5, 3.5)
    assert_apart_and_whole(ax.texts)
    [text] = gc.pl.volcano(table, label="GENE99").texts
    assert text.xy == (effect[99], abs(evidence[99]))


def test_a_map_paints_no_gene_on_cells_that_lack_it(cells, fit):
    places = np.column_stack([np.arange(900), np.zeros(900)])
    counts = cells.to_df()["gene_3"].to_numpy()
    for smoothed in (False, True):
        options = {"smoothed": True} if smoothed else {}
        dots = gc.pl.embedding(fit, "gene_3", basis=places, **options).collections[1]
        lacks_it = counts[dots.get_offsets()[:, 0].astype(int)] == 0
        assert lacks_it.any()
        assert np.array_equal(dots.get_array() == 0, lacks_it) != smoothed


def test_early_times_are_spread_out_only_where_they_crowd():
    for times, scale in (([0, 1, 2, 4, 24, 96], "asinh"), ([0, 15, 30, 60, 120, 180], "linear")):
        fit = gc.fit_timecourse(gc.simulate.timecourse(times, 2, 3), "time", subject=False)
        ax = gc.pl.curves(fit, 0)
        assert ax.get_xscale() == scale
        assert ("log scale" in ax.get_xlabel()) == (scale == "asinh")


def test_the_labels_of_close_times_do_not_run_together():
    samples = gc.simulate.timecourse([0, 1, 1.5, 3.5, 6.5, 12, 24, 48, 96], 2, 9)
    fit = gc.fit_timecourse(samples, "time", subject=False)
    ax = np.ravel(gc.pl.gene_grid(fit, range(9)))[-1]
    ax.figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in ax.get_xticklabels() if label.get_text()]
    assert len(boxes) >= 6
    assert all(right.x0 - left.x1 > 3 for left, right in pairwise(boxes))


def test_a_donors_samples_are_joined_across_groups():
    fit = gc.fit_groups(gc.simulate.groups(3, 30, paired=True), "~ donor + condition")
    lines = [line.get_ydata() for line in gc.pl.group_means(fit, 0, donors=True).lines]
    np.testing.assert_allclose(lines, fit.observed(0, adjusted=True).to_numpy().reshape(2, 3).T)
