"""Rubin's rules, for results that differ because an input is uncertain."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import log_ndtr, ndtri_exp

from ..status import Status
from .bands import critical_values
from .results import pvalue_columns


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


def pool_tables(
    tables: Sequence[pd.DataFrame], effect_name: str, level: float, are_ranges: bool = False
) -> pd.DataFrame:
    """Pools the overall test, and each part that has been appended to it.

    Effects of different comparisons cannot be averaged, unless they `are_ranges` and so unsigned.
    """
    pooled = tables[0].copy()
    for suffix in [name.removeprefix("pvalue") for name in pooled if name.startswith("pvalue")]:

        def stacked(name: str, suffix: str = suffix) -> np.ndarray:
            return np.array([table[name + suffix] for table in tables])

        pvalues = pvalue_columns(pool_log_pvalues(stacked("log10_pvalue") * np.log(10)))
        pooled[[name + suffix for name in pvalues]] = np.column_stack(list(pvalues.values()))
        if f"status{suffix}" not in pooled:  # A second p-value, with no effect of its own.
            continue
        names, statuses = stacked("comparison"), stacked("status")
        agreed = (names == names[0]).all(axis=0) | are_ranges
        estimates = pool_estimates(stacked(effect_name), stacked("se"), level)
        effect, se, margin = np.where(agreed, estimates, np.nan)
        status = statuses[(statuses != "ok").argmax(axis=0), np.arange(len(pooled))]
        varies = ~agreed & (status == "ok")
        columns = {
            **{name: stacked(name).mean(axis=0) for name in ("stat", "df") if name in pooled},
            effect_name: effect,
            "se": se,
            "lower": np.maximum(effect - margin, 0 if are_ranges else -np.inf),
            "upper": effect + margin,
            "comparison": np.where(agreed, names[0], None),
            "status": np.where(varies, Status.STRONGEST_COMPARISON_VARIES.label, status),
        }
        for name, values in columns.items():
            pooled[name + suffix] = values
    return pooled
