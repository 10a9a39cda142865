"""One recipe for the depth: cut matrices, controls and TMM, in every model."""

import anndata
import genecurve as gc
import numpy as np
import pandas as pd
import pytest
from genecurve.data import normalise

N_MARKERS = 12


def markers_rise(n, n_genes=600, mean=1.0):
    """The first genes rise fourfold between the halves, and no other changes."""
    rng = np.random.default_rng(0)
    time, late = np.linspace(0, 1, n), np.arange(n) >= n // 2
    means = np.outer(rng.lognormal(0, 0.3, n), mean * rng.lognormal(0.5, 0.5, n_genes))
    means[late, :N_MARKERS] *= 4
    obs = pd.DataFrame({"time": time, "half": np.where(late, "late", "early")}).rename(index=str)
    obs["stretch"] = (np.arange(n) * 8 // n).astype(str)
    obs["branch"] = np.tile(["a", "b"], n // 2)
    var = pd.DataFrame(index=[f"gene_{i}" for i in range(n_genes)])
    return anndata.AnnData(rng.poisson(means * rng.gamma(50, 1 / 50, means.shape)), obs, var)


def rise(fit):
    """The markers' mean log2 change, at the fit's own depth."""
    values = fit.observed(range(N_MARKERS), adjusted=True).to_numpy().sum(axis=1)
    return np.log2(values[len(values) // 2 :].mean() / values[: len(values) // 2].mean())


MODELS = {
    "lineages": (400, lambda data, **options: gc.fit_lineages(data, "time", k=3, **options)),
    "branches": (
        400,
        lambda data, **options: gc.fit_branches(data, "time", "branch", 0.5, **options),
    ),
    "groups": (12, lambda data, **options: gc.fit_groups(data, "~ half", **options)),
    "timecourse": (12, lambda data, **options: gc.fit_timecourse(data, "time", k=3, **options)),
    "steps": (12, lambda data, **options: gc.changepoints(data, "time", **options)),
}


@pytest.fixture(params=MODELS)
def case(request):
    n, model = MODELS[request.param]
    return markers_rise(n, mean=3 if n > 100 else 100), model


@pytest.mark.parametrize("source", ["total_counts", "nCount_RNA", "raw"])
def test_a_panel_takes_the_depth_over_all_genes(case, source):
    data, model = case
    if source == "raw":
        data.raw = data
    else:
        data.obs[source] = data.X.sum(axis=1)
    fit = model(data[:, :N_MARKERS].copy())
    assert rise(fit) == pytest.approx(1.92, abs=0.15)
    assert any(source in note for note in fit.notes)
    assert abs(rise(model(data[:, :N_MARKERS].copy(), offset="library"))) < 0.1


def test_totals_that_cannot_be_the_full_depth_are_not_used():
    data = markers_rise(400)[:, :5].copy()
    own = data.X.sum(axis=1)
    for totals in (own, np.where(np.arange(400) == own.argmax(), 1, own * 5)):
        data.obs["total_counts"] = totals
        fit = gc.fit_lineages(data, "time", k=3)
        assert any("relative to this panel" in note for note in fit.notes)


def test_cells_with_no_count_in_a_panel_are_kept():
    data = markers_rise(400, mean=0.2)
    data.obs["total_counts"] = data.X.sum(axis=1)
    assert gc.fit_lineages(data[:, :2].copy(), "time", k=3).n_left_out == 0


def test_pseudobulk_keeps_the_depth_over_all_genes(tmp_path):
    data = markers_rise(400)
    data.obs["n_counts"] = data.X.sum(axis=1)
    by_option = gc.pseudobulk(data, "stretch", genes=range(N_MARKERS))
    for bulk in (by_option, gc.pseudobulk(data[:, :N_MARKERS].copy(), "stretch")):
        bulk.write_h5ad(tmp_path / "bulk.h5ad")
        fit = gc.fit_groups(gc.read(tmp_path / "bulk.h5ad")[1:].copy(), "~ half")
        assert fit.test()["log2_fold_change"].mean() == pytest.approx(1.92, abs=0.15)


def test_controls_set_the_depth(case):
    data, model = case
    fit = model(data, controls=list(data.var_names[:N_MARKERS]))
    assert abs(rise(fit)) < 0.1
    assert rise(model(data[:, :20].copy(), controls=range(N_MARKERS, 20))) == pytest.approx(
        2, abs=0.15
    )
    with pytest.raises(ValueError, match="controls= sets the depth"):
        model(data, controls=[0], offset="library")


def test_controls_of_logs_are_subtracted():
    logs = gc.log_cpm(markers_rise(12, mean=100))
    table = gc.fit_groups(logs, "~ half", controls=range(N_MARKERS)).test()
    assert table["difference"][N_MARKERS:].mean() == pytest.approx(-2, abs=0.15)


def test_tmm_works_in_every_model(case):
    data, model = case
    assert rise(model(data, offset="tmm")) == pytest.approx(2, abs=0.15)


def test_tmm_of_many_cells_is_that_of_few(monkeypatch):
    data = markers_rise(300, mean=0.05)
    dense = gc.fit_lineages(data, "time", k=3, genes=[0], offset="tmm").design.offset
    monkeypatch.setattr(normalise, "MANY_OBSERVATIONS", 100)
    monkeypatch.setattr(normalise, "_ENTRIES_PER_BLOCK", 5000)
    streamed = gc.fit_lineages(data, "time", k=3, genes=[0], offset="tmm").design.offset
    np.testing.assert_allclose(streamed, dense, atol=1e-12)


@pytest.mark.parametrize("seed", [5, 7])
def test_donors_do_not_move_the_depth_along_a_number_that_partly_follows_them(seed):
    data = gc.simulate.groups(4, 6000, n_conditions=3, paired=True, responsive=0, rng=seed)
    data.obs["age"] = np.random.default_rng(seed + 100).normal(size=12)
    table = gc.fit_groups(data, "~ donor + age + condition").test(term="age")
    assert abs(table["t"].mean()) < 0.15


def test_labels_that_mean_nothing_do_not_move_the_depth():
    """Most genes follow a hidden variable one way, which any labels follow a little by chance."""
    rng, moves = np.random.default_rng(0), []
    slopes = rng.uniform(0.2, 1, 400) * (np.arange(400) >= 160)
    links = rng.normal(6, 0.5, 400) + np.outer(rng.normal(size=24), slopes)
    counts = rng.poisson(rng.gamma(100, np.exp(links) / 100))
    for _ in range(12):
        obs = pd.DataFrame({"g": rng.permutation(list("abcdef") * 4)})
        own, tmm = (gc.fit_groups(counts, "~ g", obs=obs, offset=o).offset for o in ("auto", "tmm"))
        moves.append(np.std(own - tmm))
    assert np.mean(moves) < 0.02
