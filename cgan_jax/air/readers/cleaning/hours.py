"""The one path from any table's segments to hourly values."""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Int

from cgan_jax.air.channel import OUTSIDE
from cgan_jax.air.names import count_of, declared_unit, pretty_unit
from cgan_jax.air.readers import clocks
from cgan_jax.air.readers.cleaning import faults, timing, wind
from cgan_jax.air.readers.cleaning.timing import Declared
from cgan_jax.air.readers.containers.files import Unreadable, blaming
from cgan_jax.air.readers.long_table import DAILY_ADVICE, DAY, HOUR, Log, Segment, State
from cgan_jax.errors import Setting, UserError, listing

MAX_YEARS = 100
MAX_CONFLICTS = 0.1  # above this share, the files are probably two different series
MIN_COVER = 0.75  # of an hour, by finer readings
MIN_CENSORED = 0.05  # the share of the values that must lie below a detection limit, for it to be the record's
_RAIN = re.compile("rain|precip|prcp|^p01", re.IGNORECASE)
_KEPT = {
    State.BELOW_LIMIT: (
        "value is written as below a limit, such as <2, and counts as half of that limit",
        "values are written as below a limit, such as <2, and count as half of that limit",
    ),
    State.QUALIFIED: ("value carries a qualifier, and is kept", "values carry a qualifier, and are kept"),
    State.FLAG_UNKNOWN: (
        "value carries a flag of unknown meaning, and is kept",
        "values carry a flag of unknown meaning, and are kept",
    ),
}


class Treatment(NamedTuple):
    """How a quantity is to be cleaned."""

    declared: Declared
    timezone: str | None = None  # the clock to move it to
    span: tuple[pd.Timestamp | None, pd.Timestamp | None] = (None, None)  # its first and last hour
    is_amount: bool = False  # it cannot truly be negative
    is_covariate: bool = False  # so no flag declares its unit or cuts it
    is_angle: bool = False
    speeds: Sequence[Segment] = ()  # of the wind whose direction it is
    keeps_calms: bool = False  # where the speed is a covariate too, and shows them
    may_have_codes: bool = True
    may_stick: bool = True
    takes_days: bool = False  # a daily mean then stands in all the hours of a day that has no hourly value


class Hours(NamedTuple):
    values: pd.Series  # the measured hours only
    unit: str | None
    clock: str | None
    stamp: str | None
    days: int  # that have a row in the files
    files: set[str]  # that have a row within the span
    daily: pd.DatetimeIndex  # the days whose hours hold a daily mean
    detection_limit: float  # the highest that the files often give, as in <2; else 0


class _Readings(NamedTuple):
    """Columns of equal length. Times are the seconds since 1970 at which each reading began."""

    time: np.ndarray
    offset: np.ndarray
    step: np.ndarray
    value: np.ndarray
    state: np.ndarray
    segment: np.ndarray
    speed: np.ndarray  # of the wind, beside a direction; NaN where it is unknown

    def take(self, rows: np.ndarray) -> "_Readings":
        return _Readings(*(column[rows] for column in self))


