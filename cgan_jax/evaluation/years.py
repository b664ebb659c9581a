"""Statistics of consecutive days: persistence, episodes, the annual cycle, and whole years."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from cgan_jax.records.record import by_day, calendar_years, daily_means

LAGS = range(1, 11)
EPISODE_DAYS = range(1, 9)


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
