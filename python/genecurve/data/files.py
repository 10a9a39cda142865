"""Files to AnnData."""

import os
import warnings
from pathlib import Path

import anndata
import numpy as np
import pandas as pd

from ..messages import listing
from .dataset import merge_obs
from .observations import numbers
from .tables import read_table

PathLike = str | os.PathLike[str]


def read(counts: PathLike, obs: PathLike | pd.DataFrame | None = None) -> anndata.AnnData:
    """Read an expression matrix and, optionally, a table about its observations.

    Parameters
    ----------
    counts
        An .h5ad file, or a CSV or TSV table (gzipped or not) with ids in its first column. A table
        has genes in rows, unless its rows carry the ids of `obs`.
    obs
        A table or DataFrame with a row per cell or sample. Rows are matched by id.
    """
    path = _existing(counts)
    table = obs if obs is None or isinstance(obs, pd.DataFrame) else _read_obs(_existing(obs))
    with warnings.catch_warnings():
        # Repeated gene names are kept as they are.
        warnings.filterwarnings("ignore", "Variable names are not unique")
        adata = _read_h5ad(path) if path.suffix.lower() == ".h5ad" else _read_counts(path, table)
    if table is not None:
        adata.obs = merge_obs(adata.obs, table.set_axis(table.index.astype(str)))
    return adata


def _existing(name: PathLike) -> Path:
    path = Path(name).expanduser()
    if not path.is_file():
        raise ValueError(f"There is no file {str(path)!r}.")
    return path


def _read_h5ad(path: Path) -> anndata.AnnData:
    try:
        return anndata.read_h5ad(path)
    except (OSError, KeyError, TypeError) as error:
        raise ValueError(f"{path} cannot be read as an AnnData file: {error}") from error


def _read_obs(path: Path) -> pd.DataFrame:
    table = read_table(path)
    if table.columns.has_duplicates:
        repeated = table.columns[table.columns.duplicated()]
        raise ValueError(f"{path} has more than one column named {listing(repeated)}.")
    for name in table.columns[table.dtypes.map(pd.api.types.is_string_dtype)]:
        table[name] = table[name].map(lambda text: text.strip() if isinstance(text, str) else text)
    return table


def _read_counts(path: Path, obs: pd.DataFrame | None) -> anndata.AnnData:
    table = read_table(path)
    ids = [] if obs is None else obs.index.astype(str)
    in_rows, in_columns = table.index.isin(ids).mean(), table.columns.isin(ids).mean()
    if in_rows == in_columns == 1:
        raise ValueError(
            f"Both the rows and the columns of {path} carry the ids of obs, so it is not clear "
            "which are the genes. Give the genes names of their own."
        )
    if all(kind.kind in "iuf" for kind in set(table.dtypes)):
        values = table.to_numpy()
    else:
        values = numbers(path.name, table)
    cells, genes = table.index, table.columns
    if in_rows <= in_columns:
        values, cells, genes = values.T, genes, cells
    if cells.has_duplicates:
        raise ValueError(f"{path} repeats the observations {listing(cells[cells.duplicated()])}.")
    if values.dtype.kind == "i" and np.abs(values).max() < 2**31:
        values = values.astype(np.int32)
    return anndata.AnnData(values, obs=pd.DataFrame(index=cells), var=pd.DataFrame(index=genes))
