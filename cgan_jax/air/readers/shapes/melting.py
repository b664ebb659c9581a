"""Apply a table's plan: its wanted rows, whatever its shape, to a segment for each station and quantity."""

import functools
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from itertools import chain
from pathlib import PurePath
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Int

from cgan_jax.air import names
from cgan_jax.air.readers.clocks import clock_name, is_clock
from cgan_jax.air.readers.containers.cells import Cells, RowBatch
from cgan_jax.air.readers.containers.files import blaming
from cgan_jax.air.readers.inventory import ChannelKey, Inventory
from cgan_jax.air.readers.long_table import CELL, DAY, DEGREES, Account, Midnights, Role, Segment, State
from cgan_jax.air.readers.shapes.labels import (
    Titles,
    averaging_in_titles,
    check_interjections,
    check_new_titles,
    conventions,
    statements,
    unit_in_titles,
)
from cgan_jax.air.readers.shapes.numbers import Marks, Numbers, marks_of, read_numbers
from cgan_jax.air.readers.shapes.plan import UNUSED, ValueColumn, decide
from cgan_jax.air.readers.shapes.selecting import UNFIT, Selection, Wanted, objection_to
from cgan_jax.air.readers.shapes.sheets import Sheet
from cgan_jax.air.readers.shapes.stamps import Stamps, as_one_column, parse_stamps, with_century
from cgan_jax.air.readers.vocabulary import WORDS, flag_means, is_a_daily_mean, is_longer_than_an_hour, says
from cgan_jax.errors import Setting, UserError, listing

ROWS_AT_ONCE = 300_000  # enough to tell the order of dates and the decimal mark, and few enough to hold as text
LONGEST_HOUR = np.timedelta64(125, "m")  # on a clock that springs forward, an hour looks like two
FOOTER_LINES = 30
LONGEST_SAMPLING_GAP = 6 * DAY  # values a week or more apart are likelier the means of weeks or months
MIN_DAYS_AMONG_HOURS = 9  # as a month has of every third day
_ROLLING = "The means of {} over 24 hours are rolling ones. Export hourly values, or one mean a day."
_BARE_DATE = re.compile(r"\d+[-/.]\w+[-/.]\d+")


def read_sheet(file: str, sheet: Sheet, inventory: Inventory, above: set[ChannelKey]) -> set[ChannelKey]:
    """Add a table to the inventory, and return its channels that were wanted. The tables `above` it had those."""
    batches = sheet.batches()
    first = next(batches)
    selection = Selection(decide(file, sheet, first, inventory.request), sheet.header.layout, inventory)
    melter = _Melter(file, sheet, selection)
    held: list[tuple[RowBatch, np.ndarray]] = []
    for batch in chain([first], batches):
        held.append(selection.select(batch))
        if sum(len(groups) for _, groups in held[:-2]) > ROWS_AT_ONCE:  # the last ones wait, so no rest is tiny
            melter.add(held[:-2])
            del held[:-2]
    keys = {wanted.key for wanted in selection.wanted}
    check_interjections(sheet)
    if keys & above and not selection.plan.names_stations:
        check_new_titles(sheet.header)
    melter.add(held)
    inventory.log.name("damaged lines", [f"{file} line {line}" for line in sheet.damaged])
    inventory.log.name("rows that name no quantity", [f"{file} line {line}" for line in selection.nameless])
    for key, segment in melter.finished():
        inventory.segments[key].append(segment)
    return keys


class Lot(NamedTuple):
    """Rows that are interpreted together, and what holds for all their columns."""

    batch: RowBatch
    stamps: Stamps
    hours_across: np.ndarray  # the time from a row's stamp to each of its values
    not_hourly: Bool[np.ndarray, " rows"]
    daily: Bool[np.ndarray, " rows"]
    marks: Marks


