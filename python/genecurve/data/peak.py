"""The sharpest peak among genes' effects, which is where the steady genes are.

The effects are a mixture of a peak, of genes that share one true effect, and a smooth background of
genes whose changes have many sizes. The peak is placed by maximum likelihood, as the empirical null
is in Efron's two-groups model. It need not hold most of the genes, as a median must.
"""

from dataclasses import dataclass

import numpy as np

from .._native import core
from .quantiles import quantiles

# The width of the background's normal components, in standard deviations of all the effects.
_SMOOTHNESS = 0.5
# Donors and batches blur steady genes too. So the peak has a second component, this much as wide.
_BLUR = 0.33
# A prior, as a share of the genes: of places that fit alike, take the one with more steady genes.
_PRIOR_SHARE = 0.015
_N_PLACES, _N_STEPS = 40, 30
_QUANTILES = np.r_[0.02, 0.98, np.linspace(0.04, 0.96, _N_PLACES)]  # The bulk's ends, and places.
# Tails are cut here, in standard deviations, so that a stray gene costs no more components.
_FURTHEST = 4


@dataclass(frozen=True)
class Peak:
    centre: float
    share: float  # Of the genes, that lie in it.
    evidence: float  # The log likelihood ratio of its place against zero.
    spread: float  # The variance of its genes' true effects.

    @classmethod
    def find(cls, effects: np.ndarray, variances: np.ndarray, widest: float) -> "Peak":
        """`variances` are those of the effects' errors, and `widest` limits the peak's blur."""
        low, high, *places = quantiles(effects, _QUANTILES)
        bulk = np.clip(effects, low, high)
        middle, deviation = bulk.mean(), max(bulk.std(), np.sqrt(variances.min()))
        scores = np.clip((effects - middle) / deviation, -_FURTHEST, _FURTHEST)
        scores, noise, n_genes = _grouped(scores, variances / deviation**2)

        reach = np.ceil(_FURTHEST / _SMOOTHNESS)
        knots = _SMOOTHNESS * np.arange(-reach, reach + 1)
        background = _normal(scores - knots[:, None], noise + _SMOOTHNESS**2)
        centres = np.array([*places, 0.0])
        blurs = np.array([0, min(_BLUR * _SMOOTHNESS, widest / deviation)]) ** 2
        distances = scores - (centres[:, None] - middle) / deviation
        peak = _normal(distances, noise + blurs[:, None, None])
        likelihood, shares = _mix(peak, background, n_genes)

        best = likelihood[:-1].argmax()
        posterior = np.exp(likelihood[:-1] - likelihood[best])
        return cls(
            centre=float(np.average(places, weights=posterior)),
            share=float(shares[best].sum()),
            evidence=float(likelihood[best] - likelihood[-1]),
            spread=float(np.average(blurs, weights=shares[best]) * deviation**2),
        )

    @classmethod
    def of_mean(cls, effects: np.ndarray, weights: np.ndarray, share: float) -> "Peak":
        """For genes whose weights already say which of them lie in the peak."""
        centre = np.average(effects, weights=weights)
        variance = np.sum((weights * (effects - centre)) ** 2) / weights.sum() ** 2
        return cls(float(centre), share, float(centre**2 / (2 * variance + 1e-12)), 0.0)

    def squares(self, effects: np.ndarray, variances: np.ndarray) -> np.ndarray:
        """Genes' squared distances from the peak, which average 1 for those in it."""
        return (effects - self.centre) ** 2 / (variances + self.spread)


def _mix(
    peak: np.ndarray, background: np.ndarray, n_genes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each place of the peak, the log likelihood and the shares of its components, by EM.

    The densities are components by places by groups of genes, and components by groups.
    """
    weights, total = n_genes / n_genes.sum(), n_genes.sum()
    densities, sharp, blurred = core.mix_peaks(
        peak[0], peak[1], background, weights, _PRIOR_SHARE, _N_STEPS
    )
    likelihood = np.log(densities) @ n_genes + _PRIOR_SHARE * total * np.log(sharp)
    return likelihood, np.column_stack([sharp, blurred])


def _grouped(
    effects: np.ndarray, variances: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean effect, mean variance and number of genes that are alike in both, for speed."""
    octaves = np.round(np.log2(variances))
    steps = np.round(effects / np.exp2(octaves / 2) * 3)  # Thirds of a standard error.
    keys = steps * (np.ptp(octaves) + 1) + octaves
    _, group, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    return np.bincount(group, effects) / sizes, np.bincount(group, variances) / sizes, sizes


def _normal(distances: np.ndarray, variances: np.ndarray) -> np.ndarray:
    # The floor keeps clear of subnormal numbers, which are slow.
    return np.exp(np.maximum(-0.5 * distances**2 / variances, -50)) / np.sqrt(variances)
