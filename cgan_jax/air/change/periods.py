"""Which hours are learnt from and which are judged, and whether there are enough of each."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Int

from cgan_jax.air.calendar import period
from cgan_jax.errors import Setting, UserError

YEAR_DAYS = 365
LEARNT_DAYS = 1461  # four years; a site of longer ago is another site
MIN_DAYS_BEFORE = 2 * YEAR_DAYS
MIN_HOURS_AFTER = 240
MIN_SHARE = 0.5  # of a year before the date, a placebo or a month, for its mean to be used
FOLDS, QUARTER_DAYS = 3, 91.3125
UNLEARNT = -1
_HOUR, _DAY = pd.Timedelta(hours=1), pd.Timedelta(days=1)


class Dates(NamedTuple):
    """The first hour of an intervention, and the first and last hour of the span in which it was said to end."""

    since: pd.Timestamp
    until: tuple[pd.Timestamp, pd.Timestamp] | None

    @classmethod
    def parse(cls, since: object, until: object) -> "Dates":
        dates = cls(_span(since, "since")[0], None if until is None else _span(until, "until"))
        if dates.until and dates.until[1] < dates.since:
            raise UserError(f"{until} comes before {since}. Check ", Setting("since"), " and ", Setting("until"), ".")
        return dates


def _span(date: object, setting: str) -> tuple[pd.Timestamp, pd.Timestamp]:
    try:
        first, last = period(str(date), str(date))
    except UserError:
        first = last = None
    if first is None or last is None:
        raise UserError(f"{date!r} is not a date. Write ", Setting(setting), " as 2020-03-23, 2020-03 or 2020.")
    return first, last


class Periods(NamedTuple):
    """The time before an intervention and the time after it."""

    hours: pd.DatetimeIndex  # whole days, from the record's first to the last that is judged
    since: pd.Timestamp

    @classmethod
    def of(cls, measured: pd.Series, dates: Dates) -> "Periods":
        """`measured` has every hour of a record, with NaN in its gaps. Too short a record is refused."""
        first, last = measured.first_valid_index(), measured.last_valid_index()
        for setting, date in (("since", dates.since), ("until", dates.until[0] if dates.until else first)):
            if date > last or (setting == "since" and date < first.normalize()):
                raise UserError(
                    Setting(setting), f" must lie within the record, which runs from {first.date()} to {last.date()}."
                )
        days_before = (dates.since - first.normalize()).days
        if days_before < MIN_DAYS_BEFORE:
            raise UserError(
                f"The record starts {days_before} days before {dates.since.date()}, and two years are needed: one to "
                "compare with, and one for the placebo dates that give the interval. Give earlier files."
            )
        end = min(last, dates.until[1]) if dates.until else last
        periods = cls(pd.date_range(first.normalize(), end.normalize() + _DAY - _HOUR, freq="h", unit="s"), dates.since)
        periods.check(measured.reindex(periods.hours).notna().to_numpy(), "measured")
        return periods

    @property
    def until(self) -> pd.Timestamp:
        """The last day that is judged."""
        return self.hours[-1].normalize()

    @property
    def day(self) -> int:
        """The place of `since` among the days."""
        return (self.since - self.hours[0]).days

    @property
    def learnt_days(self) -> slice:
        return slice(max(0, self.day - LEARNT_DAYS), self.day)

    @property
    def learnt(self) -> slice:
        """Of the hours."""
        return slice(24 * self.learnt_days.start, 24 * self.day)

    @property
    def year_before(self) -> slice:
        return slice(24 * (self.day - YEAR_DAYS), 24 * self.day)

    @property
    def after(self) -> slice:
        return slice(24 * self.day, len(self.hours))

    def folds(self) -> Int[np.ndarray, " hours"]:
        """Whole quarters go to the folds in turn, so that each season falls in another fold each year."""
        days_back = self.day - 1 - np.arange(len(self.hours)) // 24
        is_learnt = (days_back >= 0) & (days_back < LEARNT_DAYS)
        return np.where(is_learnt, days_back // QUARTER_DAYS % FOLDS, UNLEARNT).astype(int)

    def check(self, usable: Bool[np.ndarray, " hours"], quality: str) -> None:
        """Refuse unless enough hours are `usable`. `quality` says in a message what makes them so."""
        after = usable[self.after]
        if after.sum() < MIN_HOURS_AFTER:
            raise UserError(
                f"Too few hours from {self.since.date()} to {self.until.date()} are {quality}: {after.sum():,} of "
                f"{len(after):,}. At least {MIN_HOURS_AFTER} are needed. Give more data, or a later ",
                Setting("until"),
                ".",
            )
        for years_back, name in enumerate(["the year before", "the second year before"]):
            end = 24 * (self.day - years_back * YEAR_DAYS)
            share = usable[end - 24 * YEAR_DAYS : end].mean()
            if share < MIN_SHARE:
                raise UserError(
                    f"Only {share:.0%} of the hours in {name} {self.since.date()} are {quality}. Two years are needed "
                    "before that date, each with half of its hours. Give more data."
                )
