"""What all public questions share: symbols, dates, shrunken effects and remembered answers."""

import inspect
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

import pandas as pd

from ..memory import explaining_memory
from ..messages import check_fraction, check_threshold
from ..stats.results import with_shrunk_effect
from .settings import brief

Options = ParamSpec("Options")
Fitted = TypeVar("Fitted")
Method = Callable[Concatenate[Fitted, Options], pd.DataFrame]

# These options append columns to a test's table, and leave the overall test as it is.
_PARTS = ("per_lineage", "per_condition", "pairwise")


@dataclass(frozen=True)
class Question:
    """A standard test: a method of the fit, and its options that are not the defaults.

    Attributes
    ----------
    term
        For a method that tests several terms at once, the one that is meant.
    is_listed
        Whether reports list it. Others are only kept, because users often ask them.
    """

    method: str
    options: Mapping[str, Any] = field(default_factory=dict)
    term: str | None = None
    is_listed: bool = True

    @property
    def key(self) -> str:
        """Under which a fit, and its saved file, keep the answer."""
        options = ", ".join(f"{name}={self.options[name]!r}" for name in sorted(self.options))
        return f"{self.method}({options})"

    def ask(self, fit: Any, **more: Any) -> pd.DataFrame:
        """The answer, with a row per gene."""
        table = getattr(fit, self.method)(**self.options, **more)
        if self.term is None:
            return table
        return table[table["term"] == self.term].drop(columns="term").set_index("gene")


def presented(method: Method[Fitted, Options]) -> Method[Fitted, Options]:
    """For a method whose table has a row per gene, or a column of genes: adds symbols and dates."""

    @wraps(method)
    @explaining_memory()
    def table(fit: Any, /, *arguments: Options.args, **options: Options.kwargs) -> pd.DataFrame:
        return fit._presented(method(fit, *arguments, **options))

    return table


def question(method: Method[Fitted, Options]) -> Method[Fitted, Options]:
    """For a test. It checks `min_log2_fold_change` and `level`, and carries out `shrink`.

    The answer to a standard question is kept, so it is worked out once and saved with the fit.
    `attrs["asked"]` has the test's name and the options that are not defaults, for the report.
    """
    signature = inspect.signature(method)

    @wraps(method)
    @explaining_memory()
    def table(fit: Any, /, *arguments: Options.args, **options: Options.kwargs) -> pd.DataFrame:
        _, *given = signature.bind(fit, *arguments, **options).arguments.items()
        chosen = {
            name: own for name, own in given if not _is_default(own, signature.parameters[name])
        }
        check_threshold(chosen.get("min_log2_fold_change", 0))
        check_fraction("level", chosen.get("level", 0.95))
        shrink, has_parts = (
            chosen.pop("shrink", False),
            any([chosen.pop(own, False) for own in _PARTS]),
        )
        chosen.pop("data", None)
        key = Question(method.__name__, chosen).key

        kept = fit._answers.get(key)
        if kept is not None and not has_parts:
            found = _copy(kept)
        else:
            found = fit._presented(method(fit, *arguments, **options))
            if kept is not None:
                found[kept.columns] = kept
            elif any(key == own.key for own in fit._standard_questions().values()):
                fit._answers[key] = _copy(found.loc[:, :"status"] if has_parts else found)
        found.attrs["asked"] = {"method": method.__name__, **brief(chosen)}
        return with_shrunk_effect(found) if shrink else found

    return table


def _copy(table: pd.DataFrame) -> pd.DataFrame:
    """pandas' own would go on to merge the columns, which copies them twice more."""
    columns = {name: own.array.copy() for name, own in table.items()}
    copied = pd.DataFrame(columns, table.index.copy(), copy=False)
    copied.attrs = deepcopy(table.attrs)
    return copied


def _is_default(value: Any, parameter: inspect.Parameter) -> bool:
    return value is parameter.default or (
        isinstance(value, str | int | float) and value == parameter.default
    )
