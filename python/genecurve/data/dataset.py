"""The one input path: whatever the user holds becomes a checked Dataset."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from scipy import sparse

from ..messages import check_choice, listing, unknown
from .blocks import Scheduler
from .matrix import Matrix
from .observations import Observations, has_ids, match_rows, numbers
from .stores import is_stored

Family = Literal["auto", "nb", "poisson", "gaussian"]
Dispersion = Literal["shrunk", "gene"]
FAMILIES, DISPERSIONS = get_args(Family), get_args(Dispersion)
# No log of a count gets this high.
_HIGHEST_LOG = 50
_MANY_GENES = 20
_LARGEST_COUNT = 1e15


@dataclass(frozen=True)
class Dataset:
    matrix: Matrix
    genes: pd.Index
    observations: Observations
    layers: Mapping[str, Any]

    def choose_family(self, family: str) -> str:
        """Resolve "auto", and check that the values suit the family."""
        check_choice("family", family, FAMILIES)
        survey = self.matrix.survey
        if not np.isfinite(survey.gene_totals).all():
            place = self.locate(lambda values: ~np.isfinite(values))
            raise ValueError(f"{place}. Missing and infinite values must be removed or filled in.")
        if family == "auto":
            fractional_counts = survey.smallest >= 0 and survey.largest > _HIGHEST_LOG
            if not survey.whole and fractional_counts and len(self.genes) >= _MANY_GENES:
                raise ValueError(
                    f"The values are fractional and reach {survey.largest:.4g}, so they are "
                    "neither counts nor logs. For estimated counts pass family='nb'. For CPM or "
                    "TPM, take logs first or choose the raw counts with layer=. To model the "
                    "values as they are, pass family='gaussian'."
                )
            # A stray negative among many genes' whole numbers is a broken count, not a new scale.
            counts = survey.whole and (survey.smallest >= 0 or len(self.genes) > 1)
            family = "nb" if counts else "gaussian"
        if family != "gaussian" and survey.smallest < 0:
            raise ValueError(
                f"{self.locate(lambda values: values < 0)}, but counts cannot be negative. "
                "If these are not counts, pass family='gaussian'."
            )
        if family != "gaussian" and survey.largest > _LARGEST_COUNT:
            place = self.locate(lambda values: values > _LARGEST_COUNT)
            raise ValueError(f"{place}, above the limit of {_LARGEST_COUNT:g} for a count.")
        return family

    def refuse_empty_observations(self) -> None:
        if len(empty := self.observations.obs.index[self.matrix.survey.cell_totals == 0]):
            raise ValueError(f"These samples have no counts: {listing(empty)}. Leave them out.")

    def locate(
        self, is_bad: Callable[[np.ndarray], np.ndarray], matrix: Matrix | None = None
    ) -> str:
        """Words for the first bad entry of the data, or of another matrix of their shape."""
        matrix = matrix or self.matrix
        cell, gene, value = matrix.find(is_bad)
        return (
            f"Gene {str(self.genes[gene])!r} has the value {value:g} "
            f"in observation {str(self.observations.obs.index[cell])!r}"
        )


def is_anndata(data: Any) -> bool:
    """Without importing anndata, which is slow to load."""
    return hasattr(type(data), "layers")


def like(data: Any, values: Any) -> Any:
    """New values as the kind of object that the user gave. An AnnData keeps `obs` and `var`."""
    if is_anndata(data):
        return type(data)(values, obs=data.obs.copy(), var=data.var.copy())
    if isinstance(data, pd.DataFrame):
        return pd.DataFrame(values, data.index, data.columns)
    return values if sparse.issparse(values) else values.reshape(np.shape(data))


def as_dataset(
    data: Any, obs: pd.DataFrame | None, layer: str | None, scheduler: Scheduler
) -> Dataset:
    if obs is not None and not isinstance(obs, pd.DataFrame):
        raise ValueError(f"obs must be a DataFrame, not {type(obs).__name__}.")
    if is_anndata(data):
        values, genes, own = _layer(data, layer), data.var.index, data.obs
        obsm, uns = data.obsm, data.uns
    elif layer is not None:
        raise ValueError("layer= applies only to an AnnData.")
    else:
        values, genes, own = _bare(data)
        obsm, uns = {}, {}
        if obs is not None and not has_ids(own.index):
            if len(obs) != len(own):
                raise ValueError(
                    f"obs has {len(obs)} rows, but the data have {len(own)}. "
                    "Observations must be in rows and genes in columns."
                )
            # A bare matrix has no ids to match; a DataFrame's row numbers may be obs's ids.
            if not (isinstance(data, pd.DataFrame) and own.index.isin(obs.index).all()):
                own = obs[[]]
    if 0 in values.shape:
        raise ValueError("The data are empty: {} observations by {} genes.".format(*values.shape))
    if obs is not None:
        if has_ids(genes) and genes.isin(obs.index).all() and not own.index.isin(obs.index).all():
            raise ValueError(
                "The data's columns carry the ids of obs, but observations must be in rows and "
                "genes in columns. Pass data.T."
            )
        own = merge_obs(own, obs)
    observations, layers = Observations(own, obsm, uns), data.layers if is_anndata(data) else {}
    return Dataset(Matrix(values, scheduler), genes.rename("gene"), observations, layers)


def merge_obs(own: pd.DataFrame, given: pd.DataFrame) -> pd.DataFrame:
    """The data's own columns, with the given ones added or put in their place."""
    matched = match_rows(given, own.index, "obs")
    kept = own.drop(columns=matched.columns, errors="ignore")
    return pd.concat([kept, matched], axis=1) if kept.shape[1] else matched


