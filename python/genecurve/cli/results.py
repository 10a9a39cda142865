"""What a command hands over, and the files that it becomes."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .folder import FIT, REPORT, SUMMARY, Folder

if TYPE_CHECKING:
    import pandas as pd

_LONGEST_NAME = 60


@dataclass
class Results:
    """Each test, table and figure becomes a file of its name. So does `fit.genes`.

    Attributes
    ----------
    tests
        Tables with a row per gene of the fit, and with `pvalue` and `padj`. The first leads.
    figures
        Functions that draw a figure and return its axes.
    notes
        Sentences for the terminal and the report, beyond the fit's own.
    ranked
        For `results.tsv`, in place of `fit.table()`.
    ask_again
        Gives the same results for a fit of gene sets, with no threshold on their effects.
    of_sets
        Those results, whose files' names start with `sets_`.
    """

    fit: Any
    tests: "dict[str, pd.DataFrame]" = field(default_factory=dict)
    tables: "dict[str, pd.DataFrame]" = field(default_factory=dict)
    figures: dict[str, Callable[[], Any]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    ranked: "pd.DataFrame | None" = None
    ask_again: "Callable[[Any], Results]" = field(default=lambda fit: Results(fit))
    of_sets: "Results | None" = None

    def write(self, folder: Folder) -> str:
        """Returns a summary in words."""
        with folder.staging() as staged:
            summary = self._write_files(staged, "")
            if self.of_sets:
                summary += "\n\n" + self.of_sets._write_files(staged, "sets_")
            (staged / SUMMARY).write_text(summary + "\n", encoding="utf-8")
        return f"{summary}\nResults are in {folder.path}"

    def _write_files(self, staged: Path, prefix: str) -> str:
        from ..report import view_of, write_report
        from .figures import write_figure
        from .tables import write_table

        view = view_of(self.fit)
        tests, skipped = (self.tests, []) if self.tests else view.run_tests()
        notes = [*self.notes, *skipped]
        summary = "\n".join(view.summary(tests, notes))
        ranked = self.fit.table() if self.ranked is None else self.ranked
        tables = [("results", ranked), ("matched" if prefix else "genes", self.fit.genes)]
        tables += [*self.tables.items(), *self.tests.items()]
        for stem, (_, table) in zip(_stems(name for name, _ in tables), tables, strict=True):
            write_table(table, staged / f"{prefix}{stem}.tsv")
        for stem, draw in zip(_stems(self.figures), self.figures.values(), strict=True):
            write_figure(draw, staged / f"{prefix}{stem}.png")
        self.fit.save(staged / f"{prefix}{FIT}")
        write_report(self.fit, staged / f"{prefix}{REPORT}", tests, notes)
        return summary


def _stems(names: Iterable[str]) -> list[str]:
    """File names that are safe and distinct on any system, though a user's labels are in them."""
    stems: dict[str, str] = {}
    for name in names:
        stem = plain = re.sub(r"[^\w+-]+", "_", name).lstrip("+-")[:_LONGEST_NAME] or "_"
        number = 1
        while stem.casefold() in stems:
            number += 1
            stem = f"{plain}_{number}"
        stems[stem.casefold()] = stem
    return list(stems.values())
