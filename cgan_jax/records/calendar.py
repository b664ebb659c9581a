"""The eight classes of day: four seasons, by weekend or working day."""

import re
from dataclasses import dataclass

import holidays
import numpy as np
import pandas as pd

from cgan_jax.config import DataConfig
from cgan_jax.errors import UserError

SEASONS = ("winter", "spring", "summer", "autumn")
DAY_TYPES = ("weekend", "working")
CLASSES = tuple((season, day_type) for season in SEASONS for day_type in DAY_TYPES)
CLASS_NAMES = tuple(" ".join(pair) for pair in CLASSES)


@dataclass(frozen=True)
class Calendar:
    season_start: int = 1
    southern: bool = False
    region: str | None = None

    @classmethod
    def of(cls, config: DataConfig) -> "Calendar":
        return cls(config.season_start, config.hemisphere == "south", config.holidays)

    def labels(self, dates: pd.DatetimeIndex) -> np.ndarray:
        """Each date's place in CLASSES."""
        month = dates.month - (dates.day < self.season_start)
        season = (month % 12 // 3 + 2 * self.southern) % 4
        return np.asarray(2 * season + self._working(dates), int)

    def shares(self) -> np.ndarray:
        """Each class's share of the 28 years after which weekdays and leap days repeat."""
        return np.bincount(labels := self.labels(pd.date_range("2001", "2028-12-31")), minlength=8) / len(labels)

    def _working(self, dates: pd.DatetimeIndex) -> np.ndarray:
        if not self.region:
            return np.asarray(dates.day_of_week < 5)
        country, *region = re.split("[-_]", self.region.strip().upper(), maxsplit=1)
        try:
            known = holidays.country_holidays(country, subdiv=next(iter(region), None), years=set(dates.year))
        except NotImplementedError as error:
            raise UserError(
                f"No holidays are known for {self.region}. Use ISO codes, such as ES, ES-MD or GB-ENG."
            ) from error
        return np.array([known.is_working_day(date) for date in dates.date], bool)


def week_numbers(dates: pd.DatetimeIndex) -> np.ndarray:
    """Weeks run from Monday to Sunday."""
    return np.asarray((dates - pd.Timestamp("1900-01-01")).days // 7)


def period(start: str | None, end: str | None, flags: str) -> tuple[pd.Timestamp | None, pd.Timestamp | None]:
    """The first and last hour of a span given as years, months or days."""
    spans = []
    for text in (start, end):
        try:
            if text and not re.fullmatch(r"\d{4}([-/]\d\d?){0,2}", text := str(text).removesuffix(" 00:00:00")):
                raise ValueError
            spans.append(pd.Period(text) if text else None)
        except ValueError as error:
            raise UserError(f"{text} is not a date. Write {flags} as 2030-01-31, 2030-01 or 2030.") from error
    first = spans[0] and spans[0].start_time
    last = spans[1] and spans[1].end_time.floor("h")
    if first and last and last < first:
        raise UserError(f"{end} comes before {start}. Check {flags}.")
    return first, last
