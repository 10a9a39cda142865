"""Power beside mgcv and voom, and the nulls that tradeSeq's tests fail."""

from common import discoveries, gc, rates, row, run_r

import numpy as np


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
    traps()
    power()
