"""`genecurve shapes`."""

from ...cli.command import Run, command
from ...cli.options import Covariates, Subject, unless_none
from ...cli.results import Results
from ...cli.series import Alpha, Condition, MinSize, Time, series_results


@command
def shapes(
    run: Run,
    time: Time = None,
    condition: Condition = None,
    subject: Subject = None,
    covariates: Covariates = None,
    min_size: MinSize = 2,
    alpha: Alpha = 0.05,
) -> Results:
    """Say whether each gene is flat, linear or smooth, bends or steps.

    \b
    genecurve shapes counts.csv --obs samples.csv --time hour --out results
    """
    from ... import compare_shapes, pl

    compared = run.fit(
        compare_shapes,
        run.read(),
        time,
        condition=condition,
        subject=unless_none(subject, False),
        covariates=covariates,
        min_size=min_size,
        alpha=alpha,
        **run.options(),
    )
    return series_results(compared, {}, pl.shapes, "flat")
