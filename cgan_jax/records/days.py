"""A record as labelled days, and the rows that each run may train on."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from cgan_jax.config import DataConfig
from cgan_jax.errors import Setting, UserError, listing
from cgan_jax.records.calendar import CLASS_NAMES, CLASSES, Calendar, week_numbers
from cgan_jax.records.joint import JointRecord
from cgan_jax.records.record import MIN_DAY_HOURS, Record, by_day

MIN_CLASS_DAYS = 4
JUDGING_FOLDS = 5  # a model that holds nothing out is still judged a fifth at a time


@dataclass(frozen=True)
class Days:
    """The days that have all 24 values, measured or filled."""

    values: Float[np.ndarray, "days 24"]
    dates: pd.DatetimeIndex
    labels: np.ndarray
    measured_hours: np.ndarray
    folds: np.ndarray
    rebuilt: bool  # in part, from neighbours

    @classmethod
    def of(cls, record: Record, config: DataConfig, folds: Int[np.ndarray, " hours"] | None = None) -> "Days":
        """`folds` gives each hour's, where they are shared with other pollutants."""
        if folds is None:
            folds = hour_folds(JointRecord((record,)), config)
        table = by_day(record.values)
        whole = table.notna().all(axis=1).to_numpy()
        table, folds = table[whole], folds[::24][whole]
        labels = Calendar.of(config).labels(table.index)
        measured_hours = by_day(record.measured).to_numpy()[whole].sum(1)
        days = cls(table.to_numpy(), table.index, labels, measured_hours, folds, bool(record.origin.neighbours))
        # A class must be left in training whichever fold is held out.
        usable = [k for k in set(labels) if (labels == k).sum() >= MIN_CLASS_DAYS and len(set(folds[labels == k])) > 1]
        return days[np.isin(labels, usable)]

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: np.ndarray) -> "Days":
        columns = self.values, self.dates, self.labels, self.measured_hours, self.folds
        values, dates, labels, measured_hours, folds = (column[rows] for column in columns)
        return Days(values, dates, labels, measured_hours, folds, self.rebuilt)

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.labels, minlength=len(CLASSES))

    @property
    def weeks(self) -> np.ndarray:
        return week_numbers(self.dates)

    @property
    def scorable(self) -> np.ndarray:
        """Days with a short gap bridged are scored; days rebuilt from neighbours are not."""
        return self.measured_hours >= MIN_DAY_HOURS * self.rebuilt

    def profiles(self) -> np.ndarray:
        """Each class's mean day, [8, 24]; zero for a class without days."""
        return one_hot(self.labels).T @ self.values / np.maximum(self.counts, 1)[:, None]


def hour_folds(data: JointRecord, config: DataConfig) -> Int[np.ndarray, " hours"]:
    """The weeks that have any value are dealt into folds.

    No day is dropped first, so recipes that fill gaps differently hold out the same weeks.
    """
    weeks = week_numbers(data.hours[::24])
    has_value = np.any([by_day(record.values).notna().any(axis=1) for record in data.records], axis=0)
    return np.repeat(np.searchsorted(np.unique(weeks[has_value]), weeks) % (config.folds or JUDGING_FOLDS), 24)


def held_out_fold(config: DataConfig, seed: int) -> int:
    """-1 if the run holds nothing out."""
    return seed % config.folds if config.folds else -1


def days_of(data: JointRecord, config: DataConfig) -> tuple[Days, ...]:
    """Each pollutant's days, with the same folds."""
    folds = hour_folds(data, config)
    return tuple(Days.of(record, config, folds) for record in data.records)


def one_hot(labels: np.ndarray) -> np.ndarray:
    return np.eye(len(CLASSES), dtype=np.float32)[labels]


def check_trainable(days: Days, config: DataConfig) -> None:
    if len(days) < config.min_days:
        raise UserError(
            f"The record has {len(days)} usable days, and training needs {config.min_days}; a year or more is better. "
            "Add files, or extend it from nearby stations with ",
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
