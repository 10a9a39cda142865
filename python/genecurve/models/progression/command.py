"""`genecurve progression`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ...cli.asking import read_requests
from ...cli.command import check_figures, put_first
from ...cli.folder import FIT, REPORT, SUMMARY, WORKBOOK, Folder
from ...cli.options import (
    Ask,
    Covariates,
    Figures,
    Force,
    Names,
    Obs,
    Out,
    Reference,
    Xlsx,
    one_or_many,
    read_paths,
    unless_none,
)
from ...cli.results import Results, write_files


def progression(
    cells: Annotated[
        Path, Argument(help="An .h5ad or zarr file, or a table with a row per cell, ids first.")
    ],
    *,
    obs: Obs = None,
    out: Out,
    condition: Annotated[list[str], Option(help="One or two columns of conditions.")],
    donor: Annotated[str | None, Option(help="The column of donors. Default: by name.")] = None,
    time: Annotated[Names, Option(help="One pseudotime column, or one per lineage.")] = None,
    weights: Annotated[
        Names, Option(help="A column per lineage, one of labels, or 'none'.")
    ] = None,
    paths: Annotated[
        Names, Option(help="Each lineage's clusters in --weights, as in Erythroid=HSC,MEP,Ery.")
    ] = None,
    covariates: Covariates = None,
    lineages: Annotated[Names, Option(help="The lineages to compare. Default: all.")] = None,
    reference: Reference = None,
    ask: Ask = None,
    figures: Figures = "png",
    xlsx: Xlsx = False,
    force: Force = False,
) -> None:
    """Test whether a condition delays cells along a lineage, or changes their fates.

    \b
    genecurve progression cells.h5ad --condition treatment --donor patient --out results
    """
    from ... import compare_progression
    from ...cli.workbook import write_workbook
    from ...data.read.files import read_annotation
    from ...report import view_of

    check_figures(figures)
    requests = read_requests(ask)
    folder, named_paths = Folder(out, force, [cells, *filter(None, [obs])]), read_paths(paths)
    data = read_annotation(cells, obs)
    for level in reference or []:
        put_first(data.obs, level)
    moved = compare_progression(
        data,
        one_or_many(time),
        unless_none(one_or_many(weights), False),
        condition=condition,
        donor=unless_none(donor, False),
        paths=named_paths,
        covariates=covariates,
        lineages=lineages,
    )
    view = view_of(moved)
    summary = "\n".join([*view.design(), *moved.notes, *view.outcome()])
    tables = [("results", moved.table()), *_tables(moved).items()]
    answers = [(request.name, request.answer(moved)) for request in requests]
    with folder.staging() as staged:
        write_files(staged, "", tables + answers, _figures(moved), figures)
        if xlsx:
            write_workbook(tables, staged / WORKBOOK)
        moved.save(staged / FIT)
        moved.report(staged / REPORT)
        (staged / SUMMARY).write_text(summary + "\n", encoding="utf-8")
    print(f"{summary}\nResults are in {folder.path}")


def add_progression(results: Results, *arguments: Any, **options: Any) -> None:
    """To another command's results. The arguments are those of `compare_progression`."""
    from ... import compare_progression
    from .view import ProgressionView

    try:
        moved = compare_progression(*arguments, **options)
    except ValueError as reason:
        results.notes.append(f"progression: not tested. {reason}")
        return
    results.tables |= _tables(moved)
    results.figures |= _figures(moved)
    view = ProgressionView(moved)
    results.notes += view.outcome()
    first, *others = view.test_sections()
    methods = ["Progression and fates were also compared between the conditions.", *view.methods()]
    results.sections += [first._replace(methods=methods), *others]


def _tables(moved: Any) -> dict[str, Any]:
    return {
        **moved.standard_tests(),
        "density": moved.density(),
        "density_difference": moved.difference(),
        "progression_samples": moved.samples,
    }


def _figures(moved: Any) -> dict[str, Any]:
    from ... import pl

    plots: dict[str, Any] = {"progression": pl.progression, "fates": pl.fates}
    return {name: partial(plots[name], moved) for name in moved.standard_tests()}
