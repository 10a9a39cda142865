"""Outlying samples and swapped labels."""

from itertools import combinations

import genecurve as gc
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from genecurve.quality.expectation import basis_of
from genecurve.quality.outliers import _Residuals
from genecurve.quality.swaps import Candidates, _reversed_pairs
from saved_models import MODELS, data, fitted
from scipy import sparse, stats

PAIRED = "~ donor + condition"


@pytest.fixture(autouse=True)
def _close():
    yield
    plt.close("all")


def swapped(samples, first, second, column="condition"):
    samples.obs.loc[[first, second], column] = samples.obs.loc[[second, first], column].to_numpy()
    return samples


def partners(fit):
    return fit.quality().samples["likely_swap"].dropna().to_dict()


@pytest.mark.parametrize(
    ("formula", "size"), [(PAIRED, 4), ("~ condition + (1 | donor)", 6), ("~ condition", 3)]
)
def test_a_swap_is_named_and_right_labels_are_not(formula, size):
    samples = gc.simulate.groups(size, 600, paired="donor" in formula, responsive=0.3)
    clean = gc.fit_groups(samples.copy(), formula).quality()
    assert clean.notes == []
    assert clean.flagged.empty
    first, second = "sample_2", f"sample_{size + 2}"
    fit = gc.fit_groups(swapped(samples, first, second), formula)
    assert partners(fit) == {first: second, second: first}
    [note] = fit.quality().notes
    assert f"'{first}' (condition C2) and '{second}' (condition C1) may have swapped" in note


def test_three_pairs_show_a_swap_that_is_nearly_all_of_their_noise():
    samples = gc.simulate.groups(3, 600, paired=True, responsive=0.8, effect=2)
    fit = gc.fit_groups(swapped(samples, "sample_1", "sample_4"), PAIRED)
    assert set(partners(fit)) == {"sample_1", "sample_4"}


def test_two_swaps_in_six_pairs_do_not_hide_each_other():
    samples = gc.simulate.groups(6, 600, paired=True, responsive=0.8, effect=2)
    swapped(swapped(samples, "sample_1", "sample_7"), "sample_4", "sample_10")
    found = partners(gc.fit_groups(samples, PAIRED))
    assert (len(found), found["sample_1"], found["sample_4"]) == (4, "sample_7", "sample_10")


def test_two_swaps_and_swapped_donors_are_each_found():
    samples = gc.simulate.groups(10, 600, paired=True, responsive=0.3)
    swapped(swapped(samples, "sample_1", "sample_11"), "sample_5", "sample_15")
    found = partners(gc.fit_groups(swapped(samples, "sample_7", "sample_8", "donor"), PAIRED))
    assert (found["sample_1"], found["sample_5"]) == ("sample_11", "sample_15")
    # The two donors' other samples could as well be the swapped ones.
    assert found.get("sample_7") == "sample_8" or found.get("sample_17") == "sample_18"
    assert len(found) == 6


def test_a_swap_is_found_from_a_handful_of_genes():
    samples = gc.simulate.groups(12, 1500, responsive=0, mean=(200, 2000))
    samples.X[12:, :4] //= 6
    assert partners(gc.fit_groups(samples.copy(), "~ condition")) == {}
    fit = gc.fit_groups(swapped(samples, "sample_3", "sample_20"), "~ condition")
    assert set(partners(fit)) == {"sample_3", "sample_20"}


def test_swapped_times_are_found_in_a_course():
    samples = gc.simulate.timecourse(range(6), 3, 200, dynamic=0.6, effect=2)
    own = samples.obs[samples.obs["subject"] == samples.obs["subject"].iloc[0]]
    first, second = own.index[[1, 4]]
    fit = gc.fit_timecourse(
        swapped(samples, first, second, "time"), "time", subject="subject", genes=[0]
    )
    assert partners(fit) == {first: second, second: first}


