"""An additive model's matrix, for its own samples and for new ones."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from ..data.observations import labels
from ..messages import listing
from .confounding import dependent_columns
from .differences import Differences
from .factors import as_number, is_factor, with_levels
from .formula import MOST_COLUMNS, ParsedFormula, evaluate, factors_of, levels_source, variables_of
from .levels import LevelColumns, check_levels
from .ordinary import OrdinaryTerms
from .span import Span
from .terms import Term, build_terms, is_baseline

_MOST_REMEMBERED = 50


@dataclass(eq=False)
class GamDesign:
    """The columns are the intercept, the ordinary terms (standardised), then each other term's."""

    formula: ParsedFormula
    frame: pd.DataFrame  # The variables.
    fixed: np.ndarray  # The samples' rows, without the columns of random terms.
    term_of_column: list[str]
    # What standardised the ordinary terms' columns.
    centres: np.ndarray
    spreads: np.ndarray
    terms: list[Term]  # The smooth and random ones.

    @classmethod
    def build(cls, formula: ParsedFormula, frame: pd.DataFrame, notes: list[str]) -> "GamDesign":
        formula = _with_main_effects(formula, frame, notes)
        ordinary = OrdinaryTerms(formula.ordinary, frame) if formula.ordinary else None
        plain = ordinary.matrix.toarray() if ordinary else np.empty((len(frame), 0))
        centres, spreads = plain.mean(axis=0), plain.std(axis=0) + (np.ptp(plain, axis=0) == 0)
        terms = build_terms(formula.smooths, frame, notes)

        term_of_column = ["Intercept", *(ordinary.terms if ordinary else [])]
        term_of_column += [term.name for term in terms for _ in term.orders]
        smooths = [term for term in terms if not term.is_random]
        if (width := 1 + len(centres) + sum(len(term.orders) for term in smooths)) > MOST_COLUMNS:
            raise ValueError(
                f"The model has {width} columns beside its random terms; the limit is "
                f"{MOST_COLUMNS}."
            )
        fixed = _assemble((plain - centres) / spreads, [term.at(frame, frame) for term in smooths])
        design = cls(formula, frame, fixed, term_of_column, centres, spreads, terms)
        check_levels(design.random)
        design._ordinary = ordinary
        design._refuse_confounding()
        return design

    def _refuse_confounding(self) -> None:
        free = self.free_columns
        x = self.values(free)
        if len(dependent := dependent_columns(x.T @ x)):
            names = dict.fromkeys(self.term_of_column[column] for column in free[dependent])
            raise ValueError(
                f"These terms are confounded: {listing(names)}. Drop one or, if it identifies the "
                "subject, pass it as subject=. fit_timecourse takes a baseline that all share."
            )

    @cached_property
    def _ordinary(self) -> OrdinaryTerms | None:
        """A loaded fit builds these again, perhaps with another release of formulaic."""
        if not self.formula.ordinary:
            return None
        terms = OrdinaryTerms(self.formula.ordinary, self.frame)
        plain = self.fixed[:, 1 : 1 + len(self.spreads)] * self.spreads + self.centres
        terms.check_gives(plain, self.spreads)
        return terms

    @cached_property
    def _ordinary_variables(self) -> list[str]:
        return variables_of(self.formula.ordinary, self.frame)

    @cached_property
    def by_factors(self) -> set[str]:
        """The variables whose levels have their own smooths."""
        return by_factors(self.formula, self.frame)

    @cached_property
    def differences(self) -> Differences:
        separate = [self.columns(term.name) for term in self.terms if term.call.is_separate]
        return Differences(tuple((separate[0], other) for other in separate[1:]))

    @cached_property
    def baseline(self) -> np.ndarray:
        """Which samples start every condition's curve."""
        if not self.smooths:
            return np.zeros(len(self.frame), dtype=bool)
        return is_baseline(self.smooths[0].call, self.frame)

    @cached_property
    def _sample_of_setting(self) -> dict[tuple, int]:
        """For each combination of the ordinary terms' variables that occurs."""
        return {own: sample for sample, own in enumerate(self._settings(self.frame))}

    def _settings(self, frame: pd.DataFrame) -> Iterator[tuple]:
        return zip(*(frame[name].tolist() for name in self._ordinary_variables), strict=True)

    @cached_property
    def _known_rows(self) -> dict[tuple, np.ndarray]:
        return {}

    @property
    def free_columns(self) -> np.ndarray:
        bends = [j for term in self.smooths for j in self.columns(term.name)[term.n_free :]]
        return np.setdiff1d(self.fixed_columns, bends).astype(int)

    @property
    def ordinary_terms(self) -> list[str]:
        return list(dict.fromkeys(self.term_of_column[1 : 1 + len(self.spreads)]))

    @property
    def smooths(self) -> list[Term]:
        return [term for term in self.terms if not term.is_random]

    @property
    def grouping_variables(self) -> list[str]:
        """Those that only say which samples share a random effect."""
        fixed = [
            *self._ordinary_variables,
            *(own for term in self.smooths for own in term.variables),
        ]
        return [name for name in self.frame if name not in fixed]

    def columns(self, term: str) -> np.ndarray:
        return np.flatnonzero(self._term_array == term)

    @cached_property
    def _term_array(self) -> np.ndarray:
        return np.array(self.term_of_column)

    @property
    def n_columns(self) -> int:
        return len(self.term_of_column)

    @cached_property
    def random(self) -> dict[str, LevelColumns]:
        return {term.name: term.level_columns(self.frame) for term in self.terms if term.is_random}

    @cached_property
    def fixed_columns(self) -> np.ndarray:
        """Which of all the columns those of `fixed` are."""
        return np.flatnonzero([name not in self.random for name in self.term_of_column])

    def values(self, columns: np.ndarray) -> np.ndarray:
        """The samples' entries in some columns that are not random."""
        return self.fixed[:, np.searchsorted(self.fixed_columns, columns)]

    def links(self, coefficients: np.ndarray) -> np.ndarray:
        """Samples by genes, from columns by genes."""
        links = self.fixed @ coefficients[self.fixed_columns]
        for name, term in self.random.items():
            links += term.sparse() @ coefficients[self.columns(name)]
        return links

    def span_without(self, columns: np.ndarray) -> Span:
        """Of all but some columns that are not random."""
        others = np.setdiff1d(self.fixed_columns, columns)
        return Span(self.values(others), list(self.random.values()))

    def rows(self, newdata: pd.DataFrame) -> np.ndarray:
        """Variables that are absent are averaged over the samples; absent random effects are 0."""
        return self._rows(newdata, self.terms)

    def fixed_rows(self, newdata: pd.DataFrame) -> np.ndarray:
        """The same without the random terms' columns."""
        return self._rows(newdata, self.smooths)

    def _rows(self, newdata: pd.DataFrame, terms: list[Term]) -> np.ndarray:
        new = self._typed(newdata)
        if self.baseline.any():
            new = self._from_baseline(new)
        parts = [
            np.zeros((len(new), len(term.orders)))
            if term.is_random and not set(term.variables) <= set(new)
            else self._averaged(partial(term.at, fitted=self.frame), term.variables, new)
            for term in terms
        ]
        return _assemble(self._ordinary_rows(new), parts)

    def _from_baseline(self, new: pd.DataFrame) -> pd.DataFrame:
        """A condition says which baseline it starts from, and a baseline has no later times."""
        call = self.smooths[0].call
        time, by = call.expression.strip("`"), str(call.by).strip("`")
        if by not in new:
            return new
        if call.start_by:
            origins = self.frame.drop_duplicates(by).set_index(by)[call.start_by]
            new = new.assign(**{call.start_by: origins.reindex(new[by]).array})
        if time in new:
            is_unseen = new[by].isin(self.frame[by][self.baseline]) & (new[time] != call.start)
            new = new.assign(**{time: new[time].mask(is_unseen)})
        return new

    def _ordinary_rows(self, new: pd.DataFrame) -> np.ndarray:
        """Remembered, because tests ask for the same few many times."""
        if not self.formula.ordinary:
            return np.empty((len(new), 0))
        given = [name for name in self._ordinary_variables if name in new]
        key = (len(new), *given, *(tuple(new[name].tolist()) for name in given))
        if key not in self._known_rows:
            if len(self._known_rows) >= _MOST_REMEMBERED:
                self._known_rows.clear()
            self._known_rows[key] = self._averaged(self._ordinary_at, self._ordinary_variables, new)
        return self._known_rows[key]

    def _ordinary_at(self, new: pd.DataFrame) -> np.ndarray:
        """formulaic is slow, and most settings are those of some sample."""
        samples = [self._sample_of_setting.get(own, -1) for own in self._settings(new)]
        if samples and min(samples) >= 0:
            return self.fixed[samples, 1 : 1 + len(self.spreads)]
        assert self._ordinary is not None
        return (self._ordinary.at(new) - self.centres) / self.spreads

    def _typed(self, newdata: pd.DataFrame) -> pd.DataFrame:
        columns = {}
        for name in (own for own in self.frame if own in newdata):
            if is_factor(self.frame[name]):
                columns[name] = with_levels(newdata[name], self.frame[name].cat.categories)
                continue
            given = newdata[name]
            numbers = given if given.dtype.kind in "biuf" else given.map(as_number)
            columns[name] = numbers.to_numpy(dtype=float)
            if name in self.by_factors:
                # A number that is no level would pass for the reference.
                sampled = labels(self.frame[name]).categories
                with_levels(pd.Series(columns[name], name=name), sampled)
        return pd.DataFrame(columns, index=range(len(newdata)))

    def _averaged(
        self, at: Callable[[pd.DataFrame], np.ndarray], variables: list[str], new: pd.DataFrame
    ) -> np.ndarray:
        absent = [name for name in variables if name not in new]
        if not absent:
            return at(new)
        given = new[[name for name in variables if name in new]]
        groups = (
            given.groupby(list(given), observed=True, sort=False, dropna=False).ngroup()
            if len(given.columns)
            else np.zeros(len(new), int)
        )
        _, examples, which = np.unique(groups, return_index=True, return_inverse=True)
        samples = self.frame[~self.baseline]
        seen = samples.groupby(absent, observed=True).size().rename("_count").reset_index()
        crossed = seen[absent].iloc[np.tile(seen.index, len(examples))].reset_index(drop=True)
        for name in given:
            crossed[name] = given[name].array[np.repeat(examples, len(seen))]
        values = at(crossed).reshape(len(examples), len(seen), -1)
        return np.average(values, axis=1, weights=seen["_count"])[which]


def _assemble(ordinary: np.ndarray, others: list[np.ndarray]) -> np.ndarray:
    return np.hstack([np.ones((len(ordinary), 1)), ordinary, *others])


def by_factors(formula: ParsedFormula, frame: pd.DataFrame) -> set[str]:
    # Not numbers in C(): saved fits predict the average over those, and must go on doing so.
    written = [call.by for call in formula.smooths if call.by and not call.by.startswith("C(")]
    return factors_of(written, frame)


def _with_main_effects(
    formula: ParsedFormula, frame: pd.DataFrame, notes: list[str]
) -> ParsedFormula:
    """Smooths by a factor sum to zero, so only its main effect lets them differ in level."""
    # Those that start from a baseline have its level.
    for by in dict.fromkeys(call.by for call in formula.smooths if call.by and call.start is None):
        if not is_factor(evaluate(by, frame)):
            continue
        present = {levels_source(term, frame) or term for term in formula.ordinary}
        if (levels_source(by, frame) or by) not in present:
            notes.append(f"The main effect of {by} was added to the formula.")
            formula = replace(formula, ordinary=(*formula.ordinary, by))
    return formula
