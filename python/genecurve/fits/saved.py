"""What every model saves in the same way: its study, its finished tables and its estimates."""

from collections.abc import Callable, Mapping
from typing import TypeVar

import numpy as np
import pandas as pd

from ..data.clock import Clock
from ..data.dataset import Dataset
from ..data.observations import Observations
from ..saving.counts import read_totals, write_totals
from ..saving.forms import Form
from ..saving.named import Array, Named, optional_array
from ..stats.evidence import DonorVariances, Evidence
from ..stats.posterior import Posterior, RaggedPosterior
from ..status import Status, labels_of
from .fit import Fit
from .set_members import SetMembers
from .study import Study

Fitted = TypeVar("Fitted", bound=Fit)
# The engine's arrays that a model saves, and the second axis of those that have one.
Axes = Mapping[str, str | None]

CURVE_ARRAYS: Axes = {
    **dict.fromkeys(("kappa", "n_detected", "mean", "loglik")),
    "edf": "fitted column",
}


def fit_form(
    model: str,
    kind: type[Fitted],
    write: Callable[[Fitted], Named],
    read: Callable[[Named, Study], Fitted],
) -> Form:
    """`write` and `read` are for the model's own parts. The rest is the same for all."""

    def write_whole(fit: Fitted) -> Named:
        # Sorted, so that the file does not depend on what was asked first.
        answers = dict(sorted(fit._answers.items()))
        shared = {**_write_study(fit._study), "genes": fit.genes, "answers": answers}
        if fit._sets:
            shared["gene_sets"] = fit._sets.write()
        return shared | write(fit)

    def read_whole(data: Named) -> Fitted:
        fit = read(data, _read_study(data))
        fit._answers.update(data["answers"])
        if data["genes"] is not None:
            fit.genes = data["genes"]
        if "gene_sets" in data:
            fit._sets = SetMembers(**data["gene_sets"])
        return fit

    return Form(model, kind, write_whole, read_whole)


def _write_study(study: Study) -> Named:
    dataset, clock = study.dataset, study.dataset.clock
    data: Named = {
        "family": study.family,
        "notes": study.notes,
        "clock": {"unit": clock.unit, "origin": clock.origin, "zone": clock.zone},
        "ids": dataset.genes,
        "symbols": dataset.symbols,
        "observations": dataset.observations.obs.index,
        "totals": write_totals(dataset.matrix),
        "positions": Array(study.positions, "gene"),
    }
    if (relative := dataset.relative_offsets) is not None:
        data["relative_offsets"] = Array(relative, "observation", "gene in the data")
    if dataset.missing is not None:
        data["missing"] = Array(dataset.missing, "observation", "gene in the data")
    return data


def _read_study(data: Named) -> Study:
    clock = data["clock"]
    dataset = Dataset(
        matrix=read_totals(data["totals"]),
        genes=data["ids"],
        observations=Observations(pd.DataFrame(index=data["observations"])),
        symbols=data["symbols"],
        clock=Clock(clock["unit"], clock["origin"], clock["zone"]),
        relative_offsets=data.get("relative_offsets"),
        missing=data.get("missing"),
    )
    return Study(dataset, data["positions"], data["family"], data["notes"])


def write_status(codes: np.ndarray) -> pd.Index:
    """As labels, so that the codes are free to change."""
    return pd.Index(labels_of(codes), dtype=object)


def read_status(labels: pd.Index) -> np.ndarray:
    codes = {status.label: status.value for status in Status}
    return np.array([codes[label] for label in labels.tolist()])


def write_arrays(arrays: Mapping[str, np.ndarray], axes: Axes) -> Named:
    """The status, and those of the listed arrays that this fit has."""
    data: Named = {"status": write_status(arrays["status"][:, 0].astype(int))}
    for name, axis in axes.items():
        if (values := arrays.get(name)) is not None:
            data[name] = Array(values, "gene", axis) if axis else Array(values[:, 0], "gene")
    return data


def read_arrays(data: Named) -> dict[str, np.ndarray]:
    """As engines give them: even a single number for each gene is a column."""
    arrays = data | {"status": read_status(data["status"])}
    return {name: own[:, None] if own.ndim == 1 else own for name, own in arrays.items()}


def write_posterior(posterior: Posterior, axis: str = "coefficient") -> Named:
    if isinstance(posterior, RaggedPosterior):
        return {
            "mean": Array(posterior.mean, "gene", axis),
            "covariance": Array(posterior.packed, f"gene and {axis} pair"),
            "starts": Array(posterior.starts, "gene"),
            "set_of_gene": Array(posterior.set_of_gene, "gene"),
            "sets": Array(posterior.sets, "set", axis),
            "islands": Array(posterior.islands, axis),
        }
    return {
        "mean": Array(posterior.mean, "gene", axis),
        "covariance": Array(posterior.packed, "gene", f"{axis} pair"),
    }


def read_posterior(data: Named) -> Posterior:
    if "sets" in data:
        layout = data["starts"], data["set_of_gene"], data["sets"], data["islands"]
        return RaggedPosterior(data["mean"], data["covariance"], *layout)
    return Posterior(data["mean"], data["covariance"])


def write_evidence(evidence: Evidence) -> Named:
    axis, donors = "tested coefficient", None
    if variances := evidence.donors:
        donors = {
            "spreads": Array(variances.spreads, "component", axis, axis),
            "scales": Array(variances.scales, "gene", "component"),
            "dfs": Array(variances.dfs, "gene", "component"),
            "shares": Array(variances.shares, "gene", "component"),
        }
    return {
        **write_posterior(evidence.posterior, axis),
        "dispersion": Array(evidence.dispersion, "gene"),
        "residual_df": Array(evidence.residual_df, "gene"),
        "crossover": optional_array(evidence.crossover, "gene"),
        "donors": donors,
    }


def read_evidence(data: Named) -> Evidence:
    own = data["donors"]
    return Evidence(
        posterior=read_posterior(data),
        dispersion=data["dispersion"],
        residual_df=data["residual_df"],
        donors=own and DonorVariances(own["spreads"], own["scales"], own["dfs"], own["shares"]),
        crossover=data["crossover"],
    )
