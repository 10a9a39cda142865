"""Steps, bends or shapes in each of several conditions, and whether their timing differs."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..._native import core
from ...aliases import Levels
from ...data.trajectory import find_levels
from ...engines.series.problem import SeriesProblem
from ...engines.series.timing import KINDS, Delays, cells_of, compare_timing
from ...fits.questions import Question
from ...fits.series_fit import SeriesFit
from ...fits.stacked import StackedFits
from ...messages import unknown
from ...quality.labelling import Labelling, joined
from ...stats.results import pvalue_columns
from ...status import Status, labels_of, unless_failed

# A fit, with the profiles of its changes if cells of time were given for them.
Fitted = tuple[SeriesFit, np.ndarray | None]
_LEVEL = 0.95


class ConditionFits(StackedFits[SeriesFit]):
    """A fit of steps, bends or shapes for each condition: `fit["treated"]`.

    `genes`, `changes`, `segments`, `breaks`, `table` and `predict` stack the conditions' own, with
    a first column `condition`. `padj` corrects within each condition.

    Attributes
    ----------
    fits
        By condition. The first is the reference.
    """

    split_by = "condition"

    def __init__(
        self, fits: dict[str, SeriesFit], delays: dict[str, Delays], notes: list[str]
    ) -> None:
        self.fits, self._delays, self._notes, self.settings = fits, delays, notes, {}

    def __getitem__(self, condition: Any) -> Any:
        if str(condition) not in self.fits:
            raise unknown("condition", condition, self.fits)
        fit = self.fits[str(condition)]
        fit.settings = self.settings
        return fit

    @property
    def dataset(self) -> Any:
        return self._members[0].dataset

    @property
    def notes(self) -> list[str]:
        own = [f"{name}: {note}" for name, fit in self.fits.items() for note in fit.notes]
        return [*self._notes, *own]

    @property
    def changes(self) -> pd.DataFrame:
        return self._of_each(lambda fit: fit.changes).reset_index(drop=True)

    @property
    def segments(self) -> pd.DataFrame:
        return self._of_each(lambda fit: fit.segments).reset_index(drop=True)

    @property
    def path(self) -> pd.DataFrame:
        return self._of_each(lambda fit: fit.path).reset_index(drop=True)

    @property
    def breaks(self) -> pd.DataFrame:
        return self._of_each(lambda fit: fit.breaks).reset_index(drop=True)

    def __dir__(self) -> list[str]:
        """Of the stacked tables, only those that this kind of fit has."""
        lacking = {"changes", "segments", "path", "breaks", "test_break"} - set(
            dir(self._members[0])
        )
        return [name for name in super().__dir__() if name not in lacking]

    def test_break(self, **options: Any) -> pd.DataFrame:
        """Every condition's `SegmentedFit.test_break`, stacked."""
        return self._of_each(lambda fit: fit.test_break(**options))

    def test_timing(self, condition: Any = None) -> pd.DataFrame:
        """Whether a gene steps or bends at another time than it does in the first condition.

        It compares the clearest change that the two conditions share in kind and direction, by a
        likelihood ratio that lets every level and slope differ.

        Parameters
        ----------
        condition
            The one to compare with the first. By default every other is, and each gene gets the
            one with the least p-value, corrected for that choice.

        Returns
        -------
        A row per gene. `change` says what was compared, and `time` when that is in the first
        condition. `delay` is how much later it is in the other, between `lower` and `upper` at
        95%, in the unit of time. `stat` is the deviance that one shared time would lose, with its
        `pvalue` and `padj`. A gene without such a change has the status "no shared change".

        Examples
        --------
        >>> by_diet.test_timing().query("padj < 0.05")
        """
        names = list(self._delays) if condition is None else [str(condition)]
        if names[0] not in self._delays:
            raise unknown("condition", condition, self._delays)
        stacked, first = np.array([self._delays[name] for name in names]), self._members[0]
        log_ps = stacked[:, -1]
        best = np.nan_to_num(log_ps, nan=1).argmin(axis=0)
        own = Delays(*stacked[best, :, np.arange(len(best))].T)
        is_tested = ~np.isnan(own.log_pvalue)
        comparisons = np.array([f"{name} vs {self.levels[0]}" for name in names], dtype=object)
        status = np.where(
            is_tested, Status.OK, unless_failed(first._status, Status.NO_SHARED_CHANGE)
        )
        columns = {
            "stat": own.stat,
            **pvalue_columns(
                core.log_any_of(own.log_pvalue, np.maximum((~np.isnan(log_ps)).sum(axis=0), 1))
            ),
            **{name: getattr(own, name) for name in ("delay", "lower", "upper", "time")},
            "change": np.array([*KINDS, None])[np.nan_to_num(own.kind, nan=-1).astype(int)],
            "comparison": np.where(is_tested, comparisons[best], np.array(None)),
            "status": labels_of(status),
        }
        return first._presented(pd.DataFrame(columns, first._gene_index))

    def _levels_and_conditions(self, conditions: Levels | None) -> tuple[list[str], None]:
        chosen = find_levels("condition", self.levels, conditions)
        return [self.levels[position] for position in chosen], None

    def _ranked(self, tests: Mapping[str, pd.DataFrame] | None = None) -> pd.DataFrame:
        shared = {} if tests else self.standard_tests()

        def own_rows(fit: SeriesFit) -> dict[str, pd.DataFrame]:
            name = self.levels[self._members.index(fit)]
            chosen = tests or fit.standard_tests() | shared
            return {
                key: test[test["condition"] == name].drop(columns="condition")
                if "condition" in test
                else test
                for key, test in chosen.items()
            }

        return self._of_each(lambda fit: fit._ranked(own_rows(fit)))

    def _labelling(self) -> Labelling:
        return joined({name: self[name]._labelling() for name in self}, self.split_by)

    def _fitted_together(self) -> list[list[Any]]:
        members = [self[name] for name in self]
        members[0]._call = getattr(self, "_call", None)
        return [members]

    def _standard_questions(self) -> dict[str, Question]:
        return {"timing": Question("test_timing")}

    def _join_observations(self, tables: list[pd.DataFrame]) -> pd.DataFrame:
        """A shared baseline appears once, as the first condition has it."""
        order = np.concatenate([fit.series.order for fit in self._members])
        return pd.concat(tables).iloc[np.unique(order, return_index=True)[1]]


def fit_each(
    fit: Callable[[SeriesProblem, np.ndarray | None], Fitted],
    whole: SeriesProblem,
    parts: dict[str | None, SeriesProblem],
    for_bends: bool,
) -> Any:
    """The one fit or, with conditions, their `ConditionFits`."""
    try:
        if None in parts:
            return fit(parts[None], None)[0]
        cells, fitted = cells_of(whole.series, for_bends), {}
        for name, problem in parts.items():
            try:
                fitted[str(name)] = fit(problem, cells)
            except ValueError as error:
                raise ValueError(f"In the condition {name!r}: {error}") from error
    finally:
        whole.scheduler.finish()
        whole.dataset.matrix.release()
    (_, (reference, profiles)), *others = fitted.items()
    delays = {}
    for name, (other, theirs) in others:
        assert profiles is not None
        assert theirs is not None
        # Each condition estimates its own noise, beside a bend's four parameters.
        df = sum(
            max(len(own.series.time) - own.series.covariates.shape[1] - 4, 1)
            for own in (reference, other)
        )
        delays[name] = compare_timing(profiles, theirs, cells, len(whole.genes), df, _LEVEL)
    return ConditionFits({name: own for name, (own, _) in fitted.items()}, delays, whole.notes)