def test_swaps_are_rarely_claimed_among_correlated_genes():
    rng, claims = np.random.default_rng(0), []
    basis = basis_of(np.eye(2)[np.arange(8) % 2])
    for _ in range(400):
        values = rng.normal(size=(8, 2)) @ rng.normal(size=(2, 30)) + rng.normal(size=(8, 30))
        pairs = _reversed_pairs(values, basis, Candidates(np.zeros(8), np.ones(8, bool)), [])
        claims.append(any(own.pvalue < 0.05 for own in pairs))
    assert 0.01 < np.mean(claims) < 0.08


def test_each_pair_is_scored_as_refitting_would():
    rng = np.random.default_rng(1)
    x = np.column_stack([np.ones(9), np.arange(9) % 2, rng.normal(size=9)])
    values = x @ rng.normal(0, 2, (3, 40)) + rng.normal(size=(9, 40))
    values[[2, 5]] = values[[5, 2]]

    def residuals(x, y):
        return y - x @ np.linalg.lstsq(x, y)[0]

    def squares(pair):
        order = np.arange(9)
        order[list(pair)] = pair[::-1]
        return (residuals(x, values[order]) ** 2).sum()

    found = next(
        _reversed_pairs(values, basis_of(x), Candidates(np.zeros(9), np.ones(9, bool)), [])
    )
    assert found.swap == min(combinations(range(9), 2), key=squares) == (2, 5)
    assert found.share == pytest.approx(1 - squares((2, 5)) / squares((0, 0)))
    wider = np.column_stack([x, np.eye(9)[2] - np.eye(9)[5]])
    predicted = (x[2] - x[5]) @ np.linalg.lstsq(wider, values)[0][:3]
    spread = np.sqrt(2 * ((residuals(wider, values) @ predicted) ** 2).sum() / 5)
    assert found.pvalue == pytest.approx(
        36 * stats.t.cdf((values[2] - values[5]) @ predicted / spread, 5)
    )

    dropped = _Residuals(values, basis_of(x))
    dropped.leave_out(0)
    np.testing.assert_allclose(
        dropped.variances()[1:], _Residuals(values[1:], basis_of(x[1:])).variances()
    )


@pytest.mark.parametrize(("formula", "size"), [(PAIRED, 5), ("~ condition", 4)])
def test_an_outlier_is_named_and_its_partner_is_not(formula, size):
    samples = gc.simulate.groups(size, 600, paired="donor" in formula, mean=(100, 2000))
    samples.X[2] = np.random.default_rng(0).permutation(samples.X[2])
    quality = gc.fit_groups(samples, formula).quality()
    assert list(quality.flagged.index) == ["sample_3"]
    assert quality.notes[0].startswith("Sample 'sample_3' is an outlier")


def test_a_noisy_sample_is_found_among_four_pairs():
    samples = gc.simulate.groups(4, 600, paired=True)
    samples.X[5] = np.rint(samples.X[5] * 2 ** np.random.default_rng(0).normal(0, 2, 600))
    assert list(gc.fit_groups(samples, PAIRED).quality().flagged.index) == ["sample_6"]


def test_one_wrong_label_is_an_outlier_that_looks_like_the_other_group():
    samples = gc.simulate.groups(6, 600, responsive=0.8, effect=2)
    samples.obs.loc["sample_1", "condition"] = "C2"
    [note] = gc.fit_groups(samples, "~ condition").quality().notes
    assert "'sample_1'" in note
    assert "looks like the samples with condition C1" in note


def test_a_shallow_sample_is_flagged_for_its_depth_alone():
    samples = gc.simulate.groups(5, 600)
    samples.X[0] = np.random.default_rng(0).binomial(samples.X[0], 0.01)
    quality = gc.fit_groups(samples, "~ condition").quality()
    [note] = quality.notes
    assert note.startswith("Sample 'sample_1' is an outlier in depth")
    np.testing.assert_array_equal(quality.samples["depth"], samples.X.sum(axis=1))
    np.testing.assert_array_equal(quality.samples["detected"], (samples.X > 0).sum(axis=1))


