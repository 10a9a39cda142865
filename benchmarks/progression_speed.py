"""Times the comparison of progression, with both tests, on one thread."""

from functools import partial
from typing import Any

from common import gc, row, seconds

import numpy as np


def compare(cells: Any, weights: Any) -> None:
    options: dict[str, Any] = {"condition": "condition", "donor": "donor"}
    gc.compare_progression(cells, "pseudotime", weights, **options).standard_tests()


if __name__ == "__main__":
    row("cells", "2 lineages, s", "labels as text, s", "5 lineages with soft weights, s")
    for n_cells in (10_000, 1_000_000):
        cells = gc.simulate.progression(n_cells, 24)
        text = cells.astype({"condition": str, "donor": str})
        soft = np.random.default_rng(0).dirichlet(np.ones(5), n_cells)
        runs = (cells, "weight"), (text, "weight"), (cells, soft)
        row(n_cells, *(seconds(partial(compare, *own)) for own in runs))
