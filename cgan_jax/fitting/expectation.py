"""What a pollutant would have been at each hour, given the covariates, from runs that never saw that hour."""

import dataclasses

import numpy as np
from jaxtyping import Float, Int

from cgan_jax.config import Config
from cgan_jax.errors import Setting, UserError
from cgan_jax.fitting.memory import train_in_memory
from cgan_jax.methods.building import method_of
from cgan_jax.methods.hourly.dates import day_numbers
from cgan_jax.methods.hourly.examples import examples_of, run_on
from cgan_jax.methods.hourly.rollout import LANES
from cgan_jax.methods.trained import TrainedRun, choose
from cgan_jax.records.joint import JointRecord
from cgan_jax.sampling.facts import Facts
from cgan_jax.sampling.hours import HourSampler
from cgan_jax.sampling.rolling import Roller, Timeline
from cgan_jax.sampling.series import MEMBER_STREAM
from cgan_jax.threads import in_threads
from cgan_jax.training.devices import devices


def out_of_fold(
    data: JointRecord, config: Config, folds: Int[np.ndarray, " hours"], members: int, seed: int
) -> Float[np.ndarray, "members hours"]:
    """Train the hourly method once for each fold, with no drift, and roll the runs out over all hours.

    Args:
        data: One pollutant, with covariates.
        config: An hourly recipe.
        folds: Each hour's fold, from 0; or -1 where nothing may be learnt, which is at the end.
        members: How many series. They come in blocks of 16 from each run.
        seed: For the training and the roll-outs.

    Returns:
        A fold's hours are from the run that left it out, and the other hours from all runs in turn.
    """
    devices()
    method = method_of(config)
    if method.span != "hour":
        raise UserError(
            "Covariates need the hourly recipe. Give ", Setting("config", "configs/hourly.py"), ", or none."
        )
    learnable = _without(data, folds < 0)
    method.check(learnable, config)
    runs = [
        run_on(*examples_of(learnable, config, (folds >= 0) & (folds != fold), drift=False), config, seed + fold)
        for fold in range(folds.max() + 1)
    ]
    facts = Facts(learnable, config)
    days = day_numbers(data.hours[::24])
    features = Timeline(facts).features(days, days)[:, None]
    weather_days, tables = np.tile(days[:, None], LANES), [data.covariates] if data.covariates else []

    def rolled_out(trained: TrainedRun) -> np.ndarray:
        (healthy,) = choose([HourSampler.finish(method, facts, runs[trained.index], trained)], None)
        roller, rng = Roller(method, facts, healthy), np.random.default_rng([seed, MEMBER_STREAM, trained.index])
        blocks = [roller.scaled(features, weather_days, rng, tables) for _ in range(0, members, LANES)]
        return roller.in_units(np.concatenate(blocks)[:members]).reshape(members, -1)

    series = np.array(list(in_threads(rolled_out, train_in_memory(method, runs, config.train))))
    givers = np.where(folds >= 0, folds, np.arange(members)[:, None] % len(runs))
    return np.take_along_axis(series, givers[None], axis=0)[0]


def _without(data: JointRecord, hidden: np.ndarray) -> JointRecord:
    """Neither the values nor the covariates of those hours."""
    (record,), covariates = data.records, data.covariates
    record = dataclasses.replace(record, values=record.values.mask(hidden), measured=record.measured & ~hidden)
    if covariates:
        known = covariates.values[covariates.values.index <= data.hours[~hidden][-1]]
        covariates = dataclasses.replace(covariates, values=known.reindex(covariates.values.index))
    return JointRecord((record,), covariates)
