"""One offline page for any fit. A view per model says what the page shows."""

import os
from collections.abc import Mapping
from typing import Any

import pandas as pd

from ..models import model_of, part_of
from .analysis import Analysis
from .explorer import write_explorer
from .view import View

__all__ = ["Analysis", "view_of", "write_explorer", "write_report"]


def view_of(fit: Any) -> View:
    """From `VIEWS` in the `view.py` of the fit's model."""
    for kind in type(fit).__mro__:
        if model := model_of(kind):
            return part_of(model, "view").VIEWS[kind](fit)
    raise ValueError(f"This needs a fit, not a {type(fit).__name__}.")


def write_report(
    fit: Any,
    path: str | os.PathLike[str],
    tests: Mapping[str, pd.DataFrame] | None = None,
    sets: Any = None,
) -> None:
    """`sets` is a result of the fit's `gene_sets`."""
    of_sets = None if sets is None else Analysis(view_of(sets))
    write_explorer(path, Analysis(view_of(fit), tests), sets=of_sets)
