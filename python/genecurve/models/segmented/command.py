"""`genecurve segmented`."""

from typing import Annotated

from typer import Option

from ...cli.command import Run, command
from ...cli.options import Covariates, Shrink, Subject, Threshold, unless_none
from ...cli.results import Results
from ...cli.series import Alpha, Condition, Time, series_results
from ...messages import check_threshold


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
    min_log2_fold_change: Threshold = 0.0,
    shrink: Shrink = False,
) -> Results:
    """Fit a broken line to each gene, and test whether it bends.

    \b
    genecurve segmented counts.csv --obs samples.csv --time hour --out results
    genecurve segmented counts.csv --obs samples.csv --time dose --slopes 0 none --out results
    """
    from ... import fit_segmented, pl

    check_threshold(min_log2_fold_change)
    fit = run.fit(
        fit_segmented,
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
    test = fit.test_break(min_log2_fold_change=min_log2_fold_change, shrink=shrink, level=level)
    return series_results(fit, {"breaks": fit.breaks, "break_test": test}, pl.segmented, "n_breaks")
