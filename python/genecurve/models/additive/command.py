"""`genecurve additive`."""

from functools import partial
from typing import Annotated, Any

from typer import Option

from ...cli.command import Run, command
from ...cli.options import (
    Level,
    MinCount,
    Permutations,
    Rho,
    Seed,
    Shrink,
    Subject,
    Threshold,
    number_or_text,
    unless_none,
)
from ...cli.results import Results
from ...messages import check_choice


@command
def additive(
    run: Run,
    formula: Annotated[str, Option(help="The model, such as '~ sex + s(age) + s(dose)'.")],
    subject: Subject = None,
    time: Annotated[str | None, Option(help="The column that orders a series.")] = None,
    rho: Rho = "auto",
    method: Annotated[str, Option(help="REML or GCV.")] = "REML",
    min_count: MinCount = None,
    test: Annotated[str, Option(help="calibrated, wood or permutation.")] = "calibrated",
    n_permutations: Permutations = None,
    rng: Seed = 0,
    min_log2_fold_change: Threshold = 0.0,
    shrink: Shrink = False,
    level: Level = 0.95,
) -> Results:
    """Fit any formula of smooth and ordinary terms, and test each term.

    \b
    genecurve additive counts.csv --obs samples.csv --formula '~ sex + s(age)' --out results
    """
    from ... import fit_gam
    from ...cli.curves import check_shared

    check_shared(min_log2_fold_change, level)
    check_choice("test", test, ("calibrated", "wood", "permutation"))
    fit = run.fit(
        fit_gam,
        run.read(),
        formula,
        subject=unless_none(subject, False),
        time=time,
        **run.options(rho=number_or_text(rho), method=method, min_count=min_count),
    )
    shuffles = {"n_permutations": n_permutations, "rng": rng} if test == "permutation" else {}
    options = {"test": test, "shrink": shrink, "level": level, **shuffles}
    results = _results(fit, min_log2_fold_change=min_log2_fold_change, **options)
    results.ask_again = partial(_results, **options)
    return results


def _results(fit: Any, **options: Any) -> Results:
    """All the terms are tested at once."""
    from ...cli.curves import described

    terms = fit.summary(**options).groupby("term", sort=False)
    tests = {name: own.drop(columns="term").set_index("gene") for name, own in terms}
    return described(fit, tests, list(tests)) if fit._has_curves else Results(fit, tests)
