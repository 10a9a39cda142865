"""When do the branches part? Every gene is fitted at each of a grid of branchpoints."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import chdtri, gammaln

from ..design.smooths import weighted_quantiles
from .branch_problem import BranchProblem

_GRID, _FINE_GRID = 19, 361
_FEWEST_OTHER_GENES = 10
_RESAMPLES = 400


@dataclass(frozen=True)
class Search:
    grid: np.ndarray
    # Genes by grid: twice the log-likelihood that a straight deviation gains, and its p-value.
    grid_gains: np.ndarray
    grid_log_pvalues: np.ndarray
    df: int
    length: float  # How far the standardised deviation turns as the branchpoint moves.

    @property
    def times(self) -> np.ndarray:
        return np.linspace(self.grid[0], self.grid[-1], _FINE_GRID)

    @cached_property
    def gains(self) -> np.ndarray:
        return self._at_times(self.grid_gains)

    @cached_property
    def log_pvalues(self) -> np.ndarray:
        return np.minimum(self._at_times(self.grid_log_pvalues), 0)

    def _at_times(self, values: np.ndarray) -> np.ndarray:
        failed = np.isnan(self.grid_gains + self.grid_log_pvalues).any(axis=1)
        fine = CubicSpline(self.grid, np.nan_to_num(values.T))(self.times)
        return np.where(failed, np.nan, fine).T

    def log_pvalue(self, log_best: np.ndarray, df: int) -> np.ndarray:
        """Davies' (1987) bound for the best of all branchpoints."""
        # Past underflow, the chi-square is about twice the log.
        stat = np.where(
            log_best > -600, chdtri(df, np.exp(np.maximum(log_best, -600))), -2 * log_best
        )
        half = np.maximum(stat, 1e-12) / 2
        crossings = (
            np.log(self.length / np.sqrt(np.pi))
            + (df - 1) / 2 * np.log(half)
            - half
            - gammaln(df / 2)
        )
        with np.errstate(invalid="ignore"):
            return np.minimum(np.logaddexp(log_best, crossings), 0)

    def intervals(self, gains: np.ndarray, level: float) -> np.ndarray:
        """For each row: the best time, and the first and last that the profile does not reject."""
        inside = gains >= gains.max(axis=1, keepdims=True) - chdtri(1, 1 - level)
        places = [gains.argmax(axis=1), inside.argmax(axis=1), -1 - inside[:, ::-1].argmax(axis=1)]
        return np.where(np.isnan(gains[:, 0]), np.nan, self.times[places])

    def shared_branchpoint(self, level: float = 0.95) -> tuple[float, tuple[float, float]]:
        """Its interval covers both the profile's and that from resampling the genes."""
        gains = self._counted()
        best, lower, upper = self.intervals(gains.sum(axis=0, keepdims=True), level)[:, 0]
        draws = np.random.default_rng(0).poisson(1.0, (_RESAMPLES, len(gains))) + 1e-6
        low, high = np.quantile(
            self.times[(draws @ gains).argmax(axis=1)], [(1 - level) / 2, (1 + level) / 2]
        )
        step = self.times[1] - self.times[0]
        ends = np.clip([min(lower, low) - step, max(upper, high) + step], *self.times[[0, -1]])
        return float(best), (float(ends[0]), float(ends[1]))

    def corrected(self, log_pvalue: np.ndarray, df: int) -> np.ndarray:
        """From p-values at the shared branchpoint, ones at the branchpoint that the other genes
        give, which is independent of the gene. With few genes, Davies' bound.
        """
        gains = self._counted()
        if gains.any(axis=1).sum() <= _FEWEST_OTHER_GENES:
            return self.log_pvalue(log_pvalue, df)
        total, genes = gains.sum(axis=0), np.arange(len(gains))
        change = (
            self.log_pvalues[genes, (total - gains).argmax(axis=1)]
            - self.log_pvalues[:, total.argmax()]
        )
        return np.minimum(log_pvalue + np.maximum(np.nan_to_num(change), 0), 0)

    def _counted(self) -> np.ndarray:
        """Gains beyond chance, so that thousands of flat genes do not drown a few that diverge."""
        gains = np.nan_to_num(self.gains)
        chance = chdtri(self.df, 0.001)
        return np.logaddexp(gains / 2, chance / 2) * 2 * gains.any(axis=1, keepdims=True)


def search_branchpoints(problem: BranchProblem) -> Search:
    fates, fork = problem.fates, problem.forks[0]
    times, weights = fates.time[problem.usable], fates.probabilities[problem.usable]
    # Every arm must keep a fifth of its cells after the last candidate.
    ends = [
        weighted_quantiles(times, weights[:, arm].sum(axis=1) + 1e-12, 0.8) for arm in fork.arms
    ]
    last = float(np.r_[ends, [later.time for later in problem.forks[1:]]].min())
    # Cells that are unlabelled, or equally on every arm, are the trunk by the user's own account.
    on_arms = np.column_stack([weights[:, arm].sum(axis=1) for arm in fork.arms])
    first = times[np.ptp(on_arms, axis=1) > 0.1].min(initial=np.inf)
    if not first < last:
        raise ValueError(
            "The branches are not told apart over enough time to estimate a branchpoint."
        )
    grid, gains, log_pvalues, directions = np.linspace(first, last, _GRID), [], [], []
    for time in grid:
        solution = problem.at(time, df=1, kind="search", curvature=True).solve()
        design = solution.design
        if len(design.tested(0)) < len(fork.arms) - 1:
            raise ValueError("A branch has too few cells for the branchpoint to be estimated.")
        test = solution.divergence(0)
        gains.append(test.stat if problem.donors else 2 * solution.arrays["loglik"][:, 0])
        log_pvalues.append(test.log_pvalue)
        hinge = design.rows(design.time, design.probabilities)[design.used, design.n_shared]
        directions.append(hinge / np.linalg.norm(hinge))
    profile, log_p = np.array(gains), np.array(log_pvalues)
    if not problem.donors:
        profile -= (
            2
            * problem.at(grid[0], df=1, kind="search", curvature=True, pooled=True)
            .solve()
            .arrays["loglik"][:, 0]
        )
    length = sum(np.arccos(np.clip(a @ b, -1, 1)) for a, b in pairwise(directions))
    return Search(grid, profile.T, log_p.T, test.df, max(float(length), 1e-6))
