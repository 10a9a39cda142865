"""Format 1's fits as the named data of format 2.

It held no finished tests, so `answers` is empty and `genes` is left for current code to make.
"""

import zipfile
from collections.abc import Callable

import numpy as np
import pandas as pd

from ...stats.tails import log_tail
from ..named import Named
from . import designs
from .records import fields, last_record

_STATUSES = np.array(["ok", "all zero", "too few cells", "constant", "not converged"], dtype=object)


def migrate(archive: zipfile.ZipFile) -> Named:
    return _fit(last_record(archive))


def _fit(fit: Named) -> Named:
    if fit["type"] not in _MODELS:
        raise ValueError(f"{fit['type']!r} is not a kind of fit")
    model, own_parts = _MODELS[fit["type"]]
    study = _study(fit) if "dataset" in fit else {}
    return {"model": model, "settings": fit["settings"], **study, **own_parts(fit)}


def _study(fit: Named) -> Named:
    return {
        **fields(fit, "family", "notes", "positions"),
        **fields(fit["dataset"], "observations", ids="genes"),
        "totals": _totals(fit["dataset"]["matrix"]),
        "clock": {"unit": "", "origin": None, "zone": None},
        "symbols": None,
        "genes": None,
        "answers": {},
    }


def _totals(counts: Named | None) -> Named | None:
    return counts and fields(counts, of_observations="cell_totals", of_genes="gene_totals")


def _arrays(arrays: Named) -> Named:
    return arrays | {"status": pd.Index(_STATUSES[arrays["status"][:, 0].astype(int)])}


def _posterior(record: Named) -> Named:
    return fields(record, "mean", covariance="packed")


def _evidence(record: Named) -> Named:
    rest = fields(record, "dispersion", "residual_df", "crossover", "donors")
    return _posterior(record["posterior"]) | rest


def _lineages(fit: Named) -> Named:
    return {
        "design": designs.lineage_design(fit["design"]),
        "shown": _posterior(fit["smoothed"]),
        "tested": _evidence(fit["evidence"]),
        "estimates": _arrays(fit["arrays"]),
        "typical_offset": fit["typical_offset"],
        "weight_totals": _totals(fit["per_gene"]["weights"]),
        "offset_totals": _totals(fit["per_gene"]["offsets"]),
    }


def _pooled(fit: Named) -> Named:
    return {"fits": [_fit(member) for member in fit["fits"]]}


def _branches(fit: Named) -> Named:
    problem, search = fit["problem"], fit["search"]
    is_penalised = fit["shown"] is not fit["solution"]
    return {
        **fields(problem, "donors", "offset"),
        **_branch_solution(fit["solution"]),
        "design": designs.branch_design(fit["design"], problem["usable"]),
        "covariates": designs.covariates(problem["covariates"]),
        "refit": fields(problem, "robust", "shrink", "min_cells", "method"),
        "penalised": _branch_solution(fit["shown"]) if is_penalised else None,
        "segments": None,
        "curved_tests": [],
        "searches": [_branchpoint(search, len(fit["positions"]))] if search else [],
    }


def _branchpoint(search: Named, n_genes: int) -> Named:
    kept = fields(search, "time", "interval", "length", "note", "advantage")
    return kept | {"voters": np.ones(n_genes, bool)}


def _branch_solution(solution: Named) -> Named:
    return {
        "shown": _posterior(solution["smoothed"]),
        "tested": _evidence(solution["evidence"]),
        "estimates": _arrays(solution["arrays"]),
        "is_sandwich": solution["sandwiched"] is not None,
    }


def _additive(fit: Named) -> Named:
    solution, problem = fit["solution"], fit["solution"]["problem"]
    shown = {name: fit["arrays"][f"smoothed_{name}"] for name in ("mean", "covariance", "slopes")}
    options = "formula", "time", "subject", "rho", "shrink", "gcv"
    return {
        **fields(solution, "series", "serial"),
        "design": designs.additive_design(fit["design"]),
        "tested_design": designs.tested_design(solution["unpenalised"]),
        "offset": problem["offset"],
        "refit": fields(problem, *options, variables="frame")
        | {"min_count": 0, "are_cells": False},
        "shown": shown | {"layout": None},
        "sds": None,
        "tested": _evidence(fit["evidence"]),
        "estimates": _arrays(fit["arrays"]) | _random_tests(fit["arrays"], solution["unpenalised"]),
    }


def _random_tests(arrays: Named, design: Named) -> Named:
    """It kept each statistic with the unevenness of its contrasts' variances. The null is the one
    with the longest tail for that unevenness: a single large variance.
    """
    columns = []
    for place, part in enumerate(design["random"]):
        value, unevenness, df = arrays["random_tests"][:, 3 * place : 3 * place + 3].T
        size = len(part["columns"])
        shift = np.sqrt(np.clip(unevenness / max(size - 1, 1), 0, 1)) * (unevenness > 1e-9)
        weights = 1 + shift[:, None] * (size * np.eye(1, size) - 1)
        columns += [value, np.full(len(value), size), df, log_tail(value, weights, df)]
    return {"random_tests": np.transpose(columns)} if columns else {}


def _timecourse(fit: Named) -> Named:
    return _additive(fit) | fields(fit, "time", "condition") | {"factors": None}


def _groups(fit: Named) -> Named:
    design, precision, genes = fit["design"], fit["precision"], fit["genes"]
    kept = "formula", "names", "term_of_column"
    return {
        **fields(fit, "method", "nulls", "estimates"),
        **fields(precision, "floor", "root_sd"),
        "design": fields(
            design, *kept, variables="frame", matrix="x", variables_of_term="variables"
        ),
        "offset": precision["glm"]["offset"],
        "status": pd.Index(genes["status"]),
        "n_detected": genes["n_detected"].to_numpy(),
        "mean": genes["mean"].to_numpy(),
    }


def _split(fit: Named) -> Named:
    members = {level: _fit(member) for level, member in fit["fits"].items()}
    return fields(fit, "split_by", "skipped") | {"fits": members, "notes": [], "order": None}


def _series(fit: Named) -> Named:
    return {"series": fit["series"], "estimates": _arrays(fit["arrays"])}


def _changepoints(fit: Named) -> Named:
    return _series(fit) | fields(fit, "cost", "module")


def _segmented(fit: Named) -> Named:
    return _series(fit) | fields(fit, noise_count="count", residual_dfs="dfs")


def _shapes(fit: Named) -> Named:
    rivals = {"bends": _fit(fit["bends"]), "steps": _fit(fit["steps"])}
    return _series(fit) | fields(fit, "probe_times") | rivals


_MODELS: dict[str, tuple[str, Callable[[Named], Named]]] = {
    "LineageFit": ("lineages", _lineages),
    "PooledFit": ("pooled", _pooled),
    "BranchFit": ("branches", _branches),
    "GamFit": ("additive", _additive),
    "TimecourseFit": ("timecourse", _timecourse),
    "GroupFit": ("groups", _groups),
    "SplitGroupFit": ("split", _split),
    "Changepoints": ("changepoints", _changepoints),
    "SegmentedFit": ("segmented", _segmented),
    "Shapes": ("shapes", _shapes),
}