def clean(segments: list[Segment], treatment: Treatment, log: Log) -> Hours:
    """One value an hour. What is left out is counted in the log."""
    _check_one_place(segments)
    hourly, steps, daily = _by_step(segments, treatment.takes_days, log)
    segments = hourly + daily
    stamps = timing.stamps(hourly, steps, treatment.declared, log)
    pieces = []
    if hourly:
        readings, clock = _on_one_clock(hourly, steps, stamps, treatment, log)
        pieces.append(readings)
    else:
        clock = clocks.common_clock({timing.clock_of(segment, treatment.declared) for segment in daily})
    for at, segment in enumerate(daily, len(hourly)):
        cells = timing.at_dates(segment, treatment.declared, log)
        step, place, speed = (np.full(len(cells), each) for each in (DAY, at, np.nan))
        time = cells["time"].astype(np.int64)
        pieces.append(_Readings(time, cells["offset"], step, cells["value"], cells["state"], place, speed))
    cleaning = _Cleaning(segments[0].quantity, treatment, log)
    readings = cleaning.without_days_that_have_hours(_joined(*pieces)) if daily else pieces[0]

    inside = cleaning.inside(readings.time)
    log.drop(OUTSIDE, (~inside).sum(), harmless=True)
    files = {segments[at].file for at in pd.unique(readings.segment[inside])}
    days = len(pd.unique(readings.time[inside] // DAY))
    counts = np.bincount(readings.state[inside], minlength=len(State)).tolist()
    log.drop("values flagged invalid", counts[State.FLAGGED])
    log.drop("empty values", counts[State.EMPTY], harmless=True)
    for state, what in _KEPT.items():
        if counts[state]:
            log.note(f"{count_of(counts[state], *what)}.")

    measured = readings.state < State.EMPTY
    units = {segments[at].unit for at in pd.unique(readings.segment[measured & inside])}
    unit = _one_unit(units, treatment)
    # Beyond the span, values in the same unit still show what is usual for the record.
    readings = readings.take(measured & np.array([segment.unit in units for segment in segments])[readings.segment])
    is_censored = readings.state == State.BELOW_LIMIT
    limits = np.where(is_censored, readings.value, 0)[cleaning.inside(readings.time)]
    limit = float(np.quantile(limits, 1 - MIN_CENSORED, method="lower")) if limits.any() else 0.0
    readings = readings._replace(value=np.where(is_censored, readings.value / 2, readings.value))
    is_daily = readings.step == DAY
    values = cleaning.hourly(readings.take(~is_daily) if daily else readings)
    means = cleaning.daily(readings.take(is_daily))
    if len(means):
        log.note(f"{count_of(len(means), 'value is a daily one', 'values are daily ones')}, standing for a whole day.")
        hours = means.index.to_numpy()[:, None] + np.arange(24).astype("m8[h]")
        values = pd.concat([values, pd.Series(means.to_numpy().repeat(24), hours.ravel())]).sort_index()
    stamp = " and ".join(sorted(set(filter(None, stamps)))) or None
    return Hours(values, unit, clock, stamp, days, files, pd.DatetimeIndex(means.index), limit)


def check_span(hours: pd.Series | pd.DataFrame, what: str, *other_way: str | Setting) -> None:
    first, last = hours.index.min(), hours.index.max()
    if last.year - first.year >= MAX_YEARS:
        span = f"{what} runs from {first.date()} to {last.date()}"
        raise UserError(f"{span}, past the limit of {MAX_YEARS} years. Mend a mistyped date", *other_way, ".")


def _check_one_place(segments: list[Segment]) -> None:
    """Stations that measured in turn have no time in common, so no conflict would show that they are mixed."""
    places = sorted({place for segment in segments for place in segment.places})
    for heading, group in groupby(places, lambda place: place[0]):
        if len(texts := [text for _, text in group]) > 1:
            raise UserError(
                f"The column {heading} may name several stations ({listing(texts, 8)}). If so, head it 'station'; or "
                "list the rows to take as one series, as in ",
                Setting("where", f"{heading}={texts[0]}"),
                ".",
            )


def _by_step(
    segments: list[Segment], takes_days: bool, log: Log
) -> tuple[list[Segment], list[np.ndarray], list[Segment]]:
    """The segments that are hourly or finer, each of their cells' step, and the daily ones. Every cell has a time."""
    kept, steps, daily, refusals = [], [], [], {}
    for segment in segments:
        cells, state = segment.cells, segment.cells["state"]
        timeless = np.isnat(cells["time"])
        if (damaged := (timeless & (state < State.EMPTY)) | (state == State.UNREADABLE)).any():
            lines = pd.unique(cells["line"][damaged])
            log.name("unreadable times or values", [f"{segment.file} line {line}" for line in lines], damaged.sum())
        longer = (state == State.NOT_HOURLY) | (cells["daily"] & (not segment.is_daily))
        cells = cells[~timeless & ~longer] if (timeless | longer).any() else cells
        if segment.is_daily and takes_days:
            daily.append(segment._replace(cells=cells))
            continue
        try:
            with blaming(segment.file):
                if segment.is_daily:
                    raise Unreadable(f"it holds daily values, and hourly or finer ones are needed. {DAILY_ADVICE}")
                if not len(cells):
                    raise Unreadable(
                        "it holds rolling means or other periods, and hourly values are needed. Export those."
                    )
                steps.append(timing.steps(cells))
        except Unreadable as error:
            refusals[segment.file] = error
            longer = np.ones_like(longer)
        else:
            kept.append(segment._replace(cells=cells))
        log.drop("means over more than an hour", longer.sum())
    if not (kept or daily):
        raise next(iter(refusals.values()))
    if refusals:
        log.note(f"Left out, values that are not hourly: {listing(refusals, 5)}")
    return kept, steps, daily


def _on_one_clock(
    segments: list[Segment], steps: list[np.ndarray], stamps: list[str | None], treatment: Treatment, log: Log
) -> tuple[_Readings, str | None]:
    target = treatment.timezone and clocks.clock_name(treatment.timezone)
    timed, own_clocks = [], set()
    for segment, step, stamp in zip(segments, steps, stamps, strict=True):
        with blaming(segment.file):
            clock = timing.clock_of(segment, treatment.declared)
        own_clocks.add(clock)
        if (implied := segment.conventions.implied_clock) and treatment.declared.clock and clock != implied:
            log.note(f"A title or the network suggests the clock {implied}, and {clock} is taken in its place.")
        needs_offsets = target or (np.diff(segment.cells["time"].astype(np.int64)) <= 0).any()
        timed.append(timing.at_starts(segment.cells, step, stamp, clock if needs_offsets else None))
    time, offset, value, state = (
        np.concatenate([cells[name] for cells in timed]) for name in ("time", "offset", "value", "state")
    )
    which = np.repeat(np.arange(len(segments)), [len(cells) for cells in timed])
    speed = np.concatenate([wind.speeds_beside(segment, treatment.speeds) for segment in segments])
    readings = _Readings(time.astype(np.int64), offset, np.concatenate(steps), value, state, which, speed)
    if not target:
        return readings, clocks.common_clock(own_clocks)
    if None in own_clocks:
        raise UserError(
            Setting("timezone"),
            " converts, and this file's own clock is unknown. Declare it first, as in ",
            Setting("clock", "UTC"),
            ".",
        )
    exists = np.isfinite(offset)
    log.drop("times that the clock skips", (~exists & (state < State.EMPTY)).sum())
    utc = clocks.in_utc(time[exists], offset[exists])
    shown = clocks.shown_on(target, utc)
    return readings.take(exists)._replace(
        time=shown.astype(np.int64), offset=(shown - utc) / np.timedelta64(1, "m")
    ), target


def _one_unit(units: set[str | None], treatment: Treatment) -> str | None:
    if declared := declared_unit(treatment.declared.unit):
        if stated := units - {None, declared}:
            raise UserError(
                f"The files give the unit {listing(stated)}, not {declared}. ",
                Setting("unit"),
                " declares a unit and never converts.",
            )
        return declared
    mixed = f"The values are in mixed units ({listing(sorted(map(pretty_unit, units)))}). "
    if len(units) > 1 and treatment.is_covariate:
        raise UserError(mixed, "Convert them to one, and write it in each file's heading.")
    if len(stated := units - {None}) == 1 and None in units:
        raise UserError(mixed, "If all are in one, declare it with ", Setting("unit", stated.pop()), ".")
    if len(units) > 1:
        raise UserError(
            mixed, "Convert them to one, or take one's period with ", Setting("start"), " and ", Setting("end"), "."
        )
    return next(iter(units), None)


class _Cleaning:
    def __init__(self, quantity: str, treatment: Treatment, log: Log) -> None:
        self.quantity, self.treatment, self.log = quantity, treatment, log
        first, last = treatment.span
        self.start = _seconds(first) if first else -np.inf
        self.stop = _seconds(last) + HOUR if last else np.inf

    def inside(self, times: np.ndarray) -> Bool[np.ndarray, " n"]:
        return (times >= self.start) & (times < self.stop)

    def hourly(self, readings: _Readings) -> pd.Series:
        readings = readings.take(np.argsort(readings.time, kind="stable"))
        if self.treatment.may_have_codes:
            readings = self._without_codes(readings)
        readings = self._without_second_autumn_hour(readings)
        if not self.treatment.is_amount:
            readings = self._with_special_reports(readings)
        is_hourly = readings.step == HOUR
        past_the_hour = np.where(is_hourly, readings.time % HOUR, 0)
        if count := ((past_the_hour >= 60) & (past_the_hour < HOUR - 60)).sum():
            hours = count_of(count, "hour starts", "hours start")
            self.log.note(f"{hours} off the hour. A value counts for the hour in which it starts.")
        readings = readings._replace(time=readings.time - past_the_hour)
        if not is_hourly.all():
            finer = self._averaged(self._without_repeats(readings.take(~is_hourly)))
            readings = _joined(readings.take(is_hourly), finer)
        readings = self._without_repeats(readings)
        if self.treatment.is_angle:
            is_calm = (readings.speed == 0) & (not self.treatment.keeps_calms)
            readings = self._without(
                readings, is_calm | np.isnan(readings.value), "calm hours, which have no direction"
            )
        if self.treatment.may_stick:
            readings = self._without_outages(self._without_stuck_runs(readings, "hours"), "hours")
        return self._series(readings)

    def without_days_that_have_hours(self, readings: _Readings) -> _Readings:
        """Where a day has both, its hours are taken, as they are by the commands that take no daily means."""
        is_measured, is_daily = readings.state < State.EMPTY, readings.step == DAY
        has_hours = np.isin(readings.time // DAY, readings.time[is_measured & ~is_daily] // DAY)
        return self._without(readings, is_measured & is_daily & has_hours, "daily means of days that have hours")

    def daily(self, readings: _Readings) -> pd.Series:
        if len(readings.time):
            readings = self._without_repeats(self._without_codes(readings))
        if len(readings.time) and self.treatment.may_stick:
            readings = self._without_outages(self._without_stuck_runs(readings, "days"), "days")
        return self._series(readings)

    def _series(self, readings: _Readings) -> pd.Series:
        readings = readings.take(self.inside(readings.time))
        return pd.Series(readings.value, pd.DatetimeIndex(readings.time.astype("datetime64[s]")))

    def _without(self, readings: _Readings, unwanted: np.ndarray, reason: str, harmless: bool = False) -> _Readings:
        self.log.drop(reason, self.inside(readings.time[unwanted]).sum(), harmless)
        return readings.take(~unwanted) if unwanted.any() else readings

    def _without_codes(self, readings: _Readings) -> _Readings:
        codes = faults.codes(readings.value, self.treatment.is_amount)
        if self.treatment.is_angle:
            codes |= np.abs(readings.value) > 360
        named = listing([f"{value:g}" for value in np.unique(readings.value[codes])], 5)
        return self._without(readings, codes, f"codes for missing values ({named})")

    def _without_outages(self, readings: _Readings, steps: str) -> _Readings:
        if not self.treatment.is_amount:
            return readings
        zeros = faults.outages(readings.value)
        times = readings.time[zeros & self.inside(readings.time)]
        self.log.name(f"{steps} of exactly 0, taken for outages", [_written(time)[:16] for time in times])
        return readings.take(~zeros)

    def _without_second_autumn_hour(self, readings: _Readings) -> _Readings:
        """A day has 24 hours, so the hour that repeats when the clocks go back keeps its first values."""
        rows = np.flatnonzero(_repeated(readings.time))
        if not len(rows):
            return readings
        times, offsets = pd.DatetimeIndex(readings.time[rows].astype("datetime64[s]")), pd.Series(readings.offset[rows])
        second = (offsets < offsets.groupby(times).transform("max")).to_numpy()
        # Without offsets it is known by its shape: a single repeated hour early on a Sunday in spring or autumn.
        alone = pd.Series(times.hour).groupby(times.normalize()).transform("nunique") == 1
        likely = alone & offsets.isna() & (times.day_of_week == 6) & (times.hour <= 3)
        likely &= times.month.isin([3, 4, 9, 10, 11]) & times.duplicated()
        unwanted = np.zeros(len(readings.time), bool)
        unwanted[rows] = second | likely.to_numpy()
        return self._without(readings, unwanted, "repeated hours at a clock change", harmless=True)

    def _without_repeats(self, readings: _Readings) -> _Readings:
        """In order of time, with one value for each."""
        if (np.diff(readings.time) > 0).all():
            return readings
        order = np.argsort(readings.time, kind="stable")
        is_tied = _repeated(readings.time[order])
        tied = order[is_tied]
        order[is_tied] = tied[np.lexsort([readings.value[tied], readings.time[tied]])]  # too slow for all rows
        readings = readings.take(order)
        same = (np.diff(readings.time) == 0) & (np.diff(readings.value) == 0)
        readings = self._without(readings, np.append(False, same), "exact duplicates", harmless=True)
        readings = self._without(readings, _rounded_copies(readings), "rounded copies of other values", harmless=True)
        conflicts, inside = _repeated(readings.time), self.inside(readings.time)
        times = np.unique(readings.time[conflicts & inside])
        if len(times) > max(24, MAX_CONFLICTS * inside.sum()):
            raise UserError(
                f"{len(times):,} times have conflicting values, the first {_written(times[0])}. The files seem to mix "
                "stations, instruments or versions: give only one, or choose its rows with ",
                Setting("where"),
                ".",
            )
        self.log.name("times with conflicting values", [_written(time) for time in times])
        return readings.take(~conflicts)

    def _averaged(self, readings: _Readings) -> _Readings:
        """Finer readings as hours."""
        hours, places = np.unique(readings.time // HOUR * HOUR, return_inverse=True)
        averaged = self._means(readings, places)._replace(time=hours)
        sparse = np.bincount(places, readings.step) < MIN_COVER * HOUR
        return self._without(averaged, sparse, "hours with under three quarters of their values")

    def _means(self, readings: _Readings, groups: Int[np.ndarray, " n"]) -> _Readings:
        """A reading for each group, at the time of its first."""
        first = readings.take(np.unique(groups, return_index=True)[1])
        if not self.treatment.is_angle:
            return first._replace(value=pd.Series(readings.value).groupby(groups).mean().to_numpy())
        directions, speeds = wind.mean_directions(readings.value, readings.speed, groups)
        return first._replace(value=directions, speed=speeds)

    def _with_special_reports(self, readings: _Readings) -> _Readings:
        """An airport reports once an hour, and in between when the weather changes. Each hour gets one reading."""
        rows = np.flatnonzero(readings.step == HOUR)
        if not (readings.time[rows] % HOUR).any():
            return readings
        times = pd.Series(readings.time[rows])
        by_hour = times.groupby([times // HOUR, readings.segment[rows]])
        reports = by_hour.transform("size")
        # Readings that are almost an hour apart are those of a logger whose clock jitters.
        spread = by_hour.transform("max") - by_hour.transform("min")
        shares_its_hour = (spread.between(1, HOUR - 60) & (by_hour.transform("nunique") == reports)).to_numpy()
        if not shares_its_hour.any():
            return readings
        several = np.isin(np.arange(len(readings.time)), rows[shares_its_hour])
        if _RAIN.search(self.quantity):  # a special report has only the part of the hour's rain that has fallen so far
            routine = readings.time % HOUR == (times % HOUR).mode()[0]
            return self._without(readings, several & ~routine, "special reports of a part of an hour's rain")
        _, groups = np.unique(by_hour.ngroup()[shares_its_hour], return_inverse=True)
        means = self._means(readings.take(several), groups)
        hours = count_of(len(means.time), "hour has", "hours have")
        self.log.note(f"{hours} special reports beside the routine one. Their mean is taken.")
        return _joined(readings.take(~several), means)

    def _without_stuck_runs(self, readings: _Readings, steps: str) -> _Readings:
        stuck, reason = np.zeros(len(readings.time), bool), f"{steps} of a stuck analyser"
        for start, length in faults.stuck_runs(readings.value):
            value, times = readings.value[start], readings.time[start : start + length]
            if value == 0 and not self.treatment.is_amount:  # a dry month, or a closed road
                continue
            if readings.state[start] == State.BELOW_LIMIT:  # clean air
                continue
            stuck[start : start + length] = True
            if len(times := times[self.inside(times)]):
                period = f"from {_written(times[0])[:16]} to {_written(times[-1])[:16]}"
                self.log.note(note := f"Left out, {len(times):,} {reason}: {value:g} {period}")
                self.log.stuck_runs.append(note)
        return self._without(readings, stuck, reason)


def _joined(*pieces: _Readings) -> _Readings:
    return _Readings(*map(np.concatenate, zip(*pieces, strict=True)))


def _rounded_copies(readings: _Readings) -> Bool[np.ndarray, " n"]:
    """Where a time has two values, the one that is the other as a file with fewer decimals writes it."""
    copies = np.zeros(len(readings.time), bool)
    lower = np.flatnonzero(np.diff(readings.time) == 0)
    decimals = np.zeros(readings.segment.max(initial=0) + 1, int)
    for segment in np.unique(readings.segment[np.append(lower, lower + 1)]):
        values = readings.value[readings.segment == segment]
        decimals[segment] = next((d for d in range(9) if np.allclose(values.round(d), values, rtol=1e-9, atol=0)), 9)
    for coarse, fine in ((lower, lower + 1), (lower + 1, lower)):
        places = decimals[readings.segment[coarse]]
        agree = np.abs(readings.value[coarse] - readings.value[fine]) <= 0.501 * 10.0**-places
        copies[coarse] |= agree & (places < decimals[readings.segment[fine]])
    return copies


def _repeated(times: np.ndarray) -> Bool[np.ndarray, " n"]:
    """Which of some sorted times occur more than once."""
    same = np.diff(times) == 0
    return (np.append(same, False) | np.append(False, same))[: len(times)]


def _seconds(time: pd.Timestamp) -> int:
    return int(time.to_datetime64().astype("datetime64[s]").astype(np.int64))


def _written(seconds: int) -> str:
    return str(np.datetime64(int(seconds), "s")).replace("T", " ")
