"""The mixed model's kernels against dense linear algebra."""

import numpy as np
import pytest
from genecurve._native import core
from genecurve.engines.samples.glm import Glm
from scipy import special, stats

N_SAMPLES, N_GENES = 24, 11


def ein(x):
    return special.exp1(x) + np.log(x) + np.euler_gamma


def soft_fit(counts, x, offset, dispersion):
    glm = Glm.of(x, offset)
    dispersion = np.full(counts.shape[1], dispersion)
    start = glm.finite_coefficients(counts, dispersion, 0.125)
    return glm.fit_soft_logs(counts, dispersion, np.ones(len(x)), start)


def test_the_soft_fit_centres_the_sums_that_define_soft_logs():
    rng = np.random.default_rng(0)
    x, offset = np.c_[np.ones(30), np.arange(30) % 2], rng.uniform(-1, 1, 30)
    means = np.exp(offset[:, None] + rng.normal(2, 2.5, N_GENES))
    counts = rng.poisson(means * rng.lognormal(0, 1, means.shape)).astype(float)
    soft, residuals, counting, sensitivities = soft_fit(counts, x, offset, 0.01)
    shares = np.exp(offset.min() - offset)[:, None]
    kept = np.minimum(shares, 4 * counting)

    @np.vectorize
    def harmonic(count, share):
        k = np.arange(1, count + 1)
        return ((1 - (1 - share) ** k) / k).sum()

    # The last step is taken without evaluating the soft logs again.
    slopes, step = -np.expm1(-kept / counting), x @ soft + offset[:, None] + np.log(counting)
    expected = (harmonic(counts, kept) - ein(kept / counting)) / slopes
    np.testing.assert_allclose(residuals + step, expected, atol=1e-4)
    np.testing.assert_allclose(x.T @ (residuals / (counting + 0.01)), 0, atol=1e-8)
    detected = np.where(kept < shares, (1 - (1 - kept) ** counts) / slopes, 1)
    np.testing.assert_allclose(sensitivities, detected, atol=1e-3)


def test_a_sample_whose_mean_is_near_zero_can_be_left_out():
    group = np.arange(9) // 3
    counts = np.array([[0, 0, 0, 1, 0, 1, 30, 40, 50], [5, 4, 3, 9, 2, 4, 6, 1, 7]], float).T.copy()
    glm, dispersion = Glm.of(np.eye(3)[group], np.zeros(9)), np.full(2, 0.1)
    given = counts, dispersion, np.ones(9), glm.finite_coefficients(counts, dispersion, 0.01)
    whole, informative = (glm.fit_soft_logs(*given, share)[2] for share in (0, 0.1))
    whole[group == 0, 0] = np.inf
    np.testing.assert_array_equal(informative, whole)


def test_peaks_are_mixed_as_by_plain_em():
    rng, prior = np.random.default_rng(2), 0.015
    peak, background, weights = rng.random((2, 7, 30)), rng.random((5, 30)), rng.dirichlet([1] * 30)
    found = core.mix_peaks(*peak, background, weights, prior, 10)
    for place in range(7):
        densities, start = np.vstack([peak[:, place], background]), background @ weights
        shares = np.r_[0.25, 0.25, start / start.sum() / 2]
        for _ in range(10):
            shares *= densities @ (weights / (shares @ densities))
            shares = (shares + prior * np.eye(7)[0]) / (1 + prior)
        for own, expected in zip(found, (shares @ densities, *shares[:2]), strict=True):
            np.testing.assert_allclose(own[place], expected)


