"""Files to AnnData."""

import os
import warnings
from pathlib import Path
from typing import Any, Literal

import anndata
import h5py
import pandas as pd

from ..messages import check_choice, listing
from .count_table import read_count_table
from .dataset import merge_obs
from .htseq import read_htseq_folder
from .sample_table import SampleTable
from .tenx import MATRIX_FILE, find_matrix, read_hdf5, read_matrix_market
from .workbooks import split_sheet

PathLike = str | os.PathLike[str]
NOTES = "genecurve_read"


def read(
    counts: PathLike,
    obs: PathLike | pd.DataFrame | None = None,
    *,
    subset: bool = False,
    genes_in: Literal["auto", "rows", "columns"] = "auto",
) -> anndata.AnnData:
    """Read an expression matrix and, optionally, a table about its observations.

    Parameters
    ----------
    counts
        An .h5ad file, a zarr store, a 10x folder or .h5 file, a Matrix Market file, a folder of
        HTSeq files, or a table: CSV, TSV or a workbook (``book.xlsx#Sheet`` picks a sheet).
    obs
        A table or DataFrame with a row per cell or sample. Rows are matched by id.
    subset
        Leave out the observations that have no row in `obs`, which are otherwise an error.
    genes_in
        For a table. With "auto", genes are in rows unless the rows carry the ids of `obs`.

    Returns
    -------
    AnnData
        Observations by genes. ``uns["genecurve_read"]`` lists whatever was set aside.
    """
    check_choice("genes_in", genes_in, ("auto", "rows", "columns"))
    path, samples = _existing(counts), _samples(obs)
    notes: list[str] = []
    with warnings.catch_warnings():
        # Repeated genes are kept as they are, and repeated observations get an error of our own.
        warnings.filterwarnings("ignore", "(Variable|Observation) names are not unique")
        adata = _read_counts(path, samples, genes_in, notes)
        if samples is not None:
            _refuse_repeats(adata.obs_names, path)
            table, found = samples.match(adata.obs_names, subset, notes)
            adata = adata if found.all() else adata[found].copy()
            adata.obs_names = table.index
            adata.obs = merge_obs(adata.obs, table)
    adata.uns.pop(NOTES, None)
    if notes:
        adata.uns[NOTES] = notes
    return adata


def _existing(name: Any) -> Path:
    if not isinstance(name, str | os.PathLike):
        raise ValueError(f"Expected the name of a file, not {type(name).__name__}.")
    path = Path(name).expanduser()
    file = split_sheet(path)[0]
    if not (file.is_file() or file.is_dir()):
        raise ValueError(f"There is no file {str(file)!r}.")
    if path.suffix.lower() in (".rds", ".rda", ".rdata"):
        raise ValueError(f"{path} holds R objects. Export them from R with write.csv or writeMM.")
    return path


def _samples(obs: PathLike | pd.DataFrame | None) -> SampleTable | None:
    if obs is None:
        return None
    return SampleTable(obs) if isinstance(obs, pd.DataFrame) else SampleTable.read(_existing(obs))


def _read_counts(
    path: Path, samples: SampleTable | None, genes_in: str, notes: list[str]
) -> anndata.AnnData:
    if any((path / name).exists() for name in (".zgroup", "zarr.json")):
        return _read_anndata(anndata.read_zarr, path)
    if path.is_dir():
        matrix = find_matrix(path)
        parts = read_matrix_market(matrix, notes) if matrix else read_htseq_folder(path, notes)
    elif MATRIX_FILE.fullmatch(path.name):
        parts = read_matrix_market(path, notes)
    elif path.suffix.lower() == ".h5ad":
        return _read_anndata(anndata.read_h5ad, path)
    elif path.suffix.lower() in (".h5", ".hdf5", ".loom"):
        try:
            with h5py.File(path, "r") as file:
                if "obs" in file and "var" in file:
                    return _read_anndata(anndata.read_h5ad, path)
                parts = read_hdf5(file, path, notes)
        except (OSError, KeyError, TypeError) as error:
            raise ValueError(f"{path} cannot be read as a 10x file: {error}") from error
    else:
        parts = read_count_table(path, samples, genes_in, notes)
    _refuse_repeats(parts[1].index, path)
    return anndata.AnnData(*parts)


def _refuse_repeats(ids: pd.Index, path: Path) -> None:
    if ids.has_duplicates:
        raise ValueError(f"{path} repeats the observations {listing(ids[ids.duplicated()])}.")


def _read_anndata(reader: Any, path: Path) -> anndata.AnnData:
    try:
        return reader(path)
    except MemoryError:
        raise
    except Exception as error:  # Each layer of anndata, zarr and HDF5 has errors of its own.
        raise ValueError(f"{path} cannot be read as AnnData: {error}") from error
