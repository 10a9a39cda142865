"""Formulas: their terms, the variables that they read, and the values of their expressions."""

import ast
import re
from collections.abc import Container, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..data.observations import Observations, labels, refuse
from ..messages import check_choice, check_whole
from .algebra import Algebra, parts_of
from .evaluation import Evaluator
from .expressions import (
    PI,
    cannot_use,
    columns_in,
    factor_column,
    parse_expression,
    quoted,
    read_syntax,
    spelling,
)
from .factors import is_factor, read_factor
from .random_terms import RandomTerm, split_random
from .smooths import MOST_KNOTS

MOST_COLUMNS = 500
USUAL_K = 10
BASES = ("tp", "cr", "ps", "cc", "cos", "re")


@dataclass(frozen=True)
class SmoothCall:
    """s(expression, k=, bs=, by=, period=). Only `fit_timecourse` sets the other attributes.

    With bs="re", `by` is the variable of a random slope.

    Attributes
    ----------
    by_rank
        Whether every gap between knots may hold as much change as any other, whatever its length.
    is_separate
        Whether each level's curve is smoothed alone, yet tested as a difference from the first's.
    start, start_by
        The time of a baseline from which all levels' curves start, and a factor with one per level.
    """

    expression: str
    k: int = USUAL_K
    bs: str = "tp"
    by: str | None = None
    period: float | None = None
    by_rank: bool = False
    is_separate: bool = False
    start: float | None = None
    start_by: str | None = None

    def __post_init__(self) -> None:
        check_whole("k", self.k, 2, MOST_KNOTS)
        check_choice("bs", self.bs, BASES)
        if self.period is not None and not (self.is_cyclic and self.period > 0):
            raise ValueError("period must be positive, and applies only to bs='cc' or 'cos'.")
        if self.bs == "cos" and self.period is None:
            raise ValueError("bs='cos' needs a period.")

    @property
    def is_cyclic(self) -> bool:
        return self.bs in ("cc", "cos")


@dataclass(frozen=True)
class ParsedFormula:
    ordinary: tuple[str, ...] = ()
    smooths: tuple[SmoothCall, ...] = ()
    offsets: tuple[str, ...] = ()
    intercept: bool = True
    random: tuple[RandomTerm, ...] = ()

    @property
    def expressions(self) -> list[str]:
        of_smooths = [text for call in self.smooths for text in (call.expression, call.by) if text]
        of_random = [text for term in self.random for text in term.expressions]
        return [*self.ordinary, *of_random, *map(as_term, [*of_smooths, *self.offsets])]


def as_term(expression: str) -> str:
    """An expression as one term, whatever operators it holds."""
    return expression if _is_name(expression) else f"I({expression})"


def _is_name(expression: str) -> bool:
    return bool(re.fullmatch(r"[^\W\d]\w*|`[^`]*`", expression))


def parse_formula(text: str, takes_random: bool = False) -> ParsedFormula:
    if not isinstance(text, str):
        raise ValueError(f"A formula is text such as '~ condition + s(time)', not {text!r}.")
    if "~" in text and text.partition("~")[0].strip():
        raise ValueError(f"A formula must have nothing before the '~', unlike {text!r}.")
    ordinary, smooths, offsets = [], [], []
    fixed, random = split_random(text)
    if random and not takes_random:
        raise ValueError(
            f"Only fit_groups and fit_gam take random terms such as {random[0]}. Here, name the "
            "replicates with donor= or subject=."
        )
    terms = Algebra(fixed).terms
    for parts in terms:
        special = [part for part in parts if re.match(r"(s|offset)\(", part)]
        if special and len(parts) > 1:
            raise ValueError(f"{special[0]} cannot be in an interaction. Use s(x, by=factor).")
        if special and special[0].startswith("offset"):
            offsets.append(special[0][len("offset(") : -1])
        elif special:
            smooths.append(_smooth_call(special[0]))
        elif parts != ["1"]:
            ordinary.append(":".join(parts))
    formula = ParsedFormula(tuple(ordinary), tuple(smooths), tuple(offsets), ["1"] in terms, random)
    variables_of(formula.expressions)  # Refuses what cannot be computed, before any data are read.
    return formula


