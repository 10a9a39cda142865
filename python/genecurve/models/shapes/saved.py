"""A comparison of shapes, to and from named data. Its bends and steps are fits of their own."""

from ...fits import saved
from ...fits.saved_series import NOISE_ARRAYS, read_series, write_series
from ...fits.study import Study
from ...saving.forms import read_fit, write_fit
from ...saving.named import Array, Named
from .fit import Shapes

_ARRAYS: saved.Axes = {
    **NOISE_ARRAYS,
    "evidence": "shape",
    **dict.fromkeys(("flat", "linear", "smooth", "bend", "step")),  # Format 1's criteria.
    **dict.fromkeys(("flat_link", "linear_link", "smooth_link", "smooth_se"), "probe time"),
}


def _write(fit: Shapes) -> Named:
    return {
        "series": write_series(fit.series),
        "probe_times": Array(fit._probe_times, "probe time"),
        "estimates": saved.write_arrays(fit._arrays, _ARRAYS),
        "bends": write_fit(fit.bends),
        "steps": write_fit(fit.steps),
    }


def _read(data: Named, study: Study) -> Shapes:
    series, arrays = read_series(data["series"], study.family), saved.read_arrays(data["estimates"])
    bends, steps = read_fit(data["bends"]), read_fit(data["steps"])
    return Shapes(study, series, arrays, data["probe_times"], bends, steps)


FORMS = [saved.fit_form("shapes", Shapes, _write, _read)]
