"""One condition's curve over a whole cycle, and the nulls that are stated about it."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from ...design.comparisons import Comparison
from ...design.contrast import Contrast
from ..additive.curve import SampleCurve

# A cosine's range over this many points is within 0.3% of its own.
_POINTS = 48


@dataclass(frozen=True, eq=False)
class Cycle(SampleCurve):
    """Its `times` are folded onto one period, which starts at time 0."""

    period: float = 1.0

    @classmethod
    def of(cls, curve: SampleCurve, period: float) -> "Cycle":
        parts = {field.name: getattr(curve, field.name) for field in fields(curve)}
        return replace(cls(**parts), times=curve.times % period, period=period)

    @cached_property
    def span(self) -> tuple[float, float]:
        return 0.0, self.period

    @property
    def range_times(self) -> np.ndarray:
        return np.arange(_POINTS) * self.period / _POINTS

    @cached_property
    def around(self) -> np.ndarray:
        """Its rows at `range_times`, over the smoothed fit's coefficients."""
        return self.shown_rows(self.range_times, 0)

    @cached_property
    def tested_around(self) -> np.ndarray:
        return self.unpenalised.rows(self.around)

    @property
    def first_harmonic(self) -> np.ndarray:
        """The rows that give the tested curve's coefficients of the cosine and the sine."""
        return _waves(2) @ self.tested_around

    def against_flat(self) -> Contrast:
        rows = self.tested_around
        return _of_waves(self.label, rows, np.tile(rows.mean(axis=0), (_POINTS, 1)), self.size)


def shared_wave(curves: Sequence[Cycle]) -> Contrast:
    """That the mean of the curves is flat. It adds no null to theirs, but its first harmonic is
    also tested alone: most rhythms are alike in all conditions, and that test has far more power.
    """
    rows = np.mean([curve.tested_around for curve in curves], axis=0)
    found = _of_waves("shared", rows, np.tile(rows.mean(axis=0), (_POINTS, 1)), 3)
    return replace(found, emphasis=0 * found.emphasis, n_leading=2)


def differing(comparison: Comparison, kind: str) -> Contrast:
    """The null that two sides have the same "rhythm", the same "level", or both ("any")."""
    plus, minus = (
        np.average([own.tested_around for own in side], axis=0, weights=list(side.values()))  # type: ignore[attr-defined]
        for side in (comparison.plus, comparison.minus)
    )
    size = next(iter(comparison.plus)).size
    if kind == "rhythm":
        return _of_waves(comparison.name, plus - (plus - minus).mean(axis=0), minus, size)
    waves = _of_waves(comparison.name, plus, minus, size)
    if kind == "level":
        return waves.summarised()
    components = np.vstack([waves.summary, waves.components])
    return replace(waves, components=components, emphasis=np.r_[1, waves.emphasis], n_leading=1)


def _of_waves(name: str, plus: np.ndarray, minus: np.ndarray, size: int) -> Contrast:
    """A sine counts as its cosine does, so the test is the same wherever the cycle starts."""
    harmonics = np.arange(2, 2 + size // 2 * 2) // 2
    even = np.full(_POINTS, 1 / _POINTS)
    return Contrast(name, plus, minus, _waves(len(harmonics)), harmonics**-2.0, even)


def _waves(count: int) -> np.ndarray:
    """Rows that measure the cosine and the sine of each harmonic in turn."""
    places = np.arange(count)[:, None]
    angles = 2 * np.pi * (1 + places // 2) * np.arange(_POINTS) / _POINTS
    return np.cos(angles - np.pi / 2 * (places % 2)) * 2 / _POINTS