def _smooth_call(text: str) -> SmoothCall:
    def source(node: ast.expr) -> str:
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            return quoted(node.value)
        return spelling(node, text)

    call = read_syntax(text)
    if not isinstance(call, ast.Call) or len(call.args) != 1:
        raise ValueError(f"{text} must have one variable, as in s(time, k=5, bs='cr', by=group).")
    options: dict[str, Any] = {}
    for keyword in call.keywords:
        check_choice("An option of s()", keyword.arg, ("k", "bs", "by", "period"))
        if keyword.arg == "by":
            options["by"] = source(keyword.value)
            continue
        setting = spelling(keyword.value, text)
        if set(columns_in(parse_expression(setting))) - {PI}:
            raise ValueError(f"In {text}, {keyword.arg} must be a number or quoted text.")
        options[str(keyword.arg)] = Evaluator(setting)(pd.DataFrame())
    if options.get("bs") == "re" and "by" in options:
        raise ValueError(
            "A random effect takes no by=. Write (time | subject) or (1 | donor:site)."
        )
    return SmoothCall(source(call.args[0]), **options)


def variables_of(terms: Iterable[str], columns: Container[str] | None = None) -> list[str]:
    """The columns that they read. `pi` may be one, unless the `columns` are given and lack it."""
    parts = [part for term in terms for part in parts_of(term)]
    names = {name for part in parts for name in columns_in(parse_expression(part))}
    if columns is not None and PI not in columns:
        names.discard(PI)
    return sorted(names)


def factors_of(terms: Iterable[str], frame: pd.DataFrame) -> set[str]:
    """The variables that have levels: labels, and numbers in factor(), relevel() or C()."""
    terms = list(terms)
    declared = {factor_column(part) for term in terms for part in parts_of(term)}
    return {
        name for name in variables_of(terms, frame) if name in declared or is_factor(frame[name])
    }


def levels_source(term: str, frame: pd.DataFrame) -> str | None:
    """The variable whose levels a factor's main effect has. Any other term has none."""
    parts = parts_of(term)
    if len(parts) != 1:
        return None
    if _is_name(parts[0]):
        name = parts[0].strip("`")
        return name if is_factor(frame[name]) else None
    return factor_column(parts[0])


def read_variables(observations: Observations, names: Iterable[str], used: Any) -> pd.DataFrame:
    """Floats and factors for the observations in use, with none missing."""
    variables = {}
    for name in names:
        if name == PI and name not in observations.obs:
            continue
        column = _find_column(observations, name)[used]
        refuse("covariate", column, column.isna(), "is missing; fill it in or leave it out")
        if column.dtype.kind in "iuf":
            variables[name] = column.to_numpy(dtype=float)
            refuse("covariate", column, np.isinf(variables[name]), "is not finite")
        else:
            _refuse_dirty_numbers(column)
            variables[name] = read_factor(column)
    return pd.DataFrame(variables, index=range(len(observations.obs.index[used])))


def _find_column(observations: Observations, name: str) -> pd.Series:
    try:
        return observations.column("covariate", name)
    except ValueError as error:
        owner, _, attribute = name.rpartition(".")
        if owner in observations.obs and hasattr(pd.Series, attribute):
            raise cannot_use(name) from error  # Python such as age.values, not a name with a dot.
        raise


def _refuse_dirty_numbers(column: pd.Series) -> None:
    """One cell such as '#DIV/0!' would silently make a factor of a numeric covariate."""
    if column.dtype == "category" or column.dtype.kind == "b":
        return
    distinct = pd.Series(column.unique(), dtype=object)
    text = distinct[pd.to_numeric(distinct, errors="coerce").isna()]
    if len(text) <= len(distinct) / 4:
        problem = "is not a number, unlike the rest. Mend it, or make the column categorical"
        refuse("covariate", column, column.isin(text), problem)


def evaluate(expression: str, frame: pd.DataFrame, fitted: pd.DataFrame | None = None) -> pd.Series:
    """A column as it is, or the numbers or factor that an expression gives.

    For new data, `fitted` is the frame from which scale() and the like take their constants.
    """
    if _is_name(expression) and expression.strip("`") in frame:
        return frame[expression.strip("`")]
    evaluator = Evaluator(expression)
    if fitted is not None:
        evaluator(fitted)
    values = evaluator(frame)
    if isinstance(values, dict | list) or np.shape(values) not in ((len(frame),), (len(frame), 1)):
        raise ValueError(f"{expression!r} must give one value for each observation.")
    plain = values.__wrapped__ if is_coded(values) else values
    column = plain if isinstance(plain, pd.Series) else pd.Series(np.ravel(plain))
    if is_coded(values) or column.dtype.kind not in "biuf":
        return pd.Series(labels(column))
    return pd.Series(column.to_numpy(dtype=float))


def is_coded(values: Any) -> bool:
    """Whether they come from C()."""
    metadata = getattr(values, "__formulaic_metadata__", None)
    return metadata is not None and metadata.kind.value == "categorical"
