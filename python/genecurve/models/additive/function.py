"""Fitting an additive model to samples."""

from typing import Literal

import pandas as pd

from ...aliases import Client, Column, Data, Genes, Offset, Path, Symbols
from ...data.blocks import Scheduler
from ...data.dataset import Dispersion, Family
from ...data.prepare import prepare
from ...design.formula import (
    parse_formula,
    quoted,
)
from ...fits.settings import remembers_settings
from .fit import GamFit
from .solving import Rho, factor_name, read_smoothed_times, solve_formula, time_name


@remembers_settings
def fit_gam(
    data: Data,
    formula: str,
    *,
    subject: Column | Literal[False] | None = None,
    time: Column | None = None,
    rho: Rho = "auto",
    method: Literal["REML", "GCV"] = "REML",
    min_count: float | None = None,
    obs: pd.DataFrame | None = None,
    layer: str | None = None,
    genes: Genes | None = None,
    symbols: Symbols | None = None,
    offset: Offset = "auto",
    controls: Genes | None = None,
    family: Family = "auto",
    dispersion: Dispersion = "shrunk",
    n_jobs: int | None = None,
    progress: bool | None = None,
    client: Client | None = None,
    memory: int | str | None = None,
    checkpoint: Path | None = None,
) -> GamFit:
    """Fit one additive model to every gene.

    Parameters
    ----------
    formula
        Ordinary terms, `offset(x)` and smooths `s(x, k=10, bs="tp", by=None)`. The bases are "tp",
        "cr", "ps", "cc" (cyclic, with an optional `period=`) and "re" (a random effect). Smooths
        `by` a factor are differences from `s(x)` if that is in the formula, and else separate.
        Random terms can also be written `(1 | donor)` and `(time | subject)`, as for `fit_groups`.
    subject
        What was sampled repeatedly. Each gets a random level, AR(1) errors along `time` and,
        if the genes show that subjects differ in their trends, a random slope.
        By default, a column with a name such as `subject`, `donor` or `sample` whose levels repeat;
        False for none.
    time
        What orders the samples; with `subject`, the first smooth's variable by default. Without
        `subject`, naming it gives AR(1) errors to data that are one series.
    rho
        The correlation across the median gap between times: pooled over genes ("auto"), each
        gene's own ("gene", whose tests are liberal), or a number. 0 turns AR(1) off.
    method
        What chooses the smoothing. The default tests do not depend on it.
    min_count
        The filter of genes, as in `fit_groups`. 0 keeps every gene that has a count.
    offset
        "auto" is the depth of the steady genes, unless the formula has an offset.

    The other options are as in `fit_lineages`.

    Returns
    -------
    A `GamFit`. Its `genes` has each gene's `status`, `mean`, `theta` or `sigma`, and each term's
    `edf_` (how wiggly it is) and `lambda_` (how hard it was smoothed).

    Examples
    --------
    >>> fit = gc.fit_gam(gc.simulate.timecourse(n_conditions=2), "~ condition + s(time, k=5)")
    >>> fit.summary()
    """
    scheduler = Scheduler.create(n_jobs, progress, client, memory, checkpoint)
    parsed = parse_formula(formula, takes_random=True)
    prepared = prepare(
        data,
        scheduler,
        "auto",
        obs,
        layer,
        genes,
        symbols,
        offset,
        controls,
        family,
        takes_missing=True,
    )
    find_subject = subject is None
    subject = factor_name(prepared, "subject", subject)
    time = time_name(prepared, time)
    read_smoothed_times(prepared, parsed)
    time = time and quoted(time)
    if subject and not time:
        time = next((call.expression for call in parsed.smooths if call.bs != "re"), None)
    solution = solve_formula(
        prepared, parsed, offset, time, subject, rho, dispersion, method, min_count, find_subject
    )
    scheduler.finish()
    return GamFit(solution)
