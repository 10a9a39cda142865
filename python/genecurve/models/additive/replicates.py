"""The subjects of an additive model whose user named none."""

from dataclasses import replace

import pandas as pd

from ...data.observations import labels
from ...data.prepare import Prepared
from ...data.replicates import explaining_found
from ...design.formula import ParsedFormula, SmoothCall, evaluate, factors_of, quoted, variables_of
from ...design.gam import GamDesign
from ...design.own_responses import own_responses
from ...design.unpenalised import unpenalised_design
from ...engines.samples.additive_problem import GamProblem

# Tests keep a curve's bends only if some degrees of freedom are left within subjects.
_FEWEST_REPEATS = 5


def with_found_subject(
    prepared: Prepared, problem: GamProblem, tested: list[str] | None
) -> GamProblem:
    """`tested` names the variables that the model compares, besides time. None is all of them."""
    formula, frame = problem.formula, problem.frame
    random = variables_of([call.expression for call in formula.smooths if call.bs == "re"])
    factors = [*factors_of(formula.expressions, frame), *random]
    design = frame.astype(dict.fromkeys(factors, "category"))
    compared = design.drop(columns=random) if tested is None else design[tested]
    curves = [call.expression for call in formula.smooths if call.bs != "re"]
    time = problem.time or next(iter(curves), None)
    times = None if time is None else evaluate(time, frame).to_numpy()
    subject = prepared.replicates("subject", design, compared, times, random=random)
    if subject is None:
        return problem
    with explaining_found("subject", subject):
        levels = labels(prepared.observations.column("subject", subject))
    problem = replace(problem, frame=frame.assign(**{subject: levels}), time=time, subject=subject)
    if problem.find_series() is None and problem.rho in ("auto", 0):
        return _with_repeated_measurements(replace(problem, rho=0), prepared.notes)
    _refuse_rare_repeats(subject, len(frame), len(levels.categories))
    return problem


def with_random_smooths(
    formula: ParsedFormula, frame: pd.DataFrame
) -> tuple[ParsedFormula, pd.DataFrame]:
    """Terms such as (1 | donor:site) as smooths, with a column for each combination of groups."""
    calls = []
    for term in formula.random:
        expression = term.groups[0]
        if len(term.groups) > 1:
            name = ":".join(term.groups).replace("`", "")
            levels = zip(*(labels(evaluate(own, frame)) for own in term.groups), strict=True)
            frame = frame.assign(**{name: pd.Categorical(list(map(":".join, levels)))})
            expression = quoted(name)
        calls.append(SmoothCall(expression, bs="re", by=term.slope))
    return replace(formula, smooths=(*formula.smooths, *calls), random=()), frame


def with_own_responses(problem: GamProblem, notes: list[str]) -> GamProblem:
    """For a model with no time, whose subjects have no series to carry their own responses."""
    formula, frame, subject = problem.formula, problem.frame, str(problem.subject)
    fixed = frame[variables_of(formula.ordinary, frame)]
    terms = own_responses(fixed, factors_of(formula.ordinary, frame), subject, frame[subject])
    for term in terms:
        wider, columns = with_random_smooths(
            replace(problem.formula, random=(term,)), problem.frame
        )
        candidate = replace(problem, formula=wider, frame=columns)
        try:
            unpenalised_design(GamDesign.build(*candidate.with_subjects(candidate.series()), []))
        except ValueError:
            continue  # The other terms leave it nothing to be estimated from.
        problem = candidate
        notes.append(f"Each {subject} may respond in its own way, as in {term}.")
    return problem


def _with_repeated_measurements(problem: GamProblem, notes: list[str]) -> GamProblem:
    """Rows of one subject that agree in every variable, such as lanes, share a random level.

    A level per subject alone would leave them to count as replicates of changes within it.
    """
    frame, subject = problem.frame, problem.subject
    occasions = frame.groupby(list(frame), observed=True).ngroup().to_numpy()
    n_occasions = occasions.max() + 1
    n_subjects = frame[subject].nunique()
    has_occasions = n_subjects < n_occasions < len(frame)
    _refuse_rare_repeats(subject, len(frame), n_occasions if has_occasions else n_subjects)
    if not has_occasions:
        return problem
    name = f"{subject} occasion"
    notes.append(
        f"Observations of one {subject!r} that agree in every variable of the model were taken as "
        f"repeated measurements of one sample, which leaves {n_occasions} samples."
    )
    smooths = (*problem.formula.smooths, SmoothCall(quoted(name), bs="re"))
    return replace(
        problem,
        formula=replace(problem.formula, smooths=smooths),
        frame=frame.assign(**{name: pd.Categorical(occasions.astype(str))}),
    )


def _refuse_rare_repeats(subject: str | None, n_observations: int, n_units: int) -> None:
    repeats = n_observations - n_units
    if repeats < min(_FEWEST_REPEATS, n_units / 4):
        raise ValueError(
            f"The column {subject!r} shows that {repeats} of the {n_observations} observations "
            "repeat another, which is too few to model. Sum technical replicates, keep one of "
            "each, or pass subject=False to take the observations as independent."
        )
