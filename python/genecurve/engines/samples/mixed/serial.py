"""Serial correlation, pooled over genes: one gene's estimate is too noisy to test with."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from ....design.levels import LevelColumns
from ....design.series import Series
from ....stats.serial import Serial
from ....stats.variance_prior import FEWEST_GENES
from ..glm import POISSON
from .model import Covariance, MixedModel, Response, Strata

_RHOS = np.tanh(np.arange(216) * 0.0125)  # Up to 0.99.
# Along those: the steps of a scan, of the climb for each form of noise, and of that for the best.
_SCAN_STEP, _ROUGH_STEPS, _FINE_STEPS = 24, (8, 4), (2, 1)
# In a lone series of a few genes, noise must forget its past this many times. Slower noise cannot
# be told from a trend, and allowing for it would hide a step of 10 SD in 24 samples.
_MEMORIES = 6
_OTHER_SHARES = 0.95, 0.85, 0.7, 0.55, 0.4, 0.27, 0.15
# Few genes, or a lone series, leave the correlation in doubt. Of the values whose log-likelihood is
# this near the best, which is 2 SE, tests take the most cautious (Berger and Boos 1994).
_DROP = 2.0
# The gain in log-likelihood for which a parameter leaves its simplest value.
_LEAST_GAIN = 3.0
_NEGLIGIBLE = 0.06  # A correlation between neighbours that changes no test.

# A lone series' curves have their shapes up to some order, beyond which they soon fade.
# A wave has little of the lower orders. A size is a shape's variance over the noise's.
_TOP_ORDERS, _BELOW_WAVE = 2 ** np.arange(0, 5.6, 0.5), 0.1
_SIZES = np.array([6, 24, 100, 600, 10_000])
# A curve can mimic any slow noise, so the mixture's prior counts this share of the genes as flat.
_PRIOR_FLAT_SHARE = 0.08
_MIXTURE_ROUNDS = 20

# From a noise model: its log-likelihood, and how far it lets the genes stand out.
Judge = Callable[[Serial], tuple[float, float]]


def pool_serial(
    response: Response,
    dispersion: np.ndarray,
    x: np.ndarray,
    orders: np.ndarray,
    random: list[LevelColumns],
    series: Series,
    near: Serial | None = None,
) -> Serial:
    """`orders` has that of each column of `x`, or 0 if it is of no smooth. Given an estimate that
    is `near`, only its rho is refined.

    Replicate series show their slow noise whatever the curves are. In a lone one, only the genes
    that are flat do.
    """
    is_pooled = len(dispersion) >= FEWEST_GENES
    is_lone = series.of_sample.max() + 1 <= (orders == 1).sum()
    is_shape = (orders > 0) & is_lone
    shapes = np.flatnonzero(is_shape)[np.argsort(orders[is_shape], kind="stable")]
    covariance = Covariance(np.ones(len(x)), random, series)
    model = MixedModel(x[:, ~is_shape], x[:, shapes], covariance)
    curves = _curves(orders[shapes])
    typical = Response(*(np.median(own / dispersion, axis=1, keepdims=True) for own in response))

    def information(serial: Serial) -> np.ndarray:
        """On each shape, for a typical gene."""
        model.serial = serial
        scores = model.scores(
            typical, np.array([[1], [serial.rho]], float), np.ones((1 + len(random), 1))
        )
        return np.diagonal(scores.roots[..., 0]) ** 2 + 1e-300

    in_white_noise = information(Serial())

    def judge(serial: Serial) -> tuple[float, float]:
        model.serial = serial
        strata = model.strata(response, replace(covariance, serial=serial).noise(dispersion))
        if not is_lone:
            return _restricted(strata), -serial.rho
        return _mixture(strata, 1 + curves * information(serial) / in_white_noise)

    longest = np.bincount(series.of_sample).max()
    rhos = _RHOS if is_pooled or not is_lone else _RHOS[np.exp(-_MEMORIES / longest) >= _RHOS]
    # Counting noise does not last, but a few genes cannot tell it, or other white noise, from the
    # rest. Poisson's law has no other noise.
    is_told_apart = is_pooled and dispersion.max() > POISSON
    search = _Search(judge, near or Serial(counting_share=float(not is_told_apart)), rhos, is_lone)
    if not near and np.ptp(series.gaps[np.isfinite(series.gaps)]) > 0.01:
        search.vary("gap_power", (0.5, 0.0))
    if not near and is_pooled:
        search.vary("other_share", _OTHER_SHARES)
    found = search.most_cautious() if is_lone or not is_pooled else search.simplest_fitting()
    return found if found.rho * found.other_share > _NEGLIGIBLE else Serial()


def _curves(orders: np.ndarray) -> np.ndarray:
    """Kinds of curve by shapes: the variance of each, over the noise's."""
    tops = _TOP_ORDERS[orders.max(initial=1) >= _TOP_ORDERS, None]
    smooth = np.minimum(tops / orders, 1) ** 6
    waving = (smooth * np.where(orders < tops / 1.5, _BELOW_WAVE, 1))[2:]
    # A switch's shapes fade slowly. Without it, many switching genes pass for slow drift.
    switching = 1.0 / orders**3
    return np.kron(_SIZES[:, None], np.vstack([smooth, waving, switching]))


