"""The one way in, `read_files`. Its `Reading` gives channels and refusals, and callers choose among those."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Literal, NamedTuple, TypedDict, Unpack

from cgan_jax.air.calendar import period
from cgan_jax.air.channel import Channel, Origin, whole_days
from cgan_jax.air.names import POLLUTANTS, is_pollutant, pollutant_name, pretty_unit
from cgan_jax.air.readers import clocks, missing
from cgan_jax.air.readers.covariates import Weather, side_by_side
from cgan_jax.air.readers.hours import STUCK, Treatment, check_span, clean
from cgan_jax.air.readers.long_table import Log, Names, Segment, explain, first_few
from cgan_jax.air.readers.scanning import Contents, scan
from cgan_jax.air.readers.selecting import Quantities
from cgan_jax.air.readers.sources import Opened, open_source
from cgan_jax.air.readers.sources import Source as Source
from cgan_jax.air.readers.stations import Station, by_station, called, named_stations
from cgan_jax.air.readers.timing import Declared
from cgan_jax.air.readers.wanted import Wanted, by_heading, candidates, meant
from cgan_jax.air.record import MAX_POLLUTANTS, Record
from cgan_jax.config import Config, DataConfig
from cgan_jax.errors import UserError, listing, suggestion

USUAL_POLLUTANT = "NO2"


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


class SeveralStations(UserError):
    """The files have several stations, and none was chosen."""


class Subject(NamedTuple):
    """What a refusal is about: a quantity, a station or a file, or a quantity at a station."""

    quantity: str | None = None
    place: str | None = None

    def __str__(self) -> str:
        return " at ".join(filter(None, self))


def read(source: Source, **flags: Unpack[ReadingFlags]) -> Record:
    """One station's hourly record, or with `joint=True` one record of several stations.

    Args:
        source: Files, folders or zips; a DataFrame or a Series; or "madrid" or "example".
        **flags: The command line's reading flags; `start` and `end` stand for its from and to.

    Returns:
        The cleaned hours, with any covariates. Its `notes` say what was left out.
    """
    options = as_options(flags)
    return read_files(source, options).joint() if options.joint else read_record(source, options)


def read_record(source: Source, options: DataConfig) -> Record:
    return read_files(source, options, one_station=True).record()


def read_network(source: Source, pollutant: str, options: DataConfig, takes_days: bool = False) -> list[Channel]:
    """A site's pollutant at every station of other files."""
    own = replace(options, pollutant=pollutant, station=None, time_column=None, value_column=None)
    way_out = f"Give files that have {pollutant} by that name, and one column of whole times, headed 'date'."
    try:
        with missing.out_of_reach(("pollutant", "time_column", "value_column"), way_out):
            return read_files(source, own, takes_days=takes_days, use="network").usable()
    except UserError as error:
        raise UserError(f"In the network: {error}") from error


def as_options(flags: ReadingFlags) -> DataConfig:
    for name in set(flags) - set(ReadingFlags.__annotations__):
        hint = suggestion(name, ReadingFlags.__annotations__)
        raise UserError(f"{name} is not a flag for reading.{hint} The calendar is set in `fit`, as data.holidays.")
    return Config().override({f"data.{name}": value for name, value in flags.items()}).data


def check_no_flags(options: DataConfig, but: Collection[str] = ()) -> None:
    """Beside a record that is read already, a reading flag would be passed over in silence."""
    for name in ReadingFlags.__annotations__:
        if getattr(options, name) and name not in but:
            raise UserError(
                f"`{name}` applies when files are read, and this record is read already. Pass it to `read`."
            )


