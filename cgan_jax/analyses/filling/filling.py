"""Fill a site's missing hours from its neighbours, and say how far to trust them."""

import dataclasses
import logging
from collections.abc import Iterator
from functools import cached_property
from typing import Unpack

import numpy as np
import pandas as pd

from cgan_jax.analyses.filling.gaps import CrossValidation, GapSampler, cross_validate
from cgan_jax.analyses.filling.neighbours import neighbour_table, network_of, read_network
from cgan_jax.analyses.filling.regression import YEAR_HOURS, Predictors
from cgan_jax.analyses.filling.years import (
    EXCEEDANCE_COLUMNS,
    counted_limits,
    exceedance_rows,
    tally_years,
    yearly_means,
)
from cgan_jax.analyses.limits.choice import Choice, OwnLimits
from cgan_jax.analyses.limits.counting import Tally
from cgan_jax.config import DataConfig
from cgan_jax.data.calendar import Calendar
from cgan_jax.data.channel import MIN_CAPTURE, MIN_DAY_HOURS, Channel
from cgan_jax.data.readers.reading import ReadingFlags, Source, as_options, read_channel
from cgan_jax.data.record import Record
from cgan_jax.errors import UserError, check_whole
from cgan_jax.methods.fill_error import ALTERNATIVES, FillError

MAX_ROWS = 120_000_000
MIN_EXPLAINED = 0.2
MIN_DAYS = 10
YEAR_MEMBERS = 200
CHECK_STREAM, CENTRAL_STREAM = 1, 2
log = logging.getLogger("cgan_jax")


