"""The coordinates in which a donor, or a sample within a donor, deviates from its curves."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .lineages import LineageDesign


@dataclass(frozen=True)
class Tier:
    """A deviation is a coefficient per lineage and basis function, whatever the condition."""

    maps: list[list[np.ndarray]]  # Per donor and member: from a deviation to the donor's columns.
    orders: np.ndarray  # Of each coordinate: 0 for a level, 1 for a slope, and so on.


def donor_tiers(design: LineageDesign, model: Any) -> list[Tier]:
    """Donors, then samples if any donor has several."""
    assert design.donors is not None
    sizes = {curve.lineage: curve.spline.size for curve in design.curves}
    starts = dict(zip(sizes, np.cumsum([0, *sizes.values()]), strict=False))
    orders = np.concatenate([np.arange(size) for size in sizes.values()])
    n_columns = design.n_curve_columns + len(design.covariates.terms)
    by_condition = {name: np.zeros((n_columns, len(orders))) for name in design.conditions.names}
    for curve in design.curves:
        own = by_condition[curve.condition][curve.columns, starts[curve.lineage] :]
        np.fill_diagonal(own, 1)

    columns = [model.donor_columns(donor) for donor in range(len(design.donors.names))]
    samples = [[own[rows] for own in by_condition.values() if own[rows].any()] for rows in columns]
    donors = Tier([[np.sum(maps, axis=0)] for maps in samples], orders)
    return [donors, Tier(samples, orders)] if design.donors.paired else [donors]
