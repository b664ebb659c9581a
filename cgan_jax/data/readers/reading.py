"""`read` and its kin: choose pollutants and stations from what the files hold, and make their records."""

import dataclasses
import logging
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Literal, TypedDict, Unpack

from cgan_jax.config import Config, DataConfig
from cgan_jax.data.channel import Channel
from cgan_jax.data.names import pollutant_name
from cgan_jax.data.readers import accounting, choosing, clocks, covariates, stations
from cgan_jax.data.readers.choosing import SeveralStations
from cgan_jax.data.readers.cleaning.channels import MAX_YEARS, NoHours, make_channel, treatment_of
from cgan_jax.data.readers.containers.sources import Opened, Source, open_source
from cgan_jax.data.readers.covariates import read_covariates
from cgan_jax.data.readers.inventory import Inventory, Request, Station, candidates, meant
from cgan_jax.data.readers.parts import Part
from cgan_jax.data.readers.stations import read_everything, read_members, read_stations
from cgan_jax.data.record import MAX_POLLUTANTS, Record
from cgan_jax.errors import Setting, UserError, listing, suggestion

__all__ = [
    "MAX_YEARS",
    "READING_FIELDS",
    "ReadingFlags",
    "SeveralStations",
    "Source",
    "as_options",
    "read",
    "read_channel",
    "read_covariates",
    "read_each_station",
    "read_everything",
    "read_members",
    "read_record",
    "read_stations",
]

log = logging.getLogger("cgan_jax")


class ReadingFlags(TypedDict, total=False):
    pollutant: str | Sequence[str]
    station: str | int
    start: str
    end: str
    unit: str
    clock: str
    stamp: Literal["start", "end"]
    date_order: Literal["dmy", "mdy"]
    decimal: Literal["point", "comma"]
    time_column: str
    value_column: str
    timezone: str
    where: str | Sequence[str]
    encoding: str
    covariates: str | Sequence[str]
    covariate_file: str | PathLike[str] | Sequence[str | PathLike[str]]


# The config's fields that only say which hours are read.
READING_FIELDS = {f"data.{name}" for name in (*ReadingFlags.__annotations__, "source", "preferred_station")}


def read(source: Source, **flags: Unpack[ReadingFlags]) -> Record:
    """One station's hourly record.

    Args:
        source: Files, folders or zips; a DataFrame or a Series; or "madrid" or "example".
        **flags: The command line's reading flags; `start` and `end` stand for its from and to.
    """
    return read_record(source, as_options(flags))


def as_options(flags: ReadingFlags) -> DataConfig:
    for name in set(flags) - set(ReadingFlags.__annotations__):
        hint = suggestion(name, ReadingFlags.__annotations__)
        raise UserError(f"{name} is not a flag for reading.{hint} The calendar is set in `fit`, as data.holidays.")
    return Config().override({f"data.{name}": value for name, value in flags.items()}).data


def read_channel(source: Source, options: DataConfig) -> Channel:
    """One pollutant at one station. The reader's notes are logged."""
    record = read_record(source, options)
    if len(record.targets) > 1:
        first = Setting("pollutant", record.targets[0].quantity)
        raise UserError("One pollutant at a time can be taken here. Give a single name, as in ", first, ".")
    for note in record.origin.notes:
        log.info("%s", note)
    if record.covariates:
        log.warning("Covariates have no use here, and are left out: %s", listing(record.covariates.values))
    return record.target


def read_record(source: Source, options: DataConfig) -> Record:
    """One station's pollutants and covariates, in one pass over its files."""
    opened = open_source(source, options)
    stations = (options.station,) if options.station else ()
    pollutants = candidates(options.pollutant) or ("NO2",)
    request = Request(opened.options, pollutants, _own_covariates(options), stations, single=True)
    inventory = choosing.take_inventory(opened, request)
    choosing.check_files(inventory)
    joiner = _Joiner(opened, inventory)

    pollutants = choosing.pollutants_meant(inventory)
    joiner.check_names(pollutants)
    station = choosing.one_station(inventory, pollutants)
    record = joiner.join(station, [choosing.parts_of(inventory, name, station, None) for name in pollutants])
    return _with_notes(record, accounting.unused_paths(opened, inventory, record.title))


