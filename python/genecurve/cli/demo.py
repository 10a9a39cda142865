"""`genecurve demo`."""

import shlex
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from ..messages import check_choice
from .branches import branches
from .command import Run
from .folder import Folder
from .groups import groups
from .lineages import lineages
from .options import Force, Jobs, Out
from .timecourse import timecourse

# The command, its options, the simulation's, and the truths that its first test should find.
_DEMOS: dict[str, tuple[Any, dict[str, Any], dict[str, Any], list[str]]] = {
    "lineages": (
        lineages,
        {"time": ["pseudotime"], "weights": ["weight_1", "weight_2"]},
        {"n_cells": 3000, "n_genes": 1000, "dynamic": 0.2, "diverging": 0.1},
        ["dynamic", "diverging"],
    ),
    "timecourse": (
        timecourse,
        {"time": ["time"], "condition": ["condition"]},
        {"n_conditions": 2, "responsive": 0.05},
        ["dynamic", "response"],
    ),
    "branches": (
        branches,
        {"time": ["pseudotime"], "branch": ["branch"], "branchpoint": "0.4"},
        {},
        ["diverging"],
    ),
    "groups": (groups, {"formula": "~ condition"}, {"n_replicates": 4}, ["responsive"]),
}


class _Simulated(Run):
    data: Any

    def read(self) -> Any:
        return self.data


def demo(
    model: Annotated[str, Argument(help=f"One of {', '.join(_DEMOS)}.")] = "lineages",
    out: Out = Path("genecurve-demo"),
    n_jobs: Jobs = None,
    force: Force = False,
) -> None:
    """Analyse simulated data, and write its files as examples.

    \b
    genecurve demo
    genecurve demo groups --out demo
    """
    from .. import simulate

    check_choice("The model", model, _DEMOS)
    command, options, simulation, truths = _DEMOS[model]
    folder, run = Folder(out, force), _Simulated(out, out=out, n_jobs=n_jobs)
    run.data = data = getattr(simulate, model)(**simulation)
    results = command.analyse(run, **options)
    name, table = next(iter(results.tests.items()))
    # A response in level alone is no change over time.
    called, true = table["padj"] < 0.05, data.var[truths].isin([True, "shape"]).any(axis=1)
    results.notes.append(
        f"The data are simulated. The {name} test found {(called & true).sum()} of "
        f"{true.sum()} true genes, and {(called & ~true).sum()} false."
    )
    results.tables["counts"] = data.to_df().T.rename_axis("gene")
    results.tables["obs"] = data.obs.rename_axis("id")
    words = ["genecurve", model, str(out / "counts.tsv"), "--obs", str(out / "obs.tsv")]
    for option, value in options.items():
        words += [f"--{option}", *([value] if isinstance(value, str) else value)]
    print(results.write(folder))
    print(f"To run it on the example files there:\n{shlex.join(words)} --out results")
