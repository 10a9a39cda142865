import gzip

import anndata
import genecurve as gc
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from genecurve.cli import main
from genecurve.data.blocks import Scheduler
from genecurve.data.matrix import Matrix
from genecurve.data.sets.harmonic import ThinnedLog, mean_log
from genecurve.data.sets.scores import Scoring
from on_disk import on_disk
from saved_models import EVERY_MODEL, data, fitted
from scipy import sparse, stats

SIZE, N_SETS = 20, 30
GENES = np.array([f"G{number}" for number in range(SIZE * N_SETS)])
SETS = {f"set_{number}": list(own) for number, own in enumerate(GENES.reshape(N_SETS, -1))}
KINDS = [
    "donors",
    "pooled",
    "timecourse",
    "gam",
    "tree",
    "estimated",
    "steps",
    "bends",
    "shapes",
    "split",
    "wald",
    "random",
]
SMALL = {f"set_{i}": [f"gene_{j}" for j in range(i + 1, i + 6)] for i in (0, 2, 5)}


def bulk(changes=0.0, shared_sd=0.0, n=12, seed=0):
    """The genes of a set share a factor. `changes` is each gene's log2 fold change."""
    rng, group = np.random.default_rng(seed), np.arange(n) % 2
    links = rng.normal(5, 1, len(GENES)) + np.outer(group, changes) * np.log(2)
    links += rng.normal(0, shared_sd, (n, N_SETS)).repeat(SIZE, axis=1)
    links += rng.normal(0, 0.15, links.shape) + rng.normal(0, 0.3, (n, 1))
    obs = pd.DataFrame({"group": np.array(["a", "b"])[group]}, [f"s{i}" for i in range(n)])
    return anndata.AnnData(rng.poisson(np.exp(links)), obs, pd.DataFrame(index=GENES))


def cells(n=600):
    """Depth grows fivefold along time, and only the first set changes."""
    rng = np.random.default_rng(1)
    time = rng.random(n)
    links = rng.normal(-1.5, 1.2, len(GENES)) + (1.6 * time + rng.normal(0, 0.3, n))[:, None]
    links[:, :SIZE] += time[:, None]
    counts = rng.poisson(np.exp(links) * rng.gamma(3, 1 / 3, links.shape))
    obs = pd.DataFrame({"time": time}, np.arange(n).astype(str))
    return anndata.AnnData(sparse.csr_matrix(counts), obs, pd.DataFrame(index=GENES))


@pytest.fixture(scope="module")
def samples():
    changes = np.zeros(len(GENES))
    changes[:SIZE], changes[SIZE : SIZE + 3] = 1, -2
    return bulk(changes)


@pytest.fixture(scope="module")
def fit(samples):
    return gc.fit_groups(samples, "~ group")


@pytest.fixture(scope="module")
def trajectory():
    return gc.fit_lineages(cells(), "time", k=4)


def test_the_log_is_the_thinned_harmonic_number_whose_mean_ignores_depth():
    shares, counts = np.array([1, 0.6, 0.05, 0.001]), np.arange(6000)
    logs = ThinnedLog(shares)(np.tile(counts, (4, 1)), np.arange(4)[:, None])
    terms = (1 - (1 - shares[:, None]) ** counts[1:]) / counts[1:]
    np.testing.assert_allclose(logs[:, 1:], terms.cumsum(axis=1), atol=2e-4)
    assert (logs[:, 0] == 0).all()
    for mean in (0.01, 4):
        means = (stats.poisson.pmf(counts, mean / shares[:, None]) * logs).sum(axis=1)
        np.testing.assert_allclose(means, mean_log(np.full(4, mean)), rtol=1e-3)
    halves = ThinnedLog(shares)(np.array([2.5]), np.array([1]))
    assert halves == pytest.approx(logs[1, 2:4].mean())


def test_effects_are_mean_log2_fold_changes_and_leading_genes_make_them(fit):
    pathways = fit.gene_sets(SETS)
    table = pathways.table().set_index("set")
    assert list(table.index[table["padj"] < 0.01]) == ["set_0", "set_1"]
    assert table.loc["set_0", "difference"] == pytest.approx(1, abs=0.1)
    assert set(table.loc["set_1", "leading_genes"].split(", ")) < {"G20", "G21", "G22", "G23"}
    shares = pathways.set_genes.groupby("set", observed=True)["contribution"].sum()
    np.testing.assert_allclose(shares, 1)


def test_correlated_genes_do_not_make_a_set_significant():
    fits = (gc.fit_groups(bulk(shared_sd=0.3, n=8, seed=seed), "~ group") for seed in range(15))
    pvalues = np.concatenate([own.gene_sets(SETS).test()["pvalue"] for own in fits])
    assert 0.025 < (pvalues < 0.05).mean() < 0.08


