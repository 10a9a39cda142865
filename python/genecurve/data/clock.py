"""Models work on numbers. A clock turns the user's times into those, and back."""

import datetime
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .time_labels import SECONDS, parse_dates, parse_durations


@dataclass(frozen=True)
class Clock:
    """
    Attributes
    ----------
    unit
        Such as "hours". It is empty for plain numbers.
    origin, zone
        For dates: the first in ISO form, from which days are counted, and its time zone.
    """

    unit: str = ""
    origin: str | None = None
    zone: str | None = None

    def numbers(self, times: Any) -> np.ndarray:
        """From times given in any form that the fit's own could have had."""
        given = as_temporal(pd.Index(np.ravel(times) if np.ndim(times) != 1 else times))
        if given.inferred_type == "string" and self.unit:
            dates = parse_dates(list(given)) if self.origin else None
            if dates is None:
                return parse_durations(list(given), self.unit)[0]
            given = dates
        if isinstance(given, pd.DatetimeIndex):
            if self.origin is None:
                raise ValueError("This fit's times are not dates, so give times as numbers.")
            if (given.tz is None) != (self.zone is None):
                given = given.tz_localize(self.zone)
            given = given - pd.Timestamp(self.origin)
        if isinstance(given, pd.TimedeltaIndex):
            if self.unit not in SECONDS:
                raise ValueError("This fit's times have no unit, so give times as numbers.")
            return given.total_seconds().to_numpy() / SECONDS[self.unit]
        try:
            return given.to_numpy(dtype=float, na_value=np.nan)
        except ValueError:
            raise ValueError(f"This fit's times are plain numbers, unlike {times!r}.") from None

    def shown(self, times: Any) -> Any:
        """As dates if the user gave dates."""
        if self.origin is None:
            return times
        milliseconds = np.round(np.asarray(times, dtype=float) * SECONDS[self.unit] * 1000)
        # An unbounded interval has no date.
        steps = np.where(np.abs(milliseconds) < 2**52, milliseconds, np.nan).astype("m8[ms]")
        dates = pd.Timestamp(self.origin).as_unit("ms") + pd.TimedeltaIndex(steps)
        return dates.tz_convert(self.zone) if self.zone else dates

    def without_dates(self, table: pd.DataFrame) -> pd.DataFrame:
        """A fit's table with numbers again where it shows dates."""
        dated = [name for name in table if self.origin and table[name].dtype.kind == "M"]
        return table.assign(**{name: self.numbers(table[name]) for name in dated})

    def span(self, first: float, last: float) -> str:
        if self.origin:
            return " to ".join(self.shown([first, last]).astype(str))
        return f"{first:g} to {last:g} {self.unit}".strip()

    def label(self, name: str) -> str:
        """For an axis of the numbers."""
        if self.origin:
            return f"{self.unit} since {self.origin.removesuffix('T00:00:00')}"
        return name if self.unit.rstrip("s") in name.casefold() else f"{name} ({self.unit})"


def as_temporal(values: pd.Index) -> pd.Index:
    """Periods, and Python's own dates and durations, as pandas' dates and durations."""
    if isinstance(values, pd.CategoricalIndex):
        values = pd.Index(np.asarray(values))
    if isinstance(values, pd.PeriodIndex):
        return values.to_timestamp()
    if values.dtype != object:
        return values
    example = next(iter(values.dropna()), None)
    if isinstance(example, datetime.date):
        has_zone = getattr(example, "tzinfo", None) is not None
        # Nanoseconds would not reach back before 1677.
        return pd.to_datetime(values, utc=True) if has_zone else values.astype("M8[us]")
    return pd.to_timedelta(values) if isinstance(example, datetime.timedelta) else values
