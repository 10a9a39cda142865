import io
import json
import subprocess
import sys
import zipfile
from functools import cached_property

import genecurve as gc
import numpy as np
import pandas as pd
import pytest
from genecurve.saving.decoding import Decoder
from genecurve.saving.encoding import Encoder
from genecurve.saving.records import FORMAT, RECORDS
from pandas.testing import assert_frame_equal
from saved_models import MODELS, answers, data, fitted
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


@pytest.mark.parametrize("name", MODELS)
def test_a_loaded_fit_gives_the_same_answers(name, path):
    fit = fitted(name)
    loaded = reloaded(fit, path)
    assert type(loaded) is type(fit)
    assert repr(loaded) == repr(fit)
    after = answers(loaded)
    for question, before in answers(fit).items():
        assert_frame_equal(after[question], before, rtol=1e-12, atol=1e-13, obj=question)
    loaded.save(path.with_name("again"))
    assert_frame_equal(gc.load(path.with_name("again")).genes, fit.genes)


def test_the_records_list_exactly_what_the_classes_hold():
    """If this fails, a class has drifted from the format: see saving/records.py."""
    met = set()
    for name in MODELS:
        encoder = Encoder()
        answers(fitted(name))
        encoder.value(fitted(name))
        for value, reference in encoder._seen.values():
            if "record" not in reference:
                continue
            met.add(kind := encoder.records[reference["record"]]["type"])
            if kind not in ("Counts", "Dataset", "Scheduler"):
                held = {
                    own
                    for own in vars(value)
                    if not isinstance(getattr(type(value), own, None), cached_property)
                }
                assert held == set(RECORDS[kind].attributes.values()) - {"settings"}, kind
    assert met == set(RECORDS)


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
    gc.fit_lineages(cells, "pseudotime", k=3).save(path)
    with zipfile.ZipFile(path) as archive:
        assert b"patient name" not in archive.read("fit.json")
        arrays = [np.load(archive.open(name)) for name in archive.namelist()[1:]]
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
        pd.RangeIndex(2, 12, 2),
    ],
)
def test_labels_survive(labels):
    table, encoder = pd.DataFrame({"own": labels.to_series().array}, labels), Encoder()
    plain = json.loads(json.dumps(encoder.value(table), allow_nan=False))
    assert_frame_equal(Decoder(encoder.arrays)._value(plain), table)


def test_truncated_and_damaged_files_are_refused(path):
    fitted("cycle").save(path)
    whole = path.read_bytes()
    inside_an_array = whole.index(b"\x93NUMPY") + 130
    flipped = (
        whole[:inside_an_array] + bytes([whole[inside_an_array] ^ 1]) + whole[inside_an_array + 1 :]
    )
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
    rewrite(path, "fit.json", lambda text: json.dumps({"format": FORMAT + 1, "genecurve": "9.1"}))
    with pytest.raises(ValueError, match="genecurve 9.1.*Upgrade"):
        gc.load(path)


def test_only_listed_types_and_fields_are_built(path):
    for old, new in ((b'"Serial"', b'"os.system"'), (b'"gap_power"', b'"__class__"')):
        fitted("cycle").save(path)
        rewrite(path, "fit.json", lambda text, old=old, new=new: text.replace(old, new))
        with pytest.raises(ValueError, match=new.decode().strip('"')):
            gc.load(path)


def test_a_pickle_is_not_opened(path):
    fitted("cycle").save(path)
    np.save(pickled := io.BytesIO(), np.array([{}]), allow_pickle=True)
    rewrite(path, "0.npy", lambda _: pickled.getvalue())
    with pytest.raises(ValueError, match="allow_pickle"):
        gc.load(path)


@pytest.mark.parametrize("term", [b"C(batch)", b"np.sqrt(time)"])
@pytest.mark.parametrize(
    "code", ["open('ran', 'w')", "np.save('ran', 1)", "max(['1'], key=eval)", "time.where(exit)"]
)
def test_a_formula_in_a_file_cannot_run_code(term, code, path, monkeypatch):
    monkeypatch.chdir(path.parent)
    fitted("gam").save(path)
    rewrite(path, "fit.json", lambda text: text.replace(term, f"I(time + {code})".encode()))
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

    monkeypatch.setattr(np.lib.format, "write_array", full)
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
