"""The default test of groups: random terms, unequal variances and stray counts."""

import genecurve as gc
import numpy as np
import pandas as pd
import pytest
from genecurve.design.formula import parse_formula
from helpers import assert_calibrated
from pandas.testing import assert_frame_equal
from scipy import stats

N_GENES, N_CHANGED = 4500, 300
SITES = ("site", "rim", "core")


def cohort(n_donors=8):
    """Disease is between donors, and site is within them. Each site is sampled at two times."""
    index = pd.MultiIndex.from_product([range(n_donors), ["core", "rim"], [0.0, 1.0]])
    obs = index.to_frame(index=False, name=["person_of", "site", "time"])
    obs["disease"] = np.where(obs["person_of"] % 2, "yes", "no")
    return obs.assign(d=obs.pop("person_of").astype(str))


def draw(obs, rng, change=0.0, mean=4.0, **sds):
    """Counts whose first genes rise and fall by `change`, with random effects of these `sds`."""
    signs = np.resize([1.0, -1.0], N_GENES) * (np.arange(N_GENES) < N_CHANGED)
    links = rng.normal(mean, 1, N_GENES) + rng.normal(0, 0.2, (len(obs), 1))
    links = links + np.outer(change * np.ones(len(obs)), signs)
    for name, sd in sds.items():
        codes = pd.factorize(obs[name.removeprefix("slope_")])[0]
        effects = rng.normal(0, sd * rng.lognormal(0, 0.3, N_GENES), (codes.max() + 1, N_GENES))
        weight = obs[["time"]].to_numpy() - 0.5 if name.startswith("slope_") else 1
        links = links + effects[codes] * weight
    return rng.poisson(rng.gamma(20, np.exp(links) / 20))


def assert_right(table, change, least_power):
    assert_calibrated(table[N_CHANGED:])
    changed, truth = table[:N_CHANGED], np.resize([change, -change], N_CHANGED) / np.log(2)
    assert (changed["pvalue"] < 0.05).mean() > least_power
    assert ((changed["lower"] < truth) & (truth < changed["upper"])).mean() > 0.9


@pytest.mark.parametrize(
    ("text", "fixed", "random"),
    [
        ("~ a + (1 | d)", ("a",), ["(1 | d)"]),
        ("(1|d) + a*b", ("a", "b", "a:b"), ["(1 | d)"]),
        ("~ (1|d) + (1|e) + a", ("a",), ["(1 | d)", "(1 | e)"]),
        ("~ a + (1|d/e) + b", ("a", "b"), ["(1 | d)", "(1 | d:e)"]),
        ("~ a + (1 | d:e)", ("a",), ["(1 | d:e)"]),
        ("~ t + (t | d)", ("t",), ["(1 | d)", "(t | d)"]),
        ("~ t + (1 + log(t) || d)", ("t",), ["(1 | d)", "(log(t) | d)"]),
        ("~ t + (0 + t | `the d`)", ("t",), ["(t | the d)"]),
        ("~ (a + b) + I((x > 1) | (x < 0))", ("a", "b", "I((x > 1) | (x < 0))"), []),
    ],
)
def test_random_terms_are_read_as_in_lme4(text, fixed, random):
    formula = parse_formula(text, takes_random=True)
    assert [own.replace(" ", "") for own in formula.ordinary] == [
        own.replace(" ", "") for own in fixed
    ]
    assert list(map(str, formula.random)) == random
    assert formula.intercept


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("~ site * (1 | d)", {}, "can only be added"),
        ("~ site + (1 | d + site)", {}, "is not understood"),
        ("~ site + (0 | d)", {}, "is empty"),
        ("~ site + (site | d)", {}, "has levels"),
        ("~ d + site + (1 | d)", {}, "cannot be estimated"),
        ("~ site + (1 | d:site:time)", {}, "leaves no repeats"),
        ("~ site + (1 | dd)", {}, "no covariate column 'dd'"),
        ("~ site + (1 | d)", {"method": "ql"}, "takes no random terms"),
    ],
)
def test_random_terms_that_cannot_be_fitted_are_explained(formula, options, message):
    with pytest.raises(ValueError, match=message):
        gc.fit_groups(np.ones((32, 20), int), formula, obs=cohort(), **options)


