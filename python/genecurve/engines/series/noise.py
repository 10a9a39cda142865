"""Noise that drifts within a series or a subject, and its removal."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..._native import core
from ...data.blocks import slices
from ...stats.marginal import left_by, unit_rows
from .series import Series

# Fewer unreplicated times than this say nothing about serial correlation.
_SHORTEST_LONE_SERIES = 8
_RHOS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.87, 0.9, 0.93, 0.95, 0.97, 0.99, 0.997)
_SLOW_RHOS = (0.6, 0.85, 0.95, 0.985, 0.997)
_SLOW_SHARES = (0.01, 0.05, 0.2, 0.5, 0.8)
_LEVEL_SHARES = (0.003, 0.01, 0.03, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.97)
# The sizes of steps, and the turns between neighbours, change slowly, so this few show them.
_SAMPLED_PLACES = 24
ENTRIES_AT_ONCE = 2**17


class Drift(NamedTuple):
    """AR(1) noise within each subject, on top of independent noise."""

    rho: float  # Between neighbouring times. At 1, each subject has a random level.
    share: float  # Of the variance.


INDEPENDENT = Drift(0.0, 0.0)


def possible_drifts(series: Series, are_cells: bool, is_lone: bool) -> tuple[Drift, ...]:
    """Those that the design could show, after `INDEPENDENT`."""
    n, subjects = len(series.time), series.subject_codes
    gaps = series.by_subject[1]
    gaps = gaps[gaps >= 0]
    has_ties = (gaps == 0).any()
    # Cells, and samples that share their times, are different individuals unless told otherwise.
    if series.subjects is None and (
        are_cells or n < _SHORTEST_LONE_SERIES or 2 * series.n_times <= n
    ):
        return (INDEPENDENT,)
    drifts, size = [INDEPENDENT], n / (subjects.max() + 1)
    if (gaps > 0).any():
        # Drift that outlasts the series is a level or a trend.
        slowest = 1 - 0.5 / series.n_times
        if is_lone and series.subjects is None:
            # Alone, any change could pass for a random walk (Sul, Phillips and Choi 2005).
            slowest = min(slowest, 1 - max(series.n_times, 100) ** -0.5)
        # Values at one time would be identical under pure drift.
        drifts += [Drift(rho, 0.95 if has_ties else 1) for rho in _RHOS if rho <= slowest]
        # A subject's observations per time. Drift that too few of them share changes nothing.
        density = (gaps.size + 1) / (gaps.sum() + 1)
        drifts += [
            Drift(rho, share)
            for rho in _SLOW_RHOS
            for share in _SLOW_SHARES
            if rho <= slowest and share * density / (1 - rho) > 0.4
        ]
    if series.has_random_levels:
        drifts += [Drift(1, share) for share in _LEVEL_SHARES if share * size > 0.05]
    return tuple(drifts)


class Whitener:
    """Takes one drift, the level and the covariates out of rows with an entry per observation."""

    def __init__(self, series: Series, drift: Drift) -> None:
        self.series, self.drift = series, drift
        order, gaps = series.by_subject
        self._taps, log_determinant = core.drift_taps(gaps, np.sqrt(series.weights[order]), *drift)
        nuisance = np.vstack([np.ones(len(order)), series.covariates.T])
        decorrelated = core.Whitener(order, self._taps, np.empty((0, len(order)))).whiten(nuisance)
        basis, triangle = np.linalg.qr(decorrelated.T)
        self._basis = np.ascontiguousarray(basis.T)
        self.df = len(order) - len(nuisance)
        # The restricted likelihood of a constant is this, less df / 2 log(sum of squares).
        self.log_volume = -log_determinant - np.log(np.abs(np.diag(triangle))).sum()

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return self._native().whiten(rows)

    def back(self, rows: np.ndarray) -> np.ndarray:
        """The transpose, for whitened rows. It gives their products with any curve, whitened."""
        return self._native().back(rows)

    def unexplained(self, whitened: np.ndarray, curves: np.ndarray) -> np.ndarray:
        """The share of each whitened row, of length 1, that a multiple of its own curve leaves."""
        return left_by(self._native().along(whitened, curves))

    @cached_property
    def line(self) -> np.ndarray:
        """Time, whitened, at length 1."""
        return unit_rows(self(self.series.unit_time[None]))[0]

    def beyond_line(self, rows: np.ndarray) -> np.ndarray:
        """Whitened rows without their trend, at length 1."""
        return unit_rows(rows - np.vecdot(rows, self.line)[:, None] * self.line)

    @cached_property
    def trend_variance(self) -> float:
        """That of a slow change, over what it would be with independent noise and no covariates."""
        ranks, weights = self.series.ranks.astype(float), self.series.weights
        plain = weights @ (ranks - np.average(ranks, weights=weights)) ** 2
        return float(plain / (self(ranks[None]) ** 2).sum())

    def steps_at(self, places: np.ndarray) -> np.ndarray:
        """A whitened step for each place, which is the rank of a time."""
        return self(1.0 * (self.series.ranks >= places[:, None]))

    def step_gaps(self, places: np.ndarray) -> np.ndarray:
        """Minus the log correlation of steps at neighbouring places, which are ranks of times."""
        angles = self._angles(places, lambda place: unit_rows(self.steps_at(place[:, 0])))
        return -np.log(np.maximum(np.cos(angles), 1e-3))

    def best_places(self, whitened: np.ndarray, places: np.ndarray) -> np.ndarray:
        """For each row, the place of the one step that fits it best."""
        sizes = self._sampled(
            len(places), lambda at: np.linalg.norm(self.steps_at(places[at]), axis=1)
        )
        scores = self.back(whitened).cumsum(axis=1)[:, self.series.firsts[places] - 1] / sizes
        return places[np.abs(scores).argmax(axis=1)]

    @cached_property
    def hinge_length(self) -> float:
        """The angle that a hinge turns through, from the second time to the last but one."""
        time, firsts = self.series.unit_time, self.series.firsts

        def hinge(place: np.ndarray) -> np.ndarray:
            return self.beyond_line(self(np.maximum(time - time[firsts[place]], 0)))

        return float(self._angles(np.arange(1, self.series.n_times - 1), hinge).sum())

    def _angles(
        self, places: np.ndarray, direction_at: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray:
        def angles(at: np.ndarray) -> np.ndarray:
            first, second = direction_at(places[at, None]), direction_at(places[at + 1, None])
            chords = np.linalg.norm([second - first, second + first], axis=2).min(axis=0)
            return 2 * np.arcsin(chords / 2)

        return self._sampled(len(places) - 1, angles)

    def _sampled(self, count: int, positive_at: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """A function of each of `count` positions. Of many, it is asked only for a few."""
        if count < 1:
            return np.empty(0)
        sampled = np.arange(count)
        logits = np.log((sampled + 0.5) / (count - sampled - 0.5))
        if count > 2 * _SAMPLED_PLACES:
            even = np.linspace(logits[0], logits[-1], _SAMPLED_PLACES)
            sampled = np.unique(np.searchsorted(logits, even).clip(max=count - 1))
        blocks = slices(len(sampled), max(ENTRIES_AT_ONCE // len(self.series.time), 1))
        values = np.concatenate([positive_at(sampled[block]) for block in blocks])
        return np.exp(np.interp(logits, logits[sampled], np.log(np.maximum(values, 1e-7))))

    def _native(self) -> Any:
        return core.Whitener(self.series.by_subject[0], self._taps, self._basis)
