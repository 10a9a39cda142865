"""Searches each gene for steps and bends, and tests them, with its noise allowed for."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from ...data.gather import Arrays
from ...stats.marginal import LOG_CLEARLY, unexplained, unit_rows
from ...stats.searched import log_bend_tail, log_step_tail
from ...status import Status
from . import candidates
from .bends import BendModel, room_for_breaks
from .mixture import NoiseMixture
from .noise import INDEPENDENT, Drift, Whitener
from .screen import StepScreen
from .series import Series

# That of a step where neighbours have a correlation of 0.5. Steps at the plain price follow any
# drift, and their many false ones would hide the true ones.
_TRIAL_PRICE = 3.0
_NEGLIGIBLE_SHARE, _LOG_HIGHEST_P = 1e-3, np.log(0.999)
# Beyond this many observations, a staircase follows any curve closely enough to show the noise, and
# whiteners are too large to keep.
_LONG = 5000


@dataclass(frozen=True)
class Examined:
    """The searches in a block of genes, and what they showed of each gene's noise."""

    adjusted: np.ndarray  # The values at average covariates.
    effects: np.ndarray  # Of the covariates.
    screened: Arrays
    bends: Arrays | None
    drift: np.ndarray  # The likeliest, as a position in the mixture.
    inflation: np.ndarray  # Of the variance of a slow change, by that drift.
    step_log_p: np.ndarray
    bend_log_p: np.ndarray  # 0 unless bends were asked for.


