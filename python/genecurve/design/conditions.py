"""Which condition and which donor each cell is from."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..data.observations import Observations, describe, labels, refuse
from ..messages import listing

MOST_CONDITIONS = 100
MOST_SAMPLES = 50_000


@dataclass(frozen=True)
class Conditions:
    """The combinations of one or two factors that occur. Without any, one level named None."""

    factors: list[str]
    levels: list[list[str]]  # Of each factor.
    combinations: list[tuple[str, ...]]
    of_cell: np.ndarray  # -1 for cells that are left out.

    @property
    def names(self) -> list[str | None]:
        return ["_".join(levels) if levels else None for levels in self.combinations]


@dataclass(frozen=True)
class Donors:
    """A sample is one donor's cells in one condition."""

    names: list[str]
    sample_of_cell: np.ndarray  # -1 for cells that are left out.
    donor_of_sample: np.ndarray

    @property
    def n_samples(self) -> int:
        return len(self.donor_of_sample)

    @property
    def paired(self) -> bool:
        return self.n_samples > len(self.names)


def read_conditions(observations: Observations, condition: Any, used: np.ndarray) -> Conditions:
    of_cell = np.where(used, 0, -1)
    if condition is None:
        return Conditions([], [], [()], of_cell)
    table = observations.table("condition", condition)
    if table.shape[1] > 2:
        raise ValueError(f"condition takes one or two factors, not {table.shape[1]}.")
    factors = [_factor("condition", column[used]) for _, column in table.items()]
    for factor, (_, column) in zip(factors, table.items(), strict=True):
        if not 2 <= len(factor.categories) <= MOST_CONDITIONS:
            raise ValueError(
                f"The {describe('condition', column)} needs 2 to {MOST_CONDITIONS} levels, but has "
                f"{len(factor.categories)}: {listing(factor.categories, 3)}."
            )
    sizes = [len(factor.categories) for factor in factors]
    codes = np.ravel_multi_index([factor.codes for factor in factors], sizes)
    present, of_cell[used] = np.unique(codes, return_inverse=True)
    combinations = [
        tuple(factor.categories[code] for factor, code in zip(factors, found, strict=True))
        for found in zip(*np.unravel_index(present, sizes), strict=True)
    ]
    levels = [list(factor.categories) for factor in factors]
    conditions = Conditions([str(name) for name in table], levels, combinations, of_cell)
    if len(set(conditions.names)) < len(combinations):
        raise ValueError(
            f"Joined by '_', the conditions are ambiguous: {listing(conditions.names)}."
        )
    return conditions


def read_donors(
    observations: Observations, donor: Any, conditions: Conditions, can_decline: bool = True
) -> Donors | None:
    """Errors offer `donor=False` only if the user `can_decline` donors."""

    def error(message: str, offer: str) -> ValueError:
        return ValueError(f"{message}{offer if can_decline else ''}.")

    if donor is None and conditions.factors:
        raise error(
            "condition= needs donor=. Cells from one donor or sample are not replicates: taking "
            "them as such can call most unchanged genes. Name the column of donors",
            ", or pass donor=False to compare these cells with no claim about other donors",
        )
    if donor is None or donor is False:
        return None
    used, n_conditions = conditions.of_cell >= 0, len(conditions.combinations)
    column = observations.column("donor", donor)
    found = _factor("donor", column[used])
    sample_of_cell = np.full(len(used), -1)
    samples, sample_of_cell[used] = np.unique(
        found.codes.astype(int) * n_conditions + conditions.of_cell[used], return_inverse=True
    )
    if len(found.categories) == used.sum():
        raise error(
            f"The {describe('donor', column)} has another level for every cell, as the id of a "
            "cell has. Name the column of donors",
            ", or pass donor=False",
        )
    if len(samples) > MOST_SAMPLES:
        raise ValueError(
            f"genecurve fits up to {MOST_SAMPLES:,} samples (donors times their conditions), and "
            f"the {describe('donor', column)} gives {len(samples):,}. Fit a part of the donors, or "
            "sum their cells with pseudobulk."
        )
    donors = Donors(list(found.categories), sample_of_cell, samples // n_conditions)
    if len(samples) <= n_conditions:
        raise error(
            f"The {describe('donor', column)} gives no replicates: there is one donor"
            f"{' per condition' * bool(conditions.factors)}",
            ". Pass donor=False to describe these cells with no claim about other donors",
        )
    return donors


def _factor(option: str, column: pd.Series) -> pd.Categorical:
    found = labels(column)
    refuse(option, column, found.codes < 0, "is missing; fill it in or leave the cell out")
    return found
