"""Donors, subjects and samples that the user leaves out are found, used and named."""

import genecurve as gc
import numpy as np
import pandas as pd
import pytest
from genecurve.cli import main
from genecurve.data.observations import Observations
from genecurve.data.replicates import find_replicates

# Six individuals in two groups, each seen at four times in two lanes.
WHO, WHEN, _ = np.indices((6, 4, 2)).reshape(3, -1)
GROUP = pd.Categorical(WHO // 3)


def found(columns, design=None, time=None):
    frame = pd.DataFrame({"group": GROUP} if design is None else design)
    return find_replicates(Observations(pd.DataFrame(columns)), frame, frame, time)


@pytest.mark.parametrize(
    "name",
    [
        *("donor", "Patient", "SubjectID", "animal", "sample", "mouse_id", "orig.ident"),
        *("library", "study_donor_id", "patient id:ch1", "Sample.Name"),
    ],
)
def test_names_of_replicates(name):
    assert found({name: WHO}) == name


@pytest.mark.parametrize(
    "name", ["replicate", "batch", "replicate_id", "donor_age", "sample_type", "n_samples", 0]
)
def test_other_names(name):
    assert found({name: WHO}) is None


@pytest.mark.parametrize(
    "columns",
    [
        {"sample": np.arange(len(WHO))},
        {"donor": WHO % 2},
        {"donor": pd.Categorical(WHO % 2, categories=range(5))},
        {"donor": np.full(len(WHO), np.nan)},
        {"sample": WHO / 7},
        {"library": 10**6 + WHO},
    ],
)
def test_columns_that_do_not_qualify(columns):
    assert found(columns) is None


def test_a_column_in_the_design_is_not_added_again():
    assert found({"donor": WHO}, {"donor": WHO.astype(float)}) is None
    assert found({"donor": WHO}, {"pair": pd.Categorical(5 - WHO)}) is None
    assert found({"donor": WHO}, {"visit": pd.Categorical(WHO * 4 + WHEN)}) is None


def test_a_column_that_relabels_times_or_groups_is_passed_over():
    assert found({"sample": WHEN}, time=WHEN) is None
    assert found({"animal": WHEN}, time=WHEN) is None
    assert found({"sample": WHEN + 4 * GROUP.codes}, time=WHEN) is None
    assert found({"sample": WHEN}, {"dose": WHEN * 1.0}) is None


def test_individuals_with_their_own_ages_or_times_are_replicates():
    assert found({"patient": WHO}, {"age": 30.0 + WHO}) == "patient"
    assert found({"patient": WHO}, time=np.arange(len(WHO))) == "patient"


def test_the_coarsest_column_that_qualifies_is_taken():
    columns = {"sample": WHO * 4 + WHEN, "donor": WHO, "animal": GROUP}
    assert found(columns) == "donor"
    assert found(columns, {"donor": pd.Categorical(WHO)}) == "sample"
    assert found({"sample": WHEN, "donor": WHO}) == "donor"


def test_a_random_level_per_sample_does_not_stand_for_donors():
    obs = Observations(pd.DataFrame({"donor": WHO}))
    for levels, expected in ((WHO * 4 + WHEN, "donor"), (5 - WHO, None)):
        design = pd.DataFrame({"unit": pd.Categorical(levels)})
        assert find_replicates(obs, design, design[[]], random=["unit"]) == expected


def cells(n_patients=6, n_cells=600):
    rng = np.random.default_rng(0)
    patient = np.arange(n_cells) % n_patients
    obs = pd.DataFrame({"Patient_ID": patient, "t": rng.random(n_cells)})
    obs["fate"], obs["arm"] = rng.choice(["A", "B"], n_cells), patient % 2
    return rng.poisson(np.exp(rng.normal(1.5, 0.3, (n_patients, 30)))[patient]), obs


def course(lanes=1, followed=False):
    """Four samples at each of six times, and a trend in the first 30 of 400 genes."""
    rng = np.random.default_rng(0)
    time, mouse = np.indices((6, 4)).reshape(2, -1)
    link = rng.normal(5, 1, 400) + rng.normal(0, 0.25, (24, 400))
    link += followed * rng.normal(0, 0.3, (4, 400))[mouse]
    link[:, :30] += np.outer(time / 4, np.resize([1, -1], 30))
    rows = np.repeat(np.arange(24), lanes)
    units = {"mouse": mouse[rows]} if followed else {"library": rows}
    return rng.poisson(np.exp(link[rows]) / 2), pd.DataFrame({"t": time[rows], **units})


def lineages(values, obs, **options):
    fit = gc.fit_lineages(values, "t", obs=obs, **options)
    return fit.notes, fit.test_association()


def branches(values, obs, **options):
    fit = gc.fit_branches(values, "t", "fate", 0.4, obs=obs, **options)
    return fit.notes, fit.test_divergence()


def timecourse(values, obs, **options):
    fit = gc.fit_timecourse(values, "t", obs=obs, **options)
    return fit.notes, fit.test_time()


def gam(values, obs, **options):
    fit = gc.fit_gam(values, "~ s(t, k=4)", obs=obs, **options)
    return fit.notes, fit.summary()


@pytest.mark.parametrize(
    ("model", "option", "name"),
    [
        (lineages, "donor", "Patient_ID"),
        (branches, "donor", "Patient_ID"),
        (timecourse, "subject", "mouse"),
        (gam, "subject", "mouse"),
    ],
)
def test_each_model_uses_the_column_says_so_and_can_decline(model, option, name):
    values, obs = cells() if option == "donor" else course(followed=True)
    notes, table = model(values, obs)
    assert any(name in note and f"{option}=False" in note for note in notes)
    pd.testing.assert_frame_equal(table, model(values, obs, **{option: name})[1])
    notes, declined = model(values, obs, **{option: False})
    assert not any(name in note for note in notes)
    pd.testing.assert_frame_equal(declined, model(values, obs.drop(columns=name))[1])
    assert not declined.equals(table)
    for gap in (None, " "):
        holed = obs.assign(**{name: obs[name].astype(object).mask(obs.index == 3, gap)})
        with pytest.raises(ValueError, match=f"{name}.*missing for 1 .*{option}=False"):
            model(values, holed)


def test_conditions_of_cells_take_found_donors_but_not_a_relabelling():
    values, obs = cells()
    assert len(gc.fit_lineages(values, "t", obs=obs, condition="arm").design.donors.names) == 6
    with pytest.raises(ValueError, match="needs donor="):
        gc.fit_lineages(values, "t", obs=obs.assign(arm=obs["Patient_ID"]), condition="arm")


def test_donors_in_the_covariates_or_missing_off_the_lineage_raise_no_question():
    values, obs = cells()
    assert gc.fit_lineages(values, "t", obs=obs, covariates="~ C(Patient_ID)").design.donors is None
    obs.loc[:5, ["t", "Patient_ID"]] = np.nan
    assert gc.fit_lineages(values, "t", obs=obs).design.donors


@pytest.mark.parametrize("model", [lineages, branches])
def test_an_atlas_of_stages_or_too_many_donors_is_asked_about(model, monkeypatch):
    values, obs = cells()
    stage = (obs["t"] * 5 + np.random.default_rng(1).normal(0, 0.7, len(obs))).round().clip(0, 5)
    with pytest.raises(ValueError, match=r"follow time.*donor='Patient_ID'.*donor=False"):
        model(values, obs.assign(Patient_ID=stage))
    monkeypatch.setattr("genecurve.design.conditions.MOST_SAMPLES", 500)
    with pytest.raises(ValueError, match=r"up to 500 samples.*donor=False"):
        model(*cells(600, 1200))


@pytest.mark.parametrize("followed", [False, True])
def test_lanes_are_not_replicates(followed, tmp_path):
    values, obs = course(4, followed)
    fit = gc.fit_timecourse(values, "t", obs=obs)
    table = fit.test_time()
    assert (table["pvalue"][30:] < 0.05).mean() < 0.08
    assert (table["padj"][:30] < 0.05).sum() >= 27
    assert (timecourse(values, obs, subject=False)[1]["pvalue"][30:] < 0.05).mean() > 0.2
    fit.save(tmp_path / "fit.gcfit")
    loaded = gc.load(tmp_path / "fit.gcfit")
    pd.testing.assert_frame_equal(loaded.test_nonlinearity(), fit.test_nonlinearity(), rtol=1e-3)


def test_a_model_with_no_smooth_gives_subjects_a_level():
    values, obs = course(followed=True)
    assert "mouse" in gc.fit_gam(values, "~ t", obs=obs).design.frame
    fit = gc.fit_gam(values, "~ s(t, k=4) + s(mouse, bs='re')", obs=obs)
    assert not any("replicates" in note for note in fit.notes)


def test_one_repeated_library_or_too_many_subjects_is_asked_about(monkeypatch):
    with pytest.raises(ValueError, match=r"'library'.*Sum technical replicates.*subject=False"):
        timecourse(*course(np.r_[2, np.ones(23, int)]))
    values, obs = cells(600, 1200)
    monkeypatch.setattr("genecurve.design.levels.MOST_LEVELS", 500)
    with pytest.raises(ValueError, match=r"500 levels.*'Patient_ID'.*subject=False"):
        timecourse(values, obs)


@pytest.mark.parametrize(
    ("command", "option"),
    [
        (["lineages"], "--donor"),
        (["branches", "--branch", "fate", "--branchpoint", "0.4"], "--donor"),
        (["timecourse"], "--subject"),
    ],
)
def test_commands_find_replicates_and_can_decline(command, option, tmp_path, capsys):
    values, obs = cells() if option == "--donor" else course(followed=True)
    obs = obs.rename(index="s{}".format)
    pd.DataFrame(values, obs.index).add_prefix("g").T.to_csv(tmp_path / "counts.csv")
    obs.to_csv(tmp_path / "obs.csv")
    files = [tmp_path / "counts.csv", "--obs", tmp_path / "obs.csv", "--out", tmp_path / "out"]
    for extra in ([], [option, "none", "--force"]):
        with pytest.raises(SystemExit) as stop:
            main([command[0], *map(str, files), "--time", "t", *command[1:], *extra])
        assert not stop.value.code
        assert (f"{option} none" in "".join(capsys.readouterr())) == (not extra)