@pytest.mark.parametrize("are_counts", [True, False])
def test_other_sets_do_not_fall_when_a_fifth_of_the_genes_rise(are_counts):
    given = bulk(1.0 * (np.arange(len(GENES)) < 6 * SIZE))
    fit = gc.fit_groups(given, "~ group")
    if not are_counts:
        fit = gc.fit_groups(np.log2(fit.observed(adjusted=True) + 1), "~ group", obs=given.obs)
    table = fit.gene_sets(SETS).test()
    assert list(table["padj"] < 0.01) == [True] * 6 + [False] * 24


def test_a_change_in_every_gene_is_no_change_in_a_set(fit, samples):
    logs = np.log2(fit.observed(adjusted=True) + 1)
    logs[samples.obs["group"] == "b"] += 1
    table = gc.fit_groups(logs, "~ group", obs=samples.obs).gene_sets(SETS).test()
    assert abs(table["difference"][2:].mean()) < 0.1


def test_scores_of_cells_do_not_follow_depth(trajectory):
    table = trajectory.gene_sets(SETS).test_association()
    assert list(table.index[table["padj"] < 0.01]) == ["set_0"]
    assert table.loc["set_0", "difference"] == pytest.approx(1 / np.log(2), rel=0.25)


@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_matrix, np.asarray])
def test_scores_do_not_depend_on_where_the_matrix_is(layout, trajectory, tmp_path, monkeypatch):
    given, expected = cells(), trajectory.gene_sets(SETS).observed()
    monkeypatch.setattr("genecurve.data.matrix._ENTRIES_PER_PASS", 30_000)
    monkeypatch.setattr("genecurve.data.sets.scores.DEFAULT_MEMORY", 1000)
    values = layout(given.X.toarray())
    for own in (on_disk(given, values, tmp_path / "cells.h5ad"), values):
        found = gc.fit_lineages(own, "time", obs=given.obs, k=4)
        names = found.genes.index.to_numpy().reshape(N_SETS, -1)
        scores = found.gene_sets(dict(zip(SETS, names, strict=True))).observed()
        np.testing.assert_allclose(scores, expected, atol=1e-5)
        assert not found.dataset.matrix.is_on_disk or "values" not in vars(found.dataset.matrix)


def test_the_order_of_many_cells_does_not_change_their_weights():
    counts = cells(1500).X
    offset, genes = np.log(np.ravel(counts.sum(axis=1))), np.arange(len(GENES))
    offset += np.linspace(0, 1e-3, len(offset))
    rest = offset > 0, True, genes * np.nan
    weights = [
        Scoring.learn(Matrix(counts[rows], Scheduler.create(1)), genes, offset[rows], *rest).weights
        for rows in (slice(None), slice(None, None, -1))
    ]
    np.testing.assert_allclose(*weights, rtol=1e-6)


def test_empty_cells_stay_left_out():
    given = cells(200)
    given.X = sparse.csr_matrix(given.X.multiply(np.arange(200)[:, None] >= 7))
    pathways = gc.fit_lineages(given, "time", k=3).gene_sets(SETS)
    assert pathways.curves["n_cells"].sum() == 193


@pytest.mark.parametrize("name", KINDS)
def test_every_kind_of_fit_takes_sets_when_fresh_or_loaded(name, tmp_path):
    fit = fitted(name)
    pathways = fit.gene_sets(SMALL, min_genes=2)
    assert type(pathways) is type(fit)
    table = pathways.table()
    assert set(table["set"]) <= set(SMALL)
    assert (table["size"] == 5).all()
    if isinstance(fit, gc.BranchFit):
        assert pathways.forks[["arms", "time"]].equals(fit.forks[["arms", "time"]])

    fit.save(path := tmp_path / "fit.genecurve")
    again = gc.load(path).gene_sets(SMALL, min_genes=2, data=data(EVERY_MODEL[name][0]))
    again.save(path)
    loaded = gc.load(path)
    pd.testing.assert_frame_equal(loaded.table(), table, rtol=1e-5)
    pd.testing.assert_frame_equal(loaded.set_genes, pathways.set_genes)
    assert "Sets: " in repr(loaded)


def test_the_design_is_the_one_that_was_fitted(samples, tmp_path):
    given = samples.copy()
    given.obs["group"] = pd.Categorical(given.obs["group"], ["b", "a"])
    given.obs["depth"] = gc.fit_groups(given, "~ group").offset
    fit = gc.fit_groups(given, "~ group + offset(depth)")
    given.obs["group"] = np.roll(given.obs["group"], 1)
    fit.save(tmp_path / "fit.genecurve")
    loaded = gc.load(tmp_path / "fit.genecurve")
    for pathways in (fit.gene_sets(SETS), loaded.gene_sets(SETS, data=samples.to_df())):
        first = pathways.test().iloc[0]
        assert first["comparison"].endswith("a_vs_b")
        assert first["difference"] == pytest.approx(-1, abs=0.1)
    with pytest.raises(ValueError, match="needs the counts"):
        loaded.gene_sets(SETS)


