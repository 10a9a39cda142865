"""Fits of lineages, alone and pooled, to and from named data."""

from ...data.per_gene import PerGene
from ...design.conditions import Conditions
from ...design.curves import LineageCurve
from ...design.lineages import LineageDesign
from ...design.smooths import Spline
from ...engines.estimates import Estimates
from ...fits import saved
from ...fits.study import Study
from ...saving import designs
from ...saving.counts import read_totals, write_totals
from ...saving.forms import Form, read_fit, write_fit
from ...saving.named import Array, Named
from ...stats.posterior import Posterior
from .fit import LineageFit
from .pooled import PooledFit

_ARRAYS: saved.Axes = {
    **saved.CURVE_ARRAYS,
    **dict.fromkeys(("parameters", "scale", "rung", "k", "highest")),
    "coefficients": "fitted column",
    "log_lambda": "penalty",
    "flatness": "curve",
    "overall_weights": "overall weight",
    "set_weights": "lineage weight",
}


def _write(fit: LineageFit) -> Named:
    estimates, weights, offsets = fit._estimates, fit._per_gene.weights, fit._per_gene.offsets
    assert isinstance(estimates.shown, Posterior)
    return {
        "design": _write_design(fit.design),
        "shown": saved.write_posterior(estimates.shown),
        "tested": saved.write_evidence(estimates.tested),
        "estimates": saved.write_arrays(estimates.arrays, _ARRAYS),
        "typical_offset": Array(fit.typical_offset, "gene"),
        "weight_totals": weights and write_totals(weights),
        "offset_totals": offsets and write_totals(offsets),
    }


def _read(data: Named, study: Study) -> LineageFit:
    estimates = Estimates(
        shown=saved.read_posterior(data["shown"]),
        tested=saved.read_evidence(data["tested"]),
        arrays=saved.read_arrays(data["estimates"]),
    )
    weights, offsets = data["weight_totals"], data["offset_totals"]
    per_gene = PerGene(weights and read_totals(weights), offsets and read_totals(offsets))
    design = _read_design(data["design"])
    return LineageFit(study, design, estimates, data["typical_offset"], per_gene)


def _write_pooled(fit: PooledFit) -> Named:
    return {"fits": [write_fit(member) for member in fit.fits]}


def _read_pooled(data: Named) -> PooledFit:
    return PooledFit([read_fit(member) for member in data["fits"]])


def _write_design(design: LineageDesign) -> Named:
    conditions = design.conditions
    return {
        "curves": [_write_curve(curve) for curve in design.curves],
        "conditions": {
            "factors": conditions.factors,
            "levels": conditions.levels,
            "combinations": [list(levels) for levels in conditions.combinations],
            "of_cell": Array(conditions.of_cell, "observation"),
        },
        "donors": designs.write_donors(design.donors),
        "covariates": designs.write_covariates(design.covariates),
        "offset": Array(design.offset, "observation"),
    }


def _read_design(data: Named) -> LineageDesign:
    conditions = data["conditions"]
    return LineageDesign(
        curves=[_read_curve(curve) for curve in data["curves"]],
        conditions=Conditions(
            factors=conditions["factors"],
            levels=conditions["levels"],
            combinations=[tuple(levels) for levels in conditions["combinations"]],
            of_cell=conditions["of_cell"],
        ),
        donors=designs.read_donors(data["donors"]),
        covariates=designs.read_covariates(data["covariates"]),
        offset=data["offset"],
    )


def _write_curve(curve: LineageCurve) -> Named:
    return {
        "lineage": curve.lineage,
        "condition": curve.condition,
        "basis": designs.write_cubics(curve.spline),
        "wiggliness": Array(curve.spline.wiggliness, "bend"),
        "first_coefficient": curve.columns.start,
        "coarse_size": curve.coarse_size,
        "cells": Array(curve.cells, "cell on the curve"),
        "times": Array(curve.times, "cell on the curve"),
        "weights": Array(curve.weights, "cell on the curve"),
    }


def _read_curve(data: Named) -> LineageCurve:
    basis, first = designs.read_cubics(data["basis"]), data["first_coefficient"]
    return LineageCurve(
        lineage=data["lineage"],
        condition=data["condition"],
        spline=Spline(basis.knots, basis.pieces, data["wiggliness"]),
        columns=slice(first, first + basis.size),
        cells=data["cells"],
        times=data["times"],
        weights=data["weights"],
        coarse_size=data.get("coarse_size"),
    )


FORMS = [
    saved.fit_form("lineages", LineageFit, _write, _read),
    Form("pooled", PooledFit, _write_pooled, _read_pooled),
]
