"""Where subjects' levels and slopes are uncorrelated.

Any covariance of a level and a slope becomes diagonal if the level is taken at the right time. For
lines that fan out, that is the time from which they start.
"""

from dataclasses import replace

import numpy as np

from ....design.groups import GroupDesign
from ....design.levels import LevelColumns
from ...pilot import evenly_spaced
from ..group_problem import GroupProblem
from .pattern import are_reference

_MOST_GENES, _MOST_VALUES = 600, 1_000_000
_FURTHEST = 3  # In SDs of the time. From further away, a slope cannot be told from a level.


def with_pivots(design: GroupDesign, problem: GroupProblem) -> GroupDesign:
    """For each slope whose subjects have their own levels too. The genes share a pivot."""
    terms = design.formula.random
    sloped = [own for own in terms if own.slope and replace(own, slope=None) in terms]
    if not sloped:
        return design
    most = min(_MOST_GENES, max(_MOST_VALUES // len(design.x), 1))
    genes = evenly_spaced(np.flatnonzero(are_reference(problem.means)), most)
    values = problem.counts.choose(genes).run(np.copy)
    values = np.log(values + 0.5) if problem.family.has_counts else values
    values = values[:, np.isfinite(values).all(axis=0)] - problem.glm.offset[:, None]
    residuals = values - design.x @ np.linalg.lstsq(design.x, values)[0]
    pivots = {own: _pivot(design.random[own], residuals) for own in sloped}
    moved = tuple(replace(own, pivot=pivots.get(own, 0.0)) for own in terms)
    return replace(design, formula=replace(design.formula, random=moved))


def _pivot(term: LevelColumns, residuals: np.ndarray) -> float:
    """By moments of each subject's own line, less what its noise adds to them."""
    sums = term.sparse().T
    members = replace(term, values=np.ones(len(term.codes))).sparse().T
    sizes, centres = members.sum(axis=1), sums.sum(axis=1) / members.sum(axis=1)
    spreads = sums @ term.values - sizes * centres**2
    has_line = (spreads > 1e-9) & (sizes > 2)
    if has_line.sum() < 2:
        return 0.0
    means, products, squares = (
        own[has_line] for own in (members @ residuals, sums @ residuals, members @ residuals**2)
    )
    sizes, centres, spreads = (own[has_line, None] for own in (sizes, centres, spreads))
    means /= sizes
    slopes = (products - sizes * centres * means) / spreads
    noise = (squares - sizes * means**2 - spreads * slopes**2).sum(axis=0) / (sizes - 2).sum()
    levels, slope_noise = means - centres * slopes, noise / spreads
    weights = spreads / ((spreads * (slopes**2 + levels**2)).sum(axis=0) + 1e-300)
    covariance = (weights * (levels * slopes + centres * slope_noise)).sum()
    # Slopes that are mostly noise have no pivot to find.
    variance = max((weights * (slopes**2 - slope_noise)).sum(), (weights * slope_noise).sum() / 2)
    return float(np.clip(-covariance / (variance + 1e-300), -_FURTHEST, _FURTHEST))
