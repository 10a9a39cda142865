"""What a command hands over, and the files that it becomes."""

import re
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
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
    """

    fit: Any
    tests: "dict[str, pd.DataFrame]" = field(default_factory=dict)
    tables: "dict[str, pd.DataFrame]" = field(default_factory=dict)
    figures: dict[str, Callable[[], Any]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def write(self, folder: Folder, n_jobs: int | None = None) -> str:
        """Returns a summary in words."""
        from ..data.blocks import Scheduler, slices
        from ..report import view_of, write_report
        from .figures import write_figures
        from .tables import write_table

        view = view_of(self.fit)
        tests, skipped = (self.tests, []) if self.tests else view.run_tests()
        notes = [*self.notes, *skipped]
        summary = "\n".join(view.summary(tests, notes))
        names, tables = zip(
            *({"genes": self.fit.genes} | self.tables).items(), *self.tests.items(), strict=True
        )
        with folder.staging() as staged, warnings.catch_warnings():
            # The tables and the report have the names that the plots' font cannot draw.
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            pictures = (staged / f"{stem}.png" for stem in _stems(self.figures))
            jobs = [
                partial(write_figures, dict(zip(pictures, self.figures.values(), strict=True))),
                *(
                    partial(write_table, table, staged / f"{stem}.tsv")
                    for stem, table in zip(_stems(names), tables, strict=True)
                ),
                partial(self.fit.save, staged / FIT),
                partial(write_report, self.fit, staged / REPORT, tests, notes),
            ]
            list(Scheduler.create(n_jobs).map(lambda at: jobs[at.start](), slices(len(jobs), 1)))
            (staged / SUMMARY).write_text(summary + "\n", encoding="utf-8")
        return f"{summary}\nResults are in {folder.path}"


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
