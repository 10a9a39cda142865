"""`genecurve timecourse`."""

from typing import Annotated, Any

from typer import Option

from ..messages import check_threshold
from .options import (
    Counts,
    Covariates,
    Dispersion,
    Family,
    Force,
    Genes,
    Jobs,
    Layer,
    Obs,
    Offset,
    Out,
    Threshold,
    unless_none,
)


def timecourse(
    counts: Counts,
    out: Out,
    time: Annotated[list[str], Option(help="The column of measured times.")],
    obs: Obs = None,
    condition: Annotated[list[str] | None, Option(help="The column of conditions.")] = None,
    subject: Annotated[str | None, Option(help="What was sampled repeatedly.")] = None,
    covariates: Covariates = None,
    genes: Genes = None,
    layer: Layer = None,
    k: Annotated[int, Option(help="The most basis functions in a smooth.")] = 10,
    bs: Annotated[str, Option(help="The basis: tp, cr, ps or cc.")] = "tp",
    period: Annotated[float | None, Option(help="The period, for --bs cc.")] = None,
    rho: Annotated[str, Option(help="auto, gene, or a correlation.")] = "auto",
    method: Annotated[str, Option(help="REML or GCV.")] = "REML",
    offset: Offset = "auto",
    family: Family = "auto",
    dispersion: Dispersion = "shrunk",
    min_log2_fold_change: Threshold = 0.0,
    n_jobs: Jobs = None,
    force: Force = False,
) -> None:
    """Fit and test curves over measured time, in bulk or pseudobulk samples.

    \b
    genecurve timecourse counts.csv --obs samples.csv --out results \\
        --time hour --condition strain --subject mouse
    """
    from .. import fit_timecourse, read
    from .output import staging
    from .results import write_timecourse

    check_threshold(min_log2_fold_change)
    choices: dict[str, Any] = {
        "bs": bs,
        "method": method,
        "family": family,
        "dispersion": dispersion,
    }
    choices["rho"] = rho if rho.isalpha() else float(rho)
    with staging(out, force) as folder:
        fit = fit_timecourse(
            read(counts, obs),
            time,
            condition=condition,
            subject=subject,
            covariates=covariates,
            genes=genes,
            layer=layer,
            k=k,
            period=period,
            offset=unless_none(offset, None),
            n_jobs=n_jobs,
            **choices,
        )
        summary = write_timecourse(fit, folder, min_log2_fold_change)
    print(f"{summary}\nResults are in {out}")
