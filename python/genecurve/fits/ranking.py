"""The supplementary table of a paper: every gene's results, with clear, large changes first."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..stats.results import ALPHA, EffectColumns


def row_columns(test: pd.DataFrame, comparison: Any, mean: np.ndarray) -> dict[str, np.ndarray]:
    """What a row of the table shows of its own test, which has a shrunken effect.

    `mean` is each gene's, at the typical depth.
    """
    names = EffectColumns.of(test)
    assert names is not None
    shown = [*names, f"shrunk_{names.value}", "pvalue", "log10_pvalue", "padj", "status"]
    return {
        "comparison": np.broadcast_to(np.asarray(comparison, dtype=object), len(test)),
        "mean": mean,
        **{name: test[name].to_numpy() for name in shown},
    }


def check_rows(tests: Mapping[str, pd.DataFrame], genes: pd.Index) -> None:
    for name, table in tests.items():
        if not table.index.equals(genes):
            raise ValueError(
                f"The test {name!r} must have a row for each gene, in the fit's order."
            )


def ranked_table(
    rows: pd.DataFrame, owners: np.ndarray, tests: Mapping[str, pd.DataFrame], by_tests: bool
) -> pd.DataFrame:
    """Each gene's rows with its tests beside them, and the genes in order.

    The index is the position of each row's gene, which its name cannot tell if names repeat.

    Parameters
    ----------
    rows, owners
        A row per gene and curve or contrast, and the position of each row's gene.
    tests
        Tables with a row per gene.
    by_tests
        Whether genes are ranked by those, or by their own rows.
    """
    n_genes = owners.max(initial=-1) + 1
    own_size, own_log_p = _clear_size(rows), _log_pvalues(rows)
    size, log_p = np.full(n_genes, -1.0), np.full(n_genes, np.inf)
    if by_tests and tests:
        size = np.max([_clear_size(table) for table in tests.values()], axis=0)
        log_p = np.min([_log_pvalues(table) for table in tests.values()], axis=0)
    else:
        np.maximum.at(size, owners, own_size)
        np.minimum.at(log_p, owners, own_log_p)
    order = np.lexsort((own_log_p, -own_size, owners, log_p[owners], -size[owners]))

    beside: dict[str, np.ndarray] = {}
    for name, table in tests.items():
        effect = EffectColumns.of(table)
        shown = [
            *([effect.value, "comparison"] if effect else []),
            "pvalue",
            "padj",
            "padj_overlap",
        ]
        beside |= {f"{own}_{name}": table[own].to_numpy()[owners] for own in shown if own in table}
    table = pd.concat([rows.reset_index(drop=True), pd.DataFrame(beside)], axis=1)
    return table.iloc[order].set_axis(owners[order])


def ranking(table: pd.DataFrame) -> np.ndarray:
    """The positions of a test's rows, in the order of a ranked table."""
    return np.lexsort((_log_pvalues(table), -_clear_size(table)))


def _clear_size(table: pd.DataFrame) -> np.ndarray:
    """The least that the effect can be by its interval, or -1 if the gene is not significant.

    A large effect that rests on a few counts has an interval that reaches near zero, and a tiny
    one that is certain stays tiny. So neither leads.
    """
    significant = table["padj"].to_numpy() < ALPHA if "padj" in table else True
    least = np.zeros(len(table))
    if names := EffectColumns.of(table):
        least = np.fmax(np.fmax(table[names.lower].to_numpy(), -table[names.upper].to_numpy()), 0)
    return np.where(significant, least, -1)


def _log_pvalues(table: pd.DataFrame) -> np.ndarray:
    if "log10_pvalue" not in table:
        return np.zeros(len(table))
    return np.nan_to_num(table["log10_pvalue"].to_numpy(), nan=np.inf, posinf=np.inf)
