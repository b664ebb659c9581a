"""Read many stations at once: a network, a synthetic table's members, or all that some files hold."""

import dataclasses
import logging
from collections import defaultdict
from itertools import groupby

import numpy as np
import pandas as pd

from cgan_jax.config import DataConfig
from cgan_jax.data.channel import Channel
from cgan_jax.data.names import pollutant_name
from cgan_jax.data.readers import accounting, choosing
from cgan_jax.data.readers.cleaning.channels import NoHours, make_channel, treatment_of
from cgan_jax.data.readers.cleaning.hours import MAX_CONFLICTS, Treatment
from cgan_jax.data.readers.containers.files import Unreadable
from cgan_jax.data.readers.containers.sources import Opened, Source, open_source
from cgan_jax.data.readers.inventory import (
    ChannelKey,
    Inventory,
    Request,
    Station,
    candidates,
    in_order,
    meant,
    sorting_key,
)
from cgan_jax.data.readers.parts import Part, State
from cgan_jax.data.record import Record
from cgan_jax.errors import UserError, listing

log = logging.getLogger("cgan_jax")


def read_everything(source: Source, options: DataConfig) -> tuple[Record, dict[str, UserError]]:
    """Every station's known pollutants, in one pass; and what was refused, by a label such as 'NO2 at 4' or a file.

    Args:
        source: As for `read`.
        options: `pollutant` and `station` narrow it, and may be lists. The station "all" is every one.
    """
    opened = open_source(source, options)
    inventory = take_everything(opened)
    if options.covariate_file:  # which may have the columns of `where`, and is not read here
        accounting.note_filters(inventory)
    else:
        accounting.check_filters(inventory)
    pollutants = pollutants_held(inventory)

    channels, refused = _channels(opened, inventory, pollutants, treatment_of(opened.options))
    refused |= refusals(inventory, pollutants)
    if not channels and not refused:
        raise NoHours(f"There is no value of {listing(pollutants)}. Check the files.")
    return Record(tuple(accounting.with_notes(channels, unused(opened, inventory, pollutants)))), refused


def take_everything(opened: Opened, covariates: tuple[str, ...] = ()) -> Inventory:
    """Every station and known pollutant, unless the options name some."""
    options = opened.options
    stations = () if options.all_stations else candidates(options.station)
    inventory = choosing.take_inventory(
        opened, Request(options, candidates(options.pollutant) or None, covariates, stations)
    )
    if not inventory.having:
        choosing.check_files(inventory)
    return inventory


def pollutants_held(inventory: Inventory) -> tuple[str, ...]:
    """Those that were asked for, or else all that are known. At least one is there."""
    pollutants = choosing.pollutants_meant(inventory)
    if not any(name in inventory.having for name in pollutants):
        raise choosing.not_found(inventory, next(iter(pollutants), None))
    return pollutants


def refusals(inventory: Inventory, pollutants: tuple[str, ...]) -> dict[str, UserError]:
    """The files that cannot be read, and the pollutants and stations that were asked for and have no values."""
    found = dict(inventory.refused_files)
    for name in pollutants:
        if name not in inventory.having:
            found[name] = choosing.not_found(inventory, name)
        elif inventory.request.options.pollutant and not any(
            _has_values(inventory, name, at) for at in inventory.having[name]
        ):
            found[name] = NoHours(f"Every value of {name} is empty.")
    for key, objection in inventory.objections.items():
        if key not in inventory.parts:
            found[label_of(key.name, key.station)] = objection
    if not (inventory.request.stations and inventory.labels):
        return found
    known = list(filter(None, inventory.quantities))
    having = [station for station in known if any(_has_values(inventory, name, station) for name in pollutants)]
    for name in meant(inventory.request.options.station, lambda text: _is_among(text, known)):
        if not _is_among(name, known):
            found[name] = UserError(f"There is no station {name}. The files have {listing(inventory.labels)}.")
        elif not _is_among(name, having):
            found[name] = UserError(f"Station {name} has no {listing(pollutants)}.")
    return found


def unused(opened: Opened, inventory: Inventory, pollutants: tuple[str, ...]) -> list[str]:
    """Notes on the files, and the stations that nobody named, of which nothing is taken."""
    what = " or ".join(map(pollutant_name, pollutants)) if len(pollutants) < 3 else "any of the pollutants"
    stations = [] if inventory.request.stations else filter(None, inventory.quantities)
    idle = {at.label for at in stations if not any(_has_values(inventory, name, at) for name in pollutants)}
    notes = [f"Left out, stations without {what}: {listing(in_order(idle))}"] if idle else []
    chosen = " at the chosen stations" if inventory.request.stations else ""
    return [*accounting.unused_paths(opened, inventory, what + chosen), *notes]


def _has_values(inventory: Inventory, name: str, station: Station | None) -> bool:
    """Readable or not. An empty column in a network's table is a pollutant that the station does not measure."""
    key = ChannelKey(station, name)
    return key in inventory.failures or not is_empty(inventory.parts.get(key, []))


