"""Whether a gene steps, bends or does neither. All three models ask this one judge."""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ...data.gather import Arrays
from ...stats.marginal import LOG_CLEARLY, unit_rows
from ...stats.variance_prior import FEWEST_GENES
from . import candidates
from .bends import BendModel, room_for_breaks
from .examiner import Examined, Examiner, NoisePilot, taken
from .mixture import NoiseMixture
from .noise import Drift, possible_drifts
from .problem import SeriesProblem
from .screen import StepScreen
from .smooth import Knots, Rivals, smooth_curves

DEFAULT_MOST_BREAKS = 3
# Prior weights, against 1 for a constant and for steps. With a line at 1, a tenth of weak ramps are
# called steps, and with smooth curves at 1, a tenth of clear steps are lost. Without its own
# weight, a plateau that turns pays for a slope that it lacks, and two thirds are undecided.
_LOG_LINE, _LOG_SMOOTH = np.log([3 / 2, 2 / 3])
_LOG_FREE_BEND, _LOG_PLATEAU, _LOG_JUMP = np.log([1 / 2, 1 / 3, 1 / 10])


class Verdict(IntEnum):
    """The first five are also the columns of the evidence."""

    FLAT = 0
    LINEAR = 1
    SMOOTH = 2
    BEND = 3
    STEP = 4
    UNDECIDED = 5


