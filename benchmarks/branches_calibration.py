"""Null rates, coverage and bias of the branch models."""

from typing import Any

from common import gc, rates, row

import numpy as np

PROBABILITIES = ["probability_1", "probability_2"]


def on_scale(cells: Any, scale: str) -> Any:
    if scale == "log-normalised":
        return np.log1p(cells.to_df().div(np.exp(cells.obs["log_depth"]), axis=0))
    return cells


def nulls() -> None:
    row("values", "df=1", "df=1, robust=False", "df=3", "estimated", "own time", "probabilities")
    for scale, family in (("counts", "nb"), ("log-normalised", "nb"), ("Gaussian", "gaussian")):
        cells = gc.simulate.branches(
            1000, 5000, dynamic=1, diverging=0.1, effect=2, certainty=1, family=family, rng=301
        )
        # The second branch is thinner and ends sooner.
        time, second = cells.obs["pseudotime"], cells.obs["branch"] == "2"
        uneven = cells[~(second & ((time > 0.85) | (np.arange(1000) % 2 == 0)))].copy()
        options = {
            "time": "pseudotime",
            "offset": None if scale == "log-normalised" else "log_depth",
        }

        def fit(
            cells: Any,
            branch: Any,
            point: Any,
            scale: str = scale,
            options: Any = options,
            **more: Any,
        ) -> Any:
            return gc.fit_branches(
                on_scale(cells, scale),
                branch=branch,
                branchpoint=point,
                obs=cells.obs,
                **options,
                **more,
            )

        estimated = fit(uneven, "branch", "estimate")
        fits = [
            fit(uneven, "branch", 0.4),
            fit(uneven, "branch", 0.4, robust=False),
            fit(uneven, "branch", 0.4, df=3),
            estimated,
        ]
        tables = [
            *(each.test_divergence() for each in fits),
            estimated.divergence_times(),
            fit(cells, PROBABILITIES, 0.4).test_divergence(),
        ]
        row(scale, *(rates(table[~cells.var["diverging"]]) for table in tables))


def estimates() -> None:
    """Over 20 data sets, because the genes of one share the same hidden branches."""
    row("values", "labels", "b3 over the truth", "b3 covered, %", "own time, %", "branchpoint, %")
    for family in ("nb", "gaussian"):
        found: dict[str, list[list[float]]] = {"known": [], "probabilities": [], "likeliest": []}
        for seed in range(302, 322):
            cells = gc.simulate.branches(
                1500, 200, diverging=1, certainty=1, family=family, rng=seed
            )
            truth, likeliest = (
                cells.var["slope_difference"],
                cells.obs[PROBABILITIES].idxmax(axis=1),
            )
            for name, branch in zip(found, ("branch", PROBABILITIES, likeliest), strict=True):
                table = gc.fit_branches(
                    cells, "pseudotime", branch, 0.4, offset="log_depth"
                ).test_divergence()
                covered = (table["lower"] < truth) & (truth < table["upper"])
                found[name].append(
                    [(table["slope_difference"] / truth).mean(), 100 * covered.mean()]
                )
            fit = gc.fit_branches(cells, "pseudotime", "branch", offset="log_depth")
            own = fit.divergence_times().query("padj < 0.05").eval("lower <= 0.4 <= upper").mean()
            low, high = fit.branchpoint_interval
            found["known"][-1] += [100 * own, 100 * (low <= 0.4 <= high)]
        for name, values in found.items():
            row(family, name, *np.mean(values, axis=0))


if __name__ == "__main__":
    nulls()
    estimates()
