import io
import json
import subprocess
import sys
import zipfile

import genecurve as gc
import numpy as np
import pandas as pd
import pytest
from genecurve.design import branch_building, subjects
from genecurve.saving import FORMAT
from genecurve.saving.named import Array
from genecurve.saving.reading import Reader
from genecurve.saving.writing import write_archive
from genecurve.stats import difference
from pandas.testing import assert_frame_equal
from saved_models import EVERY_MODEL, MODELS, answers, data, fitted
from scipy import sparse


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.genecurve"


def reloaded(fit, path, **options):
    fit.save(path)
    return gc.load(path, **options)


def rewrite(path, name, change):
    with zipfile.ZipFile(path) as archive:
        members = {own: archive.read(own) for own in archive.namelist()}
    changed = change(members[name])
    assert changed != members[name]
    with zipfile.ZipFile(path, "w") as archive:
        for own, content in (members | {name: changed}).items():
            archive.writestr(own, content)


def through_a_file(value):
    write_archive(file := io.BytesIO(), {"value": value})
    archive = zipfile.ZipFile(file)
    return Reader(archive).value(json.loads(archive.read("manifest.json")))["value"]


@pytest.mark.parametrize("name", EVERY_MODEL)
def test_a_loaded_fit_gives_the_same_answers(name, path):
    fit = fitted(name)
    loaded = reloaded(fit, path)
    assert type(loaded) is type(fit)
    assert repr(loaded) == repr(fit)
    assert loaded.settings == fit.settings
    after = answers(loaded)
    for question, before in answers(fit).items():
        assert_frame_equal(after[question], before, rtol=1e-12, atol=1e-13, obj=question)
    assert_frame_equal(loaded.table(), fit.table(), rtol=1e-10)
    loaded.save(again := path.with_name("again"))
    assert again.read_bytes() == path.read_bytes()


def test_the_bytes_do_not_depend_on_what_was_asked_before(path):
    kind, fit = MODELS["donors"]
    asked = fit(data(kind))
    asked.test_pattern(), asked.test_association(per_lineage=True), asked.test_end(shrink=True)
    asked.save(path)
    fit(data(kind)).save(fresh := path.with_name("fresh"))
    assert path.read_bytes() == fresh.read_bytes()


@pytest.mark.parametrize("name", ["donors", "pooled", "timecourse"])
def test_retuning_a_constant_moves_only_new_questions(name, path, monkeypatch):
    def new_question(fit):
        ask = fit.test_condition if name == "timecourse" else fit.test_pattern
        return ask(level=0.9)["pvalue"]

    fit = fitted(name)
    fit.save(path)
    standard, before = fit.standard_tests(), new_question(fit)
    monkeypatch.setattr(difference, "_POWER", 1 / 3)
    monkeypatch.setattr("genecurve.stats.curve_test._HIGHEST_PVALUE", 0.5)
    loaded = gc.load(path)
    assert not np.allclose(new_question(loaded), before, equal_nan=True)
    for test, table in loaded.standard_tests().items():
        assert_frame_equal(table, standard[test], check_exact=True, obj=test)


@pytest.mark.parametrize("name", ["many_curves", "tree"])
def test_retuning_how_designs_are_built_moves_no_curve(name, path, monkeypatch):
    fitted(name).save(path)
    monkeypatch.setattr(subjects, "_MANY_CURVES", 100)
    monkeypatch.setattr(branch_building, "_FEWEST_CELLS", 100)
    monkeypatch.setattr(branch_building, "_SHARED_KNOTS", 4)
    assert_frame_equal(gc.load(path).predict(), fitted(name).predict())


def test_symbols_and_dates_are_kept(path):
    samples = data("samples").copy()
    samples.var["symbol"] = [f"Sym{number}" for number in range(samples.n_vars)]
    days = pd.to_timedelta(samples.obs["time"], unit="D")
    samples.obs["date"] = pd.Timestamp("2024-03-29", tz="Europe/Paris") + days
    fit = gc.fit_segmented(samples, "date", n_breaks=1, symbols="symbol")
    loaded = reloaded(fit, path)
    assert loaded.clock == fit.clock
    assert str(loaded.genes["breakpoint"].dt.tz) == "Europe/Paris"
    assert_frame_equal(loaded.genes, fit.genes)
    assert_frame_equal(loaded.predict(["2024-04-01"], "Sym2"), fit.predict(["2024-04-01"], "Sym2"))


