"""`genecurve timecourse`."""

from typing import Annotated

from typer import Option

from ...cli.command import Demo, Run, command
from ...cli.options import (
    Conditions,
    Covariates,
    Level,
    MinCount,
    Names,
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
    subject: Subject = None,
    covariates: Covariates = None,
    k: Annotated[str, Option(help="The most basis functions in a smooth, or auto.")] = "auto",
    bs: Annotated[str, Option(help="The basis: tp, cr, ps or cc.")] = "tp",
    period: Annotated[float | None, Option(help="The period, for --bs cc.")] = None,
    axis: Annotated[str, Option(help="What to smooth over: auto, linear or rank.")] = "auto",
    rho: Rho = "auto",
    method: Annotated[str, Option(help="REML or GCV.")] = "REML",
    min_count: MinCount = None,
    window: Annotated[Names, Option(help="Compare conditions between these two times.")] = None,
    conditions: Conditions = None,
    test: Annotated[str, Option(help="calibrated or permutation.")] = "calibrated",
    n_permutations: Permutations = None,
    rng: Seed = 0,
    min_log2_fold_change: Threshold = 0.0,
    shrink: Shrink = False,
    level: Level = 0.95,
    compare_models: Annotated[
        bool, Option("--compare-models", help="Also compare curves with lines, in models.tsv.")
    ] = False,
) -> Results:
    """Fit and test curves over measured time, in samples.

    \b
    genecurve timecourse counts.csv --obs samples.csv --out results \\
        --time hour --condition strain --subject mouse
    """
    from ... import compare_models as against_lines
    from ... import fit_timecourse
    from ...cli.curves import check_shared, curve_results, standard_questions, worth_pairing

    check_shared(min_log2_fold_change, level)
    check_choice("test", test, ("calibrated", "permutation"))
    if window and len(window) != 2:
        raise ValueError(f"--window takes a start and an end, not {len(window)} times.")
    if (window or conditions) and not condition:
        raise ValueError("--window and --conditions need --condition.")
    data = run.read()
    model = run.options(
        condition=condition,
        subject=unless_none(subject, False),
        covariates=covariates,
        period=period,
        min_count=min_count,
        k=int(k) if k.isdecimal() else k,
        axis=axis,
        bs=bs,
        method=method,
        rho=number_or_text(rho),
    )
    fit = run.fit(fit_timecourse, data, time, **model)
    shuffles = {"test": test, "n_permutations": n_permutations, "rng": rng}
    questions = standard_questions(
        fit,
        window=window and tuple(map(number_or_text, window)),
        conditions=conditions,
        per_condition=True,
        pairwise=worth_pairing(conditions or fit.conditions),
        min_log2_fold_change=min_log2_fold_change,
        shrink=shrink,
        level=level,
        **(shuffles if test == "permutation" else {}),
    )
    results = curve_results(fit, ["time", "condition"], questions)
    results.tables["terms"] = fit.summary()
    if compare_models:
        model["checkpoint"] = None  # It belongs to the first fit.
        results.tables["models"] = against_lines(data, time, **model).genes
    return results
