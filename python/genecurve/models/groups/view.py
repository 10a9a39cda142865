"""The report of differences between groups."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...data.observations import labels
from ...engines.samples.group_screen import least_count
from ...messages import GIVEN
from ...report.picture import Dots, Picture, Track, bands_in
from ...report.view import Tests, View, counted, in_words
from .fit import GroupFit
from .function import AUTOMATIC_DEPTH
from .split import SplitGroupFit

_METHODS = {
    "mixed": "a generalised linear model, and tested by F tests in a linear mixed model of soft "
    "logs of the counts, with robust empirical Bayes moderation (Phipson et al. 2016)",
    "ql": "a generalised linear model, and tested by quasi-likelihood F tests with robust "
    "empirical Bayes moderation (Lund et al. 2012)",
    "wald": "a generalised linear model, and tested by Wald or likelihood-ratio tests, with "
    "independent filtering (Love et al. 2014)",
    "voom": "a linear model of log counts with precision weights, and tested by moderated t and F "
    "statistics (Law et al. 2014)",
    "values": "a linear model, and tested by moderated t and F statistics (Smyth 2004)",
}


class GroupView(View):
    title = "Differences between groups"
    effects = ("log2_fold_change", "difference", "shrunk_log2_fold_change", "comparison")

    def design(self) -> list[str]:
        fit, design = self.fit, self.fit.design
        size = f"{counted(len(fit.genes), 'gene')} in {counted(len(fit.offset), 'sample')}"
        return [
            f"{size}, each fitted with ~ {self._formula()}.",
            *map(self._levels, design.factors),
        ]

    def choices(self) -> list[str]:
        if not self.has_counts:
            return super().choices()
        method = self.fit.method
        return ["voom"] if method == "voom" else [*super().choices(), f"method {method}"]

    def table(self) -> pd.DataFrame | None:
        design = self.fit.design
        factors = [name for name in self._variables(None) if name in design.factors]
        if not factors:
            return None
        sizes = design.frame.groupby(factors, observed=True).size().rename("samples")
        return sizes.reset_index(allow_duplicates=True)

    def methods(self) -> list[str]:
        fit = self.fit
        method = _METHODS[fit.method if self.has_counts else "values"]
        if not self.has_counts and self.settings.get("dispersion") == "gene":
            method = "a linear model, and tested by t and F statistics"
        sentences = [f"Each gene was fitted with ~ {self._formula()} in {method}."]
        if not self.has_counts:
            return [*sentences, self.offset_sentence()]
        if least := least_count(self.settings["min_count"], self.fit.method):
            sentences.append(
                f"Genes were set aside if too few samples reached a count of {least:g} at the "
                "median depth."
            )
        return [*sentences, self.offset_sentence() if fit.method == "voom" else self.values()]

    @property
    def automatic_offset(self) -> str:
        if self.fit.design.formula.offsets:
            return GIVEN
        usual = AUTOMATIC_DEPTH[self.fit.method]
        return "steady" if self.settings["unit"] == "cell" else usual

    def question(self, test: str, table: pd.DataFrame) -> str:
        if not (terms := self._terms(table)):
            return ""
        return f"In this comparison, does the gene depend on {terms[0]}, given the other terms?"

    def picture_key(self, test: str, table: pd.DataFrame) -> Hashable:
        return tuple(self._variables(table))

    def picture(self, key: Any) -> Picture:
        """Groups side by side or, if a number is tested, a line along it for each group."""
        fit, design = self.fit, self.fit.design
        numbers = [name for name in key if name not in design.factors]
        along = next((name for name in numbers if design.frame[name].nunique() > 2), None)
        by = [name for name in key if name in design.factors or design.frame[name].nunique() == 2]
        tracks, places, track_of_sample = [], [], np.zeros(len(design.frame), dtype=int)
        groups = list(design.frame.groupby(by, observed=True)) if by else [((), design.frame)]
        for position, (levels, rows) in enumerate(groups):
            times = np.array([float(position)])
            if along:
                size = min(self.n_points(len(groups)), 20)
                times = np.linspace(rows[along].min(), rows[along].max(), size)
            name = ", ".join(labels(pd.Series([level]))[0] for level in levels) or "all samples"
            tracks.append(Track(name, times, position))
            place = dict(zip(by, levels, strict=True)) | ({along: times} if along else {})
            places.append(pd.DataFrame(place, range(len(times))))
            track_of_sample[rows.index] = position

        def bands(genes: np.ndarray) -> np.ndarray:
            return bands_in(fit.predict(genes=genes, newdata=pd.concat(places)), genes)

        times = design.frame[along].to_numpy() if along else track_of_sample.astype(float)
        dots = Dots(track_of_sample, times, fit.offset - fit.offset.mean(), "samples")
        return Picture(fit, along or ", ".join(by), tracks, bands, dots, grouped=not along)

    def _terms(self, table: pd.DataFrame | None) -> list[str]:
        """Those that a test is about; by default, the last."""
        named, known = [] if table is None else table.attrs.get("terms", []), self.fit.design.terms
        return [term for term in named if term in known] or known[-1:]

    def _variables(self, table: pd.DataFrame | None) -> list[str]:
        variables = self.fit.design.variables
        return list(dict.fromkeys(name for term in self._terms(table) for name in variables[term]))

    def _formula(self) -> str:
        design = self.fit.design
        terms = design.terms if design.formula.intercept else ["0", *design.terms]
        return " + ".join([*terms, *map(str, design.formula.random)]) or "1"

    def _levels(self, factor: str) -> str:
        levels = labels(self.fit.design.frame[factor]).categories
        return f"The {len(levels)} levels of {factor} are {in_words(levels)}."


class SplitGroupView(View):
    """Each level of `split_by` has its own tests and its own pictures."""

    title, effects = GroupView.title, GroupView.effects

    def __init__(self, fit: Any) -> None:
        super().__init__(fit)
        self._views = {level: GroupView(own, fit.settings) for level, own in fit.fits.items()}
        self._first = next(iter(self._views.values()))
        self._level_of_test = {level: level for level in fit.fits}

    @property
    def genes(self) -> pd.DataFrame:
        return self._first.genes.filter(["symbol"])

    def choices(self) -> list[str]:
        return self._first.choices()

    def design(self) -> list[str]:
        fit = self.fit
        return [
            f"{counted(len(self.genes), 'gene')}, each fitted with ~ {self._first._formula()}, "
            f"separately for each {fit.split_by} ({in_words(fit.fits)}).",
            f"Statuses count a {self.row_noun} once for each {fit.split_by}.",
        ]

    def table(self) -> pd.DataFrame:
        rows = [
            (level, len(fit.offset), int((fit.genes["status"] == "ok").sum()))
            for level, fit in self.fit.fits.items()
        ]
        return pd.DataFrame(rows, columns=[self.fit.split_by, "samples", "genes fitted"])

    def methods(self) -> list[str]:
        split = f"Each {self.fit.split_by} was normalised, fitted and tested separately."
        return [split, *self._first.methods()]

    def tests(self) -> Tests:
        return {level: next(iter(view.tests().values())) for level, view in self._views.items()}

    def question(self, test: str, table: pd.DataFrame) -> str:
        return self._first.question(test, table)

    def per_gene(self, tests: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
        found, column = {}, self.fit.split_by
        for name, table in tests.items():
            if column not in table:
                found[name] = table
                continue
            for level, rows in table.groupby(column, sort=False):
                found[f"{level}: {name}"] = rows
                self._level_of_test[f"{level}: {name}"] = level
        return super().per_gene(found)

    def picture_key(self, test: str, table: pd.DataFrame) -> Hashable:
        if test not in self._level_of_test:
            raise ValueError(f"The test {test!r} needs the column {self.fit.split_by!r}.")
        level = self._level_of_test[test]
        return level, self._views[level].picture_key(test, table)

    def picture(self, key: Any) -> Picture:
        return self._views[key[0]].picture(key[1])


VIEWS = {GroupFit: GroupView, SplitGroupFit: SplitGroupView}
