"""Many donors, subjects and samples: the algebra that keeps them linear, and the limits."""

import signal
import sys
import tracemalloc

import genecurve as gc
import numpy as np
import pandas as pd
import pytest
from genecurve._native import core
from genecurve.data import normalise
from genecurve.data.blocks import Scheduler, slices
from genecurve.data.layout import Layout
from genecurve.design.levels import LevelColumns
from genecurve.design.span import Span
from genecurve.stats.clustered import ClusteredModel
from genecurve.stats.stretches import Stretches


def cohort(n_donors, n_genes=3, size=4, mean=50):
    """Null counts, whose donors differ in level."""
    rng, donor = np.random.default_rng(0), np.repeat(np.arange(n_donors), size)
    labels = {"donor": donor, "status": donor % 2, "treated": np.arange(len(donor)) % 2}
    obs = pd.DataFrame(labels).astype(str).assign(time=np.arange(len(donor)) % size * 1.0)
    means = mean * rng.lognormal(0, 0.3, (n_donors, n_genes))[donor]
    return rng.poisson(rng.gamma(10, means / 10)), obs


def test_a_span_is_that_of_its_dense_columns():
    rng = np.random.default_rng(0)
    subject = np.unique(rng.integers(12, size=60), return_inverse=True)[1]
    series = np.unique(2 * subject + rng.integers(2, size=60), return_inverse=True)[1]
    time, ones, roots = rng.normal(size=60), np.ones(60), rng.uniform(0.5, 2, 60)
    terms = (subject, ones), (subject, time), (series, ones), (np.arange(60) % 3, ones)
    random = [LevelColumns(codes, values, codes.max() + 1) for codes, values in terms]
    fixed = np.c_[ones, subject % 2, time**2]
    dense = np.hstack([fixed, *(term.dense() for term in random)]) * roots[:, None]
    span, hat = Span(fixed, random, roots), dense @ np.linalg.pinv(dense, 1e-9)
    assert span.rank == np.linalg.matrix_rank(dense) < 60
    np.testing.assert_allclose(span.residuals(np.eye(60)), np.eye(60) - hat, atol=1e-9)
    np.testing.assert_allclose(span.leverages, hat.diagonal(), atol=1e-9)


def test_clustered_errors_are_those_of_dense_algebra():
    rng = np.random.default_rng(1)
    donors, groups = np.sort(rng.integers(9, size=20)), np.arange(20) % 2
    x, y = np.c_[np.eye(2)[groups], rng.normal(size=20)], rng.normal(size=20)
    model, contrast = ClusteredModel(x, donors, groups, y, rng.random(20)), np.array([1, -1, 0])
    whitener = model._whitener.toarray()
    solver = np.linalg.pinv(whitener @ x)
    maker, parts = np.eye(20) - whitener @ x @ solver, []
    for own in (donors == donor for donor in np.unique(donors)):
        variances, directions = np.linalg.eigh(maker[np.ix_(own, own)])
        parts.append(
            (contrast @ solver)[own] @ directions / variances**0.5 @ directions.T @ maker[own]
        )
    gram, found = (
        parts * model._variances @ np.transpose(parts),
        model.estimate(contrast, y[:, None]),
    )
    assert found.se[0] == pytest.approx(np.linalg.norm(parts @ whitener @ y))
    assert found.df == pytest.approx(np.trace(gram) ** 2 / (gram**2).sum())


MODELS = {
    "random": lambda y, obs: gc.fit_groups(y, "~ status + (1 | donor)", obs=obs).test(),
    "fixed": lambda y, obs: gc.fit_groups(y, "~ donor + treated", obs=obs).test(),
    "course": lambda y, obs: gc.fit_timecourse(y, "time", subject="donor", obs=obs).summary(),
    "rhythm": lambda y, obs: gc.fit_rhythms(y, "time", period=4, subject="donor", obs=obs).table(),
    "series": lambda y, obs: gc.changepoints(y, "time", subject="donor", obs=obs).table(),
    "lineage": lambda y, obs: gc.fit_lineages(y, "time", donor="donor", k=3, obs=obs).table(),
    "progression": lambda _, obs: gc.compare_progression(
        obs, "time", condition="treated", donor="donor"
    ).test_progression(),
}


