"""One pass over a source, from which any of its channels and records can be made."""

import copy
import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from cgan_jax.air.calendar import period
from cgan_jax.air.channel import Channel, Origin, whole_days
from cgan_jax.air.names import POLLUTANTS, pollutant_name
from cgan_jax.air.readers import choosing, clocks, covariates
from cgan_jax.air.readers.cleaning.hours import MAX_CONFLICTS, Treatment, check_span, clean
from cgan_jax.air.readers.cleaning.timing import Declared
from cgan_jax.air.readers.containers.files import Source, open_source
from cgan_jax.air.readers.inventory import (
    ChannelKey,
    Inventory,
    Request,
    Station,
    candidates,
    in_order,
    meant,
    sorting_key,
)
from cgan_jax.air.readers.long_table import Log, Segment, explain, is_empty
from cgan_jax.air.record import MAX_POLLUTANTS, Record
from cgan_jax.config import DataConfig
from cgan_jax.errors import Setting, UserError, listing


class NoHours(UserError):
    """A channel has rows, and no valid hour in the period."""


class Subject(NamedTuple):
    """What a refusal is about: a quantity, a station or a file, or a quantity at a station."""

    quantity: str | None = None
    place: str | None = None

    @classmethod
    def of(cls, key: ChannelKey) -> "Subject":
        return cls(pollutant_name(key.name), key.station.label if key.station else None)

    def __str__(self) -> str:
        return " at ".join(filter(None, self))


