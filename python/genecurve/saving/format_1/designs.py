"""Format 1's designs as named data. It held each basis as the recipe that made it."""

import numpy as np

from ..._native import core
from ...design.bases import factor, thin_plate_cubics
from ...design.branch_building import shared_cubics
from ...design.branches import Hinge
from ...design.cubics import Cubics
from ..named import Named
from .records import fields


def lineage_design(design: Named) -> Named:
    curves = [
        fields(curve, "lineage", "condition", "cells", "times", "weights")
        | {
            "basis": _named(_spline(curve["spline"])),
            "wiggliness": curve["spline"]["wiggliness"],
            "first_coefficient": curve["columns"].start,
        }
        for curve in design["curves"]
    ]
    return fields(design, "conditions", "donors", "offset") | {
        "curves": curves,
        "covariates": covariates(design["covariates"]),
    }


def covariates(record: Named) -> Named:
    observations, columns = record["indicators"].nonzero()
    ones = {"observation_of_one": observations, "column_of_one": columns}
    return fields(record, "terms", "continuous") | ones


def branch_design(design: Named, usable: np.ndarray) -> Named:
    curve, hinge = design["shared"], design["shared"]["hinge"]
    shared = shared_cubics(
        Hinge(hinge["start"], hinge["unit"], hinge["spline"] and _spline(hinge["spline"])),
        **fields(curve, "has_hinge", "knots", "explained", "mixture"),
    )
    return {
        **fields(design, "probabilities", "used", time_unit="unit", shared_has_hinge="has_hinge"),
        **fields(
            design["fates"], labels="names", times="time", given_probabilities="probabilities"
        ),
        **fields(design["shape"], "df", "knots", "curvature"),
        "usable": usable & np.isfinite(design["fates"]["time"]),
        "forks": [
            fields(fork, "time", "arms") | {"fitted_arms": fitted["arms"]}
            for fork, fitted in zip(design["all_forks"], design["forks"], strict=True)
        ],
        "shared_basis": _named(shared),
        "deviations": [
            fields(own, "fork", "name", "membership", "wiggliness")
            | {"basis": own["at"]["spline"] and _named(_spline(own["at"]["spline"]))}
            for own in design["deviations"]
        ],
    }


def additive_design(design: Named) -> Named:
    kept = "formula", "term_of_column", "centres", "spreads"
    terms = [_term(term) for term in design["terms"]]
    random = {term["name"] for term in terms if "levels" in term}
    matrix = design["x"][:, [name not in random for name in design["term_of_column"]]]
    return fields(design, *kept, variables="frame") | {"terms": terms, "matrix": matrix}


def tested_design(design: Named) -> Named:
    return fields(design, "kept", "random") | {"orders": design["orders"][: len(design["kept"])]}


def _term(term: Named) -> Named:
    data = fields(term, "name", "call", "variables", "is_difference", "orders", "wiggliness")
    if (columns := term["columns"])["type"] == "RandomColumns":
        return data | fields(columns, "levels")
    return {
        **data,
        **fields(columns, "limits", by_level="level"),
        "basis": _named(_functions(columns["functions"]).combined(columns["mixture"])),
        "only_at_knots": columns["functions"]["type"] == "Indicators",
    }


def _functions(record: Named) -> Cubics:
    match record["type"]:
        case "ThinPlate":
            return thin_plate_cubics(**fields(record, "low", "span", "centres", "weights"))
        case "NaturalSplines":
            return Cubics.of(core.natural_spline(record["knots"]))
        case "BSplines":
            return Cubics.of(core.bspline(record["knots"])).combined(record["mixture"])
        case "Indicators":
            return factor(record["distinct"]).functions
    raise ValueError(f"{record['type']!r} is not a basis")


def _spline(record: Named) -> Cubics:
    return Cubics.of(core.natural_spline(record["knots"])).combined(record["mixture"])


def _named(cubics: Cubics) -> Named:
    return {"knots": cubics.knots, "pieces": cubics.pieces}
