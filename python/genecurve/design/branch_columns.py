"""A branch design, covariates and donors as the core's model."""

from functools import cached_property
from typing import Any

import numpy as np

from ..data.recipe import Recipe
from ..messages import listing
from .branches import BranchDesign
from .conditions import Donors
from .confounding import dependent_columns
from .covariates import Covariates
from .deviations import Tier
from .lineages import SAMPLE_SD
from .rows import Branching, Method, Rows, native_model, reference_covariates

_RIDGE_SD = 10.0


class BranchColumns:
    """The shared curve, the samples' levels, the other covariates and the deviations, in turn.

    The shared curve is the core's one curve, and the deviations are its last covariates.
    """

    def __init__(self, design: BranchDesign, covariates: Covariates, donors: Donors | None) -> None:
        self.design, self.donors, self.covariates = design, donors, covariates
        if donors:
            samples = np.where(design.used, donors.sample_of_cell, -1)
            self.covariates = covariates.with_factor("donor", samples)
        self.own = design.rows(design.time, design.probabilities)
        self.n_samples = len(self.covariates.terms) - len(covariates.terms)
        self.shift = len(self.covariates.terms)  # Of the deviations' columns.
        self.size = self.own.shape[1] + self.shift
        self.reported = np.r_[: design.n_shared, design.n_shared + self.shift : self.size]

    @cached_property
    def reference(self) -> np.ndarray:
        return reference_covariates(self.covariates, self.design.used, self.n_samples)

    @property
    def report(self) -> np.ndarray:
        """The map to the design's columns at the reference, from all but the samples' levels."""
        first = self.design.n_shared
        report = np.delete(self._reported_rows.T, first + np.arange(self.n_samples), axis=1)
        reference = self.reference[self.n_samples :]
        report[0, first : first + len(reference)] = reference
        return report

    @property
    def _reported_rows(self) -> np.ndarray:
        """From the design's columns to all of these."""
        return 1.0 * (np.arange(self.size)[:, None] == self.reported)

    def identifiable_matrix(self, covariates: Covariates) -> np.ndarray:
        """The model matrix with these covariates, for the cells in use."""
        x, n_shared = self._matrix(covariates), self.design.n_shared
        if len(x) <= x.shape[1] + 1:
            raise ValueError(f"{len(x)} cells are too few for {x.shape[1]} coefficients.")
        if len(dependent := dependent_columns(x.T @ x)):
            names = ["time"] * n_shared + covariates.terms + ["branch"] * x.shape[1]
            raise ValueError(
                f"These are confounded: {listing(dict.fromkeys(np.array(names)[dependent]))}. "
                "Drop a covariate or lower df. Branch probabilities must differ between cells."
            )
        return x

    def is_identifiable(self, covariates: Covariates) -> bool:
        x = self._matrix(covariates)
        return len(x) > x.shape[1] + 1 and not len(dependent_columns(x.T @ x))

    def model(
        self,
        offset: np.ndarray,
        method: Method,
        min_cells: int,
        mixes_means: bool,
        penalised: bool,
        tested: bool,
    ) -> Recipe:
        design, shift = self.design, self.shift
        samples = slice(design.n_shared, design.n_shared + self.n_samples)
        ridge = np.full(self.size, _RIDGE_SD**-2)
        ridge[samples] = SAMPLE_SD**-2
        forks = filter(None, map(design.tested, range(len(design.forks)))) if tested else ()
        return Recipe(
            native_model,
            self._rows(offset, method, mixes_means),
            smooths=self._smooths() if penalised else [],
            ridge=ridge,
            weak=ridge,
            emphasis=ridge,
            curve_sets=[],
            sample_columns=samples,
            min_cells=min_cells,
            reported=self.reported,
            hypotheses=[np.concatenate(list(map(design.columns, fork))) + shift for fork in forks],
        )

    def _smooths(self) -> list[tuple[np.ndarray, ...]]:
        design = self.design
        bent = [own for own in design.deviations if own.name and len(own.wiggliness)]
        smooths = [(design.columns(own)[1:] + self.shift, own.wiggliness) for own in bent]
        if len(design.shared_wiggliness):
            smooths.append((np.arange(2, design.n_shared), design.shared_wiggliness))
        if design.shape.kind == "segments" and smooths:
            # With a smoothing parameter of its own, a short arm too often comes out straight.
            return [tuple(map(np.concatenate, zip(*smooths, strict=True)))]
        return [*smooths]

    def donor_tiers(self, model: Any) -> list[Tier]:
        design, maps = self.design, self._reported_rows
        bends = [1 + j for own in design.deviations for j in range(own.size)]
        of_donors = [[maps[model.donor_columns(donor)]] for donor in range(self.n_samples)]
        return [Tier(of_donors, np.r_[: design.n_shared, bends])]

    def _matrix(self, covariates: Covariates) -> np.ndarray:
        shared, deviations = np.hsplit(self.own, [self.design.n_shared])
        return np.hstack([shared, covariates.matrix.toarray(), deviations])[self.design.used]

    def _rows(self, offset: np.ndarray, method: Method, mixes_means: bool) -> Rows:
        design, terms = self.design, self.covariates
        cells, deviations = np.flatnonzero(design.used), self.own[:, design.n_shared :]
        branching = Branching(
            design.probabilities,
            design.deviation_basis(design.time),
            design.membership,
            np.sum([design.time > fork.time for fork in design.forks], axis=0),
            design.is_mixture and mixes_means,
        )
        return Rows(
            bases=[design.shared],
            cell=cells,
            curve=np.zeros(len(cells), int),
            time=design.time[cells],
            weight=np.ones(len(cells)),
            offset=offset,
            covariates=Covariates(
                terms.terms + ["branch"] * deviations.shape[1],
                terms.indicators,
                np.hstack([terms.continuous, deviations]),
            ),
            donors=self.donors,
            reference=np.pad(self.reference, (0, deviations.shape[1])),
            method=method,
            branching=branching if design.deviations else None,
        )
