"""Do synthetic days follow each other as real ones do? Scores of their nights, and statistics of whole years."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from cgan_jax.air.channel import by_day, calendar_years, daily_means
from cgan_jax.air.days import Days
from cgan_jax.evaluation.metrics import ratio

MAX_SERIES_DAYS = 3653
MAX_GAP = pd.Timedelta(days=2 * 366)
HIGH_SHARE = 0.25
MIN_NIGHTS = 10
MIN_YEAR_DAYS = 300
LAGS = range(1, 11)
EPISODE_DAYS = range(1, 9)


def series_dates(days: Days) -> pd.DatetimeIndex:
    """The latest ten years of the fullest stretch of days, so that a stray date cannot draw them away."""
    known = pd.Series(days.dates)
    stretches = (known.diff() > MAX_GAP).cumsum()
    fullest = known[stretches == stretches.mode().iloc[-1]]
    return pd.date_range(fullest.iloc[0], fullest.iloc[-1], unit="s")[-MAX_SERIES_DAYS:]


def hours_of(dates: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """Every hour of consecutive dates."""
    return pd.date_range(dates[0], periods=24 * len(dates), freq="h", unit="s")


def years_in(dates: pd.DatetimeIndex) -> list[pd.DatetimeIndex]:
    """Calendar years. A short one at either end goes with its neighbour."""
    counts = dates.year.value_counts()
    whole = counts.index[counts >= MIN_YEAR_DAYS]
    if whole.empty:
        return [dates]
    years = np.clip(dates.year.to_numpy(), whole.min(), whole.max())
    return [dates[years == year] for year in np.unique(years)]


def nights(members: Sequence[Days]) -> pd.DataFrame:
    """A row for each day that another follows, under its number. Each member is one channel's days, in order."""
    days = members[0].followed_by(*members[1:])
    member = np.repeat(np.arange(len(members)), list(map(len, members)))
    means = pd.Series(days.values.mean(1))
    # Neither a trend nor the seasons may pass for persistence.
    within_year = means - means.groupby([member, days.numbers // 365.25]).transform("mean")
    table = pd.DataFrame(
        {
            "kind": 7 * days.labels + days.numbers % 7,  # the class and the weekday
            "anomaly": within_year - within_year.groupby(days.labels).transform("mean"),
            "high": within_year > within_year.quantile(1 - HIGH_SHARE),
            "first": days.values[:, 0],
            "last": days.values[:, -1],
            "first_step": abs(days.values[:, 1] - days.values[:, 0]),
            "last_step": abs(days.values[:, -1] - days.values[:, -2]),
        }
    )
    rows = np.flatnonzero((np.diff(days.numbers) == 1) & (np.diff(member) == 0))
    following = table.iloc[rows + 1].set_axis(rows).add_suffix("_next")
    return table.iloc[rows].join(following).set_axis(days.numbers[rows])


def continuity(real: pd.DataFrame, fake: pd.DataFrame) -> dict[str, float]:
    """From two tables of `nights`. The synthetic ones are weighted to the real mix of classes and weekdays."""
    real = real[real["kind"].isin(fake["kind"])]
    fake = fake[fake["kind"].isin(real["kind"])]
    if min(len(real), len(fake)) < MIN_NIGHTS:
        return {}
    weights = fake["kind"].map(real["kind"].value_counts() / fake["kind"].value_counts()).to_numpy()
    ours, theirs = _statistics(fake, weights), _statistics(real, np.ones(len(real)))
    return {
        "persistence": ours["persistence"] - theirs["persistence"],
        "midnight": ratio(ours["midnight"], theirs["midnight"]),
        "spells": ratio(ours["spells"], theirs["spells"]),
    }


def _statistics(pairs: pd.DataFrame, weights: np.ndarray) -> dict[str, float]:
    covariance = np.cov(pairs["anomaly"], pairs["anomaly_next"], aweights=weights)
    high, high_next = pairs["high"].to_numpy(), pairs["high_next"].to_numpy()
    steps_beside = (pairs["last_step"] + pairs["first_step_next"]) / 2
    return {
        "persistence": ratio(covariance[0, 1], np.sqrt(covariance[0, 0] * covariance[1, 1])),
        # Over the steps on either side, so that it does not depend on the level of the years that were generated.
        "midnight": ratio(weights @ abs(pairs["first_next"] - pairs["last"]), weights @ steps_beside),
        # Each spell has one start and one end, so its mean length is the high days over half of those.
        "spells": ratio(weights @ high + weights @ high_next, weights @ (high != high_next)),
    }


class YearStatistics(NamedTuple):
    persistence: pd.Series  # by lag in days
    episodes: pd.Series  # a year, by their least length in days
    months: pd.Series
    means: pd.Series  # by year
    peaks: pd.Series  # each year's 99.79th percentile, which is its 19th highest hour
    midnight: float


def year_statistics(hours: pd.Series, labels: np.ndarray, threshold: float) -> YearStatistics:
    """`labels` are the days' classes. An episode is a run of days whose means exceed `threshold`."""
    days = by_day(hours)
    daily = pd.Series(daily_means(days.to_numpy()), days.index)
    anomaly = daily - daily.groupby(labels).transform("mean")
    high = daily > threshold
    lengths = high.groupby((~high).cumsum()).sum()
    years = calendar_years(hours).query("valid")
    return YearStatistics(
        pd.Series({lag: anomaly.autocorr(lag) for lag in LAGS}),
        pd.Series({n: (lengths >= n).sum() * 365.25 / daily.count() for n in EPISODE_DAYS}),
        hours.groupby(hours.index.month).mean(),
        years["mean"],
        hours.groupby(hours.index.year).quantile(0.9979)[years.index],
        float((days[0].shift(-1) - days[23]).abs().mean()),
    )
