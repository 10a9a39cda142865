"""What the noise of a course's series has in common over genes: its correlation, and whether
subjects have slopes of their own.
"""

from dataclasses import replace

import numpy as np

from ...design.formula import SmoothCall
from ...design.gam import GamDesign
from ...design.levels import LevelColumns
from ...design.series import Series
from ...design.span import Span
from ...design.terms import build_terms
from ...design.unpenalised import UnpenalisedDesign
from ...stats.serial import Serial
from ...stats.variance_prior import are_ordinary
from ..pilot import evenly_spaced
from .group_problem import GroupProblem
from .mixed.model import Covariance, MixedModel, Response
from .mixed.pattern import dispersion_of
from .mixed.residuals import Residuals
from .mixed.serial import pool_serial

_MOST_GENES, _FEWEST_GENES, _MOST_PRODUCTS = 600, 60, 10**7
_WELL_COUNTED = 5
_FEWEST_TIMES_FOR_SLOPES = 4
# Slopes are kept if the mean normal score of genes' F tests passes this, plus half its SE. The
# first term is a variance about 5% larger, and for one gene the sum is p < 0.27 (Bancroft 1944).
_LEAST_MEAN_SCORE = 0.1


def learn_noise(
    problem: GroupProblem,
    design: GamDesign,
    model: UnpenalisedDesign,
    series: Series,
    candidates: list[SmoothCall],
) -> tuple[Serial, list[SmoothCall]]:
    """Of the `candidates` for random slopes, returns those that the genes show."""
    levels = model.level_columns(design)
    span = Span(model.fixed, levels)
    problem, response = _some_genes(problem, span)
    if len(problem.means) == 0:
        return Serial(), []
    x, orders = problem.glm.x, model.orders
    slopes = _possible_slopes(design, model, span.rank, candidates)

    def noise(
        serial: Serial, slopes: dict[SmoothCall, LevelColumns]
    ) -> tuple[Covariance, np.ndarray]:
        covariance = Covariance(np.ones(len(x)), [*levels, *slopes.values()], series, serial)
        residuals = Residuals(problem.glm, problem.family.has_counts, covariance)
        return covariance, dispersion_of(problem, residuals)

    covariance, dispersion = noise(Serial(), slopes)
    serial = pool_serial(response, dispersion, x, orders, covariance.random, series)
    if slopes:
        covariance = replace(covariance, serial=serial)
        strata = MixedModel(x, x[:, :0], covariance).strata(response, covariance.noise(dispersion))
        least = _LEAST_MEAN_SCORE + 0.5 / np.sqrt(len(dispersion))
        is_shown = strata.normal_scores().mean(axis=1) > least
        kept = zip(slopes.items(), is_shown[-len(slopes) :], strict=True)
        slopes = {call: columns for (call, columns), is_kept in kept if is_kept}
    if serial.rho:
        # A fit that ignores the correlation absorbs some of the noise, so its dispersion errs low.
        covariance, dispersion = noise(serial, slopes)
        serial = pool_serial(response, dispersion, x, orders, covariance.random, series, serial)
    return serial, list(slopes)


def _some_genes(problem: GroupProblem, span: Span) -> tuple[GroupProblem, Response]:
    """Those that vary about their curves, and their centred logs."""
    glm, means, has_counts = problem.glm, problem.means, problem.family.has_counts
    genes = np.argsort(means, kind="stable")
    if has_counts:
        # Counting noise blurs the correlation of the rest.
        genes = genes[-max(int((means >= _WELL_COUNTED).sum()) // 2, _FEWEST_GENES) :]
    most = np.clip(_MOST_PRODUCTS // (glm.x.size * glm.x.shape[1]), _FEWEST_GENES, _MOST_GENES)
    genes = np.sort(evenly_spaced(genes, most))
    values = problem.counts.choose(genes).run(np.copy)
    # Logs need no fit, and a fit would bend the residuals toward itself.
    logs = (np.log(values + 0.5) if has_counts else values) - glm.offset[:, None]
    is_seen, level = ~np.isnan(logs), np.nanmean(logs, axis=0)
    logs = np.where(is_seen, logs - level, 0)
    fitted = logs - span.residuals(logs)
    counting = np.exp(-fitted - level - glm.offset[:, None]) if has_counts else 0
    left = ((logs - fitted) ** 2).sum(axis=0)
    is_noisy = are_ordinary(left) & (left > 1e-10 * logs.var(axis=0))
    is_noisy &= (~is_seen).sum(axis=0) <= (len(logs) - span.rank) // 2
    arrays = logs, np.where(is_seen, counting, np.inf)
    genes, response = genes[is_noisy], Response(*(own.compress(is_noisy, 1) for own in arrays))
    return replace(problem, counts=problem.counts.choose(genes), means=means[genes]), response


def _possible_slopes(
    design: GamDesign, model: UnpenalisedDesign, rank: int, candidates: list[SmoothCall]
) -> dict[SmoothCall, LevelColumns]:
    """Each must leave its subjects some noise, and the curves all of their shapes."""
    slopes: dict[SmoothCall, LevelColumns] = {}
    n_samples = len(model.fixed)
    for call in candidates:
        own = build_terms((call,), design.frame, [])[0].level_columns(design.frame)
        if n_samples < _FEWEST_TIMES_FOR_SLOPES * own.size:
            continue
        wider_rank = Span(model.fixed, [*model.level_columns(design), *slopes.values(), own]).rank
        if wider_rank >= rank + 2 and n_samples - wider_rank >= 2:
            slopes[call], rank = own, wider_rank
    return slopes
