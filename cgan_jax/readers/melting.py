"""The wanted rows of a table, whatever its shape, to the long table: a part for each station and quantity."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain

import numpy as np
import pandas as pd
from jaxtyping import Bool, Int

from cgan_jax.errors import Setting, UserError, listing
from cgan_jax.readers import flags
from cgan_jax.readers.cells import Batch, Cells
from cgan_jax.readers.clocks import clock_name, is_clock
from cgan_jax.readers.conventions import conventions
from cgan_jax.readers.inventory import Channel, Inventory
from cgan_jax.readers.numbers import Marks, decimal_mark, read_numbers
from cgan_jax.readers.parts import CELL, Midnights, Part, State
from cgan_jax.readers.selecting import Selection, Wanted, objection_to
from cgan_jax.readers.sheets import Sheet
from cgan_jax.readers.stamps import DAY, Stamps, as_one_column, parse_stamps
from cgan_jax.readers.value_columns import ValueColumn, find_values
from cgan_jax.readers.vocabulary import is_longer_than_an_hour, says
from cgan_jax.records import names

ROWS_AT_ONCE = 300_000  # enough to tell the order of dates and the decimal mark, and few enough to hold as text
LONGEST_HOUR = np.timedelta64(125, "m")  # on a clock that springs forward, an hour looks like two
DEGREES = "°"


def read_sheet(file: str, sheet: Sheet, inventory: Inventory) -> int:
    """Add a table to the inventory, and return the number of its channels that were wanted."""
    batches = sheet.batches()
    first = next(batches)
    selection = Selection(sheet, find_values(file, sheet, first, inventory.request), inventory)
    melter = _Melter(file, sheet, selection)
    held: list[tuple[Batch, np.ndarray]] = []
    for batch in chain([first], batches):
        held.append(selection.select(batch))
        if sum(len(groups) for _, groups in held[:-2]) > ROWS_AT_ONCE:  # the last ones wait, so no rest is tiny
            melter.add(held[:-2])
            del held[:-2]
    melter.add(held)
    inventory.log.name("damaged lines", [f"{file} line {line}" for line in sheet.damaged])
    for channel, part in melter.finished():
        inventory.parts[channel].append(part)
    return len(selection.wanted)


class _Melter:
    def __init__(self, file: str, sheet: Sheet, selection: Selection) -> None:
        self.file, self.sheet, self.header, self.selection = file, sheet, sheet.header, selection
        self.inventory, self.options = selection.inventory, selection.inventory.request.options
        self.cells: dict[tuple[Wanted, str | None, str], list[np.ndarray]] = defaultdict(list)  # by unit and zone
        self.ends: list[int] = []  # the first and last time of each lot of rows
        self.midnights = self.closing = 0
        self.has_end_times = False
        top = {cell.strip() for _, cells in sheet.first_rows[:30] for cell in cells[:30]}
        declared = {"comma": ",", "point": "."}.get(self.options.decimal or "")
        self.marks = Marks(declared, decimal_mark([cell for cell in top if cell.count(".") < 2]), sheet.separator)

    def add(self, held: list[tuple[Batch, Int[np.ndarray, " rows"]]]) -> None:
        if not self.selection.wanted:
            return
        batch, groups = Batch.joined([batch for batch, _ in held]), np.concatenate([groups for _, groups in held])
        stamps = self._stamps(batch)
        not_hourly = self._not_hourly(batch, stamps)
        rows_of = pd.Series(groups).groupby(groups).indices
        by_column: dict[int, dict[Wanted, np.ndarray]] = defaultdict(dict)
        for wanted, its_groups in self.selection.wanted.items():
            if found := [rows_of[group] for group in its_groups if group in rows_of]:
                by_column[wanted.column][wanted] = np.sort(np.concatenate(found))
        for at, rows_by_channel in by_column.items():
            column = _Column(self.selection.values.columns[at], batch, self)
            for wanted, rows in rows_by_channel.items():
                try:
                    cells, units = column.melt(rows, stamps, not_hourly, wanted)
                except UserError as error:
                    self.inventory.failures[wanted.channel] = UserError(f"Cannot read {self.file}: ", *error.args)
                    continue
                zone = column.zones.text(rows[0]) if column.zones else ""
                for unit, in_unit in units.items():
                    self.cells[wanted, unit, zone].append(cells[in_unit].ravel())

    def finished(self) -> Iterator[tuple[Channel, Part]]:
        """Only now is the footer known."""
        if not self.cells:
            return
        said = conventions(self.sheet)
        if self.selection.values.first_hour == 1:
            said = said._replace(stamp=self.header.layout.stamp or "end")
        elif self.has_end_times:
            said = said._replace(stamp=said.stamp or "start")
        midnights = Midnights(self.closing / max(self.midnights, 1), min(self.ends) % DAY, max(self.ends) % DAY)
        for (wanted, unit, zone), lots in self.cells.items():
            if wanted.quantity in names.POLLUTANTS and (objection := objection_to(f"{wanted.quantity} in {unit}")):
                self.inventory.objections[wanted.channel] = objection
                continue
            own = said._replace(stated_clock=said.stated_clock or (clock_name(zone) if is_clock(zone) else None))
            cells = np.concatenate(lots) if len(lots) > 1 else lots[0]
            yield wanted.channel, Part(self.file, self.header.layout.name, wanted.quantity, unit, cells, own, midnights)

    def hours_across(self) -> np.ndarray:
        """The time from a row's stamp to each of its values."""
        first = self.selection.values.first_hour
        if first is None:
            return np.zeros(1, "m8[h]")
        return np.arange(24, dtype="m8[h]") + (0 if self.header.layout.stamp == "start" else first)

    def _parse(self, batch: Batch, columns: list[int]) -> tuple[Cells, Stamps]:
        text = as_one_column([batch.cells(column) for column in columns])
        return text, parse_stamps(text, self.options.date_order, self.header.layout.date_order)

    def _stamps(self, batch: Batch) -> Stamps:
        text, stamps = self._parse(batch, self.sheet.time_columns)
        unread = np.isnat(stamps.time)
        if unread.mean() > 0.5:
            example = text.text(int(unread.argmax()))[:40]
            raise UserError(f"its times cannot be read, such as '{example}'. Write 2019-01-31 23:00.")
        seconds = stamps.time[~unread].astype(np.int64)
        self.ends += [int(seconds.min()), int(seconds.max())]
        self.midnights += int((seconds % DAY == 0).sum())
        self.closing += int(stamps.closing[~unread].sum())
        if (in_utc := self.header.columns("utc")) and not self.options.time_column:
            ahead = (stamps.time - self._parse(batch, in_utc)[1].time) / np.timedelta64(1, "m")
            return stamps._replace(offset=np.where(np.abs(ahead) <= 14 * 60, ahead, np.nan))
        return stamps

    def _not_hourly(self, batch: Batch, stamps: Stamps) -> Bool[np.ndarray, " rows"]:
        """The rows that a column of durations, or of end times, shows to be means over more than an hour."""
        found = np.zeros(len(batch.lines), bool)
        for column in self.header.columns("period"):
            cells = batch.cells(column)
            if not any(says("part_of_a_day", text) for text in cells.texts):
                found |= cells.map(lambda text: is_longer_than_an_hour(text) or text == "var", bool)
        ends = [column for column in self.header.columns("end") if column not in self.sheet.time_columns]
        if ends and len(self.sheet.time_columns) == 1 and self.selection.values.first_hour is None:
            text, end = self._parse(batch, ends[:1])
            lengths = end.time - stamps.time
            if len(text.texts) > len(np.unique(stamps.time)) / 48 + 1 and (lengths > np.timedelta64(0)).mean() > 0.5:
                self.has_end_times = True
                found |= lengths > LONGEST_HOUR
        return found


