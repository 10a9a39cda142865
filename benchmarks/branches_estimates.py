"""Coverage and bias of the branch models."""

from common import gc, row

import numpy as np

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


def curved_deviations() -> None:
    """30 genes on 1,200 cells part at 0.4, in 20 data sets."""
    row("deviation", "mean branchpoint", "covered, %")
    for name, shape in {
        "straight": lambda x: x / 0.6,
        "levels off": lambda x: 1 - np.exp(-x / 0.15),
        "rises and returns": lambda x: np.sin(np.pi * x / 0.6),
        "starts gently": lambda x: (x / 0.6) ** 2,
    }.items():
        found = []
        for rng in map(np.random.default_rng, range(400, 420)):
            time, branch = rng.random(1200), rng.integers(2, size=1200)
            deviations = np.outer(shape((time - 0.4).clip(0)) * branch, rng.choice([-1.2, 1.2], 30))
            means = np.exp(rng.uniform(-1, 2, 30) + deviations)
            fit = gc.fit_branches(rng.poisson(rng.gamma(3, means / 3)), time, branch, offset=None)
            low, high = fit.branchpoint_interval
            found.append([fit.branchpoint, 100 * (low <= 0.4 <= high)])
        row(name, *np.mean(found, axis=0))


if __name__ == "__main__":
    estimates()
    curved_deviations()
