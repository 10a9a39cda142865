"""Eliminating subjects must give what dense algebra does."""

import genecurve as gc
import numpy as np
import pandas as pd
import pytest
from scipy.stats import f

FORMULA = "~ condition + s(time, k=4) + s(batch, bs='re')"


def uneven_samples(rng, n_people=7):
    """Shuffled, with gaps. Most people are seen in both conditions, and batches cross them."""
    index = pd.MultiIndex.from_product([range(n_people), ["a", "b"], range(5)])
    obs = index.to_frame(False, ["person", "condition", "time"])
    obs = obs.query("person > 0 or condition == 'a'").sample(frac=0.9, random_state=rng)
    return obs.assign(batch=rng.choice(list("xyz"), len(obs))).reset_index(drop=True)


@pytest.mark.parametrize("rho", [0, 0.6])
def test_fits_match_dense_algebra(rho):
    rng = np.random.default_rng(1)
    obs = uneven_samples(rng)
    y = 5 + 3 * rng.normal(size=(len(obs), 3)) + 4 * rng.normal(size=(7, 3))[obs["person"]]
    fit = gc.fit_gam(y, FORMULA, obs=obs, subject="person", rho=rho)
    series, time = fit._solution.series.of_sample, obs["time"].to_numpy()
    correlation = np.equal.outer(series, series) * rho ** np.abs(np.subtract.outer(time, time))
    white = np.linalg.inv(np.linalg.cholesky(correlation))

    matrix = fit.design.rows(fit.design.frame)
    x, gene = white @ matrix, fit.genes.iloc[0]
    penalty = np.zeros(x.shape[1])
    for term in fit.design.terms:
        own = fit.design.columns(term.name)[term.n_free :]
        penalty[own] = gene[f"lambda_{term.name}"] * term.wiggliness
    covariance = np.linalg.inv(x.T @ x / gene["sigma"] ** 2 + np.diag(penalty))
    np.testing.assert_allclose(fit._smoothed.covariance(slice(None))[0], covariance, atol=1e-5)
    found = fit.predict(genes=[gene.name], newdata=fit.design.frame[:4])
    rows = matrix[:4]
    np.testing.assert_allclose(found["se"] ** 2, (rows @ covariance @ rows.T).diagonal(), 1e-4)
    beta = covariance @ x.T @ white @ y[:, 0] / gene["sigma"] ** 2
    np.testing.assert_allclose(found["link"], rows @ beta, atol=0.05 * found["se"].min())

    tested, arrays = fit._solution.unpenalised, fit._arrays
    scale, *variances = arrays["parts"][0].reshape(4, 4).sum(axis=1)
    random = [matrix[:, fit.design.columns(part.name)] for part in tested.random[::-1]]
    errors = scale * correlation + sum(v * z @ z.T for v, z in zip(variances, random, strict=True))
    weighted = np.linalg.solve(errors, tested.fixed).T
    covariance = np.linalg.inv(weighted @ tested.fixed)
    np.testing.assert_allclose(fit._evidence.posterior.mean[0], covariance @ weighted @ y[:, 0])
    np.testing.assert_allclose(fit._evidence.at(slice(None)).covariance[0], covariance, atol=1e-9)


@pytest.mark.parametrize(
    "formula",
    [
        "~ s(time, k=4) + s(time, k=4, by=condition)",
        "~ s(time, k=4, by=condition) + s(subject, bs='re')",
        "~ s(time, k=4, by=condition) + s(batch, bs='re')",
    ],
)
def test_eliminating_conditions_changes_no_result(formula, monkeypatch):
    samples = gc.simulate.timecourse(n_genes=20, n_conditions=5, responsive=0.5, subject_sd=0.2)
    samples = samples[np.random.default_rng(4).permutation(len(samples))[5:]].copy()
    samples.obs["batch"] = np.resize(list("xyz"), len(samples))

    def results():
        fit = gc.fit_gam(samples, formula, subject=False)
        tables = fit.summary(), fit.summary("wood"), fit.predict(n_points=5)
        return fit._smoothed.layout.n_shared, tables

    narrow, found = results()
    monkeypatch.setattr("genecurve.design.subjects._MANY_CURVES", 99)
    wide, expected = results()
    assert narrow < wide
    for ours, dense in zip(found, expected, strict=True):
        pd.testing.assert_frame_equal(ours, dense, rtol=1e-4, atol=1e-6)


def test_a_random_level_has_the_f_test_of_its_analysis_of_variance():
    rng = np.random.default_rng(2)
    obs = uneven_samples(rng)
    y = rng.normal(size=len(obs))
    found = gc.fit_gam(y, "~ time + s(person, bs='re')", obs=obs).summary().iloc[-1]
    designs = np.c_[np.ones(len(y)), obs["time"]], np.c_[np.eye(7)[obs["person"]], obs["time"]]
    without, within = (np.linalg.lstsq(x, y, rcond=None)[1][0] for x in designs)
    ratio = (without - within) / 6 / (within / (len(y) - 8))
    assert found["pvalue"] == pytest.approx(f.sf(ratio, 6, len(y) - 8))


def test_random_levels_of_uneven_depth_hold_their_level():
    rng = np.random.default_rng(3)
    obs = uneven_samples(rng, 12)
    depth = rng.normal(0, 1, 12)[obs["person"]]
    means = np.exp(depth[:, None] + rng.uniform(2.5, 5, 4000))
    counts = rng.poisson(means * rng.gamma(20, 1 / 20, means.shape))
    table = gc.fit_gam(counts, FORMULA, obs=obs, subject="person", offset=depth).summary()
    for _, pvalues in table.groupby("term")["pvalue"]:
        assert 0.025 < (pvalues < 0.05).mean() < 0.065
        assert (pvalues < 0.001).mean() <= 0.0035


def test_what_is_stored_grows_linearly_with_subjects():
    def stored(n_subjects):
        samples = gc.simulate.timecourse(n_replicates=n_subjects, n_genes=3, subject_sd=0.2)
        fit = gc.fit_timecourse(samples, "time", subject="subject", offset="log_depth")
        return sum(each.size for each in [*fit._arrays.values(), fit._evidence.posterior.packed])

    assert stored(80) < 4 * stored(20)
