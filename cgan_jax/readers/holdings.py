"""Read many stations at once: a network, a synthetic table's members, or all that some files hold."""

import dataclasses
from collections import defaultdict
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pandas as pd

from cgan_jax.config import DataConfig
from cgan_jax.errors import UserError, listing
from cgan_jax.readers import choosing
from cgan_jax.readers.cleaning.hours import MAX_CONFLICTS, Treatment
from cgan_jax.readers.cleaning.making import NoHours, make_record, treatment_of
from cgan_jax.readers.containers.files import Unreadable
from cgan_jax.readers.containers.sources import Opened, Source, open_source
from cgan_jax.readers.inventory import Inventory, Station, sorting_key
from cgan_jax.readers.parts import Part, State
from cgan_jax.readers.request import Request, candidates, meant
from cgan_jax.records.joint import JointRecord
from cgan_jax.records.names import pollutant_name
from cgan_jax.records.record import Record


class Holdings(NamedTuple):
    """All that some files hold."""

    records: list[Record]  # by station, and then by pollutant
    refused: dict[str, UserError]  # what could not be read, under a label such as 'NO2 at 4' or a file's name


def read_everything(source: Source, options: DataConfig) -> Holdings:
    """A record for every station and every known pollutant, in one pass.

    Args:
        source: As for `read`.
        options: `pollutant` and `station` narrow it, and may be lists. The station "all" is every one.
    """
    opened = open_source(source, options)
    options = opened.options
    stations = () if options.all_stations else candidates(options.station)
    inventory = choosing.take_inventory(opened, Request(options, candidates(options.pollutant) or None, (), stations))
    if not inventory.having:
        choosing.check_files(inventory)
    choosing.check_filters(inventory, must_apply=not options.covariate_file)
    pollutants = choosing.pollutants_meant(inventory)
    if not inventory.having:
        raise choosing.not_found(inventory, next(iter(pollutants), None))

    records, refused = _holdings(opened, inventory, pollutants, treatment_of(options))
    refused |= inventory.refused_files
    refused |= {name: choosing.not_found(inventory, name) for name in pollutants if name not in inventory.having}
    for channel, objection in inventory.objections.items():
        if channel not in inventory.parts:
            refused[_label(channel.name, channel.station)] = objection
    refused |= _missing_stations(inventory)
    if not records and not refused:
        raise NoHours(f"There is no value of {listing(pollutants)}. Check the files.")
    return Holdings(records, refused)


def _missing_stations(inventory: Inventory) -> dict[str, UserError]:
    """Those that were asked for, and are not there or have none of the pollutants."""
    if not (inventory.request.stations and inventory.labels):
        return {}
    known = list(filter(None, inventory.quantities))
    having = [station for stations in inventory.having.values() for station in stations if station]
    missing = {}
    for name in meant(inventory.request.options.station, lambda text: _is_among(text, known)):
        if not _is_among(name, known):
            missing[name] = UserError(f"There is no station {name}. The files have {listing(inventory.labels)}.")
        elif not _is_among(name, having):
            missing[name] = UserError(f"Station {name} has no {listing(choosing.pollutants_meant(inventory))}.")
    return missing


def _is_among(name: str, stations: list[Station]) -> bool:
    return any(station.is_called(name) for station in stations)


def read_stations(source: Source, options: DataConfig) -> list[Record]:
    """A record for every station that has valid hours of one pollutant.

    A file that names no station is one of its own. What is declared stands in only where a file says nothing.
    """
    opened = open_source(source, dataclasses.replace(options, station=None))
    inventory = choosing.take_inventory(opened, Request(opened.options, (options.pollutant or "NO2",)))
    choosing.check_files(inventory)
    choosing.check_filters(inventory, must_apply=False)
    (name,) = inventory.request.pollutants or ()
    inventory.log.name(f"a file without {name}", inventory.unwanted_files)
    records, refused = _holdings(opened, inventory, (name,), treatment_of(opened.options, insistent=False))
    for error in refused.values():
        if not (records and isinstance(error, NoHours | Unreadable)):
            raise error
    if not records:
        raise NoHours(f"There is no value of {name}.") if inventory.parts else choosing.not_found(inventory, name)
    return records


def read_members(source: Source, options: DataConfig) -> list[JointRecord]:
    """Each member of a synthetic table, as it is: a generator must answer for its stuck runs and wild values."""
    opened = open_source(source, dataclasses.replace(options, station=None))
    inventory = choosing.take_inventory(opened, Request(opened.options, candidates(options.pollutant) or ("NO2",)))
    choosing.check_files(inventory)
    pollutants = choosing.pollutants_meant(inventory)
    for name in pollutants:
        if name not in inventory.having:
            raise choosing.not_found(inventory, name)
    treatment = treatment_of(opened.options, insistent=False)._replace(may_have_codes=False, may_stick=False)
    records, refused = _holdings(opened, inventory, pollutants, treatment)
    for error in refused.values():
        raise error
    members = [JointRecord.of(*own) for _, own in groupby(records, lambda record: record.station)]
    if not members or any(len(member.records) < len(pollutants) for member in members):
        raise NoHours(f"Not every member has values of {listing(pollutants)}. Check the file.")
    return members


def _holdings(opened: Opened, inventory: Inventory, pollutants: tuple[str, ...], treatment: Treatment) -> Holdings:
    failures = {channel: error for channel, error in inventory.failures.items() if channel.name in pollutants}
    refused = {_label(channel.name, channel.station): error for channel, error in failures.items()}
    by_station = _by_station(inventory, is_network=not treatment.declared.insistent)
    records = []
    for station in sorted(by_station, key=lambda station: sorting_key(station.label if station else "")):
        for name in pollutants:
            parts = by_station[station].get(name, [])
            # An empty column in a network's table is a pollutant that the station does not measure.
            if all((part.cells["state"] == State.EMPTY).all() for part in parts):
                continue
            try:
                records.append(make_record(opened, inventory, station, parts, treatment))
            except UserError as error:
                refused[_label(name, station)] = error
    return Holdings(records, refused)


def _by_station(inventory: Inventory, is_network: bool) -> dict[Station | None, dict[str, list[Part]]]:
    """Files that name no station are one site's; unless they are a network, or mostly cover the same hours."""
    unnamed = [parts for channel, parts in inventory.parts.items() if channel.station is None]
    are_sites = is_network or (not inventory.request.stations and any(map(_overlap, unnamed)))
    sites = {part.file: Station(part.file, "", None) for parts in unnamed for part in parts} if are_sites else {}
    by_station: dict[Station | None, dict[str, list[Part]]] = defaultdict(lambda: defaultdict(list))
    for channel, parts in inventory.parts.items():
        if channel not in inventory.failures:
            for part in parts:
                by_station[channel.station or sites.get(part.file)][channel.name].append(part)
    return by_station


def _overlap(parts: list[Part]) -> bool:
    if len({part.file for part in parts}) < 2:
        return False
    cells = pd.DataFrame({name: np.concatenate([part.cells[name] for part in parts]) for name in ("time", "value")})
    return cells.dropna().drop_duplicates().duplicated("time").mean() > MAX_CONFLICTS


def _label(name: str, station: Station | None) -> str:
    return f"{pollutant_name(name)} at {station.label}" if station else pollutant_name(name)
