"""`genecurve segmented`."""

from typing import Annotated

from typer import Option

from ...cli.command import Run, command
from ...cli.options import Covariates, unless_none
from ...cli.results import Results
from ...cli.series import Alpha, Condition, Subject, Time, series_results


@command
def segmented(
    run: Run,
    time: Time = None,
    condition: Condition = None,
    subject: Subject = None,
    covariates: Covariates = None,
    n_breaks: Annotated[str, Option(help="auto, or exactly this many.")] = "auto",
    max_breaks: Annotated[int, Option(help="The most that auto may choose.")] = 3,
    slopes: Annotated[
        list[str] | None, Option(help="A number for each segment, or none to estimate it.")
    ] = None,
    weights: Annotated[str | None, Option(help="The column of precision weights.")] = None,
    alpha: Alpha = 0.05,
    level: Annotated[float, Option(help="Of the intervals for the breaks.")] = 0.95,
) -> Results:
    """Fit a broken line to each gene, and test whether it bends.

    \b
    genecurve segmented counts.csv --obs samples.csv --time hour --out results
    genecurve segmented counts.csv --obs samples.csv --time dose --slopes 0 none --out results
    """
    from ... import fit_segmented, pl

    fit = fit_segmented(
        run.read(),
        time,
        max_breaks=max_breaks,
        condition=condition,
        subject=unless_none(subject, False),
        covariates=covariates,
        weights=weights,
        alpha=alpha,
        level=level,
        **run.options(
            n_breaks=int(n_breaks) if n_breaks.isdecimal() else n_breaks,
            slopes=slopes and [unless_none(slope, None) for slope in slopes],
        ),
    )
    return series_results(fit, {"breaks": fit.breaks}, pl.segmented, "n_breaks")
