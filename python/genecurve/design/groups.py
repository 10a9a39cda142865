"""A linear model of samples, and the hypotheses that can be put to it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import null_space, qr

from ..data.observations import labels
from ..messages import listing, unknown
from .confounding import dependent_columns
from .formula import OrdinaryTerms, ParsedFormula, parse_formula, variables_of

INTERCEPT = "Intercept"
# Each standard null costs a fit, so a long list of covariates or levels does not get one apiece.
_MOST_TERMS, _MOST_PAIRED_LEVELS = 4, 4


@dataclass(frozen=True)
class Hypothesis:
    """The null that `rows @ coefficients` is zero. The rows are independent."""

    name: str
    rows: np.ndarray

    def null_basis(self) -> np.ndarray:
        """Columns that span the coefficients under the null, and keep the design's zeros."""
        count, width = self.rows.shape
        order = qr(self.rows, mode="r", pivoting=True)[1]
        solved, free = order[:count], np.sort(order[count:])
        basis = np.eye(width)[:, free]
        basis[solved] = -np.linalg.solve(self.rows[:, solved], self.rows[:, free])
        return np.where(np.abs(basis) < 1e-13, 0, basis)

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
        variables = {term.replace("`", ""): variables_of([term]) for term in formula.ordinary}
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
                "the factors into one column."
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
                "apart, so drop one. If each donor or sample has only one condition, it is "
                "already the replicate: leave it out, and sum its repeats with pseudobulk."
            )
        if count == width:
            raise ValueError(
                f"The design has no replicates: {count} samples fit the {width} coefficients of "
                f"{listing(self.terms) or 'the mean'} exactly, which leaves nothing to estimate "
                "the variance from. Add samples or drop a term."
            )

    def doubts(self) -> list[str]:
        """Notes on numbers that may have been meant as labels."""
        return [
            f"{name!r} is fitted as a number. If it is a label, write C({name})."
            for name, column in self.frame.items()
            if name in self.terms
            and name not in self.factors
            and (column % 1 == 0).all()
            and 2 < column.nunique() <= len(column) / 2
        ]

    @property
    def terms(self) -> list[str]:
        return [term for term in dict.fromkeys(self.term_of_column) if term != INTERCEPT]

    @cached_property
    def factors(self) -> list[str]:
        """The variables that have levels, in the formula's order."""
        names = dict.fromkeys(name for term in self.terms for name in self.variables[term])
        return [
            name
            for name in names
            if self.frame[name].dtype == "category"
            or re.search(rf"\bC\({re.escape(name)}[,)]", " ".join(self.terms))
        ]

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
            plus, minus = (self.mean_row({**at, name: level}) for level in levels)
            place = "".join(f" at {key}={value}" for key, value in at.items())
            return _hypothesis(f"{levels[0]}_vs_{levels[1]}{place}", (plus - minus)[None])
        if at:
            raise ValueError("at= goes with a contrast such as ('condition', 'stim', 'ctrl').")
        if isinstance(given, str) and given in self.factors:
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
        parts = {term: set(term.split(":")) for term in self.terms}
        wanted = set(str(given).replace("`", "").split(":"))
        exact = any(wanted == own for own in parts.values())
        dropped = [
            term
            for term, own in parts.items()
            if wanted <= (own if exact else set(self.variables[term]))
        ]
        if not dropped:
            raise unknown("term", given, self.terms)
        columns = self.columns(dropped)
        rows = np.eye(len(self.names))[columns]
        # With a column for every level, the null is that they are equal, not that they are zero.
        for term in dropped[: len(dropped) * (not self.formula.intercept)]:
            own = np.isin(columns, self.columns([term]))
            if own.sum() > 1 and np.allclose(self.x[:, columns[own]].sum(axis=1), 1):
                rows = np.vstack([rows[own][1:] - rows[own][0], rows[~own]])
                break
        name = self.names[columns[0]] if len(columns) == 1 else str(given)
        if len(rows) == 1 and re.sub(r"^C\((.*)\)$", r"\1", dropped[0]) in self.factors:
            name = "_vs_".join(self._levels(dropped[0])[::-1])
        return Hypothesis(name, rows)

    def standard_nulls(self, pairs: bool) -> list[Hypothesis]:
        """The last few terms and, perhaps, each pair of the last one's levels."""
        nulls = [self.term(term) for term in self.terms[-_MOST_TERMS:]]
        levels = self._levels(self.terms[-1]) if pairs and nulls else []
        if 2 < len(levels) <= _MOST_PAIRED_LEVELS:
            (name,) = self.variables[self.terms[-1]]
            rows = [self.mean_row({name: level}) for level in levels]
            nulls += [Hypothesis("pair", (a - b)[None]) for a, b in combinations(rows, 2)]
        return nulls

    def reduced(self, text: str) -> Hypothesis:
        formula = parse_formula(text)
        if extra := [name for name in variables_of(formula.expressions) if name not in self.frame]:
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
        return Hypothesis(
            self.names[left_out[0]] if len(left_out) == len(rows) == 1 else text, rows
        )

    @cached_property
    def _ordinary(self) -> OrdinaryTerms:
        return OrdinaryTerms(self.formula.ordinary, self.frame, self.formula.intercept)

    def _levels(self, term: str) -> list[str]:
        """Those of a factor's main effect; any other term has none."""
        names = self.variables[term]
        is_factor = len(names) == 1 and names[0] in self.factors
        return list(labels(self.frame[names[0]]).categories) if is_factor else []

    def _value(self, name: str, given: Any) -> Any:
        if name not in self.frame:
            raise unknown("variable of the formula", name, self.frame)
        column, label = self.frame[name], labels(pd.Series([given])).astype(object)[0]
        if column.dtype == "category":
            if label not in column.cat.categories:
                raise unknown(f"{name} level", given, column.cat.categories)
            return label
        value = pd.to_numeric({"True": 1, "False": 0}.get(label, label), errors="coerce")
        if not np.isfinite(value):
            raise ValueError(f"{name!r} holds numbers, so it cannot be {given!r}.")
        if name in self.factors and not (column == value).any():
            raise unknown(f"{name} level", given, labels(column).categories)
        return float(value)

    def _weights(self, weights: Mapping[str, Any]) -> np.ndarray:
        row = np.zeros(len(self.names))
        for name, weight in weights.items():
            columns = [self.names.index(name)] if name in self.names else self.columns([name])
            if len(columns) != 1:
                raise unknown("coefficient", name, self.names)
            row[columns[0]] += float(weight)
        return row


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
