"""What `fit.quality()` returns, and how it is made."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.linalg import eigh

from ..data.dataset import Dataset
from .flags import Flags, flag_samples
from .labelling import Labelling
from .profiles import Profiles, sample_profiles

_COMPONENTS = 5


@dataclass(frozen=True, repr=False, eq=False)
class Quality:
    """The quality of a fit's samples.

    Attributes
    ----------
    samples
        A row per sample: its labels in the design, its total count as `depth`, the number of genes
        `detected`, and its principal components, from `PC1`. Sums of cells also have `cells`.
        `outlier` says whether it is flagged as one, and `likely_swap` names any sample with which
        it seems to have changed labels.
    notes
        A sentence or two on each flagged sample. Empty if there is none.
    explained
        Each principal component's share of the variance.
    groups, time, subject
        The columns of `samples` that the model compares, runs along, and takes as repeated.
    sample_of_observation
        For each cell or sample of the data, its row in `samples`, or -1 if it was left out.
    parts
        For a fit that is split by cell type, each level's own `Quality`. Levels are checked apart,
        so their components cannot be compared, and only they have a `sample_of_observation`.
    """

    samples: pd.DataFrame
    notes: list[str]
    explained: pd.Series
    groups: tuple[str, ...]
    time: str | None
    subject: str | None
    sample_of_observation: np.ndarray
    _values: np.ndarray  # Samples by the most variable genes, centred.
    parts: dict[str, "Quality"] = field(default_factory=dict)

    @cached_property
    def distances(self) -> pd.DataFrame:
        """Samples by samples: the root mean square difference of the most variable genes' logs."""
        if self.parts:
            return pd.concat([own.distances for own in self.parts.values()])
        products = self._values @ self._values.T / max(self._values.shape[1], 1)
        squares = products.diagonal()[:, None] + products.diagonal() - 2 * products
        return pd.DataFrame(np.sqrt(np.maximum(squares, 0)), self.samples.index, self.samples.index)

    @property
    def is_flagged(self) -> np.ndarray:
        return (self.samples["outlier"] | self.samples["likely_swap"].notna()).to_numpy()

    @property
    def flagged(self) -> pd.DataFrame:
        """The rows of `samples` that are outliers or likely swaps."""
        return self.samples[self.is_flagged]

    def __repr__(self) -> str:
        heading = f"Quality of {len(self.samples):,} samples: {len(self.flagged) or 'none'} flagged"
        return "\n".join([heading, *self.notes, "Next: .samples, .distances, gc.pl.quality(fit)"])


def assess(dataset: Dataset, labelling: Labelling, has_counts: bool, n_genes: int) -> Quality:
    profiles = sample_profiles(dataset, labelling, has_counts)
    values = profiles.values[:, profiles.by_variance[:n_genes]]
    values -= values.mean(axis=0)
    scores, explained = _principal_components(values)
    flags, own = flag_samples(profiles), profiles.labelling
    table = _table(profiles, scores, flags)
    # A label that has the name of one of our columns gives way.
    names = {name: f"{name}_label" if name in table else name for name in own.labels}
    samples = pd.concat([own.labels.rename(columns=names), table], axis=1)
    groups = tuple(names[name] for name in own.groups)
    time, subject = names.get(own.time), names.get(own.subject)
    return Quality(
        samples,
        flags.notes,
        explained,
        groups,
        time,
        subject,
        profiles.sample_of_observation,
        values,
    )


def stacked(parts: dict[str, Quality], name: str) -> Quality:
    first = next(iter(parts.values()))
    samples = pd.concat([own.samples for own in parts.values()])
    levels = np.repeat(list(parts), [len(own.samples) for own in parts.values()])
    samples.insert(0, name, levels, allow_duplicates=True)
    notes = [f"{level}: {note}" for level, own in parts.items() for note in own.notes]
    explained = pd.concat({level: own.explained for level, own in parts.items()})
    roles = first.groups, first.time, first.subject
    return Quality(
        samples, notes, explained, *roles, np.empty(0, int), np.empty((len(samples), 0)), parts
    )


def _table(profiles: Profiles, scores: pd.DataFrame, flags: Flags) -> pd.DataFrame:
    names = profiles.measures.index
    partners = np.full(len(names), None)
    for first, second in flags.swaps:
        partners[first], partners[second] = names[second], names[first]
    table = pd.concat([profiles.measures, scores.set_axis(names)], axis=1)
    return table.assign(outlier=flags.is_outlier, likely_swap=partners)


def _principal_components(values: np.ndarray) -> tuple[pd.DataFrame, pd.Series]:
    """There are always two, which are zero if the values have fewer dimensions."""
    count = int(np.clip(min(len(values) - 1, values.shape[1]), 2, _COMPONENTS))
    scores = np.zeros((len(values), count))
    if values.any():
        is_wide = len(values) < values.shape[1]
        variances, vectors = eigh(values @ values.T if is_wide else values.T @ values)
        variances, vectors = variances[::-1][:count], vectors[:, ::-1][:, :count]
        found = vectors * np.sqrt(np.maximum(variances, 0)) if is_wide else values @ vectors
        # The sign is arbitrary, so it is fixed by the furthest sample.
        furthest = found[np.abs(found).argmax(axis=0), range(found.shape[1])]
        scores[:, : found.shape[1]] = found * np.sign(furthest)
    table = pd.DataFrame(scores, columns=[f"PC{number + 1}" for number in range(count)])
    return table, (table**2).sum() / ((values**2).sum() or 1)
