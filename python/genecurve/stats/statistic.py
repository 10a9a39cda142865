"""What every test yields, and the one table that it becomes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from ..families import Family
from ..status import Status, labels_of, unless_failed
from .bands import crossings
from .effects import Effect
from .results import pvalue_columns
from .tails import log_threshold_tail


@dataclass(frozen=True)
class Statistic:
    """Arrays with an entry per gene.

    Attributes
    ----------
    value, df
        The statistic on the chi-square scale, and its mean under the null.
    residual_df
        How well its variance is known. `value / df` is an F statistic on these.
    comparison
        The name of the curve or comparison that the effect is of.
    columns
        More columns for the table.
    """

    status: np.ndarray
    value: np.ndarray
    df: np.ndarray
    residual_df: np.ndarray
    log_pvalue: np.ndarray
    effect: Effect | None = None
    comparison: np.ndarray | str | None = None
    columns: Mapping[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def untested(cls, status: np.ndarray, reason: Status) -> "Statistic":
        value, df, residual_df, log_p = np.full((4, len(status)), np.nan)
        return cls(
            unless_failed(status, reason), value, df, residual_df, log_p, Effect.missing(len(df))
        )

    def without(self, genes: np.ndarray, reason: Status) -> "Statistic":
        """With no test of the genes in this mask."""
        blank = np.where(genes, np.nan, 0)
        return replace(
            self,
            status=unless_failed(self.status, reason, genes),
            value=self.value + blank,
            log_pvalue=self.log_pvalue + blank,
            effect=self.effect and Effect(*self.effect.as_array() + blank),
        )

    def beyond(
        self, threshold: float, n_candidates: int = 1, length: np.ndarray | float = 0.0
    ) -> "Statistic":
        """The test that the effect exceeds a threshold (McCarthy and Smyth 2009).

        The effect was the largest of `n_candidates`, each searched along a path of this `length`.
        """
        if threshold == 0 or self.effect is None:
            return self
        se, df = np.maximum(self.effect.se, 1e-12), np.minimum(self.residual_df, 1e8)
        root, allowance = np.abs(self.effect.value) / se, threshold / se
        with np.errstate(divide="ignore", invalid="ignore"):
            searched = np.log(crossings(root - allowance, np.asarray(length), df))
            log_p = np.logaddexp(log_threshold_tail(root, allowance, df), searched)
        log_p = np.nan_to_num(log_p, nan=0)  # A gene with no effect has none beyond the threshold.
        # No threshold can make the evidence for a change stronger.
        log_p = np.maximum(self.log_pvalue, np.minimum(log_p + np.log(n_candidates), 0))
        value = np.where(np.isnan(log_p), np.nan, np.fmax(root - allowance, 0) ** 2)
        return replace(self, value=value, log_pvalue=log_p)

    def table(self, genes: pd.Index, family: Family, prefixed: bool = False) -> pd.DataFrame:
        return pd.DataFrame(self.table_columns(family, prefixed), genes, copy=False)

    def table_columns(self, family: Family, prefixed: bool = False) -> dict[str, np.ndarray]:
        """A gene whose test gave no p-value gets a status that says so."""
        failed = np.isnan(self.log_pvalue)
        columns = {
            "stat": self.value.copy(),
            "df": np.where(np.isnan(self.value), np.nan, self.df),
            **pvalue_columns(self.log_pvalue),
        }
        if self.effect is not None:
            columns |= self.effect.columns(family, prefixed)
            names = np.broadcast_to(np.asarray(self.comparison, dtype=object), len(failed))
            columns["comparison"] = np.where(np.isnan(self.effect.value), None, names)  # type: ignore[call-overload]
        status = labels_of(unless_failed(self.status, Status.NOT_CONVERGED, failed))
        columns |= {name: own.copy() for name, own in self.columns.items()}
        return {**columns, "status": status}