@pytest.mark.parametrize("model", MODELS)
def test_no_array_has_donors_by_donors(model):
    MODELS[model](*cohort(12))  # So that imports are not counted.
    data = cohort(2000)
    tracemalloc.start()
    table = MODELS[model](*data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 2000**2
    assert table["pvalue"].notna().all()


def test_the_depth_of_cells_has_no_bins_for_many_donors():
    frame = cohort(101)[1][["donor", "treated"]].astype("category")
    assert [own.max() for own in Layout.of_frame(frame, {}).factors] == [1]


def test_a_fork_takes_more_donors_than_a_model_has_columns():
    counts, obs = cohort(510, 2)
    obs["time"] = np.random.default_rng(0).random(len(obs))
    fit = gc.fit_branches(counts, "time", "treated", 0.4, donor="donor", df=1, obs=obs, offset=None)
    assert fit.test_divergence()["pvalue"].between(1e-3, 1).all()


def test_absorbed_donors_give_the_test_of_their_columns(tmp_path):
    """Donors with a high level are treated more often, which misleads a random term."""
    rng, donor = np.random.default_rng(0), np.repeat(np.arange(520), 3)
    level = rng.normal(size=520)[donor]
    treated = level + rng.normal(size=len(donor)) > 0
    obs = pd.DataFrame({"donor": donor, "treated": treated, "status": donor % 2}).astype(str)
    values = (level + rng.normal(size=len(donor)))[:, None]
    fit = gc.fit_groups(values, "~ donor + treated", obs=obs)
    x, y = (own - np.bincount(donor, own)[donor] / 3 for own in (1.0 * treated, values[:, 0]))
    slope, df = x @ y / (x @ x), len(y) - 521
    t = slope / np.sqrt(((y - slope * x) ** 2).sum() / df / (x @ x))
    fit.save(tmp_path / "fit")
    for table in (fit.test(), gc.load(tmp_path / "fit").test(reduced="~ donor")):
        assert table["t"].iloc[0] == pytest.approx(t, abs=0.01)
    assert gc.fit_groups(values, "~ treated + (1 | donor)", obs=obs).test()["t"].iloc[0] > t + 4
    assert fit.predict()["se"].max() < 0.1
    with pytest.raises(ValueError, match="too many levels to test"):
        fit.test(reduced="~ treated")
    with pytest.raises(ValueError, match=r"confounded.*\(1 \| donor\)"):
        gc.fit_groups(values, "~ donor + status", obs=obs)


def test_absorbed_donors_hold_the_level_of_counts_that_follow_their_treatment():
    rng, donor = np.random.default_rng(0), np.repeat(np.arange(1500), 3)
    level = rng.normal(size=1500)[donor]
    obs = pd.DataFrame({"donor": donor, "treated": level + rng.normal(size=len(donor)) > 0})
    counts = rng.poisson(rng.gamma(10, 20 * np.exp(level)[:, None], (len(donor), 20)))
    fit = gc.fit_groups(counts, "~ donor + treated", obs=obs.astype(str), offset=None)
    assert abs(fit.test()["t"].mean()) < 0.7


def test_a_series_of_many_subjects_is_tested_within_them_and_despite_outliers():
    rng, subject = np.random.default_rng(0), np.repeat(np.arange(110), 6)
    time = np.arange(660) % 6 + rng.random(660)
    values = rng.normal(size=(660, 30)) + 4 * rng.normal(size=(110, 30))[subject]
    values[:, :10] += 0.6 * (time > 3)[:, None]
    values[time.argmax(), 10:] += 12
    fit = gc.changepoints(values, time, subject=subject)
    assert (fit.genes["pvalue"][:10] < 0.001).all()
    assert (fit.genes["pvalue"][10:] > 0.001).all()


def test_many_subjects_have_their_whole_range_and_their_own_predictions():
    counts, obs = cohort(520, 1)
    fit = gc.fit_gam(np.log2(counts), "~ time + (1 | donor)", obs=obs)
    found = fit.predict(newdata=obs[["time", "donor"]])
    np.testing.assert_allclose(found["link"], fit.fitted().to_numpy()[:, 0])
    levels = found["link"][found["time"] == 0]
    assert fit.summary()["difference"].iloc[-1] == pytest.approx(np.ptp(levels))
    with pytest.raises(ValueError, match="Leave test= out"):
        fit.summary("wood")


@pytest.mark.parametrize("method", ["tmm", "ratio", "poscounts"])
def test_depths_do_not_depend_on_the_blocks_of_samples(method, monkeypatch):
    counts, obs = cohort(10, 60, mean=8)
    whole = gc.fit_groups(counts, "~ treated", obs=obs, offset=method).offset
    monkeypatch.setattr(normalise, "_ENTRIES_PER_BLOCK", 500)
    blocked = gc.fit_groups(counts, "~ treated", obs=obs, offset=method).offset
    np.testing.assert_allclose(blocked, whole, atol=1e-9)


def test_a_compendium_is_samples_whose_null_genes_and_sets_stay_null():
    rng, status = np.random.default_rng(0), np.arange(2400) % 2
    means = 500 * np.exp(0.3 * np.outer(status, np.arange(200) < 40))
    counts = pd.DataFrame(rng.poisson(rng.gamma(10, means / 10))).rename(columns=str)
    obs = pd.DataFrame({"status": status.astype(str), "time": np.arange(2400) % 5})
    fit = gc.fit_groups(counts, "~ status", obs=obs)
    assert (fit.test()["pvalue"][40:] < 0.05).mean() < 0.1
    sets = {str(i): list(counts.columns[i : i + 4]) for i in range(40, 200, 4)}
    assert (fit.gene_sets(sets).test()["pvalue"] < 0.05).mean() < 0.15
    assert not gc.fit_gam(counts, "~ time", obs=obs, genes=[0])._solution.problem.are_cells
    assert gc.log_cpm(counts).shape == counts.shape


def test_crossed_terms_have_a_limit():
    counts, obs = cohort(1100, 1)
    obs["plate"] = np.random.default_rng(0).permutation(obs["donor"])
    for model in (gc.fit_groups, gc.fit_gam):
        with pytest.raises(ValueError, match="genecurve fits up to 1,000 levels that cross"):
            model(counts, "~ time + (1 | donor) + (1 | plate)", obs=obs)


@pytest.mark.parametrize("model", [gc.fit_lineages, gc.fit_timecourse])
def test_results_beyond_the_memory_are_refused_before_any_fit(model, monkeypatch):
    monkeypatch.setattr("genecurve.memory.total_memory", lambda: 10**8)
    for kernel in ("fit_block", "fit_gam_block", "analyse_variance"):
        monkeypatch.delattr(core, kernel)
    counts = np.random.default_rng(0).poisson(5, (120, 6000))
    with pytest.raises(MemoryError, match=r"6,000 genes would take 0\.1 GB.*up to 1,\d+ genes"):
        model(counts, np.linspace(0, 1, 120), k=50, offset=None)


def long_search():
    """It takes many seconds, unless it is stopped."""
    time = np.arange(200_000.0)
    request = core.Request(core.Cost.l1, core.Rule.count, 30, False, False, False)
    values, one = np.random.default_rng(0).normal(size=(len(time), 1)), np.ones(1)
    arrays = values, time.astype(np.int32), one, one, np.zeros(2, np.int32), np.empty(0, np.int32)
    core.search_changes(core.Timeline(time, 2), np.empty(0), request, *arrays)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a timer's signal")
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_the_core_within_a_series(n_jobs):
    ends, signals = [], []

    def work(_):
        try:
            long_search()
            ends.append("finished")
        except RuntimeError:
            ends.append("stopped")

    def interrupt(*_):
        """Signals that wait for the core to return are handled as one."""
        signals.append(None)
        if len(signals) == 3:
            raise KeyboardInterrupt

    before = signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, 0.1, 0.1)
    try:
        with pytest.raises(KeyboardInterrupt):
            list(Scheduler(n_jobs).map(work, slices(2, 1)))
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    assert ends == ["stopped"] * 2 * (n_jobs - 1)


def test_a_short_stretch_of_a_long_series_keeps_its_digits():
    n = 300_000
    stretches = Stretches(np.arange(n, dtype=float), np.ones(n), np.ones(n))
    found = stretches.leverages(np.array([n - 3]), np.array([n]), np.array([n - 1.0]))
    assert found[0] == pytest.approx(1 / 3 + 1 / 2, rel=1e-3)
