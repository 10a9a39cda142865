import genecurve as gc
import numpy as np
import pandas as pd


def assert_calibrated(table):
    pvalues = table["pvalue"].to_numpy()
    assert len(pvalues) >= 4000
    assert not np.isnan(pvalues).any()
    assert 0.03 <= (pvalues < 0.05).mean() <= 0.065, (pvalues < 0.05).mean()
    assert (pvalues < 0.001).mean() <= 0.0035, (pvalues < 0.001).mean()


def well_seen(fit, table):
    return table[fit.genes["n_detected"] >= 20]


def draw(mean, theta=4.0, seed=0):
    rng = np.random.default_rng(seed)
    return rng.poisson(rng.gamma(theta, mean / theta))


def layout(n_cells, n_lineages=1, seed=0):
    rng = np.random.default_rng(seed)
    lineage = (np.arange(n_cells) % n_lineages + 1).astype(str)
    return pd.DataFrame({"t": rng.random(n_cells), "lineage": lineage})


def fit_means(obs, means, theta=4.0, **options):
    """Fits genes drawn around the given means, one per entry of a dict."""
    counts = {
        name: draw(np.broadcast_to(mean, len(obs)), theta, seed)
        for seed, (name, mean) in enumerate(means.items())
    }
    options = {"offset": None, "weights": "lineage", **options}
    return gc.fit_lineages(pd.DataFrame(counts), "t", obs=obs, **options)
