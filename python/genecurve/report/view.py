"""What a model tells its report."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ..data.matrix import NoCountsError
from ..families import FAMILIES, Family
from ..messages import NothingToCompareError
from ..stats.results import ALPHA
from .depth import depth_in_words
from .picture import BUDGET, Picture

Tests = dict[str, Callable[..., pd.DataFrame]]
_MOST_NAMED = 8


@dataclass(frozen=True)
class Findings:
    criterion: str  # Completes "genes with".
    found: np.ndarray
    rank: np.ndarray  # The lowest come first.


class View(ABC):
    title: ClassVar[str]
    table_title: ClassVar[str] = "Design"
    # Whether its picture runs along time, whatever the test.
    has_curves: ClassVar[bool] = False
    # Whether each curve is one turn of a cycle.
    is_cyclic: ClassVar[bool] = False
    # By the name of a test: what it asks, and what its effect is.
    questions: ClassVar[dict[str, str]] = {}
    # The columns of a test that the gene table shows, beside its p-values.
    effects: ClassVar[tuple[str, ...]] = ("log2_fold_change", "difference", "comparison")

    def __init__(self, fit: Any, settings: dict[str, Any] | None = None) -> None:
        """A fit that is part of another has that one's settings."""
        self.fit = fit
        self.settings = fit.settings if settings is None else settings
        self.n_drawn: int | None = None  # If a picture is for fewer than all the genes.

    @abstractmethod
    def design(self) -> list[str]:
        """Sentences for a reader who did not run the fit."""

    @abstractmethod
    def methods(self) -> list[str]:
        """Sentences for a paper."""

    @abstractmethod
    def picture(self, key: Any) -> Picture: ...

    def tests(self) -> Tests:
        """The fit's standard tests, not yet asked. The first leads."""
        questions = self.fit._standard_questions().items()
        return {name: partial(own.ask, self.fit) for name, own in questions if own.is_listed}

    def columns(self, table: pd.DataFrame) -> dict[str, pd.Series]:
        """What the gene table shows of a test, by heading."""
        return {own: table[own] for own in self.effects if own in table}

    def picture_key(self, test: str, table: pd.DataFrame) -> Hashable:
        """Tests with the same key share a picture."""
        return None

    def n_points(self, n_tracks: int, most: int = 50) -> int:
        """Per curve of a picture."""
        n_genes = self.n_drawn or len(self.genes)
        return int(np.clip(BUDGET // (3 * n_genes * max(n_tracks, 1)), 12, most))

    def outcome(self) -> list[str]:
        """What the fit found, if that is known without running a test."""
        return []

    def table(self) -> pd.DataFrame | None:
        """A few rows about the design."""
        return None

    def question(self, test: str, table: pd.DataFrame) -> str:
        return self.questions.get(test, "")

    def notes(self) -> list[str]:
        return self.fit.notes

    @property
    def genes(self) -> pd.DataFrame:
        return self.fit.genes

    @property
    def automatic_offset(self) -> str:
        """What offset="auto" stands for, given enough genes."""
        return "steady"

    @property
    def family(self) -> Family:
        return FAMILIES[self.fit.family]

    @property
    def has_counts(self) -> bool:
        return self.family.has_counts

    @property
    def row_noun(self) -> str:
        return self.fit.row_noun

    def shown_design(self) -> list[str]:
        """A model words its design for genes, whatever the rows are."""
        size = len(self.genes)
        genes, rows = counted(size, "gene"), counted(size, self.row_noun)
        return [own.replace(genes, rows) for own in self.design()]

    def shown_methods(self) -> list[str]:
        if (sets := self.fit._members[0]._sets) is None:
            return self.methods()
        return [sets.method, "Each set was then taken as one gene, as follows.", *self.methods()]

    def shown_question(self, test: str, table: pd.DataFrame) -> str:
        return self.question(test, table).replace("the gene ", f"the {self.row_noun} ")

    def heading(self) -> str:
        return f"{type(self.fit).__name__} ({', '.join(self.choices())})"

    def choices(self) -> list[str]:
        """The few words of the methods that a summary shows."""
        return [self.family.title]

    def statuses(self) -> dict[str, int]:
        return self.fit.genes["status"].value_counts().to_dict()

    def run_tests(self, tests: Tests | None = None) -> tuple[dict[str, pd.DataFrame], list[str]]:
        """The tables, and a sentence for each test that this design cannot answer."""
        tables, skipped = {}, []
        for name, test in (tests or self.tests()).items():
            try:
                tables[name] = test()
            except (NothingToCompareError, NoCountsError) as reason:
                skipped.append(f"{name}: not tested. {reason}")
        return tables, skipped

    def summary(self, tests: Mapping[str, pd.DataFrame], notes: Sequence[str]) -> list[str]:
        """The lines that a command prints."""
        lines = [*self.shown_design(), *self.notes(), *notes]
        lines.append(f"{self.row_noun.title()}s: {self.status_counts()}")
        for name, table in self.per_gene(tests).items():
            own = self.findings(table)
            lines.append(f"{name}: {counted(own.found.sum(), self.row_noun)} with {own.criterion}")
        return lines

    def status_counts(self) -> str:
        return ", ".join(f"{count:,} {status}" for status, count in self.statuses().items())

    def is_result(self, table: pd.DataFrame) -> bool:
        return {"pvalue", "padj"} <= set(table)

    def findings(self, table: pd.DataFrame) -> Findings:
        found = (table["padj"] < ALPHA).to_numpy()
        return Findings(f"padj < {ALPHA}", found, log_pvalues(table).to_numpy())

    def per_gene(self, tests: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
        """The tests with their rows in the order of the genes."""
        genes, found = self.genes.index, {}
        for name, table in tests.items():
            if not isinstance(table, pd.DataFrame) or not self.is_result(table):
                raise ValueError(f"The test {name!r} must be a table with pvalue and padj.")
            if not table.index.equals(genes):
                if table.index.has_duplicates or not genes.isin(table.index).all():
                    raise ValueError(f"The test {name!r} must have one row for each gene.")
                table = table.loc[genes]
            found[str(name)] = table
        return found

    def values(self) -> str:
        """The methods' sentence on the family, the dispersion and the offset."""
        sentence = "Values were modelled as Gaussian, on the scale given"
        if self.has_counts:
            sentence = f"Counts were modelled as {self.family.title} with a log link"
        if self.family.has_theta and (dispersion := self.settings.get("dispersion")):
            shared = (
                "shrunk toward a trend across genes"
                if dispersion == "shrunk"
                else "estimated for each gene alone"
            )
            sentence += f", and dispersions were {shared}"
        return f"{sentence}. {self.offset_sentence()}".strip()

    def offset_sentence(self) -> str:
        offset = self.settings.get("offset")
        if self.settings.get("controls") is not None:
            offset = "controls"
        n_genes = len(self.fit.dataset.genes)
        return depth_in_words(offset, self.automatic_offset, self.has_counts, n_genes, self.notes())

    def adjusted_for(self, terms: Collection[str]) -> list[str]:
        return [f"The model adjusts for {in_words(dict.fromkeys(terms))}."] if terms else []


def log_pvalues(table: pd.DataFrame) -> pd.Series:
    with np.errstate(divide="ignore"):
        return table.get("log10_pvalue", np.log10(table["pvalue"]))


def in_words(names: Collection[Any]) -> str:
    words = [str(name) for name in names]
    if len(words) > _MOST_NAMED:
        words = [*words[: _MOST_NAMED - 1], f"{len(words) - _MOST_NAMED + 1} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
