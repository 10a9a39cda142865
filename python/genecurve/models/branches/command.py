"""`genecurve branches`."""

import json
from typing import Annotated, Any

from typer import Option

from ...cli.command import Demo, Run, command
from ...cli.options import (
    Covariates,
    Donor,
    Level,
    Method,
    MinCells,
    Names,
    Shrink,
    Threshold,
    one_or_many,
    unless_none,
)
from ...cli.results import Results

DEMO = Demo(
    options={"time": ["pseudotime"], "branch": ["branch"], "branchpoint": "0.4"},
    simulation={},
    truths=["diverging"],
)


@command
def branches(
    run: Run,
    time: Annotated[list[str], Option(help="One pseudotime column, or one per branch.")],
    branch: Annotated[list[str], Option(help="A column of labels, or one probability per branch.")],
    branchpoint: Annotated[
        str,
        Option(
            help="""A time, estimate, a tree to estimate: '["A", ["B", "C"]]', or a timed one: """
            """'{"0.3": ["A", ["B", "C"]], "0.6": ["B", "C"]}'."""
        ),
    ] = "estimate",
    branches: Annotated[Names, Option(help="The branches, with the reference first.")] = None,
    df: Annotated[
        int | None, Option(help="Functions per deviation; 1 is linear. Default: smooth curves.")
    ] = None,
    penalized: Annotated[bool, Option(help="Smooth the deviations by REML.")] = False,
    robust: Annotated[bool, Option(help="Allow for changing spread and shared curvature.")] = True,
    knots: Annotated[str, Option(help="Of a curved deviation: quantile or even.")] = "quantile",
    covariates: Covariates = None,
    donor: Donor = None,
    method: Method = "auto",
    min_cells: MinCells = 5,
    min_log2_fold_change: Threshold = 0.0,
    shrink: Shrink = False,
    level: Level = 0.95,
) -> Results:
    """Find the genes that diverge after a branchpoint.

    \b
    genecurve branches cells.h5ad --time pseudotime --branch fate --branchpoint 0.4 --out results
    """
    from ... import fit_branches
    from ...cli.curves import check_shared, curve_results, standard_questions

    check_shared(min_log2_fold_change, level)
    point = _branchpoint(branchpoint)
    fit = run.fit(
        fit_branches,
        run.read(),
        one_or_many(time),
        one_or_many(branch),
        point,
        df="auto" if df is None else df,
        penalized=penalized,
        robust=robust,
        branches=branches,
        covariates=covariates,
        donor=unless_none(donor, False),
        **run.options(method=method, knots=knots, min_cells=min_cells),
    )
    if not fit.design.tested(0):
        coverage = fit.coverage.to_string(index=False)
        raise ValueError(f"A branch has too few cells after the branchpoint to test.\n{coverage}")
    questions = standard_questions(
        fit,
        min_log2_fold_change=min_log2_fold_change,
        shrink=shrink,
        level=level,
    )
    results = curve_results(fit, ["divergence"], questions)
    results.tables["coverage"] = fit.coverage
    results.tables["forks"] = fit.forks.reset_index()
    return results


def _branchpoint(text: str) -> Any:
    try:
        if text.lstrip().startswith("{"):
            return {float(time): arms for time, arms in json.loads(text).items()}
        if text.lstrip().startswith("["):
            return json.loads(text)
        return text if text == "estimate" else float(text)
    except ValueError as error:
        raise ValueError(
            f"--branchpoint must be a time, estimate, or a tree in JSON: {error}"
        ) from error
