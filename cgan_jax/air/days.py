"""Labelled days, real or generated, and the rows that each run may train on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from cgan_jax.air.calendar import CLASS_NAMES, CLASSES, Calendar, week_numbers
from cgan_jax.air.channel import MIN_DAY_HOURS, Channel, by_day
from cgan_jax.air.record import Record
from cgan_jax.config import DataConfig
from cgan_jax.errors import Setting, UserError, listing

MIN_CLASS_DAYS = 4
JUDGING_FOLDS = 5  # a model that holds nothing out is still judged a fifth at a time
NO_FOLD = -1  # of a day that no run holds out, and of a run that holds out no day
FIRST_MONDAY = np.datetime64("1900-01-01", "s")
# Whole weeks and whole years, and more days than any series has: members that lie this far apart never meet.
MEMBER_DAYS = 10_227 * 100
_COLUMNS = ("values", "labels", "conditions", "numbers", "weeks", "folds", "measured_hours")


@dataclass(frozen=True, repr=False)
class Days:
    """Labelled samples of one length: a record's whole days, generated days, or the rows of any array.

    Attributes:
        values: The samples, [days, length].
        labels: Each one's class, as a whole number.
        conditions: Each one's continuous conditions, [days, k]. Only arrays have any.
        numbers: The days since FIRST_MONDAY. Samples without dates are numbered as they come.
        weeks: What is held out together. Without dates these are the given groups, or seven samples in a row.
    """

    values: Float[np.ndarray, "days length"]
    labels: Int[np.ndarray, " days"]
    conditions: Float[np.ndarray, "days k"]
    numbers: Int[np.ndarray, " days"]
    weeks: Int[np.ndarray, " days"]
    folds: Int[np.ndarray, " days"]
    measured_hours: Int[np.ndarray, " days"]
    dated: bool = False
    rebuilt: bool = False  # in part, from neighbours

    @classmethod
    def undated(
        cls,
        values: Float[np.ndarray, "days length"],
        labels: Int[np.ndarray, " days"],
        conditions: Float[np.ndarray, "days k"] | None = None,
        groups: Int[np.ndarray, " days"] | None = None,
    ) -> "Days":
        count = len(values)
        return cls(
            values,
            labels,
            conditions=np.empty((count, 0)) if conditions is None else conditions,
            numbers=np.arange(count),
            weeks=np.arange(count) // 7 if groups is None else groups,
            folds=np.full(count, NO_FOLD),
            measured_hours=np.zeros(count, int),
        )

    @classmethod
    def on(cls, dates: pd.DatetimeIndex, values: Float[np.ndarray, "days 24"], calendar: Calendar) -> "Days":
        days = replace(cls.undated(values, calendar.labels(dates)), dated=True)
        return days._numbered(np.asarray((dates - FIRST_MONDAY).days))

    @classmethod
    def of(cls, channel: Channel, config: DataConfig, folds: Int[np.ndarray, " hours"] | None = None) -> "Days":
        """The days with all 24 values, measured or filled. `folds` gives each hour's, if pollutants share them."""
        if folds is None:
            folds = hour_folds(Record((channel,)), config)
        table = by_day(channel.values)
        whole = table.notna().all(axis=1).to_numpy()
        days = replace(
            cls.on(table.index[whole], table[whole].to_numpy(), Calendar.of(config)),
            folds=folds[::24][whole],
            measured_hours=by_day(channel.measured).to_numpy()[whole].sum(1),
            rebuilt=bool(channel.origin.neighbours),
        )
        # A class must be left in training whichever fold is held out.
        classes = {label: days.folds[days.labels == label] for label in set(days.labels)}
        usable = [label for label, dealt in classes.items() if len(dealt) >= MIN_CLASS_DAYS and len(set(dealt)) > 1]
        return days[np.isin(days.labels, usable)]

    @classmethod
    def joined(cls, parts: Sequence["Days"]) -> "Days":
        columns: dict[str, Any] = {name: np.concatenate([getattr(part, name) for part in parts]) for name in _COLUMNS}
        return cls(**columns, dated=all(part.dated for part in parts), rebuilt=any(part.rebuilt for part in parts))

    @classmethod
    def of_members(cls, members: Sequence["Days"]) -> "Days":
        """Several dated series as one set, in which no member's day follows another member's."""
        return cls.joined([each._numbered(each.numbers + k * MEMBER_DAYS) for k, each in enumerate(members)])

    def _numbered(self, numbers: Int[np.ndarray, " days"]) -> "Days":
        return replace(self, numbers=numbers, weeks=numbers // 7)

    def __repr__(self) -> str:
        return f"Days({len(self):,} samples of {self.values.shape[1]} values)"

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: np.ndarray | slice) -> "Days":
        return replace(self, **{name: getattr(self, name)[rows] for name in _COLUMNS})

    @cached_property
    def dates(self) -> pd.DatetimeIndex:
        return pd.DatetimeIndex(FIRST_MONDAY + self.numbers.astype("timedelta64[D]"), name="date")

    @property
    def counts(self) -> Int[np.ndarray, " classes"]:
        return np.bincount(self.labels, minlength=len(CLASSES))

    @property
    def scorable(self) -> Bool[np.ndarray, " days"]:
        """Days with a short gap bridged are scored; days rebuilt from neighbours are not."""
        return self.measured_hours >= MIN_DAY_HOURS * self.rebuilt

    def profiles(self) -> Float[np.ndarray, "classes 24"]:
        """Each class's mean day; zero for a class without days."""
        return one_hot(self.labels).T @ self.values / np.maximum(self.counts, 1)[:, None]

    def in_classes_of(self, other: "Days") -> "Days":
        return self[np.isin(self.labels, other.labels)]

    def at_most(self, count: int) -> "Days":
        """Evenly spaced days, where there are more than `count`."""
        return self if len(self) <= count else self[np.linspace(0, len(self) - 1, count).astype(int)]

    def shuffled(self, seed: int) -> "Days":
        return self[np.random.default_rng(seed).permutation(len(self))]

    def rounded(self, decimals: int | None) -> "Days":
        return self if decimals is None else replace(self, values=self.values.round(decimals))


