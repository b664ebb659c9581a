"""An effect in numbers, and the one piece of code that estimates it from any kind of expectation."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool

from cgan_jax.analyses.effects import tables
from cgan_jax.analyses.effects.change import Change, PlaceboTest
from cgan_jax.analyses.effects.expectations import Controls, Expectation, by_calendar
from cgan_jax.analyses.effects.periods import Periods
from cgan_jax.analyses.limits.choice import Applied
from cgan_jax.data.calendar import Calendar
from cgan_jax.data.channel import Channel
from cgan_jax.errors import Setting, UserError, listing

MIN_EXPLAINED = 0.05


class CalendarChanges(NamedTuple):
    """Against what is usual for the time of year, and so with the weather in them."""

    site: Change
    controls: Change


@dataclass(frozen=True, eq=False, repr=False)
class Estimate(Change):
    """A `Change` from `since` to `until`, the last day that was compared, with all that it rests on."""

    channel: Channel
    since: pd.Timestamp
    until: pd.Timestamp
    method: str  # "covariates" or "network"
    names: list[str]  # of the covariates or the control stations
    left_out: tuple[str, ...]  # sentences on those that were given and not used
    explained: float  # their share of the changes from day to day, in quarters that were left out
    hours: int  # that were compared in the period
    days: pd.DataFrame
    placebos: pd.DataFrame
    station_placebos: pd.DataFrame  # each control station's change against the others
    calendar_changes: CalendarChanges | None  # where there are control stations
    exceedances: pd.DataFrame
    uncounted: tuple[UserError, ...]  # which limits were not counted, and why
    years: pd.DataFrame
    months: pd.DataFrame
    notes: list[str]

    @property
    def controls_change_percent(self) -> float | None:
        """The control stations' own change, by the calendar."""
        return self.calendar_changes.controls.change_percent if self.calendar_changes else None


def estimate(
    channel: Channel, periods: Periods, expectation: Expectation, counted: Applied, notes: list[str]
) -> Estimate:
    """Compare a record with what was expected of it, in the hours that have both."""
    measured = channel.to_series().reindex(periods.hours).to_numpy()
    compared = np.isfinite(measured + expectation.members[0])
    measured, members = np.where(compared, measured, np.nan), np.where(compared, expectation.members, np.nan)
    hours = pd.DataFrame({"measured": measured, "expected": members.mean(axis=0)}, periods.hours)
    explained = tables.explained_share(hours.iloc[periods.learnt])
    _check_explained(explained, expectation)

    station_tests = control_tests(expectation.controls, compared, periods)
    test = PlaceboTest(measured, members.mean(axis=0), periods, list(station_tests.values()))
    years, months = tables.normalised(hours, periods.learnt)
    # From here on, what is expected stands at the level of the year before the date.
    hours["expected"] *= test.level
    after = hours.iloc[periods.after]
    error, placebos = test.error(test.days), test.placebos(test.days)
    in_limits_unit = counted.factor * measured, counted.factor * test.level * members
    return Estimate(
        **vars(test.change()),
        channel=channel,
        since=periods.since,
        until=periods.since + pd.Timedelta(days=test.days - 1),
        method=expectation.method,
        names=expectation.names,
        left_out=expectation.left_out,
        explained=explained,
        hours=int(after["measured"].count()),
        days=tables.by_date(hours, test),
        placebos=placebos.assign(change_percent=100 * (placebos["ratio"] - 1)).drop(columns="ratio"),
        station_placebos=tables.station_changes(station_tests, test.days),
        calendar_changes=_calendar_changes(hours["measured"], expectation.controls, periods),
        uncounted=counted.omitted,
        exceedances=tables.avoided(*in_limits_unit, test, error, counted.limits),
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
