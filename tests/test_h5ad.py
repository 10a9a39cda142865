"""Commands read .h5ad files by themselves, and find what anndata finds."""

import subprocess
import sys

import anndata
import genecurve as gc
import h5py
import numpy as np
import pandas as pd
import pytest
from genecurve.cli import main
from genecurve.data.read.annotated import Annotated
from genecurve.data.read.files import read_annotated
from scipy import sparse


def read(path):
    return read_annotated(path, None, False, "auto")


@pytest.fixture
def path(tmp_path):
    counts = np.random.default_rng(0).poisson(2, (4, 3))
    columns = {
        "level": pd.Categorical(["b", "a", None, "b"], ["b", "unused", "a"], ordered=True),
        "numbered": pd.Categorical([3, 1, 1, 3]),
        "text": ["é", "x", "", "z"],
        "whole": pd.array([1, None, 3, 4], "Int64"),
        "maybe": pd.array([True, None, False, True], "boolean"),
        "word": pd.array(["p", None, "q", "r"], "string"),
        "flag": [True, False, True, True],
        "time": np.float32([0, 1, np.nan, 3]),
    }
    obs = pd.DataFrame(columns, pd.Index(list("wxyz"), name="cell"))
    data = anndata.AnnData(sparse.csr_matrix(counts), obs)
    data.raw = anndata.AnnData(np.hstack([counts, counts]), obs)
    data.layers.update(by_gene=sparse.csc_matrix(counts), logs=np.log1p(counts))
    data.obsm.update(umap=np.ones((4, 2)), fates=obs[["time"]])
    data.uns.update(name="a", number=2, nothing=None, graph={"tips": np.array(["a", "b"])})
    with anndata.settings.override(allow_write_nullable_strings=True):
        data.write_h5ad(tmp_path / "x.h5ad", convert_strings_to_categoricals=False)
    return tmp_path / "x.h5ad"


def assert_same(ours, theirs):
    if isinstance(ours, dict):
        assert set(ours) == set(theirs) - {None}
        for name in ours:
            assert_same(ours[name], theirs[name])
        return
    assert type(ours) is type(theirs)
    if isinstance(ours, pd.DataFrame):
        pd.testing.assert_frame_equal(ours, theirs, check_column_type=False)
    else:
        dense = (own.toarray() if sparse.issparse(own) else own for own in (ours, theirs))
        np.testing.assert_array_equal(*dense, strict=True)


def test_every_part_is_as_anndata_reads_it(path):
    ours, theirs = read(path), anndata.read_h5ad(path)
    assert isinstance(ours, Annotated)
    for name in ("X", "obs", "var", "layers", "obsm", "uns"):
        assert_same(getattr(ours, name), getattr(theirs, name))
    assert_same(ours.raw.X, theirs.raw.X)
    assert_same(ours.raw.var, theirs.raw.var)


@pytest.mark.filterwarnings("ignore:Element .* was written without encoding")
def test_an_older_layout_is_left_to_anndata(path):
    with h5py.File(path, "r+") as file:
        file["obsm/umap"].attrs.clear()
    assert isinstance(read(path), anndata.AnnData)


def test_parts_that_disagree_are_refused(path):
    with h5py.File(path, "r+") as file:
        file["X"].attrs["shape"] = 4, 5
    with pytest.raises(ValueError, match="cannot be read as AnnData"):
        read(path)


def test_a_command_does_not_load_anndata(path):
    script = f"""
import sys, pathlib, genecurve.cli.command
genecurve.cli.command.Run(pathlib.Path({str(path)!r}), out=None).read()
sys.exit("anndata" in sys.modules)"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize("suffix", ["h5ad", "csv"])
def test_a_saved_fit_finds_its_counts_in_another_order(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr("genecurve.cli.figures.write_figure", lambda draw, path: None)
    monkeypatch.chdir(tmp_path)
    data = gc.simulate.groups(3, 50, rng=1)
    gc.fit_groups(data, "~ condition").save("fit")
    data.obs.to_csv("obs.csv")
    data[::-1, ::-1].copy().write_h5ad("x.h5ad")
    data[::-1, ::-1].to_df().T.to_csv("x.csv")
    options = f"groups x.{suffix} --obs obs.csv --from-fit fit --out out --formula".split()
    with pytest.raises(SystemExit) as stop:
        main([*options, "~ condition"])
    assert stop.value.code == 0
    found = pd.read_csv("out/quality.tsv", sep="\t", index_col=0)["depth"]
    np.testing.assert_array_equal(found[data.obs_names], data.X.sum(axis=1))
