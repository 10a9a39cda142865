"""The period that the genes share."""

from typing import NamedTuple

import numpy as np

from ...data.blocks import slices
from ...engines.samples.additive_solution import GamSolution
from ...families import FAMILIES

# Trial frequencies to a peak of the periodogram, which is one over the times' span wide.
_OVERSAMPLING, _FEWEST_TRIALS, _MOST_TRIALS = 40, 41, 4000
_MOST_VALUES = 2**20
# A prior for the pooled evidence: the share of genes with a rhythm, and each wave's g (Zellner).
_RHYTHMIC_SHARE, _SIGNAL_TO_NOISE = 0.1, 30


class PeriodSearch(NamedTuple):
    period: float
    of_gene: np.ndarray  # Each fitted gene's own best.


def search_period(
    solution: GamSolution, time: str, conditions: np.ndarray, limits: tuple[float, float]
) -> PeriodSearch:
    """By least squares on the logs of every gene, beside the model's other terms."""
    problem, design = solution.problem, solution.design
    times, matrix = design.frame[time].to_numpy(), problem.dataset.matrix
    waves = [
        j for term in design.smooths if term.call.bs == "cos" for j in design.columns(term.name)
    ]
    others = design.span_without(np.array(waves))
    lowest, highest = 1 / limits[1], 1 / limits[0]
    n_trials = np.clip(
        _OVERSAMPLING * (highest - lowest) * np.ptp(times), _FEWEST_TRIALS, _MOST_TRIALS
    )
    periods, levels = 1 / np.linspace(lowest, highest, int(n_trials)), np.eye(conditions.max() + 1)
    bases = []
    for period in periods:
        angles = 2 * np.pi * times[:, None] / period
        own = np.hstack([wave(angles) * levels[conditions] for wave in (np.cos, np.sin)])
        directions, sizes, _ = np.linalg.svd(others.residuals(own), full_matrices=False)
        bases.append(directions * (sizes > 1e-6 * np.sqrt(len(times))))
    size, df = 2 * len(levels), len(times) - others.rank
    evidence, best = np.zeros(len(periods)), np.empty(matrix.n_genes)
    stacked = np.hstack(bases).T
    for genes in slices(matrix.n_genes, max(_MOST_VALUES // max(stacked.shape), 1)):
        values = matrix.columns(genes)
        logs = np.log(values + 0.5) if FAMILIES[problem.family].has_counts else values
        logs = others.residuals(logs - problem.offset[:, None])
        explained = ((stacked @ logs) ** 2).reshape(len(periods), size, -1).sum(axis=1)
        shares = np.nan_to_num(explained / ((logs**2).sum(axis=0) + 1e-300))
        left = np.log1p(-shares * _SIGNAL_TO_NOISE / (1 + _SIGNAL_TO_NOISE))
        factors = np.log(_RHYTHMIC_SHARE) - (size * np.log1p(_SIGNAL_TO_NOISE) + df * left) / 2
        varies = np.ptp(values, axis=0) > 0
        evidence += np.logaddexp(np.log1p(-_RHYTHMIC_SHARE), factors[:, varies]).sum(axis=1)
        best[genes] = periods[shares.argmax(axis=0)]
    return PeriodSearch(float(periods[evidence.argmax()]), best[problem.genes])