@pytest.mark.parametrize("random", ["(1 | d)", "(time | d)", "(1 | d/site)"])
def test_one_model_gives_one_answer_as_groups_or_as_an_additive_model(random):
    obs, formula = cohort(), f"~ time + site + disease + {random}"
    counts = draw(obs, np.random.default_rng(14), obs["site"] == "rim", 2, d=0.3)[:, :1200]
    groups, additive = (fit(counts, formula, obs=obs) for fit in (gc.fit_groups, gc.fit_gam))
    for term, theirs in additive.summary().groupby("term"):
        if not term.startswith("s("):
            ours = groups.test(term=term)
            assert list(ours["status"]) == list(theirs["status"])
            differs = np.abs(np.log(ours["pvalue"].to_numpy() / theirs["pvalue"].to_numpy()))
            assert np.nanquantile(differs, 0.95) < 0.1


def test_a_balanced_design_gives_the_split_plot_analysis():
    obs, rng = cohort(), np.random.default_rng(0)
    values = rng.normal(size=(32, 5)) + np.repeat(rng.normal(0, 3, (8, 5)), 4, axis=0)
    fit = gc.fit_groups(values, "~ site + disease + (1 | d)", obs=obs)
    donors = values.reshape(8, 4, 5).mean(axis=1)
    between = stats.ttest_ind(donors[1::2], donors[::2])
    np.testing.assert_allclose(fit.test()["pvalue"], between.pvalue, rtol=1e-6)
    np.testing.assert_allclose(fit.test()["lower"], between.confidence_interval().low, rtol=1e-6)
    paired = gc.fit_groups(values, "~ d + site", obs=obs, method="voom")
    np.testing.assert_allclose(fit.test(SITES)["pvalue"], paired.test()["pvalue"], rtol=1e-6)


@pytest.mark.parametrize("mean", [1.5, 5])
def test_disease_between_donors_and_site_within_them(mean):
    obs, rng = cohort(), np.random.default_rng(1)
    formula = "~ site + disease + (1 | d)"
    counts = draw(obs, rng, 1.2 * (obs["disease"] == "yes"), mean, d=0.3)
    fit = gc.fit_groups(counts, formula, obs=obs, min_count=0)
    assert_right(fit.test(), 1.2, 0.8)
    without = gc.fit_groups(counts, "~ site + disease", obs=obs).test()
    assert (without["pvalue"][N_CHANGED:] < 0.05).mean() > 0.1
    counts = draw(obs, rng, 0.7 * (obs["site"] == "rim"), mean, d=0.3)
    assert_right(gc.fit_groups(counts, formula, obs=obs, min_count=0).test(SITES), 0.7, 0.8)


def test_nested_and_crossed_terms():
    obs, rng = cohort(12), np.random.default_rng(2)
    obs["biopsy"], obs["run"] = obs["d"] + obs["site"], rng.integers(5, size=48).astype(str)
    counts = draw(obs, rng, 0.7 * (obs["site"] == "rim"), d=0.3, biopsy=0.2, run=0.2)
    fit = gc.fit_groups(counts, "~ disease + site + (1 | d/site) + (1 | run)", obs=obs)
    assert_right(fit.test(), 0.7, 0.9)
    assert_calibrated(fit.test("disease"))


def test_donors_own_slopes_neither_fake_a_trend_nor_erase_a_level():
    obs, rng = cohort(10), np.random.default_rng(3)
    counts = draw(obs, rng, 0.8 * (obs["disease"] == "yes"), d=0.15, slope_d=0.7)
    fit = gc.fit_groups(counts, "~ time + disease + (time | d)", obs=obs)
    assert_calibrated(fit.test("time"))
    assert_right(fit.test(), 0.8, 0.9)


def test_unpaired_samples_add_to_the_pairs_without_their_donors_noise():
    obs, rng = cohort(12).query("time == 0").drop(index=[0, 6, 8, 14]), np.random.default_rng(4)
    values = rng.normal(0, 0.1, (20, 300)) + rng.normal(size=(12, 300))[obs["d"].astype(int)]
    effects = gc.fit_groups(values, "~ site + (1 | d)", obs=obs).test()["difference"]
    assert effects.std() < 0.06  # Eight pairs give 0.05, and the groups' means 0.2.


