"""One gene's linear mixed model. Methods take a block of genes, on the last axis."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import fdtr, ndtri

from ...._native import core
from ....data.recipe import Recipe
from ....design.levels import LevelColumns
from ....design.series import Series
from ....stats.serial import Serial

# The SE of what a gene's missing values leave unknown, over that of its vaguest other estimate.
_UNKNOWN = 1e4
# Levels whose variance is this many times what it seems to be are, in effect, fixed effects.
_AS_FIXED = 1e4


class Response(NamedTuple):
    """Departures from some model, on the scale of its link, and their variance from counting.

    That variance is infinite for a sample that is left out.
    """

    values: np.ndarray
    counting: np.ndarray


class Strata(NamedTuple):
    """The residual stratum, and then that of each random term (Henderson's method III)."""

    squares: np.ndarray
    dfs: np.ndarray
    # Row k * n_terms + j: what a unit of term j's variance adds to the squares of term k.
    loadings: np.ndarray
    # With the random terms taken as fixed: those of each tested column in turn, and the
    # determinants in the restricted likelihood of the null.
    coordinates: np.ndarray
    log_determinant: np.ndarray

    @property
    def mean_squares(self) -> np.ndarray:
        return self.squares / np.maximum(self.dfs, 1)

    def normal_scores(self) -> np.ndarray:
        """Of each random term's mean square against the residual one."""
        dfs, squares = np.maximum(self.dfs, 1), self.mean_squares
        shares = fdtr(dfs[1:], dfs[0], squares[1:] / squares[0])
        return np.where(self.dfs[1:] > 0, ndtri(shares.clip(1e-4, 1 - 1e-4)), 0)


class Scores(NamedTuple):
    z: np.ndarray  # Independent standard normals under the null, one for each tested column.
    is_tested: np.ndarray
    # Row k * n_tested + j: the share of the variance of z_j that is component k's.
    shares: np.ndarray
    # Row j * n_tested + l: how far a unit of tested column l moves z_j.
    root: np.ndarray

    @property
    def roots(self) -> np.ndarray:
        return self.root.reshape(len(self.z), *self.z.shape)

    def inverse_roots(self) -> np.ndarray:
        """Each gene's product with its own transpose is the covariance of the tested effects."""
        roots, size = self.roots, len(self.z)
        diagonal = np.einsum("jjg->jg", roots)
        vaguest = np.min(diagonal, axis=0, where=diagonal > 0, initial=np.inf)
        vaguest[np.isinf(vaguest)] = np.nan
        diagonal = np.where(self.is_tested > 0, diagonal, vaguest / _UNKNOWN)
        inverse = np.zeros_like(roots)
        inverse[range(size), range(size)] = 1
        for j in reversed(range(size)):
            inverse[j, j:] /= diagonal[j]
            inverse[:j, j:] -= roots[:j, j, None] * inverse[j, j:]
        return inverse

    def effects(self) -> np.ndarray:
        """Of the tested columns."""
        return (self.inverse_roots() * self.z).sum(axis=1)


@dataclass(frozen=True)
class Covariance:
    """What every gene's covariance shares.

    A gene's is a scale times that of errors with the variances counting + dispersion * sds^2, plus
    a variance times Z Z' for each random term's columns Z. Errors are correlated within `series`.
    """

    sds: np.ndarray
    random: list[LevelColumns]
    series: Series | None = None
    serial: Serial = field(default_factory=Serial)

    def all_random(self) -> "Covariance":
        return replace(self, random=[replace(term, is_fixed=False) for term in self.random])

    def noise(self, dispersion: np.ndarray) -> np.ndarray:
        """Each gene's dispersion and rho, as the core takes them."""
        return np.array([dispersion, np.full(len(dispersion), self.serial.rho)])


class MixedModel:
    def __init__(self, null: np.ndarray, tested: np.ndarray, covariance: Covariance) -> None:
        """`null` and `tested` are columns."""
        random, series = covariance.random, covariance.series or Series.independent(len(null))
        self.serial, self.n_tested, order = covariance.serial, tested.shape[1], series.order
        fixed = np.hstack([null, tested])
        if not (random or series.repeats):
            # The core forms the products of equal rows only once, if they are together.
            order = np.lexsort(fixed.T)
        self._fixed_terms = [place for place, term in enumerate(random, 1) if term.is_fixed]
        ends = np.cumsum([null.shape[1], self.n_tested, *(term.size for term in random)]).tolist()
        levels = np.array([term.codes[order] for term in random], np.int32).reshape(-1, len(order))
        values = np.array([term.values[order] for term in random]).reshape(levels.shape)
        columns = fixed[order], levels.T, values.T
        self._design = Recipe(
            _native_design, *columns, ends, order, covariance.sds[order], series.gaps
        )

    def strata(self, response: Response, noise: np.ndarray) -> Strata:
        arguments = self._design.get(), self.serial.native(), *response, noise
        return Strata(*core.analyse_variance(*arguments))

    def scores(self, response: Response, noise: np.ndarray, variances: np.ndarray) -> Scores:
        """By generalised least squares. `variances` are the scale, and each random term's."""
        if self._fixed_terms:
            errors = variances[0] * (noise[0] + response.counting.min(axis=0))
            variances = variances.copy()
            variances[self._fixed_terms] = _AS_FIXED * (variances[self._fixed_terms] + errors)
        arguments = self._design.get(), self.serial.native(), *response, noise, variances
        return Scores(*core.score_mixed(*arguments))


def _native_design(*arrays: Any) -> Any:
    return core.MixedDesign(*arrays)
