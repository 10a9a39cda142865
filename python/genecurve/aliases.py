"""The types of what users pass."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal, Protocol, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse


class AnnDataLike(Protocol):
    """An AnnData, described so that it need not be imported."""

    X: Any
    obs: Any
    var: Any


class Client(Protocol):
    """A `dask.distributed.Client`, likewise."""

    def submit(self, *arguments: Any, **options: Any) -> Any: ...


# Observations in rows and genes in columns.
Data: TypeAlias = (
    AnnDataLike | pd.DataFrame | pd.Series | np.ndarray | sparse.sparray | sparse.spmatrix
)
# The name of a column of `obs`, or a value for each observation.
Column: TypeAlias = str | pd.Series | ArrayLike
# Several names, an `obsm` key, or a table with a row for each observation.
Columns: TypeAlias = Column | Sequence[str] | pd.DataFrame
# One gene by id, symbol or position; several of those; or a mask.
Gene: TypeAlias = str | int
Genes: TypeAlias = Gene | Iterable[str] | Iterable[int] | np.ndarray
# A column of `var`, a mapping from ids, a symbol for each gene, or False for none.
Symbols: TypeAlias = str | Mapping[str, str] | pd.Series | Sequence[str] | Literal[False]
# One or more levels of a factor, such as lineages or conditions.
Levels: TypeAlias = str | int | Iterable[str] | Iterable[int]
# Numbers or, in the forms that the fit's own times may have, dates, durations or text.
Times: TypeAlias = ArrayLike | pd.Index | pd.Series
Offset: TypeAlias = Column | pd.DataFrame | float | None
# A GMT file, each set's genes (perhaps with weights) by its name, or a row per set and gene.
GeneSets: TypeAlias = (
    str | PathLike[str] | Mapping[str, Iterable[str] | Mapping[str, float]] | pd.DataFrame
)
Band: TypeAlias = Literal["pointwise", "simultaneous"]
Path: TypeAlias = str | PathLike[str]
Seed: TypeAlias = int | np.random.Generator | None
