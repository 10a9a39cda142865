from pathlib import Path

import genecurve as gc
import numpy as np
import pandas as pd
import pytest
from gam_agreement import MODELS, agreement, fit_model
from genecurve._native import core

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.mark.parametrize("model", MODELS.index)
def test_agrees_with_mgcv(model):
    samples = pd.read_csv(FIXTURES / "samples.csv")
    theirs = pd.read_csv(FIXTURES / "mgcv_gam.csv").query("model == @model")
    close = agreement(fit_model(model, samples.filter(like="gene"), samples), samples, theirs)
    assert len(close) >= 10
    # Where the score has two minima, the two programs may settle in different ones.
    assert (~close.all(axis=1)).sum() <= (2 if "gamm" in model else 1)


def test_tmm_and_log_cpm_match_edger():
    counts, theirs = pd.read_csv(FIXTURES / "tmm_counts.csv"), pd.read_csv(FIXTURES / "tmm.csv")
    fit = gc.fit_gam(counts, "~ x", obs=pd.DataFrame({"x": range(6)}))
    np.testing.assert_allclose(np.exp(fit.offset) / counts.sum(axis=1), theirs["factor"], rtol=2e-3)
    np.testing.assert_allclose(gc.log_cpm(counts).iloc[:, 0], theirs["first_gene"], atol=3e-3)


@pytest.mark.parametrize(("rho", "shares"), [(0.7, (1, 1)), (0.4, (0.2, 0.8)), (0, (1, 1))])
def test_whitening_matches_the_dense_covariance(rho, shares):
    rng = np.random.default_rng(0)
    time, subject = np.cumsum(rng.uniform(0.2, 3, 14)), np.arange(14) // 5
    gaps = np.where(np.diff(subject, prepend=-1) == 0, np.diff(time, prepend=0), np.inf)
    z, counting = rng.normal(size=14), rng.random(14)
    lasting = np.sqrt(shares[0] * counting + shares[1] * 0.3)
    covariance = np.outer(lasting, lasting) * rho ** np.abs(np.subtract.outer(time, time))
    covariance *= np.equal.outer(subject, subject)
    np.fill_diagonal(covariance, counting + 0.3)
    root, serial = np.linalg.cholesky(covariance), core.Serial(rho, *shares, 1)
    white_z = np.linalg.solve(root, z)
    np.testing.assert_allclose(
        core.whiten(gaps, z[None], counting[None], [0.3], [rho], serial)[0], white_z
    )