@pytest.mark.parametrize("mean", [0.3, 7, 300])
def test_soft_logs_of_poisson_counts_are_unbiased_at_any_depth(mean):
    is_deep = np.arange(4000) % 2
    offset = np.log(10) * is_deep
    quantiles = (np.arange(4000) // 2 + 0.5) / 2000
    counts = stats.poisson.ppf(quantiles, mean * np.exp(offset))[:, None]
    soft = soft_fit(counts, np.c_[np.ones(4000), is_deep], offset, 0.01)[0]
    np.testing.assert_allclose(soft[:, 0], [np.log(mean), 0], atol=2e-3)


def test_soft_log_ratios():
    rates, null = np.random.default_rng(1).lognormal(1, 2.5, (2, 30, N_GENES))
    expected = (ein(rates) - ein(null)) / -np.expm1(-null)
    np.testing.assert_allclose(core.soft_log_ratios(rates, null), expected, 1e-4, 1e-4)


@pytest.fixture(params=[0, 0.6])
def problem(request):
    """Six series of four, with a level and a slope each, and one missing sample per gene."""
    rng, rho = np.random.default_rng(1), request.param
    subject, time = np.repeat(np.arange(6), 4), np.tile(np.arange(4.0), 6)
    levels = np.eye(6)[subject]
    null, tested = np.c_[np.ones(N_SAMPLES), time], np.c_[subject % 2, rng.normal(size=N_SAMPLES)]
    parts = [null, tested, levels, levels * time[:, None]]
    sds, ends = rng.uniform(0.5, 2, N_SAMPLES), np.cumsum([own.shape[1] for own in parts])
    order = np.argsort(-subject, kind="stable")
    gaps = np.where(time > 0, 1, np.inf)
    columns = np.c_[null, tested], np.c_[subject, subject], np.c_[np.ones(N_SAMPLES), time]
    design = core.MixedDesign(
        *(own[order] for own in columns), ends.tolist(), order, sds[order], gaps
    )
    values, counting = rng.normal(size=(N_SAMPLES, N_GENES)), rng.random((N_SAMPLES, N_GENES))
    counting[np.arange(N_GENES), np.arange(N_GENES)] = np.inf
    dispersion = rng.uniform(0.1, 1, (1, N_GENES))
    correlations = (levels @ levels.T) * rho ** abs(time - time[:, None])

    def of_gene(gene):
        seen = np.isfinite(counting[:, gene])
        other, own = dispersion[0, gene] * sds[seen] ** 2, counting[seen, gene]
        lasting = np.sqrt(0.3 * own + 0.8 * other)
        errors = np.outer(lasting, lasting) * correlations[np.ix_(seen, seen)]
        np.fill_diagonal(errors, own + other)
        return values[seen, gene], [own[seen] for own in parts], errors

    noise = np.vstack([dispersion, np.full(N_GENES, rho)])
    return (design, core.Serial(0, 0.3, 0.8, 1), values, counting, noise), of_gene


def test_strata_are_hendersons(problem):
    arguments, of_gene = problem
    squares, dfs, loadings, coordinates, _ = core.analyse_variance(*arguments)
    for gene in range(N_GENES):
        values, parts, errors = of_gene(gene)
        whiten = np.linalg.inv(np.linalg.cholesky(errors))
        values, parts = whiten @ values, [whiten @ own for own in parts]
        spans = [np.hstack(parts[: last + 1]) for last in range(4)]
        hats = [*(own @ np.linalg.pinv(own, 1e-10) for own in spans), np.eye(len(values))]
        _, levels, slopes, residual = np.diff(hats, axis=0)
        untested = np.hstack([parts[0], *parts[2:]])
        within = hats[3] - untested @ np.linalg.pinv(untested, 1e-10)
        assert (coordinates[:, gene] ** 2).sum() == pytest.approx(values @ within @ values)
        for row, stratum in enumerate([residual, levels, slopes]):
            assert squares[row, gene] == pytest.approx(values @ stratum @ values)
            assert dfs[row, gene] == pytest.approx(np.trace(stratum))
        expected = [np.trace(z.T @ own @ z) for own in (levels, slopes) for z in parts[2:]]
        np.testing.assert_allclose(loadings[:, gene], expected, atol=1e-9)


def test_equal_rows_share_their_products():
    rng = np.random.default_rng(4)
    x, sds = rng.normal(size=(4, 3))[np.arange(12) % 4], rng.uniform(0.5, 2, 12)
    values, counting = rng.normal(size=(12, N_GENES)), rng.random((12, N_GENES))
    counting[np.arange(N_GENES), np.arange(N_GENES)] = np.inf
    given = core.Serial(0, 0, 1, 1), values, counting, np.outer([1, 0], np.ones(N_GENES))

    def strata(order):
        random, gaps = (np.empty((12, 0), int), x[:, :0]), np.full(12, np.inf)
        design = core.MixedDesign(x[order], *random, [1, 3], order, sds[order], gaps)
        return np.vstack(core.analyse_variance(design, *given))

    np.testing.assert_allclose(strata(np.argsort(x[:, 0])), strata(np.arange(12)))


def test_the_restricted_likelihood_has_both_determinants():
    rng, time = np.random.default_rng(3), np.cumsum([0, 1, 2, 0.5, 1, 3, 1.0])
    x, gaps = np.c_[np.ones(7), time], np.r_[np.inf, np.diff(time)]
    design = core.MixedDesign(
        x, np.empty((7, 0), int), x[:, :0], [2, 2], np.arange(7), np.ones(7), gaps
    )
    values, noise = rng.normal(size=(7, 3)), np.array([[1, 2, 0.5], [0.2, 0.9, 0.5]])
    found = core.analyse_variance(design, core.Serial(0, 0, 1, 1), values, 0 * values, noise)[4]
    for own, (variance, rho) in zip(found[0], noise.T, strict=True):
        errors = variance * rho ** abs(time - time[:, None])
        determinants = np.linalg.det(errors) * np.linalg.det(x.T @ np.linalg.solve(errors, x))
        assert own == pytest.approx(np.log(determinants))


def test_scores_are_those_of_generalised_least_squares(problem):
    arguments, of_gene = problem
    variances = np.random.default_rng(2).uniform(0.1, 2, (3, N_GENES))
    z, _, shares, root = core.score_mixed(*arguments, variances)
    for gene in range(N_GENES):
        values, (null, tested, *random), errors = of_gene(gene)
        patterns = [errors, *(own @ own.T for own in random)]
        parts = [size * own for size, own in zip(variances[:, gene], patterns, strict=True)]
        x, precision = np.c_[null, tested], np.linalg.inv(sum(parts))
        estimator = np.linalg.solve(x.T @ precision @ x, x.T @ precision)[2:]
        own = root[:, gene].reshape(2, 2)
        np.testing.assert_allclose(own @ estimator @ values, z[:, gene], rtol=1e-7)
        whitened = own @ estimator
        np.testing.assert_allclose(whitened @ sum(parts) @ whitened.T, np.eye(2), atol=1e-8)
        expected = [np.diag(whitened @ part @ whitened.T) for part in parts]
        np.testing.assert_allclose(shares[:, gene], np.ravel(expected), atol=1e-8)
