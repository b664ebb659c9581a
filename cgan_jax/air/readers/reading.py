"""The ways in: `read` for one station, and its kin for each station, a network, and a synthetic table's members."""

import dataclasses
import logging
from collections.abc import Collection, Sequence
from itertools import groupby
from os import PathLike
from typing import Literal, TypedDict, Unpack

from cgan_jax.air.channel import Channel
from cgan_jax.air.names import pollutant_name, pretty_unit
from cgan_jax.air.readers import choosing
from cgan_jax.air.readers.choosing import SeveralStations as SeveralStations
from cgan_jax.air.readers.cleaning.hours import MAX_YEARS as MAX_YEARS
from cgan_jax.air.readers.containers.files import Source as Source
from cgan_jax.air.readers.containers.files import Unreadable
from cgan_jax.air.readers.covariates import read_covariates as read_covariates
from cgan_jax.air.readers.inventory import candidates
from cgan_jax.air.readers.long_table import is_empty
from cgan_jax.air.readers.reader import NoHours, with_notes
from cgan_jax.air.readers.reader import Reader as Reader
from cgan_jax.air.readers.reader import Subject as Subject
from cgan_jax.air.record import Record
from cgan_jax.config import Config, DataConfig
from cgan_jax.errors import Setting, UserError, listing, suggestion

USUAL_POLLUTANT = "NO2"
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
    joint: bool
    covariates: str | Sequence[str]
    covariate_file: str | PathLike[str] | Sequence[str | PathLike[str]]


def read(source: Source, **flags: Unpack[ReadingFlags]) -> Record:
    """One station's hourly record, or with `joint=True` one record of several stations.

    Args:
        source: Files, folders or zips; a DataFrame or a Series; or "madrid" or "example".
        **flags: The command line's reading flags; `start` and `end` stand for its from and to.

    Returns:
        The cleaned hours, with any covariates. Its `notes` say what was left out.
    """
    options = as_options(flags)
    return read_jointly(source, options) if options.joint else read_record(source, options)


def as_options(flags: ReadingFlags) -> DataConfig:
    for name in set(flags) - set(ReadingFlags.__annotations__):
        hint = suggestion(name, ReadingFlags.__annotations__)
        raise UserError(f"{name} is not a flag for reading.{hint} The calendar is set in `fit`, as data.holidays.")
    return Config().override({f"data.{name}": value for name, value in flags.items()}).data


def check_no_flags(options: DataConfig, but: Collection[str] = ()) -> None:
    """Beside a record that is read already, a reading flag would be passed over in silence."""
    for name in ReadingFlags.__annotations__:
        if getattr(options, name) and name not in but:
            reason = " applies when files are read, and this record is read already. Pass it to `read`."
            raise UserError(Setting(name), reason)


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


def one_pass(site: object, network: object, options: DataConfig) -> Reader | None:
    """A reader that stands for both sources, where the site is one station of the network's own files."""
    is_one_station = options.station and not options.all_stations and "," not in options.station
    is_plain = not (options.covariates or options.time_column or options.value_column)  # these are the site's alone
    if is_one_station and is_plain and isinstance(site, str | list | PathLike) and repr(site) == repr(network):
        return Reader(site, dataclasses.replace(options, station=None), USUAL_POLLUTANT, takes_days=True)
    return None


def read_record(source: Source | Reader, options: DataConfig, takes_days: bool = False) -> Record:
    """One station's pollutants and covariates, in one pass over its files.

    A pollutant's daily means are refused, unless the caller `takes_days` and so heeds `Channel.daily`.
    """
    if isinstance(source, Reader):
        reader = source.at(str(options.station))
    else:
        reader = Reader(source, options, USUAL_POLLUTANT, _own_covariates(options), single=True, takes_days=takes_days)
    reader.check_for_records()
    inventory = reader.inventory
    station = choosing.one_station(inventory, reader.pollutants)
    held = {name: choosing.segments_of(inventory, name, station, None) for name in reader.pollutants}
    record = reader.record(station, held)
    return Record(with_notes(record.channels, choosing.unused_paths(reader.opened, inventory, record.title)))


def read_each_station(
    source: Source, options: DataConfig, takes_days: bool = False
) -> tuple[dict[str, Record], dict[str, UserError]]:
    """As `read_record` for every station, or those listed, in one pass; and why each of the others cannot be had.

    Unless some are named, the pollutant is NO2, or the only one that there is.
    """
    reader = _network_reader(source, options, takes_days)
    found = {}
    skipped = {str(subject): error for subject, error in (reader.refusals() | reader.failures()).items()}
    for station, held in reader.by_station().items():
        label = station.label if station else "site"
        lacking = [name for name in reader.pollutants if is_empty(held.get(name, []))]
        if len(lacking) == len(reader.pollutants):  # `refusals` or `unused` names it
            continue
        try:
            if lacking:
                raise UserError(f"It has no {pollutant_name(lacking[0])}.")
            found[label] = reader.record(station, held)
        except UserError as error:
            skipped[label] = error
    if not found and not skipped:
        raise _no_value(reader)
    notes = reader.unused()
    return {label: Record(with_notes(record.channels, notes)) for label, record in found.items()}, skipped


