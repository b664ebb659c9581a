"""Which channels are filled together: the stations of some files, or a site and those that may speak for it."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from cgan_jax.air.channel import MIN_DAY_HOURS, Channel
from cgan_jax.air.filling.autoregression import factor_bytes
from cgan_jax.air.filling.regression import Roots
from cgan_jax.air.names import pretty_unit, station_key
from cgan_jax.air.readers.hours import MAX_YEARS
from cgan_jax.air.readers.long_table import DEGREES
from cgan_jax.air.readers.reading import USUAL_POLLUTANT, Source, read_files, read_network
from cgan_jax.air.readers.vocabulary import says
from cgan_jax.air.record import Record
from cgan_jax.air.spikes import without_spikes
from cgan_jax.config import DataConfig
from cgan_jax.errors import UserError, listing

MIN_OVERLAP_HOURS = 21 * 20
MIN_DAYS = 10
MAX_NEIGHBOURS, MAX_CHANNELS, MAX_GIGABYTES = 40, 100, 3
SAME_STATION = 0.9995  # a correlation that two analysers never reach
ENOUGH = f"{MIN_DAYS} days with {MIN_DAY_HOURS} measured hours"


class Selection(NamedTuple):
    """So many of the `record`'s first channels are `filled`, and the others only inform them."""

    record: Record
    filled: int
    omitted: Sequence[str] = ()  # what is not filled, and why


def select(record: Record) -> Selection:
    """The measured hours of those channels that can be filled."""
    directions = [channel for channel in record.targets if _is_direction(channel)]
    amounts = [channel for channel in record.targets if channel not in directions]
    if not amounts:
        raise UserError(_about_directions(directions))
    channels = [channel.as_measured() for channel in amounts if _has_enough(channel.measured)]
    if not channels:
        raise UserError(f"Filling needs {ENOUGH}, which {record.title} does not have. Give a longer record.")
    omitted = [_about_directions(directions)] if directions else []
    if short := [channel.title for channel in amounts if not _has_enough(channel.measured)]:
        omitted.append(f"Left out, for having under {ENOUGH}: {listing(short)}.")
    return Selection(_together(channels), len(channels), omitted)


def read_selection(source: Source, options: DataConfig) -> Selection:
    """The chosen stations' pollutants, by default NO2 where there are several, and the stations that inform them."""
    record, omitted = _read(source, options)
    others = [quantity for quantity in record.places if quantity != USUAL_POLLUTANT]
    if USUAL_POLLUTANT in record.places and others and not options.pollutant:
        record = Record(tuple(channel for channel in record.targets if channel.quantity == USUAL_POLLUTANT))
        options = dataclasses.replace(options, pollutant=USUAL_POLLUTANT)
        omitted.append(f"Not filled: {listing(others)}. Name them in `pollutant` to add them.")
    chosen, count, unfit = select(record)
    if not options.station or options.all_stations or set(record.targets[0].origin.stations) <= set(record.stations):
        return Selection(chosen, count, [*omitted, *unfit])
    try:
        everyone, unread = _read(source, dataclasses.replace(options, station=None))
    except UserError as error:
        return Selection(chosen, count, [*omitted, *unfit, f"The other stations were not used. {error}"])
    informed, unused = _with_informants(chosen, everyone.targets)
    return Selection(informed, count, list(dict.fromkeys([*omitted, *unfit, *unread, *unused])))


def _read(source: Source, options: DataConfig) -> tuple[Record, list[str]]:
    channels, refused = read_files(source, options).channels()
    if not channels:
        raise next(iter(refused.values()))
    return Record(tuple(channels)), [f"Left out, {subject}: {error}" for subject, error in refused.items()]


