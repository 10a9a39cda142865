"""Pieces of error messages, and the checks of plain options."""

import difflib
import numbers
from collections.abc import Collection, Iterable
from itertools import islice
from typing import Any

GIVEN = "(given)"  # Stands for a setting that is too long to show, such as an array.


class NothingToCompareError(ValueError):
    """A question that this design cannot answer, though it can answer others."""


def listing(items: Collection[Any], most: int = 8) -> str:
    shown = ", ".join(repr(str(item)) for item in islice(items, most))
    return shown + (f" and {len(items) - most} more" if len(items) > most else "")


def unknown(what: str, name: Any, known: Iterable[Any]) -> ValueError:
    choices = [str(choice) for choice in known]
    close = difflib.get_close_matches(str(name), choices, n=1)
    if close:
        return ValueError(f"There is no {what} {name!r}. Did you mean {close[0]!r}?")
    return ValueError(
        f"There is no {what} {name!r}. The choices are: {listing(choices) or 'none'}."
    )


def check_choice(option: str, value: Any, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{option} must be one of {listing(choices)}, not {value!r}.")


def check_whole(option: str, value: Any, low: int, high: int) -> None:
    if not isinstance(value, numbers.Integral) or not low <= int(value) <= high:
        raise ValueError(f"{option} must be a whole number from {low} to {high}, not {value!r}.")


def check_fraction(option: str, value: float) -> None:
    if not 0 < value < 1:
        raise ValueError(f"{option} must be between 0 and 1, not {value!r}.")


def check_threshold(value: float) -> None:
    if not 0 <= value < float("inf"):
        raise ValueError(f"min_log2_fold_change must be 0 or more, not {value!r}.")


def check_window(window: Any) -> None:
    is_pair = isinstance(window, Collection) and len(window) == 2
    if window is not None and not (is_pair and window[0] < window[1]):
        shown = f"({', '.join(map(str, window))})" if is_pair else repr(window)
        raise ValueError(f"window must be a start and a later end, not {shown}.")
