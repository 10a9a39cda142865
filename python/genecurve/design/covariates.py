"""Covariates: a formula to columns, split into factor levels and continuous values."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..data.observations import Observations, labels, refuse

MOST_COVARIATE_COLUMNS = 500


@dataclass(frozen=True)
class Covariates:
    """A row per cell, zero for cells that are left out. The 0/1 columns come first."""

    terms: list[str]  # Of each column.
    indicators: sparse.csr_array
    continuous: np.ndarray  # Standardised, so that one prior suits them all.

    @classmethod
    def none(cls, n_cells: int) -> "Covariates":
        return cls([], sparse.csr_array((n_cells, 0)), np.empty((n_cells, 0)))

    def with_factor(self, term: str, level_of_cell: np.ndarray) -> "Covariates":
        """These covariates after a column for every level. Cells at level -1 are left out."""
        cells, size = np.flatnonzero(level_of_cell >= 0), level_of_cell.max() + 1
        entries = np.ones(len(cells)), (cells, level_of_cell[cells])
        levels = sparse.csr_array(entries, shape=(len(level_of_cell), size))
        indicators = sparse.hstack([levels, self.indicators], format="csr")
        return Covariates([term] * size + self.terms, indicators, self.continuous)

    @cached_property
    def matrix(self) -> sparse.csr_array:
        return sparse.hstack([self.indicators, sparse.csr_array(self.continuous)], format="csr")

    def strata(self) -> tuple[np.ndarray, list[list[int]]]:
        """Each cell's combination of levels, and the columns that are 1 in each combination."""
        stratum = np.zeros(self.indicators.shape[0], dtype=np.int64)
        starts, sizes = self.indicators.indptr[:-1], np.diff(self.indicators.indptr)
        for place in range(sizes.max()):
            column = np.zeros_like(stratum)
            column[sizes > place] = self.indicators.indices[starts[sizes > place] + place] + 1
            stratum = np.unique(stratum * (len(self.terms) + 1) + column, return_inverse=True)[1]
        examples = np.unique(stratum, return_index=True)[1]
        return stratum, [
            self.indicators.indices[starts[i] :][: sizes[i]].tolist() for i in examples
        ]


def build_covariates(observations: Observations, covariates: Any, used: np.ndarray) -> Covariates:
    if covariates is None:
        return Covariates.none(len(observations))
    columns, terms = _model_matrix(*_formula_and_table(observations, covariates), used)
    if not terms:
        return Covariates.none(len(observations))
    binary = np.ravel((columns != columns.multiply(columns)).sum(axis=0)) == 0
    continuous = np.zeros((len(used), (~binary).sum()))
    values = columns[:, ~binary].toarray()
    spread = values.std(axis=0)
    continuous[used] = (values - values.mean(axis=0)) / np.where(spread > 0, spread, 1)
    spread_out = sparse.eye_array(len(used), format="csc")[:, used]
    indicators = sparse.csr_array(spread_out @ columns[:, binary])
    indicators.eliminate_zeros()
    indicators.sort_indices()
    return Covariates(
        [terms[i] for i in np.argsort(~binary, kind="stable")], indicators, continuous
    )


def _formula_and_table(observations: Observations, covariates: Any) -> tuple[str, pd.DataFrame]:
    if isinstance(covariates, str) and covariates not in [*observations.obs, *observations.obsm]:
        return covariates, observations.obs
    table = observations.table("covariates", covariates)
    names = [name if isinstance(name, str) else f"covariate_{name}" for name in table]
    return " + ".join(f"`{name}`" for name in names), table.set_axis(names, axis=1)


def _model_matrix(
    text: str, table: pd.DataFrame, used: np.ndarray
) -> tuple[sparse.csc_array, list[str]]:
    from formulaic import Formula
    from formulaic.errors import FormulaicError

    if text.partition("~")[0].strip() and "~" in text:
        raise ValueError(f"covariates must have nothing before the '~', unlike {text!r}.")
    try:
        # The curves hold the level, so factors are always coded against an intercept.
        formula = Formula(f"{text} + 1")
        variables = {}
        for name in sorted(map(str, formula.required_variables)):
            if name.partition(".")[0] != "np":
                variables[name] = _variable(Observations(table).column("covariate", name)[used])
        frame = pd.DataFrame(variables, index=range(used.sum()))
        with np.errstate(all="ignore"):
            matrix = formula.get_model_matrix(frame, output="sparse", na_action="raise", context={})
    except (FormulaicError, SyntaxError) as error:
        raise ValueError(f"The covariates {text!r} cannot be built: {error}") from error
    terms = [str(term) for term, columns in matrix.model_spec.term_indices.items() for _ in columns]
    _check_width(len(terms) - 1, text)
    columns = sparse.csc_array(matrix.__wrapped__, dtype=float)
    if len(bad := np.flatnonzero(~np.isfinite(columns.sum(axis=0)))):
        raise ValueError(f"The covariate {terms[bad[0]]!r} is not finite for every cell.")
    return columns[:, 1:], terms[1:]


def _variable(column: pd.Series) -> Any:
    refuse("covariate", column, column.isna(), "is missing; fill it in or leave the cell out")
    if column.dtype.kind in "biuf":
        return column.to_numpy(dtype=float)
    levels = labels(column)
    _check_width(len(levels.categories) - 1, str(column.name))
    return levels


def _check_width(width: int, source: str) -> None:
    if width > MOST_COVARIATE_COLUMNS:
        raise ValueError(
            f"The covariate {source!r} needs {width} columns; the limit is "
            f"{MOST_COVARIATE_COLUMNS}. Is it an id, or a number stored as text?"
        )
