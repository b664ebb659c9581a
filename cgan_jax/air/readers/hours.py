"""The one path from the segments of a quantity at a station to its hourly values."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from cgan_jax.air.channel import OUTSIDE
from cgan_jax.air.names import declared_unit, pretty_unit
from cgan_jax.air.readers import clocks, faults, timing, wind
from cgan_jax.air.readers.files import blamed
from cgan_jax.air.readers.long_table import DAILY_ADVICE, DAY, HOUR, NOT_HOURLY, Flag, Log, Segment, Values
from cgan_jax.air.readers.stations import check_one_place
from cgan_jax.air.readers.timing import Declared
from cgan_jax.errors import UserError, count_of, listing

MAX_YEARS = 100
MAX_CONFLICTS = 0.1  # above this share, the files are probably two different series
MIN_COVER = 0.75  # of an hour, by finer readings
MIN_CENSORED = 0.05  # the share of the values that must lie below a detection limit, for it to be the record's
MIN_OUTAGES = 0.01  # of the hours. Real records have stray zeros, and so few move no mean by more than this
STUCK = "of a stuck analyser"
_RAIN = re.compile("rain|precip|prcp|^p01", re.IGNORECASE)
_KEPT = {
    Flag.BELOW_LIMIT: "Values that are written as below a limit, such as <2, count as half of that limit",
    Flag.QUALIFIED: "Values that carry a qualifier are kept",
    Flag.DOUBTFUL: "Values that carry a flag of unknown meaning are kept",
}


class Treatment(NamedTuple):
    """How a quantity is to be cleaned."""

    declared: Declared
    timezone: str | None = None  # the clock to move it to
    span: tuple[pd.Timestamp | None, pd.Timestamp | None] = (None, None)  # its first and last hour
    takes_days: bool = False  # a daily mean then stands in all the hours of a day that has no hourly value
    as_it_is: bool = False  # nothing is taken for a code or a fault
    is_amount: bool = False  # it cannot truly be negative
    is_covariate: bool = False  # so no flag declares its unit or cuts it
    is_angle: bool = False
    speeds: Sequence[Segment] = ()  # of the wind whose direction it is
    keeps_calms: bool = False  # where the speed is a covariate too, and shows them

    def inside(self, times: np.ndarray) -> np.ndarray:
        first, last = self.span
        return (times >= (first.timestamp() if first else -np.inf)) & (
            times < (last.timestamp() + HOUR if last else np.inf)
        )


class Hours(NamedTuple):
    values: pd.Series  # the measured hours only
    unit: str | None
    clock: str | None
    stamp: str | None
    days: int  # that have a row in the files
    daily: pd.DatetimeIndex  # the days whose hours hold a daily mean
    detection_limit: float  # the highest that the files often give, as in <2; else 0
    log: Log


class _Sieve(NamedTuple):
    """Values beyond the span still show what is usual for the record. Only those within it are counted."""

    treatment: Treatment
    log: Log

    def without(self, values: Values, unwanted: np.ndarray, reason: str, harmless: bool = False) -> Values:
        self.log.drop(reason, self.treatment.inside(values.time[unwanted]).sum(), harmless=harmless)
        return values.take(~unwanted)

    def series(self, values: Values) -> pd.Series:
        inside = self.treatment.inside(values.time)
        return pd.Series(values.value[inside], pd.DatetimeIndex(values.time[inside].astype("M8[s]")))


def clean(segments: Sequence[Segment], treatment: Treatment) -> Hours:
    """One value an hour. Raises the first segment's objection, if all have one."""
    for segment in segments:
        if segment.failure or all(each.objection for each in segments):
            raise segment.failure or segment.objection  # type: ignore[misc]
    sieve = _Sieve(treatment, log := Log())
    logs, segments = [segment.log for segment in segments], [each for each in segments if not each.objection]
    check_one_place(segments)
    values, segments, clock, stamp = _on_one_clock(segments, treatment, log)
    if (is_daily := values.step == DAY).any():  # where a day has both, its hours are taken
        has_hours = np.isin(values.time // DAY, values.time[values.measured & ~is_daily] // DAY)
        values = sieve.without(values, values.measured & is_daily & has_hours, "daily means of days that have hours")

    inside = treatment.inside(values.time)
    log.drop(OUTSIDE, (~inside).sum(), harmless=True)
    days = len(pd.unique(values.time[inside] // DAY))
    counts = np.bincount(values.flag[inside], minlength=Flag.INVALID + 1)
    log.drop("values flagged invalid", counts[Flag.INVALID])
    log.drop("empty values", counts[Flag.EMPTY], harmless=True)
    log.notes += [f"{sentence}: {counts[flag]:,}." for flag, sentence in _KEPT.items() if counts[flag]]
    units = {segments[at].unit for at in pd.unique(values.segment[values.measured & inside])}
    unit = _one_unit(units, treatment)
    values = values.take(values.measured & np.array([segment.unit in units for segment in segments])[values.segment])
    limit = 0.0
    if (is_censored := values.flag == Flag.BELOW_LIMIT).any():
        limits = np.where(is_censored, values.value, 0)[sieve.treatment.inside(values.time)]
        limit = float(np.quantile(limits, 1 - MIN_CENSORED, method="lower"))
        values = values._replace(value=np.where(is_censored, values.value / 2, values.value))

    is_daily, daily = values.step == DAY, pd.DatetimeIndex([])
    hours = sieve.series(_hourly(values.take(~is_daily), segments[0].quantity, sieve))
    if is_daily.any():
        means = _without_repeats(_without_codes(values.take(is_daily), sieve), sieve)
        daily = (means := sieve.series(_without_faults(means, "days", sieve))).index
        spread = pd.Series(
            means.to_numpy().repeat(24), (daily.to_numpy()[:, None] + np.arange(24).astype("m8[h]")).ravel()
        )
        hours = pd.concat([hours, spread]).sort_index()
    if len(daily):
        log.notes.append(
            f"{count_of(len(daily), 'value is a daily one', 'values are daily ones')}, standing for a whole day."
        )
        if treatment.timezone and not treatment.is_covariate:
            log.notes.append("Daily means keep the dates that their files give: `timezone` does not move them.")
    return Hours(hours, unit, clock, stamp, days, daily, limit, Log.joined([*logs, log]))


def check_span(hours: pd.Series | pd.DataFrame, what: str, other_way: str = "") -> None:
    first, last = hours.index.min(), hours.index.max()
    if last.year - first.year >= MAX_YEARS:
        span = f"{what} runs from {first.date()} to {last.date()}"
        raise UserError(f"{span}, past the limit of {MAX_YEARS} years. Mend a mistyped date{other_way}.")


def _on_one_clock(
    segments: Sequence[Segment], treatment: Treatment, log: Log
) -> tuple[Values, list[Segment], str | None, str | None]:
    """All values at their starts; the segments, with daily values apart from the others; the clock; and the stamp."""
    declared, target = treatment.declared, treatment.timezone and clocks.clock_name(treatment.timezone)
    parts = [(segment, segment.values.step == DAY) for segment in segments]
    hourly = [each._replace(values=each.values.take(~daily)) for each, daily in parts if not daily.all()]
    daily = [each._replace(values=each.values.take(daily)) for each, daily in parts if daily.any()]
    if daily and not treatment.takes_days:
        if not any(segment.values.measured.any() for segment in hourly):
            problem = f"it holds daily values, and hourly or finer ones are needed. {DAILY_ADVICE}"
            raise blamed(daily[0].table.file, UserError(problem))
        log.drop(NOT_HOURLY, sum(len(each.values.time) for each in daily), [each.table.file for each in daily])
        daily = []

    def numbered(values: Values, at: int) -> Values:
        speed = wind.speeds_beside(segments[at], treatment.speeds) if treatment.is_angle else values.speed
        return values._replace(segment=np.full(len(values.time), at, np.int32), speed=speed)

    segments, stamps = hourly + daily, timing.stamps(hourly, declared, log)
    own_clocks = [timing.clock_of(segment, declared, log) for segment in hourly or daily]
    pieces = [
        numbered(timing.at_starts(segment.values, stamps[at], own_clocks[at], bool(target)), at)
        for at, segment in enumerate(hourly)
    ]
    if target and hourly:
        if None in own_clocks:
            raise UserError(
                "`timezone` converts, and this file's own clock is unknown. Declare it, as in `clock='UTC'`."
            )
        pieces, own_clocks = [timing.converted(Values.joined(pieces), target, log)], [target]
    pieces += [numbered(timing.at_dates(each, declared, log), at) for at, each in enumerate(daily, len(hourly))]
    stamp = " and ".join(sorted(set(filter(None, stamps)))) or None
    return Values.joined(pieces), segments, clocks.common_clock(set(own_clocks)), stamp


def _one_unit(units: set[str | None], treatment: Treatment) -> str | None:
    if declared := declared_unit(treatment.declared.unit):
        if stated := units - {None, declared}:
            raise UserError(
                f"The files give the unit {listing(stated)}, not {declared}. `unit` declares, and never converts."
            )
        return declared
    if len(units) < 2:
        return next(iter(units), None)
    if treatment.is_covariate:
        way_out = "Convert them to one, and write it in each file's heading."
    elif len(stated := units - {None}) == 1:
        way_out = f"If all are in one, declare it with `unit={stated.pop()!r}`."
    else:
        way_out = "Convert them to one, or take one's period with `start` and `end`."
    raise UserError(f"The values are in mixed units ({listing(sorted(map(pretty_unit, units)))}). {way_out}")


def _hourly(values: Values, quantity: str, sieve: _Sieve) -> Values:
    treatment = sieve.treatment
    if (np.diff(values.time) < 0).any():
        values = values.take(np.argsort(values.time, kind="stable"))
    values = _without_second_autumn_hour(_without_codes(values, sieve), sieve)
    if not treatment.is_amount:
        values = _with_special_reports(values, bool(_RAIN.search(quantity)), sieve)
    is_hourly = values.step == HOUR
    past_the_hour = np.where(is_hourly, values.time % HOUR, 0)
    if count := ((past_the_hour >= 60) & (past_the_hour < HOUR - 60)).sum():
        hours = count_of(count, "hour starts", "hours start")
        sieve.log.notes.append(f"{hours} off the hour. A value counts for the hour in which it starts.")
    values = values._replace(time=values.time - past_the_hour)
    if not is_hourly.all():
        finer = _without_repeats(values.take(~is_hourly), sieve)
        starts, groups = np.unique(finer.time // HOUR * HOUR, return_inverse=True)
        sparse = np.bincount(groups, finer.step) < MIN_COVER * HOUR
        means = _means(finer, groups, treatment.is_angle)._replace(time=starts)
        means = sieve.without(means, sparse, "hours with under three quarters of their values")
        values = Values.joined([values.take(is_hourly), means])
    values = _without_repeats(values, sieve)
    if treatment.is_angle:
        is_calm = np.isnan(values.value) | ((values.speed == 0) & (not treatment.keeps_calms))
        values = sieve.without(values, is_calm, "calm hours, which have no direction")
    return _without_faults(values, "hours", sieve)


def _means(values: Values, groups: np.ndarray, is_angle: bool) -> Values:
    """A value for each group, at the time of its first."""
    first = values.take(np.unique(groups, return_index=True)[1])
    if not is_angle:
        return first._replace(value=pd.Series(values.value).groupby(groups).mean().to_numpy())
    directions, speeds = wind.mean_directions(values.value, values.speed, groups)
    return first._replace(value=directions, speed=speeds)


def _without_codes(values: Values, sieve: _Sieve) -> Values:
    if sieve.treatment.as_it_is:
        return values
    codes = faults.codes(values.value, sieve.treatment.is_amount)
    if sieve.treatment.is_angle:
        codes |= np.abs(values.value) > 360
    named = listing([f"{value:g}" for value in np.unique(values.value[codes])], 5)
    return sieve.without(values, codes, f"codes for missing values ({named})")


def _without_second_autumn_hour(values: Values, sieve: _Sieve) -> Values:
    """A day has 24 hours, so the hour that repeats when the clocks go back keeps its first values."""
    if not (repeated := _repeated(values.time)).any():
        return values
    times, offsets = pd.DatetimeIndex(values.time[repeated].astype("M8[s]")), pd.Series(values.offset[repeated])
    is_second = offsets < offsets.groupby(times).transform("max")
    # Without offsets it is known by its shape: a single repeated hour early on a Sunday in spring or autumn.
    is_alone = pd.Series(times.hour).groupby(times.normalize()).transform("nunique") == 1
    is_the_time = (times.day_of_week == 6) & (times.hour <= 3) & times.month.isin([3, 4, 9, 10, 11])
    repeated[repeated] = is_second | (is_alone & offsets.isna() & is_the_time & times.duplicated())
    return sieve.without(values, repeated, "repeated hours at a clock change", harmless=True)


def _with_special_reports(values: Values, is_rain: bool, sieve: _Sieve) -> Values:
    """An airport reports once an hour, and in between when the weather changes. Each hour gets one value."""
    rows = np.flatnonzero(values.step == HOUR)
    if not (values.time[rows] % HOUR).any():
        return values
    times = pd.Series(values.time[rows])
    by_hour = times.groupby([times // HOUR, values.segment[rows]])
    # Readings that are almost an hour apart are those of a logger whose clock jitters.
    are_apart = (by_hour.transform("max") - by_hour.transform("min")).between(1, HOUR - 60)
    shares_its_hour = (are_apart & (by_hour.transform("nunique") == by_hour.transform("size"))).to_numpy()
    if not (several := np.isin(np.arange(len(values.time)), rows[shares_its_hour])).any():
        return values
    if is_rain:  # a special report has only the part of the hour's rain that has fallen so far
        is_routine = values.time % HOUR == (times % HOUR).mode()[0]
        return sieve.without(values, several & ~is_routine, "special reports of a part of an hour's rain")
    _, groups = np.unique(by_hour.ngroup()[shares_its_hour], return_inverse=True)
    hours = count_of(groups.max() + 1, "hour has", "hours have")
    sieve.log.notes.append(f"{hours} special reports beside the routine one. Their mean is taken.")
    return Values.joined([values.take(~several), _means(values.take(several), groups, sieve.treatment.is_angle)])


def _without_repeats(values: Values, sieve: _Sieve) -> Values:
    """In order of time, with one value for each."""
    if (np.diff(values.time) > 0).all():
        return values
    order = np.argsort(values.time, kind="stable")
    tied = order[is_tied := _repeated(values.time[order])]
    order[is_tied] = tied[np.lexsort([values.value[tied], values.time[tied]])]  # too slow for all rows
    values = values.take(order)
    same = (np.diff(values.time) == 0) & (np.diff(values.value) == 0)
    values = sieve.without(values, np.append(False, same), "exact duplicates", harmless=True)
    values = sieve.without(values, _rounded_copies(values), "rounded copies of other values", harmless=True)
    conflicts, inside = _repeated(values.time), sieve.treatment.inside(values.time)
    times = np.unique(values.time[conflicts & inside])
    if len(times) > max(24, MAX_CONFLICTS * inside.sum()):
        raise UserError(
            f"{len(times):,} times have conflicting values, the first {_written(times[0])}. The files seem to mix "
            "stations, instruments or versions: give only one, or choose its rows with `where`."
        )
    sieve.log.drop("times with conflicting values", len(times), list(map(_written, times)))
    return values.take(~conflicts)


def _rounded_copies(values: Values) -> np.ndarray:
    """Where a time has two values, the one that is the other as a file with fewer decimals writes it."""
    copies, lower = np.zeros(len(values.time), bool), np.flatnonzero(np.diff(values.time) == 0)
    decimals = np.zeros(values.segment.max(initial=0) + 1, int)
    for segment in np.unique(values.segment[np.append(lower, lower + 1)]):
        own = values.value[values.segment == segment]
        decimals[segment] = next((d for d in range(9) if np.allclose(own.round(d), own, rtol=1e-9, atol=0)), 9)
    for coarse, fine in (lower, lower + 1), (lower + 1, lower):
        places = decimals[values.segment[coarse]]
        agree = np.abs(values.value[coarse] - values.value[fine]) <= 0.501 * 10.0**-places
        copies[coarse] |= agree & (places < decimals[values.segment[fine]])
    return copies


def _without_faults(values: Values, steps: str, sieve: _Sieve) -> Values:
    """Stuck runs, and outages written as zero. A covariate that is no pollutant keeps both, such as a dry month."""
    treatment = sieve.treatment
    if treatment.as_it_is or (treatment.is_covariate and not treatment.is_amount):
        return values
    stuck = np.zeros(len(values.time), bool)
    for start, length in faults.stuck_runs(values.value):
        value, times = values.value[start], values.time[start : start + length]
        if values.flag[start] != Flag.BELOW_LIMIT and (value != 0 or treatment.is_amount):  # clean air; a closed road
            stuck[start : start + length] = True
            if len(times := times[sieve.treatment.inside(times)]):
                period = f"from {_written(times[0])} to {_written(times[-1])}"
                sieve.log.notes.append(f"Left out, {len(times):,} {steps} {STUCK}: {value:g} {period}.")
    values = sieve.without(values, stuck, f"{steps} {STUCK}")
    if treatment.is_amount:
        zeros = faults.outages(values.value)
        zeros &= steps == "days" or zeros.sum() >= MIN_OUTAGES * len(zeros)
        times = values.time[zeros & sieve.treatment.inside(values.time)]
        sieve.log.drop(f"{steps} of exactly 0, taken for outages", len(times), list(map(_written, times)))
        values = values.take(~zeros)
    return values


def _repeated(times: np.ndarray) -> np.ndarray:
    """Which of some sorted times occur more than once."""
    same = np.diff(times) == 0
    return (np.append(same, False) | np.append(False, same))[: len(times)]


def _written(seconds: int) -> str:
    return str(np.datetime64(int(seconds), "s")).replace("T", " ").removesuffix(":00")