def test_components_and_distances_are_those_of_the_variable_genes():
    samples = gc.simulate.groups(3, 80)
    samples.X = sparse.csr_array(samples.X)
    quality = gc.fit_groups(samples, "~ condition", offset=None).quality(n_genes=30)
    logs = np.log2(samples.X.toarray() + 5)
    logs = logs[:, np.argsort(-logs.var(axis=0))[:30]]
    gaps = np.sqrt(((logs[:, None] - logs) ** 2).mean(axis=2))
    np.testing.assert_allclose(quality.distances, gaps, atol=1e-6)
    left, sizes, _ = np.linalg.svd(logs - logs.mean(axis=0), full_matrices=False)
    np.testing.assert_allclose(quality.samples.filter(like="PC").abs(), abs(left * sizes)[:, :5])
    np.testing.assert_allclose(quality.explained, sizes[:5] ** 2 / (sizes**2).sum())


def test_cells_are_summed_by_donor_or_else_by_stretch(cells, fit, donor_fit):
    totals = pd.Series(np.ravel(cells.X.sum(axis=1)), cells.obs_names)
    expected = totals.groupby(cells.obs["donor"], observed=True).agg(["size", "sum"])
    np.testing.assert_array_equal(donor_fit.quality().samples[["cells", "depth"]], expected)
    stretches = fit.quality().samples
    assert stretches["cells"].sum() == 900
    assert stretches.groupby("lineage", observed=True)["pseudotime"].is_monotonic_increasing.all()
    assert fit.quality().flagged.empty


@pytest.mark.parametrize("name", MODELS)
def test_every_fit_has_it_and_a_loaded_one_asks_for_its_counts(name, tmp_path):
    fitted(name).save(tmp_path / "fit")
    loaded = gc.load(tmp_path / "fit")
    with pytest.raises(ValueError, match="data="):
        loaded.quality()
    own, again = fitted(name).quality(), loaded.quality(data=data(MODELS[name][0]))
    pd.testing.assert_frame_equal(again.distances, own.distances)
    assert np.isfinite(own.samples[["detected", "PC1", "PC2"]]).all(axis=None)


def test_a_label_may_have_the_name_of_a_measure():
    samples = gc.simulate.groups(3, 50)
    samples.obs["depth"] = samples.obs["condition"]
    quality = gc.fit_groups(samples, "~ depth").quality()
    assert list(quality.samples["depth_label"]) == list(samples.obs["condition"])
    assert quality.samples["depth"].dtype.kind == "f"


def test_the_plots_show_the_table_and_name_the_flagged():
    samples = swapped(
        gc.simulate.groups(4, 600, paired=True, responsive=0.3), "sample_2", "sample_6"
    )
    fit = gc.fit_groups(samples, PAIRED)
    table, (pca, distances, depth, detected) = fit.quality().samples, gc.pl.quality(fit)
    pca.figure.canvas.draw()
    assert "swapped labels" in pca.figure.get_supxlabel()
    assert {text.get_text(): text.xy for text in pca.texts} == {
        name: (row["PC1"], row["PC2"]) for name, row in table.iterrows()
    }
    for ax, column in ((depth, "depth"), (detected, "detected")):
        names = [text.get_text() for text in ax.get_xticklabels()]
        assert [bar.get_height() for bar in ax.patches] == list(table.loc[names, column])
    bold = {own.get_text() for own in depth.get_xticklabels() if own.get_weight() == "bold"}
    assert bold == {"sample_2", "sample_6"}
    np.testing.assert_array_equal(
        distances.images[0].get_array(), fit.quality().distances.loc[names, names]
    )


@pytest.mark.parametrize("name", ["donors", "rhythms", "estimated", "split"])
def test_other_fits_have_the_plots(name):
    axes = gc.pl.quality(fitted(name), color="batch")
    assert len(axes) == (8 if name == "split" else 4)
    assert axes[0].get_legend().get_title().get_text() == "batch"
