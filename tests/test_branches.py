import genecurve as gc
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from genecurve.cli import main
from helpers import assert_calibrated, draw
from pandas.testing import assert_frame_equal
from scipy import optimize, sparse, stats

PROBABILITIES = ["probability_1", "probability_2"]


@pytest.fixture
def fork():
    return gc.simulate.branches(600, 60, diverging=0.4)


def logs(cells):
    return np.log1p(cells.to_df().div(np.exp(cells.obs["log_depth"]), axis=0))


def fit_at(values, obs, branch="branch", branchpoint=0.4, **options):
    return gc.fit_branches(
        values, "pseudotime", branch, branchpoint, obs=obs, **{"donor": False} | options
    )


def test_the_textbook_model_is_ordinary_least_squares(fork):
    values, x = logs(fork), fork.obs["pseudotime"] - 0.4
    design = np.column_stack([x**0, x, x.clip(0), x.clip(0) * (fork.obs["branch"] == "2")])
    fit = fit_at(values, fork.obs, robust=False, family="gaussian")
    table = fit.test_divergence()
    np.testing.assert_allclose(table["stat"], table["t"] ** 2, rtol=1e-10)
    for gene in values.columns[:15]:
        theirs, own, test = (
            sm.OLS(values[gene].to_numpy(), design).fit(),
            fit.genes.loc[gene],
            table.loc[gene],
        )
        ours = [
            *own[["b0", "b1", "b2", "b3", "se_b0", "se_b1", "se_b2", "se_b3", "slope_2", "loglik"]]
        ]
        ours += [*test[["slope_difference", "se", "t", "pvalue", "lower", "upper"]]]
        expected = [*theirs.params, *theirs.bse, theirs.params[1:].sum(), theirs.llf]
        expected += [
            theirs.params[3],
            theirs.bse[3],
            theirs.tvalues[3],
            theirs.pvalues[3],
            *theirs.conf_int()[3],
        ]
        np.testing.assert_allclose(ours, expected, rtol=1e-8)


@pytest.mark.parametrize("robust", [False, True])
def test_curved_deviations_of_three_branches_are_a_nested_f_test(robust):
    cells = gc.simulate.branches(500, 5, 3, diverging=0.6, family="gaussian")
    cells.obs["age"] = np.arange(500) % 7
    fit = fit_at(cells, None, df=3, robust=robust, covariates="age")
    design = fit.model_matrix.assign(age=cells.obs["age"])
    tested = np.eye(design.shape[1])[design.columns.str.contains("_vs_")]
    assert len(tested) == 6
    assert (fit.model_matrix.filter(like="_vs_")[cells.obs["pseudotime"] <= 0.4].abs() < 1e-12).all(
        axis=None
    )
    for gene, row in fit.test_divergence().iterrows():
        theirs = (
            sm.OLS(cells.to_df()[gene], design)
            .fit(cov_type="HC3" if robust else "nonrobust")
            .f_test(tested)
        )
        assert row["stat"] / row["df"] == pytest.approx(theirs.fvalue, rel=1e-8)
        if robust:
            assert row["pvalue"] > theirs.pvalue
        else:
            assert row["pvalue"] == pytest.approx(theirs.pvalue, rel=1e-8, abs=0)


def test_uncertain_labels_maximise_the_likelihood_of_the_mixture_mean():
    cells = gc.simulate.branches(500, 4, diverging=1, effect=2.5, certainty=1, mean=(3, 10))
    fit = fit_at(cells, None, PROBABILITIES, robust=False, offset="log_depth")
    x, second = cells.obs["pseudotime"] - 0.4, cells.obs["probability_2"]
    for gene, own in fit.genes.iterrows():

        def mean(b):
            shared = np.exp(b[0] + b[1] * x + b[2] * x.clip(0) + cells.obs["log_depth"])
            return shared * (1 - second + second * np.exp(b[3] * x.clip(0)))

        def loss(b, y=cells.to_df()[gene], theta=own["theta"]):  # noqa: B008
            return -stats.nbinom.logpmf(y, theta, theta / (theta + mean(b))).sum()

        best = optimize.minimize(loss, np.zeros(4), method="Nelder-Mead", options={"maxfev": 4000})
        assert abs(own["b3"] - best.x[3]) < 0.05 * own["se_b3"]
        np.testing.assert_allclose(
            fit.fitted(gene)[gene], mean(own[["b0", "b1", "b2", "b3"]].to_numpy(float))
        )


