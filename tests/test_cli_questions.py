"""Commands ask what Python can, in the formats of a paper, and never lose a fit."""

import inspect
import zipfile
from xml.etree import ElementTree

import genecurve as gc
import numpy as np
import openpyxl
import pandas as pd
import pytest
import typer
from genecurve.cli import main, make_app
from genecurve.cli.workbook import write_workbook
from genecurve.models import MODELS, part_of
from openpyxl.utils.escape import unescape
from saved_models import data

COMMANDS = typer.main.get_command(make_app()).commands
GROUPS = "--formula", "~ age + condition * cell_type", "--unit", "sample"
COURSE = "--time", "time", "--condition", "condition", "--k", 4


@pytest.fixture
def run(tmp_path):
    def run(model, kind, *options):
        source = tmp_path / "x.h5ad"
        (data(kind).copy() if isinstance(kind, str) else kind).write_h5ad(source)
        with pytest.raises(SystemExit) as stop:
            main([model, str(source), "--out", str(tmp_path / "out"), *map(str, options)])
        return stop.value.code

    return run


@pytest.fixture
def check(tmp_path, monkeypatch):
    """That each file has the numbers that its function takes from the saved fit."""
    monkeypatch.setattr("genecurve.cli.figures.write_figure", lambda draw, path: None)

    def check(kind, **questions):
        fit = gc.load(tmp_path / "out" / "fit.genecurve", data=data(kind))
        for name, ask in questions.items():
            expected = ask(fit).select_dtypes("number")
            written = pd.read_table(tmp_path / "out" / f"{name}.tsv")[expected.columns]
            np.testing.assert_allclose(written, expected.astype(float), rtol=1e-6, atol=1e-12)

    return check


@pytest.mark.parametrize("model", MODELS)
def test_a_command_has_every_option_of_its_model(model):
    members = vars(module := part_of(model, "function")).values()
    function = next(
        f for f in members if hasattr(f, "is_model") and f.__module__ == module.__name__
    )
    # A cluster is --scheduler, and folds are for a time that is a function.
    in_python_only = {"data", "progress", "client", "n_folds"}
    options = {own.name for own in COMMANDS[model].params}
    assert set(inspect.signature(function).parameters) - in_python_only - options == set()


def test_groups_take_a_place_weights_and_a_level(run, check):
    place = data("bulk").obs["cell_type"].iloc[-1]
    questions = "--contrast", "condition", "C2", "C1", "--at", f"cell_type={place}", "age=2"
    weights = "--weights", "age=2", "condition[T.C2]=-1"
    assert run("groups", "bulk", *GROUPS, *questions, *weights, "--level", 0.8) == 0
    at = {"cell_type": place, "age": 2}
    check(
        "bulk",
        condition_C2_vs_C1=lambda fit: fit.test(("condition", "C2", "C1"), at=at, level=0.8),
        contrast=lambda fit: fit.test({"age": 2, "condition[T.C2]": -1}, level=0.8),
    )


def test_a_time_course_takes_a_window_and_any_other_question(run, check, tmp_path):
    asked = "--ask", "test_nonlinearity", "slopes=derivative([1, 2], genes='gene_2')", "fitted"
    options = "--window", 1, 4, "--shrink", "--compare-models"
    assert run("timecourse", "samples", *COURSE, *options, *asked) == 0
    check(
        "samples",
        condition_level=lambda fit: fit.test_condition("level", window=(1, 4), shrink=True),
        test_nonlinearity=lambda fit: fit.test_nonlinearity(),
        slopes=lambda fit: fit.derivative([1, 2], genes="gene_2"),
        fitted=lambda fit: fit.fitted(),
    )
    assert "padj_test_nonlinearity" in pd.read_table(tmp_path / "out" / "results.tsv")
    assert list(pd.read_table(tmp_path / "out" / "fitted.tsv")["id"]) == list(
        data("samples").obs_names
    )
    assert "best" in pd.read_table(tmp_path / "out" / "models.tsv")


def test_lineages_take_times_and_a_kind(run, check):
    design = "--time", "pseudotime", "--weights", "weight_1", "weight_2", "--k", 4
    questions = "--condition", "condition", "--kind", "shape", "--times", 0.2, 0.6
    assert run("lineages", "cells", *design, *questions) == 0
    check(
        "cells",
        start_vs_end=lambda fit: fit.test_start_vs_end((0.2, 0.6), per_lineage=True),
        condition=lambda fit: fit.test_condition("shape"),
    )


def test_an_additive_model_has_a_command(run, check):
    formula = "--formula", "~ age + s(time, k=4)", "--subject", "none"
    assert run("additive", "samples", *formula, "--test", "wood") == 0
    check("samples", s_time_=lambda fit: fit.summary("wood").query("term == 's(time)'"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--ask", "test_tim"], "Did you mean 'test_time'"),
        (["--ask", "save('x')"], "no question for --ask 'save'"),
        (["--ask", "predict(times=range(3))"], "plain values"),
        (["--ask", "predict(time=3)"], "It takes times, genes"),
        (["--figures", "jpg"], "--figures must be one of"),
        (["--window", 1], "a start and an end"),
    ],
)
def test_a_bad_question_is_refused_before_the_fit(options, message, run, capsys, monkeypatch):
    monkeypatch.delattr("genecurve.models.timecourse.function.prepare")
    assert run("timecourse", "samples", *COURSE, *options) == 2
    assert message in capsys.readouterr().err


