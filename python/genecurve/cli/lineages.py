"""`genecurve lineages`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ..messages import check_choice, check_threshold, check_window
from .options import Force, Jobs, Out

Names = list[str] | None


def lineages(
    counts: Annotated[
        Path, Argument(help="An .h5ad file, or a CSV or TSV table of genes by cells.")
    ],
    out: Out,
    obs: Annotated[Path | None, Option(help="A table with a row per cell, ids first.")] = None,
    time: Annotated[Names, Option(help="One pseudotime column, or one per lineage.")] = None,
    weights: Annotated[
        Names, Option(help="A column per lineage, one of labels, or 'none'.")
    ] = None,
    covariates: Annotated[str | None, Option(help="A formula, such as '~ batch'.")] = None,
    condition: Annotated[Names, Option(help="One or two columns of conditions.")] = None,
    donor: Annotated[str | None, Option(help="The column of replicates, or 'none'.")] = None,
    lineages: Annotated[Names, Option(help="The lineages to fit. Default: all.")] = None,
    genes: Annotated[Names, Option(help="The genes to fit. Default: all.")] = None,
    layer: Annotated[str | None, Option(help="The layer of an .h5ad file to use.")] = None,
    k: Annotated[int, Option(help="The number of knots.")] = 8,
    knots: Annotated[list[float] | None, Option(help="The knots' times.")] = None,
    smoothing: Annotated[str, Option(help="separate or shared.")] = "separate",
    offset: Annotated[str, Option(help="auto, library, none, or a column of logs.")] = "auto",
    observation_weights: Annotated[str | None, Option(help="A layer of weights.")] = None,
    family: Annotated[str, Option(help="auto, nb, poisson or gaussian.")] = "auto",
    dispersion: Annotated[str, Option(help="shrunk or gene.")] = "shrunk",
    min_cells: Annotated[int, Option(help="The fewest cells that a gene must be seen in.")] = 5,
    window: Annotated[list[float] | None, Option(help="Start and end of an early test.")] = None,
    align: Annotated[
        str, Option(help="Compare lineages in absolute or relative time.")
    ] = "absolute",
    min_log2_fold_change: Annotated[float, Option(help="Test for changes beyond this.")] = 0.0,
    n_jobs: Jobs = None,
    force: Force = False,
) -> None:
    """Fit and test curves along pseudotime.

    \b
    genecurve lineages counts.csv.gz --obs obs.csv --out results \\
        --time pseudotime_1 pseudotime_2 --weights weight_1 weight_2
    genecurve lineages cells.h5ad --layer counts --out results \\
        --condition treatment --donor patient
    """
    from .. import fit_lineages, read
    from .lineage_results import write_results
    from .output import staging

    check_choice("align", align, ("absolute", "relative"))
    check_window(window)
    check_threshold(min_log2_fold_change)
    choices: dict[str, Any] = {"smoothing": smoothing, "family": family, "dispersion": dispersion}
    with staging(out, force) as folder:
        fit = fit_lineages(
            read(counts, obs),
            _one_or_many(time),
            _unless_none(_one_or_many(weights), False),
            covariates=covariates,
            condition=condition,
            donor=_unless_none(donor, False),
            lineages=lineages,
            genes=genes,
            layer=layer,
            k=k,
            knots=knots,
            offset=_unless_none(offset, None),
            observation_weights=observation_weights,
            min_cells=min_cells,
            n_jobs=n_jobs,
            **choices,
        )
        summary = write_results(fit, folder, window, align, min_log2_fold_change)
    print(f"{summary}\nResults are in {out}")


def _one_or_many(names: Names) -> Any:
    return names[0] if names and len(names) == 1 else names


def _unless_none(value: Any, instead: Any) -> Any:
    return instead if isinstance(value, str) and value.lower() in ("none", "false") else value
