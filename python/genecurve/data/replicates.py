"""Finds the column that says which observations share a donor, subject or sample."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .observations import Observations

# `replicate` and `batch` are left out: replicate 1 of one group is not that of another.
_INDIVIDUALS = (
    "donor|patient|subj(ect)?|individual|participant|volunteer|person"
    "|animal|mouse|mice|rat|pig|monkey|macaque|embryo"
)
_SAMPLES = "(bio)?sample|specimen|orig.ident"
_ID = "[-_. ]?(id|uuid|identifier|name|no|nr|num|number|code|label)"
# Two levels say next to nothing about the variance between levels.
FEWEST_LEVELS = 3
# A design has few times. With more, a value per individual is a trait of each, such as its age.
_MOST_DESIGNED_TIMES = 12
# The share of the variance in the ranks of pseudotime above which levels "largely follow" it.
_LARGELY = 0.5


def _named(words: str) -> re.Pattern[str]:
    """As in donor, DonorID, study_donor_id or GEO's donor:ch1; not donor_age or age_of_donor."""
    forms = rf"({words})s?|(.+[-_. ])?({words}){_ID}|id[-_. ]?({words})"
    return re.compile(rf"({forms})(:ch1)?", re.IGNORECASE)


DONOR = _named(f"{_INDIVIDUALS}|{_SAMPLES}")
_INDIVIDUAL = _named(_INDIVIDUALS)
_LIBRARY = _named("library")


class _Candidate(NamedTuple):
    name: str
    codes: np.ndarray  # Of each observation in use; -1 where it is missing.
    is_individual: bool  # Rather than a sample or library.

    @property
    def n_levels(self) -> int:
        return int(self.codes.max(initial=-1)) + 1

    @property
    def repeats(self) -> bool:
        return self.n_levels < int((self.codes >= 0).sum())


def find_replicates(
    observations: Observations,
    design: pd.DataFrame,
    tested: pd.DataFrame,
    time: np.ndarray | None = None,
    used: Any = slice(None),
    random: Collection[str] = (),
) -> str | None:
    """The name of the column of replicates that the model leaves out, if there is one.

    Parameters
    ----------
    design
        Every variable of the model, random terms included, as `read_variables` gives them. Numbers
        that the model takes as levels, as in C(time), should be categories.
    tested
        The variables whose groups are compared.
    time
        The time of a model of curves.
    used
        The observations that the other arguments have rows for.
    random
        The variables of `design` that are random terms.
    """
    qualified = [
        own
        for own in _candidates(observations.obs, used)
        if own.n_levels >= FEWEST_LEVELS
        and own.repeats
        and not _is_in_design(own, design, random)
        and not _only_relabels(own, tested, time)
    ]
    coarsest = [own for own in qualified if not any(_is_finer(own, each) for each in qualified)]
    # Columns that are left are crossed, or alike. Individuals differ more than their samples do.
    best = min(coarsest, key=lambda own: (not own.is_individual, own.n_levels), default=None)
    return None if best is None else best.name


def check_found(
    option: str, column: pd.Series, pseudotime: np.ndarray | None, can_decline: bool
) -> None:
    """Asks the user about a column that was found, but that cannot be used as it is."""
    name, codes = column.name, _codes(column)
    if (missing := codes < 0).any():
        offer = f", leave those out, or pass {option}=False to take observations as independent"
        raise ValueError(
            f"The column {name!r} seems to name the replicates, but it is missing for "
            f"{missing.sum()} of the observations, such as {str(column.index[missing][0])!r}. Fill "
            f"it in{offer if can_decline else ' or leave those out'}."
        )
    if pseudotime is not None and (share := _share_explained(codes, pseudotime)) > _LARGELY:
        offer = f", or {option}=False to describe these cells with no claim about other samples"
        raise ValueError(
            f"The column {name!r} seems to name the replicates, but its levels largely follow time "
            f"(they explain {share:.0%} of it), as in an atlas of stages. Pass {option}={name!r} "
            "to count only changes beyond the differences between them"
            f"{offer if can_decline else ''}."
        )


