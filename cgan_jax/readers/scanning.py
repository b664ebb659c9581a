"""Go through files once, keeping the readings that may be chosen."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import pandas as pd

from cgan_jax.config import DataConfig
from cgan_jax.errors import UserError
from cgan_jax.readers import cells, madrid, table
from cgan_jax.readers.channel import Channel, Log
from cgan_jax.readers.cleaning import Readings, valid_readings
from cgan_jax.readers.files import Unreadable, walk
from cgan_jax.readers.sheet import Sheet, read_sheet
from cgan_jax.records.names import key, pollutant_name, station_key


class Scan:
    """`found` maps each station that has the pollutant to its readings in each file."""

    def __init__(self, options: DataConfig, pollutant: str, network: bool) -> None:
        """In a `network`, a file that names no station is one of its own, and may differ in clock and stamp."""
        self.options, self.pollutant, self.network, self.log = options, pollutant, network, Log()
        self.madrid = madrid.Collector(self._wanted, self.log)
        self.found: dict[str | None, list[Readings]] = defaultdict(list)
        self.logs: dict[str | None, Log] = defaultdict(Log)
        self.offered: set[str] = set()  # the pollutants of the chosen station
        self.stations: set[str] = set()  # those that have the pollutant
        self.spellings: dict[str, str] = {}
        self.tried: set[str] = set()  # the pollutants whose values were parsed

    def add_frame(self, frame: pd.DataFrame) -> None:
        with _blaming("the DataFrame"):
            self._add_sheet("the DataFrame", cells.frame_rows(frame))
            self._keep("the DataFrame", self.madrid.channels())

    def add_files(self, paths: list[Path]) -> None:
        skipped = []
        for file in walk(paths):
            try:
                with _blaming(file.name):
                    if isinstance(file.content, Unreadable):
                        raise file.content
                    self._add_book(file.name, cells.sheets(file.content))
            except Unreadable as error:
                if file.named:
                    raise
                skipped.append(error)
        with _blaming("Madrid's data"):
            self._keep("Madrid", self.madrid.channels())
        if skipped and not self.found and (self.tried or not self.log.present):
            raise skipped[0]
        self.log.name(
            "files without hourly data", [str(error).split(". ")[0].removeprefix("Cannot read ") for error in skipped]
        )

    def _add_book(self, name: str, sheets: list[Iterator[cells.Row]]) -> None:
        failures = []
        for rows in sheets:
            try:
                self._add_sheet(name, rows)
            except Unreadable as error:  # a workbook often has a sheet of notes
                failures.append(error)
        if len(failures) == len(sheets):
            raise failures[0]

    def _add_sheet(self, name: str, rows: Iterator[cells.Row]) -> None:
        head, rest = _head(rows)
        if madrid.recognises(head):
            self.madrid.add(name, chain(head, rest))
        else:
            sheet = read_sheet(name, head, rest, self.options.time_column, self.log)
            kept = self._keep(name, table.channels(name, sheet, self.options, self._wanted, self.log))
            if self.network and not kept:
                self.log.name(f"a file without {self.pollutant}", [name])

    def _keep(self, name: str, channels: Iterator[Channel]) -> int:
        """Returns their number. They come one at a time, so that only their readings pile up."""
        kept = 0
        for channel in channels:
            station, options = channel.station and self._one_spelling(channel.station), self.options
            if self.network:
                station = station or name
                options = replace(
                    options,
                    clock=None if channel.clock else options.clock,
                    stamp=None if channel.stamp else options.stamp,
                )
            readings = valid_readings(channel, options, self.logs[station])
            self.found[station].append(readings)
            kept += 1
        return kept

    def _wanted(self, station_names: tuple[str, ...], pollutant: str) -> bool:
        station_names = tuple(map(self._one_spelling, station_names))
        self.log.present.add((next(iter(station_names), None), pollutant))
        station = self.options.station
        if station and station_names and station_key(station) not in map(station_key, station_names):
            return False
        self.offered.add(pollutant)
        if key(pollutant) not in (key(self.pollutant), key(pollutant_name(self.pollutant))):
            return False
        self.tried.add(pollutant)
        if not station_names or self.network:
            return True
        # Of several stations only the preferred one can be taken, so the others need no parsing.
        self.stations.add(station_names[0])
        return self.stations == {station_names[0]} or self.is_preferred(station_names[0])

    def _one_spelling(self, station: str) -> str:
        return self.spellings.setdefault(station_key(station), station)

    def is_preferred(self, station: str | None) -> bool:
        return bool(station) and station_key(station or "") == station_key(self.options.preferred_station or "")


def read_table(path: Path) -> Sheet:
    """Any one table as text, whatever its columns mean."""
    file = next(walk([path]), None)
    with _blaming(str(path)):
        if file is None or isinstance(file.content, Unreadable):
            raise Unreadable("it cannot be opened.")
        return read_sheet(file.name, *_head(cells.sheets(file.content)[0]), None, Log())


def _head(rows: Iterator[cells.Row]) -> tuple[list[cells.Row], Iterator[cells.Row]]:
    filled = (row for row in rows if any(map(str.strip, row[1])))
    return list(islice(filled, 100)), filled


@contextlib.contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise type(error)(f"Cannot read {name}: ", *error.args) from error
