"""Fill a site's missing hours from its neighbours, and say how far to trust them."""

import dataclasses
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple, Unpack

import numpy as np
import pandas as pd
from scipy.special import ndtri

from cgan_jax.config import DataConfig
from cgan_jax.errors import check_whole
from cgan_jax.filling.neighbours import read_network
from cgan_jax.filling.rebuilding import Rebuilder
from cgan_jax.readers.reading import ReadingFlags, Source, as_options, read_record
from cgan_jax.records.calendar import Calendar
from cgan_jax.records.record import MIN_CAPTURE, Record, calendar_years

MAX_ROWS = 120_000_000
YEAR_MEMBERS, CHECK_MEMBERS, CHECK_PARTS = 200, 60, 4


class Check(NamedTuple):
    """How the fill did on measured weeks that were hidden from it."""

    hours: int
    rmse: float
    bias: float
    coverage: float  # of the 90% range
    width: float


class Filling:
    """A site and its neighbours. `table()` gives the filled hours, and `years` and `check` their worth."""

    def __init__(self, site: Record, network: Source, options: DataConfig, members: int = 100, seed: int = 0) -> None:
        check_whole("seed", seed, 0, 2**63 - 1)
        check_whole("members", members, 1, 100_000)
        self.site, self.members, self.seed = site, members, seed
        self.network = read_network(site, network, options)
        check_whole("members", members, 1, MAX_ROWS // len(self.network.site))
        self.rebuilder = Rebuilder(self.network, Calendar.of(options))
        self._floor, self._decimals = site.floor, site.decimals

    def _tidy(self, values: np.ndarray) -> pd.Series:
        """Measured hours stay exactly as they were, small negatives included."""
        plausible = np.maximum(values, self._floor).round(self._decimals) + 0.0
        return self.network.site.fillna(pd.Series(plausible, self.network.site.index))

    def member(self, number: int) -> pd.Series:
        return self._tidy(self.rebuilder.member(np.random.default_rng([self.seed, 0, number])))

    def pieces(self) -> Iterator[pd.DataFrame]:
        site = self.network.site
        for number in range(self.members):
            columns = {"member": number, "date": site.index, "measured": site.notna().to_numpy()}
            yield pd.DataFrame(columns | {self.site.column: self.member(number).to_numpy()})

    def table(self) -> pd.DataFrame:
        """`member,date,measured,no2`. An hour that no neighbour covers is empty."""
        return pd.concat(self.pieces(), ignore_index=True)

    @cached_property
    def _means(self) -> pd.DataFrame:
        """Of the hours that have a value, with a row for each member and a column for each year."""
        year = self.network.site.index.year
        return pd.DataFrame([self.member(n).groupby(year).mean() for n in range(YEAR_MEMBERS)]).dropna(axis=1)

    @cached_property
    def years(self) -> pd.DataFrame:
        """Each year's mean with its 90% interval, the year with the most measured hours first."""
        measured, member = calendar_years(self.network.site), self.member(0)
        errors = member.groupby(member.index.year).apply(_error_from_gaps)[self._means.columns]
        means = self._means + np.outer(ndtri((np.arange(YEAR_MEMBERS) + 0.5) / YEAR_MEMBERS), errors)
        table = pd.DataFrame(
            {
                "mean": means.mean(),
                "low": means.quantile(0.05),
                "high": means.quantile(0.95),
                "measured_share": measured["capture"],
                "covered_share": calendar_years(member)["capture"],
                "measured_mean": measured["mean"],
                "usual_scaling": pd.Series({each: self._usual_scaling(each) for each in measured.index}),
            }
        ).query("covered_share > 0")
        first = table["measured_share"].idxmax()
        return table.loc[[first, *table.index.drop(first)]].rename_axis("year").reset_index()

    def _usual_scaling(self, year: int) -> float:
        """The campaign's mean, times the neighbours' mean ratio of the whole year to the campaign's hours."""
        site, stations = self.network.site.loc[str(year)], self.network.stations.loc[str(year)]
        valid = stations.loc[:, [calendar_years(column)["valid"].all() for _, column in stations.items()]]
        return float(site.mean() * (valid.mean() / valid[site.notna()].mean()).mean())

    @cached_property
    def check(self) -> Check:
        """A quarter of the measured weeks is hidden at a time, in one block."""
        rebuilder, rng, rows = self.rebuilder, np.random.default_rng([self.seed, 1]), []
        weeks = np.unique(rebuilder.weeks[rebuilder.known])
        for block in np.array_split(weeks, min(CHECK_PARTS, len(weeks))):
            hidden = rebuilder.known & np.isin(rebuilder.weeks, block)
            members = np.maximum(rebuilder.hidden_members(hidden, CHECK_MEMBERS, rng), self._floor)
            low, high = np.quantile(members, [0.05, 0.95], axis=0, method="weibull")
            rows.append([rebuilder.site[hidden], members.mean(0), low, high])
        truth, guess, low, high = np.concatenate(rows, axis=1)
        inside = (low <= np.maximum(truth, self._floor)) & (truth <= high)
        error = guess - truth
        return Check(
            len(truth), *map(float, (np.sqrt(np.mean(error**2)), error.mean(), inside.mean(), np.mean(high - low)))
        )

    def extended(self) -> Record:
        """The site's record over the network's period, to train on."""
        values = self._tidy(self.rebuilder.central(np.random.default_rng([self.seed, 2])))
        last = self._means.iloc[:, -1]
        level_error = float(last.std() / abs(last.mean()))
        origin = dataclasses.replace(self.site.origin, neighbours=list(self.network.stations), level_error=level_error)
        return dataclasses.replace(self.site, values=values, measured=self.network.site.notna(), origin=origin)


def _error_from_gaps(hours: pd.Series) -> float:
    """Of a year's mean, if each stretch of empty hours is as unknown as a week. NaN when they are too long to tell."""
    year = hours.index[0].year
    empty = hours.reindex(pd.date_range(f"{year}-01-01", f"{year}-12-31 23:00", freq="h")).isna()
    share = float(np.linalg.norm(empty.groupby((~empty).cumsum()).sum()) / len(empty))
    return share * hours.resample("W").mean().std() if share <= 1 - MIN_CAPTURE else np.nan


def fill(
    site: Record | Source, network: Source, *, members: int = 100, seed: int = 0, **flags: Unpack[ReadingFlags]
) -> Filling:
    """Learn how a site relates to the network's stations, in order to generate its missing hours."""
    options = as_options(flags)
    return Filling(
        site.as_measured() if isinstance(site, Record) else read_record(site, options), network, options, members, seed
    )
