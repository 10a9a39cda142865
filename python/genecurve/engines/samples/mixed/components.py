"""From each gene's mean squares to its variance components, with the help of the other genes."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import chdtri

from ....stats.peers.limma import robust_prior
from ....stats.variance_prior import FEWEST_GENES, Moderated, VariancePrior, are_ordinary, set_prior
from .model import Scores, Strata

# A gene that seems too variable for the prior keeps this many degrees of freedom. With only its own
# one, a gene that rose 30-fold in one donor and 300-fold in the other would not be significant.
_FEWEST_TOTAL_DF = 3


@dataclass(frozen=True)
class Components:
    """The residual scale, and then each random term's variance. Genes are on the last axis."""

    # Entry (k, j) is the part of component k that was read from mean square j.
    parts: np.ndarray
    dfs: np.ndarray  # Of each mean square, with its prior's.
    # For each random term: its F statistic against the finer terms, and that statistic's two df.
    tests: np.ndarray = field(default_factory=lambda: np.empty(0))

    @property
    def variances(self) -> np.ndarray:
        return self.parts.sum(axis=1)

    def satterthwaite(self, scores: Scores, weights: np.ndarray | float = 1) -> np.ndarray:
        """The degrees of freedom of the variance of the scores, which count by their `weights`."""
        if len(self.dfs) == 1:
            return self.dfs[0]
        variances, weights = self.variances[:, None], weights * scores.is_tested
        relative = np.divide(self.parts, variances, np.zeros_like(self.parts), where=variances > 0)
        shares = scores.shares.reshape(len(self.dfs), *scores.z.shape)
        by_square = np.einsum("kcg,kjg->jcg", shares, relative)
        inverses = ((by_square**2 / self.dfs[:, None]).sum(axis=0) * weights).sum(axis=0)
        dfs = np.divide(weights.sum(axis=0), inverses, self.dfs[0].copy(), where=inverses > 0)
        # A sum of mean squares has at least this many. A difference can seem to have none, though
        # it is never let fall below zero, and then no effect of any size would be significant.
        return np.maximum(dfs, self.dfs.min(axis=0))


@dataclass(frozen=True)
class Teacher:
    """Gives each mean square a robust prior that follows abundance (Phipson et al. 2016)."""

    abundance: np.ndarray
    is_reference: np.ndarray  # Whether counting noise leaves the gene's own variation in view.
    shrink: bool
    set_variances: np.ndarray | None = None  # If the genes are sets: see `set_prior`.

    def components(self, strata: Strata, least_scale: np.ndarray) -> tuple[Components, np.ndarray]:
        """Also returns the centre of the scale's prior."""
        own, dfs = strata.mean_squares, strata.dfs
        size, n_genes = own.shape
        parts, total_dfs = np.zeros((size, size, n_genes)), np.empty((size, n_genes))
        tests = np.empty((size - 1, 3, n_genes))
        prior = self._prior(own[0], dfs[0])
        scale, total_dfs[0] = _moderate(prior, own[0], dfs[0])
        parts[0, 0] = np.maximum(scale, least_scale)
        loadings = strata.loadings.reshape(size - 1, size - 1, n_genes)
        # A stratum holds the variance of every later term too, so the last is solved first.
        for term in range(size - 1, 0, -1):
            loading = loadings[term - 1] / np.maximum(dfs[term], 1)
            finer = parts[0] + np.einsum("kg,kjg->jg", loading[term:], parts[term + 1 :])
            noise = np.maximum(finer.sum(axis=0), np.finfo(float).tiny)
            unit = np.where(dfs[term] > 0, loading[term - 1], np.inf)
            expected = self._expected(own[term], dfs[term], noise, unit)
            with np.errstate(over="ignore"):
                relative, ratio = own[term] / expected, own[term] / noise
            square, total_dfs[term] = _moderate(
                self._prior(relative, dfs[term], expected), relative, dfs[term]
            )
            part = -finer / unit
            part[term] += square * expected / unit
            parts[term] = part * (part.sum(axis=0) > 0)
            known = [0, *range(term + 1, size)]
            doubt = ((finer[known] / noise) ** 2 / total_dfs[known]).sum(axis=0)
            tests[term - 1] = ratio, dfs[term], 1 / np.clip(doubt, 1e-12, 1)
        return Components(parts, total_dfs, tests), np.broadcast_to(prior.variance, n_genes)

    def _expected(
        self, own: np.ndarray, dfs: np.ndarray, noise: np.ndarray, unit: np.ndarray
    ) -> np.ndarray:
        """The mean square that each gene would have if its term's variance were typical.

        `noise` is that without the term, and `unit` is what a unit of the term's variance adds.
        """
        known = self.is_reference & (dfs > 0) & np.isfinite(own + noise)
        distinct, which = np.unique(dfs[known], return_inverse=True)
        medians = (chdtri(distinct, 0.5) / distinct)[which]
        variances = (own[known] / medians - noise[known]) / unit[known]
        typical = max(np.median(variances), 0) if known.any() else 0
        return noise + typical * np.where(dfs > 0, unit, 0)

    def _prior(
        self, own: np.ndarray, dfs: np.ndarray, unit: np.ndarray | float = 1.0
    ) -> VariancePrior:
        """Of mean squares that were divided by `unit`."""
        informative = np.where(are_ordinary(own) & (own > 0), dfs, 0)
        are_enough = np.count_nonzero(informative) >= FEWEST_GENES
        if self.set_variances is not None and are_enough:
            return set_prior(own, informative, self.set_variances / unit)
        if self.shrink and are_enough:
            prior = robust_prior(own, informative, self.abundance)
            df = np.maximum(prior.df, np.minimum(_FEWEST_TOTAL_DF - dfs, np.max(prior.df)))
            # It knows no more than all the genes together.
            return VariancePrior(prior.variance, np.minimum(df, informative.sum()))
        # Without other genes to go by, one with no degrees of freedom gets what was expected.
        return VariancePrior(np.ones(len(dfs)), np.where(dfs == 0, 1.0, 0.0))


def _moderate(prior: VariancePrior, own: np.ndarray, dfs: np.ndarray) -> Moderated:
    total = dfs + prior.df
    return Moderated((dfs * own + prior.df * prior.variance) / total, total)
