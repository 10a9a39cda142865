import re
import shlex
import subprocess
import sys

import genecurve as gc
import numpy as np
import pandas as pd
import pytest
import typer
from genecurve.cli import main, make_app
from genecurve.cli.command import Run
from genecurve.cli.folder import Folder
from genecurve.cli.options import as_options, spread_lists
from genecurve.cli.results import Results
from genecurve.cli.tables import write_table


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main([str(argument) for argument in arguments])
    return stop.value.code


@pytest.fixture
def command(cells, tmp_path):
    cells.to_df().rename(columns={"gene_1": "=1+1", "gene_2": r"$\bad{$"}).T.to_csv(
        tmp_path / "counts.csv"
    )
    cells.obs.to_csv(tmp_path / "obs.tsv", sep="\t")
    files = [tmp_path / "counts.csv", "--obs", tmp_path / "obs.tsv", "--out", tmp_path / "out"]
    return ["lineages", *files, "--time", "pseudotime", "--weights", "weight_1", "weight_2"]


def test_lineages_writes_what_python_gives(command, donor_fit, tmp_path):
    assert run(*command, "--condition", "condition", "--donor", "donor", "--window", -1, 0.6) == 0
    for name, expected in {
        "association": donor_fit.test_association(),
        "condition": donor_fit.test_condition(),
        "early": donor_fit.test_early((-1, 0.6)),
    }.items():
        table = pd.read_csv(tmp_path / "out" / f"{name}.tsv", sep="\t", index_col="gene")
        np.testing.assert_allclose(table["pvalue"], expected["pvalue"], rtol=1e-6)
    assert table.index[0] == "'=1+1"
    ranked = pd.read_table(tmp_path / "out" / "results.tsv").set_index("gene")
    np.testing.assert_array_equal(ranked["padj_early"], table["padj"][ranked.index])
    loaded = gc.load(tmp_path / "out" / "fit.genecurve")
    np.testing.assert_allclose(loaded.test_early((-1, 0.6))["pvalue"], table["pvalue"], rtol=1e-6)
    assert '"name":"early"' in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert (tmp_path / "out" / "curves.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    "text",
    [
        "gene,symbol\ngene_4,Dbp\ngene_3,Actb\ngene_5,NA\nother,Per1\n",
        "Dbp\tgene_4\nActb\tgene_3\n",
        "id,type,Gene name\ngene_3,coding,Actb\ngene_4,coding,Dbp\n",
    ],
)
def test_symbols_come_from_a_file(command, tmp_path, text):
    (tmp_path / "symbols.txt").write_text(text)
    own = Run(command[1], command[3], out=tmp_path, symbols=str(tmp_path / "symbols.txt"))
    fit = gc.fit_lineages(own.read(), "pseudotime", **own.options(genes=[2, 3, 4]))
    assert fit.genes["symbol"].dropna().to_dict() == {"gene_3": "Actb", "gene_4": "Dbp"}


def test_a_wrong_file_of_symbols_is_refused(command, tmp_path, capsys):
    assert run(*command, "--symbols", tmp_path / "symbols.csv") == 2
    assert "symbols file or column" in capsys.readouterr().err
    (tmp_path / "symbols.csv").write_text("a,Actb\nb,Dbp\n")
    assert run(*command, "--symbols", tmp_path / "symbols.csv") == 2
    assert "none of the data's genes" in capsys.readouterr().err


def test_earlier_results_are_replaced_only_when_asked(command, tmp_path, capsys):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / ".genecurve-files").write_text("condition.tsv\n")
    for name in ("condition.tsv", "notes.txt"):
        (tmp_path / "out" / name).write_text("earlier")
    assert run(*command) == 2
    assert "--force" in capsys.readouterr().err
    assert run(*command, "--force", "--k", 1) == 2
    assert (tmp_path / "out" / "condition.tsv").read_text() == "earlier"
    assert run(*command, "--force", "--genes", "=1+1", r"$\bad{$") == 0
    assert not (tmp_path / "out" / "condition.tsv").exists()
    assert (tmp_path / "out" / "notes.txt").read_text() == "earlier"


def test_bad_input_is_one_message_and_leaves_nothing(command, tmp_path, capsys):
    assert run(*command, "--covariates", "~ bach") == 2
    assert capsys.readouterr().err.count("\n") == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["counts.csv", "obs.tsv"]