def read_each_station(source: Source, options: DataConfig) -> tuple[dict[str, Record], dict[str, UserError]]:
    """As `read_record` for every station, or those listed, in one pass; and why each of the others cannot be had.

    Unless some are named, the pollutant is NO2, or the only one that there is.
    """
    opened = open_source(source, options)
    inventory = stations.take_everything(opened, _own_covariates(options))
    joiner = _Joiner(opened, inventory)
    pollutants = stations.pollutants_held(inventory)
    if not options.pollutant and len(pollutants) > 1:
        if "NO2" not in pollutants:
            raise UserError(
                "There are several pollutants. Choose with ", Setting("pollutant"), f": {listing(pollutants)}."
            )
        pollutants = ("NO2",)
    joiner.check_names(pollutants)

    found, skipped = {}, stations.refusals(inventory, pollutants)
    for key, failure in inventory.failures.items():
        if key.name in pollutants:
            skipped[stations.label_of(key.name, key.station)] = failure
    for station, own in stations.by_station(inventory, pollutants).items():
        label = station.label if station else "site"
        lacking = [name for name in pollutants if stations.is_empty(own.get(name, []))]
        if len(lacking) == len(pollutants):  # `refusals` or `unused` names it
            continue
        try:
            if lacking:
                raise UserError(f"It has no {pollutant_name(lacking[0])}.")
            found[label] = joiner.join(station, [own[name] for name in pollutants], own)
        except UserError as error:
            skipped[label] = error
    if not found and not skipped:
        raise NoHours(f"There is no value of {listing(pollutants)}. Check the files.")
    notes = stations.unused(opened, inventory, pollutants)
    return {label: _with_notes(record, notes) for label, record in found.items()}, skipped


def _own_covariates(options: DataConfig) -> tuple[str, ...]:
    """Those to look for in the record's files."""
    if options.covariate_file and not options.covariates:
        raise UserError("Name the columns to take from the file of covariates with ", Setting("covariates"), ".")
    return () if options.covariate_file else candidates(options.covariates)


def _with_notes(record: Record, notes: list[str]) -> Record:
    return Record.of(*accounting.with_notes(record.targets, notes), covariates=record.covariates)


class _Joiner:
    """Sets a station's pollutants beside its covariates, whose files are read once for all stations."""

    def __init__(self, opened: Opened, inventory: Inventory) -> None:
        self.opened, self.options, self.inventory = opened, opened.options, inventory
        self.holder = inventory  # of the covariates
        if files := self.options.covariate_files:
            self.holder = covariates.scan_file(files, candidates(self.options.covariates), self.options)
        accounting.check_filters(inventory, self.holder)
        self.names = meant(self.options.covariates, self.holder.having.__contains__)

    def check_names(self, pollutants: tuple[str, ...]) -> None:
        if len(pollutants) > MAX_POLLUTANTS:
            raise UserError(Setting("pollutant"), f" takes up to {MAX_POLLUTANTS} names, and not {len(pollutants)}.")
        learnt = {pollutant_name(name).casefold() for name in pollutants}
        both = [name for name in self.names if pollutant_name(name).casefold() in learnt]
        if both and self.holder is self.inventory:
            raise UserError(f"{both[0]} cannot be its own covariate. Leave it out of ", Setting("covariates"), ".")

    def join(
        self, station: Station | None, pollutants: list[list[Part]], held: Mapping[str, list[Part]] | None = None
    ) -> Record:
        """`held` has the station's own parts by name, where a station may be a file that names none."""
        if self.holder is not self.inventory:
            label = station.label if station else self.options.station
            chosen = covariates.file_parts(self.holder, self.names, label, self.inventory.station_heading)
            # A declared clock that the covariates need is not meant for a record that has its own.
            channels = self._records(station, pollutants, insistent=not covariates.lacks_a_clock(chosen))
            return Record.of(*channels, covariates=covariates.from_file(self.holder, chosen, channels[0], self.options))
        channels = self._records(station, pollutants, insistent=True)
        if not self.names:
            return Record.of(*channels)
        treatment = treatment_of(dataclasses.replace(self.options, unit=None))
        if channels[0].clock not in (None, clocks.LOCAL):  # they may lie in another of the files
            treatment = treatment._replace(timezone=channels[0].clock)
        chosen = covariates.own_parts(self.inventory, self.names, station, held or {})
        return Record.of(*channels, covariates=covariates.assembled(self.inventory, chosen, treatment, []))

    def _records(self, station: Station | None, pollutants: list[list[Part]], insistent: bool) -> list[Channel]:
        treatment = treatment_of(self.options, insistent)
        channels = [make_channel(self.opened, self.inventory, station, parts, treatment) for parts in pollutants]
        columns = [channel.column for channel in channels]
        if twice := [channel.quantity for channel in channels if columns.count(channel.column) > 1]:
            raise UserError(Setting("pollutant"), f" names {twice[0]} twice. Name each once.")
        clocks.common_clock({channel.clock for channel in channels})
        return channels