@pytest.mark.parametrize("scale", ["counts", "logs"])
def test_null_rates_when_uneven_branches_share_a_strong_trend(scale):
    cells = gc.simulate.branches(700, 4600, dynamic=1, diverging=0.1, effect=2, certainty=1, rng=1)
    null, offset = ~cells.var["diverging"], "log_depth" if scale == "counts" else None
    values, family = (cells.to_df(), "nb") if scale == "counts" else (logs(cells), "gaussian")
    assert_calibrated(
        fit_at(values, cells.obs, PROBABILITIES, offset=offset, family=family).test_divergence()[
            null
        ]
    )
    kept = (cells.obs["branch"] == "1") | (cells.obs["pseudotime"] < 0.85)
    for options in ({}, {"df": 3}, {"branchpoint": "estimate"}):
        fit = fit_at(values[kept], cells.obs[kept], offset=offset, **options)
        assert_calibrated(fit.test_divergence()[null])
    assert (
        fit.branchpoint_interval[0]
        < 0.4
        < fit.branchpoint_interval[1]
        < fit.branchpoint_interval[0] + 0.2
    )
    assert (fit.divergence_times()["pvalue"][null] < 0.05).mean() <= 0.065
    textbook = fit_at(values[kept], cells.obs[kept], offset=offset, robust=False).test_divergence()
    assert (textbook["pvalue"][null] < 0.05).mean() > 0.1


def test_a_search_with_no_signal_or_a_lone_gene_is_not_liberal():
    cells = gc.simulate.branches(300, 4500, diverging=0, family="gaussian")
    assert_calibrated(fit_at(cells, None, branchpoint="estimate").test_divergence())
    gene = gc.simulate.branches(300, 1, diverging=1, family="gaussian")
    lone = fit_at(gene, None, branchpoint="estimate")
    fixed = fit_at(gene, None, branchpoint=lone.branchpoint)
    assert lone.test_divergence()["pvalue"].item() > 1.2 * fixed.test_divergence()["pvalue"].item()


@pytest.mark.parametrize("family", ["nb", "gaussian"])
def test_intervals_cover_and_probabilities_do_not_shrink_the_slope(family):
    # Within a data set every gene shares the same hidden branches, so several are needed.
    tables = {"known": [], "probabilities": [], "likeliest": []}
    for seed in range(12):
        cells = gc.simulate.branches(1000, 200, diverging=1, certainty=1, family=family, rng=seed)
        branches = "branch", PROBABILITIES, cells.obs[PROBABILITIES].idxmax(axis=1)
        for found, branch in zip(tables.values(), branches, strict=True):
            table = fit_at(cells, None, branch, df=1, offset="log_depth").test_divergence()
            found.append(table.assign(truth=cells.var["slope_difference"]))
    known, probabilities, likeliest = map(pd.concat, tables.values())
    for table in (known, probabilities):
        assert 0.93 <= table.eval("lower < truth < upper").mean() <= 0.97
        assert table.eval("slope_difference / truth").mean() == pytest.approx(1, abs=0.08)
    assert likeliest.eval("slope_difference / truth").mean() < 0.6


def test_donors_whose_branches_differ_by_chance():
    cells, rng = gc.simulate.branches(1600, 4200, diverging=0), np.random.default_rng(0)
    cells.obs["donor"] = donor = np.arange(1600) % 8
    hinge = ((cells.obs["pseudotime"] - 0.4).clip(0) * (cells.obs["branch"] == "2")).to_numpy()[
        :, None
    ]
    link = rng.normal(0, 0.3, (8, 4200))[donor] + hinge * rng.normal(0, 0.8, (8, 4200))[donor]
    cells.X = draw(np.exp(link) * cells.var["mean"].to_numpy())
    assert_calibrated(fit_at(cells, None, df=1, donor="donor", offset=None).test_divergence())
    of_cells = fit_at(cells[:, :600], None, offset=None).test_divergence()
    assert (of_cells["pvalue"] < 0.05).mean() > 0.15
    own = fit_at(cells[:900, :600], None, donor="donor", offset=None).divergence_times()
    assert (own["pvalue"] < 0.05).mean() < 0.075


