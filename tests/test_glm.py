"""The kernels that work across genes, against slow and obvious versions."""

import math

import numpy as np
import pytest
import statsmodels.api as sm
from genecurve._native import core
from genecurve.engines.samples.glm import Glm
from genecurve.stats.effect_prior import shrink_effects
from genecurve.stats.peers.dispersion import LOG_GRID, peaks
from genecurve.stats.peers.independent_filter import worth_testing
from genecurve.stats.peers.limma import robust_prior
from genecurve.stats.results import benjamini_hochberg
from genecurve.stats.trends import Trend
from scipy.optimize import minimize_scalar
from scipy.special import betaincc
from scipy.stats import chi2, f, nbinom, norm, rankdata


@pytest.fixture(params=[0, 1, 6])
def problem(request):
    """Crossed factors, whose factorisation fills in, and numbers. 11 genes fill no whole pack."""
    rng, rows = np.random.default_rng(request.param), np.arange(36)
    factors = [np.eye(size)[codes][:, 1:] for size, codes in ((4, rows % 4), (5, rows // 8))]
    x = np.column_stack([np.ones(36), *factors, rng.normal(size=(36, request.param))])
    offset, dispersion = rng.normal(0, 0.5, 36), rng.lognormal(-2, 1, 11)
    beta = rng.normal(0, 0.3, (x.shape[1], 11))
    beta[0] = np.linspace(2, 12, 11)
    rates = rng.gamma(1 / dispersion, np.exp(x @ beta + offset[:, None]) * dispersion)
    return x, offset, dispersion, rng.poisson(rates) + 0.0


def slow_fit(y, x, offset, dispersion):
    family = sm.families.NegativeBinomial(alpha=dispersion)
    return sm.GLM(y, x, family, offset=offset).fit(tol_criterion="params", atol=1e-8)


def test_fits_and_variances_are_those_of_statsmodels(problem):
    x, offset, dispersion, counts = problem
    glm = Glm.of(x, offset)
    beta, converged, deviance, df = glm.fit_counts(counts, dispersion)
    variances = glm.variances(glm.count_weights(beta, dispersion, 0), np.eye(len(beta)))
    assert converged.all()
    for gene, y in enumerate(counts.T):
        slow = slow_fit(y, x, offset, dispersion[gene])
        np.testing.assert_allclose(beta[:, gene], slow.params, atol=1e-5)
        np.testing.assert_allclose(variances[:, gene], slow.bse**2, rtol=1e-4)
        assert (deviance[gene], df[gene]) == pytest.approx((slow.deviance, slow.df_resid))


@pytest.mark.parametrize("refit", [True, False])
def test_the_profile_is_the_cox_reid_likelihood(problem, refit):
    x, offset, dispersion, counts = problem
    glm = Glm.of(x, offset)
    fixed = None if refit else glm.fit_counts(counts, dispersion)[0]
    profile = glm.profile(counts, LOG_GRID, fixed)

    def slow(log_dispersion):
        alpha = np.exp(log_dispersion)
        mean = slow_fit(y, x, offset, alpha if refit else dispersion[gene]).mu
        information = x.T * (mean / (1 + alpha * mean)) @ x
        loglik = nbinom.logpmf(y, 1 / alpha, 1 / (1 + alpha * mean)).sum()
        return loglik - np.linalg.slogdet(information)[1] / 2

    for gene in (0, 10):
        y, points = counts[:, gene], [8, 12, 16, 19]
        expected = np.diff([slow(LOG_GRID[point]) for point in points])
        np.testing.assert_allclose(np.diff(profile[points, gene]), expected, atol=1e-4)
    best = minimize_scalar(lambda value: -slow(value), bounds=(-7, 2)).x
    assert peaks(profile, LOG_GRID)[gene] == pytest.approx(best, abs=4e-3)


def test_weighted_fits_are_least_squares(problem):
    x, offset, _, counts = problem
    values, weights = np.log1p(counts), np.random.default_rng(0).lognormal(size=counts.shape)
    beta, squares = Glm.of(x, offset).fit_weighted(values, weights)
    for gene in range(counts.shape[1]):
        slow = sm.WLS(values[:, gene], x, weights[:, gene]).fit()
        np.testing.assert_allclose([*beta[:, gene], squares[gene]], [*slow.params, slow.ssr])


def test_wild_counts_converge_whatever_their_neighbours():
    rng = np.random.default_rng(1)
    x = np.column_stack([np.ones(12), np.arange(12) % 2, rng.normal(size=(12, 2))])
    counts = np.floor(rng.lognormal(0, 5, (12, 2000)) * (rng.random((12, 2000)) < 0.6))
    glm, dispersion = Glm.of(x, rng.normal(size=12)), rng.lognormal(-2, 2, 2000)
    _, converged, deviance, _ = glm.fit_counts(counts, dispersion)
    assert converged.mean() > 0.995
    assert np.isfinite(deviance).all()
    np.testing.assert_array_equal(glm.fit_counts(counts[:, 1:], dispersion[1:])[2], deviance[1:])


def test_an_all_zero_group_gives_no_degrees_of_freedom():
    counts = np.array([[0, 0, 0, 5, 9, 4], [0, 1, 0, 5, 9, 4]], float).T.copy()
    glm = Glm.of(np.column_stack([np.ones(6), np.arange(6) >= 3]), np.zeros(6))
    assert list(glm.fit_counts(counts, np.full(2, 0.1))[3]) == [2, 4]


@pytest.mark.parametrize(("size", "decimals"), [(7, 9), (500, 9), (500, 1)])
def test_lowess_is_clevelands(size, decimals):
    rng = np.random.default_rng(size)
    x = rng.normal(size=size).round(decimals)
    y = np.sin(2 * x) + rng.standard_t(3, size) / 3
    slow = sm.nonparametric.lowess(y, x, 0.9 if size < 10 else 0.4, delta=np.ptp(x) / 100)
    trend = Trend.lowess(x, y, 0.9 if size < 10 else 0.4)
    np.testing.assert_allclose(trend.at(slow[:, 0]), slow[:, 1], atol=1e-6)


def test_the_robust_prior_ignores_hypervariable_genes_and_spares_them():
    rng = np.random.default_rng(2)
    abundance, dfs = rng.random(10_000), rng.choice([2.0, 4.0], 10_000, p=[0.1, 0.9])
    true = np.exp(abundance) * 10 / rng.chisquare(10, 10_000)
    true[:100] *= 100
    prior = robust_prior(true * rng.chisquare(dfs) / dfs, dfs, abundance)
    assert np.median(prior.df) == pytest.approx(10, rel=0.2)
    assert np.median(prior.df[:100]) < 1
    np.testing.assert_allclose(prior.variance, np.exp(abundance), rtol=0.15)


def test_shrunken_effects_are_near_the_true_posterior_mean():
    rng = np.random.default_rng(3)
    se, true = rng.lognormal(-1, 0.5, 8000), rng.normal(size=8000) * (rng.random(8000) < 0.2)
    effect = true + se * rng.normal(size=8000)
    slab, spike = 0.2 * norm.pdf(effect, 0, np.hypot(1, se)), 0.8 * norm.pdf(effect, 0, se)
    oracle = slab / (slab + spike) * effect / (1 + se**2)
    assert np.sqrt(np.mean((shrink_effects(effect, se) - oracle) ** 2)) < 0.03


def test_independent_filtering_drops_genes_with_no_power():
    rng = np.random.default_rng(4)
    means = rng.random(5000)
    pvalues = norm.sf(rng.normal(size=5000) + 3 * (means > 0.6) * (rng.random(5000) < 0.3))
    kept = worth_testing(pvalues, means, 0.05)
    assert 0.4 < means[kept].min() < 0.62
    found = [(benjamini_hochberg(own) < 0.05).sum() for own in (pvalues[kept], pvalues)]
    assert found[0] > 1.1 * found[1]


@pytest.mark.parametrize("size", [1, 2, 7, 69])
@pytest.mark.parametrize("df", [0.5, 3, 14.3, 1e4, 1e8, np.inf])
def test_f_tails_are_scipys(size, df):
    stat = np.append(0, np.geomspace(1e-9, 900, 202))
    expected = chi2.sf(stat, size)
    if df < np.inf:  # Older SciPy's f.sf rounds to 1 for a tiny statistic.
        near = betaincc(size / 2, df / 2, stat / (stat + df))
        expected = np.where(stat < 1, near, f.sf(stat / size, size, df))
    found = core.log_f_tail(stat[None], size, np.full((1, len(stat)), float(df)))[0]
    np.testing.assert_allclose(found, np.log(expected), rtol=0, atol=2e-8)


def test_f_tails_pass_underflow_and_keep_missing_values():
    found = core.log_f_tail(np.array([[1e6, np.nan, 1]]), 1, np.array([[np.inf, 3, np.nan]]))[0]
    np.testing.assert_allclose(found, [np.log(2) + norm.logsf(1e3), np.nan, np.nan])


@pytest.mark.parametrize(("n_genes", "mean"), [(3, 1), (13, 3), (200, 1), (5000, 100)])
def test_trimmed_log_ratios_are_those_by_ranks(n_genes, mean):
    rng = np.random.default_rng(n_genes)
    counts = rng.poisson(mean * rng.exponential(size=n_genes), (20, n_genes)) + np.eye(1, n_genes)
    totals = counts.sum(axis=1) + 1
    for sample, found in enumerate(core.trimmed_log_ratios(counts, totals, 0)):
        pair, sizes = counts[[sample, 0]], totals[[sample, 0], None]
        pair = pair[:, pair.all(axis=0)]
        ratios, kept, n = np.divide(*pair / sizes), True, pair.shape[1]
        abundance = [sum(map(math.log2, both)) for both in (pair / sizes).T]
        for ranks, cut in (rankdata(ratios), int(0.3 * n)), (rankdata(abundance), int(0.05 * n)):
            kept &= (cut + 0.5 < ranks) & (ranks < n - cut + 0.5)
        weights = kept / (1 / pair - 1 / sizes).sum(axis=0)
        assert found == pytest.approx(weights @ np.log(ratios) / (weights.sum() or 1), abs=1e-12)
