"""What sampling takes from the real record. Each statistic is worked out once, for all runs."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from scipy.special import ndtri

from cgan_jax.air.calendar import Calendar
from cgan_jax.air.channel import by_day
from cgan_jax.air.days import Days, days_of
from cgan_jax.air.record import Record
from cgan_jax.air.years.levels import Levels, SharedLevels
from cgan_jax.config import DataConfig

MEMBER_STREAM, PILOT_STREAM, LEVEL_STREAM = 2, 3, 4
YEAR_DAYS = 365.25
MIN_YEAR_DAYS = 30  # a year with fewer, such as a mistyped one, is no part of the record's span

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
        self.years = years[counts >= min(MIN_YEAR_DAYS, int(counts.max()))]
        self.days = days[np.isin(years_of(days), self.years)]
        self.first, self.last = self.days[0], self.days[-1]

    @classmethod
    def of(cls, record: Record) -> "Span":
        """The record's dates, less stray rows in other years."""
        return cls(day_numbers(record.days))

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


def _days_in(years: np.ndarray) -> DayNumbers:
    return np.round(years * YEAR_DAYS).astype(int)


class SeriesRequest(NamedTuple):
    dates: pd.DatetimeIndex
    members: int
    level_of: int | None
    seed: int
    covariates: Sequence[Record]  # the first that has a day gives it; other days take the record's own years'


class Climatology:
    def __init__(self, record: Record, options: DataConfig) -> None:
        self.record, self.options, self.calendar = record, options, Calendar.of(options)
        self.days = days_of(record, options)

    @cached_property
    def channels(self) -> list[Days]:
        return self.days.channels()

    @cached_property
    def span(self) -> Span:
        return Span.of(self.record)

    @cached_property
    def learnt(self) -> np.ndarray:
        """For each class, whether every pollutant had days enough."""
        return np.all([days.counts > 0 for days in self.channels], axis=0)

    @cached_property
    def shares(self) -> Float[np.ndarray, " classes"]:
        """Each learnt class's share of the calendar; zero for the others."""
        return self.calendar.shares() * self.learnt

    @cached_property
    def floors(self) -> list[float]:
        return [channel.floor for channel in self.record.targets]

    @cached_property
    def levels(self) -> list[Levels]:
        means = [float(np.average(days.profiles().mean(1), weights=self.shares)) for days in self.channels]
        return list(map(Levels.of, self.record.targets, means))

    @cached_property
    def shared_levels(self) -> list[SharedLevels]:
        """For each pollutant."""
        targets, levels = self.record.targets, self.levels
        return [
            SharedLevels.of(places, [targets[k] for k in places], [levels[k] for k in places])
            for places in self.record.places.values()
        ]

    @cached_property
    def correlations(self) -> tuple[Float[np.ndarray, "pollutants pollutants"], Float[np.ndarray, "channels channels"]]:
        """Of daily means less their classes': between the pollutants, and between what each station has alone."""
        means = pd.concat([by_day(each.values).mean(axis=1) for each in self.record.targets], axis=1, ignore_index=True)
        anomalies = means - means.groupby(self.calendar.labels(means.index)).transform("mean")
        groups = [anomalies[places] / anomalies[places].std() for places in self.record.places.values()]
        common = pd.concat([group.mean(axis=1) for group in groups], axis=1)
        own = pd.concat([group.sub(group.mean(axis=1), axis=0) for group in groups], axis=1).sort_index(axis=1)
        return common.corr().fillna(0).to_numpy(), own.corr().fillna(0).to_numpy()


def even_normals(count: int, columns: int, rng: np.random.Generator) -> Float[np.ndarray, "count columns"]:
    """Normal draws that cover their range evenly. A larger `count` only adds rows.

    Independent draws would leave the 5 to 95% range of a few hundred members to the luck of the seed.
    """
    from scipy.stats import qmc  # slow to import, and single days do without

    shares = qmc.Sobol(columns, rng=rng).random_base2(int(count - 1).bit_length())[:count]
    return ndtri(shares + 2.0**-31)  # the middle of each of Sobol's cells, so never 0


def member_levels(
    climatology: Climatology,
    years: Sequence[int],
    count: int,
    seed: int,
    level_of: int | None,
    weather: Float[np.ndarray, "trials channels"],
) -> Float[np.ndarray, "members years channels"]:
    """The levels to steer to. The norm of each column of `weather` is the scatter of generated years at one level."""
    rng = np.random.default_rng([seed, LEVEL_STREAM])
    # What is high on the same days is taken to be high in the same years.
    common, own = (_correlated(count, len(years), correlation, rng) for correlation in climatology.correlations)
    targets = np.empty_like(own)
    for number, year in enumerate(years):
        for pollutant, levels in enumerate(climatology.shared_levels):
            draws = common[:, number, pollutant], own[:, number, levels.places]
            targets[:, number, levels.places] = levels.targets(year, level_of, weather[:, levels.places], *draws)
    return targets


def _correlated(
    count: int, years: int, correlation: Float[np.ndarray, "k k"], rng: np.random.Generator
) -> Float[np.ndarray, "count years k"]:
    draws = even_normals(count, years * len(correlation), rng).reshape(count, years, -1)
    variances, axes = np.linalg.eigh(correlation)
    return draws @ (axes * np.sqrt(np.maximum(variances, 0)) @ axes.T)
