"""The parts of an .h5ad file that models use, read without anndata, which is slow to load.

The layout is that of anndata's "On-disk format". Neighbour graphs and `varm` stay unread.
"""

from pathlib import Path
from typing import Any

import h5py
import pandas as pd
from scipy import sparse

from .annotated import Annotated

_NULLABLE = {"nullable-integer": pd.arrays.IntegerArray, "nullable-boolean": pd.arrays.BooleanArray}
_SPARSE = {"csr_matrix": sparse.csr_matrix, "csc_matrix": sparse.csc_matrix}


def read_usual_h5ad(path: Path) -> Annotated | None:
    """None for an older or newer layout, which anndata may read, or a fault, which it will name."""
    try:
        with h5py.File(path, "r") as file:
            if _encoding(file) != ("anndata", "0.1.0"):
                return None
            data = _annotated(file, _element(file["obs"]))
            data.uns, data.obsm, data.layers = (
                _element(file[name]) if name in file else {} for name in ("uns", "obsm", "layers")
            )
            if "raw/X" in file:
                data.raw = _annotated(file["raw"], data.obs)
    except (OSError, LookupError, TypeError, ValueError, AttributeError, RuntimeError):
        return None
    return data if _is_consistent(data) else None


def _annotated(group: h5py.Group, obs: pd.DataFrame) -> Annotated:
    return Annotated(_element(group["X"]), obs, _element(group["var"]))


def _is_consistent(data: Annotated) -> bool:
    tables = data.obs, data.var
    return (
        all(isinstance(own, pd.DataFrame) and own.index.dtype.kind == "O" for own in tables)
        and all(getattr(own, "shape", ()) == data.shape for own in (data.X, *data.layers.values()))
        and all(getattr(own, "shape", ())[:1] == data.shape[:1] for own in data.obsm.values())
        and (data.raw is None or _is_consistent(data.raw))
    )


def _encoding(stored: Any) -> tuple[str, str]:
    return stored.attrs["encoding-type"], stored.attrs["encoding-version"]


def _element(stored: Any) -> Any:
    kind, version = _encoding(stored)
    match kind, version:
        case "array" | "rec-array", "0.2.0":
            return stored[()]
        case "numeric-scalar", "0.2.0":
            return stored[()].item()
        case "string-array" | "string", "0.2.0":
            return stored.asstr()[()]
        case "null", "0.1.0":
            return None
        case "dict", "0.1.0":
            return {name: _element(own) for name, own in stored.items()}
        case "csr_matrix" | "csc_matrix", "0.1.0":
            arrays = tuple(stored[name][()] for name in ("data", "indices", "indptr"))
            return _SPARSE[kind](arrays, shape=tuple(stored.attrs["shape"]))
        case "categorical", "0.2.0":
            codes, levels = _element(stored["codes"]), _element(stored["categories"])
            return pd.Categorical.from_codes(codes, levels, bool(stored.attrs["ordered"]))
        case "nullable-integer" | "nullable-boolean", "0.1.0":
            return _NULLABLE[kind](_element(stored["values"]), _element(stored["mask"]))
        case "nullable-string-array", "0.1.0":
            labels = pd.array(_element(stored["values"]), dtype="string")
            labels[_element(stored["mask"])] = pd.NA
            return labels
        case "dataframe", "0.2.0":
            name = stored.attrs["_index"]
            index = pd.Index(_element(stored[name]), name=None if name == "_index" else name)
            columns = {own: _element(stored[own]) for own in stored.attrs["column-order"]}
            return pd.DataFrame(columns or None, index)
    raise ValueError(f"{stored.name} has the unknown encoding {kind} {version}.")
