"""Which channels are filled together: all that some files hold, or a site and those that may speak for it."""

import dataclasses
import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float

from cgan_jax.air.channel import MIN_DAY_HOURS, Channel
from cgan_jax.air.names import pretty_unit, station_key
from cgan_jax.air.readers.reading import MAX_YEARS, Reader, Source, read_everything, read_stations
from cgan_jax.air.record import Record
from cgan_jax.air.summary import shared_lines
from cgan_jax.config import DataConfig
from cgan_jax.errors import Setting, UserError, listing

MIN_OVERLAP_HOURS = 21 * 20
MIN_DAYS = 10
MAX_NEIGHBOURS = 40
SAME_STATION = 0.9995  # a correlation that two analysers never reach
log = logging.getLogger("cgan_jax")


class _Candidate(NamedTuple):
    channel: Channel
    overlap: int  # hours that it shares with the site
    correlation: float


def read_together(source: Source, options: DataConfig) -> tuple[Record, list[UserError]]:
    """Every station's chosen pollutants, by default NO2 where there are several; and what is left out, and why."""
    record, refused = read_everything(source, options)
    if not record.channels:
        raise next(iter(refused.values()))
    omitted = [UserError(f"Left out, {subject}: ", *error.args) for subject, error in refused.items()]
    others = dict.fromkeys(channel.quantity for channel in record.targets if channel.quantity != "NO2")
    usual = [channel for channel in record.targets if channel.quantity == "NO2"]
    if usual and others and not options.pollutant:
        record = Record(tuple(usual))
        omitted.append(
            UserError(f"Not filled: {listing(others)}. Name them in ", Setting("pollutant"), " to add them.")
        )
    if options.covariates:
        log.warning("Covariates have no use here, and are left out: %s", options.covariates)
    _repeat_notes(record.targets, "In the files")
    return record, omitted


def fillable(record: Record) -> tuple[Record, list[UserError]]:
    """The measured hours of those channels that have enough to learn from; and a note on the rest."""
    channels = [channel.as_measured() for channel in record.targets if _has_enough(channel.measured)]
    need = f"{MIN_DAYS} days with {MIN_DAY_HOURS} measured hours"
    if not channels:
        raise UserError(f"Filling needs {need}, which {record.title} does not have. Give a longer record.")
    for quantity in {channel.quantity for channel in channels}:
        _check_units([channel for channel in channels if channel.quantity == quantity])
    _check_clocks(channels)
    short = [channel.title for channel in record.targets if not _has_enough(channel.measured)]
    return _together(channels), [UserError(f"Left out, for having under {need}: {listing(short)}.")] if short else []


def check_shared_days(network: Record) -> None:
    """Of what `network_of` gave."""
    if not _has_enough(network.targets[0].measured & neighbour_table(network).notna().any(axis=1)):
        raise UserError(f"The site needs {MIN_DAYS} days with {MIN_DAY_HOURS} hours that neighbours measured too.")


def _has_enough(measured: pd.Series) -> bool:
    return np.sum(measured.to_numpy().reshape(-1, 24).sum(axis=1) >= MIN_DAY_HOURS) >= MIN_DAYS


def _together(channels: Sequence[Channel]) -> Record:
    years = [year for channel in channels for year in channel.values.index[[0, -1]].year]
    if max(years) - min(years) >= MAX_YEARS:
        raise UserError(
            f"The stations span more than {MAX_YEARS} years. Give ", Setting("start"), " and ", Setting("end"), "."
        )
    return Record.of(*channels)


def read_network(site: Channel, source: Source | Reader, options: DataConfig) -> list[Channel]:
    """The site's pollutant at every station in `source`. The reader's notes are logged."""
    options = dataclasses.replace(options, pollutant=site.quantity, time_column=None, value_column=None)
    try:
        channels = read_stations(source, options)
    except UserError as error:
        if "pollutant" in error.settings:  # which is the site's, and not the user's to choose
            raise UserError(
                f"The network does not have the site's pollutant, {site.quantity}. Give files that have it, with the "
                "same name for it."
            ) from error
        raise UserError("In the network: ", *error.args) from error
    _repeat_notes(channels, "In the network")
    return channels


def network_of(site: Channel, channels: list[Channel]) -> Record:
    """The site's measured hours, and then the channels that can speak for it, the nearest in correlation first."""
    hours = site.to_series()
    others = [each for each in (_candidate(channel, hours) for channel in channels) if not _is_site(each, site)]
    if not others:
        raise UserError("The network holds no station but the site itself. Give files of nearby stations.")
    others = _overlapping(others)
    for check in (_check_units, _check_clocks):
        check([site, *(each.channel for each in others)])
    nearest = sorted(others, key=lambda each: -each.correlation)[:MAX_NEIGHBOURS]
    network = _together([dataclasses.replace(site, values=hours), *(each.channel for each in nearest)])
    _check_alignment(network)
    return network


