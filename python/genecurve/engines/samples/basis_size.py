"""How many basis functions a smooth needs, by the marginal likelihood of genes' logs.

The shapes that a larger basis adds are random effects under Zellner's g-prior. AIC would not do:
it takes slow noise for a wiggly curve, in more than half of AR(1) series of 150 times.
"""

from dataclasses import replace
from itertools import product

import numpy as np

from ...design.formula import MOST_COLUMNS, evaluate
from ...design.gam import GamDesign
from ...design.levels import LevelColumns, is_nested
from ...design.series import Series
from ...design.smooths import MOST_KNOTS
from ...design.span import Span
from ...design.unpenalised import unpenalised_design
from ...families import FAMILIES
from ..pilot import representative_genes
from .additive_problem import GamProblem

_SIZES = (15, 20, 30, 40, MOST_KNOTS)
# The noise that a curve competes with: an AR(1) part's rho, and its share beside white noise.
_WHITE = (0.0, 1.0)
_SERIAL = (
    *product((0.0, 0.3, 0.5, 0.65, 0.77, 0.85, 0.92, 0.98), [1.0]),
    *product((0.65, 0.8, 0.9, 0.98), (0.4, 0.7, 0.88)),
)
_MOST_GENES, _MOST_VALUES = 500, 2**21
# Twice the log of a likelihood ratio, which noise alone gives in a few genes of 1,000.
_CLEAR_GAIN = 12.0
# A larger basis slows every gene's fit, so a few odd genes do not get one.
_LEAST_SHARE = 0.01


