"""A record as labelled days, and the rows that each run may train on."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cgan_jax.config import DataConfig
from cgan_jax.errors import UserError, listing
from cgan_jax.records.calendar import CLASS_NAMES, CLASSES, Calendar, week_numbers
from cgan_jax.records.record import MIN_DAY_HOURS, Record, by_day

MIN_CLASS_DAYS = 4
JUDGING_FOLDS = 5  # a model that holds nothing out is still judged a fifth at a time


@dataclass(frozen=True)
class Days:
    """The days that have all 24 values, measured or filled."""

    values: np.ndarray  # [n, 24]
    dates: pd.DatetimeIndex
    labels: np.ndarray
    measured_hours: np.ndarray
    folds: np.ndarray
    rebuilt: bool  # in part, from neighbours

    @classmethod
    def of(cls, record: Record, config: DataConfig) -> "Days":
        table = by_day(record.values)
        # Weeks are dealt out before any day is dropped, so recipes that fill gaps differently hold out the same ones.
        weeks = np.unique(week_numbers(table.dropna(how="all").index))
        table = table.dropna()
        labels = Calendar.of(config).labels(table.index)
        folds = np.searchsorted(weeks, week_numbers(table.index)) % (config.folds or JUDGING_FOLDS)
        measured_hours = by_day(record.measured).sum(axis=1)[table.index].to_numpy()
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


def one_hot(labels: np.ndarray) -> np.ndarray:
    return np.eye(len(CLASSES), dtype=np.float32)[labels]


def check_trainable(days: Days, config: DataConfig) -> None:
    if len(days) < config.min_days:
        raise UserError(
            f"The record has {len(days)} usable days, and training needs {config.min_days}; a year or more is better. "
            "Add files, or extend it from nearby stations with --network. `cgan-jax inspect` shows what was dropped."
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
    rows = np.flatnonzero(days.folds != (seed % config.folds if config.folds else -1))
    if config.days_per_class:
        by_class = (rng.permutation(rows[days.labels[rows] == label]) for label in range(len(CLASSES)))
        rows = np.concatenate([np.resize(members, config.days_per_class) for members in by_class])
    return rng.permutation(rows)
