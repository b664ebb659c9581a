"""Beside the change itself: its course by day, the exceedances that it avoided, and means without the weather."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from jaxtyping import Float

from cgan_jax.analyses.effects.change import LogRatioError, PlaceboTest
from cgan_jax.analyses.effects.periods import MIN_CAPTURE, YEAR_DAYS
from cgan_jax.analyses.limits.limits import Limit
from cgan_jax.data.channel import daily_means

AVOIDED_COLUMNS = (
    *("limit", "standard", "period", "level", "unit", "measured", "expected", "avoided", "low", "high"),
    *("measured_before", "expected_before"),
)
FUNNEL_STEPS = 24


def explained_share(hours: pd.DataFrame) -> float:
    """How much of the changes from day to day `expected` explains in `measured`, beyond the season and the weekday."""
    days = pd.DataFrame(
        {name: daily_means(hours[name].to_numpy().reshape(-1, 24)) for name in hours}, hours.index[::24]
    )
    days -= days.rolling(29, center=True, min_periods=1).mean()
    days -= days.groupby(days.index.day_of_week).transform("mean")
    correlation = days.corr().loc["measured", "expected"]
    return float(correlation**2) if correlation > 0 else 0.0


def by_date(hours: pd.DataFrame, test: PlaceboTest) -> pd.DataFrame:
    """Daily means of `measured` and `expected`; and from a year before the date, their running difference.

    That is zero at the date, in the unit times days. Drift alone keeps it from `running_low` to `running_high`.
    """
    since = test.periods.day
    table = hours.resample("D").mean().assign(hours=hours["measured"].resample("D").count())
    sums = (hours.resample("D").sum() / 24).cumsum()
    sums -= sums.iloc[since - 1]
    table["running"] = (sums["measured"] - sums["expected"]).iloc[since - YEAR_DAYS :]

    lengths = np.arange(len(table) - since) + 1
    with_hours = lengths[table["hours"].iloc[since:] > 0]
    counts = np.geomspace(7, len(with_hours), FUNNEL_STEPS).round().astype(int)
    tried = np.unique(with_hours[counts - 1])
    margin = np.interp(lengths, tried, [test.error(days).quantile(0.95) for days in tried])
    table["running_low"] = sums["expected"].iloc[since:] * np.expm1(-margin)
    table["running_high"] = sums["expected"].iloc[since:] * np.expm1(margin)
    return table.rename_axis("date").reset_index()


def station_changes(tests: Mapping[str, PlaceboTest], days: int) -> pd.DataFrame:
    """Each station's change over the first `days` after the date, the largest fall first."""
    changes = pd.Series({name: 100 * (test.ratio(days) - 1) for name, test in tests.items()}, dtype=float)
    return changes.dropna().sort_values().rename_axis("station").reset_index(name="change_percent")


def normalised(hours: pd.DataFrame, learnt: slice) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each year's and month's mean as measured, and as it would have been in the usual conditions of the learnt years.

    That is its ratio of measured to expected, times what is usually expected in a year, or in that month of one.
    """
    expected = hours["expected"].iloc[learnt]
    usual = expected.groupby(expected.index.month).mean().reindex(range(1, 13))

    def means(frequency: str, name: str) -> pd.DataFrame:
        groups = hours.groupby(hours.index.to_period(frequency).rename(name))
        table, periods = groups.mean(), groups.mean().index
        table["capture"] = groups["measured"].count() / (24 * ((periods.end_time - periods.start_time).days + 1))
        usually = usual.mean() if name == "year" else usual[periods.month].to_numpy()
        table["normalised"] = (table["measured"] / table["expected"] * usually).where(table["capture"] >= MIN_CAPTURE)
        return table.loc[table["capture"] > 0, ["measured", "normalised", "capture"]].reset_index()

    years, months = means("Y", "year"), means("M", "month")
    return years.assign(year=years["year"].dt.year), months.assign(month=months["month"].astype(str))


def avoided(
    measured: Float[np.ndarray, " hours"],
    members: Float[np.ndarray, "members hours"],
    test: PlaceboTest,
    error: LogRatioError,
    limits: Sequence[Limit],
) -> pd.DataFrame:
    """For each limit, the exceedances after the date: measured, expected, and their difference with its 90% range.

    The members have the measured hours' gaps. The counts of the year before show how well they get this limit.
    """
    after, before = test.periods.after, test.periods.year_before
    # The placebos' error holds all that is unknown about the period's mean, so it replaces the members' own scatter.
    means = np.nanmean(members[:, after], axis=1)
    levels = means.mean() * np.exp(error.quantile((np.arange(len(members)) + 0.5) / len(members)))
    plausible = members[:, after] * (levels / means)[:, None]

    rows = []
    for limit in limits:
        count, count_before = (_count(limit, measured[span]) for span in (after, before))
        counts = [_count(limit, member) for member in plausible]
        low, expected, high = np.quantile(counts, [0.05, 0.5, 0.95], method="inverted_cdf")
        expected_before = round(np.median([_count(limit, member[before]) for member in members]))
        figures = {"measured": count, "expected": expected, "avoided": expected - count}
        figures |= {"low": low - count, "high": high - count}
        rows.append(limit.columns() | figures | {"measured_before": count_before, "expected_before": expected_before})
    return pd.DataFrame(rows, columns=AVOIDED_COLUMNS)


def _count(limit: Limit, hours: np.ndarray) -> int:
    return int(limit.statistic(hours.reshape(-1, 24)))
