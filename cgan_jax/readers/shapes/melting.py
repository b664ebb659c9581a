"""The wanted rows of a table, whatever its shape, to the long table: a part for each station and quantity."""

import functools
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain

import numpy as np
import pandas as pd
from jaxtyping import Bool, Int

from cgan_jax.errors import UserError
from cgan_jax.readers.clocks import clock_name, is_clock
from cgan_jax.readers.containers.cells import Batch, Cells
from cgan_jax.readers.containers.files import blaming
from cgan_jax.readers.inventory import Channel, Inventory
from cgan_jax.readers.parts import DAY, Midnights, Part
from cgan_jax.readers.shapes.column_cells import ColumnCells, Lot
from cgan_jax.readers.shapes.conventions import averaging_in_titles, conventions, unit_in_titles
from cgan_jax.readers.shapes.numbers import Marks, decimal_mark
from cgan_jax.readers.shapes.selecting import Selection, Wanted, objection_to
from cgan_jax.readers.shapes.sheets import Sheet
from cgan_jax.readers.shapes.stamps import Stamps, as_one_column, parse_stamps
from cgan_jax.readers.shapes.value_columns import find_values
from cgan_jax.readers.vocabulary import is_longer_than_an_hour, says
from cgan_jax.records import names

ROWS_AT_ONCE = 300_000  # enough to tell the order of dates and the decimal mark, and few enough to hold as text
LONGEST_HOUR = np.timedelta64(125, "m")  # on a clock that springs forward, an hour looks like two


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
        lot = Lot(batch, stamps, self._hours_across(), self._not_hourly(batch, stamps), self.marks)
        rows_of = pd.Series(groups).groupby(groups).indices
        by_column: dict[int, dict[Wanted, np.ndarray]] = defaultdict(dict)
        for wanted, its_groups in self.selection.wanted.items():
            if found := [rows_of[group] for group in its_groups if group in rows_of]:
                by_column[wanted.column][wanted] = np.sort(np.concatenate(found))
        for at, rows_by_channel in by_column.items():
            column = ColumnCells(self.selection.values.columns[at], lot, self.selection)
            for wanted, rows in rows_by_channel.items():
                try:
                    with blaming(self.file):
                        cells, units = column.melt(rows, wanted)
                except UserError as error:
                    self.inventory.failures[wanted.channel] = error
                    continue
                self.inventory.make_room(cells.size)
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
        is_alone = len({column.label.quantity for column in self.selection.values.columns}) == 1
        unit_from_titles = functools.cache(lambda quantity: unit_in_titles(self.sheet, quantity, is_alone))
        for (wanted, stated_unit, zone), lots in self.cells.items():
            unit = stated_unit or unit_from_titles(wanted.quantity)
            if objection := self._objection(wanted, unit):
                self.inventory.objections[wanted.channel] = objection
                continue
            own = said._replace(stated_clock=said.stated_clock or (clock_name(zone) if is_clock(zone) else None))
            cells = np.concatenate(lots) if len(lots) > 1 else lots[0]
            part = Part(self.file, self.header.layout.name, wanted.quantity, unit, cells, own, midnights)
            yield wanted.channel, part._replace(is_wind_speed=says("speed", wanted.quantity))

    def _objection(self, wanted: Wanted, unit: str | None) -> UserError | None:
        """By its unit; or by a title, unless the table or the user says that this column is the hourly one."""
        if wanted.quantity not in names.POLLUTANTS:
            return None
        label = self.selection.values.columns[wanted.column].label
        is_vouched_for = says("hourly", f"{label.quantity} {label.period}") or self.options.value_column
        if is_vouched_for or self.header.columns("period"):
            return objection_to(f"{wanted.quantity} in {unit}")
        title = averaging_in_titles(self.sheet, wanted.quantity, has_unit=unit is not None)
        return objection_to(title or f"{wanted.quantity} in {unit}")

    def _hours_across(self) -> np.ndarray:
        """The time from a row's stamp to each of its values."""
        first = self.selection.values.first_hour
        if first is None:
            return np.zeros(1, "m8[h]")
        hours = np.arange(24) + (0 if self.header.layout.stamp == "start" else first)
        return hours.astype("m8[h]")

    def _parse(self, batch: Batch, columns: list[int]) -> tuple[Cells, Stamps]:
        text = as_one_column([batch.cells(column) for column in columns], self.header.layout.first_month)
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
            if (
                len(text.texts) > len(np.unique(stamps.time)) / 48 + 1
                and (lengths > np.timedelta64(0, "s")).mean() > 0.5
            ):
                self.has_end_times = True
                found |= lengths > LONGEST_HOUR
        return found