def is_empty(parts: list[Part]) -> bool:
    return all((part.cells["state"] == State.EMPTY).all() for part in parts)


def _is_among(name: str, stations: list[Station]) -> bool:
    return any(station.is_called(name) for station in stations)


@choosing.beside_the_record()
def read_stations(source: Source, options: DataConfig) -> list[Channel]:
    """A record for every station that has valid hours of one pollutant.

    A file that names no station is one of its own. What is declared stands in only where a file says nothing.
    """
    opened = open_source(source, dataclasses.replace(options, station=None))
    inventory = choosing.take_inventory(opened, Request(opened.options, (options.pollutant or "NO2",)))
    choosing.check_files(inventory)
    accounting.note_filters(inventory)
    (name,) = inventory.request.pollutants or ()
    channels, refused = _channels(opened, inventory, (name,), treatment_of(opened.options, insistent=False))
    for error in refused.values():
        if not (channels and isinstance(error, NoHours | Unreadable)):
            raise error
    if not channels:
        raise NoHours(f"There is no value of {name}.") if inventory.parts else choosing.not_found(inventory, name)
    lost = [f"Left out, {label}: {str(error).split('. ')[0]}" for label, error in refused.items()]
    return accounting.with_notes(channels, [*unused(opened, inventory, (name,)), *lost])


def read_members(source: Source, options: DataConfig) -> list[Record]:
    """Each member of a synthetic table, as it is: a generator must answer for its stuck runs and wild values."""
    way_out = "No reading flag reaches synthetic data, so write them as `sample` does: member, date, and the values."
    with choosing.out_of_reach(vars(options).keys() - {"pollutant", "date_order"}, way_out):
        return _members(source, options)


def _members(source: Source, options: DataConfig) -> list[Record]:
    opened = open_source(source, dataclasses.replace(options, station=None))
    inventory = choosing.take_inventory(opened, Request(opened.options, candidates(options.pollutant) or ("NO2",)))
    choosing.check_files(inventory)
    pollutants = choosing.pollutants_meant(inventory)
    for name in pollutants:
        if name not in inventory.having:
            raise choosing.not_found(inventory, name)
    treatment = treatment_of(opened.options, insistent=False)._replace(may_have_codes=False, may_stick=False)
    channels, refused = _channels(opened, inventory, pollutants, treatment)
    for error in refused.values():
        raise error
    for note in [*inventory.log.notes, *unused(opened, inventory, pollutants)]:
        log.warning("In the synthetic data: %s", note)
    members = [Record.of(*own) for _, own in groupby(channels, lambda channel: channel.station)]
    if not members or any(len(member.targets) < len(pollutants) for member in members):
        raise NoHours(f"Not every member has values of {listing(pollutants)}. Check the file.")
    return members


def _channels(
    opened: Opened, inventory: Inventory, pollutants: tuple[str, ...], treatment: Treatment
) -> tuple[list[Channel], dict[str, UserError]]:
    failures = {key: error for key, error in inventory.failures.items() if key.name in pollutants}
    refused = {label_of(key.name, key.station): error for key, error in failures.items()}
    channels = []
    for station, own in by_station(inventory, pollutants, is_network=not treatment.declared.insistent).items():
        for name in pollutants:
            if is_empty(parts := own.get(name, [])):
                continue
            try:
                channels.append(make_channel(opened, inventory, station, parts, treatment))
            except UserError as error:
                refused[label_of(name, station)] = error
    return channels, refused


def by_station(
    inventory: Inventory, pollutants: tuple[str, ...], is_network: bool = False
) -> dict[Station | None, dict[str, list[Part]]]:
    """Each station's parts by their name, in the stations' order.

    Files that name no station are one site's; unless they are a network, or mostly cover the same hours.
    """
    unnamed = [inventory.parts.get(ChannelKey(None, name), []) for name in pollutants]
    are_sites = is_network or (not inventory.request.stations and any(map(_overlap, unnamed)))
    sites = {part.file: Station(part.file, "", None) for parts in unnamed for part in parts} if are_sites else {}
    found: dict[Station | None, dict[str, list[Part]]] = defaultdict(lambda: defaultdict(list))
    for key, parts in inventory.parts.items():
        if key not in inventory.failures:
            for part in parts:
                found[key.station or sites.get(part.file)][key.name].append(part)
    return {station: found[station] for station in sorted(found, key=lambda at: sorting_key(at.label if at else ""))}


def _overlap(parts: list[Part]) -> bool:
    if len({part.file for part in parts}) < 2:
        return False
    cells = pd.DataFrame({name: np.concatenate([part.cells[name] for part in parts]) for name in ("time", "value")})
    return cells.dropna().drop_duplicates().duplicated("time").mean() > MAX_CONFLICTS


def label_of(name: str, station: Station | None) -> str:
    return f"{pollutant_name(name)} at {station.label}" if station else pollutant_name(name)
