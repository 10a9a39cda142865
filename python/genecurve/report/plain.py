"""The report of results that have a few rows, and not one per gene."""

import os
from abc import ABC, abstractmethod
from typing import Any, ClassVar

from .page import Page, template
from .sections import Section


class PlainView(ABC):
    title: ClassVar[str]
    next_steps: ClassVar[str]

    def __init__(self, fit: Any) -> None:
        self.fit = fit

    @abstractmethod
    def design(self) -> list[str]:
        """Sentences for a reader who did not run the fit."""

    @abstractmethod
    def outcome(self) -> list[str]:
        """A line for each test."""

    @abstractmethod
    def methods(self) -> list[str]:
        """Sentences for a paper."""

    @abstractmethod
    def sections(self) -> list[Section]: ...


def write_plain_report(view: Any, path: str | os.PathLike[str]) -> None:
    notes, settings = [*view.outcome(), *view.fit.notes], view.fit.settings
    Page(view.title, view.design(), notes, view.sections(), view.methods(), settings).write(path)


def as_text(view: Any) -> str:
    design = f"{type(view.fit).__name__}: {' '.join(view.design())}"
    return "\n".join([design, *view.outcome(), *view.fit.notes, f"Next: {view.next_steps}"])


def as_html(view: Any) -> str:
    return template("plain_summary.html").render(lines=as_text(view).splitlines())
