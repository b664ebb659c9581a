"""`effect`: read a record, work out what a period would have been, and compare."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Unpack

import numpy as np
import pandas as pd

from cgan_jax.air.calendar import Calendar
from cgan_jax.air.change.controls import Controls
from cgan_jax.air.change.effect import CalendarChanges, Effect
from cgan_jax.air.change.network import ReadingFlags, Source, Stations, with_flags
from cgan_jax.air.change.periods import DAY, LEARNT_DAYS, MIN_DAYS_BEFORE, Dates, Periods
from cgan_jax.air.change.placebos import Change, PlaceboTest
from cgan_jax.air.change.regression import Columns, calendar_columns
from cgan_jax.air.change.result import NetworkResult
from cgan_jax.air.change.site import Site, mean_site, normalised
from cgan_jax.air.channel import whole_days
from cgan_jax.air.filling.years import counted_limits
from cgan_jax.air.limits.choice import Choice, OwnLimits
from cgan_jax.air.record import Record
from cgan_jax.config import Config
from cgan_jax.errors import UserError, listing

MIN_EXPLAINED = 0.05
FUNNEL_STEPS = 24
EXCEEDANCE_COLUMNS = ("limit", "standard", "period", "level", "unit", "measured", "expected", "avoided", "low", "high")


def effect(
    data: Record | Source | None,
    since: object,
    until: object = None,
    *,
    network: Source | None = None,
    overrides: Mapping[str, Any] | None = None,
    standard: str | None = None,
    limits: OwnLimits = None,
    **flags: Unpack[ReadingFlags],
) -> Effect | NetworkResult[Effect]:
    """What changed from a date on, beyond what the calendar, the covariates and the control stations account for.

    Args:
        data: A record of one pollutant, or what `read` takes; daily means will do. It needs two years before `since`.
        since: The intervention's first day, such as "2020-03-23". Nothing from then on is learnt from.
        until: The last day to judge. By default, the record's last.
        network: Control stations, as for `fill`. With neither these nor `covariates`, the calendar serves.
        overrides: Settings of the calendar, as in `{"data.holidays": "GB-ENG"}`.
        standard: The one standard to use, such as "EU from 2030" or "who". The default is all.
        limits: Your own: a table or its path, which takes the standards' place, or texts such as "day:50:18".
        **flags: The reading flags, among them `covariates` and `covariate_file`. `station` may be "all".

    Returns:
        An `Effect`, or for several stations a `NetworkResult`.
    """
    dates, choice = Dates.parse(since, until), Choice.of(standard, limits)
    options = Config().override(with_flags(overrides, flags)).data
    calendar = Calendar.of(options)
    calendar.check_region()
    stations = Stations(data, options, network)

    def prepare(site: Site, covariates: Record | None) -> Site:
        site = site.on(dates.days_of(site.days.index))
        Periods(site.days.index, dates.since).check(site.days["measured"], "measured")
        learnt = dates.before(LEARNT_DAYS)
        given = site.with_weather(covariates, learnt, spans=[learnt, slice(dates.since, None)])
        if covariates and not given.weather and network is None:
            raise UserError(
                f"No covariate is left to compare with. {' '.join(given.left_out[len(site.left_out) :])} Give others "
                "with `covariates`, or control stations with `network`, or neither to compare with the calendar."
            )
        return given

    sites = stations.sites(prepare)
    controls = None if network is None else Controls.of(stations.controls(), dates, calendar)

    def at_site(site: Site) -> Effect:
        return _with_exceedances(estimate(site, dates.since, calendar, controls), choice)

    def of_mean(sites: dict[str, Site]) -> Effect:
        """Stations that are each other's controls cannot show what they shared, so only the others serve."""
        outside = controls.without(list(stations.records)) if controls else None
        return estimate(mean_site(sites, dates.before(MIN_DAYS_BEFORE)), dates.since, calendar, outside)

    return stations.answer(sites, at_site, of_mean)


def estimate(site: Site, since: pd.Timestamp, calendar: Calendar, controls: Controls | None = None) -> Effect:
    """Compare a site's days with what the regression expects of them."""
    periods = Periods(site.days.index, since)
    calendar.check(periods.dates)
    by_calendar = calendar_columns(periods.dates, calendar)
    columns, others = [by_calendar, *site.weather_columns], None
    periods.check(site.days["measured"], "measured and have every covariate" if site.weather else "measured")
    if controls:
        controls = controls.for_site(site, periods)
        site = site.only(controls.measured.notna().any(axis=1), "a control station")
        periods.check(site.days["measured"], "measured at the site and at a control station")
        columns.append(controls.columns)
        others = controls.against_each_other(periods)
    control_names = list(controls.measured) if controls else []
    names = [*site.weather, *control_names]

    days = _with_expected(site.days, np.column_stack(columns), periods)
    explained = _explained_share(days.iloc[periods.learnt], names) if names else None
    test = PlaceboTest(days, periods, others)
    years, months = normalised(days, periods.learnt)
    at_the_end = others.iloc[test.days - 1].dropna().sort_values() if others is not None else pd.Series(dtype=float)
    return Effect(
        **vars(test.change()),
        channel=site.channel,
        since=since,
        until=since + (test.days - 1) * DAY,
        covariates=list(site.weather),
        controls=control_names,
        left_out=(*site.left_out, *(controls.left_out if controls else ())),
        explained=explained,
        hours=int(days["hours"].iloc[periods.after].sum()),
        days=_with_running_difference(days.assign(expected=test.level * days["expected"]), test),
        placebos=test.table(),
        station_placebos=(100 * (at_the_end - 1)).rename_axis("station").reset_index(name="change_percent"),
        calendar_changes=_calendar_changes(site.days, controls, by_calendar, periods) if controls else None,
        exceedances=pd.DataFrame(columns=EXCEEDANCE_COLUMNS),
        years=years,
        months=months,
        notes=[*site.notes, *(controls.notes if controls else ())],
    )


