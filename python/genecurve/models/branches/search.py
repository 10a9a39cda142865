"""When does each gene diverge? Genes are fitted at each of a grid of branchpoints.

A straight deviation that stands in for one that levels off starts far too early. So times come
from deviations that may bend, at a price for each bend that a gene uses.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import chdtri, gammaln, logsumexp

from ...design.branches import BranchDesign
from ...design.smooths import weighted_quantiles
from ...status import Status
from .problem import BranchProblem, BranchSolution

# Points on which times are located, on which a p-value's far smoother path is followed, and to
# which both are interpolated.
_GRID, _COARSE_GRID, _FINE_GRID = 19, 7, 361
_MOST_DF = 3
# Bends can mimic a later start, so a lone gene's interval needs a price above its cut-off.
_PRICE = 8.0


@dataclass(frozen=True)
class Onsets:
    """Each gene's own test of divergence at any time, and its profile over `times`."""

    stat: np.ndarray
    df: int
    log_pvalue: np.ndarray
    times: np.ndarray
    gains: np.ndarray


class Search:
    """Over the times that the problem's first fork can have, from `earliest` to `latest`."""

    def __init__(
        self, problem: BranchProblem, earliest: float = -np.inf, latest: float = np.inf
    ) -> None:
        # A gene's own dispersion needs no pilot, and gives a true profile likelihood.
        self.problem = replace(problem.staged(), shrink=False)
        first, last = searchable(problem, earliest, latest)
        self.times = np.linspace(first, last, _FINE_GRID)
        self.n_contrasts = len(problem.forks[0].arms) - 1
        # The most functions in a deviation that every arm supports after the last candidate.
        self.most_df = _MOST_DF
        while self.most_df and len(self._design(last, self.most_df).tested(0)) < self.n_contrasts:
            self.most_df -= 1
        if not self.most_df:
            raise ValueError("A branch has too few cells for the branchpoint to be estimated.")

    def onsets(self) -> Onsets:
        """The test is of a straight deviation. Genes that pass it get the finer, curved profile."""
        everyone = np.arange(len(self.problem.genes))
        pooled, heights, log_pvalues = self._pooled(everyone), [], []
        for time in self._grid(_COARSE_GRID):
            solution = self.solve(time, 1, everyone)
            heights.append(_height(solution) - pooled)
            log_pvalues.append(solution.divergence(0).log_pvalue)
        gains, best = self._interpolated(heights), self._interpolated(log_pvalues).min(axis=1)
        stat = gains.max(axis=1)
        log_pvalue = davies_bound(np.minimum(best, 0), self.n_contrasts, self.length)
        if len(chosen := np.flatnonzero(log_pvalue < np.log(0.05))):
            bent = self._gains(chosen)
            gains[chosen] = np.where(np.isnan(bent), gains[chosen], bent)
        return Onsets(stat, self.n_contrasts, log_pvalue, self.times, gains)

    def _gains(self, chosen: np.ndarray) -> np.ndarray:
        """Genes by times: twice the log-likelihood gained with about the best number of bends."""
        pooled, profiles = self._pooled(chosen), []
        for time in self._grid(_GRID):
            solution = self.solve(time, self.most_df, chosen, tested=False)
            gains = _height(solution) - pooled - _bends_costs(solution)
            profiles.append(2 * logsumexp(gains / 2, axis=0))
        return self._interpolated(profiles)

    def _pooled(self, chosen: np.ndarray) -> np.ndarray | float:
        if self.problem.donors:
            return 0
        return _height(self.solve(self.times[0], 1, chosen, tested=False, pooled=True))

    def solve(
        self, time: float, df: int, chosen: np.ndarray, tested: bool = True, pooled: bool = False
    ) -> BranchSolution:
        problem = replace(self._at(time, df, pooled=pooled), genes=self.problem.genes[chosen])
        return problem.solve(tested=tested)

    def _at(self, time: float, df: int, **shape: Any) -> BranchProblem:
        return self.problem.at(time, df=df, kind="search", curvature=True, **shape)

    def _design(self, time: float, df: int) -> BranchDesign:
        return self._at(time, df).design()

    def _grid(self, size: int) -> np.ndarray:
        return np.linspace(self.times[0], self.times[-1], size)

    def _interpolated(self, values: Sequence[np.ndarray]) -> np.ndarray:
        """Genes by times, from an array per point of a grid. A gene that failed anywhere is NaN."""
        from scipy.interpolate import CubicSpline

        weights = CubicSpline(self._grid(len(values)), np.eye(len(values)))(self.times)
        return np.transpose(values) @ weights.T

    @cached_property
    def length(self) -> float:
        """How far the standardised straight deviation turns as the branchpoint moves."""
        design = self._design(self.times[0], 1)
        time, arm = design.time[design.used], design.probabilities[design.used] @ design.membership
        hinges = (
            np.maximum(time - start, 0) * (arm[:, 0] - arm[time > start, 0].mean())
            for start in self._grid(_GRID)
        )
        directions = (hinge / np.linalg.norm(hinge) for hinge in hinges)
        turns = sum(np.arccos(np.clip(a @ b, -1, 1)) for a, b in pairwise(directions))
        return max(float(turns), 1e-6)


