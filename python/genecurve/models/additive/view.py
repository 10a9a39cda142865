"""The report of additive models, which have few samples."""

from typing import Any

import pandas as pd

from ...design.terms import Term
from ...messages import GIVEN
from ...report.curves import CurveView
from ...report.picture import Picture
from ...report.wording import SOFT_LOGS, Wording, asked, counted, in_words
from .fit import GamFit

_BASES = {
    "tp": "thin plate regression splines",
    "cr": "cubic regression splines",
    "ps": "P-splines",
    "cc": "cyclic cubic splines",
    "cos": "one cosine wave of free amplitude and phase (a cosinor)",
}
_RANK_BASIS = "cubic splines with a curvature penalty weighted by the spacing of the times"
_TERM_EFFECT = "the coefficient of a term that has one, and otherwise its range over the samples"


def _is_factor(term: Term) -> bool:
    return getattr(term.columns, "only_at_knots", False)


def _basis(term: Term) -> str:
    if term.call.bs == "cos":
        return _BASES["cos"]
    if not len(term.wiggliness):
        return "straight lines"
    return _RANK_BASIS if term.call.by_rank else _BASES[term.call.bs]


class GamView(CurveView):
    noun = "samples"
    title = "An additive model of each gene"

    @property
    def time_name(self) -> str:
        return self.fit.axis[0]

    def design(self) -> list[str]:
        return [f"{self._size()}, each fitted with ~ {self._formula()}.", *self._subjects()]

    @property
    def is_mixed_model(self) -> bool:
        return bool(self.fit._solution.tested)

    @property
    def automatic_offset(self) -> str:
        if self.fit.design.formula.offsets:
            return GIVEN
        return "steady" if self.fit._solution.problem.are_cells else "steady samples"

    def methods(self) -> list[str]:
        problem = self.fit._solution.problem
        serial = []
        if problem.rho == "gene":
            serial = ["Errors within a series were AR(1), with each gene's own correlation."]
        elif self.fit.serial.rho:
            source = "pooled over genes" if problem.rho == "auto" else "as given"
            rho = self.fit.serial.rho
            serial = [
                f"Errors within a series were AR(1), with a correlation of {rho:.2f} {source}."
            ]
        tests = "Tests were contrasts of an unpenalised fit"
        if self.is_mixed_model:
            tests = "Tests used an unpenalised linear mixed model"
            tests += f" of {SOFT_LOGS}" if self.has_counts else ""
        tests += ", with variances moderated across genes." if self.shares_variances else "."
        screened = self.filter_sentence(problem.min_count) if "min_count" in self.settings else ""
        return [*self._model(), *self._random(), self.values(), screened, *serial, tests]

    def ranked_wording(self) -> Wording:
        if self.fit.design.smooths:
            return super().ranked_wording()
        return Wording("Ranked table", "Each row is one term of the model.", _TERM_EFFECT)

    def wording(self, test: str, table: pd.DataFrame) -> Wording:
        is_term = asked(table).get("method", "summary") == "summary"
        if not (is_term and test in self.fit._term_names):
            return super().wording(test, table)
        question = f"Does the {{gene}} depend on {test}, given the other terms?"
        if self.fit._is_coefficient(test):
            return Wording(test, question, "the term's coefficient")
        return Wording(test, question, "the term's range over the samples", is_range=True)

    def comparison(self, label: str, table: pd.DataFrame) -> str:
        return super().comparison(label, table) if self.fit._has_curves else label

    def _model(self) -> list[str]:
        """A smooth of very few values is a factor, and one of two functions a line."""
        design, smooths = self.fit.design, self._smooths
        factors = dict.fromkeys(own.call.expression for own in smooths if _is_factor(own))
        curved = [own for own in smooths if not _is_factor(own)]
        is_smoothed = any(len(own.wiggliness) for own in curved)
        kind = "additive" if is_smoothed else "linear"
        kind = f"generalised {kind}" if self.has_counts else f"Gaussian {kind}"
        model = f"Each gene was fitted with a {kind} model {self._terms_in_words()}"
        if bases := dict.fromkeys(map(_basis, curved)):
            model += f", using {in_words(bases)}"
        if is_smoothed:
            model += f", smoothed by {'GCV' if self.fit._solution.problem.gcv else 'REML'}"
            model += ", each condition's curve separately" if design.differences.pairs else ""
        few = [
            f"Having so few values, {name.strip('`')} was fitted as a factor, with a mean for each."
            for name in factors
        ]
        starts = any(own.call.start is not None for own in smooths)
        return [f"{model}.", *few, "The curves started from a shared baseline." if starts else ""]

    def _terms_in_words(self) -> str:
        return f"of the form ~ {self._formula()}"

    def _random(self) -> list[str]:
        effects = [
            (f"a slope in {term.call.by}" if term.call.by else "a level")
            + f" for each {term.call.expression}"
            for term in self.fit.design.terms
            if term.is_random
        ]
        sentence = f"The model had random effects: {in_words(effects)}."
        return [sentence.replace("`", "")] if effects else []

    @property
    def _smooths(self) -> list[Term]:
        return [term for term in self.fit.design.smooths if not term.is_random]

    def picture(self, key: Any) -> Picture:
        if not self.fit._has_curves:
            nothing = "This model has no smooth or numeric term, so there is no curve to draw."
            return Picture.empty(self.fit, nothing)
        return super().picture(key)

    def _formula(self) -> str:
        return " + ".join(self.fit._term_names or ["1"])

    def _size(self) -> str:
        return (
            f"{counted(len(self.fit.genes), 'gene')} in {counted(len(self.fit.offset), 'sample')}"
        )

    def _subjects(self) -> list[str]:
        if (subject := self.fit._solution.problem.subject) is None:
            return []
        number = counted(self.fit.design.frame[subject].nunique(), "subject")
        return [f"The samples come from {number} ({subject}), and are not taken as independent."]


class CourseView(GamView):
    """Of a time course or a rhythm. The user wrote no formula, so none is shown."""

    def _terms_in_words(self) -> str:
        fit = self.fit
        return f"of {fit.time}" + (f" in each level of {fit.condition}" if fit.condition else "")

    def _model(self) -> list[str]:
        return [*super()._model(), *self.adjusted_for(self._covariates())]

    def _covariates(self) -> list[str]:
        fit, smooths = self.fit, self._smooths
        own = fit.condition, smooths[0].call.start_by
        others = [term for term in fit.design.ordinary_terms if term not in own]
        return others + [term.name for term in smooths if fit.time not in term.variables]


VIEWS = {GamFit: GamView}