@dataclass(frozen=True)
class Examiner:
    """Values are genes by observations in time order."""

    screen: StepScreen
    bends: BendModel | None  # None if the series is too short to bend.
    noise: NoiseMixture

    @property
    def series(self) -> Series:
        return self.screen.series

    @property
    def effort(self) -> int:
        return (16 if self.series.has_counts else 8) + self.series.covariates.shape[1]

    @property
    def is_independent(self) -> bool:
        return self.noise.drifts == (INDEPENDENT,)

    def on(self, series: Series) -> Self:
        """For some of the observations."""
        can_bend = room_for_breaks(series) > 0
        bends = replace(self.bends, series=series) if self.bends and can_bend else None
        return replace(self, screen=self.screen.on(series), bends=bends)

    def examine(
        self, values: np.ndarray, with_bends: bool, bends: Arrays | None = None
    ) -> Examined:
        """`bends` are those of independent noise, if they have been found already."""
        found = self._as_if_independent(values, with_bends, bends)
        if self.is_independent and self.series.covariates.size == 0:
            return found
        found, shares = self._repriced(values, found)
        step_log_p = self._averaged(found, shares, for_bends=False)
        bend_log_p = self._averaged(found, shares, for_bends=True) if with_bends else 0 * step_log_p
        return replace(found, step_log_p=step_log_p, bend_log_p=bend_log_p)

    def noise_logs(self, values: np.ndarray) -> np.ndarray:
        """For `NoiseMixture.learn`. They are NaN for a gene without a fit."""
        found = self._as_if_independent(values, False, None)
        logs = self._noise_logs(found, self._at_trial_price(found))
        logs[found.screened["status"][:, 0] != Status.OK] = np.nan
        return logs

    def kappa(self, found: Examined) -> np.ndarray:
        """The noise around each gene's best steps or polynomial."""
        return found.screened["kappa"][:, 0] + np.log(self.series.share_left_by_covariates)

    def step_inflation(self, found: Examined) -> np.ndarray:
        """Unlike that for bends, the search for steps does not know what covariates cost it."""
        if self.series.covariates.size == 0:
            return found.inflation
        plain = self._whitener(INDEPENDENT).trend_variance
        return found.inflation * plain / self.series.share_left_by_covariates

    # The searches.

    def _as_if_independent(
        self, values: np.ndarray, with_bends: bool, bends: Arrays | None
    ) -> Examined:
        adjusted, effects = self.screen.adjusted(values)
        screened, size = self.screen.run(adjusted), len(values)
        bend_log_p = np.zeros(size)
        # A bend that was left out would pass for drift.
        if self.bends and (with_bends or not (self.is_independent or self._is_long)):
            bends = bends or self.bends.fit(values)
            bend_log_p = self.bends.log_pvalues(bends)
        step_log_p = self.screen.log_pvalues(screened)
        return Examined(
            adjusted,
            effects,
            screened,
            bends,
            np.zeros(size, int),
            np.ones(size),
            step_log_p,
            bend_log_p,
        )

    def _repriced(self, values: np.ndarray, first: Examined) -> tuple[Examined, np.ndarray]:
        """The searches at the price that each gene's drift sets, and its probability of each."""
        if self.is_independent:
            screened = self.screen.run(first.adjusted, self.step_inflation(first))
            return replace(first, screened=screened), np.ones((len(values), 1))
        trial = self._at_trial_price(first)
        logs = self._noise_logs(first, trial)
        drift, inflation = self.noise.posterior(logs).argmax(axis=1), np.ones(len(values))
        plain = self._whitener(INDEPENDENT).trend_variance
        for position in np.unique(drift):
            ratio = self._whitener(self.noise.drifts[position]).trend_variance / plain
            inflation[drift == position] = max(ratio, 1)
        found = replace(first, drift=drift, inflation=inflation)
        if ((price := self.step_inflation(found)) != 1).any():
            screened = self._likelier(self.screen.run(found.adjusted, price), trial, found)
            bends = self.bends.fit(values, inflation) if self.bends and first.bends else None
            found = replace(found, screened=screened, bends=bends)
            logs = np.maximum(logs, self._noise_logs(found))
        return found, self.noise.posterior(logs)

    def _at_trial_price(self, found: Examined) -> Arrays:
        return self.screen.run(found.adjusted, np.full(len(found.drift), _TRIAL_PRICE))

    def _likelier(self, priced: Arrays, trial: Arrays, found: Examined) -> Arrays:
        """The price of strong drift suits long segments, but drift hardly hides sharp jumps."""
        gain = np.zeros(len(found.drift))
        for position in np.unique(found.drift[found.inflation > _TRIAL_PRICE]):
            rows, whitener = found.drift == position, self._whitener(self.noise.drifts[position])
            for sign, screened in ((1, taken(trial, rows)), (-1, taken(priced, rows))):
                whitened = unit_rows(whitener(screened["working"]))
                evidence = candidates.staircase(self.screen, screened).evidence(whitener, whitened)
                gain[rows] += sign * np.maximum(evidence, 0)
        more = np.nan_to_num(trial["n_steps"] - priced["n_steps"])[:, 0]
        wins = (more > 0) & (gain > more * LOG_CLEARLY)
        chosen = {
            name: np.where(wins[:, None], trial[name], own)
            for name, own in taken(priced, slice(None)).items()
        }
        rows_of = ((priced["change_rows"], ~wins), (trial["change_rows"], wins))
        return chosen | {
            "change_rows": np.vstack([own[kept[own[:, 0].astype(int)]] for own, kept in rows_of])
        }

    def _noise_logs(self, found: Examined, trial: Arrays | None = None) -> np.ndarray:
        """Genes by drifts by curves: log marginal likelihoods.

        Polynomials stand for the smooth curves here, because their algebra is quick for any drift.
        """
        screened, values = found.screened, found.screened["working"]
        staircases = [candidates.staircase(self.screen, own) for own in (screened, trial) if own]
        others = [
            candidates.straight_line(self.series, screened),
            candidates.one_step(self.screen, screened),
        ]
        if self.bends and found.bends:
            others.append(candidates.broken_line(self.bends, found.bends, screened))
        logs = np.full((len(values), len(self.noise.drifts), len(self.noise.curve_shares)), -np.inf)
        for position, drift in enumerate(self.noise.drifts):
            whitener = self._whitener(drift)
            whitened = whitener(values)
            squares = np.maximum(np.vecdot(whitened, whitened), 1e-300)[:, None]
            flat, whitened = (
                whitener.log_volume - whitener.df / 2 * np.log(squares),
                unit_rows(whitened),
            )
            factors = np.hstack(
                [
                    np.zeros_like(flat),
                    candidates.polynomial_evidence(whitener, self._polynomials, whitened),
                    np.max([own.by_strength(whitener, whitened) for own in staircases], axis=0),
                    *(own.by_strength(whitener, whitened) for own in others),
                ]
            )
            logs[:, position, : factors.shape[1]] = flat + factors
        return logs

    # The tests.

    def _averaged(self, found: Examined, shares: np.ndarray, for_bends: bool) -> np.ndarray:
        """Log p-values, averaged as normal scores over each gene's drifts.

        None is below that of the test for independent noise, which resists outliers. In a cohort
        that test would take the subjects' levels for noise, so the values are tempered instead.
        """
        scores = np.zeros(shares.shape)
        for position in np.flatnonzero((shares > _NEGLIGIBLE_SHARE).any(axis=0)):
            rows = np.flatnonzero(shares[:, position] > _NEGLIGIBLE_SHARE)
            whitener = self._whitener(self.noise.drifts[position])
            drifts = whitener.drift != INDEPENDENT
            log_p = (found.bend_log_p if for_bends else found.step_log_p)[rows]
            if drifts and self.series.is_cohort:
                log_p = np.where(np.isnan(log_p) | (log_p == 0), log_p, -np.inf)
            if for_bends and drifts and found.bends:
                places = np.nan_to_num(found.bends["place"][rows])
                log_p = np.maximum(
                    log_p, self._bend_test(whitener, taken(found.screened, rows), places)
                )
            elif (
                not for_bends
                and (drifts or self.series.covariates.size)
                and len(self.screen.places)
            ):
                log_p = np.maximum(log_p, self._step_test(whitener, taken(found.screened, rows)))
            scores[rows, position] = ndtri_exp(np.minimum(log_p, _LOG_HIGHEST_P))
        return log_ndtr(np.vecdot(scores, shares))

    def _step_test(self, whitener: Whitener, screened: Arrays) -> np.ndarray:
        """By generalised least squares."""
        screen = self.screen
        scaled = whitener.beyond_line if screen.lines else unit_rows
        values = scaled(self._tested_values(whitener, screened))
        single = (
            screened["single"]
            if screen.lines
            else 1.0 * (self.series.ranks >= whitener.best_places(values, screen.places)[:, None])
        )
        count = whitener.df + 1
        single_gain, gain = (
            -count * np.log(unexplained(values, scaled(whitener(own))))
            for own in (single, screened["staircase"])
        )
        gaps, n_steps = whitener.step_gaps(screen.places), screened["n_steps"][:, 0]
        return log_step_tail(single_gain, gain, n_steps, count, gaps, screen.per_segment)

    def _bend_test(self, whitener: Whitener, screened: Arrays, places: np.ndarray) -> np.ndarray:
        values = whitener.beyond_line(self._tested_values(whitener, screened))
        hinges = whitener.beyond_line(whitener(np.maximum(self.series.unit_time - places, 0)))
        count = whitener.df + 1
        gain = -count * np.log(unexplained(values, hinges))
        return log_bend_tail(gain, np.array(whitener.hinge_length), count, count - 3)

    def _tested_values(self, whitener: Whitener, screened: Arrays) -> np.ndarray:
        """Whitened. In a cohort, the outer hundredths are pulled in (Winsor)."""
        values = whitener(screened["working"])
        if not self.series.is_cohort:
            return values
        return values.clip(*np.quantile(values, [0.01, 0.99], axis=1, keepdims=True))

    # Algebra that the genes share.

    @property
    def _is_long(self) -> bool:
        return len(self.series.time) > _LONG

    @cached_property
    def _polynomials(self) -> np.ndarray:
        return candidates.polynomial_basis(self.series, 3 if self._is_long else 12)

    @cached_property
    def _whiteners(self) -> dict[Drift, Whitener]:
        return {}

    def _whitener(self, drift: Drift) -> Whitener:
        whitener = self._whiteners.get(drift) or Whitener(self.series, drift)
        if not self._is_long:
            self._whiteners[drift] = whitener
        return whitener


@dataclass(frozen=True)
class NoisePilot:
    """The model that shows how well each drift fits each gene."""

    examiner: Examiner

    @property
    def series(self) -> Series:
        return self.examiner.series

    @property
    def effort(self) -> int:
        return 4

    def on(self, series: Series) -> Self | None:
        return (
            replace(self, examiner=self.examiner.on(series))
            if room_for_breaks(series) > 0
            else None
        )

    def widened(self, arrays: Arrays, part: Series) -> Arrays:
        return arrays

    def find(self, values: np.ndarray) -> Arrays:
        return {"logs": self.examiner.noise_logs(values)}


def taken(arrays: Arrays, genes: np.ndarray | slice) -> Arrays:
    """Those with a row per gene, for some of the genes."""
    return {name: own[genes] for name, own in arrays.items() if not name.endswith("_rows")}
