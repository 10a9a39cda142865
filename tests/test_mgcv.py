from pathlib import Path

import genecurve as gc
import numpy as np
import pandas as pd
import pytest

FIXTURES = Path(__file__).parent / "fixtures"
MODELS = {
    "nb": {},
    "shared": {"smoothing": "shared"},
    "covariates": {"covariates": "~ batch + age"},
    "poisson": {"family": "poisson"},
    "gaussian": {"offset": None},
}


@pytest.mark.parametrize("model", MODELS)
def test_agrees_with_mgcv(model):
    cells = pd.read_csv(FIXTURES / "cells.csv")
    theirs = pd.read_csv(FIXTURES / "mgcv.csv").query("model == @model").reset_index()
    values = cells.filter(like="gene")
    fit = gc.fit_lineages(
        np.log1p(values) if model == "gaussian" else values,
        "pseudotime",
        "lineage",
        obs=cells,
        knots=[0, 0.15, 0.35, 0.5, 0.65, 0.8, 1],
        dispersion="gene",
        **{"offset": "log_depth", **MODELS[model]},
    )
    ours = fit.predict(theirs["pseudotime"].unique())
    errors = pd.DataFrame(
        {
            "link": (ours["link"] - theirs["link"]) / theirs["se"],
            "se": ours["se"] / theirs["se"] - 1,
        }
    )
    errors = errors.abs().groupby(theirs["gene"]).max()
    genes = theirs.groupby("gene").first()
    close = (errors["link"] < 0.05) & (errors["se"] < 0.03)
    close &= ((fit.genes["edf"] - genes["edf"]).abs() < 0.1)[close.index]
    if fit.family == "nb":
        close &= ((fit.genes["theta"] / genes["theta"] - 1).abs() < 0.01)[close.index]
        close &= ((fit.genes["loglik"] - genes["loglik"]).abs() < 0.1)[close.index]
    # Where the REML score has two minima, the two programs may settle in different ones.
    assert (~close).sum() <= 1