NEEDING_COUNTS = [
    ("lineages", lambda fit, **data: fit.residuals(**data)),
    ("lineages", lambda fit, **data: fit.fitted(**data)),
    ("donors", lambda fit, **data: fit.observed(adjusted=True, **data)),
    ("timecourse", lambda fit, **data: fit.check(**data)),
    ("timecourse", lambda fit, **data: fit.acf(**data)),
    (
        "timecourse",
        lambda fit, **data: fit.test_time(test="permutation", n_permutations=2, rng=0, **data),
    ),
    ("gam", lambda fit, **data: fit.summary("permutation", n_permutations=1, rng=0, **data)),
    ("groups", lambda fit, **data: fit.observed(adjusted=True, **data)),
    ("shapes", lambda fit, **data: fit.observed(adjusted=True, **data)),
    ("tree", lambda fit, **data: fit.diagnostics(**data)),
    ("estimated", lambda fit, **data: fit.compare_models(**data)),
    ("estimated", lambda fit, **data: fit.sensitivity(dfs=[2], branchpoints=[0.4], **data)),
]


@pytest.mark.parametrize(("name", "ask"), NEEDING_COUNTS)
def test_what_needs_the_counts_takes_data(name, ask, path):
    fit, counts = fitted(name), data(MODELS[name][0])
    loaded, expected = reloaded(fit, path), ask(fit)
    assert_frame_equal(ask(loaded, data=counts), expected)
    with pytest.raises(ValueError, match="data="):
        ask(loaded)


def test_data_is_found_by_id_and_in_any_layer(path):
    fit, cells = fitted("donors"), data("cells")
    moved = cells[::-1, ::-1].copy()
    moved.layers["counts"], moved.X = sparse.csr_matrix(moved.X), np.log1p(moved.X)
    for given in (moved, cells.to_df().iloc[::-1], cells.X):
        assert_frame_equal(reloaded(fit, path, data=given).residuals(), fit.residuals())
    pooled = reloaded(fitted("pooled"), path, data=cells)
    assert_frame_equal(pooled.fits[1].observed(), fitted("pooled").fits[1].observed())


def test_other_data_is_refused(path):
    loaded, counts = reloaded(fitted("donors"), path), data("cells").to_df()
    altered = counts.copy()
    altered.iloc[5, 5] += 1
    for wrong in (altered, counts.iloc[1:], counts.to_numpy()[::-1]):
        with pytest.raises(ValueError, match="not what was fitted"):
            loaded.residuals(data=wrong)


def test_a_file_holds_neither_the_counts_nor_unused_columns(path):
    cells = data("cells").copy()
    cells.obs["secret"] = "patient name"
    gc.fit_lineages(cells, "pseudotime", k=3, donor=False).save(path)
    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
        assert not any(b"patient name" in archive.read(name) for name in names)
        arrays = [np.load(archive.open(name)) for name in names if name.endswith(".npy")]
    assert max(array.size for array in arrays) < cells.X.size


@pytest.mark.parametrize(
    "labels",
    [
        pd.Index(["NA", "007", "", "é\n<b>", "NA"], name="gene"),
        pd.Index(["a", None, np.nan, 3, (1, "b")], dtype=object),
        pd.CategoricalIndex(list("babca"), categories=list("cba"), ordered=True),
        pd.Index(["a", None, "c", "d", "e"], dtype="string"),
        pd.Index([1, None, 3, 4, 5], dtype="Int64"),
        pd.Index([0.5, np.inf, np.nan, 1, 2]),
        pd.date_range("2020", periods=5)._with_freq(None),
        pd.date_range("2020", periods=5, tz="Asia/Tokyo")._with_freq(None),
        pd.RangeIndex(2, 12, 2),
    ],
)
def test_labels_survive(labels):
    table = pd.DataFrame({"own": labels.to_series().array}, labels)
    assert_frame_equal(through_a_file(table), table)


def test_users_words_are_not_taken_for_the_formats():
    settings = {"$": "array", "member": "x", 1: [float("inf"), (2, "b")], "own": {"$": None}}
    assert through_a_file(settings) == settings
    names = ["a/b", "A b", "../a_b", "é", "ü"]
    table = pd.DataFrame(np.arange(10).reshape(2, 5), columns=names)
    assert_frame_equal(through_a_file({"..": table})[".."], table)


def test_repeats_are_written_once_and_only_what_shrinks_is_deflated():
    noise = np.random.default_rng(0).normal(size=10_000)
    arrays = {"noise": noise, "copy": noise.copy(), "zeros": 0 * np.abs(noise)}
    write_archive(file := io.BytesIO(), {name: Array(own, "gene") for name, own in arrays.items()})
    assert len(file.getvalue()) < 1.05 * noise.nbytes
    assert zipfile.ZipFile(file).getinfo("noise.npy").compress_type == zipfile.ZIP_STORED