def _with_informants(chosen: Record, everyone: Sequence[Channel]) -> tuple[Record, list[str]]:
    """The chosen channels, and then the others that follow any of them best; and a note on the rest."""
    read = {channel.title: channel.on(chosen.hours) for channel in everyone if channel.quantity in chosen.places}
    # The notes of the first reading would say that the other stations' files were not used.
    filled = [read.pop(site.title, site) for site in chosen.targets]
    others = [other for other in read.values() if not any(other.values.equals(site.values) for site in filled)]
    table, likeness = _table(others), pd.Series(0.0, range(len(others)))
    for site in filled:
        are_comparable = [_is_comparable(site, other) for other in others]
        likeness = np.maximum(likeness, _correlations(without_spikes(site).values, table) * are_comparable)
    ranked = [others[place] for place in likeness[likeness > 0].sort_values(ascending=False).index]
    informants = [channel for channel in ranked if _has_enough(channel.measured)][:MAX_NEIGHBOURS]
    while informants and too_large([*filled, *informants]):
        informants.pop()
    unused = [channel.title for channel in others if channel not in informants]
    note = f"Not used, for being too short, too unlike or too many, or of another unit or clock: {listing(unused)}."
    return Record((*filled, *informants)), [note] if unused else []


def too_large(channels: Sequence[Channel]) -> str:
    """Why these channels of the same hours cannot be filled together. It is empty if they can."""
    if len(channels) > MAX_CHANNELS:
        return (
            f"Up to {MAX_CHANNELS} channels (stations times pollutants) are filled together, and these are "
            f"{len(channels)}. Fill a region at a time, with a list for `station` or `pollutant`."
        )
    missing = ~np.column_stack([channel.measured for channel in channels])
    if (gigabytes := factor_bytes(missing) / 1e9) > MAX_GIGABYTES:
        return (
            f"These {missing.sum():,} missing hours need {gigabytes:.1f} GB together, and the limit is "
            f"{MAX_GIGABYTES}. Fill fewer years at a time, with `start` and `end`."
        )
    return ""


def network_of(site: Channel, source: Source, options: DataConfig) -> Record:
    """The site's measured hours, and then the channels that can speak for it, the nearest in correlation first."""
    if _is_direction(site):
        raise UserError(_about_directions([site]))
    site, channels = site.as_measured(), read_network(source, site.quantity, options)
    hours = without_spikes(site).values
    table = _table(channels).reindex(hours.index)
    correlations = _correlations(hours, table)
    # The site is known by its name, or by its values, since its own file often names no station.
    name, names = station_key(site.station or ""), [station_key(each.station or "") for each in channels]
    table = table.loc[:, ~(np.isin(names, [name] if name else []) | (correlations > SAME_STATION))]
    if table.columns.empty:
        raise UserError("The network holds no station but the site itself. Give files of nearby stations.")
    shared = table[hours.notna()].count()
    if shared.max() < MIN_OVERLAP_HOURS:
        raise UserError(
            f"The site shares only {shared.max()} hours with any neighbour, and {MIN_OVERLAP_HOURS} (three weeks) are "
            "needed. Give the network's files for the site's period."
        )
    if not (places := nearest(hours, table)):
        raise UserError(
            "The site's values or every neighbour's are constant, so they explain nothing. Check the files."
        )
    if apart := [channels[place].station for place in shared.index[shared < MIN_OVERLAP_HOURS]]:
        note = f"Left out, for sharing under three weeks with the site: {listing(apart)}."
        site = site.noted([f"{note} To join files, name their station in a column."])
    network = _together([site, *(channels[place] for place in places)])
    _check_alignment(hours, table[places])
    if not _has_enough(network.targets[0].measured & network.measured.iloc[:, 1:].any(axis=1)):
        raise UserError(f"The site needs {ENOUGH} that neighbours measured too.")
    return network


def nearest(site: pd.Series, others: pd.DataFrame) -> list[int]:
    """The columns that share three weeks with the site, the nearest in correlation first."""
    correlations = _correlations(site, others)
    is_usable = (others[site.notna()].count() >= MIN_OVERLAP_HOURS) & (correlations != 0)
    return correlations[is_usable].sort_values(ascending=False, kind="stable").index[:MAX_NEIGHBOURS].tolist()


