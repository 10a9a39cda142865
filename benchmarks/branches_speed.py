"""Times fit plus test beside least squares and fit_lineages, on one thread."""

from typing import Any

from common import gc, row, seconds

import numpy as np


def compare(n_cells: int, n_genes: int) -> None:
    cells = gc.simulate.branches(n_cells, n_genes, certainty=1)
    logs, obs = np.log1p(cells.X), cells.obs
    x = obs["pseudotime"].to_numpy() - 0.4
    design = np.column_stack([x**0, x, x.clip(0), x.clip(0) * (obs["branch"] == "2")])

    def ours(values: Any, branch: Any = "branch", **options: Any) -> float:
        options = {"obs": obs, "n_jobs": 1, "branchpoint": 0.4, **options}
        return seconds(
            lambda: gc.fit_branches(values, "pseudotime", branch, **options).test_divergence()
        )

    def lineages(weights: Any) -> float:
        return seconds(
            lambda: gc.fit_lineages(cells, "pseudotime", weights, n_jobs=1).test_association()
        )

    least_squares = seconds(lambda: np.linalg.lstsq(design, logs, rcond=None))
    for name, own, peer in (
        (
            "Gaussian, robust=False; lstsq",
            ours(logs, robust=False, family="gaussian"),
            least_squares,
        ),
        ("Gaussian, df=1; lstsq", ours(logs, df=1, family="gaussian"), least_squares),
        ("Gaussian; lstsq", ours(logs, family="gaussian"), least_squares),
        ("NB, df=1; fit_lineages", ours(cells, df=1), lineages("branch")),
        ("NB; fit_lineages", ours(cells), lineages("branch")),
        ("NB, probabilities; fit_lineages", ours(cells, "probability"), lineages("probability")),
        ("NB, estimated; given", ours(cells, branchpoint="estimate"), ours(cells)),
    ):
        row(f"{n_cells} x {n_genes}", name, own, peer, own / peer)


if __name__ == "__main__":
    row("cells x genes", "model; peer", "ours, s", "peer, s", "ratio")
    compare(2000, 5000)
    compare(20_000, 1000)
