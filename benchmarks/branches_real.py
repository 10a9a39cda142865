"""The top diverging genes of two public forks. Argument: the data folder."""

import sys
from pathlib import Path

from common import gc, read_set, row

if __name__ == "__main__":
    row("data", "branchpoint", "genes called", "top genes (slope difference)")
    for name in ("paul2015", "worm"):
        cells = read_set(Path(sys.argv[1]), name)
        weights = cells.obs[["weight_1", "weight_2"]]
        on_either = weights.sum(axis=1) > 0
        times = cells.obs[["pseudotime_1", "pseudotime_2"]].where(on_either, axis=0)
        fit = gc.fit_branches(cells, times, weights)
        table = fit.test_divergence()
        top = table.nsmallest(6, "log10_pvalue")["slope_difference"]
        row(
            name,
            "{:.3g} ({:.3g} to {:.3g})".format(fit.branchpoint, *fit.branchpoint_interval),
            f"{(table['padj'] < 0.05).sum()} of {table['padj'].count()}",
            ", ".join(f"{gene} ({slope:+.2g})" for gene, slope in top.items()),
        )