def together(pollutants: Sequence[Days]) -> Days:
    """The days that every pollutant has, in the first one's order, with the pollutants' hours side by side."""
    first = pollutants[0]
    shared = first[np.isin(first.numbers, reduce(np.intersect1d, [each.numbers for each in pollutants]))]
    values = [each.values[pd.Index(each.numbers).get_indexer(shared.numbers)] for each in pollutants]
    return replace(shared, values=np.concatenate(values, axis=1))


def hour_folds(record: Record, config: DataConfig) -> Int[np.ndarray, " hours"]:
    """The weeks that have any value are dealt into folds.

    No day is dropped first, so recipes that fill gaps differently hold out the same weeks.
    """
    weeks = week_numbers(record.hours[::24])
    has_value = np.any([by_day(channel.values).notna().any(axis=1) for channel in record.targets], axis=0)
    return np.repeat(np.searchsorted(np.unique(weeks[has_value]), weeks) % (config.folds or JUDGING_FOLDS), 24)


def held_out_fold(config: DataConfig, seed: int) -> int:
    return seed % config.folds if config.folds else NO_FOLD


def days_of(record: Record, config: DataConfig) -> tuple[Days, ...]:
    """Each pollutant's days, with the same folds."""
    folds = hour_folds(record, config)
    return tuple(Days.of(channel, config, folds) for channel in record.targets)


def one_hot(labels: np.ndarray) -> np.ndarray:
    return np.eye(len(CLASSES), dtype=np.float32)[labels]


def check_trainable(days: Days, config: DataConfig) -> None:
    if len(days) < config.min_days:
        raise UserError(
            f"The record has {len(days)} usable days, and training needs {config.min_days}; a year or more is better. "
            "Add files, or train one station at a time and extend it from nearby ones with ",
            Setting("network"),
            ". `cgan-jax inspect` shows what was dropped.",
        )
    if config.days_per_class and not days.counts.all():
        empty = [name for name, count in zip(CLASS_NAMES, days.counts, strict=True) if not count]
        raise UserError(
            f"This config draws days from every class, and the record has too few of: {listing(empty)}. "
            "Give a whole year, or use the default config."
        )
    if (days.values == np.median(days.values)).mean() > 0.95:
        raise UserError(
            f"Nearly every value is {np.median(days.values):g}, so there is nothing to learn. Check the column."
        )


def training_rows(days: Days, config: DataConfig, seed: int) -> np.ndarray:
    """A run's rows, shuffled: all but fold `seed % folds`, and with `days_per_class` an even draw from each class."""
    rng = np.random.default_rng(seed)
    rows = np.flatnonzero(days.folds != held_out_fold(config, seed))
    if config.days_per_class:
        by_class = (rng.permutation(rows[days.labels[rows] == label]) for label in range(len(CLASSES)))
        rows = np.concatenate([np.resize(members, config.days_per_class) for members in by_class])
    return rng.permutation(rows)
