"""Formulas: formulaic parses them and builds the ordinary terms; s() and offset() are ours."""

import ast
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from keyword import iskeyword
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..data.observations import Observations, labels, refuse
from ..messages import check_choice, check_whole
from .expressions import check_expression, columns_in
from .smooths import MOST_KNOTS

MOST_COLUMNS = 500
BASES = ("tp", "cr", "ps", "cc", "re")


@dataclass(frozen=True)
class SmoothCall:
    """s(expression, k=, bs=, by=, period=)."""

    expression: str
    k: int = 10
    bs: str = "tp"
    by: str | None = None
    period: float | None = None

    def __post_init__(self) -> None:
        check_whole("k", self.k, 2, MOST_KNOTS)
        check_choice("bs", self.bs, BASES)
        if self.period is not None and not (self.bs == "cc" and self.period > 0):
            raise ValueError("period must be positive, and applies only to bs='cc'.")
        if self.bs == "re" and self.by is not None:
            raise ValueError("A random effect takes no by=. Give a column of the combinations.")


@dataclass(frozen=True)
class ParsedFormula:
    ordinary: tuple[str, ...] = ()
    smooths: tuple[SmoothCall, ...] = ()
    offsets: tuple[str, ...] = ()
    intercept: bool = True

    @property
    def expressions(self) -> list[str]:
        of_smooths = [text for call in self.smooths for text in (call.expression, call.by) if text]
        return [*self.ordinary, *map(as_term, [*of_smooths, *self.offsets])]


@contextmanager
def _plain_errors(text: str) -> Iterator[Any]:
    """Yields the parser. formulaic is slow to import."""
    from formulaic import Formula, SimpleFormula
    from formulaic.errors import FormulaicError

    def parse(source: str) -> Any:
        formula = Formula(source)
        if not isinstance(formula, SimpleFormula):
            raise ValueError(f"The formula {text!r} must be one sum of terms.")
        for factor in (factor for term in formula for factor in term.factors):
            if factor.eval_method.value == "python":
                check_expression(factor.expr)
        return formula

    try:
        with np.errstate(all="ignore"):
            yield parse
    except (FormulaicError, SyntaxError) as error:
        # Later lines repeat the formula with a terminal's colour codes.
        reason = str(error).partition("\n")[0]
        raise ValueError(f"The formula {text!r} cannot be built: {reason}") from error


def quoted(name: str) -> str:
    return name if name.isidentifier() and not iskeyword(name) else f"`{name}`"


def as_term(expression: str) -> str:
    """An expression as one term, whatever operators it holds."""
    return expression if _is_name(expression) else f"I({expression})"


def _is_name(expression: str) -> bool:
    return bool(re.fullmatch(r"[^\W\d]\w*|`[^`]*`", expression))


def parse_formula(text: str) -> ParsedFormula:
    if not isinstance(text, str):
        raise ValueError(f"A formula is text such as '~ condition + s(time)', not {text!r}.")
    if "~" in text and text.partition("~")[0].strip():
        raise ValueError(f"A formula must have nothing before the '~', unlike {text!r}.")
    ordinary, smooths, offsets = [], [], []
    with _plain_errors(text) as formula:
        terms = formula(text)
        for term in terms:
            parts = [
                quoted(factor.expr) if factor.eval_method.value == "lookup" else factor.expr
                for factor in term.factors
            ]
            special = [part for part in parts if re.match(r"(s|offset)\(", part)]
            if special and len(parts) > 1:
                raise ValueError(f"{special[0]} cannot be in an interaction. Use s(x, by=factor).")
            if not special:
                ordinary += [":".join(parts)] * (parts != ["1"])
            elif parts[0].startswith("offset"):
                offsets.append(parts[0][len("offset(") : -1])
            else:
                smooths.append(_smooth_call(parts[0]))
    return ParsedFormula(tuple(ordinary), tuple(smooths), tuple(offsets), "1" in map(str, terms))


