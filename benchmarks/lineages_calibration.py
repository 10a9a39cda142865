"""Null rates of every lineage test, and power beside mgcv and voom."""

from typing import Any

from common import discoveries, gc, rates, row, run_r

import numpy as np


def association_nulls() -> None:
    row("cells", "1 lineage", "2 hard", "2 soft", "5 hard", "5 soft")
    for n_cells in (100, 500, 2500, 20_000):
        found = []
        for n_lineages, soft in ((1, False), (2, False), (2, True), (5, False), (5, True)):
            cells = gc.simulate.lineages(n_cells, 5000, n_lineages, soft=soft, dynamic=0, rng=101)
            fit = gc.fit_lineages(cells)
            found.append(rates(fit.test_association()[fit.genes["n_detected"] >= 20]))
        row(n_cells, *found)


def comparison_nulls() -> None:
    row("design", "end", "pattern", "early", "condition", "level", "shape")
    designs: dict[str, dict[str, Any]] = {
        "400 cells": {"n_cells": 400},
        "3,000 cells, hard weights": {"soft": False},
        "3,000 cells, 4 lineages": {"n_lineages": 4},
        "20,000 cells": {"n_cells": 20_000},
        "3,000 cells, 30 to 150 counts a gene": {"mean": (0.01, 0.05)},
        "8 donors": {"n_donors": 8},
        "3 against 3 donors": {"n_donors": 6},
        "4 paired donors": {"n_donors": 4, "paired": True},
    }
    for name, design in designs.items():
        options = {"n_cells": 3000, "dynamic": 1, "effect": 2.5, "n_conditions": 2, **design}
        cells = gc.simulate.lineages(n_genes=5000, rng=102, **options)
        donor = "donor" if "n_donors" in design else False
        fit = gc.fit_lineages(cells, condition="condition", donor=donor, offset="log_depth")
        tables = [fit.test_end(), fit.test_pattern(), fit.test_early((0.2, 0.5))]
        tables += [fit.test_condition(kind) for kind in ("any", "level", "shape")]
        row(name, *(rates(table[fit.genes["n_detected"] >= 20]) for table in tables))


def traps() -> None:
    """The nulls for which the defaults differ from tradeSeq's tests."""
    row("null", "default", "as in tradeSeq")
    for n_cells in (300, 2000):
        cells = gc.simulate.lineages(n_cells, 5000, soft=False, dynamic=0, mean=(0.3, 10), rng=105)
        wave = np.exp(np.sin(2 * np.pi * cells.obs["pseudotime"]) + cells.obs["log_depth"])
        rng = np.random.default_rng(105)
        cells.X = rng.poisson(rng.gamma(3, np.outer(wave, cells.var["mean"]) / 3))
        fit = gc.fit_lineages(cells, offset="log_depth")
        tables = fit.test_start_vs_end(), fit.test_start_vs_end(test="tradeseq")
        row(f"start vs end of a full wave, {n_cells} cells", *map(rates, tables))
    cells = gc.simulate.lineages(3000, 5000, dynamic=0, n_conditions=2, n_donors=8, rng=106)
    fits = (gc.fit_lineages(cells, condition="condition", donor=each) for each in ("donor", False))
    row("condition, 8 donors", *(rates(fit.test_condition()) for fit in fits))


def power() -> None:
    row("design and peer", "true genes", "we find", "false", "the peer finds", "false")
    cells = gc.simulate.lineages(500, 2000, 1, dynamic=0.4, effect=0.7, rng=103)
    table = cells.obs.assign(time=cells.obs["pseudotime"], o=np.log(cells.X.sum(axis=1)))
    theirs = run_r("mgcv_lineages.R", 8, "separate", cells=table, counts=cells.to_df())
    discoveries(
        "association; mgcv", cells.var["dynamic"], gc.fit_lineages(cells).test_association(), theirs
    )

    for n_donors in (8, 6):
        cells = gc.simulate.lineages(
            3000, 2000, 1, n_conditions=2, responsive=0.2, n_donors=n_donors, effect=1, rng=104
        )
        keys = cells.obs[["donor", "condition"]].assign(
            bin=(cells.obs["pseudotime"] * 5).astype(int)
        )
        sums = cells.to_df().groupby([keys[name] for name in keys], observed=True).sum()
        theirs = run_r("voom_donors.R", samples=sums.index.to_frame(), counts=sums)
        ours = gc.fit_lineages(cells, condition="condition", donor="donor").test_condition()
        discoveries(f"condition, {n_donors} donors; voom", cells.var["responsive"], ours, theirs)


if __name__ == "__main__":
    association_nulls()
    comparison_nulls()
    traps()
    power()
