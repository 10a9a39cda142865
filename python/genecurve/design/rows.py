"""A model's rows and penalties as plain arrays, and the core's model that they make."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._native import core
from .conditions import Donors
from .covariates import Covariates
from .smooths import Pieces


@dataclass(frozen=True)
class Rows:
    """A row is one cell on one curve."""

    bases: list[Pieces]  # Of each curve.
    # An entry per row.
    cell: np.ndarray
    curve: np.ndarray
    time: np.ndarray
    weight: np.ndarray
    # An entry per cell.
    offset: np.ndarray
    covariates: Covariates
    donors: Donors | None
    reference: np.ndarray  # The covariates at which curves are reported.
    # For uncertain branches: their probabilities, the deviations' basis, and who has which.
    mixture: tuple[np.ndarray, np.ndarray, np.ndarray] | None = None

    def native(self) -> Any:
        stratum, ones = self.covariates.strata()
        donor = np.zeros(len(ones), dtype=int)
        if self.donors:
            samples = self.donors.sample_of_cell[self.cell]
            donor[stratum[self.cell]] = self.donors.donor_of_sample[samples]
        design = core.Design(
            curves=[core.Basis(*pieces) for pieces in self.bases],
            cell=self.cell,
            curve=self.curve,
            time=self.time,
            weight=self.weight,
            offset=self.offset,
            stratum=stratum,
            continuous=self.covariates.continuous,
            levels=[[core.Level(column, 1.0) for column in columns] for columns in ones],
            donor=donor,
            reference=self.reference,
        )
        if self.mixture:
            design.mix(*self.mixture)
        return design


def native_model(
    rows: Rows,
    smooths: list[tuple[np.ndarray, ...]],
    curve_sets: list[tuple[int, int]],
    sample_columns: slice,
    **settings: Any,
) -> Any:
    return core.Model(
        design=rows.native(),
        smooths=[core.Smooth(*smooth) for smooth in smooths],
        curve_sets=[core.Range(*pair) for pair in curve_sets],
        sample_columns=core.Range(sample_columns.start, sample_columns.stop),
        **settings,
    )
