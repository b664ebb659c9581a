"""`read` and its kin: choose pollutants and stations from what the files hold, and make their records."""

import dataclasses
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from os import PathLike
from typing import Literal, NamedTuple, TypedDict, Unpack

import numpy as np
import pandas as pd

from cgan_jax.config import Config, DataConfig
from cgan_jax.errors import Setting, UserError, listing, suggestion
from cgan_jax.readers import choosing, clocks, covariates
from cgan_jax.readers.choosing import MAX_YEARS, SeveralStations, candidates, meant
from cgan_jax.readers.cleaning import Treatment, clean
from cgan_jax.readers.covariates import read_covariates
from cgan_jax.readers.files import Unreadable
from cgan_jax.readers.inventory import Channel, Inventory
from cgan_jax.readers.parts import MAX_NOTES, Log, Part
from cgan_jax.readers.request import Request
from cgan_jax.readers.sources import Opened, Source, open_source
from cgan_jax.readers.stations import Station, in_order
from cgan_jax.readers.timing import Declared
from cgan_jax.records.calendar import period
from cgan_jax.records.joint import MAX_POLLUTANTS, JointRecord
from cgan_jax.records.names import POLLUTANTS, pollutant_name, station_key
from cgan_jax.records.record import Origin, Record, whole_days

__all__ = [
    "MAX_YEARS",
    "READING_FIELDS",
    "Holdings",
    "ReadingFlags",
    "SeveralStations",
    "Source",
    "as_options",
    "read",
    "read_covariates",
    "read_everything",
    "read_joint",
    "read_members",
    "read_record",
    "read_stations",
]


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
    covariate_file: str | PathLike[str]


# The config's fields that only say which hours are read.
READING_FIELDS = {f"data.{name}" for name in (*ReadingFlags.__annotations__, "source", "preferred_station")}


class Holdings(NamedTuple):
    """All that some files hold."""

    records: list[Record]  # by station, and then by pollutant
    refused: dict[str, UserError]  # what could not be read, under a label such as 'NO2 at 4' or a file's name


def read(source: Source, **flags: Unpack[ReadingFlags]) -> Record | JointRecord:
    """One station's hourly record.

    Args:
        source: Files, folders or zips; a DataFrame or a Series; or "madrid" or "example".
        **flags: The command line's reading flags; `start` and `end` stand for its from and to.

    Returns:
        A Record; or a JointRecord, where several pollutants or covariates are asked for.
    """
    joint = read_joint(source, as_options(flags))
    return joint if joint.covariates or len(joint.records) > 1 else joint.records[0]


def as_options(flags: ReadingFlags) -> DataConfig:
    for name in set(flags) - set(ReadingFlags.__annotations__):
        hint = suggestion(name, ReadingFlags.__annotations__)
        raise UserError(f"{name} is not a flag for reading.{hint} The calendar is set in `fit`, as data.holidays.")
    return Config().override({f"data.{name}": value for name, value in flags.items()}).data


def read_record(source: Source, options: DataConfig) -> Record:
    """One pollutant at one station."""
    records = read_joint(source, options).records
    if len(records) > 1:
        raise UserError("One pollutant at a time can be taken here. Give ", Setting("pollutant"), " a single name.")
    return records[0]


def read_joint(source: Source, options: DataConfig) -> JointRecord:
    """One station's pollutants and covariates, in one pass over its files."""
    opened = open_source(source, options)
    options = opened.options
    if options.covariate_file and not options.covariates:
        raise UserError("Name the columns to take from the file of covariates with ", Setting("covariates"), ".")
    own_covariates = () if options.covariate_file else candidates(options.covariates)
    stations = (options.station,) if options.station else ()
    request = Request(options, candidates(options.pollutant) or ("NO2",), own_covariates, stations, single=True)
    inventory = choosing.take_inventory(opened, request)
    choosing.check_files(inventory)
    holder = inventory
    if options.covariate_file:
        holder = covariates.scan_file(options.covariate_file, candidates(options.covariates), options)
    choosing.check_filters(inventory, holder)

    pollutants, names = choosing.pollutants_meant(inventory), meant(options.covariates, holder.having.__contains__)
    _check_names(pollutants, names if holder is inventory else ())
    station = choosing.one_station(inventory, pollutants)
    parts = [choosing.parts_of(inventory, name, station, None) for name in pollutants]
    treatment = _treatment(options)
    if options.covariate_file:
        covariate_parts = covariates.file_parts(holder, names, station.label if station else options.station)
        # A declared clock that the covariates need is not meant for a record that has its own.
        treatment = _treatment(options, insistent=not covariates.lacks_a_clock(covariate_parts))
    records = [_record(opened, inventory, station, own, treatment) for own in parts]
    _check_together(records)

    if not names:
        return JointRecord.of(*records)
    if options.covariate_file:
        return JointRecord.of(*records, covariates=covariates.from_file(covariate_parts, records[0], options))
    covariate_parts = {name: choosing.parts_of(inventory, name, station, None) for name in names}
    treatment = _treatment(dataclasses.replace(options, unit=None))
    if records[0].clock not in (None, clocks.LOCAL):  # they may lie in another of the files
        treatment = treatment._replace(timezone=records[0].clock)
    return JointRecord.of(*records, covariates=covariates.assembled(covariate_parts, treatment, []))


