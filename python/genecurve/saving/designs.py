"""The parts that several models' designs share, to and from named data."""

import numpy as np
from scipy import sparse

from ..design.conditions import Donors
from ..design.covariates import Covariates
from ..design.cubics import Cubics
from ..design.formula import ParsedFormula, SmoothCall
from ..design.random_terms import RandomTerm
from .named import Array, Named


def write_cubics(cubics: Cubics) -> Named:
    return {
        "knots": Array(cubics.knots, "knot"),
        "pieces": Array(cubics.pieces, "piece", "function", "power"),
    }


def read_cubics(data: Named) -> Cubics:
    return Cubics(data["knots"], data["pieces"])


def write_covariates(covariates: Covariates) -> Named:
    observations, columns = covariates.indicators.nonzero()
    return {
        "terms": covariates.terms,
        "observation_of_one": Array(observations, "one"),
        "column_of_one": Array(columns, "one"),
        "continuous": Array(covariates.continuous, "observation", "continuous column"),
    }


def read_covariates(data: Named) -> Covariates:
    n_observations, n_continuous = data["continuous"].shape
    places = data["observation_of_one"], data["column_of_one"]
    shape = n_observations, len(data["terms"]) - n_continuous
    indicators = sparse.csr_array((np.ones(len(places[0])), places), shape=shape)
    return Covariates(data["terms"], indicators, data["continuous"])


def write_donors(donors: Donors | None) -> Named | None:
    if donors is None:
        return None
    return {
        "names": donors.names,
        "sample_of_cell": Array(donors.sample_of_cell, "observation"),
        "donor_of_sample": Array(donors.donor_of_sample, "sample"),
    }


def read_donors(data: Named | None) -> Donors | None:
    if data is None:
        return None
    return Donors(data["names"], data["sample_of_cell"], data["donor_of_sample"])


def write_formula(formula: ParsedFormula) -> Named:
    return {
        "ordinary": list(formula.ordinary),
        "smooths": [write_smooth_call(call) for call in formula.smooths],
        "offsets": list(formula.offsets),
        "intercept": formula.intercept,
        "random": [
            {
                "groups": list(term.groups),
                "slope": term.slope,
                "is_fixed": term.is_fixed,
                "pivot": term.pivot,
            }
            for term in formula.random
        ],
    }


def read_formula(data: Named) -> ParsedFormula:
    smooths = tuple(map(read_smooth_call, data["smooths"]))
    random = tuple(
        RandomTerm(tuple(own["groups"]), own["slope"], own["is_fixed"], own["pivot"])
        for own in data.get("random", ())
    )
    return ParsedFormula(
        tuple(data["ordinary"]), smooths, tuple(data["offsets"]), data["intercept"], random
    )


def write_smooth_call(call: SmoothCall) -> Named:
    return {
        "expression": call.expression,
        "k": call.k,
        "bs": call.bs,
        "by": call.by,
        "period": call.period,
        "by_rank": call.by_rank,
        "is_separate": call.is_separate,
        "start": call.start,
        "start_by": call.start_by,
    }


def read_smooth_call(data: Named) -> SmoothCall:
    # Format 1 has none of these.
    later = {
        key: data[key] for key in ("by_rank", "is_separate", "start", "start_by") if key in data
    }
    return SmoothCall(
        data["expression"], data["k"], data["bs"], data["by"], data["period"], **later
    )
