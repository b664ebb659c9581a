"""The one model of what a day would have been: a gamma regression of daily means, and the columns that it takes."""

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from cgan_jax.air.anomalies import yearly_waves
from cgan_jax.air.calendar import Calendar, harmonics
from cgan_jax.air.record import Record

UNPENALISED = 100  # a column times this needs so small a weight that the penalty leaves it free
LEAST_SHARE = 0.01  # of the mean. A lower day is noise about zero, and is fitted as this
MAX_ROUNDS = 100
TOLERANCE = 1e-4  # of a day's logarithm

Columns = Float[np.ndarray, "days columns"]


def fit(
    columns: Columns, measured: Float[np.ndarray, " days"], learnt: Bool[np.ndarray, " days"]
) -> Float[np.ndarray, " columns"]:
    """The weights w of ln E[y] = x·w, for y in units of its mean: a gamma regression with a ridge penalty of 1.

    Newton's method minimises Σ (y exp(-x·w) + x·w) + |w|² / 2 over the `learnt` days (McCullagh and Nelder, 1989).
    That is scikit-learn's `GammaRegressor`, whose import alone would take a quarter of a command's time.
    """
    x = columns[learnt]
    y = np.maximum(measured[learnt] / np.abs(measured[learnt]).mean(), LEAST_SHARE)
    weights = np.zeros(x.shape[1])
    for _ in range(MAX_ROUNDS):
        ratios = y * np.exp(-x @ weights)
        gradient = x.T @ (1 - ratios) + weights
        curvature = x.T * ratios @ x + np.eye(len(weights))
        step = np.linalg.solve(curvature, gradient)
        longest = np.abs(x @ step).max()
        weights -= step / max(1, longest)  # a step that moves no logarithm by over 1 always lowers the loss
        if longest < TOLERANCE:
            break
    return weights


def calendar_columns(dates: pd.DatetimeIndex, calendar: Calendar) -> Columns:
    """A constant, three yearly harmonics, the weekday, and whether it is a working day."""
    constant = np.full(len(dates), UNPENALISED)
    return np.column_stack([constant, yearly_waves(dates), np.eye(7)[dates.day_of_week], calendar.labels(dates) % 2])


def weather_columns(covariates: Record, learnt: slice) -> dict[str, pd.DataFrame]:
    """What each covariate may do to a day's mean. NaN on a day that lacks it altogether.

    Each column is a daily mean of a smooth function of the hours, so a calm night counts even on a windy day. The
    functions are of a value's rank among the `learnt` dates, so neither its unit nor a wild value matters.
    """
    table, hours = covariates.values, covariates.hours
    ranks = {name: _ranks(values, values.loc[learnt]) for name, values in table.items()}
    time_of_day, seasons = harmonics(hours.hour / 24, 1), yearly_waves(hours[::24], 1)
    columns = {}
    for name in table:
        if name in covariates.angles:
            curve = harmonics(table[name] / 360, 3) / 2
            crossed = curve * (ranks[covariates.speed] - 0.5) if covariates.speed else curve[:, :0]
        else:
            orders = np.arange(1, 5)
            curve = np.cos(np.pi * ranks[name] * orders) / orders  # the wiggly terms are penalised more
            crossed = (2 * ranks[name] - 1) * time_of_day
        today = _daily(curve)
        yesterday = today.shift().fillna(today) / 2
        parts = [today, yesterday, today[[0]].to_numpy() * seasons, _daily(crossed).fillna(0)]
        columns[name] = pd.DataFrame(np.column_stack(parts), hours[::24])
    return columns


def _ranks(values: pd.Series, among: pd.Series) -> Float[np.ndarray, "hours 1"]:
    """From 0 to 1. Ties share their middle rank."""
    levels, counts = np.unique(among.dropna(), return_counts=True)
    ranks = np.interp(values, levels, (counts.cumsum() - counts / 2) / counts.sum())
    return np.where(values.notna(), ranks, np.nan)[:, None]


def _daily(columns: Float[np.ndarray, "hours columns"]) -> pd.DataFrame:
    return pd.DataFrame(columns).groupby(np.arange(len(columns)) // 24).mean()
