"""Is k large enough?"""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from ..data.blocks import Scheduler
from ..data.dataset import as_dataset
from ..design.smooths import MOST_KNOTS
from ..messages import check_whole
from .engine import representative_genes
from .lineages import fit_lineages


def evaluate_k(
    data: Any,
    time: Any = None,
    weights: Any = None,
    *,
    k: Sequence[int] = (3, 4, 5, 6, 8, 10, 12),
    n_genes: int = 500,
    **options: Any,
) -> pd.DataFrame:
    """The AIC of each gene (rows) at each `k` (columns). Choose the k where it stops falling.

    Unless `genes` is among the `options`, which go to `fit_lineages`, it uses `n_genes` genes
    spread over abundance.
    """
    if "knots" in options or (not isinstance(k, Sequence | pd.Index) and not hasattr(k, "shape")):
        raise ValueError("evaluate_k takes a list of numbers of knots as k, and no knots.")
    for each in k:
        check_whole("k", each, 2, MOST_KNOTS)
    check_whole("n_genes", n_genes, 1, 10**9)
    if options.get("genes") is None:
        scheduler = Scheduler.create(options.get("n_jobs"))
        dataset = as_dataset(data, options.get("obs"), options.get("layer"), scheduler)
        chosen = representative_genes(dataset.matrix, n_genes)
        options["genes"] = pd.RangeIndex(len(dataset.genes)).isin(chosen)
    columns = {
        int(each): fit_lineages(data, time, weights, k=each, **options).genes["aic"] for each in k
    }
    return pd.DataFrame(columns).rename_axis(columns="k")
