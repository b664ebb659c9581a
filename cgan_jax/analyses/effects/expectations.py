"""What the hours would have been: by the calendar, by covariates such as the weather, or by control stations.

None learns from the time after the date. Each hour comes from a fit that has not seen it, so that the years before
the date are judged just as the time after it is.
"""

import dataclasses
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from cgan_jax.analyses.effects.periods import FOLDS, MIN_CAPTURE, UNLEARNT, Periods
from cgan_jax.analyses.filling.regression import Predictors, Regression, Relation, Roots
from cgan_jax.config import Config
from cgan_jax.data.anomalies import find_steps, yearly_waves
from cgan_jax.data.calendar import Calendar
from cgan_jax.data.channel import Channel
from cgan_jax.data.record import Record
from cgan_jax.errors import Setting, UserError, listing

MEMBERS = 48
MIN_CONTROL_SHARE = 0.75  # of the hours that the fullest control station has in the period


class Controls(NamedTuple):
    """The control stations' own hours, so that they can be tested as the site is."""

    mean: pd.Series  # of all, whichever were measuring
    measured: pd.DataFrame  # a column for each
    expected: pd.DataFrame  # of each from the others; without columns if there is only one
    calendar: Calendar


class Expectation(NamedTuple):
    members: Float[np.ndarray, "members hours"]  # NaN at the hours of which the source knows nothing
    method: str  # "covariates" or "network"
    names: list[str]  # of the covariates or the stations
    left_out: tuple[str, ...] = ()  # sentences on those that were given and not used
    controls: Controls | None = None


def by_calendar(values: pd.Series, periods: Periods, calendar: Calendar) -> Float[np.ndarray, " hours"]:
    """The usual value of each hour of a working day or a day off, times a smooth curve through the seasons."""
    measured, folds = values.reindex(periods.hours).to_numpy(), periods.folds()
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


def by_covariates(channel: Channel, covariates: Record, periods: Periods, config: Config, seed: int) -> Expectation:
    """From the hourly generator, trained on the covariates."""
    from cgan_jax.training.expectation import out_of_fold  # control stations need no JAX

    covariates, left_out = _steady(covariates, periods)
    values = covariates.values.reindex(periods.hours)
    measured = channel.to_series().reindex(periods.hours).notna().to_numpy()
    informed = values.notna().any(axis=1).to_numpy()
    periods.check(measured & informed, "measured and have a covariate")
    # The placebos would know nothing of the larger error that comes without it.
    shares = values[periods.after][(measured & informed)[periods.after]].notna().mean()
    if shares.min() < MIN_CAPTURE:
        raise UserError(
            f"{shares.idxmin()} is known in only {shares.min():.0%} of the hours from {periods.since.date()} on. "
            "Leave it out of ",
            Setting("covariates"),
            ", or give more of it.",
        )
    record = Record.of(learnt_part(channel, periods), covariates=covariates.with_values(values))
    members = out_of_fold(record, config, periods.folds(), MEMBERS, seed)
    return Expectation(np.where(informed, members, np.nan), "covariates", list(values), left_out)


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
            ", or control stations with ",
            Setting("network"),
            ".",
        )
    return covariates.with_values(covariates.values.drop(columns=[step.covariate for step in steps])), sentences


def by_network(
    channel: Channel, network: pd.DataFrame, periods: Periods, calendar: Calendar, seed: int, count: int = MEMBERS
) -> Expectation:
    """From `fill`'s regression on neighbours, of which `network` has a column for each. It gives `count` members."""
    learnt = learnt_part(channel, periods)
    measured = channel.to_series().reindex(periods.hours).notna().to_numpy()
    stations, left_out = _still_measuring(network.reindex(periods.hours), measured, periods)
    predictors = Predictors(stations, calendar, learnt_hours=periods.learnt.stop)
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
    return Expectation(np.maximum(members, 0), "network", list(stations), left_out, controls)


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


def learnt_part(channel: Channel, periods: Periods) -> Channel:
    """On the periods' hours, and without the values that nothing may learn from."""
    hours: pd.Series = channel.to_series().reindex(periods.hours).where(periods.folds() != UNLEARNT)
    return dataclasses.replace(channel, values=hours, measured=hours.notna())
