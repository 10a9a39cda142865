"""Curves, covariates and donors as the core's design and penalties."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..data.recipe import Recipe
from ..data.trajectory import Trajectory
from .conditions import Conditions, Donors
from .covariates import Covariates
from .curves import LineageCurve
from .rows import Method, Rows, native_model, reference_covariates
from .smooths import emphasis_by_order

# Prior SDs on the natural-log scale, or in SDs of a Gaussian gene.
_RIDGE_SD = 16.0
_LEVEL_SD, _SLOPE_SD, SAMPLE_SD = 5.0, 3.0, 0.7
_FEWEST_ISLANDS = 3  # With two, too little is saved to pay for the bookkeeping.


@dataclass(frozen=True)
class LineageDesign:
    curves: list[LineageCurve]
    conditions: Conditions
    donors: Donors | None
    covariates: Covariates  # With donors, each sample's level comes first.
    offset: np.ndarray

    @property
    def lineages(self) -> list[str]:
        return list(dict.fromkeys(curve.lineage for curve in self.curves))

    @property
    def n_curve_columns(self) -> int:
        return self.curves[-1].columns.stop

    @property
    def n_samples(self) -> int:
        return self.donors.n_samples if self.donors else 0

    @cached_property
    def used(self) -> np.ndarray:
        return self.conditions.of_cell >= 0

    @cached_property
    def reference(self) -> np.ndarray:
        return reference_covariates(self.covariates, self.used, self.n_samples)

    @property
    def report(self) -> np.ndarray:
        """The map to the curves at the reference covariates, from all but the samples' levels."""
        reference = self.reference[self.n_samples :]
        report = np.eye(self.n_curve_columns, self.n_curve_columns + len(reference))
        report[[curve.columns.start for curve in self.curves], self.n_curve_columns :] = reference
        return report

    def islands(self) -> np.ndarray:
        """A label for each curve. Curves that no covariate, cell or donor links are independent."""
        size = len(self.curves)
        if len(self.covariates.terms) > self.n_samples or size < _FEWEST_ISLANDS:
            return np.zeros(size, dtype=int)
        units = np.concatenate([curve.cells for curve in self.curves])
        if self.donors:
            units = self.donors.donor_of_sample[self.donors.sample_of_cell[units]]
        curves = np.repeat(range(size), [len(curve.cells) for curve in self.curves])
        shared = sparse.csr_array((np.ones(len(units)), (curves, units)))
        count, labels = connected_components(shared @ shared.T, directed=False)
        return labels * (count >= _FEWEST_ISLANDS)

    def by_column(self, of_curves: np.ndarray) -> np.ndarray:
        return np.repeat(of_curves, [curve.size for curve in self.curves])

    def curves_of(self, lineage: str) -> list[LineageCurve]:
        return [curve for curve in self.curves if curve.lineage == lineage]

    @cached_property
    def likeliest(self) -> tuple[np.ndarray, np.ndarray]:
        """The position of each cell's likeliest curve, or -1, and its time there."""
        position, (weight, time) = np.full(len(self.offset), -1), np.zeros((2, len(self.offset)))
        # Ties go by name, so that the order of the lineages changes nothing.
        for own, curve in sorted(enumerate(self.curves), key=lambda pair: pair[1].label):
            # Against its own top weight, so that a rare fate keeps the cells that show it best.
            shares = curve.weights / curve.weights.max()
            wins = shares > weight[curve.cells]
            cells = curve.cells[wins]
            position[cells], weight[cells], time[cells] = (
                own,
                shares[wins],
                curve.times[wins],
            )
        return position, time

    def along(self, trajectory: Trajectory) -> "LineageDesign":
        """The same curves and bases, with the cells at other times and weights."""
        curves = []
        for curve in self.curves:
            lineage = trajectory.names.index(curve.lineage)
            times, weights = trajectory.time[:, lineage], trajectory.weight[:, lineage]
            level = self.conditions.names.index(curve.condition)
            cells = np.flatnonzero((weights > 0) & (self.conditions.of_cell == level))
            if len(cells) == 0:
                raise ValueError(f"In one fold of the genes, curve {curve.label!r} has no cells.")
            curves.append(replace(curve, cells=cells, times=times[cells], weights=weights[cells]))
        return replace(self, curves=curves)

    def model(self, shared_smoothing: bool, min_cells: int, method: Method) -> Recipe:
        size = self.n_curve_columns + len(self.covariates.terms)
        ridge, weak = np.full(size, _RIDGE_SD**-2), np.full(size, _LEVEL_SD**-2)
        emphasis = np.ones(size)
        samples = slice(self.n_curve_columns, self.n_curve_columns + self.n_samples)
        ridge[samples] = weak[samples] = SAMPLE_SD**-2
        smooths: list[tuple[np.ndarray, ...]] = []
        for curve in self.curves:
            first, wiggliness = curve.columns.start, curve.spline.wiggliness
            bends = np.arange(curve.columns.stop - len(wiggliness), curve.columns.stop)
            weak[first + 1] = _SLOPE_SD**-2
            weak[bends] = _SLOPE_SD**-2 * np.sqrt(wiggliness / wiggliness[:1])
            emphasis[curve.columns] = emphasis_by_order(curve.spline.orders)
            if len(bends):
                smooths.append((bends, wiggliness))
        if shared_smoothing and smooths:
            smooths = [tuple(np.concatenate(part) for part in zip(*smooths, strict=True))]
        ends = np.cumsum([0] + [len(self.curves_of(lineage)) for lineage in self.lineages])
        return Recipe(
            native_model,
            self._rows(method),
            smooths=smooths,
            ridge=ridge,
            weak=weak,
            emphasis=emphasis,
            curve_sets=list(pairwise(ends)),
            sample_columns=samples,
            min_cells=min_cells,
            reported=np.arange(self.n_curve_columns),
        )

    def _rows(self, method: Method) -> Rows:
        cells, times, weights = (
            np.concatenate([getattr(c, name) for c in self.curves])
            for name in ("cells", "times", "weights")
        )
        return Rows(
            bases=[curve.spline for curve in self.curves],
            cell=cells,
            curve=np.repeat(range(len(self.curves)), [len(curve.cells) for curve in self.curves]),
            time=times,
            weight=weights,
            offset=self.offset,
            covariates=self.covariates,
            donors=self.donors,
            reference=self.reference,
            method=method,
        )
