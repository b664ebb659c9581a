"""Control stations: the two columns that they give a site's regression, and their own changes against each other."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from jaxtyping import Float

from cgan_jax.air.calendar import Calendar
from cgan_jax.air.change.periods import DAY, LEARNT_DAYS, YEAR_DAYS, Dates, Periods
from cgan_jax.air.change.regression import LEAST_SHARE, UNPENALISED, Columns, calendar_columns, fit
from cgan_jax.air.change.site import MIN_SHARE, Site, covered
from cgan_jax.air.names import station_key
from cgan_jax.air.summary import shared_lines
from cgan_jax.errors import UserError, listing

MIN_PERIOD_SHARE = 0.75  # of the days that the fullest control station has in the period
SAME_STATION = 0.01  # a scatter of the logarithm of daily ratios that two analysers never get below


@dataclass(frozen=True, eq=False)
class Controls:
    """Daily means with a column for each station: as `measured`, and as is `usual` by its own calendar."""

    measured: pd.DataFrame
    usual: pd.DataFrame
    left_out: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, stations: Sequence[Site], dates: Dates, calendar: Calendar) -> "Controls":
        """Those that measured in the year before the date."""
        days = {site.channel.station or "": site.days["measured"] for site in stations}
        measured = pd.concat(days, axis=1, sort=True).asfreq("D")
        year_before = measured.reindex(pd.date_range(end=dates.since - DAY, periods=YEAR_DAYS))
        is_known = year_before.apply(covered).sum().ge(MIN_SHARE * YEAR_DAYS) & year_before.mean().gt(0)
        if not is_known.any():
            raise UserError(f"No control station measured half of the year before {dates.since.date()}. Give others.")
        measured = measured.loc[:, is_known].copy()  # as one block, or pandas would work column by column
        columns = calendar_columns(measured.index, calendar)
        is_learnt = measured.index.isin(measured.loc[dates.before(LEARNT_DAYS)].index)

        def usual(values: pd.Series) -> np.ndarray:
            learnt = is_learnt & values.notna().to_numpy()
            return values[learnt].abs().mean() * np.exp(columns @ fit(columns, values.to_numpy(), learnt))

        left_out = _named(is_known.index[~is_known], "having too few days in the year before the date")
        notes = shared_lines({site.channel.station or "": [*site.left_out, *site.notes] for site in stations})
        return cls(measured, measured.apply(usual).copy(), left_out, tuple(f"In the network: {note}" for note in notes))

    def without(self, stations: Sequence[str | None]) -> "Controls | None":
        """None if that leaves none."""
        keys = {station_key(station) for station in stations if station}
        names = [name for name in self.measured if station_key(name) not in keys]
        return dataclasses.replace(self, measured=self.measured[names], usual=self.usual[names]) if names else None

    def for_site(self, site: Site, periods: Periods) -> "Controls":
        """On its days. The site itself is none, and nor is a station that stops, which would flatter the placebos."""
        others = self.without([site.channel.station])
        if others is None:
            raise UserError(_NO_OTHER)
        own = site.days["measured"]
        measured = others.measured.reindex(own.index).where(own.notna(), axis=0)
        # A site's own file often names no station.
        ratios = measured.div(own, axis=0).iloc[periods.learnt]
        is_copy = ratios.std() < SAME_STATION * ratios.mean()
        if is_copy.all():
            raise UserError(_NO_OTHER)
        after = measured.loc[:, ~is_copy].iloc[periods.after]
        is_broken = after.mean() <= 0
        days = after.loc[:, ~is_broken].count()
        goes_on = days >= MIN_PERIOD_SHARE * days.max()
        left_out = (
            *self.left_out,
            *_named(is_copy.index[is_copy], "having the site's own values"),
            *_named(is_broken.index[is_broken], "having no mean above zero in the period"),
            *_named(days.index[~goes_on], "having too few days in the period"),
        )
        names = days.index[goes_on]
        if names.empty:
            raise UserError(f"{' '.join(left_out)} None is left. Give others with `network`.")
        return Controls(measured[names], others.usual.reindex(own.index)[names], left_out, self.notes)

    @cached_property
    def anomalies(self) -> pd.DataFrame:
        return np.log((self.measured / self.usual).clip(lower=LEAST_SHARE))

    @cached_property
    def median(self) -> pd.Series:
        """Of the log anomalies. No one station can carry it away."""
        return self.anomalies.median(axis=1)

    @property
    def columns(self) -> Columns:
        return np.column_stack([UNPENALISED * self.median, self.median**2])

    @property
    def typical(self) -> pd.Series:
        """The daily means of a typical control station."""
        return self.usual.mean(axis=1) * np.exp(self.median)

    def against_each_other(self, periods: Periods) -> pd.DataFrame:
        """Each one's ratio of measured to expected from the date up to each later day, over that of the year before.

        What is expected of one is its usual mean, moved by its least-squares slope on the others' median anomaly.
        """
        if self.measured.shape[1] == 1:
            return self.measured.iloc[periods.after, :0]
        own = self.anomalies
        others = pd.DataFrame(_median_of_the_others(own.to_numpy()), own.index, own.columns)
        x, y = (each.iloc[periods.learnt].where(others.notna()) for each in (others, own))
        slopes = ((x - x.mean()) * y).sum() / ((x - x.mean()) ** 2).sum()
        expected = self.usual * np.exp(slopes * others)
        measured = self.measured.where(expected.notna())
        level = measured.iloc[periods.year_before].sum() / expected.iloc[periods.year_before].sum()
        measured, expected = (each.iloc[periods.after].fillna(0).cumsum() for each in (measured, expected))
        return measured / expected / level


_NO_OTHER = "The network holds no station but the site itself. Give files of nearby stations."


def _named(stations: pd.Index, reason: str) -> tuple[str, ...]:
    return (f"Control stations left out, for {reason}: {listing(stations)}.",) if len(stations) else ()


def _median_of_the_others(values: Float[np.ndarray, "days stations"]) -> Float[np.ndarray, "days stations"]:
    """For each value, the median of the rest of its row, from one sort. NaN where it or all the rest are missing."""
    ordered, ranks = np.sort(values, axis=1), values.argsort(axis=1).argsort(axis=1)
    rest = np.isfinite(values).sum(axis=1, keepdims=True) - 1
    middles = [np.take_along_axis(ordered, at + (at >= ranks), axis=1) for at in ((rest - 1) // 2, rest // 2)]
    return np.where(np.isfinite(values) & (rest > 0), np.mean(middles, axis=0), np.nan)
