"""How common each kind of noise is among the genes."""

from dataclasses import dataclass, replace

import numpy as np

from ..._native import core
from ...stats.variance_prior import FEWEST_GENES
from .noise import INDEPENDENT, Drift
from .series import Series

# Even odds cost a lone series of 24 most of its level, and a tenth of its clear steps.
_ODDS_ON_INDEPENDENCE = 3
_ROUNDS = 60
_RAREST = 0.02
# Drift is allowed for if it raises the log likelihood by this much a gene, as a correlation of 0.2
# does on 12 times. In a single series, slow drift under independent noise looks just like many weak
# curves, which gained up to the second figure.
_LEAST_GAIN, _LEAST_SLOW_GAIN = 0.03, 0.2
# What a correlation of 0.06 gains. So little may come from a strong curve's misfit.
_LEAST_GAIN_PER_TIME = 0.002


@dataclass(frozen=True)
class NoiseMixture:
    """Its methods take log marginal likelihoods, as genes by drifts by curves.

    The curves are a constant and then each kind at each strength. Their shares are learnt too, or
    many weak trends would be taken for drift.
    """

    drifts: tuple[Drift, ...]
    drift_shares: np.ndarray
    curve_shares: np.ndarray

    @classmethod
    def unlearnt(cls, drifts: tuple[Drift, ...]) -> "NoiseMixture":
        """For a lone series, with even odds that it is flat."""
        return cls(
            drifts,
            _shares(len(drifts), _ODDS_ON_INDEPENDENCE),
            _shares(core.n_drift_curves(), 1),
        )

    def learn(self, logs: np.ndarray, series: Series) -> "NoiseMixture":
        logs = logs[np.isfinite(logs[:, :, 0]).all(axis=1)]
        if len(logs) < FEWEST_GENES:
            return self
        # Signal can pass for drift in any one gene, but noise is something that the genes share.
        least = np.full(len(self.drifts), _LEAST_GAIN)
        if not series.subject_codes.any():
            least[[own.share < 1 for own in self.drifts]] = _LEAST_SLOW_GAIN
            least = np.maximum(least, _LEAST_GAIN_PER_TIME * series.n_times)
        wanted = self._likelihood_alone(logs[:, 0], -np.inf) + least
        others = range(1, len(self.drifts))
        if all(self._likelihood_alone(logs[:, own], wanted[own]) < wanted[own] for own in others):
            return self.unlearnt((INDEPENDENT,))
        mixed = self._fitted(logs)
        shares = mixed.drift_shares
        kept = np.flatnonzero(shares >= min(_RAREST, shares.max()))
        return replace(
            mixed,
            drifts=tuple(self.drifts[own] for own in kept),
            drift_shares=shares[kept] / shares[kept].sum(),
        )

    def _likelihood_alone(self, logs: np.ndarray, wanted: float) -> float:
        """The mean log likelihood if every gene has the one drift that these are for.

        It is -inf if it proves unable to reach what is `wanted`.
        """
        return core.learnt_likelihood(logs, self.curve_shares, _ROUNDS, wanted)

    def _fitted(self, logs: np.ndarray) -> "NoiseMixture":
        """By EM, in which these shares count as one more gene."""
        tops = logs.max(axis=(1, 2))
        likelihoods = _relative(logs, tops[:, None, None]).reshape(len(logs), -1)
        drifts, curves = self.drift_shares, self.curve_shares
        for _ in range(_ROUNDS):
            joint = np.outer(drifts, curves)
            each = likelihoods @ joint.ravel()
            counts = joint * ((1 / each) @ likelihoods).reshape(joint.shape)
            drifts = (counts.sum(axis=1) + self.drift_shares) / (len(logs) + 1)
            curves = (counts.sum(axis=0) + self.curve_shares) / (len(logs) + 1)
        return NoiseMixture(self.drifts, drifts, curves)

    def posterior(self, logs: np.ndarray) -> np.ndarray:
        """Genes by drifts."""
        mixed = core.log_mixtures(logs.reshape(-1, logs.shape[2]), self.curve_shares)
        mixed = mixed.reshape(logs.shape[:2])
        joint = self.drift_shares * np.exp(mixed - mixed.max(axis=1, keepdims=True))
        return joint / joint.sum(axis=1, keepdims=True)

    def notes(self) -> list[str]:
        correlation = self.drift_shares @ [drift.rho * drift.share for drift in self.drifts]
        if correlation < 0.005:
            return []
        return [
            f"The noise of neighbouring observations has a correlation of about {correlation:.2f}, "
            "which the tests, intervals and bands allow for."
        ]


def _relative(logs: np.ndarray, tops: np.ndarray) -> np.ndarray:
    """Likelihoods as shares of the highest, with a floor, because underflow is slow."""
    gaps = logs - tops
    return np.exp(np.maximum(gaps, -300, out=gaps), out=gaps)


def _shares(size: int, odds_on_first: float) -> np.ndarray:
    shares = np.append(odds_on_first * max(size - 1, 1), np.ones(size - 1))
    return shares / shares.sum()
