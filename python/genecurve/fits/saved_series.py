"""The series that fits of steps and bends share, to and from named data."""

from ..engines.series.series import Series
from ..saving.named import Array, Named

_USED = "observation in the series"
# What any of these fits may know of each gene besides its curve.
NOISE_ARRAYS = dict.fromkeys(
    ("kappa", "log_pvalue", "verdict", "inflation", "level_variance", "total")
)


def write_series(series: Series) -> Named:
    return {
        "order": Array(series.order, _USED),
        "time": Array(series.time, _USED),
        "time_name": series.time_name,
        "offset": Array(series.offset, _USED),
        "weights": Array(series.weights, _USED),
        "covariates": Array(series.covariates, _USED, "covariate"),
    } | ({} if series.shared_offset is None else {"shared_offset": series.shared_offset})


def read_series(data: Named, family: str) -> Series:
    return Series(
        family=family,
        order=data["order"],
        time=data["time"],
        offset=data["offset"],
        weights=data["weights"],
        covariates=data["covariates"],
        time_name=data["time_name"],
        shared_offset=data.get("shared_offset"),
    )
