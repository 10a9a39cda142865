"""The methods' sentence on how each observation's depth was set."""

from collections.abc import Sequence
from typing import Any

from ..data.composition import FEWEST_REFERENCE_GENES
from ..data.depth import FULL_DEPTH, NO_STEADY_GENES, SMALL_PANEL, is_automatic
from ..data.gene_offsets import LENGTHS_USED
from ..messages import GIVEN

_TMM = "the trimmed mean of M-values (TMM; Robinson and Oshlack 2010)"
_CENTRED = "the most tightly clustered genes, taken to be unchanged, had log fold changes near zero"
_OFFSETS = {
    "library": "the log {library}",
    "steady": f"the log {{library}}, corrected for composition so that {_CENTRED}",
    "steady samples": f"the log {{library}}, corrected for composition by {_TMM}, or by a "
    f"weighted sum of counts if samples were shallow, and then adjusted so that {_CENTRED}",
    "unanchored": "the log {library}, with any correction for composition made relative to the "
    "genes given, among which no steady set was found",
    "tmm": f"the log {{library}}, corrected for composition by {_TMM}",
    "ratio": "the log of the median of ratios",
    "poscounts": "the log of the median of ratios over positive counts",
    "controls": "set by control genes",
    GIVEN: "supplied with the data",
}


def depth_in_words(
    offset: Any, automatic: str, has_counts: bool, n_genes: int, notes: Sequence[str]
) -> str:
    """From the option and the notes, which are all that a saved fit knows of it."""
    is_cut = any(FULL_DEPTH in note for note in notes)
    if is_automatic(offset):
        if automatic == GIVEN:
            offset = GIVEN
        elif not has_counts or (n_genes == 1 and not is_cut):
            offset = None
        elif n_genes < (SMALL_PANEL if is_cut else FEWEST_REFERENCE_GENES):
            offset = "library"
        else:
            offset = "unanchored" if any(NO_STEADY_GENES in note for note in notes) else automatic
    if offset == "steady samples" and is_cut:  # A cut matrix does not start from TMM.
        offset = "steady"
    if offset is None:
        return "No offset was used." if has_counts else ""
    if str(offset) not in _OFFSETS:
        return f"The offset was given as {offset!r}."
    library = "library size over all genes, before the matrix was cut" if is_cut else "library size"
    lengths = ", in counts scaled by each gene's effective length" if LENGTHS_USED in notes else ""
    return f"The offset was {_OFFSETS[offset].format(library=library)}{lengths}."
