"""What `compare_progression` returns."""

from functools import cached_property
from typing import Any, get_args

import numpy as np
import pandas as pd

from ... import saving
from ...aliases import Band, Levels, Path
from ...data.trajectory import find_levels
from ...messages import NothingToCompareError, check_choice, check_fraction
from ...report import view_of
from ...report.plain import as_html, as_text, write_plain_report
from ...stats.bands import critical_values
from ...stats.clustered import Estimate
from ...stats.results import benjamini_hochberg
from ...status import Status
from .comparisons import (
    Densities,
    Response,
    Samples,
    clearest_difference,
    log2_odds,
    mean_times,
    pairs_of,
)
from .summaries import Summaries

_LEVEL = 0.95


class Progression:
    """Where each condition's cells lie along each lineage, with donors as the replicates.

    Attributes
    ----------
    lineages, conditions
        Their names.
    notes
        What was decided or left out on the user's behalf.
    settings
        The options that the model was called with.
    """

    def __init__(
        self,
        lineages: list[str],
        samples: Samples,
        summaries: Summaries,
        time_name: str,
        notes: list[str],
    ) -> None:
        self.lineages, self.conditions = lineages, samples.conditions
        self.time_name, self.notes = time_name, notes
        self.settings: dict[str, Any] = {}
        self._samples, self._summaries = samples, summaries
        self._answers: dict[str, pd.DataFrame] = {}  # The standard tests of a loaded fit.

    @property
    def samples(self) -> pd.DataFrame:
        """A row per lineage, donor and condition: its `cells`, `mean_time` and `share` of fates."""
        samples, summaries, n_lineages = self._samples, self._summaries, len(self.lineages)
        return pd.DataFrame(
            {
                "lineage": np.repeat(self.lineages, len(samples.donor)),
                "donor": np.tile(np.array(samples.donors)[samples.donor], n_lineages),
                "condition": np.tile(np.array(self.conditions)[samples.condition], n_lineages),
                "cells": summaries.cells.ravel(),
                "mean_time": summaries.mean_times.ravel(),
                "share": summaries.shares.ravel(),
            }
        )

    def test_progression(
        self, *, conditions: Levels | None = None, level: float = _LEVEL
    ) -> pd.DataFrame:
        """Are the cells of one condition further along a lineage than those of another?

        Parameters
        ----------
        conditions
            Only these, with the reference first.

        Returns
        -------
        A row per lineage. `difference` is in the cells' mean time, and is negative for a delay. Of
        several conditions, `comparison` names the two that differ most clearly; the p-value and the
        interval allow for that choice. `pvalue_density` is for any difference between the
        densities, such as a pile-up midway. Each condition's `mean_time_` follows.

        Examples
        --------
        >>> moved.test_progression()
        """
        chosen = self._chosen(conditions)
        if conditions is None and level == _LEVEL and "progression" in self._answers:
            return self._answers["progression"].copy()
        columns = {"pvalue_density": [own.pvalue(chosen) for own in self._densities]}
        for position in chosen:
            means = [own.estimate(position).value[0] for own in self._mean_times]
            columns[f"mean_time_{self.conditions[position]}"] = means
        return self._table(self._mean_times, chosen, level, "difference", columns)

    def test_fates(
        self, *, conditions: Levels | None = None, level: float = _LEVEL
    ) -> pd.DataFrame:
        """Does a larger share of the cells take a lineage in one condition than in another?

        Cells count for as much as their weights say about their fate, so those on the trunk do not.

        Returns
        -------
        A row per lineage, as from `test_progression`. `log2_odds_ratio` is of this fate against all
        others. Each condition's `share_` is the mean of its samples'.

        Examples
        --------
        >>> moved.test_fates()
        """
        chosen = self._chosen(conditions)
        if len(self.lineages) < 2:
            raise NothingToCompareError("Fates need two or more lineages, but there is one.")
        if conditions is None and level == _LEVEL and "fates" in self._answers:
            return self._answers["fates"].copy()
        samples, summaries = self._samples, self._summaries
        odds = [log2_odds(samples, summaries, own) for own in range(len(self.lineages))]
        shares = pd.DataFrame(summaries.shares.T).groupby(samples.condition).mean()
        columns = {f"share_{self.conditions[own]}": list(shares.loc[own]) for own in chosen}
        return self._table(odds, chosen, level, "log2_odds_ratio", columns)

    def density(
        self, lineages: Levels | None = None, *, level: float = _LEVEL, band: Band = "pointwise"
    ) -> pd.DataFrame:
        """How each condition's cells are spread along a lineage: the mean over its donors.

        Returns
        -------
        A row per lineage, condition and time, with the `density`, its `se`, `lower` and `upper`.
        Each curve has an area of 1.

        Examples
        --------
        >>> moved.density("1")
        """
        contrasts = {name: (position, None) for position, name in enumerate(self.conditions)}
        table = self._curves(lineages, "condition", contrasts, "density", level, band)
        # Adjusting for covariates can take a mean below zero.
        return table.assign(**table[["density", "lower", "upper"]].clip(lower=0))

    def difference(
        self,
        lineages: Levels | None = None,
        *,
        conditions: Levels | None = None,
        level: float = _LEVEL,
        band: Band = "pointwise",
    ) -> pd.DataFrame:
        """Where do one condition's cells pile up, or go missing?

        Returns
        -------
        A row per lineage, `comparison` and time, with the densities' `difference`, its `se`,
        `lower` and `upper`.

        Examples
        --------
        >>> moved.difference(band="simultaneous").query("lower > 0 or upper < 0")
        """
        contrasts = {self._samples.name(*pair): pair for pair in pairs_of(self._chosen(conditions))}
        return self._curves(lineages, "comparison", contrasts, "difference", level, band)

    def standard_tests(self) -> dict[str, pd.DataFrame]:
        """`progression` and, with several lineages, `fates`."""
        tests = {"progression": self.test_progression()}
        return tests | ({"fates": self.test_fates()} if len(self.lineages) > 1 else {})

    def table(self) -> pd.DataFrame:
        """Both tests for a paper: a row per lineage, with the test's name after each column.

        Examples
        --------
        >>> moved.table().to_csv("progression.tsv", sep="\\t", index=False)
        """
        tests = [own.add_suffix(f"_{name}") for name, own in self.standard_tests().items()]
        return pd.concat(tests, axis=1).reset_index()

    def save(self, path: Path) -> None:
        """Write the samples' summaries and the tests, for `gc.load`."""
        saving.save(self, path)

    def report(self, path: Path = "report.html") -> None:
        """Write one offline page with the tests, the densities and the methods."""
        write_plain_report(view_of(self), path)

    def with_data(self, data: Any) -> "Progression":
        """As it is: nothing here needs counts."""
        return self

    def __repr__(self) -> str:
        return as_text(view_of(self))

    def _repr_html_(self) -> str:
        return as_html(view_of(self))

    @cached_property
    def _mean_times(self) -> list[Response]:
        positions = range(len(self.lineages))
        return [mean_times(self._samples, self._summaries, own) for own in positions]

    @cached_property
    def _densities(self) -> list[Densities]:
        return [Densities(own, self._summaries, at) for at, own in enumerate(self._mean_times)]

    def _chosen(self, conditions: Levels | None) -> list[int]:
        if len(chosen := find_levels("condition", self.conditions, conditions)) < 2:
            raise ValueError("conditions must name two or more to compare.")
        return chosen

    def _table(
        self,
        responses: list[Response],
        conditions: list[int],
        level: float,
        effect: str,
        columns: dict[str, list[float]],
    ) -> pd.DataFrame:
        check_fraction("level", level)
        rows = [clearest_difference(own, conditions, level) for own in responses]
        table = pd.DataFrame(rows, pd.Index(self.lineages, name="lineage"))
        pvalues = table["pvalue"].to_numpy()
        status = np.where(np.isnan(pvalues), Status.TOO_FEW_SAMPLES.label, Status.OK.label)
        table = table.rename(columns={"value": effect})
        return table.assign(padj=benjamini_hochberg(pvalues), **columns, status=status)

    def _curves(
        self,
        lineages: Levels | None,
        key: str,
        contrasts: dict[str, Any],
        name: str,
        level: float,
        band: Band,
    ) -> pd.DataFrame:
        check_fraction("level", level)
        check_choice("band", band, get_args(Band))
        parts = []
        for position in find_levels("lineage", self.lineages, lineages):
            densities = self._densities[position]
            length = np.array([densities.path_length]) if band == "simultaneous" else None
            for label, contrast in contrasts.items():
                found = densities.estimate(*contrast)
                places = {"lineage": self.lineages[position], key: label, "time": densities.times}
                parts.append(
                    pd.DataFrame(places | {name: found.value} | _band(found, level, length))
                )
        return pd.concat(parts, ignore_index=True)


def _band(found: Estimate, level: float, length: np.ndarray | None) -> dict[str, np.ndarray]:
    reach = found.se * critical_values(level, np.array([found.df]), length)
    return {"se": found.se, "lower": found.value - reach, "upper": found.value + reach}
