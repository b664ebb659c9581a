"""Which days are learnt from and which are judged, and whether there are enough of each."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float

from cgan_jax.air.calendar import period
from cgan_jax.air.change.regression import Columns, fit
from cgan_jax.air.change.site import MIN_SHARE, covered
from cgan_jax.errors import UserError

YEAR_DAYS, QUARTER_DAYS = 365, 91.3125
LEARNT_DAYS = 1461  # four years; a site of longer ago is another site
MIN_DAYS_BEFORE = 2 * YEAR_DAYS
MIN_DAYS_AFTER = 10
FOLDS = 5  # to which the quarters go in turn, so that each season falls in another fold each year
DAY = pd.Timedelta(days=1)


class Dates(NamedTuple):
    """An intervention's first day, and the first and last day of the span in which it was said to end."""

    since: pd.Timestamp
    until: tuple[pd.Timestamp, pd.Timestamp] | None

    @classmethod
    def parse(cls, since: object, until: object) -> "Dates":
        dates = cls(_span(since, "since")[0], None if until is None else _span(until, "until"))
        if dates.until and dates.until[1] < dates.since:
            raise UserError(f"{until} comes before {since}. Check `since` and `until`.")
        return dates

    def days_of(self, days: pd.DatetimeIndex) -> pd.DatetimeIndex:
        """A record's days, up to the last that is judged. Too short a record is refused."""
        first, last = days[0], days[-1]
        within = f"must lie within the record, which runs from {first.date()} to {last.date()}."
        if not first <= self.since <= last:
            raise UserError(f"`since` {within}")
        if self.until and self.until[0] > last:
            raise UserError(f"`until` {within}")
        if (before := (self.since - first).days) < MIN_DAYS_BEFORE:
            raise UserError(
                f"The record starts {before} days before {self.since.date()}, and two years are needed: one to "
                "compare with, and one for the placebo dates that give the interval. Give earlier files."
            )
        return days[days <= self.until[1]] if self.until else days

    def before(self, days: int) -> slice:
        return slice(self.since - days * DAY, self.since - DAY)


def _span(date: object, setting: str) -> tuple[pd.Timestamp, pd.Timestamp]:
    try:
        first, last = period(str(date), str(date))
    except UserError:
        first = last = None
    if first is None or last is None:
        raise UserError(f"{date!r} is not a date. Write `{setting}` as 2020-03-23, 2020-03 or 2020.")
    return first, last.normalize()


class Periods(NamedTuple):
    """Places among consecutive `dates`."""

    dates: pd.DatetimeIndex
    since: pd.Timestamp

    @property
    def day(self) -> int:
        """That of `since`."""
        return (self.since - self.dates[0]).days

    @property
    def learnt(self) -> slice:
        return slice(max(0, self.day - LEARNT_DAYS), self.day)

    @property
    def year_before(self) -> slice:
        return slice(self.day - YEAR_DAYS, self.day)

    @property
    def after(self) -> slice:
        return slice(self.day, None)

    def check(self, measured: pd.Series, quality: str) -> None:
        """Refuse unless enough days have a mean. `quality` says in a message what such a day needs."""
        after = measured.iloc[self.after]
        if after.count() < MIN_DAYS_AFTER:
            raise UserError(
                f"Too few days from {self.since.date()} to {self.dates[-1].date()} are {quality}: {after.count()} of "
                f"{len(after):,}. At least {MIN_DAYS_AFTER} are needed. Give more data, or a later `until`."
            )
        years = covered(measured)[self.day - MIN_DAYS_BEFORE : self.day].reshape(2, -1).mean(axis=1)
        for share, name in zip(years, ["the second year before", "the year before"], strict=True):
            if share < MIN_SHARE:
                raise UserError(
                    f"Only {share:.0%} of the days in {name} {self.since.date()} are {quality}. Two years are needed "
                    "before that date, each with half of its days. Give more data."
                )
        if not measured.iloc[self.year_before].mean() > 0:
            raise UserError(f"The year before {self.since.date()} has no mean above zero to compare with.")

    def expected(self, columns: Columns, measured: Float[np.ndarray, " days"]) -> Float[np.ndarray, " days"]:
        """Each day's mean by a fit that has not seen its quarter, nor anything from the date on (cross-fitting).

        So the years before the date are judged just as the time after it is.
        """
        days_back = self.day - 1 - np.arange(len(self.dates))
        is_learnt = (days_back >= 0) & (days_back < LEARNT_DAYS) & np.isfinite(measured)
        folds = np.where(is_learnt, days_back // QUARTER_DAYS % FOLDS, -1)
        expected = np.empty(len(measured))
        for fold in np.unique(folds):
            learnt, left_out = is_learnt & (folds != fold), folds == fold
            weights = fit(columns, measured, learnt)
            expected[left_out] = np.abs(measured[learnt]).mean() * np.exp(columns[left_out] @ weights)
        return np.where(np.isfinite(measured), expected, np.nan)
