"""Trajectories as other tools leave them, after a trip through h5ad."""

import anndata
import genecurve as gc
import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def parts(cells):
    bare = anndata.AnnData(cells.X, obs=cells.obs[[]], var=cells.var[[]])
    return bare, cells.obs["pseudotime"].to_numpy(), cells.obs[["weight_1", "weight_2"]].to_numpy()


def reloaded(adata, tmp_path):
    adata.write_h5ad(tmp_path / "cells.h5ad")
    return gc.read(tmp_path / "cells.h5ad")


def test_scanpy_with_unreachable_cells_and_counts_in_a_layer(parts, tmp_path):
    adata, time, _ = parts
    adata.obs["dpt_pseudotime"] = np.where(np.arange(900) < 7, np.inf, time)
    adata.layers["counts"], adata.X = adata.X, np.log1p(adata.X)
    fit = gc.fit_lineages(reloaded(adata, tmp_path), layer="counts")
    assert (fit.family, fit.lineages, fit.n_left_out) == ("nb", ["1"], 7)
    assert "layer='counts'" in repr(gc.fit_lineages(adata))


@pytest.mark.parametrize("as_frame", [True, False])
def test_palantir(parts, fit, tmp_path, as_frame):
    adata, time, weights = parts
    adata.obs["palantir_pseudotime"], key = time, "palantir_fate_probabilities"
    adata.obsm[key] = (
        pd.DataFrame(weights, adata.obs_names, ["Mono_1", "Mono_2"]) if as_frame else weights
    )
    if not as_frame:
        adata.uns[f"{key}_columns"] = ["Mono_1", "Mono_2"]
    found = gc.fit_lineages(reloaded(adata, tmp_path))
    assert found.lineages == ["Mono_1", "Mono_2"]
    np.testing.assert_array_equal(found.genes["edf"], fit.genes["edf"])
    assert gc.fit_lineages(adata, weights=False).lineages == ["1"]


def test_cellrank_and_asking_when_there_are_several_sources(parts, tmp_path):
    adata, time, weights = parts
    adata.obs["dpt_pseudotime"], adata.obsm["lineages_fwd"] = time, weights
    adata.obs["term_states_fwd"] = pd.Categorical(
        ["Beta", "Alpha"] + [None] * 898, ["Beta", "Alpha"]
    )
    assert gc.fit_lineages(reloaded(adata, tmp_path)).lineages == ["Beta", "Alpha"]
    adata.obs["palantir_pseudotime"] = time
    with pytest.raises(ValueError, match="'dpt_pseudotime', 'palantir_pseudotime'.*time="):
        gc.fit_lineages(adata)


def test_scfates(parts, tmp_path):
    adata, time, _ = parts
    segment = np.where(time < 0.3, 1, 2 + np.arange(900) % 2)
    adata.obs["t"], adata.obs["seg"] = time, pd.Categorical(segment.astype(str))
    adata.obsm["X_R"] = np.ones((900, 20))
    adata.uns["graph"] = {
        "root": 4,
        "tips": np.array([4, 11, 17]),
        "pp_seg": pd.DataFrame({"n": [1, 2, 3], "from": [4, 9, 17], "to": [9, 11, 9]}, list("123")),
        "milestones": {"Stem": 4, "Fork": 9, "Ery": 11, "Mono": 17},
    }
    fit = gc.fit_lineages(reloaded(adata, tmp_path))
    assert fit.lineages == ["Ery", "Mono"]
    np.testing.assert_array_equal(fit.design.curves[1].cells, np.flatnonzero(segment != 2))
    np.testing.assert_array_equal(
        fit.design.curves[1].weights, np.where(segment == 1, 0.5, 1)[segment != 2]
    )
    with pytest.raises(ValueError, match="not to lineages"):
        gc.fit_lineages(adata, "t", "X_R")


def test_slingshot_sorts_numerically_and_shares_cells(parts):
    adata, time, _ = parts
    for number in sorted(range(1, 12), key=str):
        on = (time < 0.2) | (np.arange(900) % 11 + 1 == number)
        adata.obs[f"slingPseudotime_{number}"] = np.where(on, time * number, np.nan)
    fit = gc.fit_lineages(adata, genes=[0])
    assert fit.lineages == [str(number) for number in range(1, 12)]
    assert fit.curves["end"].is_monotonic_increasing
    assert set(fit.design.curves[0].weights) == {1, 1 / 11}
    above_one = adata.obs.notna().to_numpy()[:, np.argsort(sorted(range(1, 12), key=str))]
    assert gc.fit_lineages(adata, "slingPseudotime", above_one * 1.0, genes=[0]).genes.equals(
        fit.genes
    )


def test_monocle_with_a_label_column(parts):
    adata, time, _ = parts
    adata.obs["my_time"] = np.where(np.arange(900) < 5, np.inf, time)
    adata.obs["branch"] = np.where(np.arange(900) == 9, np.nan, np.arange(900) % 2 * 8 + 2)
    with pytest.raises(ValueError, match="No pseudotime was found"):
        gc.fit_lineages(adata)
    fit = gc.fit_lineages(adata, "my_time", "branch")
    assert (fit.lineages, fit.n_left_out) == (["2", "10"], 6)


def test_weights_follow_their_names_not_their_order(cells):
    cells.obs["time_a"], cells.obs["time_b"] = cells.obs["pseudotime"], 2 * cells.obs["pseudotime"]
    cells.obs["weight_a"], cells.obs["weight_b"] = np.arange(900) < 300, np.arange(900) >= 300
    fit = gc.fit_lineages(cells, ["time_a", "time_b"], ["weight_b", "weight_a"], genes=[0])
    assert fit.curves[["lineage", "n_cells"]].to_numpy().tolist() == [["a", 300], ["b", 600]]