def describe_found(option: str, column: pd.Series, can_decline: bool) -> str:
    note = f"The {column.nunique()} levels of {column.name!r} were taken as the replicates."
    offer = (
        f" Pass {option}=False (in a command, --{option} none) to take the observations as "
        "independent."
    )
    return note + offer if can_decline else note


@contextmanager
def explaining_found(option: str, name: str | None, can_decline: bool = True) -> Iterator[None]:
    """An error that a found column may have caused must say so: the user never named it."""
    try:
        yield
    except ValueError as error:
        if name is None:
            raise
        message = f"{error} The column {name!r} was taken as the replicates, because of its name."
        offer = f" Pass {option}=False to take the observations as independent."
        raise ValueError(message + offer if can_decline else message) from error


def _candidates(obs: pd.DataFrame, used: Any) -> Iterator[_Candidate]:
    for name, column in obs.items():
        if not isinstance(name, str):
            continue
        is_library = bool(_LIBRARY.fullmatch(name))
        if not (is_library or DONOR.fullmatch(name)):
            continue
        if column.dtype.kind in "iuf":
            values = column.dropna()
            are_library_sizes = name.casefold() == "library" and (values > len(column)).any()
            if are_library_sizes or (values % 1 != 0).any():
                continue
        yield _Candidate(name, _codes(column.iloc[used]), bool(_INDIVIDUAL.fullmatch(name)))


def _codes(column: pd.Series) -> np.ndarray:
    """A number for each level, and -1 for what is missing or blank."""
    codes, levels = pd.factorize(column)
    is_level = np.array([bool(str(level).strip()) for level in levels], dtype=bool)
    renumbered = np.where(is_level, np.cumsum(is_level) - 1, -1)
    return np.append(renumbered, -1)[codes]


def _determines(fine: np.ndarray, coarse: np.ndarray) -> bool:
    """Whether each level of `fine` has one level of `coarse`, wherever both are known."""
    known = (fine >= 0) & (coarse >= 0)
    fine, coarse = fine[known], coarse[known]
    example = np.zeros(fine.max(initial=0) + 1, dtype=coarse.dtype)
    example[fine] = coarse
    return bool((example[fine] == coarse).all())


def _is_finer(own: _Candidate, other: _Candidate) -> bool:
    return own.n_levels > other.n_levels and _determines(own.codes, other.codes)


def _is_number(variable: pd.Series) -> bool:
    return variable.dtype.kind in "iuf"


def _is_in_design(own: _Candidate, design: pd.DataFrame, random: Collection[str]) -> bool:
    """By its name, or through a factor that tells all its levels apart."""
    for name, variable in design.items():
        if str(name).casefold() == own.name.casefold():
            return True
        if _is_number(variable) and name not in random:
            continue
        codes = pd.factorize(variable)[0]
        # A random level per sample does not allow for what a donor's samples share.
        is_finer_and_random = name in random and not _determines(own.codes, codes)
        if _determines(codes, own.codes) and not is_finer_and_random:
            return True
    return False


def _only_relabels(own: _Candidate, tested: pd.DataFrame, time: np.ndarray | None) -> bool:
    """Whether it has just one level for each tested time, group, or combination of them."""
    # Patients who each have their own age are still replicates for a slope on age.
    variables = [
        pd.factorize(variable)[0]
        for _, variable in tested.items()
        if not (own.is_individual and _is_number(variable))
    ]
    if time is not None:
        steps = pd.factorize(time)[0]
        if not own.is_individual or steps.max() < _MOST_DESIGNED_TIMES:
            variables.append(steps)
    groups = np.zeros(len(own.codes), dtype=int)
    for codes in variables:
        if _determines(own.codes, codes):
            groups = pd.factorize(groups * (codes.max() + 1) + codes)[0]
    return _determines(groups, own.codes)


def _share_explained(codes: np.ndarray, time: np.ndarray) -> float:
    """The adjusted R squared of the ranks of time, so that small levels do not inflate it."""
    ranks = pd.Series(time).rank().to_numpy()
    if np.ptp(ranks) == 0:
        return 0.0
    sizes = np.bincount(codes)
    residuals = ranks - (np.bincount(codes, ranks) / sizes)[codes]
    return float(1 - (residuals**2).sum() / (len(ranks) - len(sizes)) / ranks.var(ddof=1))
