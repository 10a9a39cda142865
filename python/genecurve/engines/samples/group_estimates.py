"""What a fit of groups keeps of each gene: enough for any test, without the counts."""

from dataclasses import dataclass, fields, replace

import numpy as np

from ...stats.trends import Trend
from ...status import Status
from .glm import Glm


@dataclass(frozen=True)
class GroupEstimates:
    """Arrays have genes on their last axis. Coefficients are on the natural-log scale."""

    coefficients: np.ndarray  # Those reported, which are finite even where a group is all zero.
    # For counts, the maximum of the likelihood. For voom, the unweighted fit behind the weights.
    # For the mixed model, the fit of the soft logs.
    plain: np.ndarray
    dispersion: np.ndarray
    scale: np.ndarray  # What the covariance is to be multiplied by.
    df: np.ndarray  # Of the scale.
    ratios: np.ndarray  # The likelihood ratio statistic of each standard null.
    converged: np.ndarray
    outliers: np.ndarray  # How many counts are outliers that remain, and how many were replaced.
    # The variance parameter that the method moderates: the gene's own, and its prior's centre.
    own: np.ndarray
    trend: np.ndarray
    # Of the mixed model: its `Components`.
    parts: np.ndarray
    part_dfs: np.ndarray
    random_tests: np.ndarray

    @classmethod
    def of(cls, **arrays: np.ndarray) -> "GroupEstimates":
        """What a method has no use for gets a neutral value."""
        ones = np.ones(arrays["coefficients"].shape[-1])
        neutral = {
            "dispersion": 0 * ones,
            "scale": ones,
            "df": np.inf * ones,
            "ratios": np.empty((0, len(ones))),
            "converged": ones,
            "outliers": np.zeros((2, len(ones))),
            "parts": np.empty((0, 0, len(ones))),
            "part_dfs": np.empty((0, len(ones))),
            "random_tests": np.empty((0, 3, len(ones))),
        }
        return cls(**neutral | arrays)

    @property
    def for_weights(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.coefficients, self.plain, self.dispersion

    @property
    def status(self) -> np.ndarray:
        numbers = [self.coefficients, self.plain, self.ratios, self.scale]
        finite = np.isfinite(np.vstack(numbers)).all(axis=0)
        reasons = {
            Status.CONSTANT: self.scale <= 0,
            Status.NOT_CONVERGED: (self.converged == 0) | ~finite,
            Status.OUTLIER: self.outliers[0] > 0,
        }
        return np.select(list(reasons.values()), list(reasons), Status.OK)

    def choose(self, genes: np.ndarray) -> "GroupEstimates":
        chosen = {each.name: getattr(self, each.name).take(genes, axis=-1) for each in fields(self)}
        return replace(self, **chosen)


@dataclass(frozen=True)
class Precision:
    """How a gene's weights follow from its estimates, so that no covariance need be kept."""

    glm: Glm
    floor: float = 0.0  # On the fitted mean of a count.
    root_sd: Trend | None = None  # Of log counts or Gaussian values; None for a model of counts.
    sds: np.ndarray | None = None  # Of the mixed model: each sample's relative biological SD.

    def weights(
        self, coefficients: np.ndarray, plain: np.ndarray, dispersion: np.ndarray
    ) -> np.ndarray:
        if self.root_sd is None:
            return self.glm.count_weights(coefficients, dispersion, self.floor)
        return self.glm.voom_weights(plain, self.root_sd)

    def variances(self, contrasts: np.ndarray, *estimates: np.ndarray) -> np.ndarray:
        return self.glm.variances(self.weights(*estimates), contrasts)

    def wald_statistic(self, null: Glm, coefficients: np.ndarray, *rest: np.ndarray) -> np.ndarray:
        """It is the weighted distance from the fitted links to the null's."""
        links = self.glm.columns(coefficients)
        return null.fit_weighted(links, self.weights(coefficients, *rest))[1]
