"""`fill`: the missing hours of a whole network, or of one site from its neighbours, and how far to trust them."""

import dataclasses
import logging
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from cgan_jax.air.calendar import Calendar
from cgan_jax.air.channel import Channel, digest
from cgan_jax.air.filling import neighbours, years
from cgan_jax.air.filling.regression import YEAR_HOURS
from cgan_jax.air.filling.report import Report, paths_beside
from cgan_jax.air.filling.sampler import MIN_EXPLAINED, GapSampler, SelfCheck
from cgan_jax.air.limits.choice import Applied, Choice, OwnLimits
from cgan_jax.air.names import count_of
from cgan_jax.air.readers.reading import ReadingFlags, Source, as_options, check_no_flags, read_channel
from cgan_jax.air.record import Record
from cgan_jax.config import DataConfig
from cgan_jax.errors import Setting, UserError, check_whole, listing
from cgan_jax.methods.fill_error import ALTERNATIVES, FillError
from cgan_jax.output.files import check_replaceable, write_outputs
from cgan_jax.output.tables import check_name, write_table

MEMBERS = 100
MAX_ROWS = 120_000_000
log = logging.getLogger("cgan_jax")


class Filling:
    """Channels with their gaps filled together.

    `table()` gives the hours; `years`, `exceedances` and `check` give their worth; `write` puts all in a folder.

    Attributes:
        channels: Those that are filled, as they were measured.
        omitted: What is not filled or not counted, and why.
    """

    _year_members = 100  # from which `years` and `exceedances` come, however many the table has

    def __init__(
        self,
        record: Record,
        options: DataConfig,
        members: int = MEMBERS,
        seed: int = 0,
        choice: Choice | None = None,
        omitted: Sequence[UserError] = (),
    ) -> None:
        self.record, self.members, self.seed = record, members, seed
        self.channels = self._filled_channels()
        check_whole("seed", seed, 0, 2**63 - 1)
        check_whole("members", members, 1, min(100_000, max(MEMBERS, MAX_ROWS // self.rows_a_member)))
        self._counted, uncounted = _limits_of(self.channels, choice or Choice.of())
        self.omitted = [*omitted, *uncounted]
        calendar = Calendar.of(options)
        calendar.check(record.hours)
        self._sampler = GapSampler(record, self._wanted(), calendar, seed)

    def _filled_channels(self) -> tuple[Channel, ...]:
        return self.record.targets

    def _wanted(self) -> Bool[np.ndarray, "hours channels"]:
        """The missing hours between each channel's first and last."""
        measured = np.column_stack([channel.measured for channel in self.record.targets])
        return ~measured & np.logical_or.accumulate(measured) & np.logical_or.accumulate(measured[::-1])[::-1]

    def __repr__(self) -> str:
        filled = f"{count_of(len(self._sampler.hours), 'hour')} filled, {count_of(self.members, 'member')}"
        return f"Filling({self.title}, {self.record.period}: {filled})"

    def _repr_html_(self) -> str:
        return self.report.summary_html()

    @property
    def title(self) -> str:
        return Record(self.channels).title

    @property
    def stations(self) -> list[str | None]:
        """Those that are filled."""
        return list(dict.fromkeys(channel.station for channel in self.channels))

    @property
    def rows_a_member(self) -> int:
        return len(self.stations) * len(self.record.hours)

    def pieces(self) -> Iterator[pd.DataFrame]:
        """`table` a member at a time, for tables larger than memory."""
        hours, stations, sampler = self.record.hours, self.stations, self._sampler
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

        places = column_of[sampler.channels], station_of[sampler.channels], sampler.hours
        for number, drawn in enumerate(self._drawn(self.members)):
            values[places] = drawn
            filled = dict(zip(columns, values.reshape(len(columns), -1).copy(), strict=True))
            yield pd.DataFrame({"member": number, **shared, **filled, **(masks if len(masks) > 1 else {})}, copy=False)

    def table(self) -> pd.DataFrame:
        """`member,date,station,measured,no2`, with `station` only if there are several.

        With several pollutants each has its own mask too, as `no2_measured`, and `measured` holds for them all.
        """
        if (rows := self.members * self.rows_a_member) > MAX_ROWS:
            raise UserError(
                f"{rows:,} rows are too many for one DataFrame. Use `write` or `pieces`, or fewer ",
                Setting("members"),
                ".",
            )
        return pd.concat(self.pieces(), ignore_index=True)

    def members_of(self, place: int) -> years.Members:
        """The members behind `years` and `exceedances`, for one of the `channels`."""
        own = self._sampler.channels == place
        members = np.tile(self.channels[place].values.to_numpy(), (self._year_members, 1))
        members[:, self._sampler.hours[own]] = self._first_members[:, own]
        return members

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
        """The table `checks`. With a `network` it is the site's row alone."""
        return self.checks

    @cached_property
    def report(self) -> Report:
        notes, filled = list(map(str, self.omitted)), self._sampler.wanted[:, : len(self.channels)]
        tables = self.checks, self.years, self.exceedances
        return Report(self.channels, self._opening(), notes, filled, self.members_of, *tables)

    def _opening(self) -> str:
        filled, measured = len(self._sampler.hours), sum(channel.measured.sum() for channel in self.channels)
        return (
            f"{count_of(filled, 'hour is', 'hours are')} filled in {self.record.period}, "
            f"which is {filled / (filled + measured):.1%} of all."
        )

    def write(self, folder: str | PathLike[str], overwrite: bool = False, table: str = "filled.parquet") -> Path:
        """Write the table, and beside it a page, its figure, and the check, years and exceedances as CSV.

        Args:
            folder: Where they go.
            overwrite: Lets them replace files of your own.
            table: The table's name, which ends in .parquet, .csv or .csv.gz. The others are named after it.

        Returns:
            The page's path.
        """
        path = Path(folder).expanduser() / table
        check_writable(path, (), overwrite)
        with ThreadPoolExecutor(1) as pool:  # Arrow and NumPy work outside Python's lock
            pool.submit(lambda: self.checks)
            _ = self._first_members  # both threads need them
            drawing = pool.submit(lambda: self.report.files(path))
            write_table(path, self.pieces(), overwrite)
        files = drawing.result()
        write_outputs(files, overwrite)
        return next(iter(files))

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

    def __init__(
        self, record: Record, options: DataConfig, members: int = MEMBERS, seed: int = 0, choice: Choice | None = None
    ) -> None:
        neighbours.check_shared_days(record)
        self.site, self.neighbours = record.targets[0], neighbours.neighbour_table(record)
        super().__init__(record, options, members, seed, choice)
        self.explained = self._sampler.explained(0)
        if not self.explained >= MIN_EXPLAINED:
            raise UserError(
                f"The neighbours explain {max(0, self.explained):.0%} of what the site's daily profile leaves, and "
                f"{MIN_EXPLAINED:.0%} is needed. Give nearer stations, on the site's clock."
            )

    @classmethod
    def of(cls, site: Channel, network: Source, options: DataConfig, *settings: Any) -> "SiteFilling":
        """Reads the network. The `settings` are the constructor's others."""
        return cls(neighbours.network_of(site, neighbours.read_network(site, network, options)), options, *settings)

    def _filled_channels(self) -> tuple[Channel, ...]:
        return (self.site,)

    def _wanted(self) -> Bool[np.ndarray, "hours channels"]:
        wanted = super()._wanted()
        wanted[:, 0] |= self.neighbours.notna().any(axis=1) & ~self.site.measured
        wanted[:, 1:] = False
        return wanted

    def _stacked(self, tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
        return tables[0]

    def _opening(self) -> str:
        return (
            f"{self.neighbours.shape[1]} neighbours explain {self.explained:.0%} of what the site's daily profile "
            f"leaves: {listing(self.neighbours)}."
        )

    @cached_property
    def years(self) -> pd.DataFrame:
        """Each year's mean with its 90% interval and the usual scaling, the year with the most measured hours first."""
        table = super().years
        table["usual_scaling"] = [years.usual_scaling(self.site.values, self.neighbours, at) for at in table["year"]]
        first = table["measured_share"].idxmax()
        return table.loc[[first, *table.index.drop(first)]].reset_index(drop=True)

    @property
    def check(self) -> SelfCheck:
        return SelfCheck(**self.checks.to_dict("records")[0])

    def extended(self) -> Channel:
        """The site's channel over the network's period, to train on. Its origin says how wrong it may be."""
        values = self.site.values.copy()
        values.iloc[self._sampler.hours] = self._sampler.central()
        # A model's later years are at the level of its latest, so that is where the error counts.
        latest = np.flatnonzero(values.notna())[-YEAR_HOURS:]
        others = np.tile(values.to_numpy(), (ALTERNATIVES, 1))
        others[:, self._sampler.hours] = list(self._sampler.members(range(ALTERNATIVES)))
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


def check_writable(table: Path, inputs: Iterable[str | Path], overwrite: bool) -> None:
    """Refuse a name for the table that would lose a file."""
    check_name(table, inputs)
    check_replaceable([table, *paths_beside(table)], overwrite)


def _limits_of(channels: Sequence[Channel], choice: Choice) -> tuple[list[Applied], list[UserError]]:
    """Each channel's limits, and once each reason why some are not counted."""
    quantities = list(dict.fromkeys(channel.quantity for channel in channels))
    counted = [years.counted_limits(channel, choice, quantities) for channel in channels]
    return counted, list({str(reason): reason for each in counted for reason in each.omitted}.values())


def filling_of(
    data: Record | Source, network: Source | None, options: DataConfig, members: int, seed: int, choice: Choice
) -> Filling:
    """`fill`, with its flags in a config, which also has the calendar."""
    if network is not None:
        site = data.target.as_measured() if isinstance(data, Record) else read_channel(data, options)
        return SiteFilling.of(site, network, options, members, seed, choice)
    if isinstance(data, Record):
        check_no_flags(options)
    record, unread = (data, []) if isinstance(data, Record) else neighbours.read_together(data, options)
    record, short = neighbours.fillable(record)
    return Filling(record, options, members, seed, choice, [*unread, *short])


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
        network: Paths, or one DataFrame with a station column. The site is then filled over the network's whole
            period. It is recognised among the network's stations, and left out of them.
        members: How many fillings `table()` gives.
        seed: The same seed gives the same fillings.
        standard: Count exceedances of this standard alone.
        limits: Further limits such as "day:50:18", or a table of them.
        **flags: The reading flags, for the site and the network alike.

    Returns:
        The filled hours in `table()`, their worth in `years`, `exceedances` and `check`, and `write(folder)`.
    """
    filling = filling_of(site, network, as_options(flags), members, seed, Choice.of(standard, limits))
    for reason in filling.omitted:
        log.warning("%s", reason)
    return filling
