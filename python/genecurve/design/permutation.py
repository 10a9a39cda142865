"""Shuffles that keep the design: subjects stay whole, and times stay within their series."""

import numpy as np
import pandas as pd

from .series import Series


def permute(
    frame: pd.DataFrame,
    variable: str,
    time: str | None,
    subject: str | None,
    series: Series,
    rng: np.random.Generator,
) -> pd.DataFrame:
    values = frame[variable]
    units = series.of_sample
    if subject and not series.repeats:
        units = frame[subject].cat.codes.to_numpy()
    if subject and (values.groupby(units).nunique() == 1).all():
        # A label of whole series moves between series: those of one subject, if they differ in it.
        first = np.unique(units, return_index=True)[1]
        paired = (values.groupby(frame[subject], observed=True).nunique() > 1).any()
        strata = frame[subject].cat.codes.to_numpy()[first] * paired
        source = first[_shuffled_within(strata, rng)][units]
    else:
        keys = [name for name in frame.select_dtypes("category") if name != variable]
        keys += [time] * (time not in (None, variable) and not subject)
        strata = frame.groupby(keys, observed=True).ngroup() if keys else np.zeros(len(frame))
        source = _shuffled_within(np.asarray(strata), rng)
    return frame.assign(**{variable: values.array[source]})


def _shuffled_within(strata: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    source = np.empty(len(strata), dtype=int)
    source[np.argsort(strata, kind="stable")] = np.lexsort((rng.random(len(strata)), strata))
    return source