def neighbour_table(network: Record) -> pd.DataFrame:
    """The neighbours of what `network_of` gave, with a column for each station."""
    neighbours = network.targets[1:]
    return pd.concat([each.values for each in neighbours], axis=1, keys=[each.station for each in neighbours])


def nearest_columns(site: Float[np.ndarray, " hours"], others: Float[np.ndarray, "hours stations"]) -> list[int]:
    """Those that share three weeks with the site, the nearest in correlation first."""
    shared = (np.isfinite(others) & np.isfinite(site)[:, None]).sum(axis=0)
    correlations = {
        place: _correlation(site, others[:, place]) for place in np.flatnonzero(shared >= MIN_OVERLAP_HOURS).tolist()
    }
    return sorted(filter(correlations.get, correlations), key=lambda place: -correlations[place])[:MAX_NEIGHBOURS]


def _candidate(channel: Channel, site_hours: pd.Series) -> _Candidate:
    mine, theirs = site_hours.to_numpy(), channel.values.reindex(site_hours.index).to_numpy()
    return _Candidate(channel, int(np.isfinite(mine + theirs).sum()), _correlation(mine, theirs))


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Over the hours that both have. Zero if either is constant there."""
    both = np.isfinite(first + second)
    first, second = first[both], second[both]
    return float(np.corrcoef(first, second)[0, 1]) if both.any() and np.ptp(first) and np.ptp(second) else 0.0


def _is_site(candidate: _Candidate, site: Channel) -> bool:
    """By name, or by its values: the site's own file often names no station."""
    name = candidate.channel.station
    if site.station and name and station_key(site.station) == station_key(name):
        return True
    return candidate.overlap > 24 and candidate.correlation > SAME_STATION


def _repeat_notes(channels: Sequence[Channel], place: str) -> None:
    notes: dict[str, list[str]] = {}
    for channel in channels:
        notes.setdefault(channel.station or "", []).extend(channel.origin.notes)
    for line in shared_lines(notes):
        log.warning("%s: %s", place, line)


def _overlapping(candidates: list[_Candidate]) -> list[_Candidate]:
    most = max(each.overlap for each in candidates)
    if most < MIN_OVERLAP_HOURS:
        raise UserError(
            f"The site shares only {most} hours with any neighbour, and {MIN_OVERLAP_HOURS} (three weeks) are "
            "needed. Give the network's files for the site's period."
        )
    if apart := [each.channel.station for each in candidates if each.overlap < MIN_OVERLAP_HOURS]:
        log.warning(
            "Left out, for sharing under three weeks with the site: %s. To join files, name their station in a column.",
            listing(apart),
        )
    if varying := [each for each in candidates if each.overlap >= MIN_OVERLAP_HOURS and each.correlation]:
        return varying
    raise UserError("The site's values or every neighbour's are constant, so they explain nothing. Check the files.")


def _check_units(channels: list[Channel]) -> None:
    units = sorted({pretty_unit(channel.unit) for channel in channels if channel.unit})
    if len(units) > 1:
        raise UserError(f"The stations differ in unit: {' and '.join(units)}. Convert them to one.")


def _check_clocks(channels: list[Channel]) -> None:
    clocks = sorted({channel.clock for channel in channels if channel.clock})
    if len(clocks) > 1:
        raise UserError(
            f"The stations differ in clock: {' and '.join(clocks)}. Bring them to one with ",
            Setting("timezone"),
            ".",
        )


def _check_alignment(network: Record) -> None:
    """Clocks that are unknown, or declared wrongly, show as changes that agree best at a lag."""
    mine = np.cbrt(network.targets[0].values).diff().to_numpy()
    theirs = np.cbrt(neighbour_table(network)).diff().mean(axis=1)
    agreement = pd.Series({lag: _correlation(mine, theirs.shift(lag).to_numpy()) for lag in range(-12, 13)})
    lag = agreement.idxmax()
    if lag and agreement[lag] > max(0.25, 1.3 * agreement[0]):
        raise UserError(
            f"The site's hours run {abs(lag)} h {'behind' if lag < 0 else 'ahead of'} the network's, so their clocks "
            "disagree. Read the site alone, with ",
            Setting("stamp"),
            ", ",
            Setting("clock"),
            " or ",
            Setting("timezone"),
            ", and write it out on the network's clock first (`inspect` does).",
        )
