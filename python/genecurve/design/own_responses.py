"""The random terms that let each replicate respond to the variables in its own way."""

from collections.abc import Collection

import pandas as pd

from .expressions import quoted
from .random_terms import RandomTerm

_FEWEST_FOR_A_SLOPE = 3


def own_responses(
    fixed: pd.DataFrame, factors: Collection[str], name: str, donors: pd.Series
) -> list[RandomTerm]:
    """One for each variable that changes within donors, and leaves them some repeats.

    A test of such a variable that lacks it counts a donor's samples as replicates (Barr 2013).
    """
    terms = []
    for variable in sorted(set(fixed) - {name}):
        by_donor = fixed[variable].groupby(donors.to_numpy())
        n_values, n_samples = by_donor.nunique().median(), by_donor.size().median()
        if variable not in factors and n_values >= _FEWEST_FOR_A_SLOPE:
            terms.append(RandomTerm((quoted(name),), quoted(variable)))
        elif 1 < n_values < n_samples:
            terms.append(RandomTerm((quoted(name), quoted(variable))))
    return terms
