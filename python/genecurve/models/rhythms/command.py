"""`genecurve rhythms`."""

from functools import partial
from typing import Annotated, Any

from typer import Option

from ...cli.command import Demo, Run, command
from ...cli.options import Covariates, MinCount, unless_none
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
    subject: Annotated[
        str | None, Option(help="What was sampled repeatedly, or 'none'. Default: by name.")
    ] = None,
    covariates: Covariates = None,
    basis: Annotated[str, Option(help="The shape of a rhythm: harmonic or spline.")] = "harmonic",
    k: Annotated[int, Option(help="The most knots of a spline.")] = 8,
    rho: Annotated[str, Option(help="auto, gene, or a correlation.")] = "auto",
    min_count: MinCount = None,
) -> Results:
    """Find rhythmic genes, and how their rhythms differ between conditions.

    \b
    genecurve rhythms counts.csv --obs samples.csv --out results \\
        --time hour --period 24 --condition diet
    """
    from ... import fit_rhythms, pl
    from ...cli.curves import curve_results, worth_pairing

    fit = fit_rhythms(
        run.read(),
        time,
        period=_number_or_text(period),
        period_range=(*map(_number_or_text, period_range),) if period_range else None,
        condition=condition,
        subject=unless_none(subject, False),
        covariates=covariates,
        **run.options(basis=basis, k=k, rho=_number_or_text(rho), min_count=min_count),
    )
    pairs = {"pairwise": worth_pairing(fit.conditions)}
    options = {name: pairs for name in fit._standard_questions() if name.startswith("condition")}
    results = curve_results(
        fit, ["rhythm", "condition"], options | {"rhythm": {"per_condition": True}}
    )
    results.figures["phases"] = partial(pl.phases, fit)
    return results


def _number_or_text(given: str) -> Any:
    try:
        return float(given)
    except ValueError:
        return given
