"""Files to AnnData."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from ...memory import explaining_memory
from ...messages import check_choice, listing
from ..dataset import merge_obs
from .anndata_files import allowing_repeats, is_anndata_file, read_anndata
from .annotated import ABUNDANCES, LENGTHS, NOTES, SAMPLE, Annotated
from .folders import is_pattern, read_folder, read_matches
from .readers import reader_of
from .request import Request
from .sample_table import SampleTable, typed
from .transcripts import mapping_table, positive_lengths, sum_to_genes
from .workbooks import split_sheet

if TYPE_CHECKING:
    from anndata import AnnData

PathLike = str | os.PathLike[str]
Tx2Gene: TypeAlias = PathLike | pd.DataFrame | Mapping[str, str]


@explaining_memory()
def read(
    counts: PathLike,
    obs: PathLike | pd.DataFrame | None = None,
    *,
    subset: bool = False,
    genes_in: Literal["auto", "rows", "columns"] = "auto",
    on_disk: bool | None = None,
    tx2gene: Tx2Gene | None = None,
) -> "AnnData":
    """Read an expression matrix and, optionally, a table about its observations.

    Parameters
    ----------
    counts
        An .h5ad, zarr, loom, 10x .h5, Matrix Market or GCT file; a table as CSV, TSV or a workbook
        (``book.xlsx#Sheet`` picks a sheet); the output folder of a single-cell pipeline; a folder
        with a file for each sample; or a pattern such as ``runs/*/quant.sf``.
    obs
        A table or DataFrame with a row per cell or sample. Rows are matched by id. Cells that
        were joined from several samples may have a row per sample.
    subset
        Leave out the observations that have no row in `obs`, which are otherwise an error.
    genes_in
        For a table. With "auto", genes are in rows unless the rows carry the ids of `obs`.
        Also for a square Matrix Market file.
    on_disk
        Leave the matrices of an .h5ad file or zarr store on disk, for models to stream. By default
        they stay there if it is larger than 1 GiB.
    tx2gene
        Sum transcripts to genes: a table, DataFrame or dict that gives each transcript's gene.

    Returns
    -------
    An AnnData of observations by genes. ``uns["genecurve_read"]`` lists what was decided or set
    aside. A quantifier's effective lengths are in ``layers["effective_length"]``.

    Examples
    --------
    >>> samples = gc.read("counts.csv", obs="samples.csv")
    >>> cells = gc.read("cellranger_run/")
    """
    from anndata import AnnData

    data = read_annotated(counts, obs, subset, genes_in, on_disk, tx2gene)
    if not isinstance(data, Annotated):
        return data
    with allowing_repeats():
        return AnnData(data.X, data.obs, data.var, data.uns, obsm=data.obsm, layers=data.layers)


def read_annotated(
    counts: PathLike,
    obs: PathLike | pd.DataFrame | None,
    subset: bool,
    genes_in: str,
    on_disk: bool | None = None,
    tx2gene: Tx2Gene | None = None,
) -> Any:
    """An AnnData from its own files, and otherwise an `Annotated`."""
    check_choice("genes_in", genes_in, ("auto", "rows", "columns"))
    path, samples = _path(counts), _samples(obs)
    mapping = None if tx2gene is None else _mapping(tx2gene)
    request = Request(samples, genes_in, wants_transcripts=mapping is not None)
    notes = request.notes
    if stored := is_anndata_file(path) and not is_pattern(path):
        if mapping is not None:
            raise ValueError("tx2gene= applies to quantifiers' files and tables, not to AnnData.")
        data: Any = read_anndata(_existing(path), on_disk, notes)
    else:
        data = _read_layout(path, request)
        if mapping is not None:
            data = sum_to_genes(data, mapping, notes)
        if data.layers.pop(ABUNDANCES, None) is not None:
            data.layers[LENGTHS] = positive_lengths(data.layers[LENGTHS])
    # An AnnData may repeat its ids for as long as nothing is matched to them.
    repeated = data.obs.index[data.obs.index.duplicated()]
    if len(repeated) and (samples or not stored):
        raise ValueError(f"{path} repeats the observations {listing(repeated)}.")
    if samples:
        table, found = _match(samples, data.obs, subset, notes)
        if not found.all():
            data = _subset(data, found)
        data.obs = merge_obs(data.obs.set_axis(table.index), table)
    data.uns.pop(NOTES, None)
    if notes:
        data.uns[NOTES] = list(dict.fromkeys(notes))  # Each sample's file may say the same.
    return data


def read_annotation(cells: PathLike, obs: PathLike | None) -> Any:
    """What is known about cells, from an AnnData's file or a table, with no counts in memory."""
    if is_anndata_file(path := _existing(cells)):
        return read_annotated(path, obs, False, "auto", on_disk=True)
    if obs is not None:
        return read_annotated(path, obs, False, "auto")
    found = SampleTable.read(path)
    table = typed(found.table, found.separator or "", found.source)
    return Annotated(np.empty((len(table), 0)), table, pd.DataFrame())


def _read_layout(path: Path, request: Request) -> Annotated:
    if is_pattern(split_sheet(path)[0]):
        return read_matches(path, request)
    if _existing(path).is_dir():
        return read_folder(path, request)
    reader = reader_of(path)
    return reader.finish(reader.read(path, request), request.notes)


def _match(
    samples: SampleTable, own: pd.DataFrame, subset: bool, notes: list[str]
) -> tuple[pd.DataFrame, np.ndarray]:
    """Each observation's row, which is its sample's if the table is about samples, not cells."""
    if SAMPLE in own and len(samples.table) < len(own) and own[SAMPLE].notna().all():
        codes, names = pd.factorize(own[SAMPLE].astype(str))
        if samples.knows(names).any() and not samples.knows(own.index).any():
            table, found = samples.match(names, subset, notes)
            notes.append(f"Each cell took the row of obs for its {SAMPLE!r}.")
            kept = found[codes]
            rows = (np.cumsum(found) - 1)[codes[kept]]
            return table.iloc[rows].set_axis(own.index[kept]), kept
    return samples.match(own.index, subset, notes)


def _subset(data: Any, rows: np.ndarray) -> Any:
    if isinstance(data, Annotated):
        return data.take_observations(rows)
    with allowing_repeats():
        return data[rows].to_memory(copy=True)


def _path(name: Any) -> Path:
    if not isinstance(name, str | os.PathLike):
        raise ValueError(f"Expected the name of a file, not {type(name).__name__}.")
    return Path(name).expanduser()


def _existing(name: Any) -> Path:
    path = _path(name)
    file = split_sheet(path)[0]
    if not (file.is_file() or file.is_dir()):
        raise ValueError(f"There is no file {str(file)!r}.")
    if path.suffix.lower() in (".rds", ".rda", ".rdata", ".h5seurat"):
        raise ValueError(f"{path} holds R objects. Export them from R with write.csv or writeMM.")
    return path


def _mapping(tx2gene: Tx2Gene) -> pd.DataFrame:
    return mapping_table(_existing(tx2gene) if isinstance(tx2gene, str | os.PathLike) else tx2gene)


def _samples(obs: PathLike | pd.DataFrame | None) -> SampleTable | None:
    if obs is None:
        return None
    return SampleTable(obs) if isinstance(obs, pd.DataFrame) else SampleTable.read(_existing(obs))
