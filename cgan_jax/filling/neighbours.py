"""Which stations of a network may speak for a site, and their hours as one matrix."""

import dataclasses
import logging
from typing import NamedTuple

import numpy as np
import pandas as pd

from cgan_jax.config import DataConfig
from cgan_jax.errors import UserError, listing
from cgan_jax.readers.reading import MAX_YEARS, Source, read_stations
from cgan_jax.records.names import pretty_unit, station_key
from cgan_jax.records.record import Record, whole_days

MIN_OVERLAP_HOURS = 21 * 20
MAX_NEIGHBOURS = 40
STUCK_HOURS = 72
log = logging.getLogger("cgan_jax")


class Network(NamedTuple):
    site: pd.Series  # on the same hours as `stations`
    stations: pd.DataFrame


def read_network(site: Record, source: Source, options: DataConfig) -> Network:
    options = dataclasses.replace(options, pollutant=site.pollutant, time_column=None, value_column=None)
    try:
        records = read_stations(source, options)
    except UserError as error:
        cause = str(error).replace(
            "Choose one with --pollutant",
            f"Give a file for each station, or a table with date, site and {site.column} columns. "
            "It must have the site's pollutant, and has only",
        )
        raise UserError(f"In the network: {cause}") from error
    hours = site.to_series()
    others = [_unstuck(record) for record in records if not _is_site(record, site)]
    for note in dict.fromkeys(note for record in others for note in record.origin.notes):
        log.warning("In the network: %s", note)
    if not others:
        raise UserError("The network holds no station but the site itself. Give files of nearby stations.")
    overlaps = [int((hours + record.values).count()) for record in others]
    if max(overlaps) < MIN_OVERLAP_HOURS:
        raise UserError(
            f"The site shares only {max(overlaps)} hours with any neighbour, and {MIN_OVERLAP_HOURS} (three weeks) are "
            "needed. Give the network's files for the site's period."
        )
    if apart := [r.station for r, overlap in zip(others, overlaps, strict=True) if overlap < MIN_OVERLAP_HOURS]:
        log.warning(
            "Left out, for sharing under three weeks with the site: %s. To join files, name their station in a column.",
            listing(apart),
        )
    others = [record for record, overlap in zip(others, overlaps, strict=True) if overlap >= MIN_OVERLAP_HOURS]
    for what, way_out in (("unit", "Convert them to one"), ("clock", "Bring them to one with --timezone")):
        if len(known := {getattr(record, what) for record in [site, *others]} - {None}) > 1:
            names = " and ".join(sorted(map(pretty_unit, known)))
            raise UserError(f"The site and its neighbours differ in {what}: {names}. {way_out}.")

    with np.errstate(invalid="ignore", divide="ignore"):
        others.sort(key=lambda record: -np.nan_to_num(hours.corr(record.values)))
    table = pd.concat([hours, *(record.values for record in others[:MAX_NEIGHBOURS])], axis=1, sort=True)
    if table.index[-1].year - table.index[0].year >= MAX_YEARS:
        raise UserError(f"The site and the network span more than {MAX_YEARS} years. Give --from and --to.")
    table = whole_days(table.set_axis([None, *(record.station for record in others[:MAX_NEIGHBOURS])], axis=1))
    stations = table.iloc[:, 1:]
    network = Network(table.iloc[:, 0], stations.loc[:, stations.std() > 0])
    if network.stations.empty:
        raise UserError("Every neighbour's values are constant, so they explain nothing. Give other stations.")
    _check_alignment(network)
    return network


def _unstuck(record: Record) -> Record:
    """A monitor that repeats one value for days would pass its fault on to the site."""
    values = record.values.dropna()
    stuck = values.index[values.groupby(values.diff().ne(0).cumsum()).transform("size") >= STUCK_HOURS]
    if stuck.empty:
        return record
    log.warning("Left out, for repeating one value for days: %s hours of %s.", f"{len(stuck):,}", record.station)
    kept = record.values.mask(record.values.index.isin(stuck))
    return dataclasses.replace(record, values=kept, measured=kept.notna())


def _is_site(record: Record, site: Record) -> bool:
    """By name, or by its values: the site's own file often names no station."""
    if site.station and record.station and station_key(site.station) == station_key(record.station):
        return True
    pair = pd.concat([site.to_series(), record.values], axis=1, sort=True).dropna().to_numpy()
    return len(pair) > 24 and bool(pair.std(0).all()) and np.corrcoef(pair.T)[0, 1] > 0.9995


def _check_alignment(network: Network) -> None:
    """Clocks that are unknown, or declared wrongly, show as changes that agree best at a lag."""
    mine = np.cbrt(network.site).diff()
    theirs = np.cbrt(network.stations).diff().mean(axis=1)
    with np.errstate(invalid="ignore", divide="ignore"):
        agreement = pd.Series({lag: mine.corr(theirs.shift(lag)) for lag in range(-12, 13)}).fillna(0)
    if (lag := agreement.idxmax()) and agreement[lag] > max(0.25, 1.3 * agreement[0]):
        raise UserError(
            f"The site's hours run {abs(lag)} h {'behind' if lag < 0 else 'ahead of'} the network's, so their clocks "
            "disagree. Write the site on the network's clock first: `inspect --out`, with --stamp, --clock, --timezone."
        )
