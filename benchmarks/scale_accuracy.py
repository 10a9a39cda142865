"""Nodes against cells, and null rates, at 100,000 cells. Arguments: "agreement" or "nulls"."""

import sys
from typing import Any

from common import gc, rates, row

import numpy as np
import pandas as pd
from atlas import simulate, soft_weights
from scipy import sparse

N_CELLS = 100_000


def hard_genes(obs: pd.DataFrame, n_genes: int, rng: np.random.Generator) -> sparse.csc_matrix:
    """From 10 counts in all to 3,000 a cell: flat, waves, 150-fold switches, and off in part."""
    time, columns = obs["time"].to_numpy(), []
    for gene, mean in enumerate(np.geomspace(1e-4, 3000, n_genes)):
        switch, theta = rng.uniform(0.2, 0.8), np.exp(rng.uniform(-1, 4))
        wave = np.sin(5 * time + gene + obs["lineage"].cat.codes)
        shapes = 0, wave, 2.5 * np.tanh(50 * (time - switch)) - 1.5, -10 * (time < switch)
        link = shapes[gene % 4] + obs["log_depth"] + 0.2 * obs["score"]
        columns.append(rng.poisson(rng.gamma(theta, mean * np.exp(link) / theta)))
    return sparse.csc_matrix(np.column_stack(columns))


def agreement() -> None:
    rng, obs = np.random.default_rng(11), simulate(N_CELLS, 20, 0.1, seed=11).obs
    obs["log_depth"] = np.r_[-7, -6, -5, -4, 4, 5, 6, 7, rng.normal(0, 0.6, N_CELLS - 8)]
    counts, soft = hard_genes(obs, 80, rng), soft_weights(obs)
    lineages, fork = {"weights": "lineage"}, {"branch": "lineage", "branchpoint": 0.3}
    row("model", "genes on nodes", "curves, SE", "theta, %", "statistics, % (of 5 or more)")
    for name, options in {
        "2 lineages": lineages,
        "2 lineages, each gene's own theta": {**lineages, "dispersion": "gene"},
        "soft weights": {"weights": soft},
        "2 conditions, 8 donors": {**lineages, "condition": "condition", "donor": "donor"},
        "a continuous covariate": {**lineages, "covariates": "score"},
        "a fork, df=3": {**fork, "df": 3},
        "a fork, uncertain branches": {**fork, "branch": 0.02 + 0.96 * soft},
    }.items():
        fit: Any = gc.fit_branches if "branch" in options else gc.fit_lineages
        nodes, cells = (
            fit(
                counts,
                "time",
                obs=obs,
                offset="log_depth",
                method=method,
                **{"donor": False} | options,
            )
            for method in ("auto", "cells")
        )
        ours, theirs = nodes.predict(), cells.predict()
        gaps, used = [], nodes.genes["method"].value_counts()
        for test in ["divergence"] if "branch" in options else ["association", "pattern", "end"]:
            one, other = (getattr(each, f"test_{test}")()["stat"] for each in (nodes, cells))
            gaps.append(((one - other).abs() / np.maximum(other, 5)).max())
        row(
            name,
            f"{used.get('nodes', 0)} of {used.drop('none', errors='ignore').sum()}",
            ((ours["link"] - theirs["link"]).abs() / theirs["se"]).max(),
            100 * (nodes.genes["theta"] / cells.genes["theta"] - 1).abs().max(),
            100 * max(gaps),
        )


def nulls() -> None:
    cells = simulate(N_CELLS, 4000, 0.05, dynamic=0, seed=12)
    row("null", "association", "start vs end", "end", "pattern", "divergence")
    for name, weights in (("labels", "lineage"), ("soft weights", soft_weights(cells.obs))):
        fit, fork = (
            gc.fit_lineages(cells, "time", weights, donor=False),
            gc.fit_branches(cells, "time", weights, 0.3, donor=False),
        )
        tests = fit.test_association, fit.test_start_vs_end, fit.test_end, fit.test_pattern
        seen = fit.genes["n_detected"] >= 20
        row(
            f"{name}, {seen.sum()} genes",
            *(rates(test()[seen]) for test in (*tests, fork.test_divergence)),
        )


if __name__ == "__main__":
    for part in sys.argv[1:] or ["agreement", "nulls"]:
        {"agreement": agreement, "nulls": nulls}[part]()
