"""`genecurve groups`."""

import warnings
from functools import partial
from typing import Annotated, Any

from typer import Option

from ...cli.command import Demo, Run, command
from ...cli.options import Donor, MinCount, Names, Threshold, unless_none
from ...cli.results import Results
from ...messages import check_threshold, listing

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
    shrink: Annotated[bool, Option("--shrink", help="Add shrunken fold changes.")] = False,
) -> Results:
    """Compare groups of bulk or pseudobulk samples.

    \b
    genecurve groups counts.csv --obs samples.csv --out results \\
        --formula '~ batch + condition' --contrast condition treated control
    genecurve groups cells.h5ad --out results --formula '~ donor + condition' \\
        --pseudobulk donor condition cell_type --split-by cell_type
    """
    from ... import fit_groups
    from ... import pseudobulk as sum_cells
    from ...families import FAMILIES

    check_threshold(min_log2_fold_change)
    questions = _questions(contrast or [], term or [], reduced)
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
    fit = fit_groups(
        data,
        formula,
        donor=unless_none(donor, False),
        split_by=split_by,
        min_count=min_count,
        outliers=outliers,
        **options,
    )
    test = partial(fit.test, min_log2_fold_change=min_log2_fold_change, shrink=shrink)
    is_standard = not (questions or min_log2_fold_change)
    if not questions:
        design = (fit[next(iter(fit))] if split_by else fit).design
        questions = {"".join(design.terms[-1:]): {}}
    tests = {name: test(**question) for name, question in questions.items()}
    tables = {"samples": data.obs.rename_axis("sample")} if pseudobulk else {}
    figures = _figures(fit, next(iter(tests.values())), split_by)
    ranked = fit.table(None if is_standard else tests)

    def of_sets(sets: Any) -> Results:
        own = {name: sets.test(shrink=shrink, **question) for name, question in questions.items()}
        return Results(sets, own, ranked=sets.table(None if is_standard else own))

    return Results(fit, tests, tables, figures, notes, ranked, of_sets)


def _questions(contrast: list[str], terms: list[str], reduced: str | None) -> dict[str, Any]:
    if len(contrast) % 3 and len(contrast) != 1:
        raise ValueError(
            "--contrast takes a column, a level and its reference, as in --contrast condition "
            "treated control, or one coefficient's name."
        )
    questions: dict[str, Any] = {}
    for start in range(0, len(contrast), 3):
        column, *levels = contrast[start : start + 3]
        name = f"{column}_{'_vs_'.join(levels)}" if levels else column
        questions[name] = {"contrast": (column, *levels) if levels else column}
    questions |= {name: {"term": name} for name in terms}
    return questions | ({"reduced": {"reduced": reduced}} if reduced else {})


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
