"""`read` and its kin: choose pollutants and stations from what the files hold, and make their records."""

import dataclasses
from collections.abc import Sequence
from os import PathLike
from typing import Literal, TypedDict, Unpack

from cgan_jax.config import Config, DataConfig
from cgan_jax.errors import Setting, UserError, suggestion
from cgan_jax.readers import choosing, clocks, covariates
from cgan_jax.readers.choosing import SeveralStations
from cgan_jax.readers.cleaning.making import MAX_YEARS, make_record, treatment_of
from cgan_jax.readers.containers.sources import Source, open_source
from cgan_jax.readers.covariates import read_covariates
from cgan_jax.readers.holdings import Holdings, read_everything, read_members, read_stations
from cgan_jax.readers.request import Request, candidates, meant
from cgan_jax.records.joint import MAX_POLLUTANTS, JointRecord
from cgan_jax.records.names import pollutant_name
from cgan_jax.records.record import Record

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
    covariate_file: str | PathLike[str] | Sequence[str | PathLike[str]]


# The config's fields that only say which hours are read.
READING_FIELDS = {f"data.{name}" for name in (*ReadingFlags.__annotations__, "source", "preferred_station")}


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
    if options.covariate_file and not options.covariates:
        raise UserError("Name the columns to take from the file of covariates with ", Setting("covariates"), ".")
    own_covariates = () if options.covariate_file else candidates(options.covariates)
    stations = (options.station,) if options.station else ()
    request = Request(opened.options, candidates(options.pollutant) or ("NO2",), own_covariates, stations, single=True)
    inventory = choosing.take_inventory(opened, request)
    choosing.check_files(inventory)
    holder = inventory
    if options.covariate_file:
        holder = covariates.scan_file(options.covariate_files, candidates(options.covariates), options)
    choosing.check_filters(inventory, holder)

    pollutants, names = choosing.pollutants_meant(inventory), meant(options.covariates, holder.having.__contains__)
    _check_names(pollutants, names if holder is inventory else ())
    station = choosing.one_station(inventory, pollutants)
    parts = [choosing.parts_of(inventory, name, station, None) for name in pollutants]
    treatment = treatment_of(opened.options)
    if options.covariate_file:
        covariate_parts = covariates.file_parts(holder, names, station.label if station else options.station)
        # A declared clock that the covariates need is not meant for a record that has its own.
        treatment = treatment_of(opened.options, insistent=not covariates.lacks_a_clock(covariate_parts))
    records = [make_record(opened, inventory, station, own, treatment) for own in parts]
    _check_together(records)

    if not names:
        return JointRecord.of(*records)
    if options.covariate_file:
        return JointRecord.of(
            *records, covariates=covariates.from_file(covariate_parts, holder.log, records[0], options)
        )
    covariate_parts = {name: choosing.parts_of(inventory, name, station, None) for name in names}
    treatment = treatment_of(dataclasses.replace(opened.options, unit=None))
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
