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
from .tables import MISSING, read_table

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
        adata.obs = merge_obs(adata.obs, _by_id(table, adata.obs_names))
    return adata


def _by_id(obs: pd.DataFrame, ids: pd.Index) -> pd.DataFrame:
    """Indexed by its first column or, if that has none of the ids, by one that has them all."""
    obs = obs.set_axis(obs.index.astype(str))
    if not ids.isin(obs.index).any():
        for name in obs.select_dtypes(exclude="number"):
            if ids.isin(obs[name]).all():
                return _typed(obs.reset_index().set_index(name))
    return obs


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
    return _typed(table)


def _typed(table: pd.DataFrame) -> pd.DataFrame:
    for name in table.columns[table.dtypes.map(pd.api.types.is_string_dtype)]:
        text = table[name].map(lambda value: value.strip() if isinstance(value, str) else value)
        text = text.mask(text.isin(MISSING))
        parsed = pd.to_numeric(text, errors="coerce")
        table[name] = parsed if parsed.count() == text.count() else text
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
    if table.attrs["semicolons"] and _may_have_thousands_points(values):
        raise ValueError(
            f"{path} has numbers such as {values[values % 1 > 0][0]:.3f}, whose point may mark "
            "thousands or decimals. Save it without thousands separators."
        )
    rows, columns = _is_data(table.index, values), _is_data(table.columns, values.T)
    if not (rows.all() and columns.all()):
        values = values[np.ix_(rows, columns)]
    cells, genes = table.index[rows].rename(None), table.columns[columns]
    if in_rows <= in_columns:
        values, cells, genes = values.T, genes, cells
    if cells.has_duplicates:
        raise ValueError(f"{path} repeats the observations {listing(cells[cells.duplicated()])}.")
    if values.dtype.kind == "i" and np.abs(values).max() < 2**31:
        values = values.astype(np.int32)
    return anndata.AnnData(values, obs=pd.DataFrame(index=cells), var=pd.DataFrame(index=genes))


def _may_have_thousands_points(values: np.ndarray) -> bool:
    fractional = values[values % 1 > 0]
    in_thousandths = np.allclose(fractional, fractional.round(3), rtol=0) and (fractional > 1).all()
    mixed = 0 < len(fractional) < np.count_nonzero(values)
    return bool(mixed and in_thousandths and values.max() < 1000)


def _is_data(names: pd.Index, lines: np.ndarray) -> np.ndarray:
    """False for a spreadsheet's row of totals, which would double every library."""
    keep = np.ones(len(names), dtype=bool)
    for line in np.flatnonzero(names.str.fullmatch(r"(?i)(grand )?(totals?|sum):?")):
        keep[line] = not np.allclose(2 * lines[line], lines.sum(axis=0), rtol=1e-4)
    return keep