def _with_expected(days: pd.DataFrame, columns: Columns, periods: Periods) -> pd.DataFrame:
    expected = periods.expected(columns, days["measured"].to_numpy())
    return days.assign(expected=expected)[["measured", "expected", "hours"]]


def _calendar_changes(days: pd.DataFrame, controls: Controls, columns: Columns, periods: Periods) -> CalendarChanges:
    def change(days: pd.DataFrame) -> Change:
        return PlaceboTest(_with_expected(days, columns, periods), periods).change()

    return CalendarChanges(change(days), change(days.assign(measured=controls.typical)))


def _explained_share(days: pd.DataFrame, names: list[str]) -> float:
    """How much of the changes from day to day `expected` explains in `measured`, beyond the season and the weekday."""
    days = days[["measured", "expected"]]
    days = days - days.rolling(29, center=True, min_periods=1).mean()
    days -= days.groupby(days.index.day_of_week).transform("mean")
    correlation = days.corr().loc["measured", "expected"]
    share = float(correlation**2) if correlation > 0 else 0.0
    if share < MIN_EXPLAINED:
        raise UserError(
            f"The covariates or control stations ({listing(names, most=8)}) explain next to nothing: {share:.0%} of "
            f"the changes from day to day, where {MIN_EXPLAINED:.0%} is needed. Check their dates, give others with "
            "`covariates` or `network`, or give neither to compare with the calendar."
        )
    return share


def _with_running_difference(days: pd.DataFrame, test: PlaceboTest) -> pd.DataFrame:
    """From a year before the date, the sum of measured less expected, in the unit times days.

    It is zero at the date. Drift alone keeps it from `running_low` to `running_high`.
    """
    periods = test.periods
    sums = days[["measured", "expected"]].mul(days["hours"] / 24, axis=0).fillna(0).cumsum()
    sums -= sums.iloc[periods.day - 1]
    lengths = np.arange(len(days) - periods.day) + 1
    measured = lengths[days["hours"].iloc[periods.after] > 0]
    tried = np.unique(measured[np.geomspace(7, len(measured), FUNNEL_STEPS).round().astype(int) - 1])
    margins = np.interp(lengths, tried, [test.margin(length) for length in tried])
    days = days.assign(
        running=(sums["measured"] - sums["expected"]).iloc[periods.year_before.start :],
        running_low=sums["expected"].iloc[periods.after] * np.expm1(-margins),
        running_high=sums["expected"].iloc[periods.after] * np.expm1(margins),
    )
    return days.rename_axis("date").reset_index()


def _with_exceedances(found: Effect, choice: Choice) -> Effect:
    """Counted in the measured hours, and in those divided by the estimated ratio and by each end of its interval."""
    channel, counted = found.channel, counted_limits(found.channel, choice)
    if found.measured <= 0:
        reason = "Exceedances are not counted, since a mean of zero or less cannot be scaled."
        return dataclasses.replace(found, uncounted=(reason,))
    days = found.days.set_index("date").loc[found.since :]
    is_compared = days["hours"].to_numpy()[:, None] > 0
    hours = channel.values.reindex(whole_days(days).index).to_numpy().reshape(-1, 24)
    hours = np.where(is_compared, counted.factor * hours, np.nan)
    scales = [1 - change / found.measured for change in (0, found.change, found.high, found.low)]

    rows, need_hours = [], []
    for limit in counted.limits:
        if limit.needs_hours and days.index.isin(channel.daily).any():
            need_hours.append(limit.label)
            continue
        measured, expected, least, most = (int(limit.statistic(scale * hours)) for scale in scales)
        counts = {"measured": measured, "expected": expected, "avoided": expected - measured}
        rows.append(limit.columns() | counts | {"low": least - measured, "high": most - measured})
    uncounted = counted.omitted
    if need_hours:
        uncounted += (f"Daily means cannot be counted against {listing(need_hours)}.",)
    return dataclasses.replace(found, exceedances=pd.DataFrame(rows, columns=EXCEEDANCE_COLUMNS), uncounted=uncounted)
