"""An additive model's checked inputs."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ...data.blocks import Scheduler
from ...data.dataset import Dataset
from ...design.factors import is_factor
from ...design.formula import ParsedFormula, SmoothCall, evaluate, levels_source, quoted
from ...design.gam import GamDesign, by_factors
from ...design.series import Series, find_series


@dataclass(frozen=True)
class GamProblem:
    dataset: Dataset
    genes: np.ndarray
    formula: ParsedFormula
    frame: pd.DataFrame  # The variables.
    offset: np.ndarray
    family: str
    time: str | None
    subject: str | None
    rho: float | str
    shrink: bool
    gcv: bool
    scheduler: Scheduler
    min_count: float
    are_cells: bool

    def find_series(self) -> Series | None:
        """None if there is no time, or if a series would have two samples at one."""
        if self.time is None:
            return None
        subject = self.frame[self.subject] if self.subject else None
        times = evaluate(self.time, self.frame).to_numpy()
        return find_series(times, subject, self._separating_factors())

    def series(self) -> Series:
        series = self.find_series()
        if series is None and self.subject and self.time and self.rho != 0:
            raise ValueError(
                f"A subject in {self.subject!r} has two samples at the same time. Sum technical "
                "replicates, or pass rho=0 to keep only a random level per subject."
            )
        series = series or Series.independent(len(self.frame))
        if not series.repeats and self.rho not in ("auto", 0):
            raise ValueError("rho= needs series: name the subject= that was sampled repeatedly.")
        return series

    def _separating_factors(self) -> pd.DataFrame:
        """The factors that may tell one series from another, the likeliest first."""
        by = by_factors(self.formula, self.frame)
        names = [name for name, own in self.frame.items() if name in by or is_factor(own)]
        names = [name for name in names if name != self.subject]
        # A factor that gives curves is a likelier reason for a time to repeat than a batch is.
        calls = [call for call in self.formula.smooths if call.bs != "re"]
        of_curves = {levels_source(call.by, self.frame) or call.by for call in calls if call.by}
        names.sort(key=lambda name: name not in of_curves)
        return self.frame[names if self.subject else names[: len(of_curves)]]

    def with_k(self, k: int) -> "GamProblem":
        """With this size for the first smooth."""
        first, *others = self.formula.smooths
        return replace(self, formula=replace(self.formula, smooths=(replace(first, k=k), *others)))

    def possible_slopes(self, design: GamDesign) -> list[SmoothCall]:
        """A random slope in time for each term that `with_subjects` adds. A cycle has none."""
        curves = [term.call for term in design.smooths if term.call.expression == self.time]
        if self.subject is None or any(call.is_cyclic for call in curves):
            return []
        by_rank = any(call.by_rank for call in curves)
        added = [quoted(self.subject), quoted(f"{self.subject} series")]
        random = [term.call for term in design.terms if term.is_random]
        sloped = {call.expression for call in random if call.by}
        return [
            replace(call, by=self.time, by_rank=by_rank)
            for call in random
            if call.expression in added and call.expression not in sloped
        ]

    def with_subjects(self, series: Series) -> tuple[ParsedFormula, pd.DataFrame]:
        """Adds a random level per subject and, if a subject has several series, per series."""
        if self.subject is None:
            return self.formula, self.frame
        n_subjects, n_series = self.frame[self.subject].nunique(), series.of_sample.max() + 1
        subjects_repeat = 1 < n_subjects < len(self.frame)
        names, frame = [self.subject] if subjects_repeat else [], self.frame
        if series.repeats and n_series > n_subjects > 1:
            names.append(f"{self.subject} series")
            frame = frame.assign(**{names[-1]: pd.Categorical(series.of_sample.astype(str))})
        known = {call.expression for call in self.formula.smooths if not call.by}
        known |= set(self.formula.ordinary)
        added = [SmoothCall(quoted(name), bs="re") for name in names if quoted(name) not in known]
        # A level comes before a slope of the same subjects.
        slopes = [call for call in self.formula.smooths if call.bs == "re" and call.by]
        others = [call for call in self.formula.smooths if call not in slopes]
        return replace(self.formula, smooths=(*others, *added, *slopes)), frame
