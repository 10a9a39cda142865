"""Pseudotime that a function infers from folds of the genes."""

import anndata
import genecurve as gc
import numpy as np
import pandas as pd
import pytest
from helpers import draw
from scipy import sparse


def components(cells):
    values = np.log1p(cells.X.toarray() if sparse.issparse(cells.X) else cells.X)
    return np.linalg.svd(values - values.mean(axis=0), full_matrices=False)[0]


def first_component(cells):
    return components(cells)[:, 0]


@pytest.fixture(scope="module")
def weak():
    """The first 60 of 400 genes rise or fall a little."""
    time = np.random.default_rng(1).random(200)
    slopes = np.where(np.arange(400) < 60, np.resize([0.65, -0.65], 400), 0)
    return anndata.AnnData(draw(4 * np.exp(np.outer(time - 0.5, slopes))))


def test_a_gene_is_not_tested_on_an_ordering_that_saw_it(weak):
    reused, folded = (
        gc.fit_lineages(weak, time, offset=None).test_association()["pvalue"] < 0.05
        for time in (first_component(weak), first_component)
    )
    assert reused[60:].mean() > 0.09
    assert folded[60:].mean() < 0.07
    assert folded[:60].mean() > 0.3


def test_each_gene_has_the_fit_of_the_one_fold_that_lacked_it(weak):
    data, seen = weak[:, :100].copy(), []
    data.obsm["X_pca"], data.layers["counts"] = components(data), data.X
    data.uns.update(iroot=3, neighbors={})

    def infer(cells):
        assert (list(cells.obsm), list(cells.uns)) == ([], ["iroot"])
        assert cells.layers["counts"].shape == cells.shape
        time = pd.Series(first_component(cells)).rank().to_numpy()
        seen.append((cells.var_names, time))
        cells.X[:] = 0
        return time

    options = {"offset": None, "dispersion": "gene", "k": 2}
    fit = gc.fit_lineages(data, infer, n_folds=3, **options)
    held_out = [data.var_names.difference(genes) for genes, _ in seen]
    assert sorted(np.concatenate(held_out)) == sorted(data.var_names)
    for genes, (_, time) in zip(held_out, seen, strict=True):
        alone = gc.fit_lineages(data, time, genes=genes, **options).test_start_vs_end()
        ours = fit.test_start_vs_end().loc[genes]
        np.testing.assert_allclose(ours["stat"], alone["stat"], rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("form", ["pair", "in place", "anndata"])
def test_orderings_that_agree_give_the_plain_fit(cells, donor_fit, form, tmp_path):
    """They may differ in direction, and in the order of their lineages."""
    time, calls = cells.obs.pop("pseudotime"), []

    def infer(seen):
        calls.append(len(calls) % 2)
        own = time.min() + time.max() - time if calls[-1] else time
        if form == "pair":
            return own, seen.obs[["weight_1", "weight_2"]].to_numpy()[:, :: -1 if calls[-1] else 1]
        seen.obs["dpt_pseudotime"] = own
        return seen if form == "anndata" else None

    weights = None if form == "pair" else "weight"
    options = {"condition": "condition", "donor": "donor", "n_folds": 2}
    fit = gc.fit_lineages(cells, infer, weights, genes=range(8), **options)
    fit.save(tmp_path / "fit.genecurve")
    np.testing.assert_allclose(
        gc.load(tmp_path / "fit.genecurve").test_condition("shape")["stat"],
        donor_fit.test_condition("shape")["stat"][:8],
        rtol=1e-3,
    )
    assert "correlation of 1.00" in "".join(fit.notes)


def test_phases_are_turned_and_mirrored_onto_one_cycle():
    rng = np.random.default_rng(0)
    phase, peaks = rng.uniform(0, 2 * np.pi, 400), rng.uniform(0, 2 * np.pi, 80)
    counts = draw(5 * np.exp(np.cos(phase[:, None] - peaks)))

    def infer(cells):
        return rng.choice([-1, 1]) * np.arctan2(*components(cells)[:, :2].T) + rng.uniform(0, 6)

    found = gc.fit_lineages(counts, infer, period=2 * np.pi, offset=None).describe()["peak_time"]
    assert max(abs(np.exp(1j * (found + sign * peaks)).mean()) for sign in (-1, 1)) > 0.97


@pytest.mark.parametrize(
    ("infer", "message"),
    [
        (lambda cells: cells[1:].copy(), "kept 199 of the 200 cells"),
        (lambda cells: None, "No pseudotime was found"),
        (lambda cells: np.zeros(200), "the same time"),
        (lambda cells: (np.arange(200), np.arange(200) % (2 + cells.n_vars % 2)), "One fold"),
    ],
)
def test_a_bad_ordering_is_named(weak, infer, message):
    with pytest.raises(ValueError, match=message):
        gc.fit_lineages(weak[:, :11].copy(), infer)
