"""Each gene along lineages gets the knots that it needs."""

import genecurve as gc
import numpy as np
import pandas as pd
import pytest
from genecurve.design.refinement import nests_of
from genecurve.stats.posterior import RaggedPosterior, linked_pairs
from helpers import draw, layout
from scipy import sparse

N_SMOOTH = 40


def peak(time, width):
    return 2.5 * np.exp(-(((time - 0.45) / width) ** 2) / 2)


@pytest.fixture(scope="module")
def study():
    obs = layout(3000, 2).assign(donor=np.arange(3000) // 2 % 6, batch=np.arange(3000) % 5 == 0)
    time = obs["t"].to_numpy()
    links = np.column_stack([peak(time, 0.09), peak(time, 0.02), *[time] * N_SMOOTH])
    links += 0.5 + 0.7 * obs[["batch"]].to_numpy()
    return draw(np.exp(links)), obs


def fit_of(study, counts=None, **options):
    options = {"obs": study[1], "offset": None, "donor": False, "covariates": "batch"} | options
    return gc.fit_lineages(study[0] if counts is None else counts, "t", "lineage", **options)


@pytest.fixture(scope="module")
def grown(study):
    return fit_of(study)


def test_sharp_genes_get_more_knots_and_follow_their_peaks(study, grown):
    k = grown.genes["k"].to_numpy()
    assert 8 < k[0] < k[1]
    assert (k[2:] == 8).mean() > 0.9

    def height(fit):
        return np.ptp(fit.predict([0.45, 0.9], genes=[1], lineages="1")["link"])

    assert height(grown) == pytest.approx(2.5, abs=0.3)
    assert height(fit_of(study, k=8, genes=[0, 1])) < 1.5


def test_the_other_genes_keep_the_answers_of_eight_knots(study, grown):
    plain, same = fit_of(study, k=8), (grown.genes["k"] == 8).to_numpy()
    columns = ["stat", "df", "pvalue", "log2_fold_change", "lower"]
    for name, table in plain.standard_tests().items():
        ours = grown.standard_tests()[name]
        np.testing.assert_allclose(ours[columns][same], table[columns][same], rtol=1e-5, atol=1e-9)
    for ask in ("predict", "difference", "derivative"):
        ours, theirs = (
            getattr(fit, ask)(band="simultaneous", n_points=5)[["se", "upper"]][same.repeat(n)]
            for fit in (grown, plain)
            for n in [5 if ask == "difference" else 10]
        )
        np.testing.assert_allclose(ours, theirs, rtol=1e-5)


def test_a_grown_gene_has_the_fit_of_its_own_knots(study, grown):
    assert grown.genes["k"][0] in (15, 29)
    knots = grown.design.curves[0].spline.knots
    coarse = fit_of(study, k=8, genes=[0]).design
    level = [8, 15, 29].index(grown.genes["k"][0])
    own = nests_of(coarse, True)["1"].splines[level].knots
    assert np.isin(own, knots).all()
    plain = fit_of(study, knots=own, genes=[0], dispersion="gene")
    ours = fit_of(study, genes=[0, 1], dispersion="gene")
    first, second = (fit.predict(genes=[0], n_points=30) for fit in (ours, plain))
    assert ((first["link"] - second["link"]).abs() / second["se"]).max() < 0.02
    np.testing.assert_allclose(first["se"], second["se"], rtol=0.01)
    np.testing.assert_allclose(ours.fitted([0]), plain.fitted([0]), rtol=0.01)
    assert ours.test_end()["stat"][0] == pytest.approx(plain.test_end()["stat"][0], abs=0.02)


@pytest.mark.parametrize(
    "options",
    [
        {"donor": "donor"},
        {"family": "gaussian"},
        {"observation_weights": np.full((3000, N_SMOOTH + 2), 0.9)},
        {"offset": np.zeros((3000, N_SMOOTH + 2))},
        {"knots": "even"},
    ],
    ids=lambda options: next(iter(options)),
)
def test_the_basis_grows_in_every_kind_of_fit(study, options):
    fit = fit_of(study, sparse.csr_array(study[0]), genes=[1, 4, 7], **options)
    assert fit.genes["k"].tolist()[0] >= 29
    assert fit.genes["k"].min() == 8
    assert fit.test_association()["pvalue"].max() < 1e-4
    assert fit.test_start_vs_end()["pvalue"].iloc[0] > 0.001


def test_a_grown_fit_is_saved_whole_and_small(grown, tmp_path):
    grown.save(tmp_path / "fit.genecurve")
    loaded = gc.load(tmp_path / "fit.genecurve")
    pd.testing.assert_frame_equal(loaded.predict(n_points=7), grown.predict(n_points=7))
    pd.testing.assert_frame_equal(loaded.test_early((0.3, 0.6)), grown.test_early((0.3, 0.6)))
    n_genes, n_columns = grown._smoothed.mean.shape
    assert grown._smoothed.packed.size < 0.25 * n_genes * n_columns**2 / 2


@pytest.mark.parametrize("islands", [[0, 0, 0, 0], [1, 0, 1, 1], [0, 1, 2, 0]])
def test_a_ragged_posterior_is_a_dense_one_with_zeros(islands):
    rng, islands = np.random.default_rng(0), np.array(islands)
    sets = np.array([[1, 0, 1, 0], [1, 1, 1, 1]], dtype=bool)
    set_of_gene, dense = np.array([0, 1, 1, 0, 1]), rng.normal(size=(5, 4, 4))
    dense = (dense + dense.mT) * sets[set_of_gene, :, None] * sets[set_of_gene, None, :]
    dense *= np.equal.outer(islands, islands)
    triangles = []
    for genes, used in zip([np.arange(5), np.flatnonzero(set_of_gene)], sets, strict=True):
        rows = dense[np.ix_(genes, used, used)][:, *np.tril_indices(used.sum())]
        triangles.append((genes, rows[:, linked_pairs(islands[used])]))
    ragged = RaggedPosterior.of(np.zeros((5, 4)), triangles, set_of_gene, sets, islands)
    genes, columns = np.array([4, 0, 3]), np.array([2, 0, 3])
    expected = dense[np.ix_(genes, columns, columns)]
    np.testing.assert_array_equal(ragged[genes].covariance(columns), expected)


def test_even_knots_ignore_where_the_cells_are():
    time = np.linspace(0, 1, 300) ** 3
    fit = gc.fit_lineages(draw(np.full((300, 2), 3)), time, offset=None, k=5, knots="even")
    np.testing.assert_allclose(fit.design.curves[0].spline.knots, np.linspace(0, 1, 5))
    for options in ({"k": "many"}, {"knots": "odd"}):
        with pytest.raises(ValueError, match=f"{next(iter(options))} must be"):
            gc.fit_lineages(np.ones((300, 2)), time, **options)


def test_a_curve_does_not_overshoot_a_few_stray_cells():
    time = np.r_[np.linspace(0, 0.9, 300), [0.95] * 8, [1] * 2]
    counts = np.r_[np.zeros(300), [0, 9, 0, 4, 0, 12, 0, 2], [1, 0]][:, None]
    plain, fit = (gc.fit_lineages(counts, time, offset=None, k=k) for k in (8, "auto"))
    assert plain.predict()["count"].max() > 12
    highest = fit.predict()["count"].max(), fit.describe()["peak_count"][0], fit.fitted()[0].max()
    assert 2 < min(highest) <= max(highest) < 6
