"""A record's whole days as `Arrays`: their labels are the classes of day, and their groups are weeks."""

from dataclasses import replace

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from cgan_jax.air.calendar import CLASS_NAMES, Calendar, week_numbers
from cgan_jax.air.channel import MIN_DAY_HOURS, Channel, by_day
from cgan_jax.air.record import Record
from cgan_jax.arrays import Arrays
from cgan_jax.config import DataConfig, ModelConfig
from cgan_jax.errors import UserError, listing
from cgan_jax.tails import CUBE_ROOT

MIN_CLASS_DAYS = 4
FIRST_MONDAY = np.datetime64("1900-01-01", "s")


class Days(Arrays):
    """`Arrays` of days, as a metric of your own gets them. A day's number counts the days since 1 January 1900."""

    @classmethod
    def on(cls, dates: pd.DatetimeIndex, hours: Float[np.ndarray, "days 24 *channels"], calendar: Calendar) -> "Days":
        numbers = np.asarray((dates - FIRST_MONDAY).days)
        return replace(cls.unchecked(hours, calendar.labels(dates), CLASS_NAMES, groups=numbers // 7), numbers=numbers)

    @property
    def dates(self) -> pd.DatetimeIndex:
        """Each day's date."""
        return pd.DatetimeIndex(FIRST_MONDAY + self.numbers.astype("timedelta64[D]"), name="date")


def days_of(record: Record, config: DataConfig) -> Days:
    """The days on which some channel has all 24 values, measured or filled. Any other channel is NaN on them."""
    hours = np.stack([by_day(channel.values).to_numpy() for channel in record.targets], axis=2)
    days = Days.on(record.hours[::24], hours, Calendar.of(config))
    days = replace(days, folds=hour_folds(record, config)[::24], names=tuple(record.columns), title=record.title)
    usable = np.isfinite(hours).all(1)
    for label in np.unique(days.labels):
        for is_usable in usable.T:
            # A class must be left in training whichever fold is held out.
            dealt = days.folds[is_usable & (days.labels == label)]
            if len(dealt) < MIN_CLASS_DAYS or len(set(dealt)) == 1:
                is_usable[days.labels == label] = False
    return _where(days, usable)


def scorable(days: Days, record: Record) -> Days:
    """Days with a short gap bridged are scored, and days rebuilt from neighbours are not."""
    least = [MIN_DAY_HOURS if channel.origin.neighbours else 0 for channel in record.targets]
    measured = np.column_stack([measured_hours(days, channel) for channel in record.targets])
    return _where(days, np.isfinite(days.samples).all(1) & (measured >= least))


def _where(days: Days, is_kept: np.ndarray) -> Days:
    return days.with_samples(np.where(is_kept[:, None], days.samples, np.nan))[np.flatnonzero(is_kept.any(1))]


def measured_hours(days: Days, channel: Channel) -> Int[np.ndarray, " days"]:
    return by_day(channel.measured).sum(axis=1).reindex(days.dates).to_numpy()


def hour_folds(record: Record, config: DataConfig) -> Int[np.ndarray, " hours"]:
    """The weeks that have any value are dealt into folds.

    No day is dropped first, so recipes that fill gaps differently hold out the same weeks.
    """
    weeks = week_numbers(record.hours[::24])
    has_value = np.any([by_day(channel.values).notna().any(axis=1) for channel in record.targets], axis=0)
    return np.repeat(np.searchsorted(np.unique(weeks[has_value]), weeks) % config.fold_count, 24)


def fixed_root(channel: Channel, model: ModelConfig) -> float | None:
    """The user's root, or a pollutant's. None leaves the choice to the values that a run learns from."""
    return model.root or (CUBE_ROOT if channel.is_pollutant else None)


def check_trainable(days: Days, config: DataConfig) -> None:
    """Of one channel."""
    if len(days) < config.min_days:
        raise UserError(
            f"The record has {len(days)} usable days, and training needs {config.min_days}; a year or more is better. "
            "Add files, or train one station at a time and extend it from nearby ones with `network`. "
            "`cgan-jax inspect` shows what was dropped."
        )
    if config.days_per_class and not days.counts.all():
        raise UserError(
            f"This config draws days from every class, and the record has too few of: "
            f"{listing(days.classes[days.counts == 0])}. Give a whole year, or use the default config."
        )
    if (days.values == np.median(days.values)).mean() > 0.95:
        raise UserError(
            f"Nearly every value is {np.median(days.values):g}, so there is nothing to learn. Check the column."
        )
