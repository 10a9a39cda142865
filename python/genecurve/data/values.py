"""Which of an object's values a model is given, and in which family."""

from typing import Any, Literal, NamedTuple

import numpy as np

from ..families import FAMILIES
from ..messages import check_choice, listing
from .counts import count_sources, is_normalised, place_of, recovered, trace_counts
from .dataset import RAW, Dataset
from .missing import describe_gaps, with_gaps_marked
from .read.annotated import COUNTS
from .recovery import MANY_GENES
from .single_cells import looks_like_cells

# A "series" has no time but the order of its rows.
Unit = Literal["auto", "sample", "cell", "series"]
# No log of a count gets this high.
_HIGHEST_LOG = 50


class Values(NamedTuple):
    dataset: Dataset
    family: str
    are_cells: bool
    # For cells' values that are not counts: what to do if their depth follows the design.
    on_artefact: Literal["refuse", "note"] | None


def settle_values(
    dataset: Dataset,
    layer: str | None,
    family: str,
    offset: Any,
    unit: Unit,
    notes: list[str],
    takes_missing: bool,
) -> Values:
    """`dataset` holds X or, if one was named, `layer`."""
    check_choice("family", family, ("auto", *FAMILIES))
    may_be_counts = family == "auto" or FAMILIES[family].has_counts
    fractional = may_be_counts and not dataset.looks_whole
    if takes_missing and (not may_be_counts or (fractional and family == "auto")):
        dataset = with_gaps_marked(dataset)
    elif takes_missing and family == "auto":
        dataset.matrix.stage()
        if np.isnan(dataset.matrix.gene_totals).any():
            dataset.check_values("nb")
    if dataset.missing is not None:
        dataset.check_values(_automatic_family(dataset, []) if family == "auto" else family)
        notes.append(describe_gaps(dataset.missing))
        return Values(dataset, "gaussian", unit == "cell", None)
    are_cells = unit == "cell"
    if may_be_counts and (unit == "auto" or (unit == "series" and not fractional)):
        are_cells = looks_like_cells(dataset)
    if fractional and layer is None and are_estimated_counts(dataset):
        notes.append("The values are a quantifier's estimated counts.")
        family, fractional = "nb" if family == "auto" else family, False
    # With no offset, counts would lose the normalisation that the user relies on.
    if (
        fractional
        and are_cells
        and offset is not None
        and (counts := cells_counts(dataset, layer, notes))
    ):
        dataset, fractional = counts, False
    unasked = family == "auto" and layer is None and offset is not None
    sources = list(count_sources(dataset)) if fractional and unasked else []
    if sources and are_cells:
        raise ValueError(
            "X is not counts, nor only a rescaling or log of the counts in "
            f"{listing(sources)}. To fit those, pass layer={sources[0]!r}. To fit X as it is, pass "
            "family='gaussian'."
        )
    dataset.matrix.stage()
    chosen = _automatic_family(dataset, sources) if family == "auto" else family
    dataset.check_values(chosen)
    if sources:
        notes.append(
            f"X was fitted as Gaussian values. To fit the counts in {place_of(sources[0])}, pass "
            f"layer={sources[0]!r}."
        )
    if fractional and FAMILIES[chosen].has_counts and is_normalised(dataset):
        notes.append(f"The values look normalised, but family={family!r} fitted them as counts.")
    if not (are_cells and family == "auto") or FAMILIES[chosen].has_counts:
        return Values(dataset, chosen, are_cells, None)
    notes.append("The values are not counts, so they were fitted as Gaussian.")
    return Values(dataset, chosen, are_cells, "refuse" if unasked else "note")


def cells_counts(dataset: Dataset, layer: str | None, notes: list[str]) -> Dataset | None:
    """The counts behind fractional values. A layer that the user named is taken as it is.

    `.raw` is the exception, because scanpy's users keep normalised values there.
    """
    if layer is None:
        return trace_counts(dataset, notes)
    return recovered(dataset, ".raw", notes) if layer == RAW else None


def are_estimated_counts(dataset: Dataset) -> bool:
    """`gc.read` says so, unless they were normalised since."""
    return bool(dataset.observations.uns.get(COUNTS)) and not is_normalised(dataset)


def _automatic_family(dataset: Dataset, sources: list[str]) -> str:
    survey, n_genes = dataset.matrix.survey, len(dataset.genes)
    like_counts = survey.smallest >= 0 and _HIGHEST_LOG < survey.largest < np.inf
    if not survey.whole and like_counts and n_genes >= MANY_GENES:
        dataset.check_values("gaussian")
        raise ValueError(
            f"The values are fractional and reach {survey.largest:.4g}, so they are neither counts "
            "nor logs. For estimated counts pass family='nb'. For CPM or TPM, take logs first or "
            f"choose the raw counts with layer={repr(sources[0]) if sources else ''}. To model the "
            "values as they are, pass family='gaussian'."
        )
    # A stray negative among many genes' whole numbers is a broken count, not a new scale.
    return "nb" if survey.whole and (survey.smallest >= 0 or n_genes > 1) else "gaussian"
