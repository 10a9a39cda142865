"""The top diverging genes of two public forks. Argument: the data folder."""

import sys
from pathlib import Path

from common import gc, read_set, row

if __name__ == "__main__":
    row("data", "branchpoint", "genes called", "top genes (slope difference)")
    for name in ("paul2015", "worm"):
        cells = read_set(Path(sys.argv[1]), name)
        weights = cells.obs[["weight_1", "weight_2"]]
        time = cells.obs["pseudotime_1"].where(
            weights["weight_1"] >= weights["weight_2"], cells.obs["pseudotime_2"]
        )
        time = time.where(weights.sum(axis=1) > 0)
        fit = gc.fit_branches(cells, time, weights)
        table = fit.test_divergence()
        top = table.nsmallest(6, "log10_pvalue")["slope_difference"]
        row(
            name,
            "{:.3g} ({:.3g} to {:.3g})".format(fit.branchpoint, *fit.branchpoint_interval),
            f"{(table['padj'] < 0.05).sum()} of {table['padj'].count()}",
            ", ".join(f"{gene} ({slope:+.2g})" for gene, slope in top.items()),
        )
