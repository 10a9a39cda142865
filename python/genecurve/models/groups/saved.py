"""Fits of groups, whole and split, to and from named data.

No covariance is saved: it follows from the estimates and the design.
"""

from ...data.blocks import Scheduler
from ...design.groups import GroupDesign, Hypothesis
from ...engines.samples.glm import Glm
from ...engines.samples.group_estimates import GroupEstimates, Precision
from ...fits import saved
from ...fits.study import Study
from ...saving import designs
from ...saving.forms import Form, read_fit, write_fit
from ...saving.named import Array, Named, optional_array
from ...stats.trends import Trend
from .fit import GroupFit
from .split import SplitGroupFit

_GENE = "fitted gene"  # One whose status is "ok" or "outlier".


def _write(fit: GroupFit) -> Named:
    root_sd = fit._precision.root_sd
    return {
        "method": fit.method,
        "design": _write_design(fit.design),
        "offset": Array(fit.offset, "observation"),
        "nulls": [
            {"name": null.name, "rows": Array(null.rows, "constraint", "coefficient")}
            for null in fit._nulls
        ],
        "status": saved.write_status(fit._status),
        "n_detected": Array(fit._screened["n_detected"], "gene"),
        "mean": Array(fit._screened["mean"], "gene"),
        "estimates": _write_estimates(fit._estimates),
        "floor": fit._precision.floor,
        "mixed": _write_mixed(fit) if fit.method == "mixed" else None,
        "root_sd": root_sd
        and {"knots": Array(root_sd.knots, "knot"), "values": Array(root_sd.values, "knot")},
    }


def _read(data: Named, study: Study) -> GroupFit:
    design, trend = _read_design(data["design"]), data["root_sd"]
    root_sd = trend and Trend(trend["knots"], trend["values"])
    mixed = dict(data["mixed"]) if data["method"] == "mixed" else {}
    sds = mixed.pop("sds", None)
    return GroupFit(
        study=study,
        method=data["method"],
        design=design,
        nulls=[Hypothesis(null["name"], null["rows"]) for null in data["nulls"]],
        status=saved.read_status(data["status"]),
        screened={"n_detected": data["n_detected"], "mean": data["mean"]},
        estimates=_read_estimates(data["estimates"], mixed),
        precision=Precision(Glm.of(design.x, data["offset"]), data["floor"], root_sd, sds),
        scheduler=Scheduler.create(None),
    )


def _write_design(design: GroupDesign) -> Named:
    return {
        "formula": designs.write_formula(design.formula),
        "variables": design.frame,
        "matrix": Array(design.x, "observation", "coefficient"),
        "names": design.names,
        "term_of_column": design.term_of_column,
        "variables_of_term": design.variables,
    }


def _read_design(data: Named) -> GroupDesign:
    return GroupDesign(
        formula=designs.read_formula(data["formula"]),
        frame=data["variables"],
        x=data["matrix"],
        names=data["names"],
        term_of_column=data["term_of_column"],
        variables=data["variables_of_term"],
    )


def _write_estimates(estimates: GroupEstimates) -> Named:
    return {
        "coefficients": Array(estimates.coefficients, "coefficient", _GENE),
        "plain": Array(estimates.plain, "coefficient", _GENE),
        "dispersion": Array(estimates.dispersion, _GENE),
        "scale": Array(estimates.scale, _GENE),
        "df": Array(estimates.df, _GENE),
        "ratios": Array(estimates.ratios, "null", _GENE),
        "converged": Array(estimates.converged, _GENE),
        "outliers": Array(estimates.outliers, "remaining or replaced", _GENE),
        "own": Array(estimates.own, _GENE),
        "trend": Array(estimates.trend, _GENE),
    }


def _write_mixed(fit: GroupFit) -> Named:
    estimates = fit._estimates
    return {
        "sds": optional_array(fit._precision.sds, "observation"),
        "parts": Array(estimates.parts, "component", "stratum", _GENE),
        "part_dfs": Array(estimates.part_dfs, "stratum", _GENE),
    }


def _read_estimates(data: Named, mixed: Named) -> GroupEstimates:
    return GroupEstimates.of(
        **mixed,
        coefficients=data["coefficients"],
        plain=data["plain"],
        dispersion=data["dispersion"],
        scale=data["scale"],
        df=data["df"],
        ratios=data["ratios"],
        converged=data["converged"],
        outliers=data["outliers"],
        own=data["own"],
        trend=data["trend"],
    )


def _write_split(fit: SplitGroupFit) -> Named:
    return {
        "split_by": fit.split_by,
        "notes": fit._notes,
        "skipped": fit.skipped,
        "order": optional_array(fit._order, "observation of any level"),
        "fits": {level: write_fit(member) for level, member in fit.fits.items()},
    }


def _read_split(data: Named) -> SplitGroupFit:
    fits = {level: read_fit(member) for level, member in data["fits"].items()}
    return SplitGroupFit(data["split_by"], fits, data["skipped"], data["notes"], data["order"])


FORMS = [
    saved.fit_form("groups", GroupFit, _write, _read),
    Form("split", SplitGroupFit, _write_split, _read_split),
]
