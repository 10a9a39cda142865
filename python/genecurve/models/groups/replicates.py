"""The random terms that a formula of groups gets for its donors, named or found."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ...data.observations import labels, refuse
from ...data.prepare import Prepared
from ...data.replicates import explaining_found, find_replicates
from ...design.formula import quoted, variables_of
from ...design.groups import GroupDesign
from ...design.levels import MOST_LEVELS
from ...design.own_responses import own_responses
from ...design.random_terms import RandomTerm

_SETTING = "row of the design"


def with_donors(prepared: Prepared, design: GroupDesign, donor: Any, method: str) -> GroupDesign:
    if donor is False:
        return design
    if donor is not None:
        column = prepared.observations.column("donor", donor)
        return _with_terms(prepared, design, str(column.name or "donor"), column)
    random = variables_of(name for term in design.formula.random for name in term.groups)
    variables = design.frame.astype(dict.fromkeys([*design.factors, *random], "category"))
    tested = variables[design.variables[design.terms[-1]] if design.terms else []]
    if method != "mixed":
        if name := find_replicates(prepared.observations, variables, tested):
            warnings.warn(
                f"Samples that share a level of {name!r} are not independent, but method="
                f"{method!r} takes them to be. Leave method out, put {name!r} in the formula, or "
                "pass donor=False.",
                stacklevel=2,
            )
        return design
    notes = list(prepared.notes)
    if (name := prepared.replicates("donor", variables, tested, random=random)) is None:
        return design
    with explaining_found("donor", name):
        found = _with_terms(prepared, design, name, prepared.observations.column("donor", name))
    if found.formula == design.formula:
        prepared.notes[:] = notes
    return found


def _with_terms(prepared: Prepared, design: GroupDesign, name: str, column: Any) -> GroupDesign:
    """A level for each donor, its own responses, and a level for its samples that agree in every
    factor or variable. Without those, a donor's repeats would count as replicates of a change
    within donors.
    """
    refuse("donor", column, column.isna(), "is missing")
    frame = design.frame if name in design.frame else design.frame.assign(**{name: labels(column)})
    settings = np.unique(design.x, axis=0, return_inverse=True)[1].ravel()
    frame = frame.assign(**{_SETTING: pd.Categorical(settings.astype(str))})
    fixed = frame[variables_of(design.formula.ordinary, frame)]
    repeats = [
        RandomTerm(tuple(map(quoted, dict.fromkeys([name, *own]))))
        for own in (design.factors, [_SETTING])
    ]
    responses = own_responses(fixed, design.factors, name, frame[name])
    for term in dict.fromkeys([RandomTerm((quoted(name),)), *responses, *repeats]):
        formula = replace(design.formula, random=(*design.formula.random, term))
        used = frame[list(dict.fromkeys([*design.frame, *variables_of(term.groups)]))]
        n_levels = len(frame[variables_of(term.groups)].drop_duplicates())
        if term in design.formula.random or n_levels == len(frame):
            continue
        if term.groups[1:] and n_levels > MOST_LEVELS:
            continue
        wider = replace(design, formula=formula, frame=used)
        if wider.random_problem() is None:
            design = wider
            if term in responses:
                prepared.notes.append(f"Each {name} may respond in its own way, as in {term}.")
            elif term.groups[1:]:
                prepared.notes.append(f"Repeated measurements of one sample share the term {term}.")
    return design
