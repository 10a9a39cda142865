"""What the commands about steps and bends share."""

from collections.abc import Callable
from typing import Annotated, Any

from typer import Option

from .results import Results

Time = Annotated[
    str | None, Option(help="The column of times. Default: the table's own, or the order given.")
]
Condition = Annotated[
    list[str] | None, Option(help="One or two columns. Each condition has its own changes.")
]
MinSize = Annotated[int, Option(help="The fewest observations in a segment.")]
Alpha = Annotated[float, Option(help="The p-value below which a gene may have a break.")]

_GENES_DRAWN = 9


def series_results(
    fit: Any, tables: dict[str, Any], plot: Callable[..., Any], interest: str
) -> Results:
    """Draws the genes with some of the column `interest` and, of those, the smallest p-values.

    With conditions, it draws those whose timing differs most surely.
    """
    import numpy as np

    from .. import ConditionFits, pl
    from ..pl.style import panels

    has_conditions = isinstance(fit, ConditionFits)
    if has_conditions:
        tables = tables | {"timing": fit.test_timing()}

    def draw() -> Any:
        genes = fit[fit.levels[0]].genes if has_conditions else fit.genes
        own = genes[interest].fillna(0).to_numpy(float)
        keys = [genes["log10_pvalue"], own <= 0] if "log10_pvalue" in genes else [-own]
        if has_conditions:
            keys.append(tables["timing"]["log10_pvalue"].fillna(1))
        top = np.lexsort(keys)[:_GENES_DRAWN]
        return [
            plot(fit, gene, ax=ax) for gene, ax in zip(top, panels(None, len(top)), strict=True)
        ]

    def of_sets(sets: Any) -> Results:
        own: dict[str, Any] = {
            name: getattr(sets, name)
            for name in ("changes", "segments", "breaks")
            if name in tables
        }
        return series_results(sets, own, plot, interest)

    figures = {"curves": draw}
    for table, name in (("changes", "change_times"), ("breaks", "break_times")):
        if table in tables:
            figures[name] = lambda: pl.change_times(fit)
    return Results(fit, tables=tables, figures=figures, ask_again=of_sets)
