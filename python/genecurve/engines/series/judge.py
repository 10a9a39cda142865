"""Whether a gene steps, bends or does neither. All three models ask this one judge."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np

from ...data.gather import Arrays
from ...families import FAMILIES
from ...stats.variance_prior import FEWEST_GENES
from .bends import BendModel, room_for_breaks
from .examiner import Examined, Examiner, NoisePilot
from .mixture import NoiseMixture
from .noise import possible_drifts
from .problem import SeriesProblem
from .screen import StepScreen

DEFAULT_MOST_BREAKS = 3


class Verdict(IntEnum):
    """As in the core. The first five are also the columns of the evidence."""

    FLAT = 0
    LINEAR = 1
    SMOOTH = 2
    BEND = 3
    STEP = 4
    UNDECIDED = 5


class Ruling(NamedTuple):
    """A row for each gene that was weighed."""

    rows: np.ndarray  # Its position in the block.
    verdict: np.ndarray
    evidence: np.ndarray  # Log posterior odds against a constant.
    jump: np.ndarray  # The place of the gene's one step, if it sits on a smooth curve; or else 0.
    link: np.ndarray  # Of its smooth curve at the knots, or NaN if that was not drawn.
    se: np.ndarray

    def only(self, kept: np.ndarray) -> "Ruling":
        return Ruling(*(own[kept] for own in self))

    def arrays(self, places: np.ndarray, size: int) -> Arrays:
        """Verdicts and smooth curves, with these genes' at these places. Other genes are flat."""
        link, se = np.full((2, size, self.link.shape[1]), np.nan)
        verdict = np.full((size, 1), float(Verdict.FLAT))
        link[places], se[places], verdict[places, 0] = self.link, self.se, self.verdict
        return {"smooth_link": link, "smooth_se": se, "verdict": verdict}

    def changes(self, found: Examined) -> np.ndarray:
        """Rows of gene, place and interval for the best steps of these genes, won or not.

        The place of a jump on a smooth curve is negative, so that the core leaves it there.
        """
        changes, rows, has_jump = found.screened["change_rows"], self.rows, self.jump > 0
        jumps = np.column_stack([rows, -self.jump, self.jump, self.jump])[has_jump]
        changes = np.vstack([changes[np.isin(changes[:, 0].astype(int), rows[~has_jump])], jumps])
        return changes[np.argsort(changes[:, 0], kind="stable")]


@dataclass(frozen=True)
class Judge(Examiner):
    alpha: float  # A step or bend also needs a p-value below this.

    @classmethod
    def of(
        cls,
        screen: StepScreen,
        alpha: float,
        are_cells: bool,
        is_lone: bool = True,
        most_breaks: int = DEFAULT_MOST_BREAKS,
        level: float = 0.95,
    ) -> Self:
        """Before any genes have been seen."""
        series, bends = screen.series, None
        if (most := min(most_breaks, room_for_breaks(series))) > 0:
            bends = BendModel(series, most, most, (), alpha, level, screen.prior)
        return cls(
            screen, bends, NoiseMixture.unlearnt(possible_drifts(series, are_cells, is_lone)), alpha
        )

    @classmethod
    def learn(
        cls,
        problem: SeriesProblem,
        screen: StepScreen,
        alpha: float,
        most_breaks: int = DEFAULT_MOST_BREAKS,
        level: float = 0.95,
    ) -> Self:
        """With the dispersions and the drift that the genes share."""
        screen = replace(screen, prior=problem.learn_prior(screen))
        is_lone = len(problem.dataset.genes) < FEWEST_GENES
        judge = cls.of(screen, alpha, problem.are_cells, is_lone, most_breaks, level)
        if judge.is_independent or is_lone or not (pilot := problem.pilot(NoisePilot(judge))):
            return judge
        noise = judge.noise.learn(pilot["logs"], screen.series)
        problem.notes.extend(noise.notes())
        return replace(judge, noise=noise)

    def rule(self, found: Examined, rows: np.ndarray, drawn: Collection[Verdict]) -> Ruling:
        """On these genes, which are in order. Those with a verdict in `drawn` get a curve."""
        log_alpha = np.log(self.alpha)
        ruled = self.native.rule(
            self.searched(found),
            values=found.adjusted,
            dispersion=FAMILIES[self.series.family].dispersion(self.kappa(found)),
            inflation=found.inflation,
            may_step=found.step_log_p < log_alpha,
            may_bend=found.bend_log_p < log_alpha,
            drift=found.drift,
            rows=rows,
            drawn=list(drawn),
        )
        return Ruling(rows, *ruled)
