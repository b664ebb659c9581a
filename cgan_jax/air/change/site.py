"""A station as the regression takes it: daily means and columns of weather. And the mean of several stations."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from jaxtyping import Bool

from cgan_jax.air.anomalies import find_steps
from cgan_jax.air.change.regression import Columns, weather_columns
from cgan_jax.air.channel import MIN_DAY_HOURS, Channel, daily_means, whole_days
from cgan_jax.air.readers.faults import outages
from cgan_jax.air.record import Record
from cgan_jax.air.spikes import find_spikes, name_spikes
from cgan_jax.air.summary import common_notes, remarks
from cgan_jax.errors import UserError, count_of, listing

MIN_SHARE = 0.5  # of a month, a year or a placebo, for its mean to be used
MIN_SHARED_DAYS = 90  # from which two stations' levels can be compared
MAX_ROUNDS = 10_000


@dataclass(frozen=True, eq=False)
class Site:
    """`days` has every date, with its `measured` mean and the `hours` behind it; or NaN and 0 if it is not used."""

    channel: Channel
    days: pd.DataFrame
    weather: Mapping[str, pd.DataFrame] = field(default_factory=dict)  # each covariate's columns
    left_out: tuple[str, ...] = ()  # sentences on what bears on the answer
    notes: tuple[str, ...] = ()  # on the input

    @classmethod
    def of(cls, channel: Channel) -> "Site":
        """From the measured hours, without those that would make a change of their own."""
        channel = channel.as_measured()
        if not channel.is_amount:
            raise UserError(f"{channel.quantity} is not an amount, so it has no change in per cent. Check `pollutant`.")
        hours, left_out = _comparable_hours(channel)
        channel = dataclasses.replace(channel, values=hours, measured=hours.notna())
        by_day = hours.to_numpy().reshape(-1, 24)
        measured, counts = daily_means(by_day), np.isfinite(by_day).sum(axis=1)
        days = pd.DataFrame({"measured": measured, "hours": counts * np.isfinite(measured)}, hours.index[::24])
        notes = list(dict.fromkeys([*remarks(channel), *common_notes([channel])]))
        is_partial = (days["hours"] == 0)[counts > 0]
        if is_partial.any():
            notes.append(f"Left out, for having under {MIN_DAY_HOURS} hours: {count_of(is_partial.sum(), 'day')}.")
        shares = is_partial.groupby(is_partial.index.year).mean()
        if len(years := shares.index[shares > MIN_SHARE]):
            left_out.append(f"Most days of {listing(years)} have under {MIN_DAY_HOURS} hours, and are left out.")
        return cls(channel, days, {}, tuple(left_out), tuple(notes))

    def on(self, dates: pd.DatetimeIndex) -> "Site":
        days = self.days.reindex(dates).fillna({"hours": 0}).astype({"hours": int})
        return dataclasses.replace(self, days=days)

    def with_weather(self, covariates: Record | None, learnt: slice, spans: Sequence[slice]) -> "Site":
        """With the covariates that have no step, and that are known on most of the days of each of the `spans`."""
        if covariates is None:
            return self
        values = covariates.values.reindex(whole_days(self.days).index)
        known = values.resample("D").count().gt(0)[self.days["hours"] > 0]
        reasons, drifts = {}, []
        for span in spans:
            counts = known.loc[span].sum()
            for name in counts.index[counts <= MIN_SHARE * counts.max()]:
                reasons[name] = f"{name} is known on too few of the days, and is left out."
        for step in find_steps(covariates, values.loc[learnt.start :].index):
            if step.is_gradual:
                drifts.append(f"{step.covariate} drifts steadily, and is taken for weather. Leave it out if it is not.")
            else:
                reasons[step.covariate] = f"{step}, and is left out: that would be taken for a change in the air."
        kept = values.drop(columns=list(reasons))
        weather = weather_columns(covariates.with_values(kept), learnt) if kept.shape[1] else {}
        left_out = (*self.left_out, *reasons.values(), *drifts)
        site = dataclasses.replace(self, weather=weather, left_out=left_out, notes=(*self.notes, *covariates.notes))
        return site.only(known[kept.columns].all(axis=1), "a covariate")

    def only(self, has: pd.Series, what: str) -> "Site":
        """Without the days that lack something."""
        lacks = (self.days["hours"] > 0) & ~has.reindex(self.days.index, fill_value=False)
        if not lacks.any():
            return self
        days = self.days.assign(measured=self.days["measured"].mask(lacks), hours=self.days["hours"].mask(lacks, 0))
        sentence = f"Left out, for lacking {what}: {lacks.sum():,} of {self.days['measured'].count():,} measured days."
        return dataclasses.replace(self, days=days, left_out=(*self.left_out, sentence))

    @property
    def weather_columns(self) -> list[Columns]:
        return [columns.reindex(self.days.index).to_numpy() for columns in self.weather.values()]


def _comparable_hours(channel: Channel) -> tuple[pd.Series, list[str]]:
    """Without spikes and days of outage, and with one detection limit throughout; and a sentence on each."""
    hours = channel.values
    dates = hours.index.normalize()
    readings = hours[~dates.isin(channel.daily)]
    spikes = readings[find_spikes(readings)]
    hours = hours.mask(hours.index.isin(spikes.index))
    sentences = [name_spikes(spikes)] if len(spikes) else []

    means = hours.resample("D").mean().dropna()
    if len(wild := means.index[find_spikes(means)]):
        hours = hours.mask(dates.isin(wild))
        sentences.append(f"Left out, days whose mean is impossibly far from the others: {listing(wild.date, 5)}.")

    # Where single hours come down to zero, the reader keeps zeros. Whole days may still never do so.
    if channel.is_pollutant and len(zeros := means.index[outages(means.to_numpy())]):
        hours = hours.mask(dates.isin(zeros))
        sentences.append(f"Left out, days of exactly 0, taken for outages: {listing(zeros.date, 5)}.")

    if limit := channel.origin.detection_limit:
        sentences.append(
            f"All values below the highest detection limit, {limit:g}, count as half of it, so that a new limit is no "
            f"change. They are {(hours < limit).sum() / hours.count():.0%} of the record, and blur any change near it."
        )
        hours = hours.mask(hours < limit, limit / 2)
    return hours, sentences


def covered(measured: pd.Series) -> Bool[np.ndarray, " days"]:
    """The days that have a mean, and those that it stands for where a sampler runs only every few days."""
    days = pd.Series(np.arange(len(measured))).where(measured.notna().to_numpy())
    spacing = days.dropna().diff().rolling(15, center=True, min_periods=1).median()
    return ((days.index - days.ffill()) < spacing.reindex(days.index).ffill()).to_numpy()


def normalised(days: pd.DataFrame, usual_days: slice = slice(None)) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each year's and month's mean as measured, and as it would have been in the conditions of a usual whole year.

    That is its ratio of measured to expected, times the yearly mean of what is expected in the `usual_days`.
    """
    sums = days[["measured", "expected"]].mul(days["hours"], axis=0).assign(hours=days["hours"])
    usual = sums.iloc[usual_days]
    by_month = usual.groupby(usual.index.month).sum()
    level = (by_month["expected"] / by_month["hours"]).mean()
    sums["covered"] = covered(days["measured"])

    def means(frequency: str, name: str) -> pd.DataFrame:
        totals = sums.groupby(sums.index.to_period(frequency).rename(name)).sum()
        totals = totals[totals["hours"] > 0]
        lengths = (totals.index.end_time - totals.index.start_time).days + 1
        ratios = (totals["measured"] / totals["expected"]).where(totals["covered"] >= MIN_SHARE * lengths)
        columns = {
            "measured": totals["measured"] / totals["hours"],
            "normalised": level * ratios,
            "capture": totals["hours"] / (24 * lengths),
        }
        return pd.DataFrame(columns).reset_index()

    years, months = means("Y", "year"), means("M", "month")
    return years.assign(year=years["year"].dt.year), months.assign(month=months["month"].astype(str))


