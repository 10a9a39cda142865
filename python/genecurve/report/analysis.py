"""A fit with the tests that were asked of it: what a page or a workbook is made from."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import pandas as pd

from ..data.matrix import ChangedCountsError, NoCountsError
from ..stats.variance_prior import FEWEST_GENES
from .columns import Column, explain_status
from .view import View
from .wording import options_in_words


def _quality(view: View) -> tuple[Any, str]:
    if view.row_noun == "set":
        return None, "The report of the genes has it."
    if len(view.fit._all_genes[0]) < FEWEST_GENES:
        return None, "There are too few genes to compare samples by."
    try:
        return view.fit.quality(), ""
    except NoCountsError:
        return None, "This page was made from a saved fit, without its counts."
    except ChangedCountsError:
        return None, "The data have changed since the fit."


class Analysis:
    """
    Attributes
    ----------
    tests
        Tables with a row per gene. One of a split fit has become one for each level.
    ranked
        The result of `fit.table`, with the position of each row's gene as its index.
    quality, why_no_quality
        The result of `fit.quality`, or None and the reason.
    skipped
        A sentence for each standard test that the design cannot answer.
    """

    def __init__(
        self,
        view: View,
        tests: Mapping[str, pd.DataFrame] | None = None,
        ranked: pd.DataFrame | None = None,
    ) -> None:
        """By default, the standard tests."""
        self.view, self.fit = view, view.fit
        self._asked, self.skipped = (tests, []) if tests else view.run_tests()
        self.tests = view.per_gene(self._asked)
        if ranked is None:
            ranked = view.ranked(tests) if tests else self.fit._ranked()
        self.ranked = ranked
        self.quality, self.why_no_quality = _quality(view)

    def methods(self) -> list[str]:
        """Of the fit, of the tests that are not standard, and of the ranked table."""
        sentences = [*self.view.shown_methods(), *self.view.methods_of_tests(self._asked)]
        tests_by_options: dict[str, list[str]] = {}
        for name, table in self._asked.items():
            if options := " ".join(options_in_words(table, self.fit.effect_name)):
                title = self.view.title_of(name, table)
                tests_by_options.setdefault(options, []).append(f"“{title}”")
        for options, titles in tests_by_options.items():
            subject = "The test" if len(titles) == 1 else "Each of the tests"
            sentences.append(f"{subject} {', '.join(titles)}{options.removeprefix('It')}")
        noun = self.view.row_noun
        if any("padj" in table for table in self.tests.values()):
            within = " and ".join(filter(None, ["test", self.view.split_by]))
            sentences.append(
                f"P-values were adjusted across {noun}s, within each {within}, by the method of "
                "Benjamini and Hochberg."
            )
        if "cluster" in self.ranked and (n_modules := self.ranked["cluster"].nunique()) > 1:
            sentences.append(
                f"The {noun}s that changed were grouped into {n_modules} modules by k-means on "
                "their standardised curves."
            )
        return list(filter(None, sentences))

    def glossary(self) -> pd.DataFrame:
        """A row for each column of the ranked table, and for each comparison and status in it."""
        rows = []
        for name, values in self.ranked.items():
            rows.append((name, "", self.column(name).meaning))
            if self.columns_of_tests.get(name, [name])[0] == "comparison":
                labels = sorted(values.dropna().unique())
                rows += [(name, label, self.comparison(name, label)) for label in labels]
            if name == "status":
                statuses = values.dropna().unique()
                rows += [(name, own, explain_status(own, self.view.row_noun)) for own in statuses]
        return pd.DataFrame(rows, columns=["column", "value", "meaning"])

    def about(self, notes: Sequence[str]) -> pd.DataFrame:
        """The report's words, a sentence to a row."""
        parts = {
            "design": self.view.shown_design(),
            "note": [*self.view.notes(), *notes, *self.skipped],
            "quality": self.quality.notes if self.quality else [],
            "methods": self.methods(),
        }
        rows = [(part, text) for part, texts in parts.items() for text in texts]
        return pd.DataFrame(rows, columns=["part", "text"])

    def column(self, name: str) -> Column:
        """Of the ranked table."""
        if name not in self.columns_of_tests:
            return self.view.column(name, self.view.ranked_wording(), self.rows_test)
        own, test, table = self.columns_of_tests[name]
        column = self.view.column(own, self.view.wording(test, table), table)
        title = self.view.title_of(test, table)
        return Column(f"{title}: {column.heading}", f"For the test “{title}”. {column.meaning}")

    def comparison(self, name: str, label: str) -> str:
        """A value of one of the ranked table's columns of comparisons, in words."""
        if name in self.columns_of_tests:
            return self.view.comparison(label, self.columns_of_tests[name][2])
        having = [own for own in self._comparisons if label in own[0]]
        words = {self.view.comparison(label, table) for _, table in having}
        if len(words) > 1:  # Two factors have the same levels, and the label does not say which.
            return label.replace("_vs_", " against ")
        return words.pop() if words else self.view.comparison(label, pd.DataFrame())

    @cached_property
    def columns_of_tests(self) -> dict[str, tuple[str, str, pd.DataFrame]]:
        """The ranked table's columns that are a test's: each one's own name, test and table."""
        names = [own.removeprefix("pvalue_") for own in self.ranked if own.startswith("pvalue_")]
        tests: Mapping[str, Any] = self._asked
        if not set(names) <= set(tests):
            tests = self.fit.standard_tests() | dict(tests)
        known = self.fit.effect_name, "comparison", "pvalue", "padj", "padj_overlap"
        return {
            f"{own}_{test}": (own, test, tests.get(test, pd.DataFrame()))
            for test in names
            for own in known
            if f"{own}_{test}" in self.ranked
        }

    @property
    def rows_test(self) -> pd.DataFrame:
        """A test whose options hold for the ranked table's own rows, if those are tests' rows."""
        return next(iter(self.tests.values())) if self.view.rows_are_tests else pd.DataFrame()

    @cached_property
    def _comparisons(self) -> list[tuple[set[str], pd.DataFrame]]:
        if not self.view.rows_are_tests:
            return []
        tables = [own for own in self._asked.values() if "comparison" in own]
        return [(set(own["comparison"].unique()), own) for own in tables]
