"""Broken lines, to and from named data."""

from ...fits import saved
from ...fits.saved_series import NOISE_ARRAYS, read_series, write_series
from ...fits.study import Study
from ...saving.named import Array, Named
from .fit import SegmentedFit

_ARRAYS: saved.Axes = {
    **NOISE_ARRAYS,
    **dict.fromkeys(("smooth_link", "smooth_se"), "knot"),
    **dict.fromkeys(("n_breaks", "gain", "length", "score", "smooth", "rss")),
    "davies": "probe",
    "parameters": "parameter",
    "covariance": "parameter pair",
    "lower": "break",
    "upper": "break",
}


def _write(fit: SegmentedFit) -> Named:
    return {
        "series": write_series(fit.series),
        "noise_count": fit._count,
        "residual_dfs": Array(fit._dfs, "number of breaks"),
        "estimates": saved.write_arrays(fit._arrays, _ARRAYS),
    }


def _read(data: Named, study: Study) -> SegmentedFit:
    series, arrays = read_series(data["series"], study.family), saved.read_arrays(data["estimates"])
    return SegmentedFit(study, series, arrays, data["noise_count"], data["residual_dfs"])


FORMS = [saved.fit_form("segmented", SegmentedFit, _write, _read)]
