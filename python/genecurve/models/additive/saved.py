"""An additive model's fit, to and from named data."""

import numpy as np

from ...data.blocks import Scheduler
from ...design.gam import GamDesign
from ...design.series import Series
from ...design.subjects import Layout, Subjects
from ...design.terms import RandomColumns, SmoothColumns, Term
from ...design.unpenalised import RandomPart, UnpenalisedDesign, tested_rows
from ...engines.samples.additive_problem import GamProblem
from ...engines.samples.additive_solution import GamSolution
from ...fits import saved
from ...fits.study import Study
from ...saving import designs
from ...saving.named import Array, Named, optional_array
from ...stats.serial import Serial
from ...stats.subject_posterior import SubjectPosterior
from .fit import GamFit

_ARRAYS: saved.Axes = {
    **saved.CURVE_ARRAYS,
    **dict.fromkeys(("rho", "test_scale", "test_dispersion")),
    "soft_mean": "tested coefficient",
    "parts": "component and stratum",
    "part_dfs": "stratum",
    "log_lambda": "penalty",
    "random_tests": "number of a random term's test",
}


def write_additive(fit: GamFit) -> Named:
    solution = fit._solution
    problem, series, serial = solution.problem, solution.series, solution.serial
    return {
        "design": _write_design(solution.design),
        "tested_design": _write_tested_design(solution.unpenalised),
        "offset": Array(problem.offset, "observation"),
        "series": {
            "order": Array(series.order, "observation"),
            "gaps": Array(series.gaps, "observation"),
            "of_sample": Array(series.of_sample, "observation"),
        },
        "serial": {
            "rho": serial.rho,
            "counting_share": serial.counting_share,
            "other_share": serial.other_share,
            "gap_power": serial.gap_power,
        },
        "refit": {
            # These two are as given. The design's also have the terms that were added.
            "formula": designs.write_formula(problem.formula),
            "variables": problem.frame,
            "time": problem.time,
            "subject": problem.subject,
            "rho": problem.rho,
            "shrink": problem.shrink,
            "gcv": problem.gcv,
            "min_count": problem.min_count,
            "are_cells": problem.are_cells,
        },
        "shown": _write_shown(solution.shown),
        "sds": optional_array(solution.sds, "observation"),
        "tested": saved.write_evidence(solution.evidence),
        "estimates": saved.write_arrays(solution.arrays, _ARRAYS),
    }


def read_solution(data: Named, study: Study) -> GamSolution:
    refit, serial, design = data["refit"], data["serial"], _read_design(data["design"])
    series = Series(data["series"]["order"], data["series"]["gaps"], data["series"]["of_sample"])
    problem = GamProblem(
        dataset=study.dataset,
        genes=study.positions,
        formula=designs.read_formula(refit["formula"]),
        frame=refit["variables"],
        offset=data["offset"],
        family=study.family,
        time=refit["time"],
        subject=refit["subject"],
        rho=refit["rho"],
        shrink=refit["shrink"],
        gcv=refit["gcv"],
        scheduler=Scheduler.create(None),
        min_count=refit["min_count"],
        are_cells=refit["are_cells"],
    )
    return GamSolution(
        problem=problem,
        design=design,
        unpenalised=_read_tested_design(data["tested_design"], design),
        series=series,
        serial=Serial(
            serial["rho"], serial["counting_share"], serial["other_share"], serial["gap_power"]
        ),
        arrays=saved.read_arrays(data["estimates"]),
        shown=_read_shown(data["shown"], design, series),
        evidence=saved.read_evidence(data["tested"]),
        notes=study.notes,
        sds=data["sds"],
    )


def _read(data: Named, study: Study) -> GamFit:
    return GamFit(read_solution(data, study))


def _write_shown(shown: SubjectPosterior) -> Named:
    layout = shown.layout
    return {
        "mean": Array(shown.mean, "gene", "coefficient"),
        "covariance": Array(shown.packed, "gene", "shared coefficient pair"),
        "slopes": Array(shown.slopes, "gene", "number of a subject's coefficient"),
        "layout": {
            "observations": Array(layout.samples, "observation"),
            "coefficients": Array(layout.columns, "coefficient"),
            "observation_starts": Array(layout.row_starts, "subject edge"),
            "coefficient_starts": Array(layout.column_starts, "subject edge"),
        },
    }


def _read_shown(data: Named, design: GamDesign, series: Series) -> SubjectPosterior:
    if (own := data["layout"]) is None:
        # Format 1 left it to be worked out again, by the rule of its day.
        layout = Subjects(design, series, many_curves=4).layout
    else:
        starts = own["observation_starts"], own["coefficient_starts"]
        layout = Layout(own["observations"], own["coefficients"], *starts)
    return SubjectPosterior(layout, data["mean"], data["covariance"], data["slopes"])


def _write_design(design: GamDesign) -> Named:
    return {
        "formula": designs.write_formula(design.formula),
        "variables": design.frame,
        "matrix": Array(design.fixed, "observation", "fixed coefficient"),
        "term_of_column": design.term_of_column,
        "centres": Array(design.centres, "ordinary column"),
        "spreads": Array(design.spreads, "ordinary column"),
        "terms": [_write_term(term) for term in design.terms],
    }


def _read_design(data: Named) -> GamDesign:
    return GamDesign(
        formula=designs.read_formula(data["formula"]),
        frame=data["variables"],
        fixed=data["matrix"],
        term_of_column=data["term_of_column"],
        centres=data["centres"],
        spreads=data["spreads"],
        terms=[_read_term(term) for term in data["terms"]],
    )


def _write_term(term: Term) -> Named:
    data = {
        "name": term.name,
        "call": designs.write_smooth_call(term.call),
        "variables": term.variables,
        "is_difference": term.is_difference,
        "orders": Array(term.orders, "function"),
        "wiggliness": Array(term.wiggliness, "penalised function"),
    }
    if isinstance(columns := term.columns, RandomColumns):
        return data | {"levels": columns.levels}
    return data | {
        "basis": designs.write_cubics(columns.functions),
        "limits": columns.limits and list(columns.limits),
        "by_level": columns.level,
        "only_at_knots": columns.only_at_knots,
    }


def _read_term(data: Named) -> Term:
    columns: RandomColumns | SmoothColumns
    if "levels" in data:
        columns = RandomColumns(data["levels"])
    else:
        columns = SmoothColumns(
            functions=designs.read_cubics(data["basis"]),
            limits=data["limits"] and tuple(data["limits"]),
            level=data["by_level"],
            only_at_knots=data["only_at_knots"],
        )
    return Term(
        name=data["name"],
        call=designs.read_smooth_call(data["call"]),
        columns=columns,
        orders=data["orders"],
        wiggliness=data["wiggliness"],
        variables=data["variables"],
        is_difference=data["is_difference"],
    )


def _write_tested_design(design: UnpenalisedDesign) -> Named:
    return {
        "kept": Array(design.kept, "tested coefficient"),
        "orders": Array(design.orders, "tested coefficient"),
        "random": [
            {
                "name": part.name,
                "spread": Array(part.spread, "tested coefficient", "tested coefficient"),
            }
            for part in design.random
        ],
    }


def _read_tested_design(data: Named, design: GamDesign) -> UnpenalisedDesign:
    return UnpenalisedDesign(
        fixed=tested_rows(design)[:, np.searchsorted(design.fixed_columns, data["kept"])],
        kept=data["kept"],
        orders=data["orders"],
        random=[RandomPart(part["name"], part["spread"]) for part in data["random"]],
        differences=design.differences,
    )


FORMS = [saved.fit_form("additive", GamFit, write_additive, _read)]