class Filling:
    """A site and its neighbours. `table()` gives the filled hours; `years`, `exceedances` and `check` their worth."""

    def __init__(
        self,
        site: Channel,
        network: Source | Record,
        options: DataConfig,
        members: int = 100,
        seed: int = 0,
        choice: Choice | None = None,
    ) -> None:
        check_whole("seed", seed, 0, 2**63 - 1)
        check_whole("members", members, 1, 100_000)
        self.site, self.members, self.seed = site, members, seed
        self.counted = counted_limits(site, choice or Choice.of())
        if not isinstance(network, Record):
            network = network_of(site, read_network(site, network, options))
        self.hours, self.stations = network.targets[0].values, neighbour_table(network)
        check_whole("members", members, 1, MAX_ROWS // len(self.hours))
        self._calendar = Calendar.of(options)
        self._calendar.check(self.hours.index)
        self._floor, self._decimals = site.floor, site.decimals
        self.sampler = GapSampler(Predictors(self.stations, self._calendar), self.hours.to_numpy())
        self.explained = self.sampler.relation.explained()
        self._check_relation()

    def _check_relation(self) -> None:
        if not self.explained >= MIN_EXPLAINED:
            raise UserError(
                f"The neighbours explain {max(0, self.explained):.0%} of what the site's daily profile leaves, and "
                f"{MIN_EXPLAINED:.0%} is needed. Give nearer stations, on the site's clock."
            )
        hours_a_day = self.sampler.relation.known.reshape(-1, 24).sum(axis=1)
        if np.sum(hours_a_day >= MIN_DAY_HOURS) < MIN_DAYS:
            raise UserError(f"The site needs {MIN_DAYS} days with {MIN_DAY_HOURS} hours that neighbours measured too.")

    def member(self, number: int) -> pd.Series:
        """One filling, on the network's hours."""
        return pd.Series(self._values(number), self.hours.index)

    def pieces(self) -> Iterator[pd.DataFrame]:
        """`table` a member at a time, for tables larger than memory."""
        site = self.hours
        shared = {"date": site.index, "measured": site.notna().to_numpy()}
        for number in range(self.members):
            yield pd.DataFrame({"member": number, **shared, self.site.column: self._values(number)})

    def table(self) -> pd.DataFrame:
        """`member,date,measured,no2`. An hour that no neighbour covers is empty."""
        return pd.concat(self.pieces(), ignore_index=True)

    @cached_property
    def years(self) -> pd.DataFrame:
        """Each year's mean with its 90% interval, the year with the most measured hours first."""
        means = pd.DataFrame({year: [tally.mean for tally in tallies] for year, tallies in self._tallies.items()})
        return yearly_means(self.hours, self.stations, self.member(0), means / self.counted.factor)

    @cached_property
    def exceedances(self) -> pd.DataFrame:
        """A row for each limit on hours or days, and each year that has 85% of its hours.

        `count` is the members' median and `low` to `high` their 90% range. `deciding` is the highest average that the
        limit does not allow for: the 99.79th percentile where 18 hours are allowed. `counted.omitted` says what
        is not counted, and why.
        """
        measured, rows = self.counted.factor * self.hours, []
        # Scattered gaps leave a mean nearly as it is, but every count too low.
        covered = self.years[self.years["covered_share"] >= MIN_CAPTURE]
        for year in covered["year"]:
            rows += exceedance_rows(measured.loc[str(year)], self._tallies[year], self.counted.limits)
        return pd.DataFrame(rows, columns=EXCEEDANCE_COLUMNS)

    @cached_property
    def check(self) -> CrossValidation:
        """How the filling did on measured weeks that were hidden from it, and which seasons that leaves untested."""
        rng = np.random.default_rng([self.seed, CHECK_STREAM])
        return cross_validate(self.sampler, self._calendar, self._floor, rng)

    def extended(self) -> Channel:
        """The site's record over the network's period, to train on. Its origin says how wrong it may be."""
        central = self._central(shift=0.0)
        # A model's later years are at the level of its latest, so that is where the error counts.
        latest = np.flatnonzero(np.isfinite(central))[-YEAR_HOURS:]
        errors = (self.sampler.lasting_error(self.seed, number) for number in range(ALTERNATIVES))
        others = [self._central(shift=error)[latest] for error in errors]
        origin = dataclasses.replace(
            self.site.origin,
            neighbours=list(self.stations),
            fill_error=FillError.between(central[latest], others).to_stored(),
        )
        values = pd.Series(central, self.hours.index, name=self.hours.name)
        return dataclasses.replace(self.site, values=values, measured=self.hours.notna(), origin=origin)

    @cached_property
    def _tallies(self) -> dict[int, list[Tally]]:
        hours = self.hours.index
        members = (self.counted.factor * self._values(number) for number in range(YEAR_MEMBERS))
        return dict(zip(hours.year.unique(), tally_years(members, hours, self.counted.limits), strict=True))

    def _values(self, number: int) -> np.ndarray:
        return self._tidy(self.sampler.member(self.seed, number))

    def _central(self, shift: np.ndarray | float) -> np.ndarray:
        """Always with the same residuals, so that only the `shift` sets two of these apart."""
        return self._tidy(self.sampler.central(np.random.default_rng([self.seed, CENTRAL_STREAM]), shift))

    def _tidy(self, values: np.ndarray) -> np.ndarray:
        """Measured hours stay exactly as they were, small negatives included."""
        plausible = np.maximum(values, self._floor).round(self._decimals) + 0.0  # adding zero turns -0 into 0
        return np.where(np.isnan(self.sampler.site), plausible, self.sampler.site)


def fill(
    site: Record | Source,
    network: Source,
    *,
    members: int = 100,
    seed: int = 0,
    standard: str | None = None,
    limits: OwnLimits = None,
    **flags: Unpack[ReadingFlags],
) -> Filling:
    """Learn how a site relates to the network's stations, in order to generate its missing hours.

    Parameters:
        site: a record, or what `read` takes.
        network: paths, or one DataFrame with a station column. The site itself is recognised and left out.
        members: how many fillings `table()` gives.
        seed: the same seed gives the same fillings.
        standard: count exceedances of this standard alone.
        limits: further limits such as "day:50:18", or a table of them.
        flags: the reading flags, for the site and the network alike.
    """
    options, choice = as_options(flags), Choice.of(standard, limits)
    channel = site.target.as_measured() if isinstance(site, Record) else read_channel(site, options)
    filling = Filling(channel, network, options, members, seed, choice)
    for reason in filling.counted.omitted:
        log.warning("%s", reason)
    return filling