class Ruling(NamedTuple):
    """A row for each gene that was weighed."""

    verdict: np.ndarray
    evidence: np.ndarray  # Log posterior odds against a constant.
    jump: np.ndarray  # The place of the gene's one step, if it sits on a smooth curve; or else 0.
    smooth_link: np.ndarray  # At the knots, if it was asked for.
    smooth_se: np.ndarray

    def arrays(self, rows: np.ndarray, size: int) -> Arrays:
        """The verdicts and curves of all genes, of which these were weighed. The rest are flat."""
        curves = "smooth_link", "smooth_se"
        arrays = {name: np.full((size, self.smooth_link.shape[1]), np.nan) for name in curves}
        arrays["verdict"] = np.full((size, 1), float(Verdict.FLAT))
        for name, own in arrays.items():
            own[rows] = getattr(self, name).reshape(len(rows), own.shape[1])
        return arrays

    def changes(self, found: Examined, rows: np.ndarray) -> np.ndarray:
        """Rows of gene, place and interval for the best steps of these genes, won or not.

        The place of a jump on a smooth curve is negative, so that the core leaves it there.
        """
        changes, has_jump = found.screened["change_rows"], self.jump > 0
        jumps = np.column_stack([rows, -self.jump, self.jump, self.jump])[has_jump]
        changes = np.vstack([changes[np.isin(changes[:, 0], rows[~has_jump])], jumps])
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

    @cached_property
    def knots(self) -> Knots:
        return Knots(self.series)

    def rule(self, found: Examined, rows: np.ndarray, with_curves: bool = False) -> Ruling:
        """On these genes."""
        size = len(self.knots.times) * with_curves
        count = len(rows)
        whole = Ruling(
            np.zeros(count, int),
            np.zeros((count, 5)),
            np.zeros(count, int),
            *np.zeros((2, count, size)),
        )
        for position in np.unique(found.drift[rows]):
            own = found.drift[rows] == position
            part = self._rule_under(
                self._rivals(self.noise.drifts[position]), found, rows[own], with_curves
            )
            for target, values in zip(whole, part, strict=True):
                target[own] = values
        return whole

    def _rule_under(
        self, rivals: Rivals, found: Examined, rows: np.ndarray, with_curves: bool
    ) -> Ruling:
        whitener, screened = rivals.whitener, taken(found.screened, rows)
        whitened = unit_rows(whitener(candidates.working(screened)))
        weighed = rivals.weigh(whitened, with_curves)
        linear = candidates.straight_line(self.series, screened).evidence(whitener, whitened)
        smooth, free = weighed.smooth + _LOG_SMOOTH, weighed.one_bend
        if self.bends and found.bends:
            searched = candidates.broken_line(self.bends, taken(found.bends, rows), screened)
            free = np.maximum(free, searched.evidence(whitener, whitened))
        one_bend, bend = np.logaddexp(
            np.array([weighed.one_bend, free]) + _LOG_FREE_BEND, weighed.plateau + _LOG_PLATEAU
        )
        if self.screen.lines:  # Then a bend is a change too.
            one_bend = bend = np.full(len(rows), -np.inf)
        step, jump = self._step_evidence(rivals, screened, whitened, smooth)
        evidence = np.column_stack([np.zeros(len(rows)), linear + _LOG_LINE, smooth, bend, step])
        may_step, may_bend = np.array([found.step_log_p[rows], found.bend_log_p[rows]]) < np.log(
            self.alpha
        )

        link = se = np.empty((len(rows), 0))
        if weighed.covariance is not None:
            noise = self.kappa(found)[rows], found.inflation[rows]
            link, se = smooth_curves(
                self.series, self.knots, found.adjusted[rows], weighed.covariance, *noise
            )
        return Ruling(_verdicts(evidence, one_bend, may_step, may_bend), evidence, jump, link, se)

    def _step_evidence(
        self, rivals: Rivals, screened: Arrays, whitened: np.ndarray, smooth: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Of each staircase or, if that is likelier, of one jump on a line or a smooth curve."""
        series, whitener, staircases = self.series, rivals.whitener, screened["staircase"]
        evidence = candidates.staircase(self.screen, screened).evidence(whitener, whitened)
        jump = np.zeros(len(evidence), int)
        if self.screen.lines:
            return evidence, jump
        is_clean = candidates.has_clean_step(series, staircases)
        evidence = np.where(is_clean, evidence, np.minimum(evidence, smooth))
        is_level = np.ptp(staircases, axis=1) == 0
        if len(rows := np.flatnonzero(is_clean | is_level)) == 0 or len(self.screen.places) == 0:
            return evidence, jump
        # In much noise a few values say little, and under drift a staircase may lack the jump.
        guesses = (
            candidates.largest_jumps(series, taken(screened, rows)),
            whitener.best_places(whitened[rows], self.screen.places),
        )
        for places in guesses:
            jumps = unit_rows(whitener(1.0 * (series.ranks >= places[:, None])))
            beside = np.logaddexp(
                rivals.with_jump(whitened[rows], jumps),
                candidates.jump_on_line(whitener, whitened[rows], jumps),
            )
            beside += _LOG_JUMP - np.log(len(self.screen.places))
            jump[rows] = np.where(beside > evidence[rows], places, jump[rows])
            evidence[rows] = np.maximum(beside, evidence[rows])
        return evidence, jump

    @cached_property
    def _known_rivals(self) -> dict[Drift, Rivals]:
        return {}

    def _rivals(self, drift: Drift) -> Rivals:
        if drift not in self._known_rivals:
            self._known_rivals[drift] = Rivals(self.knots, self._whitener(drift))
        return self._known_rivals[drift]


def _verdicts(
    evidence: np.ndarray, one_bend: np.ndarray, may_step: np.ndarray, may_bend: np.ndarray
) -> np.ndarray:
    """Steps must be the likeliest shape, and a bend clearly so, since it is so like a curve.

    The rival of steps is one bend, because two bends side by side are a step.
    """
    plain = evidence[:, : Verdict.BEND]
    best_plain, bend, step = plain.max(axis=1), evidence[:, Verdict.BEND], evidence[:, Verdict.STEP]
    steps = may_step & (step > np.maximum(best_plain, one_bend))
    bends = may_bend & (bend > np.maximum(best_plain, step) + LOG_CLEARLY)
    is_close = np.maximum(step + LOG_CLEARLY * may_step, bend + LOG_CLEARLY * may_bend) > best_plain
    return np.select(
        [steps, bends, is_close],
        [Verdict.STEP, Verdict.BEND, Verdict.UNDECIDED],
        plain.argmax(axis=1),
    )
