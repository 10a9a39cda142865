"""`genecurve rhythms`."""

from functools import partial
from typing import Annotated

from typer import Option

from ...cli.command import Demo, Run, command
from ...cli.options import (
    Conditions,
    Covariates,
    Level,
    MinCount,
    Rho,
    Shrink,
    Subject,
    Threshold,
    number_or_text,
    unless_none,
)
from ...cli.results import Results

DEMO = Demo(
    options={"time": ["time"], "condition": ["condition"]},
    simulation={"n_conditions": 2},
    truths=["rhythmic"],
)


@command
def rhythms(
    run: Run,
    time: Annotated[list[str], Option(help="The column of measured times.")],
    period: Annotated[str, Option(help="In the times' unit, such as 24, or estimate.")] = "24",
    period_range: Annotated[
        list[str] | None, Option(help="The shortest and longest period to search.")
    ] = None,
    condition: Annotated[list[str] | None, Option(help="One or two columns of conditions.")] = None,
    subject: Subject = None,
    covariates: Covariates = None,
    basis: Annotated[str, Option(help="The shape of a rhythm: harmonic or spline.")] = "harmonic",
    k: Annotated[int, Option(help="The most knots of a spline.")] = 8,
    rho: Rho = "auto",
    min_count: MinCount = None,
    conditions: Conditions = None,
    min_log2_fold_change: Threshold = 0.0,
    shrink: Shrink = False,
    level: Level = 0.95,
) -> Results:
    """Find rhythmic genes, and how their rhythms differ between conditions.

    \b
    genecurve rhythms counts.csv --obs samples.csv --out results \\
        --time hour --period 24 --condition diet
    """
    from ... import fit_rhythms, pl
    from ...cli.curves import check_shared, curve_results, standard_questions, worth_pairing

    check_shared(min_log2_fold_change, level)
    fit = run.fit(
        fit_rhythms,
        run.read(),
        time,
        period=number_or_text(period),
        period_range=(*map(number_or_text, period_range),) if period_range else None,
        condition=condition,
        subject=unless_none(subject, False),
        covariates=covariates,
        **run.options(basis=basis, k=k, rho=number_or_text(rho), min_count=min_count),
    )
    questions = standard_questions(
        fit,
        conditions=conditions,
        per_condition=True,
        pairwise=worth_pairing(conditions or fit.conditions),
        min_log2_fold_change=min_log2_fold_change,
        shrink=shrink,
        level=level,
    )
    results = curve_results(fit, ["rhythm", "condition"], questions)
    results.figures["phases"] = partial(pl.phases, fit)
    return results
