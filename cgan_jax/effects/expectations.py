"""What the hours would have been, by the weather or by control stations. Neither learns from the time after the date.

Each gives members of every hour that come from a fit which has not seen that hour, so that the years before the date
are judged just as the time after it is.
"""

import dataclasses
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float

from cgan_jax.config import Config
from cgan_jax.effects.periods import FOLDS, MIN_CAPTURE, UNLEARNT, Periods
from cgan_jax.errors import Setting, UserError
from cgan_jax.filling.neighbours import read_network
from cgan_jax.filling.predictors import Predictors
from cgan_jax.filling.relation import Relation
from cgan_jax.readers.reading import Source
from cgan_jax.records.calendar import Calendar
from cgan_jax.records.covariates import Covariates
from cgan_jax.records.joint import JointRecord
from cgan_jax.records.record import Record
from cgan_jax.records.steps import find_steps, without_steps

MEMBERS = 48


class Expectation(NamedTuple):
    members: Float[np.ndarray, "members hours"]  # NaN at the hours of which the source knows nothing
    method: str  # "covariates" or "network"
    names: list[str]  # of the covariates or the stations
    left_out: tuple[str, ...] = ()  # sentences on those that were given and not used


def by_covariates(record: Record, covariates: Covariates, periods: Periods, config: Config, seed: int) -> Expectation:
    """From the hourly generator, trained on the covariates."""
    from cgan_jax.fitting.expectation import out_of_fold  # control stations need no JAX

    covariates, left_out = _steady(covariates, periods)
    values = covariates.values.reindex(periods.hours)
    measured = record.to_series().reindex(periods.hours).notna().to_numpy()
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
    joint = JointRecord((_learnt_part(record, periods),), dataclasses.replace(covariates, values=values))
    members = out_of_fold(joint, config, periods.folds(), MEMBERS, seed)
    return Expectation(np.where(informed, members, np.nan), "covariates", list(values), left_out)


def _steady(covariates: Covariates, periods: Periods) -> tuple[Covariates, tuple[str, ...]]:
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
    return without_steps(covariates, steps), sentences


def by_network(record: Record, network: Source, periods: Periods, config: Config, seed: int) -> Expectation:
    """From the regression on neighbours that `fill` uses."""
    learnt = _learnt_part(record, periods)
    stations = read_network(learnt, network, config.data).stations.reindex(periods.hours)
    predictors = Predictors(stations, Calendar.of(config.data), learnt_hours=periods.learnt.stop)
    measured = record.to_series().reindex(periods.hours).notna().to_numpy()
    periods.check(measured & predictors.covered, "measured at the site and at a control station")

    folds = periods.folds()
    members = np.empty((MEMBERS, len(folds)))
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
    return Expectation(np.maximum(members, 0), "network", list(stations))


def _learnt_part(record: Record, periods: Periods) -> Record:
    """On the periods's hours, and without the values that nothing may learn from."""
    hours: pd.Series = record.to_series().reindex(periods.hours).where(periods.folds() != UNLEARNT)
    return dataclasses.replace(record, values=hours, measured=hours.notna())
