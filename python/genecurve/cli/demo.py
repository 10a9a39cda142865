"""`genecurve demo`."""

from pathlib import Path

from .folder import Folder
from .options import Force, Jobs, Out


def demo(out: Out = Path("genecurve-demo"), n_jobs: Jobs = None, force: Force = False) -> None:
    """Fit simulated cells, and compare the result with the truth.

    \b
    genecurve demo --out demo
    """
    from .. import fit_lineages, simulate
    from .standard import lineage_results

    folder = Folder(out, force)
    cells = simulate.lineages(3000, 1000, dynamic=0.2, diverging=0.1)
    fit = fit_lineages(cells, "pseudotime", ["weight_1", "weight_2"], n_jobs=n_jobs)
    results = lineage_results(fit)
    called = results.tests["association"]["padj"] < 0.05
    true = cells.var["dynamic"] | cells.var["diverging"]
    results.notes.append(
        f"The cells are simulated. Of {true.sum()} genes that truly change, "
        f"{(called & true).sum()} were found, with {(called & ~true).sum()} false calls."
    )
    print(results.write(folder))
