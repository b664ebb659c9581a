"""Given the covariates, do members foresee hours that they never saw?

The baselines are boosted trees on the same covariates, and a regression that knows only the clock and the calendar.
"""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float
from threadpoolctl import threadpool_limits

from cgan_jax.air.calendar import Calendar, harmonics, week_numbers
from cgan_jax.air.channel import daily_means
from cgan_jax.air.days import hour_folds
from cgan_jax.air.record import Record
from cgan_jax.config import DataConfig

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

COVER = 0.9
MIN_DAYS = 10
MEMORY_HOURS = (6, 24, 96)
BASELINE_MEMBERS = 40
GUESSES_A_BIN, MAX_BINS = 50, 8
HOURS_A_TREE, MIN_TREES, MAX_TREES = 100, 80, 300  # a short record has no more to teach further trees
REGRESSORS = ("boosted", "clock")

Members = Float[np.ndarray, "members pollutants dates 24"]


def regressor(name: str, hours: int) -> "BaseEstimator":
    # scikit-learn is slow to import, and `compare` does without.
    from sklearn.ensemble import HistGradientBoostingRegressor
    from sklearn.linear_model import Ridge

    if name == "clock":
        return Ridge(alpha=24)  # a day's worth of hours holds back what only a few weeks would suggest
    trees = int(np.clip(hours // HOURS_A_TREE, MIN_TREES, MAX_TREES))
    return HistGradientBoostingRegressor(max_iter=trees, max_features=0.3, early_stopping=False, random_state=0)


class HeldOutHours:
    """A record with covariates, whose measured hours on `dates` are to be foreseen a fold at a time."""

    def __init__(self, record: Record, config: DataConfig, dates: pd.DatetimeIndex) -> None:
        self._data, self._calendar = record, Calendar.of(config)
        self._folds = hour_folds(record, config)
        self._on_dates = np.asarray(record.hours.normalize().isin(dates))
        self.index = record.hours[self._on_dates]

    def score(self, members: Members, place: int, fold: int) -> dict[str, float]:
        """Of the pollutant at this place."""
        truth = self._data.targets[place].to_series().where(self._folds == fold)[self._on_dates]
        return skill(members[:, place], truth.to_numpy().reshape(-1, 24))

    def score_baseline(self, name: str, place: int, fold: int) -> dict[str, float]:
        """`name` is one of REGRESSORS."""
        learnt, scored = self._folds != fold, self._on_dates & (self._folds == fold)
        measured = self._data.targets[place].to_series()
        return regression_skill(regressor(name, measured.count()), self._predictors[name], measured, learnt, scored)

    @cached_property
    def _predictors(self) -> dict[str, Float[np.ndarray, "hours predictors"]]:
        covariates, hours = self._data.covariates, self._data.hours
        assert covariates
        return {"boosted": predictors(covariates, hours), "clock": clock_predictors(self._calendar, hours)}


def skill(members: Float[np.ndarray, "members days 24"], truth: Float[np.ndarray, "days 24"]) -> dict[str, float]:
    """`truth` is NaN at every hour that is not to be scored."""
    real_means = daily_means(truth)
    hours, days = np.isfinite(truth), np.isfinite(real_means)
    if days.sum() < MIN_DAYS or len(members) < 2 or np.isnan(members[:, hours]).any():
        return {}
    ensemble = members[:, hours]
    noise = ensemble.var(0, ddof=1).mean() / len(members)  # what endless members would not have
    means = daily_means(np.where(hours, members, np.nan))
    return {
        "r2": min(1.0, r_squared(ensemble.mean(0), truth[hours], noise)),
        "crps": crps(ensemble, truth[hours]),
        "cover": cover(ensemble, truth[hours]),
        "cover_day": cover(means[:, days], real_means[days]),
    }


def r_squared(guess: Float[np.ndarray, " n"], truth: Float[np.ndarray, " n"], noise: float = 0) -> float:
    return float(1 - (np.mean((guess - truth) ** 2) - noise) / truth.var()) if truth.var() else np.nan


def crps(members: Float[np.ndarray, "members n"], truth: Float[np.ndarray, " n"]) -> float:
    """The mean error, less half the mean distance between two members. More members do not lower it."""
    count = len(members)
    half_distance = (2 * np.arange(count) - count + 1) @ np.sort(members, axis=0) / (count * (count - 1))
    return float(abs(members - truth).mean() - half_distance.mean())


def cover(members: Float[np.ndarray, "members n"], truth: Float[np.ndarray, " n"]) -> float:
    """By the truth's rank among the members, so that a right distribution scores COVER with any number of them."""
    low = (members < truth).sum(0) / (len(members) + 1)
    high = ((members <= truth).sum(0) + 1) / (len(members) + 1)
    inside = np.minimum(high, (1 + COVER) / 2) - np.maximum(low, (1 - COVER) / 2)
    return float(np.mean(np.maximum(inside, 0) / (high - low)))


def predictors(covariates: Record, hours: pd.DatetimeIndex) -> Float[np.ndarray, "hours predictors"]:
    """The covariates with their running means, and the calendar."""
    table = covariates.values.reindex(hours)
    angles = np.radians(table[covariates.angles])
    given = pd.concat([table.drop(columns=covariates.angles), np.sin(angles), np.cos(angles)], axis=1)
    running = [given.ewm(span=span).mean() for span in MEMORY_HOURS]
    return np.column_stack([given, *running, np.arange(len(hours)), hours.day_of_year, hours.day_of_week, hours.hour])


def clock_predictors(calendar: Calendar, hours: pd.DatetimeIndex) -> Float[np.ndarray, "hours predictors"]:
    """The daily profile of each type of day, the weekday, the year, and seasons that change the profile smoothly."""
    is_working = np.repeat(calendar.labels(hours[::24]) % 2, 24)
    groups = [pd.get_dummies(group) for group in (24 * is_working + hours.hour, hours.day_of_week, hours.year)]
    seasons, day = harmonics(hours.day_of_year / 365.25, 2), harmonics(hours.hour / 24, 2)
    return np.column_stack([*groups, seasons, *(seasons * wave[:, None] for wave in day.T)])


def regression_skill(
    estimator: "BaseEstimator",
    inputs: Float[np.ndarray, "hours predictors"],
    measured: pd.Series,
    learnt: Bool[np.ndarray, " hours"],
    scored: Bool[np.ndarray, " hours"],
) -> dict[str, float]:
    """The skill on the `scored` hours of a regressor fitted on the `learnt` ones. `measured` has whole days."""
    truth = measured.where(scored).to_numpy().reshape(-1, 24)
    real_means = daily_means(truth)
    hours, days = np.isfinite(truth), np.isfinite(real_means)
    learnt = learnt & measured.notna().to_numpy()
    if days.sum() < MIN_DAYS or learnt.sum() < 24 * MIN_DAYS:
        return {}
    inputs = inputs[:, np.isfinite(inputs[learnt]).any(0)]
    guess = np.full(truth.shape, np.nan)
    with threadpool_limits(1, "openmp"):  # the other cores have folds of their own
        guess[hours] = estimator.fit(inputs[learnt], measured[learnt]).predict(inputs[hours.ravel()])

    weeks = week_numbers(measured.index).reshape(-1, 24)
    ensemble = with_errors(guess[hours], truth[hours], weeks[hours])
    means = with_errors(daily_means(guess)[days], real_means[days], weeks[days, 0])
    return {
        "r2": r_squared(guess[hours], truth[hours]),
        "crps": crps(ensemble, truth[hours]),
        "cover": cover(ensemble, truth[hours]),
        "cover_day": cover(means, real_means[days]),
    }


def with_errors(
    guess: Float[np.ndarray, " n"], truth: Float[np.ndarray, " n"], weeks: np.ndarray
) -> Float[np.ndarray, "members n"]:
    """Members for a single line: each guess, plus errors that guesses of its size made in every other week."""
    rng, members = np.random.default_rng(0), np.empty((BASELINE_MEMBERS, len(guess)))
    is_odd = np.unique(weeks, return_inverse=True)[1] % 2 == 1
    for own in (is_odd, ~is_odd):
        others = np.flatnonzero(~own)[np.argsort(guess[~own])]
        bins = np.array_split(others, np.clip(len(others) // GUESSES_A_BIN, 1, MAX_BINS))
        places = np.searchsorted([guess[rows[0]] for rows in bins[1:]], guess)
        for place, rows in enumerate(bins):
            here = own & (places == place)
            members[:, here] = guess[here] + rng.choice((truth - guess)[rows], (BASELINE_MEMBERS, here.sum()))
    return members
