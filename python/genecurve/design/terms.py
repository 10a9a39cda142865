"""The smooth and random terms of an additive model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..data.observations import as_label, labels
from . import bases
from .cubics import Cubics
from .factors import is_factor
from .formula import SmoothCall, as_term, evaluate, variables_of
from .levels import LevelColumns
from .smooths import diagonalise


@dataclass(frozen=True)
class RandomColumns:
    levels: list[str]

    def codes(self, call: SmoothCall, new: pd.DataFrame, fitted: Any = None) -> np.ndarray:
        levels = labels(evaluate(call.expression, new, fitted))
        return levels.set_categories(self.levels).codes.astype(int)

    def at(self, call: SmoothCall, new: pd.DataFrame, fitted: pd.DataFrame) -> np.ndarray:
        return self.compact(call, new, fitted).dense()

    def compact(self, call: SmoothCall, new: pd.DataFrame, fitted: pd.DataFrame) -> LevelColumns:
        """A level for each, or else a slope in the standardised `call.by`."""
        codes = self.codes(call, new, fitted)
        if call.by is None:
            return LevelColumns(codes, np.ones(len(codes)), len(self.levels))
        seen, own = (evaluate(call.by, frame, fitted).to_numpy(float) for frame in (fitted, new))
        if call.by_rank:
            distinct = np.unique(seen)
            seen, own = (np.interp(x, distinct, range(len(distinct))) for x in (seen, own))
        return LevelColumns(codes, (own - seen.mean()) / seen.std(), len(self.levels))


@dataclass(frozen=True)
class SmoothColumns:
    functions: Cubics
    limits: tuple[float, float] | None  # None for a cycle with a period.
    level: str | None  # Of the factor that the smooth is by.
    only_at_knots: bool  # For a variable with so few values that it is fitted as a factor.

    def at(self, call: SmoothCall, new: pd.DataFrame, fitted: pd.DataFrame) -> np.ndarray:
        places = evaluate(call.expression, new, fitted).to_numpy(dtype=float)
        weights, inside = _multiplier(call, self.level, new, fitted), np.isfinite(places)
        if self.limits:
            inside = (places >= self.limits[0]) & (places <= self.limits[1])
        knots = self.functions.knots
        if self.only_at_knots:
            inside &= np.abs(places[:, None] - knots).min(axis=1) <= 1e-9 * np.ptp(knots)
        values = np.full((len(new), self.functions.size), np.nan)
        # Equal places must give equal rows to the last digit, or the core cannot pool them.
        distinct, which = np.unique(places[inside], return_inverse=True)
        values[inside] = self.functions.at(_in_first_cycle(distinct, knots[0], call.period))[which]
        is_elsewhere = (weights == 0) & ~np.isnan(places)
        return np.where(is_elsewhere[:, None], 0, values * weights[:, None])


@dataclass(frozen=True, eq=False)
class Term:
    name: str
    call: SmoothCall
    columns: RandomColumns | SmoothColumns
    orders: np.ndarray  # Of each column: 0 is a level, 1 a slope, 2 the first bend, and so on.
    wiggliness: np.ndarray  # Of the last columns, which are the penalised ones.
    variables: list[str]
    is_difference: bool = False

    def at(self, new: pd.DataFrame, fitted: pd.DataFrame) -> np.ndarray:
        """NaN outside the sampled range. `fitted` is the frame that the term was built from."""
        return self.columns.at(self.call, new, fitted)

    def level_columns(self, fitted: pd.DataFrame) -> LevelColumns:
        """Of a random term, at its own samples."""
        assert isinstance(self.columns, RandomColumns)
        return self.columns.compact(self.call, fitted, fitted)

    @property
    def is_random(self) -> bool:
        return self.call.bs == "re"

    @property
    def n_free(self) -> int:
        return len(self.orders) - len(self.wiggliness)


def build_terms(calls: tuple[SmoothCall, ...], frame: pd.DataFrame, notes: list[str]) -> list[Term]:
    references = {call.expression for call in calls if call.by is None}
    terms = []
    for call in calls:
        if call.bs == "re":
            terms.append(_random_term(call, frame))
        else:
            terms += _smooth_terms(call, frame, call.expression in references, notes)
    names = [term.name for term in terms]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"The formula has {repeated[0]} twice.")
    return terms


def _random_term(call: SmoothCall, frame: pd.DataFrame) -> Term:
    levels = labels(evaluate(call.expression, frame)).categories
    if len(levels) < 2:
        raise ValueError(f"s({call.expression}, bs='re') needs 2 or more levels.")
    if call.by and (is_factor(slope := evaluate(call.by, frame)) or np.ptp(slope) == 0):
        raise ValueError(
            f"A random slope needs numbers that vary, unlike {call.by}. For an effect of each "
            f"level, write (1 | {call.expression}/{call.by})."
        )
    name = (f"s({call.expression})" + f":{call.by}" * bool(call.by)).replace("`", "")
    variables = variables_of(map(as_term, filter(None, (call.expression, call.by))), frame)
    columns = RandomColumns(list(levels))
    return Term(name, call, columns, np.zeros(len(levels)), np.ones(len(levels)), variables)


def _smooth_terms(
    call: SmoothCall, frame: pd.DataFrame, has_reference: bool, notes: list[str]
) -> list[Term]:
    """One term or, by a factor, one per level. Beside a reference smooth they are differences."""
    name, column = f"s({call.expression})".replace("`", ""), evaluate(call.expression, frame)
    if column.dtype == "category" or not np.isfinite(column).all():
        raise ValueError(f"{name} needs finite numbers. For a factor, drop the s() or use bs='re'.")
    x = column.to_numpy()
    raw = _raw_basis(call, np.unique(x), name, notes)
    at_samples = raw.functions.at(_in_first_cycle(x, x.min(), call.period))
    if call.bs == "cos":
        triangle = np.linalg.qr(at_samples / np.sqrt(len(x))).R
        mixture, wiggliness = np.linalg.inv(triangle) * np.sign(triangle.diagonal()), np.empty(0)
    else:
        mixture, wiggliness = diagonalise(at_samples, x, np.ones(len(x)), raw.penalty, raw.n_free)
    variables = variables_of(map(as_term, filter(None, (call.expression, call.by))), frame)
    if call.start is not None:
        # Every function but the constant is moved to be zero at the baseline.
        at_start = raw.functions.at(np.array([call.start])) @ mixture
        mixture[:, 1:] -= mixture[:, :1] * at_start[:, 1:] / at_start[0, 0]

    def term(suffix: str, level: str | None, first: int) -> Term:
        seen, rounding = x[_multiplier(call, level, frame, frame) != 0], 1e-6 * np.ptp(x)
        low = seen.min() if call.start is None else call.start
        limits = None if call.period else (low - rounding, seen.max() + rounding)
        functions = raw.functions.combined(mixture[:, first:])
        columns = SmoothColumns(functions, limits, level, raw.only_at_knots)
        orders = np.arange(first, mixture.shape[1])
        # A cycle's first sine and cosine are equally smooth, as is each later pair.
        orders = (orders + 1) // 2 * 2 - 1 + (orders == 0) if call.is_cyclic else orders
        return Term(
            name + suffix,
            call,
            columns,
            orders,
            wiggliness,
            variables,
            bool(suffix) and (has_reference or call.is_separate),
        )

    # Without its constant, a smooth sums to zero over the samples.
    if (by := call.by) is None:
        return [term("", None, 1)]
    label, values = ":" + by.replace("`", ""), evaluate(by, frame)
    if values.dtype != "category":
        if np.ptp(values) == 0:
            raise ValueError(f"In {name}, by={by} is constant.")
        return [term(label, None, 0)]
    if call.is_separate:
        first, *others = labels(values)[~is_baseline(call, frame)].unique().sort_values()
        return [term("", first, 1), *(term(label + level, level, 1) for level in others)]
    levels = labels(values).categories[1 if has_reference else 0 :]
    return [term(label + level, level, 1) for level in levels]


def is_baseline(call: SmoothCall, frame: pd.DataFrame) -> np.ndarray:
    """Which samples start the curves of all levels, and have no curve of their own."""
    if call.start is None:
        return np.zeros(len(frame), dtype=bool)
    return evaluate(call.expression, frame).to_numpy() == call.start


def _in_first_cycle(x: np.ndarray, start: float, period: float | None) -> np.ndarray:
    return start + (x - start) % period if period else x


def _multiplier(
    call: SmoothCall, level: str | None, new: pd.DataFrame, fitted: pd.DataFrame
) -> np.ndarray:
    if call.by is None:
        return np.ones(len(new))
    values = evaluate(call.by, new, fitted)
    if level is None:
        return np.asarray(values, dtype=float)
    is_level = [as_label(own) == level for own in values.array.categories]
    return np.array([*is_level, False], dtype=float)[values.array.codes]


def _raw_basis(
    call: SmoothCall, distinct: np.ndarray, name: str, notes: list[str]
) -> bases.RawBasis:
    if len(distinct) < 2:
        raise ValueError(f"{name} needs two or more distinct values.")
    available = len(distinct)
    if call.period:
        available = len(np.unique(((distinct - distinct[0]) / call.period).round(9) % 1)) + 1
        if call.bs == "cos":
            if available <= 3:
                raise ValueError(f"{name} needs three or more distinct times of the cycle.")
            return bases.cosinor(distinct[0], call.period)
    k = min(call.k, available)
    if call.k > available < 4 and not call.period:
        note = f"{name} has only {len(distinct)} distinct values, so it is fitted as a factor."
        notes += [note] * (note not in notes)
        return bases.factor(distinct)
    if k < call.k:
        note = f"In {name}, k is capped at {k} by the number of distinct values."
        notes += [note] * (note not in notes)
    if k < 4 and call.bs in ("ps", "cc"):
        raise ValueError(f"bs={call.bs!r} needs k of 4 or more, but {name} has {k}.")
    if call.bs == "cc":
        return bases.cyclic(distinct, k, call.period)
    if call.by_rank:
        return bases.weighted_spline(distinct, k)
    makers = {"tp": bases.thin_plate, "cr": bases.cubic_regression, "ps": bases.p_spline}
    return makers[call.bs](distinct, k)
