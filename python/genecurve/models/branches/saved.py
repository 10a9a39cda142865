"""A fit of branches, to and from named data."""

from dataclasses import replace

from ...data.blocks import Scheduler
from ...data.forks import Fates, Fork
from ...design.branch_columns import BranchColumns
from ...design.branches import BranchDesign, Deviation, Hinge, Shape
from ...fits import saved
from ...fits.study import Study
from ...saving import designs
from ...saving.named import Array, Named, optional_array
from .branchpoint import Branchpoint
from .fit import BranchFit
from .problem import BranchProblem, BranchSolution, Divergence

_ARRAYS: saved.Axes = {
    **saved.CURVE_ARRAYS,
    **dict.fromkeys(("rung", "skewness")),
    "edf": "part of the edf",  # Least squares gives only the total.
    "coefficients": "fitted column",
    "ratios": "tested fork",
    "robust_scales": "tested fork",
}


def _write(fit: BranchFit) -> Named:
    problem, is_penalised = fit._problem, fit._shown is not fit._solution
    return {
        "design": _write_design(fit.design),
        "covariates": designs.write_covariates(problem.covariates),
        "donors": designs.write_donors(problem.donors),
        "offset": Array(problem.offset, "observation"),
        "refit": {
            "robust": problem.robust,
            "shrink": problem.shrink,
            "min_cells": problem.min_cells,
            "method": problem.method,
        },
        **_write_solution(fit._solution),
        "penalised": _write_solution(fit._shown) if is_penalised else None,
        "segments": _write_bases(fit._shown.design) if fit._follows_cells else None,
        "curved_tests": [_write_test(test) for test in fit._curved_tests],
        "searches": [_write_search(search) for search in fit._searches],
    }


def _read(data: Named, study: Study) -> BranchFit:
    design, refit = _read_design(data["design"]), data["refit"]
    problem = BranchProblem(
        dataset=study.dataset,
        genes=study.positions,
        fates=design.fates,
        forks=design.all_forks,
        shape=design.shape,
        usable=design.usable,
        covariates=designs.read_covariates(data["covariates"]),
        donors=designs.read_donors(data["donors"]),
        offset=data["offset"],
        family=study.family,
        robust=refit["robust"],
        shrink=refit["shrink"],
        min_cells=refit["min_cells"],
        method=refit["method"],
        scheduler=Scheduler.create(None),
    )
    columns = BranchColumns(design, problem.covariates, problem.donors)
    solution = _read_solution(data, problem, columns)
    if data["segments"]:
        segments = _read_design(data["design"] | data["segments"] | {"shared_has_hinge": False})
        segments = replace(segments, shape=Shape(kind="segments"))
        problem = replace(problem, shape=segments.shape)
        columns = BranchColumns(segments, problem.covariates, problem.donors)
    return BranchFit(
        solution=solution,
        notes=study.notes,
        shown=data["penalised"] and _read_solution(data["penalised"], problem, columns),
        searches=[_read_search(search) for search in data["searches"]],
        curved_tests=[Divergence(**test) for test in data["curved_tests"]],
    )


def _write_solution(solution: BranchSolution) -> Named:
    return {
        "shown": saved.write_posterior(solution.smoothed),
        "tested": saved.write_evidence(solution.evidence),
        "estimates": saved.write_arrays(solution.arrays, _ARRAYS),
        "is_sandwich": solution.sandwiched is not None,
    }


def _read_solution(data: Named, problem: BranchProblem, columns: BranchColumns) -> BranchSolution:
    return BranchSolution(
        problem=problem,
        design=columns.design,
        covariates=columns.covariates,
        arrays=saved.read_arrays(data["estimates"]),
        smoothed=saved.read_posterior(data["shown"]),
        evidence=saved.read_evidence(data["tested"]),
        sandwiched=columns.identifiable_matrix(problem.covariates) if data["is_sandwich"] else None,
    )


def _write_test(test: Divergence) -> Named:
    names = "stat", "residual_df", "log_pvalue", "dispersion"
    return {"df": test.df, **{name: Array(getattr(test, name), "gene") for name in names}}


def _write_search(search: Branchpoint) -> Named:
    return {
        "time": search.time,
        "interval": list(search.interval),
        "voters": Array(search.voters, "gene"),
        "length": search.length,
        "note": search.note,
        "advantage": optional_array(search.advantage, "gene"),
    }


def _read_search(data: Named) -> Branchpoint:
    fields: Named = data | {"interval": tuple(data["interval"])}
    return Branchpoint(**fields)


def _write_design(design: BranchDesign) -> Named:
    return {
        "labels": design.fates.names,
        "times": Array(design.fates.time, "observation"),
        "given_probabilities": Array(design.fates.probabilities, "observation", "label"),
        "probabilities": Array(design.probabilities, "observation", "label"),
        "usable": Array(design.usable, "observation"),
        "used": Array(design.used, "observation"),
        "forks": [
            {"time": fork.time, "arms": fork.arms, "fitted_arms": fitted.arms}
            for fork, fitted in zip(design.all_forks, design.forks, strict=True)
        ],
        "df": design.shape.df,
        "knots": design.shape.knots,
        "curvature": design.shape.curvature,
        "time_unit": design.unit,
        "shared_has_hinge": design.has_hinge,
        **_write_bases(design),
    }


def _write_bases(design: BranchDesign) -> Named:
    return {
        "shared_basis": designs.write_cubics(design.shared),
        "deviations": [_write_deviation(deviation) for deviation in design.deviations],
    }


def _read_design(data: Named) -> BranchDesign:
    return BranchDesign(
        fates=Fates(data["labels"], data["times"], data["given_probabilities"]),
        shape=Shape(data["df"], data["knots"], data["curvature"]),
        all_forks=[Fork(fork["time"], fork["arms"]) for fork in data["forks"]],
        forks=[Fork(fork["time"], fork["fitted_arms"]) for fork in data["forks"]],
        usable=data["usable"],
        used=data["used"],
        probabilities=data["probabilities"],
        unit=data["time_unit"],
        has_hinge=data["shared_has_hinge"],
        shared=designs.read_cubics(data["shared_basis"]),
        deviations=[_read_deviation(deviation, data) for deviation in data["deviations"]],
    )


def _write_deviation(deviation: Deviation) -> Named:
    assert isinstance(deviation.at, Hinge)  # Only the rivals in `compare_models` have other bases.
    spline = deviation.at.spline
    return {
        "fork": deviation.fork,
        "name": deviation.name,
        "membership": Array(deviation.membership, "label"),
        "basis": spline and designs.write_cubics(spline),
        "wiggliness": Array(deviation.wiggliness, "bend"),
    }


def _read_deviation(data: Named, design: Named) -> Deviation:
    spline = data["basis"] and designs.read_cubics(data["basis"])
    return Deviation(
        fork=data["fork"],
        name=data["name"],
        membership=data["membership"],
        at=Hinge(design["forks"][data["fork"]]["time"], design["time_unit"], spline),
        wiggliness=data["wiggliness"],
        size=1 + len(data["wiggliness"]),
    )


FORMS = [saved.fit_form("branches", BranchFit, _write, _read)]
