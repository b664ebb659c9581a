"""The level of a synthetic year, and how far years stray from it: on the record's trend, or at its latest months."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from jaxtyping import Float
from scipy.special import ndtri, stdtrit

from cgan_jax.air.channel import Channel, calendar_years
from cgan_jax.errors import UserError

MIN_YEARS = 3  # for a trend, and for a scatter
MIN_MONTH_CAPTURE = 0.5
BANDWIDTH_YEARS = 3.0  # nearly a straight line through five years, and a curve through twenty


@dataclass(frozen=True)
class Levels:
    """Levels are logarithms of a yearly mean above `base`, which is 0 for a concentration.

    Years within the record follow its trend, a local linear regression (Cleveland, 1979). Later years take the naive
    forecast: the level of the latest twelve months, with the scatter of `_next_years_scatter`.

    Attributes:
        overall: The level of the whole record.
        years: The mean of each valid year.
        months: The latest twelve months; empty if the record lacks a time of year.
        latest: Their mean, or else the record's.
        trend: The level by year; empty with under three valid years.
        scatter: Of real years about the trend.
        outer_scatter: Of a year before or after the valid ones.
    """

    base: float
    overall: float
    years: pd.Series
    months: pd.PeriodIndex
    latest: float
    trend: pd.Series
    scatter: float = 0.0
    outer_scatter: float = 0.0

    @classmethod
    def of(cls, channel: Channel, overall_mean: float) -> "Levels":
        hours = channel.values if channel.origin.neighbours else channel.to_series()
        means = calendar_years(hours).query("valid")["mean"]
        is_positive = channel.floor == 0 and min([overall_mean, *means]) > 0
        base = 0.0 if is_positive else float(hours.min())
        months = _latest_months(hours)
        latest = months["sum"].sum() / months["count"].sum() if len(months) else overall_mean
        flat = cls(base, float(np.log(overall_mean - base)), means, months.index, latest, pd.Series(dtype=float))
        if len(means) < MIN_YEARS:
            return flat

        years, levels = means.index.to_numpy(float), np.log(means.to_numpy() - base)
        smoother = _local_linear(years)
        trend = smoother @ levels
        freedom = np.sum((np.eye(len(years)) - smoother) ** 2)  # what the fit leaves of the years' number
        return replace(
            flat,
            trend=pd.Series(trend, means.index),
            scatter=math.sqrt(np.sum((levels - trend) ** 2) / max(freedom, 0.5)),
            outer_scatter=_next_years_scatter(years, levels),
        )

    def at(self, year: int, level_of: int | None = None) -> float:
        """The level that members average in a year."""
        if level_of:
            return float(self.level_of(np.interp(level_of, self.years.index, self.years)))
        if self._is_later(year):
            return float(self.level_of(np.array(self.latest)))
        return float(np.interp(year, self.trend.index, self.trend)) if len(self.trend) else self.overall

    def level_of(self, means: Float[np.ndarray, " *years"]) -> Float[np.ndarray, " *years"]:
        return np.log(np.maximum(means - self.base, 1e-3 * np.exp(self.overall)))

    def covers(self, year: int) -> bool:
        """A few stray hours tell nothing of their year, so only valid years mark what is known."""
        return bool(len(self.trend) and self.trend.index[0] <= year <= self.trend.index[-1])

    def _is_later(self, year: int) -> bool:
        known = self.trend.index if len(self.trend) else self.months.year
        return bool(len(self.months) and year > known[-1])

    def check_year(self, year: int | None) -> None:
        if year is None:
            return
        if self.years.empty:
            raise UserError("`level_of` needs a year with 85% of its hours, and the record has none. Leave it out.")
        first, last = self.years.index[[0, -1]]
        if not first <= year <= last:
            raise UserError(f"`level_of` must be a year from {first} to {last}, not {year}.")

    def describe(self, first_year: int, level_of: int | None) -> str:
        """What years from `first_year` on assume."""
        sentence = f"Level: {self._in_words(first_year, level_of)}."
        if len(self.trend):
            return sentence
        return (
            f"{sentence} With under {MIN_YEARS} valid years the variation between years is unknown, "
            "and real years will differ more than these."
        )

    def _in_words(self, first_year: int, level_of: int | None) -> str:
        if level_of in self.years.index:
            return f"the mean of {level_of}"
        if level_of:
            return f"between the means of the valid years before and after {level_of}, which has too few hours"
        within = "the record's trend" if len(self.trend) else "the record's mean, each season at its share of a year"
        if self.months.empty:
            return within
        first, last = self.months[[0, -1]].strftime("%B %Y")
        latest = f"the mean of the latest twelve measured months, from {first} to {last}"
        return latest if self._is_later(first_year) else f"{within}; in later years, {latest}"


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
        """The levels to steer members to in a year, so that their means average out at each station's level.

        `weather` has generated years' departures, and a column's norm is their scatter. The draws are standard normal.
        """
        common_weather = weather.mean(1)
        own_weather = math.sqrt(np.sum((weather - common_weather[:, None]) ** 2) / len(self.places))
        is_known = self.common.covers(year)
        common = _departures(
            self.common.scatter if is_known else self.common.outer_scatter, math.hypot(*common_weather), common_draws
        )
        own = _departures(self.scatter if is_known else self.outer_scatter, own_weather, own_draws)
        return np.array([each.at(year, level_of) for each in self.stations]) + common[:, None] + own


def _latest_months(hours: pd.Series) -> pd.DataFrame:
    """The `sum` and `count` of the latest January, February and so on that have half their hours; all twelve or none.

    An outage is thus made up from the year before, and leaves no season out.
    """
    months = hours.resample("MS").agg(["sum", "count"]).to_period()
    months = months[months["count"] >= MIN_MONTH_CAPTURE * 24 * months.index.days_in_month]
    latest = months.groupby(months.index.month).tail(1)
    return latest if len(latest) == 12 else latest[:0]


def _next_years_scatter(years: np.ndarray, levels: np.ndarray) -> float:
    """The error of the naive forecast: s^2 = mean((l[i] - l[i-1])^2 / (year[i] - year[i-1])), over n changes.

    A few changes give s only roughly, so the result is the normal deviation with the 5 to 95% range of s * Student's t
    on n degrees of freedom. Student's own tails would give absurd years.
    """
    changes = np.diff(levels) / np.sqrt(np.diff(years))
    return math.sqrt(np.mean(changes**2)) * stdtrit(len(changes), 0.95) / ndtri(0.95)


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
