"""The record: one table of hours by channel, whether of one pollutant, a station with its weather, or a city."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd

from cgan_jax.air.channel import Channel, Origin, digest
from cgan_jax.air.names import pretty_unit, to_micrograms
from cgan_jax.errors import UserError, listing

MAX_POLLUTANTS = 12
MAX_CHANNELS = 64  # of one model
# What each pollutant is a part of, the nearest first. A whole is listed before its own parts.
WHOLES = {"NO2": ["NOx"], "NO": ["NOx"], "PM2.5": ["PM10"], "PM1": ["PM2.5", "PM10"]}


class PartOfWhole(NamedTuple):
    """Two places among a record's targets, of which the first cannot truly exceed the second."""

    part: int
    whole: int
    factor: float  # takes the whole to the part's unit


@dataclass(frozen=True, eq=False, repr=False)
class Record:
    """Hours by channel. A channel is one quantity at one station, in one unit, and is a target or a covariate.

    Attributes:
        channels: The targets, which are learnt or judged, and then the covariates, which are given.
        values: The targets as a table, with NaN where nothing is known. `measured` is its mask of measured hours.
        covariates: A record of the covariates alone, or None. Its hours may reach beyond those of the targets.
        pollutant, station, unit, clock, origin: Those of the only target. `records` has a record for each of several.
    """

    channels: tuple[Channel, ...]

    @classmethod
    def of(cls, *targets: Channel, covariates: "Record | None" = None) -> "Record":
        """Brings the targets to the same hours, from the earliest of them to the latest."""
        hours = _hours_of(targets)
        return cls((*(target.on(hours) for target in targets), *(covariates.channels if covariates else ())))

    @classmethod
    def of_covariates(
        cls,
        values: pd.DataFrame,
        units: Mapping[str, str | None],
        angles: Sequence[str] = (),
        speed: str | None = None,
        notes: Sequence[str] = (),
    ) -> "Record":
        """From a table of whole days. `angles` are its directions in degrees, and `speed` is the wind's speed."""
        channels = (
            Channel(
                values=values[name],
                measured=values[name].notna(),
                quantity=name,
                unit=units[name],
                origin=Origin(notes=list(notes)),
                is_covariate=True,
                is_angle=name in angles,
                is_speed=name == speed,
            )
            for name in values.columns
        )
        return cls(tuple(channels))

    def __repr__(self) -> str:
        shown = [f"{each.title}: {each.measured.sum():,} hours, {pretty_unit(each.unit)}" for each in self._tabled]
        given = f"; given {listing(self.covariates.values, 6)}" if self.covariates else ""
        more = f"; and {len(shown) - 6} more" if len(shown) > 6 else ""
        return f"Record({self.period}; {'; '.join(shown[:6])}{more}{given})"

    @cached_property
    def targets(self) -> tuple[Channel, ...]:
        return tuple(channel for channel in self.channels if not channel.is_covariate)

    @cached_property
    def covariates(self) -> "Record | None":
        given = tuple(channel for channel in self.channels if channel.is_covariate)
        return Record(given) if given and self.targets else None

    @property
    def _tabled(self) -> tuple[Channel, ...]:
        """The columns of `values`: the targets, unless this is a record of covariates alone."""
        return self.targets or self.channels

    @cached_property
    def hours(self) -> pd.DatetimeIndex:
        """Every hour of whole days, stamped with its start."""
        return _hours_of(self._tabled)

    @cached_property
    def values(self) -> pd.DataFrame:
        return self._table(channel.on(self.hours).values for channel in self._tabled)

    @cached_property
    def measured(self) -> pd.DataFrame:
        return self._table(channel.on(self.hours).measured for channel in self._tabled)

    def _table(self, columns: Iterable[pd.Series]) -> pd.DataFrame:
        headings = [channel.title if self.is_network else channel.quantity for channel in self._tabled]
        return pd.concat(columns, axis=1, keys=headings)

    @cached_property
    def days(self) -> pd.DatetimeIndex:
        """Those that have any value."""
        return self.values.dropna(how="all").index.normalize().unique()

    @property
    def columns(self) -> list[str]:
        """The targets' distinct names in files, as `no2`; or in a network, as `no2_at_4`."""
        if not self.is_network:
            return [channel.column for channel in self._tabled]
        places = [re.sub(r"\W+", "_", station.lower()).strip("_")[:40] for station in self.stations]
        if len(set(places)) < len(places):
            places = [f"{place}_{number}" for number, place in enumerate(places, 1)]
        return [f"{each.column}_at_{places[self.stations.index(each.station or '')]}" for each in self._tabled]

    @cached_property
    def stations(self) -> list[str]:
        """Those of the targets, in their order."""
        return list(dict.fromkeys(channel.station or "" for channel in self._tabled))

    @cached_property
    def places(self) -> dict[str, list[int]]:
        """For each quantity, the places among the targets of its stations' channels."""
        quantities = [channel.quantity for channel in self._tabled]
        return {name: [place for place, each in enumerate(quantities) if each == name] for name in quantities}

    @property
    def is_network(self) -> bool:
        """Whether the targets are of several stations."""
        return len(self.stations) > 1

    def to_frame(self) -> pd.DataFrame:
        """The measured values, with a column for each target."""
        return pd.concat([channel.to_series() for channel in self._tabled], axis=1, keys=self.columns, sort=True)

    @property
    def target(self) -> Channel:
        """The only one."""
        if len(self._tabled) > 1:
            raise UserError(f"This record has several channels ({self.title}). Take one of its `records`.")
        return self._tabled[0]

    @property
    def records(self) -> "tuple[Record, ...]":
        return tuple(Record((channel,)) for channel in self._tabled)

    def to_series(self) -> pd.Series:
        """The only target's measured values, with NaN at every other hour."""
        return self.target.to_series()

    @property
    def pollutant(self) -> str:
        return self.target.quantity

    @property
    def unit(self) -> str | None:
        return self.target.unit

    @property
    def origin(self) -> Origin:
        return self.target.origin

    @property
    def station(self) -> str | None:
        """None unless all targets are of one."""
        return _common(channel.station for channel in self._tabled)

    @property
    def clock(self) -> str | None:
        return _common(channel.clock for channel in self._tabled)

    @property
    def title(self) -> str:
        *others, last = self._tabled
        if self.is_network:
            quantities = dict.fromkeys(channel.quantity for channel in self._tabled)
            return f"{listing(quantities)} at {len(self.stations)} stations"
        return f"{', '.join(channel.quantity for channel in others)} and {last.title}" if others else last.title

    @property
    def titles(self) -> dict[str, str]:
        """Each pollutant's title with its unit, by its column."""
        titles = (f"{channel.title} ({pretty_unit(channel.unit)})" for channel in self.targets)
        return dict(zip(self.columns, titles, strict=True))

    @property
    def in_brief(self) -> str:
        """What a file of its hours does not say itself."""
        units = ", ".join({channel.quantity: pretty_unit(channel.unit) for channel in self.targets}.values())
        return f"{self.title}; {units}; clock {self.targets[0].clock or 'unknown'}"

    @property
    def period(self) -> str:
        return f"{self.hours[0]:%Y-%m-%d} to {self.hours[-1]:%Y-%m-%d}"

    @property
    def notes(self) -> list[str]:
        """What the reader had to say."""
        return list(dict.fromkeys(note for channel in self.channels for note in channel.origin.notes))

    @property
    def units(self) -> dict[str, str | None]:
        return {channel.quantity: channel.unit for channel in self._tabled}

    @property
    def angles(self) -> list[str]:
        """The columns that are directions, in degrees."""
        return [channel.quantity for channel in self._tabled if channel.is_angle]

    @property
    def speed(self) -> str | None:
        """The column that is the wind's speed."""
        return next((channel.quantity for channel in self._tabled if channel.is_speed), None)

    def with_covariates(self, covariates: "Record | None") -> "Record":
        return Record((*self.targets, *(covariates.channels if covariates else ())))

    def with_values(self, values: pd.DataFrame, notes: Sequence[str] | None = None) -> "Record":
        """These covariates at other hours, or only some of them."""
        return Record.of_covariates(values, self.units, self.angles, self.speed, self.notes if notes is None else notes)

    def without_calms(self) -> pd.DataFrame:
        """The values with no direction in a calm, for which files write 0. The model weights directions by speed."""
        if not self.speed or not (blows := self.values[self.speed] != 0).any():
            return self.values
        return self.values.assign(**{name: self.values[name].where(blows) for name in self.angles})

    @property
    def parts_of_wholes(self) -> list[PartOfWhole]:
        """Each known part with its nearest whole at the same station, where their units can be compared."""
        places = {(channel.station, channel.quantity): place for place, channel in enumerate(self.targets)}
        pairs = []
        for name, wholes in WHOLES.items():
            for station, part in ((station, place) for (station, each), place in places.items() if each == name):
                whole = next((places[station, each] for each in wholes if (station, each) in places), None)
                if whole is not None and (factor := _unit_factor(self.targets[whole], self.targets[part])):
                    pairs.append(PartOfWhole(part, whole, factor))
        return pairs

    def fingerprint(self) -> dict[str, Any]:
        """Equal for the same hours, whatever files they came from. For one target alone it is that channel's."""
        prints = [channel.fingerprint() for channel in self.targets]
        fingerprint = dict(prints[0])
        if len(prints) > 1:
            for name in ("pollutant", "unit", "hours"):
                fingerprint[name] = ", ".join(str(each[name]) for each in prints)
        if self.covariates:
            fingerprint["covariates"] = digest(*(channel.values for channel in self.covariates.channels))
        return fingerprint


def _hours_of(channels: Sequence[Channel]) -> pd.DatetimeIndex:
    first = min(channel.values.index[0] for channel in channels)
    last = max(channel.values.index[-1] for channel in channels)
    return pd.date_range(first, last, freq="h", name="date", unit="s")


def _common(names: Iterable[str | None]) -> str | None:
    distinct = set(names)
    return distinct.pop() if len(distinct) == 1 else None


def _unit_factor(source: Channel, target: Channel) -> float | None:
    if source.unit == target.unit:
        return 1.0
    given, wanted = (to_micrograms(channel.unit or "", channel.quantity) for channel in (source, target))
    return given / wanted if given and wanted else None


def measured_table(record: Record) -> pd.DataFrame:
    """`date`, and a column for each pollutant and covariate."""
    return pd.concat([record.to_frame(), covariate_table(record)], axis=1).reset_index()


def covariate_table(record: Record) -> pd.DataFrame:
    """At the record's hours. The headings need no quoting, and no spreadsheet takes one for a formula."""
    if not record.covariates:
        return pd.DataFrame(index=record.hours)
    table = record.covariates.values.reindex(record.hours)
    return table.rename(columns=lambda name: re.sub(r"[^\w.]+", "_", str(name)).strip("_."))
