"""`genecurve shapes`."""

from typing import Any

from .command import Run, command
from .options import Dispersion, Family, Offset, unless_none
from .results import Results
from .series import MinSize, Time, series_results


@command
def shapes(
    run: Run,
    time: Time = None,
    min_size: MinSize = 2,
    offset: Offset = "auto",
    family: Family = "auto",
    dispersion: Dispersion = "shrunk",
) -> Results:
    """Say whether each gene is flat, linear or smooth, bends or steps.

    \b
    genecurve shapes counts.csv --obs samples.csv --time hour --out results
    """
    from .. import compare_shapes, pl

    choices: dict[str, Any] = {"family": family, "dispersion": dispersion}
    compared = compare_shapes(
        run.read(),
        time,
        min_size=min_size,
        offset=unless_none(offset, None),
        **run.options,
        **choices,
    )
    return series_results(compared, {}, pl.shapes, compared.genes["flat"].fillna(0))