def test_the_report_says_when_nodes_were_used(command, tmp_path):
    assert run(*command, "--method", "nodes", "--genes", "gene_3") == 0
    assert "For 1 gene, the cells" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("model", ["timecourse", "branches", "groups"])
def test_a_demo_prints_the_command_that_repeats_it(model, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("genecurve.cli.figures.write_figure", lambda draw, path: None)
    assert run("demo", model, "--out", "a demo") == 0
    assert run(*shlex.split(capsys.readouterr().out.splitlines()[-1])[1:]) == 0
    first, second = (pd.read_table(f"{name}/genes.tsv") for name in ("a demo", "results"))
    pd.testing.assert_frame_equal(first, second, atol=1e-3)
    written, expected = pd.read_table("a demo/results.tsv"), gc.load("a demo/fit.genecurve").table()
    assert list(written) == list(expected)
    assert list(written["gene"]) == list(expected["gene"])
    assert (tmp_path / "results" / "summary.tsv").exists() == (model != "groups")


def test_demo(tmp_path, capsys):
    assert run("demo", "--out", tmp_path / "demo") == 0
    assert re.search(r"found 2\d\d of 2\d\d true genes", capsys.readouterr().out)
    assert len(pd.read_csv(tmp_path / "demo" / "pattern.tsv", sep="\t")) == 1000


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("layer= needs donor=. Or donor=False.", "--layer needs --donor. Or --donor none."),
        ("pass genes_in='rows' or subset=True.", "pass --genes-in rows or --subset."),
        ("as in pseudobulk(data, by=['a', 'b']).", "as in --pseudobulk a b."),
        ("A gene's layer= is not 'layer=1'.", "A gene's --layer is not 'layer=1'."),
        ("s(t, layer=5) in runs/donor=2 has data=", "s(t, layer=5) in runs/donor=2 has data="),
    ],
)
def test_errors_name_options_as_a_command_takes_them(message, expected):
    options = ["--layer", "--donor", "--genes-in", "--subset", "--pseudobulk"]
    assert as_options(message, options) == expected


def test_a_reference_level_turns_the_comparison(tmp_path, capsys):
    gc.simulate.groups(3, 50).write_h5ad(tmp_path / "x.h5ad")
    command = ["groups", tmp_path / "x.h5ad", "--formula", "~ condition", "--out", tmp_path / "out"]
    assert run(*command, "--reference", "C3") == 2
    assert "level 'C3'" in capsys.readouterr().err
    assert run(*command, "--reference", "C2") == 0
    assert "C1_vs_C2" in (tmp_path / "out" / "condition.tsv").read_text()


COMMANDS = typer.main.get_command(make_app()).commands


