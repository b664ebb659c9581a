"""What the hours would have been: by the calendar, by covariates such as the weather, or by control stations.

None learns from the time after the date. Each hour comes from a fit that has not seen it, so that the years before
the date are judged just as the time after it is.
"""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int
from sklearn.linear_model import TweedieRegressor

from cgan_jax.air.anomalies import find_steps, yearly_waves
from cgan_jax.air.calendar import Calendar
from cgan_jax.air.change.normalising import weather_columns
from cgan_jax.air.change.periods import FOLDS, MIN_SHARE, UNLEARNT, Dates, Periods
from cgan_jax.air.change.relation import ControlPredictors, Relation
from cgan_jax.air.channel import MIN_DAY_HOURS, Channel
from cgan_jax.air.filling.neighbours import neighbour_table, network_of
from cgan_jax.air.filling.regression import Predictors, Regression, Roots
from cgan_jax.air.record import Record
from cgan_jax.errors import Setting, UserError, listing

MEMBERS = 48
MAX_STATIONS = 25  # of a network, that speak for one site. More would only cost time
MIN_SHARED_DAYS = 90
MIN_CONTROL_SHARE = 0.75  # of the hours that the fullest control station has in the period


class Controls(NamedTuple):
    """The control stations' own hours, so that they can be tested as the site is."""

    mean: pd.Series  # of all, whichever were measuring
    measured: pd.DataFrame  # a column for each
    expected: pd.DataFrame  # of each from the others; without columns if there is only one
    calendar: Calendar


class Expectation(NamedTuple):
    mean: Float[np.ndarray, " hours"]  # NaN at the hours of which the source knows nothing
    members: Float[np.ndarray, "members hours"]  # for counting exceedances
    method: str  # "calendar", "covariates" or "network"
    names: list[str]  # of the covariates or the stations
    left_out: tuple[str, ...] = ()  # sentences on those that were given and not used
    controls: Controls | None = None


class EffectQuestion(NamedTuple):
    """One station, with its periods and those of its covariates that can be compared with."""

    channel: Channel
    periods: Periods
    covariates: Record | None = None  # on the periods' hours
    left_out: tuple[str, ...] = ()  # sentences on the other covariates

    @classmethod
    def of(cls, channel: Channel, covariates: Record | None, dates: Dates) -> "EffectQuestion":
        """Refuses one that the data cannot answer, before anything is fitted."""
        periods = Periods.of(channel.to_series(), dates)
        if covariates is None:
            return cls(channel, periods)
        covariates, left_out = _steady(covariates, periods)
        values = covariates.values.reindex(periods.hours)
        usable = np.isfinite(cls(channel, periods).measured) & values.notna().any(axis=1).to_numpy()
        periods.check(usable, "measured and have a covariate")
        # The placebos would know nothing of the larger error that comes without it.
        shares = values[periods.after][usable[periods.after]].notna().mean()
        if shares.min() < MIN_SHARE:
            raise UserError(
                f"{shares.idxmin()} is known in only {shares.min():.0%} of the hours from {periods.since.date()} on. "
                "Leave it out of ",
                Setting("covariates"),
                ", or give more of it.",
            )
        return cls(channel, periods, covariates.with_values(values), left_out)

    @property
    def measured(self) -> Float[np.ndarray, " hours"]:
        return self.channel.to_series().reindex(self.periods.hours).to_numpy()

    @property
    def learnt(self) -> Channel:
        """On the periods' hours, and without the values that nothing may learn from."""
        hours = pd.Series(self.measured, self.periods.hours).where(self.periods.folds() != UNLEARNT)
        return dataclasses.replace(self.channel, values=hours, measured=hours.notna())


