"""The eight classes of day: four seasons, by weekend or working day."""

import contextlib
import logging
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import holidays
import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int
from numpy.typing import ArrayLike

from cgan_jax.air.names import key
from cgan_jax.config import DataConfig
from cgan_jax.errors import UserError, listing

SEASONS = ("winter", "spring", "summer", "autumn")
DAY_TYPES = ("weekend", "working")
CLASSES = tuple((season, day_type) for season in SEASONS for day_type in DAY_TYPES)
CLASS_NAMES = tuple(" ".join(pair) for pair in CLASSES)
HOUR_COLUMNS = [f"h{hour:02}" for hour in range(24)]
MAX_LOST_HOLIDAYS = 2  # a year, from which a country's own calendar will not do for its regions
_SAMPLE_YEARS = range(2015, 2025)  # fixed, so that a country is taken or refused whatever the record's dates
log = logging.getLogger("cgan_jax")


@dataclass(frozen=True)
class Calendar:
    season_start: int = 1
    southern: bool = False
    region: str | None = None

    @classmethod
    def of(cls, config: DataConfig) -> "Calendar":
        return cls(config.season_start, config.hemisphere == "south", config.holidays)

    def check(self, dates: pd.DatetimeIndex) -> None:
        """Refuse dates whose holidays are not known. It is for new input: a stored record opens as it was trained."""
        if not self.region or dates.empty:
            return
        known, first, last = _holidays(self.region, ()), dates.year.min(), dates.year.max()
        if first < known.start_year or last > known.end_year:
            raise UserError(
                f"The holidays of {self.region} are known from {known.start_year} to {known.end_year}, and not in "
                f"{first if first < known.start_year else last}. Keep to those years, or do without `data.holidays`."
            )

    def check_region(self) -> None:
        """Refuse a country whose calendar lacks holidays that most of its regions keep, as GB lacks Easter Monday.

        It is for a new analysis or workdir: a stored one goes on with the calendar that it has.
        """
        if not self.region or (whole := _holidays(self.region, _SAMPLE_YEARS)).subdiv:
            return
        if not (lost := _kept_by_most_regions(whole)):
            return
        lacking = (
            f"{whole.country} alone lacks holidays that most of its regions keep, such as {lost.most_common(1)[0][0]}"
        )
        if lost.total() < MAX_LOST_HOLIDAYS * len(_SAMPLE_YEARS):
            log.warning("%s. They count as working days unless a region is named.", lacking)
            return
        regions = [f"{whole.country}-{name}" for name in whole.subdivisions]
        raise UserError(
            f"{lacking}. Name the region, as in `data.holidays={regions[0]!r}`. There are {listing(regions)}."
        )

    def shares(self) -> Float[np.ndarray, " classes"]:
        """Each class's share of the 28 years after which weekdays and leap days repeat."""
        first = max(2001, _holidays(self.region, ()).start_year) if self.region else 2001
        labels = self.labels(pd.date_range(f"{first}-01-01", f"{first + 27}-12-31"))
        return np.bincount(labels, minlength=len(CLASSES)) / len(labels)

    def labels(self, dates: pd.DatetimeIndex) -> Int[np.ndarray, " dates"]:
        """Each date's place in CLASSES."""
        month = dates.month - (dates.day < self.season_start)
        season = (month % 12 // 3 + 2 * self.southern) % 4
        return np.asarray(2 * season + self._working(dates), int)

    def _working(self, dates: pd.DatetimeIndex) -> Bool[np.ndarray, " dates"]:
        if not self.region:
            return np.asarray(dates.day_of_week < 5)
        known = _holidays(self.region, dates.year.unique().tolist())
        return np.array([known.is_working_day(date) for date in dates.date], bool)


def _holidays(region: str, years: Iterable[int]) -> holidays.HolidayBase:
    """Those of a country, or of its part by code or name, as in ES, ES-MD, ES-Barcelona or de-bayern."""
    country, *part = re.split("[-_]", region.strip(), maxsplit=1)
    try:
        whole = holidays.country_holidays(country.upper())
    except NotImplementedError as error:
        raise UserError(f"No holidays are known for {region}. Use ISO codes, such as ES, ES-MD or GB-ENG.") from error
    parts = {key(name): name for name in (*whole.subdivisions_aliases, *whole.subdivisions)}
    if part and key(part[0]) not in parts:
        known = listing([whole.country, *(f"{whole.country}-{name}" for name in whole.subdivisions)])
        raise UserError(f"No holidays are known for {region}. Choose from {known}.")
    return holidays.country_holidays(whole.country, subdiv=parts[key(part[0])] if part else None, years=years)


def _kept_by_most_regions(whole: holidays.HolidayBase) -> Counter[str]:
    """The country's working days that are holidays in over half of its regions, counted by name."""
    regions = [
        holidays.country_holidays(whole.country, name, whole.years, language="en_US") for name in whole.subdivisions
    ]
    names = {date: name for region in regions for date, name in region.items() if whole.is_working_day(date)}
    return Counter(name for date, name in names.items() if 2 * sum(date in region for region in regions) > len(regions))


def harmonics(turns: ArrayLike, count: int) -> Float[np.ndarray, "... 2*count"]:
    """Fourier terms of fractions t of a cycle, as columns: sin(2πkt) for k = 1 to `count`, and then cos(2πkt)."""
    angles = 2 * np.pi * np.multiply.outer(np.asarray(turns, float), np.arange(1, count + 1))
    return np.concatenate([np.sin(angles), np.cos(angles)], axis=-1)


def week_numbers(dates: pd.DatetimeIndex) -> np.ndarray:
    """Weeks run from Monday to Sunday."""
    return np.asarray((dates - pd.Timestamp("1900-01-01")).days // 7)


def period(start: str | None, end: str | None) -> tuple[pd.Timestamp | None, pd.Timestamp | None]:
    """The first and last hour of a span given as years, months or days."""
    first = _span(start, "start").start_time if start else None
    last = _span(end, "end").end_time.floor("h") if end else None
    if first and last and last < first:
        raise UserError(f"{end} comes before {start}. Check `start` and `end`.")
    return first, last


def _span(date: object, setting: str) -> pd.Period:
    text = str(date).removesuffix(" 00:00:00")
    with contextlib.suppress(ValueError):
        if re.fullmatch(r"\d{4}([-/]\d\d?){0,2}", text):
            return pd.Period(text)
    raise UserError(f"{text} is not a date. Write `{setting}` as 2030-01-31, 2030-01 or 2030.")
