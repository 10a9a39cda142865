import anndata
import h5py
import zarr
from scipy import sparse


def on_disk(adata, values, path, layer=None):
    """An AnnData like this one, whose values stay in a new file."""
    if path.suffix == ".zarr":
        anndata.io.write_elem(zarr.open_group(path, mode="w", zarr_format=2), "X", values)
        element = zarr.open_group(path, mode="r")["X"]
    else:
        with h5py.File(path, "w") as file:
            anndata.io.write_elem(file, "X", values)
        element = h5py.File(path)["X"]
    stored = anndata.io.sparse_dataset(element) if sparse.issparse(values) else element
    place = {"X": stored} if layer is None else {"layers": {layer: stored}}
    return anndata.AnnData(obs=adata.obs, var=adata.var, **place)
