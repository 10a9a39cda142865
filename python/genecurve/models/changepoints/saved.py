"""The steps that were found, to and from named data."""

from ...engines.series.timing import Delays
from ...fits import saved
from ...fits.saved_series import NOISE_ARRAYS, read_series, write_series
from ...fits.study import Study
from ...saving.forms import Form, read_fit, write_fit
from ...saving.named import Array, Named
from .conditions import ConditionFits
from .fit import Changepoints

_ARRAYS: saved.Axes = {
    **NOISE_ARRAYS,
    **dict.fromkeys(("smooth_link", "smooth_se"), "knot"),
    **dict.fromkeys(("cost", "penalty", "gain", "smooth")),
}
# These have any number of rows for each gene, whose position is their first column.
_ROWS = {
    "segment_rows": "segment",
    "squares_rows": "segment",
    "unreported_rows": "segment that only the band covers",
    "path_rows": "optimum",
    "path_change_rows": "change on the path",
}


def _write(fit: Changepoints) -> Named:
    rows = {
        name: Array(fit._arrays[name], axis, f"number of a {axis}")
        for name, axis in _ROWS.items()
        if name in fit._arrays
    }
    return {
        "series": write_series(fit.series),
        "cost": fit.cost,
        "module": fit.module,
        "estimates": saved.write_arrays(fit._arrays, _ARRAYS) | rows,
    }


def _read(data: Named, study: Study) -> Changepoints:
    series, arrays = read_series(data["series"], study.family), saved.read_arrays(data["estimates"])
    return Changepoints(study, series, arrays, data["cost"], data["module"])


def _write_conditions(fit: ConditionFits) -> Named:
    return {
        "notes": fit._notes,
        "fits": {name: write_fit(fit[name]) for name in fit},
        "delays": {
            name: {part: Array(values, "gene") for part, values in own._asdict().items()}
            for name, own in fit._delays.items()
        },
    }


def _read_conditions(data: Named) -> ConditionFits:
    fits = {name: read_fit(own) for name, own in data["fits"].items()}
    delays = {
        name: Delays(*(own[part] for part in Delays._fields))
        for name, own in data["delays"].items()
    }
    return ConditionFits(fits, delays, data["notes"])


FORMS = [
    saved.fit_form("changepoints", Changepoints, _write, _read),
    Form("series conditions", ConditionFits, _write_conditions, _read_conditions),
]