def _smooth_call(text: str) -> SmoothCall:
    names = re.findall(r"`[^`]*`", text)
    plain = re.sub(r"`[^`]*`", lambda match: f"_quoted{names.index(match[0])}_", text)
    call: Any = ast.parse(plain, mode="eval").body

    def source(node: ast.expr) -> str:
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            return quoted(node.value)
        return re.sub(r"_quoted(\d+)_", lambda match: names[int(match[1])], ast.unparse(node))

    if not isinstance(call, ast.Call) or len(call.args) != 1:
        raise ValueError(f"{text} must have one variable, as in s(time, k=5, bs='cr', by=group).")
    options: dict[str, Any] = {}
    for keyword in call.keywords:
        check_choice("An option of s()", keyword.arg, ("k", "bs", "by", "period"))
        if keyword.arg != "by" and not isinstance(keyword.value, ast.Constant):
            raise ValueError(f"In {text}, {keyword.arg} must be a number or quoted text.")
        value = source(keyword.value) if keyword.arg == "by" else ast.literal_eval(keyword.value)
        options[str(keyword.arg)] = value
    return SmoothCall(source(call.args[0]), **options)


def variables_of(terms: Iterable[str]) -> list[str]:
    names: set[str] = set()
    for term in terms:
        if _is_name(term):
            names.add(term.strip("`"))
            continue
        with _plain_errors(term) as formula:
            for factor in (factor for own in formula(term) for factor in own.factors):
                if factor.eval_method.value == "python":
                    names |= columns_in(factor.expr)
                elif factor.eval_method.value == "lookup":
                    names.add(factor.expr)
    return sorted(names)


def read_variables(observations: Observations, names: Iterable[str], used: Any) -> pd.DataFrame:
    """Floats and factors for the observations in use, with none missing."""
    variables = {}
    for name in names:
        column = observations.column("covariate", name)[used]
        refuse("covariate", column, column.isna(), "is missing; fill it in or leave it out")
        if column.dtype.kind in "biuf":
            variables[name] = column.to_numpy(dtype=float)
            refuse("covariate", column, np.isinf(variables[name]), "is not finite")
        else:
            _refuse_dirty_numbers(column)
            variables[name] = labels(column)
    return pd.DataFrame(variables, index=range(len(observations.obs.index[used])))


def _refuse_dirty_numbers(column: pd.Series) -> None:
    """One cell such as '#DIV/0!' would silently make a factor of a numeric covariate."""
    if column.dtype == "category":
        return
    distinct = pd.Series(column.unique(), dtype=object)
    text = distinct[pd.to_numeric(distinct, errors="coerce").isna()]
    if len(text) <= len(distinct) / 4:
        problem = "is not a number, unlike the rest. Mend it, or make the column categorical"
        refuse("covariate", column, column.isin(text), problem)


def evaluate(expression: str, frame: pd.DataFrame) -> pd.Series:
    """A column as it is, or the numbers that an expression gives."""
    if _is_name(expression):
        return frame[expression.strip("`")]
    if match := re.fullmatch(r"C\((.*)\)", expression):
        return pd.Series(labels(evaluate(match[1], frame)))
    with _plain_errors(expression) as formula:
        matrix = formula(f"0 + I({expression})").get_model_matrix(
            frame, na_action="ignore", context={}
        )
    return pd.Series(matrix.iloc[:, 0].to_numpy(dtype=float))


class OrdinaryTerms:
    """Their columns beside an intercept, which is not among them. Without one, the first factor
    has a column for every level.
    """

    def __init__(self, terms: Iterable[str], frame: pd.DataFrame, intercept: bool = True) -> None:
        self._own = own = slice(int(intercept), None)
        self._text = " + ".join([str(int(intercept)), *terms])
        for name in variables_of(terms):
            if frame[name].dtype == "category":
                _check_width(len(frame[name].cat.categories) - 1, name)
        with _plain_errors(self._text) as formula:
            matrix = formula(self._text).get_model_matrix(
                frame, output="sparse", na_action="ignore", context={}
            )
        self._spec = matrix.model_spec
        self.terms = [str(term) for term, its in self._spec.term_indices.items() for _ in its][own]
        self.names = list(self._spec.column_names)[own]
        _check_width(len(self.terms), self._text)
        self.matrix = sparse.csc_array(matrix.__wrapped__, dtype=float)[:, own]
        if len(bad := np.flatnonzero(~np.isfinite(self.matrix.sum(axis=0)))):
            raise ValueError(
                f"The term {self.terms[bad[0]]!r} is not finite for every observation."
            )

    def at(self, frame: pd.DataFrame) -> np.ndarray:
        with _plain_errors(self._text):
            return self._spec.get_model_matrix(frame, context={}).toarray()[:, self._own]


def _check_width(width: int, source: str) -> None:
    if width > MOST_COLUMNS:
        raise ValueError(
            f"{source!r} needs {width} columns; the limit is {MOST_COLUMNS}. "
            "Is it an id, or a number stored as text?"
        )
