"""`effect`: read a record, work out what a period would have been, and compare."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from cgan_jax.air.calendar import Calendar
from cgan_jax.air.change.change import Change, PlaceboTest
from cgan_jax.air.change.effect import CalendarChanges, Effect
from cgan_jax.air.change.expectations import (
    ControlPool,
    Controls,
    EffectQuestion,
    Expectation,
    by_calendar,
    by_covariates,
    by_network,
    usual_hours,
)
from cgan_jax.air.change.normalising import normalised
from cgan_jax.air.change.periods import YEAR_DAYS, Dates, Periods
from cgan_jax.air.change.result import NetworkResult
from cgan_jax.air.change.sites import Sites, mean_channel, measured_amount, network_mean, with_flags
from cgan_jax.air.channel import daily_means
from cgan_jax.air.filling.neighbours import read_network
from cgan_jax.air.filling.years import counted_limits
from cgan_jax.air.limits.choice import Applied, Choice, OwnLimits
from cgan_jax.air.limits.limits import Limit
from cgan_jax.air.names import station_key
from cgan_jax.air.readers.reading import ReadingFlags, Source, one_pass
from cgan_jax.air.record import Record
from cgan_jax.air.summary import remarks
from cgan_jax.config import Config, load_config
from cgan_jax.errors import Setting, UserError, check_whole, listing

MIN_EXPLAINED = 0.05
AVOIDED_COLUMNS = (
    *("limit", "standard", "period", "level", "unit", "measured", "expected", "avoided", "low", "high"),
    *("measured_before", "expected_before"),
)
FUNNEL_STEPS = 24
log = logging.getLogger("cgan_jax")


def effect(
    data: Record | Source | None,
    since: object,
    until: object = None,
    *,
    network: Source | None = None,
    config: Config | str | Path | None = None,
    overrides: Mapping[str, Any] | None = None,
    standard: str | None = None,
    limits: OwnLimits = None,
    seed: int = 0,
    **flags: Unpack[ReadingFlags],
) -> Effect | NetworkResult[Effect]:
    """What changed from a date on, beyond what the calendar, the covariates or the control stations account for.

    Args:
        data: A record of one pollutant, or what `read` takes. It needs two years before `since`.
        since: The intervention's first day, such as "2020-03-23". Nothing from then on is learnt from.
        until: The last day to judge. By default, the record's last.
        network: Control stations, as for `fill`. With neither these nor `covariates`, the calendar serves.
        config: The recipe of the generator that covariates need; the hourly one by default.
        overrides: Changes to its fields, as in `{"data.holidays": "GB-ENG"}`.
        standard: Count exceedances of this standard alone.
        limits: Further limits such as "day:50:18", or a table of them.
        seed: Of the members. The same seed gives the same answer.
        **flags: The reading flags, among them `covariates` and `covariate_file`. `station` may be "all".

    Returns:
        The change with its 90% interval, its tables, and `write(folder)` for its page. For several stations, one for
        each in `stations`, and their `mean`.
    """
    check_whole("seed", seed, 0, 2**63 - 1)
    dates, choice = Dates.parse(since, until), Choice.of(standard, limits)
    overrides = with_flags(overrides, flags)
    settings = load_config(config).override(overrides)
    calendar = Calendar.of(settings.data)
    calendar.check_region()
    both = one_pass(data, network, settings.data)
    sites = Sites.read(both or data, settings)
    first = next(iter(sites.records.values()))
    if first.covariates and network is not None:
        raise UserError("Give one thing to compare with: ", Setting("covariates"), " or ", Setting("network"), ".")

    questions, counted = {}, {}
    for label, record in sites.records.items():
        with sites.skipping(label):
            question = EffectQuestion.of(measured_amount(record), record.covariates, dates)
            calendar.check(question.periods.hours)
            counted[label] = counted_limits(question.channel, choice)
            questions[label] = question
    subject = Record(tuple(question.channel for question in questions.values())).title
    log.info("%s. Learning from the time before %s", subject, dates.since.date())

    pool = None if network is None else ControlPool(read_network(first.target, both or network, settings.data))

    effects, expected = {}, {}
    for label, question in questions.items():
        with sites.skipping(label):
            expectation = (
                by_covariates(question, calendar) if first.covariates else _untrained(question, pool, calendar, seed)
            )
            notes = [*remarks(question.channel), *(question.covariates.notes if question.covariates else ())]
            effects[label] = estimate(question, expectation, counted[label], notes)
            expected[label] = pd.Series(expectation.mean, question.periods.hours)
    if not sites.is_network:
        return next(iter(effects.values()))

    asked = {station_key(label) for label in sites.records}
    outside = [each for each in pool.channels if station_key(each.station or "") not in asked] if pool else []
    mean = _of_the_mean(effects, expected, dates, ControlPool(outside) if outside else None, calendar, seed)
    return NetworkResult(effects, mean, sites.skipped)


def _untrained(question: EffectQuestion, pool: ControlPool | None, calendar: Calendar, seed: int) -> Expectation:
    return by_network(question, pool, calendar, seed) if pool else by_calendar(question, calendar, seed)


def _of_the_mean(
    effects: Mapping[str, Effect],
    expected: Mapping[str, pd.Series],
    dates: Dates,
    outside: ControlPool | None,
    calendar: Calendar,
    seed: int,
) -> Effect:
    """The effect on the stations' mean, which is one series with placebos of its own.

    By covariates, it is compared with the mean of what was expected. Stations that are each other's controls cannot
    show what they shared, so their mean is compared with the controls `outside` them, or else with the calendar.
    """
    year_before = slice(dates.since - pd.Timedelta(days=YEAR_DAYS), dates.since - pd.Timedelta(hours=1))
    pairs = [
        (each.channel.to_series().reindex(expected[label].index), expected[label]) for label, each in effects.items()
    ]
    measured = network_mean([own.where(its.notna()) for own, its in pairs], year_before)
    question = EffectQuestion.of(mean_channel(measured, [each.channel for each in effects.values()]), None, dates)
    if any(each.method == "covariates" for each in effects.values()):
        mean = network_mean([its.where(own.notna()) for own, its in pairs], year_before)
        hours = mean.reindex(question.periods.hours).to_numpy()
        names = dict.fromkeys(name for each in effects.values() for name in each.names)
        expectation = Expectation(hours, hours[None], "covariates", list(names))
    else:
        expectation = _untrained(question, outside, calendar, seed)
    return estimate(question, expectation, Applied([], 1.0, ""), notes=[])  # limits hold at stations, not for a mean


def estimate(question: EffectQuestion, expectation: Expectation, counted: Applied, notes: list[str]) -> Effect:
    """Compare a record with what was expected of it, in the hours that have both."""
    periods, by_calendar_alone = question.periods, expectation.method == "calendar"
    compared = np.isfinite(question.measured + expectation.mean)
    measured, expected = np.where(compared, [question.measured, expectation.mean], np.nan)
    hours = pd.DataFrame({"measured": measured, "expected": expected}, periods.hours)
    explained = None if by_calendar_alone else _explained_share(hours.iloc[periods.learnt], expectation)

    station_tests = control_tests(expectation.controls, compared, periods)
    test = PlaceboTest(measured, expected, periods, list(station_tests.values()), has_weather=by_calendar_alone)
    # From here on, what is expected stands at the level of the year before the date.
    days = _by_date(hours.assign(expected=test.level * expected), test)
    years, months = normalised(days.assign(expected=days["expected"] / test.level), periods.learnt_days)
    members = np.where(compared, counted.factor * test.level * expectation.members, np.nan)
    change, placebos = test.change(), test.placebos(test.days)
    return Effect(
        **vars(change),
        channel=question.channel,
        since=periods.since,
        until=periods.since + pd.Timedelta(days=test.days - 1),
        method=expectation.method,
        names=expectation.names,
        left_out=expectation.left_out,
        explained=explained,
        hours=int(compared[periods.after].sum()),
        days=days,
        placebos=placebos.assign(change_percent=100 * (placebos["ratio"] - 1)).drop(columns="ratio"),
        station_placebos=_station_changes(station_tests, test.days),
        calendar_changes=_calendar_changes(measured, expectation.controls, periods),
        uncounted=counted.omitted,
        exceedances=_avoided(
            counted.factor * measured, members, counted.factor * change.expected, test, counted.limits
        ),
        years=years,
        months=months,
        notes=notes,
    )


def change_by_calendar(measured: Float[np.ndarray, " hours"], periods: Periods, calendar: Calendar) -> Change:
    """The change in any hourly series against its seasons and weekdays. The weather is part of the error."""
    return PlaceboTest(measured, usual_hours(measured, periods, calendar), periods, has_weather=True).change()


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


def _calendar_changes(
    site: Float[np.ndarray, " hours"], controls: Controls | None, periods: Periods
) -> CalendarChanges | None:
    if controls is None:
        return None
    in_the_same_hours = site, np.where(np.isfinite(site), controls.mean, np.nan)
    return CalendarChanges(*(change_by_calendar(each, periods, controls.calendar) for each in in_the_same_hours))


def _explained_share(hours: pd.DataFrame, expectation: Expectation) -> float:
    """How much of the changes from day to day `expected` explains in `measured`, beyond the season and the weekday."""
    days = pd.DataFrame(
        {name: daily_means(hours[name].to_numpy().reshape(-1, 24)) for name in hours}, hours.index[::24]
    )
    days -= days.rolling(29, center=True, min_periods=1).mean()
    days -= days.groupby(days.index.day_of_week).transform("mean")
    correlation = days.corr().loc["measured", "expected"]
    share = float(correlation**2) if correlation > 0 else 0.0
    if share < MIN_EXPLAINED:
        what = "The covariates" if expectation.method == "covariates" else "The control stations"
        raise UserError(
            f"{what} ({listing(expectation.names, most=8)}) explain next to nothing: {share:.0%} of the changes from "
            f"day to day, where {MIN_EXPLAINED:.0%} is needed. Check their dates, give others with ",
            Setting(expectation.method),
            ", or leave that out to compare with the calendar.",
        )
    return share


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


def _avoided(
    measured: Float[np.ndarray, " hours"],
    members: Float[np.ndarray, "members hours"],
    expected_mean: float,
    test: PlaceboTest,
    limits: Sequence[Limit],
) -> pd.DataFrame:
    """For each limit, the exceedances after the date: measured, expected, and their difference with its 90% range.

    The members have the measured hours' gaps. The counts of the year before show how well they get this limit.
    """
    after, before = test.periods.after, test.periods.year_before
    # The placebos' error holds all that is unknown about the period's mean, so it replaces the members' own scatter.
    means = np.nanmean(members[:, after], axis=1)
    levels = expected_mean * np.exp(test.error(test.days).quantile((np.arange(len(members)) + 0.5) / len(members)))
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
