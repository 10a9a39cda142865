"""Whether a gene steps, bends or does neither. All three models ask this one judge."""

from collections.abc import Iterator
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
from .smooth import Knots, Rivals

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

    rows: np.ndarray  # Its position in the block.
    verdict: np.ndarray
    evidence: np.ndarray  # Log posterior odds against a constant.
    jump: np.ndarray  # The place of the gene's one step, if it sits on a smooth curve; or else 0.
    kernel_weights: np.ndarray

    @classmethod
    def empty(cls, n_kernels: int) -> "Ruling":
        none = np.empty(0, int)
        return cls(none, none, np.empty((0, Verdict.UNDECIDED)), none, np.empty((0, n_kernels)))

    def only(self, kept: np.ndarray) -> "Ruling":
        return Ruling(*(own[kept] for own in self))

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

    @cached_property
    def knots(self) -> Knots:
        return Knots(self.series)

    def rule(self, found: Examined, rows: np.ndarray) -> Ruling:
        """On these genes, which are in order."""
        parts = [
            self._rule_under(rivals, found, rows[own])
            for rivals, own in self._by_drift(found, rows)
        ]
        if len(parts) == 1:
            return parts[0]
        parts.append(Ruling.empty(len(self.knots.kernels[0])))
        whole = Ruling(*map(np.concatenate, zip(*parts, strict=True)))
        return whole.only(np.argsort(whole.rows))

    def arrays(self, found: Examined, ruling: Ruling, places: np.ndarray, size: int) -> Arrays:
        """Verdicts and smooth curves, with the ruling's at these places. Other genes are flat."""
        link, se = np.full((2, size, len(self.knots.times)), np.nan)
        for rivals, own in self._by_drift(found, ruling.rows):
            rows = ruling.rows[own]
            noise = self.kappa(found)[rows], found.inflation[rows]
            link[places[own]], se[places[own]] = rivals.smooth_curves(
                found.adjusted[rows], ruling.kernel_weights[own], *noise
            )
        verdict = np.full((size, 1), float(Verdict.FLAT))
        verdict[places, 0] = ruling.verdict
        return {"smooth_link": link, "smooth_se": se, "verdict": verdict}

    def _by_drift(self, found: Examined, rows: np.ndarray) -> Iterator[tuple[Rivals, np.ndarray]]:
        """The rivals under each drift, and a mask of those of the genes that have it."""
        for position in np.unique(found.drift[rows]):
            yield self._rivals(self.noise.drifts[position]), found.drift[rows] == position

    def _rule_under(self, rivals: Rivals, found: Examined, rows: np.ndarray) -> Ruling:
        whitener, screened = rivals.whitener, taken(found.screened, rows)
        whitened = unit_rows(whitener(screened["working"]))
        coordinates = rivals.coordinates(whitened)
        weighed = rivals.weigh(coordinates)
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
        step, jump = self._step_evidence(rivals, screened, whitened, coordinates, smooth)
        evidence = np.column_stack([np.zeros(len(rows)), linear + _LOG_LINE, smooth, bend, step])
        may_step, may_bend = np.array([found.step_log_p[rows], found.bend_log_p[rows]]) < np.log(
            self.alpha
        )
        verdict = _verdicts(evidence, one_bend, may_step, may_bend)
        return Ruling(rows, verdict, evidence, jump, weighed.kernel_weights)

    def _step_evidence(
        self,
        rivals: Rivals,
        screened: Arrays,
        whitened: np.ndarray,
        coordinates: np.ndarray,
        smooth: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Of each staircase or, if that is likelier, of one jump on a line or a smooth curve."""
        whitener, allowed = rivals.whitener, self.screen.places
        evidence = candidates.staircase(self.screen, screened).evidence(whitener, whitened)
        jump = np.zeros(len(evidence), int)
        if self.screen.lines:
            return evidence, jump
        is_clean = screened["has_clean_step"][:, 0] == 1
        evidence = np.where(is_clean, evidence, np.minimum(evidence, smooth))
        clean = np.flatnonzero(is_clean | (screened["n_steps"][:, 0] == 0))
        if len(clean) == 0 or len(allowed) == 0:
            return evidence, jump
        # In much noise a few values say little, and under drift a staircase may lack the jump.
        largest = screened["largest_jump"][clean, 0].astype(int)
        fittest = whitener.best_places(whitened[clean], allowed)
        differs = fittest != largest
        for rows, places in ((clean, largest), (clean[differs], fittest[differs])):
            beside = _with_jumps(rivals, whitened[rows], coordinates[rows], places)
            beside += _LOG_JUMP - np.log(len(allowed))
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


def _with_jumps(
    rivals: Rivals, whitened: np.ndarray, coordinates: np.ndarray, places: np.ndarray
) -> np.ndarray:
    """The evidence for a jump at each gene's place, on a line or on a smooth curve."""
    whitener = rivals.whitener
    distinct, which = np.unique(places, return_inverse=True)
    jumps = unit_rows(whitener.steps_at(distinct))
    products = np.vecdot(whitened, jumps[which])
    return np.logaddexp(
        rivals.with_jump(coordinates, rivals.coordinates(jumps)[which], products),
        candidates.jump_on_line(whitener, whitened, whitener.beyond_line(jumps)[which]),
    )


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
