"""A gene's fitted curves beside its cells, which are summed in short stretches of time.

The sums' deviance residuals are projected on the shapes that finer splines add. That is nearly the
score test of those shapes, so it tells whether a finer basis is needed without fitting one.

The highest of the stretches' means also gives the curves a ceiling. A noisy count hardly minds a
mean far above it, so a curve that rises toward a few stray cells could overshoot them 50-fold.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import chdtrc, chdtri

from ..data.gather import Arrays
from ..data.tiles import GeneBlock
from ..design.lineages import LineageDesign
from ..design.refinement import Nest
from ..families import FAMILIES

# A curve that is a little too sharp shows it in the first few shapes that are added.
_NEXT_SHAPES = 3
# Of a basis, the wiggliest share. Without the test of those, the trial's "gentle peaks" fail.
_LAST_SHARE = 0.4
_HEADROOM = 1.5  # A steep curve does rise above the mean of its last stretch.
# The p-values at which a gene moves on. Moving by chance costs time and a little power, and the
# more of both the further it goes.
_LAST_IN_USE, _NEXT_LEVEL, _FAR_LEVEL = 0.05, 2e-3, 1e-5


@dataclass(frozen=True)
class _Shapes:
    """Of one curve: orthonormal patterns over its stretches, from the coarsest level on."""

    lineage: str
    stretches: slice
    patterns: np.ndarray
    sizes: list[int]  # How many of them each level has.


@dataclass(frozen=True)
class Stretches:
    """Each cell is in one stretch, on its likeliest curve."""

    of_cell: np.ndarray  # -1 for cells that are left out.
    n_cells: np.ndarray
    times: np.ndarray  # The mean of each.
    curves: np.ndarray  # The position of each one's curve.
    shapes: list[_Shapes]

    @classmethod
    def of(cls, design: LineageDesign, nests: dict[str, Nest]) -> "Stretches":
        curve_of_cell, time_of_cell = design.likeliest
        of_cell = np.full(len(curve_of_cell), -1, dtype=np.int32)
        columns, shapes, start = [], [], 0
        for position, curve in enumerate(design.curves):
            cells, nest = np.flatnonzero(curve_of_cell == position), nests[curve.lineage]
            # Two stretches in each of the finest gaps leave half of them to measure the noise.
            edges = np.union1d(_halved(nest.stacked.knots), _halved(_halved(curve.spline.knots)))
            bins = np.searchsorted(edges[1:-1], time_of_cell[cells])
            stretch = (np.cumsum(np.bincount(bins, minlength=1) > 0) - 1)[bins]
            n_cells = np.bincount(stretch)
            times = np.bincount(stretch, time_of_cell[cells]) / n_cells
            of_cell[cells], own = start + stretch, slice(start, start + len(times))
            columns.append([n_cells, times, np.full(len(times), position)])
            start = own.stop
            if len(cells):
                patterns = np.linalg.qr(nest.stacked.at(times) * np.sqrt(n_cells)[:, None])[0]
                sizes = [min(spline.size, len(times)) for spline in nest.splines]
                shapes.append(_Shapes(curve.lineage, own, patterns, sizes))
        n_cells, times, curves = np.hstack(columns)
        return cls(of_cell, n_cells, times, curves, shapes)

    @property
    def members(self) -> sparse.csr_array:
        """Stretches by cells: 1 for a stretch's own."""
        cells = np.flatnonzero(self.of_cell >= 0)
        shape = len(self.n_cells), len(self.of_cell)
        return sparse.csr_array((np.ones(len(cells)), (self.of_cell[cells], cells)), shape=shape)


def _halved(knots: np.ndarray) -> np.ndarray:
    return np.union1d(knots, (knots[:-1] + knots[1:]) / 2)


