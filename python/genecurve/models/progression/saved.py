"""A comparison of progression, to and from named data."""

from ...saving.forms import Form
from ...saving.named import Array, Named
from .comparisons import Samples
from .fit import Progression
from .summaries import Summaries

_SUMMARY_AXES = {
    **dict.fromkeys(("cells", "mean_times", "shares", "decided"), ("lineage", "sample")),
    "time_variances": ("lineage",),
    "spans": ("lineage", "end"),
    "histograms": ("lineage", "sample", "bin"),
}


def _write(fit: Progression) -> Named:
    samples = fit._samples
    return {
        "lineages": fit.lineages,
        "time_name": fit.time_name,
        "notes": fit.notes,
        "samples": {
            "donors": samples.donors,
            "conditions": samples.conditions,
            "terms": samples.terms,
            "donor": Array(samples.donor, "sample"),
            "condition": Array(samples.condition, "sample"),
            "covariates": Array(samples.covariates, "sample", "covariate"),
        },
        "summaries": {
            name: Array(getattr(fit._summaries, name), *axes)
            for name, axes in _SUMMARY_AXES.items()
        },
        "answers": fit.standard_tests(),
    }


def _read(data: Named) -> Progression:
    samples, summaries = Samples(**data["samples"]), Summaries(**data["summaries"])
    fit = Progression(data["lineages"], samples, summaries, data["time_name"], data["notes"])
    fit._answers.update(data["answers"])
    return fit


FORMS = [Form("progression", Progression, _write, _read)]
