"""The report of additive models, which have few samples."""

from typing import Any

import pandas as pd

from ...messages import GIVEN
from ...report.curves import CurveView
from ...report.picture import Picture
from ...report.view import counted, in_words
from .fit import GamFit

_BASES = {
    "tp": "thin plate regression splines",
    "cr": "cubic regression splines",
    "ps": "P-splines",
    "cc": "cyclic cubic splines",
    "cos": "cosine waves",
}
_RANK_BASIS = "cubic splines with a curvature penalty weighted by the spacing of the times"


class GamView(CurveView):
    noun = "samples"
    title = "An additive model of each gene"

    @property
    def time_name(self) -> str:
        return self.fit.axis[0]

    def design(self) -> list[str]:
        return [f"{self._size()}, each fitted with ~ {self._formula()}.", *self._subjects()]

    @property
    def automatic_offset(self) -> str:
        return GIVEN if self.fit.design.formula.offsets else "steady"

    def methods(self) -> list[str]:
        problem, design = self.fit._solution.problem, self.fit.design
        model = f"Each gene was fitted with the generalised additive model ~ {self._formula()}"
        if bases := dict.fromkeys(
            _RANK_BASIS if term.call.by_rank else _BASES[term.call.bs] for term in design.smooths
        ):
            model += f", using {in_words(bases)}"
        if any(len(term.wiggliness) for term in design.smooths):
            model += f" smoothed by {'GCV' if problem.gcv else 'REML'}"
        if design.differences.pairs:
            model += ", each condition's curve separately"
        serial = []
        if problem.rho == "gene":
            serial = ["Errors within a series were AR(1), with each gene's own correlation."]
        elif self.fit.serial.rho:
            source = "pooled over genes" if problem.rho == "auto" else "as given"
            rho = self.fit.serial.rho
            serial = [
                f"Errors within a series were AR(1), with a correlation of {rho:.2f} {source}."
            ]
        scale = "moderated across genes" if problem.shrink else "estimated for each gene"
        tests = f"Tests were contrasts of an unpenalised fit, with a scale {scale}."
        if self.fit._solution.tested:
            tests = f"Tests used a mixed model of the unpenalised fit, with variances {scale}."
        return [f"{model}.", self.values(), *serial, tests]

    def question(self, test: str, table: pd.DataFrame) -> str:
        if test in self.questions or test not in self.fit._term_names:
            return super().question(test, table)
        return f"Does {test} matter, given the other terms?"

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


VIEWS = {GamFit: GamView}
