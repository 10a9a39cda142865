"""`--ask`: any question of a fit, written as in Python. It is read, and never run as code."""

import ast
import inspect
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ..messages import unknown

# Beside the tests, all that gives a table and changes nothing.
_TABLES = {
    *("acf", "check", "cluster", "coefficients", "compare_models", "concurvity", "density"),
    *("derivative", "describe", "diagnostics", "difference", "divergence_times", "fitted"),
    *("model_matrix", "observed", "predict", "residuals", "sensitivity", "summary"),
}
_EXAMPLE = """'late=test_condition("level", window=(6, 24))'"""


@dataclass(frozen=True)
class Request:
    name: str  # Of its file.
    method: str
    arguments: tuple[Any, ...]
    options: dict[str, Any]

    @classmethod
    def read(cls, text: str) -> "Request":
        """From `method`, `method(...)` or `name=method(...)`."""
        with suppress(SyntaxError, ValueError, TypeError, RecursionError):
            match ast.parse(text.strip()).body:
                case [ast.Assign([ast.Name(name)], call)]:
                    return cls._of(call, name)
                case [ast.Expr(call)]:
                    return cls._of(call, None)
        raise ValueError(
            f"--ask takes a method of the fit with plain values, such as {_EXAMPLE}; not {text!r}."
        )

    @classmethod
    def _of(cls, call: ast.expr, name: str | None) -> "Request":
        match call:
            case ast.Name(method):
                return cls(name or method, method, (), {})
            case ast.Call(ast.Name(method), arguments, keywords):
                options = {str(own.arg): ast.literal_eval(own.value) for own in keywords}
                return cls(name or method, method, tuple(map(ast.literal_eval, arguments)), options)
        raise ValueError("It is not a call.")

    def check(self, kind: Any) -> None:
        """Against a fit or, before there is one, its class."""
        known = [own for own in dir(kind) if own in _TABLES or own.split("_")[0] == "test"]
        if self.method not in known:
            raise unknown("question for --ask", self.method, known)
        method = getattr(kind, self.method)
        itself = [None] if isinstance(kind, type) and callable(method) else []
        signature = inspect.signature(method) if callable(method) else inspect.Signature()
        try:
            signature.bind(*itself, *self.arguments, **self.options)
        except TypeError as error:
            options = ", ".join(own for own in signature.parameters if own not in ("self", "data"))
            raise ValueError(
                f"In --ask {self.method}: {error}. It takes {options or 'no options'}."
            ) from None

    def answer(self, fit: Any) -> Any:
        self.check(fit)
        found = getattr(fit, self.method)
        try:
            table = found(*self.arguments, **self.options) if callable(found) else found
        except TypeError as error:
            raise ValueError(f"In --ask {self.method}, a value is unsuitable: {error}") from error
        has_ids = table.index.name is None and table.index.dtype.kind == "O"
        return table.rename_axis("id") if has_ids else table


def read_requests(texts: list[str] | None) -> list[Request]:
    requests = [Request.read(text) for text in texts or []]
    names = [own.name for own in requests]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"--ask has {repeated[0]} twice. Name each, as in {_EXAMPLE}.")
    return requests
