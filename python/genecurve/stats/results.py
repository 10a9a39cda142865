"""The tables that tests and predictions return."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Scale:
    """What an effect's column is called, and what turns a difference of links into it."""

    name: str
    factor: float


LOG2, LINEAR = Scale("log2_fold_change", 1 / np.log(2)), Scale("difference", 1.0)


def benjamini_hochberg(pvalues: np.ndarray) -> np.ndarray:
    """Missing p-values stay missing, and do not count as tests."""
    known = np.flatnonzero(~np.isnan(pvalues))
    order = known[np.argsort(pvalues[known])[::-1]]
    adjusted = np.full(len(pvalues), np.nan)
    ranks = np.arange(len(order), 0, -1)
    adjusted[order] = np.minimum.accumulate(pvalues[order] * (len(order) / ranks))
    return adjusted


def result_table(
    status: pd.Series,
    stat: np.ndarray,
    df: np.ndarray,
    log_pvalue: np.ndarray,
    effects: Mapping[str, np.ndarray],
) -> pd.DataFrame:
    pvalue = np.exp(log_pvalue)
    columns = {
        "stat": stat,
        "df": np.where(np.isnan(stat), np.nan, df),
        "pvalue": pvalue,
        "log10_pvalue": log_pvalue / np.log(10),
        "padj": benjamini_hochberg(pvalue),
        **effects,
        "status": status.to_numpy(copy=True),
    }
    return pd.DataFrame(columns, index=status.index)


def with_parts(overall: pd.DataFrame, parts: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """The overall table, then each part's columns with its name appended."""
    suffixed = [table.add_suffix(f"_{name}") for name, table in parts.items()]
    return pd.concat([overall, *suffixed], axis=1)


def long_table(
    genes: pd.Index, places: pd.DataFrame, columns: Mapping[str, np.ndarray]
) -> pd.DataFrame:
    """A row per gene and place, from arrays of genes by places."""
    table = {"gene": np.repeat(genes.to_numpy(), len(places))}
    table |= {name: np.tile(column.to_numpy(), len(genes)) for name, column in places.items()}
    table |= {name: values.ravel() for name, values in columns.items()}
    return pd.DataFrame(table, copy=False)


def signed_range(curves: list[np.ndarray]) -> np.ndarray:
    """Each gene's largest range on any curve, negative if the peak comes before the trough."""
    ranges = np.column_stack(
        [
            np.ptp(links, axis=1) * np.where(links.argmax(axis=1) < links.argmin(axis=1), -1, 1)
            for links in curves
        ]
    )
    return ranges[np.arange(len(ranges)), np.abs(ranges).argmax(axis=1)]


def with_empirical_pvalues(table: pd.DataFrame, null_log10: np.ndarray) -> pd.DataFrame:
    """Each p-value becomes the share of these null p-values that are as small."""
    null, own = np.sort(null_log10[~np.isnan(null_log10)]), table["log10_pvalue"].to_numpy()
    # A shuffle that leaves the labels as they were must tie, whatever the rounding.
    below = np.searchsorted(null, own * (1 - 1e-6), side="right")
    pvalue = np.where(np.isnan(own), np.nan, (1 + below) / (1 + len(null)))
    return table.assign(
        pvalue=pvalue, log10_pvalue=np.log10(pvalue), padj=benjamini_hochberg(pvalue)
    )
