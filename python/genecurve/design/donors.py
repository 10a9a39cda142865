"""The donors of a model of cells: those that the user named, or else those that are found."""

from typing import Any

import numpy as np
import pandas as pd

from ..data.prepare import Prepared
from ..data.replicates import explaining_found
from .conditions import Conditions, Donors, read_donors
from .covariates import covariate_terms
from .formula import factors_of, read_variables, variables_of


def settle_donors(
    prepared: Prepared,
    donor: Any,
    conditions: Conditions,
    covariates: Any,
    time: np.ndarray,
    lineage: np.ndarray,
    can_decline: bool = True,
) -> Donors | None:
    """`time` and `lineage` are each cell's likeliest.

    Messages offer `donor=False` only if the user `can_decline` donors.
    """
    if donor is None:
        donors = _found_donors(prepared, conditions, covariates, time, lineage, can_decline)
    else:
        donors = read_donors(prepared.observations, donor, conditions, can_decline)
    if donors:
        prepared.notes += _notes_on_measurements(conditions, donors)
    return donors


def _notes_on_measurements(conditions: Conditions, donors: Donors) -> list[str]:
    """On a condition such as age, whose numbers mostly belong to one donor each."""
    names = pd.Series(conditions.names)
    are_numbers = pd.to_numeric(names, errors="coerce").notna().all()
    if not are_numbers or len(names) < max(3, donors.n_samples / 2 + 1):
        return []
    return [
        f"The {len(names)} values of {conditions.factors[0]!r} are compared as separate groups, "
        "most of one donor, and not as a trend. Group them first, as with pd.cut."
    ]


def _found_donors(
    prepared: Prepared,
    conditions: Conditions,
    covariates: Any,
    time: np.ndarray,
    lineage: np.ndarray,
    can_decline: bool,
) -> Donors | None:
    used = conditions.of_cell >= 0
    observations, formula = covariate_terms(prepared.observations, covariates)
    frame = read_variables(observations, variables_of(formula.ordinary), used)
    frame = frame.astype(dict.fromkeys(factors_of(formula.ordinary, frame), "category"))
    codes = {"(condition)": conditions.of_cell[used], "(lineage)": lineage[used]}
    tested = pd.DataFrame(codes, dtype="category")
    found = prepared.replicates(
        "donor", frame.join(tested), tested, time[used], used, can_decline=can_decline
    )
    with explaining_found("donor", found, can_decline):
        return read_donors(prepared.observations, found, conditions, can_decline)
