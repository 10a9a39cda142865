"""Agreement and discoveries on public data. Arguments: the data folder and the reference folder."""

import sys
from itertools import combinations
from pathlib import Path

from common import gc, read_set, row

import numpy as np
import pandas as pd


def tradeseq_agreement(data: Path, reference: Path) -> None:
    knots = pd.read_csv(reference / "paul2015_knots.csv")["knot"]
    genes = pd.read_csv(reference / "paul2015_genes.csv", index_col=0)
    curves = pd.read_csv(reference / "paul2015_curves.csv.gz")
    settings = {"knots": knots, "smoothing": "shared", "offset": "library", "dispersion": "gene"}
    fit = gc.fit_lineages(read_set(data, "paul2015"), "pseudotime", "lineage", **settings)
    ours = fit.predict(newdata=curves[["lineage", "time"]].drop_duplicates())
    curves = curves.set_index("gene").loc[fit.genes.index].reset_index()
    se_errors = (ours["se"] / curves["se"] - 1).abs().groupby(ours["gene"]).max()
    row(
        "points within 0.05 SE",
        ((ours["link"] - curves["link"]).abs() < 0.05 * curves["se"]).mean(),
    )
    row(
        "genes with theta within 1%",
        ((fit.genes["theta"] / genes["theta"] - 1).abs() < 0.01).mean(),
    )
    row("genes with every SE within 3%", (se_errors < 0.03).mean())
    row("genes with edf within 0.1", ((fit.genes["edf"] - genes["edf"]).abs() < 0.1).mean())
    row("genes with an association p-value", fit.test_association()["pvalue"].count())
    for test in ("tradeseq", "calibrated"):
        start = fit.test_start_vs_end(test=test)["stat"].corr(
            genes["startVsEndTest_stat"], "spearman"
        )
        end = fit.test_end(test=test)["stat"].corr(genes["diffEndTest_stat"], "spearman")
        row(f"Spearman, {test}: start vs end, end", start, end)


def donor_splits(data: Path) -> None:
    cells = read_set(data, "bone_marrow")
    donors = sorted(cells.obs["donor"].unique())
    for donor in ("donor", False):
        tables = []
        for others in combinations(donors[1:], 3):
            half = cells.obs["donor"].isin([donors[0], *others])
            tables.append(gc.fit_lineages(cells, condition=half, donor=donor).test_condition())
        calls = np.array([(table["padj"] < 0.05).sum() for table in tables])
        row(
            f"35 splits, donor={donor}",
            f"calls: median {np.median(calls)}, mean {calls.mean():.2f}, most {calls.max()}",
        )


def sclane(data: Path) -> None:
    cells = read_set(data, "sclane_sim")
    truth = pd.read_csv(data / "sclane_sim" / "truth.csv", index_col=0, keep_default_na=False).loc[
        cells.var_names
    ]
    called, null = gc.fit_lineages(cells).test_association()["padj"] < 0.05, ~truth.any(axis=1)
    for name, true in (("is_de", truth["is_de"] == 1), ("any flag", ~null)):
        row(f"sclane_sim, {name}", f"{(called & true).sum()} of {true.sum()} found")
    row("sclane_sim, null", f"{(called & null).sum()} of {called.sum()} calls")


if __name__ == "__main__":
    data_folder, reference_folder = map(Path, sys.argv[1:3])
    tradeseq_agreement(data_folder, reference_folder)
    donor_splits(data_folder)
    sclane(data_folder)
