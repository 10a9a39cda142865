"""Whatever the user holds, as a matrix with its genes and observations."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import pandas as pd
from scipy import sparse

from ..families import FAMILIES
from ..messages import listing, unknown
from .blocks import Scheduler
from .clock import Clock
from .matrix import Matrix
from .observations import Observations, has_ids, match_rows, numbers
from .stores import is_stored

Family = Literal["auto", "nb", "poisson", "gaussian"]
Dispersion = Literal["shrunk", "gene"]
DISPERSIONS = get_args(Dispersion)
RAW = "raw"  # As a layer's name, it stands for `.raw`.
_LARGEST_COUNT = 1e15


class Scored(NamedTuple):
    """What is known of the scores of gene sets."""

    used: np.ndarray  # Of each observation, as is the next.
    sds: np.ndarray | None  # Relative, where some groups are noisier than others.
    variances: np.ndarray | None  # See `set_prior`. None leaves each set its own variance.


@dataclass(frozen=True)
class Dataset:
    """
    Attributes
    ----------
    layers, var, raw
        Those of an AnnData.
    normalised_by
        If the counts were recovered from normalised values, the totals that normalised them.
    x
        The AnnData's X, whichever values are fitted.
    relative_offsets
        If each gene's own offsets were taken out of `matrix`, those, as observations by genes.
    missing
        If some values are, which, as observations by genes. `matrix` has the gene's mean there.
    scored
        If the values are the scores of gene sets, what they inherit from the fit of the genes.
    """

    matrix: Matrix
    genes: pd.Index
    observations: Observations
    layers: Mapping[str, Any] = field(default_factory=dict)
    var: pd.DataFrame = field(default_factory=pd.DataFrame)
    raw: Any = None
    symbols: pd.Index | None = None
    clock: Clock = field(default_factory=Clock)
    normalised_by: np.ndarray | None = None
    x: Any = None
    relative_offsets: np.ndarray | None = None
    missing: np.ndarray | None = None
    scored: Scored | None = None

    def columns(self, genes: Any) -> np.ndarray:
        """Observations by a few genes, with NaN for what is missing."""
        values = self.matrix.columns(genes)
        return values if self.missing is None else np.where(self.missing[:, genes], np.nan, values)

    @property
    def known_sds(self) -> np.ndarray:
        """Each observation's relative SD, before a model has learnt any."""
        sds = self.scored.sds if self.scored else None
        return np.ones(self.matrix.n_cells) if sds is None else sds

    def set_variances(self, sets: np.ndarray) -> np.ndarray | None:
        known = self.scored.variances if self.scored else None
        return None if known is None else known[:, sets]

    @property
    def layer_names(self) -> list[str]:
        return _layer_names(self)

    @property
    def looks_whole(self) -> bool:
        """A file that has no other values to offer is read once, and not glanced at first."""
        if self.matrix.is_on_disk and not self.layer_names:
            return self.matrix.survey.whole
        return self.matrix.looks_whole

    def of_layer(self, name: str) -> "Dataset":
        scheduler = self.matrix.scheduler
        if name in self.layers:
            return replace(self, matrix=Matrix(self.layers[name], scheduler))
        var = self.raw.var
        layers = self.layers if var.index.equals(self.genes) else {}
        matrix = Matrix(self.raw.X, scheduler)
        return Dataset(matrix, var.index.rename("gene"), self.observations, layers, var)

    def positions_of(self, genes: pd.Index) -> np.ndarray | None:
        """None unless each of these genes is here, and can be told from the others."""
        if genes.equals(self.genes):
            return np.arange(len(genes))
        single = ~self.genes.duplicated(keep=False)
        found = self.genes[single].get_indexer(genes)
        return None if (found < 0).any() else np.flatnonzero(single)[found]

    def check_values(self, family: str) -> None:
        survey, has_counts = self.matrix.survey, FAMILIES[family].has_counts
        if not np.isfinite(survey.gene_totals).all():
            place = self.locate(lambda values: ~np.isfinite(values))
            if has_counts and np.isnan(survey.gene_totals).any():
                raise ValueError(
                    f"{place}. Missing values cannot be counts, where a gene that was not seen has "
                    "0. If these are not counts, pass family='gaussian'."
                )
            raise ValueError(f"{place}. Missing and infinite values must be removed or filled in.")
        if has_counts and survey.smallest < 0:
            raise ValueError(
                f"{self.locate(lambda values: values < 0)}, but counts cannot be negative. "
                "If these are not counts, pass family='gaussian'."
            )
        if has_counts and survey.largest > _LARGEST_COUNT:
            place = self.locate(lambda values: values > _LARGEST_COUNT)
            raise ValueError(f"{place}, above the limit of {_LARGEST_COUNT:g} for a count.")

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


def like(data: Any, values: Any, var: pd.DataFrame) -> Any:
    """New values as the kind of object that the user gave. An AnnData keeps `obs` and `var`."""
    if is_anndata(data):
        return type(data)(values, obs=data.obs.copy(), var=var.copy())
    if isinstance(data, pd.DataFrame):
        return pd.DataFrame(values, data.index, data.columns)
    return values if sparse.issparse(values) else values.reshape(np.shape(data))


def as_dataset(
    data: Any, obs: pd.DataFrame | None, layer: str | None, scheduler: Scheduler
) -> Dataset:
    if isinstance(data, Dataset):
        return data
    if obs is not None and not isinstance(obs, pd.DataFrame):
        raise ValueError(f"obs must be a DataFrame, not {type(obs).__name__}.")
    if is_anndata(data):
        values, var = _layer(data, layer)
        genes, own, obsm, uns = var.index, data.obs, data.obsm, data.uns
    elif layer is not None:
        raise ValueError("layer= applies only to an AnnData.")
    else:
        values, genes, own = _bare(data)
        var, obsm, uns = pd.DataFrame(index=genes), {}, {}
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
    dataset = Dataset(
        Matrix(values, scheduler), genes.rename("gene"), Observations(own, obsm, uns), var=var
    )
    if is_anndata(data) and genes.equals(data.var.index):
        return replace(
            dataset,
            layers=data.layers,
            raw=getattr(data, "raw", None),
            x=data.X if layer else values,
        )
    return dataset


def merge_obs(own: pd.DataFrame, given: pd.DataFrame) -> pd.DataFrame:
    """The data's own columns, with the given ones added or put in their place."""
    matched = match_rows(given, own.index, "obs")
    kept = own.drop(columns=matched.columns, errors="ignore")
    return pd.concat([kept, matched], axis=1) if kept.shape[1] else matched


def _layer_names(holder: Any) -> list[str]:
    names = [name for name in holder.layers if name is not None]
    has_raw = getattr(holder, "raw", None) is not None
    return [*names, RAW] if has_raw and RAW not in names else names


def _layer(adata: Any, layer: str | None) -> tuple[Any, pd.DataFrame]:
    """The values, and the `var` of their genes."""
    names = _layer_names(adata)
    if layer is None:
        if adata.X is None:
            raise ValueError(f"The AnnData has no X. Choose a layer with layer=: {listing(names)}.")
        return adata.X, adata.var
    if layer not in names:
        raise unknown("layer", layer, names)
    if layer in adata.layers:
        return adata.layers[layer], adata.var
    return adata.raw.X, adata.raw.var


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
        elif dated := [name for name, kind in frame.dtypes.items() if kind.kind in "mM"]:
            raise ValueError(
                f"The column {dated[0]!r} holds dates or durations, but each column is fitted as a "
                f"gene. Make it the index: data.set_index({dated[0]!r})."
            )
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