def read_files(
    source: Source,
    options: DataConfig,
    *,
    one_station: bool = False,
    takes_days: bool = False,
    use: Literal["record", "network", "synthetic"] = "record",
) -> "Reading":
    """What a source holds of the stations and pollutants that the options name, or of all.

    Args:
        source: As for `read`.
        options: The reading flags.
        one_station: Whether to take a built-in record's usual station, unless another is named.
        takes_days: Whether a pollutant's daily means will do. The caller must then heed `Channel.daily`.
        use: The flags are the "record"'s. For its "network" they only stand in where a file says nothing. So they do
            for "synthetic" data, in which nothing is taken for a fault: a generator must answer for its stuck runs.
    """
    opened = open_source(source, options)
    options, is_record = opened.options, use == "record"
    if options.covariate_file and not options.covariates:
        raise UserError("Name the columns to take from the file of covariates with `covariates`.")
    own = candidates(options.covariates) if is_record and not options.covariate_file else ()
    stations = () if options.all_stations else candidates(options.station)
    wanted = Wanted(options, candidates(options.pollutant) or None, own, stations)
    if one_station and options.preferred_station and not options.station:
        contents = _scan(opened, replace(wanted, stations=(options.preferred_station,)))
        contents = contents if _has_pollutant(contents) else _scan(opened, wanted)
    else:
        contents = _scan(opened, wanted)
    if contents.refused and not _has_pollutant(contents):
        raise next(iter(contents.refused.values()))
    weather = (
        Weather.read(options.covariate_files, str(options.covariates), options)
        if options.covariate_file and is_record
        else None
    )
    notes = missing.unmet_conditions(contents, *([weather.contents] if weather else []), strict=is_record)
    declared = Declared(options.clock, options.stamp, options.unit, insistent=is_record)
    span = period(options.start, options.end)
    treatment = Treatment(declared, options.timezone, span, takes_days, as_it_is=use == "synthetic")
    return Reading(opened, options, contents, weather, treatment, notes)


def _has_pollutant(contents: Contents) -> bool:
    quantities = contents.quantities(set(contents.stations))
    return bool(quantities) and any(map(quantities.has, contents.wanted.pollutants or quantities.choices))


def _scan(opened: Opened, wanted: Wanted) -> Contents:
    """Files are read again only if what is wanted turns out to go by another name."""
    contents, typed = scan(opened.tables, wanted), opened.options.pollutant
    if typed and is_pollutant(typed) and not (contents.refused or _has_pollutant(contents)):
        contents = scan(opened.tables, wanted := replace(wanted, unnamed=pollutant_name(typed)))  # the tables name none
    named = named_stations(filter(None, contents.stations))
    asked = {station for names, station in named.items() if wanted.may_be_at(names)}
    if missed := [names.main for names, station in named.items() if station in asked and not wanted.may_be_at(names)]:
        return scan(opened.tables, replace(wanted, stations=(*wanted.stations, *missed)))
    return contents


