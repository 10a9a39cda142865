"""The judge's kernels against their slow twins."""

import numpy as np
import pytest
import slow_judge as slow
from genecurve._native import core
from genecurve.engines.series.examiner import Examiner
from genecurve.engines.series.mixture import NoiseMixture
from genecurve.engines.series.noise import Drift, Whitener, possible_drifts
from genecurve.engines.series.screen import StepScreen
from genecurve.engines.series.series import Series
from genecurve.stats.marginal import RandomCurves, each_times, marginal, unit_rows
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import ortho_group

N_GENES = 29  # No whole number of registers or tiles.


def plain_series(time):
    n = len(time)
    return Series("gaussian", np.arange(n), time, 0 * time, np.ones(n), np.empty((n, 0)), "t")


def check(kernel, expected, *rows):
    """The kernel gives these arrays, and a gene's digits are the same in any company."""

    def run(genes):
        found = kernel(*(own[genes] for own in rows))
        return found if isinstance(found, tuple) else (found,)

    whole = run(slice(None))
    for own, right in zip(whole, expected, strict=True):
        assert_allclose(own, right, rtol=1e-9, atol=1e-9)
    for genes in (slice(0, 0), slice(3, 4), slice(7, 21)):
        for part, own in zip(run(genes), whole, strict=True):
            assert_array_equal(part, own[genes])


@pytest.mark.parametrize("drift", [Drift(0, 0), Drift(0.6, 0.7), Drift(0.9, 0.95), Drift(1, 0.4)])
def test_whitening_is_generalised_least_squares(drift):
    rng, n = np.random.default_rng(0), 21
    time, subjects = np.sort(rng.integers(0, 9, n)).astype(float), rng.integers(0, 3, n)
    weights, covariates = rng.uniform(0.5, 2, n), rng.normal(size=(n, 2))
    series = Series("gaussian", np.arange(n), time, 0 * time, weights, covariates, "t", subjects)
    whitener, (y, x) = Whitener(series, drift), rng.normal(size=(2, N_GENES, n))

    precision = np.linalg.inv(slow.noise_covariance(series, drift))
    nuisance = np.column_stack([np.ones(n), covariates])
    information = nuisance.T @ precision @ nuisance
    metric = precision - precision @ nuisance @ np.linalg.solve(information, nuisance.T @ precision)
    check(lambda rows: whitener.back(whitener(rows)), [y @ metric], y)
    yy, xy, xx = (np.vecdot(a @ metric, b) for a, b in ((y, y), (x, y), (x, x)))
    check(whitener.unexplained, [1 - xy**2 / xx / yy], unit_rows(whitener(y)), x)
    logs = np.linalg.slogdet(precision)[1], np.linalg.slogdet(information)[1], np.log(weights).sum()
    assert whitener.log_volume == pytest.approx((logs[0] - logs[1] - logs[2]) / 2)


@pytest.mark.parametrize("df", [4, 23, 5000])
def test_the_evidence_of_columns(df):
    rng, own = np.random.default_rng(0), marginal(df)
    left, counts = np.geomspace(1e-13, 1, N_GENES), 1.0 * rng.integers(0, 4, N_GENES)
    check(own.by_strength, [slow.by_strength(left, counts, df)], left, counts)
    check(own.over_strengths, [slow.over_strengths(left, counts, df)], left, counts)

    genes, columns = unit_rows(rng.normal(size=(N_GENES, 7))), unit_rows(rng.normal(size=(10, 7))).T
    genes[0], before = columns[:, 3], rng.uniform(0.9, 1, N_GENES)
    check(lambda rows: each_times(rows, columns), [genes @ columns], genes)
    expected = slow.over_places(before[:, None] - (genes @ columns) ** 2, 2, df)
    check(lambda rows, left: own.over_places(rows, columns, left, 2), [expected], genes, before)


@pytest.mark.parametrize("df", [12, 5000])
def test_the_evidence_of_random_curves(df):
    rng = np.random.default_rng(0)
    shares = np.power.outer([0.8, 0.3, 0.05], np.arange(9))
    shares[2, 6:] = 0
    given = shares, ortho_group.rvs(11, 3, rng)[:, :9], np.log([0.2, 0.3, 0.5]), df
    fast, twin = RandomCurves(*given).native(), slow.RandomCurves(*given)
    y, x = unit_rows(rng.normal(size=(2, N_GENES, 13)))
    y, x, products = y[:, :11], x[:, :11], np.vecdot(y, x)
    check(fast.by_strength, [twin.by_strength(y).reshape(N_GENES, -1)], y)
    check(fast.weigh, twin.weigh(y), y)
    check(fast.with_jump, [twin.with_jump(y, x, products)], y, x, products)


def test_kriging():
    rng, time = np.random.default_rng(0), np.linspace(0, 1, 10)
    kernels = np.exp(
        -(np.subtract.outer(time, time) ** 2) / np.array([0.01, 0.1, 1])[:, None, None]
    )
    weights, responses = rng.lognormal(0, 2, (N_GENES, 3)), rng.normal(size=(N_GENES, 10))
    noises, triangles = rng.lognormal(size=(N_GENES, 10)), kernels[:, *np.tril_indices(10)]
    expected = slow.krige(np.tensordot(weights, kernels, 1), responses, noises)
    check(
        lambda own, *rest: core.krige(own, triangles, *rest), expected, weights, responses, noises
    )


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
    wanted = np.full(len(expected), np.quantile(expected, 0.8) - 1e-6)
    found = mixture._likelihoods_alone(logs, wanted)
    is_given_up = np.isinf(found)
    assert is_given_up.any()
    assert (expected < wanted)[is_given_up].all()
    assert_allclose(found[~is_given_up], expected[~is_given_up])
