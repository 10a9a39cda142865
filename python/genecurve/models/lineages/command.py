"""`genecurve lineages`."""

from typing import Annotated, Any

from typer import Option

from ...cli.command import Demo, Run, command
from ...cli.options import (
    Conditions,
    Covariates,
    Donor,
    Level,
    Method,
    MinCells,
    Names,
    Shrink,
    Threshold,
    one_or_many,
    read_paths,
    unless_none,
)
from ...cli.results import Results
from ...messages import check_choice, check_window, listing
from ..progression.command import add_progression

DEMO = Demo(
    options={"time": ["pseudotime"], "weights": ["weight_1", "weight_2"]},
    simulation={"n_cells": 3000, "n_genes": 1000, "dynamic": 0.2, "diverging": 0.1},
    truths=["dynamic", "diverging"],
)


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
    min_cells: MinCells = 5,
    window: Annotated[list[float] | None, Option(help="Start and end of an early test.")] = None,
    align: Annotated[
        str, Option(help="How to compare lineages: extended, absolute or relative.")
    ] = "extended",
    times: Annotated[
        list[float] | None, Option(help="Two times to compare, in place of the start and the end.")
    ] = None,
    test: Annotated[
        str, Option(help="For starts and ends: calibrated or tradeseq.")
    ] = "calibrated",
    kind: Annotated[str, Option(help="How conditions may differ: any, level or shape.")] = "any",
    term: Annotated[
        str | None, Option(help="Of two --condition columns, the one to test, or interaction.")
    ] = None,
    conditions: Conditions = None,
    min_log2_fold_change: Threshold = 0.0,
    shrink: Shrink = False,
    level: Level = 0.95,
    evaluate_k: Annotated[
        bool, Option("--evaluate-k", help="Also compare numbers of knots, in k.tsv.")
    ] = False,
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
    from ... import evaluate_k as compare_knots
    from ... import fit_lineages
    from ...cli.curves import (
        check_shared,
        curve_results,
        standard_questions,
        with_options,
        worth_pairing,
    )
    from ...fits.questions import Question
    from .view import ALIGNMENTS

    check_choice("align", align, list(ALIGNMENTS))
    check_window(window)
    check_shared(min_log2_fold_change, level)
    check_choice("kind", kind, ("any", "level", "shape"))
    check_choice("test", test, ("calibrated", "tradeseq"))
    if times and len(times) != 2:
        raise ValueError(f"--times takes two times, not {len(times)}.")
    if (kind != "any" or term or conditions) and not condition:
        raise ValueError("--kind, --term and --conditions need --condition.")
    if term and conditions:
        raise ValueError("--term uses all the conditions, so drop --conditions.")
    named_paths, given_knots = read_paths(paths), _knots(knots)
    cells = run.read(), one_or_many(time), unless_none(one_or_many(weights), False)
    model = run.options(
        paths=named_paths,
        period=period,
        covariates=covariates,
        condition=condition,
        donor=unless_none(donor, False),
        lineages=lineages,
        smoothing=smoothing,
        observation_weights=observation_weights,
        min_cells=min_cells,
        method=method,
    )
    basis = {"k": int(k) if k.isdecimal() else k, "knots": given_knots}
    fit = run.fit(fit_lineages, *cells, **basis, **model)
    shared: dict[str, Any] = dict(
        times=times and tuple(times),
        test=test,
        kind=kind,
        term=term,
        align=align,
        conditions=conditions,
        per_lineage=len(fit.lineages) > 1,
        min_log2_fold_change=min_log2_fold_change,
        shrink=shrink,
        level=level,
    )
    questions = standard_questions(fit, **shared)
    if times:  # A cycle has no such standard test.
        questions["start_vs_end"] = with_options(fit, Question("test_start_vs_end"), **shared)
    if window:
        early = Question("test_early", {"window": tuple(window)})
        questions["early"] = with_options(fit, early, **shared)
    for name, question in questions.items():
        compared = (conditions or fit.conditions) if name == "condition" else fit.lineages
        questions[name] = with_options(fit, question, pairwise=worth_pairing(compared))
    results = curve_results(fit, ["association", "pattern", "condition"], questions)
    if len(fit.lineages) > 1:
        results.notes.append(f"Lineages were compared {ALIGNMENTS[align]}.")
    if window:
        results.notes.append(f"The early test's window is {window[0]:g} to {window[1]:g}.")
    if evaluate_k:
        model["checkpoint"] = None  # It belongs to the first fit.
        results.tables["k"] = compare_knots(*cells, **model)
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