def _restricted(strata: Strata) -> float:
    """The restricted log-likelihood within subjects, with each gene's own scale.

    Between subjects there may be any excess. But a rho that would make them differ by more than
    they do is ruled out, however well it fits within them.
    """
    within = (strata.dfs[0] * np.log(strata.squares[0]) + strata.log_determinant[0]).sum()
    shortfalls = np.minimum(strata.normal_scores().mean(axis=1), 0)
    return -(within + strata.dfs.shape[1] * (shortfalls**2).sum()) / 2


def _mixture(strata: Strata, inflations: np.ndarray) -> tuple[float, float]:
    """Each gene is noise alone, or noise and a random curve. `inflations` has a row for each kind
    of curve: how many times it multiplies the variance of each coordinate.
    """
    squares = strata.coordinates**2
    total, dfs = strata.squares[0] + squares.sum(axis=0), strata.dfs[0] + len(squares)
    left = (strata.squares[0] + 1 / inflations @ squares) / total
    log_factors = -(np.log(inflations).sum(axis=1, keepdims=True) + dfs * np.log(left)) / 2
    log_factors = np.vstack([np.zeros(len(total)), log_factors])
    top = log_factors.max(axis=0)
    factors, prior = np.exp(log_factors - top), np.full(len(log_factors), 1 / len(log_factors))
    prior[0] = 1 + _PRIOR_FLAT_SHARE * len(total)
    weights = np.minimum(prior, 1) / 2
    for _ in range(_MIXTURE_ROUNDS):
        weights = weights * (factors @ (1 / (weights @ factors))) + prior
        weights /= weights.sum()
    flat = -(dfs * np.log(total) + strata.log_determinant[0]).sum() / 2
    gain = (top + np.log(weights @ factors)).sum() + prior @ np.log(weights)
    return flat + gain, gain


class _Search:
    """Over a lattice, one parameter at a time, each with its best rho."""

    def __init__(self, judge: Judge, start: Serial, rhos: np.ndarray, has_many_peaks: bool) -> None:
        self._rhos, scan = rhos, range(0, len(rhos), _SCAN_STEP)
        self._judge, self._has_many_peaks = judge, has_many_peaks
        self._seen: dict[Serial, tuple[float, float]] = {}
        self._form = start
        self._place = self._best_place(
            start, [int(rhos.searchsorted(start.rho))] if start.rho else scan
        )

    def vary(self, name: str, values: Iterable[float]) -> None:
        """The `values` lead away from the simplest."""
        if self._place == 0 and not self._has_many_peaks:
            return
        place, last = self._place, self._score(self._form, self._place) - _LEAST_GAIN
        for value in values:
            form = replace(self._form, **{name: value})
            # Slow drift under white noise is far from any rho that fits without that noise.
            far = [len(self._rhos) * 2 // 3] if self._has_many_peaks else []
            place = self._best_place(form, [place, *far])
            score = self._score(form, place)
            if score > self._score(self._form, self._place):
                self._form, self._place = form, place
            elif score < last - _LEAST_GAIN and not self._has_many_peaks:
                return
            last = score

    def simplest_fitting(self) -> Serial:
        place = self._best_place(self._form, [self._place], _FINE_STEPS)
        gain = self._score(self._form, place) - self._score(self._form, 0)
        return self._serial(self._form, place if gain > _LEAST_GAIN else 0)

    def most_cautious(self) -> Serial:
        place = self._best_place(self._form, [self._place], _FINE_STEPS)
        least = self._score(self._form, place) - _DROP
        for step in (_SCAN_STEP, *_ROUGH_STEPS, *_FINE_STEPS):
            while place + step < len(self._rhos) and self._score(self._form, place + step) > least:
                place += step
        plausible = [serial for serial, (score, _) in self._seen.items() if score > least]
        return min(plausible, key=lambda serial: self._seen[serial][1], default=Serial())

    def _best_place(
        self, form: Serial, starts: Iterable[int], steps: Iterable[int] = _ROUGH_STEPS
    ) -> int:
        place = max(starts, key=lambda own: self._score(form, own))
        for step in steps:
            for direction in (step, -step):
                while 0 <= (other := place + direction) < len(self._rhos):
                    if not self._score(form, other) > self._score(form, place):
                        break
                    place = other
        return place

    def _serial(self, form: Serial, place: int) -> Serial:
        return replace(form, rho=float(self._rhos[place])) if place else Serial()

    def _score(self, form: Serial, place: int) -> float:
        serial = self._serial(form, place)
        if serial not in self._seen:
            score, boldness = self._judge(serial)
            n_moved = (serial.other_share < 1) + (serial.gap_power < 1)
            self._seen[serial] = score - _LEAST_GAIN * n_moved, boldness
        return self._seen[serial][0]
