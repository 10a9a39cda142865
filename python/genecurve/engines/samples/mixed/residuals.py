"""A block of genes about their fitted model, before any variance is known."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..glm import Glm
from ..group_problem import PRIOR_COUNT
from .model import Covariance, MixedModel, Response, Strata

# A sample whose mean is below this share of the gene's mean, and of one count, says nothing about
# the variance. Counting it would understate that of a gene that is off in some groups.
_LEAST_SHARE = 0.1


class Fitted(NamedTuple):
    coefficients: np.ndarray  # Of the means themselves.
    soft: np.ndarray  # Of the model about which the soft logs are centred.
    response: Response
    # Samples by genes: how far a residual falls as its link rises by 1.
    sensitivities: np.ndarray


class Residuals:
    def __init__(self, glm: Glm, has_counts: bool, covariance: Covariance) -> None:
        self.glm, self.has_counts, self.covariance = glm, has_counts, covariance
        # With a coefficient for each distinct row, the fit's equations are diagonal in the rows'
        # own links. So those are what is fitted, and they are then turned into coefficients.
        self._plain = glm
        self._into_plain = self._from_plain = np.eye(glm.rows.shape[1])
        if len(glm.rows) == glm.rows.shape[1] and has_counts:
            self._plain = replace(glm, rows=np.eye(len(glm.rows)))
            self._into_plain, self._from_plain = glm.rows, np.linalg.inv(glm.rows)
        self._whole = MixedModel(self._plain.x, glm.x[:, :0], covariance)
        self._of_effects = MixedModel(glm.x[:, :0], glm.x, covariance)

    def fit(
        self,
        values: np.ndarray,
        dispersion: np.ndarray,
        start: np.ndarray | None = None,
        least_share: float = _LEAST_SHARE,
    ) -> Fitted:
        glm, sds = self._plain, self.covariance.sds
        if self.has_counts:
            if start is None:
                start = glm.finite_coefficients(values, dispersion, PRIOR_COUNT)
            else:
                start = self._into_plain @ start
            found = glm.fit_soft_logs(values, dispersion, sds, start, least_share)
            soft, residuals, counting, sensitivities = found
            response = Response(residuals, counting)
            return Fitted(
                self._from_plain @ start, self._from_plain @ soft, response, sensitivities
            )
        is_seen = ~np.isnan(values)
        values = np.where(is_seen, values - glm.offset[:, None], 0)
        coefficients = glm.fit_weighted(values, is_seen / sds[:, None] ** 2)[0]
        residuals = is_seen * (values - glm.x @ coefficients)
        response = Response(residuals, np.where(is_seen, 0, np.inf))
        return Fitted(coefficients, coefficients, response, np.ones_like(values))

    def analyse(self, values: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, ...]:
        """Both sets of coefficients, each gene's mean sensitivity, and its `Strata`."""
        coefficients, soft, response, sensitivities = self.fit(values, noise[0])
        strata = self._whole.strata(response, noise)
        return coefficients, soft, sensitivities.mean(axis=0), *strata

    def strata(self, values: np.ndarray, dispersion: np.ndarray) -> Strata:
        response = self.fit(values, dispersion).response
        return self._whole.strata(response, self.covariance.noise(dispersion))

    def for_pattern(self, values: np.ndarray, dispersion: np.ndarray) -> tuple[np.ndarray, ...]:
        """The `Response`, its sensitivities, and the variance of the fitted links."""
        _, soft, response, sensitivities = self.fit(values, dispersion)
        return *response, sensitivities, (self.glm.x @ soft).var(axis=0)

    def refit(self, values: np.ndarray, dispersion: np.ndarray, soft: np.ndarray) -> np.ndarray:
        return self.fit(values, dispersion, soft).soft

    def step(
        self, values: np.ndarray, noise: np.ndarray, soft: np.ndarray, variances: np.ndarray
    ) -> np.ndarray:
        """From the fit of independent samples to that of generalised least squares."""
        response = self.fit(values, noise[0], soft, least_share=0).response
        return self._of_effects.scores(response, noise, variances).effects()