def test_help_imports_nothing_heavy():
    script = f"""
import contextlib, sys, genecurve.cli
for command in [[], *zip({list(COMMANDS)})]:
    with contextlib.suppress(SystemExit):
        genecurve.cli.main([*command, "--help"])
sys.exit("numpy" in sys.modules)"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0
    assert done.stdout.count("Usage:") == 1 + len(COMMANDS)


@pytest.mark.parametrize("name", COMMANDS)
def test_the_examples_in_help_are_valid(name):
    own = COMMANDS[name]
    examples = re.findall(rf"genecurve {name} (.*)", own.help.replace("\\\n", " "))
    assert examples
    lists = {option for each in own.params if each.multiple for option in each.opts}
    for example in examples:
        own.make_context(name, spread_lists(shlex.split(example), lists))


def fill(folder, **files):
    with folder.staging() as staged:
        for name, text in files.items():
            (staged / name).write_text(text)


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.is_file()}


@pytest.mark.parametrize("failing_move", range(6))
def test_an_interrupted_replacement_puts_the_earlier_results_back(
    failing_move, tmp_path, monkeypatch
):
    fill(Folder(tmp_path, force=False), a="1", b="1")
    before, rename, moves = contents(tmp_path), type(tmp_path).rename, iter(range(99))

    def interrupted(source, target):
        if next(moves) == failing_move:
            raise KeyboardInterrupt
        return rename(source, target)

    monkeypatch.setattr(type(tmp_path), "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        fill(Folder(tmp_path, force=True), b="2", c="2")
    assert contents(tmp_path) == before
    assert len(list(tmp_path.iterdir())) == len(before)


def test_a_failure_while_writing_leaves_nothing(fit, tmp_path):
    with pytest.raises(ZeroDivisionError):
        Results(fit, figures={"broken": lambda: 1 / 0}).write(Folder(tmp_path / "a" / "b", False))
    assert list(tmp_path.iterdir()) == []


def test_a_users_file_is_kept_and_so_are_the_new_results(tmp_path):
    (tmp_path / "genes.tsv").write_text("mine")
    with pytest.raises(ValueError, match="genes.tsv already exists.*genecurve-1"):
        fill(Folder(tmp_path, force=False), **{"genes.tsv": "new"})
    assert contents(tmp_path) == {"genes.tsv": "mine"}
    assert contents(tmp_path / "genecurve-1")["genes.tsv"] == "new"


@pytest.mark.parametrize("given", ["genes.tsv", "."])
def test_force_never_replaces_the_input(given, tmp_path):
    (tmp_path / "genes.tsv").write_text("input")
    with pytest.raises(ValueError, match="part of the input"):
        fill(Folder(tmp_path, True, [tmp_path / given]), **{"genes.tsv": "new"})
    assert contents(tmp_path) == {"genes.tsv": "input"}


def test_force_removes_nothing_outside_the_folder(tmp_path):
    (out := tmp_path / "out").mkdir()
    (tmp_path / "other").write_text("kept")
    (out / ".genecurve-files").write_text(f"../other\n{tmp_path / 'other'}\n")
    fill(Folder(out, force=True), a="1")
    assert contents(tmp_path) == {"other": "kept"}


def test_labels_make_safe_and_distinct_file_names(fit, tmp_path):
    tables = dict.fromkeys(["../CD4/T", "_cd4_t", "Genes", "細" * 200], fit.curves)
    Results(fit, tables=tables).write(Folder(tmp_path / "out", False))
    assert len({path.name.lower() for path in (tmp_path / "out").glob("*.tsv")}) == 8
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_tables_keep_names_as_text_and_numbers_as_numbers(tmp_path):
    names = ["=A1", "@x", "+1+1", "-1", 'a\t"b"\nc', "100%s", "nan", "007"]
    numbers = [0.1, np.nan, -1e-300, np.inf, 123456.789, 0, 1, 2]
    table = pd.DataFrame({"=x": numbers, "n": range(-4, 4)}, pd.Index(names, name="gene"))
    write_table(table, tmp_path / "table.tsv")
    back = pd.read_csv(tmp_path / "table.tsv", sep="\t", keep_default_na=False, na_values="NA")
    assert list(back["gene"]) == ["'=A1", "'@x", "'+1+1", *names[3:]]
    assert list(back["n"]) == list(range(-4, 4))
    np.testing.assert_allclose(back["'=x"], numbers, rtol=1e-7)


def test_numbers_are_written_as_printf_writes_them(tmp_path):
    rng, powers = np.random.default_rng(0), 10.0 ** np.arange(-323, 309)
    any_bits = rng.integers(0, 2**63, 150_000).view(float)
    usual = rng.normal(size=150_000) * 10.0 ** rng.integers(-7, 11, 150_000)
    edges = [0, -0.0, -np.inf, 5e-324, np.finfo(float).max, 99999999.6, 9.99999996e-5, 1200, 0.25]
    numbers = np.r_[any_bits[np.isfinite(any_bits)], usual, powers, np.nextafter(powers, 0), edges]
    write_table(pd.DataFrame({"x": numbers}), tmp_path / "table.tsv")
    assert (tmp_path / "table.tsv").read_text().split() == ["x", *(f"{x:.8g}" for x in numbers)]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot catch a termination.")
def test_a_job_that_is_stopped_while_writing_leaves_the_earlier_results(command, tmp_path):
    fill(Folder(tmp_path / "out", force=False), **{"genes.tsv": "earlier"})
    before = contents(tmp_path / "out")
    script = """
import os, signal, genecurve.cli, genecurve.cli.tables as tables
write = tables.write_table
def write_and_stop(table, path):
    write(table, path)
    if path.stem == "association":
        os.kill(os.getpid(), signal.SIGTERM)
