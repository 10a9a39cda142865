"""Rhythms, to and from named data: an additive model, and the search for its period."""

from ...fits.saved import fit_form
from ...fits.study import Study
from ...saving.named import Array, Named
from ..additive.saved import read_solution, write_additive
from .fit import RhythmFit


def _write(fit: RhythmFit) -> Named:
    search = fit.period_range and {
        "range": list(fit.period_range),
        "own_period": Array(fit._arrays["own_period"][:, 0], "gene"),
    }
    return {"time": fit.time, "condition": fit.condition, "search": search, **write_additive(fit)}


def _read(data: Named, study: Study) -> RhythmFit:
    solution, search = read_solution(data, study), data["search"]
    if search:
        solution.arrays["own_period"] = search["own_period"][:, None]
    return RhythmFit(solution, data["time"], data["condition"], search and tuple(search["range"]))


FORMS = [fit_form("rhythms", RhythmFit, _write, _read)]
