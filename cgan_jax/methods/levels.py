"""A trend is not weather: each year's level, and how far real years stray from it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from jaxtyping import Float
from scipy.special import ndtri, stdtrit

from cgan_jax.air.channel import Channel, by_day, calendar_years
from cgan_jax.errors import Setting, UserError

MIN_YEARS = 3
BANDWIDTH_YEARS = 3.0  # nearly a straight line through five years, and a curve through twenty
# A few years cannot show their own scatter, so that of later years leans on a typical one: this share of the daily
# means' relative deviation from their month's, with the weight of so many years.
TYPICAL_SCATTER, TYPICAL_WEIGHT = 0.177, 3


@dataclass(frozen=True)
class Levels:
    """Levels are logarithms of a yearly mean above `base`, which is 0 for a concentration."""

    base: float
    trend: pd.Series  # by year; empty with under three valid years
    overall: float
    scatter: float  # of real years about the trend
    outer_scatter: float  # of a year beyond the valid ones, which includes the trend's own error

    @classmethod
    def of(cls, channel: Channel, overall_mean: float) -> "Levels":
        hours = channel.values if channel.origin.neighbours else channel.to_series()
        means = calendar_years(hours).query("valid")["mean"]
        is_positive = channel.floor == 0 and min([overall_mean, *means]) > 0
        base = 0.0 if is_positive else float(hours.min())
        overall = float(np.log(overall_mean - base))
        if len(means) < MIN_YEARS:
            return cls(base, pd.Series(dtype=float), overall, 0.0, 0.0)

        years = means.index.to_numpy(float)
        levels = np.log(means.to_numpy() - base)
        smoother = _local_linear(years)
        trend = smoother @ levels
        squares = np.sum((levels - trend) ** 2)
        freedom = np.sum((np.eye(len(years)) - smoother) ** 2)  # what the fit leaves of the years' number
        scatter = math.sqrt(squares / max(freedom, 0.5))

        daily = by_day(hours).mean(axis=1)
        anomalies = daily - daily.groupby(daily.index.month).transform("mean")  # the seasons come back every year
        typical = TYPICAL_SCATTER * anomalies.std() / (overall_mean - base)
        variance = (squares + TYPICAL_WEIGHT * typical**2) / (freedom + TYPICAL_WEIGHT)
        # The error of predicting a new year: its own scatter, and that of the trend's end.
        error = math.sqrt(variance * (1 + np.sum(smoother[-1] ** 2)))
        widen = stdtrit(freedom + TYPICAL_WEIGHT, 0.95) / ndtri(0.95)  # Student's range, without its wild tails
        # Later years are held at the latest level, so one more year of the trend is an error too.
        step = (trend[-1] - trend[-2]) / (years[-1] - years[-2])
        return cls(base, pd.Series(trend, means.index), overall, scatter, math.hypot(widen * error, step))

    def at(self, year: int) -> float:
        """Flat before the first valid year and after the last."""
        return float(np.interp(year, self.trend.index, self.trend)) if len(self.trend) else self.overall

    def mean_at(self, year: int) -> float:
        return self.base + float(np.exp(self.at(year)))

    def level_of(self, means: Float[np.ndarray, " years"]) -> Float[np.ndarray, " years"]:
        return np.log(np.maximum(means - self.base, 1e-3 * np.exp(self.overall)))

    def targets(
        self, year: int, level_of: int | None, weather: float, draws: Float[np.ndarray, " members"]
    ) -> Float[np.ndarray, " members"]:
        """The levels to steer members to in a year, so that their means average out at the trend's.

        `weather` is the scatter that generated years have by themselves, and `draws` are standard normal.
        """
        scatter = self.scatter if self.covers(year) else self.outer_scatter
        return self.at(level_of or year) + _departures(scatter, weather, draws)

    def covers(self, year: int) -> bool:
        """A few stray hours tell nothing of their year, so only valid years mark what is known."""
        return bool(len(self.trend) and self.trend.index[0] <= year <= self.trend.index[-1])

    def check_year(self, year: int | None) -> None:
        if year is None:
            return
        if self.trend.empty:
            raise UserError(
                Setting("level_of"), f" needs a trend, and so {MIN_YEARS} years with 85% of their hours. Leave it out."
            )
        first, last = self.trend.index[[0, -1]]
        if not first <= year <= last:
            raise UserError(Setting("level_of"), f" must be a year from {first} to {last}, not {year}.")

    def describe(self, first_year: int, level_of: int | None) -> str:
        if self.trend.empty:
            return (
                "Level: the record's mean, with each season at its share of a year. "
                f"With under {MIN_YEARS} valid years the variation between years is unknown, "
                "and real years will differ more than these."
            )
        year = level_of or int(self.trend.index[-1])
        if level_of or first_year >= year:
            return f"Level: that of {year} on the record's trend."
        if first_year < (first := self.trend.index[0]):
            return f"Level: the record's trend, which is flat before {first}, and from {year} on."
        return f"Level: the record's trend, which stays flat from {year} on."


@dataclass(frozen=True)
class SharedLevels:
    """One pollutant's levels at all its stations. A year departs from their trends as one, and a little at each alone.

    Attributes:
        places: Of the stations' channels, among the record's targets.
        stations: Each one's own levels.
        common: The levels of their mean.
        scatter: Of a station's real years about its trend, beyond what all share.
        outer_scatter: Of its change from one year to the next, beyond what all share.
    """

    places: list[int]
    stations: list[Levels]
    common: Levels
    scatter: float = 0.0
    outer_scatter: float = 0.0

    @classmethod
    def of(cls, places: list[int], channels: Sequence[Channel], stations: list[Levels]) -> "SharedLevels":
        if len(stations) == 1:
            return cls(places, stations, stations[0])
        above = [each.to_series() - own.base for each, own in zip(channels, stations, strict=True)]
        mean = _mean_of_stations(pd.concat(above, axis=1, ignore_index=True))
        common = Levels.of(replace(channels[0], values=mean, measured=mean.notna()), float(mean.mean()))
        # Many stations show how far one strays, though each has few years.
        variance = np.mean([each.scatter**2 for each in stations if len(each.trend)] or 0) - common.scatter**2
        means = pd.concat([calendar_years(hours).query("valid")["mean"] for hours in above], axis=1, sort=True)
        changes = np.log(means.where(means > 0)).diff().var(axis=1).dropna()
        return cls(places, stations, common, math.sqrt(max(variance, 0)), math.sqrt(np.mean(list(changes) or 0)))

    def targets(
        self,
        year: int,
        level_of: int | None,
        weather: Float[np.ndarray, "trials stations"],
        common_draws: Float[np.ndarray, " members"],
        own_draws: Float[np.ndarray, "members stations"],
    ) -> Float[np.ndarray, "members stations"]:
        """As `Levels.targets`. `weather` has generated years' departures, and a column's norm is their scatter."""
        common_weather = weather.mean(1)
        own_weather = math.sqrt(np.sum((weather - common_weather[:, None]) ** 2) / len(self.places))
        is_known = self.common.covers(year)
        common = _departures(
            self.common.scatter if is_known else self.common.outer_scatter, math.hypot(*common_weather), common_draws
        )
        own = _departures(self.scatter if is_known else self.outer_scatter, own_weather, own_draws)
        return np.array([each.at(level_of or year) for each in self.stations]) + common[:, None] + own


def _mean_of_stations(hours: pd.DataFrame) -> pd.Series:
    """Each station counts by its share of its own mean, so that the mean does not jump when a high one has a gap."""
    known = hours.notna().astype(float)
    return hours.sum(axis=1, min_count=1) / (known @ hours.mean()) * hours.mean().mean()


def _departures(scatter: float, weather: float, draws: np.ndarray) -> np.ndarray:
    """What brings years that scatter by `weather` to `scatter`, and keeps their mean."""
    added = math.sqrt(max(scatter**2 - weather**2, 0))
    excess = (added**2 + weather**2) / 2  # of a log-normal's mean over its median
    return added * draws - excess


def _local_linear(years: np.ndarray) -> np.ndarray:
    """The matrix that takes yearly levels to their locally weighted straight-line fit."""
    rows = []
    for year in years:
        weight = np.exp(-0.25 * ((years - year) / BANDWIDTH_YEARS) ** 2)
        rows.append(np.linalg.pinv(np.column_stack([weight, weight * (years - year)]))[0] * weight)
    return np.array(rows)
