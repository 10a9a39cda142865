"""Whether a finer basis would follow a gene's cells better, judged without fitting it.

Cells are summed in short stretches of time. The sums' deviance residuals from the fitted curve are
projected on the shapes that finer splines add, which is nearly the score test of those shapes.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import chdtrc

from .._native import core
from ..data.gather import Arrays
from ..data.tiles import GeneBlock
from ..design.lineages import LineageDesign
from ..design.refinement import Nest, Places
from ..design.smooths import orthonormal_spline
from ..families import FAMILIES

# A curve that is a little too sharp shows it in the first few shapes that are added.
_NEXT_SHAPES = 3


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
    def of(cls, design: LineageDesign, finer_knots: list[dict[str, np.ndarray]]) -> "Stretches":
        curve_of_cell, time_of_cell = design.likeliest
        of_cell = np.full(len(curve_of_cell), -1, dtype=np.int32)
        all_places: list[Places] = []
        shapes, start = [], 0
        for position, curve in enumerate(design.curves):
            cells = np.flatnonzero(curve_of_cell == position)
            knots = [level[curve.lineage] for level in finer_knots]
            # Two stretches in each of the finest gaps leave half of them to measure the noise.
            edges = np.union1d(knots[-1][1:-1], (knots[-1][:-1] + knots[-1][1:]) / 2)
            times = time_of_cell[cells]
            bins = np.searchsorted(edges, times)
            own = (np.cumsum(np.bincount(bins, minlength=1) > 0) - 1)[bins]
            mass = np.bincount(own).astype(float)
            places = Places(np.bincount(own, times) / mass, mass)
            of_cell[cells], stretches = start + own, slice(start, start + len(mass))
            all_places.append(places)
            start = stretches.stop
            if len(mass) > 2:
                first = orthonormal_spline(curve.spline.knots, places.times, mass)
                nest = Nest.of(first, knots, places)
                patterns = nest.stacked.at(places.times) * np.sqrt(mass / mass.sum())[:, None]
                sizes = [spline.size for spline in nest.splines]
                shapes.append(_Shapes(curve.lineage, stretches, patterns, sizes))
        n_cells, times = np.hstack([[own.mass, own.times] for own in all_places])
        curves = np.repeat(range(len(all_places)), [len(own.mass) for own in all_places])
        return cls(of_cell, n_cells, times, curves, shapes)

    @property
    def members(self) -> sparse.csr_array:
        """Stretches by cells: 1 for a stretch's own."""
        cells = np.flatnonzero(self.of_cell >= 0)
        shape = len(self.n_cells), len(self.of_cell)
        return sparse.csr_array((np.ones(len(cells)), (self.of_cell[cells], cells)), shape=shape)

    def totals(self, block: GeneBlock) -> np.ndarray:
        """Genes by stretches."""
        runs = np.split(block.columns, np.flatnonzero(np.diff(block.columns) != 1) + 1)
        cells, size = core.Range(0, len(self.of_cell)), len(self.n_cells)
        genes = (core.Range(run[0], run[-1] + 1) for run in runs)
        return np.vstack(
            [core.sum_cells(block.storage, cells, own, self.of_cell, size) for own in genes]
        )


@dataclass(frozen=True)
class MisfitTest:
    """Of genes that were fitted at one level, against all the finer ones."""

    stretches: Stretches
    level: int
    family: str
    offset: np.ndarray  # Of each cell.
    rows: sparse.csr_array  # Each stretch's mean row of the design.
    depths: np.ndarray  # The mean of its cells' offsets, on the scale of the values.

    @classmethod
    def of(
        cls, stretches: Stretches, design: LineageDesign, level: int, family: str
    ) -> "MisfitTest":
        means = sparse.diags_array(1 / stretches.n_cells) @ stretches.members
        rows = np.zeros((len(stretches.times), design.n_curve_columns))
        for position, curve in enumerate(design.curves):
            own = stretches.curves == position
            rows[own, curve.columns] = curve.spline.at(stretches.times[own])
        whole = sparse.hstack([sparse.csr_array(rows), means @ design.covariates.matrix], "csr")
        depths = means @ FAMILIES[family].mean(design.offset)
        return cls(stretches, level, family, design.offset, whole, depths)

    def pvalues(
        self, arrays: Arrays, block: GeneBlock, weights: GeneBlock | None, offsets: GeneBlock | None
    ) -> np.ndarray:
        """For each gene, the least of its lineages' and levels', times the number of lineages."""
        with np.errstate(all="ignore"):
            residuals = self._residuals(arrays, block, weights, offsets)
        by_lineage: dict[str, list[tuple[np.ndarray, np.ndarray]]] = {}
        for shapes in self.stretches.shapes:
            by_lineage.setdefault(shapes.lineage, []).append(self._gains(shapes, residuals))
        least = np.ones(len(residuals))
        for curves in by_lineage.values():
            gains, df = (np.sum(each, axis=0) for each in zip(*curves, strict=True))
            least = np.minimum(least, chdtrc(df[df > 0], gains[:, df > 0]).min(axis=1, initial=1))
        return least * max(len(by_lineage), 1)

    def _gains(self, shapes: _Shapes, residuals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Chi-squares of the next few shapes and of each finer level, and their degrees of freedom."""
        own, (present, *finer) = residuals[:, shapes.stretches], shapes.sizes[self.level :]
        explained = np.cumsum((own @ shapes.patterns) ** 2, axis=1)
        # One huge count, or noise that the family understates, raises all patterns alike.
        left = (own**2).sum(axis=1) - explained[:, -1]
        noise = np.maximum(left / max(own.shape[1] - finer[-1], 1), 1)
        ends = np.array([min(present + _NEXT_SHAPES, finer[-1]), *finer])
        return (explained[:, ends - 1] - explained[:, [present - 1]]) / noise[
            :, None
        ], ends - present

    def _residuals(
        self, arrays: Arrays, block: GeneBlock, weights: GeneBlock | None, offsets: GeneBlock | None
    ) -> np.ndarray:
        """Genes by stretches; zero for a gene with no fit."""
        family, n_cells, depths = FAMILIES[self.family], self.stretches.n_cells, self.depths
        if weights is None and offsets is None:
            totals = self.stretches.totals(block)
        else:
            values, members = block.dense(), self.stretches.members
            weight = np.ones_like(values) if weights is None else weights.dense()
            offset = self.offset[:, None] + (0 if offsets is None else offsets.dense())
            totals, n_cells = (members @ (weight * values)).T, (members @ weight).T
            depths = (members @ (weight * family.mean(offset))).T / n_cells
        observed = totals / n_cells
        expected = family.mean((self.rows @ arrays["coefficients"].T).T + family.link(depths))
        deviance = n_cells * family.unit_deviance(observed, expected, arrays["kappa"])
        residuals = np.sign(observed - expected) * np.sqrt(np.maximum(deviance, 0))
        return np.where(np.isfinite(residuals), residuals, 0)
