"""Which samples to look at again, and why, in words."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .expectation import (
    basis_of,
    codes_of,
    design_basis,
    group_columns,
    has_replicates,
    main_effect_bases,
    place_names,
)
from .labelling import Labelling
from .outliers import Outlier, find_outliers
from .profiles import Profiles
from .swaps import Candidates, Swap, broad_swaps, narrow_swap, unswapped

# With fewer genes, one gene's chance values can make a sample look odd.
_FEWEST_GENES = 20
# With fewer, the genes that best fit the labels are those with the smallest chance residuals.
_FEWEST_DF_FOR_MARKERS = 10
_MOST_LEVELS_FOR_MARKERS = 4  # One short list of genes cannot tell more levels apart.
_SHALLOW_SHARE = 0.1
_ALIKE = 1.25  # Times the widest distance between replicates.
_MOST_SHALLOW_NOTES = 20


class Flags(NamedTuple):
    is_outlier: np.ndarray
    swaps: list[Swap]
    notes: list[str]


def flag_samples(profiles: Profiles) -> Flags:
    labelling, is_outlier = profiles.labelling, np.zeros(len(profiles.values), bool)
    if not profiles.are_replicates or len(profiles.variable_genes) < _FEWEST_GENES:
        return Flags(is_outlier, [], [])
    basis, groups = design_basis(labelling), basis_of(group_columns(labelling))
    swaps = _swaps(profiles, basis)
    # With the swaps put right, so that they neither count as outliers nor hide any.
    values = unswapped(profiles.values[:, profiles.abundant_genes], swaps)
    noise = unswapped(profiles.counting_noise, swaps)
    may_be_judged = ~_are_ends(labelling) & ~np.isin(range(len(values)), swaps)
    outliers = find_outliers(values, basis, groups, noise, may_be_judged)

    notes = [_swap_note(labelling, swap) for swap in swaps]
    variable = unswapped(profiles.values[:, profiles.variable_genes], swaps)
    for outlier in outliers:
        is_outlier[outlier.sample] = True
        notes.append(_outlier_note(labelling, outlier, _lookalike(labelling, variable, outlier)))
    shallow, shallow_notes = _shallow_samples(profiles)
    return Flags(is_outlier | shallow, swaps, [*notes, *shallow_notes])


def _swaps(profiles: Profiles, basis: np.ndarray) -> list[Swap]:
    """Broad differences show in the variable genes. A knockout may show in a handful alone."""
    labelling, values = profiles.labelling, profiles.values
    is_inner = ~_are_ends(labelling)
    subjects = codes_of(labelling.labels[[labelling.subject] if labelling.subject else []])
    candidates = Candidates(subjects, is_inner)
    swaps = broad_swaps(values[:, profiles.variable_genes], basis, candidates)
    for name in labelling.groups:
        if labelling.labels[name].nunique() > _MOST_LEVELS_FOR_MARKERS:
            continue
        without, main = main_effect_bases(labelling, name)
        if without.shape[1] < main.shape[1] <= len(values) - _FEWEST_DF_FOR_MARKERS:
            alike = Candidates(codes_of(labelling.labels.drop(columns=name)), is_inner)
            if found := narrow_swap(unswapped(values, swaps), main, without, alike, swaps):
                swaps.append(found)
    return swaps


def _are_ends(labelling: Labelling) -> np.ndarray:
    """Without replicates, an odd first or last sample cannot be told from a quick change."""
    labels = labelling.labels
    if has_replicates(labelling):
        return np.zeros(len(labels), bool)
    times = labels[labelling.time].reset_index(drop=True)
    keys = [labels[name].array for name in labelling.groups] or np.zeros(len(times))
    by_group = times.groupby(keys, observed=True)
    return ((times == by_group.transform("min")) | (times == by_group.transform("max"))).to_numpy()


def _lookalike(labelling: Labelling, values: np.ndarray, outlier: Outlier) -> int | None:
    """A sample of another group, if the outlier is about as like it as its replicates are."""
    names = place_names(labelling)
    if not names or not has_replicates(labelling):
        return None
    places = codes_of(labelling.labels[names])
    distances = np.linalg.norm(values - values[outlier.sample], axis=1)
    distances[outlier.sample] = np.inf
    nearest = int(distances.argmin())
    replicates = values[places == places[nearest]]
    spread = np.linalg.norm(replicates - values[nearest], axis=1).max()
    is_alike = places[nearest] != places[outlier.sample] and distances[nearest] < _ALIKE * spread
    return nearest if is_alike else None


def _shallow_samples(profiles: Profiles) -> tuple[np.ndarray, list[str]]:
    """Donors may differ in their numbers of cells, so theirs is the depth of a cell."""
    measures, unit = profiles.measures, "counts"
    depths = measures["depth"]
    if "cells" in measures:
        depths, unit = depths / measures["cells"], "counts per cell"
    if depths.isna().any():
        return np.zeros(len(depths), bool), []
    is_shallow = (depths < _SHALLOW_SHARE * depths.median()).to_numpy()
    notes = [
        f"Sample {_name(profiles.labelling, sample)} is an outlier in depth: it has "
        f"{depths.iloc[sample]:,.0f} {unit}, and the median is {depths.median():,.0f}."
        for sample in np.flatnonzero(is_shallow)[:_MOST_SHALLOW_NOTES]
    ]
    if (more := is_shallow.sum() - len(notes)) > 0:
        notes.append(f"Another {more} samples also have under a tenth of the median depth.")
    return is_shallow, notes


def _swap_note(labelling: Labelling, swap: Swap) -> str:
    first, second = (labelling.labels.iloc[[sample]].reset_index(drop=True) for sample in swap)
    differing = [name for name in first if not first[name].equals(second[name])]
    differing = [name for name in differing if name in place_names(labelling)] or differing
    one, other = (
        f"{_name(labelling, sample)} ({_labels(labelling, sample, differing)})" for sample in swap
    )
    return (
        f"Samples {one} and {other} may have swapped labels: each looks as the other should, "
        "judging by the rest. A swap can hide real differences. Check the records, then "
        "correct the labels or leave both out."
    )


def _outlier_note(labelling: Labelling, outlier: Outlier, lookalike: int | None) -> str:
    note = (
        f"Sample {_name(labelling, outlier.sample)} is an outlier: it is {outlier.distance:.1f} "
        "times as far from what its labels predict as a typical sample is."
    )
    if lookalike is None:
        return f"{note} Check it, and whether the results hold without it."
    labels = _labels(labelling, lookalike, place_names(labelling))
    return f"{note} It looks like the samples with {labels}, so it may be mislabelled."


def _name(labelling: Labelling, sample: Any) -> str:
    return repr(str(labelling.labels.index[sample]))


def _labels(labelling: Labelling, sample: int, names: list[Any]) -> str:
    def words(value: Any) -> str:
        return f"{value:g}" if pd.api.types.is_float(value) else str(value)

    return ", ".join(f"{name} {words(labelling.labels[name].iloc[sample])}" for name in names)