def with_needed_k(problem: GamProblem, design: GamDesign, series: Series) -> GamProblem | None:
    """With a larger k for the first smooth, or None if the genes need no more."""
    sizes = _possible_sizes(design)
    if len(sizes) == 1:
        return None
    most = min(_MOST_GENES, 1 + _MOST_VALUES // len(design.frame))
    genes = representative_genes(problem.dataset.matrix, most)
    noise = series if problem.rho != 0 else Series.independent(len(design.frame))
    best = best_sizes(problem, design, noise, genes)
    larger = best[best > sizes[0]]
    if len(larger) < max(_LEAST_SHARE * len(genes), 1):
        return None
    # k is a ceiling under which the penalty works, so it is one size more than most of them need.
    enough = np.quantile(larger, 0.9, method="lower")
    k = next((size for size in sizes if size > enough), sizes[-1])
    return problem.with_k(k)


def best_sizes(
    problem: GamProblem, design: GamDesign, noise: Series, genes: np.ndarray
) -> np.ndarray:
    """Each gene's k for the first smooth: the present one, unless another is clearly better."""
    sizes = _possible_sizes(design)
    if len(sizes) == 1 or len(genes) == 0:
        return np.full(len(genes), sizes[0])
    values = problem.dataset.matrix.columns(genes)
    values = np.log(values + 0.5) if FAMILIES[problem.family].has_counts else values
    values = values - problem.offset[:, None]
    first, shapes, random, added = _nested_columns(problem, sizes)
    # A term's whitened columns keep to their own samples only if no series leaves its level.
    whole = [term for term in random if is_nested(noise.of_sample, term.codes)]
    first = np.hstack([first, *(term.dense() for term in random if term not in whole)])
    entries = np.array([term.values for term in whole]).reshape(-1, len(values)).T
    parts = first, entries, shapes, values - values.mean(axis=0)
    columns, ends = np.hstack(parts)[noise.order], np.cumsum([own.shape[1] for own in parts])
    deviances = np.full((len(sizes), len(genes)), np.inf)
    for rho, share in _SERIAL if noise.repeats else [_WHITE]:
        white, log_determinant = _whitened(columns, noise.gaps, rho, share)
        first, entries, shapes, values = np.hsplit(white, ends[:-1])
        levels = [
            replace(term, codes=term.codes[noise.order], values=own)
            for term, own in zip(whole, entries.T, strict=True)
        ]
        own = _deviances(Span(first, levels), shapes, values, added)
        deviances = np.minimum(deviances, own + log_determinant)
    deviances[0] -= _CLEAR_GAIN
    return np.array(sizes)[deviances.argmin(axis=0)]


def _possible_sizes(design: GamDesign) -> list[int]:
    """The present one first. Half of the samples are left to measure the noise."""
    call, (n_samples, n_columns) = design.smooths[0].call, design.fixed.shape
    n_curves = sum(term.call.expression == call.expression for term in design.smooths)
    most = min(
        evaluate(call.expression, design.frame).nunique(),
        n_samples // (2 * n_curves),
        call.k + (MOST_COLUMNS - n_columns) // n_curves,
    )
    return sorted({call.k} | {min(size, most) for size in _SIZES if min(size, most) > call.k})


def _nested_columns(
    problem: GamProblem, sizes: list[int]
) -> tuple[np.ndarray, np.ndarray, list[LevelColumns], np.ndarray]:
    """The first size's fixed columns, the shapes that the others add (smoothest first), the random
    terms, and how many of those shapes each size has.
    """
    largest = GamDesign.build(*problem.with_k(sizes[-1]).with_subjects(problem.series()), [])
    model, call = unpenalised_design(largest), largest.smooths[0].call
    grown = [largest.columns(term.name) for term in largest.smooths if term.call == call]
    orders = np.where(np.isin(model.kept, grown), model.orders, 0)
    x, random = model.fixed[:, np.argsort(orders, kind="stable")], model.level_columns(largest)
    widths = np.searchsorted(np.sort(orders), sizes)
    first, shapes = np.hsplit(x, widths[:1])
    if random and Span(x, random).rank < Span(first, random).rank + shapes.shape[1]:
        random = []  # The shapes lie between subjects, whose levels would hide them.
    return first, shapes, random, widths - widths[0]


def _whitened(
    columns: np.ndarray, gaps: np.ndarray, rho: float, share: float
) -> tuple[np.ndarray, float]:
    """Kalman's innovations, and the log determinant of the noise's covariance."""
    if rho == 0:
        return columns, 0.0
    white, variances = np.empty_like(columns), np.empty(len(columns))
    starts = np.flatnonzero(np.isinf(gaps))
    lengths = np.diff(starts, append=len(gaps))
    # All series take each step together, and the shortest, which are last, drop out first.
    starts, carry = starts[np.argsort(-lengths)], rho ** gaps[:, None]
    n_running = len(starts) - np.bincount(lengths).cumsum()[:-1]
    state, state_variance = np.zeros((len(starts), columns.shape[1])), np.zeros((len(starts), 1))
    for step, count in enumerate(n_running):
        rows = starts[:count] + step
        carried = carry[rows]
        state_variance = carried**2 * (state_variance[:count] - share) + share
        variance, expected = np.maximum(state_variance + (1 - share), 1e-9), carried * state[:count]
        white[rows] = innovation = columns[rows] - expected
        variances[rows], gain = variance[:, 0], state_variance / variance
        state = expected + gain * innovation
        state_variance *= 1 - gain
    return white / np.sqrt(variances)[:, None], np.log(variances).sum()


def _deviances(
    first: Span, shapes: np.ndarray, values: np.ndarray, added: np.ndarray
) -> np.ndarray:
    """Sizes by genes: -2 times the restricted log likelihood, given the first size's columns."""
    total, values = (values**2).sum(axis=0), first.residuals(values)
    gains = (np.linalg.qr(first.residuals(shapes)).Q.T @ values) ** 2
    explained = np.vstack([0 * total, gains]).cumsum(axis=0)[added]
    left = np.maximum((values**2).sum(axis=0) - explained, 1e-12 * total + 1e-300)
    added, residual_df = added[:, None], len(values) - first.rank - added[:, None]
    # The best 1 + g is the F statistic of the added columns.
    inflation = np.maximum((left[0] - left) / np.maximum(added, 1) / (left / residual_df), 1)
    squares = left + (left[0] - left) / inflation
    return residual_df[0] * np.log(squares) + added * np.log(inflation) + first.log_determinant
