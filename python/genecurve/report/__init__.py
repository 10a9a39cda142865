"""One offline page for any fit. A view per model says what the page shows."""

import os
from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any

import pandas as pd

from ..atomic import replacing
from .page import render
from .view import View

_VIEWS = {
    "LineageFit": "lineages.LineageView",
    "PooledFit": "lineages.PooledView",
    "GamFit": "samples.GamView",
    "TimecourseFit": "samples.TimecourseView",
    "BranchFit": "branches.BranchView",
    "GroupFit": "groups.GroupView",
    "SplitGroupFit": "groups.SplitGroupView",
    "Changepoints": "breaks.ChangepointView",
    "SegmentedFit": "breaks.SegmentedView",
    "Shapes": "breaks.ShapeView",
}


def view_of(fit: Any) -> View:
    home = next(_VIEWS[kind.__name__] for kind in type(fit).__mro__ if kind.__name__ in _VIEWS)
    module, _, name = home.partition(".")
    return getattr(import_module(f".{module}", __name__), name)(fit)


def write_report(
    fit: Any,
    path: str | os.PathLike[str],
    tests: Mapping[str, pd.DataFrame] | None = None,
    notes: Sequence[str] = (),
) -> None:
    view = view_of(fit)
    with replacing(path) as file:
        if not tests:
            tests, skipped = view.run_tests()
            notes = [*notes, *skipped]
        file.write(render(view, tests, notes).encode(errors="backslashreplace"))
