"""The stations that a question is put to, whether one or a network's; and the mean of several."""

import contextlib
import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from cgan_jax.air.channel import Channel, whole_days
from cgan_jax.air.names import pretty_unit
from cgan_jax.air.readers.reading import (
    Reader,
    ReadingFlags,
    Source,
    as_options,
    check_no_flags,
    read_each_station,
    read_record,
)
from cgan_jax.air.record import Record
from cgan_jax.air.summary import shared_lines
from cgan_jax.config import Config
from cgan_jax.errors import Setting, UserError, listing

LEVEL_ROUNDS = 100
log = logging.getLogger("cgan_jax")


@dataclass
class Sites:
    """A record for each station. In a network, one that cannot answer is skipped, and the others go on."""

    records: dict[str, Record]
    is_network: bool
    skipped: dict[str, UserError] = field(default_factory=dict)

    @classmethod
    def read(cls, data: Record | Source | Reader | None, config: Config, takes_days: bool = False) -> "Sites":
        options = config.data
        if isinstance(data, Record):
            check_no_flags(options)
            records = _by_station(data)
            sites = cls(records, is_network=len(records) > 1)
        elif not isinstance(data, Reader) and (options.all_stations or "," in (options.station or "")):
            records, skipped = read_each_station(options.source if data is None else data, options, takes_days)
            is_one_name = not options.all_stations and len(records) == 1 and not skipped  # with a comma in it
            sites = cls(records, not is_one_name, skipped)
        else:
            record = read_record(options.source if data is None else data, options, takes_days)
            sites = cls({record.station or "": record}, is_network=False)
        sites._check()
        for note in shared_lines({label: record.notes for label, record in sites.records.items()}):
            log.info("%s", note)
        return sites

    @contextlib.contextmanager
    def skipping(self, label: str) -> Iterator[None]:
        """A refusal within this block is of that station alone."""
        try:
            yield
        except UserError as error:
            if not self.is_network:
                raise
            self.skipped[label] = error
            log.warning("Skipped %s.", label)
            self._check_any_left()

    def _check(self) -> None:
        self._check_any_left()
        if any(len(record.targets) > 1 for record in self.records.values()):
            raise UserError("A change is of one pollutant at a time. Give ", Setting("pollutant"), " a single name.")
        units = sorted({pretty_unit(record.unit) for record in self.records.values() if record.unit})
        if len(units) > 1:
            raise UserError(
                f"The stations differ in unit ({listing(units)}), and so have no mean. List those of one unit in ",
                Setting("station"),
                ".",
            )

    def _check_any_left(self) -> None:
        if self.records.keys() <= self.skipped.keys():
            label, cause = next(iter(self.skipped.items()))
            raise UserError(f"No station can answer. {label}: ", *cause.args)


def with_flags(overrides: Mapping[str, Any] | None, flags: ReadingFlags) -> dict[str, Any]:
    """The overrides, with the reading flags as the config's fields."""
    as_options(flags)  # refuses an unknown keyword in its own words
    return {**(overrides or {}), **{f"data.{name}": value for name, value in flags.items()}}


def _by_station(record: Record) -> dict[str, Record]:
    channels: dict[str, list[Channel]] = {}
    for channel in record.targets:
        channels.setdefault(channel.station or "", []).append(channel)
    return {station: Record.of(*own, covariates=record.covariates) for station, own in channels.items()}


def measured_amount(record: Record) -> Channel:
    """The record's one target, without any filled hour."""
    channel = record.target.as_measured()
    if not channel.is_amount or channel.values.mean() <= 0:
        raise UserError(
            f"{channel.quantity} is not an amount above zero, so it has no change in per cent. Check ",
            Setting("pollutant"),
            ".",
        )
    return channel


def network_mean(stations: Sequence[pd.Series], reference: slice = slice(None)) -> pd.Series:
    """The mean of all stations at each time, whichever were measuring then.

    A plain mean would fall when a roadside station closes. So a value is taken to be its station's level times its
    time's factor. The levels are fitted on the `reference` dates, and absent stations count at that product.
    """
    table = pd.concat(stations, axis=1, sort=True)
    known = table.loc[reference].dropna(how="all")
    values, present = known.fillna(0).to_numpy(), known.notna().to_numpy(float)
    station_totals, time_totals = values.sum(axis=0), values.sum(axis=1)
    levels = np.ones(len(stations))
    for _ in range(LEVEL_ROUNDS):
        factors = time_totals / (present @ levels)
        levels = station_totals / (factors @ present)
    return table.sum(axis=1, min_count=1) * levels.mean() / (table.notna() @ levels)


def mean_channel(values: pd.Series, channels: Sequence[Channel]) -> Channel:
    """A channel for the `values` that are the mean of these."""
    values = whole_days(values.dropna())
    name = f"{len(channels)} stations on average" if len(channels) > 1 else channels[0].station
    unit = next((channel.unit for channel in channels if channel.unit), None)
    return Channel(values, values.notna(), channels[0].quantity, name, unit)