def test_a_small_noisy_group_is_not_taken_for_a_different_one():
    rng, group = np.random.default_rng(5), np.repeat(["a", "b"], [10, 30])
    dispersion = np.where(group == "a", 0.2, 0.05)[:, None]
    counts = rng.poisson(rng.gamma(1 / dispersion, dispersion * rng.lognormal(5, 1, N_GENES)))
    assert_calibrated(gc.fit_groups(counts, "~ g", obs=pd.DataFrame({"g": group})).test())


def test_a_stray_count_does_not_hide_a_gene_and_a_spike_does_not_make_one():
    obs = pd.DataFrame({"g": list("aaaabbbb")})
    counts = draw(obs, np.random.default_rng(6))
    counts[:, 0] = [0, 0, 0, 140, 12800, 13900, 12100, 14400]
    counts[:, 1] = [50, 55, 48, 52, 51, 47, 54, 50_000]
    table = gc.fit_groups(counts, "~ g", obs=obs).test()
    assert table["pvalue"].iloc[0] < 1e-5
    assert table["pvalue"].iloc[1] > 0.05
    tested = table.dropna(subset="pvalue")
    assert ((tested["pvalue"] < 0.05) == (tested["lower"] * tested["upper"] > 0)).all()


def test_any_contrast_holds_its_level_with_or_without_the_counts(tmp_path):
    obs = cohort()
    counts = draw(obs, np.random.default_rng(7), d=0.3)
    fit = gc.fit_groups(counts, "~ time * disease + (1 | d)", obs=obs)
    fit.save(tmp_path / "fit.genecurve")
    loaded = gc.load(tmp_path / "fit.genecurve")
    for contrast, at in [
        (("disease", "yes", "no"), {"time": 1}),
        (("time", 1, 0), {"disease": "no"}),
    ]:
        for data in (None, counts):
            table = fit.test(contrast, at=at, data=data)
            assert_calibrated(table)
            assert_frame_equal(table, loaded.test(contrast, at=at, data=data))
    assert_frame_equal(fit.predict(), loaded.predict())


def test_a_few_genes_get_the_answers_that_they_have_among_all():
    obs = cohort()
    counts = draw(obs, np.random.default_rng(8), d=0.3)[:, :500]
    whole, few = (
        gc.fit_groups(counts, "~ time * disease + (1 | d)", obs=obs, genes=genes).test(
            ("time", 1, 0), at={"disease": "no"}, data=counts
        )
        for genes in (None, [7, 3])
    )
    np.testing.assert_allclose(few["pvalue"], whole["pvalue"].iloc[[7, 3]], rtol=1e-9)


def test_a_column_of_donors_is_found_and_can_be_declined():
    obs = cohort().rename(columns={"d": "patient"}).query("time == 0")
    counts = draw(obs, np.random.default_rng(9), patient=0.4)
    fit = gc.fit_groups(counts, "~ site + disease", obs=obs)
    assert any("'patient' were taken as the replicates" in note for note in fit.notes)
    assert_calibrated(fit.test())
    written = gc.fit_groups(counts, "~ site + disease + (1 | patient)", obs=obs)
    assert_frame_equal(fit.test(), written.test())
    named = gc.fit_groups(
        counts, "~ site + disease", obs=obs.rename(columns={"patient": "x"}), donor="x"
    )
    assert_frame_equal(fit.test(), named.test())
    declined = gc.fit_groups(counts, "~ site + disease", obs=obs, donor=False)
    assert (declined.test()["pvalue"] < 0.05).mean() > 0.1
    with pytest.warns(UserWarning, match="'patient' are not independent"):
        gc.fit_groups(counts, "~ site + disease", obs=obs, method="voom")


@pytest.mark.parametrize(
    ("formula", "known"), [("~ site", ["donor"]), ("~ donor + site", ["donor", "sample"])]
)
def test_lanes_are_not_replicates_of_a_change_within_donors(formula, known):
    obs = cohort().rename(columns={"d": "donor"})
    obs["sample"] = obs["donor"] + obs["site"]
    counts = draw(obs, np.random.default_rng(10), donor=0.3, sample=0.3)
    assert_calibrated(gc.fit_groups(counts, formula, obs=obs[[*known, "site"]]).test())


