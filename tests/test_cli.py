import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from genecurve.cli import main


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
    assert (tmp_path / "out" / "curves.png").read_bytes().startswith(b"\x89PNG")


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


def test_demo(tmp_path, capsys):
    assert run("demo", "--out", tmp_path / "demo") == 0
    assert "genes that truly change" in capsys.readouterr().out
    assert len(pd.read_csv(tmp_path / "demo" / "pattern.tsv", sep="\t")) == 1000


def test_help_imports_nothing_heavy():
    script = "import sys, genecurve.cli; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
