"""The curves that were fitted to each gene, as the core's judge takes them.

They are on the working scale of the search for steps, where the noise is about equal. Beside each
is its "_terms": its number of columns, and its log prior, which is what its search costs it.
"""

import numpy as np
from scipy.special import gammaln

from ...data.gather import Arrays
from ...families import FAMILIES
from .bends import BendModel
from .screen import StepScreen
from .series import Series

# A normal density's height is that of a flat one over this share of its 95% interval.
_EFFECTIVE_WIDTH = 0.64
_HIGHEST_LOG_MEAN = 300


def straight_line(series: Series, screened: Arrays) -> Arrays:
    """Only that of counts is curved on the working scale, and differs from gene to gene."""
    if not series.has_counts:
        return {}
    start, rise = _zero_if_unfitted(screened["line"]).T[..., None]
    return {"straight": _on_working_scale(series, start + rise * series.unit_time, screened)}


def one_step(screen: StepScreen, screened: Arrays) -> Arrays:
    terms = _step_terms(screen, np.minimum(screened["n_steps"], 1), screened["single_log_places"])
    return {"single": screened["single"], "single_terms": terms}


def staircase(screen: StepScreen, screened: Arrays, name: str = "staircase") -> Arrays:
    terms = _step_terms(screen, screened["n_steps"], screened["log_places"])
    return {name: screened["staircase"], f"{name}_terms": terms}


def broken_line(model: BendModel, bends: Arrays, screened: Arrays) -> Arrays:
    series, count = model.series, _zero_if_unfitted(bends["n_breaks"])
    # A break is as likely in any gap between times as in any other.
    times = series.unit_time[series.firsts[:-1]]
    shares = np.arange(len(times)) / (len(times) - 1)
    lower, upper = (np.interp(bends[end], times, shares) for end in ("lower", "upper"))
    log_widths = _zero_if_unfitted(np.log(_EFFECTIVE_WIDTH * np.maximum(upper - lower, 1e-7)))
    log_prior = _log_count_prior(count) + gammaln(count + 1) + log_widths.sum(axis=1, keepdims=True)
    return {
        "broken": _on_working_scale(series, model.links(bends), screened),
        "broken_terms": np.hstack([count + 1, log_prior]),
    }


def _step_terms(screen: StepScreen, count: np.ndarray, log_places: np.ndarray) -> np.ndarray:
    """`log_places` counts the staircases that fit as well as the gene's own."""
    count, places = _zero_if_unfitted(count).astype(int), len(screen.places)
    each = np.arange(count.max(initial=0) + 1)
    log_ways = gammaln(places + 1) - gammaln(each + 1) - gammaln(places - each + 1)
    log_share = np.fmin(log_places - log_ways[count], 0)
    n_columns = (count + 1) * screen.per_segment - 1
    return np.hstack([n_columns, _log_count_prior(each)[count] + log_share])


def _log_count_prior(n_changes: np.ndarray) -> np.ndarray:
    """Against one change, two are a third as likely, three a sixth, and so on."""
    count = np.maximum(n_changes, 1)
    return np.where(n_changes > 0, -np.log(count * (count + 1.0) / 2), -np.inf)


def _on_working_scale(series: Series, links: np.ndarray, screened: Arrays) -> np.ndarray:
    if not series.has_counts:
        return links
    means = np.exp(np.minimum(links + series.offset.mean(), _HIGHEST_LOG_MEAN))
    return FAMILIES[series.family].stabilised(means, _zero_if_unfitted(screened["kappa"]))


def _zero_if_unfitted(values: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), 0, values)
