"""`genecurve groups`."""

import warnings
from functools import partial
from typing import Annotated, Any

from typer import Option

from ...cli.command import Demo, Run, command
from ...cli.options import (
    Donor,
    Level,
    MinCount,
    Names,
    Shrink,
    Threshold,
    number_or_text,
    read_pairs,
    unless_none,
)
from ...cli.results import Results
from ...messages import check_choice, check_fraction, check_threshold, listing

DEMO = Demo(
    options={"formula": "~ condition"}, simulation={"n_replicates": 4}, truths=["responsive"]
)


@command
def groups(
    run: Run,
    formula: Annotated[str, Option(help="The design, such as '~ donor + condition'.")],
    contrast: Annotated[
        Names, Option(help="A column, a level and its reference; or a coefficient's name.")
    ] = None,
    at: Annotated[
        Names, Option(help="Where to make a --contrast of levels, as in sex=F. Default: averaged.")
    ] = None,
    weights: Annotated[Names, Option(help="A contrast of coefficients, as NAME=WEIGHT.")] = None,
    term: Annotated[Names, Option(help="Terms to test. Default: the formula's last.")] = None,
    reduced: Annotated[str | None, Option(help="A smaller formula to test against.")] = None,
    method: Annotated[str, Option(help="mixed, ql, wald or voom.")] = "mixed",
    donor: Donor = None,
    pseudobulk: Annotated[
        Names, Option(help="First sum the cells that share these columns.")
    ] = None,
    min_cells: Annotated[int, Option(help="The fewest cells in a summed sample.")] = 1,
    split_by: Annotated[str | None, Option(help="Fit each level of this column alone.")] = None,
    unit: Annotated[str, Option(help="What the rows are: auto, sample or cell.")] = "auto",
    min_count: MinCount = None,
    outliers: Annotated[bool, Option(help="Handle outlying counts, with --method wald.")] = True,
    min_log2_fold_change: Threshold = 0.0,
    shrink: Shrink = False,
    level: Level = 0.95,
    statistic: Annotated[str, Option(help="auto, wald or lr.")] = "auto",
    independent_filtering: Annotated[
        float, Option(help="For --method wald, the FDR that it is tuned to; 0 turns it off.")
    ] = 0.05,
) -> Results:
    """Compare groups of bulk or pseudobulk samples.

    \b
    genecurve groups counts.csv --obs samples.csv --out results \\
        --formula '~ batch + condition' --contrast condition treated control
    genecurve groups counts.csv --obs samples.csv --out results \\
        --formula '~ sex * condition' --contrast condition treated control --at sex=F
    genecurve groups cells.h5ad --out results --formula '~ donor + condition' \\
        --pseudobulk donor condition cell_type --split-by cell_type
    """
    from ... import fit_groups
    from ... import pseudobulk as sum_cells
    from ...families import FAMILIES

    check_threshold(min_log2_fold_change)
    check_fraction("level", level)
    check_choice("statistic", statistic, ("auto", "wald", "lr"))
    questions = _contrasts(contrast or [], at, weights)
    questions |= {name: {"term": name} for name in term or []}
    questions |= {"reduced": {"reduced": reduced}} if reduced else {}
    data, options, notes = run.read(), run.options(method=method, unit=unit), []
    if pseudobulk:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            data = sum_cells(
                data,
                list(dict.fromkeys([*pseudobulk, *filter(None, [split_by])])),
                min_cells=min_cells,
                fractional=run.family in FAMILIES and FAMILIES[run.family].has_counts,
                layer=options.pop("layer"),
                **{name: options[name] for name in ("n_jobs", "client", "memory")},
            )
        summed = data.uns["pseudobulk"]
        cells, by = data.obs["n_cells"].sum(), listing(summed["by"])
        notes.append(f"{cells:,} cells were summed into {len(data)} samples by {by}.")
        notes += [f"Summing the cells left out {each}." for each in summed["left_out"]]
    if min_log2_fold_change:
        notes.append(f"The tests are for changes beyond {min_log2_fold_change:g}.")
    fit = run.fit(
        fit_groups,
        data,
        formula,
        donor=unless_none(donor, False),
        split_by=split_by,
        min_count=min_count,
        outliers=outliers,
        **options,
    )
    shared: dict[str, Any] = {
        "shrink": shrink,
        "level": level,
        "statistic": statistic,
        "independent_filtering": independent_filtering or None,
    }
    is_default = (level, statistic, independent_filtering) == (0.95, "auto", 0.05)
    are_standard = is_default and not (questions or min_log2_fold_change)
    if not questions:
        design = (fit[next(iter(fit))] if split_by else fit).design
        questions = {"".join(design.terms[-1:]): {}}

    def answers(fit: Any, **options: Any) -> Results:
        tests = {name: fit.test(**own, **shared | options) for name, own in questions.items()}
        return Results(fit, tests, are_standard=are_standard)

    results = answers(fit, min_log2_fold_change=min_log2_fold_change)
    results.notes, results.ask_again = notes, partial(answers, statistic="auto")
    results.tables = {"samples": data.obs.rename_axis("sample")} if pseudobulk else {}
    results.figures = _figures(fit, next(iter(results.tests.values())), split_by)
    return results


def _contrasts(contrast: list[str], at: Names, weights: Names) -> dict[str, Any]:
    """The options of `test` for each, by the name of its file."""
    if len(contrast) % 3 and len(contrast) != 1:
        raise ValueError(
            "--contrast takes a column, a level and its reference, as in --contrast condition "
            "treated control, or one coefficient's name."
        )
    place = read_pairs("--at", at, "sex=F")
    if place and len(contrast) < 3:
        raise ValueError("--at needs a --contrast of levels, such as condition treated control.")
    questions: dict[str, Any] = {}
    for start in range(0, len(contrast), 3):
        column, *levels = contrast[start : start + 3]
        name = f"{column}_{'_vs_'.join(levels)}" if levels else column
        questions[name] = {"contrast": (column, *levels) if levels else column, "at": place or None}
    if pairs := read_pairs("--weights", weights, "'condition[T.b]=1'"):
        numbers = {name: number_or_text(weight) for name, weight in pairs.items()}
        if words := [own for own in numbers.values() if isinstance(own, str)]:
            raise ValueError(f"--weights must be numbers, not {listing(words)}.")
        questions["contrast"] = {"contrast": numbers}
    return questions


def _volcano(level: str, table: Any) -> Any:
    from ...pl import style, volcano

    ax = volcano(table)
    ax.set_title(style.text(level), loc="left")
    return ax


def _figures(fit: Any, table: Any, split_by: str | None) -> dict[str, Any]:
    from ... import pl

    figures = {"pvalues": partial(pl.pvalues, table)}
    if split_by:
        parts = table.groupby(table.iloc[:, 0].to_numpy(), sort=False)
        return figures | {f"volcano_{level}": partial(_volcano, level, own) for level, own in parts}
    figures |= {"ma": partial(pl.ma, table), "volcano": partial(pl.volcano, table)}
    if (fit.genes["status"] == "ok").sum() > 1:
        diagnostics = (pl.dispersion_trend, pl.mean_variance, pl.pca)
        figures |= {plot.__name__: partial(plot, fit) for plot in diagnostics}
    return figures
