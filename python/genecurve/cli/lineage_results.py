"""What `genecurve lineages` and `genecurve demo` write."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from .. import pl
from ..models.lineage_fit import LineageFit
from ..models.lineage_tests import NothingToCompareError
from .output import write_table

_MOST_PAIRED = 6
_CURVE_POINTS = 20


def write_results(
    fit: LineageFit, folder: Path, window: Any = None, align: Any = "absolute", threshold: float = 0
) -> str:
    """Returns a summary in words."""
    several = len(fit.lineages) > 1
    common: dict[str, Any] = {"min_log2_fold_change": threshold}
    pairs: dict[str, Any] = common | {"pairwise": 2 < len(fit.lineages) <= _MOST_PAIRED}
    tests: dict[str, Callable[[], pd.DataFrame]] = {
        "association": lambda: fit.test_association(per_lineage=several),
        "start_vs_end": lambda: fit.test_start_vs_end(per_lineage=several, **common),
    }
    if several:
        tests["end"] = lambda: fit.test_end(**pairs)
        tests["pattern"] = lambda: fit.test_pattern(align=align, **pairs)
    if window:
        tests["early"] = lambda: fit.test_early(window, align=align, **pairs)
    if fit.conditions:
        pairwise = 2 < len(fit.conditions) <= _MOST_PAIRED
        tests["condition"] = lambda: fit.test_condition(
            per_lineage=several, pairwise=pairwise, **common
        )

    lines, tables = [repr(fit)], {}
    for name, test in tests.items():
        try:
            tables[name] = test()
        except NothingToCompareError as reason:
            lines.append(f"{name}: not tested. {reason}")
        else:
            lines.append(f"{name}: {(tables[name]['padj'] < 0.05).sum()} genes with padj < 0.05")
    if several:
        lines.append(f"Lineages were compared in {align} time.")
    tables |= {
        "genes": fit.genes,
        "summary": fit.describe(),
        "curves": fit.predict(n_points=_CURVE_POINTS),
    }
    for name, table in tables.items():
        write_table(table, folder / f"{name}.tsv")

    plt.switch_backend("agg")
    top = np.argsort(tables["association"]["log10_pvalue"].to_numpy())[:9]
    _save(pl.gene_grid(fit, list(fit.genes.index[top]))[0], folder / "curves.png")
    if (fit.genes["status"] == "ok").any():
        _save(pl.heatmap(fit), folder / "heatmap.png")
    summary = "\n".join(lines)
    (folder / "fit.txt").write_text(summary + "\n", encoding="utf-8")
    return summary


def _save(ax: Any, path: Path) -> None:
    ax.figure.savefig(path, dpi=130)
    plt.close(ax.figure)