def read_jointly(source: Source, options: DataConfig) -> Record:
    """One record of every station, or of those listed. A station need not have every pollutant.

    Of all stations, one that cannot be read is left out and named in the notes. One that was listed must be there.
    """
    if _own_covariates(options):
        raise UserError(
            "One model of several stations takes the same covariates for all. Give them in a ",
            Setting("covariate_file"),
            ".",
        )
    reader = _network_reader(source, options)
    record, refused = reader.joint_record()
    for subject, error in refused.items():
        if record is None or reader.inventory.request.stations:
            raise UserError(f"{subject}: ", *error.args)
    if record is None:
        raise _no_value(reader)
    if not record.is_network:
        raise UserError(Setting("joint"), f" needs several stations, and there is only {record.title}. Leave it out.")
    _check_units(record)
    lost = [f"Left out, {subject}: {choosing.cause_of(error)}" for subject, error in refused.items()]
    return Record(with_notes(record.channels, [*reader.unused(), *lost]))


def _check_units(record: Record) -> None:
    """A pollutant has one column in a network's tables."""
    firsts: dict[str, Channel] = {}
    for channel in record.targets:
        if (first := firsts.setdefault(channel.quantity, channel)).unit != channel.unit:
            both = " and ".join(f"{each.title} ({pretty_unit(each.unit)})" for each in (first, channel))
            raise UserError(f"{both} differ in their unit. Convert one, or list others in ", Setting("station"), ".")


def _network_reader(source: Source, options: DataConfig, takes_days: bool = False) -> Reader:
    reader = Reader(source, options, covariates=_own_covariates(options), takes_days=takes_days)
    reader.check_found()
    if not options.pollutant and len(reader.pollutants) > 1:
        if USUAL_POLLUTANT not in reader.pollutants:
            choice = Setting("pollutant"), f": {listing(reader.pollutants)}."
            raise UserError("There are several pollutants. Choose with ", *choice)
        reader.pollutants = (USUAL_POLLUTANT,)
    reader.check_for_records()
    return reader


def read_everything(
    source: Source, options: DataConfig, takes_days: bool = False
) -> tuple[Record, dict[Subject, UserError]]:
    """Every station's known pollutants, and what was refused. The options' `pollutant` and `station` narrow it."""
    reader = Reader(source, options, takes_days=takes_days)
    if options.covariate_file:  # which may have the columns of `where`, and is not read here
        choosing.note_filters(reader.inventory)
    else:
        choosing.check_filters(reader.inventory)
    reader.check_found()
    channels, refused = reader.channels(reader.treatment())
    refused |= reader.refusals()
    if not channels and not refused:
        raise _no_value(reader)
    return Record(with_notes(channels, reader.unused())), refused


@choosing.beside_the_record()
def read_stations(source: Source | Reader, options: DataConfig, takes_days: bool = False) -> list[Channel]:
    """A channel for every station of a network that has valid hours of one pollutant.

    A file that names no station is one of its own. What is declared stands in only where a file says nothing.
    """
    options = dataclasses.replace(options, station=None)
    reader = source if isinstance(source, Reader) else Reader(source, options, USUAL_POLLUTANT, takes_days=takes_days)
    choosing.note_filters(reader.inventory)
    channels, refused = reader.channels(reader.treatment(insistent=False))
    for error in refused.values():
        if not (channels and isinstance(error, NoHours | Unreadable)):
            raise error
    if not channels:
        inventory = reader.inventory
        raise _no_value(reader) if inventory.segments else choosing.not_found(inventory, reader.pollutants[0])
    lost = [f"Left out, {subject}: {choosing.cause_of(error)}" for subject, error in refused.items()]
    return list(with_notes(channels, [*reader.unused(), *lost]))


@choosing.out_of_reach(
    vars(DataConfig()).keys() - {"pollutant", "date_order"},
    "No reading flag reaches synthetic data, so write them as `sample` does: member, date, and the values.",
)
def read_members(source: Source, options: DataConfig) -> list[Record]:
    """Each member of a synthetic table, as it is: a generator must answer for its stuck runs and wild values."""
    reader = Reader(source, dataclasses.replace(options, station=None), USUAL_POLLUTANT)
    for name in reader.pollutants:
        if name not in reader.inventory.having:
            raise choosing.not_found(reader.inventory, name)
    channels, refused = reader.channels(
        reader.treatment(insistent=False)._replace(may_have_codes=False, may_stick=False)
    )
    for error in refused.values():
        raise error
    for note in [*reader.inventory.log.notes, *reader.unused()]:
        log.warning("In the synthetic data: %s", note)
    members = [Record.of(*own) for _, own in groupby(channels, lambda channel: channel.station)]
    if not members or any(len(member.targets) < len(reader.pollutants) for member in members):
        raise NoHours(f"Not every member has values of {listing(reader.pollutants)}. Check the file.")
    return members


def _no_value(reader: Reader) -> NoHours:
    return NoHours(f"There is no value of {listing(reader.pollutants)}. Check the files.")


def _own_covariates(options: DataConfig) -> tuple[str, ...]:
    """Those to look for in the record's files."""
    if options.covariate_file and not options.covariates:
        raise UserError("Name the columns to take from the file of covariates with ", Setting("covariates"), ".")
    return () if options.covariate_file else candidates(options.covariates)
