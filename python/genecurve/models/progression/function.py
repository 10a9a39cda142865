"""Comparing where the cells of each condition lie."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ...aliases import Column, Columns, Data, Levels
from ...data.paths import Paths
from ...data.prepare import prepare_annotation
from ...design.conditions import read_conditions
from ...design.covariates import build_covariates
from ...design.donors import settle_donors
from ...design.smooths import refuse_stray_times
from ...fits.settings import remembers_settings
from ...messages import listing
from ..lineages.ordering import Ordering
from .comparisons import Samples
from .fit import Progression
from .summaries import summarise


@remembers_settings
def compare_progression(
    data: Data,
    time: Columns | None = None,
    weights: Any = None,
    *,
    condition: Columns,
    donor: Column | None = None,
    paths: Paths | None = None,
    covariates: Columns | None = None,
    lineages: Levels | None = None,
    obs: pd.DataFrame | None = None,
) -> Progression:
    """Does a condition delay cells along a lineage, or change which fate they take?

    Parameters
    ----------
    data
        An AnnData, or a DataFrame with a row per cell. No counts are read.
    time, weights, paths, lineages
        The trajectory, as in `fit_lineages`. Fates are shares of the lineages that are compared.
    condition
        One or two factors. The first level is the reference.
    donor
        The unit of replication, in one condition or in several. By default, a column with a name
        such as `donor`, `patient` or `sample`.
    covariates
        A formula such as "~ age", or columns. Each is averaged over a sample's cells.

    Returns
    -------
    A `Progression`. Its `samples` has each donor's cells, mean time and share on each lineage.

    Examples
    --------
    >>> cells = gc.simulate.progression()
    >>> moved = gc.compare_progression(cells, "pseudotime", condition="condition", donor="donor")
    >>> moved.test_progression()
    """
    if condition is None or donor is False:
        raise ValueError(
            "Conditions are compared over their donors, so name both condition= and donor=. Cells "
            "from one donor or sample are not replicates."
        )
    if callable(time):
        raise ValueError("time must be columns here. Call your function, and give its result.")
    prepared = prepare_annotation(data, obs)
    trajectory, _ = Ordering(time, weights, paths, lineages, period=None, n_folds=2).read(
        data, prepared
    )
    observations, notes, used = prepared.observations, prepared.notes, trajectory.used
    if len(empty := np.flatnonzero(~trajectory.weight.any(axis=0))):
        names = listing([trajectory.names[own] for own in empty])
        raise ValueError(f"No cell is on the lineage {names}. Leave it out with lineages=.")
    if not used.all():
        notes.append(f"{(~used).sum()} cells with no weight on any lineage were left out.")
    conditions = read_conditions(observations, condition, used)
    times, likeliest = trajectory.likeliest()
    refuse_stray_times(times[used])
    donors = settle_donors(
        prepared, donor, conditions, covariates, times, likeliest, can_decline=False
    )
    assert donors is not None  # Conditions without donors have been refused.

    cells, sample_of_cell = np.flatnonzero(used), donors.sample_of_cell[used]
    condition_of_sample = np.empty(donors.n_samples, dtype=int)
    condition_of_sample[sample_of_cell] = conditions.of_cell[used]
    terms, values = (
        build_covariates(observations, covariates, used),
        np.empty((donors.n_samples, 0)),
    )
    if terms.terms:
        shares = 1 / np.bincount(sample_of_cell)[sample_of_cell]
        means = sparse.csr_array((shares, (sample_of_cell, cells)), (donors.n_samples, len(used)))
        values = (means @ terms.matrix).toarray()
    samples = Samples(
        donors=donors.names,
        conditions=[str(name) for name in conditions.names],
        terms=terms.terms,
        donor=donors.donor_of_sample,
        condition=condition_of_sample,
        covariates=values - values.mean(axis=0),
    )
    _refuse_confounding(samples)
    summaries = summarise(trajectory, donors.sample_of_cell, donors.n_samples)
    time_name = prepared.dataset.clock.label("pseudotime")
    return Progression(trajectory.names, samples, summaries, time_name, notes)


def _refuse_confounding(samples: Samples) -> None:
    x, rank = samples.matrix, np.linalg.matrix_rank
    if rank(x) < rank(samples.covariates if samples.terms else 0) + len(samples.conditions):
        raise ValueError(
            f"The covariates {listing(dict.fromkeys(samples.terms))} are confounded with the "
            "conditions. Drop those that tell the conditions apart."
        )
    if rank(x) >= len(x):
        raise ValueError(f"{len(x)} samples are too few for these conditions and covariates.")
