"""Questions about curves, as contrasts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..stats.contrast import Contrast
from .curves import Curve
from .smooths import emphasis_by_order

_POINTS = 32
_LEAST_EMPHASIS = 0.04

Window = tuple[float, float] | None


@dataclass(frozen=True)
class Comparison:
    """Some curves against others. Each side is a weighted mean on the link scale.

    If `partial`, the second side is the mean of whichever of its curves reach a time. If
    `summed`, each side is the sum of its curves instead.
    """

    name: str
    plus: dict[Curve, float]
    minus: dict[Curve, float]
    partial: bool = False
    summed: bool = False


def each_against_the_rest(curves: dict[str, Curve], context: str = "") -> list[Comparison]:
    """Comparisons that are null when the curves are equal; of two, the second minus the first."""
    names = list(curves)
    if len(names) == 2:
        first, second = names
        return [
            Comparison(f"{second}_vs_{first}{context}", {curves[second]: 1}, {curves[first]: 1})
        ]
    return [
        Comparison(
            f"{name}_vs_rest{context}",
            {own: 1},
            {other: other.effective_cells for other in curves.values() if other is not own},
            partial=True,
        )
        for name, own in curves.items()
        if len(names) > 2
    ]


class Aligner:
    """Puts curves on one clock: time itself, or the fraction of each curve's span."""

    def __init__(self, n_columns: int, relative: bool = False) -> None:
        self._n_columns, self._relative = n_columns, relative

    def rows(self, curve: Curve, clock: np.ndarray) -> np.ndarray:
        """The curve's linear predictor as rows over all coefficients; NaN where it has no cells."""
        start, end = curve.span
        rows = np.zeros((len(clock), self._n_columns))
        rows[:, curve.columns] = curve.basis(
            start + clock * (end - start) if self._relative else clock
        )
        return rows

    def sides(self, comparison: Comparison, clock: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        count = len(comparison.plus) if comparison.summed else 1
        return (
            count * self._mean(comparison.plus, clock, False),
            count * self._mean(comparison.minus, clock, comparison.partial),
        )

    def overlap(self, comparison: Comparison, window: Window = None) -> Window:
        spans = [self._span(curve) for curve in comparison.plus]
        others = [self._span(curve) for curve in comparison.minus]
        if comparison.partial:
            others = [(min(start for start, _ in others), max(end for _, end in others))]
        starts, ends = zip(*spans, *others, window or (-np.inf, np.inf), strict=True)
        return (max(starts), min(ends)) if max(starts) <= min(ends) else None

    def at(self, comparison: Comparison, clock: float) -> Contrast:
        plus, minus = self.sides(comparison, np.array([clock]))
        return Contrast.of_point(comparison.name, plus[0], minus[0])

    def along(self, comparison: Comparison, kind: str, window: Window = None) -> Contrast | None:
        """A test of "any" difference, of "level" or of "shape"; None if the sides never meet."""
        overlap = self.overlap(comparison, window)
        if overlap is None:
            return None
        clock, weights = self._grid(comparison, overlap)
        plus, minus = self.sides(comparison, clock)
        seen = ~np.isnan(plus + minus).any(axis=1)
        if seen.sum() < (2 if kind == "shape" else 1):
            return None
        clock, weights, plus, minus = (
            clock[seen],
            weights[seen] / weights[seen].sum(),
            plus[seen],
            minus[seen],
        )

        # A short window holds few bends of the whole curve, so it is tested on few.
        own = next(iter(comparison.plus))
        share = max(np.ptp(clock) / max(np.ptp(self._span(own)), 1e-300), 1e-3)
        orders = np.arange(min(len(clock), own.spline.size))
        emphasis = emphasis_by_order(orders / np.sqrt(share))
        emphasis[1:2] = np.maximum(emphasis[1:2], _LEAST_EMPHASIS)
        emphasis = emphasis[emphasis >= _LEAST_EMPHASIS]
        components = _smooth_patterns(clock, weights, len(emphasis))
        contrast = Contrast(
            comparison.name, plus, minus, components, emphasis, weights, not comparison.summed
        )
        if kind == "level":
            return contrast.summarised()
        if kind == "any":
            return contrast
        slope = components[1] / components[1].clip(min=0).sum()
        # With the mean difference taken out, parallel curves are equal curves.
        half = weights @ (plus - minus) / 2
        return replace(
            contrast,
            plus=plus - half,
            minus=minus + half,
            components=components[1:],
            emphasis=emphasis[1:],
            summary=slope,
        )

    def against_flat(self, curve: Curve) -> Contrast:
        contrast = self.along(Comparison(curve.label, {curve: 1}, {curve: 1}), "any")
        assert contrast is not None
        return replace(
            contrast,
            minus=np.tile(contrast.summary @ contrast.plus, (len(contrast.plus), 1)),
            components=contrast.components[1:],
            emphasis=contrast.emphasis[1:],
        )

    def _span(self, curve: Curve) -> tuple[float, float]:
        return (0.0, 1.0) if self._relative else curve.span

    def _mean(self, curves: dict[Curve, float], clock: np.ndarray, partial: bool) -> np.ndarray:
        total, weights = np.zeros((len(clock), self._n_columns)), np.zeros((len(clock), 1))
        for curve, weight in curves.items():
            start, end = self._span(curve)
            present = (clock >= start) & (clock <= end) if partial else np.ones(len(clock), bool)
            total[present] += weight * self.rows(curve, clock[present])
            weights[present] += weight
        return total / np.where(weights > 0, weights, np.nan)

    def _grid(
        self, comparison: Comparison, overlap: tuple[float, float]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Points where the cells are, weighted by how well both sides are sampled there."""
        (first, first_sums), (second, second_sums) = (
            self._histogram(list(side), overlap) for side in (comparison.plus, comparison.minus)
        )
        filled = first + second > 0
        if not filled.any():
            return np.array([sum(overlap) / 2]), np.ones(1)
        clock = (first_sums + second_sums)[filled] / (first + second)[filled]
        first, second = (
            side[filled] + 0.2 * side[filled].mean() + 1e-9 for side in (first, second)
        )
        return np.clip(clock, *overlap), first * second / (first + second)

    def _histogram(
        self, curves: Sequence[Curve], overlap: tuple[float, float]
    ) -> tuple[np.ndarray, np.ndarray]:
        masses, sums = np.zeros((2, _POINTS))
        for curve in curves:
            clock = curve.times
            if self._relative:
                clock = (clock - curve.span[0]) / max(np.ptp(curve.span), 1e-300)
            inside = (clock >= overlap[0]) & (clock <= overlap[1])
            clock, weights = clock[inside], curve.weights[inside]
            bins = (clock - overlap[0]) * (_POINTS / max(overlap[1] - overlap[0], 1e-300))
            bins = np.minimum(bins.astype(int), _POINTS - 1)
            masses += np.bincount(bins, weights, _POINTS)
            sums += np.bincount(bins, weights * clock, _POINTS)
        return masses, sums


def _smooth_patterns(clock: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """Rows that measure the mean, the slope, and then bends of growing frequency."""
    place = (clock - clock[0]) / max(np.ptp(clock), 1e-300)
    shapes = np.cos(np.pi * np.outer(place, np.arange(count)))
    shapes[:, 1:2] = place[:, None]
    roots = np.sqrt(weights)[:, None]
    orthonormal, triangle = np.linalg.qr(shapes * roots)
    return (orthonormal * roots * np.where(np.diag(triangle) < 0, -1, 1)).T
