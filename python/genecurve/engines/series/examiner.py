"""Searches each gene for steps and bends, and tests them, with its noise allowed for."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from ..._native import core
from ...data.gather import Arrays
from ...data.recipe import Recipe
from ...status import Status
from . import candidates
from .bends import BendModel, room_for_breaks
from .mixture import NoiseMixture
from .noise import INDEPENDENT, Drift
from .screen import StepScreen
from .series import Series

LOG_CLEARLY = core.log_clear_odds()
# That of a step where neighbours have a correlation of 0.5. Steps at the plain price follow any
# drift, and their many false ones would hide the true ones.
_TRIAL_PRICE = 3.0
_NEGLIGIBLE_SHARE, _LOG_HIGHEST_P = 1e-3, np.log(0.999)
# Beyond this many observations, a staircase follows any curve closely enough to show the noise.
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
        plain = self.native.trend_variance(*INDEPENDENT)
        return found.inflation * plain / self.series.share_left_by_covariates

    @property
    def native(self) -> Any:
        """The core's judge, which keeps the algebra that the genes share."""
        return self._recipe.get()

    def searched(self, found: Examined) -> Arrays:
        """All that the searches found, as the core's judge takes it."""
        screened = found.screened
        arrays = screened | candidates.staircase(self.screen, screened)
        arrays |= candidates.straight_line(self.series, screened)
        if self.bends and found.bends:
            arrays |= candidates.broken_line(self.bends, found.bends, screened)
        return arrays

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
        plain = self.native.trend_variance(*INDEPENDENT)
        for position in np.unique(drift):
            ratio = self.native.trend_variance(*self.noise.drifts[position]) / plain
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
        if not (is_dear := found.inflation > _TRIAL_PRICE).any():
            return priced
        wanted = is_dear[:, None] & (found.drift[:, None] == np.arange(len(self.noise.drifts)))

        def evidence(screened: Arrays) -> np.ndarray:
            searched = screened | candidates.staircase(self.screen, screened)
            return self.native.staircase_evidence(searched, wanted).max(axis=1, initial=0)

        gain = evidence(trial) - evidence(priced)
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
        """Genes by drifts by curves: log marginal likelihoods."""
        searched = self.searched(found) | candidates.one_step(self.screen, found.screened)
        if trial:
            searched |= candidates.staircase(self.screen, trial, "trial")
        highest_degree = 3 if self._is_long else 12
        logs = self.native.drift_evidence(searched, highest_degree)
        return logs.reshape(len(logs), len(self.noise.drifts), -1)

    # The tests.

    def _averaged(self, found: Examined, shares: np.ndarray, for_bends: bool) -> np.ndarray:
        """Log p-values, averaged as normal scores over each gene's drifts.

        None is below that of the test for independent noise, which resists outliers. In a cohort
        that test would take the subjects' levels for noise, so the values are tempered instead.
        """
        screened, matters = found.screened, shares > _NEGLIGIBLE_SHARE
        is_drift = np.array([own != INDEPENDENT for own in self.noise.drifts])
        plain = found.bend_log_p if for_bends else found.step_log_p
        log_p = plain[:, None].repeat(len(is_drift), axis=1)
        if self.series.is_cohort:
            log_p[is_drift & (log_p < 0)] = -np.inf
        if for_bends and found.bends:
            places, wanted = np.nan_to_num(found.bends["place"]), matters & is_drift
            tested = self.native.bend_log_pvalues(screened["working"], places, wanted)
            log_p = np.maximum(log_p, tested)
        elif not for_bends and len(self.screen.places):
            wanted = matters if self.series.covariates.size else matters & is_drift
            log_p = np.maximum(log_p, self.native.step_log_pvalues(screened, wanted))
        scores = np.zeros(shares.shape)
        scores[matters] = ndtri_exp(np.minimum(log_p[matters], _LOG_HIGHEST_P))
        return log_ndtr(np.vecdot(scores, shares))

    @property
    def _is_long(self) -> bool:
        return len(self.series.time) > _LONG

    @cached_property
    def _recipe(self) -> Recipe:
        return Recipe(_native_judge, self.screen, self.noise.drifts)


def _native_judge(screen: StepScreen, drifts: tuple[Drift, ...]) -> Any:
    series = screen.series
    subjects = np.empty(0, np.int32) if series.subjects is None else series.subjects
    return core.Judge(
        series.native(),
        subjects,
        series.knots,
        drifts,
        screen.min_size,
        screen.lines,
        series.is_cohort,
    )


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