@dataclass(frozen=True)
class Reading:
    """A source's tables. Values are converted and cleaned when their channels are asked for."""

    source: Opened
    options: DataConfig
    contents: Contents
    weather: Weather | None
    treatment: Treatment
    notes: list[str]

    def at(self, station: str | None) -> "Reading":
        """Some of the stations, without another pass over the files."""
        return replace(self, options=replace(self.options, station=station))

    def channels(self, pollutants: Sequence[str] = ()) -> tuple[list[Channel], dict[Subject, UserError]]:
        """Every station's pollutants, and why each of the others that is there, or was asked for, cannot be had."""
        names = pollutants or self.pollutants
        stations, channels, refused = self._stations(names), [], {}
        notes = self._notes(stations, names)
        for station, segments in stations.items():
            for name in _held(segments, names):
                try:
                    channels.append(self._channel(station, name, segments, self.treatment, notes))
                except UserError as error:
                    refused[Subject(pollutant_name(name), station.label)] = error
        return channels, refused | self._lacking(stations, names)

    def usable(self, pollutants: Sequence[str] = ()) -> list[Channel]:
        """The channels of a record's pollutants. Of all stations, one that cannot be read is named in their notes."""
        channels, refused = self.channels(pollutants or self._of_a_record())
        if refused and (self.asked_stations or self.treatment.as_it_is or not channels):
            subject, error = next(iter(refused.items()))
            raise UserError(f"{subject}: {error}")
        return [channel.noted([f"Left out, {what}: {why}" for what, why in refused.items()]) for channel in channels]

    def record(self) -> Record:
        """The only station's pollutants, beside its covariates."""
        for error in self.contents.refused.values():
            raise error
        names = self._of_a_record() if self.options.pollutant else self._usual  # else the station is asked for first
        every = self._stations(names, self._covariates)
        stations = [station for station, segments in every.items() if _held(segments, names, usable=True)]
        if self.options.preferred_station and (preferred := called(stations, self.options.preferred_station)[:1]):
            stations = preferred + [station for station in stations if station.is_of_files]
        if len(stations) > 1:
            raise _several(stations)
        names, station = self._of_a_record(), next(iter(stations or every))
        return self._record(station, names, every[station], self._notes({station: every[station]}, names, alone=True))

    def records(self) -> tuple[dict[str, Record], dict[str, UserError]]:
        """Each station's record, and why each of the others cannot be had."""
        names, records = self._of_a_record(), {}
        stations = self._stations(names, self._covariates)
        notes = self._notes(stations, names)
        refused = {str(subject): error for subject, error in self._lacking(stations, names).items()}
        for station, segments in stations.items():
            try:
                if _held(segments, names):
                    records[station.label or "site"] = self._record(station, names, segments, notes)
            except UserError as error:
                refused[station.label or "site"] = error
        return records, refused

    def joint(self) -> Record:
        """One record of several stations, of which each need not have every pollutant."""
        if self._covariates:
            raise UserError("One model of several stations takes the same covariates for all. Give a `covariate_file`.")
        weather = self.weather and self.weather.at(None)
        record = Record.of(*replace(self, treatment=self._beside(weather)).usable())
        if not record.is_network:
            raise UserError(f"`joint` needs several stations, and there is only {record.title}. Leave it out.")
        clocks.common_clock({channel.clock for channel in record.targets})
        firsts: dict[str, Channel] = {}
        for channel in record.targets:  # a pollutant has one column in a network's tables
            if (first := firsts.setdefault(channel.quantity, channel)).unit != channel.unit:
                both = " and ".join(f"{each.title} ({pretty_unit(each.unit)})" for each in (first, channel))
                raise UserError(f"{both} differ in their unit. Convert one, or list others in `station`.")
        return record.with_covariates(weather.beside(record.targets[0]) if weather else None)

    @cached_property
    def pollutants(self) -> tuple[str, ...]:
        """Those that were named; or else the known ones that are there; or else the only quantity."""
        if self.options.pollutant:
            return meant(self.options.pollutant, self._quantities.has)
        others = [name for name in self._quantities.choices if not by_heading(self._covariates, name)]
        return tuple(filter(self._quantities.has, POLLUTANTS)) or (tuple(others) if len(others) == 1 else ())

    @cached_property
    def _usual(self) -> tuple[str, ...]:
        """The pollutants that were named; or else NO2, unless another is all that can be had; or else those."""
        if self.options.pollutant:
            return self.pollutants
        given = set(map(pollutant_name, self._covariates))
        usable = [name for name in self.pollutants if self._quantities.has(name, usable=True) and name not in given]
        if USUAL_POLLUTANT in self.pollutants and self._quantities.choices != usable[:1]:
            return (USUAL_POLLUTANT,)
        return tuple(usable) or self.pollutants[:1]

    def _of_a_record(self) -> tuple[str, ...]:
        if len(self._usual) != 1 and not self.options.pollutant:
            raise self._not_found(None)
        if len(self._usual) > MAX_POLLUTANTS:
            raise UserError(f"`pollutant` takes up to {MAX_POLLUTANTS} names, and not {len(self._usual)}.")
        learnt = {pollutant_name(name).casefold() for name in self._usual}
        if both := [name for name in self._covariates if pollutant_name(name).casefold() in learnt]:
            raise UserError(f"{both[0]} cannot be its own covariate. Leave it out of `covariates`.")
        return self._usual

    @cached_property
    def _covariates(self) -> tuple[str, ...]:
        """Those in the record's own files."""
        return meant(self.options.covariates, self._quantities.has) if self.contents.wanted.covariates else ()

    @cached_property
    def _named(self) -> dict[Names, Station]:
        return named_stations(filter(None, self.contents.stations))

    @cached_property
    def _labels(self) -> list[str]:
        return [station.label for station in sorted(set(self._named.values()), key=lambda station: station.order)]

    @cached_property
    def asked_stations(self) -> tuple[str, ...]:
        """The stations that were asked for. Where files name none, a list is of their paths."""
        text = None if self.options.all_stations else self.options.station
        paths = {name for table in self.contents.tables for name in (table.source, Path(table.source).name)}
        is_a_list = self._named or paths & {*candidates(text)[:-1]}
        return meant(text, lambda name: called(self._named.values(), name) or not is_a_list)

    @cached_property
    def _chosen(self) -> set[Names | None]:
        asked = {station for name in self.asked_stations for station in called(self._named.values(), name)}
        return {None, *(names for names, station in self._named.items() if station in asked or not self.asked_stations)}

    @cached_property
    def _quantities(self) -> Quantities:
        return self.contents.quantities(self._chosen)

    def _stations(self, names: Sequence[str], covariates: Sequence[str] = ()) -> dict[Station, list[Segment]]:
        segments = self.contents.segments([*names, *(name for name in covariates if name not in names)], self._chosen)
        if not (stations := by_station(segments, names, self._named, self.asked_stations)):
            raise self._not_found(names[0] if self.options.pollutant else None)
        # The only station of files that name none needs no label, but in a network.
        own = [station for station in stations if _held(stations[station], names, usable=True)] or list(stations)
        if len(own) == 1 and not (self._named or self.asked_stations) and self.treatment.declared.insistent:
            return {at._replace(label="") if at in own else at: segments for at, segments in stations.items()}
        return stations

    def _channel(
        self, station: Station, name: str, every: list[Segment], treatment: Treatment, notes: list[str]
    ) -> Channel:
        segments = [segment for segment in every if segment.name == name]
        quantity, first, last = segments[0].quantity, self.options.start, self.options.end
        hours = clean(segments, treatment._replace(is_amount=quantity in POLLUTANTS))
        if hours.values.empty:
            span = f" from {first or 'the start'} to {last or 'the end'}" if first or last else ""
            raise UserError(f"There is no valid hour of {quantity}{span}. Check the files and the reading flags.")
        check_span(hours.values, "The record", ", or give `start` and `end`")
        values, log = whole_days(hours.values), Log.joined([hours.log, self.contents.log])
        layouts = [segment.table.layout for segment in segments]
        origin = Origin(
            layout=", ".join(sorted({layout.name for layout in layouts})),
            stamp=hours.stamp,
            days=min(hours.days, len(values) // 24),
            stations=self._labels,
            pollutants=self._quantities.choices,
            dropped=dict(log.dropped),
            lost=dict(log.lost),
            notes=list(dict.fromkeys(filter(None, [station.note, *log.notes, *notes]))),
            joined=station.note,
            stuck_runs=[note for note in hours.log.notes if STUCK in note],
            detection_limit=hours.detection_limit,
            station_name=station.name,
            roles=explain(segments),
            credit=" ".join(sorted({layout.credit for layout in layouts} - {""})),
        )
        label, origin = (None, origin.as_example()) if self.source.synthetic else (station.label or None, origin)
        return Channel(values, values.notna(), quantity, label, hours.unit, hours.clock, origin, daily=hours.daily)

    def _record(self, station: Station, names: Sequence[str], segments: list[Segment], notes: list[str]) -> Record:
        for name in (*names, *self._covariates):
            if all(segment.name != name for segment in segments):
                raise self._not_found(name, station.label)
        weather = self.weather and self.weather.at(station.label, self.contents.tables[0].station_heading)
        targets = [self._channel(station, name, segments, self._beside(weather), notes) for name in names]
        columns = [channel.column for channel in targets]
        if twice := [channel.quantity for channel in targets if columns.count(channel.column) > 1]:
            raise UserError(f"`pollutant` names {twice[0]} twice. Name each once.")
        clock = clocks.common_clock({channel.clock for channel in targets})
        if not self._covariates:
            return Record.of(*targets, covariates=weather.beside(targets[0]) if weather else None)
        treatment = self.treatment._replace(declared=self.treatment.declared._replace(unit=None))
        if clock not in (None, clocks.LOCAL):  # they may lie in another of the files
            treatment = treatment._replace(timezone=clock)
        return Record.of(*targets, covariates=side_by_side(segments, self._covariates, treatment, []))

    def _beside(self, weather: Weather | None) -> Treatment:
        """A declared clock that the covariates need is not meant for a record that has its own."""
        if weather and weather.lacks_a_clock:
            return self.treatment._replace(declared=self.treatment.declared._replace(insistent=False))
        return self.treatment

    def _notes(self, stations: dict[Station, list[Segment]], names: Sequence[str], alone: bool = False) -> list[str]:
        """On the files that were joined, and on the files, tables and stations of which nothing is taken."""
        what = " or ".join(map(pollutant_name, names)) if len(names) < 3 else "any of the pollutants"
        taken = [segment for segments in stations.values() for segment in segments]
        notes = [*(station.note for station in stations if station.note and station.is_of_files), *self.notes]
        files, tables = {each.table.file for each in taken}, {(each.table.source, each.table.line) for each in taken}
        if others := sorted({table.file for table in self.contents.tables} - files):
            where = " at the chosen stations" if self.contents.wanted.stations or self.asked_stations else ""
            notes.append(f"Left out of the record, files without {what}{where}: {first_few(others, 10)}.")
        read = [(each.source, each.plan.header.line) for each in self.contents.tables if each.file in files]
        if idle := [f"{source} line {line}" for source, line in read if (source, line) not in tables]:
            notes.append(f"Left out, tables with nothing that was asked for: {first_few(idle)}.")
        if any(self.treatment.span):
            used = {each.table.file for each in taken if self.treatment.inside(each.values.time).any()}
            if late := [path for path in self.source.given if _holds(path, files) and not _holds(path, used)]:
                notes.append(f"Left out, with no hourly value in the period: {first_few(late, 10)}.")
        having = {station.label for station, segments in stations.items() if _held(segments, names)}
        if not (alone or self.asked_stations) and (without := [label for label in self._labels if label not in having]):
            notes.append(f"Left out, stations without {what}: {listing(without)}.")
        return notes

    def _lacking(self, stations: dict[Station, list[Segment]], names: Sequence[str]) -> dict[Subject, UserError]:
        """The files that cannot be read, and the pollutants and stations that were asked for and have no values."""
        found = {Subject(place=file): error for file, error in self.contents.refused.items()}
        held = {station: own for station, segments in stations.items() if (own := _held(segments, names))}
        for name in names:
            if not self._quantities.has(name):
                found[Subject(name)] = self._not_found(name)
            elif (self.options.pollutant or not held) and not any(name in own for own in held.values()):
                found[Subject(name)] = UserError(f"Every value of {name} is empty.")
        for name in self.asked_stations:
            if not called([*stations, *self._named.values()], name):
                problem = f"There is no station {name}. The files have {listing(self._labels)}."
                found[Subject(place=name)] = UserError(problem)
            elif not called(held, name):
                found[Subject(place=name)] = UserError(f"Station {name} has no {listing(names)}.")
        return found

    def _not_found(self, name: str | None, station: str = "") -> UserError:
        choices, station = self._quantities.choices, station or ",".join(self.asked_stations)
        if not self.contents.stations:
            return UserError("There are no hourly values in the files. Check the path.")
        if self._chosen.isdisjoint(self.contents.stations):
            return UserError(f"There is no station {station}. {missing.choice('station', self._labels)}")
        at = f" at station {station}" if station and self._labels else ""
        if name in self._covariates:
            others = [each for each in choices if each not in map(pollutant_name, self._usual)]
            return UserError(f"There is no {name}{at}. {missing.choice('covariates', others)}")
        problem = f"There is no {name}" if name else "It is unclear which of several quantities to take"
        way_out = missing.choice("pollutant", choices)
        if not self._labels and len(choices) > 1 and not POLLUTANTS.keys() & choices:
            if not name:
                way_out += " If these are stations, name their pollutant there."
            elif is_pollutant(name):
                way_out += f" If one of them holds {name}, name it in `value_column`."
        return UserError(f"{problem}{at}. {way_out}")


def _holds(path: Path, files: set[str]) -> bool:
    """A file in an archive is named as if the archive were a folder."""
    return any(Path(file).is_relative_to(path) for file in files)


def _held(segments: list[Segment], names: Sequence[str], usable: bool = False) -> list[str]:
    """The names that have values, readable or not. An empty column is a pollutant that the station does not measure."""

    def is_held(name: str) -> bool:
        own = [segment for segment in segments if segment.name == name]
        if own and all(segment.objection for segment in own):
            return not usable
        return any(not (segment.objection or segment.is_empty) for segment in own)

    return list(filter(is_held, names))


def _several(stations: list[Station]) -> UserError:
    named = [station.label for station in stations if not station.is_of_files]
    if len(named) > 1:
        return SeveralStations(f"There are several stations. Choose one with `station`: {listing(named)}.")
    if named:
        return UserError(f"Some files name no station. If all are of {named[0]}, say so with `station={named[0]!r}`.")
    return SeveralStations(
        f"The files name no station, and may be of several: {first_few([each.label for each in stations], 12)}. If "
        "all are of one, say so with `station='NAME'`. If not, give one station's files."
    )
