"""Rubin's rules, for results that differ because an input is uncertain."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import log_ndtr, ndtri_exp

from .bands import critical_values
from .results import Scale, benjamini_hochberg


def _between(values: np.ndarray) -> np.ndarray:
    return (1 + 1 / len(values)) * values.var(axis=0, ddof=1)


def pool_estimates(
    values: np.ndarray, ses: np.ndarray, level: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean over the first axis, its SE, and the half-width of its interval."""
    between = _between(values)
    total = (ses**2).mean(axis=0) + between
    df = (len(values) - 1) / np.maximum(between / total, 1e-3) ** 2
    return values.mean(axis=0), np.sqrt(total), np.sqrt(total) * critical_values(level, df)


def pool_log_pvalues(log_pvalues: np.ndarray) -> np.ndarray:
    """The mean z-score over its total SD (Licht 2010). Fits that agree give their own p-value."""
    z = -ndtri_exp(np.minimum(log_pvalues, -1e-12))
    return log_ndtr(-z.mean(axis=0) / np.sqrt(1 + _between(z)))


def pool_tables(tables: Sequence[pd.DataFrame], scale: Scale, level: float) -> pd.DataFrame:
    """Pools the overall test, and each part that has been appended to it."""
    pooled = tables[0].copy()
    for suffix in [name[6:] for name in pooled if name.startswith("pvalue")]:

        def stacked(name: str, suffix: str = suffix) -> np.ndarray:
            return np.array([table[name + suffix] for table in tables])

        log_p = pool_log_pvalues(stacked("log10_pvalue") * np.log(10))
        statuses, effects = stacked("status"), stacked(scale.name)
        columns = {
            "stat": stacked("stat").mean(axis=0),
            "df": stacked("df").mean(axis=0),
            "pvalue": np.exp(log_p),
            "log10_pvalue": log_p / np.log(10),
            "padj": benjamini_hochberg(np.exp(log_p)),
            scale.name: effects.mean(axis=0),
            "status": statuses[(statuses != "ok").argmax(axis=0), np.arange(len(pooled))],
        }
        if "se" + suffix in pooled:
            # Effects of different comparisons cannot be averaged, so then none is given.
            names = stacked("comparison")
            agreed = (names == names[0]).all(axis=0)
            effect, se, margin = np.where(
                agreed, pool_estimates(effects, stacked("se"), level), np.nan
            )
            columns |= {
                scale.name: effect,
                "se": se,
                "lower": effect - margin,
                "upper": effect + margin,
            }
            columns["comparison"] = np.where(agreed, names[0], None)
            unsure = ~agreed & (columns["status"] == "ok")
            columns["status"] = np.where(unsure, "strongest comparison varies", columns["status"])
        for name, values in columns.items():
            pooled[name + suffix] = values
    return pooled