def profile_intervals(times: np.ndarray, gains: np.ndarray, level: float) -> np.ndarray:
    """For each row: the best time, and the first and last that the profile does not reject."""
    inside = gains >= gains.max(axis=1, keepdims=True) - chdtri(1, 1 - level)
    places = [gains.argmax(axis=1), inside.argmax(axis=1), -1 - inside[:, ::-1].argmax(axis=1)]
    return np.where(np.isnan(gains[:, 0]), np.nan, times[places])


def searchable(
    problem: BranchProblem, earliest: float = -np.inf, latest: float = np.inf
) -> tuple[float, float]:
    times, weights = problem.fates.time[problem.usable], problem.fates.probabilities[problem.usable]
    on_arms = np.array([weights[:, arm].sum(axis=1) for arm in problem.forks[0].arms])
    # Branches can be compared once two of them have cells that are likelier theirs than another's.
    first = sorted(times[own > on_arms.min(axis=0) + 0.1].min(initial=np.inf) for own in on_arms)[1]
    # Every arm must keep a fifth of its cells, and one time, after the last candidate.
    ends = [weighted_quantiles(times, own + 1e-12, 0.8) for own in on_arms]
    shortest = min(times[own > 0].max(initial=-np.inf) for own in on_arms)
    ends.append(times[times < shortest].max(initial=-np.inf))
    first = max(first, earliest)
    last = np.r_[ends, latest, [later.time for later in problem.forks[1:]]].min()
    if not first < last:
        arms = " and ".join(map(problem.fates.arm_name, problem.forks[0].arms))
        raise ValueError(
            f"The branches {arms} are not told apart over enough time to estimate a branchpoint."
        )
    return float(first), float(last)


def _height(solution: BranchSolution) -> np.ndarray:
    """Twice the log-likelihood. Donors have none, and their test's statistic stands in."""
    if solution.problem.donors:
        return solution.divergence(0).stat
    return 2 * solution.arrays["loglik"][:, 0]


def _bends_costs(solution: BranchSolution) -> np.ndarray:
    """A row for each number of bends kept: their price, plus the others' Wald statistic."""
    design, ok = solution.design, solution.arrays["status"][:, 0] == Status.OK
    bends = np.array([design.columns(own)[1:] for own in design.tested(0)])
    costs = np.full((bends.shape[1] + 1, len(ok)), _PRICE * bends.size)
    for kept in range(bends.shape[1]):
        dropped = solution.evidence[ok].at(bends[:, kept:].ravel())
        inverse = np.linalg.pinv(np.nan_to_num(dropped.covariance), hermitian=True)
        loss = np.einsum("gi,gij,gj->g", dropped.mean, inverse, dropped.mean)
        costs[kept, ok] = _PRICE * bends[:, :kept].size + loss
    return costs


def davies_bound(log_best: np.ndarray, df: int, length: float) -> np.ndarray:
    """The log p-value of the best of all branchpoints (Davies 1987)."""
    # Past underflow, the chi-square is about twice the log.
    stat = np.where(log_best > -600, chdtri(df, np.exp(np.maximum(log_best, -600))), -2 * log_best)
    half = np.maximum(stat, 1e-12) / 2
    crossings = (
        np.log(length / np.sqrt(np.pi)) + (df - 1) / 2 * np.log(half) - half - gammaln(df / 2)
    )
    with np.errstate(invalid="ignore"):
        return np.minimum(np.logaddexp(log_best, crossings), 0)
