"""The flat, linear and smooth shapes, whose links are kept only at some times."""

from functools import cached_property

import numpy as np
import pandas as pd

from ..aliases import Band
from ..data.gather import Arrays
from ..engines.series.series import Series
from ..stats.effects import Side
from .series_fit import SeriesFit, extreme_times, rows_of
from .study import Study

_N_PARAMETERS = {"flat": 1, "linear": 2}


class Trend(SeriesFit):
    """One of those shapes for every gene, drawn straight between the knots."""

    def __init__(
        self, study: Study, series: Series, arrays: Arrays, knots: np.ndarray, shape: str
    ) -> None:
        super().__init__(study, series, arrays)
        self._knots, self._shape, self._links = knots, shape, arrays[f"{shape}_link"]

    def _link(self, genes: np.ndarray, times: np.ndarray) -> np.ndarray:
        return self._interpolated(self._links[genes], times)

    def _curve(self, genes: np.ndarray, times: np.ndarray) -> Side:
        links = self._links[genes]
        variances = self._knot_variances(genes)
        if self._shape == "smooth":
            # Format 1 kept no SEs, so there each knot has that of its own observations.
            own = (
                self._arrays["smooth_se"][genes] ** 2 if "smooth_se" in self._arrays else variances
            )
            se = self._interpolated(np.sqrt(own), times)
            return Side(
                self._interpolated(links, times),
                se,
                self._interpolated(self._smooth_leverages(own, variances), times),
            )
        weights = 1 / variances
        total = weights.sum(axis=1, keepdims=True)
        own = 1 / total + 0 * times
        if self._shape == "linear":
            centre = (weights * self._knots).sum(axis=1, keepdims=True) / total
            own = own + (times - centre) ** 2 / (weights * (self._knots - centre) ** 2).sum(
                axis=1, keepdims=True
            )
        leverages = np.minimum(own * total / len(self.series.time), 1)
        return Side(self._interpolated(links, times), np.sqrt(own), leverages)

    def _critical(self, genes: np.ndarray, level: float, band: Band) -> np.ndarray:
        n_parameters = np.full(len(genes), float(_N_PARAMETERS.get(self._shape, len(self._knots))))
        if self._shape == "smooth" and "smooth_se" in self._arrays:
            shares = self._arrays["smooth_se"][genes] ** 2 / self._knot_variances(genes)
            n_parameters = np.clip(np.nan_to_num(shares).sum(axis=1), 2, len(self._knots))
        # A curve may pass through every value, but the noise was estimated around a simpler one.
        spent = np.minimum(n_parameters, (len(self.series.time) - self._n_missing[genes]) / 2)
        return self._band_critical(n_parameters, self._residual_df(genes, spent), level, band)

    def _extreme_times(self, genes: np.ndarray) -> np.ndarray:
        return extreme_times(self._knots, self._links[genes])

    def _table_rows(self) -> pd.DataFrame:
        raise NotImplementedError("A trend is only shown as a part of another fit.")

    def _interpolated(self, values: np.ndarray, times: np.ndarray) -> np.ndarray:
        place = np.interp(times, self._knots, np.arange(len(self._knots)))
        left = np.minimum(place.astype(int), len(self._knots) - 2)
        before, after = (np.take_along_axis(values, own, axis=1) for own in (left, left + 1))
        return before + (place - left) * (after - before)

    def _knot_variances(self, genes: np.ndarray) -> np.ndarray:
        """Of the level of the observations nearest each knot."""
        variances = self._level_variances(genes, self._links[genes], *self._nearest)
        return np.maximum(self._inflation[genes, None] * variances, 1e-280)

    def _smooth_leverages(self, own: np.ndarray, variances: np.ndarray) -> np.ndarray:
        start, stop = self._nearest
        return np.clip(own / variances, 1 / len(self._knots), 1) / (stop - start)

    @cached_property
    def _nearest(self) -> tuple[np.ndarray, np.ndarray]:
        """Where the observations nearest each knot start and stop."""
        edges = np.searchsorted(self.series.time, (self._knots[1:] + self._knots[:-1]) / 2)
        return np.append(0, edges), np.append(edges, len(self.series.time))


class SmoothStandIn:
    """The smooth curve of those of a fit's genes that change without its steps or bends.

    Each method takes the fit's own answer for some genes, and replaces that of these.
    """

    def __init__(self, fit: SeriesFit, is_curved: np.ndarray) -> None:
        self._parts, self._is_curved = (fit._study, fit.series, fit._arrays), is_curved

    def link(self, genes: np.ndarray, times: np.ndarray, link: np.ndarray) -> np.ndarray:
        if (own := self._is_curved[genes]).any():
            link[own] = self._trend._link(genes[own], rows_of(times, own))
        return link

    def curve(self, genes: np.ndarray, times: np.ndarray, curve: Side) -> Side:
        if not (own := self._is_curved[genes]).any():
            return curve
        arrays = np.array(np.broadcast_arrays(*curve))
        arrays[:, own] = self._trend._curve(genes[own], rows_of(times, own))
        return Side(*arrays)

    def critical(
        self, genes: np.ndarray, level: float, band: Band, critical: np.ndarray
    ) -> np.ndarray:
        if (own := self._is_curved[genes]).any():
            smooth = self._trend._critical(genes[own], level, band)
            critical[own] = np.maximum(critical[own], smooth)
        return critical

    def extreme_times(self, genes: np.ndarray, times: np.ndarray) -> np.ndarray:
        if (own := self._is_curved[genes]).any():
            times[own] = self._trend._extreme_times(genes[own])
        return times

    @cached_property
    def _trend(self) -> Trend:
        study, series, arrays = self._parts
        return Trend(study, series, arrays, series.time[series.knots], "smooth")
