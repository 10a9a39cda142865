"""A linear model of samples, and the hypotheses that can be put to it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import null_space, qr

from ..data.observations import labels
from ..messages import listing, unknown
from .absorbed import absorbing
from .algebra import parts_of
from .confounding import dependent_columns
from .expressions import is_comparison
from .factors import as_number, find_level, is_factor, label_of
from .formula import (
    ParsedFormula,
    evaluate,
    factors_of,
    levels_source,
    parse_formula,
    variables_of,
)
from .levels import LevelColumns, check_levels
from .ordinary import OrdinaryTerms
from .random_terms import RandomTerm
from .span import Span, standardised

INTERCEPT = "Intercept"
# Each standard null costs a fit, so a long list of covariates or levels does not get one apiece.
_MOST_TERMS, _MOST_PAIRED_LEVELS = 4, 4
_PLACES_PER_COLUMN = 10


@dataclass(frozen=True)
class Hypothesis:
    """The null that `rows @ coefficients` is zero. The rows are independent.

    `effects` has, by name, the rows whose fold changes are reported, if they are not `rows`.
    """

    name: str
    rows: np.ndarray
    effects: Mapping[str, np.ndarray] | None = None

    @property
    def effect_rows(self) -> np.ndarray:
        return np.array(list(self.effects.values())) if self.effects else self.rows

    def null_basis(self) -> np.ndarray:
        """Columns that span the coefficients under the null, and keep the design's zeros."""
        count, width = self.rows.shape
        order = qr(self.rows, mode="r", pivoting=True)[1]
        solved, free = order[:count], np.sort(order[count:])
        basis = np.eye(width)[:, free]
        basis[solved] = -np.linalg.solve(self.rows[:, solved], self.rows[:, free])
        return np.where(np.abs(basis) < 1e-13, 0, basis)

    def tested_basis(self) -> np.ndarray:
        """With `null_basis`, a basis in which each row's value is a coefficient."""
        return np.linalg.pinv(self.rows)

    def is_same(self, other: "Hypothesis") -> bool:
        both = np.vstack([self.rows, other.rows])
        return len(self.rows) == len(other.rows) == np.linalg.matrix_rank(both, rtol=1e-10)


