"""Is k large enough?"""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from ..data.blocks import Scheduler
from ..data.dataset import as_dataset
from ..data.offsets import is_automatic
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
    columns = {}
    for each in k:
        fit = fit_lineages(data, time, weights, k=each, **options)
        columns[int(each)] = fit.genes["aic"]
        # The automatic offset takes passes over all genes, and is the same at every k. It also
        # marks the cells with no counts as left out, which a given offset would not.
        if (
            is_automatic(options.get("offset", "auto"))
            and fit.dataset.matrix.survey.cell_totals.all()
        ):
            options["offset"] = fit.design.offset
    return pd.DataFrame(columns).rename_axis(columns="k")
