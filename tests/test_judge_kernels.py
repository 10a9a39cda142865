"""The judge's kernels against their slow twins."""

from dataclasses import replace

import numpy as np
import pytest
import slow_judge as slow
from genecurve._native import core
from genecurve.engines.series.examiner import Examiner
from genecurve.engines.series.judge import Judge, Verdict
from genecurve.engines.series.mixture import NoiseMixture
from genecurve.engines.series.noise import INDEPENDENT, Drift, possible_drifts
from genecurve.engines.series.screen import StepScreen
from genecurve.engines.series.series import Series
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import logsumexp

N_GENES = 29  # No whole number of registers or tiles.
CHECKED = range(0, N_GENES, 4)
DRIFTS = (INDEPENDENT, Drift(0.6, 0.7), Drift(0.9, 0.95), Drift(1, 0.4), Drift(0.3, 0.95))


def plain_series(time):
    n = len(time)
    return Series("gaussian", np.arange(n), time, 0 * time, np.ones(n), np.empty((n, 0)), "t")


def study(n, n_times):
    """A judge of uneven times with subjects, weights and covariates, and what it examined."""
    rng = np.random.default_rng(0)
    time, subjects = np.sort(np.arange(n) % n_times) ** 1.5, rng.integers(0, 3, n)
    series = replace(plain_series(time), weights=rng.uniform(0.5, 2, n), subjects=subjects)
    series = series.with_covariates(rng.normal(size=(n, 2)))
    shapes = np.array([np.sqrt(series.unit_time), series.ranks >= n_times / 2])
    values = rng.normal(size=(N_GENES, n)) + rng.normal(0, [20, 6], (N_GENES, 2)) @ shapes
    judge = Judge(StepScreen(series), None, NoiseMixture.unlearnt(DRIFTS), 0.05)
    return judge, judge._as_if_independent(values, False, None)


@pytest.mark.parametrize("position", [0, 1, 3])
@pytest.mark.parametrize(("n", "n_times"), [(12, 4), (21, 9), (24, 24)])
def test_a_ruling_is_that_of_dense_algebra(n, n_times, position):
    judge, found = study(n, n_times)
    found = replace(found, drift=np.full(N_GENES, position))
    series, noise = judge.series, slow.Noise(judge.series, DRIFTS[position])
    ruling, searched = judge.rule(found, np.arange(N_GENES), Verdict), judge.searched(found)
    assert ruling.jump[CHECKED].any() or n_times < 24
    for gene in CHECKED:
        y, evidence = searched["working"][gene], ruling.evidence[gene]
        line = noise.evidence(noise.left(y, series.time), 1) + np.log(3 / 2)
        smooth = logsumexp(slow.smooth_logs(series, noise, y)) + np.log(2 / 3)
        bend = slow.bend_evidence(series, noise, y)
        n_columns, log_prior = searched["staircase_terms"][gene]
        step = noise.evidence(noise.left(y, searched["staircase"][gene]), max(n_columns, 1))
        step += log_prior
        if ruling.jump[gene]:
            step = slow.jump_evidence(series, noise, y, ruling.jump[gene])
        elif not searched["has_clean_step"][gene, 0]:
            step = min(step, smooth)
        assert_allclose(evidence, [0, line, smooth, bend, step], atol=1e-6)
        if np.array_equal(y, found.adjusted[gene]):
            curve = slow.smooth_curve(series, noise, y, np.exp(-judge.kappa(found)[gene]))
            assert_allclose([ruling.link[gene], ruling.se[gene]], curve, atol=1e-5)


def test_a_ruling_has_the_same_digits_in_any_company():
    judge, found = study(24, 24)
    found = replace(found, drift=np.arange(N_GENES) % 2)
    whole = judge.rule(found, np.arange(N_GENES), Verdict)
    assert 0 < np.count_nonzero(whole.jump) < N_GENES
    for rows in (np.arange(0), np.arange(3, 4), np.arange(7, 21)):
        for part, own in zip(judge.rule(found, rows, Verdict), whole, strict=True):
            assert_array_equal(part, own[rows])


@pytest.mark.parametrize(("n", "n_times"), [(21, 9), (110, 10)])
def test_the_evidence_for_drifts_is_that_of_dense_algebra(n, n_times):
    judge, found = study(n, n_times)
    series, searched, logs = judge.series, judge.searched(found), judge._noise_logs(found)
    for gene in CHECKED:
        y, (n_columns, log_prior) = searched["working"][gene], searched["staircase_terms"][gene]
        expected = []
        for noise in (slow.Noise(series, own) for own in DRIFTS):
            steps = noise.by_strength(noise.left(y, searched["staircase"][gene]), max(n_columns, 1))
            line = noise.by_strength(noise.left(y, series.time), 1)
            curves = np.hstack(
                [0, *slow.polynomial_logs(series, noise, y), steps + log_prior, line]
            )
            expected.append(noise.log_likelihood(y) + curves)
        own = logs[gene, :, : len(curves)]
        # The likelihoods are known but for a constant.
        assert_allclose(own - own[0, 0], np.array(expected) - expected[0][0], atol=1e-5)