@dataclass(frozen=True)
class CurveCheck:
    """Of genes that were fitted at one level."""

    stretches: Stretches
    level: int
    family: str
    offset: np.ndarray  # Of each cell.
    last_shapes: list[np.ndarray]  # The columns of each curve's wiggliest functions.
    reference: np.ndarray  # The covariates at which curves are shown.
    # A row per stretch: the curves' columns, and its cells' mean covariates and depth.
    curves: np.ndarray
    covariates: sparse.csr_array
    depths: np.ndarray

    @classmethod
    def of(
        cls, stretches: Stretches, design: LineageDesign, level: int, family: str
    ) -> "CurveCheck":
        means = sparse.diags_array(1 / stretches.n_cells) @ stretches.members
        rows = np.zeros((len(stretches.times), design.n_curve_columns))
        for position, curve in enumerate(design.curves):
            own = stretches.curves == position
            rows[own, curve.columns] = curve.spline.at(stretches.times[own])
        covariates = means @ design.covariates.matrix
        depths = means @ FAMILIES[family].mean(design.offset)
        last = [
            np.arange(own.columns.stop - int(own.size * _LAST_SHARE), own.columns.stop)
            for own in design.curves
            if own.size > 3
        ]
        return cls(
            stretches,
            level,
            family,
            design.offset,
            last,
            design.reference,
            rows,
            covariates,
            depths,
        )

    def run(self, arrays: Arrays, totals: np.ndarray, *blocks: Any) -> Arrays:
        """`needs_more`: whether a gene should move to the next level. `highest`: its ceiling.

        `totals` is genes by stretches. `blocks` are the values, weights and offsets.
        """
        family, beta = FAMILIES[self.family], arrays["coefficients"]
        with np.errstate(all="ignore"):
            observed, n_cells, depths = self._means(totals, *blocks)
            shifts = (self.covariates @ beta[:, self.curves.shape[1] :].T).T + family.link(depths)
            expected = family.mean(beta[:, : self.curves.shape[1]] @ self.curves.T + shifts)
            deviance = n_cells * family.unit_deviance(observed, expected, arrays["kappa"])
            residuals = np.sign(observed - expected) * np.sqrt(np.maximum(deviance, 0))
            residuals[~np.isfinite(residuals)] = 0
            needs_more = self._misfits(residuals, arrays["scale"][:, 0])
            needs_more |= self._uses_last_shapes(arrays)
            highest = family.link(_HEADROOM * np.fmax.reduce(family.shifted(observed, shifts), 1))
        at_reference = beta[:, self.curves.shape[1] :] @ self.reference
        return {"needs_more": needs_more[:, None], "highest": (highest + at_reference)[:, None]}

    def _uses_last_shapes(self, arrays: Arrays) -> np.ndarray:
        """Then it most likely has finer ones too, which bias it before they can be seen."""
        least = np.ones(len(arrays["scale"]))
        for columns in self.last_shapes:
            variances = arrays["smoothed_covariance"][:, columns * (columns + 3) // 2]
            squares = (arrays["smoothed_mean"][:, columns] ** 2 / variances).sum(axis=1)
            least = np.fmin(least, chdtrc(len(columns), squares))
        return least * len(self.last_shapes) < _LAST_IN_USE if self.last_shapes else least < 0

    def _misfits(self, residuals: np.ndarray, scale: np.ndarray) -> np.ndarray:
        by_lineage: dict[str, list[tuple[np.ndarray, np.ndarray]]] = {}
        for shapes in self.stretches.shapes:
            by_lineage.setdefault(shapes.lineage, []).append(self._gains(shapes, residuals, scale))
        found = np.zeros(len(residuals), dtype=bool)
        for curves in by_lineage.values():
            gains, df = (np.sum(each, axis=0) for each in zip(*curves, strict=True))
            limits = np.where(np.arange(len(df)) < 2, _NEXT_LEVEL, _FAR_LEVEL) / len(by_lineage)
            found |= ((gains > chdtri(df, limits)) & (df > 0)).any(axis=1)
        return found

    def _gains(
        self, shapes: _Shapes, residuals: np.ndarray, scale: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Chi-squares of the next few shapes and of each finer level, and their df."""
        own, sizes = residuals[:, shapes.stretches], shapes.sizes[self.level :]
        present, finest = sizes[0], sizes[-1]
        explained = np.cumsum((own @ shapes.patterns) ** 2, axis=1)
        # One huge count, or noise that the family understates, raises all patterns alike.
        left = (own**2).sum(axis=1) - explained[:, -1]
        noise = np.fmax(left / max(own.shape[1] - finest, 1), scale)
        ends = np.array([min(present + _NEXT_SHAPES, finest), *sizes[1:]])
        gains = explained[:, ends - 1] - explained[:, [present - 1]]
        return gains / noise[:, None], ends - present

    def _means(
        self,
        totals: np.ndarray,
        block: GeneBlock,
        weights: GeneBlock | None,
        offsets: GeneBlock | None,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each stretch's mean value, cells and mean depth. They broadcast to genes by stretches."""
        if weights is None and offsets is None:
            n_cells = self.stretches.n_cells
            return totals / n_cells, n_cells, self.depths
        values, members = block.dense(), self.stretches.members
        weight = np.ones_like(values) if weights is None else weights.dense()
        offset = self.offset[:, None] + (0 if offsets is None else offsets.dense())
        n_cells, sizes = (members @ weight).T, FAMILIES[self.family].mean(offset)
        means, depths = ((members @ (weight * own)).T / n_cells for own in (values, sizes))
        return means, n_cells, depths
