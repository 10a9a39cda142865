"""What a sample's labels lead one to expect of it, as columns for least squares."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.linalg import orth

from .labelling import Labelling

_TIMES_PER_COLUMN, _MOST_TIME_COLUMNS = 3, 10


def place_names(labelling: Labelling) -> list[str]:
    """The labels that replicates share."""
    return [*labelling.groups, *filter(None, [labelling.time])]


def has_replicates(labelling: Labelling) -> bool:
    places = labelling.labels[place_names(labelling)]
    return labelling.time is None or 2 * len(places.drop_duplicates()) <= len(places)


def group_columns(labelling: Labelling) -> np.ndarray:
    """A mean for each group and time or, where times are not replicated, a curve for each group."""
    labels, groups, time = labelling.labels, list(labelling.groups), labelling.time
    if has_replicates(labelling):
        return _indicators(labels[place_names(labelling)])
    curves = []
    for members in _indicators(labels[groups]).T.astype(bool):
        distinct, ranks = np.unique(labels[time][members], return_inverse=True)
        size = int(np.clip(len(distinct) // _TIMES_PER_COLUMN + 1, 2, _MOST_TIME_COLUMNS))
        curve = np.zeros((len(labels), size))
        curve[members] = np.cos(np.pi * np.outer((ranks + 0.5) / len(distinct), range(size)))
        curves.append(curve)
    return np.hstack(curves)


def design_basis(labelling: Labelling) -> np.ndarray:
    """Orthonormal columns for all that the labels explain, subjects and covariates included."""
    labels, parts = labelling.labels, [group_columns(labelling)]
    if labelling.columns is not None:
        parts = [labelling.columns]
    elif not labelling.are_cells:
        parts += [
            _indicators(labels[[name]]) if own.dtype == "category" else _centred(own)
            for name, own in labels.items()
            if name not in (*labelling.groups, labelling.time, labelling.subject)
        ]
    if labelling.subject and labels[labelling.subject].duplicated().any():
        parts.append(_indicators(labels[[labelling.subject]]))
    return basis_of(np.hstack(parts))


def main_effect_bases(labelling: Labelling, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Without one of the groups' factors, and with an effect of it that all samples share."""
    others = tuple(own for own in labelling.groups if own != name)
    labels = labelling.labels.drop(columns=name)
    without = design_basis(replace(labelling, labels=labels, groups=others, columns=None))
    return without, basis_of(np.hstack([without, _indicators(labelling.labels[[name]])]))


def basis_of(columns: np.ndarray) -> np.ndarray:
    sizes = np.linalg.norm(columns, axis=0)
    return orth(columns[:, sizes > 0] / sizes[sizes > 0], rcond=1e-8)


def codes_of(labels: pd.DataFrame) -> np.ndarray:
    """A number for each combination of the labels."""
    if labels.shape[1] == 0:
        return np.zeros(len(labels), int)
    return labels.groupby(list(labels), observed=True).ngroup().to_numpy()


def _indicators(labels: pd.DataFrame) -> np.ndarray:
    codes = codes_of(labels)
    return (codes[:, None] == np.arange(codes.max() + 1)).astype(float)


def _centred(column: pd.Series) -> np.ndarray:
    values = column.to_numpy(float)[:, None]
    return values - values.mean()
