"""Lineages and conditions that reach different times."""

import genecurve as gc
import numpy as np
import pytest
from helpers import draw, layout

N_LATE = 10


@pytest.fixture(scope="module")
def study():
    obs = layout(1500, 2)
    obs.loc[obs["lineage"] == "2", "t"] *= 0.75
    late = 8 * np.maximum(obs["t"].to_numpy() - 0.78, 0)
    return draw(np.exp(np.outer(late, np.arange(600) < N_LATE))), obs


@pytest.fixture(scope="module")
def uneven(study):
    return gc.fit_lineages(study[0], "t", "lineage", obs=study[1], offset=None)


def test_a_late_change_is_found_and_the_overlap_has_its_own_pvalue(uneven):
    table, overlap = uneven.test_pattern(), uneven.test_pattern(align="absolute")
    assert (table["padj"][:N_LATE] < 1e-4).all()
    assert (table["log2_fold_change"][:N_LATE] < 0).mean() > 0.8
    assert 0.03 < (table["pvalue"][N_LATE:] < 0.05).mean() < 0.07
    assert (overlap["padj"] > 0.05).all()
    np.testing.assert_allclose(table["pvalue_overlap"], overlap["pvalue"])
    assert "pvalue_overlap" not in overlap
    assert "padj_overlap_pattern" in uneven.table()


def test_beyond_its_end_a_lineage_stays_as_it_ended(uneven):
    end = uneven.curves["end"][1]
    settled = uneven.test_start_vs_end().attrs["times"]["2"][1]
    held = uneven.difference(0, times=[0.95])["log2_fold_change"][0]
    points = {"lineage": ["2", "1"], "time": [settled, 0.95], "weight": [1, -1]}
    assert held == pytest.approx(uneven.test_contrast(points)["log2_fold_change"][0])
    assert uneven.difference(0)["time"].max() == uneven.curves["end"][0]
    assert uneven.difference(0, align="absolute")["time"].max() == end
    window = uneven.test_early((0.8, 1))
    assert (window["padj"][:N_LATE] < 1e-4).all()
    assert window["pvalue_overlap"].isna().all()


def test_lineages_that_end_together_are_compared_as_in_their_overlap(fit):
    table = fit.test_pattern()
    np.testing.assert_array_equal(table["pvalue"], fit.test_pattern(align="absolute")["pvalue"])


def test_conditions_say_how_many_cells_they_leave_out(study):
    counts, obs = study
    options = {"obs": obs, "offset": None, "donor": False, "genes": [0, 1]}
    fit = gc.fit_lineages(counts, "t", condition="lineage", **options)
    spans = obs.groupby("lineage")["t"].agg(["min", "max"])
    expected = (~obs["t"].between(spans["min"].max(), spans["max"].min())).sum()
    assert fit.test_condition().attrs["n_left_out"] == expected > 100
    assert any(note.startswith(f"{expected} cells") for note in fit.notes)
    assert fit.test_condition(window=(0.1, 0.5)).attrs["n_left_out"] == 0
    with pytest.raises(ValueError, match="times that they share"):
        fit.difference(align="extended")


def test_descriptions_agree_with_the_table(donor_fit):
    keys = ["gene", "lineage", "condition"]
    both = donor_fit.table().merge(donor_fit.describe(), on=keys)
    assert (both["shape"] == both["label"]).all()
    assert 0.1 < (both["label"] == "flat").mean() < 0.9
