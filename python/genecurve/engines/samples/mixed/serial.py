"""Serial correlation, pooled over genes: one gene's estimate is too noisy to test with."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from ....design.series import Series
from ....stats.serial import Serial
from .model import Covariance, MixedModel, Response, Strata

_RHOS = np.tanh(np.arange(47) * 0.05)  # Up to 0.98.
_SCAN = range(0, len(_RHOS), 6)
_OTHER_SHARES = 0.95, 0.85, 0.7, 0.5, 0.3, 0.15
# Tests guard against a correlation that is too low. Of those whose log-likelihood is this near the
# best, which is 2 SE, they take the most cautious (Berger and Boos 1994).
_DROP = 2.0
# The gain in log-likelihood for which a share, or the measure of gaps, leaves its simplest value.
_LEAST_GAIN = 3.0
_NEGLIGIBLE = 0.06  # A correlation between neighbours that changes no test.

# A lone series' curves: the highest order of their shapes, and their variance over the noise's.
_TOP_ORDERS, _INFLATIONS = (1, 3, 5, 9, 19, np.inf), 4.0 ** np.arange(1, 8)
# A curve can mimic any slow noise, so the mixture's prior counts this share of the genes as flat.
_PRIOR_FLAT_SHARE = 0.25
_MIXTURE_ROUNDS = 10

# From a noise model: its log-likelihood, and how far it lets the genes stand out.
Judge = Callable[[Serial], tuple[float, float]]


def pool_serial(
    response: Response,
    dispersion: np.ndarray,
    x: np.ndarray,
    orders: np.ndarray,
    random: list[np.ndarray],
    series: Series,
) -> Serial:
    """`orders` has that of each column of `x`, or 0 if it is of no smooth.

    Replicate series show their slow noise whatever the curves are. In a lone one, only the genes
    that are flat do.
    """
    is_lone = series.of_sample.max() + 1 <= (orders == 1).sum()
    is_shape = (orders > 0) & is_lone
    shapes = np.flatnonzero(is_shape)[np.argsort(orders[is_shape], kind="stable")]
    covariance = Covariance(np.ones(len(x)), [], series)
    model = MixedModel(np.hstack([x[:, ~is_shape], *random]), x[:, shapes], covariance)
    widths = np.unique(np.searchsorted(orders[shapes], _TOP_ORDERS, "right"))

    def judge(serial: Serial) -> tuple[float, float]:
        model.serial = serial
        strata = model.strata(response, replace(covariance, serial=serial).noise(dispersion))
        return _mixture(strata, widths) if is_lone else (_restricted(strata), -serial.rho)

    search = _Search(judge, is_lone)
    if np.ptp(series.gaps[np.isfinite(series.gaps)]) > 0.01:
        search.vary("gap_power", (0.5, 0.0))
    if np.isfinite(response.counting[response.counting > 0]).any():
        search.vary("counting_share", (0.5, 0.0))
    search.vary("other_share", _OTHER_SHARES)
    found = search.most_cautious()
    return found if found.rho * found.other_share > _NEGLIGIBLE else Serial()


def _restricted(strata: Strata) -> float:
    """The restricted log-likelihood, with each gene's own scale."""
    return -(strata.dfs[0] * np.log(strata.squares[0]) + strata.log_determinant[0]).sum() / 2


def _mixture(strata: Strata, widths: np.ndarray) -> tuple[float, float]:
    """Each gene is noise alone, or noise and a random curve under Zellner's g-prior."""
    explained = np.cumsum(strata.coordinates**2, axis=0)
    total, dfs = strata.squares[0] + explained[-1], strata.dfs[0] + len(explained)
    shares = (explained[widths - 1] / total)[:, None] * (1 - 1 / _INFLATIONS)[:, None]
    log_factors = -(np.outer(widths, np.log(_INFLATIONS))[:, :, None] + dfs * np.log1p(-shares)) / 2
    log_factors = np.vstack([np.zeros(len(total)), log_factors.reshape(-1, len(total))])
    top = log_factors.max(axis=0)
    factors, prior = np.exp(log_factors - top), np.full(len(log_factors), 1 / len(log_factors))
    prior[0] = 1 + _PRIOR_FLAT_SHARE * len(total)
    weights = prior / prior.sum()
    for _ in range(_MIXTURE_ROUNDS):
        weights = weights * (factors @ (1 / (weights @ factors))) + prior
        weights /= weights.sum()
    flat = -(dfs * np.log(total) + strata.log_determinant[0]).sum() / 2
    gain = (top + np.log(weights @ factors)).sum() + prior @ np.log(weights)
    return flat + gain, gain


class _Search:
    """Over a lattice, one parameter at a time, each with its best rho."""

    def __init__(self, judge: Judge, has_many_peaks: bool) -> None:
        self._judge, self._has_many_peaks = judge, has_many_peaks
        self._seen: dict[Serial, tuple[float, float]] = {}
        self._form = Serial()
        self._place = self._best_place(self._form, _SCAN)

    def vary(self, name: str, values: Iterable[float]) -> None:
        """The `values` lead away from the simplest."""
        if self._place == 0 and not self._has_many_peaks:
            return
        place, last = self._place, self._score(self._form, self._place) - _LEAST_GAIN
        for value in values:
            form = replace(self._form, **{name: value})
            place = self._best_place(form, _SCAN if self._has_many_peaks else [place])
            score = self._score(form, place)
            if score > self._score(self._form, self._place):
                self._form, self._place = form, place
            elif score < last - _LEAST_GAIN and not self._has_many_peaks:
                return
            last = score

    def most_cautious(self) -> Serial:
        least, place = self._score(self._form, self._place) - _DROP, self._place
        while place + 1 < len(_RHOS) and self._score(self._form, place + 1) > least:
            place += 1
        plausible = [serial for serial, (score, _) in self._seen.items() if score > least]
        return min(plausible, key=lambda serial: self._seen[serial][1], default=Serial())

    def _best_place(self, form: Serial, starts: Iterable[int]) -> int:
        place = max(starts, key=lambda own: self._score(form, own))
        for step in (2, 1):
            for direction in (step, -step):
                while 0 <= (other := place + direction) < len(_RHOS):
                    if not self._score(form, other) > self._score(form, place):
                        break
                    place = other
        return place

    def _score(self, form: Serial, place: int) -> float:
        serial = replace(form, rho=float(_RHOS[place])) if place else Serial()
        if serial not in self._seen:
            score, boldness = self._judge(serial)
            shares = serial.counting_share, serial.other_share, serial.gap_power
            self._seen[serial] = score - _LEAST_GAIN * sum(own < 1 for own in shares), boldness
        return self._seen[serial][0]
