"""`fill`: the missing hours of a whole network, or of one site from its neighbours, and how far to trust them."""

import dataclasses
import logging
from collections.abc import Iterator, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd
from jaxtyping import Float

from cgan_jax.air.calendar import Calendar
from cgan_jax.air.channel import Channel, digest
from cgan_jax.air.filling import neighbours, years
from cgan_jax.air.filling.gaps import Gaps
from cgan_jax.air.filling.neighbours import Selection
from cgan_jax.air.filling.regression import YEAR_HOURS
from cgan_jax.air.filling.report import SUFFIXES, reading_notes, report_of
from cgan_jax.air.filling.sampler import MIN_EXPLAINED, GapSampler, SelfCheck
from cgan_jax.air.limits.choice import Choice, OwnLimits
from cgan_jax.air.names import pretty_unit
from cgan_jax.air.readers.reading import ReadingFlags, Source, as_options, check_no_flags, read_record
from cgan_jax.air.record import Record
from cgan_jax.air.years.fill_error import ALTERNATIVES, FillError
from cgan_jax.config import DataConfig
from cgan_jax.errors import UserError, check_whole, count_of, listing
from cgan_jax.output.files import check_replaceable
from cgan_jax.output.tables import check_name, number, write_table
from cgan_jax.report import Report, Result

MEMBERS = 100
MAX_ROWS = 120_000_000
TABLE = "filled.parquet"
log = logging.getLogger("cgan_jax")


