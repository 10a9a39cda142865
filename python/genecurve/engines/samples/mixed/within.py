"""The mixed model of groups where a term's levels are fixed, and have no coefficients."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from ....design.span import Span, standardised
from ..glm import Glm
from ..group_estimates import GroupEstimates, Precision
from ..group_problem import GroupProblem
from .engine import mixed
from .model import Covariance


def mixed_within(
    problem: GroupProblem, covariance: Covariance, variables: Mapping[str, pd.Series]
) -> tuple[GroupEstimates, Precision]:
    """As `mixed`, but the columns' means in each level are fitted too (Mundlak 1978).

    The first fit of counts ignores the levels. Without those means it would take a difference
    between donors for an effect, and one linear step does not take all of that back.
    """
    x, levels = problem.glm.x, [term for term in covariance.random if term.is_fixed]
    scaled = standardised(x)
    means = scaled - Span(x[:, :0], levels).residuals(scaled)
    means -= means.mean(axis=0)
    squares, directions = np.linalg.eigh(means.T @ means)
    kept = squares > 1e-10 * len(x)
    # Rounding would make every sample's row distinct, and the fit slower.
    wider = np.hstack([x, standardised(means @ directions[:, kept]).round(9)])
    found, precision = mixed(
        replace(problem, glm=Glm.of(wider, problem.glm.offset)), covariance, variables
    )
    own = slice(x.shape[1])
    found = replace(found, coefficients=found.coefficients[own], plain=found.plain[own])
    return found, replace(precision, glm=problem.glm)
