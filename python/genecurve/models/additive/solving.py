"""From a formula and prepared data to the solution of an additive model."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np

from ...data.depth import formula_offset
from ...data.layout import Layout
from ...data.observations import labels, refuse
from ...data.prepare import Prepared
from ...data.replicates import explaining_found
from ...data.times import holds_times
from ...design.formula import (
    ParsedFormula,
    as_term,
    evaluate,
    quoted,
    read_variables,
    variables_of,
)
from ...design.gam import GamDesign
from ...engines.samples.additive_problem import GamProblem
from ...engines.samples.additive_solution import GamSolution, solve
from ...engines.samples.group_screen import least_count
from ...messages import check_choice
from .replicates import with_found_subject, with_own_responses, with_random_smooths

Rho = float | Literal["auto", "gene"]


def factor_name(prepared: Prepared, option: str, given: Any) -> Any:
    """Makes a column of whatever was given, and returns its name."""
    if given is None or given is False:
        return None
    column = prepared.observations.column(option, given)
    refuse(option, column, column.isna(), "is missing")
    name = column.name if isinstance(column.name, str) else option
    prepared.add_columns({name: labels(column)})
    return name


def time_name(prepared: Prepared, given: Any) -> Any:
    """The same for the time."""
    if given is None:
        return None
    column = prepared.read_time(given)
    name = column.name if isinstance(column.name, str) else "time"
    prepared.add_columns({name: column.to_numpy()})
    return name


def read_smoothed_times(prepared: Prepared, formula: ParsedFormula) -> None:
    """A smooth needs numbers, so dates or text with units in one are its time."""
    smoothed = [as_term(call.expression) for call in formula.smooths if call.bs != "re"]
    for name in variables_of(smoothed):
        if name in prepared.observations.obs and holds_times(prepared.observations.obs[name]):
            time_name(prepared, name)


def solve_formula(
    prepared: Prepared,
    formula: ParsedFormula,
    offset: Any,
    time: str | None,
    subject: str | None,
    rho: Rho,
    dispersion: str,
    method: str,
    min_count: float | None,
    find_subject: bool,
    tested: list[str] | None = None,
    grows: bool = False,
) -> GamSolution:
    """`tested` is as in `with_found_subject`."""
    check_choice("dispersion", dispersion, ("shrunk", "gene"))
    check_choice("method", method, ("REML", "GCV"))
    if rho not in ("auto", "gene") and not (isinstance(rho, int | float) and -1 < rho < 1):
        raise ValueError(f"rho must be 'auto', 'gene' or a number between -1 and 1, not {rho!r}.")
    if rho == "gene" and method == "GCV":
        raise ValueError("rho='gene' is estimated by REML, so it needs method='REML'.")
    extra = filter(None, (time and as_term(time), subject and quoted(subject)))
    frame = read_variables(
        prepared.observations, variables_of([*formula.expressions, *extra]), slice(None)
    )
    formula, frame = with_random_smooths(formula, frame)
    offset = formula_offset([evaluate(text, frame) for text in formula.offsets], offset)
    offset = prepared.take_out_gene_offsets(offset)
    recipe = prepared.depth_recipe(offset)
    problem = GamProblem(
        prepared.dataset,
        prepared.genes,
        formula,
        frame,
        np.zeros(len(frame)),
        prepared.family,
        time,
        subject,
        rho,
        dispersion == "shrunk",
        method == "GCV",
        prepared.scheduler,
        least_count(min_count, "mixed"),
        prepared.are_cells,
    )
    if find_subject:
        problem = with_found_subject(prepared, problem, tested)
    if problem.subject and problem.time is None:
        problem = with_own_responses(problem, prepared.notes)

    n_notes = len(prepared.notes)

    def depth(design: GamDesign) -> np.ndarray:
        del prepared.notes[n_notes:]  # Those on an earlier design's depth.
        names = [*design.ordinary_terms, *(term.name for term in design.smooths)]
        terms = {name: design.values(design.columns(name)) for name in names}
        layout = Layout.of_frame(frame.drop(columns=subject or []), terms)
        if problem.time is not None:
            layout = replace(layout, times=evaluate(problem.time, frame).to_numpy())
        return prepared.depth(recipe, layout)

    with explaining_found("subject", problem.subject if find_subject else None):
        solution = solve(problem, depth, grows)
    solution.notes[:0] = prepared.notes
    return solution