def test_each_gene_has_its_own_time_of_divergence():
    obs = gc.simulate.branches(3000, 1).obs
    late = {
        f"at_{start}": (obs["pseudotime"] - start).clip(0) * (obs["branch"] == "2")
        for start in (0.2, 0.5, 0.7)
    }
    counts = pd.DataFrame(
        {name: draw(5 * np.exp(4 * hinge), 10) for name, hinge in late.items()}, obs.index
    )
    table = fit_at(counts, obs, offset=None).divergence_times(level=0.99)
    assert ((table["lower"] <= [0.2, 0.5, 0.7]) & (table["upper"] >= [0.2, 0.5, 0.7])).all()
    assert (table["upper"] - table["lower"] < 0.12).all()


def parting(shape, n_genes=30):
    """Genes whose second branch departs by this function of time."""
    obs = gc.simulate.branches(1200, 1).obs
    deviation = (shape(obs["pseudotime"]) * (obs["branch"] == "2")).to_numpy()
    return draw(2 * np.exp(np.outer(deviation, np.resize([1.2, -1.2], n_genes)))), obs


@pytest.mark.parametrize(
    "shape", [lambda x: 1 - np.exp(-x / 0.15), lambda x: np.sin(np.pi * x / 0.6)]
)
def test_deviations_that_level_off_or_return_do_not_pull_the_branchpoint_early(shape):
    fit = fit_at(*parting(lambda t: shape((t - 0.4).clip(0))), branchpoint="estimate", offset=None)
    assert fit.branchpoint == pytest.approx(0.4, abs=0.05)
    assert fit.branchpoint_interval[0] < 0.4 < fit.branchpoint_interval[1]
    assert fit.divergence_times()["time"].median() == pytest.approx(0.4, abs=0.07)


@pytest.mark.parametrize(
    "shape", [lambda x: x / 0.6, lambda x: 1 - np.exp(-x / 0.1), lambda x: (x / 0.6) ** 2]
)
def test_the_branchpoints_interval_covers_straight_levelling_and_gentle_starts(shape):
    obs, intervals = gc.simulate.branches(1500, 1).obs, []
    rise = (shape((obs["pseudotime"] - 0.4).clip(0)) * (obs["branch"] == "2")).to_numpy()
    for seed in range(8):
        counts = draw(3 * np.exp(np.outer(rise, np.resize([1.5, -1.5], 30))), 5, seed)
        fit = fit_at(counts, obs, branchpoint="estimate", df=1, offset=None)
        intervals.append(fit.branchpoint_interval)
    lower, upper = np.transpose(intervals)
    assert ((lower < 0.4) & (upper > 0.4)).sum() >= 7
    assert np.mean(upper - lower) < 0.35


def test_default_curves_follow_the_cells_and_the_linear_model_stays():
    def rise(times):
        return -np.expm1(-(times - 0.4).clip(0) / 0.07)

    counts, obs = parting(rise)
    fit, linear = (fit_at(counts, obs, offset=None, df=df) for df in ("auto", 1))
    times = np.linspace(0.05, 0.95, 10)
    truth = 2 * np.exp(np.outer(np.resize([1.2, -1.2], 30), rise(times))).ravel()
    covered = [
        own.predict(times, lineages="2").assign(truth=truth).eval("lower < truth < upper").mean()
        for own in (fit, linear)
    ]
    assert covered[0] > 0.85 > 0.75 > covered[1]
    table, straight = fit.test_divergence(), linear.test_divergence()
    np.testing.assert_allclose(table["pvalue_linear"], straight["pvalue"])
    slope = ["slope_difference", "se", "t", "lower", "upper"]
    assert_frame_equal(table[slope], straight[slope])
    assert_frame_equal(fit.genes.filter(like="b3"), linear.genes.filter(like="b3"))
    ends = fit.predict([fit.curves["end"].min()])["link"].to_numpy().reshape(-1, 2)
    np.testing.assert_allclose(table["log2_fold_change"], np.diff(ends)[:, 0] / np.log(2))
    flipped = fit_at(counts, obs, offset=None, branches=[2, 1]).predict(times, lineages="2")
    np.testing.assert_allclose(flipped["link"], fit.predict(times, lineages="2")["link"], atol=1e-3)


