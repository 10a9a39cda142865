"""`genecurve timecourse`."""

from typing import Annotated

from typer import Option

from ...cli.command import Demo, Run, command
from ...cli.options import Covariates, MinCount, Threshold, unless_none
from ...cli.results import Results
from ...messages import check_threshold

DEMO = Demo(
    options={"time": ["time"], "condition": ["condition"]},
    simulation={"n_conditions": 2, "responsive": 0.05},
    truths=["dynamic", "response"],
)


@command
def timecourse(
    run: Run,
    time: Annotated[list[str], Option(help="The column of measured times.")],
    condition: Annotated[list[str] | None, Option(help="One or two columns of conditions.")] = None,
    subject: Annotated[
        str | None, Option(help="What was sampled repeatedly, or 'none'. Default: by name.")
    ] = None,
    covariates: Covariates = None,
    k: Annotated[str, Option(help="The most basis functions in a smooth, or auto.")] = "auto",
    bs: Annotated[str, Option(help="The basis: tp, cr, ps or cc.")] = "tp",
    period: Annotated[float | None, Option(help="The period, for --bs cc.")] = None,
    axis: Annotated[str, Option(help="What to smooth over: auto, linear or rank.")] = "auto",
    rho: Annotated[str, Option(help="auto, gene, or a correlation.")] = "auto",
    method: Annotated[str, Option(help="REML or GCV.")] = "REML",
    min_count: MinCount = None,
    min_log2_fold_change: Threshold = 0.0,
) -> Results:
    """Fit and test curves over measured time, in samples.

    \b
    genecurve timecourse counts.csv --obs samples.csv --out results \\
        --time hour --condition strain --subject mouse
    """
    from ... import fit_timecourse
    from ...cli.curves import curve_results, worth_pairing

    check_threshold(min_log2_fold_change)
    fit = fit_timecourse(
        run.read(),
        time,
        condition=condition,
        subject=unless_none(subject, False),
        covariates=covariates,
        period=period,
        min_count=min_count,
        **run.options(
            k=int(k) if k.isdecimal() else k,
            axis=axis,
            bs=bs,
            method=method,
            rho=rho if rho.isalpha() else float(rho),
        ),
    )
    pairs = {
        "pairwise": worth_pairing(fit.conditions),
        "min_log2_fold_change": min_log2_fold_change,
    }
    options = dict.fromkeys(("condition", "condition_level", "condition_shape"), pairs)
    for term in fit._factor_terms:
        options[f"condition_{term}"] = {"min_log2_fold_change": min_log2_fold_change}
    options["time"] = {"per_condition": True}
    results = curve_results(fit, ["time", "condition"], options, threshold=min_log2_fold_change)
    results.tables["terms"] = fit.summary()
    return results