def test_dates_and_arrays_are_kept_or_asked_for(samples, tmp_path):
    given = samples.copy()
    given.obs["day"] = pd.date_range("2020-03-01", periods=6).repeat(2)
    pathways = gc.fit_timecourse(given, "day", k=3).gene_sets(SETS)
    assert pathways.predict(n_points=2)["time"].iloc[0] == pd.Timestamp("2020-03-01")

    days = np.arange(12) // 2
    (fit := gc.fit_timecourse(samples, days, k=3)).save(tmp_path / "fit.genecurve")
    loaded = gc.load(tmp_path / "fit.genecurve", data=samples)
    with pytest.raises(ValueError, match="time did not name columns"):
        loaded.gene_sets(SETS)
    tables = (own.test_time() for own in (loaded.gene_sets(SETS, time=days), fit.gene_sets(SETS)))
    pd.testing.assert_frame_equal(*tables)


def test_an_inferred_time_and_offsets_per_gene_are_refused():
    inferred = gc.fit_lineages(cells(100), lambda own: own.obs["time"], n_folds=2, k=3)
    with pytest.raises(ValueError, match="inferred from genes outside the sets"):
        inferred.gene_sets(SETS)
    with pytest.raises(ValueError, match="one offset for each cell"):
        fitted("lineages").gene_sets(SMALL)


def test_a_set_that_one_level_lacks_has_a_status(samples):
    given = anndata.concat([samples, samples], label="kind", keys=["x", "y"], index_unique="-")
    given.X[12:, :SIZE] = 0
    split = gc.fit_groups(given, "~ group", split_by="kind")
    table = split.gene_sets(SETS).test().loc["set_0"]
    assert list(table["status"]) == ["ok", "all zero"]
    assert split["x"].gene_sets(SETS).test()["pvalue"].iloc[0] == table["pvalue"].iloc[0]


def test_every_form_of_sets_gives_the_same_fit(fit, tmp_path):
    lines = "".join(f"{name}\t\t" + "\t".join(own) + "\t\r\n" for name, own in SETS.items())
    (tmp_path / "sets.gmt.gz").write_bytes(gzip.compress(lines.lower().encode()))
    long = pd.DataFrame({"target": GENES, "source": np.repeat(list(SETS), SIZE)})
    long.to_csv(tmp_path / "sets.csv")
    expected = fit.gene_sets(SETS).table()
    for sets in (tmp_path / "sets.gmt.gz", str(tmp_path / "sets.csv"), pd.concat([long, long])):
        pd.testing.assert_frame_equal(fit.gene_sets(sets).table(), expected)


def test_negative_weights_count_against_a_set(fit):
    up, down = SETS["set_0"][:3], SETS["set_1"][:3]
    signed = dict.fromkeys(up, 1) | dict.fromkeys(down, -1)
    long = pd.DataFrame({"source": "both", "target": list(signed), "weight": signed.values()})
    for sets in ({"both": signed}, long):
        assert 1 < fit.gene_sets(sets).test()["difference"].iloc[0] < 2
    assert abs(fit.gene_sets({"both": up + down}).test()["difference"].iloc[0]) < 0.5


def test_genes_are_matched_by_id_or_symbol(samples):
    given = samples.copy()
    given.var = pd.DataFrame({"symbol": GENES}, [f"ENSG{i:05}.2" for i in range(len(GENES))])
    given.var.iloc[5, 0], given.var.iloc[6, 0] = "G4", None
    sets = {"one": ["g1", "ENSG00001", "ensg00002.7", "G4", "absent", None], "tiny": ["G9"]}
    pathways = gc.fit_groups(given, "~ group").gene_sets(sets)
    assert sorted(pathways.set_genes["symbol"]) == ["G1", "G2", "G4", "G4"]
    assert (pathways.set_genes["weight"] == 1).all()
    assert pathways.genes[["size", "n_matched"]].to_numpy().tolist() == [[5, 4]]
    assert "(1 of 2): 'tiny'" in pathways.notes[0]


@pytest.mark.parametrize(
    ("sets", "message"),
    [
        ({"a": ["TP53", "MYC"]}, "Only 0 of .*'TP53', 'MYC', and the fit 'G0'"),
        ({"a": ["G1", "G2"]}, "No set has 3 fitted genes"),
        ({"a": "G1"}, "must be a list of genes"),
        ({"a": {"G1": "up"}}, "weight of 'G1' in the set 'a'"),
        ({1: ["G1"], "1": ["G2"]}, "the same name"),
        ({}, "no genes"),
        (["G1", "G2"], "not a list"),
        ("absent.gmt", "no file 'absent.gmt'"),
        (pd.DataFrame({"a": ["G1"]}), "needs the columns source"),
    ],
)
def test_bad_sets_are_explained(fit, sets, message):
    with pytest.raises(ValueError, match=message):
        fit.gene_sets(sets)


