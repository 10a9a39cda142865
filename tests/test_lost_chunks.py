"""Zarr reads a lost chunk as zeros, and also writes none for a chunk of zeros."""

from contextlib import nullcontext

import anndata
import genecurve as gc
import numpy as np
import pytest
import zarr
from genecurve.data.stores import Store
from scipy import sparse

pytestmark = pytest.mark.filterwarnings("ignore")  # anndata's, about zarr's versions.
COUNTS = np.random.default_rng(0).poisson(1.0, (40, 12))


def store(path, values, version=2):
    root = zarr.open_group(path, mode="w", zarr_format=version)
    # Early anndata goes by this setting, not by the group, and the latest has dropped it.
    has_setting = hasattr(anndata.settings, "zarr_write_format")
    with anndata.settings.override(zarr_write_format=version) if has_setting else nullcontext():
        anndata.io.write_elem(root, "/", anndata.AnnData(shape=values.shape))
    anndata.io.write_elem(
        root, "X", values, dataset_kwargs={"chunks": (8,) * (1 if sparse.issparse(values) else 2)}
    )
    return path


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_matrix])
@pytest.mark.parametrize("lost", ["indices/0", "indices/7", "data/3", "indptr/0", "indptr/1"])
def test_a_lost_chunk_is_refused(tmp_path, lost, form, version):
    path = store(tmp_path / "a.zarr", form(COUNTS), version)
    opened = gc.read(path, on_disk=True)
    # The latest anndata gathers chunks into shards, which are fewer.
    files = sorted((path / "X" / lost[:-2]).glob("[0-9]" if version == 2 else "c/[0-9]"))
    files[min(int(lost[-1]), len(files) - 1)].unlink()
    for on_disk in (False, True):
        with pytest.raises(ValueError, match=f"chunk X/{lost[:-2]}.* is missing"):
            gc.read(path, on_disk=on_disk)
    with pytest.raises(ValueError, match="is missing"):
        Store(opened.X).rectangles()


@pytest.mark.parametrize("case", ["empty cells", "only the first gene", "stored zeros", "nothing"])
def test_chunks_of_zeros_need_no_file(tmp_path, case):
    counts = COUNTS.copy()
    counts[:20] = {"empty cells": 0, "only the first gene": np.eye(12)[0]}.get(case, counts[:20])
    values = sparse.csr_matrix(counts * (case != "nothing"))
    if case == "stored zeros":
        values.data[5:30] = 0
    path = store(tmp_path / "a.zarr", values)
    arrays = [array for _, array in zarr.open_group(path / "X", mode="r").arrays()]
    assert any(array.nchunks_initialized < array.nchunks for array in arrays)
    np.testing.assert_array_equal(gc.read(path).X.toarray(), values.toarray())


def test_absent_chunks_of_a_dense_matrix_are_noted(tmp_path):
    path = store(tmp_path / "a.zarr", COUNTS)
    (path / "X/1.0").unlink()
    assert "1 chunks of X have no file" in gc.read(path).uns["genecurve_read"][0]