def test_a_difference_that_fades_is_found():
    counts, obs = parting(lambda t: np.sin(np.pi * ((t - 0.4) / 0.25).clip(0, 1)))
    table = fit_at(counts, obs, offset=None).test_divergence()
    assert (table["padj"] < 0.05).all()
    assert (table["pvalue_linear"] < 0.05).mean() < 0.6


def test_every_fork_of_a_tree_is_dated_from_its_topology(tmp_path):
    obs = gc.simulate.branches(3000, 1, 4).obs
    t, fate = obs["pseudotime"], obs["branch"]
    parts = {0.2: fate.isin(["3", "4"]), 0.45: fate == "4", 0.65: fate == "2"}
    rises = [-np.expm1(-(t - start).clip(0) / 0.1) * moves for start, moves in parts.items()]
    counts = draw(3 * np.exp(np.repeat(np.transpose(rises), 10, axis=1)), 10)
    fit = fit_at(counts, obs, branchpoint=[["3", "4"], ["1", "2"]], offset=None)
    forks = fit.forks
    assert forks["arms"].tolist() == ["3+4 vs 1+2", "3 vs 4", "1 vs 2"]
    assert ((forks["lower"] < list(parts)) & (forks["upper"] > list(parts))).all()
    np.testing.assert_allclose(forks["time"], list(parts), atol=0.04)
    fit.save(tmp_path / "tree.genecurve")
    loaded = gc.load(tmp_path / "tree.genecurve")
    assert_frame_equal(loaded.forks, forks)
    for number, start in enumerate(parts, start=1):
        own = np.arange(30) // 10 == number - 1
        for table in (loaded.test_divergence(number, level=0.9), loaded.divergence_times(number)):
            assert ((table["pvalue"] < 1e-4) == own).all()
        assert table["time"][own].median() == pytest.approx(start, abs=0.06)


def test_an_arm_that_forks_again_may_have_a_label_of_its_own():
    obs = gc.simulate.branches(1500, 1, 3).obs
    t, inner = obs["pseudotime"], obs["branch"] != "1"
    counts = draw(3 * np.exp(np.outer(-np.expm1(-(t - 0.3).clip(0) / 0.1) * inner, np.ones(10))))
    labels = obs["branch"].astype(str).mask(inner & (t < 0.6), "inner")
    fit = fit_at(counts, obs, labels, ["1", {"inner": ["2", "3"]}], df=1, offset=None)
    assert fit.design.used.all()
    assert fit.branchpoint == pytest.approx(0.3, abs=0.04)


def test_a_bend_that_a_later_forks_arms_share_is_no_divergence():
    obs = gc.simulate.branches(3000, 1, 3).obs.query("branch != '2' or pseudotime < 0.8")
    bend = np.sin(np.pi * (obs["pseudotime"] - 0.6).clip(0) / 0.4) * (obs["branch"] != "1")
    counts = draw(3 * np.exp(np.outer(bend, np.resize([1, -1], 100))))
    tree = {0.3: ["1", ["2", "3"]], 0.6: ["2", "3"]}
    table = fit_at(counts, obs, branchpoint=tree, df=1, offset=None).test_divergence(2)
    assert (table["pvalue"] < 0.05).mean() < 0.12


def test_a_branchpoint_that_the_labels_hide_has_an_open_interval():
    counts, obs = parting(lambda t: (t - 0.1).clip(0))
    # The trunk's cells all carry the first branch's label.
    labels = obs["branch"].where(obs["pseudotime"] > 0.4, "1")
    fit = fit_at(counts, obs, labels, "estimate", offset=None)
    assert fit.branchpoint == obs["pseudotime"][labels == "2"].min()
    assert fit.branchpoint_interval[0] == obs["pseudotime"].min()
    assert "then or earlier" in fit.notes[0]


def test_a_branchpoint_can_be_estimated_from_three_times():
    counts, obs = parting(lambda t: 1.0 * (t > 0.75))
    fit = gc.fit_branches(counts, (2 * obs["pseudotime"]).round(), obs["branch"], offset=None)
    assert fit.branchpoint == pytest.approx(1, abs=0.1)


