"""Any hypothesis from a mixed model's estimates. None needs the counts."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ...._native import core
from ....data.blocks import Scheduler
from ..glm import Glm, on_estimates
from .components import Components
from .model import Covariance, MixedModel, Response, Scores

_LEAST_MEAN = 1e-8


@dataclass(frozen=True)
class Scorer:
    """Arrays have genes on their last axis. A basis has a row for each coefficient."""

    glm: Glm
    has_counts: bool
    covariance: Covariance
    coefficients: np.ndarray
    soft: np.ndarray
    noise: np.ndarray
    components: Components
    missing: np.ndarray | None
    scheduler: Scheduler

    def choose(self, genes: np.ndarray) -> "Scorer":
        own = self.components
        return replace(
            self,
            coefficients=self.coefficients[:, genes],
            soft=self.soft[:, genes],
            noise=self.noise[:, genes],
            components=Components(own.parts[..., genes], own.dfs[:, genes]),
            missing=None if self.missing is None else self.missing[:, genes],
        )

    def test(self, null_basis: np.ndarray, tested_basis: np.ndarray) -> Scores:
        """The soft fit's departure from the null, with the variance that the null gives it.

        The scores have no `root`.
        """
        glm = self.glm
        model = MixedModel(glm.columns(null_basis), glm.columns(tested_basis), self.covariance)
        if self.has_counts:
            null = Glm.of(glm.columns(null_basis), glm.offset)
            respond = partial(_from_null, glm, null, glm.rows @ null_basis)
        else:
            parts = np.linalg.inv(np.hstack([null_basis, tested_basis]))[null_basis.shape[1] :]
            respond = partial(_tested_part, glm.x @ tested_basis @ parts)
        return Scores(*self._run(model, respond, self.soft, _without_root))

    def precision(
        self, null_basis: np.ndarray, tested_basis: np.ndarray, finish: Callable[[Scores], Any]
    ) -> Any:
        """`finish` of each block's scores, whose `root` is that at the fitted means."""
        glm = self.glm
        model = MixedModel(glm.columns(null_basis), glm.columns(tested_basis), self.covariance)
        respond = partial(_no_residuals, glm, self.has_counts)
        return self._run(model, respond, self.coefficients, finish)

    def _run(
        self,
        model: MixedModel,
        respond: Callable[[np.ndarray, np.ndarray], Response],
        coefficients: np.ndarray,
        finish: Callable[[Scores], Any],
    ) -> Any:
        def work(own: np.ndarray, noise: np.ndarray, variances: np.ndarray, *missing: Any) -> Any:
            own, noise, variances = map(np.ascontiguousarray, (own, noise, variances))
            response = respond(own, noise[0])
            for mask in missing:
                response = response._replace(counting=np.where(mask, np.inf, response.counting))
            return finish(model.scores(response, noise, variances))

        masks = [] if self.missing is None else [self.missing]
        arrays = coefficients, self.noise, self.components.variances, *masks
        return on_estimates(self.scheduler, max(len(self.glm.x), model.n_tested**2), work, *arrays)


def _without_root(scores: Scores) -> Scores:
    return scores._replace(root=scores.root[:0].copy())


def _from_null(
    glm: Glm, null: Glm, null_rows: np.ndarray, soft: np.ndarray, dispersion: np.ndarray
) -> Response:
    """About the null's own fit, so that soft logs are additive wherever the null is."""
    null_coefficients = null.finite_coefficients(glm.means(soft), dispersion)
    rates, null_rates = (
        np.maximum(np.exp(np.minimum(links + glm.offset.min(), 200)), _LEAST_MEAN)
        for links in (glm.rows @ soft, null_rows @ null_coefficients)
    )
    values = core.soft_log_ratios(rates, null_rates)[glm.row_of_sample]
    return Response(values, glm.shares[:, None] / null_rates[glm.row_of_sample])


def _tested_part(rows: np.ndarray, coefficients: np.ndarray, dispersion: np.ndarray) -> Response:
    values = rows @ coefficients
    return Response(values, np.zeros_like(values))


def _no_residuals(
    glm: Glm, has_counts: bool, coefficients: np.ndarray, dispersion: np.ndarray
) -> Response:
    zeros = np.zeros((len(glm.offset), len(dispersion)))
    if not has_counts:
        return Response(zeros, zeros)
    means = glm.means(coefficients)
    # Weights that differ by more than this would be lost to rounding.
    return Response(zeros, 1 / np.maximum(means, _LEAST_MEAN * np.maximum(10 * means.max(0), 1)))
