"""What a fit keeps for its tests, and its value on a contrast."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from ..design.contrast import Contrast
from .difference import Difference, power, skew_allowance
from .posterior import Posterior, paired_forms
from .sparse_genes import SparseGenes

_VAGUE = 0.2  # The variance of a link, which is that of the log of five counts.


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
        """How well the variance of these combinations of coefficients is known (Satterthwaite).

        With the cells' df alone, the trial's "8 donors with large bends" is liberal.
        """
        if self.donors is None:
            return self.residual_df
        columns = np.flatnonzero(rows.any(axis=0))
        return self.pooled_df(self.at(columns).inverse_dfs(rows[:, columns]), emphasis)

    def pooled_df(self, inverse_dfs: np.ndarray, emphasis: np.ndarray | None) -> np.ndarray:
        """From what `Moments.inverse_dfs` gives for several combinations."""
        if self.donors is None:
            return self.residual_df
        inverse_df = np.average(inverse_dfs, axis=1, weights=emphasis)
        return np.maximum(1 / (inverse_df + 1 / self.residual_df), 1)

    def at(self, columns: slice | np.ndarray) -> "Moments":
        covariance = self.posterior.covariance(columns) * self.dispersion[:, None, None]
        donors = self.donors and replace(
            self.donors, spreads=self.donors.spreads[:, columns][:, :, columns]
        )
        return Moments(self.posterior.mean[:, columns], covariance, self.crossover, donors)


@dataclass(frozen=True)
class Moments:
    """A few genes' coefficients, unpacked."""

    mean: np.ndarray
    covariance: np.ndarray
    crossover: np.ndarray | None
    donors: DonorVariances | None

    def __getitem__(self, genes: np.ndarray) -> "Moments":
        crossover = None if self.crossover is None else self.crossover[genes]
        donors = self.donors and self.donors[genes]
        return Moments(self.mean[genes], self.covariance[genes], crossover, donors)

    def inverse_dfs(self, rows: np.ndarray) -> np.ndarray:
        """Genes by rows: what the donors' variances add to one over each row's df."""
        if self.donors is None:
            return np.zeros((len(self.mean), len(rows)))
        total = paired_forms(self.covariance, rows, rows) + 1e-300
        spreads = paired_forms(self.donors.spreads, rows, rows)
        shares = np.minimum(self.donors.scales[:, :, None] * spreads / total[:, None, :], 1)
        # A scale errs low by as much as an F test at its own share allows for. No row of the trial
        # needs this, but the bands of saved fits rest on it.
        shares *= np.maximum(shares, self.donors.shares[:, :, None])
        return (shares / self.donors.dfs[:, :, None]).sum(axis=1)

    def are_sparse(self, contrast: Contrast) -> np.ndarray:
        """The genes whose links are too vague to compare, for want of counts."""
        sparse = np.zeros(len(self.mean), dtype=bool)
        if self.crossover is not None and contrast.parts and contrast.of_means:
            points, weights = contrast.averaged or contrast, contrast.parts.weights
            vague = _typical_variances(contrast, self.covariance).max(axis=0) > _VAGUE
            if self.donors:
                # Donors differ by factors, so logs are the better scale where they differ much.
                # Otherwise the trial's "sparse counts, unlike donors" finds next to nothing.
                own = self.donors.scales @ _typical_variances(contrast, self.donors.spreads).T
                vague &= own.max(axis=1) < _VAGUE / 3
            links = self.mean[vague] @ np.stack([points.plus.T, points.minus.T])
            overdispersed = expit(links - self.crossover[vague, None]) @ weights
            # Without this limit, "noisy counts" finds a sixth fewer differences of pattern.
            sparse[vague] = overdispersed.max(axis=0) < 0.5
        return sparse

    def difference(self, contrast: Contrast) -> Difference:
        """Genes by points."""
        plus, minus = contrast.plus, contrast.minus
        first, second = self.mean @ plus.T, self.mean @ minus.T
        pairs = ((plus, plus), (minus, minus), (plus, minus))
        forms = [paired_forms(self.covariance, *pair) for pair in pairs]
        powers, overdispersed = self._regime(contrast, np.stack([first, second]), axis=0)
        pointwise = (
            _typical_variances(contrast, self.covariance)[:, :, None]
            if contrast.averaged
            else forms
        )
        allowance = skew_allowance(overdispersed, pointwise[0], pointwise[1])
        numbers = np.array([first - second, *(form * allowance for form in forms)])
        if contrast.averaged and (sparse := self.are_sparse(contrast)).any():
            numbers[:, sparse] = self[sparse]._as_sparse(contrast).totals()
        return Difference(numbers[0], numbers[1], numbers[2], numbers[3], powers)

    def components(self, contrast: Contrast) -> Sequence[np.ndarray]:
        """Each component's value, its gradient in the coefficients, and the size of its terms; and
        the contrast's say among others, which is 1 unless the gene has few counts in it.
        """
        sparse = self.are_sparse(contrast)
        if not sparse.any():
            return *self._of_links(contrast), np.ones(len(sparse))
        few = self[sparse]._as_sparse(contrast)
        patterns = few.parts.weights[None] if contrast.averaged else contrast.components
        rest = *self[~sparse]._of_links(contrast), np.ones(np.count_nonzero(~sparse))
        order = np.argsort(np.argsort(sparse, kind="stable"))
        return [
            np.concatenate(pair)[order] for pair in zip(rest, few.components(patterns), strict=True)
        ]

    def _as_sparse(self, contrast: Contrast) -> SparseGenes:
        assert contrast.parts
        assert self.crossover is not None
        return SparseGenes(contrast.parts, self.mean, self.covariance, self.crossover)

    def _of_links(self, contrast: Contrast) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        variances = np.diagonal(self.covariance, axis1=1, axis2=2)
        if self.crossover is None or not contrast.of_means:
            plus, minus = contrast.components @ contrast.plus, contrast.components @ contrast.minus
            gradient = np.broadcast_to(plus - minus, (len(self.mean), *plus.shape))
            return self.mean @ (plus - minus).T, gradient, variances @ (plus**2 + minus**2).T
        links = np.stack([self.mean @ contrast.plus.T, self.mean @ contrast.minus.T])
        powers, overdispersed = self._regime(contrast, links, axis=(0, 2))
        excess = np.expm1(powers[:, None] * (links - links.max(axis=(0, 2))[:, None]))
        values = (excess[0] - excess[1]) @ contrast.components.T / powers[:, None]
        allowance = skew_allowance(overdispersed, *_typical_variances(contrast, self.covariance))
        sides = np.stack([contrast.plus, -contrast.minus])
        patterns = contrast.components.T[:, :, None] * sides[:, :, None, :]
        slopes = (1 + excess) * np.sqrt(allowance)[:, None]
        gradient = np.tensordot(slopes, patterns, ([0, 2], [0, 1]))
        sizes = variances @ (patterns.sum(axis=1) ** 2).sum(axis=0).T
        return values, gradient, sizes * slopes.mean(axis=(0, 2))[:, None] ** 2

    def _regime(
        self, contrast: Contrast, links: np.ndarray, axis: int | tuple[int, int]
    ) -> tuple[np.ndarray, np.ndarray]:
        if self.crossover is None or not contrast.of_means:
            nothing = np.zeros_like(links.mean(axis=axis))
            return power(nothing + 1), nothing
        overdispersed = expit(links - self.crossover[:, None]).mean(axis=axis)
        return power(overdispersed), overdispersed


def _typical_variances(contrast: Contrast, covariances: np.ndarray) -> np.ndarray:
    """Of each side at one point. Logs are taken pointwise, and averaging keeps their skew."""
    points = contrast.averaged or contrast
    weights = np.abs(points.summary) / np.abs(points.summary).sum()
    products = [side.T * weights @ side for side in (points.plus, points.minus)]
    size = products[0].size
    return np.reshape(products, (2, size)) @ covariances.reshape(len(covariances), size).T
