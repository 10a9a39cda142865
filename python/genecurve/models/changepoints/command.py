"""`genecurve changepoints`."""

from typing import Annotated

from typer import Option

from ...cli.command import Run, command
from ...cli.options import Covariates, Subject, number_or_text, unless_none
from ...cli.results import Results
from ...cli.series import Alpha, Condition, MinSize, Time, series_results


@command
def changepoints(
    run: Run,
    time: Time = None,
    condition: Condition = None,
    subject: Subject = None,
    covariates: Covariates = None,
    cost: Annotated[str, Option(help="auto, l2, l1, normal, linear, rbf, poisson or nb.")] = "auto",
    search: Annotated[str, Option(help="pelt or binseg.")] = "pelt",
    penalty: Annotated[str, Option(help="auto, bic or a number.")] = "auto",
    n_changes: Annotated[int | None, Option(help="Exactly this many, with no penalty.")] = None,
    min_size: MinSize = 2,
    penalty_range: Annotated[
        list[float] | None, Option(help="The lowest and highest penalty, for path.tsv.")
    ] = None,
    module: Annotated[bool, Option("--module", help="The genes change together.")] = False,
    alpha: Alpha = 0.05,
    theta: Annotated[float | None, Option(help="A known theta, for --cost nb.")] = None,
) -> Results:
    """Find where each gene steps from one level to another.

    \b
    genecurve changepoints counts.csv --obs samples.csv --time hour --out results
    genecurve changepoints series.csv --cost l2 --penalty 10 --out results
    """
    from ... import changepoints, pl

    found = run.fit(
        changepoints,
        run.read(),
        time,
        condition=condition,
        subject=unless_none(subject, False),
        covariates=covariates,
        n_changes=n_changes,
        min_size=min_size,
        module=module,
        alpha=alpha,
        theta=theta,
        **run.options(
            cost=cost, search=search, penalty=number_or_text(penalty), penalty_range=penalty_range
        ),
    )
    tables = {"changes": found.changes, "segments": found.segments}
    if penalty_range:
        indices = found.path["indices"].map(lambda own: " ".join(map(str, own)))
        tables["path"] = found.path.assign(indices=indices)
    return series_results(found, tables, pl.changepoints, "n_changes")