def test_a_tree_can_be_searched_at_a_few_times():
    cells = gc.simulate.branches(600, 20, 3, diverging=0.5, effect=3, branchpoint=0.6)
    days = (5 * cells.obs["pseudotime"]).round()
    fit = gc.fit_branches(cells, days, "branch", ["1", ["2", "3"]], df=1, offset="log_depth")
    first, second = (fit.divergence_times(fork)["padj"] < 0.05 for fork in (1, 2))
    assert second[cells.var["diverging"]].mean() > 0.7 > 0.2 > first.mean()


def test_genes_on_which_newton_steps_leap_to_and_fro_converge():
    seeds, cells = (1510, 2004, 11156, 17319, 17776), np.arange(390)
    counts = [np.random.default_rng(s).negative_binomial(0.02, 0.02 / 13.02, 390) for s in seeds]
    options = {"df": 3, "offset": None, "dispersion": "gene"}
    fit = gc.fit_branches(np.transpose(counts), cells / 389, cells % 2, 0.45, **options)
    assert (fit.genes["status"] == "ok").all()


def test_flat_genes_give_no_branchpoint():
    fit = fit_at(*parting(lambda t: 0 * t, 150), branchpoint="estimate", offset=None)
    assert np.ptp(fit.branchpoint_interval) > 0.99
    assert "do not say when" in fit.notes[0]


def test_a_branchpoint_just_after_the_first_cell_needs_no_hinge(fork):
    fit = fit_at(fork, None, branchpoint=fork.obs["pseudotime"].min() + 1e-5)
    assert "b2" not in fit.genes
    assert (fit.genes["status"] == "ok").all()


def test_each_branch_may_have_its_own_time(fork):
    time, second = fork.obs["pseudotime"], fork.obs["branch"] == "2"
    times = pd.DataFrame({"time_1": time.mask(second, 9), "time_2": time.where(second)})
    found = gc.fit_branches(fork, times, "branch", 0.4).test_divergence()
    pd.testing.assert_frame_equal(found, fit_at(fork, None).test_divergence())


def test_labels_before_the_branchpoint_do_not_matter(fork):
    early, expected = (
        fork.obs["pseudotime"] <= 0.4,
        fit_at(fork, None, offset="library").test_divergence(),
    )
    for label in (np.nan, "stem", "2"):
        labels = fork.obs["branch"].astype(object).mask(early, label)
        assert_frame_equal(fit_at(fork, None, labels, offset="library").test_divergence(), expected)
    assert (
        0.3
        < fit_at(
            fork, None, fork.obs["branch"].astype(object).mask(early, "stem"), "estimate"
        ).branchpoint
        < 0.5
    )
    flipped = fit_at(fork, None, branches=[2, 1], offset="library").test_divergence()
    np.testing.assert_allclose(
        flipped["slope_difference"], -expected["slope_difference"], atol=0.03
    )


def test_storage_and_threads_change_nothing(fork):
    for values, family in ((fork.X, "nb"), (logs(fork).to_numpy(), "gaussian")):
        other = fit_at(
            sparse.csr_matrix(values), fork.obs, n_jobs=3, family=family
        ).test_divergence()
        assert_frame_equal(
            other, fit_at(values, fork.obs, n_jobs=1, family=family).test_divergence(), rtol=1e-9
        )


def test_a_tree_is_tested_fork_by_fork():
    obs = gc.simulate.branches(3000, 1, 3).obs
    t, fate = obs["pseudotime"], obs["branch"]
    links = {
        "first": (t - 0.3).clip(0) * (fate != "1"),
        "second": (t - 0.6).clip(0) * (fate == "3"),
        "neither": t,
    }
    counts = pd.DataFrame(
        {name: draw(5 * np.exp(2 * link), 10, i) for i, (name, link) in enumerate(links.items())},
        obs.index,
    )
    fit = fit_at(counts, obs, branchpoint={0.6: ["2", "3"], 0.3: ["1", ["2", "3"]]}, offset=None)
    for number, expected in ((1, [2, 0, 0]), (2, [0, 2, 0])):
        table = fit.test_divergence(number)
        np.testing.assert_allclose(table["slope_difference"], expected, atol=0.35)
        assert (table["pvalue"] < 1e-3).tolist() == [slope > 0 for slope in expected]
    means = fit.predict([0.2, 0.5, 0.9], "second").pivot(
        index="time", columns="lineage", values="mean"
    )
    assert means.round(9).nunique(axis=1).tolist() == [1, 2, 3]


