"""Donors whose cells lie differently along two lineages."""

import numpy as np
import pandas as pd
from scipy.special import expit

from ..aliases import Seed
from ..messages import check_whole

_TRUNK_ENDS = 0.3


def progression(
    n_cells: int = 6000,
    n_donors: int = 12,
    *,
    delay: float = 0.6,
    fate_change: float = 0.0,
    paired: bool = False,
    donor_sd: float = 0.2,
    rng: Seed = 0,
) -> pd.DataFrame:
    """Cells with no counts, which share a trunk and then take one of two fates.

    Parameters
    ----------
    delay, fate_change
        What the condition "treated" takes from the logit of a cell's time, and adds to the log odds
        of the second fate.
    paired
        Whether each donor is in both conditions. Donors have unequal numbers of cells.
    donor_sd
        Of a donor's own shift on both those scales. Paired samples differ by half as much again.

    Returns
    -------
    A row per cell, with `pseudotime`, `weight_1`, `weight_2`, `condition` and `donor`.

    Examples
    --------
    >>> gc.simulate.progression(fate_change=1)
    """
    check_whole("n_cells", n_cells, 1, 10**8)
    check_whole("n_donors", n_donors, 2, 10**4)
    rng = np.random.default_rng(rng)
    sizes = rng.uniform(0.3, 1.7, n_donors)
    donor = rng.choice(n_donors, n_cells, p=sizes / sizes.sum())
    treated = rng.integers(2, size=n_cells) if paired else donor % 2
    shifts = rng.normal(0, donor_sd, (n_donors, 2))[donor]
    if paired:
        shifts += rng.normal(0, donor_sd / 2, (n_donors, 2, 2))[donor, treated]
    time = expit(rng.normal(0, 1.2, n_cells) + shifts[:, 0] - delay * treated)
    is_second = rng.random(n_cells) < expit(shifts[:, 1] - 0.8 + fate_change * treated)
    second = np.where(time > _TRUNK_ENDS, is_second, 0.5)
    return pd.DataFrame(
        {
            "pseudotime": time,
            "weight_1": 1 - second,
            "weight_2": second,
            "condition": pd.Categorical.from_codes(treated, ["control", "treated"]),
            "donor": pd.Categorical.from_codes(donor, [f"D{i + 1}" for i in range(n_donors)]),
        }
    )
