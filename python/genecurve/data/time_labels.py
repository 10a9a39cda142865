"""Times written as text: `0h`, `30 min`, `day 7`, `ZT4`, `E12.5`, `2024-03-01`."""

import re
import warnings
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

SECONDS = {
    "seconds": 1,
    "minutes": 60,
    "hours": 3600,
    "days": 86_400,
    "weeks": 7 * 86_400,
    "months": 365.25 / 12 * 86_400,
    "years": 365.25 * 86_400,
}
_SPELLINGS = {
    "seconds": "s sec secs second seconds",
    "minutes": "min mins minute minutes",
    "hours": "h hr hrs hour hours hpi hpf hpt zt ct",
    "days": "d day days dpi dpf dpt dpc div e p",
    "weeks": "w wk wks week weeks wpi wpc pcw",
    "months": "mo month months",
    "years": "y yr yrs year years",
    "m": "m",  # Minutes or months.
    "": "t tp time timepoint",
}
_UNIT_OF_WORD = {word: unit for unit, words in _SPELLINGS.items() for word in words.split()}
# Embryonic days count from conception and postnatal days from birth.
_OWN_ORIGINS = ("e", "p")
_NUMBER = r"(?:\d+(?:[.,]\d+)?|\.\d+)"
_WORD_FIRST = re.compile(rf"([a-z]+)[ _.=]*([-+]?{_NUMBER})")
_PART = re.compile(rf"({_NUMBER})[ _-]?([a-z]+)\.? *")
_NUMBER_FIRST = re.compile(rf"(?:t|time)?[ _=]*([-+]?)((?:{_PART.pattern})+)")
# pandas and Python write durations as "1 days 06:00:00".
_CLOCK = re.compile(r"(?:(\d+) days?,? )?(\d+):([0-5]\d)(?::([0-5]\d))?")
# Excel's, which pandas does not guess.
_SHORT_YEARS = ("%d/%m/%y", "%m/%d/%y", "%d.%m.%y", "%d-%b-%y")


class TimeLabelError(ValueError):
    """Completes "has {label}, which ..."."""

    def __init__(self, label: str, problem: str) -> None:
        super().__init__(f"The time {label!r} {problem}.")
        self.label, self.problem = label, problem


class _Amount(NamedTuple):
    number: float
    word: str  # A key of _UNIT_OF_WORD.


def has_unit(label: str) -> bool:
    return _amounts(label) is not None


def parse_durations(labels: Sequence[str], unit: str | None = None) -> tuple[np.ndarray, str]:
    """The labels as numbers in `unit` or, by default, in the unit that most of them use."""
    # In day-1, day-2 and day-3 the hyphen joins. Beside D0 and D7, D-1 is the day before.
    if len(labels) > 1 and all(re.fullmatch(r"[^\W\d]+-.*", label) for label in labels):
        labels = [label.replace("-", " ", 1) for label in labels]
    parsed = {label: _amounts(label) for label in labels}
    for label, amounts in parsed.items():
        if amounts is None and not re.fullmatch(r"\s*0+([.,]0*)?\s*", label):
            bare = re.fullmatch(rf"\s*[-+]?{_NUMBER}\s*", label)
            problem = "has no unit, unlike the rest" if bare else "is not a number, date or time"
            raise TimeLabelError(label, problem)
    words = [amount.word for amounts in parsed.values() for amount in amounts or []]
    units = {word: _UNIT_OF_WORD[word] for word in words}
    others = {*units.values(), *filter(None, [unit])} - {"m"}
    if "m" in units and others and others <= {"seconds", "minutes", "hours"}:
        units["m"] = "minutes"
    elif "m" in units and others and others <= {"months", "years"}:
        units["m"] = "months"
    if unit is None:
        uses = Counter(units[word] for word in words)
        unit = max(uses, key=lambda name: (uses[name], SECONDS.get(name, 0)), default="")

    def number(label: str) -> float:
        total = 0.0
        for amount, word in parsed[label] or []:
            own = units[word]
            convertible = own == unit or {own, unit} <= set(SECONDS)
            if not convertible or (word in _OWN_ORIGINS and len(units) > 1):
                raise TimeLabelError(label, "cannot be put on one scale with the rest")
            total += amount if own == unit else amount * SECONDS[own] / SECONDS[unit]
        return total

    return np.array([number(label) for label in labels]), unit


def _amounts(label: str) -> list[_Amount] | None:
    """The parts that add up to a label such as "1h 30min", or None if it is not a time."""
    text, amounts = label.strip().casefold(), []
    if clock := _CLOCK.fullmatch(text):
        days, *parts = (int(part or 0) for part in clock.groups())
        return [_Amount(24 * days + sum(part / 60**i for i, part in enumerate(parts)), "h")]
    if found := _WORD_FIRST.fullmatch(text):
        amounts = [_Amount(float(found[2].replace(",", ".")), found[1])]
    elif len(text) < 40 and (found := _NUMBER_FIRST.fullmatch(text)):
        for number, word in _PART.findall(found[2]):
            amounts.append(_Amount(float(found[1] + number.replace(",", ".")), word))
    known = amounts and all(amount.word in _UNIT_OF_WORD for amount in amounts)
    return amounts if known else None


def parse_dates(labels: Sequence[str]) -> pd.DatetimeIndex | None:
    """None unless all are dates. Day and month must not be open to two readings."""
    text = pd.Index(labels).str.strip()
    if re.match(r"\d{4}[-/]\d\d?([-/]\d|$)", text[0]):
        with suppress(ValueError):
            zoned = text.str.contains(r":\d\d(?:Z|[-+]\d\d:?\d\d)$").any()
            return pd.to_datetime(text, format="ISO8601", utc=bool(zoned))
    with warnings.catch_warnings(action="ignore"):
        guesses = [guess_datetime_format(text[0], dayfirst=first) for first in (True, False)]
    readings = []
    for layout in filter(None, guesses if any(guesses) else _SHORT_YEARS):
        with suppress(ValueError):
            if re.search("%[yY]", layout) and re.search("%[mbB]", layout):
                readings.append(pd.to_datetime(text, format=layout))
    if len(readings) == 2 and not readings[0].equals(readings[1]):
        label = labels[int(np.argmax(readings[0] != readings[1]))]
        raise TimeLabelError(label, "may have the day or the month first; write it as 2024-03-31")
    return readings[0] if readings else None


def time_order(levels: pd.Index) -> np.ndarray:
    """The positions that put the levels that are times in order. Others, such as "ctrl", stay."""
    return _time_order(tuple(levels)) if levels.dtype.kind == "O" else np.arange(len(levels))


@lru_cache(maxsize=64)  # Every evaluation of a curve asks again, and parsing dates is slow.
def _time_order(given: tuple[Any, ...]) -> np.ndarray:
    levels = pd.Index(given, dtype=object, tupleize_cols=False)
    places = [i for i, level in enumerate(levels) if isinstance(level, str) and has_unit(level)]
    order = np.arange(len(levels))
    with suppress(TimeLabelError):
        if len(places) > 1:
            times = parse_durations(list(levels[places]))[0]
            order[places] = order[places][np.argsort(times, kind="stable")]
        elif levels.inferred_type == "string" and (dates := parse_dates(list(levels))) is not None:
            order = dates.argsort()
    return order