def test_truncated_and_damaged_files_are_refused(path):
    fitted("cycle").save(path)
    whole = path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        member = archive.getinfo("shown/covariance.npy")
    flipped = bytearray(whole)
    flipped[member.header_offset + member.compress_size // 2] ^= 1
    for content in (
        b"",
        b"gene\tstatus\n",
        whole[:100],
        whole[: len(whole) // 2],
        whole[:-1],
        flipped,
    ):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="truncated or damaged"):
            gc.load(path)
    with pytest.raises(FileNotFoundError):
        gc.load(path.with_name("absent"))
    with pytest.raises(ValueError, match="fit.genecurve"):
        gc.load(path.parent)


def test_a_newer_format_asks_for_an_upgrade(path):
    fitted("cycle").save(path)
    rewrite(path, "manifest.json", lambda _: json.dumps({"format": FORMAT + 1, "release": "9.1"}))
    with pytest.raises(ValueError, match="genecurve 9.1.*Upgrade"):
        gc.load(path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"additive"', b'"os.system"', "'os.system', that this release does not have. Upgrade"),
        (b'"table"', b'"eval"', "damaged.*'eval'"),
        (b'"gap_power"', b'"__class__"', "damaged.*gap_power"),
        (b'"shown/mean.npy"', b'"absent.npy"', "damaged.*absent.npy"),
        (b'"design/terms/0/basis/knots.npy"', b'"offset.npy"', "damaged.*knots"),
    ],
)
def test_an_altered_manifest_is_refused(old, new, message, path):
    fitted("cycle").save(path)
    rewrite(path, "manifest.json", lambda text: text.replace(old, new))
    with pytest.raises(ValueError, match=message):
        gc.load(path)


def test_a_pickle_is_not_opened(path):
    fitted("cycle").save(path)
    np.save(pickled := io.BytesIO(), np.array([{}]), allow_pickle=True)
    rewrite(path, "shown/mean.npy", lambda _: pickled.getvalue())
    with pytest.raises(ValueError, match="allow_pickle"):
        gc.load(path)


@pytest.mark.parametrize("term", [b"C(batch)", b"np.sqrt(time)"])
@pytest.mark.parametrize(
    "code", ["open('ran', 'w')", "np.save('ran', 1)", "max(['1'], key=eval)", "time.where(exit)"]
)
def test_a_formula_in_a_file_cannot_run_code(term, code, path, monkeypatch):
    monkeypatch.chdir(path.parent)
    fitted("gam").save(path)
    rewrite(path, "manifest.json", lambda text: text.replace(term, f"I(time + {code})".encode()))
    loaded = gc.load(path, data=data("samples"))
    for ask in (loaded.predict, loaded.check):
        with pytest.raises(ValueError, match="A formula cannot use"):
            ask()
    assert list(path.parent.iterdir()) == [path]


def test_loading_does_not_even_import_the_formula_library(path):
    fitted("gam").save(path)
    script = (
        "import sys, genecurve; genecurve.load(sys.argv[1]); sys.exit('formulaic' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == 0


def test_a_failed_save_keeps_the_earlier_file(path, monkeypatch):
    fitted("cycle").save(path)
    before = path.read_bytes()

    def full(*_, **__):
        raise OSError("No space left on device")

    monkeypatch.setattr(np.lib.format, "write_array_header_1_0", full)
    with pytest.raises(OSError, match="No space"):
        fitted("gam").save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix, sparse.csc_matrix])
@pytest.mark.parametrize("model", ["lineages", "branches", "timecourse", "groups", "segmented"])
def test_counts_changed_after_the_fit_are_refused_until_given_again(model, form):
    adata = gc.simulate.branches(150, 12)
    adata.X = form(adata.X.astype(np.float32))
    adata.layers["counts"] = adata.X.copy()
    adata.obs["half"] = np.tile(["a", "b", "c"], 50)
    fit, refit = {
        "lineages": lambda: (gc.fit_lineages(adata, "pseudotime", False), "residuals"),
        "branches": lambda: (gc.fit_branches(adata, "pseudotime", "branch", 0.4), "compare_models"),
        "timecourse": lambda: (gc.fit_timecourse(adata, "pseudotime"), "check"),
        "groups": lambda: (gc.fit_groups(adata, "~ half", unit="sample"), "observed"),
        "segmented": lambda: (gc.fit_segmented(adata, "pseudotime"), "observed"),
    }[model]()
    before = {name: getattr(fit, name)() for name in ("observed", refit)}
    values = adata.X.data if sparse.issparse(adata.X) else adata.X
    np.log1p(values, out=values)
    for name, expected in before.items():
        with pytest.raises(ValueError, match="changed in place.*data="):
            getattr(fit, name)()
        pd.testing.assert_frame_equal(getattr(fit, name)(data=adata), expected)
    assert fit.predict()["mean"].notna().any()
