"""Apply a table's plan: its selected rows, whatever its shape, to a segment for each station and quantity."""

import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Sequence
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cgan_jax.air import names
from cgan_jax.air.readers import steps
from cgan_jax.air.readers.cells import Batch, Cells
from cgan_jax.air.readers.clocks import clock_name, is_clock
from cgan_jax.air.readers.files import Unreadable, blamed
from cgan_jax.air.readers.long_table import DAY, DEGREES, HOUR, NOT_HOURLY, Account, Flag, Log, Segment, Timing, Values
from cgan_jax.air.readers.numbers import read_numbers
from cgan_jax.air.readers.plan import Plan, ValueColumn
from cgan_jax.air.readers.selecting import Offer, Quantity, Selection, objection_to
from cgan_jax.air.readers.times import Times, read_times
from cgan_jax.air.readers.titles import timing_of
from cgan_jax.air.readers.vocabulary import WORDS, flag_means, is_a_daily_mean, is_longer_than_an_hour, says
from cgan_jax.air.readers.wanted import Wanted, comparable, means
from cgan_jax.errors import UserError, listing

UNFIT = "failing a condition"
LONGEST_HOUR = 125 * 60  # on a clock that springs forward, an hour looks like two
MAX_REPEATS = 0.02  # the share of times with several values, above which another column may tell them apart


class _Table(NamedTuple):
    """What holds for all of a table's columns of values."""

    plan: Plan
    wanted: Wanted
    account: Account
    batch: Batch
    cells: Callable[..., Cells]  # as `batch.cells`, remembered
    time: np.ndarray  # of each row; NaN where it cannot be read
    offset: np.ndarray
    step: np.ndarray  # as far as the row says
    timing: Timing
    are_dates: bool
    has_one_quantity: bool


class _Column(NamedTuple):
    """A column of values. Its arrays are [rows, values in a row]."""

    plan: ValueColumn
    value: np.ndarray
    flag: np.ndarray
    fits: np.ndarray  # the rows that meet the conditions on its own flag or unit
    doubts: list[tuple[str, Cells]]  # the columns of flags, by heading, of which some have no known meaning


class _Series(NamedTuple):
    """What is to be converted together. Its groups of rows are several where a station is spelt in several ways."""

    offer: Offer
    names: list[str]  # by which it was asked for
    groups: list[int]


def melt(
    plan: Plan, selection: Selection, wanted: Wanted, account: Account, asked: Sequence[str], stations: Container
) -> list[Segment]:
    """The segments of the `asked` names at some stations. The fate of each value goes to the account."""
    by_column, objections = _series(selection, asked, stations)
    width, fates = len(plan.values[0].places), account.values
    segments = [
        Segment(account, station, name, quantity.name, Log(), objection=UserError(quantity.objection))
        for (_, station, quantity), name in objections
    ]
    table = _attempt(_table, plan, selection.rows, wanted, account) if by_column else None
    rows_of = pd.Series(selection.groups).groupby(selection.groups).indices if by_column else {}
    for at, series in by_column.items():
        column = table if isinstance(table, UserError) else _attempt(_column, plan.values[at], table)
        for offer, own_names, groups in series:
            rows = np.sort(np.concatenate([rows_of[group] for group in groups]))
            own = column if isinstance(column, UserError) else _attempt(_segments, table, column, rows, offer)
            if isinstance(own, UserError):
                own = [
                    Segment(account, offer.station, "", offer.quantity.name, Log(), failure=blamed(account.file, own))
                ]
                fates["refused"] += len(rows) * width
            segments += [segment._replace(name=name) for name in own_names for segment in own]
    fates[UNFIT] += selection.unfit * len(plan.values) * width
    fates["not asked for"] = selection.total * len(plan.values) * width - fates.total()
    return segments


def _attempt(step: Callable[..., Any], *arguments: Any) -> Any:
    """Its result or its refusal, which is of the channels that depend on it and not of the others."""
    try:
        return step(*arguments)
    except UserError as error:
        return error.with_traceback(None)