@pytest.mark.parametrize("position", [0, 2])
def test_the_tests_are_those_of_generalised_least_squares(position):
    judge, found = study(24, 12)
    series, noise, screened = (
        judge.series,
        slow.Noise(judge.series, DRIFTS[position]),
        found.screened,
    )
    wanted, count = np.tile(np.arange(len(DRIFTS)) == position, (N_GENES, 1)), noise.df + 1

    steps = 1.0 * (series.ranks[:, None] >= judge.screen.places)
    gaps = -np.log(np.abs(np.diag(noise.unit(steps).T @ noise.unit(steps), 1)))
    single = [min(noise.left(y, own) for own in steps.T) for y in screened["working"]]
    several = list(map(noise.left, screened["working"], screened["staircase"]))
    gains = -count * np.log([single, several])
    expected = core.log_step_tail(*gains, screened["n_steps"][:, 0], count, gaps, 1)
    assert_allclose(judge.native.step_log_pvalues(screened, wanted)[:, position], expected)

    time, line = series.unit_time, noise.unit(series.time)
    hinges = noise.whiten @ np.maximum(time[:, None] - np.unique(time)[1:-1], 0)
    hinges -= np.outer(line, line @ hinges)
    hinges /= np.linalg.norm(hinges, axis=0)
    lengths = np.full(N_GENES, np.arccos(np.abs(np.diag(hinges.T @ hinges, 1))).sum())
    hinge = np.maximum(time - 0.4, 0)
    left = [noise.left(y, time, hinge) / noise.left(y, time) for y in screened["working"]]
    expected = core.log_bend_tail(-count * np.log(left), lengths, count, count - 3)
    log_p = judge.native.bend_log_pvalues(screened["working"], np.full((N_GENES, 1), 0.4), wanted)
    assert_allclose(log_p[:, position], expected)


@pytest.mark.parametrize(("count", "added"), [(4, 1), (7, 2), (24, 1), (3000, 2)])
@pytest.mark.parametrize("gap", [0.02, 0.4])
def test_the_tail_of_the_best_step(count, added, gap):
    gains, gaps = np.linspace(1e-3, 8, 160, endpoint=False) ** 2, gap * np.linspace(1, 2, 20)
    log_p = core.log_step_tail(gains, gains, np.ones(160), count, gaps, added)
    expected = -np.expm1(np.log1p(-slow.step_tails(gains, count, gaps, added)) / 0.9)
    assert_allclose(log_p, np.log(expected), atol=1e-7)


def test_the_tails_of_staircases_and_bends():
    gains, n_steps = np.linspace(60, 200, N_GENES), 2 + np.arange(N_GENES) % 3
    log_p = core.log_step_tail(0 * gains, gains, n_steps, 30, np.full(20, 0.1), 1)
    assert_allclose(log_p, np.log(slow.staircase_bound(gains, n_steps, 30, 21) / 0.9), atol=1e-5)

    gains = np.geomspace(0.01, 300, N_GENES)
    ends = stats.f.sf(27 * np.expm1(gains / 30), 1, 27)
    expected = np.minimum(ends + 2 / np.pi * np.exp(-13 * gains / 30), 1)
    assert_allclose(core.log_bend_tail(gains, np.full(N_GENES, 2), 30, 27), np.log(expected))


def test_a_product_is_taken_row_by_row():
    rows, matrix = np.split(np.random.default_rng(0).normal(size=(N_GENES + 7, 7)), [N_GENES])
    product = core.each_times(rows, matrix)
    assert_allclose(product, rows @ matrix)
    assert_array_equal(core.each_times(rows[3:9], matrix), product[3:9])


def test_the_screen_finds_clean_steps_and_the_largest_jump():
    rng, series = np.random.default_rng(0), plain_series(np.repeat(np.arange(9.0), 3))
    levels = (rng.normal(0, 6, (200, 9)) * (rng.random((200, 9)) < 0.4)).cumsum(axis=1)
    found = StepScreen(series).run(levels[:, series.ranks] + rng.normal(size=(200, 27)))
    is_clean = slow.has_clean_step(series, found["staircase"])
    assert 0.1 < is_clean.mean() < 0.95
    assert_array_equal(found["has_clean_step"][:, 0], is_clean)
    jumps = slow.largest_jumps(series, found["working"], found["staircase"])
    assert_array_equal(found["largest_jump"][:, 0], jumps)


def test_only_drifts_that_cannot_win_are_given_up():
    series, noise = plain_series(np.arange(20.0)), np.random.default_rng(0).normal(size=(40, 21))
    mixture = NoiseMixture.unlearnt(possible_drifts(series, False, False))
    values = noise[:, 1:] + 0.5 * noise[:, :-1]
    logs = Examiner(StepScreen(series), None, mixture).noise_logs(values)
    expected = np.array(
        [slow.likelihood_alone(own, mixture.curve_shares, 60) for own in logs.swapaxes(0, 1)]
    )
    wanted = np.quantile(expected, 0.8) - 1e-6
    found = np.array([mixture._likelihood_alone(own, wanted) for own in logs.swapaxes(0, 1)])
    is_given_up = np.isinf(found)
    assert is_given_up.any()
    assert (expected < wanted)[is_given_up].all()
    assert_allclose(found[~is_given_up], expected[~is_given_up])
