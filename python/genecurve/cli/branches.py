"""`genecurve branches`."""

import json
from typing import Annotated, Any

from typer import Option

from .options import (
    Counts,
    Covariates,
    Dispersion,
    Family,
    Force,
    Genes,
    Jobs,
    Layer,
    Names,
    Obs,
    Offset,
    Out,
    one_or_many,
    unless_none,
)


def branches(
    counts: Counts,
    out: Out,
    time: Annotated[list[str], Option(help="The pseudotime column.")],
    branch: Annotated[list[str], Option(help="A column of labels, or one probability per branch.")],
    obs: Obs = None,
    branchpoint: Annotated[
        str,
        Option(
            help="""A time, estimate, or a tree: '{"0.3": ["A", ["B", "C"]], "0.6": ["B", "C"]}'."""
        ),
    ] = "estimate",
    branches: Annotated[Names, Option(help="The branches, with the reference first.")] = None,
    df: Annotated[int, Option(help="Functions per deviation; 1 is a straight line.")] = 1,
    penalized: Annotated[bool, Option(help="Smooth the deviations by REML.")] = False,
    robust: Annotated[bool, Option(help="Allow for changing spread and shared curvature.")] = True,
    covariates: Covariates = None,
    donor: Annotated[str | None, Option(help="The column of replicates.")] = None,
    genes: Genes = None,
    layer: Layer = None,
    offset: Offset = "auto",
    family: Family = "auto",
    dispersion: Dispersion = "shrunk",
    n_jobs: Jobs = None,
    force: Force = False,
) -> None:
    """Find the genes that diverge after a branchpoint.

    \b
    genecurve branches cells.h5ad --time pseudotime --branch fate --branchpoint 0.4 --out results
    """
    from .. import fit_branches, read
    from .output import staging
    from .results import write_branches

    choices: dict[str, Any] = {"family": family, "dispersion": dispersion}
    point = _branchpoint(branchpoint)
    with staging(out, force) as folder:
        fit = fit_branches(
            read(counts, obs),
            time,
            one_or_many(branch),
            point,
            df=df,
            penalized=penalized,
            robust=robust,
            branches=branches,
            covariates=covariates,
            donor=unless_none(donor, None),
            genes=genes,
            layer=layer,
            offset=unless_none(offset, None),
            n_jobs=n_jobs,
            **choices,
        )
        summary = write_branches(fit, folder)
    print(f"{summary}\nResults are in {out}")


def _branchpoint(text: str) -> Any:
    try:
        if text.lstrip().startswith("{"):
            return {float(time): arms for time, arms in json.loads(text).items()}
        return text if text == "estimate" else float(text)
    except ValueError as error:
        raise ValueError(
            f"--branchpoint must be a time, estimate, or a tree in JSON: {error}"
        ) from error
