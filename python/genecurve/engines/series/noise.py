"""The kinds of noise that drifts within a series or a subject."""

from typing import NamedTuple

import numpy as np

from .series import Series

# Fewer unreplicated times than this say nothing about serial correlation.
_SHORTEST_LONE_SERIES = 8
_RHOS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.87, 0.9, 0.93, 0.95, 0.97, 0.99, 0.997)
_SLOW_RHOS = (0.6, 0.85, 0.95, 0.985, 0.997)
_SLOW_SHARES = (0.01, 0.05, 0.2, 0.5, 0.8)
_LEVEL_SHARES = (0.003, 0.01, 0.03, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.97)


class Drift(NamedTuple):
    """AR(1) noise within each subject, on top of independent noise."""

    rho: float  # Between neighbouring times. At 1, each subject has a random level.
    share: float  # Of the variance.


INDEPENDENT = Drift(0.0, 0.0)


def possible_drifts(series: Series, are_cells: bool, is_lone: bool) -> tuple[Drift, ...]:
    """Those that the design could show, after `INDEPENDENT`."""
    n, subjects = len(series.time), series.subject_codes
    gaps = _gaps_within_subjects(series)
    has_ties = (gaps == 0).any()
    # Cells, and samples that share their times, are different individuals unless told otherwise.
    if series.subjects is None and (
        are_cells or n < _SHORTEST_LONE_SERIES or 2 * series.n_times <= n
    ):
        return (INDEPENDENT,)
    drifts, size = [INDEPENDENT], n / (subjects.max() + 1)
    if (gaps > 0).any():
        # Drift that outlasts the series is a level or a trend.
        slowest = 1 - 0.5 / series.n_times
        if is_lone and series.subjects is None:
            # Alone, any change could pass for a random walk (Sul, Phillips and Choi 2005).
            slowest = min(slowest, 1 - max(series.n_times, 100) ** -0.5)
        # Values at one time would be identical under pure drift.
        drifts += [Drift(rho, 0.95 if has_ties else 1) for rho in _RHOS if rho <= slowest]
        # A subject's observations per time. Drift that too few of them share changes nothing.
        density = (gaps.size + 1) / (gaps.sum() + 1)
        drifts += [
            Drift(rho, share)
            for rho in _SLOW_RHOS
            for share in _SLOW_SHARES
            if rho <= slowest and share * density / (1 - rho) > 0.4
        ]
    if series.has_random_levels:
        drifts += [Drift(1, share) for share in _LEVEL_SHARES if share * size > 0.05]
    return tuple(drifts)


def _gaps_within_subjects(series: Series) -> np.ndarray:
    """The number of times from each observation to its subject's next."""
    order = np.argsort(series.subject_codes, kind="stable")
    return np.diff(series.ranks[order])[np.diff(series.subject_codes[order]) == 0]
