"""Coverage and bias of the branch models. Argument, for the real rows: the data folder."""

import sys
from pathlib import Path

from common import gc, row

import numpy as np
from trial.forks import CASES
from trial.frame import Draw

PROBABILITIES = ["probability_1", "probability_2"]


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
                    cells, "pseudotime", branch, 0.4, df=1, offset="log_depth"
                ).test_divergence()
                covered = (table["lower"] < truth) & (truth < table["upper"])
                found[name].append(
                    [(table["slope_difference"] / truth).mean(), 100 * covered.mean()]
                )
            fit = gc.fit_branches(cells, "pseudotime", "branch", df=1, offset="log_depth")
            own = fit.divergence_times().query("padj < 0.05").eval("lower <= 0.4 <= upper").mean()
            low, high = fit.branchpoint_interval
            found["known"][-1] += [100 * own, 100 * (low <= 0.4 <= high)]
        for name, values in found.items():
            row(family, name, *np.mean(values, axis=0))


def dates() -> None:
    """The trial's designs with an estimated fork."""
    row("design", "fork", "mean time", "covered, %", "mean width")
    folder = Path(sys.argv[1]) if sys.argv[1:] else None
    for case in CASES:
        if case.name.startswith("dating") and (folder or not case.is_real):
            draw = Draw(np.random.default_rng(list(case.name.encode())), folder, with_peers=False)
            draws = [case.run(draw) for _ in range(case.n_draws)]
            for test in (name for name, own in draws[0].items() if "width" in own.table.attrs):
                outcomes = [own[test] for own in draws]
                time, width = np.mean([[*own.table.attrs.values()] for own in outcomes], axis=0)
                covered = 100 * np.mean([own.is_covered for own in outcomes])
                row(case.name, test, time, covered, width)


if __name__ == "__main__":
    estimates()
    dates()