def by_calendar(question: EffectQuestion, calendar: Calendar, seed: int) -> Expectation:
    """A member takes each day's ratios of measured to usual from a learnt day at about the same time of year."""
    measured, periods = question.measured, question.periods
    usual = usual_hours(measured, periods, calendar)
    ratios = (question.learnt.values.to_numpy() / np.where(usual > 0, usual, np.nan)).reshape(-1, 24)
    day_of_year = periods.hours[::24].day_of_year.to_numpy()
    hours_known = np.isfinite(ratios).sum(axis=1)
    donors = np.flatnonzero(hours_known >= min(MIN_DAY_HOURS, np.median(hours_known[hours_known > 0])))
    donors = donors[np.argsort(day_of_year[donors], kind="stable")]
    lent = np.where(np.isnan(ratios[donors]), np.nanmean(ratios[donors], axis=1, keepdims=True), ratios[donors])

    reach = len(donors) // 12  # a month to either side
    offsets = np.random.default_rng(seed).integers(-reach, reach + 1, (MEMBERS, len(day_of_year)))
    drawn = (np.searchsorted(day_of_year[donors], day_of_year) + offsets) % len(donors)
    return Expectation(usual, usual * lent[drawn].reshape(MEMBERS, -1), "calendar", [])


def usual_hours(
    measured: Float[np.ndarray, " hours"], periods: Periods, calendar: Calendar
) -> Float[np.ndarray, " hours"]:
    """The usual value of each hour of a working day or a day off, times a smooth curve through the seasons."""
    folds = periods.folds()
    is_working = np.repeat(calendar.labels(periods.hours[::24]) % 2, 24)
    hour_types, waves = 24 * is_working + periods.hours.hour.to_numpy(), yearly_waves(periods.hours)

    def fitted_without(fold: int) -> np.ndarray:
        learnt = np.isfinite(measured) & (folds != UNLEARNT) & (folds != fold)
        profile = pd.Series(np.where(learnt, measured, np.nan)).groupby(hour_types).transform("mean").to_numpy()
        columns = profile[:, None] * waves
        return columns @ np.linalg.lstsq(columns[learnt], measured[learnt])[0]

    expected = fitted_without(UNLEARNT)  # from all learnt hours
    for fold in range(FOLDS):
        np.copyto(expected, fitted_without(fold), where=folds == fold)
    return expected


def by_covariates(question: EffectQuestion, calendar: Calendar) -> Expectation:
    """From the gamma regression that `trend` has."""
    assert question.covariates
    hours = question.periods.hours
    weather = weather_columns(question.covariates, hours)
    days = question.learnt.values.resample("D").mean()
    columns = np.column_stack([yearly_waves(days.index), calendar.labels(days.index) % 2, *weather.values()])
    known = np.isfinite(columns).all(axis=1)
    learnt = known & days.notna().to_numpy()
    fit = TweedieRegressor(power=2, alpha=1 / learnt.sum()).fit(columns[learnt], days[learnt].clip(lower=1e-3))
    expected = np.where(known, fit.predict(np.nan_to_num(columns)), np.nan).repeat(24)
    return Expectation(expected, expected[None], "covariates", list(weather), question.left_out)


def _steady(covariates: Record, periods: Periods) -> tuple[Record, tuple[str, ...]]:
    """Without those that have a step, and a sentence on each.

    A new instrument would be taken for a change in the air. A covariate that the intervention moved would explain the
    effect away.
    """
    steps = find_steps(covariates, periods.hours[periods.learnt.start :], suspected=periods.since)
    sentences = tuple(
        f"{step}, and is left out: a new instrument, or the intervention's own work, would distort the answer."
        for step in steps
    )
    if len(steps) == covariates.values.shape[1]:
        raise UserError(
            f"No covariate is steady enough to compare with: {'; '.join(map(str, steps))}, as with a new instrument or "
            "through the intervention itself. Give others with ",
            Setting("covariates"),
            ", or leave that out to compare with the calendar, or with control stations in ",
            Setting("network"),
            ".",
        )
    return covariates.with_values(covariates.values.drop(columns=[step.covariate for step in steps])), sentences


