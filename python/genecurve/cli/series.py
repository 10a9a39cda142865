"""What the commands about steps and bends share."""

from collections.abc import Callable
from typing import Annotated, Any

from typer import Option

from .results import Results

Time = Annotated[
    str | None, Option(help="The column of times. Default: the table's own, or the order given.")
]
MinSize = Annotated[int, Option(help="The fewest observations in a segment.")]
Alpha = Annotated[float, Option(help="The p-value below which a gene may have a break.")]

_GENES_DRAWN = 9


def series_results(
    fit: Any, tables: dict[str, Any], plot: Callable[..., Any], interest: Any
) -> Results:
    """Draws the genes of most `interest` and, among equals, those with the smallest p-values."""
    import numpy as np

    from ..pl.style import panels

    def draw() -> Any:
        evidence = fit.genes.get("log10_pvalue", interest)
        top = np.lexsort((evidence, -interest.astype(float)))[:_GENES_DRAWN]
        return [
            plot(fit, gene, ax=ax) for gene, ax in zip(top, panels(None, len(top)), strict=True)
        ]

    def of_sets(sets: Any) -> Results:
        own: dict[str, Any] = {
            name: getattr(sets, name)
            for name in ("changes", "segments", "breaks")
            if name in tables
        }
        return series_results(sets, own, plot, np.zeros(len(sets.genes)))

    return Results(fit, tables=tables, figures={"curves": draw}, ask_again=of_sets)
