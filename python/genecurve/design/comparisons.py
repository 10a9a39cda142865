"""Questions about curves, as contrasts."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .contrast import Contrast, Parts
from .curve import Curve
from .smooths import emphasis_by_order

_POINTS = 32
_LEAST_EMPHASIS = 0.04
# The stretch beyond the overlap is tested if it has this many cells, and has half of its full
# emphasis at that many. Curves that end nearly together are then compared as in the overlap alone.
_FEWEST_BEYOND, _HALF_EMPHASIS_BEYOND = 15, 30

Window = tuple[float, float] | None


@dataclass(frozen=True)
class Comparison:
    """Some curves against others. Each side is a weighted mean on the link scale.

    If `partial`, the second side is the mean of whichever of its curves reach a time. If
    `summed`, each side is the sum of its curves instead.
    """

    name: str
    plus: Mapping[Curve, float]
    minus: Mapping[Curve, float]
    partial: bool = False
    summed: bool = False


def each_against_the_rest(curves: Mapping[str, Curve], context: str = "") -> list[Comparison]:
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
    """Puts curves on one clock: time itself, or the fraction of each curve's span.

    With `end_states`, a curve that has ended stays as it was at that time, while others go on.
    """

    def __init__(
        self,
        n_columns: int,
        relative: bool = False,
        broad: bool = False,
        end_states: Mapping[Curve, float] | None = None,
    ) -> None:
        self._n_columns, self._relative, self._broad = n_columns, relative, broad
        self._end_states = end_states
        # Comparisons of each curve with the rest ask for the same rows, which can be slow to build.
        self._known: dict[tuple[Curve, bytes], np.ndarray] = {}

    def rows(self, curve: Curve, clock: np.ndarray) -> np.ndarray:
        """The curve's linear predictor as rows over all coefficients; NaN where it has no cells."""
        start, end = curve.span
        times = start + clock * (end - start) if self._relative else clock
        if self._end_states:
            times = np.where(times > end, self._end_states[curve], times)
        if (key := (curve, times.tobytes())) not in self._known:
            self._known[key] = curve.rows(times, self._n_columns)
        return self._known[key]

    def sides(self, comparison: Comparison, clock: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows, plus, minus = self._shares(comparison, clock)
        count = len(comparison.plus) if comparison.summed else 1
        first, second = (count * np.einsum("cp,cpi->pi", side, rows) for side in (plus, minus))
        return first, second

    def overlap(self, comparison: Comparison, window: Window = None) -> Window:
        """The stretch in which the sides can be compared."""
        if self._end_states:
            within, beyond = (
                self._plain.overlap(comparison, window),
                self._beyond(comparison, window),
            )
            return (within[0], beyond[1]) if within and beyond else within or beyond
        return self._shared(comparison, window)

    def _shared(self, comparison: Comparison, window: Window) -> Window:
        spans = [self._span(curve) for curve in comparison.plus]
        others = [self._span(curve) for curve in comparison.minus]
        if comparison.partial:
            others = [(min(start for start, _ in others), max(end for _, end in others))]
        starts, ends = zip(*spans, *others, window or (-np.inf, np.inf), strict=True)
        return (max(starts), min(ends)) if max(starts) <= min(ends) else None

    def at(self, comparison: Comparison, times: Mapping[Any, float]) -> Contrast:
        """The sides' difference, with each curve at a time of its own."""
        plus, minus = (
            np.average(
                [curve.rows(np.array([times[curve]]), self._n_columns)[0] for curve in side],
                axis=0,
                weights=list(side.values()),
            )
            for side in (comparison.plus, comparison.minus)
        )
        return Contrast.of_point(comparison.name, plus, minus)

    def along(self, comparison: Comparison, kind: str, window: Window = None) -> Contrast | None:
        """A test of "any" difference, of "level" or of "shape"; None if the sides never meet."""
        if self._end_states:
            return self._extended(comparison, window)
        return self._along(comparison, kind, window)

    def _extended(self, comparison: Comparison, window: Window) -> Contrast | None:
        """Any difference in the overlap or beyond it.

        Each stretch has patterns of its own, so the noise of an end state blurs only one of them.
        """
        within = self._plain.along(comparison, "any", window)
        stretch = self._beyond(comparison, window)
        beyond = stretch and self._along(comparison, "any", stretch)
        if not (within and stretch and beyond):
            return within or beyond or None
        n_beyond = self._n_cells(comparison, stretch)
        beyond = replace(
            beyond, emphasis=beyond.emphasis * n_beyond / (n_beyond + _HALF_EMPHASIS_BEYOND)
        )
        n_within = self._plain._n_cells(
            comparison, self._plain.overlap(comparison, window) or stretch
        )
        return within.followed_by(beyond, n_beyond / (n_beyond + n_within))

    @property
    def _plain(self) -> "Aligner":
        return Aligner(self._n_columns, broad=self._broad)

    def _beyond(self, comparison: Comparison, window: Window) -> Window:
        """The stretch in which one side has ended and the other goes on, if it is worth a test."""
        ends = [[curve.span[1] for curve in side] for side in (comparison.plus, comparison.minus)]
        first, last = min(min(ends[0]), max(ends[1])), max(*ends[0], *ends[1])
        start, end = window or (first, last)
        stretch = self._shared(comparison, (max(start, first), min(end, last)))
        if stretch is None or self._n_cells(comparison, stretch) < _FEWEST_BEYOND:
            return None
        return stretch if stretch[0] < stretch[1] else None

    def _n_cells(self, comparison: Comparison, stretch: tuple[float, float]) -> float:
        curves = *comparison.plus, *comparison.minus
        return sum(self._inside(curve, stretch)[1].sum() for curve in curves)

    def _along(self, comparison: Comparison, kind: str, window: Window) -> Contrast | None:
        if kind == "shape":
            # A curve that joined or left the rest would change its level, which looks like a bend.
            comparison = replace(comparison, partial=False)
        overlap = self._shared(comparison, window)
        if overlap is None:
            return None
        clock, weights, exposures = self._grid(comparison, overlap)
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
        length = 1 if self._relative else np.ptp(own.span)
        if self._end_states:
            length = max(np.ptp(curve.span) for curve in (*comparison.plus, *comparison.minus))
        share = max(np.ptp(clock) / max(length, 1e-300), 1e-3)
        orders = np.arange(min(len(clock), own.size))
        emphasis = emphasis_by_order(orders / np.sqrt(share), self._broad)
        emphasis[1:2] = np.maximum(emphasis[1:2], _LEAST_EMPHASIS)
        emphasis = emphasis[emphasis >= _LEAST_EMPHASIS]
        components = _smooth_patterns(clock, weights, len(emphasis))
        rows, above, below = self._shares(comparison, clock)
        parts = Parts(rows, above, below, exposures[:, seen] * (above + below > 0), weights)
        contrast = Contrast(
            comparison.name,
            plus,
            minus,
            components,
            emphasis,
            weights,
            not comparison.summed,
            self._broad,
            # The curves of a factorial term differ under its null, so they have no pooled mean.
            parts=parts if len(comparison.plus) == 1 else None,
        )
        if kind == "level":
            return contrast.summarised()
        if kind == "any":
            return replace(contrast, n_leading=1)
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
            unshifted=(plus, minus),
            parts=contrast.parts and replace(parts, null="parallel"),
        )

    def against_flat(self, curve: Curve) -> Contrast | None:
        """None if the curve's samples leave it no shape but a level."""
        return self._against_polynomial(curve, 1)

    def against_line(self, curve: Curve) -> Contrast | None:
        return self._against_polynomial(curve, 2)

    def _against_polynomial(self, curve: Curve, n_terms: int) -> Contrast | None:
        clock, weights, _ = self._grid(Comparison("", {curve: 1}, {curve: 1}), curve.span)
        emphasis = emphasis_by_order(
            np.arange(1, 1 + min(len(clock), curve.size) - n_terms), self._broad
        )
        emphasis = emphasis[emphasis >= _LEAST_EMPHASIS]
        if len(emphasis) == 0:
            return None
        weights, plus = weights / weights.sum(), self.rows(curve, clock)
        powers = np.vander((clock - clock[0]) / np.ptp(clock), n_terms)
        nearest = powers @ np.linalg.solve(powers.T * weights @ powers, powers.T * weights) @ plus
        components = _smooth_patterns(clock, weights, n_terms + len(emphasis))[n_terms:]
        parts = Parts.against_flat(plus, weights) if n_terms == 1 else None
        return Contrast(curve.label, plus, nearest, components, emphasis, weights, parts=parts)

    def _span(self, curve: Curve) -> tuple[float, float]:
        if self._end_states:
            return curve.span[0], np.inf
        return (0.0, 1.0) if self._relative else curve.span

    def _shares(self, comparison: Comparison, clock: np.ndarray) -> list[np.ndarray]:
        """Each curve's rows, and its shares of the two sides, which are NaN where one is absent."""
        curves, first = [*comparison.plus, *comparison.minus], len(comparison.plus)
        rows = np.array([self.rows(curve, clock) for curve in curves])
        weights = np.array([*comparison.plus.values(), *comparison.minus.values()])[:, None]
        weights = np.where(np.isnan(rows).any(axis=2), np.nan, weights)
        if comparison.partial:
            starts, ends = np.array([self._span(curve) for curve in curves[first:]]).T[:, :, None]
            weights[first:][(clock < starts) | (clock > ends)] = 0
        is_plus = np.arange(len(curves))[:, None] < first
        sides = np.where(is_plus, weights, 0), np.where(is_plus, 0, weights)
        with np.errstate(invalid="ignore"):
            return [np.nan_to_num(rows), *(side / side.sum(axis=0) for side in sides)]

    def _grid(
        self, comparison: Comparison, overlap: tuple[float, float]
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Points where the cells are, how well both sides are sampled there, and each curve is."""
        curves = [self._inside(own, overlap) for own in (*comparison.plus, *comparison.minus)]
        n_points = max(_POINTS, *(2 * (own.coarse_size or own.size) for own in comparison.plus))
        edges = np.linspace(*overlap, n_points + 1)[1:-1]
        if sum(len(clock) for clock, _ in curves) < 5000:
            distinct = np.unique(np.concatenate([clock for clock, _ in curves]))
            edges = distinct[1:] if len(distinct) <= 2 * n_points else edges
        masses, sums = np.zeros((2, len(curves), len(edges) + 1))
        for place, (clock, mass) in enumerate(curves):
            bins = np.searchsorted(edges, clock, "right")
            masses[place], sums[place] = (
                np.bincount(bins, w, len(edges) + 1) for w in (mass, mass * clock)
            )
        filled = masses.any(axis=0)
        if not filled.any():
            return np.array([sum(overlap) / 2]), np.ones(1), np.ones((len(curves), 1))
        clock, masses = sums.sum(axis=0)[filled] / masses.sum(axis=0)[filled], masses[:, filled]
        if self._end_states:  # An end state meets each later cell on equal terms.
            ends = np.array([own.span[1] for own in (*comparison.plus, *comparison.minus)])
            masses = np.where(clock > ends[:, None], masses.max(axis=0), masses)
        masses += 0.2 * masses.mean(axis=1, keepdims=True) + 1e-9
        first, second = (side.sum(axis=0) for side in np.split(masses, [len(comparison.plus)]))
        return np.clip(clock, *overlap), first * second / (first + second), masses

    def _inside(self, curve: Curve, overlap: tuple[float, float]) -> tuple[np.ndarray, np.ndarray]:
        """The clock and the weight of the curve's observations in the overlap."""
        start, end = curve.span
        clock = (curve.times - start) / max(end - start, 1e-300) if self._relative else curve.times
        inside = (clock >= overlap[0]) & (clock <= overlap[1])
        if self._end_states and end == overlap[0]:  # Its last cells belong to the overlap.
            inside[:] = False
        return clock[inside], curve.weights[inside]


def _smooth_patterns(clock: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """Rows that measure the mean, the slope, and then bends of growing frequency."""
    # Measured times are closest where change is expected to be fastest, so ranks count for most.
    ranks = np.cumsum(weights) - weights / 2
    place = np.average([(x - x[0]) / max(np.ptp(x), 1e-300) for x in (clock, ranks)], 0, [1, 3])
    shapes = np.cos(np.pi * np.outer(place, np.arange(count)))
    shapes[:, 1:2] = place[:, None]
    roots = np.sqrt(weights)[:, None]
    orthonormal, triangle = np.linalg.qr(shapes * roots)
    return (orthonormal * roots * np.where(np.diag(triangle) < 0, -1, 1)).T