def mean_site(sites: Mapping[str, Site], reference: slice = slice(None)) -> Site:
    """The stations' mean as one more station, with the mean weather of the covariates that all of them kept."""
    from scipy.sparse.csgraph import connected_components  # slow to import, and only a network needs it

    measured = pd.concat({label: site.days["measured"] for label, site in sites.items()}, axis=1, sort=True).asfreq("D")
    present = measured.loc[reference].notna().to_numpy(float)
    groups, group_of = connected_components(present.T @ present >= MIN_SHARED_DAYS)
    if groups > 1:
        apart = " and ".join(f"({listing(measured.columns[group_of == group], 5)})" for group in (0, 1))
        raise UserError(f"{apart} share under {MIN_SHARED_DAYS} measured days, so their levels cannot be compared.")
    hours = pd.concat([site.days["hours"] for site in sites.values()], axis=1, sort=True).max(axis=1)
    days = pd.DataFrame({"measured": network_mean(measured, reference), "hours": hours})

    weather, left_out = {}, []
    for name in dict.fromkeys(name for site in sites.values() for name in site.weather):
        if without := [label for label, site in sites.items() if name not in site.weather]:
            left_out.append(f"{name} is left out, as it is at {listing(without)}.")
        else:
            weather[name] = pd.concat([site.weather[name] for site in sites.values()]).groupby(level=0).mean()

    channels = [site.channel for site in sites.values()]
    values = pd.Series(days["measured"].to_numpy().repeat(24), whole_days(days).index)
    station = f"{len(channels)} stations on average" if len(channels) > 1 else channels[0].station
    unit = next((channel.unit for channel in channels if channel.unit), None)
    channel = Channel(values, values.notna(), channels[0].quantity, station, unit)
    return Site(channel, days, weather, tuple(left_out)).on(measured.index)


def network_mean(stations: pd.DataFrame, reference: slice = slice(None)) -> pd.Series:
    """The mean of all columns on each day, whichever were measuring then.

    A plain mean would fall when a roadside station closes. So a value is taken to be its station's level times its
    day's factor. The levels come from iterative proportional fitting on the `reference` dates.
    """
    known = stations.loc[reference].dropna(how="all")
    values, present = known.fillna(0).to_numpy(), known.notna().to_numpy(float)
    station_totals, day_totals = values.sum(axis=0), values.sum(axis=1)
    levels = np.ones(stations.shape[1])
    for _ in range(MAX_ROUNDS):
        before, levels = levels, station_totals / (day_totals / (present @ levels) @ present)
        if np.allclose(levels, before, rtol=1e-6, atol=0):
            break
    return stations.sum(axis=1, min_count=1) * levels.mean() / (stations.notna() @ levels)
