"""`read`: choose a pollutant and a station from what the files hold, and make their record."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Literal, TypeAlias, TypedDict, Unpack, cast

import numpy as np
import pandas as pd

from cgan_jax.config import Config, DataConfig
from cgan_jax.errors import UserError, listing, suggestion
from cgan_jax.readers.cleaning import hourly_values, one_unit
from cgan_jax.readers.download import madrid_files
from cgan_jax.readers.scanning import Scan
from cgan_jax.records.calendar import period
from cgan_jax.records.names import pollutant_name
from cgan_jax.records.record import Origin, Record, whole_days

EXAMPLE = Path(__file__).with_name("example.csv.gz")
MAX_YEARS = 100

Source: TypeAlias = str | PathLike[str] | Sequence[str | PathLike[str]] | pd.DataFrame | pd.Series


class ReadingFlags(TypedDict, total=False):
    pollutant: str
    station: str | int
    start: str
    end: str
    unit: str
    clock: str
    stamp: Literal["start", "end"]
    date_order: Literal["dmy", "mdy"]
    time_column: str
    value_column: str
    timezone: str


# The config's fields that only say which hours are read.
READING_FIELDS = {f"data.{name}" for name in (*ReadingFlags.__annotations__, "source", "preferred_station")}


def read(source: Source, **flags: Unpack[ReadingFlags]) -> Record:
    """One station's hourly record, from files, folders, zips, a DataFrame or a Series.

    The keywords are the command line's reading flags; `start` and `end` are `--from` and `--to`.
    """
    return read_record(source, as_options(flags))


def as_options(flags: ReadingFlags) -> DataConfig:
    for name in set(flags) - set(ReadingFlags.__annotations__):
        hint = suggestion(name, ReadingFlags.__annotations__)
        raise UserError(f"{name} is not a flag for reading.{hint} The calendar is set in `fit`, as data.holidays.")
    return Config().override({f"data.{name}": value for name, value in flags.items()}).data


def read_record(source: Source, options: DataConfig) -> Record:
    scan = _scan(source, options, network=False)
    stations = list({*scan.found, *scan.stations})
    preferred = [name for name in stations if scan.is_preferred(name)]
    if len(stations) > 1 and not preferred and not (options.station and len(set(stations) - {None}) == 1):
        if None in stations and len(stations) == 2:
            raise UserError(
                f"Some files name no station. If all are of {next(filter(None, stations))}, say so with --station."
            )
        raise UserError(f"There are several stations. Choose one with --station: {listing(_in_order(stations))}.")
    record = _record(scan, preferred or list(scan.found))
    if record is None:
        raise _no_hours(scan)
    if _names(source) == ["example"]:
        return dataclasses.replace(
            record, station=None, origin=dataclasses.replace(record.origin, stamp="start", stations=[], synthetic=True)
        )
    return record


def read_stations(source: Source, options: DataConfig) -> list[Record]:
    """A record for every station, or every member of a synthetic table, that has the pollutant."""
    scan = _scan(source, dataclasses.replace(options, station=None), network=True)
    if records := [record for station in _in_order(list(scan.found)) if (record := _record(scan, [station]))]:
        return records
    raise _no_hours(scan)


def _no_hours(scan: Scan) -> UserError:
    first, last = scan.options.start, scan.options.end
    span = f" from {first or 'the start'} to {last or 'the end'}" if first or last else ""
    return UserError(f"There is no valid hour of {scan.pollutant}{span}. Check the files and the reading flags.")


def _names(source: Source) -> list[str | PathLike[str]]:
    if isinstance(source, pd.DataFrame | pd.Series):
        return []
    names = list(source) if isinstance(source, Iterable) and not isinstance(source, str | Mapping) else [source]
    if not all(isinstance(name, str | PathLike) for name in names):
        raise UserError("Give paths, one Series, or one DataFrame. Several stations go in columns date, site and no2.")
    return cast(list[str | PathLike[str]], names)


def _paths(source: Source, options: DataConfig) -> tuple[list[Path], DataConfig]:
    """`madrid` and `example` name records, and bring what is known about them."""
    paths: list[Path] = []
    for name in _names(source):
        if name == "madrid":
            paths += madrid_files()
            options = dataclasses.replace(options, preferred_station="4")
            if not options.start and not options.end:
                options = dataclasses.replace(options, start="2015", end="2019")
        elif name == "example":
            if len(_names(source)) > 1:
                raise UserError("The example record is synthetic, and cannot be mixed with other files. Give it alone.")
            paths.append(EXAMPLE)
            options = dataclasses.replace(options, unit=options.unit or "ug/m3", clock=options.clock or "Europe/Madrid")
        else:
            paths.append(Path(name).expanduser())
    return paths, options


def _scan(source: Source, options: DataConfig, network: bool) -> Scan:
    period(options.start, options.end, "--from and --to")  # refuse a mistyped date before the slow part
    paths, options = _paths(source, options)

    def scan_for(pollutant: str) -> Scan:
        scan = Scan(options, pollutant, network)
        if isinstance(source, pd.Series):
            scan.add_frame(source.to_frame(source.name or options.pollutant or "value"))
        elif isinstance(source, pd.DataFrame):
            scan.add_frame(source)
        else:
            scan.add_files(paths)
        return scan

    scan = scan_for(options.pollutant or "NO2")
    if not scan.found and len(scan.offered) == 1 and not options.pollutant:
        scan = scan_for(*scan.offered)
    if scan.found:
        return scan
    if not scan.log.present:
        raise UserError(f"There are no hourly values in {listing(paths) or 'the table'}. Check the path.")
    if not scan.offered:
        stations = listing(_in_order([station for station, _ in scan.log.present]))
        raise UserError(f"There is no station {options.station}. Choose one with --station: {stations}.")
    problem = (
        f"There is no {options.pollutant}" if options.pollutant else "It is unclear which of several quantities to take"
    )
    at = f" at station {options.station}" if options.station else ""
    raise UserError(f"{problem}{at}. Choose one with --pollutant: {listing(sorted(scan.offered))}.")


def _in_order(stations: Sequence[str | None]) -> list[str]:
    return sorted(set(filter(None, stations)), key=lambda name: name.zfill(12) if name.isdigit() else name)


def _record(scan: Scan, stations: Sequence[str | None]) -> Record | None:
    options, log = scan.options, scan.logs[stations[0]]
    parts = [part for station in stations for part in scan.found[station] if len(part.rows)]
    if not parts:
        return None
    pollutant, unit = pollutant_name(min(scan.tried)), one_unit(parts)
    hours, clock = hourly_values(parts, pollutant, options.timezone, log)
    hours = hours.sort_index().loc[slice(*period(options.start, options.end, "--from and --to"))]
    if hours.empty:
        return None
    if hours.index[-1].year - hours.index[0].year >= MAX_YEARS:
        raise UserError(
            f"The record runs from {hours.index[0].date()} to {hours.index[-1].date()}, "
            f"past the limit of {MAX_YEARS} years. Mend a mistyped date, or give --from and --to."
        )
    if options.station and not any(stations):
        log.notes.append(f"No column names a station, so all values are taken to be of {options.station}.")
    values = whole_days(hours)
    listed = pd.DatetimeIndex(np.concatenate([part.dates for part in parts])).union(hours.index.normalize())
    origin = Origin(
        days=int(values.index[::24].isin(listed).sum()),
        layout=", ".join(sorted({part.layout for part in parts})),
        stamp=" and ".join(sorted({part.stamp for part in parts if part.stamp})) or None,
        stations=_in_order([station for station, _ in scan.log.present]),
        pollutants=sorted(scan.offered),
        dropped=dict(scan.log.dropped + log.dropped),
        notes=list(dict.fromkeys([*scan.log.notes, *log.notes]))[:50],
    )
    return Record(values, values.notna(), pollutant, next(filter(None, stations), options.station), unit, clock, origin)
