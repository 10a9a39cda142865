"""The families: the only Python that knows a link or a variance.

A gene's spread is held as `kappa`: the log of theta for the negative binomial, and the log of the
precision for Gaussian values.
"""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from ._native import core


class Family(ABC):
    name: ClassVar[str]
    title: ClassVar[str]
    has_counts: ClassVar[bool]
    has_theta: ClassVar[bool] = False  # A dispersion beyond counting noise, which genes share.
    step_cost: ClassVar[str]  # The core's cost of a segment, in a search for steps.
    # What an effect's column is called, and what turns a difference of links into it.
    effect_name: ClassVar[str]
    effect_factor: ClassVar[float]

    @property
    def native(self) -> Any:
        return getattr(core.Family, self.name)

    @abstractmethod
    def link(self, mean: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def mean(self, link: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def shifted(self, values: np.ndarray, shifts: np.ndarray | float) -> np.ndarray:
        """The values as they would be with these shifts taken off their links."""

    @abstractmethod
    def variance(self, mean: np.ndarray, kappa: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def unit_deviance(self, y: np.ndarray, mean: np.ndarray, kappa: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def dispersion(self, kappa: np.ndarray) -> np.ndarray:
        """The variance of a value's link that is not counting noise."""

    @abstractmethod
    def spread_columns(self, kappa: np.ndarray) -> dict[str, np.ndarray]:
        """The spread as `fit.genes` shows it: a column for each parameter that was estimated."""

    def stabilised(self, mean: np.ndarray, kappa: np.ndarray) -> np.ndarray:
        """On the scale of about equal noise that the core's search for steps uses."""
        return mean

    def crossover(self, kappa: np.ndarray, offset: np.ndarray | float) -> np.ndarray | None:
        """The link at which counting noise is half of the variance, if there is such noise."""
        return None


class Gaussian(Family):
    name, title, has_counts = "gaussian", "Gaussian", False
    effect_name, effect_factor = "difference", 1.0
    step_cost = "l2"

    def link(self, mean: np.ndarray) -> np.ndarray:
        return mean

    def mean(self, link: np.ndarray) -> np.ndarray:
        return link

    def shifted(self, values: np.ndarray, shifts: np.ndarray | float) -> np.ndarray:
        return values - shifts

    def variance(self, mean: np.ndarray, kappa: np.ndarray) -> np.ndarray:
        return np.broadcast_to(self.dispersion(kappa), np.shape(mean))

    def unit_deviance(self, y: np.ndarray, mean: np.ndarray, kappa: np.ndarray) -> np.ndarray:
        return (y - mean) ** 2 / self.dispersion(kappa)

    def dispersion(self, kappa: np.ndarray) -> np.ndarray:
        return np.exp(-kappa)

    def spread_columns(self, kappa: np.ndarray) -> dict[str, np.ndarray]:
        return {"sigma": np.exp(-kappa / 2)}


class _Counts(Family):
    has_counts = True
    effect_name, effect_factor = "log2_fold_change", 1 / np.log(2)

    def link(self, mean: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(mean)

    def mean(self, link: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return np.exp(link)

    def shifted(self, values: np.ndarray, shifts: np.ndarray | float) -> np.ndarray:
        with np.errstate(over="ignore"):
            return values * np.exp(-shifts)

    def variance(self, mean: np.ndarray, kappa: np.ndarray) -> np.ndarray:
        return mean + self.dispersion(kappa) * mean**2

    def stabilised(self, mean: np.ndarray, kappa: np.ndarray) -> np.ndarray:
        theta = np.exp(np.minimum(kappa, 14))
        return np.sqrt(theta) * np.arcsinh(np.sqrt((mean + 3 / 8) / theta))


def _times_log_ratio(y: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """y log(y / mean), which is 0 where y is. SciPy's `xlogy` takes five times as long."""
    is_zero = y == 0
    with np.errstate(divide="ignore"):
        return y * np.log((y + is_zero) / (mean + is_zero))


class Poisson(_Counts):
    name, title = "poisson", "Poisson"
    step_cost = "poisson"

    def unit_deviance(self, y: np.ndarray, mean: np.ndarray, kappa: np.ndarray) -> np.ndarray:
        return 2 * (_times_log_ratio(y, mean) - (y - mean))

    def dispersion(self, kappa: np.ndarray) -> np.ndarray:
        return np.zeros_like(kappa)

    def spread_columns(self, kappa: np.ndarray) -> dict[str, np.ndarray]:
        return {}

    def crossover(self, kappa: np.ndarray, offset: np.ndarray | float) -> np.ndarray:
        return kappa + np.inf


class NegativeBinomial(_Counts):
    name, title, has_theta = "nb", "negative binomial", True
    step_cost = "nb"

    def unit_deviance(self, y: np.ndarray, mean: np.ndarray, kappa: np.ndarray) -> np.ndarray:
        theta = np.exp(kappa)
        excess = (y + theta) * np.log1p((y - mean) / (mean + theta))
        return 2 * (_times_log_ratio(y, mean) - excess)

    def dispersion(self, kappa: np.ndarray) -> np.ndarray:
        return np.exp(-kappa)

    def spread_columns(self, kappa: np.ndarray) -> dict[str, np.ndarray]:
        return {"theta": np.exp(kappa)}

    def crossover(self, kappa: np.ndarray, offset: np.ndarray | float) -> np.ndarray:
        return kappa - offset


FAMILIES: dict[str, Family] = {own.name: own for own in (NegativeBinomial(), Poisson(), Gaussian())}