def _check_names(pollutants: tuple[str, ...], covariates: tuple[str, ...]) -> None:
    if len(pollutants) > MAX_POLLUTANTS:
        raise UserError(Setting("pollutant"), f" takes up to {MAX_POLLUTANTS} names, and not {len(pollutants)}.")
    learnt = {pollutant_name(name).casefold() for name in pollutants}
    if both := [name for name in covariates if pollutant_name(name).casefold() in learnt]:
        raise UserError(f"{both[0]} cannot be its own covariate. Leave it out of ", Setting("covariates"), ".")


def _check_together(records: list[Record]) -> None:
    columns = [record.column for record in records]
    if twice := [record.pollutant for record in records if columns.count(record.column) > 1]:
        raise UserError(Setting("pollutant"), f" names {twice[0]} twice. Name each once.")
    clocks.common_clock({record.clock for record in records})


def read_stations(source: Source, options: DataConfig) -> list[Record]:
    """A record for every station that has one pollutant.

    A file that names no station is one of its own. What is declared stands in only where a file says nothing.
    """
    opened = open_source(source, dataclasses.replace(options, station=None))
    inventory = choosing.take_inventory(opened, Request(opened.options, (options.pollutant or "NO2",)))
    choosing.check_files(inventory)
    choosing.check_filters(inventory, must_apply=False)
    (name,) = inventory.request.pollutants or ()
    inventory.log.name(f"a file without {name}", inventory.unwanted_files)
    holdings = _holdings(opened, inventory, (name,), _treatment(opened.options, insistent=False))
    errors = sorted(holdings.refused.values(), key=lambda error: isinstance(error, _NoHours | Unreadable))
    if errors and not (holdings.records and isinstance(errors[0], _NoHours | Unreadable)):
        raise errors[0]
    if not holdings.records:
        raise choosing.not_found(inventory, name)
    return holdings.records


def read_members(source: Source, options: DataConfig) -> list[JointRecord]:
    """Each member of a synthetic table, as it is: a generator must answer for its stuck runs and wild values."""
    opened = open_source(source, dataclasses.replace(options, station=None))
    inventory = choosing.take_inventory(opened, Request(opened.options, candidates(options.pollutant) or ("NO2",)))
    choosing.check_files(inventory)
    pollutants = choosing.pollutants_meant(inventory)
    for name in pollutants:
        if name not in inventory.having:
            raise choosing.not_found(inventory, name)
    treatment = _treatment(opened.options, insistent=False)._replace(may_have_codes=False, may_stick=False)
    records, refused = _holdings(opened, inventory, pollutants, treatment)
    for error in refused.values():
        raise error
    return [JointRecord.of(*own) for _, own in groupby(records, lambda record: record.station)]


