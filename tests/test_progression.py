from pathlib import Path

import anndata
import genecurve as gc
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from genecurve.cli import main
from genecurve.stats.clustered import ClusteredModel
from pandas.testing import assert_frame_equal
from scipy import stats

DESIGN = {"condition": "condition", "donor": "donor"}


def compare(cells, *trajectory, **options):
    return gc.compare_progression(cells, *trajectory, **DESIGN | options)


@pytest.fixture
def cells():
    return gc.simulate.progression(fate_change=1)


def pvalue(found):
    return 2 * stats.t.sf(abs(found.value / found.se), found.df).item()


def test_equal_samples_get_the_t_tests():
    y, group = np.random.default_rng(0).normal(size=10), np.repeat([0, 1], 5)
    apart, paired = (
        ClusteredModel(np.eye(2)[group], donors, 0 * group, y, np.ones(10)).estimate(
            np.array([-1, 1]), y[:, None]
        )
        for donors in (np.arange(10), np.arange(10) % 5)
    )
    assert pvalue(apart) == pytest.approx(stats.ttest_ind(y[:5], y[5:]).pvalue)
    assert pvalue(paired) == pytest.approx(stats.ttest_rel(y[:5], y[5:]).pvalue)
    group = np.arange(10) == 0
    model = ClusteredModel(np.eye(2)[1 * group], np.arange(10), 0 * group, y, np.ones(10))
    lone = model.estimate(np.array([-1, 1]), y[:, None])
    assert pvalue(lone) == pytest.approx(stats.ttest_ind(y[:1], y[1:]).pvalue)


@pytest.mark.parametrize(("sizes", "sds"), [((3, 3), (1, 1)), ((4, 12), (2, 0.6))])
def test_the_level_holds_for_few_or_unequal_donors(sizes, sds):
    rng, group, pvalues = np.random.default_rng(1), np.repeat([0, 1], sizes), []
    for _ in range(800):
        sampling = rng.lognormal(-1.5, 1, len(group))
        y = rng.normal(0, np.sqrt(sampling + np.take(sds, group) ** 2))
        model = ClusteredModel(np.eye(2)[group], np.arange(len(y)), group, y, sampling)
        pvalues.append(pvalue(model.estimate(np.array([-1, 1]), y[:, None])))
    assert 0.03 < np.mean(np.less(pvalues, 0.05)) < 0.085


@pytest.mark.parametrize("paired", [False, True])
def test_a_delay_and_a_change_of_fate_are_told_apart(paired):
    options = {"n_cells": 40_000, "paired": paired, "donor_sd": 0.05}
    delayed = compare(gc.simulate.progression(delay=1, **options))
    assert (delayed.test_progression()["upper"] < -0.15).all()
    assert (delayed.test_fates()["log2_odds_ratio"].abs() < 0.15).all()
    redirected = compare(gc.simulate.progression(delay=0, fate_change=1.5, **options))
    assert (redirected.test_progression()["difference"].abs() < 0.02).all()
    fates = redirected.test_fates()
    assert fates.loc["2", "lower"] < 1.5 / np.log(2) < fates.loc["2", "upper"]
    assert (fates["pvalue"] < 1e-8).all()


def test_a_shared_cluster_does_not_dilute_the_fates_of_its_paths():
    numbers = {"control": [100, 100, 0, 160, 40], "treated": [400, 100, 150, 40, 10]}
    clusters = ["HSC", "Ery", "GMP", "Mono", "Neu"]
    cells = pd.DataFrame(
        [
            (condition, donor, cluster, time)
            for condition, own in numbers.items()
            for donor in "abc"
            for cluster, time, number in zip(clusters, [0, 2, 1, 2, 2], own, strict=True)
            for _ in range(number)
        ],
        columns=["condition", "donor", "cluster", "time"],
    )
    paths = {"E": ["HSC", "Ery"], "M": ["HSC", "GMP", "Mono"], "N": ["HSC", "GMP", "Neu"]}
    moved = compare(cells, "time", "cluster", paths=paths)
    shares = moved.test_fates()[["share_control", "share_treated"]].T
    np.testing.assert_allclose(shares, [np.array([100, 160, 40]) / 300] * 2, atol=1e-3)
    assert (moved.test_fates()["log2_odds_ratio"].abs() < 0.05).all()
    assert (moved.test_progression()["upper"] < 0).all()


def test_labels_give_plain_shares_and_means(cells):
    cells["fate"] = np.where(cells["weight_2"] > 0.5, "B", "A")
    samples = compare(cells, "pseudotime", "fate").samples.set_index(["lineage", "donor"])
    groups = cells.groupby(["fate", "donor"], observed=True)["pseudotime"]
    np.testing.assert_allclose(samples["mean_time"], groups.mean())
    np.testing.assert_allclose(
        samples["share"], groups.size() / cells["donor"].value_counts(sort=False)
    )


def test_a_pile_up_midway_shows_in_the_density_and_not_in_the_mean():
    cells = gc.simulate.progression(20_000, delay=0, donor_sd=0.05)
    piled = (cells["condition"] == "treated") & (np.arange(20_000) % 4 == 0)
    cells.loc[piled, "pseudotime"] = np.random.default_rng(0).normal(0.5, 0.03, piled.sum())
    moved = compare(cells, "pseudotime", False)
    (row,) = moved.test_progression().itertuples()
    assert row.pvalue > 0.05 > 1e-5 > row.pvalue_density
    above = moved.difference(band="simultaneous").query("lower > 0")["time"]
    assert 0.38 < above.min() < 0.5 < above.max() < 0.62
    for condition, curve in moved.density().groupby("condition"):
        mass = curve["density"] * curve["time"].diff().mean()
        assert mass.sum() == pytest.approx(1)
        assert mass @ curve["time"] == pytest.approx(getattr(row, f"mean_time_{condition}"), 0.01)
    with pytest.raises(ValueError, match="two or more lineages"):
        moved.test_fates()


