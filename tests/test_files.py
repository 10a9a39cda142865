import gzip

import genecurve as gc
import numpy as np
import pytest

COUNTS = "gene,007,c2,c3\nNA,1,0,2\nActb,3,4,5\nActb,0,0,7\n1e5,9,8,0\n"
OBS = "cell,time,group\nc3,0.25,b\n007,1.5,a\nc2,NA,a\n"

FORMS = {
    "clean": lambda text: text,
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces": lambda text: text.replace(",", " "),
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "title": lambda text: "My experiment, day 2\n\n" + text,
    "padded title": lambda text: "My experiment,,,\n,,,\n" + text,
    "empty rows": lambda text: text.replace("\n", "\n\n,,\n"),
    "trailing separators": lambda text: text.replace("\n", ",\n"),
    "empty first column": lambda text: "," + text.replace("\n", "\n,"),
    "padding": lambda text: text.replace(",", " , "),
    "short header": lambda text: text.partition(",")[2],
    "unnamed ids": lambda text: "," + text.partition(",")[2],
    "quotes": lambda text: "".join(
        '"' + '","'.join(row.split(",")) + '"\n' for row in text.split()
    ),
}


def read(folder, counts=COUNTS, obs=OBS):
    (folder / "counts.csv.gz").write_bytes(gzip.compress(counts.encode()))
    (folder / "obs.txt").write_bytes(obs.encode())
    return gc.read(folder / "counts.csv.gz", obs=folder / "obs.txt")


def assert_expected(adata):
    assert adata.var_names.tolist() == ["NA", "Actb", "Actb", "1e5"]
    assert adata.obs_names.tolist() == ["007", "c2", "c3"]
    np.testing.assert_array_equal(adata.X, [[1, 3, 0, 9], [0, 4, 0, 8], [2, 5, 7, 0]])
    np.testing.assert_array_equal(adata.obs["time"], [1.5, np.nan, 0.25])
    assert adata.obs["group"].tolist() == ["a", "a", "b"]


@pytest.mark.parametrize("form", FORMS)
def test_tables_as_people_save_them(tmp_path, form):
    assert_expected(read(tmp_path, FORMS[form](COUNTS), FORMS[form](OBS)))


def test_a_row_of_totals_is_not_a_gene(tmp_path):
    assert_expected(read(tmp_path, COUNTS + "Total,13,12,14\n"))


def test_ids_need_not_be_the_first_column_of_obs(tmp_path):
    assert_expected(
        read(tmp_path, obs="\n".join(",".join(row.split(",")[::-1]) for row in OBS.split()))
    )


def test_cells_in_rows_are_told_by_their_ids(tmp_path):
    columns = zip(*(row.split(",") for row in COUNTS.split()), strict=True)
    assert_expected(read(tmp_path, "\n".join(map(",".join, columns))))


@pytest.mark.parametrize(
    ("counts", "obs", "message"),
    [
        ("", OBS, "not a table"),
        ("gene,007,c2,c3\n", OBS, "not a table"),
        (COUNTS.replace(",4,", ",four,"), OBS, "'four'.*not a number"),
        (COUNTS + "late,1,2,3,4,5\n", OBS, "cannot be read"),
        (COUNTS.replace("c3", "c2"), OBS, "repeats the observations 'c2'"),
        (COUNTS, OBS.replace("007", "7"), "no row for 1 of the 3 observations: '007'"),
        (COUNTS.replace(",", ";").replace(";9", ";1.209"), OBS, "thousands or decimals"),
        (COUNTS, OBS + "c2,3,b\n", "repeats 'c2'"),
        (COUNTS, OBS.replace("group", "time"), "more than one column named 'time'"),
    ],
)
def test_broken_tables_name_the_cause(tmp_path, counts, obs, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, counts, obs)


@pytest.mark.parametrize(
    ("name", "message"), [("a.h5ad", "AnnData"), ("a.csv", "UTF-8"), ("a.gz", "cannot be read")]
)
def test_other_bytes_name_the_cause(tmp_path, name, message):
    (tmp_path / name).write_bytes(b"\xff\xfe\x00junk")
    with pytest.raises(ValueError, match=message):
        gc.read(tmp_path / name)
