"""`genecurve demo`."""

from pathlib import Path

from .options import Force, Jobs, Out


def demo(out: Out = Path("genecurve-demo"), n_jobs: Jobs = None, force: Force = False) -> None:
    """Fit simulated cells on two lineages, and compare the result with the truth."""
    from .. import fit_lineages, simulate
    from .output import staging
    from .results import write_lineages

    with staging(out, force) as folder:
        cells = simulate.lineages(3000, 1000, dynamic=0.2, diverging=0.1)
        fit = fit_lineages(cells, "pseudotime", ["weight_1", "weight_2"], n_jobs=n_jobs)
        print(write_lineages(fit, folder))
    called = fit.test_association()["padj"] < 0.05
    true = cells.var["dynamic"] | cells.var["diverging"]
    print(
        f"Of {true.sum()} genes that truly change, {(called & true).sum()} were found, "
        f"with {(called & ~true).sum()} false calls.\nResults are in {out}"
    )