def test_a_covariate_explains_what_the_condition_seemed_to():
    cells = gc.simulate.progression(20_000, 16, delay=0, donor_sd=0.02)
    donor = cells["donor"].cat.codes
    cells["age"] = donor // 2 + 6 * (donor % 2)
    cells["pseudotime"] += 0.02 * cells["age"]
    plain, adjusted = (compare(cells, covariates=own).test_progression() for own in (None, "age"))
    assert (plain["pvalue"] < 0.01).all()
    assert (adjusted["difference"].abs() < 0.02).all()


def test_several_conditions_and_the_reference(cells):
    cells["three"] = np.array(["a", "b", "c"])[cells["donor"].cat.codes % 3]
    cells.loc[cells["three"] == "c", "pseudotime"] += 0.5
    moved = compare(cells, condition="three")
    whole = moved.test_progression().iloc[0]
    pair = moved.test_progression(conditions=whole["comparison"].split("_vs_")).iloc[0]
    assert whole["comparison"].startswith("c_vs_")
    assert whole["difference"] == pytest.approx(-pair["difference"])
    assert whole["pvalue"] == pytest.approx(3 * pair["pvalue"])


def test_a_lineage_that_one_condition_lacks_is_a_change_of_fate(cells):
    moved = compare(cells[(cells["condition"] == "control") | (cells["weight_2"] < 1)])
    assert moved.test_progression()["status"].tolist() == ["ok", "too few samples"]
    fates = moved.test_fates().loc["2"]
    assert fates["pvalue"] < 1e-6
    assert -12 < fates["log2_odds_ratio"] < -6
    assert moved.difference("2")["difference"].isna().all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"donor": False}, "not replicates"),
        ({"donor": "condition"}, r"one donor per condition\.$"),
        ({"condition": "weight_3"}, "no condition column"),
        ({"covariates": "~ donor"}, "confounded"),
        ({"time": len}, "must be columns"),
    ],
)
def test_bad_options_name_their_cause(cells, options, message):
    with pytest.raises(ValueError, match=message):
        compare(cells, **options)


def test_it_is_saved_drawn_and_reported(cells, tmp_path):
    cells["condition"] = cells["condition"].cat.rename_categories({"treated": "<b>$x"})
    moved = compare(cells, donor=None, covariates="~ weight_1")
    assert "levels of 'donor'" in repr(moved)
    assert "donor=False" not in repr(moved)
    moved.save(tmp_path / "fit.genecurve")
    loaded = gc.load(tmp_path / "fit.genecurve")
    assert_frame_equal(loaded.table(), moved.table())
    assert_frame_equal(loaded.test_fates(level=0.9), moved.test_fates(level=0.9))
    assert_frame_equal(loaded.difference(), moved.difference())
    loaded.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "&lt;b&gt;$x" in page
    assert "<b>" not in page + loaded._repr_html_()
    densities, difference, *_ = gc.pl.progression(loaded)
    control, treated = (line.get_ydata() for line in densities.lines)
    np.testing.assert_allclose(difference.lines[0].get_ydata(), treated - control, atol=1e-9)
    bars = gc.pl.fates(loaded).patches
    assert [bar.get_height() for bar in bars[:2]] == moved.test_fates()["share_control"].tolist()
    plt.close("all")


def test_a_file_of_format_2_still_opens():
    loaded = gc.load(Path(__file__).parent / "fixtures/saved/progression_2.genecurve")
    saved, anew = loaded.test_fates(), loaded.test_fates(conditions=loaded.conditions)
    assert (saved["padj"] < 0.01).all()
    np.testing.assert_allclose(anew["log2_odds_ratio"], saved["log2_odds_ratio"], rtol=0.05)
    assert len(loaded.density()) == 800


def run(*arguments):
    with pytest.raises(SystemExit, match="0"):
        main([*map(str, arguments), "--condition", "condition"])


def test_both_commands_write_the_tests(cells, tmp_path):
    cells = cells[:1200].rename(index=str)
    cells.to_csv(tmp_path / "cells.csv")
    counts = np.random.default_rng(0).poisson(3, (len(cells), 5))
    anndata.AnnData(counts, cells).write_h5ad(tmp_path / "cells.h5ad")
    run("progression", tmp_path / "cells.csv", "--out", tmp_path / "table")
    run("lineages", tmp_path / "cells.h5ad", "--out", tmp_path / "genes")
    for name, expected in compare(cells).standard_tests().items():
        for folder in ("table", "genes"):
            written = pd.read_csv(tmp_path / folder / f"{name}.tsv", sep="\t")
            np.testing.assert_allclose(written["pvalue"], expected["pvalue"], rtol=1e-6)
            assert (tmp_path / folder / f"{name}.png").exists()
    page = (tmp_path / "genes" / "report.html").read_text("utf-8")
    assert "fates: 2 lineages" in page
    assert "small-sample correction" in page
    assert gc.load(tmp_path / "table" / "fit.genecurve").conditions == ["control", "treated"]


def test_a_measurement_that_is_given_as_the_condition_gets_a_note():
    cells = gc.simulate.progression()
    codes = pd.factorize(cells["donor"])[0]
    for values, is_noted in ((30 + codes.clip(1), True), (codes % 3, False)):
        cells["age"] = values
        notes = compare(cells, "pseudotime", condition="age").notes
        assert any("not as a trend" in note for note in notes) == is_noted
