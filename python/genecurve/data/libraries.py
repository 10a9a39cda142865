"""Each observation's total over all genes, for a matrix that was cut to some of them."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from .dataset import RAW, Dataset
from .matrix import Matrix
from .observations import Observations
from .recovery import recover_counts

# Where `pseudobulk` keeps its samples' totals, in `obsm`.
SUMMED_LIBRARY = "genecurve_library"
# Without case or punctuation: scanpy's, Seurat's, monocle's, edgeR's and the like.
_DEPTH_COLUMNS = (
    *("totalcounts", "ncounts", "ncountrna", "ncountspatial", "numi", "numis"),
    *("totalumi", "totalumis", "umicount", "umicounts", "libsize", "librarysize"),
)
# A whole transcriptome may lack a large share of the counts, such as the ribosomal genes', and is
# still its own best measure of depth.
_WHOLE_TRANSCRIPTOME = 5000
_MOST_KEPT, _MOST_KEPT_OF_WHOLE = 0.9, 0.5
_FACTORS = "the factors that normalised the cells"


class Library(NamedTuple):
    totals: np.ndarray
    source: str


def full_library(dataset: Dataset) -> Library | None:
    """None unless the matrix is plainly cut, and the totals from before that are at hand."""
    matrix = dataset.matrix
    return first_fuller(libraries(dataset), matrix.survey.cell_totals, matrix.n_genes)


def first_fuller(candidates: Iterable[Library], own: np.ndarray, n_genes: int) -> Library | None:
    most = _MOST_KEPT if n_genes <= _WHOLE_TRANSCRIPTOME else _MOST_KEPT_OF_WHOLE
    for library in candidates:
        if (library.totals >= own * (1 - 1e-5)).all() and own.sum() < most * library.totals.sum():
            return library
    return None


def depth_columns(observations: Observations) -> dict[str, np.ndarray]:
    """The columns that hold every observation's total, the likeliest first."""
    obs, found = observations.obs, {}
    names = {re.sub(r"[\W_]", "", str(name).casefold()): name for name in obs}
    for name in (names[plain] for plain in _DEPTH_COLUMNS if plain in names):
        if obs[name].ndim == 1 and obs[name].dtype.kind in "iuf":
            totals = obs[name].to_numpy(dtype=float, na_value=np.nan)
            if ((totals >= 0) & (totals < np.inf)).all():
                found[name] = totals
    return found


def libraries(dataset: Dataset) -> Iterator[Library]:
    """The cheapest come first, since `.raw` takes a pass over its matrix."""
    observations = dataset.observations
    if SUMMED_LIBRARY in observations.obsm:
        yield Library(np.ravel(observations.obsm[SUMMED_LIBRARY]), "the summed cells' totals")
    for name, totals in depth_columns(observations).items():
        if not _is_of_normalised(totals, dataset):
            yield Library(totals, repr(name))
    if dataset.normalised_by is not None:
        yield Library(dataset.normalised_by, _FACTORS)
    if dataset.raw is not None and dataset.raw.shape[1] > dataset.matrix.n_genes:
        raw = dataset.of_layer(RAW).matrix
        if raw.looks_whole:
            yield Library(raw.sum_genes(np.ones(raw.n_genes)), ".raw")
        elif found := recover_counts(raw):
            yield Library(found.counts.survey.cell_totals, ".raw")
    if (factors := _factors_of_x(dataset)) is not None:
        yield Library(factors, _FACTORS)


def _is_of_normalised(totals: np.ndarray, dataset: Dataset) -> bool:
    """Totals that were taken after normalising are all alike or, after a log, fractional."""
    if np.ptp(totals) < 1e-4 * totals.max():
        return True
    return bool((totals % 1 != 0).mean() > 0.5 and dataset.matrix.looks_whole)


def _factors_of_x(dataset: Dataset) -> np.ndarray | None:
    """Beside a layer of counts, a normalised X remembers the totals from before it was cut."""
    has_layers = any(dataset.layers)  # Newer anndata lists X among them, as None.
    if dataset.x is None or not has_layers or dataset.normalised_by is not None:
        return None
    values = Matrix(dataset.x, dataset.matrix.scheduler)
    # Some cells show whether it was cut, which spares a whole matrix the pass.
    if values.looks_whole or not (few := recover_counts(values.sample)) or few.library is None:
        return None
    if not first_fuller([Library(few.library, "")], few.counts.survey.cell_totals, values.n_genes):
        return None
    found = recover_counts(values)
    return found.library if found else None
