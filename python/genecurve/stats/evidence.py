"""What a fit keeps for its tests, and its value on a contrast."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from ..design.contrast import Contrast
from .difference import Difference, power, skew_allowance
from .posterior import Posterior, paired_forms


@dataclass(frozen=True)
class DonorVariances:
    spreads: np.ndarray  # Per component: see DonorPrior.
    # Genes by components: the scale, its degrees of freedom, and its share of the variance that
    # it was estimated from.
    scales: np.ndarray
    dfs: np.ndarray
    shares: np.ndarray

    def __getitem__(self, genes: slice | np.ndarray) -> "DonorVariances":
        return DonorVariances(self.spreads, self.scales[genes], self.dfs[genes], self.shares[genes])


@dataclass(frozen=True)
class Evidence:
    """What a fit keeps for its tests. Each array has a row per gene."""

    posterior: Posterior
    dispersion: np.ndarray  # What the covariance is to be multiplied by.
    residual_df: np.ndarray
    donors: DonorVariances | None = None
    # The link at which counting noise is half of the variance; None to compare links as they are.
    crossover: np.ndarray | None = None

    def __getitem__(self, genes: slice | np.ndarray) -> "Evidence":
        return Evidence(
            self.posterior[genes],
            self.dispersion[genes],
            self.residual_df[genes],
            self.donors and self.donors[genes],
            None if self.crossover is None else self.crossover[genes],
        )

    def df(self, rows: np.ndarray, emphasis: np.ndarray | None = None) -> np.ndarray:
        """How well the variance of these combinations of coefficients is known (Satterthwaite)."""
        if self.donors is None:
            return self.residual_df
        columns = np.flatnonzero(rows.any(axis=0))
        rows = rows[:, columns]
        total = paired_forms(self.posterior.covariance(columns), rows, rows) + 1e-300
        spreads = paired_forms(self.donors.spreads[:, columns][:, :, columns], rows, rows)
        shares = np.minimum(self.donors.scales[:, :, None] * spreads / total[:, None, :], 1)
        # A scale errs low by as much as an F test at its own share allows for.
        shares *= np.maximum(shares, self.donors.shares[:, :, None])
        doubt = np.average(shares, axis=2, weights=emphasis) / self.donors.dfs
        return np.maximum(1 / (doubt.sum(axis=1) + 1 / self.residual_df), 1)

    def at(self, columns: slice | np.ndarray) -> "Moments":
        covariance = self.posterior.covariance(columns) * self.dispersion[:, None, None]
        return Moments(self.posterior.mean[:, columns], covariance, self.crossover)


@dataclass(frozen=True)
class Moments:
    """A few genes' coefficients, unpacked."""

    mean: np.ndarray
    covariance: np.ndarray
    crossover: np.ndarray | None

    def difference(self, contrast: Contrast) -> Difference:
        """Genes by points."""
        plus, minus = contrast.plus, contrast.minus
        first, second = self.mean @ plus.T, self.mean @ minus.T
        pairs = ((plus, plus), (minus, minus), (plus, minus))
        forms = [paired_forms(self.covariance, *pair) for pair in pairs]
        powers, overdispersed = self._regime(contrast, np.stack([first, second]), axis=0)
        pointwise = self._typical_variances(contrast)[:, :, None] if contrast.averaged else forms
        allowance = skew_allowance(overdispersed, pointwise[0], pointwise[1])
        plus_variance, minus_variance, shared = (form * allowance for form in forms)
        return Difference(first - second, plus_variance, minus_variance, shared, powers)

    def components(self, contrast: Contrast) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each component's value, its gradient in the coefficients, and its unshared variance."""
        if self.crossover is None or not contrast.of_means:
            plus, minus = contrast.components @ contrast.plus, contrast.components @ contrast.minus
            variances = [paired_forms(self.covariance, side, side) for side in (plus, minus)]
            gradient = np.broadcast_to(plus - minus, (len(self.mean), *plus.shape))
            return self.mean @ (plus - minus).T, gradient, variances[0] + variances[1]
        links = np.stack([self.mean @ contrast.plus.T, self.mean @ contrast.minus.T])
        powers, overdispersed = self._regime(contrast, links, axis=(0, 2))
        excess = np.expm1(powers[:, None] * (links - links.max(axis=(0, 2))[:, None]))
        values = (excess[0] - excess[1]) @ contrast.components.T / powers[:, None]
        gradients, variances = [], []
        for slopes, side in zip(1 + excess, (contrast.plus, contrast.minus), strict=True):
            patterns = contrast.components.T[:, :, None] * side[:, None, :]
            gradients.append(np.tensordot(slopes, patterns, 1))
            variances.append(
                np.einsum("gij,gij->gi", gradients[-1] @ self.covariance, gradients[-1])
            )
        allowance = skew_allowance(overdispersed, *self._typical_variances(contrast))
        gradient = (gradients[0] - gradients[1]) * np.sqrt(allowance)[:, None, None]
        return values, gradient, variances[0] + variances[1]

    def _typical_variances(self, contrast: Contrast) -> np.ndarray:
        """Of each side at one point. Logs are taken pointwise, and averaging keeps their skew."""
        points = contrast.averaged or contrast
        weights = np.abs(points.summary) / np.abs(points.summary).sum()
        products = [side.T * weights @ side for side in (points.plus, points.minus)]
        return np.tensordot(np.array(products), self.covariance, ([1, 2], [1, 2]))

    def _regime(
        self, contrast: Contrast, links: np.ndarray, axis: int | tuple[int, int]
    ) -> tuple[np.ndarray, np.ndarray]:
        if self.crossover is None or not contrast.of_means:
            nothing = np.zeros_like(links.mean(axis=axis))
            return power(nothing + 1), nothing
        overdispersed = expit(links - self.crossover[:, None]).mean(axis=axis)
        return power(overdispersed), overdispersed
