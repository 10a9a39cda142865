"""What a command hands over, and the files that it becomes."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .asking import Request
from .folder import FIT, REPORT, SUMMARY, WORKBOOK, Folder

if TYPE_CHECKING:
    import pandas as pd

    from ..report import Analysis

_LONGEST_NAME = 60
_MOST_DISTANCES = 1000  # Samples, whose table then takes 10 MB.
_ALSO_IN_WORKBOOKS = "changes", "breaks", "break_test", "timing", "modules", "progression", "fates"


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
    are_standard
        Whether `results.tsv` is the fit's own table, and not one of these tests.
    sections
        More for the report.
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
    are_standard: bool = False
    sections: list[Any] = field(default_factory=list)
    ask_again: "Callable[[Any], Results]" = field(default=lambda fit: Results(fit))
    of_sets: "Results | None" = None

    def add_answers(self, requests: list[Request]) -> None:
        """One that tests every gene joins the tests, and so the report and the ranked table."""
        from ..report import view_of

        view = view_of(self.fit)
        for request in requests:
            if request.name in self.tests | self.tables:
                raise ValueError(
                    f"The command already writes {request.name}. Give --ask another name, as in "
                    f"'mine={request.method}(...)'."
                )
            table = request.answer(self.fit)
            if self.tests and view.can_rank(table) and table.index.name == "gene":
                self.tests[request.name], self.are_standard = table, False
            else:
                self.tables[request.name] = table

    def write(self, folder: Folder, figures: str = "png", xlsx: bool = False) -> str:
        """Returns a summary in words."""
        from ..report import write_explorer

        parts = {"": self} | ({"sets_": self.of_sets} if self.of_sets else {})
        with folder.staging() as staged:
            for prefix, part in parts.items():
                part._write_files(staged, prefix, figures)
                sets = part.of_sets.analysis if part.of_sets else None
                report = staged / f"{prefix}{REPORT}"
                write_explorer(report, part.analysis, part.notes, sets, part.sections)
            if xlsx:
                from .workbook import write_workbook

                sheets = [own for prefix, part in parts.items() for own in part._sheets(prefix)]
                write_workbook(sheets, staged / WORKBOOK)
            summary = "\n\n".join(part._summary() for part in parts.values())
            (staged / SUMMARY).write_text(summary + "\n", encoding="utf-8")
        return f"{summary}\nResults are in {folder.path}"

    @cached_property
    def analysis(self) -> "Analysis":
        from ..report import Analysis, view_of

        ranked = self.fit._ranked() if self.are_standard else None
        return Analysis(view_of(self.fit), self.tests, ranked)

    def _summary(self) -> str:
        analysis = self.analysis
        flags = analysis.quality.notes if analysis.quality else []
        notes = [*self.notes, *analysis.skipped, *(f"Quality: {own}" for own in flags)]
        return "\n".join(analysis.view.summary(analysis.tests, notes))

    def _write_files(self, staged: Path, prefix: str, figures: str) -> None:
        tables = [("results", self.analysis.ranked)]
        tables += [("matched" if prefix else "genes", self.fit.genes)]
        tables += [*self.tables.items(), *self.tests.items()]
        drawn = dict(self.figures)
        if quality := self.analysis.quality:
            tables.append(("quality", quality.samples.rename_axis("sample")))
            if len(quality.samples) <= _MOST_DISTANCES:
                tables.append(("distances", quality.distances.rename_axis("sample")))
            drawn |= _quality_figures(quality)
        write_files(staged, prefix, tables, drawn, figures)
        self.fit.save(staged / f"{prefix}{FIT}")

    def _sheets(self, prefix: str) -> "list[tuple[str, pd.DataFrame]]":
        """The ranked table, the tests, and what a reader needs to know about them."""
        analysis = self.analysis
        tables = [("results", analysis.ranked), *self.tests.items()]
        tables += [(own, self.tables[own]) for own in _ALSO_IN_WORKBOOKS if own in self.tables]
        tables += [("columns", analysis.glossary()), ("methods", analysis.about(self.notes))]
        stems = _stems(name for name, _ in tables)
        return [(prefix + stem, table) for stem, (_, table) in zip(stems, tables, strict=True)]


def _quality_figures(quality: Any) -> dict[str, Callable[[], Any]]:
    """A fit that is split by cell type has one for each."""
    from .. import pl

    parts = {f"quality_{level}": own for level, own in quality.parts.items()} or {
        "quality": quality
    }
    return {name: partial(pl.quality, own) for name, own in parts.items()}


def write_files(
    staged: Path,
    prefix: str,
    tables: "list[tuple[str, pd.DataFrame]]",
    figures: dict[str, Callable[[], Any]],
    suffix: str,
) -> None:
    from .figures import write_figure
    from .tables import write_table

    for stem, (_, table) in zip(_stems(name for name, _ in tables), tables, strict=True):
        write_table(table, staged / f"{prefix}{stem}.tsv")
    for stem, draw in zip(_stems(figures), figures.values(), strict=True):
        write_figure(draw, staged / f"{prefix}{stem}.{suffix}")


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
