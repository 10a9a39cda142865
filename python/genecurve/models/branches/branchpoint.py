"""The time of each fork, from the genes that diverge there."""

from dataclasses import dataclass, replace

import numpy as np

from ...data.forks import Fork, parent_of
from ...families import FAMILIES
from ...stats.results import ALPHA, benjamini_hochberg
from .dating import Cells, Onset, date_onset
from .problem import BranchProblem
from .search import Search, davies_bound, searchable

_MOST_GENES, _MOST_CELLS = 100, 50_000
_N_CANDIDATES = 150
_LARGEST_RESIDUAL = 5.0  # A stray count would draw the branchpoint to its cell.
_LEAST_GAP = 0.02  # Between a fork and the next, as a share of all the time.


@dataclass(frozen=True)
class Branchpoint:
    """The estimate that the genes share."""

    time: float
    interval: tuple[float, float]
    voters: np.ndarray  # Whether each gene had a say in the time.
    length: float  # Of the search's path.
    note: str
    # Fits of saved format 1 have, in place of voters, what each gene's log p-value gained.
    advantage: np.ndarray | None = None

    def corrected(self, log_pvalue: np.ndarray, df: int) -> np.ndarray:
        """For the other genes, the time is as good as given."""
        if self.advantage is not None:
            return np.minimum(log_pvalue + self.advantage, 0)
        return np.where(self.voters, davies_bound(log_pvalue, df, self.length), log_pvalue)


def estimate_forks(problem: BranchProblem) -> tuple[list[Fork], list[Branchpoint]]:
    """From the root outward, each from its own arms' cells. Returns them in order of time."""
    problem, forks = problem.staged(), problem.forks
    gap = _LEAST_GAP * np.ptp(problem.fates.time[problem.usable])
    alone = [problem.of_fork(position, with_later=False) for position in range(len(forks))]
    lasts = [searchable(own)[1] for own in alone]
    for position in reversed(range(len(forks))):
        if (parent := parent_of(forks, position)) is not None:
            lasts[parent] = min(lasts[parent], lasts[position] - 2 * gap)

    found: list[Branchpoint] = []
    for position, own in enumerate(alone):
        earliest, floor = -np.inf, problem.fates.time[problem.usable].min()
        if (parent := parent_of(forks, position)) is not None:
            earliest, floor = found[parent].time + gap, found[parent].interval[0]
        arms = " and ".join(map(problem.fates.arm_name, forks[position].arms))
        name = "The branchpoint" if len(forks) == 1 else f"The fork of {arms}"
        found.append(_estimate(Search(own, earliest, lasts[position]), floor, name))
    order = np.argsort([own.time for own in found], kind="stable")
    return [replace(forks[i], time=found[i].time) for i in order], [found[i] for i in order]


def _estimate(search: Search, floor: float, name: str) -> Branchpoint:
    """`floor` is the earliest that the fork can be, if the search's start does not rule it out."""
    problem, (first, last) = search.problem, search.times[[0, -1]]
    candidates, step = np.linspace(first, last, _N_CANDIDATES, retstep=True)
    chosen, onset = _most_divergent(search), None
    if len(chosen):
        onset = date_onset(_cells(search, chosen), candidates, 0.95)
    time, lower, upper = onset or Onset((first + last) / 2, first, last)
    # An interval that reaches an end of the search cannot rule out the times beyond it.
    interval = (
        float(lower - step if lower > first else floor),
        float(upper + step if upper < last else problem.fates.time[problem.usable].max()),
    )
    note = f"{name} is estimated: 95% from {interval[0]:.4g} to {interval[1]:.4g}."
    if lower == first and upper == last:
        note += " The genes do not say when the branches part; give branchpoint= if it is known."
    elif time == first:
        note += (
            f" The branches already differ at {first:.4g}, the first time at which they can be "
            "told apart. They part then or earlier, and the labels cannot say which."
        )
    elif time == last:
        note += f" The branches part at {last:.4g} or later, where too few cells are left."
    voters = np.isin(np.arange(len(problem.genes)), chosen)
    return Branchpoint(float(time), interval, voters, search.length, note)


def _most_divergent(search: Search) -> np.ndarray:
    """A curved deviation from the start favours no branchpoint over another."""
    everyone = np.arange(len(search.problem.genes))
    log_pvalues = search.solve(search.times[0], search.most_df, everyone).divergence(0).log_pvalue
    n_called = (benjamini_hochberg(np.exp(log_pvalues)) < ALPHA).sum()
    return np.sort(np.argsort(log_pvalues, kind="stable")[: min(n_called, _MOST_GENES)])


def _cells(search: Search, chosen: np.ndarray) -> Cells:
    """Those with a label, and these genes' Pearson residuals from one curve for all arms."""
    problem, family = search.problem, FAMILIES[search.problem.family]
    fates = problem.fates
    shares = np.array([fates.probabilities[:, arm].sum(axis=1) for arm in problem.forks[0].arms]).T
    cells = np.flatnonzero(problem.usable & (shares.sum(axis=1) > 0.5))
    if len(cells) > _MOST_CELLS:
        cells = np.random.default_rng(0).choice(cells, _MOST_CELLS, replace=False)
    cells = np.sort(cells)

    pooled = search.solve(search.times[0], 1, chosen, tested=False, pooled=True)
    means = pooled.means(np.arange(len(chosen)), cells)
    values = problem.dataset.matrix.of_cells(cells).columns(problem.genes[chosen])
    sds = np.sqrt(family.variance(means, pooled.arrays["kappa"][:, 0]))
    residuals = np.nan_to_num((values - means) / (sds + 1e-300))
    residuals = residuals.clip(-_LARGEST_RESIDUAL, _LARGEST_RESIDUAL)

    order = np.argsort(fates.time[cells], kind="stable")
    cells = cells[order]
    donors = problem.donors.sample_of_cell[cells].clip(0) if problem.donors else 0 * cells
    shares = shares[cells] / shares[cells].sum(axis=1, keepdims=True)
    return Cells.of(fates.time[cells], shares, donors, residuals[order])
