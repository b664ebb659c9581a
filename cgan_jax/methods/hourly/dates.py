"""What the network is told of a date and an hour, and where in the record a date outside it is taken to lie."""

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from cgan_jax.data.calendar import Calendar

YEAR_DAYS = 365.25
MIN_YEAR_DAYS = 30  # a year with fewer, such as a mistyped one, is no part of the record's span
DRIFT_WAVES = 4
DAY_FEATURES = 7 + 1 + 4 + DRIFT_WAVES

_ANGLES = 2 * np.pi * np.outer(np.arange(24) / 24, [1, 2])
HOUR_FEATURES = np.column_stack([np.eye(24), np.sin(_ANGLES), np.cos(_ANGLES)]).astype(np.float32)

DayNumbers = Int[np.ndarray, " *shape"]  # days since 1970


def day_numbers(dates: pd.DatetimeIndex) -> DayNumbers:
    return dates.to_numpy("datetime64[D]").astype(int)


def dates_of(days: Int[np.ndarray, " days"]) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(days.astype("datetime64[D]"))


def years_of(days: DayNumbers) -> DayNumbers:
    return days.astype("datetime64[D]").astype("datetime64[Y]").astype(int) + 1970


class Span:
    """The stretch of time that some days cover."""

    def __init__(self, days: Int[np.ndarray, " days"]) -> None:
        years, counts = np.unique(years_of(days), return_counts=True)
        self.years = years[counts >= min(MIN_YEAR_DAYS, counts.max())]
        self.days = days[np.isin(years_of(days), self.years)]
        self.first, self.last = self.days[0], self.days[-1]

    def holds(self, days: DayNumbers) -> np.ndarray:
        return (self.first <= days) & (days <= self.last)

    def within(self, days: DayNumbers, year: DayNumbers | int | None = None) -> DayNumbers:
        """The same time of year inside the span, in `year` or as near to it as can be."""
        if year is not None:
            days = days + _days_in(year - years_of(days))
        days = days - _days_in(np.ceil(np.maximum(days - self.last, 0) / YEAR_DAYS))
        days = days + _days_in(np.ceil(np.maximum(self.first - days, 0) / YEAR_DAYS))
        return self.wrapped(days)  # a span of under a year may lack that time

    def on_weekdays_of(self, days: DayNumbers, wanted: DayNumbers) -> DayNumbers:
        """The days of the span nearest to `days` that fall on the weekdays of `wanted`."""
        days = days + (wanted - days + 3) % 7 - 3
        return days + 7 * (days < self.first) - 7 * (days > self.last)

    def wrapped(self, days: DayNumbers) -> DayNumbers:
        return self.first + (days - self.first) % (self.last - self.first + 1)

    def drift(self, days: DayNumbers) -> Float[np.ndarray, "*shape waves"]:
        """Slow waves over the span, by which the network follows a site's drift. There is one for each year."""
        waves = np.arange(1, DRIFT_WAVES + 1)
        position = np.searchsorted(self.days, days) / len(self.days)
        return np.cos(np.pi * position[..., None] * waves) * (waves <= len(self.days) / YEAR_DAYS - 0.5)


def _days_in(years: np.ndarray) -> DayNumbers:
    return np.round(years * YEAR_DAYS).astype(int)


def day_features(
    days: DayNumbers, calendar: Calendar, drift: Float[np.ndarray, "*shape waves"]
) -> Float[np.ndarray, "*shape features"]:
    """The weekday, whether people work, the time of year, and the drift."""
    distinct, places = np.unique(days, return_inverse=True)
    dates = dates_of(distinct)
    angles = 2 * np.pi * np.outer(dates.day_of_year / YEAR_DAYS, [1, 2])
    working = calendar.labels(dates) % 2
    table = np.column_stack([np.eye(7)[dates.day_of_week], working, np.sin(angles), np.cos(angles)])
    return np.concatenate([table[places.reshape(days.shape)], drift], axis=-1, dtype=np.float32)