class _Melter:
    def __init__(self, file: str, sheet: Sheet, selection: Selection) -> None:
        self.file, self.sheet, self.selection = file, sheet, selection
        self.plan, self.layout = selection.plan, selection.layout
        self.inventory, self.options = selection.inventory, selection.inventory.request.options
        self.cells: dict[tuple[Wanted, str | None, str], list[np.ndarray]] = defaultdict(list)  # by unit and zone
        self.ends: list[int] = []  # the first and last time of each lot of rows
        self.midnights = self.closing = 0
        self.periods, self.has_end_times = self.plan.columns("period"), False
        self.has_bare_dates = self.plan.first_hour is None
        self.averaging: set[str] = set()  # what the columns of durations say
        self.places: dict[Wanted, set[tuple[str, str]]] = defaultdict(set)  # as in `Segment`
        self.marks = marks_of([cells for _, cells in sheet.first_rows], self.options.decimal, sheet.separator)

    def add(self, held: list[tuple[RowBatch, Int[np.ndarray, " rows"]]]) -> None:
        if not self.selection.wanted:
            return
        batch, groups = RowBatch.joined([batch for batch, _ in held]), np.concatenate([groups for _, groups in held])
        stamps = self._stamps(batch)
        lot = self._lot(batch, stamps)
        zones, comments = (list(map(batch.cells, self.plan.columns(role))) for role in ("zone", "comment"))
        rows_of = pd.Series(groups).groupby(groups).indices
        by_column: dict[int, dict[Wanted, np.ndarray]] = defaultdict(dict)
        for wanted, its_groups in self.selection.wanted.items():
            if found := [rows_of[group] for group in its_groups if group in rows_of]:
                by_column[wanted.column][wanted] = np.sort(np.concatenate(found))
        for at, rows_by_channel in by_column.items():
            column = _ColumnCells(self.plan.values[at], lot, comments, self.selection)
            for wanted, offered in rows_by_channel.items():
                rows = offered[column.fits[offered]]
                self._count(wanted, UNFIT, (len(offered) - len(rows)) * column.width)
                if len(rows):
                    self._melt(column, wanted, rows, zones[0].text(rows[0]) if zones else "")

    def _melt(self, column: "_ColumnCells", wanted: Wanted, rows: Int[np.ndarray, " n"], zone: str) -> None:
        try:
            with blaming(self.file):
                cells, units = column.melt(rows, wanted)
        except UserError as error:
            self.inventory.failures[wanted.key] = error
            self._count(wanted, "refused", len(rows) * column.width)
            return
        self.inventory.make_room(cells.size)
        for unit, in_unit in units.items():
            self.cells[wanted, unit, zone].append(cells[in_unit].ravel())
        for place in self.plan.possible_stations:
            texts = column.batch.cells(place).take(rows).texts
            if len(texts) <= max(1, len(rows) * column.width / 24):  # or else it numbers the rows
                self.places[wanted].update((self.plan.roles[place].text, text) for text in texts if text)

    def _count(self, wanted: Wanted, fate: str, values: int) -> None:
        self.selection.fates[fate] += 0 if wanted.is_copy else values

    def finished(self) -> Iterator[tuple[ChannelKey, Segment]]:
        """Only now is the footer known."""
        if not self.cells:
            return
        titles = self.plan.titles._replace(footer=statements(self.sheet.remarks[-FOOTER_LINES:], are_below=True))
        said = conventions(self.sheet.header, self.sheet.time_columns, titles)
        if self.plan.first_hour == 1:
            said = said._replace(stamp=self.layout.stamp or "end")
        elif self.has_end_times:
            said = said._replace(stamp=said.stamp or "start")
        midnights = Midnights(self.closing / max(self.midnights, 1), min(self.ends) % DAY, max(self.ends) % DAY)
        account = Account(self._roles(titles), self.sheet.lines, self.selection.fates)
        is_alone = len({column.label.quantity for column in self.plan.values}) == 1
        for (wanted, stated_unit, zone), lots in self.cells.items():
            quantity, cells = wanted.quantity, np.concatenate(lots) if len(lots) > 1 else lots[0]
            unit = stated_unit or unit_in_titles(titles, quantity, is_alone)
            title = self._averaging_title(wanted, unit, titles)
            daily = self._daily_cells(cells, wanted, title)
            if wanted.is_daily and not daily.any():  # rolling means, which often stand beside the hourly values
                self.inventory.objections[wanted.key] = UserError(_ROLLING.format(quantity))
                self._count(wanted, "refused", len(cells))
                continue
            if daily.any() and is_a_daily_mean(title) and self.inventory.request.takes_days:
                title = ""
            objection = objection_to(title or f"{quantity} in {unit}") if quantity in names.POLLUTANTS else None
            self._count(wanted, "refused" if objection else "read", len(cells))
            if objection:
                self.inventory.objections[wanted.key] = objection
                values = names.count_of(len(cells), "value")
                self.inventory.log.note(f"Left out, {values} of {quantity} in {self.file}: {objection}")
                continue
            own = said._replace(stated_clock=said.stated_clock or (clock_name(zone) if is_clock(zone) else None))
            if self.layout.calls(quantity, "hour_before"):
                own = own._replace(stamp="end")
            unit = DEGREES if self.layout.calls(quantity, "direction") else unit
            is_speed = self.layout.calls(quantity, "speed") or says("speed", quantity)
            segment = Segment(self.file, self.layout, quantity, unit, cells, own, midnights, is_speed, account)
            segment = segment._replace(places=frozenset(self.places[wanted]))
            if daily.any():
                own = own._replace(stamp="start") if self.has_bare_dates else own
                yield wanted.key, segment._replace(cells=cells[daily], conventions=own, is_daily=True)
            if not daily.all():
                yield wanted.key, segment._replace(cells=cells[~daily]) if daily.any() else segment

    def _roles(self, titles: Titles) -> list[Role]:
        """Those of the columns, and then those of the titles, the header's other rows and the footer."""
        roles = [role for _, role in sorted(self.plan.roles.items())]
        for line, cells in self.sheet.header.above + self.sheet.header.below + self.sheet.remarks[-FOOTER_LINES:]:
            place = f"line {line}" if line else "sheet"
            text = f"{place} '{' '.join(filter(None, cells))[:40]}'"
            own = [said for said in titles.header_rows + titles.above + titles.footer if said.line == line]
            found = [Role(text, said.role, said.value[:60]) for said in own]
            roles += found or [Role(text, UNUSED, "it says nothing that is known")]
        return roles

    def _averaging_title(self, wanted: Wanted, unit: str | None, titles: Titles) -> str:
        """That by which a pollutant is not hourly, unless the table or the user says that this column is."""
        label = self.plan.values[wanted.column].label
        is_vouched_for = says("hourly", f"{label.quantity} {label.period}") or self.options.value_column
        if wanted.quantity not in names.POLLUTANTS or is_vouched_for or self.periods:
            return ""
        return averaging_in_titles(titles, wanted.quantity, has_unit=unit is not None)

    def _daily_cells(self, cells: np.ndarray, wanted: Wanted, title: str) -> Bool[np.ndarray, " cells"]:
        """Those that stand for a whole day: a row, a heading or a title says so, or values are at midnights."""
        by_row = cells["daily"].any()
        chosen = cells["daily"] if by_row else cells["state"] != State.NOT_HOURLY
        is_said = by_row or wanted.is_daily or is_a_daily_mean(title)
        if not is_said:
            chosen = chosen & _among_midnights(cells)
            if not chosen.any() or self._names_a_statistic(wanted):
                return np.zeros(len(cells), bool)
        timed = chosen & ~np.isnat(cells["time"])
        rows = cells["time"][timed].astype(np.int64)
        seconds = rows[cells["state"][timed] < State.EMPTY]
        # Among hourly rows, a few values a day apart may be all that is left of an hourly series.
        distinct, repeats = np.unique(seconds if len(seconds) >= MIN_DAYS_AMONG_HOURS else rows, return_counts=True)
        gap = np.median(np.diff(distinct)) if len(distinct) > 1 else DAY
        is_daily = gap >= 0.9 * DAY
        if is_said:
            return chosen & is_daily
        # One time alone may be an hour's, and 24 rows for each date are hours whose column was not found.
        has_dates = len(seconds) > 0 and (len(distinct) > 1 or self.has_bare_dates) and np.median(repeats) < 24
        return chosen & (is_daily and has_dates and gap <= LONGEST_SAMPLING_GAP)

    def _names_a_statistic(self, wanted: Wanted) -> bool:
        """A pollutant's highest value of each day must not pass for its mean."""
        label = self.plan.values[wanted.column].label
        above = [cell for _, cells in self.sheet.header.earlier_titles + self.sheet.header.above for cell in cells]
        texts = [label.quantity, label.period, PurePath(self.file).name, *self.averaging, *above]
        return wanted.quantity in names.POLLUTANTS and any(says("statistic", text) for text in texts)

    def _hours_across(self) -> np.ndarray:
        """The time from a row's stamp to each of its values."""
        first = self.plan.first_hour
        if first is None:
            return np.zeros(1, "m8[h]")
        hours = np.arange(24) + (0 if self.layout.stamp == "start" else first)
        return hours.astype("m8[h]")

    def _parse(self, batch: RowBatch, columns: list[int]) -> tuple[Cells, Stamps]:
        cells = [with_century(batch.cells(column), self.plan.roles[column].text) for column in columns]
        text = as_one_column(cells, self.layout.first_month)
        return text, parse_stamps(text, self.options.date_order, self.layout.date_order)

    def _stamps(self, batch: RowBatch) -> Stamps:
        text, stamps = self._parse(batch, self.sheet.time_columns)
        self.has_bare_dates &= all(map(_BARE_DATE.fullmatch, filter(None, text.texts)))
        unread = np.isnat(stamps.time)
        if unread.mean() > 0.5:
            example = text.text(int(unread.argmax()))[:40]
            raise UserError(f"its times cannot be read, such as '{example}'. Write 2019-01-31 23:00.")
        seconds = stamps.time[~unread].astype(np.int64)
        self.ends += [int(seconds.min()), int(seconds.max())]
        self.midnights += int((seconds % DAY == 0).sum())
        self.closing += int(stamps.closing[~unread].sum())
        if (in_utc := self.plan.columns("utc")) and not self.options.time_column:
            ahead = (stamps.time - self._parse(batch, in_utc)[1].time) / np.timedelta64(1, "m")
            return stamps._replace(offset=np.where(np.abs(ahead) <= 14 * 60, ahead, np.nan))
        return stamps

    def _lot(self, batch: RowBatch, stamps: Stamps) -> Lot:
        """A column of durations, or of end times, shows which rows are means over a day or another long period."""
        longer, daily = np.zeros((2, len(batch.lines)), bool)
        for cells in map(batch.cells, self.periods):
            self.averaging.update(cells.texts[:20])
            if not any(says("part_of_a_day", text) for text in cells.texts):
                longer |= cells.map(lambda text: is_longer_than_an_hour(text) or text == "var", bool)
                daily |= cells.map(is_a_daily_mean, bool)
        ends = self.plan.columns("end")
        if ends and len(self.sheet.time_columns) == 1 and self.plan.first_hour is None:
            text, end = self._parse(batch, ends[:1])
            lengths = end.time - stamps.time
            is_each_rows_own = len(text.texts) > len(np.unique(stamps.time)) / 48 + 1
            if is_each_rows_own and (lengths > np.timedelta64(0, "s")).mean() > 0.5:
                self.has_end_times = True
                lasts_a_day = np.abs(lengths - np.timedelta64(DAY, "s")) <= LONGEST_HOUR / 2
                daily = lasts_a_day & (daily | ~longer)
                longer |= lengths > LONGEST_HOUR
                # Its middle gives its date, also where the day is written in UTC as from 23:00 on the eve.
                stamps = stamps._replace(time=np.where(daily, stamps.time + lengths // 2, stamps.time))
        return Lot(batch, stamps, self._hours_across(), longer & ~daily, daily, self.marks)


class _ColumnCells:
    """A column of values in one lot of rows, with the columns that go with it."""

    def __init__(self, column: ValueColumn, lot: Lot, comments: list[Cells], selection: Selection) -> None:
        batch = self.batch = lot.batch
        self.lot, self.comments, self.plan = lot, comments, selection.plan
        self.layout, self.inventory = selection.layout, selection.inventory
        self.values = batch.cells(*column.places)
        self.width = len(column.places)
        flags = {places[0]: batch.cells(*places) for places in column.flags}
        answered = {place for places in self.plan.conditions.values() for place in places}
        self.flags = [(self.plan.roles[at].text, cells) for at, cells in flags.items() if at not in answered]
        self.fits = np.ones(len(batch.lines), bool)
        for name, places in self.plan.conditions.items():
            for place in {*flags, *column.units}.intersection(places if len(places) > 1 else ()):
                self.fits &= selection.fits(name, batch.cells(place))
        unit_name = functools.partial(_unit_name, self.layout.unit_codes)  # a method would keep the batch in a cycle
        self.units: list[tuple[Callable[[str], str | None], Cells]]
        self.units = [(unit_name, batch.cells(place)) for place in column.units[:1]]
        if self.width == 1:  # UK-AIR writes the unit after the flag
            self.units += [(names.concentration_unit, cells) for cells in flags.values()]

    def melt(
        self, rows: Int[np.ndarray, " n"], wanted: Wanted
    ) -> tuple[np.ndarray, dict[str | None, np.ndarray | slice]]:
        """A channel's cells, as [rows, values in a row], and which rows are in each unit."""
        places = (rows[:, None] + len(self.batch.lines) * np.arange(self.width)).ravel()
        text = self.values.take(places)
        numbers = read_numbers(text, self.lot.marks)
        has_value = ~np.isnan(numbers.values)
        _check_numbers(text, numbers, wanted.quantity)
        state = np.where(numbers.below_limit, State.BELOW_LIMIT, State.MEASURED)
        for comments in self.comments:
            state[comments.take(rows).map(bool, bool).repeat(self.width)] = State.QUALIFIED
        state[~has_value] = State.EMPTY
        state[numbers.unreadable] = State.UNREADABLE
        for heading, marks in self.flags:
            self._follow(heading, marks.take(places), state)
        state[self.lot.not_hourly[rows].repeat(self.width)] = State.NOT_HOURLY

        cells = np.empty((len(rows), self.width), CELL)
        cells["time"] = self.lot.stamps.time[rows, None] + self.lot.hours_across
        cells["offset"], cells["line"] = self.lot.stamps.offset[rows, None], self.batch.lines[rows, None]
        cells["value"], cells["state"] = numbers.values.reshape(cells.shape), state.reshape(cells.shape)
        cells["daily"] = self.lot.daily[rows, None]
        self._check_one_series(rows, cells)
        return cells, {DEGREES: slice(None)} if numbers.is_compass else self._rows_by_unit(rows, wanted.unit)

    def _follow(self, heading: str, cells: Cells, state: np.ndarray) -> None:
        """Mark the flagged values. Flags of unknown meaning are asked about, if they set some values apart."""
        meanings = [flag_means(flag, heading, self.layout) for flag in cells.texts]
        unknown = np.array([meaning is None for meaning in meanings])[cells.places] & (state < State.EMPTY)
        if unknown.any() and len(used := cells.take(state < State.EMPTY).texts) > 1:
            # Beside a column that says outright which values count, other flags only comment.
            others = {word for other, _ in self.flags if other != heading for word in names.words(other)}
            if others.isdisjoint(WORDS["yes_is_good"]) and not self.inventory.request.options.value_column:
                possible = sorted(flag for flag in used if flag_means(flag, heading, self.layout) is not False)
                raise UserError(
                    f"its column {heading} has flags whose meaning is unknown ({listing(sorted(used), 8)}). "
                    "Name all the good ones, by taking any bad ones out of ",
                    Setting("where", f"{heading}={','.join(possible[:30])}"),
                    ".",
                )
            state[unknown] = State.FLAG_UNKNOWN
            doubtful = listing(sorted(cells.take(unknown).texts), 8)
            self.inventory.log.note(f"The column {heading} has flags whose meaning is unknown ({doubtful}).")
        state[np.array([meaning is False for meaning in meanings])[cells.places]] = State.FLAGGED

    def _rows_by_unit(self, rows: np.ndarray, stated: str | None) -> dict[str | None, np.ndarray | slice]:
        for unit_in, cells in [] if stated else self.units:
            own = cells.take(rows)
            units = own._replace(texts=[unit_in(text) or "" for text in own.texts])
            distinct = [unit for unit in dict.fromkeys(units.texts) if unit]
            if len(distinct) == 1:
                return {distinct[0]: slice(None)}
            if distinct:
                of_rows = units.filled_down(distinct[0]).map(str, object)
                return {unit: of_rows == unit for unit in distinct}
        return {stated: slice(None)}

    def _check_one_series(self, rows: np.ndarray, cells: np.ndarray) -> None:
        """Where many times have several values, name the column that tells them apart."""
        measured = (cells["state"] < State.EMPTY).any(axis=1) & ~cells["daily"][:, 0]
        times = cells["time"][measured, 0].astype(np.int64)
        if (np.diff(times) > 0).all():
            return
        sums = np.nansum(cells["value"][measured], axis=1)
        distinct = pd.DataFrame({"time": times, "value": sums}, rows[measured]).drop_duplicates()
        if distinct.duplicated("time").sum() * self.width <= max(24, 0.02 * len(distinct)):
            return
        roles = self.plan.roles
        for column in sorted(roles, key=lambda at: (roles[at].name == "value", at)):  # values differ by chance
            heading = roles[column].text
            labels = self.batch.cells(column).take(distinct.index.to_numpy())
            is_label = len(labels.texts) < len(distinct) * self.width / 24 and len(labels.texts) <= 100
            if is_label and distinct.assign(label=labels.places).duplicated(["time", "label"]).mean() < 0.002:
                if not heading:
                    raise UserError(f"its times repeat for each label in column {column + 1}. Give that a heading.")
                raise UserError(
                    f"its times repeat for each {heading} ({listing(labels.texts, 8)}). Choose one, as in ",
                    Setting("where", f"{heading}={labels.texts[np.bincount(labels.places).argmax()]}"),
                    ".",
                )


def _among_midnights(cells: np.ndarray) -> Bool[np.ndarray, " cells"]:
    """All, if every value is at a midnight; or else those of such months, as before an analyser replaced a filter."""
    times = cells["time"][(cells["state"] < State.EMPTY) & ~np.isnat(cells["time"])]
    at_midnight = times.astype(np.int64) % DAY == 0
    if at_midnight.all() or not (at_midnight[1:] & at_midnight[:-1]).any():
        return np.full(len(cells), at_midnight.all())
    months, counts = np.unique(times[at_midnight].astype("M8[M]"), return_counts=True)
    months = np.setdiff1d(months[counts >= MIN_DAYS_AMONG_HOURS], times[~at_midnight].astype("M8[M]"))
    return np.isin(cells["time"].astype("M8[M]"), months)


def _unit_name(codes: Mapping[str, str], text: str) -> str | None:
    """A number is a code, which only the network's layout can explain."""
    return codes.get(text) if text.isdecimal() else names.unit_name(text)


def _check_numbers(text: Cells, numbers: Numbers, quantity: str) -> None:
    """Words such as 'Calib' or 'Down' stand for missing values, however many. Most of the rest must be numbers."""
    doubtful, count = numbers.unreadable, np.isfinite(numbers.values).sum()
    if count and doubtful.any():
        doubtful = doubtful & text.map(lambda cell: any(map(str.isdigit, cell)), bool)
    if doubtful.sum() > count and len(set(text.places[doubtful])) > bool(count):
        example = text.text(int(doubtful.argmax()))[:40]
        raise UserError(
            f"the values of {quantity} are not numbers, such as '{example}'. Keep only the number in a cell."
        )
