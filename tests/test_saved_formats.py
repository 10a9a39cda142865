"""Files that earlier releases saved. fixtures/saved/make.py wrote them."""

import gzip
import json
import zipfile
from pathlib import Path

import genecurve as gc
import pandas as pd
import pytest
from genecurve.saving.records import FORMAT, RECORDS
from saved_models import MODELS, answers, fitted

SAVED = Path(__file__).parent / "fixtures" / "saved"


@pytest.mark.parametrize("path", sorted(SAVED.glob("*/*.genecurve")), ids=lambda path: path.stem)
def test_an_old_file_gives_the_answers_that_it_gave(path, tmp_path):
    expected = json.loads(gzip.decompress(path.with_name("answers.json.gz").read_bytes()))
    found = answers(fit := gc.load(path))
    for question, columns in expected[path.stem].items():
        for name, values in columns.items():
            then, now = pd.Series(values), pd.Series(list(found[question][name]))
            pd.testing.assert_series_equal(
                now.dropna(),
                then.dropna(),
                check_dtype=False,
                rtol=1e-5,
                atol=1e-8,
                obj=f"{question} {name}",
            )
    fit.report(tmp_path / "report.html")


def layout(path):
    """Each type of record, with its fields and the names of its arrays per gene."""
    with zipfile.ZipFile(path) as archive:
        records = json.loads(archive.read("fit.json"))["records"]
    found = set()
    for record in records:
        arrays = record["fields"].get("arrays", {"dict": []})["dict"]
        found |= {(record["type"], field) for field in ["", *record["fields"]]}
        found |= {(record["type"], f"arrays.{name}") for name, _ in arrays}
    return found


def test_what_is_saved_today_is_still_the_format(tmp_path):
    """If this fails after a release, the change needs a new format: see saving/records.py."""
    types = set()
    for name in MODELS:
        fitted(name).save(tmp_path / name)
        kept = layout(SAVED / f"format_{FORMAT}" / f"{name}.genecurve")
        assert layout(tmp_path / name) == kept, name
        types |= {kind for kind, _ in kept}
    assert types == set(RECORDS)