def test_a_thin_branch_and_degenerate_genes_get_a_status(fork):
    fork.X[:, 0], late = 0, fork.obs["pseudotime"] > 0.4
    fork.X[(late & (fork.obs["branch"] == "2")).to_numpy(), 1] = 0
    table = fit_at(fork, None).test_divergence()
    assert (
        table["status"].iloc[0]
        == fit_at(logs(fork), fork.obs, family="gaussian").genes["status"].iloc[0]
        == "all zero"
    )
    assert table["pvalue"].iloc[1] < 1e-6
    thin = fit_at(
        fork[~late | (fork.obs["branch"] == "1") | (fork.obs["pseudotime"] < 0.404)], None
    )
    assert thin.coverage["status"].tolist() == ["ok", "thin branch"]
    assert set(thin.test_divergence()["status"]) == {"all zero", "thin branch"}


def test_penalised_deviations_are_smoother_and_leave_the_test_alone(fork):
    plain, smooth = (fit_at(fork, None, df=6, penalized=penalized) for penalized in (False, True))
    assert (plain.genes["edf"] - smooth.genes["edf"]).median() > 4
    one, other = plain.test_divergence(), smooth.test_divergence()
    # Where a gene is off, half a read is placed by the fitted curves, which do differ.
    floored = list(one.filter(like="log2_fold_change"))
    assert_frame_equal(one.drop(columns=floored), other.drop(columns=floored))
    assert_frame_equal(one[floored], other[floored], atol=0.01)


def test_model_comparison_diagnostics_and_sensitivity():
    obs, rng = gc.simulate.branches(1500, 1).obs, np.random.default_rng(4)
    x, second = (obs["pseudotime"] - 0.4).clip(0), obs["branch"] == "2"
    noise = rng.normal(0, 0.5, (6, 1500))
    means = {
        "pooled": x,
        "branching": 3 * x * second,
        "unrelated": 1.0 * second,
        "bent": 2 * np.sin(8 * x) * second,
    }
    values = pd.DataFrame(
        {name: mean + own for (name, mean), own in zip(means.items(), noise, strict=False)}
    )
    values["spread"], values["outlier"] = noise[4] * (1 + 4 * x * second), noise[5]
    culprit = x[second].idxmax()
    values.loc[culprit, "outlier"] = 30
    fit = fit_at(values, obs)
    models = fit.compare_models()
    assert models["best"].iloc[1:3].tolist() == ["branching", "unrelated"]
    assert (models["aic_pooled"] - models["aic_branching"] > 10).iloc[:2].tolist() == [False, True]
    table = fit.diagnostics(["outlier", "spread", "bent", "branching"])
    assert (table["curvature_pvalue"].iloc[1:] < 1e-8).tolist() == [False, True, False]
    assert (table["spread_pvalue"][["spread", "branching"]] < 1e-8).tolist() == [True, False]
    assert table.loc["spread", "sd_2"] > 1.8 * table.loc["spread", "sd_1"]
    assert table.loc["outlier", "influential_cell"] == culprit
    assert table.loc["outlier", "influence"] > 1.5 > table.loc["branching", "influence"]
    varied = fit.sensitivity(["branching", "pooled"], branchpoints=[0.3, 0.4])
    assert set(varied["choice"]) == {"branchpoint", "df", "knots", "scale"}
    assert (varied["pvalue"] < 1e-20).equals(varied["gene"] == "branching")
    assert varied["slope_difference"][1] == pytest.approx(
        fit.test_divergence().loc["branching", "slope_difference"]
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"branchpoint": 3}, "a time from"),
        ({"branchpoint": "guess"}, "'estimate'"),
        ({"branchpoint": [0.3, 0.6]}, "A tree is"),
        ({"branchpoint": {0.3: ["1", "2"], 0.6: ["1", "2"]}}, "within one arm"),
        ({"branchpoint": ["1", ["2", "7"]]}, "no branch '7'"),
        ({"branchpoint": [["1", "2"]]}, "two or more distinct arms"),
        ({"branches": ["1", "7"]}, "no branch '7'"),
        ({"branch": np.ones(600)}, "two or more distinct arms"),
        ({"branch": np.full((600, 2), 0.5)}, "must differ between cells"),
        ({"covariates": "pseudotime"}, "confounded"),
        ({"penalized": True, "df": 1}, "nothing to smooth"),
        ({"df": 0}, "df must be"),
    ],
)
def test_bad_options_name_their_cause(fork, options, message):
    with pytest.raises(ValueError, match=message):
        fit_at(fork, None, **options)


