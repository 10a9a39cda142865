"""Files that this release and earlier ones saved. fixtures/saved/make.py wrote them."""

import gzip
import json
import zipfile
from pathlib import Path

import genecurve as gc
import numpy as np
import pandas as pd
import pytest
from genecurve.design import subjects
from genecurve.saving import FORMAT
from genecurve.saving.forms import known_forms
from genecurve.saving.reading import Reader
from pandas.testing import assert_frame_equal
from saved_models import EVERY_MODEL, answers, data, fitted

SAVED = Path(__file__).parent / "fixtures" / "saved"
FORMAT_1 = sorted(SAVED.glob("format_1*/*.genecurve"))
FORMAT_2 = sorted(SAVED.glob("format_2/*.genecurve"))
CURVE_COLUMNS = ("time", "link", "se", "mean")


def recorded(path):
    """What the file's own release answered."""
    everything = json.loads(gzip.decompress(path.with_name("answers.json.gz").read_bytes()))
    return {question: pd.DataFrame(own) for question, own in everything[path.stem].items()}


def assert_same(now, then, name, rtol=1e-5):
    now = pd.Series(list(now), name=then.name)
    pd.testing.assert_series_equal(
        now.dropna(), then.dropna(), check_dtype=False, rtol=rtol, atol=1e-8, obj=name
    )


def assert_as_in_format_1(question, name, now, then, is_pooled):
    """The same, but for the ways in which current code shows the same estimates differently."""
    label, is_effect = f"{question} {name}", name.startswith("log2_fold_change")
    if name == "stat" and question in ("divergence", "test"):  # These were F statistics.
        assert_same(now[name] / now["df"], then[name], label)
    elif is_effect and is_pooled and question == "association" and name != "log2_fold_change":
        # In a flat lineage, the fits' signs could cancel.
        assert not (now[name].to_numpy() < 0.995 * then[name].abs()).any(), label
    elif is_effect and question in ("association", "time"):  # It had a sign, and a coarser grid.
        assert_same(now[name], then[name].abs(), label, rtol=5e-3)
    elif is_effect and question == "divergence":  # It is now bounded where a gene is off.
        large = then[name].abs().to_numpy() > 5
        assert_same(now[name].mask(large), then[name].mask(large), label)
        assert (np.abs(now[name].to_numpy()) <= then[name].abs() + 1e-6)[large].all()
    elif question == "describe" and name in ("timing", "label"):
        # A rise or fall was timed by its first move, even if that went the other way.
        is_same = ~now["direction"].isin(["up", "down"]).to_numpy()
        assert_same(now[name].where(is_same), then[name].where(is_same), label)
    elif question == "difference" and name in ("lower", "upper"):
        # This band is simultaneous. Its critical value had only seven digits.
        assert_same(now[name], then[name], label, rtol=1e-4)
    elif name in ("link", "log2_fold_change") and np.isinf(then[name].astype(float)).any():
        # A step's level of zero had an infinite log.
        was_infinite = np.isinf(then[name].astype(float)).to_numpy()
        assert_same(now[name].mask(was_infinite), then[name].mask(was_infinite), label)
        assert np.isfinite(now[name][was_infinite]).all(), label
    else:
        assert_same(now[name], then[name], label)


@pytest.mark.parametrize("path", FORMAT_1, ids=lambda path: path.stem)
def test_a_format_1_file_gives_the_answers_that_it_gave(path, tmp_path):
    found = answers(fit := gc.load(path))
    for question, then in recorded(path).items():
        for name in then:
            assert_as_in_format_1(question, name, found[question], then, path.stem == "pooled")
    fit.report(tmp_path / "report.html")

    fit.save(tmp_path / "again")
    for question, table in answers(gc.load(tmp_path / "again")).items():
        assert_frame_equal(table, found[question], rtol=1e-10, obj=question)


def test_format_1_keeps_simultaneous_bands_about_the_smoothed_curve():
    fit = gc.load(SAVED / "format_1" / "timecourse.genecurve")
    table = fit.predict(genes=0, band="simultaneous")
    np.testing.assert_allclose(table["lower"] * table["upper"], table["mean"] ** 2)


def test_format_1_is_unpacked_by_the_rule_that_packed_it(monkeypatch):
    path = SAVED / "format_1_variants" / "many_curves.genecurve"
    monkeypatch.setattr(subjects, "_MANY_CURVES", 100)
    assert_same(gc.load(path).predict(n_points=3)["se"], recorded(path)["predict"]["se"], "se")


@pytest.mark.parametrize(
    "path", FORMAT_1 + FORMAT_2, ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_an_old_file_takes_its_counts_again(path):
    counts = data(EVERY_MODEL[path.stem][0])
    fit = gc.load(path, data=counts)
    assert fit.has_data
    assert np.isfinite(fit.residuals(0)).all(axis=None)


@pytest.mark.parametrize("path", FORMAT_2, ids=lambda path: path.stem)
def test_a_format_2_file_keeps_its_curves_and_its_standard_answers(path):
    fit, then = gc.load(path), recorded(path)
    found = answers(fit)
    for name in then["predict"].filter(CURVE_COLUMNS):
        assert_same(found["predict"][name], then["predict"][name], name)
    tables = {f"standard {name}": table for name, table in fit.standard_tests().items()}
    for question, table in {"genes": fit.genes, **tables}.items():
        for name in then[question]:
            assert_same(table[name], then[question][name], f"{question} {name}")


def manifest_of(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("manifest.json"))


def layout(value, place=""):
    """The path to each value, with an array's axes. Finished tables may gain any columns."""
    if isinstance(value, list):
        return {found for item in value for found in layout(item, place)}
    if not isinstance(value, dict) or place.endswith(("settings", "answers")):
        return {place}
    if "$" in value:
        return {f"{place} {value.get('axes', '')}"}
    return {found for key, own in value.items() for found in layout(own, f"{place}/{key}")}


def test_what_is_saved_today_is_still_the_format(tmp_path):
    """If this fails after a release, see "Changing the format" in docs/saving.md."""
    models = set()
    for name in EVERY_MODEL:
        fitted(name).save(tmp_path / name)
        kept = manifest_of(SAVED / f"format_{FORMAT}" / f"{name}.genecurve")
        assert layout(manifest_of(tmp_path / name)) == layout(kept), name
        models.add(kept["model"])
    models.add("progression")  # It has no genes, so its file has a test of its own.
    assert models == {form.model for form in known_forms()}


def arrays_in(value):
    if isinstance(value, dict) and value.get("$") == "array":
        yield value
    elif isinstance(value, dict | list):
        for own in value.values() if isinstance(value, dict) else value:
            yield from arrays_in(own)


@pytest.mark.parametrize("name", sorted(set(EVERY_MODEL) - {"pooled", "split", "timing"}))
def test_the_axes_say_where_genes_and_observations_are(name):
    path = SAVED / f"format_{FORMAT}" / f"{name}.genecurve"
    fit, seen = gc.load(path), set()
    sizes = {"gene": len(fit.genes), "observation": len(fit.dataset.observations)}
    with zipfile.ZipFile(path) as archive:
        for array in arrays_in(manifest_of(path)):
            for axis, size in zip(array["axes"], Reader(archive).value(array).shape, strict=True):
                assert size == sizes.get(axis, size), array
                seen.add(axis)
    assert seen > set(sizes)