def test_over_representation_is_fishers_test_among_the_fitted_genes(samples):
    given = samples.copy()
    given.X[:, -100:] = 0
    modules = pd.Series(["up"] * 15 + ["rest"] * 200, [*GENES[:12], *GENES[40:243]])
    table = gc.fit_groups(given, "~ group").over_representation(SETS, modules)
    expected = stats.hypergeom.sf(table["overlap"] - 1, 500, 20, table["cluster_size"])
    np.testing.assert_allclose(table["pvalue"], expected, rtol=1e-9)
    first = table[table["cluster"] == "up"].iloc[0]
    assert (first["set"], first["genes"].split(", ")) == ("set_0", list(GENES[:12]))
    names = [own.get_text() for own in gc.pl.over_representation(table).get_yticklabels()]
    assert "set 0" in names
    plt.close("all")


def test_a_command_asks_the_sets_its_own_question(samples, fit, tmp_path, capsys):
    samples.copy().write_h5ad(tmp_path / "samples.h5ad")
    lines = (f"{name}\tabout\t" + "\t".join(own) for name, own in SETS.items())
    (tmp_path / "sets.gmt").write_text("\n".join(lines))
    files = (
        tmp_path / "samples.h5ad",
        "--out",
        tmp_path / "out",
        "--gene-sets",
        tmp_path / "sets.gmt",
    )
    with pytest.raises(SystemExit) as stop:
        main(["groups", *map(str, files), "--formula", "~ group", "--contrast", "group", "a", "b"])
    assert stop.value.code == 0
    assert "30 sets in 12 samples" in capsys.readouterr().out
    found = pd.read_csv(tmp_path / "out" / "sets_group_a_vs_b.tsv", sep="\t")
    expected = fit.gene_sets(SETS).test(("group", "a", "b"))
    np.testing.assert_allclose(found["difference"], expected["difference"], rtol=1e-4)
    page = (tmp_path / "out" / "sets_report.html").read_text("utf-8")
    assert '"noun":"set"' in page
    assert '"noun":"set"' in (tmp_path / "out" / "report.html").read_text("utf-8")
    assert "thinned" in page


def test_one_residual_degree_of_freedom_still_shows_an_obvious_set():
    pvalues = []
    for seed in range(10):
        given = bulk(3.0 * (np.arange(len(GENES)) < SIZE), shared_sd=0.05, n=4, seed=seed)
        given.obs["donor"] = ["x", "x", "y", "y"]
        table = gc.fit_groups(given, "~ donor + group").gene_sets(SETS).table()
        assert table["set"][0] == "set_0"
        assert table["padj"][0] < 0.05
        pvalues += list(table["pvalue"][1:])
    assert (np.array(pvalues) < 0.05).mean() < 0.07


def test_a_table_of_sets_speaks_of_sets_and_scores(trajectory):
    columns = trajectory.gene_sets(SETS).table().columns
    assert columns[0] == "set"
    assert "peak_score" in columns
    assert not {"gene", "peak_count"} & set(columns)


def test_the_plot_prefers_a_clear_large_change_to_a_certain_tiny_one():
    table = pd.DataFrame({"difference": [0.1, 2], "se": [0.001, 0.3]}, ["tiny", "large"])
    table = table.eval("lower = difference - 2 * se").eval("upper = difference + 2 * se")
    ax = gc.pl.gene_sets(table.assign(log10_pvalue=[-20, -5], padj=[1e-19, 1e-4]), n_sets=1)
    assert [own.get_text() for own in ax.get_yticklabels()] == ["large"]


def test_the_sets_of_series_in_two_conditions_have_their_own_timing(tmp_path):
    obs = pd.DataFrame({"time": np.tile(np.arange(20), 2), "arm": np.repeat(["a", "b"], 20)})
    means = np.full((40, 60), 50.0)
    means[obs["time"] >= np.where(obs["arm"] == "a", 6, 13), :8] *= 4
    counts = pd.DataFrame(np.random.default_rng(0).poisson(means)).add_prefix("g")
    fit = gc.changepoints(counts, "time", condition="arm", obs=obs)
    sets = {"steps": list(counts)[:8], "steady": list(counts)[8:16]}
    timing = fit.gene_sets(sets).test_timing()
    assert timing.loc["steps", "delay"] == 7
    assert timing.loc["steady", "status"] == "no shared change"
    fit.report(tmp_path / "report.html", gene_sets=sets)
