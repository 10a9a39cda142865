"""AnnData's own files, .h5ad and zarr, in memory or left on disk."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import h5py

from ..chunks import absent_chunks, check_chunks

_LARGEST_IN_MEMORY = 2**30
_TABLES = ("obs", "var", "obsm", "varm", "uns")


def is_anndata_file(path: Path) -> bool:
    if path.is_dir():
        return any((path / name).exists() for name in (".zgroup", "zarr.json"))
    with suppress(OSError), h5py.File(path, "r") as file:
        if "obs" in file and "var" in file:
            return True
    return path.suffix.lower() == ".h5ad"


@contextmanager
def allowing_repeats() -> Iterator[None]:
    """Repeated genes are kept as they are, and repeated observations get an error of our own."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(Variable|Observation) names are not unique")
        yield


@allowing_repeats()
def read_anndata(path: Path, on_disk: bool | None, notes: list[str]) -> Any:
    import anndata

    if on_disk is None:
        files = path.rglob("*") if path.is_dir() else [path]
        on_disk = sum(file.stat().st_size for file in files) > _LARGEST_IN_MEMORY
    try:
        if path.is_dir():
            _check_store(path, notes)
        if on_disk:
            # Dask's workers open the path again, perhaps from another folder.
            return _open(path.resolve())
        return anndata.read_zarr(path) if path.is_dir() else anndata.read_h5ad(path)
    except MemoryError:
        raise
    except Exception as error:  # anndata, zarr and HDF5 each have errors of their own.
        raise ValueError(f"{path} cannot be read as AnnData: {error}") from error


def _check_store(path: Path, notes: list[str]) -> None:
    import zarr

    root: Any = zarr.open_group(str(path), mode="r")
    names = ["X", "raw/X", *(f"layers/{name}" for name in root.get("layers", {}))]
    for name in filter(root.__contains__, names):
        if hasattr(root[name], "keys"):
            check_chunks(root[name])
        elif n_absent := len(list(absent_chunks(root[name]))):
            notes.append(
                f"{n_absent} chunks of {name} have no file and were read as zeros. Zarr omits "
                "chunks of zeros, but an unfinished copy looks the same."
            )


def _open(path: Path) -> Any:
    """Unlike anndata's backed mode, this leaves the layers and `.raw` on disk too."""
    import anndata
    import zarr

    root: Any = zarr.open_group(str(path), mode="r") if path.is_dir() else h5py.File(path, "r")
    layers = root.get("layers", {})
    return anndata.AnnData(
        _matrix(root["X"]) if "X" in root else None,
        layers={name: _matrix(layers[name]) for name in layers},
        raw=_raw(root["raw"]) if "raw/X" in root else None,
        **_tables(root),
    )


def _raw(group: Any) -> dict[str, Any]:
    return {"X": _matrix(group["X"]), **_tables(group)}


def _tables(group: Any) -> dict[str, Any]:
    from anndata.io import read_elem

    return {name: read_elem(group[name]) for name in _TABLES if name in group}


def _matrix(element: Any) -> Any:
    from anndata.io import sparse_dataset

    return sparse_dataset(element) if hasattr(element, "keys") else element