tables.write_table = write_and_stop
genecurve.cli.main()"""
    arguments = map(str, [*command, "--force", "--genes", "gene_3"])
    assert subprocess.run([sys.executable, "-c", script, *arguments]).returncode == 143
    (tmp_path / "out" / "unfinished.genecurve").unlink()
    assert contents(tmp_path / "out") == before
    assert len(list((tmp_path / "out").iterdir())) == len(before)


def test_a_scheduler_fits_the_genes_and_gives_the_same_table(command, tmp_path, capsys):
    from distributed import LocalCluster

    few, address = [*command, "--genes", "gene_3", "gene_4"], tmp_path / "scheduler.json"
    assert run(*few, "--scheduler", address) == 2
    assert "No Dask scheduler answers" in capsys.readouterr().err
    assert run(*few) == 0
    local = (tmp_path / "out" / "association.tsv").read_text()
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0", "scheduler_file": address}
    with LocalCluster(
        n_workers=1,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address=None,
        local_directory=tmp_path / "dask",
        scheduler_kwargs=scheduler,
    ) as cluster:
        for given in (cluster.scheduler_address, address):
            before = cluster.workers[0].state.executed_count
            assert run(*few, "--force", "--scheduler", given) == 0
            assert cluster.workers[0].state.executed_count > before
            assert (tmp_path / "out" / "association.tsv").read_text() == local


def test_too_few_samples_for_a_cycle_are_a_status_and_not_a_lost_run(tmp_path):
    samples = gc.simulate.timecourse(range(9), 1, 12)
    samples.obs["time"], samples.obs["arm"] = [0, 0, 1, 2, 3, 0, 1, 2, 2], list("aaaaabbbb")
    samples.obs["subject"] = list("pqpqrstsu")
    samples.write_h5ad(tmp_path / "x.h5ad")
    options = ["--time", "time", "--condition", "arm", "--subject", "subject", "--bs", "cc"]
    assert run("timecourse", tmp_path / "x.h5ad", *options, "--out", tmp_path / "out") == 0
    for name in ("time", "condition_shape", "results"):
        assert set(pd.read_table(tmp_path / "out" / f"{name}.tsv")["status"]) == {"too few samples"}


@pytest.mark.parametrize(("model", "test"), [("lineages", "association"), ("timecourse", "time")])
def test_a_threshold_applies_to_the_test_of_any_change(model, test, tmp_path, monkeypatch):
    monkeypatch.setattr("genecurve.cli.figures.write_figure", lambda draw, path: None)
    getattr(gc.simulate, model)(n_genes=40).write_h5ad(tmp_path / "counts.h5ad")
    time = "pseudotime" if model == "lineages" else "time"
    options = ["--time", time, "--min-log2-fold-change", 1, "--out", tmp_path / "out"]
    assert run(model, tmp_path / "counts.h5ad", *options) == 0
    fit = gc.load(tmp_path / "out" / "fit.genecurve")
    expected = getattr(fit, f"test_{test}")(min_log2_fold_change=1)
    written = pd.read_table(tmp_path / "out" / f"{test}.tsv")
    np.testing.assert_allclose(written["pvalue"], expected["pvalue"], rtol=1e-6)


@pytest.mark.parametrize("branchpoint", [0.4, "estimate"])
def test_a_threshold_applies_to_divergence(branchpoint, tmp_path, monkeypatch):
    monkeypatch.setattr("genecurve.cli.figures.write_figure", lambda draw, path: None)
    gc.simulate.branches(n_genes=40).write_h5ad(tmp_path / "counts.h5ad")
    design = ["--time", "pseudotime", "--branch", "branch", "--branchpoint", branchpoint]
    options = ["--min-log2-fold-change", 1, "--out", tmp_path / "out"]
    assert run("branches", tmp_path / "counts.h5ad", *design, *options) == 0
    fit = gc.load(tmp_path / "out" / "fit.genecurve")
    written = pd.read_table(tmp_path / "out" / "divergence.tsv")["pvalue"]
    expected = fit.test_divergence(min_log2_fold_change=1)["pvalue"]
    np.testing.assert_allclose(written, expected, rtol=1e-6)
