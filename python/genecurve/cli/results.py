"""What each command writes."""

from collections.abc import Callable, Sized
from functools import partial
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from .. import pl
from ..messages import NothingToCompareError
from ..models.branch_fit import BranchFit
from ..models.lineage_fit import LineageFit
from ..models.timecourse_fit import TimecourseFit
from .output import write_table

_MOST_PAIRED = 6
_CURVE_POINTS = 20

Tests = dict[str, Callable[[], pd.DataFrame]]


def write_lineages(
    fit: LineageFit, folder: Path, window: Any = None, align: Any = "absolute", threshold: float = 0
) -> str:
    several = len(fit.lineages) > 1
    common: dict[str, Any] = {"min_log2_fold_change": threshold}
    pairs: dict[str, Any] = common | {"pairwise": _worth_pairing(fit.lineages)}
    tests: Tests = {
        "association": lambda: fit.test_association(per_lineage=several),
        "start_vs_end": lambda: fit.test_start_vs_end(per_lineage=several, **common),
    }
    if several:
        tests["end"] = lambda: fit.test_end(**pairs)
        tests["pattern"] = lambda: fit.test_pattern(align=align, **pairs)
    if window:
        tests["early"] = lambda: fit.test_early(window, align=align, **pairs)
    if fit.conditions:
        pairwise = _worth_pairing(fit.conditions)
        tests["condition"] = lambda: fit.test_condition(
            per_lineage=several, pairwise=pairwise, **common
        )

    notes = [f"Lineages were compared in {align} time."] * several
    summary = _write(fit, folder, tests, {"summary": fit.describe()}, notes)
    if (fit.genes["status"] == "ok").any():
        _save(pl.heatmap(fit), folder / "heatmap.png")
    return summary


def write_timecourse(fit: TimecourseFit, folder: Path, threshold: float) -> str:
    tests: Tests = {"time": partial(fit.test_time, per_condition=True)}
    if fit.conditions:
        pairwise = _worth_pairing(fit.conditions)
        test = partial(fit.test_condition, pairwise=pairwise, min_log2_fold_change=threshold)
        tests |= {
            "condition": test,
            "condition_level": partial(test, "level"),
            "condition_shape": partial(test, "shape"),
        }
    return _write(fit, folder, tests, {"terms": fit.summary()}, [])


def write_branches(fit: BranchFit, folder: Path) -> str:
    if not fit.design.tested(0):
        raise ValueError(f"A branch has too few cells after the branchpoint to test.\n{fit!r}")
    tests: Tests = {"divergence": fit.test_divergence}
    for fork in range(2, len(fit.design.forks) + 1):
        tests[f"divergence_fork_{fork}"] = partial(fit.test_divergence, fork)
    if fit.branchpoint_interval:
        tests["divergence_times"] = fit.divergence_times
    return _write(fit, folder, tests, {"coverage": fit.coverage}, [])


def _worth_pairing(names: Sized) -> bool:
    """With two, the overall test is the only pair."""
    return 2 < len(names) <= _MOST_PAIRED


def _write(
    fit: Any, folder: Path, tests: Tests, others: dict[str, pd.DataFrame], notes: list[str]
) -> str:
    """The first test picks the genes to draw. Returns a summary in words."""
    lines, tables = [repr(fit)], {}
    for name, test in tests.items():
        try:
            tables[name] = test()
        except NothingToCompareError as reason:
            lines.append(f"{name}: not tested. {reason}")
        else:
            lines.append(f"{name}: {(tables[name]['padj'] < 0.05).sum()} genes with padj < 0.05")
    top = np.argsort(next(iter(tables.values()))["log10_pvalue"].to_numpy())[:9]
    tables |= others | {"genes": fit.genes, "curves": fit.predict(n_points=_CURVE_POINTS)}
    for name, table in tables.items():
        write_table(table, folder / f"{name}.tsv")

    plt.switch_backend("agg")
    _save(pl.gene_grid(fit, list(fit.genes.index[top]))[0], folder / "curves.png")
    summary = "\n".join(lines + notes)
    (folder / "fit.txt").write_text(summary + "\n", encoding="utf-8")
    return summary


def _save(ax: Any, path: Path) -> None:
    ax.figure.savefig(path, dpi=130)
    plt.close(ax.figure)