class _Column:
    """A column of values in one lot of rows, with the columns that go with it."""

    def __init__(self, column: ValueColumn, batch: Batch, melter: _Melter) -> None:
        self.batch, self.melter, self.header = batch, melter, melter.header
        self.values = batch.cells(*column.places)
        self.width = len(column.places)
        asked = [places for places in column.flags if places[0] not in melter.selection.answered]
        self.flags = [(self.header.headings[places[0]], batch.cells(*places)) for places in asked]
        self.units = [] if column.units is None else [(names.unit_name, batch.cells(column.units))]
        if self.width == 1:  # UK-AIR writes the unit after the flag
            self.units += [(names.concentration_unit, batch.cells(*places)) for places in column.flags]
        self.comments = [batch.cells(place) for place in self.header.columns("comment")]
        self.zones = next(map(batch.cells, self.header.columns("zone")), None)

    def melt(
        self, rows: Int[np.ndarray, " n"], stamps: Stamps, not_hourly: Bool[np.ndarray, " rows"], wanted: Wanted
    ) -> tuple[np.ndarray, dict[str | None, np.ndarray | slice]]:
        """A channel's cells, as [rows, values in a row], and which rows are in each unit."""
        places = (rows[:, None] + len(self.batch.lines) * np.arange(self.width)).ravel()
        text = self.values.take(places)
        numbers = read_numbers(text, self.melter.marks)
        has_value = ~np.isnan(numbers.values)
        if numbers.unreadable.sum() > has_value.sum() and len(set(text.places[numbers.unreadable])) > has_value.any():
            example = text.text(int(numbers.unreadable.argmax()))[:40]
            raise UserError(
                f"the values of {wanted.quantity} are not numbers, such as '{example}'. Keep only the number in a cell."
            )
        state = np.where(numbers.below_limit, State.BELOW_LIMIT, State.MEASURED)
        for comments in self.comments:
            state[comments.take(rows).map(bool, bool).repeat(self.width)] = State.QUALIFIED
        state[~has_value] = State.EMPTY
        state[numbers.unreadable] = State.UNREADABLE
        for heading, marks in self.flags:
            self._follow(heading, marks.take(places), state)
        state[not_hourly[rows].repeat(self.width)] = State.NOT_HOURLY

        cells = np.empty((len(rows), self.width), CELL)
        cells["time"] = stamps.time[rows, None] + self.melter.hours_across()
        cells["offset"], cells["line"] = stamps.offset[rows, None], self.batch.lines[rows, None]
        cells["value"], cells["state"] = numbers.values.reshape(cells.shape), state.reshape(cells.shape)
        self._check_one_series(rows, cells)
        return cells, {DEGREES: slice(None)} if numbers.is_compass else self._rows_by_unit(rows, wanted.unit)

    def _follow(self, heading: str, cells: Cells, state: np.ndarray) -> None:
        """Mark the flagged values. Flags of unknown meaning are asked about, if they set some values apart."""
        meanings = [flags.is_valid(flag, heading, self.header.layout) for flag in cells.texts]
        unknown = np.array([meaning is None for meaning in meanings])[cells.places] & (state < State.EMPTY)
        if unknown.any() and len(used := cells.take(state < State.EMPTY).texts) > 1:
            has_verdict = any(flags.is_a_verdict(other) for other, _ in self.flags if other != heading)
            if not (has_verdict or self.melter.options.value_column):
                raise UserError(
                    f"its column {heading} has flags whose meaning is unknown ({listing(sorted(used), 8)}). "
                    "Name the good ones, as in ",
                    Setting("where", f"{heading}={_commonest(cells)}"),
                    ".",
                )
            state[unknown] = State.FLAG_UNKNOWN
            doubtful = listing(sorted(cells.take(unknown).texts), 8)
            self.melter.inventory.log.note(f"The column {heading} has flags whose meaning is unknown ({doubtful}).")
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
        measured = (cells["state"] < State.EMPTY).any(axis=1)
        times = cells["time"][measured, 0].astype(np.int64)
        if (np.diff(times) > 0).all():
            return
        sums = np.nansum(cells["value"][measured], axis=1)
        distinct = pd.DataFrame({"time": times, "value": sums}, rows[measured]).drop_duplicates()
        if distinct.duplicated("time").sum() * self.width <= max(24, 0.02 * len(distinct)):
            return
        for column, heading in enumerate(self.header.headings):
            labels = self.batch.cells(column).take(distinct.index.to_numpy())
            is_label = len(labels.texts) < len(distinct) * self.width / 24 and len(labels.texts) <= 100
            if is_label and distinct.assign(label=labels.places).duplicated(["time", "label"]).mean() < 0.002:
                raise UserError(
                    f"its times repeat for each {heading or 'label'} ({listing(labels.texts, 8)}). Choose one, as in ",
                    Setting("where", f"{heading}={_commonest(labels)}"),
                    ".",
                )


def _commonest(cells: Cells) -> str:
    return cells.texts[np.bincount(cells.places).argmax()]