def read_everything(source: Source, options: DataConfig) -> Holdings:
    """A record for every station and every known pollutant, in one pass.

    Args:
        source: As for `read`.
        options: `pollutant` and `station` narrow it, and may be lists. The station "all" is every one.
    """
    opened = open_source(source, options)
    options = opened.options
    stations = () if (options.station or "").lower() == "all" else candidates(options.station)
    inventory = choosing.take_inventory(opened, Request(options, candidates(options.pollutant) or None, (), stations))
    if not inventory.having:
        choosing.check_files(inventory)
    choosing.check_filters(inventory, must_apply=not options.covariate_file)
    pollutants = choosing.pollutants_meant(inventory)
    if not inventory.having:
        raise choosing.not_found(inventory, next(iter(pollutants), None))

    records, refused = _holdings(opened, inventory, pollutants, _treatment(options))
    refused |= inventory.refused_files
    refused |= {name: choosing.not_found(inventory, name) for name in pollutants if name not in inventory.having}
    for (station, name), objection in inventory.objections.items():
        if Channel(station, name) not in inventory.parts:
            refused[_label(name, station)] = objection
    known = {key for station in inventory.quantities if station for key in map(station_key, station.spellings)}
    for name in meant(options.station, lambda text: station_key(text) in known) if stations and known else ():
        if station_key(name) not in known:
            refused[name] = UserError(f"There is no station {name}. The files have {listing(inventory.labels)}.")
        elif not any(station_key(name) in map(station_key, s.spellings) for s, _ in inventory.parts if s):
            refused.setdefault(name, UserError(f"Station {name} has no {listing(pollutants)}."))
    return Holdings(records, refused)


def _holdings(opened: Opened, inventory: Inventory, pollutants: tuple[str, ...], treatment: Treatment) -> Holdings:
    refused = {
        _label(name, station): error for (station, name), error in inventory.failures.items() if name in pollutants
    }
    by_station: dict[Station | None, dict[str, list[Part]]] = defaultdict(lambda: defaultdict(list))
    files: dict[str, Station] = {}
    for channel in [each for each in inventory.parts if each.name in pollutants and each not in inventory.failures]:
        for part in inventory.parts[channel]:
            station = channel.station
            if station is None and (not treatment.declared.insistent or _are_several_sites(inventory, channel)):
                station = files.setdefault(part.file, Station(part.file, "", None))
            by_station[station][channel.name].append(part)
    order = {label: at for at, label in enumerate(in_order({station.label for station in by_station if station}))}
    records = []
    for station in sorted(by_station, key=lambda station: order[station.label] if station else -1):
        for name in pollutants:
            if parts := by_station[station].get(name):
                try:
                    records.append(_record(opened, inventory, station, parts, treatment))
                except UserError as error:
                    refused[_label(name, station)] = error
    return Holdings(records, refused)


def _are_several_sites(inventory: Inventory, channel: Channel) -> bool:
    """Files that name no station are one site's, unless they mostly cover the same hours."""
    parts = inventory.parts[channel]
    if len({part.file for part in parts}) < 2 or inventory.request.stations:
        return False
    cells = pd.DataFrame({name: np.concatenate([part.cells[name] for part in parts]) for name in ("time", "value")})
    return cells.dropna().drop_duplicates().duplicated("time").mean() > 0.1


def _label(name: str, station: Station | None) -> str:
    return f"{pollutant_name(name)} at {station.label}" if station else pollutant_name(name)


class _NoHours(UserError):
    """A channel has rows, and no valid hour in the period."""


def _treatment(options: DataConfig, insistent: bool = True) -> Treatment:
    declared = Declared(options.clock, options.stamp, options.unit, insistent)
    return Treatment(declared, options.timezone, period(options.start, options.end))


def _record(
    opened: Opened, inventory: Inventory, station: Station | None, parts: list[Part], treatment: Treatment
) -> Record:
    options, log, pollutant = opened.options, Log(), parts[0].quantity
    hours = clean(parts, treatment._replace(is_amount=pollutant in POLLUTANTS), log)
    if hours.values.empty:
        first, last = options.start, options.end
        span = f" from {first or 'the start'} to {last or 'the end'}" if first or last else ""
        raise _NoHours(f"There is no valid hour of {pollutant}{span}. Check the files and the reading flags.")
    choosing.check_span(hours.values, "The record")
    label = station.label if station else options.station if inventory.request.stations else None
    if label and not station:
        log.note(f"No column names a station, so all values are taken to be of {label}.")
    values = whole_days(hours.values)
    origin = Origin(
        layout=", ".join(sorted({part.layout for part in parts})),
        stamp=hours.stamp,
        days=min(hours.days, len(values) // 24),
        stations=inventory.labels,
        pollutants=inventory.offered,
        dropped=dict(inventory.log.dropped + log.dropped),
        notes=[*log.notes, *inventory.log.notes][:MAX_NOTES],
        station_name=station.name if station else None,
    )
    if opened.synthetic:
        label, origin = None, dataclasses.replace(origin, stamp="start", stations=[], synthetic=True)
    return Record(values, values.notna(), pollutant, label, hours.unit, hours.clock, origin)