def _series(
    selection: Selection, asked: Sequence[str], stations: Container
) -> tuple[dict[int, list[_Series]], list[tuple[Offer, str]]]:
    """What to convert, by column; and what may not pass for a name."""
    names_of = functools.cache(lambda quantity: [x for x in asked if means(x, quantity.name, quantity.heading)])
    by_column: dict[int, dict[tuple, _Series]] = defaultdict(dict)
    objections = []
    for group, offers in enumerate(selection.offers):
        for offer in offers:
            column, station, quantity = offer
            if names_of(quantity) and station in stations:
                objections += [(offer, name) for name in names_of(quantity) if quantity.objection_as(name)]
                if own := [name for name in names_of(quantity) if not quantity.objection_as(name)]:
                    key = station and comparable(station.code or station.main), quantity.unit, quantity.is_daily, *own
                    by_column[column].setdefault(key, _Series(offer, own, [])).groups.append(group)
    return {column: list(series.values()) for column, series in by_column.items()}, objections


def _table(plan: Plan, batch: Batch, wanted: Wanted, account: Account) -> _Table:
    header, options, cells = plan.header, wanted.options, functools.cache(batch.cells)

    def times_in(columns: list[int]) -> Times:
        return read_times(batch, {at: header.headings[at] for at in columns}, header.layout, options.date_order)

    times = times_in(columns := plan.columns("time"))
    time, offset = times.seconds[times.codes], times.offset[times.codes]
    if np.isnan(time).mean() > 0.5:
        row = int(np.isnan(time).argmax())
        example = " ".join(cells(at).texts[cells(at).codes[row]] for at in columns)
        raise UserError(f"its times cannot be read, such as '{example[:40]}'. Write 2019-01-31 23:00.")
    known = times.seconds[np.isfinite(times.seconds)]
    closing = times.closing[np.isfinite(times.seconds)].sum() / max((known % DAY == 0).sum(), 1)
    timing = timing_of(header, columns, plan.titles)._replace(
        closing=closing, first=known.min() % DAY, last=known.max() % DAY
    )
    if plan.first_hour == 1:
        timing = timing._replace(stamp=header.layout.stamp or "end")
    if (in_utc := plan.columns("utc")) and not options.time_column:
        utc = times_in(in_utc)
        offset = ((time - utc.seconds[utc.codes]) / 60).astype(np.float32)
        offset[np.abs(offset) > 14 * 60] = np.nan

    # A column of durations, or of end times, shows which rows are means over a day or another long period.
    longer, daily = np.zeros((2, len(time)), bool)
    for periods in map(cells, plan.columns("period")):
        if not any(says("part_of_a_day", text) for text in periods.texts):
            longer |= periods.map(lambda text: is_longer_than_an_hour(text) or text == "var")
            daily |= periods.map(is_a_daily_mean)
    if plan.columns("end") and len(columns) == 1 and plan.first_hour is None:
        ends = times_in(plan.columns("end")[:1])
        lengths = ends.seconds[ends.codes] - time
        if len(ends.seconds) > len(times.seconds) / 48 + 1 and (lengths > 0).mean() > 0.5:  # each row has its own
            timing = timing._replace(stamp=timing.stamp or "start")
            daily = (np.abs(lengths - DAY) <= LONGEST_HOUR / 2) & (daily | ~longer)
            longer |= lengths > LONGEST_HOUR
            time = np.where(daily, time + lengths // 2, time)  # its middle has its date, also if it is written in UTC
    step = np.where(daily, np.int32(DAY), np.where(longer, np.int32(steps.OTHER), steps.UNKNOWN))
    are_dates = times.are_dates and plan.first_hour is None
    timing = timing._replace(stamp="start") if are_dates else timing
    has_one_quantity = len({column.label.quantity for column in plan.values}) == 1
    return _Table(plan, wanted, account, batch, cells, time, offset, step, timing, are_dates, has_one_quantity)


def _column(column: ValueColumn, table: _Table) -> _Column:
    plan, header, width = table.plan, table.plan.header, len(column.places)
    value, flag = read_numbers(table.batch, column.places, table.wanted.options.decimal, plan.marked, header.separator)
    for comments in map(table.cells, plan.columns("comment")):
        flag[np.tile(comments.map(bool), width) & (flag == Flag.MEASURED)] = Flag.QUALIFIED
    fits, doubts = np.ones(len(table.time), bool), []
    for name, places in plan.conditions.items():
        for place in {*(own[0] for own in column.flags), *column.units}.intersection(places if places[1:] else ()):
            fits &= table.cells(place).map(functools.partial(table.wanted.meets, name))
    for places in column.flags:
        if not any(places[0] in answered for answered in plan.conditions.values()):
            heading, cells = header.headings[places[0]], table.cells(*places)
            meanings = [flag_means(text, heading, header.layout) for text in cells.texts]
            flag[np.array([meaning is False for meaning in meanings])[cells.codes]] = Flag.INVALID
            if None in meanings:
                doubts.append((heading, Cells(cells.codes.reshape(width, -1).T, cells.texts)))
    return _Column(column, value.reshape(width, -1).T, flag.reshape(width, -1).T, fits, doubts)


def _segments(table: _Table, column: _Column, rows: np.ndarray, offer: Offer) -> list[Segment]:
    """One for each unit that these rows are in."""
    width, fates = len(column.plan.places), Counter[str]()
    fates[UNFIT], segments = int((~column.fits[rows]).sum()) * width, []
    for unit, own in _by_unit(table, column.plan, rows[column.fits[rows]], offer.quantity.unit).items():
        start = Segment(table.account, offer.station, "", offer.quantity.name, Log(), unit)
        segments.append(_segment(start, table, column, own, offer.quantity))
        fates["refused" if segments[-1].objection else "read"] += len(own) * width
    table.account.values.update(fates)
    return segments


def _by_unit(table: _Table, column: ValueColumn, rows: np.ndarray, stated: str | None) -> dict[str | None, np.ndarray]:
    """A number under 'unit' is a code, which only the network's layout can explain. UK-AIR's follows the flag."""
    codes = table.plan.header.layout.unit_codes
    readers: list[tuple[int, Callable[[str], str | None]]]
    readers = [
        (at, lambda text: codes.get(text) if text.isdecimal() else names.unit_name(text)) for at in column.units[:1]
    ]
    readers += [(places[0], names.concentration_unit) for places in column.flags if len(places) == 1]
    for place, unit_in in [] if stated else readers:
        cells = table.cells(place)
        units = list(dict.fromkeys(filter(None, map(unit_in, cells.distinct(rows)))))
        if len(units) == 1:
            return {units[0]: rows}
        if units:
            own = Cells(cells.codes[rows], [unit_in(text) or "" for text in cells.texts]).filled_down(units[0])
            return {unit: rows[own.map(unit.__eq__)] for unit in units}
    return {stated: rows} if len(rows) else {}


def _segment(segment: Segment, table: _Table, column: _Column, rows: np.ndarray, offered: Quantity) -> Segment:
    """Some rows of a column, each with its step. A value with no time, or no fit step, is left out and counted."""
    plan, layout, quantity, log = table.plan, table.plan.header.layout, offered.name, segment.log
    width = len(column.plan.places)
    flag, is_compass = _flags(table, column, rows, quantity, log)
    first_hour = 0 if layout.stamp == "start" else plan.first_hour or 0
    time = (table.time[rows, None] + HOUR * (first_hour + np.arange(width))).ravel()
    value, rows = column.value[rows].ravel(), rows.repeat(width)
    if (damaged := (flag == Flag.UNREADABLE) | (np.isnan(time) & (flag < Flag.EMPTY))).any():
        lines = [f"{segment.table.file} line {line}" for line in pd.unique(table.batch.lines[rows[damaged]])]
        log.drop("unreadable times or values", damaged.sum(), lines)
    if not (timed := np.isfinite(time)).all():
        time, value, flag, rows = time[timed], value[timed], flag[timed], rows[timed]
    values = Values(time.astype(np.int64), table.offset[rows], table.step[rows], value, flag)

    unit = DEGREES if is_compass or layout.calls(quantity, "direction") else segment.unit
    segment = segment._replace(unit=unit or plan.titles.unit(quantity, table.has_one_quantity))
    try:
        values = _with_steps(values, table, column.plan, offered, segment.unit)
    except Unreadable as error:
        if not offered.is_daily:  # rolling means often stand beside the hourly values, and say what they are
            log.drop(NOT_HOURLY, len(time))
            log.notes.append(f"Left out, {len(time):,} values of {quantity} in {segment.table.file}: {error}")
        return segment._replace(objection=blamed(segment.table.file, error))
    _check_one_series(values, rows, table)
    log.drop(NOT_HOURLY, (values.step == steps.OTHER).sum())
    places = {
        (plan.header.headings[at], text) for at in plan.places for text in _places(table.cells(at), rows[::width])
    }
    timing = _timing(table, rows, quantity, log)
    return segment._replace(values=values.take(values.step != steps.OTHER), timing=timing, places=frozenset(places))


def _places(cells: Cells, rows: np.ndarray) -> list[str]:
    """A text on one row alone is a slip, and a great many number the rows."""
    if len(cells.texts) == 1:
        return cells.texts if cells.texts[0] else []
    codes, counts = np.unique(cells.codes[rows], return_counts=True)
    texts = [cells.texts[code] for code in codes[counts >= min(2, len(rows))].tolist() if cells.texts[code]]
    return texts if len(codes) <= max(2, len(rows) / 24) else []


def _flags(table: _Table, column: _Column, rows: np.ndarray, quantity: str, log: Log) -> tuple[np.ndarray, bool]:
    """Those of some rows, and whether their values are points of the compass."""
    flag, value = column.flag[rows], column.value[rows]
    is_compass = False
    if (points := flag == Flag.COMPASS).any():
        is_compass = points.sum() > (flag < Flag.COMPASS).sum() and np.ptp(value[points]) > 0
        flag[points] = Flag.MEASURED if is_compass else Flag.UNREADABLE
    # Words such as 'Calib' stand for missing values, however many. Most of the other cells must be numbers.
    if (unreadable := flag == Flag.UNREADABLE).sum() > (count := np.isfinite(value).sum()):
        cells = table.cells(*column.plan.places)
        texts = [cells.texts[code] for code in cells.codes.reshape(flag.shape[1], -1).T[rows][unreadable]]
        texts = [text for text in texts if not count or any(map(str.isdigit, text))]
        if len(texts) > count and len(set(texts)) > bool(count):
            raise UserError(
                f"its values of {quantity} are not numbers, such as '{texts[0][:40]}'. Keep only the number."
            )

    # Flags of unknown meaning are asked about, if they set some values apart.
    layout, headings = table.plan.header.layout, [table.plan.header.headings[at[0]] for at in column.plan.flags]
    for heading, cells in column.doubts:
        own = Cells(cells.codes[rows], cells.texts)
        meaning = own.map(functools.partial(flag_means, heading=heading, layout=layout), float)
        unknown = np.isnan(meaning) & (flag < Flag.EMPTY)
        counts = Counter(own.codes[(flag < Flag.EMPTY) | ((meaning == 0) & np.isfinite(value))].tolist())
        if not unknown.any() or len(counts) < 2:
            continue
        tally = listing((f"'{own.texts[code]}' on {count:,} values" for code, count in counts.most_common()), 8)
        # Beside a column that says outright which values count, other flags only comment.
        others = {word for other in headings if other != heading for word in names.words(other)}
        if others.isdisjoint(WORDS["yes_is_good"]) and not table.wanted.options.value_column:
            commonest = own.texts[np.bincount(own.codes[flag < Flag.EMPTY]).argmax()]
            raise UserError(
                f"its column {heading} has flags whose meaning is unknown: {tally}. Look up which are good, and list "
                f"those: if only '{commonest}' is, give `where={f'{heading}={commonest}'!r}`."
            )
        flag[unknown & (flag == Flag.MEASURED)] = Flag.DOUBTFUL
        log.notes.append(f"The column {heading} has flags whose meaning is unknown: {tally}.")
    return flag.ravel(), bool(is_compass)


def _with_steps(values: Values, table: _Table, column: ValueColumn, quantity: Quantity, unit: str | None) -> Values:
    """Raises `Unreadable` if none is hourly, finer, or a daily mean."""
    plan, label = table.plan, column.label
    is_pollutant, periods, title = quantity.name in names.POLLUTANTS, plan.columns("period"), ""
    is_vouched_for = says("hourly", f"{label.quantity} {label.period}") or table.wanted.options.value_column or periods
    if is_pollutant and not is_vouched_for:
        title = plan.titles.averaging(quantity.name, has_unit=unit is not None)
    is_said = quantity.is_daily or is_a_daily_mean(title)
    daily = steps.daily_means(values, is_said, table.are_dates)
    if is_pollutant and daily.any() and not (is_said or (values.step == DAY).any()):
        # Each day's highest value must not pass for its mean.
        texts = [label.quantity, label.period, PurePath(table.account.file).name]
        texts += [cell for _, cells in plan.header.earlier + plan.header.above for cell in cells]
        daily &= not any(
            says("statistic", x) for x in texts + [x for at in periods for x in table.cells(at).texts[:20]]
        )
    if is_said and not daily.any():
        raise Unreadable(
            f"its {quantity.name} is a rolling mean over more than an hour. Export hourly values, or one mean a day."
        )
    if is_pollutant and (objection := objection_to(f"{quantity.name} in {unit}" if is_said or not title else title)):
        raise Unreadable(objection)
    step = np.where(daily, DAY, np.where(values.step == steps.UNKNOWN, steps.UNKNOWN, steps.OTHER)).astype(np.int32)
    if (rest := step == steps.UNKNOWN).any():
        step[rest] = steps.steps_of(values.take(rest))
    elif not daily.any():
        raise Unreadable("it holds rolling means or other periods, and hourly values are needed. Export those.")
    return values._replace(step=step)


def _timing(table: _Table, rows: np.ndarray, quantity: str, log: Log) -> Timing:
    timing, layout = table.timing, table.plan.header.layout
    if not timing.stated_clock and table.plan.columns("zone"):
        zones = table.cells(table.plan.columns("zone")[0])
        if is_clock(zone := zones.texts[zones.codes[rows[0]]]):
            timing = timing._replace(stated_clock=clock_name(zone))
    if not layout.calls(quantity, "hour_before"):
        return timing
    # A wind is moved to meet another file's hours. Where it is the record itself, that is the user's to declare.
    is_wind = [layout.calls(name, "speed") or layout.calls(name, "direction") for name in table.wanted.pollutants or ()]
    if any(is_wind) and not table.wanted.options.stamp:
        log.notes.append(f"{layout.name}'s {quantity} is of the hour before its stamp. To move it, give `stamp='end'`.")
        return timing
    log.notes.append(f"{layout.name}'s {quantity} is of the time before its stamp, and is moved there.")
    return timing._replace(stamp="end")


def _check_one_series(values: Values, rows: np.ndarray, table: _Table) -> None:
    """Where many times have several values, name the column that tells them apart."""
    is_hour = values.measured & (values.step > 0) & (values.step < DAY)
    own = is_hour if is_hour.any() else values.measured & (values.step == DAY)
    if (np.diff(values.time[own]) > 0).all():
        return
    distinct = pd.DataFrame({"time": values.time[own], "value": values.value[own]}, rows[own]).drop_duplicates()
    if (repeats := distinct.duplicated("time").sum()) <= max(24, MAX_REPEATS * len(distinct)):
        return
    roles = table.plan.roles
    for column in sorted(roles, key=lambda at: (roles[at].name == "value", at)):  # values differ by chance
        heading, cells = roles[column].text, table.batch.cells(column)
        codes, texts = cells.codes[distinct.index], cells.distinct(distinct.index.to_numpy())
        is_label = len(texts) < min(len(distinct) / 24, 100)
        if is_label and distinct.assign(label=codes).duplicated(["time", "label"]).sum() < repeats / 10:
            if not heading:
                raise UserError(f"its times repeat for each label in column {column + 1}. Give that a heading.")
            condition = f"{heading}={cells.texts[np.bincount(codes).argmax()]}"
            raise UserError(
                f"its times repeat for each {heading} ({listing(texts, 8)}). Choose one, as in `where={condition!r}`."
            )
