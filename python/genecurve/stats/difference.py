"""The difference of two estimates on the link scale, with a test and an interval that agree.

On the log scale, the SE of a low mean grows faster than its distance from a higher one, so Wald's
test is conservative for sparse genes and collapses for a gene that is off. Comparing a small power
of the means mends both. The interval inverts that test, as Fieller's does for a ratio.
"""

from dataclasses import dataclass

import numpy as np

# With the log, the trial's "switched off from 5" finds no gene at its ends. The cube root is
# liberal.
_POWER = 1 / 8


def power(overdispersed: np.ndarray) -> np.ndarray:
    """The power to compare, given the share of the variance that is not counting noise.

    With one power for all genes, the trial's "lps, cells split" is more liberal.
    """
    # A vanishing power is the log itself, through the same formulas.
    return np.maximum(_POWER * (1 - overdispersed), 1e-50)


def skew_allowance(overdispersed: np.ndarray, plus: np.ndarray, minus: np.ndarray) -> np.ndarray:
    """The log of the mean of a few gamma variables has variance v + v^2 / 2, rather than v.

    Without this, the trial's "noisy counts" and "lps, cells split" are liberal.
    """
    spread = (plus**2 + minus**2) / (2 * (plus + minus) + 1e-300)
    return 1 + overdispersed * np.minimum(spread, 0.5)


@dataclass(frozen=True)
class Difference:
    """Arrays of one shape: plus - minus, the two variances, their covariance, and the power."""

    value: np.ndarray
    plus: np.ndarray
    minus: np.ndarray
    shared: np.ndarray
    power: np.ndarray

    @property
    def se(self) -> np.ndarray:
        return np.sqrt(self._variance(np.zeros_like(self.value)))

    def z(self, null: np.ndarray | float) -> np.ndarray:
        """The signed statistic for the true difference being `null`."""
        excess = np.expm1(self.power * (self.value - null))
        return excess / self.power / np.sqrt(self._variance(excess))

    def interval(self, critical: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A bound is infinite where one side may be wholly off."""
        q = (critical * self.power) ** 2
        lean, room = q * (self.plus - self.shared), 1 - q * self.plus
        with np.errstate(invalid="ignore", divide="ignore"):
            reach = np.sqrt(lean**2 + room * q * self.se**2)
            high, low = q * self.se**2 / (reach - lean), -q * self.se**2 / (reach + lean)
            lower = np.where(high > 0, self.value - np.log1p(high) / self.power, -np.inf)
            upper = np.where(
                (low > -1) & (low < 0), self.value - np.log1p(low) / self.power, np.inf
            )
        unknown = np.isnan(self.value)
        return np.where(unknown, np.nan, lower), np.where(unknown, np.nan, upper)

    def _variance(self, excess: np.ndarray) -> np.ndarray:
        own = self.plus + self.minus
        variance = (
            own - 2 * self.shared + excess * (2 * (self.plus - self.shared) + excess * self.plus)
        )
        # Two curves on the very same cells do not differ, and rounding must not say otherwise.
        return np.maximum(variance, 1e-8 * own + 1e-300)
