"""A block of genes about their fitted model, before any variance is known."""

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
        self.model = MixedModel(glm.x[:, :0], glm.x, covariance)
        self._whole = MixedModel(glm.x, glm.x[:, :0], covariance)

    def fit(
        self, values: np.ndarray, dispersion: np.ndarray, start: np.ndarray | None = None
    ) -> Fitted:
        glm, sds = self.glm, self.covariance.sds
        if self.has_counts:
            if start is None:
                start = glm.finite_coefficients(values, dispersion, PRIOR_COUNT)
            soft, *found, sensitivities = glm.fit_soft_logs(values, dispersion, sds, start)
            return Fitted(start, soft, Response(*found), sensitivities)
        is_seen = ~np.isnan(values)
        values = np.where(is_seen, values - glm.offset[:, None], 0)
        coefficients = glm.fit_weighted(values, is_seen / sds[:, None] ** 2)[0]
        residuals = is_seen * (values - glm.x @ coefficients)
        response = Response(residuals, np.where(is_seen, 0, np.inf))
        return Fitted(coefficients, coefficients, response, np.ones_like(values))

    def informative(self, response: Response) -> Response:
        if not self.has_counts:
            return response
        rates = self.glm.shares[:, None] / response.counting
        is_informative = rates > _LEAST_SHARE * np.minimum(rates.mean(axis=0), 1)
        return response._replace(counting=np.where(is_informative, response.counting, np.inf))

    def analyse(self, values: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, ...]:
        """Both sets of coefficients, each gene's mean sensitivity, and its `Strata`."""
        coefficients, soft, response, sensitivities = self.fit(values, noise[0])
        strata = self._whole.strata(self.informative(response), noise)
        return coefficients, soft, sensitivities.mean(axis=0), *strata

    def strata(self, values: np.ndarray, dispersion: np.ndarray) -> Strata:
        return Strata(*self.analyse(values, self.covariance.noise(dispersion))[3:])

    def for_pattern(self, values: np.ndarray, dispersion: np.ndarray) -> tuple[np.ndarray, ...]:
        """The `Response`, its sensitivities, and the variance of the fitted links."""
        _, soft, response, sensitivities = self.fit(values, dispersion)
        return *self.informative(response), sensitivities, (self.glm.x @ soft).var(axis=0)

    def refit(self, values: np.ndarray, dispersion: np.ndarray, soft: np.ndarray) -> np.ndarray:
        return self.fit(values, dispersion, soft).soft

    def step(
        self, values: np.ndarray, noise: np.ndarray, soft: np.ndarray, variances: np.ndarray
    ) -> np.ndarray:
        """From the fit of independent samples to that of generalised least squares."""
        response = self.fit(values, noise[0], soft).response
        return self.model.scores(response, noise, variances).effects()