@dataclass(frozen=True)
class GroupDesign:
    formula: ParsedFormula
    frame: pd.DataFrame  # The variables.
    x: np.ndarray
    names: list[str]  # Of each column, as is the next.
    term_of_column: list[str]
    variables: dict[str, list[str]]  # Of each term but the intercept.

    @classmethod
    def build(cls, formula: ParsedFormula, frame: pd.DataFrame) -> "GroupDesign":
        if formula.smooths:
            raise ValueError("fit_groups takes no s() terms. Use fit_gam, or a spline like bs(x).")
        if not (formula.ordinary or formula.intercept):
            raise ValueError("The formula has no terms. Give one such as '~ batch + condition'.")
        for name, column in frame.items():
            if column.nunique() < 2:
                raise ValueError(f"{name!r} is {str(column.iloc[0])!r} in every sample. Drop it.")
        ordinary = OrdinaryTerms(formula.ordinary, frame, formula.intercept)
        first = [INTERCEPT] * formula.intercept
        x = np.hstack([np.ones((len(frame), len(first))), ordinary.matrix.toarray()])
        if not formula.intercept and not _has_baseline(x):
            # As 0 and 1, a comparison would hold the samples for which it is false at zero.
            for position, term in enumerate(formula.ordinary):
                if len(parts_of(term)) == 1 and is_comparison(term):
                    terms = list(formula.ordinary)
                    terms[position] = "factor" + term.removeprefix("I")
                    return cls.build(replace(formula, ordinary=tuple(terms)), frame)
        variables = {
            term.replace("`", ""): variables_of([term], frame) for term in formula.ordinary
        }
        terms = [term.replace("`", "") for term in ordinary.terms]
        return cls(formula, frame, x, first + ordinary.names, first + terms, variables)

    def check(self) -> None:
        """Refuses a design whose coefficients or whose variance cannot be estimated."""
        count, width = self.x.shape
        dependent = dependent_columns(self.x.T @ self.x)
        terms = [term for term in self.terms if np.isin(self.columns([term]), dependent).any()]
        if len(empty := np.flatnonzero(~self.x.any(axis=0))):
            raise ValueError(
                f"The terms {listing(terms)} are confounded, because no sample has "
                f"{listing([self.names[j] for j in empty], 3)}. Drop the interaction, or combine "
                "the factors into one column. fit_timecourse takes a baseline that all share."
            )
        columns = self.x[:, dependent]
        spreads = columns.std(axis=0) / np.abs(columns).max(axis=0)
        if ((spreads > 0) & (spreads < 0.01)).any():
            raise ValueError(
                f"The terms {listing(terms)} are confounded, or vary too little for their size. "
                "Drop one, or centre a number such as a year: center(year)."
            )
        if len(dependent):
            raise ValueError(
                f"These terms are confounded: {listing(terms)}. Their effects cannot be told "
                "apart, so drop one. If each donor has only one condition, write (1 | donor) in "
                "its place. For a baseline that all conditions share, use fit_timecourse."
            )
        if count == width:
            raise ValueError(
                f"The design has no replicates: {count} samples fit the {width} coefficients of "
                f"{listing(self.terms) or 'the mean'} exactly, which leaves nothing to estimate "
                "the variance from. Add samples or drop a term."
            )

    @cached_property
    def random(self) -> dict[RandomTerm, LevelColumns]:
        """Each term's columns. Coarser terms come first, and levels before slopes."""
        columns = {}
        for term in self.formula.random:
            groups = pd.DataFrame({name: evaluate(name, self.frame) for name in term.groups})
            slope = None if term.slope is None else evaluate(term.slope, self.frame)
            columns[term] = term.columns(groups, slope)
        check_levels({str(term): own for term, own in columns.items()})
        order = sorted(columns, key=lambda term: (columns[term].size, bool(term.slope), str(term)))
        return {term: columns[term] for term in order}

    @property
    def absorbed(self) -> list[str]:
        """The variable of any fixed factor that has no columns."""
        return variables_of(term.groups[0] for term in self.formula.random if term.is_fixed)

    def random_problem(self) -> str | None:
        """Why the variance of some random term cannot be told from the others, if it cannot."""
        x, rank, terms = standardised(self.x), self.x.shape[1], list(self.random.values())
        for count, (term, own) in enumerate(self.random.items(), 1):
            if term.is_fixed and Span(x, [own]).rank < x.shape[1] + own.size - _has_baseline(x):
                return (
                    f"{term} is confounded with another term. If each donor has only one "
                    f"condition, write (1 | {term}) in its place."
                )
            earlier, rank = rank, Span(x, terms[:count]).rank
            if rank == earlier:
                return (
                    f"The random term {term} cannot be estimated: the formula's other terms "
                    "already tell its levels apart. Drop it, or drop them."
                )
            if rank == len(x):
                return (
                    f"The random term {term} leaves no repeats from which to tell its variance "
                    "from that of the samples. Drop it: the samples are already the replicates."
                )
        return None

    def doubts(self) -> list[str]:
        """Notes on numbers that may have been meant as labels."""
        notes = [
            f"{name!r} is fitted as a number. If it is a label, write C({name})."
            for name, column in self.frame.items()
            if name in self.terms
            and name not in self.factors
            and (column % 1 == 0).all()
            and 2 < column.nunique() <= len(column) / 2
        ]
        notes += [
            f"{name!r} has too many levels for a coefficient each. Samples are still compared only "
            "within its levels."
            for name in self.absorbed
        ]
        if not _has_baseline(self.x):
            notes.append(
                "With no intercept and no factor, the fit is forced through zero, so a test finds "
                "any gene that is expressed. Drop the 0, or write factor() around a label."
            )
        return notes

    @property
    def terms(self) -> list[str]:
        return [term for term in dict.fromkeys(self.term_of_column) if term != INTERCEPT]

    @cached_property
    def factors(self) -> list[str]:
        """The variables that have levels, in the formula's order."""
        names = dict.fromkeys(name for term in self.terms for name in self.variables[term])
        factors = factors_of(self.formula.ordinary, self.frame)
        return [name for name in names if name in factors]

    def columns(self, terms: list[str]) -> np.ndarray:
        return np.flatnonzero(np.isin(self.term_of_column, terms))

    def mean_row(self, settings: Mapping[str, Any]) -> np.ndarray:
        """The model's row with these variables set, averaged over the samples' other ones."""
        values = {name: self._value(name, value) for name, value in settings.items()}
        touched = [term for term in self.terms if values.keys() & self.variables[term]]
        alike = np.ones(len(self.x), dtype=bool)
        for name, value in values.items():
            alike &= (self.frame[name] == value).to_numpy()
        row, columns = self.x.mean(axis=0), self.columns(touched)
        if alike.any() and all(values.keys() >= set(self.variables[term]) for term in touched):
            row[columns] = self.x[alike.argmax(), columns]
            return row
        frame = self.frame.copy()
        for name, value in values.items():
            frame.loc[:, name] = value
        row[columns] = self._ordinary.at(frame).mean(axis=0)[columns - self.formula.intercept]
        return row

    def contrast(self, given: Any, at: Mapping[str, Any]) -> Hypothesis:
        if not isinstance(at, Mapping):
            raise ValueError(f"at must be a dict such as {{'sex': 'F'}}, not {at!r}.")
        if names_levels(given):
            name, *levels = given
            settings = {self._variable(key): value for key, value in at.items()}
            settings = {key: self._unlabelled(key, [own])[0] for key, own in settings.items()}
            name = self._variable(name)
            values = self._unlabelled(name, levels)
            plus, minus = (self.mean_row({**settings, name: value}) for value in values)
            place = "".join(f" at {key}={value}" for key, value in at.items())
            return _hypothesis(f"{levels[0]}_vs_{levels[1]}{place}", (plus - minus)[None])
        if at:
            raise ValueError("at= goes with a contrast such as ('condition', 'stim', 'ctrl').")
        if isinstance(given, str) and self._names_whole_term(given):
            return self.term(given)
        if isinstance(given, str):
            return _hypothesis(given, self._weights({given: 1})[None])
        if isinstance(given, Mapping | pd.Series):
            return _hypothesis("contrast", self._weights(dict(given))[None])
        rows = np.atleast_2d(np.asarray(given))
        if rows.dtype.kind not in "iuf" or rows.ndim != 2 or rows.shape[1] != len(self.names):
            raise ValueError(
                "A contrast is (column, level, reference), a coefficient's name, a dict of names "
                f"and weights, or a weight for each of the {len(self.names)} coefficients: "
                f"{listing(self.names)}."
            )
        return _hypothesis("contrast", rows.astype(float))

    def term(self, given: str) -> Hypothesis:
        """That the term has no effect: it goes with every interaction that holds it."""
        return replace(self._without(given), effects=self._averaged_effects(given))

    def _terms_holding(self, given: str) -> list[str]:
        parts = {term: _pieces(term) for term in self.terms}
        wanted = _pieces(str(given))
        exact = any(wanted == own for own in parts.values())
        dropped = [
            term
            for term, own in parts.items()
            if wanted <= (own if exact else set(map(_plain, self.variables[term])))
        ]
        if not dropped:
            raise unknown("term", given, self.terms)
        return dropped

    def _without(self, given: str) -> Hypothesis:
        dropped = self._terms_holding(given)
        columns = self.columns(dropped)
        rows = np.eye(len(self.names))[columns]
        # With a column for every level, the null is that they are equal, not that they are zero.
        for term in dropped[: len(dropped) * (not self.formula.intercept)]:
            own = np.isin(columns, self.columns([term]))
            if own.sum() > 1 and np.allclose(self.x[:, columns[own]].sum(axis=1), 1):
                rows = np.vstack([rows[own][1:] - rows[own][0], rows[~own]])
                break
        name = self.names[columns[0]] if len(columns) == 1 else str(given)
        levels = self.levels(dropped[0])
        # With a contrast of its own, C() need not give a difference between levels.
        if len(rows) == 1 and len(levels) == 2 and not re.match(r"C\(.*,", dropped[0]):
            name = "_vs_".join(reversed(levels))
        return Hypothesis(name, rows)

    def _averaged_effects(self, given: str) -> dict[str, np.ndarray] | None:
        """Of a term that is in an interaction, averaged over the samples' other variables.

        Its own coefficients hold only at their reference levels, and the interaction's are no
        effect of the term at all.
        """
        dropped, wanted = self._terms_holding(given), _pieces(str(given))
        if all(len(_pieces(term)) <= len(wanted) for term in dropped):
            return None
        main = min(dropped, key=lambda term: len(_pieces(term)))
        if len(_pieces(main)) == len(wanted):
            levels = self.levels(main)
            if not levels:
                return self._averaged_coefficients(main, self.columns(dropped))
            (name,) = self.variables[main]
        else:
            # It has no main effect, as in ~ stage + cell:stage.
            name = str(given)
            if name not in self.factors:
                return None
            levels = {level: level for level in labels(self.frame[name]).categories}
        rows = {level: self.mean_row({name: value}) for level, value in levels.items()}
        reference, *others = rows
        return {f"{level}_vs_{reference}": rows[level] - rows[reference] for level in others}

    def _averaged_coefficients(self, term: str, dropped: np.ndarray) -> dict[str, np.ndarray]:
        """How the model's mean row moves with each of the term's columns, as for a slope."""
        own, variables = self.columns([term]), self.variables[term]
        places = self.frame[variables].drop_duplicates().sort_values(variables)
        step = max(len(places) // (_PLACES_PER_COLUMN * len(own)), 1)
        means = np.array([self.mean_row(place) for place in places[::step].to_dict("records")])
        inner = [each for each in self.terms if _pieces(each) < _pieces(term)]
        basis = np.c_[means[:, own], means[:, self.columns(inner)], np.ones(len(means))]
        rows = np.zeros((len(own), len(self.names)))
        rows[:, dropped] = np.linalg.lstsq(basis, means[:, dropped], rcond=None)[0][: len(own)]
        return {self.names[column]: row for column, row in zip(own, rows, strict=True)}

    def standard_nulls(self, pairs: bool) -> list[Hypothesis]:
        """The last few terms and, perhaps, each pair of the last one's levels."""
        nulls = [self._without(term) for term in self.terms[-_MOST_TERMS:]]
        levels = self.levels(self.terms[-1]) if pairs and nulls else {}
        if 2 < len(levels) <= _MOST_PAIRED_LEVELS:
            (name,) = self.variables[self.terms[-1]]
            nulls += self._pairs(name, levels.values(), {})
        return nulls

    def _pairs(self, name: str, levels: Any, at: Mapping[str, Any]) -> list[Hypothesis]:
        rows = [self.mean_row({**at, name: value}) for value in levels]
        return [
            Hypothesis("pair", (a - b)[None]) for a, b in combinations(rows, 2) if (a != b).any()
        ]

    def reduced(self, text: str) -> Hypothesis:
        formula = parse_formula(text, takes_random=True)
        written = {term for term in self.formula.random if not term.is_fixed}
        if formula.random and set(formula.random) != written:
            raise ValueError("A reduced formula keeps the fit's random terms. They are not tested.")
        for name in self.absorbed:
            if (without := absorbing(formula, name, self.frame)) == formula:
                raise ValueError(f"{name!r} has too many levels to test. Keep it in the formula.")
            formula = without
        names = variables_of(formula.expressions, self.frame)
        if extra := [name for name in names if name not in self.frame]:
            raise ValueError(f"The reduced formula has {listing(extra)}, which the fit has not.")
        smaller = GroupDesign.build(formula, self.frame).x
        within = np.linalg.lstsq(self.x, smaller, rcond=None)[0]
        if (np.abs(self.x @ within - smaller) > 1e-7 * np.abs(smaller).max(axis=0)).any():
            raise ValueError(f"The reduced formula {text!r} is not nested in the fit's formula.")
        left_out = [j for j, column in enumerate(within) if np.abs(column).max() < 1e-9]
        rows = null_space(within.T, 1e-9).T
        if len(rows) == 0:
            raise ValueError(f"The reduced formula {text!r} is the same model as the fit's.")
        if len(left_out) == len(rows):
            rows = np.eye(len(within))[left_out]
        name = self.names[left_out[0]] if len(left_out) == len(rows) == 1 else text
        hypothesis = Hypothesis(name, rows)
        for term in self.terms:
            if self._without(term).is_same(hypothesis):
                return replace(hypothesis, effects=self._averaged_effects(term))
        return hypothesis

    @cached_property
    def _ordinary(self) -> OrdinaryTerms:
        """A loaded fit builds these again, perhaps with another release."""
        terms = OrdinaryTerms(self.formula.ordinary, self.frame, self.formula.intercept)
        fitted = self.x[:, int(self.formula.intercept) :]
        terms.check_gives(fitted, np.abs(fitted).max(axis=0))
        return terms

    @cached_property
    def _written(self) -> dict[str, str]:
        """Each term as the formula has it, with its backticks."""
        return {term.replace("`", ""): term for term in self.formula.ordinary}

    def levels(self, term: str) -> dict[str, Any]:
        """Those of a factor's main effect, each with its variable's value. Others have none."""
        name = levels_source(self._written[term], self.frame)
        if name is None:
            return {}
        found = labels(evaluate(self._written[term], self.frame))
        examples = np.unique(found.codes, return_index=True)[1]
        return dict(zip(found.categories, self.frame[name].iloc[examples], strict=True))

    def _variable(self, given: str) -> str:
        """A variable, by its own name or by that of a term such as factor(batch)."""
        for term, written in self._written.items():
            if given not in self.frame and _plain(term) == _plain(str(given)):
                return levels_source(written, self.frame) or given
        return given

    def _unlabelled(self, name: str, given: list[Any]) -> list[Any]:
        """The values behind the names that factor(labels=) gave. Others stay as they are."""
        wanted = [label_of(each) for each in given]
        for term in self.terms:
            levels = self.levels(term) if self.variables[term] == [name] else {}
            if levels.keys() >= set(wanted):
                return [levels[label] for label in wanted]
        return given

    def _names_whole_term(self, given: str) -> bool:
        """Whether it is a factor or a main effect of several columns, and not a coefficient."""
        if given in self.names:
            return False
        is_main_effect = len(_pieces(given)) == 1
        return given in self.factors or (is_main_effect and len(self._columns_named(given)) > 1)

    def _columns_named(self, given: str) -> np.ndarray:
        """Those of a coefficient or, failing that, of a term."""
        if given in self.names:
            return np.array([self.names.index(given)])
        wanted = _plain(str(given))
        coefficients = np.flatnonzero([_plain(name) == wanted for name in self.names])
        if len(coefficients):
            return coefficients
        return self.columns([term for term in self.terms if _plain(term) == wanted])

    def _value(self, name: str, given: Any) -> Any:
        if name not in self.frame:
            raise unknown("variable of the formula", name, self.frame)
        if name in self.factors or is_factor(self.frame[name]):
            return self._level_value(name, given)
        value = pd.to_numeric(as_number(label_of(given)), errors="coerce")
        if not np.isfinite(value):
            raise ValueError(f"{name!r} holds numbers, so it cannot be {given!r}.")
        return float(value)

    def _level_value(self, name: str, given: Any) -> Any:
        column = self.frame[name]
        if is_factor(column):
            levels = column.cat.categories
            if (level := find_level(levels, given)) is not None:
                return level
        else:
            levels = labels(column).categories
            value = pd.to_numeric(as_number(label_of(given)), errors="coerce")
            if (column == value).any():
                return float(value)
        raise unknown(f"{name} level", given, levels)

    def _weights(self, weights: Mapping[str, Any]) -> np.ndarray:
        row = np.zeros(len(self.names))
        for name, weight in weights.items():
            columns = self._columns_named(name)
            if len(columns) != 1:
                raise unknown("coefficient", name, self.names)
            row[columns[0]] += float(weight)
        return row


def _plain(name: str) -> str:
    """The same for each way to type a term or coefficient."""
    name = re.sub(r"(?i)\[T\.true\]|`", "", name).replace('"', "'").replace("**", "^")
    name = re.sub(r"(?i)\[(true|false)\]", lambda level: level[0].lower(), name)
    return re.sub(r"\s*([^\w\s])\s*", r"\1", name.strip())


def _pieces(term: str) -> set[str]:
    """What an interaction multiplies. A colon within brackets is a range."""
    return set(re.split(r":(?![^(]*\))", _plain(term)))


def _has_baseline(x: np.ndarray) -> bool:
    """Whether the columns can add up to a constant."""
    ones = np.ones(len(x))
    return bool((x == 1).all(axis=0).any()) or np.allclose(
        x @ np.linalg.lstsq(x, ones, rcond=None)[0], ones
    )


def names_levels(contrast: Any) -> bool:
    """Whether it is (column, level, reference)."""
    is_triple = isinstance(contrast, tuple | list) and len(contrast) == 3
    return is_triple and isinstance(contrast[0], str)


def _hypothesis(name: str, rows: np.ndarray) -> Hypothesis:
    """Keeps the rows that add something to those before them."""
    if not np.isfinite(rows).all():
        raise ValueError("A contrast's weights must be finite.")
    kept = rows[:0]
    for row in rows:
        if np.linalg.matrix_rank(longer := np.vstack([kept, row]), rtol=1e-10) > len(kept):
            kept = longer
    if len(kept) == 0:
        raise ValueError(f"The contrast {name!r} compares nothing: all of its weights are zero.")
    return Hypothesis(name, kept)
