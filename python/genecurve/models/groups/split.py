"""One fit of groups for each cell type."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ...data.depth import DepthRecipe
from ...data.matrix import Matrix
from ...data.observations import Observations, labels, refuse
from ...data.prepare import Prepared
from ...design.groups import names_levels
from ...fits.questions import Question
from ...fits.stacked import StackedFits
from ...messages import unknown
from ...quality.assessment import Quality, stacked
from ...stats.results import benjamini_hochberg
from ...status import Status
from .fit import GroupContrast, GroupFit


class SplitGroupFit(StackedFits[GroupFit]):
    """A `GroupFit` for each level of `split_by`: `fit["B cells"]`.

    Attributes
    ----------
    fits
        By level.
    skipped
        The levels that could not be fitted, and why.
    """

    def __init__(
        self,
        split_by: str,
        fits: dict[str, GroupFit],
        skipped: dict[str, str],
        notes: list[str],
        order: np.ndarray | None = None,
    ) -> None:
        """`order` puts the fits' samples, one fit after another, in the order of the data."""
        self.split_by, self.fits, self.skipped = split_by, fits, skipped
        self._notes, self._order, self.settings = notes, order, {}

    @property
    def settings(self) -> dict[str, Any]:
        return self._settings

    @settings.setter
    def settings(self, settings: dict[str, Any]) -> None:
        """Each level's fit has the same, as if it had been made alone."""
        self._settings = settings
        for fit in self.fits.values() if settings else ():
            fit.settings = settings | {"split_by": None}

    @property
    def set_genes(self) -> pd.DataFrame:
        """Every level's `Fit.set_genes`, stacked, with the level as the first column."""
        return self._of_each(lambda fit: fit.set_genes).reset_index(drop=True)

    def __getitem__(self, level: Any) -> GroupFit:
        if str(level) in self.skipped:
            raise ValueError(f"{str(level)!r} was not fitted. {self.skipped[str(level)]}")
        if str(level) not in self.fits:
            raise unknown(self.split_by, level, self.fits)
        return self.fits[str(level)]

    @property
    def notes(self) -> list[str]:
        own = {level: fit.notes for level, fit in self.fits.items()}
        return [
            *self._notes,
            *(f"{level!r} was not fitted. {why}" for level, why in self.skipped.items()),
            *(f"{level}: {note}" for level, notes in own.items() for note in notes),
        ]

    def test(
        self,
        contrast: GroupContrast | None = None,
        *,
        min_log2_fold_change: float = 0.0,
        shrink: bool = False,
        **options: Any,
    ) -> pd.DataFrame:
        """Every level's `GroupFit.test`, which also takes the other `options`.

        Returns
        -------
        The tables stacked, with the level as the first column. `padj` corrects within a level, and
        `padj_overall` over all of them. A level that lacks a compared group has the status "no such
        comparison".

        Examples
        --------
        >>> by_type.test(("condition", "treated", "control")).query("padj_overall < 0.05")
        """
        options |= {"min_log2_fold_change": min_log2_fold_change, "shrink": shrink}
        tables, errors = {}, []
        for level, fit in self.fits.items():
            try:
                tables[level] = fit.test(self._translated(contrast, fit), **options)
            except ValueError as error:
                errors.append(error)
                tables[level] = fit.genes.filter(["symbol"]).assign(
                    status=Status.NO_SUCH_COMPARISON.label
                )
        if len(errors) == len(tables):
            raise errors[0]
        table = self._stacked(tables)
        table.attrs = next(own.attrs for own in tables.values() if "pvalue" in own)
        counted = table["pvalue"].where(table["padj"].notna().to_numpy())
        return table.assign(padj_overall=benjamini_hochberg(counted.to_numpy()))

    def _ranked(self, tests: Mapping[str, pd.DataFrame] | None = None) -> pd.DataFrame:
        tables = {}
        for level, fit in self.fits.items():
            own = {name: test[test[self.split_by] == level] for name, test in (tests or {}).items()}
            # A level that lacks a compared group has no rows for that comparison.
            lacks = Status.NO_SUCH_COMPARISON.label
            own = {name: test for name, test in own.items() if (test["status"] != lacks).any()}
            if own or not tests:
                tables[level] = fit._ranked_beside_tests(own)
        return self._fullest._without_repeats(self._stacked(tables), tests)

    def _quality(self, n_genes: int) -> Quality:
        return stacked(
            {level: fit._quality(n_genes) for level, fit in self.fits.items()}, self.split_by
        )

    def _standard_questions(self) -> dict[str, Question]:
        return self._fullest._standard_questions()

    @property
    def _fullest(self) -> GroupFit:
        return max(self.fits.values(), key=lambda fit: len(fit.design.names))

    def _join_observations(self, tables: list[pd.DataFrame]) -> pd.DataFrame:
        joined = pd.concat(tables)
        return joined if self._order is None else joined.iloc[self._order]

    def _translated(self, contrast: Any, fit: GroupFit) -> Any:
        """Coefficients are those of the fullest design. In one that lacks a factor's reference
        level, the same name would mean another comparison.
        """
        if contrast is None or names_levels(contrast):
            return contrast
        full = self._fullest.design
        if fit.design.names == full.names:
            return contrast
        rows = full.contrast(contrast, {}).rows
        terms = list(np.array(full.term_of_column)[rows.any(axis=0)])
        theirs, own = full.columns(terms), fit.design.columns(terms)
        if [full.names[j] for j in theirs] != [fit.design.names[j] for j in own]:
            raise ValueError("The contrast needs levels that are missing.")
        translated = np.zeros((len(rows), len(fit.design.names)))
        translated[:, own] = rows[:, theirs]
        return contrast if isinstance(contrast, str) else translated


def fit_each(
    fit: Callable[[Prepared, DepthRecipe, pd.DataFrame], GroupFit],
    prepared: Prepared,
    recipe: DepthRecipe,
    frame: pd.DataFrame,
    split_by: Any,
) -> SplitGroupFit:
    dataset, observations = prepared.dataset, prepared.observations
    column = observations.column("split_by", split_by)
    refuse("split_by", column, column.isna(), "is missing")
    name, levels = column.name if isinstance(column.name, str) else "split", labels(column)
    if name in frame:
        raise ValueError(f"{name!r} cannot be both split_by and in the formula.")
    fits, skipped, relative = {}, {}, dataset.relative_offsets
    for code, level in enumerate(levels.categories):
        rows = np.flatnonzero(levels.codes == code)
        own = replace(
            dataset,
            matrix=Matrix(dataset.matrix.values[rows], prepared.scheduler),
            observations=Observations(observations.obs.iloc[rows]),
            layers={},
            raw=None,
            relative_offsets=None if relative is None else relative[rows],
            missing=None if dataset.missing is None else dataset.missing[rows],
        )
        variables = frame.iloc[rows].reset_index(drop=True)
        for factor in variables.select_dtypes("category"):
            variables[factor] = variables[factor].cat.remove_unused_categories()
        try:
            fits[level] = fit(
                replace(prepared, dataset=own, notes=[]), recipe.of_rows(own, rows), variables
            )
        except ValueError as error:
            skipped[level] = str(error)
    if not fits:
        level, why = next(iter(skipped.items()))
        raise ValueError(f"No level of {name!r} can be fitted. For {level!r}: {why}")
    rows = np.concatenate([np.flatnonzero(levels == level) for level in fits])
    return SplitGroupFit(name, fits, skipped, prepared.notes, np.argsort(rows))
