"""Ever finer splines for the genes that need them, and one basis that holds them all.

Each level halves the gaps between the knots of the last, so it can take all of that one's shapes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from .cubics import Cubics
from .curves import LineageCurve
from .lineages import LineageDesign
from .smooths import Spline, orthonormal_spline

FIRST_K = 8
_REFINEMENTS = 3  # So 8 knots can become 15, 29 and 57.
# A gap is split only if each half keeps this many cells per curve. With fewer, tests at a thinly
# sampled end are liberal: see the trial's "sharp genes, thin end".
_FEWEST_CELLS = 20
_MOST_COLUMNS = 500  # Beyond this, one gene's covariances take megabytes.
_MOST_PLACES = 2000


@dataclass(frozen=True)
class Places:
    """Increasing times that stand for a lineage's cells, and the weight of the cells at each."""

    times: np.ndarray
    mass: np.ndarray

    @classmethod
    def of(cls, curves: Sequence[LineageCurve]) -> "Places":
        distinct, which = np.unique(np.hstack([own.times for own in curves]), return_inverse=True)
        mass = np.bincount(which, np.hstack([own.weights for own in curves]))
        run = np.arange(len(distinct)) * min(_MOST_PLACES, len(distinct)) // len(distinct)
        total = np.bincount(run, mass)
        return cls(np.bincount(run, mass * distinct) / total, total)

    def between(self, start: float, end: float) -> "Places":
        inside = (self.times >= start) & (self.times <= end)
        return Places(self.times[inside], self.mass[inside])


@dataclass(frozen=True)
class Nest:
    """Splines on ever finer knots, each orthonormal over the same places."""

    splines: list[Spline]
    places: Places

    @classmethod
    def of(cls, first: Spline, finer_knots: Sequence[np.ndarray], places: Places) -> "Nest":
        splines = [first]
        for knots in finer_knots:
            is_finer = len(knots) > len(splines[-1].knots)
            finer = orthonormal_spline(knots, places.times, places.mass) if is_finer else None
            splines.append(finer if finer and finer.size > splines[-1].size else splines[-1])
        return cls(splines, places)

    @cached_property
    def stacked(self) -> Spline:
        """The first spline's functions, and then what each finer one adds, smoothest first."""
        first, knots = self.splines[0], self.splines[-1].knots
        parts: list[Cubics] = [first]
        wiggliness = [first.wiggliness]
        for coarse, fine in pairwise(self.splines):
            if fine is not coarse:
                added = np.linalg.svd(self.mapping(coarse, fine))[0][:, coarse.size :]
                bends = added[fine.size - len(fine.wiggliness) :]
                roughness, turn = np.linalg.eigh(bends.T * fine.wiggliness @ bends)
                parts.append(fine.combined(added @ turn))
                wiggliness.append(roughness)
        if len(parts) == 1:
            return first
        whole = Cubics.through(lambda times: np.hstack([own.at(times) for own in parts]), knots)
        return Spline(knots, whole.pieces, np.concatenate(wiggliness))

    def mapping(self, source: Cubics, target: Cubics, n_functions: int | None = None) -> np.ndarray:
        """From the coefficients of one basis to those of (the first functions of) a larger one."""
        if source is target:
            return np.eye(source.size)
        times, roots = self.places.times, np.sqrt(self.places.mass)[:, None]
        values = target.at(times)[:, :n_functions]
        return np.linalg.lstsq(values * roots, source.at(times) * roots, rcond=None)[0]


def finer_knots(design: LineageDesign, places: dict[str, Places]) -> list[dict[str, np.ndarray]]:
    """Each level's knots by lineage. Where lineages have the cells for them, theirs are alike."""
    candidates = design.curves[0].spline.knots
    levels = [dict.fromkeys(places, candidates)]
    for _ in range(_REFINEMENTS):
        middles = (candidates[:-1] + candidates[1:]) / 2
        candidates = np.union1d(candidates, middles)
        level = {
            name: _split(knots, middles, places[name], _FEWEST_CELLS * len(design.curves_of(name)))
            for name, knots in levels[-1].items()
        }
        if sum(len(level[curve.lineage]) for curve in design.curves) > _MOST_COLUMNS:
            break
        if any(len(level[name]) > len(levels[-1][name]) for name in level):
            levels.append(level)
    return levels[1:]


def _split(knots: np.ndarray, candidates: np.ndarray, places: Places, fewest: float) -> np.ndarray:
    """With those candidates that leave enough cells, and an inner time, on either side."""
    for candidate in candidates:
        after = np.searchsorted(knots, candidate)
        halves = (
            places.between(knots[after - 1], candidate),
            places.between(candidate, knots[after]),
        )
        inner = (places.times > knots[after - 1]) & (places.times < knots[after])
        if inner.any() and all(half.mass.sum() >= fewest for half in halves):
            knots = np.insert(knots, after, candidate)
    return knots


def with_splines(design: LineageDesign, splines: dict[str, Spline]) -> LineageDesign:
    """The design with another basis for each lineage."""
    curves, start = [], 0
    for curve in design.curves:
        spline = splines[curve.lineage]
        curves.append(replace(curve, spline=spline, columns=slice(start, start + spline.size)))
        start += spline.size
    return replace(design, curves=curves)
