"""`genecurve lineages`."""

from typing import Annotated

from typer import Option

from ..messages import check_choice, check_threshold, check_window
from .command import Run, command
from .options import (
    Covariates,
    Method,
    Names,
    Threshold,
    one_or_many,
    unless_none,
)
from .results import Results


@command
def lineages(
    run: Run,
    time: Annotated[Names, Option(help="One pseudotime column, or one per lineage.")] = None,
    weights: Annotated[
        Names, Option(help="A column per lineage, one of labels, or 'none'.")
    ] = None,
    covariates: Covariates = None,
    condition: Annotated[Names, Option(help="One or two columns of conditions.")] = None,
    donor: Annotated[str | None, Option(help="The column of replicates, or 'none'.")] = None,
    lineages: Annotated[Names, Option(help="The lineages to fit. Default: all.")] = None,
    k: Annotated[int, Option(help="The number of knots.")] = 8,
    knots: Annotated[list[float] | None, Option(help="The knots' times.")] = None,
    smoothing: Annotated[str, Option(help="separate or shared.")] = "separate",
    observation_weights: Annotated[str | None, Option(help="A layer of weights.")] = None,
    method: Method = "auto",
    min_cells: Annotated[int, Option(help="The fewest cells that a gene must be seen in.")] = 5,
    window: Annotated[list[float] | None, Option(help="Start and end of an early test.")] = None,
    align: Annotated[
        str, Option(help="Compare lineages in absolute or relative time.")
    ] = "absolute",
    min_log2_fold_change: Threshold = 0.0,
) -> Results:
    """Fit and test curves along pseudotime.

    \b
    genecurve lineages counts.csv.gz --obs obs.csv --out results \\
        --time pseudotime_1 pseudotime_2 --weights weight_1 weight_2
    genecurve lineages cells.h5ad --layer counts --out results \\
        --condition treatment --donor patient
    """
    from .. import fit_lineages
    from .standard import lineage_results

    check_choice("align", align, ("absolute", "relative"))
    check_window(window)
    check_threshold(min_log2_fold_change)
    fit = fit_lineages(
        run.read(),
        one_or_many(time),
        unless_none(one_or_many(weights), False),
        covariates=covariates,
        condition=condition,
        donor=unless_none(donor, False),
        lineages=lineages,
        k=k,
        knots=knots,
        observation_weights=observation_weights,
        min_cells=min_cells,
        **run.options(smoothing=smoothing, method=method),
    )
    return lineage_results(fit, window, align, min_log2_fold_change)
