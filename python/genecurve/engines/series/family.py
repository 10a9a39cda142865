"""Whether a lone series of whole numbers is a count or a measurement."""

from dataclasses import replace

import numpy as np
from scipy.special import gammaln, ndtr, xlogy

from ...families import FAMILIES
from .bends import BendModel, room_for_breaks
from .examiner import LOG_CLEARLY
from .judge import DEFAULT_MOST_BREAKS
from .problem import SeriesProblem
from .screen import StepScreen
from .series import Series

_POISSON_KAPPA = 14


def with_fitting_family(problem: SeriesProblem, family: str) -> SeriesProblem:
    """`family` is the user's option. Many genes, or any offset, mark whole numbers as counts."""
    series, dataset = problem.series, problem.dataset
    is_lone = len(dataset.genes) == 1 and not series.offset.any()
    if not (family == "auto" and series.has_counts and is_lone and room_for_breaks(series) > 0):
        return problem
    values = np.ascontiguousarray(dataset.matrix.columns([0])[series.order].T, dtype=float)
    measured = replace(series, family="gaussian")
    # Steps without noise are the same on either scale, and sparse counts are plainly counts.
    has_noise = (np.diff(values) != 0).mean() > 0.25
    if has_noise and _best_score(measured, values) > _best_score(series, values) + LOG_CLEARLY:
        problem.notes.append(
            "The values are whole numbers, but a Gaussian model fits them clearly better than one "
            "of counts, so they were fitted as they are. Pass family='nb' to fit them as counts."
        )
        return replace(problem, series=measured)
    problem.notes.append(
        "The values were fitted as counts, on the log scale, because a Gaussian model does not fit "
        "them clearly better. Pass family='gaussian' to fit them as they are."
    )
    return problem


def _best_score(series: Series, values: np.ndarray) -> float:
    """The log likelihood, less BIC's charge, of the best broken line or steps."""
    family, n = FAMILIES[series.family], values.size
    most = min(DEFAULT_MOST_BREAKS, room_for_breaks(series))
    model = BendModel(series, most, most)
    bends, steps = model.fit(values), StepScreen(series).run(values)
    segments = np.append(0, np.diff(steps["staircase"][0]) != 0).cumsum()
    levels = (np.bincount(segments, values[0]) / np.bincount(segments))[segments]
    fits = [
        (family.mean(model.links(bends)[0]), 2 + 2 * bends["n_breaks"].item()),
        (levels, 1 + 2 * segments[-1]),
    ]
    likelihood = _count_likelihood if family.has_counts else _rounded_likelihood
    return np.nanmax([likelihood(values[0], means) - size * np.log(n) / 2 for means, size in fits])


def _count_likelihood(y: np.ndarray, means: np.ndarray) -> float:
    """At the best of a grid of thetas."""
    counts, repeats = np.unique(y, return_counts=True)
    constant = xlogy(y, means).sum() - repeats @ gammaln(counts + 1)
    return constant + max(
        repeats @ (gammaln(counts + theta) - gammaln(theta) - counts * np.log(theta))
        - (y + theta) @ np.log1p(means / theta)
        for theta in np.exp(np.arange(-4, _POISSON_KAPPA, 0.25 if len(y) < 10_000 else 1))
    )


def _rounded_likelihood(y: np.ndarray, means: np.ndarray) -> float:
    """Of normal values that were rounded, which is a probability as that of counts is."""
    distances = np.abs(y - means)
    sd = np.sqrt(max((distances**2).mean() - 1 / 12, 0.01))
    chances = ndtr((0.5 - distances) / sd) - ndtr((-0.5 - distances) / sd)
    return float(np.log(np.maximum(chances, 1e-300)).sum())
