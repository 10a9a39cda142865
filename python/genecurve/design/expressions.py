"""What a formula may compute.

formulaic runs terms as Python. Held to arithmetic and these functions, a formula from a saved fit
or a command line cannot do anything else. Nothing listed here calls one of its arguments.
"""

import ast

import numpy as np

_FUNCTIONS = {
    *("s", "offset", "I", "C", "Q", "abs", "log", "log2", "log10", "exp", "exp2", "exp10"),
    *("center", "scale", "standardize", "poly", "bs", "cr", "cs", "cc"),
    *("Treatment", "Sum", "Helmert", "Diff", "Poly"),
}
# Of numpy, of a column, or of formulaic's contr.
_ATTRIBUTES = {
    *(name for name, value in vars(np).items() if isinstance(value, np.ufunc)),
    *("clip", "round", "digitize", "pi", "e"),
    *("mean", "median", "std", "min", "max", "abs", "astype", "isin"),
    *("treatment", "SAS", "sum", "helmert", "diff", "poly", "custom"),
}
_SYNTAX = (
    *(ast.Expression, ast.Constant, ast.List, ast.Tuple, ast.keyword, ast.Load),
    *(ast.BinOp, ast.UnaryOp, ast.Compare, ast.operator, ast.unaryop, ast.cmpop),
)


def check_expression(text: str) -> None:
    for node in ast.walk(_parse(text, {})):
        if not _is_allowed(node):
            raise ValueError(
                f"A formula cannot use {ast.unparse(node) or text!r}. It may hold columns, "
                "arithmetic, comparisons and functions such as C, log, np.sqrt, scale, poly and "
                "bs. Compute anything else as a column first."
            )


def columns_in(text: str) -> set[str]:
    """formulaic's own list misses those inside scale(), poly() and the like."""
    aliases: dict[str, str] = {}
    names: set[str] = set()
    not_columns: set[ast.AST] = set()
    for node in ast.walk(_parse(text, aliases)):
        if isinstance(node, ast.Call):
            not_columns.add(node.func)
            if isinstance(node.func, ast.Attribute) and node.func.attr == "astype":
                not_columns.update(node.args)
            if isinstance(node.func, ast.Name) and node.func.id == "Q":
                names.update(str(own.value) for own in node.args if isinstance(own, ast.Constant))
        elif isinstance(node, ast.Name) and node not in not_columns:
            names.add(aliases.get(node.id, node.id))
    return names - {"np", "contr", "Sum", "Helmert", "Diff", "Poly"}


def _parse(text: str, aliases: dict[str, str]) -> ast.AST:
    from formulaic.utils.code import sanitize_variable_names

    return ast.parse(sanitize_variable_names(text, {}, aliases), mode="eval")


def _is_allowed(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        called = node.func
        return (
            called.id in _FUNCTIONS
            if isinstance(called, ast.Name)
            else isinstance(called, ast.Attribute)
        )
    if isinstance(node, ast.Attribute):
        # Unlike numpy's, a column's `where` would call a function that it is given.
        return node.attr in _ATTRIBUTES or ast.unparse(node) == "np.where"
    if isinstance(node, ast.Name):
        return node.id != "__builtins__"
    return isinstance(node, _SYNTAX)
