"""The stations that a question is put to, and their controls: the one place that calls the reader."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from cgan_jax.air.change.result import NetworkResult, StationResult
from cgan_jax.air.change.site import Site
from cgan_jax.air.channel import Channel
from cgan_jax.air.names import pretty_unit
from cgan_jax.air.readers import reading
from cgan_jax.air.readers.reading import ReadingFlags as ReadingFlags
from cgan_jax.air.readers.reading import Source as Source
from cgan_jax.air.record import Record
from cgan_jax.config import DataConfig
from cgan_jax.errors import UserError, listing

R = TypeVar("R", bound=StationResult)
T = TypeVar("T")


def with_flags(overrides: Mapping[str, Any] | None, flags: ReadingFlags) -> dict[str, Any]:
    """The overrides, with the reading flags as the config's fields."""
    reading.as_options(flags)  # refuses an unknown keyword in its own words
    return {**(overrides or {}), **{f"data.{name}": value for name, value in flags.items()}}


class Stations:
    """A record of one pollutant for each station that the options name, and the way to a network of controls."""

    def __init__(self, data: Record | Source | None, options: DataConfig, network: Source | None = None) -> None:
        source = options.source if data is None else data
        self._network, self._options = network, options
        is_same = isinstance(source, str | list | PathLike) and repr(source) == repr(network)
        self._are_own_controls = is_same and options.all_stations
        self._both: reading.Reading | None = None
        self.skipped: dict[str, UserError] = {}
        if isinstance(source, Record):
            reading.check_no_flags(options)
            self.records = _by_station(source)
            self.is_network = len(self.records) > 1
        else:
            is_a_list = options.all_stations or "," in (options.station or "")
            has_own_columns = options.covariates or options.time_column or options.value_column
            if is_same and options.station and not has_own_columns:  # one pass saves a fifth of such a job
                self._both = reading.read_files(source, dataclasses.replace(options, station=None), takes_days=True)
                found = self._both.at(options.station)
            else:
                found = reading.read_files(source, options, one_station=not is_a_list, takes_days=True)
            if is_a_list:
                self.records, self.skipped = found.records()
            else:
                record = found.record()
                self.records = {record.station or "": record}
            self.is_network = (
                options.all_stations or len(self.records) + len(self.skipped) > 1
            )  # a name may hold a comma

        if not self.records:
            raise _none_left(self.skipped)
        if any(len(record.targets) > 1 for record in self.records.values()):
            raise UserError("A change is of one pollutant at a time. Give `pollutant` a single name.")
        units = sorted({pretty_unit(record.unit) for record in self.records.values() if record.unit})
        if len(units) > 1:
            raise UserError(f"The stations differ in unit ({listing(units)}). List those of one unit in `station`.")
        self._sites = self._each(lambda label: Site.of(self.records[label].target), self.records)

    def sites(self, prepare: Callable[[Site, Record | None], Site]) -> dict[str, Site]:
        """Each one as `prepare` makes it, from its days and its covariates."""
        return self._each(lambda label: prepare(self._sites[label], self.records[label].covariates), self._sites)

    def controls(self) -> list[Site]:
        if self._are_own_controls:
            return list(self._sites.values())
        assert self._network is not None
        pollutant = next(iter(self.records.values())).pollutant
        if self._both:
            channels = self._both.usable([self._options.pollutant or pollutant])
        else:
            channels = reading.read_network(self._network, pollutant, self._options, takes_days=True)
        return [Site.of(channel) for channel in channels]

    def answer(
        self, sites: dict[str, Site], at_site: Callable[[Site], R], of_mean: Callable[[dict[str, Site]], R]
    ) -> R | NetworkResult[R]:
        with threadpool_limits(1, "blas"):  # the matrices are so small that more threads only wait for each other
            results = self._each(lambda label: at_site(sites[label]), sites)
            if not self.is_network:
                return next(iter(results.values()))
            try:
                return NetworkResult(results, of_mean({label: sites[label] for label in results}), self.skipped)
            except UserError as error:
                return NetworkResult(results, None, self.skipped, f"The stations have no mean series. {error}")

    def _each(self, work: Callable[[str], T], labels: Iterable[str]) -> dict[str, T]:
        """In a network, a station that cannot answer is skipped, and the others go on."""
        done = {}
        for label in labels:
            try:
                done[label] = work(label)
            except UserError as error:
                if not self.is_network:
                    raise
                self.skipped[label] = error
        if not done:
            raise _none_left(self.skipped)
        return done


def _none_left(skipped: Mapping[str, UserError]) -> UserError:
    label, cause = next(iter(skipped.items()))
    return UserError(f"No station can answer. {label}: {cause}")


def _by_station(record: Record) -> dict[str, Record]:
    channels: dict[str, list[Channel]] = {}
    for channel in record.targets:
        channels.setdefault(channel.station or "", []).append(channel)
    return {station: Record.of(*own, covariates=record.covariates) for station, own in channels.items()}
