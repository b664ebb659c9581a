"""A column of values, with its flags and units, to the cells of each channel in it."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Int

from cgan_jax.errors import Setting, UserError, listing
from cgan_jax.readers.containers.cells import Batch, Cells
from cgan_jax.readers.parts import CELL, DEGREES, State
from cgan_jax.readers.shapes import flags
from cgan_jax.readers.shapes.numbers import Marks, Numbers, read_numbers
from cgan_jax.readers.shapes.selecting import Selection, Wanted
from cgan_jax.readers.shapes.stamps import Stamps
from cgan_jax.readers.shapes.value_columns import ValueColumn
from cgan_jax.records import names


class Lot(NamedTuple):
    """Rows that are interpreted together, and what holds for all their columns."""

    batch: Batch
    stamps: Stamps
    hours_across: np.ndarray  # the time from a row's stamp to each of its values
    not_hourly: Bool[np.ndarray, " rows"]
    marks: Marks


class ColumnCells:
    """A column of values in one lot of rows, with the columns that go with it."""

    def __init__(self, column: ValueColumn, lot: Lot, selection: Selection) -> None:
        batch = self.batch = lot.batch
        self.lot, self.header, self.inventory = lot, selection.header, selection.inventory
        self.values = batch.cells(*column.places)
        self.width = len(column.places)
        asked = [places for places in column.flags if places[0] not in selection.answered]
        self.flags = [(self.header.headings[places[0]], batch.cells(*places)) for places in asked]
        self.units: list[tuple[Callable[[str], str | None], Cells]]
        unit_name = partial(_unit_name, self.header.layout.unit_codes)  # a bound method would keep the batch in a cycle
        self.units = [] if column.units is None else [(unit_name, batch.cells(column.units))]
        if self.width == 1:  # UK-AIR writes the unit after the flag
            self.units += [(names.concentration_unit, batch.cells(*places)) for places in column.flags]
        self.comments = [batch.cells(place) for place in self.header.columns("comment")]
        self.zones = next(map(batch.cells, self.header.columns("zone")), None)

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
        self._check_one_series(rows, cells)
        return cells, {DEGREES: slice(None)} if numbers.is_compass else self._rows_by_unit(rows, wanted.unit)

    def _follow(self, heading: str, cells: Cells, state: np.ndarray) -> None:
        """Mark the flagged values. Flags of unknown meaning are asked about, if they set some values apart."""
        meanings = [flags.is_valid(flag, heading, self.header.layout) for flag in cells.texts]
        unknown = np.array([meaning is None for meaning in meanings])[cells.places] & (state < State.EMPTY)
        if unknown.any() and len(used := cells.take(state < State.EMPTY).texts) > 1:
            has_verdict = any(flags.is_a_verdict(other) for other, _ in self.flags if other != heading)
            if not (has_verdict or self.inventory.request.options.value_column):
                raise UserError(
                    f"its column {heading} has flags whose meaning is unknown ({listing(sorted(used), 8)}). "
                    "Name the good ones, as in ",
                    Setting("where", f"{heading}={_commonest(cells)}"),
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


def _commonest(cells: Cells) -> str:
    return cells.texts[np.bincount(cells.places).argmax()]
