"""Each gene is fitted on the values that it has."""

import genecurve as gc
import numpy as np
import pandas as pd
import pytest
from helpers import assert_calibrated
from pandas.testing import assert_frame_equal
from scipy import stats

OBS = pd.MultiIndex.from_product([range(6), range(6)]).to_frame(False, ["mouse", "time"])
OBS["arm"] = np.where(OBS["mouse"] % 2, "b", "a")
FITS = {
    "groups": lambda values, **more: gc.fit_groups(values, "~ time + arm", obs=OBS, **more),
    "course": lambda values, **more: gc.fit_timecourse(
        values, "time", condition="arm", obs=OBS, **more
    ),
    "additive": lambda values, **more: gc.fit_gam(values, "~ arm + s(time, k=4)", obs=OBS, **more),
}


def with_gaps(n_genes, share=0.15, seed=0):
    rng = np.random.default_rng(seed)
    values = 20 + rng.normal(size=(36, n_genes)) + rng.normal(size=(6, n_genes))[OBS["mouse"]]
    return np.where(rng.random(values.shape) < share, np.nan, values)


def test_two_groups_get_the_t_test_of_what_is_there():
    values, is_b = with_gaps(5), OBS["arm"] == "b"
    table = gc.fit_groups(values, "~ arm", obs=OBS[["arm"]]).test()
    expected = stats.ttest_ind(values[is_b], values[~is_b], nan_policy="omit")
    np.testing.assert_allclose(table["pvalue"], expected.pvalue, rtol=1e-6)


@pytest.mark.parametrize("rho", [0, 0.5])
def test_a_gap_is_a_sample_left_out(rho):
    values = with_gaps(1, 0)[:, 0]
    is_kept = np.arange(36) != 14
    options = {"formula": "~ arm + s(time, k=4, bs='cr')", "subject": "mouse", "rho": rho}
    gappy = gc.fit_gam(np.where(is_kept, values, np.nan), obs=OBS, **options)
    short = gc.fit_gam(values[is_kept], obs=OBS[is_kept].reset_index(drop=True), **options)
    places = pd.DataFrame({"time": [0, 2, 5], "arm": "a"})
    for column in ("link", "se"):
        found, expected = (fit.predict(newdata=places)[column] for fit in (gappy, short))
        np.testing.assert_allclose(found, expected, rtol=2e-3)
    found, expected = (fit.summary().query("term == 'arm'")["pvalue"] for fit in (gappy, short))
    np.testing.assert_allclose(found, expected, rtol=1e-3)


@pytest.mark.parametrize("model", FITS)
def test_tests_hold_their_level(model):
    for table in FITS[model](with_gaps(4000)).standard_tests().values():
        if (table["pvalue"] < 0.05).mean() < 0.5:  # The mice do differ.
            assert_calibrated(table)


@pytest.mark.parametrize("model", FITS)
def test_every_output_and_a_saved_fit_heed_the_gaps(model, tmp_path):
    values = with_gaps(30)
    values[:, 3], values[OBS["arm"] == "b", 4] = np.nan, np.nan
    fit = FITS[model](values)
    assert any("are missing" in note for note in fit.notes)
    assert fit.genes["status"].iloc[3] == "too few samples"
    between = fit.standard_tests()["condition" if model == "course" else "arm"]
    assert list(between["status"][3:6]) == ["too few samples", "too few samples", "ok"]
    np.testing.assert_array_equal(fit.observed(), values)
    if model == "course":
        curves = fit.predict(genes=[4]).groupby("condition")["link"]
        assert list(curves.count()) == [100, 0]
    assert (fit.residuals([0, 1], "whitened").isna() == np.isnan(values[:, :2])).all(axis=None)
    fit.report(tmp_path / "report.html")
    fit.save(tmp_path / "fit.genecurve")
    loaded = gc.load(tmp_path / "fit.genecurve")
    assert_frame_equal(loaded.table(), fit.table())
    np.testing.assert_array_equal(loaded.observed(data=values), values)


def test_a_missing_control_does_not_move_its_sample():
    values = np.random.default_rng(1).normal([10, 30, 20, 20], 0.01, (36, 4))
    values[5, 1] = np.nan
    assert np.abs(FITS["groups"](values, controls=[0, 1]).offset).max() < 0.05
    values[5, 0] = np.nan
    with pytest.raises(ValueError, match="Every control is missing"):
        FITS["groups"](values, controls=[0, 1])


def test_what_cannot_be_missing_is_explained():
    with pytest.raises(ValueError, match="cannot be counts"):
        FITS["course"](with_gaps(30).round())
    with pytest.raises(ValueError, match="takes no missing values"):
        FITS["groups"](with_gaps(30), method="voom", donor=False)


def test_a_curve_is_not_carried_on_beyond_the_genes_own_values():
    obs = OBS.assign(time=np.array([0, 1, 2, 3, 4, 48])[OBS["time"]])[["time", "arm"]]
    values = np.random.default_rng(2).normal(25, 0.2, (36, 12))
    values[:, 0] -= 3 * ((obs["arm"] == "b") & (obs["time"] >= 4))
    values[obs["time"] == 48, 0] = np.nan
    fit = gc.fit_timecourse(values, "time", condition="arm", obs=obs)
    assert fit.test_time()["difference"].iloc[0] == pytest.approx(3, abs=0.4)
    assert -1.5 < fit.test_condition("level")["difference"].iloc[0] < 0
    assert fit.predict([48], [0])["link"].isna().all()
    assert list(fit.difference([0], times=[4, 48])["difference"].isna()) == [False, True]
    assert fit.test_condition(window=(10, 48))["status"].iloc[0] == "no overlap"


def test_what_an_empty_cell_leaves_unknown_has_no_number():
    values = with_gaps(12, 0)
    values[(OBS["arm"] == "b") & (OBS["time"] == 5), 0] = np.nan
    fit = gc.fit_groups(values, "~ arm * factor(time)", obs=OBS, donor=False)
    assert fit.predict(genes=[0])["link"].isna().sum() == 1
    assert list(fit.test("arm").iloc[0][["pvalue", "upper"]].isna()) == [False, True]
    assert len(gc.pl.pca(fit).collections[0].get_offsets())