class Reader:
    """What a source holds of the pollutants and stations that the options name.

    Args:
        source: As for `read`.
        options: The reading flags.
        usual: The pollutant to take if the options name none. Without one, every known pollutant is taken.
        covariates: Those to look for in the same files.
        single: Whether only one station can be taken.
        takes_days: Whether a pollutant's daily means will do.
    """

    def __init__(
        self,
        source: Source,
        options: DataConfig,
        usual: str | None = None,
        covariates: tuple[str, ...] = (),
        single: bool = False,
        takes_days: bool = False,
    ) -> None:
        self.opened = open_source(source, options)
        self.options = self.opened.options
        stations: tuple[str, ...] = ()
        if single and options.station:
            stations = (options.station,)
        elif not options.all_stations:
            stations = candidates(options.station)
        pollutants = candidates(options.pollutant or usual) or None
        request = Request(self.options, pollutants, covariates, stations, single, takes_days=takes_days)
        self.inventory = choosing.take_inventory(self.opened, request)
        if usual or not self.inventory.having:  # only a survey of everything goes on without a file
            choosing.check_files(self.inventory)
        self.pollutants = choosing.pollutants_meant(self.inventory)

    def at(self, station: str) -> "Reader":
        """One station of a reader of all, without another pass."""
        reader = copy.copy(self)
        reader.options = dataclasses.replace(self.options, station=station)
        request = dataclasses.replace(self.inventory.request, options=reader.options, stations=(station,), single=True)
        reader.inventory = self.inventory.narrowed(request)
        return reader

    def check_found(self) -> None:
        if not any(name in self.inventory.having for name in self.pollutants):
            raise choosing.not_found(self.inventory, next(iter(self.pollutants), None))

    def treatment(self, insistent: bool = True) -> Treatment:
        options = self.options
        declared = Declared(options.clock, options.stamp, options.unit, insistent)
        span = period(options.start, options.end)
        return Treatment(declared, options.timezone, span, takes_days=self.inventory.request.takes_days)

    def channel(self, station: Station | None, segments: list[Segment], treatment: Treatment) -> Channel:
        options, inventory, log, pollutant = self.options, self.inventory, Log(), segments[0].quantity
        hours = clean(segments, treatment._replace(is_amount=pollutant in POLLUTANTS), log)
        inventory.taken_files.update(segment.file for segment in segments)
        inventory.used_files.update(hours.files)
        if hours.values.empty:
            first, last = options.start, options.end
            span = f" from {first or 'the start'} to {last or 'the end'}" if first or last else ""
            raise NoHours(f"There is no valid hour of {pollutant}{span}. Check the files and the reading flags.")
        check_span(hours.values, "The record", ", or give ", Setting("start"), " and ", Setting("end"))
        label = station.label if station else options.station if inventory.request.stations else None
        if label and not station:
            log.note(f"No column names a station, so all values are taken to be of {label}.")
        values = whole_days(hours.values)
        origin = Origin(
            layout=", ".join(sorted({segment.layout.name for segment in segments})),
            stamp=hours.stamp,
            days=min(hours.days, len(values) // 24),
            stations=inventory.labels,
            pollutants=inventory.offered,
            dropped=dict(inventory.log.dropped + log.dropped),
            lost=dict(inventory.log.lost + log.lost),
            notes=[*log.notes, *inventory.log.notes],
            stuck_runs=log.stuck_runs,
            detection_limit=hours.detection_limit,
            station_name=station.name if station else None,
            roles=explain(segments),
            credit=" ".join(sorted({segment.layout.credit for segment in segments} - {""})),
        )
        if self.opened.synthetic:
            label, origin = None, origin.as_example()
        return Channel(values, values.notna(), pollutant, label, hours.unit, hours.clock, origin, daily=hours.daily)

    def channels(self, treatment: Treatment) -> tuple[list[Channel], dict[Subject, UserError]]:
        """Those of every station, and why each of the others cannot be made."""
        channels, refused = [], self.failures()
        for station, held in self.by_station(is_network=not treatment.declared.insistent).items():
            for name in self.pollutants:
                if is_empty(held.get(name, [])):
                    continue
                try:
                    channels.append(self.channel(station, held[name], treatment))
                except UserError as error:
                    refused[Subject.of(ChannelKey(station, name))] = error
        return channels, refused

    def by_station(self, is_network: bool = False) -> dict[Station | None, dict[str, list[Segment]]]:
        """Each station's segments by their name, in the stations' order.

        Files that name no station are of the one that was asked for. Failing that, each is a site of its own if they
        are a network, stand beside files that name theirs, or mostly cover the same hours.
        """
        inventory = self.inventory
        unnamed = [inventory.segments.get(ChannelKey(None, name), []) for name in self.pollutants]
        files = {segment.file for segments in unnamed for segment in segments}
        named = list(filter(None, inventory.quantities))
        asked = [station for station in named if self.options.station and station.is_called(self.options.station)]
        sites = {}
        if len(asked) == 1:
            sites = dict.fromkeys(files, asked[0])
        elif is_network or named or (not inventory.request.stations and any(map(_overlap, unnamed))):
            sites = {file: Station(file, "", None) for file in files}
        found: dict[Station | None, dict[str, list[Segment]]] = defaultdict(lambda: defaultdict(list))
        for key, segments in inventory.segments.items():
            if key not in inventory.failures:
                for segment in segments:
                    found[key.station or sites.get(segment.file)][key.name].append(segment)
        return {at: found[at] for at in sorted(found, key=lambda at: sorting_key(at.label if at else ""))}

    @cached_property
    def _covariates(self) -> Inventory:
        """Where they are. Their own files are read once for all stations."""
        if files := self.options.covariate_files:
            return covariates.scan_file(files, candidates(self.options.covariates), self.options)
        return self.inventory

    @cached_property
    def _covariate_names(self) -> tuple[str, ...]:
        return meant(self.options.covariates, self._covariates.having.__contains__)

    def check_for_records(self) -> None:
        """Refuse what would make the `record` of every station fail."""
        choosing.check_filters(self.inventory, self._covariates)
        if (count := len(self.pollutants)) > MAX_POLLUTANTS:
            raise UserError(Setting("pollutant"), f" takes up to {MAX_POLLUTANTS} names, and not {count}.")
        learnt = {pollutant_name(name).casefold() for name in self.pollutants}
        both = [name for name in self._covariate_names if pollutant_name(name).casefold() in learnt]
        if both and self._covariates is self.inventory:
            raise UserError(f"{both[0]} cannot be its own covariate. Leave it out of ", Setting("covariates"), ".")

    def record(self, station: Station | None, held: Mapping[str, list[Segment]]) -> Record:
        """A station's pollutants beside its covariates. `held` has its own segments by name."""
        names, inventory = self._covariate_names, self._covariates
        if inventory is not self.inventory:
            label = station.label if station else self.options.station
            wanted = covariates.file_segments(inventory, names, label, self.inventory.station_heading)
            # A declared clock that the covariates need is not meant for a record that has its own.
            targets = self._targets(station, held, self.treatment(insistent=not wanted.lack_a_clock))
            return Record.of(*targets, covariates=covariates.from_file(inventory, wanted, targets[0], self.options))
        treatment = self.treatment()
        targets = self._targets(station, held, treatment)
        if not names:
            return Record.of(*targets)
        treatment = treatment._replace(declared=treatment.declared._replace(unit=None))
        if targets[0].clock not in (None, clocks.LOCAL):  # they may lie in another of the files
            treatment = treatment._replace(timezone=targets[0].clock)
        wanted = covariates.own_segments(inventory, names, station, held)
        return Record.of(*targets, covariates=covariates.assembled(inventory, wanted, treatment, []))

    def joint_record(self) -> tuple[Record | None, dict[Subject, UserError]]:
        """Every station's pollutants beside one file's covariates, and why each of the others cannot be had."""
        wanted, inventory = None, self._covariates
        if names := self._covariate_names:
            wanted = covariates.file_segments(inventory, names, None, self.inventory.station_heading)
        targets, refused = self.channels(self.treatment(insistent=not (wanted and wanted.lack_a_clock)))
        refused |= self.refusals()
        if not targets:
            return None, refused
        clocks.common_clock({channel.clock for channel in targets})
        given = covariates.from_file(inventory, wanted, targets[0], self.options) if wanted else None
        return Record.of(*targets, covariates=given), refused

    def _targets(
        self, station: Station | None, held: Mapping[str, list[Segment]], treatment: Treatment
    ) -> list[Channel]:
        channels = [self.channel(station, held[name], treatment) for name in self.pollutants]
        columns = [channel.column for channel in channels]
        if twice := [channel.quantity for channel in channels if columns.count(channel.column) > 1]:
            raise UserError(Setting("pollutant"), f" names {twice[0]} twice. Name each once.")
        clocks.common_clock({channel.clock for channel in channels})
        return channels

    def failures(self) -> dict[Subject, UserError]:
        """The channels whose cells cannot be read."""
        return {Subject.of(key): error for key, error in self.inventory.failures.items() if key.name in self.pollutants}

    def refusals(self) -> dict[Subject, UserError]:
        """The files that cannot be read, and the pollutants and stations that were asked for and have no values."""
        inventory = self.inventory
        found = {Subject(place=file): error for file, error in inventory.refused_files.items()}
        for name in self.pollutants:
            if name not in inventory.having:
                found[Subject(name)] = choosing.not_found(inventory, name)
            elif self.options.pollutant and not any(self._has_values(at, [name]) for at in inventory.having[name]):
                found[Subject(name)] = NoHours(f"Every value of {name} is empty.")
        for key, objection in inventory.objections.items():
            if key not in inventory.segments:
                found[Subject.of(key)] = objection
        if not (inventory.request.stations and inventory.labels):
            return found

        def called(name: str) -> list[Station]:
            return [station for station in inventory.quantities if station and station.is_called(name)]

        for name in meant(self.options.station, lambda text: bool(called(text))):
            if not (stations := called(name)):
                problem = f"There is no station {name}. The files have {listing(inventory.labels)}."
                found[Subject(place=name)] = UserError(problem)
            elif not any(self._has_values(station, self.pollutants) for station in stations):
                found[Subject(place=name)] = UserError(f"Station {name} has no {listing(self.pollutants)}.")
        return found

    def unused(self) -> list[str]:
        """Notes on the files, and the stations that nobody named, of which nothing is taken."""
        names, are_named = self.pollutants, bool(self.inventory.request.stations)
        what = " or ".join(map(pollutant_name, names)) if len(names) < 3 else "any of the pollutants"
        notes = choosing.unused_paths(self.opened, self.inventory, what + " at the chosen stations" * are_named)
        stations = [] if are_named else filter(None, self.inventory.quantities)
        if idle := {station.label for station in stations if not self._has_values(station, names)}:
            notes.append(f"Left out, stations without {what}: {listing(in_order(idle))}")
        return notes

    def _has_values(self, station: Station | None, names: Iterable[str]) -> bool:
        """Readable or not. An empty column in a network's table is a pollutant that the station does not measure."""
        keys = (ChannelKey(station, name) for name in names)
        return any(key in self.inventory.failures or not is_empty(self.inventory.segments.get(key, [])) for key in keys)


def with_notes(channels: Iterable[Channel], notes: list[str]) -> tuple[Channel, ...]:
    """The targets get notes on the files, which are known only once all channels are made."""

    def noted(channel: Channel) -> Channel:
        origin = dataclasses.replace(channel.origin, notes=[*channel.origin.notes, *notes])
        return dataclasses.replace(channel, origin=origin)

    return tuple(channel if channel.is_covariate else noted(channel) for channel in channels)


def _overlap(segments: list[Segment]) -> bool:
    if len({segment.file for segment in segments}) < 2:
        return False
    cells = pd.DataFrame(np.concatenate([segment.cells for segment in segments]), columns=["time", "value"])
    return cells.dropna().drop_duplicates().duplicated("time").mean() > MAX_CONFLICTS
