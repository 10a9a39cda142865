"""Symbols select genes, and stand beside the ids wherever genes are shown."""

import genecurve as gc
import matplotlib.pyplot as plt
import pandas as pd
import pytest
from saved_models import MODELS, answers, data


def with_symbols(adata):
    adata = adata.copy()
    adata.var["Gene Name"] = [None, *(f"SYM{i}" for i in range(1, adata.n_vars))]
    return adata


@pytest.mark.parametrize("name", MODELS)
def test_every_table_has_the_symbols(name, tmp_path):
    kind, model = MODELS[name]
    named = with_symbols(data(kind))
    model(named).save(tmp_path / "fit")
    fit = gc.load(tmp_path / "fit")
    for question, table in answers(fit).items():
        if question != "coverage":
            ids = table.get("gene", table.index)
            assert list(table["symbol"]) == list(named.var["Gene Name"][ids]), question
    fit.report(tmp_path / "report.html")
    assert "SYM7" in (tmp_path / "report.html").read_text()


def test_symbols_select_genes_and_label_plots(cells):
    cells = with_symbols(cells)
    cells.var.loc[cells.var_names[9], "Gene Name"] = "SYM2"
    ids = cells.var_names
    fit = gc.fit_lineages(cells, genes=["SYM5", ids[0], "SYM2"])
    assert list(fit.genes.index) == list(ids[[5, 0, 2, 9]])
    assert set(fit.predict(genes="SYM5")["gene"]) == {ids[5]}
    assert gc.pl.curves(fit, "SYM5").get_title() == f"SYM5 ({ids[5]})"
    assert {tick.get_text() for tick in gc.pl.heatmap(fit).get_yticklabels()} == {
        "SYM5",
        "SYM2",
        ids[0],
    }
    plt.close("all")
    with pytest.raises(ValueError, match="Did you mean 'SYM5'"):
        fit.predict(genes="SYM5x")


def test_the_option_wins(cells):
    cells = with_symbols(cells)
    cells.var["other"] = "x" + cells.var_names

    def symbols(given):
        return gc.fit_lineages(cells, genes=[1], symbols=given).genes.get("symbol")

    assert symbols(False) is None
    assert list(symbols("other")) == ["x" + cells.var_names[1]]
    assert list(symbols({cells.var_names[1]: "Actb"})) == ["Actb"]
    with pytest.raises(ValueError, match="symbols= is for the genes 'a'"):
        symbols(pd.Series({"a": "Actb"}))


def test_a_table_of_symbols_matches_ids_that_have_versions():
    samples = data("samples").copy()
    samples.var_names = [f"ENSG{i:011}.{i % 3}" for i in range(samples.n_vars)]
    fit = gc.fit_groups(samples, "~ batch", symbols={"ENSG00000000004": "DBP"})
    assert fit.genes["symbol"].dropna().to_dict() == {"ENSG00000000004.1": "DBP"}
