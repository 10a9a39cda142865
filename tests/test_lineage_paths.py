"""Lineages as paths through clusters, given or found."""

import anndata
import genecurve as gc
import numpy as np
import pandas as pd
import pytest
from genecurve.cli import main
from helpers import draw
from scipy import sparse

PATHS = {"Erythroid": ["HSC", "MEP", "Ery"], "Myeloid": ["HSC", "GMP", "Mono"]}


@pytest.fixture
def marrow():
    """Gene 0 rises in the erythroid fate, which is the shorter one."""
    rng = np.random.default_rng(0)
    is_erythroid = np.arange(900) % 2 == 0
    time = rng.random(900) * np.where(is_erythroid, 0.7, 1)
    stage = np.searchsorted([0.25, 0.5], time)
    clusters = np.where(is_erythroid, *(np.array(path)[stage] for path in PATHS.values()))
    links = np.outer(is_erythroid * 8 * np.maximum(time - 0.25, 0), np.arange(6) == 0)
    obs = pd.DataFrame({"dpt_pseudotime": time, "cell_type": pd.Categorical(clusters)})
    return anndata.AnnData(draw(np.exp(links)), obs.rename(index=str))


def fit_of(data, *arguments, **options):
    return gc.fit_lineages(data, *arguments, offset=None, **options)


def with_paga(data, edges):
    names = list(data.obs["cell_type"].cat.categories)
    tree = np.zeros((len(names), len(names)))
    for one, other in edges:
        tree[names.index(one), names.index(other)] = 0.5
    data.uns["paga"] = {"groups": "cell_type", "connectivities_tree": sparse.csr_matrix(tree)}
    return data


def test_a_shared_cluster_is_on_each_of_its_paths(marrow):
    fit = fit_of(marrow, "dpt_pseudotime", "cell_type", paths=PATHS)
    weights = pd.DataFrame({k: marrow.obs["cell_type"].isin(own) for k, own in PATHS.items()})
    pd.testing.assert_frame_equal(fit.table(), fit_of(marrow, None, weights.astype(float)).table())
    assert fit.describe("0")["direction"].tolist() == ["up", "flat"]
    assert fit_of(marrow, paths=PATHS).lineages == list(PATHS)
    one = fit_of(marrow, paths={"fate 1": PATHS["Erythroid"]})
    assert one.lineages == ["fate 1"]
    assert one.n_left_out == marrow.obs["cell_type"].isin(["GMP", "Mono"]).sum()
    assert "These clusters are on no path: 'GMP', 'Mono'." in one.notes


@pytest.mark.parametrize(
    ("weights", "paths", "message"),
    [
        ("cell_type", {"A": ["HSC", "Eryy"]}, "'Eryy'. Did you mean 'Ery'"),
        ("cell_type", ["HSC", "Ery"], "give each lineage its clusters"),
        ("cell_type", {"A": []}, "'A' has no clusters"),
        ("cell_type", {"A": ["HSC"], "B": "HSC"}, "the same clusters"),
        (False, PATHS, "the one column"),
        (None, {"A": ["other"]}, "Name the column"),
    ],
)
def test_bad_paths_are_named(marrow, weights, paths, message):
    with pytest.raises(ValueError, match=message):
        fit_of(marrow, None, weights, paths=paths)


def test_paga_gives_the_paths_of_one_pseudotime(marrow):
    edges = [("MEP", "HSC"), ("MEP", "Ery"), ("HSC", "GMP"), ("Mono", "GMP")]
    data = with_paga(marrow, edges)
    fit = fit_of(data, "dpt_pseudotime")
    given = fit_of(data, paths={path[-1]: path for path in PATHS.values()})
    pd.testing.assert_frame_equal(fit.test_pattern(), given.test_pattern())
    assert "'Ery': ['HSC', 'MEP', 'Ery']" in fit.notes[0]
    assert fit_of(data, weights=False).describe("0")["direction"].tolist() == ["transient"]
    data.obs["day"] = data.obs["dpt_pseudotime"]
    assert fit_of(data, "day").lineages == ["1"]


def test_a_chain_with_a_bulge_is_one_lineage(marrow):
    time = marrow.obs["dpt_pseudotime"]
    order = list(time.groupby(marrow.obs["cell_type"], observed=True).median().sort_values().index)
    first, bulge, *rest = order
    edges = [(first, rest[0]), (rest[0], bulge), (rest[0], rest[1]), (rest[1], rest[2])]
    fit = fit_of(with_paga(marrow, edges))
    assert (fit.lineages, fit.n_left_out) == (["1"], 0)


def test_a_path_with_a_bulge_still_ends_at_the_tip_that_names_it(marrow):
    kinds = marrow.obs["cell_type"].astype(str)
    is_early = (kinds == "MEP") & (marrow.obs["dpt_pseudotime"].rank(pct=True) < 0.5)
    marrow.obs["cell_type"] = pd.Categorical(kinds.mask(is_early, "bulge"))
    edges = [("MEP", "HSC"), ("MEP", "Ery"), ("MEP", "bulge"), ("HSC", "GMP"), ("Mono", "GMP")]
    assert "'Ery': ['HSC', 'bulge', 'MEP', 'Ery']" in " ".join(
        fit_of(with_paga(marrow, edges)).notes
    )


def test_dpt_groups_give_the_paths_or_a_question(marrow):
    groups = marrow.obs["cell_type"].map({"HSC": "2", "MEP": "1", "Ery": "1"}).fillna("3")
    groups[marrow.obs["dpt_pseudotime"].between(0.2, 0.25)] = "0"
    marrow.obs["dpt_groups"] = pd.Categorical(groups)
    marrow.uns["dpt_grouptips"] = np.zeros((4, 2), dtype=int)
    assert "paths={'1': ['2', '0', '1'], '3': ['2', '0', '3']}" in fit_of(marrow).notes[1]
    assert fit_of(marrow[groups != "3"].copy()).lineages == ["1"]
    with pytest.raises(ValueError, match="no later than the root's"):
        fit_of(marrow, np.where(groups == "3", 0.05, marrow.obs["dpt_pseudotime"]))
    marrow.uns["dpt_grouptips"] = np.zeros((7, 2), dtype=int)
    with pytest.raises(ValueError, match=r"lineages are unclear.*weights=False"):
        fit_of(marrow)


def test_the_command_takes_paths(marrow, tmp_path, capsys):
    marrow.write_h5ad(tmp_path / "cells.h5ad")
    command = ["lineages", str(tmp_path / "cells.h5ad"), "--out", str(tmp_path / "out")]
    command += ["--offset", "none", "--k", "5", "--knots", "even", "--weights", "cell_type"]

    def run(*paths):
        with pytest.raises(SystemExit) as stop:
            main([*command, "--paths", *paths])
        return stop.value.code

    assert run("HSC,MEP") != 0
    assert "--paths takes each lineage once" in capsys.readouterr().err
    assert run("Erythroid=HSC,MEP,Ery", 'Myeloid=HSC, "GMP",Mono') == 0
    expected = fit_of(marrow, paths=PATHS, k=5, knots="even").test_pattern()
    table = pd.read_table(tmp_path / "out" / "pattern.tsv")
    np.testing.assert_allclose(table["pvalue"], expected["pvalue"], rtol=1e-5)
