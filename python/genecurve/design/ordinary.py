"""The columns of a formula's ordinary terms: all but s() and offset()."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..data.observations import labels
from .algebra import Algebra
from .evaluation import Evaluator
from .factors import as_numbers, is_boolean_factor
from .formula import MOST_COLUMNS, is_coded


class OrdinaryTerms:
    """Their columns beside an intercept, which is not among them. Without one, the first factor
    has a column for every level.
    """

    def __init__(self, terms: Iterable[str], frame: pd.DataFrame, intercept: bool = True) -> None:
        self._own = own = slice(int(intercept), None)
        text = " + ".join([str(int(intercept)), *terms])
        self._algebra = algebra = Algebra(text)
        self._evaluators = {key: Evaluator(part) for key, part in algebra.parts.items()}
        values = self._values(frame)
        for key, value in values.items():
            _check_part(value, algebra.restored(key), len(frame))

        self._booleans_are_numbers = False
        matrix = self._build(algebra.formula, values, len(frame))
        if any(map(is_boolean_factor, values.values())):
            # Where 0 and 1 give the same model, the coefficient has the column's plain name.
            self._booleans_are_numbers = True
            plain = self._build(algebra.formula, values, len(frame))
            self._booleans_are_numbers = plain.shape == matrix.shape
            matrix = plain if self._booleans_are_numbers else matrix

        self._spec = spec = matrix.model_spec
        of_columns = [str(term) for term, its in spec.term_indices.items() for _ in its]
        self.terms = [algebra.restored(term) for term in of_columns[own]]
        self.names = [algebra.restored(name) for name in spec.column_names[own]]
        _check_width(len(self.terms), text)
        self.matrix = sparse.csc_array(matrix.__wrapped__, dtype=float)[:, own]
        if len(bad := np.flatnonzero(~np.isfinite(self.matrix.sum(axis=0)))):
            raise ValueError(
                f"The term {self.terms[bad[0]]!r} is not finite for every observation."
            )

    def at(self, frame: pd.DataFrame) -> np.ndarray:
        return self._build(self._spec, self._values(frame), len(frame)).toarray()[:, self._own]

    def check_gives(self, fitted: np.ndarray, sizes: np.ndarray) -> None:
        """`sizes` say how large each column is, for the tolerance."""
        if self.matrix.shape != fitted.shape or not np.allclose(
            self.matrix.toarray(), fitted, atol=1e-8 * sizes
        ):
            raise ValueError("The formula no longer gives the columns that were fitted. Fit again.")

    def _values(self, frame: pd.DataFrame) -> dict[str, Any]:
        return {key: evaluator(frame) for key, evaluator in self._evaluators.items()}

    def _build(self, model: Any, values: dict[str, Any], n_rows: int) -> Any:
        context = {key: self._for_formulaic(value) for key, value in values.items()}
        with self._algebra.plain_errors(), np.errstate(all="ignore"):
            return model.get_model_matrix(
                pd.DataFrame(index=range(n_rows)),
                context=context,
                output="sparse",
                na_action="ignore",
            )

    def _for_formulaic(self, value: Any) -> Any:
        if is_coded(value) or np.ndim(value) != 1:
            return value
        column = pd.Series(np.asarray(value)) if isinstance(value, np.ndarray) else value
        if is_boolean_factor(column) and self._booleans_are_numbers:
            return as_numbers(column)
        if column.dtype.kind in "biuf":
            return column.astype(float)
        return pd.Series(labels(column))


def _check_part(value: Any, name: str, n_rows: int) -> None:
    if isinstance(value, dict):
        return
    if isinstance(value, list) or np.shape(value)[:1] != (n_rows,):
        raise ValueError(f"The term {name!r} must have a value for each observation.")
    if is_coded(value) or value.dtype.kind not in "biuf":
        _check_width(len(pd.unique(np.asarray(value))) - 1, name)


def _check_width(width: int, source: str) -> None:
    if width > MOST_COLUMNS:
        raise ValueError(
            f"{source!r} needs {width} columns; the limit is {MOST_COLUMNS}. Many donors or "
            "subjects can be given as donor=, subject= or (1 | donor), with the default method. "
            "Numbers must not be stored as text."
        )