def test_a_workbook_keeps_names_as_text_and_figures_keep_their_words(run, tmp_path):
    samples = gc.simulate.groups(3, 12, responsive=0.5)
    samples.var_names = ["SEPT2", "007", "=A1", "1e5", "TRUE", *samples.var_names[5:]]
    assert run("groups", samples, "--formula", "~ condition", "--xlsx", "--figures", "svg") == 0
    book, expected = (
        tmp_path / "out" / "results.xlsx",
        gc.fit_groups(samples, "~ condition").table(),
    )
    sheets = openpyxl.load_workbook(book)
    assert sheets.sheetnames == ["results", "condition", "columns", "methods"]
    names = [(own.value, own.data_type, own.number_format) for own in sheets["results"]["A"][1:]]
    assert names == [(gene, "s", "@") for gene in expected["gene"]]
    np.testing.assert_allclose(pd.read_excel(book, engine="openpyxl")["padj"], expected["padj"])
    assert "C2 against C1" in list(pd.read_excel(book, "columns", engine="openpyxl")["meaning"])
    assert list(pd.read_table(tmp_path / "out" / "quality.tsv")["sample"]) == list(
        samples.obs_names
    )
    assert (tmp_path / "out" / "quality.svg").exists()
    assert not list((tmp_path / "out").glob("*.png"))
    words = ElementTree.parse(tmp_path / "out" / "volcano.svg").iterfind(".//{*}text")
    assert any("log2" in "".join(own.itertext()) for own in words)


def test_a_pdf_embeds_its_text_as_a_font(fit, tmp_path):
    from genecurve.cli.figures import write_figure

    write_figure(lambda: gc.pl.curves(fit, 0), tmp_path / "figure.pdf")
    content = (tmp_path / "figure.pdf").read_bytes()
    assert b"/FontFile2" in content
    assert b"/Type3" not in content


def test_a_table_too_long_for_a_sheet_runs_on(tmp_path, monkeypatch):
    monkeypatch.setattr("genecurve.cli.workbook._MOST_ROWS", 3)
    table = pd.DataFrame({"x": [1, np.nan, np.inf, 4, 5], "y": list("abcde")})
    write_workbook([("n" * 40, table), ("empty", table[:0])], tmp_path / "book.xlsx")
    first, second, empty = pd.read_excel(tmp_path / "book.xlsx", None, engine="openpyxl").values()
    pd.testing.assert_frame_equal(pd.concat([first, second], ignore_index=True), table)
    assert list(empty) == ["x", "y"]


def test_a_workbook_keeps_any_text_and_all_digits(tmp_path):
    names = ["<r>&</r>", " lead", "a\x01b", "_x0041_", "=1+1", "MARCH1", "é\nü", None]
    table = pd.DataFrame({"name": names, "x": np.pi * 10.0 ** np.arange(-300, 300, 75)})
    write_workbook([("table", table)], tmp_path / "book.xlsx")
    _, *rows = openpyxl.load_workbook(tmp_path / "book.xlsx").active.values
    assert [name and unescape(name) for name, _ in rows] == names
    np.testing.assert_allclose([number for _, number in rows], table["x"], 1e-15)


def test_an_interrupted_test_loses_no_fit(run, check, tmp_path, capsys, monkeypatch):
    kept = tmp_path / "out" / "unfinished.genecurve"

    def interrupted(*arguments, **options):
        assert zipfile.is_zipfile(kept)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(gc.TimecourseFit, "test_time", interrupted)
        assert run("timecourse", "samples", *COURSE) == 130
    assert f"--from-fit {kept}" in capsys.readouterr().err

    expected = gc.fit_timecourse(data("samples"), "time", condition="condition", k=4)
    monkeypatch.delattr("genecurve.models.timecourse.function.prepare")
    assert run("timecourse", "samples", *COURSE, "--bs", "cr", "--from-fit", kept) == 2
    assert "made with 'tp' as its bs" in capsys.readouterr().err
    assert run("timecourse", "samples", *COURSE, "--from-fit", kept) == 0
    check("samples", results=lambda _: expected.table())


@pytest.mark.parametrize("suffix", ["h5ad", "csv"])
def test_a_saved_fit_finds_its_counts_in_another_order(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr("genecurve.cli.figures.write_figure", lambda draw, path: None)
    monkeypatch.chdir(tmp_path)
    data = gc.simulate.groups(3, 50, rng=1)
    gc.fit_groups(data, "~ condition").save("fit")
    data.obs.to_csv("obs.csv")
    data[::-1, ::-1].copy().write_h5ad("x.h5ad")
    data[::-1, ::-1].to_df().T.to_csv("x.csv")
    options = f"groups x.{suffix} --obs obs.csv --from-fit fit --out out --formula".split()
    with pytest.raises(SystemExit) as stop:
        main([*options, "~ condition"])
    assert stop.value.code == 0
    found = pd.read_csv("out/quality.tsv", sep="\t", index_col=0)["depth"]
    np.testing.assert_array_equal(found[data.obs_names], data.X.sum(axis=1))


def test_a_mistaken_question_keeps_only_a_fit_that_took_long(run, tmp_path, monkeypatch):
    mistake = "groups", "bulk", *GROUPS, "--term", "weight"
    assert run(*mistake) == 2
    assert not (tmp_path / "out").exists()
    monkeypatch.setattr("genecurve.cli.rescue._SECONDS_WORTH_KEEPING", 0)
    assert run(*mistake) == 2
    assert len(gc.load(tmp_path / "out" / "unfinished.genecurve").test()) == 12