def find_genes(known: pd.Index, genes: Any) -> np.ndarray:
    """The positions of genes given by name, by position or by a mask, in the order given."""
    if genes is None:
        return np.arange(len(known))
    if not (isinstance(genes, np.ndarray) and genes.dtype.kind in "bi"):
        genes = [genes] if np.isscalar(genes) else list(genes)
    wanted = pd.Index(genes)
    if wanted.dtype == bool:
        if len(wanted) != len(known):
            raise ValueError(
                f"The mask in genes= has {len(wanted)} entries for {len(known)} genes."
            )
        positions = np.flatnonzero(wanted)
    elif wanted.dtype.kind in "iu" and known.dtype.kind not in "iu":
        positions = wanted.unique().to_numpy()
        if ((positions < 0) | (positions >= len(known))).any():
            raise ValueError(f"Positions in genes= must be from 0 to {len(known) - 1}.")
    else:
        missing = wanted[~wanted.isin(known)]
        if len(missing) == 1:
            raise unknown("gene", missing[0], known)
        if len(missing):
            raise ValueError(f"{len(missing)} genes are not in the data: {listing(missing)}.")
        positions = known.get_indexer_for(wanted.unique())
    if len(positions) == 0:
        raise ValueError("genes= selects no gene.")
    return positions


def _layer(adata: Any, layer: str | None) -> Any:
    names = [name for name in adata.layers if name is not None]
    if layer is not None and layer not in names:
        raise unknown("layer", layer, names)
    values = adata.X if layer is None else adata.layers[layer]
    if values is None:
        raise ValueError(f"The AnnData has no X. Choose a layer with layer=: {listing(names)}.")
    return values


def _bare(data: Any) -> tuple[Any, pd.Index, pd.DataFrame]:
    if isinstance(data, pd.Series | pd.DataFrame):
        frame = pd.DataFrame(data)
        kinds = set(frame.dtypes)
        if kinds and all(
            isinstance(kind, pd.SparseDtype) and not kind.fill_value for kind in kinds
        ):
            values = frame.sparse.to_coo()
        elif all(isinstance(kind, np.dtype) and kind.kind in "iuf" for kind in kinds):
            values = frame.to_numpy()
        else:
            values = numbers("gene", frame)
        return values, frame.columns, pd.DataFrame(index=frame.index)
    values = data if sparse.issparse(data) or is_stored(data) else np.asanyarray(data)
    if len(values.shape) == 1:
        values = values[:].reshape(-1, 1)
    if len(values.shape) != 2:
        raise ValueError(
            "data must be an AnnData, a DataFrame or a matrix with observations in rows. "
            "Read a file with genecurve.read first."
        )
    return values, pd.RangeIndex(values.shape[1]), pd.DataFrame(index=range(values.shape[0]))