class ControlPool:
    """A network's stations, of which those that follow a site most closely are its controls."""

    def __init__(self, channels: Sequence[Channel]) -> None:
        self.channels = list(channels)
        self._days = pd.concat([each.values.resample("D").mean() for each in channels], axis=1, sort=True)

    def nearest(self, site: Channel) -> tuple[pd.DataFrame, tuple[str, ...]]:
        """A column for each, never the site itself; and a sentence if there were more."""
        if len(self.channels) <= MAX_STATIONS:
            return neighbour_table(network_of(site, self.channels)), ()
        mine = site.values.resample("D").mean().dropna()
        theirs = self._days.reindex(mine.index).to_numpy()
        shared = np.isfinite(theirs)
        pairs = [np.ma.masked_array(each, ~shared) for each in (theirs, np.tile(mine, (theirs.shape[1], 1)).T)]
        first, second = ((each - each.mean(axis=0)) / each.std(axis=0) for each in pairs)
        correlations = np.where(shared.sum(axis=0) >= MIN_SHARED_DAYS, (first * second).mean(axis=0).filled(-1), -1)
        chosen = [self.channels[place] for place in np.argsort(-correlations)[:MAX_STATIONS]]
        sentence = f"Of {len(self.channels)} stations, only those that follow a site best are its controls."
        return neighbour_table(network_of(site, chosen)), (sentence,)


def by_network(
    question: EffectQuestion, pool: ControlPool, calendar: Calendar, seed: int, count: int = MEMBERS
) -> Expectation:
    """From a regression on the control stations. It gives `count` members."""
    learnt, periods, measured = question.learnt, question.periods, np.isfinite(question.measured)
    nearest, too_far = pool.nearest(learnt)
    stations, stopped = _still_measuring(nearest.reindex(periods.hours), measured, periods)
    predictors = ControlPredictors(stations, calendar, learnt_hours=periods.learnt.stop)
    periods.check(measured & predictors.covered, "measured at the site and at a control station")

    folds = periods.folds()
    members = np.empty((count, len(folds)))
    for fold in range(FOLDS):
        relation = Relation(predictors, np.where(folds == fold, np.nan, learnt.values))
        for number, member in enumerate(members):
            # Drawn in two parts, so that not even the random numbers before the date depend on the time after it.
            rng = np.random.default_rng([seed, fold, number])
            noise = [relation.noise(rng, part) for part in (slice(periods.after.start), periods.after)]
            hours = relation.roots.undo(relation.expected + np.concatenate(noise))
            np.copyto(member, hours, where=folds == fold)
            if number % FOLDS == fold:
                np.copyto(member, hours, where=folds == UNLEARNT)
    from_the_others = _each_from_the_others(stations, predictors, folds, relation.regression.ridge)
    controls = Controls(pd.Series(predictors.mean_level(), periods.hours), stations, from_the_others, calendar)
    members = np.maximum(members, 0)
    return Expectation(members.mean(axis=0), members, "network", list(stations), too_far + stopped, controls)


def _still_measuring(
    stations: pd.DataFrame, measured: Bool[np.ndarray, " hours"], periods: Periods
) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """The stations that go on after the date, and a sentence on the rest, which would flatter the placebos."""
    hours = stations[periods.after][measured[periods.after]].count()
    goes_on = hours >= MIN_CONTROL_SHARE * hours.max()
    if goes_on.all():
        return stations, ()
    sentence = (
        f"Control stations left out, for having too few hours in the period: {listing(stations.columns[~goes_on])}."
    )
    return stations.loc[:, goes_on.to_numpy()], (sentence,)


def _each_from_the_others(
    stations: pd.DataFrame, predictors: Predictors, folds: Int[np.ndarray, " hours"], ridge: float
) -> pd.DataFrame:
    """Each station's expected hours, by the site's kind of regression. A learnt quarter is from the fit without it."""
    if stations.shape[1] == 1:
        return stations.iloc[:, :0]
    expected = {}
    for place, (name, values) in enumerate(stations.items()):
        inputs, covered = predictors.without(place)
        learnt = values.where(covered & (folds != UNLEARNT)).to_numpy()
        if len(np.unique(folds[np.isfinite(learnt)])) < FOLDS:
            continue
        roots = Roots.of(learnt)
        fit = Regression.fit(inputs, roots.take(learnt), folds, [ridge])
        centre = np.where(np.isfinite(learnt), roots.take(learnt) - fit.residuals, inputs @ fit.weights)
        # The mean of a cube is that of two points, one standard deviation to either side.
        mean = (roots.undo(centre - fit.error) + roots.undo(centre + fit.error)) / 2
        expected[name] = np.where(covered, mean, np.nan)
    return pd.DataFrame(expected, stations.index)
