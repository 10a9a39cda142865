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
# A gap is split only if each half keeps this many cells per curve. Fewer could not show a bend.
_FEWEST_CELLS = 20
_MOST_COLUMNS = 500  # Beyond this, one gene's covariances take megabytes.
_MOST_PLACES = 600


@dataclass(frozen=True)
class Places:
    """Increasing times that stand for a lineage's cells, and the weight of the cells at each."""

    times: np.ndarray
    mass: np.ndarray

    @classmethod
    def of(cls, curves: Sequence[LineageCurve]) -> "Places":
        distinct, which = np.unique(np.hstack([own.times for own in curves]), return_inverse=True)
        mass = np.bincount(which, np.hstack([own.weights for own in curves]))
        # Runs are short both in time and in cells, so that a thinly sampled stretch keeps its own.
        place = np.linspace(0, 1, len(distinct)) + (distinct - distinct[0]) / np.ptp(distinct)
        run = np.unique((place * _MOST_PLACES / 2).astype(int), return_inverse=True)[1]
        total = np.bincount(run, mass)
        return cls(np.bincount(run, mass * distinct) / total, total)

    def mass_between(self, start: float, end: float) -> float:
        return float(self.mass[(self.times >= start) & (self.times <= end)].sum())


@dataclass(frozen=True)
class Nest:
    """Splines on ever finer knots, each orthonormal over the same places."""

    splines: list[Spline]
    places: Places

    @classmethod
    def of(cls, first: Spline, finer_knots: Sequence[np.ndarray], places: Places) -> "Nest":
        splines = [first]
        for knots in finer_knots:
            finer = last = splines[-1]
            if len(knots) > len(last.knots):
                finer = orthonormal_spline(knots, places.times, places.mass, first.is_periodic)
            splines.append(finer if finer.size > last.size else last)
        return cls(splines, places)

    def up_to(self, level: int) -> "Nest":
        return (
            self if level + 1 >= len(self.splines) else Nest(self.splines[: level + 1], self.places)
        )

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
        values = target.at(times)[:, :n_functions] * roots
        return np.linalg.solve(values.T @ values, values.T @ (source.at(times) * roots))


def nests_of(design: LineageDesign, can_grow: bool) -> dict[str, Nest]:
    """Each lineage's splines, with as many levels for all."""
    places = {name: Places.of(design.curves_of(name)) for name in design.lineages}
    levels = _finer_knots(design, places) if can_grow else []
    return {
        name: Nest.of(design.curves_of(name)[0].spline, [knots[name] for knots in levels], own)
        for name, own in places.items()
    }


def _finer_knots(design: LineageDesign, places: dict[str, Places]) -> list[dict[str, np.ndarray]]:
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
        start, end = knots[after - 1], knots[after]
        thinner = min(places.mass_between(start, candidate), places.mass_between(candidate, end))
        if thinner >= fewest and ((places.times > start) & (places.times < end)).any():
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