def _table(channels: Sequence[Channel]) -> pd.DataFrame:
    """What may be learnt from, with each channel's place as its heading."""
    return pd.DataFrame({place: without_spikes(channel).values for place, channel in enumerate(channels)})


def _correlations(site: pd.Series, others: pd.DataFrame) -> pd.Series:
    """Over the hours that both have. Zero if either is constant there, or they share no more than a day."""
    with np.errstate(invalid="ignore", divide="ignore"):
        correlations = others.loc[:, others[site.notna()].count() > 24].corrwith(site)
    return correlations.reindex(others.columns).astype(float).round(12).fillna(0)


def _is_comparable(site: Channel, other: Channel) -> bool:
    return site.quantity == other.quantity and len(_units([site, other])) < 2 and len(_clocks([site, other])) < 2


def _is_direction(channel: Channel) -> bool:
    """By its name, its unit, or its jumps from one end of 0 to 360 to the other."""
    if channel.is_pollutant:
        return False
    is_in_degrees = channel.unit == DEGREES and "temp" not in channel.quantity.lower()
    values = channel.values.dropna()
    wraps = values.between(0, 360).all() and (values.diff().abs() > 330).mean() > 0.001
    return bool(channel.is_angle or says("direction", channel.quantity) or is_in_degrees or wraps)


def _about_directions(channels: Sequence[Channel]) -> str:
    names = listing(dict.fromkeys(channel.quantity for channel in channels))
    return (
        f"A direction is not filled, since the mean of 359° and 1° would be south: {names}. "
        "Fill its eastward and northward parts instead."
    )


def _has_enough(measured: pd.Series) -> bool:
    return np.sum(measured.to_numpy().reshape(-1, 24).sum(axis=1) >= MIN_DAY_HOURS) >= MIN_DAYS


def _units(channels: Sequence[Channel]) -> list[str]:
    return sorted({pretty_unit(channel.unit) for channel in channels if channel.unit})


def _clocks(channels: Sequence[Channel]) -> list[str]:
    return sorted({channel.clock for channel in channels if channel.clock})


def _together(channels: Sequence[Channel]) -> Record:
    for quantity in dict.fromkeys(channel.quantity for channel in channels):
        if len(units := _units([channel for channel in channels if channel.quantity == quantity])) > 1:
            raise UserError(f"The stations differ in unit: {' and '.join(units)}. Convert them to one.")
    if len(clocks := _clocks(channels)) > 1:
        raise UserError(f"The stations differ in clock: {' and '.join(clocks)}. Bring them to one with `timezone`.")
    years = [year for channel in channels for year in channel.values.index[[0, -1]].year]
    if max(years) - min(years) >= MAX_YEARS:
        raise UserError(f"The stations span more than {MAX_YEARS} years. Give `start` and `end`.")
    return Record.of(*channels)


def _check_alignment(site: pd.Series, neighbours: pd.DataFrame) -> None:
    """Clocks that are unknown, or declared wrongly, show as changes that agree best at a lag."""
    mine, theirs = (Roots.of(table.to_numpy()).take(table).diff() for table in (site, neighbours))
    changes = theirs.mean(axis=1)
    agreement = _correlations(mine, pd.DataFrame({lag: changes.shift(lag) for lag in range(-12, 13)}))
    lag = agreement.idxmax()
    if lag and agreement[lag] > max(0.25, 1.3 * agreement[0]):
        raise UserError(
            f"The site's hours run {abs(lag)} h {'behind' if lag < 0 else 'ahead of'} the network's, so their clocks "
            "disagree. Read the site alone, with `stamp`, `clock` or `timezone`, and write it out on the network's "
            "clock first (`inspect` does)."
        )
