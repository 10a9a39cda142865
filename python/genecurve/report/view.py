"""What a model tells its report."""

import re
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
from ..stats.results import ALPHA, EffectColumns
from ..stats.variance_prior import FEWEST_GENES
from .columns import Column, explain
from .depth import depth_in_words
from .picture import BUDGET, Picture
from .wording import Wording, asked, counted, in_words

Tests = dict[str, Callable[..., pd.DataFrame]]
_ONE_GENE = re.compile(r"\b(Each|each|A|a) gene\b")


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
    # By the name of a standard test.
    questions: ClassVar[dict[str, Wording]] = {}
    # Whether each row of the ranked table is that of a test, and not of a curve.
    rows_are_tests: ClassVar[bool] = False
    # More columns of the ranked table that show at first.
    also_ranked: ClassVar[tuple[str, ...]] = ()
    # A reader filters by the size of the first of these that a table has.
    filtered_effects = ("log2_fold_change", "difference", "amplitude", "phase_shift", "delay")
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

    def methods_of_tests(self, tests: Mapping[str, pd.DataFrame]) -> list[str]:
        """Sentences for a paper that depend on what was asked."""
        return []

    def tests(self) -> Tests:
        """The fit's standard tests, not yet asked. The first leads."""
        questions = self.fit._standard_questions().items()
        return {name: partial(own.ask, self.fit) for name, own in questions if own.is_listed}

    def columns(self, table: pd.DataFrame) -> dict[str, pd.Series]:
        """What the gene table shows of a test, by the columns' names."""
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

    @abstractmethod
    def ranked_wording(self) -> Wording: ...

    def wording(self, test: str, table: pd.DataFrame) -> Wording:
        return self.questions.get(self.kind_of(test, table), Wording(test))

    def kind_of(self, test: str, table: pd.DataFrame) -> str:
        """The name of the standard test that is most like this one, whatever a user calls it."""
        if not (options := asked(table)):
            return test
        kind = options["method"].removeprefix("test_")
        return f"{kind}_{options['kind']}" if "kind" in options else kind

    def title_of(self, test: str, table: pd.DataFrame) -> str:
        """A name that a user chose is kept."""
        is_standard = test in self.questions or test in self.fit._standard_questions()
        return self.wording(test, table).title if is_standard else test.replace("_", " ")

    def comparison(self, label: str, table: pd.DataFrame) -> str:
        """A value of a test's `comparison` in words. For the ranked table, the test is empty."""
        return label.replace(" vs ", " against ")

    def column(self, name: str, wording: Wording, table: pd.DataFrame) -> Column:
        if name == self.split_by:
            return Column(name, f"Each {name} was fitted and tested on its own.")
        level = asked(table).get("level", 0.95)
        return explain(name, wording, self.row_noun, self.has_counts, level)

    def ranked(self, tests: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
        """The fit's table, with those of these tests that are whole enough to rank by."""
        whole = {name: own for name, own in tests.items() if self.can_rank(own)}
        return self.fit._ranked({name: self.in_order(name, own) for name, own in whole.items()})

    def can_rank(self, table: pd.DataFrame) -> bool:
        effect = EffectColumns.of(table) or ()
        return {"pvalue", "log10_pvalue", "padj", "status", *effect} <= set(table)

    def ranked_findings(self, table: pd.DataFrame) -> Findings:
        return View.findings(self, table)

    def ranked_picture_key(self, level: str) -> Hashable:
        """For the ranked table's rows of this level of a split fit; otherwise it is empty."""
        return None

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
    def effect_name(self) -> str:
        return self.fit.effect_name

    @property
    def split_by(self) -> str | None:
        """The column whose levels were fitted apart, and whose tables are stacked."""
        return getattr(self.fit, "split_by", None)

    @property
    def period(self) -> float | None:
        """If its curves are cycles."""
        return None

    @property
    def is_mixed_model(self) -> bool:
        """Whether its tests are those of the mixed model of samples."""
        return False

    @property
    def shares_variances(self) -> bool:
        """Whether genes' variances were moderated by each other's."""
        has_enough = len(self.fit._all_genes[0]) >= FEWEST_GENES
        is_alone = any(f"fewer than {FEWEST_GENES} genes" in note for note in self.notes())
        return self.settings.get("dispersion") != "gene" and has_enough and not is_alone

    @property
    def row_noun(self) -> str:
        return self.fit.row_noun

    def shown_design(self) -> list[str]:
        """A model words its design for genes, whatever the rows are."""
        size = len(self.genes)
        genes, rows = counted(size, "gene"), counted(size, self.row_noun)
        return [own.replace(genes, rows) for own in self.design()]

    def shown_methods(self) -> list[str]:
        """A model words its methods for genes, whatever the rows are."""
        if self.row_noun == "gene":
            return self.methods()
        reworded = (_ONE_GENE.sub(r"\1 set", own) for own in self.methods())
        return [self.set_scoring(), *reworded, self.set_moderation()]

    def set_moderation(self) -> str:
        scored = self.fit._members[0].dataset.scored  # A loaded fit no longer knows.
        is_declined = scored is not None and scored.variances is None
        if is_declined or not self.is_mixed_model or len(self.genes) < FEWEST_GENES:
            return ""
        return "Each set's variance was moderated, weakly, by those of its genes and of other sets."

    def set_scoring(self) -> str:
        return self.fit._members[0]._sets.method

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
        """The lines that a command prints. The tests are those of `per_gene`."""
        lines = [*self.shown_design(), *self.notes(), *notes]
        lines.append(f"{self.row_noun.title()}s: {self.status_counts()}")
        for name, table in tests.items():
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
        """The tests with their rows in the order of the genes, and a stacked one level by level."""
        found = {}
        for name, table in tests.items():
            if not isinstance(table, pd.DataFrame) or not self.is_result(table):
                raise ValueError(f"The test {name!r} must be a table with pvalue and padj.")
            table = self.in_order(name, table)
            if self.split_by in table:
                for level, rows in table.groupby(self.split_by, sort=False):
                    found[f"{level}: {name}"] = rows
            else:
                found[str(name)] = table
        return found

    def in_order(self, name: str, table: pd.DataFrame) -> pd.DataFrame:
        genes = self.genes.index

        def ordered(rows: pd.DataFrame) -> pd.DataFrame:
            if rows.index.equals(genes):
                return rows
            if rows.index.has_duplicates or not genes.isin(rows.index).all():
                raise ValueError(f"The test {name!r} must have one row for each gene.")
            return rows.loc[genes]

        if self.split_by not in table:
            return ordered(table)
        return pd.concat([ordered(rows) for _, rows in table.groupby(self.split_by, sort=False)])

    def level_of_test(self, test: str, table: pd.DataFrame) -> str | None:
        return self.level_of(table)

    def level_of(self, table: pd.DataFrame) -> str | None:
        """Of a split fit, that this table's rows are all of."""
        levels = table[self.split_by].unique() if self.split_by in table else []
        return str(levels[0]) if len(levels) == 1 else None

    def values(self, with_dispersion: bool = True) -> str:
        """The methods' sentence on the family, the dispersion and the offset."""
        sentence = "Values were modelled as Gaussian, on the scale given"
        if self.row_noun == "set":
            return "Scores were modelled as Gaussian."
        if self.has_counts:
            sentence = f"Counts were modelled as {self.family.title} with a log link"
        if self.family.has_theta and with_dispersion:
            shared = (
                "shrunk toward a trend across genes"
                if self.shares_variances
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

    def filter_sentence(self, least: float) -> str:
        if not (least and self.has_counts):
            return ""
        return (
            f"Genes were set aside if too few samples reached a count of {least:g} at the median "
            "depth."
        )


def log_pvalues(table: pd.DataFrame) -> pd.Series:
    with np.errstate(divide="ignore"):
        return table.get("log10_pvalue", np.log10(table["pvalue"]))
