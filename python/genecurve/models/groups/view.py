"""The report of differences between groups."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...data.observations import labels
from ...design.groups import names_levels
from ...engines.samples.group_screen import least_count
from ...messages import GIVEN
from ...report.picture import Dots, Picture, Track, bands_in
from ...report.view import Tests, View
from ...report.wording import SOFT_LOGS, Wording, asked, counted, in_words
from .fit import GroupFit
from .function import AUTOMATIC_DEPTH
from .split import SplitGroupFit
from .words import DesignWords

_GLM, _ROBUST = "a generalised linear model", ", with robust empirical Bayes moderation"
# The model, the test, and how genes share their variances.
_METHODS = {
    "mixed": (
        _GLM,
        f"F tests in a linear mixed model of {SOFT_LOGS}",
        f"{_ROBUST} (Phipson et al. 2016)",
    ),
    "ql": (_GLM, "quasi-likelihood F tests (Lund et al. 2012)", _ROBUST),
    "wald": (_GLM, "Wald or likelihood-ratio tests (Love et al. 2014)", ""),
    "voom": (
        "a linear model of log counts with precision weights (Law et al. 2014)",
        "t and F statistics",
        ", with empirical Bayes moderation",
    ),
    "values": ("a linear model", "t and F statistics", ", with empirical Bayes moderation"),
}


class GroupView(View):
    title = "Differences between groups"
    effects = (*View.effects, "shrunk_log2_fold_change", "shrunk_difference")
    rows_are_tests = True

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
        model, test, moderation = _METHODS[fit.method if self.has_counts else "values"]
        if not self.has_counts and fit.method == "mixed" and fit.design.random:
            model, test = "a linear mixed model", "F tests"
        if fit.method == "mixed" and fit.design.random:
            test = test.replace("F tests", "F tests on Satterthwaite's degrees of freedom")
        moderation = moderation if self.shares_variances else ""
        fitted = f"Each gene was fitted with ~ {self._formula()} in {model}"
        sentences = [f"{fitted}, and tested by {test}{moderation}."]
        if fit.method == "wald" and self.settings.get("outliers"):
            sentences.append("Outlying counts were found by Cook's distance.")
        sentences.append(self.filter_sentence(least_count(self.settings["min_count"], fit.method)))
        if fit.method == "voom" or not self.has_counts:
            return [*sentences, self.offset_sentence()]
        # The other methods moderate a scale, and not the dispersion.
        return [*sentences, self.values(with_dispersion=fit.method == "wald")]

    def methods_of_tests(self, tests: Mapping[str, pd.DataFrame]) -> list[str]:
        filters = any(asked(own).get("independent_filtering", True) for own in tests.values())
        if self.fit.method == "wald" and filters:
            return ["Independent filtering left genes of low mean count out of the adjustment."]
        return []

    @property
    def is_mixed_model(self) -> bool:
        return self.fit.method == "mixed"

    @property
    def automatic_offset(self) -> str:
        if self.fit.design.formula.offsets:
            return GIVEN
        if self.settings["unit"] == "cell":
            return "steady"
        usual = AUTOMATIC_DEPTH[self.fit.method]
        return "steady samples" if usual == "steady" else usual

    def ranked_wording(self) -> Wording:
        return Wording("Ranked table")

    def wording(self, test: str, table: pd.DataFrame) -> Wording:
        words = DesignWords(self.fit.design)
        effect = ""
        if "t" not in table and "comparison" in table and table["comparison"].nunique() > 1:
            effect = "that of the comparison with the most evidence"
        return Wording(test, words.question(self._terms(table), asked(table)), effect)

    def title_of(self, test: str, table: pd.DataFrame) -> str:
        contrast: Any = asked(table).get("contrast")
        if names_levels(contrast) and test == "{}_{}_vs_{}".format(*contrast):
            return "{}: {} against {}".format(*contrast)
        is_plain_term = test in self.fit.design.terms and "(" not in test
        return test.replace(":", " \N{MULTIPLICATION SIGN} ") if is_plain_term else test

    def comparison(self, label: str, table: pd.DataFrame) -> str:
        return DesignWords(self.fit.design).comparison(label, self._terms(table), asked(table))

    def can_rank(self, table: pd.DataFrame) -> bool:
        return super().can_rank(table) and {self.effect_name, "comparison"} <= set(table)

    def ranked_picture_key(self, level: str) -> Hashable:
        return tuple(self._variables(None))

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
    rows_are_tests = True

    def __init__(self, fit: Any) -> None:
        super().__init__(fit)
        self._views = {level: GroupView(own, fit.settings) for level, own in fit.fits.items()}
        self._first = GroupView(fit._fullest, fit.settings)

    @property
    def genes(self) -> pd.DataFrame:
        return self._first.genes.filter(["symbol"])

    @property
    def is_mixed_model(self) -> bool:
        return self._first.is_mixed_model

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

    def methods_of_tests(self, tests: Mapping[str, pd.DataFrame]) -> list[str]:
        return self._first.methods_of_tests(tests)

    def tests(self) -> Tests:
        """The main test alone, since each level has a tab for it."""
        return dict([next(iter(super().tests().items()))])

    def ranked_wording(self) -> Wording:
        levels = f"The rows run through each {self.split_by} in turn."
        return self._first.ranked_wording()._replace(question=levels)

    def wording(self, test: str, table: pd.DataFrame) -> Wording:
        wording, level = self._first.wording(test, table), self.level_of(table)
        return wording._replace(question=f"In {level}: {wording.question}") if level else wording

    def title_of(self, test: str, table: pd.DataFrame) -> str:
        prefix = f"{level}: " if (level := self.level_of(table)) else ""
        return prefix + self._first.title_of(test.removeprefix(prefix), table)

    def comparison(self, label: str, table: pd.DataFrame) -> str:
        return self._first.comparison(label, table)

    def can_rank(self, table: pd.DataFrame) -> bool:
        return self._first.can_rank(table) and self.split_by in table

    def picture_key(self, test: str, table: pd.DataFrame) -> Hashable:
        if (level := self.level_of(table)) is None:
            raise ValueError(f"The test {test!r} needs the column {self.fit.split_by!r}.")
        return level, self._views[level].picture_key(test, table)

    def ranked_picture_key(self, level: str) -> Hashable:
        return level, self._views[level].ranked_picture_key("")

    def picture(self, key: Any) -> Picture:
        return self._views[key[0]].picture(key[1])


VIEWS = {GroupFit: GroupView, SplitGroupFit: SplitGroupView}
