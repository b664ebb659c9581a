"""`effect`: read a record, work out what a period would have been, and compare."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from cgan_jax.analyses.effects.change import Change, LogRatioError, PlaceboTest
from cgan_jax.analyses.effects.effect import CalendarChanges, Effect
from cgan_jax.analyses.effects.expectations import (
    Controls,
    Expectation,
    by_calendar,
    by_covariates,
    by_network,
    learnt_part,
)
from cgan_jax.analyses.effects.periods import MIN_CAPTURE, YEAR_DAYS, Dates, Periods
from cgan_jax.analyses.filling.neighbours import neighbour_table, network_of, read_network
from cgan_jax.analyses.filling.years import counted_limits
from cgan_jax.analyses.limits.choice import Applied, Choice, OwnLimits
from cgan_jax.analyses.limits.limits import Limit
from cgan_jax.data.calendar import Calendar
from cgan_jax.data.channel import Channel, daily_means
from cgan_jax.data.readers.reading import ReadingFlags, Source, as_options
from cgan_jax.data.record import Record
from cgan_jax.data.summary import remarks
from cgan_jax.errors import Setting, UserError, check_whole, listing
from cgan_jax.training.jobs import Data, Recipe, read_with_recipe

MIN_EXPLAINED = 0.05
AVOIDED_COLUMNS = (
    *("limit", "standard", "period", "level", "unit", "measured", "expected", "avoided", "low", "high"),
    *("measured_before", "expected_before"),
)
FUNNEL_STEPS = 24
log = logging.getLogger("cgan_jax")


def effect(
    data: Data,
    since: object,
    until: object = None,
    *,
    network: Source | None = None,
    config: Recipe = None,
    overrides: Mapping[str, Any] | None = None,
    standard: str | None = None,
    limits: OwnLimits = None,
    seed: int = 0,
    **flags: Unpack[ReadingFlags],
) -> Effect:
    """What changed from a date on, beyond what the covariates or the control stations account for.

    Args:
        data: A record of one pollutant, or what `read` takes. It needs two years before `since`.
        since: The intervention's first day, such as "2020-03-23". Nothing from then on is learnt from.
        until: The last day to judge. By default, the record's last.
        network: Control stations, as for `fill`. Give either these or `covariates`.
        config: The recipe of the generator that covariates need; the hourly one by default.
        overrides: Changes to its fields, as in `{"data.holidays": "GB-ENG"}`.
        standard: Count exceedances of this standard alone.
        limits: Further limits such as "day:50:18", or a table of them.
        seed: Of the members. The same seed gives the same answer.
        **flags: The reading flags, among them `covariates` and `covariate_file`.

    Returns:
        The change with its 90% interval, its tables, and `write(folder)` for its page.
    """
    check_whole("seed", seed, 0, 2**63 - 1)
    dates, choice = Dates.parse(since, until), Choice.of(standard, limits)
    as_options(flags)  # refuses an unknown keyword in its own words
    overrides = {**(overrides or {}), **{f"data.{name}": value for name, value in flags.items()}}
    record, settings = read_with_recipe(data, config, overrides)
    channel = _one_amount(record)
    if (record.covariates is None) == (network is None):
        raise UserError(
            "Give one thing to compare with: either the weather, as in ",
            Setting("covariates", "ws,wd,temp"),
            ", or control stations with ",
            Setting("network"),
            ".",
        )
    periods = Periods.of(channel.to_series(), dates)
    calendar = Calendar.of(settings.data)
    calendar.check_region()
    calendar.check(periods.hours)
    counted, notes = counted_limits(channel, choice), remarks(channel)

    log.info("%s. Learning from the time before %s", channel.title, periods.since.date())
    for note in channel.origin.notes:
        log.info("%s", note)
    if record.covariates is not None:
        expectation = by_covariates(channel, record.covariates, periods, settings, seed)
        notes += record.covariates.notes
    else:
        controls = read_network(channel, network, settings.data)
        stations = neighbour_table(network_of(learnt_part(channel, periods), controls))
        expectation = by_network(channel, stations, periods, calendar, seed)
    return estimate(channel, periods, expectation, counted, notes)


def _one_amount(record: Record) -> Channel:
    if len(record.targets) > 1:
        raise UserError("An effect is of one pollutant at a time. Give ", Setting("pollutant"), " a single name.")
    channel = record.target.as_measured()
    if not channel.is_amount or channel.values.mean() <= 0:
        raise UserError(
            f"{channel.quantity} is not an amount above zero, so it has no change in per cent. Check ",
            Setting("pollutant"),
            ".",
        )
    return channel


def estimate(
    channel: Channel, periods: Periods, expectation: Expectation, counted: Applied, notes: list[str]
) -> Effect:
    """Compare a record with what was expected of it, in the hours that have both."""
    measured = channel.to_series().reindex(periods.hours).to_numpy()
    compared = np.isfinite(measured + expectation.members[0])
    measured, members = np.where(compared, measured, np.nan), np.where(compared, expectation.members, np.nan)
    hours = pd.DataFrame({"measured": measured, "expected": members.mean(axis=0)}, periods.hours)
    explained = _explained_share(hours.iloc[periods.learnt])
    _check_explained(explained, expectation)

    station_tests = control_tests(expectation.controls, compared, periods)
    test = PlaceboTest(measured, members.mean(axis=0), periods, list(station_tests.values()))
    years, months = _normalised(hours, periods.learnt)
    # From here on, what is expected stands at the level of the year before the date.
    hours["expected"] *= test.level
    after = hours.iloc[periods.after]
    error, placebos = test.error(test.days), test.placebos(test.days)
    in_limits_unit = counted.factor * measured, counted.factor * test.level * members
    return Effect(
        **vars(test.change()),
        channel=channel,
        since=periods.since,
        until=periods.since + pd.Timedelta(days=test.days - 1),
        method=expectation.method,
        names=expectation.names,
        left_out=expectation.left_out,
        explained=explained,
        hours=int(after["measured"].count()),
        days=_by_date(hours, test),
        placebos=placebos.assign(change_percent=100 * (placebos["ratio"] - 1)).drop(columns="ratio"),
        station_placebos=_station_changes(station_tests, test.days),
        calendar_changes=_calendar_changes(hours["measured"], expectation.controls, periods),
        uncounted=counted.omitted,
        exceedances=_avoided(*in_limits_unit, test, error, counted.limits),
        years=years,
        months=months,
        notes=notes,
    )


def change_by_calendar(values: pd.Series, periods: Periods, calendar: Calendar) -> Change:
    """The change in any hourly series against its seasons and weekdays. The weather is part of the error."""
    measured = values.reindex(periods.hours).to_numpy()
    return PlaceboTest(measured, by_calendar(values, periods, calendar), periods).change()


def control_tests(
    controls: Controls | None, compared: Bool[np.ndarray, " hours"], periods: Periods
) -> dict[str, PlaceboTest]:
    """Of each control station against the others, in the hours at which the site is compared."""
    if controls is None:
        return {}
    return {
        name: PlaceboTest(np.where(compared, controls.measured[name], np.nan), expected.to_numpy(), periods)
        for name, expected in controls.expected.items()
    }


def _calendar_changes(site: pd.Series, controls: Controls | None, periods: Periods) -> CalendarChanges | None:
    if controls is None:
        return None
    in_the_same_hours = site, controls.mean.where(site.notna())
    return CalendarChanges(*(change_by_calendar(each, periods, controls.calendar) for each in in_the_same_hours))


def _check_explained(share: float, expectation: Expectation) -> None:
    if share < MIN_EXPLAINED:
        what = "The covariates" if expectation.method == "covariates" else "The control stations"
        raise UserError(
            f"{what} ({listing(expectation.names, most=8)}) explain next to nothing: {share:.0%} of the changes from "
            f"day to day, where {MIN_EXPLAINED:.0%} is needed. Check their dates, or give others with ",
            Setting(expectation.method),
            ".",
        )


def _explained_share(hours: pd.DataFrame) -> float:
    """How much of the changes from day to day `expected` explains in `measured`, beyond the season and the weekday."""
    days = pd.DataFrame(
        {name: daily_means(hours[name].to_numpy().reshape(-1, 24)) for name in hours}, hours.index[::24]
    )
    days -= days.rolling(29, center=True, min_periods=1).mean()
    days -= days.groupby(days.index.day_of_week).transform("mean")
    correlation = days.corr().loc["measured", "expected"]
    return float(correlation**2) if correlation > 0 else 0.0


def _by_date(hours: pd.DataFrame, test: PlaceboTest) -> pd.DataFrame:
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


def _station_changes(tests: Mapping[str, PlaceboTest], days: int) -> pd.DataFrame:
    """Each station's change over the first `days` after the date, the largest fall first."""
    changes = pd.Series({name: 100 * (test.ratio(days) - 1) for name, test in tests.items()}, dtype=float)
    return changes.dropna().sort_values().rename_axis("station").reset_index(name="change_percent")


def _normalised(hours: pd.DataFrame, learnt: slice) -> tuple[pd.DataFrame, pd.DataFrame]:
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


def _avoided(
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