class Filling(Result):
    """Channels with their gaps filled together.

    `table()` gives the hours; `years`, `exceedances` and `check` give their worth; `write` puts all in a folder.

    Attributes:
        channels: Those that are filled, as they were measured.
        omitted: What is not filled, not learnt from or not counted, and why.
    """

    _year_members = 100  # from which `years` and `exceedances` come, however many the table has
    _extends = False  # beyond each channel's first and last hour

    def __init__(
        self,
        selection: Selection,
        options: DataConfig,
        members: int = MEMBERS,
        seed: int = 0,
        choice: Choice | None = None,
    ) -> None:
        self.record, self.members, self.seed = selection.record, members, seed
        self.channels = self.record.targets[: selection.filled]
        self.stations = list(dict.fromkeys(channel.station for channel in self.channels))
        self.rows_a_member = len(self.stations) * len(self.record.hours)
        check_whole("seed", seed, 0, 2**63 - 1)
        check_whole("members", members, 1, min(100_000, max(MEMBERS, MAX_ROWS // self.rows_a_member)))

        self._gaps = gaps = Gaps.of(self.record, selection.filled, self._extends)
        quantities = list(self.record.places)
        self._counted = [years.counted_limits(each, choice or Choice.of(), quantities) for each in self.channels]
        uncounted = dict.fromkeys(reason for each in self._counted for reason in each.omitted)
        self.omitted = [*gaps.notes, *selection.omitted, *uncounted]
        if options.covariates:
            self.omitted.append(f"Covariates have no use here, and are left out: {options.covariates}.")

        calendar = Calendar.of(options)
        calendar.check(gaps.learnt.hours)
        self._sampler = GapSampler(gaps.learnt, gaps.wanted, calendar, seed)
        self._hours = self._sampler.hours + self.record.hours.get_loc(gaps.learnt.hours[0])  # of each filled value

    def pieces(self) -> Iterator[pd.DataFrame]:
        """`table` a member at a time, for tables larger than memory."""
        hours, stations = self.record.hours, self.stations
        columns = list(dict.fromkeys(channel.column for channel in self.channels))
        column_of = np.array([columns.index(channel.column) for channel in self.channels])
        station_of = np.array([stations.index(channel.station) for channel in self.channels])
        values = np.full((len(columns), len(stations), len(hours)), np.nan)
        values[column_of, station_of] = [channel.values for channel in self.channels]

        shared: dict[str, Any] = {"date": np.tile(hours, len(stations))}
        if len(stations) > 1:
            names = [station or "site" for station in stations]
            shared["station"] = pd.Categorical.from_codes(np.arange(len(names)).repeat(len(hours)), names)
        measured = np.isfinite(values)
        has_pollutant = measured.any(axis=2, keepdims=True)
        shared["measured"] = (measured | ~has_pollutant).all(axis=0).ravel()
        masks = {f"{name}_measured": mask.ravel() for name, mask in zip(columns, measured, strict=True)}

        places = column_of[self._sampler.channels], station_of[self._sampler.channels], self._hours
        for member, drawn in enumerate(self._drawn(self.members)):
            values[places] = drawn
            filled = dict(zip(columns, values.reshape(len(columns), -1).copy(), strict=True))
            yield pd.DataFrame({"member": member, **shared, **filled, **(masks if len(masks) > 1 else {})}, copy=False)

    def table(self) -> pd.DataFrame:
        """`member,date,station,measured,no2`, with `station` only if there are several.

        With several pollutants each has its own mask too, as `no2_measured`, and `measured` holds for them all.
        """
        if (rows := self.members * self.rows_a_member) > MAX_ROWS:
            raise UserError(
                f"{rows:,} rows are too many for one DataFrame. Use `write` or `pieces`, or fewer `members`."
            )
        return pd.concat(self.pieces(), ignore_index=True)

    def members_of(self, place: int) -> years.Members:
        """The members behind `years` and `exceedances`, for one of the `channels`."""
        own = self._sampler.channels == place
        members = np.tile(self.channels[place].values.to_numpy(), (self._year_members, 1))
        members[:, self._hours[own]] = self._first_members[:, own]
        return members

    @cached_property
    def filled(self) -> pd.DataFrame:
        """Which hours are filled, with a column for each of the `channels`."""
        wanted = pd.DataFrame(self._gaps.wanted[:, : len(self.channels)], self._gaps.learnt.hours)
        return wanted.reindex(self.record.hours, fill_value=False)

    @cached_property
    def years(self) -> pd.DataFrame:
        """Each channel's mean of each year, with its 90% interval."""
        places = enumerate(self.channels)
        return self._stacked([years.yearly_means(channel, self.members_of(place)) for place, channel in places])

    @cached_property
    def exceedances(self) -> pd.DataFrame:
        """A row for each channel, each limit on hours or days, and each year that has 85% of its hours.

        `count` is the members' median and `low` to `high` their 90% range. `deciding` is the highest average that the
        limit does not allow for: the 99.79th percentile where 18 hours are allowed. `omitted` says what is not counted.
        """
        places = enumerate(zip(self.channels, self._counted, strict=True))
        return self._stacked([years.exceedances(each, self.members_of(place), its) for place, (each, its) in places])

    @cached_property
    def checks(self) -> pd.DataFrame:
        """How each channel's filling did on measured hours that were hidden from it."""
        return self._stacked([pd.DataFrame([check]) for check in self._sampler.checks(len(self.channels))])

    @property
    def check(self) -> Any:
        """How each channel did on measured hours that were hidden from it. With a `network`, the site's row."""
        return self.checks

    @property
    def summary(self) -> str:
        """The report's first sentence."""
        filled, measured = len(self._hours), sum(channel.measured.sum() for channel in self.channels)
        informants = len(self.record.targets) - len(self.channels)
        helped = f", with the help of {count_of(informants, 'other channel')}" if informants else ""
        share = filled / (filled + measured)
        return f"{count_of(filled, 'hour is', 'hours are')} filled in {self.record.period} ({share:.1%}){helped}."

    @cached_property
    def report(self) -> Report:
        return report_of(self, TABLE)

    def write(self, folder: str | PathLike[str], overwrite: bool = False, table: str = TABLE) -> Path:
        """Write the table, and beside it a page, its figure, and the check, years and exceedances as CSV.

        Args:
            folder: Where they go.
            overwrite: Lets them replace files of your own.
            table: The table's name, which ends in .parquet, .csv or .csv.gz. The others are named after it.

        Returns:
            The page's path.
        """
        path = Path(folder).expanduser() / table
        check_writable(path, overwrite)
        write_table(path, self.pieces(), overwrite)
        return report_of(self, path.name).write(path.with_name(f"{path.name}.html"), overwrite)

    def _stacked(self, tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
        """A table for each channel, as one that begins with `station` and `pollutant`."""
        named = [
            table.assign(station=channel.station, pollutant=channel.quantity)[["station", "pollutant", *table]]
            for channel, table in zip(self.channels, tables, strict=True)
        ]
        return pd.concat([table for table in named if len(table)] or named, ignore_index=True)

    @cached_property
    def _first_members(self) -> Float[np.ndarray, "members wanted"]:
        return np.array(list(self._sampler.members(range(self._year_members))))

    def _drawn(self, count: int) -> Iterator[Float[np.ndarray, " wanted"]]:
        yield from self._first_members[:count]
        yield from self._sampler.members(range(self._year_members, count))


class SiteFilling(Filling):
    """One site, filled at every hour that a neighbour measured too. Its `record` is what `network_of` gives."""

    _year_members = 200
    _extends = True

    def __init__(
        self, record: Record, options: DataConfig, members: int = MEMBERS, seed: int = 0, choice: Choice | None = None
    ) -> None:
        super().__init__(Selection(record, 1), options, members, seed, choice)
        self.site, *others = record.targets
        self.neighbours = record.values.iloc[:, 1:].set_axis([other.station for other in others], axis=1)
        self.explained = self._sampler.explained(0)
        if not self.explained >= MIN_EXPLAINED:
            raise UserError(
                f"The neighbours explain {max(0, self.explained):.0%} of what the site's daily profile leaves, and "
                f"{MIN_EXPLAINED:.0%} is needed. Give nearer stations, on the site's clock."
            )

    @classmethod
    def of(cls, site: Channel, network: Source, options: DataConfig) -> "SiteFilling":
        """Reads the network, and logs what was left out of it, for a caller that shows no report."""
        filling = cls(neighbours.network_of(site, network, options), options)
        for note in [*filling._gaps.notes, *reading_notes(filling.record.targets)]:
            log.warning("%s", note)
        return filling

    def _stacked(self, tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
        return tables[0]

    @property
    def summary(self) -> str:
        year = self.years.astype(object).iloc[0]
        mean, low, high = (number(year[name]) for name in ("mean", "low", "high"))
        answer = f"The mean of {year['year']} is {mean} ({pretty_unit(self.site.unit)}; 90% interval {low} to {high}). "
        return (
            f"{answer if np.isfinite(year['mean']) else ''}{self.neighbours.shape[1]} neighbours explain "
            f"{self.explained:.0%} of what the site's daily profile leaves: {listing(self.neighbours)}."
        )

    @cached_property
    def years(self) -> pd.DataFrame:
        """Each year's mean with its 90% interval and the usual scaling, the year with the most measured hours first."""
        table, hours = super().years, self._gaps.learnt.values.reindex(self.record.hours)
        table["usual_scaling"] = [years.usual_scaling(hours.iloc[:, 0], hours.iloc[:, 1:], at) for at in table["year"]]
        first = table["measured_share"].idxmax()
        return table.loc[[first, *table.index.drop(first)]].reset_index(drop=True)

    @property
    def check(self) -> SelfCheck:
        return SelfCheck(**self.checks.to_dict("records")[0])

    def extended(self) -> Channel:
        """The site's channel over the network's period, to train on. Its origin says how wrong it may be."""
        values = self.site.values.copy()
        values.iloc[self._hours] = self._sampler.central()
        # A model's later years are at the level of its latest, so that is where the error counts.
        latest = np.flatnonzero(values.notna())[-YEAR_HOURS:]
        others = np.tile(values.to_numpy(), (ALTERNATIVES, 1))
        others[:, self._hours] = list(self._sampler.members(range(ALTERNATIVES)))
        origin = dataclasses.replace(
            self.site.origin,
            neighbours=list(self.neighbours),
            network=digest(*(channel.values for channel in self.record.targets[1:])),
            fill_error=FillError.between(values.to_numpy()[latest], others[:, latest]).to_stored(),
        )
        return dataclasses.replace(self.site, values=values, origin=origin)


def is_same_extension(stored: Channel, new: Channel) -> bool:
    """Whether both were extended from the same network, although perhaps by different versions of the model.

    Workdirs of formats 1 and 2 have no digest of the network. They know its stations and its period.
    """
    if stored.origin.network:
        return stored.origin.network == new.origin.network
    return set(stored.origin.neighbours) == set(new.origin.neighbours) and stored.period == new.period


def check_writable(table: Path, overwrite: bool) -> None:
    """Refuse a name for the table that would lose a file."""
    check_name(table)
    check_replaceable([table, *(table.with_name(table.name + suffix) for suffix in SUFFIXES)], overwrite)


def filling_of(
    data: Record | Source, network: Source | None, options: DataConfig, members: int, seed: int, choice: Choice
) -> Filling:
    """`fill`, with its flags in a config, which also has the calendar."""
    if network is not None:
        record = data if isinstance(data, Record) else read_record(data, options)
        if len(record.targets) > 1:
            raise UserError(
                f"A `network` extends one pollutant at one station, and this is {record.title}. Choose one."
            )
        return SiteFilling(neighbours.network_of(record.target, network, options), options, members, seed, choice)
    if isinstance(data, Record):
        check_no_flags(options)
        return Filling(neighbours.select(data), options, members, seed, choice)
    return Filling(neighbours.read_selection(data, options), options, members, seed, choice)


def fill(
    site: Record | Source,
    network: Source | None = None,
    *,
    members: int = MEMBERS,
    seed: int = 0,
    standard: str | None = None,
    limits: OwnLimits = None,
    **flags: Unpack[ReadingFlags],
) -> Filling:
    """Fill the gaps of all stations and chosen pollutants together; or those of one site, from a network.

    Args:
        site: A record, or what `read` takes. Without a `network` it may hold any number of stations.
        network: Paths, or one DataFrame with a station column, over whose whole period the site is filled.
        members: How many fillings `table()` gives.
        seed: The same seed gives the same result.
        standard: The one standard to use, such as "EU from 2030" or "who". The default is all.
        limits: Your own: a table or its path, which takes the standards' place, or texts such as "day:50:18".
        **flags: The reading flags, for the site and the network alike.

    Returns:
        A `Filling`.
    """
    filling = filling_of(site, network, as_options(flags), members, seed, Choice.of(standard, limits))
    for note in [*filling.omitted, *(() if network is None else reading_notes(filling.record.targets))]:
        log.warning("%s", note)
    return filling
