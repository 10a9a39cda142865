"""`genecurve lineages`."""

from functools import partial
from typing import Annotated, Any

from typer import Option

from ...cli.command import Demo, Run, command
from ...cli.options import (
    Covariates,
    Donor,
    Method,
    Names,
    Threshold,
    one_or_many,
    read_paths,
    unless_none,
)
from ...cli.results import Results
from ...messages import check_choice, check_threshold, check_window, listing
from ..progression.command import add_progression

DEMO = Demo(
    options={"time": ["pseudotime"], "weights": ["weight_1", "weight_2"]},
    simulation={"n_cells": 3000, "n_genes": 1000, "dynamic": 0.2, "diverging": 0.1},
    truths=["dynamic", "diverging"],
)

_ALIGNMENTS = {
    "extended": "at equal times, and beyond the end of the shorter one with its end state",
    "absolute": "in absolute time",
    "relative": "in relative time",
}


@command
def lineages(
    run: Run,
    time: Annotated[Names, Option(help="One pseudotime column, or one per lineage.")] = None,
    weights: Annotated[
        Names, Option(help="A column per lineage, one of labels, or 'none'.")
    ] = None,
    paths: Annotated[
        Names, Option(help="Each lineage's clusters in --weights, as in Erythroid=HSC,MEP,Ery.")
    ] = None,
    period: Annotated[
        float | None, Option(help="The length of a cycle, for cyclic curves.")
    ] = None,
    covariates: Covariates = None,
    condition: Annotated[Names, Option(help="One or two columns of conditions.")] = None,
    donor: Donor = None,
    lineages: Annotated[Names, Option(help="The lineages to fit. Default: all.")] = None,
    k: Annotated[str, Option(help="The number of knots, or auto: as each gene needs.")] = "auto",
    knots: Annotated[Names, Option(help="The knots' times, or even.")] = None,
    smoothing: Annotated[str, Option(help="separate or shared.")] = "separate",
    observation_weights: Annotated[str | None, Option(help="A layer of weights.")] = None,
    method: Method = "auto",
    min_cells: Annotated[int, Option(help="The fewest cells that a gene must be seen in.")] = 5,
    window: Annotated[list[float] | None, Option(help="Start and end of an early test.")] = None,
    align: Annotated[
        str, Option(help="How to compare lineages: extended, absolute or relative.")
    ] = "extended",
    min_log2_fold_change: Threshold = 0.0,
) -> Results:
    """Fit and test curves along pseudotime.

    \b
    genecurve lineages counts.csv.gz --obs obs.csv --out results \\
        --time pseudotime_1 pseudotime_2 --weights weight_1 weight_2
    genecurve lineages cells.h5ad --layer counts --out results \\
        --condition treatment --donor patient
    genecurve lineages cells.h5ad --out results --weights cell_type \\
        --paths Erythroid=HSC,MEP,Ery Myeloid=HSC,GMP,Mono
    """
    from ... import fit_lineages
    from ...cli.curves import curve_results, worth_pairing

    check_choice("align", align, list(_ALIGNMENTS))
    check_window(window)
    check_threshold(min_log2_fold_change)
    named_paths, given_knots = read_paths(paths), _knots(knots)
    cells = run.read(), one_or_many(time), unless_none(one_or_many(weights), False)
    fit = fit_lineages(
        *cells,
        paths=named_paths,
        period=period,
        covariates=covariates,
        condition=condition,
        donor=unless_none(donor, False),
        lineages=lineages,
        k=int(k) if k.isdecimal() else k,  # type: ignore[arg-type]
        knots=given_knots,
        observation_weights=observation_weights,
        min_cells=min_cells,
        **run.options(smoothing=smoothing, method=method),
    )
    threshold: dict[str, Any] = {"min_log2_fold_change": min_log2_fold_change}
    each = {"per_lineage": len(fit.lineages) > 1}
    pairs = threshold | {"pairwise": worth_pairing(fit.lineages)}
    options: dict[str, dict[str, Any]] = {
        "association": each,
        "start_vs_end": each | threshold,
        "end": pairs,
        "pattern": pairs | {"align": align},
        "condition": each | threshold | {"pairwise": worth_pairing(fit.conditions)},
    }
    early: dict[str, Any] = {}
    if window:
        early["early"] = partial(fit.test_early, (window[0], window[1]), **options["pattern"])
    main = ["association", "pattern", "condition"]
    results = curve_results(fit, main, options, early, min_log2_fold_change)
    if len(fit.lineages) > 1:
        results.notes.append(f"Lineages were compared {_ALIGNMENTS[align]}.")
    if window:
        results.notes.append(f"The early test's window is {window[0]:g} to {window[1]:g}.")
    if fit.conditions and fit.design.donors and not period:
        design = {"condition": condition, "donor": donor, "covariates": covariates}
        add_progression(results, *cells, paths=named_paths, lineages=lineages, **design)
    return results


def _knots(words: Names) -> Any:
    if not words or words == ["even"]:
        return one_or_many(words)
    try:
        return [float(word) for word in words]
    except ValueError:
        raise ValueError(f"--knots takes times or 'even', not {listing(words)}.") from None
