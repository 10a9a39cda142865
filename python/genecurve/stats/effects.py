"""Effects and their intervals, on the link scale, within what the counts can support."""

from dataclasses import dataclass, fields, replace
from typing import NamedTuple

import numpy as np

from ..families import Family
from .support import VAGUE_SE, Support

# How far beyond its estimate an interval may always reach, so that a precise one is never cut.
_LEAST_REACH = 2.0


@dataclass(frozen=True)
class Effect:
    """Arrays of one shape, with genes on the first axis."""

    value: np.ndarray
    se: np.ndarray
    lower: np.ndarray
    upper: np.ndarray

    @classmethod
    def wald(cls, value: np.ndarray, se: np.ndarray, critical: np.ndarray) -> "Effect":
        return cls(value, se, value - critical * se, value + critical * se)

    @classmethod
    def missing(cls, n_genes: int) -> "Effect":
        return cls(*np.full((4, n_genes), np.nan))

    @classmethod
    def choose(cls, effects: list["Effect"], chosen: np.ndarray) -> "Effect":
        """For each gene, one of several effects."""
        stacked = np.array([own.as_array() for own in effects])
        return cls(*stacked[chosen, :, np.arange(len(chosen))].T)

    def agreeing(self, root: np.ndarray, critical: np.ndarray) -> "Effect":
        """With an interval that leaves out zero just where the test of this `root` statistic does.

        Where the two disagree, the end nearer zero is the test's.
        """
        end = self.value * (1 - critical / np.maximum(root, 1))
        differs = (root > critical) != (self.lower * self.upper > 0)
        lower = np.where(differs & (self.value >= 0), end, self.lower)
        return replace(
            self, lower=lower, upper=np.where(differs & (self.value < 0), end, self.upper)
        )

    def as_array(self) -> np.ndarray:
        return np.array([getattr(self, field.name) for field in fields(self)])

    def columns(self, family: Family, prefixed: bool = False) -> dict[str, np.ndarray]:
        """As a table has them. `prefixed` is for one in which `se` is of something else."""
        name = family.effect_name
        names = [name, *(f"{name}_{own}" if prefixed else own for own in ("se", "lower", "upper"))]
        return dict(zip(names, self.as_array() * family.effect_factor, strict=True))


class Side(NamedTuple):
    """One of two compared means. Arrays are genes by points."""

    link: np.ndarray
    se: np.ndarray
    leverages: np.ndarray


def clipped(effect: Effect, support: Support | None, reach: float = 1.0) -> Effect:
    """No vague effect, and no end of an interval, exceeds all of the gene's counts against none.

    `reach` is how far one unit of the effect moves the links, such as a slope's range of x.
    """
    if support is None:
        return effect
    largest = support.largest_change.reshape(-1, *[1] * (effect.value.ndim - 1)) / reach
    is_vague = ~(effect.se * reach <= VAGUE_SE)
    value = np.where(is_vague, np.clip(effect.value, -largest, largest), effect.value)
    ends = clipped_ends(replace(effect, value=value), largest, reach)
    return replace(ends, se=np.minimum(effect.se, largest))


def clipped_ends(effect: Effect, largest: np.ndarray, reach: float = 1.0) -> Effect:
    limit = np.maximum(largest, np.abs(effect.value) + _LEAST_REACH / reach)
    lower, upper = (
        np.clip(effect.lower, -limit, effect.value),
        np.clip(effect.upper, effect.value, limit),
    )
    return replace(effect, lower=lower, upper=upper)


def floored(
    effect: Effect,
    plus: Side,
    minus: Side,
    weights: np.ndarray | None,
    support: Support,
    critical: np.ndarray,
) -> Effect:
    """A difference of two means in which a mean of zero counts as half a read.

    `effect` is the plain difference: the weighted sum over the points or, with no `weights`, one
    for each point. Genes that are nowhere below half a read keep it.
    """
    floors = np.where(
        plus.link < minus.link, support.floor(plus.leverages), support.floor(minus.leverages)
    )
    floors = np.minimum(floors, support.ceiling)
    first, second = (np.clip(side.link, floors, support.ceiling) for side in (plus, minus))
    is_moved = ((first != plus.link) | (second != minus.link)) & ~np.isnan(first + second)
    (first_low, first_high), (second_low, second_high) = (
        support.bounds(
            np.minimum(side.link, support.ceiling), side.se, critical[:, None], side.leverages
        )
        for side in (plus, minus)
    )
    value = first - second
    lowest = np.maximum(first_low, floors) - np.maximum(second_high, floors)
    highest = np.maximum(first_high, floors) - np.maximum(second_low, floors)
    largest, critical = support.largest_change[:, None], critical[:, None]
    if weights is not None:
        rising, falling = weights.clip(min=0), weights.clip(max=0)
        lowest, highest = lowest @ rising + highest @ falling, highest @ rising + lowest @ falling
        value, is_moved = value @ weights, is_moved.any(axis=1)
        largest, critical = largest[:, 0], critical[:, 0]

    value = np.clip(value, -largest, largest)
    # The test's own interval stands, so that it excludes zero when the test does. Only an end that
    # the floor has overtaken is taken from the counts.
    lower = np.minimum(effect.lower, np.where(effect.lower > 0, lowest.clip(min=0), np.inf))
    upper = np.maximum(effect.upper, np.where(effect.upper < 0, highest.clip(max=0), -np.inf))
    moved = clipped_ends(Effect(value, effect.se, lower, upper), largest)
    # The far end says only that the gene may be off, so the near end gives the SE.
    near = np.where(value > 0, value - moved.lower, moved.upper - value)
    moved = replace(moved, se=np.maximum(near / critical, 1e-6))
    kept = clipped_ends(effect, largest)
    return Effect(*np.where(is_moved, moved.as_array(), kept.as_array()))