def test_plots_and_command(fork, tmp_path):
    fit = fit_at(fork, None)
    trunk, first, second = gc.pl.curves(fit, "gene_2").lines[:3]
    assert [own.get_label() for own in (first, second, trunk)] == ["branch 1", "branch 2", "trunk"]
    assert (
        first.get_ydata()[0]
        == pytest.approx(second.get_ydata()[0])
        == pytest.approx(trunk.get_ydata()[-1])
    )
    assert len(gc.pl.branch_residuals(fit, "gene_2").containers) == 2
    plt.close("all")
    fork.write_h5ad(tmp_path / "cells.h5ad")
    options = ["--time", "pseudotime", "--branch", "branch", "--branchpoint", "0.4"]
    with pytest.raises(SystemExit, match="0"):
        main(["branches", str(tmp_path / "cells.h5ad"), "--out", str(tmp_path / "out"), *options])
    table = pd.read_csv(tmp_path / "out" / "divergence.tsv", sep="\t")
    np.testing.assert_allclose(table["pvalue"], fit.test_divergence()["pvalue"], rtol=1e-6)


def test_curved_deviations_of_sparse_log_values_are_calibrated():
    cells = gc.simulate.branches(
        1000, 12_000, dynamic=1, diverging=0, effect=2, mean=(0.05, 0.3), rng=8
    )
    time, second = cells.obs["pseudotime"], cells.obs["branch"] == "2"
    cells = cells[~(second & ((time > 0.85) | (np.arange(1000) % 2 == 0)))]
    values = np.log1p(cells.to_df().div(np.exp(cells.obs["log_depth"]), axis=0))
    fit = gc.fit_branches(
        values, "pseudotime", "branch", 0.4, df=3, obs=cells.obs, family="gaussian"
    )
    zeros = (values[cells.obs["pseudotime"] > 0.4] == 0).mean()
    assert_calibrated(fit.test_divergence()[zeros.between(0.7, 0.9)])


@pytest.mark.parametrize("df", ["auto", 1])
def test_a_gene_that_is_off_in_the_trunk_and_in_one_batch_is_seen_to_rise(df):
    rng = np.random.default_rng(0)
    time, branch, batch = rng.random(900), rng.integers(2, size=900) + 1, rng.integers(4, size=900)
    means = np.full((900, 300), 0.3) * (batch > 0)[:, None]
    means[:, :30] *= 5 * (time[:, None] > 0.6)
    obs = pd.DataFrame({"pseudotime": time, "branch": branch, "batch": batch.astype(str)})
    counts = rng.poisson(rng.gamma(1, means))
    fit = fit_at(counts, obs, df=df, covariates="batch", offset=None)
    table = fit.table()
    rises = table["gene"].isin(fit.genes.index[:30])
    assert table.loc[rises, "pvalue"].max() < 1e-6
    assert (table.loc[rises, "direction"] != "flat").all()
    assert 0.01 < (table.loc[~rises, "pvalue"] < 0.05).mean() < 0.08


def test_a_thin_end_does_not_hide_the_size_of_a_clear_change():
    rng = np.random.default_rng(0)
    time = np.r_[0, rng.uniform(0.3, 1, 1499)]
    obs = pd.DataFrame({"pseudotime": time, "branch": rng.integers(2, size=1500) + 1})
    means = np.outer(np.exp(1.5 * (time - 0.4).clip(0)), np.ones(60))
    table = fit_at(rng.poisson(rng.gamma(3, means / 3)), obs, offset=None).table()
    truth = 0.9 / np.log(2)
    assert table["lower"].min() > truth / 3
    assert (table["lower"] < truth).mean() > 0.9
    assert table["upper"].max() < 10