def test_an_effect_that_rests_on_one_count_is_not_certain():
    obs = cohort().query("time == 0")
    counts = draw(obs, np.random.default_rng(11), d=0.3)
    counts[:, 0] = 50_000 * (np.arange(16) == 2)
    fit = gc.fit_groups(counts, "~ site + disease + (1 | d)", obs=obs)
    assert abs(fit.test(shrink=True)["shrunk_log2_fold_change"].iloc[0]) < 1


def test_a_threshold_is_passed_only_by_an_interval_beyond_it():
    obs = cohort(3).query("time == 0")
    counts = draw(obs, np.random.default_rng(12), 5 * (obs["site"] == "rim"), mean=2)
    fit = gc.fit_groups(counts, "~ site", obs=obs)
    passed = fit.test(min_log2_fold_change=2)["pvalue"] < 0.025
    assert passed.sum() > 100
    assert (fit.test()[passed][["lower", "upper"]].abs().min(axis=1) > 2).all()


def test_contrasts_in_an_interaction_are_kept_exactly():
    obs = cohort().query("time == 0")
    counts = draw(obs, np.random.default_rng(13))[:, :300]
    fit = gc.fit_groups(counts, "~ site * disease", obs=obs)
    for at in ({}, {"disease": "yes"}):
        assert_frame_equal(fit.test(SITES, at=at), fit.test(SITES, at=at, data=counts))


@pytest.mark.parametrize("fit", [gc.fit_groups, gc.fit_gam])
def test_found_donors_own_responses_are_not_taken_for_effects(fit):
    index = pd.MultiIndex.from_product([range(5), ["core", "rim"], np.linspace(0, 1, 4)])
    obs = index.to_frame(False, ["donor", "site", "time"])
    own = obs.assign(biopsy=obs["donor"].astype(str) + obs["site"])
    counts = draw(own, np.random.default_rng(15), donor=0.3, biopsy=0.2, slope_donor=0.6)
    found = fit(counts, "~ time + site", obs=obs)
    for term in ("time", "site"):
        is_groups = fit is gc.fit_groups
        assert_calibrated(found.test(term) if is_groups else found.summary().query("term == @term"))


def test_a_group_of_zeros_leaves_its_fold_change_open():
    counts = np.random.default_rng(0).poisson(300, (4, 200))
    counts[:2, 0] = 0
    obs = pd.DataFrame({"group": list("aabb")})
    gene = gc.fit_groups(counts, "~ group", obs=obs).test().iloc[0]
    # No reads are likely enough if three were due, which is 200-fold less.
    assert 5 < gene["lower"] < np.log2(600 / 3)


@pytest.mark.parametrize("start", [0, 2, 4])
def test_subjects_whose_lines_fan_out_are_compared_fairly_at_every_time(start):
    rng, (subject, time) = np.random.default_rng(start), np.divmod(np.arange(50), 5)
    levels, slopes = rng.normal(size=(2, 10, 1500))[:, subject]
    means = 100 * np.exp(0.1 * levels + 0.2 * slopes * (time[:, None] - start))
    obs = pd.DataFrame({"t": time, "mouse": subject.astype(str), "diet": np.repeat(["a", "b"], 25)})
    counts = rng.negative_binomial(30, 30 / (30 + means))
    fit = gc.fit_groups(counts, "~ diet * t + (t | mouse)", obs=obs, offset=None)
    for at in (0, 2, 4):
        assert 0.025 < (fit.test(("diet", "b", "a"), at={"t": at})["pvalue"] < 0.05).mean() < 0.085


def test_a_huge_change_is_found_in_two_donors_who_differ_in_its_size():
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.lognormal(4, 1, 1000) * rng.gamma(70, 1 / 70, (4, 1000)))
    counts[:, 0] = 100, 1000, 2, 2000
    obs = pd.DataFrame({"donor": list("xxyy"), "group": list("abab")})
    assert gc.fit_groups(counts, "~ donor + group", obs=obs).test()["pvalue"].iloc[0] < 0.03
