"""What the benchmarks share. Import it first: it holds BLAS to one thread."""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
from scipy.stats import false_discovery_control

import genecurve as gc


def seconds(
    work: Callable[[], Any], repeats: int = 3, clock: Callable[[], float] = time.perf_counter
) -> float:
    """The best of a few runs."""
    best = float("inf")
    for _ in range(repeats):
        start = clock()
        work()
        best = min(best, clock() - start)
    return best


def cpu_seconds(work: Callable[[], Any], repeats: int = 3) -> float:
    """With that of any process that the work waits for. Other programs disturb it less."""

    def used() -> float:
        children = os.times()
        return time.process_time() + children.children_user + children.children_system

    return seconds(work, repeats, used)


def run_r(script: str, *arguments: Any, **tables: pd.DataFrame) -> pd.DataFrame:
    """Runs peers/`script` where each table is a CSV file, and reads its result.csv."""
    with tempfile.TemporaryDirectory() as folder:
        for name, table in tables.items():
            table.to_csv(Path(folder, f"{name}.csv"), index=False)
        command = [
            "Rscript",
            Path(__file__).resolve().parent / "peers" / script,
            *map(str, arguments),
        ]
        subprocess.run(command, cwd=folder, check=True)
        return pd.read_csv(Path(folder, "result.csv"))


def read_set(folder: Path, name: str) -> Any:
    return gc.read(folder / name / "counts.csv.gz", obs=folder / name / "obs.csv")


def rates(table: pd.DataFrame) -> str:
    """The percentages of p-values below 0.05 and below 0.001."""
    pvalues = table["pvalue"]
    missing = f" ({pvalues.isna().sum()} missing)" if pvalues.isna().any() else ""
    return f"{100 * (pvalues < 0.05).mean():.1f} / {100 * (pvalues < 0.001).mean():.2f}{missing}"


def row(*cells: Any) -> None:
    print(
        "|",
        " | ".join(f"{x:.3g}" if isinstance(x, float) else str(x) for x in cells),
        "|",
        flush=True,
    )


def discoveries(name: str, true: pd.Series, ours: pd.DataFrame, theirs: pd.DataFrame) -> None:
    found = []
    for table in (ours, theirs):
        called = false_discovery_control(table["pvalue"].fillna(1).clip(0, 1)) < 0.05
        found += [(called & true).sum(), f"{100 * (called & ~true).sum() / called.sum():.1f}%"]
    row(name, true.sum(), *found)
