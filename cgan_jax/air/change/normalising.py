"""Means with the weather and the seasons taken out."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from jaxtyping import Float

from cgan_jax.air.anomalies import yearly_waves
from cgan_jax.air.calendar import Calendar
from cgan_jax.air.change.periods import MIN_SHARE, YEAR_DAYS
from cgan_jax.air.record import Record

RIDGE = 1.0  # as a prior: no one column is expected to move a day by more than the days' own scatter
FIT_ROUNDS = 20
MAX_RATIO = 10  # a day further above its fit pulls on it no harder

Columns = Float[np.ndarray, "days columns"]


def normalised(days: pd.DataFrame, usual_days: slice = slice(None)) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each year's and month's mean as measured, and as it would have been in the conditions of a usual whole year.

    That is its ratio of measured to expected, times the yearly mean of what is expected in the `usual_days`.
    `days` has each `date` with its `measured` and `expected` means, and the `hours` behind them.
    """
    days = days.set_index("date")
    sums = days[["measured", "expected"]].mul(days["hours"], axis=0).assign(hours=days["hours"])
    by_month = sums.iloc[usual_days].groupby(lambda date: date.month).sum()
    usual = (by_month["expected"] / by_month["hours"]).mean()

    def means(frequency: str, name: str) -> pd.DataFrame:
        totals = sums.groupby(sums.index.to_period(frequency).rename(name)).sum().query("hours > 0")
        lengths = (totals.index.end_time - totals.index.start_time).days + 1
        columns = {
            "measured": totals["measured"] / totals["hours"],
            "normalised": usual * totals["measured"] / totals["expected"],
            "capture": totals["hours"] / (24 * lengths),
        }
        return pd.DataFrame(columns).reset_index()

    years, months = means("Y", "year"), means("M", "month")
    least = MIN_SHARE * months["capture"].median()  # a sampler may run only every third day
    for table in (years, months):
        table["normalised"] = table["normalised"].where(table["capture"] >= least)
    return years.assign(year=years["year"].dt.year), months.assign(month=months["month"].astype(str))


def weather_columns(covariates: Record, hours: pd.DatetimeIndex) -> dict[str, Columns]:
    """What each covariate may do to a day's mean. NaN on a day that lacks it altogether.

    Each column is a daily mean of a smooth function of the hours, so a calm night counts even on a windy day.
    """
    table = covariates.values.reindex(hours)
    ranks = table.rank(pct=True) - 0.5
    daily_angles = 2 * np.pi * np.arange(len(hours)) / 24
    seasons = yearly_waves(hours[::24], harmonics=1)[:, 1:]
    columns = {}
    for name in table:
        if name in covariates.angles:
            turns = np.outer(np.radians(table[name]), [1, 2, 3])
            main = np.column_stack([np.sin(turns), np.cos(turns)]) / 2
            crossed = main * ranks[[covariates.speed]].to_numpy() if covariates.speed else main[:, :0]
        else:
            rank = ranks[[name]].to_numpy()
            main = np.cos(np.pi * (rank + 0.5) * [1, 2, 3, 4]) / [1, 2, 3, 4]
            crossed = 2 * rank * np.column_stack([np.sin(daily_angles), np.cos(daily_angles)])
        main = _daily(main)
        yesterday = np.roll(main, 1, axis=0) / 2
        yesterday[0] = np.nan
        yesterday = np.where(np.isnan(yesterday), main / 2, yesterday)
        columns[name] = np.column_stack([main, yesterday, np.nan_to_num(_daily(crossed)), main[:, :1] * seasons])
    return columns


def _daily(columns: Float[np.ndarray, "hours columns"]) -> Columns:
    return pd.DataFrame(columns).groupby(np.arange(len(columns)) // 24).mean().to_numpy()


def expected_days(
    measured: pd.Series, weather: Mapping[str, Columns], calendar: Calendar
) -> tuple[pd.Series, pd.DataFrame]:
    """Each daily mean as its weather, season and weekday would have it, had the site's own level stood still.

    A gamma regression with a log link. The level is fitted too, with a knot each year, and then held at its mean.
    So a trend is never put down to a covariate that happened to drift the same way.

    Returns:
        Those means, and each covariate's term in their logarithm, on the measured days.
    """
    dates, known = measured.index, measured.notna().to_numpy()
    months = np.eye(12)[dates.month - 1]
    weekdays = np.eye(7)[dates.day_of_week]
    by_date = np.column_stack([months, yearly_waves(dates), weekdays, calendar.labels(dates) % 2])
    conditions = np.column_stack([by_date, *weather.values()])[known]

    places = np.flatnonzero(known)
    knots = np.linspace(places[0], places[-1], 1 + (places[-1] - places[0]) // YEAR_DAYS)
    level = np.column_stack([np.interp(places, knots, peak) for peak in np.eye(len(knots))])

    columns, values = np.column_stack([conditions, level]), measured.to_numpy()[known] / measured.mean()
    ridges = np.repeat([RIDGE, 1e-6], [conditions.shape[1], len(knots)])
    inverse = np.linalg.inv(columns.T @ columns + np.diag(ridges))
    weights = inverse @ (columns.T @ np.log(np.maximum(values, 0.05)))
    for _ in range(FIT_ROUNDS):  # Fisher scoring, whose matrix is the same in every round
        ratios = np.clip(values * np.exp(-columns @ weights), 0, MAX_RATIO)
        weights += inverse @ (columns.T @ (ratios - 1) - ridges * weights)

    factors = np.exp(conditions @ weights[: conditions.shape[1]])
    _, *own, _ = np.split(weights, np.cumsum([each.shape[1] for each in (by_date, *weather.values())]))
    effects = {name: weather[name][known] @ its for name, its in zip(weather, own, strict=True)}
    return pd.Series(factors * measured.mean() / factors.mean(), dates[known]), pd.DataFrame(effects, dates[known])
